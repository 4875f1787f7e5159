import pickle
from collections import namedtuple
from datetime import date, datetime
from itertools import product

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from tests.pruning.cases import CONFIGS, deep, grown, noisy, paths
from treelib_fp.testing import assert_same_tree

DAYS = tl.datasets.play_tennis()
ID3 = tl.id3()
PLAY = tl.grow(DAYS, "play", ID3)
WINDY = tl.Subset("windy", [True])


def branches(tree):
    return [path for path, node in tl.walk(tree) if node.children]


def assert_shared(edited, tree, path):
    for depth, step in enumerate(path):
        new, old = (tl.node_at(each, path[:depth]) for each in (edited, tree))
        assert new.figures == old.figures
        assert all(new.children[i] is child for i, child in enumerate(old.children) if i != step)


@settings(max_examples=25)
@given(grown(), st.data())
def test_an_edit_leaves_the_original_as_it_was_and_shares_the_rest(case, data):
    records, config, tree = case
    before, path = pickle.dumps(tree), data.draw(st.sampled_from(branches(tree) or [()]))
    node, cut = tl.node_at(tree, path), tl.cut(tree, path)
    assert tl.node_at(cut, path) == tl.Leaf(*node.figures)
    assert_shared(cut, tree, path)
    if node.children:
        assert_shared(tl.force_split(cut, path, node.split, records, "y", config), cut, path)
    tl.refit(tree, records[:5], "y", config), tl.merge_alike(tree), tl.prune(tree, tl.shrink())
    assert pickle.loads(before) == tree


@pytest.mark.parametrize(
    "config",
    [
        *(config for name, config in CONFIGS.items() if name != "surrogates"),
        tl.cart(max_depth=4),
        tl.cart(max_leaves=9),
        tl.cart(prune=tl.in_turn(tl.shrink(), tl.cost_complexity(cp=0.02))),
        tl.cart_regression(prune=tl.cost_complexity(cp=0.01, loss=tl.squared_loss)),
    ],
)
def test_forcing_the_split_that_was_there_gives_the_same_tree(config):
    records = noisy(100, config)
    tree = tl.grow(records, "y", config)
    for path in branches(tree)[:3]:
        split = tl.node_at(tree, path).split
        assert_same_tree(
            tl.force_split(tl.cut(tree, path), path, split, records, "y", config), tree
        )


def test_below_a_branch_that_shares_rows_out_a_child_needs_a_whole_row():
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 2))
    y = x.sum(axis=1) + random.normal(size=60)
    x[random.random(x.shape) < 0.3] = np.nan
    config = tl.cart_regression(missing=tl.fractions)
    tree = tl.grow(x, y, config)
    for path in branches(tree)[:12]:
        split = tl.node_at(tree, path).split
        assert_same_tree(tl.force_split(tree, path, split, x, y, config), tree)
        ranking = tl.rank_splits(x, y, config, path=path, tree=tree)
        assert ranking[0].split == split
        assert min(min(each.weights) for each in ranking) >= 1 - 1e-9


def test_a_forced_split_is_kept_as_given_whatever_the_limits():
    records, config = noisy(60), tl.cart(max_depth=1, min_leaf=20, prune=tl.cost_complexity(0.2))
    split = tl.Threshold("b", 1.2345)
    tree = tl.force_split(tl.grow(records, "y", config), (), split, records, "y", config)
    assert (tree.root.split, tl.depth(tree)) == (split, 1)
    assert 0 < tree.root.children[1].weight < 20


def test_class_weights_are_not_silently_dropped():
    config = tl.id3(statistic=tl.class_counts(weights="balanced"))
    with pytest.raises(tl.DataError, match=r"these have 14 and \(5.0, 9.0\)"):
        tl.force_split(tl.grow(DAYS, "play", config), (), WINDY, DAYS, "play", tl.id3())


def test_edits_keep_a_monotone_constraint():
    config = tl.monotone(tl.cart_regression(prune=tl.shrink(1)), {"a": 1})
    records, others = noisy(150, config), noisy(30, config, seed=1)
    tree = tl.grow(records, "y", config)
    forced = tl.force_split(tree, (0,), tl.Threshold("b", 0), records, "y", config)
    for edited, b in product((forced, tl.refit(tree, others, "y", config)), (-1, 0, 1)):
        line = [{"a": a, "b": b, "c": "p"} for a in np.linspace(-3, 3, 61)]
        assert (np.diff(tl.predict(edited, line)) >= 0).all()


