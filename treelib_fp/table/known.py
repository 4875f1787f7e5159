"""Values and columns as a feature that a tree already has reads them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import time
from functools import cache
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from treelib_fp.errors import DataError
from treelib_fp.table import text
from treelib_fp.table.columns import Coded, Column, Dense, objects
from treelib_fp.table.features import (
    Encoded,
    encode_dense,
    encode_ordered,
    ranked,
    spelt_numbers,
)
from treelib_fp.table.scalars import Blanks, comparable, noun, sort_of
from treelib_fp.table.wording import brief, some
from treelib_fp.tree.layout import Feature, Kind

Reader: TypeAlias = Callable[[Any], Any]
"""From a plain value that is not missing to the feature's own form of it, or a `DataError`.

A level that is new to an ordinal has no place in its order, and so becomes `None`.
"""


def reader_of(feature: Feature) -> Reader:
    """The one rule by which a feature reads a value, in a table or in a single record."""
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
    return text.number(value) if kind == "number" else text.moment(value)


def _wrong_kind(expected: str, value: Any) -> DataError:
    fix = "Convert it first"
    if type(value) is str and text.is_marker(value):
        fix = f"If it means missing, pass None, or grow the tree with na={[value]!r}"
    return DataError(f"expected {expected}, got {brief(value)}. {fix}.")


def _level_reader(feature: Feature) -> Reader:
    levels, codes = feature.levels, feature.codes
    sorts = {sort_of(level) for level in (levels if feature.ordered else levels[:1])}

    @cache
    def spellings() -> dict[str, Any]:
        return {text.folded(str(level)): level for level in levels}

    def read(value: Any) -> Any:
        sort = sort_of(value)
        if sort in sorts and value in codes:
            return levels[codes[value]]
        twin = spellings().get(text.folded(value)) if sort == "text" else None
        if feature.ordered and twin is not None and str(twin) == value:
            return twin
        if levels and sort not in sorts:
            raise _wrong_kind(f"{noun(sort_of(levels[0]))} such as {some(levels, 2)}", value)
        if twin is not None:
            raise DataError(
                f"{brief(value)} differs only in case or outer spaces from {brief(twin)}, "
                "which the tree knows. Spell it that way."
            )
        return None if feature.ordered else value

    return read


def read_values(subject: str, column: Coded, read: Reader) -> Coded:
    """Read each value of a cleaned column, and name the first row of one that is refused."""
    values: list[Any] = []
    try:
        for value in column.values:
            values.append(None if value is None else read(value))
    except DataError as error:
        raise DataError(f"row {column.first_row(len(values))}, {subject}: {error}") from None
    return column._replace(values=values)


def new_levels(feature: Feature, column: Coded) -> Sequence[Any]:
    """The levels of a column that a feature does not know, in order."""
    unknown = [value for value in column.values if value not in feature.codes]
    return ranked(feature.name, column._replace(values=unknown))[0]


def conform(feature: Feature, column: Column, blanks: Blanks) -> Encoded:
    """Encode a column for a feature. New levels come after the known ones."""
    if isinstance(column, Dense):
        if column.kind == feature.kind:
            return encode_dense(feature, column.cleaned(blanks))
        column = column.coded()
    if feature.kind == "number" and (numbers := spelt_numbers(column, blanks)) is not None:
        return Encoded(feature, numbers)
    column = read_values(f"column {feature.name!r}", column.cleaned(blanks), reader_of(feature))
    if feature.kind not in ("category", "ordinal"):
        return encode_ordered(feature, column)
    new = new_levels(feature, column)
    later, codes = dict(zip(new, count(len(feature.levels)))), feature.codes
    cells = [codes.get(value, later.get(value, np.nan)) for value in column.values]
    return Encoded(feature, column.spread(cells, np.nan, float), objects((*feature.levels, *new)))
