"""Statistics: how rows become a tally, and a tally becomes a node's answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Floats, Floats2, Index, Ints, read_only
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.table.table import Rows
from treelib_fp.tree.values import Name, native


class OneHot(NamedTuple):
    """Per-row numbers that are 1 at `index` and 0 elsewhere, without the zeros."""

    slots: Index
    width: int


class Totals(NamedTuple):
    """What some rows add up to: their weight, and the weighted sum of each per-row number.

    `origin` is what a `centred` statistic's target was measured from. In batch forms every field
    has one more axis, the last, that runs over nodes.
    """

    weight: Any
    sums: Any
    origin: Any = None

    def at(self, i: int) -> "Totals":
        """One node's totals, out of a batch."""
        origin = None if self.origin is None else read_only(self.origin)[..., i][()]
        return Totals(self.weight[i], read_only(self.sums[:, i]), origin)


class Answers(NamedTuple):
    """The fields that a statistic gives to each of some nodes."""

    values: Sequence[Any]
    tallies: Sequence[Any]
    probabilities: Sequence[tuple[float, ...] | None]


class Statistic(ABC):
    """Per-row numbers that add up to a tally, and the value and risk that a tally stands for."""

    columns: tuple[Name, ...] = ()
    """Columns that `numbers` reads besides the target. They are not features."""

    classifies: bool = False
    """Whether the target is classes. If so, the tally that nodes store is a weight per class."""

    centred: bool = False
    """Whether to measure the target from one of the node's own values, which keeps sums exact."""

    costs: tuple[tuple[float, ...], ...] | None = None
    """What `Tree.costs` is set to."""

    @abstractmethod
    def numbers(self, target: Array, rows: Rows) -> Sequence[Array] | OneHot:
        """One array for each number of the tally, with an entry per row, before weighting."""

    def tally(self, totals: Totals) -> Any:
        """What impurities and scores see. It runs on the batch axis, as they do."""
        return totals.sums

    def stored(self, tally: Any) -> Any:
        """What a node keeps of its tally. For classes that must be a weight per class."""
        return tally

    @abstractmethod
    def value(self, tally: Any) -> Any:
        """What a node predicts."""

    @abstractmethod
    def risk(self, tally: Any) -> Any:
        """The total loss of that prediction. A node whose risk is 0 is not split."""

    def weigh(self, rows: Rows) -> Array:
        """The weights to train with."""
        return rows.weights

    def orderings(self, totals: Totals) -> Array:
        """Keys to sort levels by where there are too many to try every subset.

        `totals` has a level along its last axis. The result has one leading axis more than
        `totals.weight`, with a key for each order to try.
        """
        keys: Array = totals.sums / totals.weight
        return keys

    def risks(self, totals: Totals) -> Floats:
        """The batch form of `risk`."""
        tallies = self._tallies(totals)
        risks = [checked("statistic", self, lambda t: float(self.risk(t)), t) for t in tallies]
        for risk, tally in zip(risks, tallies, strict=True):
            if not np.isfinite(risk):
                raise fault("statistic", self, f"returned the risk {risk}", tally)
        return np.array(risks)

    def answers(self, totals: Totals) -> Answers:
        """The batch form of `value` and `tally`, as the immutable Python values that nodes hold."""
        tallies = self._tallies(totals)
        values = [_stored(checked("statistic", self, self.value, tally)) for tally in tallies]
        for value, tally in zip(values, tallies, strict=True):
            if any(each != each for each in (value if isinstance(value, tuple) else [value])):
                raise fault("statistic", self, f"returned the value {value}", tally)
        kept = [_stored(checked("statistic", self, self.stored, tally)) for tally in tallies]
        return Answers(values, kept, [None] * len(tallies))

    def _tallies(self, totals: Totals) -> list[Any]:
        nodes = range(len(totals.weight))
        return [checked("statistic", self, self.tally, totals.at(i)) for i in nodes]


class RowStatistic(Statistic):
    """A statistic that does not add up, such as a median: it sums up any set of rows afresh."""

    needs_rows = True

    @abstractmethod
    def summary(self, rows: Rows) -> Sequence[float]:
        """The numbers that take the place of `Totals.sums`."""

    def summaries(self, rows: Rows, bounds: Ints) -> Floats2:
        """The batch form of `summary`: that of each group of rows, as (numbers, groups)."""
        groups = (rows.take(slice(*ends)) for ends in pairwise(bounds.tolist()))
        return np.array([self.summary(group) for group in groups], float).T

    def running(self, rows: Rows, bounds: Ints) -> Floats2:
        """The summary of every prefix of each group of rows, as (numbers, rows).

        This default is quadratic. Override it with a sweep.
        """
        groups = pairwise(bounds.tolist())
        prefixes = [slice(start, end + 1) for start, stop in groups for end in range(start, stop)]
        return np.array([self.summary(rows.take(prefix)) for prefix in prefixes], float).T

    def numbers(self, target: Array, rows: Rows) -> Sequence[Array]:
        raise TypeError("a RowStatistic has no per-row numbers")


def _stored(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return native(value)
    return getattr(value, "_make", tuple)(map(_stored, value))
