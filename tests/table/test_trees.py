"""The data rules, from `grow` to `predict`."""

from copy import deepcopy
from datetime import datetime
from enum import Enum
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import treelib_fp as tl
from tests.table.containers import CONTAINERS, contain, records_of, tables
from treelib_fp.tree.values import typed

Answer = Enum("Answer", ["YES", "NO"])


@settings(max_examples=10)
@given(tables())
def test_every_container_gives_one_tree_and_its_predictions(columns):
    tree = tl.grow(columns, "y", tl.cart())
    expected = [tl.predict_one(tree, record) for record in records_of(columns)]
    for container in CONTAINERS:
        data, keywords = contain(container, columns)
        assert tl.grow(data, "y", tl.cart(), **keywords) == tree, container
        assert tl.predict(tree, contain(container, columns)[0]).tolist() == expected, container


def test_inputs_are_untouched():
    array = np.array([[-0.0, np.nan, 1], [2, -9, 0], [1, 5, 1], [3, 4, 0]])
    frame = pd.DataFrame(array)
    for data in array, frame, frame.to_dict("records"), array.tolist():
        weights = np.array([1.0, 2, 0, 3])
        before = deepcopy(data)
        for keywords in {}, {"na": [-9], "weights": weights}:
            tl.predict(tl.grow(data, 2, tl.cart(), **keywords), data)
        assert repr(data) == repr(before)
        assert weights.tolist() == [1, 2, 0, 3]
    assert array.flags.writeable


@pytest.mark.parametrize("container", [list, pd.array, lambda each: np.array(each, object)])
@pytest.mark.parametrize("labels", [(True, False), (1, 0), ("1", "0"), (1.0, 0.0), tuple(Answer)])
def test_labels_come_back_as_they_went_in(container, labels):
    data = {"x": [1, 2]}
    tree = tl.grow(data, container(list(labels)), tl.cart())
    assert typed(tuple(tl.predict(tree, data).tolist())) == typed(labels)
    assert typed(tl.predict_one(tree, {"x": 1})) == typed(labels[0])


@pytest.mark.parametrize(
    "column",
    [
        [2**60 + at for at in range(4)],
        [str(2**60 + at) for at in range(4)],
        pd.array([2**60 + at for at in range(4)], "Int64"),
        np.repeat([np.float32(0.15), np.nextafter(np.float32(0.15), np.float32(1))], 2),
        pd.date_range("2024-03-31", periods=4, freq="us", tz="Europe/Oslo"),
    ],
)
def test_neighbouring_values_stay_apart(column):
    tree = tl.grow({"x": column}, list("aabb"), tl.cart())
    assert tl.predict(tree, {"x": column}).tolist() == list("aabb")
    assert [tl.predict_one(tree, {"x": value}) for value in column] == list("aabb")


def test_the_order_of_a_frames_columns_and_levels_changes_no_prediction():
    frame = pd.DataFrame(tl.datasets.penguins())
    tree = tl.grow(frame, "species", tl.cart())
    islands = pd.Categorical(frame["island"], ["Torgersen", "Anvers", "Dream", "Biscoe"])
    other = frame.assign(island=islands, extra=1).iloc[:, ::-1]
    assert tl.predict(tree, other).tolist() == tl.predict(tree, frame).tolist()


@pytest.mark.parametrize("container", [list, lambda each: pd.Series(each, dtype=object)])
@pytest.mark.parametrize("categorical", [(), "x"])
def test_the_two_half_past_twos_of_a_night_are_two_instants(container, categorical):
    night = [datetime(2024, 10, 27, 2, 30, fold=x, tzinfo=ZoneInfo("Europe/Oslo")) for x in (0, 1)]
    data = {"x": container(night)}
    tree = tl.grow(data, ["summer", "winter"], tl.cart(), categorical=categorical)
    assert tl.predict(tree, data).tolist() == ["summer", "winter"]
    assert [tl.predict_one(tree, {"x": each}) for each in night] == ["summer", "winter"]
    assert len(tl.partition(data, "x")) == 2


@pytest.mark.parametrize(
    "name", ["collect", "shape", "columns", "compute", "toarray", "keys", "name", "index", "array"]
)
def test_no_name_of_a_column_passes_for_a_method(name):
    columns = {name: ["round", "flat"], "y": ["a", "b"]}
    for container in CONTAINERS:
        data, keywords = contain(container, columns)
        tree = tl.grow(data, "y", tl.cart(), **keywords)
        assert tl.predict(tree, contain(container, columns)[0]).tolist() == ["a", "b"], container
    rows = [contain(each, columns)[0][1] for each in ("named tuples", "dataclasses", "attrs")]
    for row in *rows, pd.DataFrame(columns).iloc[1]:
        assert tl.predict_one(tree, row) == "b"
