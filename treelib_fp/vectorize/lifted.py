"""A plain function as a function of batches: splitting, falling back, checks and audits."""

import math
import threading
import warnings
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Protocol

import numpy as np

from treelib_fp.arrays import Array, Floats
from treelib_fp.errors import PartError, SlowPartWarning, name_of
from treelib_fp.kernels import checkpoint
from treelib_fp.vectorize.advice import FORKS, Obstacle, obstacle
from treelib_fp.vectorize.call import Call, Stop
from treelib_fp.vectorize.standins import HiddenScalar, StandIn
from treelib_fp.vectorize.substitutes import CURRENT
from treelib_fp.vectorize.twins import twin_of

SMALLEST_GROUP = 12  # for fewer deferred items, which tend to split again, plain calls are cheaper
MANY_CALLS = 20_000  # plain calls that are worth a warning
FEW_FORKS = 5  # so many `if` tests, and the paths that they make, are not worth a warning
AUDITED = 3  # how many suspects, and how many paths through the function, an audit looks at
ROUNDING = 1e-7  # relative; this wide because a square root magnifies rounding near zero
NOISE = 1e-12  # what a difference that should be zero may come to
LEAKED = "used an argument kept from an earlier call"

# glibc hands freed memory back to the system until it has seen a large block freed. Till then a
# batch's temporaries are paged in afresh on every call, which was measured at six times the work.
np.empty(4_000_000)


class Batch(Protocol):
    """The argument tuples of a batch of calls."""

    @property
    def size(self) -> int:
        """How many there are."""

    def hidden(self, call: Call) -> tuple[Any, ...]:
        """One tuple that stands in for them all."""

    def plain(self, i: int) -> tuple[Any, ...]:
        """The real arguments of one item, with read-only arrays."""

    def take(self, index: Array) -> "Batch":
        """Some of the items."""

    def suspects(self) -> Sequence[int]:
        """A few items that are worth an audit."""


class Disagreement(BaseException):
    """A part gave one result on a batch and another in a plain call."""

    def __init__(self, part: object) -> None:
        super().__init__(part)
        self.part = part

    def __str__(self) -> str:
        return (
            f"{name_of(self.part)} gives other results on a batch than on one candidate, so it "
            "runs slowly, once per candidate. Does it keep state or draw random numbers?"
        )


