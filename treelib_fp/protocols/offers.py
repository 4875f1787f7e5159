"""Strategies, and their batch forms.

A strategy is any function from a `Column` to splits. One that is a `Cuts` or a `Pattern`, or that
returns what calling one returns or a slice of that, is tallied for many columns at once, and only
its winners become objects.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from attrs import define, frozen

from treelib_fp.arrays import Array, Floats, Floats2, Index, Ints, Ints2, OutInts2, Strided
from treelib_fp.kernels import kernel
from treelib_fp.protocols.choosing import key_of
from treelib_fp.protocols.entries import BEGIN, ENTRY, MIDDLE, SIZE
from treelib_fp.protocols.parts import checked, declared, fault
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Column, Schema
from treelib_fp.tree.conditions import Plain
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.splits import Split, Threshold
from treelib_fp.tree.values import MARGIN, at_least

Strategy: TypeAlias = Callable[[Column], Iterable[Split]]
"""From one feature at one node to the splits to try."""


class Offer(ABC):
    """A strategy whose splits of a column are numbered."""

    @abstractmethod
    def numbered(self, column: Column) -> Sequence[int]:
        """The numbers of the splits that it offers."""

    @abstractmethod
    def split(self, column: Column, number: int) -> Split:
        """One of them."""

    def __call__(self, column: Column) -> "Splits":
        return Splits(self, column, self.numbered(column))


@lru_cache(64)
def keeps(kind: type, batch: str, *plain: str) -> bool:
    """Whether a class's batch method speaks for some plain ones: no subclass changed only those."""
    own = next(x for x in kind.__mro__ if not vars(x).keys().isdisjoint([batch, *plain]))
    return batch in vars(own)


@define(eq=False)
class Splits:
    """An offer's splits of one column, made on demand. Index it as you would an array."""

    offer: Offer
    column: Column
    numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Split]:
        return (self.offer.split(self.column, int(number)) for number in self.numbers)

    def __getitem__(self, which: Any) -> Any:
        if type(which) is slice:
            return Splits(self.offer, self.column, self.numbers[which])
        picked = np.asarray(self.numbers, int)[which].tolist()
        if isinstance(picked, int):
            return self.offer.split(self.column, picked)
        return Splits(self.offer, self.column, picked)

    def __add__(self, others: Iterable[Split]) -> tuple[Split, ...]:
        return *self, *others

    def __radd__(self, others: Iterable[Split]) -> tuple[Split, ...]:
        return *others, *self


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

    def sides(self, column: Column) -> Array:
        """Each value's child under each split, as (splits, values), for tallies that do not add."""

        def child(conditions: Sequence[Plain], value: Any) -> int:
            return [each.holds(value, column.feature) for each in conditions].index(True)

        splits: Any = (self.split(column, number) for number in Pattern.numbered(self, column))
        return np.array([[child(x.conditions, value) for value in column.values] for x in splits])

    def numbered(self, column: Column) -> range:
        width, values = column.sums.shape
        return range(self.count(values, width, column.statistic) if values > 1 else 0)


class Gap(NamedTuple):
    """Two neighbouring values of a feature at a node."""

    low: Any
    high: Any
    feature: Feature
    schema: Schema


class ColumnBatch(Protocol):
    """Many columns, in the terms of `entries`. `known` has the sums of the rows with a value."""

    @property
    def schema(self) -> Schema: ...
    @property
    def keys(self) -> Index: ...
    @property
    def spans(self) -> Ints2: ...
    @property
    def known(self) -> Floats2: ...
    @property
    def numbers(self) -> Any:
        """The entries' `Numbers`. Where the statistic does not add up, it has only `weights`."""


class Runs(NamedTuple):
    """For each column a run of `counts` cuts, numbered from `firsts`.

    A sweep for them may start at the key `starts`, where the first cut's lower value begins or
    before. `below` has the sums of the keys before that, if those are at hand.
    """

    firsts: Ints
    counts: Ints
    starts: Ints
    below: Floats2 | None = None


