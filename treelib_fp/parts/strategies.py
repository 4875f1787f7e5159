"""Strategies: thresholds, and those that are made of others."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import deep_iterable, is_callable

from treelib_fp.arrays import Array, Floats, Ints, OutFloats, groups
from treelib_fp.errors import DataError, brief, name_of
from treelib_fp.kernels import helper, kernel
from treelib_fp.parts.options import require_features
from treelib_fp.protocols.offers import Cuts, Gap, Strategy
from treelib_fp.protocols.views import Column, Schema
from treelib_fp.table.columns import unhashable
from treelib_fp.tree.layout import MICROSECOND, Feature, Kind
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import Name

_ROUNDING = 2.0**-50
_POWERS = np.array([float(10**power) for power in range(20)])
_DAY = 86_400 * 10**6
_ROUND_SPANS = _DAY, 3_600 * 10**6, 60 * 10**6, 10**6


def midpoint(gap: Gap) -> Any:
    """The shortest value within 1% of the gap from its middle, or else its lower end."""
    low, high, feature, _ = gap
    if feature.kind == "number":
        return between(low, high)
    if feature.kind == "ordinal":
        return feature.levels[(feature.codes[low] + feature.codes[high]) // 2]
    if feature.kind == "date":
        return low + timedelta(days=(high - low).days // 2)
    if feature.kind == "duration":
        return _span_between(low, high)
    if feature.kind == "time":
        low, high = (datetime.combine(date.min, each) for each in (low, high))
    midnight = datetime.combine(low.date(), time(), low.tzinfo)
    moment = midnight + _span_between(low - midnight, high - midnight)
    return moment.time() if feature.kind == "time" else moment


def between(low: Any, high: Any) -> Any:
    """The shortest decimal within 1% of the gap from the midpoint, or else `low`.

    >>> between(4.0, 5.0), between(0.0001, 0.0002), between(1.0, 200.0), between(1.0, math.inf)
    (4.5, 0.00015, 100.0, 1.0)
    """
    if type(low) is int and type(high) is int and high - low > 1 and max(-low, high) > 2**53:
        return _rounded(low, high, (low + high) // 2, (high - low) / 100)
    middle = float(low) / 2 + float(high) / 2
    if not low < middle < high:
        return low
    short = _shortest(float(low), float(high))
    return short if short == short else _rounded(low, high, middle, high / 100 - low / 100)


def _rounded(low: Any, high: Any, middle: Any, slack: Any) -> Any:
    """By Python's own rounding, which is exact for large integers and at any power of ten."""
    digits = math.floor(-math.log10(2 * slack))
    for places in (digits, digits + 1):
        with suppress(OverflowError):
            if abs((short := round(middle, places)) - middle) <= slack and low < short < high:
                return short + 0
    return middle


@helper
def _shortest(low: float, high: float) -> float:
    """`between` for floats; NaN where that takes a power of ten which a float cannot hold."""
    middle, slack = low / 2 + high / 2, high / 100 - low / 100
    if not low < middle < high:
        return low
    if not slack > 0:
        return middle
    digits = math.floor(-math.log10(2 * slack))  # at most one such decimal is near enough
    if not -20 < digits < 19:
        return np.nan
    for places in range(digits, digits + 2):
        scale = _POWERS[abs(places)]
        short = np.rint(middle * scale) / scale if places > 0 else np.rint(middle / scale) * scale
        if abs(short - middle) <= slack and low < short < high:
            return float(short + 0)  # never -0.0
    return middle


@kernel
def _midpoints(lows: Floats, highs: Floats, values: OutFloats) -> None:
    for gap in range(len(lows)):
        values[gap] = _shortest(lows[gap], highs[gap])


@helper
def _round_middle(low: int, high: int) -> int:
    """Whole days, hours, minutes or seconds near the middle of some microseconds; else `high`."""
    middle = low + (high - low) // 2
    for unit in _ROUND_SPANS:
        short = int(np.rint(middle / unit)) * unit
        if abs(short - middle) <= (high - low) // 100:
            return short
    return high