class Vectorized:
    """A function from one item to a number, run on batches wherever that gives the same.

    `role` is what messages call the function. With `infinite`, it may return infinities.
    """

    def __init__(
        self, function: Callable[..., Any], role: str, batched: bool, infinite: bool
    ) -> None:
        self.function = function
        self.role = role
        self.batched = batched
        self.infinite = infinite
        # The function and its twin, while they may still run on batches, the better one first.
        self._forms: tuple[Callable[..., Any], ...] = (function,) if batched else ()
        self._has_tried_twin = False
        self._obstacle: Obstacle | None = None  # what ended batching
        self._plain_calls = 0
        self._audit_is_due = True
        self._scale = 0.0  # the size of a high result, against which rounding is judged
        self._lock = threading.Lock()

    def __call__(self, arguments: Batch, *, check: bool = True) -> Floats:
        """One result for each item. The array may be shared, so copy it before writing.

        Without `check` it saves a pass: the caller must call again if it meets a forbidden result.
        """
        size = arguments.size
        attempt = self._attempt(arguments) if size else None
        if attempt is None:
            return self._one_by_one(arguments, range(size))
        results, call = attempt
        examples: list[int] = []
        if call.deferred:
            results = results.copy()
            examples = self._finish(arguments, results, call)
        if check or self._audit_is_due:
            self._check(arguments, results)
        if self._audit_is_due:
            self._audit_is_due = False
            self._audit(arguments, results, examples)
        return results

    def one(self, *args: Any) -> float:
        """A plain call, with its result checked."""
        checkpoint()
        try:
            result = self.function(*args)
        except PartError:
            raise
        except Exception as error:
            raise self._fault(_describe(error), args) from error
        except Stop as stop:
            raise self._fault(LEAKED, args) from stop
        if isinstance(result, StandIn):
            raise self._fault(LEAKED, args)
        if type(result) not in (float, np.float64) and not _is_number(result):
            raise self._fault(f"returned {result!r}, where one number is needed,", args)
        number = float(result)
        if not math.isfinite(number) and (math.isnan(number) or not self.infinite):
            raise self._fault(f"returned {number}", args)
        return number

    def audit_next(self) -> None:
        """Have a few items of the next batch recomputed by plain calls."""
        self._audit_is_due = True

    def confirm(self, args: tuple[Any, ...], result: float) -> None:
        """Raise `Disagreement` unless a plain call gives `result`, up to rounding."""
        if not self.batched:
            return
        margin = max(ROUNDING * self._scale, NOISE)
        if not math.isclose(self.one(*args), result, rel_tol=ROUNDING, abs_tol=margin):
            raise Disagreement(self.function)

    def _attempt(self, arguments: Batch) -> tuple[Floats, Call] | None:
        """One call on stand-ins, unless the function has turned out not to take them."""
        while forms := self._forms:
            call = Call(arguments.size)
            outcome = _run(forms[0], arguments, call)
            if not isinstance(outcome, Obstacle):
                if call.deferred:
                    self._try_twin()
                return outcome, call
            self._try_twin()
            with self._lock:
                self._forms = tuple(form for form in self._forms if form is not forms[0])
                self._obstacle = None if self._forms else self._obstacle or outcome
        return None

    def _try_twin(self) -> None:
        """Put the function's twin first, once: it is refused less, and splits less."""
        with self._lock:
            twin = None if self._has_tried_twin else twin_of(self.function)
            if twin is not None and twin is not self.function:
                self._forms = (twin, *self._forms)
            self._has_tried_twin = True

    def _finish(self, arguments: Batch, results: Floats, first: Call) -> list[int]:
        """Fill in the results of deferred items. Returns an item for each call that ran through."""
        groups, examples = list(first.deferred), first.example()
        calls = 0  # the work, in plain calls
        while groups:
            group = groups.pop()
            calls += min(len(group), SMALLEST_GROUP)
            attempt = self._attempt(arguments.take(group)) if len(group) >= SMALLEST_GROUP else None
            if attempt is None:
                results[group] = self._one_by_one(arguments, group.tolist())
            else:
                results[group], call = attempt
                groups += [group[items] for items in call.deferred]
                examples += [int(group[i]) for i in call.example()]
        if first.forks > FEW_FORKS and calls > SMALLEST_GROUP * 2**FEW_FORKS and not self._obstacle:
            self._count(calls, Obstacle(FORKS))
        return examples

    def _one_by_one(self, arguments: Batch, items: Sequence[int]) -> Floats:
        try:
            results = np.array([self.one(*arguments.plain(i)) for i in items], np.float64)
        except PartError:
            if self._obstacle and (fault := self._obstacle.fault):
                raise fault from fault.__cause__  # the blame lies with a part that this one calls
            raise
        if self._obstacle:
            self._count(len(items), self._obstacle)
        return results

    def _count(self, calls: int, cause: Obstacle) -> None:
        """Note calls that a mend would save, and warn once when they have become many."""
        with self._lock:
            before = self._plain_calls
            self._plain_calls += calls
        if before < MANY_CALLS <= before + calls:
            slow = f"the {self.role} {name_of(self.function)} runs slowly"
            warnings.warn(f"{slow} because of {cause}", SlowPartWarning, stacklevel=2)

    def _check(self, arguments: Batch, results: Floats) -> None:
        """Have a plain call establish the fault behind any result that is not allowed."""
        if self.infinite:
            worst = int(results.argmax())  # NaN counts as the highest
            is_allowed = not math.isnan(results[worst])
        else:
            worst = int(np.isfinite(results).argmin())
            is_allowed = math.isfinite(results[worst])
        if not is_allowed:
            self.one(*arguments.plain(worst))
            raise Disagreement(self.function)

    def _audit(self, arguments: Batch, results: Floats, examples: list[int]) -> None:
        highest = int(results.argmax())
        if math.isfinite(results[highest]):
            self._scale = max(self._scale, abs(float(results[highest])))
        for i in {highest, *arguments.suspects()[:AUDITED], *examples[:AUDITED]}:
            self.confirm(arguments.plain(int(i)), results[i])

    def _fault(self, deed: str, args: tuple[Any, ...]) -> PartError:
        given = ", ".join(map(repr, args))
        return PartError(f"the {self.role} {name_of(self.function)} {deed} when given {given}")


def vectorize(
    function: Callable[..., Any], role: str, *, batched: bool = True, infinite: bool = False
) -> Vectorized:
    """Make a function of one item into a function of batches."""
    return Vectorized(function, role, batched, infinite)


def _run(function: Callable[..., Any], arguments: Batch, call: Call) -> Floats | Obstacle:
    """Call a function on stand-ins. The results hold for the items that `call` still follows."""
    token = CURRENT.set(call)
    try:
        result = function(*arguments.hidden(call))
        if call.refused or not call.remaining:  # a bare `except:` has swallowed the signal
            raise Stop
        return _spread(result, call)
    except (Stop, Exception) as error:
        if not call.remaining and not call.refused:
            return np.empty(call.size)
        return obstacle(call.refused or f"{error!r}, raised only on a batch", error)
    finally:
        call.is_over = True
        CURRENT.reset(token)


def _describe(error: Exception) -> str:
    if isinstance(error, ValueError) and "read-only" in str(error):
        return "wrote to its argument (change a copy instead)"
    return f"raised {error!r}"


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return isinstance(value, Real)


def _spread(result: Any, call: Call) -> Floats:
    """What a call returned, as a number for each item."""
    if isinstance(result, HiddenScalar) and result.call is call and result.dtype.kind in "biuf":
        if len(result.batch) == call.size:
            return result.batch.astype(np.float64, copy=False)
        return np.full(call.size, result.batch, np.float64)
    if isinstance(result, StandIn) or not _is_number(result):
        call.refuse("a result that is not a number")
    return np.full(call.size, float(result))
