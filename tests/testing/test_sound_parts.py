"""Built-in parts and textbook functions raise no alarm."""

import math

import numpy as np
import pytest
from attrs import frozen

import treelib_fp as tl
from tests.engine.trials import FACTOR
from treelib_fp.testing import (
    check_config,
    check_impurity,
    check_score,
    check_statistic,
    check_strategy,
)

EXAMPLES = int(8 * FACTOR)


def entropy_in_plain_python(counts):
    return -sum(n / sum(counts) * math.log2(n / sum(counts)) for n in counts if n)


def entropy_with_an_epsilon(counts):
    p = counts / counts.sum()
    return -np.sum(p * np.log2(p + 1e-9))


def kearns_mansour(counts):
    no, yes = counts
    return 2 * math.sqrt(no * yes) / (no + yes)


def ordinal_variation(counts):
    below = counts.cumsum() / counts.sum()
    return below @ (1 - below)


def standard_deviation(moments):
    _, _, variance = moments
    return variance**0.5


@pytest.mark.parametrize(
    "impurity",
    [
        *(tl.gini, tl.entropy, tl.misclassification, tl.tsallis(0.5)),
        *(tl.variance, tl.poisson_deviance, tl.absolute_error),
        *(tl.pinball, ordinal_variation),
        tl.blend({tl.gini: 1, tl.entropy: 2}),
        *(entropy_in_plain_python, entropy_with_an_epsilon, kearns_mansour, standard_deviation),
    ],
)
def test_impurities(impurity):
    check_impurity(impurity, examples=EXAMPLES)


def friedman(candidate):
    left, right = candidate.children
    return left.weight * right.weight / (left.weight + right.weight) * (left.mean - right.mean) ** 2


def kolmogorov_smirnov(candidate):
    (no, yes), (all_no, all_yes) = candidate.children[0], candidate.parent
    return abs(no / all_no - yes / all_yes) if all_no and all_yes else 0.0


def gain_from_rows(candidate):
    groups = tl.child_rows(candidate)
    return -sum(
        rows.weights.sum() * tl.gini(np.bincount(rows.target, rows.weights)) for rows in groups
    )


gain_from_rows.needs_rows = True


@pytest.mark.parametrize(
    "score",
    [
        *(tl.gain, tl.adjusted_gain, tl.gain_ratio, tl.twoing, tl.hellinger, tl.chi_square),
        tl.with_penalties(tl.gain, {"age": 0.1}),
        tl.with_vetoes(tl.gain, lambda candidate: candidate.weights.min() < 1.55),
        *(friedman, kolmogorov_smirnov, gain_from_rows),
        lambda candidate: 1e-9 * tl.gain(candidate),
        lambda candidate: -candidate.impurity_after,
        lambda candidate: candidate.impurity_drop / candidate.parent.variance,
    ],
)
def test_scores(score):
    check_score(score, examples=EXAMPLES)


def deciles(column):
    return [
        tl.Threshold(column.name, cut) for cut in np.quantile(column.values, np.arange(1, 10) / 10)
    ]


def midpoints(column):
    for low, high in zip(column.values, column.values[1:], strict=False):
        yield tl.Threshold(column.name, (low + high) / 2)


def by_mean(column):
    means = [tally.mean for tally in column.tallies]
    levels = column.values[np.argsort(means, kind="stable")]
    return [tl.Subset(column.name, levels[:end], levels[end:]) for end in range(1, len(levels))]


@pytest.mark.parametrize(
    "strategy",
    [
        *(tl.thresholds, tl.c45_thresholds, tl.multiway, tl.one_vs_rest, tl.subsets),
        tl.random_subsets(),
        tl.chained(tl.one_vs_rest, tl.multiway),
        tl.for_column("city", tl.multiway, otherwise=tl.subsets),
        *(deciles, midpoints, by_mean),
    ],
)
def test_strategies(strategy):
    check_strategy(strategy, examples=EXAMPLES)


@frozen
class Uplift(tl.Statistic):
    columns = ("treated",)

    def numbers(self, outcome, rows):
        treated = rows["treated"]
        return treated, 1 - treated, treated * outcome, (1 - treated) * outcome

    def value(self, tally):
        return tally[2] / tally[0] - tally[3] / tally[1]

    def risk(self, tally):
        return tally[0] + tally[1]


@pytest.mark.parametrize(
    "statistic",
    [
        *(
            tl.class_counts(),
            tl.class_counts(weights="balanced"),
            tl.class_counts(weights={"a": 3}),
        ),
        *(tl.moments(), tl.medians(), tl.quantiles(0.9), tl.rates(), tl.rates(exposure="years")),
        Uplift(),
    ],
)
def test_statistics(statistic):
    check_statistic(statistic, examples=EXAMPLES)


@pytest.mark.parametrize(
    "config",
    [
        *(tl.id3(), tl.c45(), tl.cart(), tl.cart_regression(), tl.classifier(), tl.regressor()),
        tl.cart(missing=tl.surrogates(), prune=tl.cost_complexity(cp=0.05)),
        tl.cart(prune=tl.in_turn(tl.cross_validated(folds=3), tl.shrink())),
        tl.cart(bins=3, choose=tl.random_features(1)),
        tl.cart(search=tl.lookahead(), max_leaves=4),
        tl.monotone(tl.cart_regression(), {"age": -1}),
        tl.with_costs(tl.cart(), {("no", "yes"): 3}),
    ],
)
def test_configurations(config):
    check_config(config, examples=EXAMPLES)
