"""`Curve` and `Hazard`: the tallies of a survival tree's nodes, and of its hazard ratios."""

from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from treelib_fp.arrays import Array, Floats, Floats2, Ints, bounds_of, read_only
from treelib_fp.errors import DataError, brief
from treelib_fp.tree.outcomes import course_of
from treelib_fp.tree.stacks import fill, objects
from treelib_fp.tree.steps import Steps
from treelib_fp.tree.values import Description

if TYPE_CHECKING:
    from treelib_fp.table.table import Rows


@frozen(init=False, eq=False, repr=False, getstate_setstate=False, weakref_slot=False)
class Curve:
    """The share that is still without the event as time goes on (Kaplan and Meier 1958).

    It is made from some `times`, in any order, with the weight that `ended` in the event at each,
    and the weight that was `censored`. `event_value` is the value of the event column that marks an
    event, or `None` for 1 and True.

    >>> curve = Curve(times=[2, 3, 5, 8], ended=[1, 0, 1, 1], censored=[0, 1, 0, 0])
    >>> curve, curve.at([0, 2, 6])
    (Curve(events=3.0, median=5.0), array([1.   , 0.75 , 0.375]))
    """

    # The curves of a tree are runs of one course, so that it holds each row once, and not once for
    # each node above it. A curve's steps are worked out when they are first read.
    _course: Floats2
    _start: int
    _stop: int
    event_value: Any

    def __init__(
        self, times: ArrayLike, ended: ArrayLike, censored: ArrayLike, event_value: Any = None
    ) -> None:
        columns = [amounts_from(each) for each in (times, ended, censored)]
        if len({each.shape for each in columns}) > 1 or columns[0].ndim != 1:
            raise DataError("a curve needs times, ended and censored as three lists of one length")
        if np.isinf(course := read_only(np.array(columns))).any():
            raise DataError("a curve's times and weights must be finite")
        self.__setstate__((course, 0, len(columns[0]), event_value))

    @cached_property
    def _steps(self) -> Steps:
        run = self._course[:, self._start : self._stop]
        return Steps.of(run, np.array([0]), np.array([run.shape[1]]))

    @property
    def times(self) -> Floats:
        """The distinct times at which something ended or was censored, in order."""
        return np.asarray(self._steps.table[0])

    @property
    def ended(self) -> Floats:
        """The weight of the events at each of the `times`."""
        return np.asarray(self._steps.table[1])

    @property
    def censored(self) -> Floats:
        """The weight that was last seen, without the event, at each of the `times`."""
        return np.asarray(self._steps.table[2])

    @property
    def at_risk(self) -> Floats:
        """The weight that was still followed just before each of the `times`."""
        return (self.ended + self.censored)[::-1].cumsum()[::-1]

    @property
    def heights(self) -> Floats:
        """The chance of surviving past each of the `times`."""
        return np.asarray(self._steps.table[3])

    @property
    def events(self) -> float:
        """The weight of all the events."""
        return float(self.ended.sum())

    @property
    def median(self) -> float:
        """The first time at which the curve is under a half, or infinity if it stays above.

        Where it rests at a half, it is the middle of that stretch, which ends at the last time.
        """
        return float(self._steps.own_medians()[0])

    def at(self, times: ArrayLike) -> Any:
        """The chance of surviving past some times. After its last time a curve stays level."""
        return np.append(1.0, self.heights)[self._passed(times)]

    def hazard(self, times: ArrayLike) -> Any:
        """The cumulative hazard at some times: the sum of events over the weight then at risk."""
        jumps = self.ended / np.where(self.ended > 0, self.at_risk, 1)
        return np.append(0.0, jumps.cumsum())[self._passed(times)]

    def _passed(self, times: ArrayLike) -> Any:
        return self.times.searchsorted(amounts_from(times), "right")

    def describe_in(self, tree: object) -> Description:
        """Its median and events in text, and its steps in pictures."""
        return Description(
            {"median": (median := self.median), "events": self.events},
            "median",
            text="not reached" if median == np.inf else "",
            title="median",
            curve=(np.append(0.0, self.times), np.append(1.0, self.heights)),
            measure=self._measure,
        )

    def _measure(self, rows: "Rows") -> "Curve":
        times, ended, censored = course_of(rows, self.event_value)
        return Curve(times, ended, censored, self.event_value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Curve):
            return NotImplemented
        same = self.event_value == other.event_value
        return same and np.array_equal(self._steps.table, other._steps.table)

    def __hash__(self) -> int:
        return hash((len(self.times), self.events))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._course, self._start, self._stop, self.event_value

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        for name, value in zip(_FIELDS, state, strict=True):
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"Curve(events={self.events!r}, median={self.median!r})"


_FIELDS = "_course", "_start", "_stop", "event_value"


class Hazard(NamedTuple):
    """A node's events, and those that are expected at the hazard of all the rows."""

    events: float
    expected: float

    def describe_in(self, tree: object) -> Description:
        """It has no `measure`, so that no export shows the mean of censored times beside it."""
        return Description(self._asdict())


def curves_of(course: Floats2, starts: Ints, stops: Ints, event_value: Any) -> Array:
    """The curve of each run of a course's columns."""
    curves = list(map(object.__new__, repeat(Curve, len(starts))))
    columns = repeat(read_only(course)), starts.tolist(), stops.tolist(), repeat(event_value)
    fill(curves, Curve, **dict(zip(_FIELDS, columns, strict=True)))
    return objects(curves, len(curves))


def runs_of(curves: Sequence[Curve]) -> tuple[Floats2, Ints, Ints]:
    """The inverse of `curves_of`, for any curves: one course, and where each starts and stops."""
    if set(map(type, curves)) != {Curve}:
        raise DataError("the tally of every node of a survival tree must be a Curve")
    courses = list(map(attrgetter("_course"), curves))
    _, firsts, which = np.unique(list(map(id, courses)), return_index=True, return_inverse=True)
    distinct = [courses[at] for at in firsts.tolist()]
    offsets = bounds_of(np.array([each.shape[1] for each in distinct]))[which]
    starts, stops = (offsets + list(map(attrgetter(name), curves)) for name in _FIELDS[1:3])
    return np.concatenate(distinct, axis=1), starts, stops


def amounts_from(given: ArrayLike) -> Array:
    """Times or weights as floats. NumPy would count a duration in whatever unit it has."""
    amounts = np.asarray(given)
    if amounts.dtype.kind not in "biuf" or not (amounts >= 0).all():
        raise DataError(f"expected plain numbers from 0 up, such as days, got {brief(given)}")
    return np.asarray(amounts + np.float64(0))
