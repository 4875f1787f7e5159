"""Every container that is accepted, as named columns that are read on demand."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from itertools import chain, compress, count, pairwise, repeat
from operator import contains, iadd, itemgetter
from os import PathLike
from typing import Any, NamedTuple

import attrs
import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.errors import DataError, brief
from treelib_fp.table import columns
from treelib_fp.table.columns import Declared, RawColumn, from_array, unhashable
from treelib_fp.table.frames import from_series, index_of, library_of, open_frame, shared_index
from treelib_fp.table.scalars import NO_BLANKS, Blanks, plain
from treelib_fp.table.table import Prepared
from treelib_fp.table.wording import no_column, some
from treelib_fp.tree.values import Name, native

MOST_ROWS = 2**31 - 1
CELLS_IN_A_BLOCK = 16_000
BYTE_ORDER_MARK = "\ufeff"


class Source(NamedTuple):
    """Input whose columns have names, each with its place, and are not yet read.

    It is `positional` if the names stand for positions. `array` is all of it, if it is a matrix of
    numbers, and `labels` is the index of its rows. `blanks` and `declared` are what the keywords
    say of the values, and `rows` are those that count, or `None` for all. It may be the source
    of data that was `prepared`.
    """

    places: Mapping[Name, int]
    size: int
    column_at: Callable[[int], RawColumn]
    positional: bool = False
    array: Array | None = None
    labels: Any = None
    blanks: Blanks = NO_BLANKS
    declared: Mapping[Name, Declared] = {}
    rows: Array | None = None
    prepared: Prepared | None = None

    @property
    def names(self) -> tuple[Name, ...]:
        return tuple(self.places)

    def column(self, name: Name) -> RawColumn:
        """Read one column, and clean it."""
        try:
            column = self.column_at(self.places[name]).cleaned(self.blanks)
        except DataError as error:
            raise DataError(f"column {name!r}: {error}.") from None
        column = column if self.rows is None else column.take(self.rows)
        if (declared := self.declared.get(name)) is None:
            return column
        column = column.coded()
        if column.declared and not declared.ordered:
            declared = Declared(column.declared.levels)
        return column._replace(declared=declared)

    def find(self, column: Any) -> int | None:
        """The position of a column that is given by name or, in plain rows, by position."""
        place = None if unhashable(column) else self.places.get(tidy(column))
        if place is None and self.positional and is_position(column):
            width = len(self.places)
            return int(column) % width if -width <= column < width else None
        return place

    def name_of(self, column: Any, keyword: str) -> Name:
        """The name of a column that a keyword points at."""
        if type(column) is str and column in self.places:
            return column
        place = self.find(column)
        if type(native(column)) is bool and (place is None or type(self.names[place]) is not bool):
            raise DataError(
                f"{keyword}: {column} is no column. In place of a mask, pass the names or "
                "positions that it picks, as np.flatnonzero(mask) gives them"
            )
        if place is not None:
            return self.names[place]
        nameless = self.names == tuple(range(len(self.names))) and type(column) is str
        advice = " Plain rows and arrays get names from names=[...]." if nameless else ""
        raise DataError(f"{keyword}: {no_column(column, self.names)}{advice}")


def places_of(names: Collection[Name]) -> dict[Name, int]:
    """The position of each name, once that is `tidy`."""
    places = dict(zip(names if type(names) is range else map(tidy, names), count()))
    if len(places) < len(names):
        repeated = some([name for name, times in Counter(map(tidy, names)).items() if times > 1])
        raise DataError(f"more than one column is named {repeated}: give each its own name")
    return places


def is_position(column: object) -> bool:
    return isinstance(column, int | np.integer) and not isinstance(column, bool)


def tidy(name: Name) -> Name:
    """A name without the byte order mark that spreadsheets put before a file's first."""
    if type(name) is not str:
        name = native(name)
    if isinstance(name, str) and name.startswith(BYTE_ORDER_MARK):
        return name[1:].strip('"')
    return name


def source_of(data: Any, only: Collection[Name] | None = None) -> Source:
    """Open any input. Columns that are not in `only` may be left out."""
    source = _opened(data, only)
    if source.size > MOST_ROWS:
        raise DataError(f"data has {source.size:,} rows, and the limit is {MOST_ROWS:,}")
    return source


def _opened(data: Any, only: Collection[Name] | None) -> Source:
    if isinstance(data, np.ndarray):
        return _from_array(data, only)
    if isinstance(data, list | tuple):
        return _from_rows(data, only)
    if isinstance(data, Prepared):
        return data.source._replace(prepared=data)
    if isinstance(data, Mapping):
        return _from_columns(data)
    if library_of(data) == "narwhals":
        return source_of(data.to_native(), only)
    if library_of(data):
        names, column_at, array = open_frame(data, whole=only is None)
        return Source(places_of(names), len(data), column_at, False, array, index_of(data))
    _require_readable(data)
    is_array = hasattr(type(data), "__array__")
    return source_of(np.asarray(data) if is_array else list(data), only)


def _require_readable(data: Any) -> None:
    kind = type(data)
    package = kind.__module__.partition(".")[0]
    if package in ("scipy", "sparse"):
        raise DataError("sparse data is not supported: pass data.toarray()")
    if package == "dask" and kind.__name__ == "DataFrame":
        raise DataError(
            "only grow, predict and predict_proba take a Dask DataFrame: pass data.compute(), "
            "or a sample of it"
        )
    if hasattr(kind, "__dataframe__") or hasattr(kind, "__arrow_c_stream__"):
        raise DataError(
            f"a {package} {kind.__name__} cannot be read here: convert it to a pandas, Polars or "
            "Arrow table"
        )
    if isinstance(data, PathLike) or not (is_sequence(data) or isinstance(data, Set)):
        raise DataError(
            f"data must be records, a dict of columns, a frame or an array, not {brief(data)}. "
            "Read a file with csv.DictReader, pandas or Polars first"
        )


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
    return Source(places_of(range(width)), size, lambda at: from_array(array[:, at]), True, numbers)


