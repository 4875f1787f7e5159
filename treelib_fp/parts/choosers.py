"""Choosers: which feature's winner splits a node."""

from math import isqrt
from numbers import Integral, Real
from operator import index
from typing import Any, Literal

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Bools, Ints
from treelib_fp.errors import name_of
from treelib_fp.options import function
from treelib_fp.protocols.choosing import (
    Chooser,
    Contest,
    Nodes,
    as_chooser,
    first_best,
    scrambled,
)
from treelib_fp.protocols.config import Choose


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
        features = possible.shape[1]
        seeds = scrambled(nodes.keys ^ scrambled(np.array([self.seed % 2**64], np.uint64)))
        lots = scrambled(seeds[:, None] + np.arange(features, dtype=np.uint64))
        lots[~possible] = 2**64 - 1
        last = min(self._size(features), features) - 1
        drawn = (
            possible & (lots <= np.partition(lots, last)[:, last, None]) if features else possible
        )
        return as_chooser(self.choose).considers(nodes, drawn)

    def batch(self, contest: Contest) -> Ints:
        return as_chooser(self.choose).batch(contest)

    def _size(self, features: int) -> int:
        if isinstance(self.count, Integral):
            return int(self.count)
        return max(isqrt(features) if self.count == "sqrt" else round(self.count * features), 1)

    def __repr__(self) -> str:
        return f"random_features({self.count!r}, seed={self.seed}, choose={name_of(self.choose)})"
