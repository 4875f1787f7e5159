"""Choosers: which feature's winner splits a node."""

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Bools, Floats2, Ints
from treelib_fp.parts.impurities import TINY
from treelib_fp.parts.scores import gain_ratio, split_information
from treelib_fp.protocols.choosing import (
    Chooser,
    Contest,
    first_best,
)

NEAR_AVERAGE = 0.001
"""How many bits below the average a gain may be and still compete."""

NEGLIGIBLE = 1e-6
"""A gain or a ratio this small counts as none, and ratios this close are tied, as in J48."""

MANY_LEVELS = 0.3
"""A category with this many levels for each row of the table is left out of the average."""


@frozen(repr=False)
class Highest(Chooser):
    """The highest score if it is `above` a floor, and the earliest feature on a tie."""

    above: float

    def batch(self, contest: Contest) -> Ints:
        return first_best(contest.scores, self.above)

    def __repr__(self) -> str:
        return "best" if self.above else "best_positive"


best = Highest(-np.inf)
"""The highest score, even if it gains nothing: the splits below it may, as in XOR."""

best_positive = Highest(0.0)
"""The highest score, if it is above zero."""


@frozen(repr=False)
class BestGainRatio(Chooser):
    """The highest gain ratio among the features whose gain is at least the average.

    An ordered feature first pays for its choice of cut: log2 of the number of cuts, divided by the
    node's weight in observations, as in J48. Scores are taken to be in bits. A numeric target has
    units of its own, so there the node's whole impurity counts as one bit.
    """

    ranks_by = staticmethod(gain_ratio)

    def batch(self, contest: Contest) -> Ints:
        if not contest.features:
            return np.full(len(contest.paths), -1)
        gains = _corrected(contest)
        averaged = (gains > -np.inf) & ~_has_many_levels(contest)
        counts = averaged.sum(axis=1, keepdims=True)
        average = gains.sum(axis=1, where=averaged, keepdims=True) / np.maximum(counts, 1)
        competes = (counts > 0) & (gains >= average - NEAR_AVERAGE)
        information = contest.measure(split_information)
        ratios = np.divide(gains, information, out=np.full(gains.shape, -np.inf), where=competes)
        top = ratios.max(axis=1, keepdims=True)
        return np.where(top[:, 0] > NEGLIGIBLE, (ratios >= top - NEGLIGIBLE).argmax(axis=1), -1)

    def __repr__(self) -> str:
        return "best_gain_ratio"


def _corrected(contest: Contest) -> Floats2:
    """The gains less the price of a cut, or -inf for an ordered feature that cannot pay it."""
    ordered = contest.schema.layout.ordered
    observations = contest.weights / contest.schema.mean_weight
    price = np.log2(np.maximum(contest.allowed, 1)) / observations[:, None]
    bit = 1 if contest.schema.classes else np.maximum(contest.impurities, TINY)[:, None]
    gains = contest.scores / bit - ordered * price
    return np.where((gains > NEGLIGIBLE) | ~ordered, gains, -np.inf)


def _has_many_levels(contest: Contest) -> Bools:
    """Which features have too many levels to count in the average: none, if the table's all do."""
    schema = contest.schema
    enough = MANY_LEVELS * (schema.observations or schema.weight)
    levels = np.array([len(feature.levels) for feature in contest.features])
    many: Bools = ~schema.layout.ordered & (levels >= enough)
    return many & ~many.all()


best_gain_ratio = BestGainRatio()
