"""Criteria in the many styles that people write them in, each beside the nearest built-in."""

import functools
import math
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from math import log, sqrt
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import toolz
from scipy import special
from toolz import curried

import treelib_fp as tl

PARAMETERS = {"order": 1.5, "floor": 1e-12, "costs": [1.0, 2.0, 0.5]}
SETTINGS = SimpleNamespace(smoothing=0.5)


class Renyi:
    def __init__(self, order):
        self.order = order

    def moment(self, counts):
        total = float(sum(counts))
        return sum(math.pow(count / total, self.order) for count in counts)

    def __call__(self, counts):
        return math.log(self.moment(counts)) / (1 - self.order)


class RenyiBits(Renyi):
    def __call__(self, counts):
        return super().__call__(counts) / math.log(2)


@dataclass
class Root:
    scale: float = 2.0

    @property
    def half(self):
        return self.scale / 2

    def impurity(self, counts):
        p = np.asarray(counts, dtype=float) / np.sum(counts)
        return self.half * sum(sqrt(x * (1 - x)) for x in p)


class Information:
    @staticmethod
    def term(p):
        return -p * math.log2(p) if p else 0.0

    @classmethod
    def entropy(cls, counts):
        return math.fsum(Information.term(count / counts.sum()) for count in counts)


class Distribution:
    def __init__(self, counts):
        self.total = float(counts.sum())
        self.shares = [count / self.total for count in counts]

    def collision(self):
        return math.fsum(p * p for p in self.shares)


def smoothed(prior):
    def entropy(counts):
        total = sum(counts) + prior * len(counts)
        return -sum((n + prior) / total * log((n + prior) / total, 2) for n in counts)

    return entropy


@toolz.curry
def tsallis(order, counts):
    p = np.array(counts) / sum(counts)
    return float(1 - np.sum(p**order)) / (order - 1)


def normalised(counts):
    return np.asarray(counts) / math.fsum(counts)


def piped(counts):
    return 1 - toolz.pipe(counts, normalised, curried.map(lambda p: math.pow(p, 2)), sum)


def from_a_global_dict(counts):
    p = [max(count / counts.sum(), PARAMETERS["floor"]) for count in counts]
    return -sum(cost * x * math.log(x) for cost, x in zip(PARAMETERS["costs"], p, strict=False))


def laplace_gini(counts, settings=SETTINGS):
    p = np.array([count + settings.smoothing for count in counts])
    p /= p.sum()
    return float(1 - np.dot(p, p))


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **options):
        return math.log1p(function(*args, **options))

    return wrapper


def with_a_counter(counts):
    tally = Counter({label: count for label, count in enumerate(counts)})  # noqa: C416
    return 1 - sum((count / tally.total()) ** 2 for count in tally.values())


def with_a_defaultdict(counts):
    sides = defaultdict(float)
    for label, count in enumerate(counts):
        sides[label > 0] += count
    return math.sqrt(sides[True] * sides[False]) / sum(sides.values())


def with_statistics(counts):
    p = [count / sum(counts) for count in counts]
    return statistics.fmean(p) - statistics.pvariance(p) * len(p)


def asking_forgiveness(counts):
    import math

    entropy = 0.0
    for count in counts.tolist():
        p = count / float(counts.sum())
        try:
            entropy -= p * math.log2(p)
        except ValueError:
            continue
    return entropy


def without_replacement(counts):
    n = int(round(counts.sum()))  # noqa: RUF046
    return 1 - sum(int(k) * (int(k) - 1) for k in counts) / (n * n)


def filled_in(counts):
    terms = np.zeros(len(counts))
    for i in range(len(counts)):
        terms[i] = counts[i] * (counts.sum() - counts[i])
    return terms.sum() / counts.sum() ** 2


@functools.cache
def distances(classes):
    return np.abs(np.subtract.outer(np.arange(classes), np.arange(classes)))


def ordinal(counts):
    p = counts / counts.sum()
    return float(p @ distances(len(p)) @ p)


