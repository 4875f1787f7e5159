"""Splits, and the fallback that takes the rows which a split cannot place."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, Protocol, TypeAlias

import numpy as np
from attrs import converters, evolve, field, frozen

from treelib_fp.arrays import Array
from treelib_fp.tree.conditions import Absent, Condition, Described, NoneOf, OneOf, Range
from treelib_fp.tree.values import Name, native, typed


class Split(Protocol):
    """A frozen value with one condition per child. A row goes to the first that holds.

    The conditions are either all plain and on one feature, or all `Described`.
    """

    @property
    def conditions(self) -> Sequence[Condition]: ...


class RoutedSplit(Split, Protocol):
    """A split whose conditions are `Described`, and which therefore routes rows itself."""

    def route(self, rows: Mapping[Name, Array], /) -> Array:
        """Each row's child, or -1 where it cannot be placed.

        Numbers come as floats with NaN for missing, other values as objects with `None`. A row
        that lacks a described feature takes the fallback, whatever is returned for it.
        """


def features_of(split: Split) -> tuple[Name, ...]:
    """The features that a split reads."""
    if type(split) is Threshold or type(split) is Subset or type(split) is Multiway:
        return (split.feature,)
    first = split.conditions[0]
    return first.features if isinstance(first, Described) else (first.feature,)


def levels_named(split: Split) -> int:
    """How many distinct values a split's conditions list."""
    if type(split) is Subset:
        return len({*split.values, *(split.others or ())})
    listing = (each for each in split.conditions if isinstance(each, OneOf | NoneOf))
    return len({value for each in listing for value in each.values})


def _levels(values: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(values, str):
        raise TypeError(f"values must be a collection of levels: write [{values!r}]")
    levels = tuple(sorted(values, key=repr) if isinstance(values, Set) else values)
    plain = not any(issubclass(kind, np.generic) for kind in set(map(type, levels)))
    return levels if plain else tuple(map(native, levels))


def _cut(value: Any) -> Any:
    cut = value if type(value) is float else native(value)
    if cut is None or cut != cut:
        raise ValueError(f"a threshold is null or NaN: {value!r}. To test for that, use IsMissing.")
    return cut


@frozen
class Threshold:
    """The first child takes `feature <= value`, and the second the greater values."""

    feature: Name
    value: Any = field(converter=_cut, eq=typed)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return Range(self.feature, None, self.value), Range(self.feature, self.value, None)


@frozen
class Subset:
    """The first child takes `values`. The second takes `others` or, if `None`, all the rest."""

    feature: Name
    values: tuple[Any, ...] = field(converter=_levels, eq=typed)
    others: tuple[Any, ...] | None = field(
        default=None, converter=converters.optional(_levels), eq=typed
    )

    @property
    def conditions(self) -> tuple[Condition, ...]:
        first = OneOf(self.feature, self.values)
        if self.others is None:
            return first, NoneOf(self.feature, self.values)
        return first, OneOf(self.feature, self.others)


@frozen
class Multiway:
    """One child for each of `values`."""

    feature: Name
    values: tuple[Any, ...] = field(converter=_levels, eq=typed)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return tuple(OneOf(self.feature, (value,)) for value in self.values)


@frozen
class IsMissing:
    """The first child takes the rows without the feature, and the second those with it."""

    feature: Name

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return Absent(self.feature), NoneOf(self.feature)


@frozen
class Surrogate:
    """A split that stands in for a branch's own: its child `i` leads to child `children[i]`.

    `agreement` is the share of rows that both send the same way. `adjusted` is how much of the
    gap between the heavier child's share and 1 that closes.
    """

    split: Split
    children: tuple[int, ...]
    agreement: float
    adjusted: float


Shares: TypeAlias = tuple[float, ...]


@frozen
class Fallback:
    """Where a row goes that a branch's split cannot place.

    It follows the first of `surrogates` that can place it. Failing that, it is divided among the
    children by the shares `missing` if it lacks a value that the split reads, and by `unseen` if
    not (a new level). `None` stops it at the branch, which then answers. A branch may have one
    child more than its split has conditions: the last, reached only through `missing`.
    `learned` says that training chose `missing` from rows that lacked the value.
    """

    missing: Shares | None = None
    unseen: Shares | None = None
    surrogates: tuple[Surrogate, ...] = ()
    learned: bool = False

    def regrouped(self, groups: Sequence[Sequence[int]]) -> "Fallback":
        """The same for new children, each of which stands for some of the old ones, or for none."""
        group_of = {at: number for number, group in enumerate(groups) for at in group}

        def joined(shares: Shares | None) -> Shares | None:
            return shares and tuple(sum((shares[at] for at in group), 0.0) for group in groups)

        surrogates = tuple(
            evolve(each, children=tuple(group_of[at] for at in each.children))
            for each in self.surrogates
        )
        return Fallback(joined(self.missing), joined(self.unseen), surrogates, self.learned)


def only(child: int, children: int) -> Shares:
    """The shares that send everything to one child.

    >>> only(1, 3)
    (0.0, 1.0, 0.0)
    """
    return (0.0,) * child + (1.0,) + (0.0,) * (children - child - 1)
