"""Searching only some columns, or only one cut of each, gives the tree of the plain parts."""

from collections import Counter

import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.engine import parts
from tests.engine.trials import noisy_table
from treelib_fp.testing import assert_same_tree


@pytest.mark.parametrize("bins", [None, 30, 300])
@pytest.mark.parametrize("missing", [tl.learned_side, tl.fractions, tl.surrogates()])
@pytest.mark.parametrize("strategy", [tl.thresholds, tl.random_thresholds()])
def test_on_a_table_that_is_large_enough_to_count(bins, missing, strategy):
    sample, choose = noisy_table(3, True, 1200), tl.random_features(2)
    config = tl.cart(max_depth=4, bins=bins, missing=missing, choose=choose, split_numeric=strategy)
    plain = evolve(config, choose=parts.wrapped(choose), split_numeric=parts.wrapped(strategy))
    trees = [tl.grow(sample.data, "y", each, **sample.reading) for each in (config, plain)]
    assert tl.depth(trees[0]) == 4
    assert_same_tree(*trees)


def test_a_random_threshold_is_even_over_the_range_and_not_over_the_rows():
    data = {"x": [0, 1, 2, 3, 100], "y": [0, 1, 2, 3, 4.5]}
    configs = (
        tl.cart_regression(max_depth=1, split_numeric=tl.random_thresholds(seed=seed))
        for seed in range(200)
    )
    cuts = [tl.grow(data, "y", config).root.split.value for config in configs]
    assert np.histogram(cuts, bins=4, range=(0, 100))[0].min() > 35


def test_a_random_subset_is_any_division_of_the_levels_whatever_the_target():
    def divisions(y):
        config = tl.cart_regression(max_depth=1, split_categorical=tl.random_subsets())
        forest = tl.grow_forest({"x": [*"abcd"]}, y, config, trees=350, sample=None)
        splits = [tree.root.split for tree in forest.trees]
        return Counter(x.values if "a" in x.values else x.others for x in splits)

    found = divisions([0, 1, 3, 9.5])
    assert len(found) == 7
    assert min(found.values()) > 30
    assert divisions([9.5, 0, 3, 1]) == found


@pytest.mark.parametrize("statistic", [tl.moments(), tl.medians()])
@pytest.mark.parametrize("missing", [tl.learned_side, tl.fractions, tl.surrogates()])
def test_random_subsets_in_batches_are_those_of_plain_calls(statistic, missing):
    random, strategy = np.random.default_rng(0), tl.random_subsets(seed=2)
    data = {
        size: random.choice([None, *map(chr, range(97, 97 + size))], 200) for size in (2, 5, 20)
    }
    impurity = tl.variance if statistic == tl.moments() else tl.absolute_error
    config = tl.cart_regression(statistic=statistic, impurity=impurity, missing=missing)
    y = random.normal(size=200)
    trees = [
        tl.grow(data, y, evolve(config, max_depth=4, split_categorical=each))
        for each in (strategy, lambda column: list(strategy(column)))
    ]
    assert tl.depth(trees[0]) == 4
    assert_same_tree(*trees)


@pytest.mark.filterwarnings("ignore:this data probably")
@pytest.mark.parametrize("choose", [tl.best, tl.random_features(2)])
def test_a_surrogate_cuts_between_bins(choose):
    x = np.arange(100.0)
    config = tl.cart(max_depth=1, bins=4, missing=tl.surrogates(), choose=choose)
    root = tl.grow({"x": x, "twin": x}, (x >= 50) & (x != 77), config).root
    assert root.fallback.surrogates[0].split.value == root.split.value == 49.5


def round_numbers(column):
    return [tl.Threshold(column.name, cut / 10) for cut in range(-20, 20)]


@pytest.mark.parametrize("strategy", [tl.random_thresholds(), round_numbers])
@pytest.mark.parametrize("choose", [tl.best, tl.random_features(2)])
def test_min_leaf_holds_under_bins(strategy, choose):
    x = np.random.default_rng(0).normal(size=(3000, 3))
    config = tl.cart_regression(bins=8, min_leaf=10, split_numeric=strategy, choose=choose)
    weights = [leaf.weight for leaf in tl.leaves(tl.grow(x, x.sum(axis=1), config))]
    assert len(weights) > 30
    assert min(weights) >= 10


def test_a_random_threshold_cuts_between_bins():
    x = np.arange(100.0)
    for seed in range(20):
        config = tl.cart_regression(bins=4, split_numeric=tl.random_thresholds(seed=seed))
        assert [x.weight for x in tl.leaves(tl.grow({"x": x}, np.sin(x), config))] == [25] * 4


def test_a_tree_is_the_same_to_the_bit_alone_or_beside_others():
    draw = np.random.default_rng(0)
    x, y, weights = draw.normal(size=(200, 3)), draw.integers(10, size=200), draw.random(200) + 1
    x[::5, 0], config = np.nan, tl.cart(missing=tl.fractions, max_depth=4)
    alone, together = (
        tl.grow_forest(x, y, config, weights=weights, trees=4, threads=n) for n in (4, 1)
    )
    assert alone == together


class Middle(tl.OneCut):
    def shares(self, keys, features):
        return np.full(len(keys), 0.5)


def test_a_one_cut_of_a_users_own():
    data, config = {"x": [0, 1, 2, 3, 100], "y": [*"ababb"]}, tl.cart(split_numeric=Middle())
    tree = tl.grow(data, "y", config)
    assert (tree.root.split.value, tree.root.children[0].split.value) == (50, 1.5)
    assert_same_tree(tree, tl.spec.grow(data, "y", config))


@pytest.mark.parametrize("choose", [tl.best, tl.random_features(2)], ids=["all", "some"])
def test_one_cut_of_dates_and_infinite_numbers_is_at_one_of_their_values(choose):
    random = np.random.default_rng(0)
    days, x, y = random.integers(40, size=(3, 120))
    data = {"day": np.datetime64("2020-01-01") + days, "x": np.where(x < 3, np.inf, x), "y": y / 2}
    data["day"][::7], data["n"] = "NaT", random.normal(size=120)
    config = tl.cart_regression(split_numeric=tl.random_thresholds(), choose=choose, max_depth=5)
    tree = tl.grow(data, "y", config)
    assert min(tl.importances(tree).values()) > 0
    assert_same_tree(tree, tl.spec.grow(data, "y", config))
