"""Whole fits: however a part is written and run, it grows the same tree."""

import math
import warnings

import numpy as np
import pytest

import treelib_fp as tl
from tests.vectorize.batches import is_real
from treelib_fp.errors import SlowPartWarning
from treelib_fp.vectorize import vectorized


def table(rows=400, classes=3):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 4))
    y = np.digitize(x[:, 0] + x[:, 1] * x[:, 2] + random.normal(size=rows), range(classes - 1))
    columns = {name: x[:, i] for i, name in enumerate("abcd")}
    return columns | {"kind": random.choice(list("pqrs"), rows).tolist(), "y": y}


def splits(config, data=None):
    tree = tl.grow(table() if data is None else data, "y", config)
    return tl.fold(tree, lambda leaf: leaf.value, lambda branch, below: (branch.split, *below))


def converted_gini(counts):
    counts = np.asarray(counts, dtype=float)
    return float(1 - np.sum([(c / counts.sum()) ** 2 for c in counts]))


def masked_entropy(counts):
    p = counts[counts > 0] / counts.sum()
    return -np.sum(p * np.log2(p))


def math_entropy(counts):
    return -sum(p * math.log2(p) for p in counts / counts.sum() if p > 0)


@pytest.mark.parametrize(
    ("written", "built_in"),
    [
        (lambda c: 1 - np.sum((c / c.sum()) ** 2), tl.gini),
        (lambda c: 1 - sum((x / sum(c)) ** 2 for x in c), tl.gini),
        (converted_gini, tl.gini),
        (masked_entropy, tl.entropy),
        (math_entropy, tl.entropy),
        (lambda c: -sum(p * np.log2(p) for p in c / c.sum() if p > 0), tl.entropy),
        (lambda c: 1 - max(c) / sum(c), tl.misclassification),
    ],
)
def test_a_textbook_impurity_grows_the_built_in_tree_on_batches(written, built_in):
    data = table(3000)
    with warnings.catch_warnings():
        warnings.simplefilter("error", SlowPartWarning)
        found = splits(tl.cart(impurity=written, max_depth=6), data)
    assert found == splits(tl.cart(impurity=built_in, max_depth=6), data)


def test_a_slow_impurity_grows_the_same_tree_with_one_warning_at_its_own_line():
    def entropy(counts):
        assert len(np.unique(counts))
        return tl.entropy(counts)

    data = table(1500)
    with pytest.warns(SlowPartWarning, match=r"entropy .* np\.unique.* np\.sort") as caught:
        found = splits(tl.cart(impurity=entropy, max_depth=4), data)
    assert [(w.filename, w.lineno) for w in caught] == [
        (__file__, entropy.__code__.co_firstlineno + 1)
    ]
    assert found == splits(tl.cart(impurity=tl.entropy, max_depth=4), data)


def test_an_if_for_each_of_many_classes_gets_a_warning_with_the_mend(monkeypatch):
    def looping(counts):
        return -sum(p * np.log2(p) for p in counts / counts.sum() if p > 0)

    monkeypatch.setattr(vectorized, "MANY_CALLS", 500)
    data = table() | {"y": np.arange(400) % 10}
    with pytest.warns(SlowPartWarning, match=r"looping .* `if` tests .* p\[p > 0\]"):
        splits(tl.cart(impurity=looping, max_depth=3), data)


def by_hand(candidate):
    after = sum(
        w * candidate.impurity(c)
        for w, c in zip(candidate.weights, candidate.children, strict=True)
    )
    return float(candidate.impurity(candidate.parent) - after / sum(candidate.weights))


def by_feature_and_depth(candidate):
    if candidate.feature == "a" and len(candidate.node.path) < 2:
        return -np.inf
    return tl.gain(candidate) if min(candidate.weights) >= 10 else -np.inf


@pytest.mark.parametrize("score", [by_hand, by_feature_and_depth, tl.gain_ratio])
@pytest.mark.filterwarnings("ignore:the score unbatched")
def test_a_score_grows_the_same_tree_on_batches_as_one_call_at_a_time(score):
    def unbatched(candidate):
        return score(candidate) + 0 * candidate.weights.flat[0]

    assert splits(tl.cart(score=score, max_depth=3)) == splits(
        tl.cart(score=unbatched, max_depth=3)
    )


def test_a_part_that_is_wrong_on_batches_still_grows_the_right_tree():
    def two_faced(counts):
        return tl.gini(counts) if is_real(counts) else counts[0] / counts.sum()

    with pytest.warns(SlowPartWarning, match="two_faced"):
        found = splits(tl.cart(impurity=two_faced, max_depth=3))
    assert found == splits(tl.cart(max_depth=3))


def test_a_veto_by_chance_draws_for_each_candidate():
    random, draws = np.random.default_rng(0), []

    def by_chance(candidate):
        return random.random() < 0.1

    def counted(candidate):
        draws.append(candidate.split)
        return False

    data = table(100)
    splits(tl.cart(score=tl.with_vetoes(tl.gain, counted), max_depth=1), data)
    splits(tl.cart(score=tl.with_vetoes(tl.gain, by_chance), max_depth=1), data)
    assert len(draws) >= 4 * 99
    assert random.random() == np.random.default_rng(0).random(len(draws) + 1)[-1]


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_rounding_is_not_taken_for_disagreement(offset, scale):
    data = table()
    data["y"] = (data["a"] ** 3 + offset) * scale
    with warnings.catch_warnings():
        warnings.simplefilter("error", SlowPartWarning)
        found = splits(tl.cart_regression(impurity=lambda m: (m.variance**3) ** (1 / 3)), data)
    assert found[0].feature == "a"


def test_a_faulty_part_stops_the_fit():
    def careless(counts):
        p = counts / counts.sum()
        return -np.sum(p * np.log2(p))

    with pytest.raises(tl.PartError, match="impurity careless returned nan"):
        splits(tl.cart(impurity=careless))


@pytest.mark.parametrize(
    "term",
    [
        lambda c: (c.levels > 0) + (c.levels > 1),
        lambda c: (c.node.weight > 0) + (c.node.impurity > 0),
        lambda c: (c.placed_share > 0) + (c.missing_weight >= 0),
    ],
)
def test_a_candidates_python_numbers_stay_pythons(term):
    def score(candidate):
        return tl.gain(candidate) + term(candidate)

    data = table(40)
    data["a"] = np.where(data["b"] > 1, np.nan, data["a"])
    config = tl.cart(score=score, max_depth=2)
    assert tl.grow(data, "y", config) == tl.spec.grow(data, "y", config)


def test_a_veto_guards_an_impurity_that_is_undefined_on_batches(monkeypatch):
    def log_variance(moments):
        return math.log(moments.variance)

    monkeypatch.setattr(vectorized, "MANY_CALLS", 1)
    data = table(100) | {"y": np.random.default_rng(1).normal(size=100)}
    guarded = tl.with_vetoes(tl.gain, lambda candidate: min(candidate.weights) < 3)
    assert splits(tl.cart_regression(impurity=log_variance, score=guarded), data) == splits(
        tl.cart_regression(impurity=log_variance, min_leaf=3), data
    )
    with pytest.raises(tl.PartError, match="impurity log_variance raised ValueError"):
        splits(tl.cart_regression(impurity=log_variance), data)
