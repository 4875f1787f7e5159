"""What a forest's trees are grown on, and what does not change them."""

import pickle
from threading import active_count

import numpy as np
import pandas as pd
import pytest
from attrs import evolve, frozen

import treelib_fp as tl
from treelib_fp.api import forests

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 4)).round(1)
AMOUNTS = X[:, 0] + RANDOM.normal(size=80)
LABELS = (AMOUNTS > 0).astype(int)
EXTRA = tl.cart(
    split_numeric=tl.random_thresholds(),
    split_categorical=tl.random_subsets(),
    choose=tl.random_features(2),
)


def samples(data, target, **keywords):
    """The training of each tree, as a pruner sees it. It costs no growth."""
    found = []
    config = tl.cart(max_depth=0, prune=lambda tree, training: found.append(training) or tree)
    tl.grow_forest(data, target, config, threads=1, **keywords)
    return found


def weights_of(training):
    rows = training.site.rows
    return np.bincount(rows.index, rows.weights, len(rows.table))


@pytest.mark.parametrize(
    ("target", "config"),
    [(LABELS, None), (AMOUNTS, None), (LABELS, EXTRA), (LABELS, tl.classifier(max_depth=2))],
)
def test_threads_batches_and_row_order_change_nothing(target, config, monkeypatch):
    forest = tl.grow_forest(X, target, config, trees=4, threads=1)
    monkeypatch.setattr(forests, "BATCH_ROWS", 1)
    again = tl.grow_forest(X, target, config, trees=4, threads=3)
    assert (again, again.out_of_bag) == (forest, forest.out_of_bag)
    order = np.random.default_rng(1).permutation(len(X))
    shuffled = tl.grow_forest(X[order], target[order], config, trees=4)
    for one, other in zip(forest.trees, shuffled.trees, strict=True):
        assert tl.predict(one, X) == pytest.approx(tl.predict(other, X))


@pytest.mark.parametrize(
    "config",
    [
        tl.cart_regression(statistic=tl.medians(), impurity=tl.absolute_error, max_depth=3),
        tl.with_costs(tl.cart(max_depth=3), (1 - np.eye(9)) * np.linspace(1, 2, 9)[:, None]),
    ],
    ids=["tied targets", "costs"],
)
def test_batches_change_no_bit_under_fractional_weights(config, monkeypatch):
    target, weights = AMOUNTS.argsort().argsort() % 9, np.linspace(0.7, 1.9, len(X))
    forest = tl.grow_forest(X, target, config, trees=9, weights=weights)
    monkeypatch.setattr(forests, "BATCH_ROWS", 1)
    assert tl.grow_forest(X, target, config, trees=9, weights=weights) == forest


def test_each_tree_and_seed_differs_and_more_trees_only_add():
    for config, sample in (None, 1.0), (EXTRA, None):
        one, other, fewer = (
            tl.grow_forest(X, LABELS, config, sample=sample, trees=trees, seed=seed).trees
            for trees, seed in [(3, 0), (3, 1), (2, 0)]
        )
        assert len({*one, *other}) == 6
        assert fewer == one[:2]


def test_a_tree_is_the_one_that_its_sample_grows():
    forest = tl.grow_forest(X, LABELS, tl.cart(min_leaf=3), trees=2)
    for tree, training in zip(forest.trees, samples(X, LABELS, trees=2), strict=True):
        weights = weights_of(training)
        assert tree == tl.grow(X, LABELS, tl.cart(min_leaf=3), weights=weights, counts=True)


@pytest.mark.parametrize(("sample", "size"), [(1.0, 80), (0.25, 20), (30, 30), (None, 80)])
def test_sample_is_a_share_or_a_number_of_draws(sample, size):
    drawn = np.array([weights_of(each) for each in samples(X, LABELS, sample=sample)])
    assert (drawn.sum(axis=1) == size).all()
    assert (drawn > 0).mean() == pytest.approx(1 - np.exp(-size / 80) if sample else 1, abs=0.02)


def test_groups_are_drawn_whole_and_importance_multiplies():
    groups, weights = np.arange(80) // 8, np.linspace(0.5, 2, 80)
    for training in samples(X, LABELS, trees=5, groups=groups, weights=weights):
        times = (weights_of(training) / weights).round(9).reshape(10, 8)
        assert (times == times[:, :1]).all()
        assert times[:, 0].sum() == 10


