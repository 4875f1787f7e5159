"""The data rules hold for the whole frame, whatever each partition looks like alone."""

from datetime import date, timedelta
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import treelib_fp as tl
from tests.dask.made import assert_as_in_memory, cut, stacked, table
from treelib_fp.dask import sketches, survey
from treelib_fp.dask.reading import Partitions
from treelib_fp.protocols.binding import schema_of
from treelib_fp.table.read import read_training

STUMPS = tl.cart(max_depth=2, bins=4)
DAYS = pd.Series(pd.date_range("2024-01-01", periods=12, freq="31h"))
HALVES = {
    "text, then wholly missing": (["a", "b", "a", "c", "b", "c"], [np.nan] * 6),
    "wholly missing, then text": ([None] * 6, ["a", "b", "a", "c", "b", "c"]),
    "digits, then words": (list("121212"), list("ababcd")),
    "numbers as text": (["1", "2", "", "10", "3", "1"], ["1.0", "2.5", "7", "8", "9", "11"]),
    "a leading zero": (list("123123"), ["007", "1", "2", "3", "4", "4"]),
    "integers, then floats": ([1, 2, 3, 4, 5, 6], [1.5, np.nan, np.inf, 7, 8, -np.inf]),
    "small, then big integers": ([1, 2, 3, 4, 5, 6], [2**60 + i for i in range(6)]),
    "huge integers": ([2**70 + i for i in range(6)], [2**70 + 2 * i for i in range(6)]),
    "booleans": ([True] * 6, [False, None, False, True, False, False]),
    "decimals": ([Decimal(i) / 4 for i in range(6)], [Decimal(i) for i in range(6)]),
    "datetimes": (DAYS[:6].tolist(), [*DAYS[6:11], pd.NaT]),
    "datetimes, then none": (DAYS[:6].tolist(), [pd.NaT] * 6),
    "instants": np.split(DAYS.dt.tz_localize("Asia/Tokyo").to_numpy(object), 2),
    "durations": ([timedelta(i) for i in range(6)], [timedelta(i, 9) for i in range(3, 9)]),
    "dates": ([date(2024, 1, i) for i in range(1, 7)], [date(2024, 2, i) for i in range(1, 7)]),
    "ISO dates, then datetimes": ([f"2024-01-0{i}" for i in range(1, 7)], DAYS[6:].astype(str)),
}
LABELS = list("aaabbb"), list("bbcccc")


@pytest.mark.parametrize("halves", HALVES.values(), ids=HALVES)
def test_a_column_is_read_from_all_partitions(halves):
    lazy = stacked(*({"x": list(x), "y": y} for x, y in zip(halves, LABELS, strict=True)))
    whole = {"x": [*halves[0], *halves[1]], "y": [*LABELS[0], *LABELS[1]]}
    assert_as_in_memory(whole, "y", STUMPS, lazy)


def test_unknown_categories_are_gathered():
    frame = table()[["colour", "few", "label"]]
    lazy = cut(frame.sort_values("label", ascending=False)).astype("category")
    assert not lazy.colour.cat.known
    assert_as_in_memory(frame.astype("category"), "label", STUMPS, lazy)


def test_declared_orders_are_kept():
    frame = table()[["colour", "label"]].astype(
        {
            "colour": pd.CategoricalDtype(["red", "unused", "rare", "blue", "green"], ordered=True),
            "label": pd.CategoricalDtype(["yes", "odd", "no"]),
        }
    )
    assert assert_as_in_memory(frame, "label", STUMPS).classes == ("yes", "odd", "no")


def test_the_keywords_hold():
    frame = table().fillna({"z": -999, "colour": "?"}).rename(columns={"x": 7})
    frame.loc[frame.label == "odd", "w"] = 0
    order = {"colour": ["rare", "red", "green", "blue"]}
    reading = {"na": ["?", -999], "categorical": "few", "ordered": order, "ignore": ["amount"]}
    tree = assert_as_in_memory(frame, "label", tl.cart(max_depth=3), weights="w", **reading)
    assert tree.classes == ("no", "yes")


def test_a_partition_may_have_no_row_that_counts():
    empty = {"x": [None, np.nan], "y": [None, ""]}
    tree = tl.grow(stacked(empty, {"x": [1, 2], "y": ["a", "b"]}), "y", tl.cart())
    assert (tree.root.weight, tree.root.split) == (2, tl.Threshold("x", 1.5))
    with pytest.raises(tl.DataError, match="no rows"):
        tl.grow(stacked(empty, empty), "y", tl.cart())


def test_the_target_and_weights_may_be_series():
    frame = table().drop(columns="amount").set_axis([0] * 600)
    lazy, config = cut(frame), tl.cart(max_depth=2)
    by_name = tl.grow(lazy, "label", config, weights="w")
    assert tl.grow(lazy, lazy.label, config, weights=lazy.w) == by_name
    apart = tl.grow(lazy.drop(columns=["label", "w"]), lazy.label, config, weights=lazy.w)
    assert apart.root == by_name.root
    assert (apart.layout.columns, apart.layout.target) == (("x", "z", "few", "colour"), ())
    assert "label" not in tl.grow(lazy, lazy.label.str.upper(), config).features