def force(split, path=(), data=DAYS, config=ID3):
    return tl.force_split(PLAY, path, split, data, "play", config)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tl.cut(PLAY, (0, 0)), IndexError, r"no node at \(0, 0\)"),
        (lambda: tl.cut(PLAY, 1), TypeError, "a path is a tuple"),
        (lambda: tl.refit(PLAY, DAYS, "play"), TypeError, "config"),
        (lambda: force("windy"), TypeError, "split must be"),
        (lambda: force(tl.Subset("wind", [True])), tl.DataError, "'wind' is not one of"),
        (lambda: force(tl.Subset("outlook", ["foggy"])), tl.DataError, "foggy"),
        (lambda: force(tl.Threshold("outlook", 3)), tl.DataError, "outlook"),
        (lambda: force(tl.Subset("outlook", ["sunny"]), (0,)), tl.DataError, "every child"),
        (lambda: force(WINDY, data=DAYS[:9]), tl.DataError, "weight 14 and .* these have 9"),
        (lambda: force(WINDY, config=tl.cart()), ValueError, "by gini, and the tree by entropy"),
        (lambda: force(WINDY, config=tl.cart_regression()), ValueError, "predicts classes"),
    ],
)
def test_a_mistake_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@settings(max_examples=25)
@given(grown())
def test_refitting_to_the_same_rows_changes_nothing(case):
    records, config, tree = case
    assert_same_tree(tl.refit(tree, records, "y", config), tree)


def test_refitting_shrinks_again_if_the_config_does():
    tree = tl.grow(DAYS, "play", config := tl.id3(prune=tl.shrink()))
    assert tl.refit(tree, DAYS, "play", config) == tree
    assert tl.refit(tree, DAYS, "play", ID3) == PLAY


def test_a_refitted_leaf_has_the_mean_of_its_new_rows_or_else_its_parents():
    config = tl.cart_regression(max_depth=4)
    tree, records = tl.grow(noisy(100, config), "y", config), noisy(20, config, seed=1)
    refitted, y = (
        tl.refit(tree, records, "y", config),
        np.array([record["y"] for record in records]),
    )
    assert paths(refitted) == paths(tree)
    for number, leaf in enumerate(tl.leaves(refitted)):
        own = y[tl.apply(tree, records) == number]
        assert leaf.weight == len(own)
        assert not len(own) or leaf.value == pytest.approx(own.mean())
    empty = [path for path, node in tl.walk(refitted) if not node.weight]
    assert empty
    assert all(tl.node_at(refitted, p).value == tl.node_at(refitted, p[:-1]).value for p in empty)
    assert np.isfinite(tl.predict(tl.prune(refitted, tl.shrink()), records)).all()


def test_refitting_learns_new_levels_and_may_change_the_impurity():
    foggy = {**DAYS[0], "outlook": "foggy"}
    tree = tl.refit(PLAY, [*DAYS, foggy], "play", tl.cart())
    assert (tl.predict_one(PLAY, foggy), tl.predict_one(tree, foggy)) == ("yes", "no")
    assert tree.root.impurity == pytest.approx(0.48)


Arms = namedtuple("Arms", "treated controls treated_sum control_sum")


class Uplift(tl.Statistic):
    columns = ("treated",)

    def numbers(self, outcome, rows):
        treated = rows["treated"]
        return treated, 1 - treated, treated * outcome, (1 - treated) * outcome

    def tally(self, totals):
        return Arms(*totals.sums)

    def value(self, arms):
        return arms.treated_sum / arms.treated - arms.control_sum / arms.controls

    def risk(self, arms):
        return arms.treated + arms.controls


def test_a_refitted_leaf_without_controls_answers_as_its_parent():
    config = tl.cart(statistic=Uplift(), impurity=lambda arms: 0)
    data = {"x": [1, 1, 2, 2], "treated": [1, 0, 1, 0], "y": [5, 1, 9, 1]}
    tree = tl.grow(data, "y", config)
    root = tl.refit(tree, {name: cells[:3] for name, cells in data.items()}, "y", config).root
    assert [node.value for node in (root, *root.children)] == [6, 4, 6]
    assert root.children[1].tally == Arms(1, 0, 9, 0)
    with pytest.raises(tl.PartError):
        tl.refit(tree, {name: cells[::2] for name, cells in data.items()}, "y", config)


@pytest.mark.parametrize("weights", [None, {"no": 3}])
def test_leaves_merge_under_costs(weights):
    config = tl.id3(max_depth=1, statistic=tl.class_counts(weights=weights))
    config = tl.with_costs(config, {("yes", "no"): 1.25})
    merged = tl.merge_alike(tl.grow(DAYS, "play", config))
    assert isinstance(merged.root.split, tl.Subset)
    assert_same_tree(merged, tl.refit(merged, DAYS, "play", config))


def test_merged_leaves_of_several_targets_have_the_figures_of_their_rows():
    data = {"x": list("ppqqrr"), "y": [0, 2, 1, 1, 8, 9], "z": [4, 6, 3, 7, 1, 1]}
    config, weights = tl.cart_regression(split_categorical=tl.multiway), [0.5] * 6
    merged = tl.merge_alike(tl.grow(data, ["y", "z"], config, weights=weights))
    assert merged.root.children[0].observations == 4
    assert_same_tree(merged, tl.refit(merged, data, ["y", "z"], config, weights=weights))


