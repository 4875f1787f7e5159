"""Which feature a column is. Where it could be read in two ways, that is an error."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import Any, cast, get_args

import numpy as np
from toolz import groupby

from treelib_fp.errors import DataError
from treelib_fp.table import scalars
from treelib_fp.table.columns import Coded, Dense, RawColumn
from treelib_fp.table.scalars import EXACT, Compound, Sort, in_order, noun, plain, sort_of
from treelib_fp.table.wording import Ambiguous, some
from treelib_fp.tree.layout import Feature, Kind
from treelib_fp.tree.values import Name

MANY = 10
"""More distinct numbers than this are hardly the labels of a category."""

_NUMERAL = re.compile(r"\d|inf", re.I)
_KINDS = get_args(Kind)


def infer(name: Name, column: RawColumn) -> tuple[Feature, RawColumn]:
    """The feature, and the column with its text read as the numbers or dates that it spells.

    >>> infer("x", Coded(["b", "a"], np.array([0, 1, -1])))[0]
    Feature(name='x', kind='category', levels=('a', 'b'))
    """
    if isinstance(column, Dense):
        if column.kind == "number" or not column.absent().all():
            return Feature(name, column.kind), column
        column = column.coded()
    if column.declared and column.declared.ordered and column.declared.levels:
        return ordinal(name, column, column.declared.levels), column
    was_text = _is_text(column)
    if not column.declared:
        if dense := spelt(column):
            return Feature(name, dense.kind, from_text=True), dense
        column = parsed(name, column)
    sort = sort_of_column(name, column)
    if column.values and (column.declared or sort not in _KINDS):
        return Feature(name, "category", levels_of(column.values)), column
    if sort == "time" and any(each.tzinfo for each in column.values):
        raise DataError(f"column {name!r} has times of day with a time zone: remove the zone.")
    return Feature(name, cast(Kind, sort), from_text=was_text), column


def ordinal(name: Name, column: Coded, levels: Sequence[Any]) -> Feature:
    """The feature with these levels, which the column must hold or spell and no others."""
    known = {(sort_of(level), level) for level in levels} | {("text", str(x)) for x in levels}
    if strays := [value for value in column.values if (sort_of(value), value) not in known]:
        raise DataError(
            f"column {name!r} holds {some(in_order(strays))}, but its order has only "
            f"{some(levels, 12)}. Add to ordered[{name!r}] or, if that means missing, to na."
        )
    from_text = _is_text(column) and not set(column.values) <= set(levels)
    return Feature(name, "ordinal", tuple(levels), from_text=from_text)


def levels_of(values: Iterable[Any]) -> tuple[Any, ...]:
    """The distinct values, sorted. Of `1` and `1.0`, the same one stays in any order of rows."""
    values = list(values)
    if len(set(map(type, values))) > 1:
        values.sort(key=lambda value: (type(value) is not int, type(value).__name__))
    return tuple(in_order(dict.fromkeys(values)))


def spelt(column: Coded) -> Dense | None:
    """A column of plain numbers or dates as text, all at once: a shortcut for CSV files."""
    if not _is_text(column):
        return None
    if moments := scalars.plain_moments(column.values):
        values, kind = moments
        return Dense(column.spread(values, "NaT", values.dtype), kind)
    numbers = scalars.plain_numbers(column.values)
    if numbers is None or (np.abs(numbers) >= EXACT).any():
        return None
    return Dense(column.spread(numbers, np.nan, float))


def as_kind(column: RawColumn, kind: Kind) -> RawColumn:
    """A column as it is, or `spelt` if that makes it of this kind."""
    dense = isinstance(column, Coded) and kind not in ("category", "ordinal") and spelt(column)
    return dense if dense and dense.kind == kind else column


def parsed(name: Name, column: Coded) -> Coded:
    """A column of text as the numbers or dates that all of it spells, or else as it is."""
    if not _is_text(column) or not _NUMERAL.search("\n".join(column.values)):
        return column
    for parse in (scalars.plain_number, scalars.moment):
        values = list(takewhile(lambda value: value is not None, map(parse, column.values)))
        if len(values) == len(column.values):
            return column._replace(values=list(map(plain, values)))
    if not re.search(r"\d", "".join(column.values)):
        return column
    _require_no_unit(name, column.values)
    _require_one_spelling(
        name, column.values, "numbers", scalars.plain_number, scalars.looks_like_number
    )
    _require_one_spelling(name, column.values, "dates", scalars.moment, scalars.looks_like_date)
    return column


def _is_text(column: Coded) -> bool:
    return set(map(type, column.values)) == {str}


def sort_of_column(name: Name, column: Coded, *, ignorable: bool = True) -> Sort:
    """The sort that a column's values share. Dates may be among datetimes."""
    sorts: dict[Sort, list[Any]] = {} if _is_text(column) else groupby(sort_of, column.values)
    if complex in sorts:
        such = some(sorts[complex], 1)
        raise DataError(f"column {name!r}: Complex data not supported, such as {such}.")
    if sorts.keys() == {"date", "datetime"}:
        return "datetime"
    if Compound in sorts:
        row = column.first_row(list(map(type, column.values)).index(Compound))
        complaint = (
            f"row {row}, column {name!r}: expected a single value such as a string or a number, "
            f"got {sorts[Compound][0]}. Give each part a column"
        )
    elif len(sorts) > 1:
        shown = sorted(f"{noun(sort)} ({some(in_order(sorts[sort]), 3)})" for sort in sorts)
        complaint = f"column {name!r} mixes types: {' and '.join(shown)}."
        texts = sorted(sorts.get("text", ()))
        if len(sorts) == 2 and texts and all(map(scalars.is_marker, texts)):
            raise Ambiguous(f"{complaint} If the text means missing, pass na={texts!r}.", na=texts)
        complaint += " Convert it to one type"
    else:
        return sort_of(column.values[0]) if column.values else "number"
    if ignorable:
        raise Ambiguous(f"{complaint}, or pass ignore={[name]!r}.", ignore=[name])
    raise DataError(f"{complaint}.")


