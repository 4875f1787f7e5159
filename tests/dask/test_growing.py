"""Partitions change nothing: the tree is the one that grows in memory."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve, frozen
from hypothesis import given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from tests.dask.made import assert_as_in_memory, cut, stacked, table
from treelib_fp.dask import ShardTraining, frontier, levels, passes, survey
from treelib_fp.engine.fit import Fit

FEATURES = ["x", "z", "few", "colour"]


def cubes(counts):
    shares = counts / counts.sum()
    return 1 - np.sum(shares**3)


def round_numbers(column):
    return [tl.Threshold(column.name, value) for value in (-1, -0.5, 0, 0.5, 1, 4)]


@frozen
class Inside:
    feature: str

    @property
    def conditions(self):
        return tuple(tl.Described((self.feature,), text) for text in ("inside", "outside"))

    def route(self, rows):
        return (abs(rows[self.feature] - 1) > 1).astype(int)


CLASSIFIERS = {
    "cart": tl.cart(max_depth=4),
    "id3": tl.id3(max_depth=3, bins=8),
    "c45": tl.c45(max_depth=4, prune=tl.in_turn(tl.collapse, tl.pessimistic(raising=False))),
    "leaves": tl.cart(max_leaves=7, min_leaf=5),
    "pruned": tl.cart(max_depth=4, prune=tl.cost_complexity(cp=0.02)),
    "balanced": tl.cart(max_depth=3, statistic=tl.class_counts(weights="balanced")),
    "own impurity": tl.cart(max_depth=3, impurity=cubes),
    "own cuts through bins": tl.cart(max_depth=3, bins=6, split_numeric=round_numbers),
    "own split": tl.cart(max_depth=2, bins=9, split_numeric=lambda column: [Inside(column.name)]),
    "random draws": tl.cart(
        max_depth=3,
        bins=20,
        choose=tl.random_features(2),
        split_numeric=tl.random_thresholds(),
        split_categorical=tl.random_subsets(),
    ),
    "bins past a byte": tl.cart(max_depth=2, bins=400),
}
REGRESSIONS = {
    "cart": tl.cart_regression(max_depth=4),
    "fractions": tl.cart_regression(max_depth=3, missing=tl.fractions),
    "monotone": tl.monotone(tl.cart_regression(max_depth=3), {"x": 1, "few": -1}),
}


@pytest.mark.parametrize("config", CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_a_classifier_is_as_in_memory(config):
    tree = assert_as_in_memory(table(), "label", config, features=FEATURES, weights="w")
    assert tree.classes == ("no", "odd", "yes")
    assert len(tree.class_factors) == 3 * (config is CLASSIFIERS["balanced"])


@pytest.mark.parametrize("config", REGRESSIONS.values(), ids=REGRESSIONS)
def test_a_regression_is_as_in_memory(config):
    assert_as_in_memory(table(), "amount", config, features=FEATURES)


def test_several_targets_are_as_in_memory():
    config = tl.cart_regression(max_depth=2)
    assert_as_in_memory(table(), ["amount", "x"], config, ignore="label", weights="w")


def test_a_statistic_reads_its_declared_columns():
    frame = table().assign(time=lambda f: f.w + 1, events=lambda f: (f.amount.abs() * 3).round())
    config = tl.cart(statistic=tl.rates(exposure="time"), impurity=tl.poisson_deviance, max_depth=2)
    assert_as_in_memory(frame, "events", config, features=FEATURES)


@settings(max_examples=8)
@given(st.lists(st.floats(0, 1), max_size=12).map(sorted), st.integers(0, 9))
def test_any_partitions_give_one_tree(shares, seed):
    frame = table(80, seed).sort_values("amount")
    config = tl.cart(max_depth=2, bins=10)
    assert_as_in_memory(frame, "label", config, cut(frame, shares), features=FEATURES)


@pytest.mark.parametrize("weights", [None, "w", "importance"])
def test_a_category_may_have_more_levels_than_a_byte(weights):
    frame = table(3000).assign(importance=lambda f: np.where(f.index < 2900, 2.0, 3.0))
    frame["town"] = (frame.amount * 120).round().astype(str).radd("t").where(frame.z.notna())
    config, reading = tl.cart(max_depth=2), {"features": ["town", "few"], "weights": weights}
    reading |= {"counts": False} if weights else {}
    tree = assert_as_in_memory(frame, "label", config, **reading)
    assert tree.root.split.feature == "town"
    assert len(tree.layout.by_name["town"].levels) > 255
    scores = []
    config = evolve(
        config, max_depth=1, choose=lambda node, winners: scores.append(winners[0].score)
    )
    tl.grow(frame, "label", config, **reading), tl.grow(cut(frame), "label", config, **reading)
    assert scores[0] == pytest.approx(scores[1], rel=1e-10)


@pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")
@pytest.mark.parametrize("counts", [False, True])
def test_an_identifier_is_known_by_its_observations(counts):
    frame = table(60).assign(name=lambda f: "guest " + f.index.astype(str), w=9)
    reading = {"features": ["few", "name"], "weights": "w", "counts": counts}
    tree = assert_as_in_memory(frame, "label", tl.cart(max_depth=3), **reading)
    assert (tl.importances(tree)["name"] > 0) == counts


@pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")
def test_whole_weights_without_counts_make_no_identifier_as_in_memory():
    frame = table(30).assign(name=lambda f: "guest " + f.index.astype(str), w=9)
    reading = {"features": ["few", "name"], "weights": "w"}
    tree = assert_as_in_memory(frame, "label", tl.cart(max_depth=3), **reading)
    assert tree.root.split.feature == "name"


def test_a_large_offset_costs_no_precision():
    frame = pd.DataFrame({"x": range(1, 7), "y": 1e9 + np.array([0, 0, 0, 0, 1, 1])})
    tree = tl.grow(cut(frame, [0.2, 0.9]), "y", tl.cart_regression())
    assert tree.root.split == tl.Threshold("x", 4.5)
    assert tree.root.impurity == pytest.approx(2 / 9, abs=1e-12)
    assert [leaf.value for leaf in tl.leaves(tree)] == [1e9, 1e9 + 1]


def test_targets_far_apart_keep_their_own_precision():
    frame = table().assign(amount=lambda f: f.amount + 1e9 * (f.few > 4))
    assert_as_in_memory(frame, "amount", tl.cart_regression(max_depth=3), features=FEATURES)


def test_a_constant_target_is_one_leaf():
    lazy = cut(table().assign(amount=123.456))
    tree = tl.grow(lazy, "amount", tl.cart_regression(), weights="w")
    assert (tree.root.value, tree.root.impurity, tree.root.children) == (123.456, 0, ())


def test_a_table_without_features_is_one_leaf():
    assert tl.grow(cut(table()), "label", tl.cart(), features=[]).root.weight == 600


@pytest.mark.parametrize("spelt", [float, str])
def test_thinned_sketches_give_even_bins_with_true_ends(monkeypatch, spelt):
    monkeypatch.setattr(survey, "MOST_VALUES", 0)
    x = np.sort(np.random.default_rng(0).lognormal(size=12_000))[np.arange(12_000) * 7 % 12_000]
    lazy = cut(pd.DataFrame({"x": list(map(spelt, x)), "y": x > 1}), np.arange(1, 12) / 12)
    training = ShardTraining.read(lazy, "y", tl.cart(bins=20), {})
    floors, tops = training.remote.plan.bins[0]
    x.sort()
    ends = x.searchsorted(tops, "right")
    assert np.array_equal(x[ends - 1], tops)
    assert np.array_equal(x[np.append(0, ends[:-1])], floors)
    assert np.abs(ends / len(x) - np.arange(1, 21) / 20).max() < 0.3 / 20


@pytest.fixture
def counted_passes(monkeypatch):
    results = []

    def run(*args):
        results.append(passes.run(*args))
        return results[-1]

    monkeypatch.setattr(frontier, "run", run)
    return results


@pytest.mark.parametrize("config", [tl.cart(max_depth=4), tl.cart_regression(max_depth=4)])
def test_a_level_is_one_pass_that_reads_no_partition(counted_passes, monkeypatch, config):
    monkeypatch.delattr(levels, "values")
    tree = tl.grow(cut(table()), "few", config, features=["x", "z", "colour"])
    assert len(counted_passes) == tl.depth(tree) + 1 == 5


@pytest.mark.parametrize("target", ["label", "amount"])
def test_tallies_keep_to_the_budget(counted_passes, monkeypatch, target):
    monkeypatch.setattr(frontier, "MOST_BYTES", 40_000)
    config = (tl.cart if target == "label" else tl.cart_regression)(max_depth=4, bins=100)
    assert_as_in_memory(table(), target, config, features=FEATURES)
    bins = [found.bins for found, *_ in counted_passes if found.bins]
    assert len(bins) > 4
    assert max(each.keys.nbytes + each.sums.nbytes for each in bins) <= 40_000


def test_rows_that_come_in_another_order_are_refused():
    random = np.random.default_rng(0)
    lazy = cut(table()).map_partitions(lambda part: part.iloc[random.permutation(len(part))])
    config = CLASSIFIERS["own cuts through bins"]
    with pytest.raises(tl.DataError, match="in another order"):
        tl.grow(lazy, "label", config, features=FEATURES)
    first, second = (ShardTraining.read(lazy, "label", config, {}) for _ in range(2))
    fit = Fit(first.config, first.schema, first.job)
    with pytest.raises(tl.DataError, match="in another order"):
        first.remote.frontier(fit, second.remote.root(fit).placed, 1, 0, 0)


def unreadable():
    return stacked({"x": [1, 2], "y": [1, 2]}).map_partitions(
        pytest.fail, meta={"x": int, "y": int}
    )


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (tl.c45(), r"pessimistic\(.*raising=True\).*pessimistic\(raising=False\)"),
        (tl.cart(missing=tl.surrogates()), "surrogates.*learned_side"),
        (tl.cart(prune=tl.cross_validated()), "cross_validated"),
        (tl.cart(max_leaves=4, search=tl.lookahead()), "lookahead"),
        (tl.cart(statistic=tl.medians(), impurity=tl.absolute_error), "medians"),
    ],
)
def test_a_part_that_needs_rows_is_refused_before_any_work(config, words):
    with pytest.raises(tl.DataError, match=words):
        tl.grow(unreadable(), "y", config)


class StandIns(tl.Missing):
    def places(self, children):
        return (None,)

    def fallback(self, choice):
        splits = tl.Threshold("z", 0.0), tl.Threshold("few", 1.5)
        surrogates = tuple(tl.Surrogate(split, (1, 0), 0.6, 0.2) for split in splits)
        return tl.Fallback((1.0, 0.0), (1.0, 0.0), surrogates)


def test_rows_follow_the_surrogates_of_a_policy_that_reads_none():
    config = tl.cart(missing=StandIns(), max_depth=3)
    tree = assert_as_in_memory(table(), "label", config, features=FEATURES)
    assert len(tree.root.fallback.surrogates) == 2
    recounting = type("Recounting", (StandIns,), {"recounts": True})
    with pytest.raises(tl.DataError, match="Recounting"):
        tl.grow(unreadable(), "y", tl.cart(missing=recounting()))


def test_a_pruner_that_reads_rows_unannounced_is_named():
    def peeking(tree, training):
        return training.site.rows["x"]

    with pytest.raises(tl.DataError, match="peeking must read rows"):
        tl.grow(cut(table()), "label", tl.cart(max_depth=0, prune=peeking))


def test_tiny_weights_under_a_limit_are_refused():
    lazy = cut(table().assign(w=1e-6))
    with pytest.raises(tl.DataError, match=r"600 rows weigh only 0\.0006"):
        tl.grow(lazy, "label", tl.cart(min_leaf=2), weights="w")


@pytest.mark.parametrize("target", ["label", "amount"])
def test_a_node_whose_bins_exceed_the_budget_gets_a_pass_of_its_own(monkeypatch, target):
    monkeypatch.setattr(frontier, "MOST_BYTES", 300)
    config = (tl.cart if target == "label" else tl.cart_regression)(max_depth=3)
    assert tl.depth(assert_as_in_memory(table(), target, config, features=FEATURES)) == 3


def test_a_moment_that_no_float_holds_may_be_in_one_partition_only():
    frame = table()
    frame["at"] = (frame["x"] * 1e13).to_numpy("i8").astype("M8[us]")
    frame.loc[599, "at"] = np.datetime64("9999-12-31T23:59:59.999999")
    tree = assert_as_in_memory(frame, "amount", tl.cart_regression(max_depth=3), features=["at"])
    assert tl.predict(tree, cut(frame)).compute().tolist() == tl.predict(tree, frame).tolist()