@pytest.mark.parametrize("weight", [1, 1 / 2000])
def test_a_share_below_a_forced_split_is_of_the_whole_tree(weight):
    records, config = noisy(200), tl.cart(min_leaf=0.05)
    reading = {"weights": [weight] * 200}
    tree = tl.grow(records, "y", config, **reading)
    assert_same_tree(
        tl.force_split(tree, (), tree.root.split, records, "y", config, **reading), tree
    )


def test_alike_leaves_are_kept_until_they_are_merged():
    rows = [(1, "a")] * 3 + [(2, "a"), (2, "a"), (2, "b")]
    tree = tl.grow(rows, -1, tl.cart())
    assert len(tl.leaves(tree)) == 2
    assert tl.merge_alike(tree).root == tl.Leaf(*tree.root.figures)
    assert tl.merge_alike(tree, alike=lambda a, b: a.shares == b.shares).root is tree.root


@settings(max_examples=30)
@given(grown(60, max_depth=3, missing=tl.own_branch), st.booleans())
def test_merging_keeps_every_prediction_and_is_idempotent(case, shrunk):
    records, config, tree = case
    tree = tl.prune(tree, tl.shrink()) if shrunk else tree
    merged, rows = tl.merge_alike(tree), records + noisy(30, config, seed=1)
    assert tl.predict(merged, rows).tolist() == pytest.approx(tl.predict(tree, rows).tolist())
    assert tl.merge_alike(merged).root is merged.root


@pytest.mark.parametrize("missing", [tl.own_branch, tl.fractions])
@pytest.mark.parametrize("preset", [tl.cart, tl.cart_regression])
def test_two_groups_of_levels_become_a_subset_with_the_figures_of_their_rows(preset, missing):
    groups = {"p": [1, 1, 0], "q": [0, 0, 0, 1], "r": [1, 1, 1], None: [0, 1, 1]}
    rows = [(level, y) for level, ys in groups.items() for y in ys]
    config = preset(split_categorical=tl.multiway, missing=missing)
    tree = tl.grow(rows, -1, config)
    merged = tl.merge_alike(tree, alike=lambda a, b: (a.value > 0.5) == (b.value > 0.5))
    assert merged.root.split == tl.Subset(0, ["p", "r"], ["q"])
    assert_same_tree(merged, tl.refit(merged, rows, -1, config))
    assert tl.predict_one(merged, ("new",)) == tree.root.value


def test_merged_leaves_are_measured_with_the_trees_own_impurity():
    config = evolve(tl.id3(max_depth=1), impurity=lambda counts: 2 * tl.gini(counts))
    tree = tl.grow(DAYS, "play", config)
    with pytest.raises(TypeError, match="pass it as impurity="):
        tl.merge_alike(tree)
    with pytest.raises(ValueError, match="not grown with the impurity gini"):
        tl.merge_alike(tree, impurity=tl.gini)
    merged = tl.merge_alike(tree, impurity=config.impurity)
    assert merged.root.children[0].impurity == pytest.approx(2 * tl.gini([2, 7]))


def test_depth_is_no_limit():
    data, tree = deep()
    path = (1,) * 1490
    assert tl.depth(cut := tl.cut(tree, path)) == 1490
    assert tl.force_split(cut, path, tl.node_at(tree, path).split, data, "y", tl.cart()) == tree
    assert tl.refit(tree, data, "y", tl.cart()) == tree == tl.merge_alike(tree)


@pytest.mark.parametrize("day", ["2024-01-02", date(2024, 1, 2), np.datetime64("2024-01-02")])
def test_a_forced_threshold_on_datetimes_is_read_as_their_cells_are(day):
    given = {"at": np.arange("2024-01-01", "2024-01-05", 1, "M8[D]").astype("M8[s]")}, [*"abbb"]
    tree = tl.grow(*given, tl.cart())
    forced = tl.force_split(tree, (), tl.Threshold("at", day), *given, tl.cart())
    assert forced.root.split == tl.Threshold("at", datetime(2024, 1, 2))
    with pytest.raises(tl.DataError, match="expected a datetime without a time zone, got 5"):
        tl.force_split(tree, (), tl.Threshold("at", 5), *given, tl.cart())


def test_surrogates_keep_their_children_when_a_refit_adds_a_level():
    strategy = tl.for_column("k", tl.multiway, otherwise=tl.thresholds)
    config = tl.cart(max_depth=1, missing=tl.surrogates(), split_numeric=strategy)
    tree = tl.grow({"k": [2, 2, 2, 4, 4, 4], "x": [1, 2, 3, 7, 8, 9]}, [*"pppqqq"], config)
    more = {"k": [1, 1, 2, 2, 3, 3, 4, 4], "x": [5, 5, 1, 2, 5, 5, 8, 9]}
    wider = tl.refit(tree, more, [*"qqppppqq"], config)
    assert wider.root.split.values == (1, 2, 3, 4)
    assert tl.apply(wider, {"k": [None, None], "x": [1, 9]}).tolist() == [1, 3]
