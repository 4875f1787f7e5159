"""Choosers: which feature's winner splits a node."""

from math import isqrt
from numbers import Integral, Real
from operator import index
from typing import Any, Literal

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Bools, Floats2, Ints
from treelib_fp.errors import name_of
from treelib_fp.options import function
from treelib_fp.parts.impurities import TINY
from treelib_fp.parts.scores import split_information
from treelib_fp.protocols.choosing import (
    Chooser,
    Contest,
    Nodes,
    as_chooser,
    first_best,
    scrambled,
)
from treelib_fp.protocols.config import Choose

NEAR_AVERAGE = 0.001
"""How many bits below the average a gain may be and still compete."""

NEGLIGIBLE = 1e-6
"""A gain or a ratio this small counts as none, and ratios this close are tied, as in J48."""

MANY_LEVELS = 0.3
"""A category with this many levels for each row of the table is left out of the average."""


@frozen(repr=False)
class Best(Chooser):
    """The highest score if it is `above` a floor, and the earliest feature on a tie."""

    above: float

    def batch(self, contest: Contest) -> Ints:
        return first_best(contest.scores, self.above)

    def __repr__(self) -> str:
        return "best" if self.above else "best_positive"


best = Best(-np.inf)
"""The highest score, even if it gains nothing: the splits below it may, as in XOR."""

best_positive = Best(0.0)
"""The highest score, if it is above zero."""


def _check_count(part: object, option: object, count: Any) -> None:
    is_share = isinstance(count, Real) and 0 < float(count) <= 1
    is_number = isinstance(count, Integral) and int(count) >= 1
    if isinstance(count, bool) or not (is_share or is_number or count == "sqrt"):
        raise ValueError(
            f'count must be a whole number from 1 up, a share up to 1.0 or "sqrt", got {count!r}'
        )


@frozen(repr=False)
class random_features(Chooser):
    """At each node, `choose` among a random few of the features that can split it (Breiman 2001).

    `count` is a number of features, a share of them, or "sqrt": 1 is one feature and 1.0 is all.
    The draw depends only on the seed and the node's path. The other features are not searched.

    >>> random_features("sqrt", seed=1)
    random_features('sqrt', seed=1, choose=best)
    """

    count: int | float | Literal["sqrt"] = field(validator=_check_count, eq=repr)
    seed: int = field(default=0, converter=index, kw_only=True)
    choose: Choose = field(default=best, converter=function, kw_only=True)

    def considers(self, nodes: Nodes, possible: Bools) -> Bools:
        if not (features := possible.shape[1]):
            return possible
        seeds = scrambled(nodes.keys ^ scrambled(np.array([self.seed % 2**64], np.uint64)))
        lots = scrambled(seeds[:, None] + np.arange(features, dtype=np.uint64))
        lots[~possible] = 2**64 - 1
        last = min(self._size(features), features) - 1
        drawn = possible & (lots <= np.partition(lots, last)[:, last, None])
        return as_chooser(self.choose).considers(nodes, drawn)

    def batch(self, contest: Contest) -> Ints:
        return as_chooser(self.choose).batch(contest)

    def _size(self, features: int) -> int:
        if isinstance(self.count, Integral):
            return int(self.count)
        return max(isqrt(features) if self.count == "sqrt" else round(self.count * features), 1)

    def __repr__(self) -> str:
        return f"random_features({self.count!r}, seed={self.seed}, choose={name_of(self.choose)})"


@frozen(repr=False)
class BestGainRatio(Chooser):
    """The highest gain ratio among the features whose gain is at least the average.

    An ordered feature first pays for its choice of cut: log2 of the number of cuts, divided by the
    node's weight, as in J48. Scores are taken to be in bits. A numeric target has units of its own,
    so there the node's whole impurity counts as one bit.
    """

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
    ordered = np.array([feature.ordered for feature in contest.features], bool)
    price = np.log2(np.maximum(contest.allowed, 1)) / contest.weights[:, None]
    bit = 1 if contest.schema.classes else np.maximum(contest.impurities, TINY)[:, None]
    gains = contest.scores / bit - ordered * price
    return np.where((gains > NEGLIGIBLE) | ~ordered, gains, -np.inf)


def _has_many_levels(contest: Contest) -> Bools:
    """Which features have too many levels to count in the average: none, if the table's all do."""
    schema = contest.schema
    many = {
        feature.name
        for feature in schema.layout.features
        if not feature.ordered and len(feature.levels) >= MANY_LEVELS * schema.weight
    }
    some = len(many) < len(schema.layout.features)
    return np.array([some and feature.name in many for feature in contest.features], bool)


best_gain_ratio = BestGainRatio()
