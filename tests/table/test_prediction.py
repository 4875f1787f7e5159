import warnings
from collections import defaultdict, namedtuple
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

import treelib_fp as tl
from tests.table.containers import read, values_of
from treelib_fp import DataError
from treelib_fp.table.read import read_input, read_labelled, read_record

DATA = {
    "n": [1.5, 2.5],
    "y": ["no", "yes"],
    "city": ["Oslo", "Rome"],
    "flag": [True, False],
    "day": [date(2024, 1, 1), date(2024, 1, 2)],
    "size": ["S", "L"],
}
TABLE = read(DATA, ordered={"size": ["S", "M", "L"]}, na=["?", -1])
LAYOUT, CLASSES = TABLE.layout, TABLE.classes


def as_a_table(name, value):
    return values_of(read_input([{name: value}], LAYOUT, [name]), name)[0]


def as_a_record(name, value):
    return read_record({name: value}, LAYOUT, [name])[name]


@pytest.mark.parametrize("reader", [as_a_table, as_a_record])
@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("n", " 03", 3),
        ("n", 2**60 + 1, 2**60 + 1),
        ("n", np.float32(0.15), float(np.float32(0.15))),
        ("n", -1, None),
        ("n", "?", None),
        ("n", pd.NA, None),
        ("city", np.nan, None),
        ("city", np.str_("Rome"), "Rome"),
        ("city", "Bern", "Bern"),
        ("flag", np.True_, True),
        ("day", "2030-05-06", date(2030, 5, 6)),
        ("day", pd.Timestamp("2030-05-06"), date(2030, 5, 6)),
        ("size", "M", "M"),
        ("size", "XL", None),
    ],
)
def test_tables_and_records_read_a_value_alike(reader, name, value, expected):
    assert reader(name, value) == expected


@pytest.mark.parametrize("reader", [as_a_table, as_a_record])
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("n", "n/a", r"expected a number, got 'n/a'.*na=\['n/a'\]"),
        ("n", "1,5", "expected a number"),
        ("n", True, "expected a number"),
        ("n", [1], r"got \[1\]"),
        ("city", 3, "expected text"),
        ("city", "oslo", "from 'Oslo'"),
        ("city", "Oslo ", "from 'Oslo'"),
        ("size", "s", "from 'S'"),
        ("flag", 1, "expected a boolean"),
        ("flag", "TRUE", "expected a boolean"),
        ("day", 20240101, "expected a date"),
        ("day", "01/02/2024", "expected a date"),
        ("day", datetime(2024, 1, 1, tzinfo=UTC), "expected a date"),
    ],
)
def test_tables_and_records_refuse_a_value_alike(reader, name, value, message):
    with pytest.raises(DataError, match=f"column '{name}': .*{message}"):
        reader(name, value)


def test_new_levels_come_after_the_known_whatever_the_frames_codes():
    city = pd.Categorical(["Rome", "Bern", "Oslo"], ["rome", "Rome", "Oslo", "Bern"])
    table = read_input(pd.DataFrame({"extra": [[]] * 3, "city": city}), LAYOUT, ["city"])
    assert table.cells("city").tolist() == [1, 2, 0]
    assert table.layout is LAYOUT


ROW = {name: values[0] for name, values in DATA.items()}


@pytest.mark.parametrize(
    "record",
    [
        dict(reversed(ROW.items())),
        namedtuple("Row", ROW)(**ROW),
        pd.Series(ROW),
        list(ROW.values()),
        tuple(value for name, value in ROW.items() if name != "y"),
        np.array(list(ROW.values()), object),
    ],
)
def test_records_match_by_name_and_plain_rows_by_position(record):
    assert read_record(record, LAYOUT, ["n", "city"]) == {"n": 1.5, "city": "Oslo"}
    assert values_of(read_input([record], LAYOUT, ["city"]), "city") == ["Oslo"]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ([1, 2], "2 values, but the tree expects 5, or 6 with the target"),
        ({"City": "Oslo"}, "Did you mean 'City'.*None"),
        (defaultdict(str, n=1), "no column 'city'"),
        ({"city": "Oslo", None: ["5"]}, "more values"),
    ],
)
def test_rows_that_do_not_fit_are_refused(record, message):
    with pytest.raises(DataError, match=message):
        read_record(record, LAYOUT, ["city"])
    with pytest.raises(DataError, match=message):
        read_input([record], LAYOUT, ["city"])


