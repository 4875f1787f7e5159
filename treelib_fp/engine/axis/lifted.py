"""A plain function as a function of batches: splitting, falling back, checks and audits."""

import math
import threading
import warnings
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Protocol

import numpy as np

from treelib_fp.arrays import Array, Floats
from treelib_fp.engine.axis.call import Call, Stop
from treelib_fp.engine.axis.standins import HiddenScalar, StandIn
from treelib_fp.errors import PartError, SlowPartWarning, name_of

SMALLEST_BATCH = 3  # below this, plain calls are cheaper
SMALLEST_GROUP = 12  # likewise for deferred items, which tend to split again
MANY_CALLS = 20_000  # plain calls that are worth a warning
AUDITED = 3  # how many suspects, and how many deferred groups, an audit looks at
ROUNDING = 1e-7  # relative; this wide because a square root magnifies rounding near zero
NOISE = 1e-12  # what a difference that should be zero may come to


class Arguments(Protocol):
    """The argument tuples of a batch of calls."""

    @property
    def size(self) -> int:
        """How many there are."""

    def hidden(self, call: Call) -> tuple[Any, ...]:
        """One tuple that stands in for them all."""

    def plain(self, i: int) -> tuple[Any, ...]:
        """The real arguments of one item, with read-only arrays."""

    def take(self, index: Array) -> "Arguments":
        """Some of the items."""

    def suspects(self) -> Sequence[int]:
        """A few items that are worth an audit."""


class Disagreement(BaseException):
    """A part gave one result on a batch and another in a plain call."""

    def __init__(self, part: object) -> None:
        super().__init__(part)
        self.part = part


class Lifted:
    """A function from one item to a number, run on batches wherever that gives the same.

    `role` is what messages call the function. With `vetoes`, it may return infinities.
    """

    def __init__(
        self, function: Callable[..., Any], role: str, *, batched: bool = True, vetoes: bool = False
    ) -> None:
        self.function = function
        self.role = role
        self.batched = batched
        self.vetoes = vetoes
        self._obstacle: str | None = None  # the operation that ended batching
        self._plain_calls = 0
        self._audit_is_due = True
        self._scale = 0.0  # the size of a high result, against which rounding is judged
        self._lock = threading.Lock()

    def __call__(self, arguments: Arguments) -> Floats:
        """One result for each item. The array may be shared, so copy it before writing."""
        size = arguments.size
        attempt = self._attempt(arguments) if size >= SMALLEST_BATCH else None
        if attempt is None:
            return self._one_by_one(arguments, range(size))
        results, deferred = attempt
        turns: list[int] = []
        if deferred:
            results = results.copy()
            turns = self._finish(arguments, results, deferred)
        self._check(arguments, results)
        if self._audit_is_due:
            self._audit_is_due = False
            self._audit(arguments, results, turns)
        return results

    def one(self, *args: Any) -> float:
        """A plain call, with its result checked."""
        try:
            result = self.function(*args)
        except PartError:
            raise
        except Exception as error:
            raise self._fault(_describe(error), args) from error
        if type(result) not in (float, np.float64) and not _is_number(result):
            raise self._fault(f"returned {result!r}, where one number is needed,", args)
        number = float(result)
        if not math.isfinite(number) and (math.isnan(number) or not self.vetoes):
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

    def _attempt(self, arguments: Arguments) -> tuple[Floats, list[Array]] | None:
        """One call on stand-ins: its results, and the groups of items that they are not for."""
        if not self.batched or self._obstacle:
            return None
        call, result = Call(arguments.size), None
        try:
            result = self.function(*arguments.hidden(call))
        except Stop:
            pass
        except Exception as error:
            if call.remaining:
                call.refused = call.refused or f"something that raised {error!r} on a batch"
        call.is_over = True
        if not call.refused:
            results = _spread(result, call) if call.remaining else np.empty(call.size)
            if results is not None:
                return results, call.deferred
        self._obstacle = call.refused or "a result that is not a number"
        return None

    def _finish(self, arguments: Arguments, results: Floats, groups: list[Array]) -> list[int]:
        """Fill in the results of deferred groups. Returns an item from each that ran as a batch."""
        turns = []
        while groups:
            group = groups.pop()
            attempt = self._attempt(arguments.take(group)) if len(group) >= SMALLEST_GROUP else None
            if attempt is None:
                results[group] = self._one_by_one(arguments, group.tolist())
            else:
                results[group], deferred = attempt
                groups += [group[items] for items in deferred]
                turns.append(int(group[0]))
        return turns

    def _one_by_one(self, arguments: Arguments, items: Sequence[int]) -> Floats:
        results = np.array([self.one(*arguments.plain(i)) for i in items], np.float64)
        if self._obstacle:
            with self._lock:
                before = self._plain_calls
                self._plain_calls += len(items)
            if before < MANY_CALLS <= before + len(items):
                warnings.warn(self._advice(), SlowPartWarning, stacklevel=2)
        return results

    def _check(self, arguments: Arguments, results: Floats) -> None:
        """Have a plain call establish the fault behind any result that is not allowed."""
        if self.vetoes:
            worst = int(results.argmax())  # NaN counts as the highest
            is_allowed = not math.isnan(results[worst])
        else:
            worst = int(np.isfinite(results).argmin())
            is_allowed = math.isfinite(results[worst])
        if not is_allowed:
            self.one(*arguments.plain(worst))
            raise Disagreement(self.function)

    def _audit(self, arguments: Arguments, results: Floats, turns: list[int]) -> None:
        highest = int(results.argmax())
        if math.isfinite(results[highest]):
            self._scale = max(self._scale, abs(float(results[highest])))
        for i in {highest, *arguments.suspects()[:AUDITED], *turns[:AUDITED]}:
            self.confirm(arguments.plain(int(i)), results[i])

    def _fault(self, deed: str, args: tuple[Any, ...]) -> PartError:
        given = ", ".join(map(repr, args))
        return PartError(f"the {self.role} {name_of(self.function)} {deed} when given {given}")

    def _advice(self) -> str:
        return (
            f"the {self.role} {name_of(self.function)} is called once per candidate, which is "
            f"slow, because it uses {self._obstacle}"
        )


def _describe(error: Exception) -> str:
    if isinstance(error, ValueError) and "read-only" in str(error):
        return "wrote to its argument (change a copy instead)"
    return f"raised {error!r}"


def _is_number(value: Any) -> bool:
    if isinstance(value, StandIn):
        return False
    if isinstance(value, np.ndarray | np.generic):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return isinstance(value, Real)


def _spread(result: Any, call: Call) -> Floats | None:
    """What a call returned as a number for each item, if it is that."""
    if isinstance(result, HiddenScalar) and result.call is call:
        batch = result.batch
        if batch.dtype.kind not in "biuf":
            return None
        return (
            batch.astype(np.float64, copy=False)
            if len(batch) > 1
            else np.full(call.size, batch, np.float64)
        )
    return np.full(call.size, float(result)) if _is_number(result) else None