def test_counts_give_the_forest_of_the_expanded_table():
    counts = np.arange(80) % 4
    forest = tl.grow_forest(X, LABELS, trees=3, weights=counts, counts=True)
    assert forest == tl.grow_forest(X.repeat(counts, axis=0), LABELS.repeat(counts), trees=3)
    with pytest.raises(tl.DataError, match="counts=True"):
        tl.grow_forest(X, LABELS, weights=counts)


@pytest.mark.parametrize("scale", [1, 10**12])
def test_a_table_of_counts_is_scored_and_pruned_as_its_observations(scale):
    table = {
        "plan": list("ppqq"),
        "y": ["stay", "go"] * 2,
        "n": np.array([9, 1, 1, 9]) * 50 * scale,
    }
    forest = tl.grow_forest(table, "y", tl.classifier(), trees=3, weights="n", counts=True)
    assert [len(tl.leaves(tree)) for tree in forest.trees] == [2, 2, 2]
    assert forest.out_of_bag.accuracy == pytest.approx(0.9)


def test_an_observation_drawn_twice_stays_in_one_fold():
    for counts in 1, 2:
        (training,) = samples(X, LABELS, trees=1, weights=[counts] * 80, counts=True)
        rows = training.site.rows
        folds = np.bincount(np.concatenate([x.unseen.index for x in training.folds(5, 0)]))
        assert (folds[rows.index] <= rows.distinct).all()
        assert ((rows.distinct == 1) & (rows.weights > 1)).any()


def test_copies_do_not_make_noise_pass_for_signal():
    random = np.random.default_rng(2)
    x, noise = random.normal(size=600), random.integers(100, size=600).astype(str)
    data = pd.DataFrame({"x": x, "noise": noise, "y": x + 1.5 * random.normal(size=600) > 0})
    forest = tl.grow_forest(data, "y", tl.cart(max_depth=1), trees=10, categorical=["noise"])
    assert {tree.root.split.feature for tree in forest.trees} == {"x"}


@frozen
class Lottery:
    """A user's seeded part, which spends its seed as it is bound."""

    seed: int = 0

    def bind(self, schema):
        lucky = self.seed % len(schema.layout.features)
        return lambda node, winners: next(x for x in winners if x.split.feature == lucky)

    def __call__(self, node, winners):
        raise NotImplementedError


def test_a_user_s_seeded_part_gets_a_seed_for_each_tree():
    config = tl.cart(max_depth=1, choose=Lottery())
    forest = tl.grow_forest(X, LABELS, config, trees=20, sample=None)
    assert {tree.root.split.feature for tree in forest.trees} == {0, 1, 2, 3}
    assert forest.out_of_bag is None


def test_out_of_bag_scores_each_row_by_the_trees_that_left_it_out():
    weights, costs = np.linspace(0.5, 2, 80), [[0, 1], [4, 0]]
    config = tl.with_costs(tl.cart(max_depth=2), costs)
    forest = tl.grow_forest(X, LABELS, config, trees=4, weights=weights)
    unseen = np.array([weights_of(x) == 0 for x in samples(X, LABELS, trees=4, weights=weights)])
    tested = unseen.any(axis=0)
    shares = np.array([tl.predict_proba(tree, X) for tree in forest.trees]) * unseen[..., None]
    right = (shares.sum(axis=0) @ costs).argmin(axis=1) == LABELS
    assert forest.out_of_bag.rows == tested.sum() < 80
    assert forest.out_of_bag.accuracy == pytest.approx(np.average(right, weights=weights * tested))


@pytest.mark.parametrize("missing", [tl.fractions, tl.own_branch, tl.surrogates()], ids=repr)
@pytest.mark.parametrize("categorical", [[], [3]], ids=["numbers", "a category"])
def test_trees_that_answer_out_of_bag_together_answer_as_each_alone(missing, categorical):
    x = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X.round())
    config = tl.cart_regression(missing=missing, min_gain=0.6)  # some trees are only a root
    forest = tl.grow_forest(x, AMOUNTS, config, trees=30, categorical=categorical)
    drawn = []
    watching = evolve(config, prune=lambda tree, training: drawn.append(training) or tree)
    tl.grow_forest(x, AMOUNTS, watching, trees=30, categorical=categorical, threads=1)
    unseen = np.array([weights_of(each) == 0 for each in drawn])
    means = np.average([tl.predict(tree, x) for tree in forest.trees], axis=0, weights=unseen)
    assert {tl.depth(tree) > 0 for tree in forest.trees} == {False, True}
    assert forest.out_of_bag.mae == pytest.approx(abs(means - AMOUNTS).mean())


