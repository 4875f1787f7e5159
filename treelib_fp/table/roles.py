"""Which column is what: names for plain rows, and the columns that keywords point at."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from treelib_fp.errors import DataError
from treelib_fp.table.columns import same, unhashable
from treelib_fp.table.scalars import plain
from treelib_fp.table.sources import (
    Source,
    column_of,
    is_sequence,
    sized,
    source_of,
    tidy,
    with_names,
)
from treelib_fp.table.targets import Given
from treelib_fp.table.wording import brief, no_column, some
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name


def listed(values: Any) -> tuple[Any, ...]:
    """A keyword's values, where one alone needs no list around it."""
    if values is None:
        return ()
    if isinstance(values, set | frozenset):
        return tuple(sorted(values, key=repr))
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return tuple(values) if several else (values,)


def is_position(column: object) -> bool:
    return isinstance(column, int | np.integer) and not isinstance(column, bool)


def named(source: Source, names: Iterable[Name] | None, target: Any) -> Source:
    """Plain rows under the user's `names`, which may leave out a target given by position."""
    if names is None:
        return source
    if not source.positional:
        raise DataError(
            f"names is for plain rows and arrays, and this data has its own: {some(source.names)}. "
            "To choose among them, pass features"
        )
    names, width = list(listed(names)), len(source.names)
    places = target if isinstance(target, list | tuple) else [target]
    if len(names) + len(places) == width and all(
        is_position(place) and -width <= place < width for place in places
    ):
        for place in sorted(int(place) % width for place in places):
            names.insert(place, place)
    if len(names) != width:
        raise DataError(
            f"names has {len(names)} names, but the rows have {width} values. Name every column, "
            "or all but a target that is given by its position, such as -1"
        )
    return with_names(source, names)


def names_by_width(layout: Layout, width: int) -> tuple[Name, ...]:
    """The names of plain rows at prediction, which come with or without the target's column."""
    if width == len(layout.columns):
        return layout.columns
    others = tuple(name for name in layout.columns if name not in layout.target)
    if width == len(others):
        return others
    either = f", or {len(layout.columns)} with the target" if layout.target else ""
    raise DataError(
        f"a row has {width} values, but the tree expects {len(others)}{either}: "
        f"{some(others, 12)}. Pass every column in that order, or records with names"
    )


def absent_feature(name: Name, names: Collection[Name]) -> DataError:
    """The error for input that lacks a feature."""
    by_position = is_position(name) and not any(map(is_position, names))
    fix = "plain rows or an array, as in training" if by_position else "None where it is missing"
    return DataError(f"the tree reads {name!r}, but {no_column(name, names)} Pass {fix}.")


class Finder:
    """Finds a source's columns by name or, in plain rows, by position."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.places = dict(zip(source.names, range(len(source.names)), strict=True))

    def find(self, column: Any) -> int | None:
        if unhashable(column):
            return None
        place, width = self.places.get(tidy(column)), len(self.places)
        if place is None and self.source.positional and is_position(column):
            return int(column) % width if -width <= column < width else None
        return place

    def place(self, column: Any, keyword: str) -> int:
        """The position of a column that a keyword names."""
        place = self.find(column)
        if place is None:
            nameless = self.source.names == tuple(range(len(self.places))) and type(column) is str
            advice = " Plain rows and arrays get names from names=[...]." if nameless else ""
            raise DataError(f"{keyword}: {no_column(column, self.source.names)}{advice}")
        return place

    def places_of(self, columns: Any, keyword: str) -> list[int]:
        """The positions of the columns that a keyword lists."""
        return [self.place(column, keyword) for column in listed(columns)]

    def orders(self, ordered: Mapping[Name, Iterable[Any]] | None) -> dict[int, tuple[Any, ...]]:
        """The declared levels of each column in `ordered`, by position."""
        if ordered is None:
            return {}
        if not isinstance(ordered, Mapping):
            raise DataError(
                "ordered maps each column to its levels, as in {'size': ['S', 'M', 'L']}; "
                f"got {brief(ordered)}"
            )
        return {self.place(name, "ordered"): _order(name, ordered[name]) for name in ordered}

    def given(self, what: Any, keyword: str) -> Given:
        """The column that `what` names, or the values that it holds."""
        if not is_sequence(what) or (type(what) is tuple and self._is_name(what)):
            place = self.place(what, keyword)
            return Given(self.source.names[place], self.source.column(place), place)
        values = sized(what)
        self._check_length(len(values), keyword)
        try:
            return Given(keyword, column_of(values))
        except DataError as error:
            raise DataError(f"the {keyword}: {error}.") from None

    def targets(self, target: Any, classifies: bool | None) -> list[Given]:
        """One target or several."""
        if target is None:
            raise DataError("target must be a column or a sequence of values, got None")
        if not is_sequence(target) or (type(target) is tuple and self._is_name(target)):
            return [self.given(target, "target")]
        target = sized(target)
        if isinstance(target, list | tuple) and self._lists_columns(target, classifies):
            return [self.given(name, "target") for name in target]
        if not _has_columns(target, classifies):
            return [self._own(getattr(target, "name", None), self.given(target, "target"))]
        block = source_of(target)
        self._check_length(block.size, "target")
        if not block.names:
            raise DataError("the target has no columns")
        columns = [Given("target", block.column(at)) for at in range(len(block.names))]
        return columns if block.positional else list(map(self._own, block.names, columns))

    def _is_name(self, what: tuple[Any, ...]) -> bool:
        return len(what) < 10 and self.find(what) is not None

    def _own(self, name: Any, values: Given) -> Given:
        """The column that values are, as in `grow(frame, frame["y"])`: it is then no feature."""
        if self.source.positional or unhashable(name) or name not in self.places:
            return values
        own = self.given(name, "target")
        return own if same(own.column, values.column) else values

    def _lists_columns(self, target: Sequence[Any], classifies: bool | None) -> bool:
        """Whether a list is of columns. One value for each row is values, unless all are names."""
        if not 0 < len(target) < len(self.places) or unhashable(tuple(target)):
            return False
        if len(set(target)) < len(target):
            return False
        names = [type(each) in (str, tuple) and each in self.places for each in target]
        if len(target) == self.source.size:
            return all(names)
        found = all(is_position(each) and self.find(each) is not None for each in target)
        return any(names) or (found and not classifies)

    def _check_length(self, length: int, keyword: str) -> None:
        if length != self.source.size:
            raise DataError(
                f"{keyword} has {length:,} values, but data has {self.source.size:,} rows. "
                "Pass one value for each row, or a column's name"
            )


def _has_columns(target: Any, classifies: bool | None) -> bool:
    """Whether a target is a block of rows. To a classifier, a tuple is one label."""
    if isinstance(target, list | tuple):
        rows = (list, np.ndarray) if classifies else (list, np.ndarray, tuple)
        return bool(target) and isinstance(target[0], rows)
    shape = getattr(target, "shape", ())
    if len(shape) > 2:
        raise DataError(f"the target must have one dimension or two, but its shape is {shape}")
    return len(shape) == 2


def _order(name: Name, levels: Iterable[Any]) -> tuple[Any, ...]:
    order = tuple(map(plain, levels)) if is_sequence(levels) else ()
    if not order or unhashable(order) or None in order or len(set(order)) < len(order):
        raise DataError(
            f"ordered[{name!r}] must list each level once, from lowest to highest, "
            f"got {brief(levels)}"
        )
    return order
