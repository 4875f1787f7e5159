"""Scoring thresholds in the kernel gives the trees that scoring them on batches gives."""

import math
from contextlib import suppress

import numpy as np
import pytest

import treelib_fp as tl
from treelib_fp.engine import fused, sweep
from treelib_fp.kernels import compiled

pytestmark = pytest.mark.filterwarnings("error")


def table(classes, rows=600):
    random = np.random.default_rng(classes)
    x = random.normal(size=(rows, 4))
    y = x[:, 0] + x[:, 1] * x[:, 2] + random.normal(size=rows)
    x[:, 1], x[random.random(rows) < 0.2, 2] = x[:, 1].round(1), np.nan
    return x, np.searchsorted(np.linspace(-1, 1, classes - 1), y) if classes else y


@pytest.fixture
def passes(monkeypatch):
    """Whether each pass of the kernel found the best cuts."""
    found, kernel = [], fused._best_cuts

    def watched(*args):
        found.append(not (faults := kernel(*args)))
        return faults

    for name, value in {"_best_cuts": watched, "TILE_SUMS": 1, "FEW_CUTS": 1}.items():
        monkeypatch.setattr(fused, name, value)
    return found


def assert_same_tree(config, classes, **reading):
    with compiled(True):
        tree = tl.grow(*table(classes), config, **reading)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sweep, "best_cuts", lambda *_: None)
            assert tree == tl.grow(*table(classes), config, **reading)
    assert len(tl.leaves(tree)) > 3


@pytest.mark.parametrize("classes", [0, 2, 7])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_leaf": 7},
        {"bins": 16},
        {"max_leaves": 12},
        {"score": tl.gain, "min_gain": 0.01},
        {"missing": tl.fractions, "max_depth": 5},
        {"missing": tl.surrogates(), "max_depth": 4},
        {"missing": tl.own_branch},
        {"choose": tl.random_features(2)},
        {"split_numeric": lambda column: tl.thresholds(column)[1:-2:3], "min_leaf": 5},
        {"split_numeric": lambda column: tl.thresholds(column)[-9::2]},
    ],
    ids="+".join,
)
def test_the_kernel_finds_the_cuts_that_batches_find(passes, classes, options):
    config = (tl.cart if classes else tl.cart_regression)(**options)
    assert_same_tree(config, classes)
    assert_same_tree(config, classes, weights=np.random.default_rng(0).uniform(1, 4, 600))
    assert passes.count(True) > 4


def test_hundreds_of_classes_run_in_the_kernel(passes):
    with pytest.warns(tl.DataWarning, match="192 classes"):
        assert_same_tree(tl.cart(max_depth=5), 400)
    assert set(passes) == {True}


@pytest.mark.parametrize("missing", [tl.learned_side, tl.fractions])
@pytest.mark.parametrize(
    "score",
    [
        tl.with_penalties(tl.gain, {0: 0.02}),
        tl.with_vetoes(tl.gain, lambda c: c.feature == 1 and c.weights.min() < 30),
        lambda c: c.impurity_drop if c.feature == 2 else tl.gain(c),
    ],
)
def test_the_features_that_a_score_leaves_alone_run_in_the_kernel(passes, score, missing):
    config = tl.cart_regression(score=score, missing=missing, max_depth=6)
    for each in config, tl.monotone(config, {3: 1}):
        assert_same_tree(each, 0)
        assert set(passes) == {True}
        passes.clear()


def test_a_score_sees_the_features_that_a_chooser_has_used_up(passes):
    used = set()

    def choose(node, winners):
        best = max(winners, key=lambda winner: winner.score, default=None)
        used.add(best and best.feature)
        return best

    score = tl.with_vetoes(tl.gain, lambda candidate: candidate.feature in used)
    with compiled(True):
        tree = tl.grow(*table(0), tl.cart_regression(score=score, choose=choose))
    depths = {(x.split.feature, len(path)) for path, x in tl.walk(tree) if x.children}
    assert len(depths) == len(dict(depths)) > 1
    assert passes.count(True) > 1


def test_a_slice_may_offer_no_cut(passes):
    with compiled(True):
        tree = tl.grow(*table(2), tl.cart(split_numeric=lambda column: tl.thresholds(column)[:0]))
    assert set(passes) == {True}
    assert not any(isinstance(getattr(node, "split", 0), tl.Threshold) for _, node in tl.walk(tree))


def guarded(counts):
    if (total := float(sum(counts))) == 0:
        return 0.0
    return 1 - sum((float(count) / total) ** 2 for count in counts)


def by_kind(counts):
    assert isinstance(counts[0], float)
    return tl.gini(counts) if counts.dtype == float else 0.0


def by_roots(counts):
    p = counts / counts.sum()
    return -(-np.sqrt(abs(p * (1 - p)))).sum() - (p**3).sum() - (p**4).mean()


@pytest.mark.parametrize("impurity", [guarded, by_kind, by_roots, tl.tsallis(3)])
def test_a_users_arithmetic_runs_in_the_kernel(passes, impurity):
    assert_same_tree(tl.cart(impurity=impurity), 3)
    assert set(passes) == {True}


def by_size(counts):
    return tl.gini(counts) * (1 if counts.sum() > 20 else 0.5)


def undefined_when_pure(counts):
    try:
        return 1 / (1 / float(counts[0]) + 1 / float(counts[1])) / counts.sum()
    except ZeroDivisionError:
        return 0.1


@pytest.mark.parametrize("impurity", [by_size, undefined_when_pure])
def test_tallies_that_take_another_way_are_left_to_batches(passes, impurity):
    assert_same_tree(tl.cart(impurity=impurity), 2)
    assert passes == [False]


def forgiving(rounding):
    def impurity(counts):
        with suppress(Exception):
            return tl.gini(counts) * (1 + rounding(counts[0] / 7) % 2)
        return tl.gini(counts)

    return impurity


@pytest.mark.parametrize(
    ("classes", "config"),
    [
        (2, tl.cart(impurity=tl.entropy)),
        (2, tl.cart(score=tl.gain_ratio)),
        (2, tl.cart(score=lambda candidate: -candidate.impurity_drop, max_depth=6)),
        (2, tl.cart(score=lambda c: c.impurity_drop if c.impurity_drop < 0.6 else 0.0)),
        (0, tl.cart_regression(impurity=lambda moments: moments.variance / (9 + moments.mean**2))),
        (2, tl.cart(score=lambda c: tl.gain(c) / (1 + (getattr(c, "kind", None) is None)))),
        (2, tl.cart(impurity=lambda counts: tl.gini(counts) * np.logical_and(*counts))),
        *[(2, tl.cart(impurity=forgiving(f))) for f in (round, math.trunc, math.floor, np.rint)],
    ],
)
def test_what_has_no_formula_is_left_to_batches(passes, classes, config):
    assert_same_tree(config, classes)
    assert not passes
