"""A forest's larger trees are stored as arrays, and come back as their nodes would."""

import json
import random
from base64 import b64decode, b64encode
from datetime import date, time, timedelta
from functools import cache
from math import inf, nan
from typing import NamedTuple

import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.export import made
from tests.export.stored import TYPES, again

ROWS = 240


@cache
def table():
    chance = np.random.default_rng(0)
    x, steps = chance.normal(size=ROWS), chance.integers(0, 24, (3, ROWS)).tolist()
    amount = x + chance.normal(size=ROWS)
    return {
        "x": np.where(chance.random(ROWS) < 0.15, nan, x),
        "day": [date(2024, 2, 20) + timedelta(step) for step in steps[0]],
        "clock": [time(step, 30) for step in steps[1]],
        "town": [f"town {step % 7}" if step else None for step in steps[2]],
        "flag": chance.random(ROWS) < 0.5,
        "amount": amount,
        "count": chance.poisson(np.exp(x / 2) * 4),
        "kind": np.array(["low", "middle", "high"])[
            np.digitize(x + chance.normal(size=ROWS), [-0.5, 0.5])
        ],
    }


RANDOM = {"split_numeric": tl.random_thresholds(), "split_categorical": tl.random_subsets()}
FITS = {
    "labels": ("kind", None),
    "booleans": ("flag", None),
    "whole labels": ("count", tl.cart()),
    "numbers": ("amount", None),
    "several targets": (["amount", "count"], tl.cart_regression()),
    "multiway and shared rows": ("kind", tl.c45(prune=None, min_leaf=1)),
    "one against the rest": ("kind", tl.cart(split_categorical=tl.one_vs_rest)),
    "a branch for the missing": ("kind", tl.cart(missing=tl.own_branch)),
    "surrogates": ("kind", tl.cart(missing=tl.surrogates())),
    "random splits": ("amount", tl.cart_regression(**RANDOM)),
    "bins": ("amount", tl.cart_regression(bins=8)),
    "shrunk": ("kind", tl.cart(prune=tl.shrink())),
    "medians": ("amount", tl.cart(statistic=tl.medians(), impurity=tl.absolute_error)),
    "rates": ("count", tl.cart(statistic=tl.rates(), impurity=tl.poisson_deviance)),
    "effects": ("amount", tl.causal(treatment="flag", prune=None, max_depth=None, min_leaf=1)),
}


@cache
def grown(name):
    return tl.grow_forest(table(), *FITS[name], trees=2)


@pytest.fixture(autouse=True)
def arrays_for_any_branch(monkeypatch):
    monkeypatch.setattr("treelib_fp.export.json_arrays._FEWEST_NODES", 2)


def assert_comes_back(forest):
    text = tl.to_json(forest)
    loaded = tl.from_json(text, types=TYPES)
    assert all("arrays" in tree for tree in json.loads(text)["trees"])
    assert (loaded, tl.to_json(loaded)) == (forest, text)
    assert [*map(tl.to_json, loaded.trees)] == (alone := [*map(tl.to_json, forest.trees)])
    answers = [tree["answers"] for tree in json.loads(text)["trees"]]
    assert answers == [json.loads(tree)["answers"] for tree in alone]
    return loaded


@pytest.mark.parametrize("name", FITS)
def test_a_grown_forest_comes_back(name):
    loaded = assert_comes_back(forest := grown(name))
    np.testing.assert_array_equal(tl.predict(loaded, table()), tl.predict(forest, table()))
    assert loaded.out_of_bag == forest.out_of_bag


@pytest.mark.parametrize("seed", range(24))
def test_a_forest_made_by_hand_comes_back(seed):
    assert_comes_back(tl.Forest([made.made(seed, sharing=True)]))


def test_p_values_and_class_factors_come_back():
    tree = tl.grow(table(), "kind", tl.ctree())
    [loaded] = assert_comes_back(tl.Forest([evolve(tree, class_factors=(1.0, 2.0, 3.0))])).trees
    assert (loaded.root.p_value, loaded.class_factors) == (tree.root.p_value, (1.0, 2.0, 3.0))


