"""Values as the cells of a feature, by one rule in training, in prediction and for one record."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime, time
from functools import lru_cache, partial
from itertools import count, repeat
from typing import Any, TypeAlias

import numpy as np

from treelib_fp.arrays import Array, read_only
from treelib_fp.errors import DataError, brief
from treelib_fp.table import scalars
from treelib_fp.table.columns import (
    LONGEST,
    Coded,
    Dense,
    RawColumn,
    fits_floats,
    objects,
    unhashable,
)
from treelib_fp.table.diagnose import warn_if_strange
from treelib_fp.table.infer import as_kind, infer, levels_of
from treelib_fp.table.roles import names_by_width, require_features
from treelib_fp.table.scalars import EXACT, NO_BLANKS, Blanks, noun, plain, sort_of
from treelib_fp.table.sources import Source, as_mapping, check_overflow, is_sequence, shape_of, tidy
from treelib_fp.table.table import Field
from treelib_fp.table.wording import some
from treelib_fp.tree.layout import EPOCHS, Feature, Layout
from treelib_fp.tree.values import Name

Reader: TypeAlias = Callable[[Any], Any]
"""From a plain value that is not missing to the feature's own form of it, or a `DataError`.

A level that is new to an ordinal has no place in its order, and so becomes `None`.
"""


Encoded: TypeAlias = tuple[Feature, Array, Array | None]
"""A feature, its cells and their levels, as a table holds them: see `Field`."""


def encode(feature: Feature, column: RawColumn, subject: str | None = None) -> Encoded:
    """A clean column as a feature reads it. A category's new levels come after the known ones.

    >>> encode(Feature("x", "category", ("b",)), Coded(["a", "b"], np.array([0, 1, -1])))[1:]
    (array([ 1.,  0., nan]), array(['b', 'a'], dtype=object))
    """
    column = as_kind(column, feature.kind)
    if isinstance(column, Dense) and column.kind == feature.kind:
        if column.kind == "number" and fits_floats(column.values):
            return feature, column.floats(), None
        if column.kind != "number" and (cells := column.microseconds()) is not None:
            return feature, cells, None
        distinct, codes = column.distinct()
        return feature, np.where(codes < 0, np.nan, codes), distinct
    column = column.coded()
    values, places = column.values, feature.codes
    usual = _ready(feature, NO_BLANKS)[1]
    if not all(type(value) is usual and value in places for value in values):
        values = read_values(subject or f"column {feature.name!r}", column, reader_of(feature))
    if feature.kind == "number" and all(type(v) is float or abs(v) <= EXACT for v in values):
        return feature, column.spread(np.array(values, float), np.nan, float), None
    if feature.kind in EPOCHS:
        spans = list(map(feature.microseconds, values))
        ends = (abs(feature.cut(end(values))) for end in (min, max) if values)
        if list(map(float, spans)) == spans and all(each <= LONGEST for each in ends):
            return feature, column.spread(spans, np.nan, float), None
    if new := [value for value in values if value is not None and value not in places]:
        places = dict(zip((*feature.levels, *levels_of(new)), count()))
    cells = column.spread(list(map(places.get, values, repeat(np.nan))), np.nan, float)
    return feature, cells, read_only(objects(list(places)))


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
    return partial(_ordered, feature)


def _ordered(feature: Feature, given: Any) -> Any:
    """A value, or what it spells, as a number or a moment of the feature's kind."""
    kind, value = feature.kind, given
    if type(given) is str and kind == "time":
        with suppress(ValueError):
            value = time.fromisoformat(given.strip())
    elif type(given) is str:
        value = scalars.number(given) if kind == "number" else plain(scalars.moment(given))
    match sort_of(value), kind:
        case "number", "number" if type(value) not in (int, float):
            is_large = EXACT <= abs(float(value)) < np.inf
            return int(value) if is_large and value == int(value) else float(value)
        case "boolean", "number" if feature.booleans:
            return int(value)
        case "date", "datetime":
            return datetime.combine(value, time())
        case "datetime", "date" if value.time() == time():
            return value.date()
        case sort, _ if sort == kind and (kind != "time" or value.tzinfo is None):
            return value
    raise _wrong_kind(noun(kind), given)


