"""CART divides the rows as scikit-learn does, and `subsets` as brute force does."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treelib_fp as tl

LIMITS = [
    ({"max_depth": 4}, {"max_depth": 4}),
    ({"max_leaves": 12}, {"max_leaf_nodes": 12}),
    ({"max_depth": 5, "min_leaf": 20.0}, {"max_depth": 5, "min_weight_fraction_leaf": 20 / 2000}),
]


def table(seed, rows=2000):
    """Values that float32 holds, and weights under which no two candidates tie."""
    draw = np.random.default_rng(seed)
    x = draw.permuted(np.tile(np.arange(rows) / 256, (5, 1)), axis=1).T - rows / 512
    weights = draw.random(rows) + 0.5
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 4 + draw.normal(size=rows)
    return x, y, weights * rows / weights.sum()


def assert_same_partition(tree, peer, x):
    pairs = set(zip(tl.apply(tree, x).tolist(), peer.apply(x).tolist(), strict=True))
    assert len(pairs) == len(tl.leaves(tree)) == peer.get_n_leaves() > 8


@pytest.mark.parametrize(("ours", "theirs"), LIMITS)
@pytest.mark.parametrize("impurity", [tl.gini, tl.entropy])
@pytest.mark.parametrize("bounds", [[0], [-1, 0, 1]])
def test_classification_gives_scikit_learns_partition(ours, theirs, impurity, bounds):
    x, y, weights = table(len(bounds))
    y = np.digitize(y, bounds)
    tree = tl.grow(x, y, tl.cart(impurity=impurity, **ours), weights=weights)
    peer = DecisionTreeClassifier(criterion=impurity.__name__, random_state=0, **theirs)
    assert_same_partition(tree, peer.fit(x, y, weights), x)
    np.testing.assert_allclose(tl.predict_proba(tree, x), peer.predict_proba(x), atol=1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs"), [*LIMITS, ({}, {}), ({"min_split": 30}, {"min_samples_split": 30})]
)
def test_regression_gives_scikit_learns_partition(ours, theirs):
    x, y, weights = table(0)
    weights = None if "min_split" in ours else weights
    tree = tl.grow(x, y, tl.cart_regression(**ours), weights=weights)
    peer = DecisionTreeRegressor(random_state=0, **theirs)
    assert_same_partition(tree, peer.fit(x, y, weights), x)
    np.testing.assert_allclose(tl.predict(tree, x), peer.predict(x), atol=1e-12)


@pytest.mark.parametrize(("levels", "classes"), [(12, 4), (14, 2)])
def test_subsets_finds_the_best_of_all_subsets(levels, classes):
    counts = np.random.default_rng(levels).integers(1, 30, (levels, classes))
    rows = [(f"level {i}", label) for i in range(levels) for label in range(classes)]
    root = tl.grow(rows, -1, tl.cart(max_depth=1), weights=counts.ravel()).root
    sides = (each for size in range(1, levels) for each in combinations(counts[1:], size))
    left = np.array([sum(side) for side in sides])
    both = np.stack([left, counts.sum(axis=0) - left])
    after = (both.sum(-1) - (both**2).sum(-1) / both.sum(-1)).sum(axis=0)
    assert sum(each.weight * each.impurity for each in root.children) == pytest.approx(after.min())
