import pickle
import warnings
from collections import Counter

import attrs
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import treelib_fp as tl
from tests.parts.tables import labelled, mixed, splits


def is_lopsided(candidate):
    return candidate.weights.min() < 10


def at_five(column):
    return [tl.Threshold(column.name, 5)]


CONFIGS = {
    "blend": lambda: tl.cart(impurity=tl.blend({tl.gini: 1, tl.tsallis(3): 2})),
    "weights": lambda: tl.cart(statistic=tl.class_counts(weights={True: 2.5})),
    "costs": lambda: tl.with_costs(tl.cart(), {(True, False): 4}),
    "penalties": lambda: tl.cart(score=tl.with_penalties(tl.gain, {"a": 0.1})),
    "vetoes": lambda: tl.cart(score=tl.with_vetoes(tl.twoing, is_lopsided)),
    "chained": lambda: tl.cart(split_categorical=tl.chained(tl.one_vs_rest, tl.multiway)),
    "column": lambda: tl.cart(split_numeric=tl.for_column("a", at_five, otherwise=tl.thresholds)),
    "random": lambda: tl.cart(choose=tl.random_features(2, seed=3), score=tl.chi_square),
    "monotone": lambda: tl.monotone(tl.cart(score=tl.hellinger), {"a": 1}),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_combined_part_is_a_value(name):
    config, again = CONFIGS[name](), CONFIGS[name]()
    assert config == again == pickle.loads(pickle.dumps(config)) != tl.cart()
    assert hash(config) == hash(again)
    assert " at 0x" not in repr(config)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_combined_part_stays_on_batches(name, monkeypatch):
    monkeypatch.setattr("treelib_fp.vectorize.vectorized.MANY_CALLS", 1)
    data, y = mixed()
    with warnings.catch_warnings(action="error"):
        assert tl.depth(tl.grow(data, y > 0, attrs.evolve(CONFIGS[name](), max_depth=3))) == 3


def test_a_blend_gains_the_weighted_sum_of_gains():
    def gains(impurity):
        ranked = tl.rank_splits(*labelled(3, rows=20), tl.cart(impurity=impurity))
        return {each.split: each.score for each in ranked}

    gini, entropy = gains(tl.gini), gains(tl.entropy)
    blended = gains(tl.blend({tl.gini: 2, tl.entropy: 0.5, tl.misclassification: 0}))
    assert blended == pytest.approx({key: 2 * gini[key] + 0.5 * entropy[key] for key in gini})


@pytest.mark.parametrize("weights", ["balanced", {0: 0.3, 2: 4.7}])
def test_class_weights_grow_scikit_learns_tree(weights):
    x, y = labelled(3, rows=300)
    tree = tl.grow(x, y, tl.cart(statistic=tl.class_counts(weights=weights), max_depth=2))
    peer = DecisionTreeClassifier(class_weight=weights, max_depth=2).fit(x, y)
    np.testing.assert_allclose(tl.predict_proba(tree, x), peer.predict_proba(x), atol=1e-12)
    assert tree.root.weight == pytest.approx(peer.tree_.weighted_n_node_samples[0])


def test_balanced_classes_count_the_rows_weights():
    config = tl.cart(statistic=tl.class_counts(weights="balanced"))
    assert tl.grow({"x": [1, 2, 3]}, [*"aab"], config, weights=[1, 8, 3]).root.tally == (6, 6)


COSTS = np.array([[0, 1, 2], [3, 0, 1], [9, 4, 0]])


def test_costs_split_as_altered_priors_and_label_by_the_least_cost():
    x, y = labelled(3)
    tree = tl.grow(x, y, tl.with_costs(tl.cart(max_depth=3), COSTS))
    altered = tl.grow(x, y, tl.cart(max_depth=3), weights=COSTS.sum(axis=1)[y])
    assert splits(tree) == splits(altered) != splits(tl.grow(x, y, tl.cart(max_depth=3)))
    assert tree.root.tally == tuple(np.bincount(y))
    assert (tl.predict(tree, x) == (tl.predict_proba(tree, x) @ COSTS).argmin(axis=1)).all()
    assert sum(leaf.risk for leaf in tl.leaves(tree)) == COSTS[y, tl.predict(tree, x)].sum()


def test_named_costs_fill_in_the_matrix_and_replace_earlier_ones():
    x, y = labelled()
    named = tl.with_costs(tl.with_costs(tl.cart(max_depth=2), {(0, 1): 9}), {(1, 0): 5})
    matrix = tl.with_costs(tl.cart(max_depth=2), [[0, 1], [5, 0]])
    assert tl.grow(x, y, named) == tl.grow(x, y, matrix)


def test_costs_keep_a_split_that_pruning_would_drop():
    data = {"x": [0] * 10 + [1] * 10, "y": [0] * 17 + [1] * 3}
    config = tl.cart(prune=tl.cost_complexity(cp=0.01))
    assert tl.depth(tl.grow(data, "y", config)) == 0
    assert tl.predict(tl.grow(data, "y", tl.with_costs(config, {(1, 0): 5})), data)[-1] == 1


def test_a_penalty_lowers_the_scores_of_its_feature_alone():
    x, y = labelled(rows=20)
    plain = {each.split: each.score for each in tl.rank_splits(x, y, tl.cart())}
    ranked = tl.rank_splits(x, y, tl.cart(score=tl.with_penalties(tl.gain, {1: 0.1})))
    expected = {split: score - 0.1 * (split.feature == 1) for split, score in plain.items()}
    assert {each.split: each.score for each in ranked} == pytest.approx(expected)


def test_a_veto_runs_before_the_score():
    def fragile(candidate):
        assert candidate.weights.min() >= 10
        return tl.gain(candidate)

    x, y = labelled()
    vetoed = tl.grow(x, y, tl.cart(score=tl.with_vetoes(fragile, is_lopsided)))
    assert vetoed == tl.grow(x, y, tl.cart(min_leaf=10))


@pytest.mark.parametrize("answer", [None, np.nan, 0.5])
def test_a_veto_must_say_true_or_false(answer):
    with pytest.raises(tl.PartError, match="True or False"):
        tl.grow(*labelled(), tl.cart(score=tl.with_vetoes(tl.gain, lambda candidate: answer)))


def test_chained_strategies_offer_the_splits_of_each():
    def offered(strategy):
        ranked = tl.rank_splits(days, "play", tl.cart(split_categorical=strategy))
        return Counter(each.split for each in ranked)

    days, both = tl.datasets.play_tennis(), tl.chained(tl.one_vs_rest, tl.multiway)
    assert offered(both) == offered(tl.one_vs_rest) + offered(tl.multiway)


@pytest.mark.parametrize(
    "strategy",
    [tl.chained(at_five, tl.thresholds), tl.for_column("a", at_five, otherwise=tl.thresholds)],
)
def test_a_combined_strategy_can_be_called_like_any_other(strategy):
    data, y = mixed()
    called = tl.cart_regression(split_numeric=lambda column: strategy(column), max_depth=3)
    tree = tl.grow(data, y, attrs.evolve(called, split_numeric=strategy))
    assert splits(tree) == splits(tl.grow(data, y, called))


def test_a_strategy_for_one_column_leaves_the_others_alone():
    data, y = mixed()
    cuts = splits(tl.grow(data, y > 0, CONFIGS["column"]())).values()
    values = {
        name: {cut.value for cut in cuts if isinstance(cut, tl.Threshold) and cut.feature == name}
        for name in "ab"
    }
    assert values["a"] == {5}
    assert len(values["b"]) > 3


def test_random_features_depend_on_the_seed_and_the_path_alone():
    x, y = labelled(columns=6)

    def grown(seed, order=slice(None), **changes):
        config = tl.cart(choose=tl.random_features("sqrt", seed=seed), **changes)
        return splits(tl.grow(x[order], y[order], config))

    assert grown(1) == grown(1, slice(None, None, -1)) != grown(2)
    assert grown(1, max_leaves=7).items() < grown(1).items()


@pytest.mark.parametrize(
    ("count", "drawn"), [(1, 1), (3, 3), (0.5, 3), ("sqrt", 2), (1.0, 6), (9, 6)]
)
def test_random_features_draw_as_many_as_asked_and_in_time_every_one(count, drawn):
    seen = []

    def watching(node, winners):
        seen.append([winner.feature for winner in winners])
        return tl.best(node, winners)

    x, y = labelled(columns=6)
    tree = tl.grow(x, y, tl.cart(choose=tl.random_features(count, choose=watching)))
    assert set(map(len, seen)) == {drawn}
    assert set(np.concatenate(seen)) == set(range(6))
    assert tree == tl.grow(x, y, tl.cart(choose=tl.random_features(count)))


def test_random_features_are_drawn_from_those_that_can_split():
    x, y = labelled(rows=40, columns=9)
    x[:, 1:] = 0
    assert tl.grow(x, y, tl.cart(choose=tl.random_features(1))) == tl.grow(x, y, tl.cart())


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (tl.cart(statistic=tl.class_counts(weights={"Yes": 2})), "'Yes', but the classes are 'no'"),
        (tl.with_costs(tl.cart(), {("no", "maybe"): 2}), "names 'maybe'"),
        (tl.with_costs(tl.cart(), COSTS), "a row and a column for each"),
        (tl.with_costs(tl.cart(), {("no", "no"): 2}), "must cost 0"),
        (tl.with_costs(tl.cart(), {("no", "yes"): 0}), "some error more"),
        (tl.cart(score=tl.with_penalties(tl.gain, {"sky": 1})), "'sky', but the features are"),
        (tl.cart(split_numeric=tl.for_column("sky", at_five, otherwise=at_five)), "names 'sky'"),
        (tl.monotone(tl.cart(), {"play": 1}), "names 'play'"),
        (tl.monotone(tl.cart(), {"temp": 1}), "ordered="),
    ],
)
def test_an_option_that_does_not_fit_the_table_is_an_error(config, message):
    with pytest.raises(tl.DataError, match=message):
        tl.grow(tl.datasets.play_tennis(), "play", config)


