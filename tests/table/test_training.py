import warnings
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from tests.table.containers import contents, read, read_column, records_of, tables, values_of
from treelib_fp import DataError, DataWarning
from treelib_fp.table import scalars
from treelib_fp.table.columns import Dense
from treelib_fp.table.encode import reader_of
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.values import typed

Size = Enum("Size", ["SMALL", "LARGE"])
Grade = IntEnum("Grade", {"GOOD": 2, "BAD": 1})
NOON = datetime(2024, 1, 2, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("column", "kind", "values"),
    [
        ([1, 1.0, Decimal("0.1")], "number", [1, 1, 0.1]),
        ([2**60 + 1, 0.5, 2**70], "number", [2**60 + 1, 0.5, 2**70]),
        (np.array([2**64 - 1, 0], "u8"), "number", [2**64 - 1, 0]),
        (np.array([0.15], "f4"), "number", [float(np.float32(0.15))]),
        ([" 1", "-2.5e1", ".5", "inf", ""], "number", [1, -25, 0.5, np.inf, None]),
        ([None, np.nan, pd.NA, pd.NaT, " ", Decimal("nan")], "number", [None] * 6),
        (["007", "12"], "category", ["007", "12"]),
        (["2", "4", "5more"], "category", ["2", "4", "5more"]),
        (["1_0", "1-2", "1.2.3"], "category", ["1_0", "1-2", "1.2.3"]),
        (["yes", "NA"], "category", ["yes", "NA"]),
        ([True, np.False_], "category", [True, False]),
        ([Grade.GOOD, None], "category", [Grade.GOOD, None]),
        (["2024-01-02"], "date", [date(2024, 1, 2)]),
        (["2024-01-02 12:00Z", ""], "instant", [NOON, None]),
        ([date.min, datetime.max], "datetime", [datetime.min, datetime.max]),
        ([time.max, None], "time", [time.max, None]),
        (
            ["0002-01-02", "2024-01-02T12:00"],
            "datetime",
            [datetime(2, 1, 2), datetime(2024, 1, 2, 12)],
        ),
        (["2024-01-02 13:00+01:00", "2024-01-02T12:00Z"], "instant", [NOON, NOON]),
        ([NOON.astimezone(timezone(timedelta(hours=5)))], "instant", [NOON]),
        (pd.Series([NOON]).dt.tz_convert("Asia/Tokyo"), "instant", [NOON]),
        (
            [np.timedelta64(3, "h"), pd.Timedelta(days=1)],
            "duration",
            [timedelta(hours=3), timedelta(1)],
        ),
    ],
)
def test_what_a_column_is_read_as(column, kind, values):
    table = read_column(column)
    assert table.layout.features[0].kind == kind
    assert values_of(table, "x") == values


@given(st.text("0123456789+-.eE\n", max_size=6))
def test_the_shortcut_for_numbers_agrees_with_the_rule(spelling):
    numbers = scalars.plain_numbers([spelling])
    if spelling and numbers is not None:
        assert numbers[0] == scalars.plain_number(spelling)


DAYS = "2024-02-29", "2023-02-29", "0000-01-01", "0001-01-01", "9999-12-31", "2024-13-01"
CLOCKS = "", "T10:30", " 23:59:59.999999", " 10:30:60", " 24:00", " 10:30:15.5", " 10:30:15.1234567"
SPELT = st.builds(
    "{}{}{}".format, *map(st.sampled_from, [DAYS, CLOCKS, ["", "Z", "+00:00", "-01"]])
)


@settings(max_examples=300)
@given(st.lists(SPELT, min_size=1, max_size=2))
@example(["2024-02-29", "0001-01-01T10:30"])
@example(["2024-02-29 10:30:15.5Z", "9999-12-31T10:30Z"])
def test_the_shortcut_for_dates_agrees_with_the_rule(texts):
    if found := scalars.plain_moments(texts):
        read = reader_of(Feature("x", found[1]))
        assert Dense(*found).coded().values == sorted(set(map(read, texts)))
        assert found[1] in {scalars.sort_of(scalars.moment(each)) for each in texts}


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (["10", "9"], ("10", "9")),
        ([10, 9, None], (9, 10)),
        ([1.0, 1, 2], (1, 2)),
        ([Size.LARGE, Size.SMALL], (Size.SMALL, Size.LARGE)),
        (np.array([-0.0, 0.5]), (0.0, 0.5)),
    ],
)
def test_categorical_keeps_values_as_they_are(column, levels):
    assert repr(read_column(column, categorical="x").layout.features[0].levels) == repr(levels)


@pytest.mark.parametrize(
    "pool",
    [
        ["b", "a", None, np.nan, " "],
        [f"level {each}" for each in range(5_000)],
        [True, False, np.nan],
        [1, 1.0, 2.5, None],
        [NOON, None],
    ],
)
def test_a_long_array_of_objects_is_read_as_their_list_is(pool):
    cells = np.array(pool, object)[np.random.default_rng(0).integers(len(pool), size=30_000)]
    from_array, from_list = read_column(cells), read_column(cells.tolist())
    assert from_array.layout == from_list.layout
    assert np.array_equal(from_array.matrix, from_list.matrix, equal_nan=True)


