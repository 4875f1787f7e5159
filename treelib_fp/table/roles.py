"""Which column is what: names for plain rows, and the columns that the keywords point at."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array
from treelib_fp.errors import DataError
from treelib_fp.table.columns import Column, Declared, from_array, same, unhashable
from treelib_fp.table.frames import library_of, matched
from treelib_fp.table.scalars import NO_BLANKS, Blanks, plain
from treelib_fp.table.sources import (
    Source,
    column_of,
    is_sequence,
    require_one_index,
    shape_of,
    sized,
    source_of,
    tidy,
)
from treelib_fp.table.table import Field
from treelib_fp.table.wording import brief, no_column, some
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name

DECLARED = "a column that the configuration declares"
_UNNAMED = re.compile(r"|column_\d+")


class Reading(TypedDict, total=False):
    """The keywords that say how to read training data."""

    weights: Any
    counts: bool | None
    groups: Any
    features: Iterable[Name] | None
    ignore: Iterable[Name]
    categorical: Iterable[Name]
    ordered: Mapping[Name, Iterable[Any]] | None
    na: Iterable[Any]
    names: Iterable[Name] | None


class Given(NamedTuple):
    """A target, the weights or the groups: the column of the data at `position`, or else values.

    `origin` is the name that it carries, as a Series does.
    """

    name: Name
    column: Column
    position: int | None = None
    origin: Name = None

    @property
    def subject(self) -> str:
        """What a message calls it."""
        return f"the {self.name}" if self.position is None else f"column {self.name!r}"

    def take(self, rows: Array | None) -> "Given":
        return self._replace(column=self.column.take(rows))


class Labels(NamedTuple):
    """What is given for each row besides its features."""

    targets: Sequence[Given]
    weights: Given | None = None
    groups: Given | None = None

    def take(self, rows: Array | None) -> "Labels":
        if rows is None:
            return self
        weights, groups = (each and each.take(rows) for each in (self.weights, self.groups))
        return Labels([each.take(rows) for each in self.targets], weights, groups)


class Roles(NamedTuple):
    """What the keywords make of the columns, by position. The statistic reads `declared`."""

    source: Source
    labels: Labels
    features: Sequence[int]
    declared: Sequence[int]
    reading: Reading

    @property
    def places(self) -> list[int]:
        """The columns to encode."""
        return [*self.features, *self.declared]

    def listed(self, keyword: str) -> list[Name]:
        """The names of the columns that a keyword lists."""
        places = places_of(self.source, self.reading.get(keyword), keyword)
        return [self.source.names[place] for place in places]

    @property
    def vouches(self) -> bool:
        """Whether the user lists the target in `categorical`."""
        place = self.labels.targets[0].position
        return place is not None and place in places_of(
            self.source, self.reading.get("categorical"), "categorical"
        )

    def layout(self, fields: Mapping[Name, Field]) -> Layout:
        """The layout of a tree whose columns were read as these fields."""
        names = self.source.names
        return Layout(
            tuple([fields[names[place]].feature for place in self.features]),
            names,
            tuple([each.name for each in self.labels.targets if each.position is not None]),
            spellings(self.reading),
            tuple([names[place] for place in self.declared]),
        )


def roles_of(
    source: Source, target: Any, classifies: bool | None, declared: Sequence[Name], reading: Reading
) -> Roles:
    """Find the columns that the keywords name. The `declared` ones are read, but no features."""
    source = as_told(source, target, reading)
    labels = labels_of(source, target, classifies, reading.get("weights"), reading.get("groups"))
    extra = list(dict.fromkeys(places_of(source, declared, DECLARED))) if declared else []
    others = {*extra, *(places_of(source, reading.get("ignore"), "ignore") if reading else ())}
    if reading.get("features") is None:
        for each in (*labels.targets, labels.weights, labels.groups):
            if each and (place := _made_from(source, each)) is not None:
                others.add(place)
        places: Iterable[int] = range(len(source.names))
    else:
        places = dict.fromkeys(places_of(source, reading["features"], "features"))
        if clash := [each.name for each in labels.targets if each.position in places]:
            raise DataError(f"features lists the target, {some(clash)}: take it out")
    features = [place for place in places if place not in others]
    return Roles(source, labels, features, extra, reading)


def _made_from(source: Source, given: Given) -> int | None:
    """The column that it is, or is named after."""
    if given.position is None and is_telling(given.origin):
        return source.places.get(given.origin)
    return given.position


def is_telling(name: Name) -> bool:
    """Whether somebody chose a name. Two frames share a `0` or a `column_0` by chance."""
    return type(name) in (str, tuple) and not _UNNAMED.fullmatch(str(name))


def settled(reading: Reading) -> Reading:
    """The keywords with their lists as tuples, since an iterator can be read only once."""
    if not reading:
        return reading
    lists = ("features", "ignore", "categorical", "na", "names")
    for keyword in reading.keys() - Reading.__annotations__.keys():
        raise TypeError(f"unexpected keyword {keyword!r}")
    pairs = reading.items()
    return {k: listed(v) if k in lists and v is not None else v for k, v in pairs}  # type: ignore[return-value]


def listed(values: Any) -> tuple[Any, ...]:
    """A keyword's values, where one alone needs no list around it."""
    if values is None:
        return ()
    if isinstance(values, set | frozenset):
        return tuple(sorted(values, key=repr))
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return tuple(values) if several else (values,)


