"""Data that is read once, for many fits and predictions."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from treelib_fp.arrays import Array, read_only
from treelib_fp.errors import DataError
from treelib_fp.table.columns import Dense, RawColumn
from treelib_fp.table.encode import encode_all
from treelib_fp.table.roles import Reading, as_told, given, listed, names_of
from treelib_fp.table.sources import Source, is_sequence, sized, source_of
from treelib_fp.table.table import Prepared
from treelib_fp.tree.values import Name

SETTLED = "names", "na", "categorical", "ordered"
"""The keywords that say what the columns hold, and so cannot change once those are read."""


def prepared(data: Any, bins: int | None, reading: Reading) -> Prepared:
    """A copy of the data. A column that cannot be read is an error only in a call that needs it."""
    source = source_of(data)
    copied: Any = {keyword: _copy(keyword, value) for keyword, value in reading.items()}
    told = with_prepared(source, copied)
    source = as_told(source._replace(prepared=None), None, told)[0]
    told.pop("names", None)
    told["ignore"] = left_out = _left_out(source, told)
    chosen = source.names if told.get("features") is None else told["features"]
    names = dict.fromkeys(x for x in names_of(source, chosen, "features") if x not in left_out)
    columns = [_opened(source, place) for place in range(len(source.names))]
    source = source._replace(column_at=partial(_column_at, columns))
    matrix, fields, _ = encode_all(source, names, {})
    if source.array is not None and np.may_share_memory(matrix, source.array):
        matrix = read_only(matrix.copy("F"))
    cells = (matrix[:, fields[x].position] if x in fields else None for x in source.names)
    columns[:] = map(_detached, columns, cells)
    return Prepared(source._replace(array=None), told, matrix, fields, bins)


def _left_out(source: Source, told: Reading) -> tuple[Name, ...]:
    """The columns that are no features, even in a call that brings other weights or groups."""
    labels = [given(source, told.get(keyword), keyword) for keyword in ("weights", "groups")]
    own = [each.name for each in labels if each and not each.apart and told.get("features") is None]
    return *names_of(source, told.get("ignore"), "ignore"), *own


def _copy(keyword: str, value: Any) -> Any:
    """A keyword's value, as something that can be read again and that its owner cannot change."""
    if keyword == "ordered" and isinstance(value, Mapping):
        return {name: list(x) if is_sequence(x) else x for name, x in value.items()}
    if keyword in ("weights", "groups"):
        return deepcopy(sized(value)) if is_sequence(value) else value
    return value if value is None or keyword in ("counts", "ordered") else listed(value)


def _opened(source: Source, place: int) -> RawColumn | DataError:
    try:
        return source.column_at(place)
    except DataError as error:
        return error


def _column_at(columns: Sequence[RawColumn | DataError], place: int) -> RawColumn:
    if isinstance(column := columns[place], DataError):
        raise DataError(*column.args)
    return column


def _detached(column: RawColumn | DataError, cells: Array | None) -> RawColumn | DataError:
    """A column that shares no memory with the data, and takes none if it is these very cells."""
    if cells is None or not isinstance(column, Dense) or column.values.dtype != float:
        return deepcopy(column)
    is_same = column.holes is None and np.array_equal(column.values, cells, equal_nan=True)
    return Dense(cells) if is_same else deepcopy(column)


def with_prepared(source: Source, reading: Reading) -> Reading:
    """The keywords of a call, over those that its data was prepared with. Both can `ignore`."""
    if source.prepared is None:
        return reading
    own: Any = {keyword: value for keyword, value in reading.items() if value is not None}
    for keyword in SETTLED:
        if listed(own.pop(keyword, None)):
            raise DataError(f"this data is read already: pass {keyword}= to prepare, with raw data")
    before = source.prepared.reading
    if "weights" in own:  # what `counts` said was of the weights that these replace
        own.setdefault("counts", None if "weights" in before else before.get("counts"))
    own["ignore"] = *before["ignore"], *listed(own.get("ignore"))
    merged: Reading = before | own
    return merged
