"""Strategies, and their batch forms.

A strategy is any function from a `Column` to splits. One that is a `Cuts` or a `Pattern`, or that
returns what calling one returns or a slice of that, is tallied for many columns at once, and only
its winners become objects.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from attrs import define, field, frozen

from treelib_fp.arrays import Array, Floats, Floats2, Ints, bounds_of, read_only
from treelib_fp.protocols.choosing import key_of
from treelib_fp.protocols.parts import checked, declared, fault, numbers_from
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Column, Schema
from treelib_fp.tree.groupings import grouped
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.splits import Multiway, Split, Subset, Threshold
from treelib_fp.tree.values import at_least

_FINITE = -np.inf, np.inf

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
        picked = np.arange(len(self.numbers))[which].tolist()
        if isinstance(picked, int):
            return self.offer.split(self.column, int(self.numbers[picked]))
        return Splits(self.offer, self.column, [int(self.numbers[at]) for at in picked])

    def __add__(self, others: Iterable[Split]) -> tuple[Split, ...]:
        return *self, *others

    def __radd__(self, others: Iterable[Split]) -> tuple[Split, ...]:
        return *others, *self


def _place_of(column: Column) -> tuple[Array, Ints]:
    """The key of a column's node and the position of its feature, each in an array."""
    node = column.node
    return key_of(node.path, node.tree_key), np.array([node.schema.layout.positions[column.name]])


@define(eq=False)
class Values:
    """The distinct values of many columns, end to end. Column `c` has `sizes[c]`, at least two.

    `sums` is (width, values), on a grid on which adding and subtracting within a column is exact.
    `places()` gives the keys of the columns' nodes and the positions of their features, from which
    to draw at random.
    """

    sizes: Ints
    width: int
    statistic: Statistic
    _sums: Callable[[], Floats2] = field(repr=False)
    places: Callable[[], tuple[Array, Ints]] = field(default=None, repr=False)

    @classmethod
    def of(cls, column: Column) -> "Values":
        loaders = lambda: column.sums, lambda: _place_of(column)
        return cls(np.array([column.size]), len(column.sums), column.statistic, *loaders)

    @cached_property
    def sums(self) -> Floats2:
        return read_only(self._sums())

    @cached_property
    def bounds(self) -> Ints:
        """Where each column's values begin, and where the last one's end."""
        return bounds_of(self.sizes)


class Pattern(Offer):
    """Splits that group a column's values, and whose tallies follow from the values' sums."""

    kind: ClassVar[type] = Subset
    """The splits' type. A `Multiway` has a child for each value."""

    open_ended: ClassVar[bool] = False
    """Whether a subset names only its first side, so that new levels take the second."""

    @abstractmethod
    def counts(self, values: Values) -> Ints:
        """How many splits each column has."""

    @abstractmethod
    def sides(self, values: Values, columns: Ints, numbers: Ints) -> Array:
        """Each value's child under split `numbers[i]` of column `columns[i]`, end to end."""

    @abstractmethod
    def children(self, values: Values, counts: Ints) -> Array:
        """The sums of all the splits, as (width, children, splits). They have equally many."""

    def named(self, sizes: Ints) -> Ints:
        """How many of a column's values each split names: its `Candidate.levels`."""
        return np.ones_like(sizes) if self.open_ended else sizes

    def numbered(self, column: Column) -> range:
        return range(counts_of(self, Values.of(column)).item() if column.size > 1 else 0)

    def split(self, column: Column, number: int) -> Split:
        sides = sides_of(self, Values.of(column), np.zeros(1, np.int64), np.array([number]))
        return grouped(self.kind, column.name, column.values, sides.tolist(), self.open_ended)


def counts_of(pattern: Pattern, values: Values) -> Ints:
    """A pattern's `counts`, checked."""
    if pattern.kind not in (Subset, Multiway):
        raise fault("strategy", pattern, "has a kind that is neither Subset nor Multiway", values)
    asked, shape = (pattern.counts, values), values.sizes.shape
    counts = numbers_from("strategy", pattern, *asked, shape=shape, within=(0, 2**31))
    return counts.astype(np.int64, copy=False)


