"""Conditions as sets of values, which rules merge and SQL tests in any order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from treelib_fp.tree.conditions import Absent, Condition, Described, NoneOf, OneOf, Plain, Range
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.splits import Split, Subset, Threshold
from treelib_fp.tree.wording import condition_text


class Region(NamedTuple):
    """Some of the values of one feature. None of them is the missing value.

    They are those `among` a set if there is one. If not, they are those with
    `above < value <= up_to` that are neither `barred` nor in one of the intervals `holes`.
    """

    above: Any = None
    up_to: Any = None
    among: frozenset[Any] | None = None
    barred: frozenset[Any] = frozenset()
    holes: tuple[tuple[Any, Any], ...] = ()

    def has(self, value: Any) -> bool:
        if self.among is not None:
            return value in self.among
        return (
            value not in self.barred
            and (self.above is None or value > self.above)
            and (self.up_to is None or value <= self.up_to)
            and not any(start < value <= end for start, end in self.holes)
        )

    def within(self, values: frozenset[Any]) -> frozenset[Any]:
        """Those of some values that it has."""
        if self.among is not None:
            return values & self.among
        is_bounded = self.above is not None or self.up_to is not None or self.holes
        return frozenset(filter(self.has, values)) if is_bounded else values - self.barred

    def __and__(self, other: Region) -> Region:
        if self is EVERYTHING or other is EVERYTHING:
            return other if self is EVERYTHING else self
        if self.among is not None:
            return Region(among=other.within(self.among))
        if other.among is not None:
            return other & self
        above, up_to = _end(max, self.above, other.above), _end(min, self.up_to, other.up_to)
        return _interval(above, up_to, self.barred | other.barred, self.holes + other.holes)

    def conditions(self, feature: Feature) -> tuple[Condition, ...]:
        """Conditions that together hold of just these values."""
        name, (above, up_to, among, barred, holes) = feature.name, self
        if among is not None:
            return (_levels(feature, listed(among, feature)),)
        unbounded = above is None and up_to is None
        said: list[Condition] = [] if unbounded else [Range(name, above, up_to)]
        if barred or not (said or holes):
            said.append(NoneOf(name, listed(barred, feature)))
        for hole in holes:
            said.append(Described((name,), f"not {condition_text(Range(name, *hole))}"))
        return tuple(said)


EVERYTHING = Region()
NOTHING = Region(among=frozenset())


def _end(inner: Callable[[Any, Any], Any], one: Any, other: Any) -> Any:
    """The inner of two ends, where `None` is open."""
    return other if one is None else one if other is None else inner(one, other)


def _levels(feature: Feature, levels: tuple[Any, ...]) -> Condition:
    """Some levels, as a range if they are a run of an ordinal's."""
    if feature.kind == "ordinal" and len(levels) > 1:
        start = feature.codes.get(levels[0], 0)
        if feature.levels[start : (end := start + len(levels))] == levels:
            above = feature.levels[start - 1] if start else None
            return Range(feature.name, above, levels[-1] if end < len(feature.levels) else None)
    return OneOf(feature.name, levels)


def _interval(above: Any, up_to: Any, barred: frozenset[Any], holes: Sequence[Any]) -> Region:
    """A region in its simplest form: a hole at an end moves that end."""
    inner = []
    for start, end in sorted(holes):
        if above is not None and start <= above:
            above = max(above, end)
        else:
            inner.append((start, end))
    while inner and up_to is not None and inner[-1][1] >= up_to:
        up_to = min(up_to, inner.pop()[0])
    if above is not None and up_to is not None and above >= up_to:
        return NOTHING
    within = frozenset(filter(Region(above, up_to).has, barred)) if barred else barred
    return Region(above, up_to, None, within, tuple(inner))


def _sides(condition: Range | NoneOf) -> tuple[Region, Region]:
    """The values for which a condition holds, and those for which it does not."""
    if isinstance(condition, NoneOf):
        return Region(barred=(values := frozenset(condition.values))), Region(among=values)
    above, up_to = condition.above, condition.up_to
    if above is None:
        return Region(up_to=up_to), NOTHING if up_to is None else Region(above=up_to)
    outside = Region(up_to=above) if up_to is None else Region(holes=((above, up_to),))
    return Region(above, up_to), outside


class Regions(NamedTuple):
    """A split's disjoint regions of a feature, one per condition, and the `rest` that it leaves.

    `absent` is the first condition that takes the missing value, if any does.
    """

    feature: Feature
    regions: Sequence[Region]
    rest: Region
    absent: int | None = None


def divide(split: Split, layout: Layout) -> Regions | None:
    """What each condition is left with, since a value goes to the first that holds.

    It is `None` if the conditions are `Described`.
    """
    first = split if isinstance(split, (Threshold, Subset)) else split.conditions[0]
    if isinstance(first, Described):
        return None
    feature = layout.by_name[first.feature]
    ordinal = feature.kind == "ordinal"
    if type(split) is Threshold and not ordinal:  # The usual splits are spared their conditions.
        return Regions(feature, (Region(up_to=split.value), Region(above=split.value)), NOTHING)
    if type(split) is Subset and split.others is not None and not ordinal:
        one, other = frozenset(split.values), frozenset(split.others)
        sides = Region(among=one), Region(among=other)
        return Regions(feature, sides, Region(barred=one | other))
    regions, absent = [], None
    rest = Region(among=frozenset(feature.levels)) if ordinal else EVERYTHING
    taken: set[Any] = set()
    for child, condition in enumerate(cast(Sequence[Plain], split.conditions)):
        if isinstance(condition, Range) and ordinal:
            levels = tuple(level for level in feature.levels if condition.holds(level, feature))
            condition = OneOf(feature.name, levels)
        if isinstance(condition, Absent):
            regions.append(NOTHING)
            absent = child if absent is None else absent
        elif isinstance(condition, OneOf):
            regions.append(rest & Region(among=(values := frozenset(condition.values) - taken)))
            taken |= values
        else:
            inside, outside = _sides(condition)
            regions.append(rest & inside & Region(barred=frozenset(taken)))
            rest &= outside
    return Regions(feature, regions, rest & Region(barred=frozenset(taken)), absent)


def listed(values: frozenset[Any], feature: Feature) -> tuple[Any, ...]:
    """Values in the feature's order."""
    if not feature.levels:
        return tuple(sorted(values))
    new = sorted(values.difference(feature.codes), key=repr)
    return *sorted(values.difference(new), key=feature.codes.__getitem__), *new
