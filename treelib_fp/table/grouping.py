"""Rows grouped by the values of a column."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.table.columns import Coded, objects
from treelib_fp.table.frames import library_of
from treelib_fp.table.infer import parsed
from treelib_fp.table.labels import ranked, weighed
from treelib_fp.table.prepared import with_prepared
from treelib_fp.table.roles import Reading, as_told, given, names_of
from treelib_fp.table.scalars import Compound
from treelib_fp.table.sources import source_of
from treelib_fp.table.table import Prepared
from treelib_fp.tree.values import Name


def partition(data: Any, column: Name, **keywords: Unpack[Reading]) -> dict[Any, tuple[Any, ...]]:
    """Each value of a column, in order, with its records. `None` has those that lack it."""
    data = list(data) if isinstance(data, Iterator) else data
    source = source_of(data)
    if not source.size:
        return {}
    told = with_prepared(source, keywords)
    read = as_told(source, -1, told)[0]
    for keyword in "features", "ignore":
        names_of(read, told.get(keyword), keyword)
    given(read, told.get("groups"), "groups")
    name, weights = read.name_of(column, "column"), given(read, told.get("weights"), "weights")
    values = read.column(name).coded()
    rows = np.flatnonzero(weighed(read, values.absent(), weights)[0])
    values = values.take(rows)
    levels, codes = ranked(name, values if values.declared else parsed(name, values))
    records = records_of(data)
    groups: list[list[Any]] = [[] for _ in range(len(levels) + 1)]
    for row, code in zip(rows.tolist(), codes.tolist(), strict=True):
        groups[code].append(records[row])
    pairs = zip((*levels, None), groups, strict=True)
    return {level: tuple(group) for level, group in pairs if group}


def records_of(data: Any) -> Sequence[Any]:
    """Records and plain rows as they are, and the rows of a frame or of columns as dicts."""
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return list(map(tuple, data.tolist()))
    if not isinstance(data, Mapping) and not library_of(data) and not isinstance(data, Prepared):
        return list(data)
    source = source_of(data)
    columns = (source.column(name).coded() for name in source.names)
    rows = zip(*map(_cells, columns), strict=True)
    return [dict(zip(source.names, row, strict=True)) for row in rows]


def _cells(column: Coded) -> Array:
    values = [each.value if isinstance(each, Compound) else each for each in column.values]
    return column.spread(objects(values), None, object)
