"""Choosers: which feature's winner splits a node."""

from collections.abc import Sequence
from hashlib import shake_128
from itertools import compress
from math import isqrt
from numbers import Integral, Real
from operator import index
from typing import Any, Literal

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Bools, Ints
from treelib_fp.errors import name_of
from treelib_fp.parts.options import function
from treelib_fp.protocols.choosing import Chooser, Contest, first_best, margin
from treelib_fp.protocols.config import Choose
from treelib_fp.protocols.views import OpenNode, Schema, Winner
from treelib_fp.tree.values import Name, Path


@frozen(repr=False)
class Best(Chooser):
    """The highest score, and the earliest feature on a tie."""

    positive: bool

    def batch(self, contest: Contest) -> Ints:
        scores = contest.scores
        if self.positive:
            scores = np.where(scores > margin(scores, contest.impurities[:, None]), scores, -np.inf)
        return first_best(scores, contest.impurities)

    def __repr__(self) -> str:
        return "best_positive" if self.positive else "best"


best = Best(positive=False)
"""The highest score, even if it gains nothing: the splits below it may, as in XOR."""

best_positive = Best(positive=True)
"""The highest score, if it is above zero."""


def _check_count(part: object, option: object, count: Any) -> None:
    is_share = isinstance(count, Real) and 0 < float(count) <= 1
    is_number = isinstance(count, Integral) and int(count) >= 1
    if isinstance(count, bool) or not (is_share or is_number or count == "sqrt"):
        raise ValueError(
            f'count must be a whole number from 1 up, a share up to 1.0 or "sqrt", got {count!r}'
        )


@frozen(repr=False)
class RandomFeatures:
    """See `random_features`. A count of 1 is one feature and 1.0 is all, so they differ."""

    count: Any = field(validator=_check_count, eq=repr)
    seed: int = field(converter=index)
    choose: Choose = field(converter=function)

    def drawn(
        self, schema: Schema, paths: Sequence[Path], names: Sequence[Name], able: Bools
    ) -> Bools:
        """Which of the named features take part at each path, of those `able` to split there."""
        positions = {name: i for i, name in enumerate(schema.layout.by_name)}
        seeds = (shake_128(repr((self.seed, path)).encode()) for path in paths)
        noise = np.frombuffer(b"".join(seed.digest(4 * len(positions)) for seed in seeds), "<u4")
        lots = noise.reshape(len(paths), -1)[:, [positions[name] for name in names]]
        ranks = np.where(able, lots, np.inf).argsort(kind="stable").argsort()
        return able & (ranks < self._size(len(positions)))

    def _size(self, features: int) -> int:
        if isinstance(self.count, Integral):
            return int(self.count)
        return max(isqrt(features) if self.count == "sqrt" else round(self.count * features), 1)

    def __call__(self, node: OpenNode, winners: Sequence[Winner]) -> Winner | None:
        names = [winner.feature for winner in winners]
        (drawn,) = self.drawn(node.schema, [node.path], names, np.ones((1, len(names)), bool))
        return self.choose(node, tuple(compress(winners, drawn)))

    def __repr__(self) -> str:
        return f"random_features({self.count!r}, seed={self.seed}, choose={name_of(self.choose)})"


@frozen(repr=False)
class BatchedRandomFeatures(RandomFeatures, Chooser):
    """The same around a chooser that has a batch form."""

    choose: Chooser

    def batch(self, contest: Contest) -> Ints:
        names = [feature.name for feature in contest.features]
        drawn = self.drawn(contest.schema, contest.paths, names, contest.scores > -np.inf)
        scores = np.where(drawn, contest.scores, -np.inf)
        return self.choose.batch(evolve(contest, scores=scores, allowed=contest.allowed * drawn))


def random_features(
    count: int | float | Literal["sqrt"], *, seed: int = 0, choose: Choose = best
) -> Choose:
    """At each node, `choose` among a random few of the features that can split it (Breiman 2001).

    `count` is a number of features, a share of them, or "sqrt". The draw depends only on the
    seed and the node's path.

    >>> random_features("sqrt", seed=1)
    random_features('sqrt', seed=1, choose=best)
    """
    if isinstance(choose, Chooser):
        return BatchedRandomFeatures(count, seed, choose)
    return RandomFeatures(count, seed, choose)
