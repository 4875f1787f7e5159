"""Every container that is accepted, as named columns that are read on demand."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from itertools import chain, compress, count, pairwise, repeat
from operator import contains, iadd, methodcaller
from os import PathLike
from typing import Any, NamedTuple

import attrs
import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.errors import DataError
from treelib_fp.table.columns import Column, from_array, from_parts, from_values, packed
from treelib_fp.table.frames import from_series, library_of, open_frame
from treelib_fp.table.scalars import plain
from treelib_fp.table.wording import brief, some
from treelib_fp.tree.values import Name, native

MOST_ROWS = 2**31 - 1
CELLS_IN_A_BLOCK = 16_000
BYTE_ORDER_MARK = "\ufeff"


class Source(NamedTuple):
    """Input whose columns have names and are not yet read.

    It is `positional` if the names are only positions, and `array` is the input itself if that is
    a two-dimensional array of numbers.
    """

    names: tuple[Name, ...]
    size: int
    column_at: Callable[[int], Column]
    positional: bool = False
    array: Array | None = None

    def column(self, position: int) -> Column:
        """Read one column."""
        try:
            return self.column_at(position)
        except DataError as error:
            raise DataError(f"column {self.names[position]!r}: {error}.") from None


def source_of(data: Any, only: Collection[Name] | None = None) -> Source:
    """Open any input. Columns that are not in `only` may be left out."""
    source = _open(data, only)
    if source.size > MOST_ROWS:
        raise DataError(f"data has {source.size:,} rows, and the limit is {MOST_ROWS:,}")
    return source if source.positional else with_names(source, source.names)


def with_names(source: Source, names: Iterable[Name]) -> Source:
    """A source under names that are checked to be distinct."""
    names = tuple(map(tidy, names))
    if len(set(names)) < len(names):
        repeated = [name for name, times in Counter(names).items() if times > 1]
        raise DataError(f"more than one column is named {some(repeated)}: give each its own name")
    return source._replace(names=names)


def tidy(name: Name) -> Name:
    """A name without the byte order mark that spreadsheets put before a file's first."""
    if isinstance(name, str) and name.startswith(BYTE_ORDER_MARK):
        return name[1:].strip('"')
    return native(name)  # type: ignore[no-any-return]


def _open(data: Any, only: Collection[Name] | None) -> Source:
    if isinstance(data, np.ndarray):
        return _from_array(data, only)
    if isinstance(data, Mapping):
        return _from_columns(data)
    if library_of(data):
        return Source(*open_frame(data))
    if hasattr(data, "toarray"):
        raise DataError("sparse data is not supported: pass data.toarray()")
    if hasattr(data, "columns") and hasattr(data, "compute"):
        raise DataError(
            "only grow, predict and predict_proba take a Dask DataFrame: pass data.compute(), "
            "or a sample of it"
        )
    if hasattr(data, "columns"):
        raise DataError(
            f"a {type(data).__module__.partition('.')[0]} {type(data).__name__} cannot be read "
            "here: convert it to a pandas, Polars or Arrow table"
        )
    if hasattr(data, "__array__"):
        return _from_array(np.asarray(data), only)
    if isinstance(data, str | bytes | PathLike) or not isinstance(data, Iterable):
        raise DataError(
            f"data must be records, a dict of columns, a frame or an array, not {brief(data)}. "
            "Read a file with csv.DictReader, pandas or Polars first"
        )
    return _from_rows(data if isinstance(data, list | tuple) else list(data), only)


def _from_array(array: Array, only: Collection[Name] | None) -> Source:
    if array.ndim == 1 and array.dtype.names:
        return _from_columns({name: array[name] for name in array.dtype.names})
    if array.ndim == 1 and (array.dtype == object or not len(array)):
        return _from_rows(array.tolist(), only)
    if array.ndim != 2:
        raise DataError(
            f"data must have rows and columns, but its shape is {array.shape}. Reshape your data "
            "with data.reshape(-1, 1) for one column, or data.reshape(1, -1) for one row"
        )
    if isinstance(array, np.matrix) or not np.ma.is_masked(array):
        array = np.asarray(array)
    numbers = array if type(array) is np.ndarray and array.dtype.kind in "fiu" else None
    size, width = array.shape
    return Source(tuple(range(width)), size, lambda at: from_array(array[:, at]), True, numbers)


def is_sequence(values: Any) -> bool:
    """Whether it is several values in order."""
    if isinstance(values, str | bytes | Mapping | Set):
        return False
    if hasattr(values, "shape"):
        return bool(values.shape)
    return isinstance(values, Iterable) or hasattr(values, "__array__")


def sized(values: Any) -> Any:
    """A sequence of any sort, as something with a length."""
    if isinstance(values, np.ndarray | list | tuple) or library_of(values):
        return values
    return np.asarray(values) if hasattr(values, "__array__") else list(values)


def column_of(values: Any) -> Column:
    """Something `sized` as a column."""
    if isinstance(values, list | tuple):
        return from_values(values)
    if len(getattr(values, "shape", ())) > 1:
        raise DataError(f"its shape is {values.shape}, and it must have one dimension")
    return from_array(values) if isinstance(values, np.ndarray) else from_series(values)