def test_a_long_array_of_objects_names_the_row_of_its_fault():
    cells = np.array(["a", "b"] * 1_000, object)
    cells[1_501] = cells[1_777] = [1]
    with pytest.raises(DataError, match="row 1501, column 'x'"):
        read_column(cells)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1,5", "2"], "'1,5'.*categorical=\\['x'\\]"),
        (["1,200.50", "3.5"], "'1,200.50'"),
        (["1 200", "12"], "'1 200'"),
        (["$3", "$4.50"], r"'\$3'"),
        (["R$ 3", "4,5 €", "USD 12"], "'4,5 €', 'R. 3', 'USD 12'"),
        (["(3.00)", "4"], r"'\(3.00\)'"),
        (["5%", "NA"], "'5%'"),
        ([f"{n} kg" for n in range(12)], "unit.*'kg'"),
        (["1", "?"], r"na=\['\?'\]"),
        ([1.5, "NA"], r"na=\['NA'\]"),
        (["0.1", "0.2", "0.3", "0.4", "<0.1"], "'<0.1'"),
        ([*map(str, range(30)), "3O"], "'3O'"),
        (["2024-01-02", "n/a"], r"na=\['n/a'\]"),
        (["2024-01-02", "2024-02-30"], "'2024-02-30'"),
        (["01/02/2024"], "ISO 8601"),
        (["2 Jan 2024"], "ISO 8601"),
        ([True, 1], r"a boolean \(True\) and a number \(1\)"),
        ([1, "1"], r"a number \(1\) and text \('1'\)"),
        ([NOON, NOON.replace(tzinfo=None)], "time zone"),
        ([1, [2]], r"got \[2\]"),
        ([1j], "Complex"),
        (np.array(["12000-01-01"], "M8[D]"), "9999"),
    ],
)
def test_an_ambiguous_column_is_refused_by_name_and_value(column, message):
    with pytest.raises(DataError, match=f"column 'x'.*{message}"):
        read_column(column)


def test_one_error_names_every_column_and_its_keywords_work():
    data = {"a": ["1", "?"], "b": ["1,5", "2"], "c": [1, True], "d": ["-", "3"], "y": [0, 1]}
    with pytest.raises(DataError, match="3 columns") as caught:
        read(data, na="-")
    keywords = eval(f"dict({str(caught.value).rpartition(': ')[2]})")
    assert list(read(data, **keywords).fields) == ["a", "b", "d"]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([True, False], (False, True)),
        (np.array([100, -100], "i1"), (-100, 100)),
        (np.array([2**63 + 1, 5], "u8"), (5, 2**63 + 1)),
        (np.array([3.0, -0.0]), (0.0, 3.0)),
        (pd.array([2, 1], "Int64"), (1, 2)),
        (pd.array([True, False], "boolean"), (False, True)),
        (np.array(["2", "10"]), ("10", "2")),
        ([Grade.BAD, Grade.GOOD], (Grade.GOOD, Grade.BAD)),
        (pd.Categorical(["high", "low"], ["low", "unused", "high"]), ("low", "high")),
    ],
)
def test_labels_keep_their_type_and_order(labels, classes):
    table = read({"x": [0, 1]}, labels)
    assert typed(table.classes) == typed(classes)
    assert table.target.tolist() == [1, 0]
    assert table.target.dtype == np.int32


@pytest.mark.parametrize(
    ("labels", "classifies", "message"),
    [
        (["a", None], True, "missing.*row 1"),
        ([1.0, np.nan], False, "missing.*row 1"),
        (["yes", "Yes "], True, "'Yes ', 'yes'"),
        ([0.5, 1.25], True, "continuous.*cart_regression"),
        ([True, 1], True, "mixes types"),
        ([1, np.inf], True, "infinity"),
        ([1, np.inf], False, "row 1.*finite"),
        (["1", "1,5"], False, "row 1.*'1,5'"),
    ],
)
def test_a_bad_target_is_refused(labels, classifies, message):
    with pytest.raises(DataError, match=f"(?=.*column 'y').*{message}"):
        read({"x": [0, 1], "y": labels}, classifies=classifies)


def test_categorical_vouches_for_a_target():
    assert read({"y": [1.5, 0.5]}, categorical=["y"]).classes == (0.5, 1.5)


@pytest.mark.parametrize(
    ("labels", "classifies"),
    [(["a"], True), (["1", "2"], True), ([1.0], True), (["1.5"], False), (range(50), False)],
)
def test_a_tally_takes_any_target(labels, classifies):
    assert bool(read({"y": labels}, classifies=None, strict=False).classes) == classifies


