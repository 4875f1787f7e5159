"""Strategies, and their batch forms.

A strategy is any function from a `Column` to splits. One that is a `Cuts` or a `Pattern`, or that
returns what calling one returns, is tallied for many columns at once, and only its winners become
objects. A strategy with `for_feature(feature)` stands for the strategies which that returns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Column, Schema
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.splits import Split, Threshold
from treelib_fp.tree.values import at_least

Strategy: TypeAlias = Callable[[Column], Iterable[Split]]


class Offer(ABC):
    """A strategy whose splits of a column are numbered."""

    @abstractmethod
    def numbered(self, column: Column) -> range:
        """The numbers of the splits that it offers."""

    @abstractmethod
    def split(self, column: Column, number: int) -> Split:
        """One of them."""

    def __call__(self, column: Column) -> "Splits":
        return Splits(self, column)


@frozen(eq=False)
class Splits:
    """An offer's splits of one column, made on demand. Index it as you would an array."""

    offer: Offer
    column: Column

    def __len__(self) -> int:
        return len(self.offer.numbered(self.column))

    def __iter__(self) -> Iterator[Split]:
        return (self.offer.split(self.column, i) for i in self.offer.numbered(self.column))

    def __getitem__(self, which: Any) -> Any:
        numbers = self.offer.numbered(self.column)
        picked = np.arange(numbers.start, numbers.stop)[which].tolist()
        if isinstance(picked, int):
            return self.offer.split(self.column, picked)
        return tuple(self.offer.split(self.column, i) for i in picked)


class Pattern(Offer):
    """Splits that group a column's values, and whose tallies follow from the values' sums."""

    @abstractmethod
    def count(self, values: int, width: int, statistic: Statistic) -> int:
        """How many splits a column of two or more values has; `width` is `len(column.sums)`."""

    @abstractmethod
    def children(self, sums: Array, statistic: Statistic) -> Array:
        """From (width, columns, values) sums to (width, children, columns, splits) sums.

        The sums lie on a grid on which adding and subtracting them is exact.
        """

    def named(self, values: int) -> int:
        """How many of a column's values each split names: its `Candidate.levels`."""
        return values

    def numbered(self, column: Column) -> range:
        width, values = column.sums.shape
        return range(self.count(values, width, column.statistic) if values > 1 else 0)


class Gap(NamedTuple):
    """Two neighbouring values of a feature at a node."""

    low: Any
    high: Any
    feature: Feature
    schema: Schema


@frozen
class Cuts(Offer):
    """A threshold in every gap between neighbouring values.

    `place` gives the threshold for a gap: at least `low`, and less than `high`. `least` is the
    weight that each side must hold, or an array function of the column's weight and the schema.
    """

    place: Callable[[Gap], Any]
    least: float | Callable[[Any, Schema], Any] = 0.0

    def least_of(self, weight: Any, schema: Schema) -> Any:
        """The weight that each side must hold, in a column of this weight."""
        if callable(self.least):
            return checked("strategy", self, self.least, weight, schema)
        return self.least

    def numbered(self, column: Column) -> range:
        if not self.least:
            return range(len(column.values) - 1)
        below, total = column.weights.cumsum()[:-1], column.weights.sum()
        least = self.least_of(total, column.node.schema)
        kept = np.flatnonzero(at_least(np.minimum(below, total - below), least))
        return range(kept[0], kept[-1] + 1) if len(kept) else range(0)

    def split(self, column: Column, number: int) -> Threshold:
        low, high = column.values.item(number), column.floors.item(number + 1)
        return self.across(Gap(low, high, column.feature, column.node.schema))

    def across(self, gap: Gap) -> Threshold:
        """The threshold in a gap."""
        low, high, feature, _ = gap
        if not feature.ordered:
            raise fault("strategy", self, "cannot cut a category", feature.name)
        try:
            value = self.place(gap)
            if feature.kind == "ordinal":
                inside = feature.key(low) <= feature.key(value) < feature.key(high)
            else:
                inside = low <= value < high
        except Exception as error:
            raise fault("strategy", self, f"raised {error!r}", gap) from error
        if not inside:
            raise fault("strategy", self, f"placed a cut at {value!r}", gap)
        return Threshold(feature.name, value)


def strategies_for(strategy: Any, feature: Feature) -> tuple[Strategy, ...]:
    """The strategies that one stands for on a feature, in order."""
    if not hasattr(strategy, "for_feature"):
        return (strategy,)
    inner = checked("strategy", strategy, strategy.for_feature, feature)
    return tuple(each for part in inner for each in strategies_for(part, feature))