def is_sequence(values: Any) -> bool:
    """Whether it is several values in order."""
    if isinstance(values, (np.ndarray, np.generic)):
        return values.ndim > 0
    if isinstance(values, (str, bytes, Mapping, Set)):
        return False
    return isinstance(values, Iterable) or hasattr(type(values), "__array__")


def sized(values: Any) -> Any:
    """A sequence of any sort, as a list, a tuple, an array or a frame library's own."""
    if isinstance(values, (np.ndarray, list, tuple)):
        return values
    if library := library_of(values):
        return values.to_native() if library == "narwhals" else values
    match type(values).__module__.partition(".")[0], type(values).__name__:  # These have labels.
        case "dask", "Series" | "DataFrame":
            return values.compute()
        case "xarray", "DataArray":
            return values.to_pandas()
    return np.asarray(values) if hasattr(type(values), "__array__") else list(values)


def shape_of(values: Any) -> tuple[int, ...]:
    """The shape of an array or a frame. What has none counts as `()`."""
    return getattr(values, "shape", ()) if hasattr(type(values), "__array__") else ()


def column_of(values: Any) -> RawColumn:
    """Something `sized` as a column."""
    if isinstance(values, (list, tuple)):
        return columns.from_values(values)
    if len(shape_of(values)) > 1:
        raise DataError(f"its shape is {values.shape}, and it must have one dimension")
    return from_array(values) if isinstance(values, np.ndarray) else from_series(values)


def _from_columns(data: Mapping[Name, Any]) -> Source:
    for name, values in data.items():
        if not is_sequence(values):
            raise DataError(
                f"a dict is read as columns, but {name!r} is {brief(values)}, not a sequence. "
                "Pass one record as [record], or to predict_one"
            )
    own = {name: sized(values) for name, values in data.items()}
    lengths = {len(values): name for name, values in own.items()}
    if len(lengths) > 1:
        shown = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise DataError(f"columns must have one length, but {shown} values")
    index, ordered, size = shared_index(own), list(own.values()), next(iter(lengths), 0)
    return Source(places_of(data), size, lambda at: column_of(ordered[at]), labels=index)


def as_mapping(record: Any) -> Mapping[Name, Any] | None:
    """A record's values by name, if it has names."""
    kind = type(record)
    if isinstance(record, Mapping):
        return record
    if dataclasses.is_dataclass(record):
        return {each.name: getattr(record, each.name) for each in dataclasses.fields(record)}
    if attrs.has(kind):
        return attrs.asdict(record, recurse=False)  # type: ignore[return-value]
    if isinstance(record, np.void) and record.dtype.names:
        return {name: record[name] for name in record.dtype.names}
    if library_of(record):
        is_row = index_of(record) is not None and record.ndim == 1
        return dict(zip(record.index.tolist(), record.tolist(), strict=True)) if is_row else None
    if hasattr(kind, "_fields"):  # What makes a named tuple, and what `dict` itself asks for.
        return dict(zip(record._fields, record, strict=True))
    return dict(record) if hasattr(kind, "keys") else None


def _from_rows(rows: Sequence[Any], only: Collection[Name] | None) -> Source:
    types = set(map(type, rows))
    if types <= {dict}:
        return _from_records(rows, only)
    if types <= {list, tuple}:
        return _from_plain_rows(rows)
    if len(types) == 1 and isinstance(rows[0], tuple) and hasattr(type(rows[0]), "_fields"):
        return _from_cells(list(as_mapping(rows[0]) or ()), rows, _flat)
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
    return _from_records(list(map(dict, records)), only)  # type: ignore[arg-type]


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
    return _from_cells(range(width), rows, _flat)._replace(positional=True)


def _flat(rows: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(iadd, rows, [])


def _from_cells(
    names: Sequence[Name], rows: Sequence[Any], cells_of: Callable[[Sequence[Any]], list[Any]]
) -> Source:
    """Turn rows into columns, a block at a time: it takes half as long while they are in cache."""
    parts: list[list[Any]] = [[] for _ in names]
    step = max(CELLS_IN_A_BLOCK // max(len(names), 1), 100)
    for start in range(0, len(rows), step):
        cells = cells_of(rows[start : start + step])
        for at, part in enumerate(parts):
            part.append(columns.packed(cells[at :: len(names)]))
    return Source(places_of(names), len(rows), lambda at: columns.from_parts(parts[at]))


def _all_blank(values: Iterable[Any]) -> bool:
    return all(plain(value) is None for value in values)


def _from_records(records: Sequence[dict[Name, Any]], only: Collection[Name] | None) -> Source:
    first = list(records[0]) if records else []

    def alike(block: Sequence[dict[Name, Any]]) -> list[Any]:
        if _flat(block) != first * len(block):  # No record has a key twice, so each has them all.
            raise KeyError
        return _flat(map(dict.values, block))

    if only is None and None not in first:
        with suppress(KeyError):
            return _from_cells(first, records, alike)
    for at in compress(count(), map(contains, records, repeat(None))):
        check_overflow(records[at], f"row {at}")
    if only is not None and set(only) <= set(first):
        names = tuple(only)
    else:
        names = common_order(Counter(map(tuple, records)))

    def by_name(block: Sequence[dict[Name, Any]]) -> list[Any]:
        if len(names) > 1:
            with suppress(KeyError):
                return _flat(map(itemgetter(*names), block))
        return [record.get(name) for record in block for name in names]

    return _from_cells(names, records, by_name)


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
