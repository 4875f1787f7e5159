"""Small tables on which trees are known to go wrong."""

import copy
import enum
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import treelib_fp as tl
from treelib_fp.testing import assert_same_tree

XOR = {"same": [7] * 4, "p": [0, 0, 1, 1], "q": [0, 1, 0, 1], "y": [*"abba"]}
Light = enum.Enum("Light", ["RED", "GREEN"])


def classified(x, y, **changes):
    return tl.grow({"x": x, "y": y}, "y", tl.cart(**changes))


def regressed(x, y, **changes):
    return tl.grow({"x": x, "y": y}, "y", tl.cart_regression(**changes))


@pytest.mark.parametrize(
    "x",
    [
        [1e-9, 2e-9, 3e-9, 4e-9],
        [1_700_000_000 + step for step in range(4)],
        [2**60 + step for step in range(4)],
        2**60 + np.arange(4),
        [1.2e308, 1.2e308, 1.6e308, 1.6e308],
        [-1.6e308, -1.6e308, 1.6e308, 1.6e308],
        [1.0, 1.0, 1 + 2**-52, 1 + 2**-52],
        np.float32([0.15, 0.15, *[np.nextafter(np.float32(0.15), 1)] * 2]),
    ],
)
def test_a_feature_of_any_scale_offset_and_range_gets_a_finite_cut(x):
    tree = classified(x, [*"aabb"])
    assert len(tl.leaves(tree)) == 2
    assert math.isfinite(tree.root.split.value)
    assert tl.predict(tree, {"x": x}).tolist() == [*"aabb"]
    assert tl.predict_one(tree, {"x": tree.root.split.value}) == "a"


def test_the_scale_of_a_target():
    tree = regressed([1, 2, 3, 4], [0, 0, 1e-9, 1e-9])
    assert [leaf.value for leaf in tl.leaves(tree)] == [0, 1e-9]


def test_the_offset_of_a_target():
    tree = regressed([1, 2, 3, 4, 5, 6], 1e9 + np.array([0, 0, 0, 0, 1, 1]))
    assert tree.root.split == tl.Threshold("x", 4.5)
    assert tree.root.impurity == pytest.approx(2 / 9, abs=1e-12)


def test_targets_near_zero_beside_targets_near_a_billion():
    tree = regressed([1, 2, 3, 4], [0, 2, 1e9, 1e9 + 4], max_depth=1)
    assert [leaf.impurity for leaf in tl.leaves(tree)] == [1, 4]


def test_a_constant_target():
    root = regressed(np.arange(1000) / 3, [123.456] * 1000).root
    assert (root.children, root.value, root.impurity) == ((), 123.456, 0)


@pytest.mark.parametrize("seed", range(3))
def test_of_two_equal_columns_the_first_wins_in_any_row_order(seed):
    rows = [{"z": i % 7, "a": i % 7, "y": i * i % 3} for i in range(30)]
    tree = tl.grow(rows, "y", tl.cart())
    assert {node.split.feature for _, node in tl.walk(tree) if node.children} == {"z"}
    assert tl.grow(list(np.random.default_rng(seed).permutation(rows)), "y", tl.cart()) == tree


def test_of_two_equal_cuts_the_lower_wins():
    assert classified([1, 2, 3, 4], [*"abba"]).root.split == tl.Threshold("x", 1.5)


def test_a_weight_of_seven_is_seven_copies_under_limits():
    rows = [{"x": x, "y": y} for x, y in enumerate("abbbaaab")]
    config = tl.cart(min_leaf=3, min_split=8)
    weighted = tl.grow(rows, "y", config, weights=[7, *[1] * 7], counts=True)
    assert weighted.root.split == tl.Threshold("x", 0.5)
    assert weighted == tl.grow([rows[0]] * 6 + rows, "y", config)


@pytest.mark.parametrize(("config", "leaves"), [(tl.cart(), 4), (tl.id3(), 1)])
def test_no_gain_at_the_root(config, leaves):
    assert len(tl.leaves(tl.grow(XOR, "y", config))) == leaves


def test_contradicting_rows():
    root = classified([1, 1, 1], [*"abb"]).root
    assert (root.children, root.value, root.shares) == ((), "b", (1 / 3, 2 / 3))


def test_a_tied_vote_goes_to_the_earliest_class():
    data = {"x": [1, 1, 1], "y": [*"bba"]}
    assert tl.grow(data, "y", tl.cart(), weights=[0.1, 0.2, 0.3]).root.value == "a"


def test_two_limits():
    tree = tl.grow(tl.datasets.penguins(), "species", tl.cart(max_depth=2, max_leaves=10))
    assert tl.depth(tree) == 2