def test_out_of_bag_finds_no_skill_in_noise_even_among_twins():
    noise, groups = np.random.default_rng(3).normal(size=(80, 2)), np.arange(80).repeat(2)
    forest = tl.grow_forest(X[groups], noise[groups], trees=10, groups=groups)
    assert forest.out_of_bag.r2 < 0


def test_trees_are_the_same_however_many_are_joined(monkeypatch):
    whole = tl.grow_forest(X, AMOUNTS, trees=9)
    monkeypatch.setattr("treelib_fp.inference.ensemble._JOINED", 250)
    few = tl.grow_forest(X, AMOUNTS, trees=9)
    assert (few, few.out_of_bag) == (whole, whole.out_of_bag)


def test_progress_counts_trees_and_an_interrupt_ends_the_fit(monkeypatch):
    monkeypatch.setattr(forests, "BATCH_ROWS", 160)
    done, threads = [], active_count()
    tl.grow_forest(X, LABELS, tl.cart(max_depth=1), trees=8, threads=2, progress=done.append)
    assert done == [2, 4, 6, 8]

    def interrupt(count):
        done.append(count)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tl.grow_forest(X, LABELS, trees=1000, threads=2, progress=interrupt)
    assert len(done) <= 6
    assert active_count() == threads


def test_a_forest_is_a_value():
    forest = tl.grow_forest(X, LABELS, trees=2)
    copy = pickle.loads(pickle.dumps(forest))
    assert (copy, hash(copy), copy.out_of_bag) == (forest, hash(forest), forest.out_of_bag)
    assert tl.Forest(list(forest.trees)) == forest != tl.Forest(forest.trees[:1])
    assert repr(forest) == "Forest(<2 trees>, features=(0, 1, 2, 3), classes=(0, 1))"
    assert str(forest).endswith(f"Out of bag:\n{forest.out_of_bag}")
    with pytest.raises(ValueError, match="share their classes"):
        tl.Forest([forest.trees[0], evolve(forest.trees[1], classes=(False, True))])
    with pytest.raises(ValueError, match="at least one"):
        tl.Forest([])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"trees": 0}, "trees must"),
        ({"seed": None}, "seed must"),
        *[({"sample": each}, "sample must") for each in (0.0, 1, 1.5, True, False, "all")],
        ({"groups": [1] * 80}, "at least two"),
        ({"sample": 81}, "more than the 80 observations"),
        (
            {"groups": np.arange(80) % 2, "config": tl.classifier(max_depth=1), "trees": 9},
            "one group",
        ),
        ({"n_estimators": 5}, "trees="),
        ({"config": tl.cart(min_leaf=2), "weights": [1 / 80] * 80, "trees": 2}, "weigh only"),
    ],
)
def test_a_bad_argument_is_named(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tl.grow_forest(X, LABELS, **keywords)


def test_an_unclear_target_is_offered_the_configs_of_a_forest():
    with pytest.raises(tl.DataError, match=r"cart_regression\(choose=random_features"):
        tl.grow_forest(X, np.arange(80) % 3 * 5)


def test_calls_that_take_one_tree_say_so():
    forest = tl.grow_forest(X, LABELS, trees=1)
    for call in (
        lambda: tl.prune(forest, tl.shrink()),
        lambda: tl.refit(forest, X, LABELS, tl.cart()),
        lambda: tl.force_split(forest, (), tl.Threshold(0, 0), X, LABELS, tl.cart()),
        lambda: tl.pruning_path(forest),
        lambda: tl.cut(forest, ()),
        lambda: tl.cost_complexity(0.01)(forest),
        lambda: tl.collapse(forest),
        lambda: tl.shrink()(forest),
    ):
        with pytest.raises(TypeError, match=r"forest\.trees"):
            call()
