"""Columns of pandas, Polars and Arrow, with text factorised by the library that holds it."""

import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.errors import DataError
from treelib_fp.table.columns import Coded, Declared, Dense, RawColumn, from_array, from_values
from treelib_fp.table.scalars import EXACT
from treelib_fp.tree.values import Name

SHORT = 2_000
"""Up to this many rows, copying a column is quicker than asking its library about it."""

_UNMATCHED = (
    "the index of {} does not match that of {}. Give them one index or, if their rows are in the "
    "same order, drop the labels with .to_numpy()"
)


def library_of(data: object) -> str | None:
    """The frame library that an object is from, if any."""
    return _library(type(data))  # type: ignore[arg-type]


@lru_cache(256)
def _library(kind: type) -> str | None:
    libraries = (each.__module__.partition(".")[0] for each in kind.__mro__)
    return next((x for x in libraries if x in ("pandas", "polars", "pyarrow", "narwhals")), None)


def index_of(data: Any) -> Any:
    """The labels of the rows of a pandas Series or DataFrame. Anything else has `None`."""
    if library_of(data) != "pandas":
        return None
    pandas = sys.modules["pandas"]
    return data.index if isinstance(data, pandas.Series | pandas.DataFrame) else None


def matched(values: Any, index: Any, subject: str, from_data: bool = False) -> Any:
    """Values that carry labels, in the order of the same labels in the data's `index`.

    What is made from an array is labelled 0, 1, 2 in whatever order it has. So those labels count
    only on values that have a name, and on data that the values are known to be `from_data`.
    """
    own = None if index is None else index_of(values)
    if own is None or len(own) != len(index) or own.equals(index):
        return values
    nameless = values.ndim == 1 and not isinstance(values.name, str | tuple)
    made_up = (nameless and counts_up(own)) or (not from_data and counts_up(index))
    rows = own.get_indexer_for(index) if own.is_unique and index.is_unique else ()
    if not made_up and len(rows) == len(index) and np.min(rows) >= 0:
        return values.iloc[rows]
    raise DataError(_UNMATCHED.format(subject, "data"))


def counts_up(index: Any) -> bool:
    """Whether the labels are 0, 1, 2, as they are once an index has been reset."""
    return np.array_equal(index, np.arange(len(index)))


def shared_index(sequences: Mapping[Any, Any]) -> Any:
    """The one index of those that have any. Without a frame, none says which order is right."""
    labelled = [name for name, values in sequences.items() if index_of(values) is not None]
    for first, second in pairwise(labelled):
        if not sequences[first].index.equals(sequences[second].index):
            raise DataError(_UNMATCHED.format(repr(second), repr(first)))
    return sequences[labelled[0]].index if labelled else None


def open_frame(
    data: Any, whole: bool
) -> tuple[tuple[Name, ...], Callable[[int], RawColumn], Array | None]:
    """A frame's names, what gives the column at a position, and perhaps all of it as floats.

    If the `whole` of a short one is wanted, it is copied at once.
    """
    library = library_of(data)
    if type(data).__name__ == "LazyFrame":
        raise DataError("data is a lazy frame: pass data.collect()")
    if len(getattr(data, "shape", ())) != 2:
        raise DataError(
            f"data is one {library} {type(data).__name__}, not a table. Pass a frame of columns "
            "or, for one row, use predict_one"
        )
    if library != "pandas":
        names = tuple(data.schema.names if library == "pyarrow" else data.columns)
        return names, lambda at: from_series(data[names[at]]), None
    names = tuple(data.columns.tolist())
    types = data.dtypes.tolist() if len(data) <= SHORT else [None]
    kinds = {each.char if isinstance(each, np.dtype) else str(each) for each in types}
    if kinds <= {"d", "l"}:
        floats = data.to_numpy(float)
        if "l" not in kinds or not np.count_nonzero(np.abs(floats) >= EXACT):
            return names, lambda at: Dense(floats[:, at].astype(types[at], copy=False)), floats
    elif whole and kinds <= {"d", "l", "?", "O", "str"} and len(data) <= SHORT // 4:
        cells = data.to_numpy(object)
        types = [each if isinstance(each, np.dtype) else object for each in types]
        return names, lambda at: from_array(cells[:, at].astype(types[at])), None
    return names, lambda at: _from_pandas(data[names[at]]), None


def from_series(series: Any) -> RawColumn:
    """A column of any of the frame libraries."""
    readers = {"pandas": _from_pandas, "pyarrow": _from_arrow}
    return readers.get(library_of(series) or "", _from_polars)(series)


def _from_pandas(series: Any) -> RawColumn:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):  # Of objects, pandas would take True and 1 for one value.
        return from_array(series.to_numpy())
    array = getattr(series, "array", series)
    if dtype.name == "category":
        levels = dtype.categories.tolist()
        return Coded(levels, array.codes, Declared(levels, bool(dtype.ordered))).held()
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(array.__arrow_array__())
    if dtype.kind in "iuf":
        numbers = array.to_numpy(float if dtype.kind == "f" else dtype.type, na_value=0)
        return Dense(numbers, holes=np.asarray(array.isna()))
    if hasattr(dtype, "tz"):
        return _instants(array.tz_convert(None).to_numpy())
    codes, values = array.factorize()
    return Coded(values.tolist(), codes)


def _instants(in_utc: Array) -> Dense:
    return Dense(from_array(in_utc).values, "instant")  # type: ignore[arg-type]


def _from_arrow(array: Any) -> RawColumn:
    import pyarrow as pa

    array = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    declared = pa.types.is_dictionary(array.type)
    if not declared and array.type not in (pa.string(), pa.large_string()):
        return _through_narwhals(array)
    encoded = (array if declared else array.dictionary_encode()).combine_chunks()
    codes = encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    values = encoded.dictionary.to_pylist()
    if not declared:
        return Coded(values, codes)
    return Coded(values, codes, Declared(values, True) if array.type.ordered else Declared()).held()


def _through_narwhals(native: Any) -> RawColumn:
    import narwhals as nw

    series = nw.from_native(native, series_only=True)
    dtype = series.dtype
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        if not series.null_count():
            return from_array(series.to_numpy())
        filled = series.fill_null(False if dtype == nw.Boolean else 0).to_numpy()
        return from_array(np.ma.masked_array(filled, series.is_null().to_numpy()))
    if dtype == nw.Datetime and dtype.time_zone:
        naive = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _instants(naive.to_numpy())
    if dtype.is_float() or dtype in (nw.Date, nw.Datetime, nw.Duration):
        return from_array(series.to_numpy())
    return from_values(series.to_list())


def _from_polars(series: Any) -> RawColumn:
    import polars as pl

    kind = series.dtype.base_type()
    if kind == pl.Float64 or (kind == pl.Int64 and not series.null_count()):
        return Dense(series.to_numpy())
    if kind == pl.Int64:
        return Dense(series.fill_null(0).to_numpy(), holes=series.is_null().to_numpy())
    if kind not in (pl.String, pl.Categorical, pl.Enum):
        return _through_narwhals(series)
    declared = Declared() if kind == pl.Categorical else None
    if kind == pl.Enum:
        declared = Declared(series.dtype.categories.to_list(), True)
    elif len(series) <= SHORT:
        return from_values(series.to_list()).coded()._replace(declared=declared)
    else:
        series = series.cast(pl.Enum(series.unique().drop_nulls().cast(pl.String)))
    codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Coded(series.dtype.categories.to_list(), codes, declared).held()