def sides_of(pattern: Pattern, values: Values, columns: Ints, numbers: Ints) -> Ints:
    """A pattern's `sides`, checked."""
    sizes, asked = values.sizes.take(columns), (pattern.sides, values, columns, numbers)
    ways = sizes.max(initial=0) if pattern.kind is Multiway else 2
    sides = numbers_from("strategy", pattern, *asked, shape=(sizes.sum().item(),), within=(0, ways))
    return sides.astype(np.int64, copy=False)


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
        if not callable(least := self.least):
            return least

        def each(weight: Any) -> Array:
            return np.broadcast_to(least(weight, schema), np.shape(weight))

        return numbers_from("strategy", self, each, weight, shape=np.shape(weight), within=_FINITE)

    def numbered(self, column: Column) -> Sequence[int]:
        if not self.least:
            return range(column.size - 1)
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
        if getattr(inside, "ndim", 0) or not inside:
            raise fault("strategy", self, f"placed a cut at {value!r}", gap)
        return Threshold(feature.name, value)

    def values(self, lows: Floats, highs: Floats, features: Ints, schema: Schema) -> Floats:
        """`across` for many gaps, in the terms of `Feature.cut`. NaN leaves a gap to `across`."""
        return np.full(len(lows), np.nan)


class OneCut(ABC):
    """A strategy that names one threshold for a column, from its lowest and highest value alone."""

    @abstractmethod
    def shares(self, keys: Array, features: Ints) -> Floats:
        """How far along each column's range to cut, below 1, from its node's key and its feature.

        A column that is not of finite floats is cut that far along its distinct values.
        """

    def cuts(self, keys: Array, features: Ints, lows: Floats, highs: Floats) -> Floats:
        """The thresholds of some columns of finite floats: at least `lows`, and below `highs`."""
        shares = self._shares(keys, features)
        points = lows * (1 - shares) + highs * shares
        return np.where((lows <= points) & (points < highs), points, lows)

    def numbers(self, keys: Array, features: Ints, sizes: Any) -> Ints:
        """For other columns, of so many distinct values: the number of the last that goes left."""
        numbers: Ints = (self._shares(keys, features) * (sizes - 1)).astype(np.int64)
        return numbers

    def _shares(self, keys: Array, features: Ints) -> Floats:
        asked = self.shares, read_only(keys), read_only(features)
        return numbers_from("strategy", self, *asked, shape=keys.shape, within=(0, 1))

    def __call__(self, column: Column) -> list[Split]:
        if column.size < 2:
            return []
        where, low, high = _place_of(column), column.values[:1], column.floors[-1:]
        if low.dtype == float and np.isfinite([low, high]).all():
            cut = self.cuts(*where, low, high)
            floor = column.floors[column.values.searchsorted(cut, "right")]
            return [Threshold(column.name, clear_of(floor, cut).item())]
        number = self.numbers(*where, column.size).item()
        return [Threshold(column.name, column.values.item(number))]


def clear_of(floors: Floats, cuts: Floats) -> Floats:
    """Cuts that would go through a bin, moved to just below its smallest value."""
    return np.minimum(cuts, np.nextafter(floors, -np.inf))


def batch_form(strategy: object) -> tuple[Any, bool]:
    """Which batch form tallies a strategy's splits, and whether it also says which are offered."""
    kind: type = type(strategy)
    return _form_of(kind)


@lru_cache(64)
def _form_of(kind: type) -> tuple[type | None, bool]:
    def inherits(form: type, *names: str) -> bool:
        return all(getattr(kind, name) is getattr(form, name) for name in names)

    if issubclass(kind, Cuts) and inherits(Cuts, "split"):
        return Cuts, inherits(Cuts, "numbered", "__call__")
    if issubclass(kind, Pattern) and inherits(Pattern, "split"):
        return Pattern, inherits(Pattern, "numbered", "__call__")
    if issubclass(kind, OneCut):
        return OneCut, inherits(OneCut, "__call__")
    return None, False


def strategies_for(strategy: Any, feature: Feature) -> tuple[Strategy, ...]:
    """The strategies that one stands for on a feature, in order."""
    if (for_feature := declared(strategy, "for_feature")) is None:
        return (strategy,)
    inner = checked("strategy", strategy, for_feature, feature)
    return tuple(each for part in inner for each in strategies_for(part, feature))
