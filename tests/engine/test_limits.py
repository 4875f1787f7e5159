"""What the limits keep from the parts, and what the pruner's price keeps from being grown."""

import numpy as np
import pytest

import treelib_fp as tl
from treelib_fp.testing import assert_same_tree


def sample_variance(tally):
    return tally.variance * tally.weight / (tally.weight - 1)


@pytest.mark.parametrize("missing", [tl.learned_side, tl.fractions])
def test_a_part_never_sees_a_candidate_that_min_leaf_forbids(missing):
    birds = [bird for bird in tl.datasets.penguins() if bird["body_mass_g"]]
    config = tl.cart_regression(impurity=sample_variance, min_leaf=2, max_depth=3, missing=missing)
    trees = (grow(birds, "body_mass_g", config) for grow in (tl.grow, tl.spec.grow))
    assert_same_tree(*trees)


@pytest.mark.parametrize("cp", [0.002, 0.01, 0.03])
@pytest.mark.parametrize("preset", [tl.cart, tl.id3, tl.cart_regression])
def test_growing_only_what_can_pay_changes_no_pruned_tree(preset, cp):
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 600))
    data = {"a": a, "b": b, "c": random.choice(list("pqrs"), 600)}
    y = (a * b + noise / 2 > 0).astype(int)
    pruner = tl.cost_complexity(cp=cp)
    in_full = tl.prune(tl.grow(data, y, preset()), pruner)
    assert_same_tree(tl.grow(data, y, preset(prune=pruner)), in_full)


def test_one_against_the_rest_is_not_charged_for_the_other_levels():
    rows = [(f"level {i % 40}", i % 3) for i in range(400)]
    scores = [
        tl.rank_splits(rows, -1, tl.cart(split_categorical=tl.one_vs_rest, score=score))[0].score
        for score in (tl.gain, tl.adjusted_gain)
    ]
    assert scores[0] == scores[1] > 0


@pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")
@pytest.mark.parametrize("offset", [0, 2.0**52])
def test_values_that_differ_only_in_their_last_bits_are_sorted(offset):
    x = np.random.default_rng(0).permutation(3000) + offset
    tree = tl.grow({"x": x}, x - offset > 1234, tl.cart())
    assert [leaf.weight for leaf in tl.leaves(tree)] == [1235, 1765]


@pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")
def test_too_many_classes_are_refused():
    with pytest.raises(tl.DataError, match="10,001 classes"):
        tl.grow({"x": np.zeros(10_001)}, np.arange(10_001).astype(str), tl.cart())


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("engine.grow.MOST_KEPT", "Set max_leaves"),
        ("engine.columns.MOST_SUMS", "column 'island' has 3 values"),
        ("inference.dealing.MOST_COPIES", "fractions of rows"),
    ],
)
def test_past_a_size_limit_the_error_says_what_to_do(limit, message, monkeypatch):
    monkeypatch.setattr(f"treelib_fp.{limit}", 8)
    with pytest.raises(tl.DataError, match=message):
        tl.grow(tl.datasets.penguins(), "species", tl.cart(missing=tl.fractions))


def test_missing_rows_get_their_own_child_among_very_many():
    rows = [(f"level {i % 100}", i % 2) for i in range(800)] + [(None, 1)] * 5
    tree = tl.grow(rows, -1, tl.cart(split_categorical=tl.multiway))
    assert len(tree.root.children) == 101
    assert tl.predict_one(tree, [None]) == 1


def test_bins_hold_weights_of_any_scale():
    x = np.random.default_rng(0).normal(size=(200, 2))
    trees = (
        tl.grow(x, x.sum(axis=1) > 0, tl.cart(bins=16, max_depth=3), weights=np.full(200, scale))
        for scale in (1.0, 2.0**-990)
    )
    assert_same_tree(*trees, figures=False)