class Span(NamedTuple):
    low: float
    high: float


class Ordered(Span):
    def __new__(cls, low, high):
        return super().__new__(cls, float(min(low, high)), float(max(low, high)))


@pytest.mark.parametrize(("kind", "key"), [(Span, "arrays"), (Ordered, "nodes")])
def test_a_tally_of_the_users_own_comes_back(kind, key):
    leaves = [tl.Leaf(x, 1.0, 0.0, kind(-0.0, x)) for x in (0.5, inf)]
    root = tl.Branch(tl.Threshold("x", 1.5), leaves, tl.Fallback(), *leaves[0].figures)
    text = tl.to_json(forest := tl.Forest([made.tree_of(root, classes=())]))
    assert key in json.loads(text)["trees"][0]
    [loaded] = tl.from_json(text, types=[kind]).trees
    assert repr(loaded.root.children) == repr(forest.trees[0].root.children)


def test_only_a_forest_with_arrays_needs_version_4(monkeypatch):
    monkeypatch.undo()
    curves = tl.grow_forest(table(), "count", tl.cart_survival(event="flag", min_leaf=2), trees=1)
    small = tl.grow_forest(table(), "kind", tl.cart(max_depth=3), trees=1)
    models = grown("numbers"), grown("numbers").trees[0], curves, small
    assert [json.loads(tl.to_json(x))["version"] for x in models] == [4, 3, 3, 3]
    assert [*map(again, models)] == [*models]


def test_the_text_does_not_depend_on_the_threads():
    one, two = (tl.grow_forest(table(), "kind", trees=9, threads=n) for n in (1, 2))
    assert tl.to_json(one) == tl.to_json(two)


def cells_of(array):
    """An array's numbers, read as docs/storing.md says."""
    data = np.frombuffer(b64decode(array["data"]), "<" + array["cells"])
    cells = np.zeros(np.prod(array["shape"]), float if array["type"] == "float" else np.int64)
    bits = np.frombuffer(b64decode(array.get("filled", "")), np.uint8)
    cells[np.unpackbits(bits, count=len(cells)) == 1 if len(bits) else ...] = data
    return cells.reshape(array["shape"])


def changed(name, field, change):
    """The text of a forest, in whose first tree a function has changed one field's numbers."""
    document = json.loads(tl.to_json(grown(name)))
    tree = document["trees"][0]
    *path, last = field if isinstance(field, tuple) else ("fields", field)
    owner = tree
    for key in path:
        owner = owner[key]
    cells = change(cells_of(old := tree["arrays"][owner[last]]))
    new = {key: old[key] for key in ("type", "values") if key in old}
    new |= {"shape": [*cells.shape], "cells": cells.dtype.str[1:]}
    owner[last] = len(tree["arrays"])
    tree["arrays"].append(new | {"data": b64encode(cells.tobytes()).decode()})
    return json.dumps(document)


def setting(place, value):
    def change(cells):
        cells[place] = value
        return cells

    return change


