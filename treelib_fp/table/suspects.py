"""Data that can be read, but is probably not what was meant."""

import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence, Sized
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.errors import DataError, DataWarning
from treelib_fp.table.sources import Source
from treelib_fp.table.table import Field, Table
from treelib_fp.table.text import looks_like_number, number, twins
from treelib_fp.table.wording import some
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.values import Name

MANY = 20
"""Fewer rows or levels than this say nothing."""

FEW_ROWS_EACH = 4
RARE = 0.01
_HEADER = "If row 0 is a header, pass rows[1:] with names=rows[0]."
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?id|index|idx|row_?(name|num|number)?s?|unnamed: 0|)|.*[a-z]I[dD]"
)


def check_headers(table: Table) -> None:
    """Refuse a header that is among the rows, as it is where files were joined."""
    features, target = table.layout.features, table.layout.target
    if not (features and target and target[0] in table.classes):
        return
    if all(type(each.name) is str and each.name in each.codes for each in features):
        marks = [table.cells(each.name) == each.codes[each.name] for each in features]
        if np.all([*marks, table.target == table.classes.index(target[0])], axis=0).any():
            raise DataError("a row repeats the names of the columns: take that header out")


def header_advice(source: Source) -> str:
    """What to add to an error about plain rows whose first may be a header."""
    if not source.positional:
        return ""
    for place in range(len(source.names)):
        first = source.column(place).take(np.arange(1)).coded()
        value = first.values[first.codes[0]] if first.codes[0] >= 0 else None
        if type(value) is not str or looks_like_number(value):
            return ""
    return f"\n{_HEADER}"


class Census(NamedTuple):
    """What the warning needs to know of the rows, which need not be in one place.

    `share(feature, levels)` is the share of the rows that hold one of some levels of a category.
    """

    layout: Layout
    classes: tuple[Any, ...]
    size: int
    weight: Callable[[], float]
    counters: Sequence[Name]
    share: Callable[[Feature, Sequence[Any]], float]
    starts_with_header: bool = False


def census_of(table: Table) -> Census:
    """The census of a table in memory."""

    def share(feature: Feature, levels: Sequence[Any]) -> float:
        codes = [feature.codes[level] for level in levels]
        return float(np.isin(table.cells(feature.name), codes).mean())

    fields = [table.fields[feature.name] for feature in table.layout.features]
    whole = table.layout, table.classes, len(table), table.weights.sum
    return Census(*whole, list(_counters(table, fields)), share, _starts_with_header(table, fields))


def warn_of_suspects(census: Census, categorical: Collection[Name]) -> None:
    """Give one warning that names everything suspect. The user vouches for `categorical`."""
    categories = [feature for feature in census.layout.features if feature.kind == "category"]
    useless = dict.fromkeys(census.counters, "looks like a row counter or an identifier")
    useless.update(_sparse(census, categories))
    lines = [f"{name!r} {reason}" for name, reason in useless.items()]
    for feature in categories:
        if alike := twins(feature.levels):
            lines.append(
                f"{feature.name!r} has levels that differ only in case or outer spaces, "
                f"which count as different: {some(alike)}"
            )
        if feature.name not in categorical and (slips := _slips(census, feature)):
            lines.append(f"{feature.name!r} would be numbers but for a rare {some(slips)}")
    if _are_amounts(census) and not any(name in categorical for name in census.layout.target):
        lines.append(
            f"the target has {len(census.classes):,} classes in {census.size:,} rows, all numbers. "
            "If they are amounts, use cart_regression()"
        )
    if census.starts_with_header:
        lines.append(f"no value of row 0 is in any other row. {_HEADER}")
    if lines:
        fix = f"\nTo leave features out, pass ignore={list(useless)!r}." if useless else ""
        message = "\n- ".join(["this data probably has mistakes:", *lines]) + fix
        warnings.warn(message, DataWarning, stacklevel=_callers_level())


def is_counter(field: Field, cells: Array, size: int) -> bool:
    """Whether `size` numbers that all differ are whole, and leave no gap or are named like an id.

    `cells` are some of them, with the least and the greatest.
    """
    gapless = field.levels is None and cells.max() == cells.min() + size - 1
    whole = field.feature.kind == "number" and bool((cells == np.rint(cells)).all())
    return size >= MANY and whole and (gapless or _identifies(field.feature.name))


def _identifies(name: Name) -> bool:
    return isinstance(name, str) and _IDENTIFIER.fullmatch(name) is not None


def _counters(table: Table, fields: Sequence[Field]) -> Iterator[Name]:
    size = len(table)
    for field, span in _rarely_repeating(table, fields):
        name = field.feature.name
        if _identifies(name) or (field.levels is None and size / 2 < span < size):
            cells = np.sort(table.cells(name))
            if (cells[1:] > cells[:-1]).all() and is_counter(field, cells, size):
                yield name


def _rarely_repeating(table: Table, fields: Sequence[Field]) -> Iterator[tuple[Field, float]]:
    """The features that a few rows do not rule out as counters, with their span in those rows."""
    if len(table) < MANY:
        return
    first, last = table.matrix[0].tolist(), table.matrix[-1].tolist()
    whole = [
        field
        for field in fields
        if first[field.position].is_integer()
        and last[field.position].is_integer()
        and field.feature.kind == "number"
    ]
    if whole:
        sample = table.matrix[:: len(table) // MANY][:, [field.position for field in whole]]
        sample.sort(axis=0)
        for at in np.flatnonzero((sample[1:] > sample[:-1]).all(axis=0)):
            yield whole[at], float(sample[-1, at]) - float(sample[0, at])


def _sparse(census: Census, categories: Sequence[Feature]) -> Iterator[tuple[Name, str]]:
    for feature in categories:
        if _few_rows_each(census, feature.levels):
            yield feature.name, f"has {len(feature.levels):,} levels in {census.size:,} rows"


def _slips(census: Census, feature: Feature) -> list[str]:
    """The words in a category of a few numbers, if they are so rare as to be typing slips."""
    levels = feature.levels
    if len(levels) > 2 * MANY or type(levels[0]) is not str:
        return []
    words = [level for level in levels if number(level) is None]
    if not 0 < 2 * len(words) <= len(levels) - len(words):
        return []
    return words if census.share(feature, words) <= RARE else []


def _are_amounts(census: Census) -> bool:
    classes = census.classes
    if not _few_rows_each(census, classes):
        return False
    return all(type(each) in (int, float) or looks_like_number(str(each)) for each in classes)


def _few_rows_each(census: Census, levels: Sized) -> bool:
    enough = FEW_ROWS_EACH * len(levels)
    return len(levels) >= MANY and census.size < enough and census.weight() < enough


def _starts_with_header(table: Table, fields: Sequence[Field]) -> bool:
    """Whether plain rows of a few categories each begin with a row unlike all the others."""
    most = len(table) // 2
    if table.layout.columns[:1] != (0,) or len(fields) < 2 or not 0 < len(table.classes) <= most:
        return False
    if not all(0 < len(field.feature.levels) <= most for field in fields):
        return False
    columns: list[Any] = [table.target, *(table.cells(field.feature.name) for field in fields)]
    return all(np.count_nonzero(column == column[0]) == 1 for column in columns)


def _callers_level() -> int:
    """The `stacklevel` of the first caller outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith("treelib_fp."):
        level, frame = level + 1, frame.f_back
    return level