def test_only_the_needed_features_are_read():
    table = read_input([{"n": "junk"}, {"city": "Rome"}, {}], LAYOUT, ["city"])
    assert values_of(table, "city") == [None, "Rome", None]


@pytest.mark.parametrize("data", [[], {"city": []}, np.empty((0, 5)), pd.DataFrame(DATA)[:0]])
def test_no_rows_are_fine(data):
    assert len(read_input(data, LAYOUT, ["city"]).cells("city")) == 0


def test_labelled_rows_extend_levels_and_on_request_classes():
    data = {"city": ["Bern", "Rome"], "y": ["maybe", "yes"], "cost": ["1", "2"]}
    keywords = {"needed": ["city"], "declared": ["cost"]}
    table = read_labelled(data, "y", LAYOUT, CLASSES, new_classes=True, **keywords)
    assert table.layout.by_name["city"].levels == ("Oslo", "Rome", "Bern")
    assert (table.classes, table.target.tolist()) == (("no", "yes", "maybe"), [2, 1])
    assert values_of(table, "cost") == [1, 2]
    with pytest.raises(DataError, match="holds 'maybe'"):
        read_labelled(data, "y", LAYOUT, CLASSES, **keywords)


def test_labelled_plain_rows_may_carry_a_target_that_training_gave_apart():
    layout = read([[1, 2]], [0.5], classifies=False).layout
    table = read_labelled([[9, 1, 2]], 0, layout, ())
    assert (table.target.tolist(), values_of(table, 0)) == ([9], [1])
    with pytest.raises(DataError, match="is a feature"):
        read_labelled([[1, 2]], -1, layout, ())


def test_a_tree_grown_without_names_asks_for_plain_rows():
    with pytest.raises(tl.DataError, match="Pass plain rows or an array"):
        tl.predict(tl.grow([[1], [2]], ["a", "b"], tl.cart()), {"x": [1]})


@pytest.mark.parametrize(
    ("name", "values"), [("city", ["OSL", "FCO", None, "OSL", "Rome"]), ("size", ["1", "2", "3"])]
)
def test_a_batch_of_mostly_unknown_levels_is_warned_of(name, values):
    with pytest.warns(tl.DataWarning, match=f"'{name}' has '{values[0]}'") as caught:
        read_input({name: values}, LAYOUT, [name])
    assert caught[0].filename == __file__


def test_a_few_unknown_levels_are_not():
    with warnings.catch_warnings(action="error"):
        for cities in ["Bern"], ["Bern", "Rome"] * 9, [None] * 9:
            read_input({"city": cities}, LAYOUT, ["city"])


def test_quantiles_that_were_made_afresh_are_warned_of():
    old, new = np.random.default_rng(0).random((2, 40))
    tree = tl.grow({"q": pd.qcut(old, 4), "y": old > 0.5}, "y", tl.cart())
    with pytest.warns(tl.DataWarning, match="'q' has Interval"):
        tl.predict(tree, {"q": pd.qcut(new, 4)})


def test_recoded_labels_are_warned_of():
    tree = tl.grow(DATA, "y", tl.cart(), features="n")
    with pytest.warns(tl.DataWarning, match="'y' has 'N', 'Y', and the tree 'no', 'yes'"):
        tl.evaluate(tree, {"n": [1, 2, 3], "y": ["N", "Y", "Y"]}, "y")