def spellings(reading: Reading) -> tuple[Any, ...]:
    """The further spellings of missing, of keywords that are `settled`."""
    na = reading.get("na")
    return tuple([each for each in map(plain, na) if each is not None]) if na else ()


def as_told(source: Source, target: Any, reading: Reading) -> Source:
    """A source under the user's `names`, that reads by `na`, `categorical` and `ordered`."""
    if not reading:
        return source
    if reading.get("names") is not None:
        source = _named(source, list(listed(reading["names"])), target)
    ordered = reading.get("ordered")
    if not isinstance(ordered, Mapping | None):
        raise DataError(
            "ordered maps each column to its levels, as in {'size': ['S', 'M', 'L']}; "
            f"got {brief(ordered)}"
        )
    declared = dict.fromkeys(
        places_of(source, reading.get("categorical"), "categorical"), Declared()
    )
    for name, levels in (ordered or {}).items():
        declared[place_of(source, name, "ordered")] = _order(name, levels)
    na = spellings(reading)
    return evolve(source, blanks=Blanks.of(na), declared=declared) if na or declared else source


def _order(name: Name, levels: Iterable[Any]) -> Declared:
    order = tuple(map(plain, levels)) if is_sequence(levels) else ()
    if not order or unhashable(order) or None in order or len(set(order)) < len(order):
        raise DataError(
            f"ordered[{name!r}] must list each level once, from lowest to highest, "
            f"got {brief(levels)}"
        )
    return Declared(order, ordered=True)


def _named(source: Source, names: list[Name], target: Any) -> Source:
    """Plain rows under `names`, which may leave out a target that is given by position."""
    if not source.positional:
        raise DataError(
            f"names is for plain rows and arrays, and this data has its own: {some(source.names)}. "
            "To choose among them, pass features"
        )
    width = len(source.names)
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
    return evolve(source, names=tuple(map(tidy, names)))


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


def is_position(column: object) -> bool:
    return isinstance(column, int | np.integer) and not isinstance(column, bool)


def find(source: Source, column: Any) -> int | None:
    """The position of a column that is given by name or, in plain rows, by position."""
    if unhashable(column):
        return None
    place, width = source.places.get(tidy(column)), len(source.names)
    if place is None and source.positional and is_position(column):
        return int(column) % width if -width <= column < width else None
    return place


def place_of(source: Source, column: Any, keyword: str) -> int:
    """The position of a column that a keyword names."""
    place = find(source, column)
    if place is None:
        nameless = source.names == tuple(range(len(source.names))) and type(column) is str
        advice = " Plain rows and arrays get names from names=[...]." if nameless else ""
        raise DataError(f"{keyword}: {no_column(column, source.names)}{advice}")
    return place