@pytest.mark.parametrize(
    ("name", "field", "change", "message"),
    [
        ("labels", "children", setting(0, 3), "do not make a tree"),
        ("labels", "children", lambda x: x[::-1], "do not make a tree"),
        ("labels", "weight", lambda x: x[1:], "its weights do not suit"),
        ("labels", "weight", lambda x: x[:, None], "'weight' must be an array of float in 1 dim"),
        ("labels", "weight", setting(2, -1), r"the node at \(1,\) is broken: its weight is -1.0"),
        ("labels", "weight", setting(5, nan), "its weight is nan"),
        ("labels", "tally", setting((9, 1), -2), "not a weight for each class"),
        ("labels", "tally", lambda x: x[:, :2], "not a weight for each class"),
        ("labels", "value", setting(4, 3), "not positions among its 3 values"),
        ("whole labels", "value", setting(4, -1), "its value -1 is not among the classes"),
        ("numbers", "value", setting(4, nan), "its value nan is not among the numbers"),
        ("labels", "feature", setting(0, 7), "no known feature"),
        ("labels", "feature", lambda x: np.where(x == 0, 3, x), "no order"),
        ("labels", "cut", lambda x: x * nan, "no cut, groups or split"),
        ("labels", "missing", setting(1, 0.3), "add up to 1"),
        ("labels", "missing", setting(0, 1), "its root has a share"),
        ("numbers", "groups", setting((0, 0), 7), "not its feature's levels"),
        ("numbers", "groups", setting((0, 1), 2), "not its feature's levels"),
        ("numbers", "groups", lambda x: x[:-1], "no cut, groups or split"),
        ("shrunk", "probabilities", setting((7, 0), nan), "only some of its probabilities"),
        ("shrunk", "probabilities", setting(7, 0.4), "add up to 1"),
        ("effects", ("fields", "tally", "effect", "freedom"), setting(1, -1), "not a value of"),
        ("surrogates", ("surrogates", "branch"), setting(0, 5), "in ascending order"),
        ("surrogates", ("surrogates", "adjusted"), lambda x: x[1:], "differ in length"),
        ("surrogates", ("surrogates", "feature"), setting(0, 9), "surrogates: a split tests no"),
    ],
)
def test_a_damaged_field_is_refused_with_the_reason(name, field, change, message):
    with pytest.raises(tl.DataError, match=f"tree 0: .*{message}"):
        tl.from_json(changed(name, field, change))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x["fields"].pop("risk"), r"it lacks \['risk'\]"),
        (lambda x: x["fields"].update(risk=99), "it has no array 99"),
        (lambda x: x.update(nodes=[]), "is unknown"),
        (lambda x: x["arrays"][1].update(cells="O"), "array 1: there is no array"),
        (lambda x: x["arrays"][1].update(data="AAAA"), "array 1: its data is not"),
        (lambda x: x["arrays"][1].update(data="A?"), "array 1: .*base64"),
        (lambda x: x["arrays"][1].update(shape=[2**40], filled=""), "lacks a bit for each cell"),
        (lambda x: x["arrays"][1].update(shape=[2**40, 0]), "is not a shape"),
    ],
)
def test_a_damaged_array_is_refused_with_the_reason(change, message):
    document = json.loads(tl.to_json(grown("labels")))
    change(document["trees"][0])
    with pytest.raises(tl.DataError, match=message):
        tl.from_json(json.dumps(document))


@pytest.mark.parametrize(("name", "other"), [("labels", "medium"), ("whole labels", 99)])
def test_a_label_that_is_not_among_the_classes_is_refused(name, other):
    document = json.loads(tl.to_json(grown(name)))
    label, document["classes"][2] = document["classes"][2], other
    with pytest.raises(tl.DataError, match=f"its value {label!r} is not among the classes"):
        tl.from_json(json.dumps(document))


def one_cell_changed(chance):
    name = chance.choice([*FITS])
    tree = json.loads(tl.to_json(grown(name)))["trees"][0]
    fields = [(key, x) for key in ("fields", "surrogates") for x in tree.get(key, ())]

    def change(cells):
        odd = [nan, inf, -inf, 0.5, 1e300] * (cells.dtype == float)
        cells.flat[chance.randrange(cells.size)] = chance.choice([*range(-3, 5), 2**40, *odd])
        return cells

    return changed(
        name, chance.choice([(a, b) for a, b in fields if type(tree[a][b]) is int]), change
    )


@pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(2))
def test_arrays_load_only_if_their_nodes_would_and_answer_as_those_do(seed):
    chance, loaded = random.Random(seed), 0
    for _ in range(100):
        try:
            tree = tl.from_json(one_cell_changed(chance)).trees[0]
        except tl.DataError:
            continue
        by_nodes, loaded = again(tree), loaded + 1
        np.testing.assert_array_equal(tl.predict(tree, table()), tl.predict(by_nodes, table()))
    assert 20 < loaded < 80
