"""From a column of training data to a feature and its cells."""

from collections.abc import Callable, Sequence
from itertools import count, repeat
from types import NoneType
from typing import Any, NamedTuple, cast, get_args

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.errors import DataError
from treelib_fp.table import text
from treelib_fp.table.ambiguity import check_text, mixed_types, unreadable
from treelib_fp.table.columns import Coded, Column, Dense, fits_floats, objects
from treelib_fp.table.scalars import EXACT, Blanks, Compound, Sort, comparable, in_order, sort_of
from treelib_fp.table.wording import some
from treelib_fp.tree.layout import Feature, Kind
from treelib_fp.tree.values import Name


class Encoded(NamedTuple):
    """A column as a table holds it: see `Field`."""

    feature: Feature
    cells: Array
    levels: Array | None = None


def infer(
    name: Name,
    column: Column,
    blanks: Blanks,
    categorical: bool = False,
    order: Sequence[Any] | None = None,
) -> Encoded:
    """Decide what a column holds, and encode it."""
    if isinstance(column, Dense):
        if not categorical and order is None:
            lacking = column.kind != "number" and column.absent(blanks).all()
            if not lacking:
                return encode_dense(Feature(name, column.kind), column.cleaned(blanks))
        column = column.coded()
    if order is None and not categorical:
        order = declared_order(column, blanks)
    as_given = categorical or order is not None or column.declared is not None
    if not as_given and (numbers := spelt_numbers(column, blanks)) is not None:
        return Encoded(Feature(name), numbers)
    column = column.cleaned(blanks)
    if order is not None:
        return _with_levels(name, "ordinal", *ranked(name, column, order))
    column = column if as_given else parsed(name, column)
    sort = sort_of_column(name, column)
    if as_given or sort not in get_args(Kind):
        return _with_levels(name, "category", *ranked(name, column))
    values = [None if each is None else comparable(each, sort) for each in column.values]
    if values.count(None) > column.values.count(None):
        raise DataError(f"column {name!r} has times of day with a time zone: remove the zone.")
    return encode_ordered(Feature(name, cast(Kind, sort)), column._replace(values=values))


def declared_order(column: Coded, blanks: Blanks) -> Sequence[Any] | None:
    """All the levels of a frame's ordered categorical."""
    if column.declared != "ordinal":
        return None
    return [level for level in map(blanks.clean, column.values) if level is not None]


def spelt_numbers(column: Coded, blanks: Blanks) -> Array | None:
    """The cells of a column of plain numbers as text: a shortcut for what CSV files hold."""
    values = column.values
    types = set(map(type, values))
    if not types <= {str, NoneType} or blanks.numbers:
        return None
    if blanks.spellings or NoneType in types:
        marks = {None, *(value for _, value in blanks.spellings)}
        values = ["" if value in marks else value for value in values]
    numbers = text.plain_numbers(values)
    if numbers is None or (np.abs(numbers) >= EXACT).any():
        return None
    return column.spread(numbers, np.nan, float)


def present(column: Coded) -> list[Any]:
    """The values of a cleaned column that are not missing."""
    return [value for value in column.values if value is not None]


def sort_of_column(name: Name, column: Coded, *, ignorable: bool = True) -> Sort:
    """The sort that the values of a cleaned column share. Dates may be among datetimes."""
    values = present(column)
    all_text = set(map(type, values)) == {str}
    sorts = set(map(sort_of, values[:1] if all_text else values))
    if Compound in sorts:
        row = column.first_row(at := list(map(type, column.values)).index(Compound))
        raise unreadable(
            name,
            f"row {row}, column {name!r}: expected a single value such as a string or a number, "
            f"got {column.values[at]}. Give each part a column",
            ignorable=ignorable,
        )
    if complex in sorts:
        raise DataError(f"column {name!r}: Complex data not supported, such as {some(values, 1)}.")
    if sorts == {"date", "datetime"}:
        return "datetime"
    if len(sorts) > 1:
        raise mixed_types(name, values, ignorable=ignorable)
    return sorts.pop() if sorts else "number"


def parsed(name: Name, column: Coded) -> Coded:
    """A cleaned column of text as the numbers or dates that all of it spells, or else as it is."""
    if set(map(type, column.values)) - {NoneType} != {str}:
        return column
    for parse in (text.plain_number, text.moment):
        if (values := _parse_all(parse, column.values)) is not None:
            return column._replace(values=values)
    check_text(name, present(column))
    return column


def _parse_all(parse: Callable[[str], Any], texts: Sequence[str | None]) -> list[Any] | None:
    values = []
    for each in texts:
        values.append(None if each is None else parse(each))
        if values[-1] is None and each is not None:
            return None
    return values


def ranked(
    name: Name, column: Coded, order: Sequence[Any] | None = None
) -> tuple[tuple[Any, ...], Coded]:
    """The levels of a cleaned column, sorted or in a given order, and the column with them."""
    values = present(column)
    if order is None:
        if len(set(map(type, values))) > 1:  # Of 1 and 1.0, the same one stays in any row order.
            values.sort(key=lambda value: (type(value) is not int, type(value).__name__))
        return tuple(in_order(dict.fromkeys(values))), column
    known = {(sort_of(level), level): level for level in order}
    spelt = {str(level): level for level in order}
    levels = [
        None if value is None else known.get((sort_of(value), value), spelt.get(value))
        for value in column.values
    ]
    pairs = zip(column.values, levels, strict=True)
    if strays := [value for value, level in pairs if level is None and value is not None]:
        raise DataError(
            f"column {name!r} holds {some(in_order(strays))}, but its order has only "
            f"{some(order, 12)}. Add to ordered[{name!r}] or, if that means missing, to na."
        )
    return tuple(order), column._replace(values=levels)


def positions(column: Coded, levels: Sequence[Any], missing: Any, dtype: type) -> Array:
    """Each row's position among `levels`, for a cleaned column that holds no others."""
    places = dict(zip(levels, count()))
    return column.spread(list(map(places.get, column.values, repeat(missing))), missing, dtype)


def _with_levels(name: Name, kind: Kind, levels: tuple[Any, ...], column: Coded) -> Encoded:
    if not levels:
        return Encoded(Feature(name), np.full(len(column.codes), np.nan))
    cells = positions(column, levels, np.nan, float)
    return Encoded(Feature(name, kind, levels), cells, objects(levels))


def encode_dense(feature: Feature, column: Dense) -> Encoded:
    """Encode a cleaned array that is of the feature's kind."""
    if column.kind == "number" and fits_floats(column.values):
        return Encoded(feature, column.floats())
    levels, codes = column.distinct()
    return Encoded(feature, np.where(codes < 0, np.nan, codes), levels)


def encode_ordered(feature: Feature, column: Coded) -> Encoded:
    """Encode `comparable` values."""
    values = present(column)
    if feature.kind == "number" and all(type(v) is float or abs(v) <= EXACT for v in values):
        return Encoded(feature, column.spread(np.array(column.values, float), np.nan, float))
    levels, column = ranked(feature.name, column)
    return Encoded(feature, positions(column, levels, np.nan, float), objects(levels))