def cuts_leaving(columns: ColumnBatch, least: Floats2 | None) -> Runs:
    """Every cut that leaves the weight `least[0, c]` below it in column `c`, and `[1, c]` above."""
    runs = np.empty((3, len(columns.spans)), np.int64)
    bounded = _NO_LIMITS if least is None else least * (1 - MARGIN)
    _runs(columns.keys, columns.spans, columns.numbers.weights, bounded, runs)
    return Runs(runs[0], runs[1], runs[2], np.zeros(columns.known.shape) if least is None else None)


_NO_LIMITS = np.empty((0, 0))


@kernel
def _runs(keys: Index, spans: Ints2, weights: Strided, least: Floats2, runs: OutInts2) -> None:
    for column in range(len(spans)):
        begin, end = spans[column, BEGIN], spans[column, MIDDLE]
        start, skipped, dropped, weight = begin, 0, 0, 0.0
        for i in range(begin, end if len(least) else begin):
            if keys[i] < 0 and i > begin:
                start, skipped = i, skipped + 1
            weight += weights[int(keys[i]) & ENTRY]
            if weight >= least[0, column]:
                break
        weight = 0.0
        for i in range(end - 1, begin - 1 if len(least) else end, -1):
            weight += weights[int(keys[i]) & ENTRY]
            if weight >= least[1, column]:
                break
            dropped += int(keys[i] < 0)
        runs[0, column], runs[2, column] = skipped, start
        runs[1, column] = max(spans[column, SIZE] - 1 - skipped - dropped, 0)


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

    def numbered(self, column: Column) -> Sequence[int]:
        if not self.least:
            return range(column.size - 1)
        below, total = column.weights.cumsum()[:-1], column.weights.sum()
        least = self.least_of(total, column.node.schema)
        kept = np.flatnonzero(at_least(np.minimum(below, total - below), least))
        return range(kept[0], kept[-1] + 1) if len(kept) else range(0)

    def runs(self, columns: ColumnBatch, least: Floats2 | None) -> Runs:
        """The batch form of `numbered`, less the cuts that do not leave the limits' `least`."""
        if self.least:
            own = self.least_of(columns.known[0], columns.schema)
            least = np.maximum(np.zeros((2, len(columns.spans))) if least is None else least, own)
        return cuts_leaving(columns, least)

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

    def values(self, lows: Floats, highs: Floats, features: Ints, schema: Schema) -> Floats:
        """The batch form of `across`, for gaps between floats. NaN leaves a gap to `across`."""
        return np.full(len(lows), np.nan)


class OneCut(ABC):
    """A strategy that names one threshold for a column, knowing only its lowest and highest value."""

    @abstractmethod
    def shares(self, keys: Array, features: Ints) -> Floats:
        """How far along each column's range to cut, below 1, from its node's key and its feature.

        A column that is not of finite floats is cut that far along its distinct values.
        """

    def __call__(self, column: Column) -> list[Split]:
        if column.size < 2:
            return []
        node, low, high = column.node, column.values.item(0), column.floors.item(-1)
        position = np.array([list(node.schema.layout.by_name).index(column.name)])
        share = self.shares(key_of(node.path, node.tree_key), position).item()
        if column.values.dtype == float and math.isfinite(low) and math.isfinite(high):
            return [Threshold(column.name, along(low, high, share).item())]
        return [Threshold(column.name, column.values.item(int(share * (column.size - 1))))]


def along(lows: Any, highs: Any, shares: Any) -> Any:
    """The points that are these shares of the way from low to high, and less than high."""
    points = lows * (1 - shares) + highs * shares
    return np.where((lows <= points) & (points < highs), points, lows)


def strategies_for(strategy: Any, feature: Feature) -> tuple[Strategy, ...]:
    """The strategies that one stands for on a feature, in order."""
    if (for_feature := declared(strategy, "for_feature")) is None:
        return (strategy,)
    inner = checked("strategy", strategy, for_feature, feature)
    return tuple(each for part in inner for each in strategies_for(part, feature))
