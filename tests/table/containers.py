"""One table in every container, and what a table holds, in a form that compares."""

import csv
import io
from collections import namedtuple
from dataclasses import make_dataclass
from datetime import UTC, timedelta
from types import MappingProxyType

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import strategies as st

from treelib_fp.table.read import read_training
from treelib_fp.tree.values import typed


def rows_of(columns):
    return list(zip(*columns.values(), strict=True))


def records_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in rows_of(columns)]


def instances(make_class):
    def convert(columns):
        record = make_class("Record", list(columns))
        return [record(*row) for row in rows_of(columns)]

    return convert


def through_csv(columns):
    file = io.StringIO()
    csv.writer(file).writerows([list(columns), *rows_of(columns)])
    return csv.DictReader(io.StringIO(file.getvalue()))


def in_two_chunks(columns):
    table = pa.table(columns)
    return pa.concat_tables([table.slice(0, 1), table.slice(1)])


NAMED = {
    "records": records_of,
    "generator": lambda columns: iter(records_of(columns)),
    "mappings": lambda columns: tuple(map(MappingProxyType, records_of(columns))),
    "named tuples": instances(namedtuple),
    "dataclasses": instances(make_dataclass),
    "attrs": instances(attrs.make_class),
    "object columns": lambda columns: {k: np.array(v, object) for k, v in columns.items()},
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame({k: pd.array(v) for k, v in columns.items()}),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": in_two_chunks,
    "arrow batch": pa.record_batch,
}
POSITIONAL = {
    "rows": rows_of,
    "object array": lambda columns: np.array(rows_of(columns), object),
}


def contain(container, columns):
    """The data, and the keywords that it needs."""
    if container in NAMED:
        return NAMED[container](columns), {}
    return POSITIONAL[container](columns), {"names": list(columns)}


CONTAINERS = [*NAMED, *POSITIONAL]
SPELLABLE = [
    st.floats(allow_nan=False),
    st.integers(-3, 3),
    st.integers(2**60, 2**60 + 3),
    st.sampled_from(["a", "b", "c d", "青年", "5more"]),
    st.dates(),
    st.datetimes(),
]
VALUES = [
    *SPELLABLE,
    st.booleans(),
    st.times(),
    st.timedeltas(timedelta(days=-9), timedelta(days=9)),
    st.datetimes(timezones=st.just(UTC)),
]


@st.composite
def tables(draw, values=VALUES):
    """A dict of columns with missing values, and labels in `y`."""
    size = draw(st.integers(1, 12))
    kinds = draw(st.lists(st.sampled_from(values), min_size=1, max_size=4))
    columns = {f"x{at}": kind | kind | st.none() for at, kind in enumerate(kinds)}
    columns["y"] = st.sampled_from(["no", "yes", "maybe"])
    return {k: draw(st.lists(v, min_size=size, max_size=size)) for k, v in columns.items()}


def values_of(table, name):
    return [table.fields[name].value(cell) for cell in table.cells(name)]


def contents(table):
    cells = {name: typed(tuple(values_of(table, name))) for name in table.fields}
    return table.layout, cells, typed(table.classes), table.target.tolist(), list(table.weights)


def read(data, target="y", classifies=True, **keywords):
    return read_training(data, target, classifies=classifies, **keywords)


def read_column(values, **keywords):
    """A table of the one feature `x`."""
    return read({"x": values, "y": ["a"] * len(values)}, **keywords)