def _span_between(low: timedelta, high: timedelta) -> timedelta:
    start, stop = low // MICROSECOND, high // MICROSECOND
    short = _round_middle(start, stop)
    return MICROSECOND * (short if short < stop else int(between(start, stop) // 1))


@kernel
def _spans_between(lows: Floats, highs: Floats, values: OutFloats) -> None:
    for gap in range(len(lows)):
        low, high = lows[gap], highs[gap]
        short = _round_middle(int(low), int(high))
        values[gap] = short if short < high else _shortest(low, high) // 1


def _middles(kind: Kind, lows: Floats, highs: Floats) -> Floats:
    """The batch form of `midpoint` for what is not a number."""
    if kind in ("ordinal", "date"):
        step = _DAY if kind == "date" else 1
        return lows + (highs - lows) // (2 * step) * step
    midnights, spans = lows // _DAY * _DAY * (kind != "duration"), np.empty(len(lows))
    _spans_between(lows - midnights, highs - midnights, spans)
    return midnights + spans


def tenth_per_class(weight: Any, schema: Schema) -> Any:
    """A tenth of a column's weight for each class, up to that of 25 observations."""
    return np.minimum(0.1 * weight / max(len(schema.classes), 1), 25 * schema.mean_weight)


def seen_value(gap: Gap) -> Any:
    """The largest value in the whole table that does not exceed the middle of the gap."""
    low, high, feature, schema = gap
    if feature.kind == "ordinal":
        return midpoint(gap)
    if low == -math.inf or high == math.inf:
        return low
    values = schema.values(feature.name)
    if type(low) is float:
        return float(_seen_floats(low, high, values))
    found = values.item(bisect_right(values, _middle(low, high)) - 1)
    return found if low < found < high else low


def _middle(low: Any, high: Any) -> Any:
    if isinstance(low, time):
        return _middle(*(datetime.combine(date.min, each) for each in (low, high))).time()
    return low + (high - low) // 2


def _seen_floats(lows: Any, highs: Any, values: Array) -> Any:
    # In floats 0.4 lies above the middle of 0.1 and 0.7, so allow for the last bits.
    with np.errstate(invalid="ignore"):
        middles = lows / 2 + highs / 2 + _ROUNDING * np.maximum(-lows, highs)
    found = values[values.searchsorted(middles, "right") - 1]
    return np.where(np.isfinite(middles) & (lows < found) & (found < highs), found, lows)


@frozen(repr=False)
class Thresholds(Cuts):
    """`Cuts` that can be narrowed or placed by another rule."""

    def at_least(self, weight: Any) -> "Thresholds":
        """Only the cuts that leave this weight on each side."""
        return evolve(self, least=weight)

    def placed(self, rule: Any) -> "Thresholds":
        """The same cuts, each put where `rule(gap)` says."""
        return evolve(self, place=rule)

    def values(self, lows: Floats, highs: Floats, features: Ints, schema: Schema) -> Floats:
        values = super().values(lows, highs, features, schema)
        if self.place is midpoint:
            _midpoints(lows, highs, values)
            for kind, mask in schema.layout.other_orders.items():
                own = np.flatnonzero(mask[features])
                values[own] = np.nan
                low, high = lows[own], highs[own]
                own = own[(high - low < 2**52) & (np.maximum(-low, high) < 2**53)]  # to be exact
                values[own] = _middles(kind, lows[own], highs[own])
        elif self.place is seen_value:
            for position, own in groups(features):
                feature = schema.layout.features[position]
                if feature.kind == "number" and not np.isnan(lows[own[0]]):
                    values[own] = _seen_floats(lows[own], highs[own], schema.values(feature.name))
        return values

    def __repr__(self) -> str:
        if self == c45_thresholds:
            return "c45_thresholds"
        least = f".at_least({name_of(self.least)})" if self.least else ""
        place = f".placed({name_of(self.place)})" if self.place is not midpoint else ""
        return f"thresholds{least}{place}"


thresholds = Thresholds(midpoint)
"""A threshold between every two neighbouring values."""

c45_thresholds = Thresholds(seen_value, tenth_per_class)
"""Thresholds on values that the table has, and clear of a column's ends (Quinlan 1993)."""


@frozen(repr=False)
class Chained:
    """See `chained`."""

    strategies: tuple[Strategy, ...] = field(validator=deep_iterable(is_callable()))

    def for_feature(self, feature: Feature) -> tuple[Strategy, ...]:
        return self.strategies

    def __call__(self, column: Column) -> Iterator[Split]:
        return (split for strategy in self.strategies for split in strategy(column))

    def __repr__(self) -> str:
        return f"chained({', '.join(map(name_of, self.strategies))})"


def chained(*strategies: Strategy) -> Chained:
    """The splits of each strategy in turn. On a tie the earlier one wins.

    >>> from treelib_fp import multiway, one_vs_rest
    >>> chained(one_vs_rest, multiway)
    chained(one_vs_rest, multiway)
    """
    return Chained(strategies)


def _is_name(part: object, option: object, name: Any) -> None:
    if unhashable(name):
        raise TypeError(f"for_column takes a column's name first, got {brief(name)}")


@frozen(repr=False)
class for_column:
    """One strategy for the named column, and another for the rest.

    >>> import treelib_fp as tl
    >>> config = tl.cart(split_categorical=for_column("outlook", tl.multiway, otherwise=tl.subsets))
    >>> tl.grow(tl.datasets.play_tennis(), "play", config).root.split
    Multiway(feature='outlook', values=('overcast', 'rainy', 'sunny'))
    """

    name: Name = field(validator=_is_name)
    strategy: Strategy = field(validator=is_callable())
    otherwise: Strategy = field(validator=is_callable(), kw_only=True)
    ordered: bool | None = field(default=None, kw_only=True)

    def bind(self, schema: Schema) -> Self:
        require_features([self.name], schema.layout, "for_column")
        return evolve(self, ordered=schema.layout.by_name[self.name].ordered)

    def for_feature(self, feature: Feature) -> tuple[Strategy]:
        if self.ordered not in (None, feature.ordered):
            keyword = "split_numeric" if self.ordered else "split_categorical"
            raise DataError(f"column {self.name!r} is split by {keyword}: pass {self!r} there")
        return (self.strategy if feature.name == self.name else self.otherwise,)

    def __call__(self, column: Column) -> Iterable[Split]:
        return (self.strategy if column.name == self.name else self.otherwise)(column)

    def __repr__(self) -> str:
        strategy, otherwise = name_of(self.strategy), name_of(self.otherwise)
        return f"for_column({self.name!r}, {strategy}, otherwise={otherwise})"
