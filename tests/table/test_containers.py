import pickle
import tracemalloc
from collections import defaultdict
from datetime import datetime
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.table.containers import (
    CONTAINERS,
    SPELLABLE,
    contain,
    contents,
    read,
    read_column,
    records_of,
    tables,
    through_csv,
    values_of,
)
from treelib_fp import DataError, datasets, partition
from treelib_fp.table import frames
from treelib_fp.table.read import read_input, read_record


@settings(max_examples=25)
@given(tables())
def test_the_container_changes_nothing(columns):
    expected = read(columns)
    names = list(expected.fields)
    for container in CONTAINERS:
        data, keywords = contain(container, columns)
        assert contents(read(data, **keywords)) == contents(expected), container
        again = read_input(contain(container, columns)[0], expected.layout, names)
        assert all(values_of(again, name) == values_of(expected, name) for name in names)


@settings(max_examples=30)
@given(tables())
def test_every_value_comes_back_from_a_table_and_from_a_record(columns):
    table = read(columns)
    assert all(values_of(table, name) == columns[name] for name in table.fields)
    for record in records_of(columns):
        clean = read_record(record, table.layout, list(table.fields))
        assert clean | {"y": record["y"]} == record


@settings(max_examples=30)
@given(tables(SPELLABLE))
def test_csv_text_reads_as_the_values_that_were_written(columns):
    table = read(columns)
    assert contents(read(through_csv(columns))) == contents(table)
    for text, record in zip(through_csv(columns), records_of(columns), strict=True):
        assert read_record(text, table.layout, ["x0"]) == {"x0": record["x0"]}


@settings(max_examples=30)
@given(tables(), st.randoms())
def test_row_order_changes_no_layout(columns, random):
    shuffled = random.sample(records_of(columns), len(columns["y"]))
    assert read(shuffled).layout == read(columns).layout
    assert read(shuffled).classes == read(columns).classes


@pytest.mark.parametrize(
    "keys", [["ay", "cby", "cay", "bay"], ["ay", "by", "cy"], ["aby", "bay", "yab"]]
)
def test_the_order_of_columns_does_not_depend_on_the_first_record(keys):
    records = [dict.fromkeys(each, 1) for each in keys]
    assert len({read(order).layout for order in permutations(records)}) == 1


def test_an_absent_key_is_missing_and_keeps_its_place():
    records = [defaultdict(int, a=1, y=0), {"z": 2, "a": 3, "y": 1}]
    table = read(records)
    assert table.layout.columns == ("z", "a", "y")
    assert values_of(table, "z") == [None, 2]
    assert "z" not in records[0]


def test_a_column_may_change_its_type_far_down():
    values = [1] * 20_000 + [None, 2.5] + [2**60] * 20_000 + [0.5] * 20_000
    assert values_of(read([{"x": each, "y": 0} for each in values]), "x") == values
    with pytest.raises(DataError, match="mixes types"):
        read([{"x": each, "y": 0} for each in [1.0] * 20_000 + [True]])


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-2, ::2], np.s_[:, 1:]])
def test_a_float_array_is_read_in_place(view):
    array = np.random.default_rng(0).random((30, 6))[view]
    table = read(array, -1, classifies=False)
    for matrix in table.matrix, read_input(array[:, :-1], table.layout, [0]).matrix:
        assert np.shares_memory(matrix, array)
        assert not matrix.flags.writeable
    assert array.flags.writeable
    assert table.target.tolist() == array[:, -1].tolist()


def test_a_large_array_costs_a_few_bytes_a_row():
    array, labels = np.full((200_000, 5), 0.5), np.arange(200_000) % 7 * 3
    tracemalloc.start()
    table = read(array, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.classes == (0, 3, 6, 9, 12, 15, 18)
    assert peak < 12 * len(array)


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i4", "u8", "f2", "f4", ">f8", "g", "O", "U3"])
def test_arrays_of_any_type_read_alike(dtype):
    rows = [[0, 100], [127, 3]]
    table = read(np.array(rows).astype(dtype), ["a", "b"])
    assert contents(table) == contents(read(rows, ["a", "b"]))
    assert table.matrix.dtype == np.float64


def test_structured_and_masked_arrays():
    array = np.array([(1.5, "a"), (2.5, "b")], [("x", "f4"), ("y", "U1")])
    assert contents(read(array)) == contents(read({"x": [1.5, 2.5], "y": ["a", "b"]}))
    masked = np.ma.masked_equal([[1, 9], [9, 4]], 9)
    assert values_of(read(masked, ["a", "b"]), 0) == [1, None]


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(["b", None, "a"], ["z", "b", "a"]),
        pl.Series(["b", None, "a"], dtype=pl.Categorical),
        pa.chunked_array([pa.array(each).dictionary_encode() for each in (["b", None], ["a"])]),
        pa.array(["b", " ", "a"], pa.string_view()),
    ],
)
def test_unordered_categoricals_have_the_sorted_levels_that_occur(column):
    assert contents(read_column(column)) == contents(read_column(["b", None, "a"]))


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(["L", "S"], ["S", "M", "L"], ordered=True),
        pl.Series(["L", "S"], dtype=pl.Enum(["S", "M", "L"])),
        pa.DictionaryArray.from_arrays([2, 0], ["S", "M", "L"], ordered=True),
    ],
)
def test_ordered_categoricals_keep_every_level(column):
    expected = read_column(["L", "S"], ordered={"x": ["S", "M", "L"]})
    assert contents(read_column(column)) == contents(expected)
    assert expected.cells("x").tolist() == [2, 0]


