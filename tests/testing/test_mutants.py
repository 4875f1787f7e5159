"""Plausible slips in correct parts, each caught by the law that it breaks."""

import numpy as np
import pytest

import treelib_fp as tl
from tests.testing.laws import assert_breaks
from treelib_fp.testing import check_config, check_impurity, check_score, check_statistic

MIX, CLASSES, CHILDREN = "notices every mix", "treats classes alike", "treats children alike"
USELESS, VALUE = "useless splits score lowest", "value minimises risk"
WEIGHT_UNITS = "the weights' units change nothing"
TARGET_UNITS = "the target's units change nothing"


def shares(counts):
    return counts / counts.sum()


IMPURITIES = {
    "a Gini of the first two classes": (lambda n: 2 * shares(n)[0] * shares(n)[1], MIX),
    "a Gini that pools the later classes": (lambda n: tl.gini(np.array([n[0], n[1:].sum()])), MIX),
    "a Gini that stops a class short": (
        lambda n: (shares(n) * (1 - shares(n)))[:-1].sum(),
        CLASSES,
    ),
    "a Gini that skips the first class": (
        lambda n: (shares(n) * (1 - shares(n)))[1:].sum(),
        CLASSES,
    ),
    "a Gini of the two largest classes": (lambda n: tl.gini(np.sort(n)[-2:]), "concave"),
    "a rounded Gini": (lambda n: np.round(tl.gini(n), 1), "concave"),
    "the smallest share for the error rate": (lambda n: shares(n).min(), MIX),
    "an entropy without rare classes": (lambda n: tl.entropy(n * (shares(n) > 0.02)), MIX),
    "a smoothed entropy": (lambda n: tl.entropy(n + 1), "scale-free"),
    "no impurity at all": (lambda n: 0.0, MIX),
    "a capped variance": (lambda m: min(m.variance, 1.0), TARGET_UNITS),
    "a variance about zero": (lambda m: m.variance + m.mean**2, "zero when pure"),
    "a sample variance": (lambda m: m.variance * m.weight / max(m.weight - 1, 1), "scale-free"),
}


@pytest.mark.parametrize("name", IMPURITIES)
def test_impurities(name):
    impurity, law = IMPURITIES[name]
    assert_breaks(law, check_impurity, impurity)


def test_a_third_class_is_missed_where_there_are_just_three():
    impurity, _ = IMPURITIES["a Gini that stops a class short"]
    assert_breaks(CLASSES, check_impurity, impurity, targets=[*"abc"])


def drop(candidate, weights):
    return candidate.impurity_before - weights @ candidate.impurities / weights.sum()


def gap(candidate):
    left, right = candidate.children
    return left.mean - right.mean


def short_twoing(candidate):
    left, right = map(shares, candidate.children)
    return shares(candidate.weights).prod() * abs(left - right)[:-1].sum() ** 2


def gain_of_two(candidate):
    return candidate.impurity_before - shares(candidate.weights[:2]) @ candidate.impurities[:2]


SCORES = {
    "an unweighted mean": (lambda c: c.impurity_before - c.impurities.mean(), USELESS),
    "a sum for a mean": (lambda c: c.impurity_before - c.impurities.sum(), USELESS),
    "the first child alone": (lambda c: c.impurity_before - c.impurities[0], CHILDREN),
    "the last child by its share": (
        lambda c: shares(c.weights)[-1] * (c.impurity_before - c.impurities[-1]),
        CHILDREN,
    ),
    "the purest child alone": (
        lambda c: c.impurity_before - c.impurities.min(),
        "every child counts",
    ),
    "the worst child alone": (lambda c: c.impurity_before - c.impurities.max(), USELESS),
    "two children of three": (gain_of_two, CHILDREN),
    "shares of the whole node": (
        lambda c: c.impurity_before - c.weights @ c.impurities / c.node.weight,
        "missing values earn nothing",
    ),
    "swapped weights": (lambda c: drop(c, c.weights[::-1]), USELESS),
    "squared weights": (lambda c: drop(c, c.weights**2), USELESS),
    "a constant": (lambda c: 1.0, "higher is better"),
    "the parent's impurity": (lambda c: c.impurity_before, "higher is better"),
    "balance alone": (lambda c: tl.entropy(c.weights), "higher is better"),
    "a ratio upside down": (lambda c: tl.gain(c) * tl.entropy(c.weights), USELESS),
    "a gap without its size": (lambda c: gap(c) * shares(c.weights).prod(), CHILDREN),
    "a gap without the weights": (lambda c: gap(c) ** 2, "children count by weight"),
    "a twoing that stops a class short": (short_twoing, CLASSES),
    "a veto of one side": (lambda c: tl.gain(c) if c.weights[0] >= 2 else -np.inf, CHILDREN),
    "a pseudo-count": (lambda c: tl.gain(c) * (c.weights / (c.weights + 1)).prod(), WEIGHT_UNITS),
    "a rounded gain": (lambda c: np.round(gap(c) ** 2 * c.weights.prod(), 3), TARGET_UNITS),
}


