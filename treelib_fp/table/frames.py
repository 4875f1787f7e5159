"""Columns of pandas, Polars and Arrow, with text factorised by the library that holds it."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from treelib_fp.errors import DataError
from treelib_fp.table.columns import Coded, Column, Dense, from_array, from_values
from treelib_fp.table.scalars import in_python_units
from treelib_fp.tree.values import Name


def library_of(data: object) -> str | None:
    """The frame library that an object is from, if any."""
    for each in type(data).__mro__:
        library = each.__module__.partition(".")[0]
        if library in ("pandas", "polars", "pyarrow", "narwhals"):
            return library
    return None


def open_frame(data: Any) -> tuple[tuple[Name, ...], int, Callable[[int], Column]]:
    """A frame's names, its length, and the function that gives the column at a position."""
    library = library_of(data)
    if library == "narwhals":
        return open_frame(data.to_native())
    if hasattr(data, "collect"):
        raise DataError("data is a lazy frame: pass data.collect()")
    if len(getattr(data, "shape", ())) != 2:
        raise DataError(
            f"data is one {library} {type(data).__name__}, not a table. Pass a frame of columns "
            "or, for one row, use predict_one"
        )
    if library == "pandas":
        names = tuple(data.columns.tolist())
        return names, len(data), lambda position: _from_pandas(data[names[position]])
    names = tuple(data.schema.names if library == "pyarrow" else data.columns)
    return names, len(data), lambda position: from_series(data[names[position]])


def from_series(series: Any) -> Column:
    """A column of any of the frame libraries."""
    match library_of(series):
        case "pandas":
            return _from_pandas(series)
        case "narwhals":
            return from_series(series.to_native())
        case "pyarrow":
            return _from_arrow(series)
    return _through_narwhals(series)


def _from_pandas(series: Any) -> Column:
    dtype, array = series.dtype, getattr(series, "array", series)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(np.asarray(array))
    if dtype.name == "category":
        levels = dtype.categories.tolist()
        return Coded(levels, array.codes, "ordinal" if dtype.ordered else "listed")
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(array.__arrow_array__())
    if dtype.kind in "iuf":
        numbers = array.to_numpy(float if dtype.kind == "f" else dtype.type, na_value=0)
        return Dense(numbers, holes=np.asarray(array.isna()))
    if dtype.kind == "M":
        return Dense(in_python_units(array.tz_convert(None).to_numpy()), "instant")
    if isinstance(dtype, np.dtype):  # Objects: pandas would take True and 1 for one value.
        return from_values(np.asarray(array).tolist())
    codes, values = array.factorize()
    return Coded(values.tolist(), codes)


def _from_arrow(array: Any) -> Column:
    import pyarrow as pa

    array = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    declared = pa.types.is_dictionary(array.type)
    if not declared and array.type not in (pa.string(), pa.large_string()):
        return _through_narwhals(array)
    encoded = (array if declared else array.dictionary_encode()).combine_chunks()
    codes = encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    column = Coded(encoded.dictionary.to_pylist(), codes)
    if not declared:
        return column
    return column._replace(declared="ordinal" if array.type.ordered else "category")


def _through_narwhals(native: Any) -> Column:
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
        return Dense(in_python_units(naive.to_numpy()), "instant")
    if dtype.is_float() or dtype in (nw.Date, nw.Datetime, nw.Duration):
        return from_array(series.to_numpy())
    if series.implementation.is_polars() and dtype in (nw.String, nw.Categorical, nw.Enum):
        return _from_polars_text(native)
    return from_values(series.to_list())


def _from_polars_text(series: Any) -> Coded:
    import polars as pl

    declared = {pl.Enum: "ordinal", pl.Categorical: "category"}.get(series.dtype.base_type())
    if declared != "ordinal":
        series = series.cast(pl.Enum(series.unique().drop_nulls().cast(pl.String)))
    codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Coded(series.dtype.categories.to_list(), codes, cast(Any, declared))
