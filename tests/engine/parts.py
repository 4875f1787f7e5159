"""Parts as users write them: each takes a way through the engine that the built-in ones do not."""

from itertools import combinations

import numpy as np
from attrs import frozen

import treelib_fp as tl


def wrapped(part):
    """A plain function that hides the part's batch form. `inner` is for the tests alone."""

    def plain(*args):
        return part(*args)

    plain.inner = part
    return plain


def listed(strategy):
    def plain(column):
        return list(strategy(column))

    plain.inner = strategy
    return plain


def unwrapped(part):
    return getattr(part, "inner", part)


def textbook_entropy(counts):
    return -sum(p * np.log2(p) for p in counts / counts.sum() if p > 0)


def deviation(moments):
    return moments.variance**0.5


def cautious_gain(candidate):
    if candidate.weights.min() < 0.1501 * candidate.node.weight:
        return -np.inf
    return tl.gain(candidate) / (
        1 + candidate.node.depth + candidate.levels + candidate.present_weight
    )


def gain_from_tallies(candidate):
    after = zip(candidate.weights, map(candidate.impurity, candidate.children), strict=True)
    before = candidate.weights.sum() * candidate.impurity(candidate.parent)
    drop = before - sum(weight * impurity for weight, impurity in after)
    return drop / (candidate.node.weight + candidate.missing_weight)


def most_allowed(node, winners):
    return max(winners, key=lambda winner: winner.allowed) if node.depth < 3 else None


def at_the_values(column):
    """Out of order, and with one that leaves a child empty."""
    return [tl.Threshold(column.name, value) for value in column.values[::-2]]


def every_other_cut(column):
    return tl.thresholds(column)[::2]


def low_end(gap):
    return gap.low


@frozen
class Bands:
    feature: str
    low: object
    high: object

    @property
    def conditions(self):
        ends = None, self.low, self.high, None
        return tuple(tl.Range(self.feature, *ends[i : i + 2]) for i in range(3))


def bands_or_cuts(column):
    yield from (Bands(column.name, *pair) for pair in combinations(column.values[:4], 2))
    yield from tl.thresholds(column)[:1]
    yield tl.IsMissing(column.name)


@frozen
class BothAre:
    features: tuple
    values: tuple

    @property
    def conditions(self):
        return tl.Described(self.features, "not both"), tl.Described(self.features, "both")

    def route(self, rows):
        pairs = zip(self.features, self.values, strict=True)
        return np.all([rows[name] == value for name, value in pairs], axis=0).astype(int)


def pairs_of_levels(column):
    for other in column.node.schema.layout.features:
        if not other.ordered:
            names = column.name, other.name
            yield from (BothAre(names, (value, other.levels[0])) for value in column.values)


pairs_of_levels.needs_rows = True


@frozen
class Midrange(tl.RowStatistic):
    def summary(self, rows):
        return rows.target.min(), rows.target.max()

    def tally(self, totals):
        return totals.weight, *totals.sums

    def value(self, tally):
        return (tally[1] + tally[2]) / 2

    def risk(self, tally):
        return tally[0] * spread(tally)


def spread(tally):
    return tally[2] - tally[1]


@frozen
class RawMoments(tl.Statistic):
    def numbers(self, target, rows):
        return np.ones(rows.size), target, abs(target)

    def value(self, tally):
        return tally[1] / tally[0]

    def risk(self, tally):
        return tally[0]


def mixed_signs(tally):
    return (1 + tally[2] / tally[0]) - (tally[1] / tally[0]) ** 2 / 100


@frozen
class Halving:
    """A budget that each child inherits less of."""

    start = (1.0,)

    def __call__(self, state, split, tallies):
        return [state / (2 + child) for child in range(len(tallies))]


def gain_within_budget(candidate):
    return tl.gain(candidate) if candidate.node.state[0] > 0.2 else -np.inf