def places_of(source: Source, columns: Any, keyword: str) -> list[int]:
    """The positions of the columns that a keyword lists."""
    return [place_of(source, column, keyword) for column in listed(columns)]


def labels_of(
    source: Source, target: Any, classifies: bool | None, weights: Any = None, groups: Any = None
) -> Labels:
    """The target, the weights and the groups, in the order of the source's rows."""
    targets = _targets(source, target, classifies)
    if weights is None and groups is None:
        return Labels(targets)
    if source.index is None:
        require_one_index({"the target": target, "the weights": weights, "the groups": groups})
    return Labels(
        targets,
        None if weights is None else weights_of(source, weights),
        None if groups is None else given(source, groups, "groups"),
    )


def weights_of(source: Source, weights: Any) -> Given:
    """The weights, of which no spelling means missing."""
    plainly = source if source.blanks is NO_BLANKS else evolve(source, blanks=NO_BLANKS)
    return given(plainly, weights, "weights")


def is_name(source: Source, what: Any) -> bool:
    """Whether it stands for a column, and is not values. A tuple may be either."""
    return not is_sequence(what) or (type(what) is tuple and find(source, what) is not None)


def given(source: Source, what: Any, keyword: str) -> Given:
    """The column that `what` names, or the values that it holds."""
    if is_name(source, what):
        place = place_of(source, what, keyword)
        return Given(source.names[place], source.column(place), place, source.names[place])
    values = _beside(source, sized(what), keyword)
    origin = getattr(values, "name", None) if library_of(values) else None
    try:
        return _apart(source, keyword, column_of(values), origin)
    except DataError as error:
        raise DataError(f"the {keyword}: {error}.") from None


def _beside(source: Source, values: Any, keyword: str) -> Any:
    if len(values) != source.size:
        raise DataError(
            f"{keyword} has {len(values):,} values, but data has {source.size:,} rows. "
            "Pass one value for each row, or a column's name"
        )
    return matched(values, source.index, f"the {keyword}")


def _apart(source: Source, keyword: str, column: Column, origin: Name) -> Given:
    """Values, or the column that they are, as in `grow(frame, frame["y"])`."""
    place = None if origin is None else source.places.get(origin := tidy(origin))
    if place is not None and not source.positional and same(source.column_at(place), column):
        return Given(origin, source.column(place), place, origin)
    return Given(keyword, column.cleaned(source.blanks), None, origin)


def _targets(source: Source, target: Any, classifies: bool | None) -> list[Given]:
    if type(target) is np.ndarray and target.shape == (source.size,):  # A shortcut.
        return [Given("target", from_array(target).cleaned(source.blanks))]
    if target is None:
        raise DataError("target must be a column or a sequence of values, got None")
    if is_name(source, target):
        return [given(source, target, "target")]
    target = sized(target)
    if isinstance(target, list | tuple):
        if lists_columns(source, target, classifies):
            return [given(source, name, "target") for name in target]
        rows = (list, np.ndarray) if classifies else (list, np.ndarray, tuple)  # Or a label.
        shape: Sequence[int] = (0, 0) if target and isinstance(target[0], rows) else (0,)
    elif len(shape := shape_of(target)) > 2:
        raise DataError(f"the target must have one dimension or two, but its shape is {shape}")
    if len(shape) < 2:
        return [given(source, target, "target")]
    block = source_of(_beside(source, target, "target"))
    if not block.names:
        raise DataError("the target has no columns")
    return [
        _apart(source, "target", block.column_at(at), None if block.positional else name)
        for at, name in enumerate(block.names)
    ]


def lists_columns(source: Source, target: Sequence[Any], classifies: bool | None) -> bool:
    """Whether a list is of columns: it has some of their names, or positions, once each.

    If it could as well be one value for each row, it is that.
    """
    if not 0 < len(target) < len(source.names) or unhashable(tuple(target)):
        return False
    if len(set(target)) < len(target):
        return False
    named = [type(each) in (str, tuple) and each in source.places for each in target]
    if len(target) == source.size:
        return all(named) and not classifies
    return any(named) or all(is_position(x) and find(source, x) is not None for x in target)