def test_traps_of_the_frame_libraries():
    assert values_of(read_column(pl.Series([1.0, np.nan, None])), "x") == [1, None, None]
    assert values_of(read_column(pd.arrays.SparseArray([0, 2])), "x") == [0, 2]
    moments = pd.arrays.SparseArray(np.array(["2020-01-01T01", "NaT"], "M8[ns]"))
    assert values_of(read_column(moments), "x") == [datetime(2020, 1, 1, 1), None]
    assert read_column(pd.Categorical([10, 2])).layout.features[0].levels == (2, 10)
    with pytest.raises(DataError, match="mixes types"):
        read_column(pd.Series([1] * 200 + [True], dtype=object))


@pytest.mark.parametrize(
    "names", [[7, 0, 1], ["a b", "c.d", "'e\""], [("a", 1), ("a", 2), ("b", 1)]]
)
def test_any_names_work(names):
    frame = pd.DataFrame(dict(zip(names, [[1, 2], [3, 4], [5, 6]], strict=True)))
    table = read(frame, names[1], ignore=[names[2]])
    assert (list(table.fields), table.classes) == ([names[0]], (3, 4))
    assert values_of(read_input(frame, table.layout, [names[0]]), names[0]) == [1, 2]


def test_what_spreadsheets_add_to_a_file_changes_nothing():
    clean = [{"x": "1", "y": "a"}, {"x": "2", "y": "b"}]
    dirty = [
        {'\ufeff"x"': " 1 ", "y": "a", None: [""]},
        {'\ufeff"x"': "", "y": None},
        {'\ufeff"x"': "+2", "y": "b"},
    ]
    assert contents(read(dirty)) == contents(read(clean))
    assert read_record(dirty[0], read(clean).layout, ["x"]) == {"x": 1}
    assert len(read([["1", "a"], [], ["2", "b"]], -1)) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("days.csv", "csv.DictReader"),
        ([], "no rows"),
        ({"x": 1, "y": 2}, "predict_one"),
        ({"x": [1], "y": [1, 2]}, "'x' has 1, 'y' has 2"),
        ({"x": np.ones((2, 2)), "y": [1, 2]}, r"'x': its shape is \(2, 2\)"),
        ([1, 2], "row 0 is 1"),
        ([[1, 2], [3, 4], [5]], "row 2 has 1 values"),
        ([{"y": 1}, [1]], "only one has names"),
        ([{"x": "1", "y": "5", None: ["a"]}], r"row 0 has more values.*\['a'\]"),
        ([{"x": "a", "y": "b"}, {"x": "x", "y": "y"}], "header"),
        (np.ones(3), "reshape"),
        (pd.Series([1]), "not a table"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), "more than one column is named 'y'"),
        (pl.LazyFrame({"y": [1]}), "collect"),
        (np.broadcast_to(0.0, (2**31, 2)), "limit"),
    ],
)
def test_what_is_no_table_is_refused_with_the_reason(data, message):
    with pytest.raises(DataError, match=message):
        read(data)


def test_partition_gives_each_value_its_own_records():
    days = datasets.play_tennis()
    parts = partition(iter(days), "outlook")
    assert {value: len(part) for value, part in parts.items()} == {
        "overcast": 4,
        "rainy": 5,
        "sunny": 5,
    }
    assert list(parts) == sorted(parts)
    assert parts["sunny"][0] is days[0]
    assert partition(pd.DataFrame(days), "outlook") == parts


def test_partition_reads_a_column_as_grow_does():
    rows = [["10", 1, "a"], ["?", 1, "b"], ["9", 1, "c"], ["8", 0, "d"]]
    parts = partition(rows, "x", names=["x", "w"], na=["?"], weights="w")
    assert list(parts.items()) == [(9, (rows[2],)), (10, (rows[0],)), (None, (rows[1],))]
    assert list(partition(rows, -1, ordered={2: list("dcbae")})) == list("dcba")
    assert partition({"x": [1], "tags": [[2]]}, "x") == {1: ({"x": 1, "tags": [2]},)}


def test_datasets_are_plain_records():
    shapes = {datasets.play_tennis: (14, 5), datasets.loans: (15, 5), datasets.penguins: (344, 8)}
    for load, shape in shapes.items():
        assert pd.DataFrame(load()).shape == shape
        assert pickle.loads(pickle.dumps(load())) == load()
    assert sum(each["sex"] is None for each in datasets.penguins()) == 11


@pytest.mark.parametrize("names", ["fiy", "fbiy", "fity", "fhy"])
def test_a_short_frame_reads_as_a_long_one(names, monkeypatch):
    columns = {"f": [0.5, np.nan], "i": [3, 1], "h": [2**60 + 1, 0], "b": [True, False]}
    columns |= {"t": ["a", None], "y": [1, 0]}
    columns = {name: columns[name] for name in names}
    both = pd.DataFrame(columns), pl.DataFrame(columns)
    short = [contents(read(frame)) for frame in both]
    monkeypatch.setattr(frames, "SHORT", 0)
    assert short == [contents(read(frame)) for frame in both] == [contents(read(columns))] * 2
