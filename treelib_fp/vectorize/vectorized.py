"""A plain function as a function of batches: its paths, plain calls, checks and audits."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from time import thread_time
from typing import Any, Protocol

import numpy as np
from attrs import define, field

from treelib_fp.arrays import Array, Floats
from treelib_fp.errors import PartError, TreelibError, name_of
from treelib_fp.kernels import checkpoint
from treelib_fp.vectorize.advice import CHANCE, STATE, Obstacle, obstacle, warn_slow
from treelib_fp.vectorize.call import Call, Stop
from treelib_fp.vectorize.private import private
from treelib_fp.vectorize.rules import CURRENT
from treelib_fp.vectorize.standins import SCALARS, StandIn
from treelib_fp.vectorize.tracing import Symbol, Tape

SMALLEST_GROUP = 6  # for fewer deferred items, which tend to split again, plain calls are cheaper
MANY_PATHS = 32  # more paths than this through one batch are as bad as plain calls
MANY_CALLS, MANY_SECONDS = 20_000, 0.5  # either, spent on calls that a mend would save, is slow
AUDITED = 3  # how many suspects, and how many paths through the function, an audit looks at
ROUNDING = 1e-7  # relative; this wide because a square root magnifies rounding near zero
NOISE = 1e-12  # what a difference that should be zero may come to
DOMAIN_ERROR = re.compile(
    "math domain error|Singular matrix"
    "|expected (a .* input|a number (in|between)|a noninteger|argument value)"  # from Python 3.14
)


class Batch(Protocol):
    """The argument tuples of many calls."""

    @property
    def size(self) -> int:
        """How many there are."""

    def hidden(self, call: Call) -> tuple[Any, ...]:
        """One tuple that stands in for them all."""

    def each(self, items: Sequence[int]) -> Iterable[tuple[Any, ...]]:
        """The real arguments of some items, with read-only arrays."""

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
            f"{name_of(self.part)} gives other results on a batch than in a plain call, so it runs "
            "slowly. Does it test identity with `is`, or lose most of its digits to rounding?"
        )


def vectorize(
    function: Callable[..., Any], role: str, *, batched: bool = True, infinite: bool = False
) -> "Vectorized":
    """Make a function from one item to a number run on batches, wherever that gives the same.

    `role` is what messages call it, and `infinite` allows it to return infinities.
    """
    return Vectorized(function, role, batched, infinite)


@define(eq=False)
class Vectorized:
    """See `vectorize`. Call it with NumPy's floating-point warnings turned off."""

    function: Callable[..., Any]
    role: str
    batched: bool
    infinite: bool
    _buffers: dict[int, list[Array]] = field(factory=dict, repr=False)
    _hides_blanks: bool = False
    _was_refused: bool = False
    audit_is_due: bool = True
    _scale: float = 0.0  # the size of a high result, against which rounding is judged
    _waste: tuple[int, float] | None = (0, 0.0)  # calls and seconds; None once warned of

    def __call__(self, batch: Batch, check: bool = True) -> Floats:
        """One result for each item. The array may be shared, so copy it before writing.

        Without `check`, an item for which the function is undefined gets a result that is not
        finite, in place of an error.
        """
        if not (self.batched and (size := batch.size)):
            return self._one_by_one(batch, range(batch.size), check)
        results, call = self._attempt(batch, size)
        examples: Sequence[int] = ()
        if call.deferred or call.obstacle:
            results = results.copy()
            examples = self._finish(batch, results, call, check)
        if check:
            self._check(batch, results)
        if self.audit_is_due:
            self.audit(batch, results, examples)
        return results

    def one(self, *args: Any) -> float:
        """A plain call, with its result checked."""
        return self._plain(args, True)

    def traced(self, tape: Tape, hidden: Callable[[Call], tuple[Any, ...]]) -> Symbol | None:
        """Its result for stand-ins of a tape's symbols, if it does only arithmetic on them."""
        if not self.batched:
            return None
        token = CURRENT.set(call := Call(1, {}, False))
        try:
            result = private(self.function)(*hidden(call))
            is_traced = type(result) in SCALARS and not call.refused
            return tape.symbol(result.batch.item()) if is_traced else None
        except (Stop, Exception):
            return None
        finally:
            CURRENT.reset(token)

    def audit_next(self) -> None:
        """Have a few items of the next batch recomputed by plain calls."""
        self.audit_is_due = True

    def _compare(self, args: tuple[Any, ...], result: float) -> None:
        plain, margin = self._plain(args, False), max(ROUNDING * self._scale, NOISE)
        is_same = math.isclose(plain, result, rel_tol=ROUNDING, abs_tol=margin)
        if not is_same and (self._allows(plain) or self._allows(result)):
            raise Disagreement(self.function)

    def _allows(self, result: float) -> bool:
        return not math.isnan(result) if self.infinite else math.isfinite(result)

    def _attempt(self, batch: Batch, size: int) -> tuple[Floats, Call]:
        """Call on stand-ins. The results hold for the items that the call followed to its end."""
        call = Call(size, self._buffers, self._hides_blanks)
        token = CURRENT.set(call)
        try:
            return _spread(private(self.function)(*batch.hidden(call)), call), call
        except (Stop, Exception) as error:
            if isinstance(error, TreelibError) and not call.refused:  # from a part that it calls
                raise
            if call.refused or (call.remaining and not _is_undefined(error)):
                call.obstacle = obstacle(call.refused, error)
        finally:
            CURRENT.reset(token)
        if call.obstacle and call.made_blanks and not call.hides_blanks:
            self._hides_blanks = True
            return self._attempt(batch, size)
        return np.full(size, np.nan), call

    def _finish(self, batch: Batch, results: Floats, first: Call, check: bool) -> list[int]:
        """Fill in the results that the first call left open. Returns an item of each path."""
        calls, plain = [(np.arange(first.size), first)], []
        examples: list[int] = []
        start, cause, fork = thread_time(), None, None
        for items, call in calls:  # which grows
            cause, fork = call.obstacle or cause, fork or call.fork
            if cause and cause.operation.startswith((STATE, CHANCE)):  # so the order matters
                plain, examples = list(range(first.size)), []
                break
            if call.obstacle:
                plain += items[call.followed()].tolist()
            else:
                examples += items[call.example()].tolist()
            for group in call.deferred if call is first else map(items.take, call.deferred):
                if len(group) < SMALLEST_GROUP:
                    plain += group.tolist()
                else:
                    results[group], further = self._attempt(batch.take(group), len(group))
                    calls.append((group, further))
        self._was_refused |= bool(cause)
        results[plain] = self._one_by_one(batch, plain, check, cause)
        if fork and (work := len(calls) + len(plain) // SMALLEST_GROUP) > MANY_PATHS:
            self._count(work * SMALLEST_GROUP, thread_time() - start, fork)
        return examples

    def _one_by_one(
        self, batch: Batch, items: Sequence[int], check: bool, cause: Obstacle | None = None
    ) -> Floats:
        results, start = np.empty(len(items)), thread_time() if cause else 0.0
        for place, args in enumerate(batch.each(items)):
            results[place] = self._plain(args, check)
            if cause:
                before, start = start, thread_time()
                self._count(1, start - before, cause)
        return results

    def _plain(self, args: tuple[Any, ...], check: bool) -> float:
        checkpoint()
        try:
            result = self.function(*args)
        except TreelibError:
            raise
        except Exception as error:
            if not check and _is_undefined(error):
                return math.nan
            wrote = isinstance(error, ValueError) and "read-only" in str(error)
            deed = "wrote to its argument (change a copy instead)" if wrote else f"raised {error!r}"
            raise self._fault(deed, args) from error
        if not _is_number(result):
            raise self._fault(f"returned {result!r}, where one number is needed,", args)
        if check and not self._allows(result):
            raise self._fault(f"returned {float(result)}", args)
        return float(result)

    def _count(self, calls: int, seconds: float, cause: Obstacle) -> None:
        """Note work that a mend would save, and warn once when it has become much."""
        if waste := self._waste:
            calls, seconds = self._waste = waste[0] + calls, waste[1] + seconds
            if calls >= MANY_CALLS or seconds >= MANY_SECONDS:
                self._waste = None
                slow = f"the {self.role} {name_of(self.function)} runs slowly because of {cause}"
                warn_slow(self.function, slow, cause.place)

    def _check(self, batch: Batch, results: Floats) -> None:
        """Have a plain call establish the fault behind any result that is not allowed."""
        worst = results.argmax() if self.infinite else np.isfinite(results).argmin()  # NaN is high
        if not self._allows(results[worst]):
            (args,) = batch.each([int(worst)])
            self.one(*args)
            raise Disagreement(self.function)

    def audit(self, batch: Batch, results: Floats, examples: Sequence[int] = ()) -> None:
        """Raise `Disagreement` unless plain calls give a few of the results, up to rounding."""
        self.audit_is_due, highest = False, int(results.argmax())
        if not math.isfinite(results[highest]):
            highest = int(np.where(np.isfinite(results), results, -np.inf).argmax())
        if math.isfinite(results[highest]):
            self._scale = max(self._scale, abs(results.item(highest)))
        others = () if self._was_refused else (highest, *batch.suspects()[:AUDITED])
        items = [int(i) for i in {*examples[:AUDITED], *others}]
        for i, args in zip(items, batch.each(items), strict=True):
            self._compare(args, results.item(i))

    def _fault(self, deed: str, args: tuple[Any, ...]) -> PartError:
        given = ", ".join(map(repr, args))
        return PartError(f"the {self.role} {name_of(self.function)} {deed} when given {given}")


def _is_undefined(error: BaseException) -> bool:
    """Whether an error says that a formula has no value there, as for a logarithm of 0."""
    if isinstance(error, ValueError):
        return bool(DOMAIN_ERROR.match(str(error)))
    return isinstance(error, ArithmeticError)


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return isinstance(value, float | Real)


def _spread(result: Any, call: Call) -> Floats:
    """What a call returned, as a number for each item."""
    if call.refused or not call.remaining:  # a bare `except:` has swallowed the signal
        raise Stop
    if type(result) in SCALARS:
        numbers: Floats = result.batch
        if numbers.dtype.type is np.float64 and len(numbers) == call.size:
            return numbers
        if numbers.dtype.kind in "biuf":
            return np.full(call.size, numbers, np.float64)
    if isinstance(result, StandIn) or not _is_number(result):
        call.refuse("a result that is not a number")
    return np.full(call.size, float(result))