@pytest.mark.parametrize("name", SCORES)
def test_scores(name):
    score, law = SCORES[name]
    assert_breaks(law, check_score, score)


class Mean(tl.Statistic):
    def numbers(self, y, rows):
        return np.ones_like(y), y, y * y

    def value(self, t):
        return t[1] / t[0]

    def risk(self, t):
        return t[2] - t[1] ** 2 / t[0]


def squares_about_the_value(self, t):
    return t[2] - 2 * self.value(t) * t[1] + t[0] * self.value(t) ** 2


def median(rows):
    order = rows.target.argsort()
    below = rows.weights[order].cumsum()
    return rows.target[order][np.argmax(below >= below[-1] * (0.5 - 1e-9))]


def mean(rows):
    return np.average(rows.target, weights=rows.weights)


class Median(tl.RowStatistic):
    centre = staticmethod(median)

    def distance(self, rows):
        return rows.weights @ abs(rows.target - median(rows))

    def summary(self, rows):
        return self.centre(rows), self.distance(rows)

    def value(self, t):
        return t[0]

    def risk(self, t):
        return t[1]


class Vote(tl.Statistic):
    classifies = True

    def numbers(self, y, rows):
        return tl.OneHot(y, len(rows.table.classes))

    def value(self, t):
        return "abcd"[np.argmax(t >= t.max() * (1 - 1e-9))]

    def risk(self, t):
        return t.sum() - t.max()


class Rate(Mean):
    """A slope through the origin, by weighted least squares."""

    columns = ("years",)

    def numbers(self, y, rows):
        return rows["years"], y, y * y / rows["years"], np.ones_like(y)


def mutant(base, **members):
    return type(f"Faulty{base.__name__}", (base,), members)()


def rarest(self, t):
    return "abcd"[np.argmin(np.where(t > 0, t, np.inf))]


STATISTICS = {
    "a mean that is off by one": (mutant(Mean, value=lambda s, t: t[1] / t[0] + 1), VALUE),
    "a sum for a mean": (mutant(Mean, value=lambda s, t: t[1]), VALUE),
    "a smoothed mean": (mutant(Mean, value=lambda s, t: t[1] / (t[0] + 1)), VALUE),
    "a root mean square": (
        mutant(Mean, value=lambda s, t: np.sign(t[1]) * np.sqrt(t[2] / t[0])),
        VALUE,
    ),
    "a shrunk mean with its own loss": (
        mutant(Mean, value=lambda s, t: 0.9 * t[1] / t[0], risk=squares_about_the_value),
        VALUE,
    ),
    "squares about zero": (mutant(Mean, risk=lambda s, t: t[2]), MIX),
    "no risk at all": (mutant(Mean, risk=lambda s, t: 0.0), MIX),
    "a risk weighed twice": (
        mutant(Mean, risk=lambda s, t: t[0] * t[2] - t[1] ** 2),
        "useless splits save nothing",
    ),
    "a mean with absolute error": (mutant(Median, centre=staticmethod(mean)), VALUE),
    "a median with squared error": (
        mutant(Median, distance=lambda s, rows: rows.weights @ (rows.target - mean(rows)) ** 2),
        VALUE,
    ),
    "a median that ignores weights": (
        mutant(Median, centre=staticmethod(lambda rows: np.median(rows.target))),
        "weights equal copies",
    ),
    "the rarest class": (mutant(Vote, value=rarest), VALUE),
    "the errors of two classes": (mutant(Vote, risk=lambda s, t: min(t[0], t[1])), MIX),
    "a rate for each row": (mutant(Rate, value=lambda s, t: t[1] / t[3]), VALUE),
}


@pytest.mark.parametrize("name", STATISTICS)
def test_statistics(name):
    statistic, law = STATISTICS[name]
    assert_breaks(law, check_statistic, statistic)


@pytest.mark.parametrize("statistic", [Mean(), Median(), Vote(), Rate()])
def test_the_statistics_are_sound_before_the_slip(statistic):
    check_statistic(statistic, examples=20)


def test_a_configuration_with_an_absolute_tolerance():
    def choose(node, winners):
        return tl.best(node, winners) if node.impurity > 1e-7 else None

    assert_breaks(TARGET_UNITS, check_config, tl.cart_regression(choose=choose))


def test_a_configuration_that_takes_weight_for_rows():
    def choose(node, winners):
        return tl.best(node, winners) if node.weight >= 2 else None

    assert_breaks(WEIGHT_UNITS, check_config, tl.cart(choose=choose))
