from itertools import product

import attrs
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treelib_fp as tl
from tests.parts.tables import labelled, mixed, numeric

DIRECTIONS = {"a": 1, "b": -1}
AXES = {"a": [None, *range(12)], "b": [None, *range(17)], "kind": [None, "new", *"wxyz"]}
GRID = dict(zip(AXES, map(list, zip(*product(*AXES.values()), strict=True)), strict=True))


def worst_step(tree):
    """The largest move in a forbidden direction, over every combination of the other values."""
    answers = tl.predict_proba(tree, GRID)[:, 1] if tree.classes else tl.predict(tree, GRID)
    cube = answers.reshape([len(values) for values in AXES.values()])
    return max(-np.diff(cube[1:], axis=0).min(), np.diff(cube[:, 1:], axis=1).max())


CHANGES = {
    "plain": {},
    "own branch": {"missing": tl.own_branch, "split_categorical": tl.multiway},
    "fractions": {"missing": tl.fractions, "max_depth": 5},
    "surrogates": {"missing": tl.surrogates()},
    "pruned": {"prune": tl.cost_complexity(cp=0.005)},
    "shrunk": {"prune": tl.shrink(strength=5)},
    "binned": {"bins": 8},
    "best first": {"max_leaves": 12},
    "without the veto": {"score": tl.gain},
}


@pytest.mark.parametrize("classifies", [False, True])
@pytest.mark.parametrize("name", CHANGES)
def test_the_order_holds_over_the_whole_tree_whatever_is_changed_later(name, classifies):
    data, y = mixed()
    y, free = (y > 0, tl.cart()) if classifies else (y, tl.cart_regression())
    tree = tl.grow(data, y, attrs.evolve(tl.monotone(free, DIRECTIONS), **CHANGES[name]))
    assert worst_step(tree) <= 1e-14
    assert worst_step(tl.grow(data, y, attrs.evolve(free, **CHANGES[name]))) > 0.1
    assert tl.importances(tree)["a"] > 0


@pytest.mark.parametrize(
    "config",
    [
        tl.cart(statistic=tl.medians(), impurity=tl.absolute_error, max_depth=5),
        tl.cart(statistic=tl.rates(), impurity=tl.poisson_deviance, max_depth=5),
    ],
)
def test_the_order_holds_for_other_statistics(config):
    data, y = mixed()
    assert worst_step(tl.grow(data, np.exp(y / 2), tl.monotone(config, DIRECTIONS))) <= 0


def test_the_order_holds_when_subtrees_are_raised_or_cut_afterwards():
    data, y = mixed(200, seed=1)
    assert worst_step(tl.grow(data, y > 0, tl.monotone(tl.c45(), DIRECTIONS))) <= 1e-14
    tree = tl.grow(data, y, tl.monotone(tl.cart_regression(), DIRECTIONS))
    assert worst_step(tl.prune(tree, tl.cost_complexity(cp=0.01))) <= 0


def test_a_monotone_regression_is_scikit_learns_and_risks_its_clipped_errors():
    x, y = numeric(400)
    config = tl.monotone(tl.cart_regression(max_depth=5, min_leaf=5), {0: 1, 1: -1, 2: 0})
    peer = DecisionTreeRegressor(max_depth=5, min_samples_leaf=5, monotonic_cst=[1, -1, 0])
    tree = tl.grow(x, y, config)
    np.testing.assert_allclose(tl.predict(tree, x), peer.fit(x, y).predict(x))
    assert any(leaf.value != leaf.tally.mean for leaf in tl.leaves(tree))
    errors = tl.predict(tree, x) - y
    assert sum(leaf.risk for leaf in tl.leaves(tree)) == pytest.approx(errors @ errors)


def test_monotone_probabilities_are_scikit_learns():
    x, y = labelled(rows=600)
    weights = np.random.default_rng(0).uniform(1, 2, len(y))
    tree = tl.grow(x, y, tl.monotone(tl.cart(max_depth=3), {0: 1}), weights=weights)
    peer = DecisionTreeClassifier(max_depth=3, monotonic_cst=[1, 0, 0]).fit(x, y, weights)
    np.testing.assert_allclose(tl.predict_proba(tree, x), peer.predict_proba(x), atol=1e-12)
    assert (tl.predict(tree, x) == peer.predict(x)).all()
    assert any(leaf.probabilities for leaf in tl.leaves(tree))


@pytest.mark.parametrize("apart", [-9, 9])
def test_missing_values_are_in_no_order(apart):
    data = {"x": [0, 1, None] * 5, "y": [0, 1, apart] * 5}
    tree = tl.grow(data, "y", tl.monotone(tl.cart_regression(), {"x": 1}))
    assert tl.predict(tree, data).tolist() == data["y"]


def test_an_ordinal_can_be_monotone():
    data, sizes = {"size": [*"SMLX"], "y": [0, 3, 1, 6]}, {"size": [*"SMLX"]}
    tree = tl.grow(data, "y", tl.monotone(tl.cart_regression(), {"size": 1}), ordered=sizes)
    assert tl.predict(tree, data).tolist() == [0, 2, 2, 6]


def test_a_single_class_is_in_order():
    assert tl.grow({"x": [1, 2]}, ["a", "a"], tl.monotone(tl.cart(), {"x": 1})).root.value == "a"


def test_what_has_no_order_is_refused():
    with pytest.raises(tl.DataError, match="two classes"):
        tl.grow(*labelled(3), tl.monotone(tl.cart(), {0: 1}))
    config = tl.monotone(tl.cart_regression(split_numeric=tl.multiway), {"x": 1})
    with pytest.raises(tl.PartError, match="only a Threshold"):
        tl.grow({"x": [1, 2, 3]}, [1, 3, 2], config)


@pytest.mark.parametrize(("positive", "sign"), [("bad", -1), ("good", 1), (None, 1)])
def test_the_directions_are_those_of_the_positive_class(positive, sign):
    data, y = mixed()
    labels = np.where(y > 0, "good", "bad")
    signs = {name: sign * each for name, each in DIRECTIONS.items()}
    tree = tl.grow(data, labels, tl.monotone(tl.cart(), signs, positive=positive))
    assert tree == tl.grow(data, labels, tl.monotone(tl.cart(), DIRECTIONS))
    assert worst_step(tree) <= 1e-14


def test_the_positive_class_must_be_one_of_the_classes():
    with pytest.raises(tl.DataError, match="names 'Bad', but the classes are 'bad', 'good'"):
        tl.grow({"x": [1, 2]}, ["bad", "good"], tl.monotone(tl.cart(), {"x": 1}, positive="Bad"))
    with pytest.raises(ValueError, match="regression"):
        tl.monotone(tl.cart_regression(), {"x": 1}, positive="bad")


@pytest.mark.parametrize("seed", range(3))
def test_under_surrogates_a_leaf_stores_the_rows_that_reach_it(seed):
    random = np.random.default_rng(seed)
    a = random.normal(size=200)
    b = a + 0.3 * random.normal(size=200)
    data = {"a": a, "b": np.where(random.random(200) < 0.4, np.nan, b), "c": b + a**2}
    config = tl.monotone(tl.cart_regression(missing=tl.surrogates(), min_leaf=5), {"a": 1})
    tree = tl.grow(data, np.sin(3 * b), config)
    assert np.bincount(tl.apply(tree, data)).tolist() == [leaf.weight for leaf in tl.leaves(tree)]
    branches = [node for _, node in tl.walk(tree) if node.children]
    stand_ins = {x.split.feature for node in branches for x in node.fallback.surrogates}
    assert stand_ins - {"b"} == {"c"}