def chi_square(candidate):
    table = np.array(candidate.children)
    table = table[:, table.sum(axis=0) > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(np.sum((table - expected) ** 2 / expected))


def balanced_gain(candidate):
    small, large = sorted(map(float, candidate.weights))
    return tl.gain(candidate) * math.sqrt(small / large)


def gain_by_hand(candidate):
    pairs = zip(candidate.weights, candidate.children, strict=True)
    after = math.fsum(weight * candidate.impurity(child) for weight, child in pairs)
    return candidate.impurity(candidate.parent) - after / float(candidate.weights.sum())


def welch(candidate):
    left, right = candidate.children
    error = math.sqrt((left.variance + 1) / left.weight + (right.variance + 1) / right.weight)
    return math.fabs(left.mean - right.mean) / error


class Sums(NamedTuple):
    n: float
    y: float
    squares: float

    @property
    def spread(self):
        return math.sqrt(max(self.squares / self.n - (self.y / self.n) ** 2, 0) + 1)


class Spread(tl.Statistic):
    def numbers(self, y, rows):
        return y, y * y

    def tally(self, totals):
        return Sums(float(totals.weight), *map(float, totals.sums))

    def value(self, sums):
        return sums.y / sums.n

    def risk(self, sums):
        return sums.n * (sums.spread - 1)


class Line(tl.Statistic):
    """A ridge regression on the column `t` in each leaf."""

    columns = ("t",)

    def numbers(self, y, rows):
        t = rows["t"]
        return np.ones_like(t), t, t * t, y, t * y, y * y

    def value(self, sums):
        return sums[3] / sums[0]

    def risk(self, sums):
        n, t, tt, y, ty, yy = sums
        moments = np.array([y, ty])
        return yy - moments @ np.linalg.solve(np.array([[n, t], [t, tt]]) + np.eye(2), moments)


GINI, ENTROPY = tl.cart(), tl.cart(impurity=tl.entropy)
IMPURITIES = {
    "a callable class": (Renyi(0.5), ENTROPY),
    "a subclass with super()": (RenyiBits(2), ENTROPY),
    "a dataclass's method": (Root().impurity, ENTROPY),
    "static methods": (Information.entropy, ENTROPY),
    "a helper object": (lambda counts: 1 - Distribution(counts).collision(), GINI),
    "a closure": (smoothed(0.5), ENTROPY),
    "toolz.curry": (tsallis(3), GINI),
    "toolz.compose": (toolz.compose(float, np.sum, special.entr, normalised), ENTROPY),
    "toolz.pipe": (piped, GINI),
    "functools.partial": (functools.partial(tsallis.func, PARAMETERS["order"]), ENTROPY),
    "a global dict": (from_a_global_dict, ENTROPY),
    "a default namespace": (laplace_gini, GINI),
    "a decorated built-in": (logged(tl.gini), GINI),
    "a built-in on a list": (lambda c: math.sqrt(tl.entropy([c[0], c[1:].sum()])), ENTROPY),
    "a Counter": (with_a_counter, GINI),
    "a defaultdict": (with_a_defaultdict, GINI),
    "the statistics module": (with_statistics, GINI),
    "try and except": (asking_forgiveness, ENTROPY),
    "Python ints": (without_replacement, GINI),
    "filling np.zeros": (filled_in, GINI),
    "a cached matrix": (ordinal, GINI),
}
STYLES = {  # name: whether the target is classes, the configuration, the nearest built-in
    **{name: (True, tl.cart(impurity=f), near) for name, (f, near) in IMPURITIES.items()},
    "a table without empty columns": (
        True,
        tl.cart(score=chi_square),
        tl.cart(score=tl.chi_square),
    ),
    "a wrapped gain": (True, tl.cart(score=balanced_gain), GINI),
    "gain by hand": (True, tl.cart(impurity=smoothed(1), score=gain_by_hand), ENTROPY),
    "Welch's t": (False, tl.cart_regression(score=welch), tl.cart_regression()),
    "a tally with a property": (
        False,
        tl.cart(statistic=Spread(), impurity=lambda sums: sums.spread),
        tl.cart_regression(),
    ),
    "np.linalg.solve": (
        False,
        tl.cart(statistic=Line(), impurity=lambda sums: Line().risk(sums) / sums[0]),
        tl.cart_regression(),
    ),
}


def table(rows, columns, classes, config):
    """Normal features, a noisy target `y` (numbers, if `classes` is 0), and what `config` reads."""
    random = np.random.default_rng(0)
    x = random.normal(size=(columns, rows))
    y = x[0] + x[1] * x[2] + random.normal(size=rows)
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    extra = {name: random.normal(size=rows) for name in config.statistic.columns}
    return {f"x{i}": column for i, column in enumerate(x)} | extra | {"y": y}
