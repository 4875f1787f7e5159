"""Values as the cells of a feature, by one rule in training, in prediction and for one record."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import time
from functools import cache
from itertools import count, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treelib_fp.arrays import Array, read_only
from treelib_fp.errors import DataError
from treelib_fp.table import text
from treelib_fp.table.columns import Coded, Column, Dense, fits_floats, objects
from treelib_fp.table.infer import infer, levels_of, spelt_numbers
from treelib_fp.table.scalars import EXACT, comparable, noun, plain, sort_of
from treelib_fp.table.sources import Source
from treelib_fp.table.table import Field
from treelib_fp.table.wording import brief, some
from treelib_fp.tree.layout import Feature, Kind
from treelib_fp.tree.values import Name

Reader: TypeAlias = Callable[[Any], Any]
"""From a plain value that is not missing to the feature's own form of it, or a `DataError`.

A level that is new to an ordinal has no place in its order, and so becomes `None`.
"""


class Encoded(NamedTuple):
    """A column as a table holds it: see `Field`."""

    feature: Feature
    cells: Array
    levels: Array | None = None


def encode(feature: Feature, column: Column, subject: str | None = None) -> Encoded:
    """A clean column as a feature reads it. A category's new levels come after the known ones.

    >>> encode(Feature("x", "category", ("b",)), Coded(["a", "b"], np.array([0, 1, -1])))[1:]
    (array([ 1.,  0., nan]), array(['b', 'a'], dtype=object))
    """
    if isinstance(column, Coded) and feature.kind == "number":
        column = spelt_numbers(column) or column
    if isinstance(column, Dense) and column.kind == feature.kind:
        if column.kind == "number" and fits_floats(column.values):
            return Encoded(feature, column.floats())
        distinct, codes = column.distinct()
        return Encoded(feature, np.where(codes < 0, np.nan, codes), distinct)
    column = column.coded()
    values, places = column.values, feature.codes
    if not all(type(value) is str and value in places for value in values):
        values = read_values(subject or f"column {feature.name!r}", column, reader_of(feature))
    if feature.kind == "number" and all(type(v) is float or abs(v) <= EXACT for v in values):
        return Encoded(feature, column.spread(np.array(values, float), np.nan, float))
    if new := levels_of(value for value in values if value is not None and value not in places):
        places = dict(zip((*feature.levels, *new), count()))
    cells = column.spread(list(map(places.get, values, repeat(np.nan))), np.nan, float)
    return Encoded(feature, cells, read_only(objects((*feature.levels, *new))))


def read_values(subject: str, column: Coded, read: Reader) -> list[Any]:
    """Read each of a column's values, and name the first row of one that is refused."""
    values: list[Any] = []
    try:
        for value in column.values:
            values.append(read(value))
    except DataError as error:
        raise DataError(f"row {column.first_row(len(values))}, {subject}: {error}") from None
    return values


def reader_of(feature: Feature) -> Reader:
    """The rule by which a feature reads a value."""
    if feature.kind in ("category", "ordinal"):
        return _level_reader(feature)
    return lambda value: _ordered(value, feature.kind)


def _ordered(value: Any, kind: Kind) -> Any:
    result = comparable(_parse(value, kind) if type(value) is str else value, kind)
    if result is None:
        raise _wrong_kind(noun(kind), value)
    return result


def _parse(value: str, kind: Kind) -> Any:
    if kind == "time":
        with suppress(ValueError):
            return time.fromisoformat(value.strip())
    return text.number(value) if kind == "number" else plain(text.moment(value))


def _wrong_kind(expected: str, value: Any) -> DataError:
    fix = "Convert it first"
    if type(value) is str and text.is_marker(value):
        fix = f"If it means missing, pass None, or grow the tree with na={[value]!r}"
    return DataError(f"expected {expected}, got {brief(value)}. {fix}.")


def _level_reader(feature: Feature) -> Reader:
    levels, codes = feature.levels, feature.codes
    sorts = {sort_of(level) for level in (levels if feature.ordered else levels[:1])}
    spellable = (False, True) if sorts == {"boolean"} else levels if feature.ordered else ()
    spelt = {str(level): level for level in spellable}

    @cache
    def twins() -> dict[str, Any]:
        return {text.folded(str(level)): level for level in levels}

    def read(value: Any) -> Any:
        value = spelt.get(value, value) if value not in codes else value
        sort = sort_of(value)
        if sort in sorts and value in codes:
            return levels[codes[value]]
        if levels and sort not in sorts:
            raise _wrong_kind(f"{noun(sort_of(levels[0]))} such as {some(levels, 2)}", value)
        if sort == "text" and (twin := twins().get(text.folded(value))) is not None:
            raise DataError(
                f"{brief(value)} differs only in case or outer spaces from {brief(twin)}, "
                "which the tree knows. Spell it that way."
            )
        return None if feature.ordered else value

    return read


class Cells(NamedTuple):
    """A matrix and its fields, and the errors of the columns that could not be read.

    `strange` has the columns in which most rows hold levels that their feature does not know.
    """

    matrix: Array
    fields: dict[Name, Field]
    problems: Sequence[DataError] = ()
    strange: Sequence[tuple[Feature, Column]] = ()


def encode_all(source: Source, names: Collection[Name], known: Mapping[Name, Feature]) -> Cells:
    """Some columns, each as its `known` feature or else as the one that is inferred."""
    places, rows = source.places, source.rows
    if (array := _as_it_is(source, names, known)) is not None:
        array = array if rows is None else array[rows]
        if array.dtype != np.float64 or not array.flags.aligned:
            array = array.astype(float, order="K" if known else "F")
        fields = {name: Field(known.get(name) or Feature(name), places[name]) for name in names}
        return Cells(read_only(array), fields)
    matrix = np.empty((source.size if rows is None else len(rows), len(names)), order="F")
    fields, problems, strange = {}, [], []
    for position, name in enumerate(names):
        try:
            column = source.column(places[name])
            pair = (known[name], column) if name in known else infer(name, column)
            feature, cells, levels = encode(*pair)
        except DataError as problem:
            problems.append(problem)
            continue
        np.add(cells, 0.0, out=matrix[:, position], dtype=float)  # This makes -0.0 into 0.0.
        fields[name] = Field(feature, position, levels)
        if name in known and feature.levels and is_mostly_new(cells, feature.levels, column):
            strange.append((feature, column))
    return Cells(read_only(matrix), fields, problems, strange)


def is_mostly_new(cells: Array, levels: Sequence[Any], column: Column) -> bool:
    """Whether the rows with a value outside `levels` are three or more, and the majority."""
    old = int(np.count_nonzero(cells < len(levels)))
    return bool(len(cells) - np.count_nonzero(column.absent()) - old > max(old, 2))


def _as_it_is(
    source: Source, names: Collection[Name], known: Mapping[Name, Feature]
) -> Array | None:
    """The input, if it is a matrix of numbers that need no reading."""
    array = source.array
    if array is None or source.blanks.numbers or any(name in names for name in source.declared):
        return None
    return array if fits_floats(array) and all(x.kind == "number" for x in known.values()) else None