def _require_one_spelling(
    name: Name,
    texts: Sequence[str],
    what: str,
    parse: Callable[[str], Any],
    looks_like: Callable[[str], bool],
) -> None:
    """Refuse distinct texts that are not all numbers, or all dates, but seem meant to be."""
    if not any(map(looks_like, texts[:: 1 + len(texts) // 200])):
        return
    simple, dressed, strays = [], [], []
    for each in texts:
        if parse(each) is not None:
            simple.append(each)
        elif not looks_like(each):
            strays.append(each)
            if len(strays) > MANY + len(texts) // 5:
                return
        elif each.strip().isdigit() and each.isascii():
            return  # A leading zero: these are codes.
        else:
            dressed.append(each)
    words = [each for each in strays if not scalars.is_marker(each) and each != name]
    if words and not _outnumber(simple + dressed, words):
        return
    if dressed:
        form = "plain numbers such as 1234.5" if what == "numbers" else "ISO 8601, as 2024-01-31"
        raise Ambiguous(
            f"column {name!r} has {what} in a spelling that could be misread: "
            f"{some(sorted(dressed))}. Convert them to {form} or, {_keep(name)}",
            categorical=[name],
        )
    strays.sort()
    raise Ambiguous(
        f"column {name!r} has {what} ({some(sorted(simple), 2)}) but also {some(strays)}. "
        f"If that means missing, pass na={strays[:MANY]!r}; {_keep(name)}",
        na=strays[:MANY],
    )


def _outnumber(meant: Sequence[str], words: Sequence[str]) -> bool:
    """Whether a few words among numbers or dates are slips, unlike `5more` among `2` and `4`."""
    if not all(type(scalars.number(each)) is int for each in meant):
        return len(meant) >= 4 * len(words)
    codes = [word for word in words if word.isalnum() and not word.isalpha()]
    return len(codes) < 3 and len(meant) > (MANY + 1) * len(words)


def _require_no_unit(name: Name, texts: Sequence[str]) -> None:
    """Refuse many numbers that all have one word after them."""
    measures = (scalars.around_number(each) for each in texts if not scalars.is_marker(each))
    before, unit = around = next(measures, None) or ("", "")
    is_word = unit.lstrip("°")[:1].isalpha()
    if len(texts) > MANY and is_word and not before and all(each == around for each in measures):
        raise Ambiguous(
            f"column {name!r} has numbers with a unit: {some(sorted(texts))}. Remove {unit!r} or, "
            f"{_keep(name)}",
            categorical=[name],
        )


def _keep(name: Name) -> str:
    return f"to keep the text as categories, pass categorical={[name]!r}."