def _wrong_kind(expected: str, value: Any) -> DataError:
    fix = "Convert it first"
    if type(value) is str and scalars.is_marker(value):
        fix = f"If it means missing, pass None, or grow the tree with na={[value]!r}"
    return DataError(f"expected {expected}, got {brief(value)}. {fix}.")


def _level_reader(feature: Feature) -> Reader:
    levels, codes = feature.levels, feature.codes
    sorts = {sort_of(level) for level in (levels if feature.ordered else levels[:1])}
    spellable = (False, True) if sorts == {"boolean"} else levels if feature.ordered else ()
    spelt = {str(level): level for level in spellable}
    twins: dict[str, Any] = {}

    def read(value: Any) -> Any:
        value = spelt.get(value, value) if value not in codes else value
        sort = sort_of(value)
        if sort in sorts and value in codes:
            return levels[codes[value]]
        if levels and sort not in sorts:
            raise _wrong_kind(f"{noun(sort_of(levels[0]))} such as {some(levels, 2)}", value)
        if not twins:
            twins.update({scalars.folded(str(level)): level for level in levels})
        if sort == "text" and (twin := twins.get(scalars.folded(value))) is not None:
            raise DataError(
                f"{brief(value)} differs only in {scalars.SPELLING} from {brief(twin)}, "
                "which the tree knows. Spell it that way."
            )
        return None if feature.ordered else value

    return read


def encode_all(
    source: Source, names: Collection[Name], known: Mapping[Name, Feature]
) -> tuple[Array, dict[Name, Field], list[DataError]]:
    """A matrix of some columns, its fields, and the errors of those that could not be read.

    Each is read as its `known` feature, or else as the one that is inferred.
    """
    if (kept := _as_prepared(source, names, known)) is not None:
        return *kept, []
    rows = source.rows
    if (array := _as_it_is(source, names, known)) is not None:
        array, places = array if rows is None else array[rows], source.places
        if array.dtype != np.float64 or not array.flags.aligned:
            array = array.astype(float, order="K" if known else "F")
        fields = {name: _numbers(name, places[name]) for name in names if name not in known}
        fields |= {name: Field(feature, places[name]) for name, feature in known.items()}
        return read_only(array), fields, []
    matrix = np.empty((source.size if rows is None else len(rows), len(names)), order="F")
    fields, problems = {}, []
    for position, name in enumerate(names):
        try:
            column = source.column(name)
            pair = (known[name], column) if name in known else infer(name, column)
            feature, cells, levels = encode(*pair)
        except DataError as problem:
            problems.append(problem)
            continue
        np.add(cells, 0.0, out=matrix[:, position], dtype=float)  # This makes -0.0 into 0.0.
        fields[name] = Field(feature, position, levels)
        if name in known and feature.levels:
            warn_if_strange(feature, column, cells)
    return read_only(matrix), fields, problems


@lru_cache(2**10, typed=True)
def _numbers(name: Name, position: int) -> Field:
    """Kept, since making these would be a third of the time that a small array takes."""
    return Field(Feature(name), position)


def _as_prepared(
    source: Source, names: Collection[Name], known: Mapping[Name, Feature]
) -> tuple[Array, dict[Name, Field]] | None:
    """The matrix and fields of prepared data, if reading it afresh would give the same cells."""
    if (prepared := source.prepared) is None or not all(x in prepared.fields for x in names):
        return None
    fields, rows = {name: prepared.fields[name] for name in names}, source.rows
    alike = all(x is fields[name].feature or x == fields[name].feature for name, x in known.items())
    before = prepared.source
    if not alike or (source.places, source.blanks) != (before.places, before.blanks):
        return None
    if rows is None:
        return prepared.matrix, fields
    if not all(each.is_plain for each in fields.values()):  # the levels or the kind may differ
        return None
    return read_only(prepared.matrix.T.take(rows, axis=1).T), fields