def test_several_targets():
    data = {"x": [0, 1], "a": ["1", "2"], "b": [3, 4]}
    by_name = read(data, ["a", "b"], classifies=False)
    assert (list(by_name.fields), by_name.layout.target) == (["x"], ("a", "b"))
    for block in [(1, 3), (2, 4)], np.array([[1, 3], [2, 4]]), pd.DataFrame(data)[["a", "b"]]:
        assert read({"x": [0, 1]}, block, False).target.tolist() == by_name.target.tolist()
    assert read({"x": [0, 1]}, np.array([[5], [6]])).classes == (5, 6)


def test_a_frames_own_column_as_the_target_is_no_feature():
    frame = pd.DataFrame({"x": [1, 2], "y": [0, 1]})
    assert contents(read(frame, frame["y"])) == contents(read(frame))
    assert contents(read(frame, frame[["y"]])) == contents(read(frame))


@settings(max_examples=30)
@given(tables(), st.data())
def test_a_row_of_weight_zero_is_no_row(columns, data):
    records = records_of(columns)
    junk = dict.fromkeys(columns, "junk") | {"y": data.draw(st.sampled_from([None, "junk"]))}
    weights = [0] + [1] * len(records)
    assert contents(read([junk, *records], weights=weights)) == contents(read(records))


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, None, "heavy"])
def test_a_bad_weight_is_refused(weight):
    with pytest.raises(DataError, match="row 1, column 'w'"):
        read({"w": [1, weight], "y": [0, 1]}, weights="w")


def test_errors_count_rows_as_the_input_does():
    with pytest.raises(DataError, match="row 2, column 'y'"):
        read({"y": [None, "1", "one"]}, classifies=False)


def test_one_warning_names_every_suspect_at_the_callers_line():
    random = np.random.default_rng(0)
    data = {
        "n": random.permutation(60) + 1,
        "user_id": np.arange(60) ** 2,
        "name": [f"n{at}" for at in range(60)],
        "city": ["Oslo", "oslo "] * 30,
        "price": np.arange(60) * 7,
        "y": [0, 1] * 30,
    }
    with pytest.warns(DataWarning, match=r"(?s)'oslo '.*ignore=\['n', 'user_id', 'name'\]") as seen:
        read(data)
    assert len(seen) == 1
    assert seen[0].filename.endswith("containers.py")
    with warnings.catch_warnings(action="error"):
        read(data, features=["price"])
    with pytest.warns(DataWarning, match="cart_regression"):
        read(data, "price", features=["y"])


def test_a_header_among_plain_rows_is_pointed_out():
    with pytest.raises(DataError, match=r"names=rows\[0\]"):
        read([["x", "y"], *([f"{at}.5", "a"] for at in range(9))], -1)
    with pytest.warns(DataWarning, match=r"names=rows\[0\]"):
        read([["x", "z", "y"], *[["a", "b", "c"]] * 9], -1)


def test_a_slip_among_a_few_numbers_is_pointed_out():
    ratings = ["1", "2", "3"] * 50 + ["two"]
    with pytest.warns(DataWarning, match="numbers but for a rare 'two'"):
        read_column(ratings)
    with warnings.catch_warnings(action="error"):
        read_column(ratings, categorical=["x"])
        read_column(["2", "4", "5more"] * 50)


def test_nobody_is_told_to_ignore_the_target():
    with pytest.raises(tl.DataError, match=r"Convert it to one type\.$"):
        tl.grow({"x": [1, 2], "y": [True, 2]}, "y", tl.cart())


SHOPS = {"shop": list("abcdef"), "staff": [3, 5, 4, None, 6, 2], "y": [1.25, 2.5, 3, 1, 2, 4.33]}


@pytest.mark.parametrize("total", [("Total", 20, 14.08), (None, 20, 14.08), ("Summe", 20, 14.075)])
def test_a_total_row_is_refused_unless_it_weighs_nothing(total):
    rows = [*records_of(SHOPS), dict(zip(SHOPS, total, strict=True))]
    with pytest.raises(DataError, match="sum of the others, in 'staff', the target"):
        read(rows, classifies=False)
    assert len(read(rows, classifies=False, weights=[1] * 6 + [0])) == 6


@pytest.mark.parametrize("y", [[1, 1, 1, 3], [2**n for n in range(15)], [1] * 14 + [15]])
def test_a_last_row_may_be_large_or_a_sum_by_accident(y):
    assert read({"y": y}, classifies=False).target.tolist() == y


def test_levels_in_another_unicode_form_are_pointed_out():
    with pytest.warns(DataWarning, match="Unicode form"):
        read_column(["Z\u00fcrich", "Zu\u0308rich"])


@pytest.mark.parametrize("cells", [[0.0, None, 1.2e308, 5e-324], [-1e308, -1e308, 1, 1, 1, 9]])
def test_the_search_for_a_total_row_does_not_overflow(cells):
    tree = tl.grow({"x": cells}, [*"ab" * (len(cells) // 2)], tl.cart())
    assert tree.root.weight == len(cells)