def test_max_leaves_makes_the_split_of_most_weight_times_score_first():
    tree = regressed(range(8), [0, 0, 0, 3, 3, 3, 100, 104], max_leaves=3)
    assert [leaf.value for leaf in tl.leaves(tree)] == [0, 3, 102]


@pytest.mark.parametrize(("least", "leaves"), [(0.5, 2), (0.5 + 1e-6, 1)])
def test_min_gain_is_reached_by_an_equal_score(least, leaves):
    assert len(tl.leaves(classified([1, 2, 3, 4], [*"aabb"], min_gain=least))) == leaves


def test_min_leaf_asks_two_children_of_a_wide_split():
    changes = {"split_categorical": tl.multiway, "min_leaf": 2}
    assert len(tl.leaves(classified([*"ppqqr"], [*"aabbc"], **changes))) == 3
    assert len(tl.leaves(classified([*"pppqr"], [*"aaabc"], **changes))) == 1


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([False, True], [False, True]),
        (pd.array([1, 2], "Int64"), [1, 2]),
        (pd.array([False, True], "boolean"), [False, True]),
        (list(Light), list(Light)),
    ],
)
def test_leaves_hold_labels_of_the_type_that_went_in(labels, expected):
    tree = tl.grow(pd.DataFrame({"x": [1, 2], "y": labels}), "y", tl.cart())
    assert [repr(leaf.value) for leaf in tl.leaves(tree)] == list(map(repr, expected))


def test_values_that_compare_equal():
    for mixed in [True, 1], [1, "1"]:
        with pytest.raises(tl.DataError, match="'x'"):
            classified(mixed, [*"ab"])
    assert not classified([1, 1.0], [*"ab"]).root.children


@pytest.mark.parametrize("names", [(2, 0, 1), ("a b", "c.d", "\"e\" 'f'")])
def test_any_column_names(names):
    frame = pd.DataFrame([[0, 1, "a"], [0, 2, "b"]], columns=names)
    tree = tl.grow(frame, names[2], tl.cart())
    assert tree.root.split == tl.Threshold(names[1], 1.5)
    assert tl.predict(tree, frame).tolist() == [*"ab"]


def test_missing_against_present():
    tree = classified([1, 2, None, None], [*"aabb"])
    assert tree.root.split == tl.IsMissing("x")
    assert "is missing" in str(tree)
    assert "inf" not in str(tree)


def test_a_table_without_features_is_a_leaf():
    assert tl.grow({"y": [*"abb"]}, "y", tl.cart()).root.value == "b"


def test_nodes_are_equal_only_if_their_labels_have_one_type():
    assert tl.Leaf(True, 1.0, 0.0, (1.0,)) != tl.Leaf(1, 1.0, 0.0, (1.0,))
    tree = tl.grow(tl.datasets.penguins(), "species", tl.cart())
    assert pickle.loads(pickle.dumps(tree)) == tree


def test_siblings_of_one_class_are_kept():
    tree = classified([1, 1, 1, 2, 2], [*"aabaa"])
    assert [(leaf.value, leaf.shares[0]) for leaf in tl.leaves(tree)] == [("a", 2 / 3), ("a", 1)]


@pytest.mark.parametrize(("weights", "cut"), [([1, 1, 5], 2.5), ([5, 5, 1], 1.5)])
def test_the_weighted_median(weights, cut):
    config = tl.cart(statistic=tl.medians(), impurity=tl.absolute_error, max_depth=1)
    tree = tl.grow({"x": [1, 2, 3], "y": [0, 10, 30]}, "y", config, weights=weights)
    assert tree.root.split.value == cut


def test_a_tree_of_depth_5000():
    data = {"x": np.arange(1, 5001) / 2, "y": np.arange(5000) % 2}
    tree = tl.grow(data, "y", tl.cart())
    assert tl.depth(tree) == 4999
    assert (tl.predict(tree, data) == data["y"]).all()
    for again in (
        pickle.loads(pickle.dumps(tree)),
        copy.deepcopy(tree),
        tl.from_json(tl.to_json(tree)),
    ):
        assert again == tree
        assert hash(again) == hash(tree)
    assert_same_tree(tree, again)
    assert len(tl.rules(tree)) == 5000
    assert tl.to_sql(tree, dialect="sqlite").count("THEN") >= 4999
    assert all(export(tree) for export in (repr, str, tl.to_dot))


def test_no_path_is_made_until_a_part_reads_it(monkeypatch):
    """They would take time and memory by the square of a tree's depth."""

    def shallower(candidate):
        return tl.gain(candidate) / (1 + candidate.node.depth)

    def choose(node, winners):
        return winners[0] if node.depth < 20 else None

    monkeypatch.setattr("treelib_fp.engine.level._paths", None)
    assert tl.depth(classified(range(30), [*"ab"] * 15, score=shallower, choose=choose)) == 20