def _as_it_is(
    source: Source, names: Collection[Name], known: Mapping[Name, Feature]
) -> Array | None:
    """The input, if it is a matrix of numbers that need no reading."""
    array = source.array
    if array is None or source.blanks.numbers or any(name in names for name in source.declared):
        return None
    return array if fits_floats(array) and all(x.kind == "number" for x in known.values()) else None


def read_record(record: Any, layout: Layout, needed: Collection[Name]) -> dict[Name, Any]:
    """The `needed` features of one record as Python values, with `None` for missing.

    >>> read_record(["1.5", ""], Layout((Feature("x"), Feature("z")), ("x", "z")), ["x", "z"])
    {'x': 1.5, 'z': None}
    """
    return record_reader(layout, needed)(record)


def record_reader(layout: Layout, needed: Collection[Name]) -> Callable[[Any], dict[Name, Any]]:
    """`read_record` as a function of the record alone, for callers that read many."""
    blanks = Blanks.of(layout.na)
    features = [layout.by_name[name] for name in needed]
    # Each step is a name, its key in a record, what is clean as it comes, and a reader of the rest.
    steps = [
        (each.name, each.name, *_ready(each, blanks), _value_reader(each, blanks))
        for each in features
    ]
    by_width: dict[int, list[Any]] = {}

    def by_position(width: int) -> list[Any]:
        places = dict(zip(names_by_width(layout, width), count()))
        return by_width.setdefault(width, [(x, places[x], *rest) for x, _, *rest in steps])

    def read(record: Any) -> dict[Name, Any]:
        plan = steps
        if type(record) is not dict or None in record:
            record = _opened(record)
            if type(record) is not dict:
                plan = by_width.get(len(record)) or by_position(len(record))
        clean = {}
        for name, key, numbers, level_type, levels, read_value in plan:
            try:
                value = record[key]
            except KeyError:
                value = _under_another_key(record, name)
            kind = type(value)
            if (kind in numbers and value == value) or (kind is level_type and value in levels):
                clean[name] = value
            else:
                clean[name] = read_value(value)
        return clean

    return read


def _ready(feature: Feature, blanks: Blanks) -> tuple[Collection[type], Any, Collection[Any]]:
    """The types of number that need no reading, the type of the levels, and the levels."""
    numbers = {float, int} if feature.kind == "number" and not blanks.numbers else set()
    level_type = type(feature.levels[0]) if feature.levels else None
    return numbers, level_type if level_type in (str, bool, int) else None, feature.codes


def _value_reader(feature: Feature, blanks: Blanks) -> Callable[[Any], Any]:
    clean, read = blanks.clean if blanks.spellings else plain, reader_of(feature)

    def read_value(value: Any) -> Any:
        try:
            if unhashable(value) and value is not np.ma.masked:
                raise DataError(
                    f"expected a single value, got {brief(value)}. Use predict for many."
                )
            value = clean(value)
            return None if value is None else read(value)
        except DataError as error:
            raise DataError(f"column {feature.name!r}: {error}") from None

    return read_value


def _opened(record: Any) -> Any:
    """A record as a dict, or as a list or tuple if it has no names."""
    kind = type(record)
    if kind is list or kind is tuple:
        return record
    if kind is np.ndarray and record.ndim == 1 and record.dtype.kind not in "mM":
        return record.tolist()
    if (mapping := as_mapping(record)) is not None:
        check_overflow(mapping, "the record")
        return dict(mapping)
    if len(shape_of(record)) > 1:
        raise DataError(f"expected one record, got a table of shape {record.shape}. Use predict")
    if not is_sequence(record):
        raise DataError(f"a record is a mapping or a sequence of values, got {brief(record)}")
    return list(record)


def _under_another_key(record: Mapping[Name, Any], name: Name) -> Any:
    tidied = dict(zip(map(tidy, record), record.values(), strict=True))
    require_features([name], tidied)
    return tidied[name]
