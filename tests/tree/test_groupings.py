"""Splits that are kept as codes answer as the same splits do when they are objects."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve

import treelib_fp as tl

STRATEGIES = [tl.subsets, tl.one_vs_rest, tl.multiway]
POLICIES = [tl.learned_side, tl.own_branch, tl.fractions, tl.surrogates()]


def table(rows, seed, more=0):
    random, sizes = np.random.default_rng(seed), {"few": 4, "some": 20, "many": 300}
    codes = {name: random.integers(size + more, size=rows) for name, size in sizes.items()}
    data = pd.DataFrame({name: [f"{name} {i}" for i in each] for name, each in codes.items()})
    y = sum(np.sin(each) for each in codes.values()) + random.normal(size=rows) / 4
    return data.assign(x=random.normal(size=rows)).mask(random.random((rows, 4)) < 0.1), y


def grown(strategy, policy=tl.learned_side):
    config = tl.cart_regression(split_categorical=strategy, missing=policy, score=tl.gain)
    return tl.grow(*table(2000, 0), evolve(config, max_depth=4, min_leaf=3))


def of_objects(tree):
    return tl.Tree(tree.root, tree.layout)


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
@pytest.mark.parametrize("strategy", STRATEGIES, ids=repr)
def test_rows_with_gaps_and_new_levels_go_the_same_way(strategy, policy):
    tree, (new, _) = grown(strategy, policy), table(300, 1, more=2)
    assert tree.flat.splits.grouped.any()
    assert not of_objects(tree).flat.splits.grouped.any()
    assert np.array_equal(tl.predict(tree, new), tl.predict(of_objects(tree), new))
    assert tl.importances(tree) == pytest.approx(tl.importances(of_objects(tree)))
    assert tree.packed() == tree


@pytest.mark.parametrize("strategy", STRATEGIES, ids=repr)
def test_a_layout_may_list_the_levels_in_another_order(strategy):
    tree, (new, _) = grown(strategy), table(300, 1, more=2)
    features = tuple(evolve(each, levels=each.levels[::-1]) for each in tree.layout.features)
    reordered = evolve(tree, layout=evolve(tree.layout, features=features))
    assert np.array_equal(tl.predict(reordered, new), tl.predict(tree, new))


def test_no_split_of_a_category_is_made_until_it_is_asked_for():
    flat = grown(tl.subsets).flat
    assert {flat.names[at] for at in flat.splits.features[flat.splits.grouped]} >= {"many", "some"}
    assert not any(isinstance(each, tl.Subset) for each in flat.splits.others)


@pytest.mark.parametrize("levels", [("low", "mid", "high"), (30.0, 10.0, 20.0), (3, 1, 2)])
def test_a_threshold_on_an_ordinal_is_kept_as_a_position_and_given_back_as_a_level(levels):
    rows = {"size": pd.Categorical(levels * 2, levels, ordered=True)}
    tree = tl.grow(rows, ["a", "a", "b"] * 2, tl.cart())
    for each in tree, tl.from_json(tl.to_json(tree)), evolve(tree, root=tree.root):
        assert each.flat.splits.cuts[0] == 1
        assert each.root.split == tl.Threshold("size", levels[1])
        assert tl.predict(each, {"size": levels[::-1]}).tolist() == ["b", "a", "a"]


@pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")
@pytest.mark.parametrize("levels", [2, 256, 300])
def test_each_child_of_a_wide_split_gets_its_rows(levels):
    data, y = {"code": [f"c{i}" for i in range(levels)] * 2}, np.tile(np.arange(levels) * 1.0, 2)
    tree = tl.grow(data, y, tl.cart_regression(split_categorical=tl.multiway, score=tl.gain))
    assert np.array_equal(tl.predict(tree, data), y)
    assert tl.from_json(tl.to_json(tree)) == tree
