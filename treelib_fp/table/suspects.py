"""Features that can be used, but are probably mistakes."""

import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from types import FrameType

import numpy as np

from treelib_fp.errors import DataWarning
from treelib_fp.table.table import Field, Table
from treelib_fp.table.text import twins
from treelib_fp.table.wording import some
from treelib_fp.tree.values import Name

MANY = 20
"""Fewer rows or levels than this say nothing."""

FEW_ROWS_EACH = 4
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?id|index|idx|row_?(name|num|number)?s?|unnamed: 0|)|.*[a-z]I[dD]"
)


def warn_of_suspects(table: Table) -> None:
    """Give one warning that names every suspect feature."""
    fields = [table.fields[feature.name] for feature in table.layout.features]
    useless = dict([*_counters(table, fields), *_sparse(table, fields)])
    lines = [f"{name!r} {reason}" for name, reason in useless.items()]
    for field in fields:
        if field.feature.kind == "category" and (alike := twins(field.feature.levels)):
            lines.append(
                f"{field.feature.name!r} has levels that differ only in case or outer spaces, "
                f"which count as different: {some(alike)}"
            )
    if lines:
        fix = f"\nTo leave them out, pass ignore={list(useless)!r}." if useless else ""
        message = "\n- ".join(["some features are probably mistakes:", *lines]) + fix
        warnings.warn(message, DataWarning, stacklevel=_callers_level())


def _counters(table: Table, fields: Sequence[Field]) -> Iterator[tuple[Name, str]]:
    """Whole numbers that all differ, and either leave no gap or have an identifier's name."""
    size = len(table)
    if size < MANY:
        return
    first, last = table.matrix[0].tolist(), table.matrix[-1].tolist()
    whole = [
        field
        for field in fields
        if first[at := field.position].is_integer()
        and last[at].is_integer()
        and first[at] != last[at]
        and field.feature.kind == "number"
    ]
    if not whole:
        return
    sample = np.sort(table.matrix[:: size // MANY][:, [field.position for field in whole]], axis=0)
    for at in np.flatnonzero((sample[1:] > sample[:-1]).all(axis=0)):
        name = whole[at].feature.name
        by_name = isinstance(name, str) and _IDENTIFIER.fullmatch(name)
        if by_name or size / 2 < float(sample[-1, at]) - float(sample[0, at]) < size:
            cells = np.sort(table.cells(name))
            distinct = (cells[1:] > cells[:-1]).all() and (cells == np.rint(cells)).all()
            if distinct and (by_name or cells[-1] == cells[0] + size - 1):
                yield name, "looks like a row counter or an identifier"


def _sparse(table: Table, fields: Sequence[Field]) -> Iterator[tuple[Name, str]]:
    for field in fields:
        levels = len(field.feature.levels)
        if levels >= MANY and field.feature.kind == "category":
            if max(len(table), table.weights.sum()) < FEW_ROWS_EACH * levels:
                yield field.feature.name, f"has {levels:,} levels in {len(table):,} rows"


def _callers_level() -> int:
    """The `stacklevel` of the first caller outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith("treelib_fp."):
        level, frame = level + 1, frame.f_back
    return level
