"""Prediction with the trees that the presets grow."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from tests.inference.made import answer_of, any_records, mean_of

CONFIGS = {
    "id3": tl.id3(),
    "id3 by value": tl.id3(split_numeric=tl.multiway),
    "c45": tl.c45(),
    "cart": tl.cart(),
    "one against the rest": tl.cart(split_categorical=tl.one_vs_rest),
    "surrogates": tl.cart(missing=tl.surrogates()),
    "regression": tl.cart_regression(),
    "regression by fractions": tl.cart_regression(missing=tl.fractions),
}
PENGUINS = pd.DataFrame(tl.datasets.penguins())


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_every_way_to_predict_agrees(config, seed):
    known = [each for each in any_records(seed, 60) if each["colour"] != "teal"]
    target = np.random.default_rng(seed).integers(3, size=len(known))
    tree = tl.grow(known, target, config, ordered={"size": ["S", "M", "L"]})
    records = any_records(seed + 1)
    predicted = tl.predict(tree, records).tolist()
    assert predicted == [tl.predict_one(tree, record) for record in records]
    assert predicted == pytest.approx([answer_of(tree, record) for record in records])
    total = tl.shap_values(tree, records).sum(axis=1) + tl.shap_base(tree)
    assert np.allclose(total, [mean_of(tree, record) for record in records])


@pytest.mark.parametrize(
    "x",
    [
        [1e-9, 2e-9],
        [2**60, 2**60 + 1],
        [1.2e308, 1.6e308],
        [1.0, np.nextafter(1.0, 2)],
        np.array([0.15, np.nextafter(np.float32(0.15), 1)], np.float32),
        np.array(["2024-01-01T00:00:00", "2024-01-01T00:00:01"], "M8[s]"),
    ],
)
def test_close_values_are_separated_and_the_threshold_goes_first(x):
    tree = tl.grow({"x": x}, ["a", "b"], tl.cart())
    assert tl.predict(tree, {"x": x}).tolist() == ["a", "b"]
    assert [tl.predict_one(tree, {"x": value}) for value in x] == ["a", "b"]
    on_it = {"x": tree.root.split.value}
    assert tl.predict(tree, [on_it]).item() == tl.predict_one(tree, on_it) == "a"


@pytest.mark.parametrize("options", [{}, {"na": [-1]}, {"categorical": ["b"]}])
@pytest.mark.parametrize("missing", [tl.learned_side, tl.fractions])
def test_a_row_of_an_array_is_read_as_the_array_is(options, missing):
    rows = np.random.default_rng(0).choice([-1, 0, 1, 2], (60, 4)).astype(np.float32)
    rows[::7, 1] = np.nan
    rows[:, 2] = rows[:, 2] > 0
    config = tl.cart(missing=missing)
    tree = tl.grow(rows, "y", config, names=list("abyc"), **options)
    for data in rows, rows[:, [0, 1, 3]]:
        assert [tl.predict_one(tree, row) for row in data] == tl.predict(tree, data).tolist()
    with pytest.raises(tl.DataError, match="2 values"):
        tl.predict_one(tree, rows[0, :2])


def test_columns_and_levels_are_matched_by_name():
    tree = tl.grow(PENGUINS, "species", tl.cart())
    levels = sorted(set(PENGUINS["island"]), reverse=True)
    other = PENGUINS.iloc[:, ::-1].assign(
        extra=1, island=pd.Categorical(PENGUINS["island"], levels)
    )
    assert np.array_equal(tl.predict(tree, other), tl.predict(tree, PENGUINS))


def test_a_new_level_takes_the_answer_of_its_multiway_branch():
    tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    day = {"outlook": "foggy", "humidity": "high", "windy": True}
    assert tl.predict_one(tree, day) == "yes"
    assert tl.predict_proba_one(tree, day) == {"no": 5 / 14, "yes": 9 / 14}
    assert tl.apply(tree, [day]).tolist() == [-1]


def test_contradicting_rows_give_their_shares():
    tree = tl.grow({"x": [1, 1, 1]}, ["a", "b", "b"], tl.cart())
    assert tl.predict_proba(tree, {"x": [1]}).tolist() == [[1 / 3, 2 / 3]]
