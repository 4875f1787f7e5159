"""The keywords that say which cells are missing, and which columns are meant."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import treelib_fp as tl
from tests.table.containers import read, read_column, values_of
from treelib_fp import DataError

NOON = datetime(2024, 1, 2, 12, tzinfo=UTC)


@pytest.mark.parametrize("column", [[1, -999], ["1", "-999.0"], np.array([1.0, -999]), [1, " ?"]])
@pytest.mark.parametrize("na", [["?", -999], ["?", "-999"]])
def test_na_matches_a_number_in_any_container(column, na):
    assert values_of(read_column(column, na=na), "x") == [1, None]


@pytest.mark.parametrize("column", [np.array([1, -9.9], "f4"), [1, Decimal("-9.90")], [1, -9.9]])
@pytest.mark.parametrize("na", [-9.9, "-9.9", Decimal("-9.9")])
def test_na_matches_a_fraction_at_any_precision(column, na):
    assert values_of(read_column(column, na=[na]), "x") == [1, None]


def test_na_spares_the_number_that_32_bits_would_round_it_to():
    assert values_of(read_column([10**8, 10**8 - 1], na=[10**8 - 1]), "x") == [10**8, None]


NEVER = datetime(9999, 12, 31)
ENDS = np.array(["2024-01-02", "9999-12-31"], "M8[D]")


@pytest.mark.parametrize(
    "column",
    [
        *(ENDS, ENDS.tolist(), ENDS.astype(str), ENDS.astype("M8[s]"), [NOON.date(), NEVER]),
        pd.Series(ENDS).dt.tz_localize("UTC"),
        ["2024-01-02 00:00Z", "9999-12-31T01:00:00.000+01:00"],
    ],
)
@pytest.mark.parametrize("na", ["9999-12-31", "9999-12-31 00:00", NEVER, ENDS[1], NEVER.date()])
def test_na_matches_a_date_in_any_container(column, na):
    known, missing = values_of(read_column(column, na=[na]), "x")
    assert (str(known)[:10], missing) == ("2024-01-02", None)


def test_na_matches_only_its_own_moment_or_duration():
    assert None not in values_of(read_column(ENDS, na=[NEVER.replace(hour=1)]), "x")
    spans, na = np.array([0, 1], "m8[D]"), [timedelta(1), date(1970, 1, 1), 0]
    assert values_of(read_column(spans, na=na), "x") == [timedelta(0), None]


@pytest.mark.parametrize("na", [{"x": [-1]}, [[-1]], [range(-9, 0)], re.compile("-"), np.isinf])
def test_na_by_column_or_by_rule_is_refused(na):
    with pytest.raises(DataError, match="na lists values that are missing in every column"):
        read_column([1, -1], na=na)


@pytest.mark.parametrize("keyword", ["features", "ignore", "categorical"])
@pytest.mark.parametrize("mask", [[False, False, True], np.array([True, False, False])])
def test_a_mask_is_not_taken_for_the_columns_0_and_1(keyword, mask):
    with pytest.raises(DataError, match=f"{keyword}: .* is no column. In place of a mask"):
        tl.grow(np.eye(3), [*"aab"], **{keyword: mask})


@pytest.mark.parametrize("names", [{"b", "a"}, {"b": 1, "a": 0}])
def test_names_without_an_order_are_refused(names):
    with pytest.raises(DataError, match="names must list the columns in their order"):
        tl.grow(np.eye(2), [*"ab"], names=names)


def test_a_column_may_be_named_true():
    data = {False: [1, 2, 3], True: [3, 1, 2]}
    assert tl.grow(data, [*"aab"], tl.cart(), features=[True]).features == (True,)


def test_na_keeps_zero_and_false_apart():
    assert values_of(read_column([False], na=[0]), "x") == [False]


def test_keywords_choose_the_features():
    data = {name: [1] for name in "abcdwy"}
    table = read(data, weights="w", ignore="a", declared=["c"])
    assert (list(table.layout.by_name), list(table.fields)) == (["b", "d"], ["b", "d", "c"])
    assert list(read(data, features=["d", "a"]).fields) == ["d", "a"]


@pytest.mark.parametrize(("target", "features"), [(-1, [1, 2]), (0, [2, 3]), (1, [1, 3])])
def test_names_may_leave_out_the_target(target, features):
    table = read([[1, 2, 3]], target, names=["a", "b"])
    assert values_of(table, "a") + values_of(table, "b") == features


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"target": "Play"}, "Did you mean 'play'"),
        ({"target": [0, 1]}, "2 values, but data has 1 rows"),
        ({"ignore": ["z"]}, "ignore: there is no column 'z'"),
        ({"features": ["x", "play"]}, "lists the target"),
        ({"names": ["a", "b"]}, "names is for plain rows"),
        ({"ordered": ["x"]}, "maps each column"),
        ({"ordered": {"x": {"S", "M"}}}, "lowest to highest"),
        ({"ordered": {"x": ["M", "L"]}}, "holds 'S'"),
        ({"weights": [0]}, "no rows are left"),
    ],
)
def test_bad_keywords_are_refused(keywords, message):
    with pytest.raises(DataError, match=message):
        read({"x": ["S"], "play": [1]}, **{"target": "play", **keywords})


def test_a_declared_column_is_not_counted_from_the_end():
    with pytest.raises(DataError, match="by its own name: 2, not -1"):
        read([[1, 2, 3]], 0, declared=[-1])