def test_a_strategy_for_a_column_of_the_other_kind_is_an_error():
    misplaced = tl.for_column("kind", tl.multiway, otherwise=tl.thresholds)
    with pytest.raises(tl.DataError, match="split_categorical"):
        tl.grow(*mixed(), tl.cart_regression(split_numeric=misplaced))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tl.blend({}), "needs a part"),
        (lambda: tl.blend({tl.gini: -1}), "from 0 up, got -1"),
        (lambda: tl.blend({"gini": 1}), "expected a part"),
        (lambda: tl.blend(tl.gini), "expected a mapping"),
        (lambda: tl.class_counts(weights="equal"), "balanced"),
        (lambda: tl.class_counts(weights={"a": 0}), "weight of 'a' must be"),
        (lambda: tl.with_costs(tl.cart(), {"a": 2}), "a pair"),
        (lambda: tl.with_costs(tl.cart(), [0, 1]), "a mapping or a matrix"),
        (lambda: tl.with_costs(tl.cart_regression(), COSTS), "class_counts"),
        (lambda: tl.with_penalties(tl.gain, {"a": np.nan}), "penalty of 'a'"),
        (lambda: tl.random_features(0), "count must be"),
        (lambda: tl.random_features(1.5), "count must be"),
        (lambda: tl.chained(tl.subsets, "multiway"), "callable"),
        (lambda: tl.monotone(tl.cart(), {"a": 2}), "1, -1 or 0"),
        (lambda: tl.monotone(tl.cart(), {"a": False}), "1, -1 or 0"),
        (lambda: tl.for_column([1], tl.multiway, otherwise=tl.subsets), "a column's name first"),
        (lambda: tl.monotone(CONFIGS["monotone"](), {"b": 1}), "already"),
    ],
)
def test_a_bad_option_is_refused_at_once(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