def _from_columns(data: Mapping[Name, Any]) -> Source:
    for name, values in data.items():
        if not is_sequence(values):
            raise DataError(
                f"a dict is read as columns, but {name!r} is {brief(values)}, not a sequence. "
                "Pass one record as [record], or to predict_one"
            )
    columns = [sized(values) for values in data.values()]
    lengths = {len(column): name for name, column in zip(data, columns, strict=True)}
    if len(lengths) > 1:
        shown = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise DataError(f"columns must have one length, but {shown} values")
    return Source(tuple(data), next(iter(lengths), 0), lambda at: column_of(columns[at]))


def as_mapping(record: Any) -> Mapping[Name, Any] | None:
    """A record's values by name, if it has names."""
    if isinstance(record, Mapping):
        return record
    if hasattr(record, "_fields"):
        return dict(zip(record._fields, record, strict=True))
    if dataclasses.is_dataclass(record):
        return {each.name: getattr(record, each.name) for each in dataclasses.fields(record)}
    if attrs.has(type(record)):
        return attrs.asdict(record, recurse=False)  # type: ignore[return-value]
    if isinstance(record, np.void) and record.dtype.names:
        return {name: record[name] for name in record.dtype.names}
    if hasattr(record, "to_dict") and hasattr(record, "keys"):  # A row of pandas.
        return dict(zip(record.keys().tolist(), record.tolist(), strict=True))
    return dict(record) if hasattr(record, "keys") else None


def _from_rows(rows: Sequence[Any], only: Collection[Name] | None) -> Source:
    types = set(map(type, rows))
    if all(issubclass(each, dict) for each in types):
        return _from_records(rows, only)
    if types <= {list, tuple}:
        return _from_plain_rows(rows)
    if len(types) == 1 and isinstance(rows[0], tuple) and hasattr(rows[0], "_fields"):
        return _from_plain_rows(rows)._replace(names=rows[0]._fields, positional=False)
    records = [as_mapping(row) for row in rows]
    for at, (row, record) in enumerate(zip(rows, records, strict=True)):
        if record is None and not is_sequence(row):
            raise DataError(
                f"row {at} is {brief(row)}, not a record or a sequence of values. Pass one row as "
                "[row] or to predict_one, and one column as {'name': values}"
            )
        if (record is None) != (records[0] is None):
            raise DataError(f"of rows 0 and {at}, only one has names: give all rows in one form")
    if records[0] is None:
        return _from_plain_rows([list(row) for row in rows])
    return _from_records(records, only)  # type: ignore[arg-type]


def _from_plain_rows(rows: Sequence[Sequence[Any]]) -> Source:
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda each: (each > 0, widths[each], each))
    if len(widths) > 1:
        for at, row in enumerate(rows):
            if len(row) != width and not _all_blank(row):
                raise DataError(
                    f"row {at} has {len(row)} values, but most rows have {width}: {brief(row)}. "
                    "Pass None for a missing value"
                )
        rows = [row if len(row) == width else [None] * width for row in rows]
    return _from_cells(tuple(range(width)), rows, iter)._replace(positional=True)


def _from_cells(
    names: tuple[Name, ...], rows: Sequence[Any], cells_of: Callable[[Any], Iterable[Any]]
) -> Source:
    """Turn rows into columns, a block at a time: it takes half as long while they are in cache."""
    parts: list[list[Any]] = [[] for _ in names]
    step = max(CELLS_IN_A_BLOCK // max(len(names), 1), 100)
    for start in range(0, len(rows), step):
        cells: list[Any] = reduce(iadd, map(cells_of, rows[start : start + step]), [])
        for at, part in enumerate(parts):
            part.append(packed(cells[at :: len(names)]))
    return Source(names, len(rows), lambda at: from_parts(parts[at]))


def _all_blank(values: Iterable[Any]) -> bool:
    return all(plain(value) is None for value in values)


def _from_records(records: Sequence[Mapping[Name, Any]], only: Collection[Name] | None) -> Source:
    first = list(records[0]) if records else []
    if only is None and None not in first and all(map(first.__eq__, map(list, records))):
        return _from_cells(tuple(first), records, methodcaller("values"))
    for at in compress(count(), map(contains, records, repeat(None))):
        check_overflow(records[at], f"row {at}")
    if only is not None and set(only) <= set(first):
        names = tuple(only)
    else:
        names = common_order(Counter(map(tuple, records)))
    return _from_cells(names, records, lambda record: map(record.get, names))


def check_overflow(record: Mapping[Name, Any], subject: str) -> None:
    """Refuse the cells past the header's end, which `csv.DictReader` lists under `None`."""
    extra = record.get(None)
    if not _all_blank(extra if isinstance(extra, list) else [extra]):
        raise DataError(
            f"{subject} has more values than there are column names: {brief(extra)} is left over. "
            "Check the file's delimiter and quoting, and that its first line is the header"
        )


def common_order(orders: Counter[tuple[Name, ...]]) -> tuple[Name, ...]:
    """One order of all keys that agrees with each record's, whichever record comes first."""
    names = sorted(set(chain.from_iterable(orders)) - {None}, key=repr)
    sorter: TopologicalSorter[Name] = TopologicalSorter(dict.fromkeys(names, ()))
    for before, after in sorted(set(chain.from_iterable(map(pairwise, orders))), key=repr):
        sorter.add(after, before)
    try:
        merged = list(sorter.static_order())
    except CycleError:
        usual = max(orders, key=lambda order: (len(order), orders[order], repr(order)))
        merged = list(dict.fromkeys([*usual, *names]))
    return tuple(name for name in merged if name is not None)
