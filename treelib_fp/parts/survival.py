"""The statistics of times to an event, some of which are censored.

Splits need only sums: each row's event, and the cumulative hazard of all the rows at its time,
which is how many events it would be expected to have. The curves are made once a tree is grown.
"""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Array, Floats2, Ints
from treelib_fp.parts.statistics import Elementwise, moments, rates
from treelib_fp.protocols.statistic import Statistic, Totals
from treelib_fp.table.table import Rows
from treelib_fp.tree.outcomes import course_of, events_of, require_events
from treelib_fp.tree.steps import medians_of
from treelib_fp.tree.survival import Curve, curves_of
from treelib_fp.tree.values import Moments, Name, native

_LEAST = 1e-100
"""Stands for the hazard before the first event, so that a rate has something to divide by."""

_RESIDUE = 1e-13
"""A variance that is so small a share of the mean square is what rounding left over."""


def _check_single(statistic: object, option: Any, value: object) -> None:
    if not isinstance(value, Hashable):
        what = "the name of a column of the data" if option.name == "event" else "one value"
        raise TypeError(f"{option.name} must be {what}, got a {type(value).__name__}")


@frozen(kw_only=True)
class survival(Elementwise):
    """Times to an event. A node holds its Kaplan-Meier `Curve`, and predicts the median.

    The column `event` is 1 or True where the time is that of the event, and 0 or False where the
    row was censored. For any other coding, `event_value` says which value marks the event.

    Parts see the `Events` of `rates()`, in which a row's exposure is the cumulative hazard at its
    time. So `poisson_deviance` fits proportional hazards (LeBlanc and Crowley 1992).

    >>> import treelib_fp as tl
    >>> config = tl.cart(statistic=survival(event="died"), impurity=tl.poisson_deviance)
    >>> data = {"x": [0, 0, 0, 1, 1], "days": [2, 3, 5, 8, 9], "died": [1, 1, 1, 0, 0]}
    >>> [leaf.tally for leaf in tl.leaves(tl.grow(data, "days", config))]
    [Curve(events=3.0, median=3.0), Curve(events=0.0, median=inf)]
    """

    event: Name = field(validator=_check_single)
    event_value: Any = field(default=None, converter=native, validator=_check_single)
    _by_row: Floats2 = field(default=None, eq=False, repr=False)  # the `numbers`, by place in table

    needs_rows = True
    _sums: Statistic = field(default=rates(), init=False, eq=False, repr=False)

    @property
    def columns(self) -> tuple[Name, ...]:  # type: ignore[override]
        return (self.event,)

    def shaped(self, rows: Rows) -> Self:
        """With the numbers of every row of the table, from the hazard of these rows.

        That hazard reads no feature, so sharing it tells a fold's tree nothing of which held-out
        rows fare worse. The curves and ratios that answer for those come from its own rows.
        """
        curve, every = Curve(*course_of(rows, self.event_value)), rows.table.rows
        numbers = self._numbers(self.strata(every), curve.hazard(every.target))
        return evolve(self, by_row=np.array(numbers, float))

    def _numbers(self, events: Array, hazards: Array) -> Sequence[Array]:
        exposures = hazards.clip(_LEAST)
        return events, exposures, -np.log(exposures) * events

    def weigh(self, rows: Rows) -> Array:
        """The rows' own weights, once it is clear that they hold an event."""
        require_events(rows, self.event_value)
        return rows.weights

    def strata(self, rows: Rows) -> Ints:
        return events_of(rows, self.event_value).astype(np.int64)

    def numbers(self, target: Array, rows: Rows) -> Any:
        return self._by_row.take(rows.index, axis=1)

    def tally(self, totals: Totals) -> Any:
        return self._sums.tally(totals)

    def value(self, tally: Any) -> Any:
        return self._sums.value(tally)

    def risk(self, tally: Any) -> Any:
        return self._sums.risk(tally)

    def orderings(self, totals: Totals) -> Array:
        return self._sums.orderings(totals)

    def describe(self, rows: Rows, starts: Ints, stops: Ints) -> tuple[Array, Array]:
        runs = course_of(rows, self.event_value), starts, stops
        return medians_of(*runs), curves_of(*runs, self.event_value)

    def loss(self, answers: Array, rows: Rows) -> Any:
        """Each row's Poisson deviance, from the events that it is expected to have by its time."""
        return 2 * (answers - self.strata(rows) * (1 + np.log(answers.clip(_LEAST))))


@frozen(kw_only=True)
class log_rank(survival):
    """As `survival`, but parts see the `Moments` of log-rank scores, so it goes with `variance`.

    A row's score is the cumulative hazard at its time, less 1 for an event (Peto and Peto 1972).
    """

    _sums: Statistic = field(default=moments(), init=False, eq=False, repr=False)

    def _numbers(self, events: Array, hazards: Array) -> Sequence[Array]:
        return (scores := hazards - events), scores * scores

    def tally(self, totals: Totals) -> Moments:
        mean, square = totals.sums / totals.weight
        variance = square - mean * mean
        return Moments(totals.weight, mean, abs(variance) * (variance > _RESIDUE * square))