def test_numbers_that_turn_out_to_be_codes_keep_every_level(monkeypatch):
    monkeypatch.setattr(survey, "MOST_VALUES", 0)
    codes = [*map(str, range(100))] * 5 + ["007"] * 5
    frame = pd.DataFrame({"x": codes, "y": [int(code) % 7 < 3 for code in codes]})
    tree = assert_as_in_memory(frame, "y", tl.cart(bins=2), cut(frame, [0.5, 500 / 505]))
    assert len(tree.layout.by_name["x"].levels) == 101


@pytest.mark.parametrize(
    ("second", "reading", "words"),
    [
        ({"x": ["?", "3"]}, {}, r"column 'x' has numbers .* na=\['\?'\]"),
        ({"x": [True, False]}, {}, "column 'x' mixes types"),
        ({"x": ["?", "3"], "y": ["A", "b"]}, {}, "(?s)2 columns.*'x'.*'y'"),
        ({"y": ["a", None]}, {}, "partition 1: column 'y' is missing .* row 1"),
        ({"w": [1, -1]}, {"weights": "w"}, "partition 1: row 1, column 'w'"),
        ({}, {"ordered": {"x": ["1"]}}, "column 'x' holds '2'"),
        ({}, {"ignore": "xx"}, "ignore: there is no column 'xx'"),
        ({}, {"names": "abc"}, "names is for plain rows"),
        ({}, {"weights": np.ones(4)}, "weights must be a column's name or a Dask Series"),
    ],
)
def test_errors_name_the_column(second, reading, words):
    first = {"x": ["1", "2"], "w": [1, 1], "y": ["a", "b"]}
    with pytest.raises(tl.DataError, match=words):
        tl.grow(stacked(first, {**first, **second}), "y", tl.cart(), **reading)


def test_a_list_in_a_cell_is_located():
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = stacked({"x": ["1", "2"], "y": ["a", "b"]}, {"x": ["3", [4]], "y": ["a", "b"]})
    with pytest.raises(tl.DataError, match="partition 1: row 1, column 'x'"):
        tl.grow(lazy, "y", tl.cart())


def test_a_continuous_target_is_no_class():
    with pytest.raises(tl.DataError, match="'amount' is continuous"):
        tl.grow(cut(table()), "amount", tl.cart())


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(survey, "MOST_VALUES", 0)
    monkeypatch.setattr(sketches, "MOST_LEVELS", 500)
    lazy = cut(table().assign(key=[f"k{i}" for i in range(600)]))
    with pytest.raises(tl.DataError, match=r"'key' has over 500 levels.*ignore=\['key'\]"):
        tl.grow(lazy, "label", tl.cart(bins=2))


def test_the_warning_is_that_of_the_whole_table():
    frame = table().assign(row=range(600), key=[f"k{i // 2}" for i in range(600)])
    frame.loc[599, "colour"] = "Red"
    messages = []
    for data in frame, cut(frame):
        with pytest.warns(tl.DataWarning, match="(?s)'row'.*'key'.*'Red'") as caught:
            tl.grow(data, "label", tl.cart(max_depth=0))
        messages += [(str(each.message), each.filename) for each in caught]
    assert messages[0] == messages[1]


def test_booleans_that_dask_made_text_are_booleans():
    flags = pd.Series([True, None, False, True] * 5, dtype=object)
    frame = pd.DataFrame({"x": flags, "y": flags.fillna(False)})
    lazy = dd.from_pandas(frame, npartitions=3)
    tree = assert_as_in_memory(frame, "y", STUMPS, lazy)
    assert tl.predict(tree, lazy).compute().tolist() == frame.y.tolist()


def test_a_series_is_matched_by_its_index_or_refused():
    lazy, config = cut(table()[["x", "z", "label"]]), tl.cart(max_depth=2)
    turned = lazy[["x", "z"]].map_partitions(lambda part: part[::-1])
    expected = tl.grow(lazy, "label", config).root
    assert tl.grow(turned, lazy.label, config).root == expected
    with pytest.raises(tl.DataError, match="target has another index"):
        tl.grow(turned.reset_index(drop=True), lazy.label, config)


def test_what_the_target_weights_and_groups_come_from_is_left_out_or_warned_of():
    lazy, config = cut(table().drop(columns="label")), tl.cart(max_depth=1)
    for groups in "few", lazy.few // 2:
        tree = tl.grow(lazy, lazy.amount > 0, config, weights=lazy.w / 2, groups=groups)
        assert tuple(tree.layout.by_name) == ("x", "z", "colour")
    with pytest.warns(tl.DataWarning, match=r"ignore=\['amount', 'w'\]"):
        tl.grow(lazy, (lazy.amount > 0).rename("high"), config, weights=(lazy.w / 2).rename("half"))


@pytest.mark.parametrize(
    ("weights", "counts"), [(None, None), ("w", None), ("few", None), ("few", True), ("few", False)]
)
def test_observations_are_counted_as_in_memory(weights, counts):
    frame, reading = table(), {"weights": weights, "counts": counts}
    data = Partitions.of(cut(frame), "label", tl.class_counts(), reading)
    found = survey.surveyed(data, True, 4)[0]
    expected = schema_of(read_training(frame, "label", classifies=True, **reading))
    assert found.observations == expected.observations
    assert not found.observations or found.row_weight == pytest.approx(expected.row_weight)


def test_counts_are_whole():
    with pytest.raises(tl.DataError, match="counts=True needs whole weights"):
        tl.grow(cut(table()), "label", STUMPS, weights="w", counts=True)
