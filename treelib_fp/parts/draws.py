"""Parts that draw at random. A draw depends only on the seed and the node's tree and path."""

from functools import lru_cache
from math import isqrt
from numbers import Integral, Real
from operator import index
from typing import Any, Literal

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array, Bools, Bools2, Floats, Ints, OutBools2, bounds_of, ranges
from treelib_fp.errors import brief, name_of
from treelib_fp.kernels import kernel
from treelib_fp.options import function
from treelib_fp.parts.choosers import best
from treelib_fp.protocols.choosing import (
    Chooser,
    Chosen,
    Contest,
    Nodes,
    as_chooser,
    child_keys,
    scrambled,
)
from treelib_fp.protocols.config import Choose
from treelib_fp.protocols.offers import OneCut, Pattern, Values


def _seeded(keys: Array, seed: int) -> Array:
    return scrambled(keys ^ _key(seed))


@lru_cache
def _key(seed: int) -> Array:
    return scrambled(np.array([seed % 2**64], np.uint64))


def _bits(keys: Array, features: Ints, seed: int) -> Array:
    """Random bits for each of some columns, from its node's key and its feature."""
    return child_keys(_seeded(~keys, seed), features)


def _check_count(part: object, option: object, count: Any) -> None:
    is_share = isinstance(count, Real) and 0 < float(count) <= 1
    is_number = isinstance(count, Integral) and int(count) >= 1
    if isinstance(count, bool) or not (is_share or is_number or count == "sqrt"):
        raise ValueError(
            'count must be a whole number from 1 up, a share up to 1.0 or "sqrt", '
            f"got {brief(count)}"
        )


@frozen(repr=False)
class random_features(Chooser):
    """At each node, `choose` among a random few of the features that can split it (Breiman 2001).

    `count` is a number of features, a share of them, or "sqrt": 1 is one feature and 1.0 is all.
    The other features are not searched.

    >>> random_features("sqrt", seed=1)
    random_features('sqrt', seed=1, choose=best)
    """

    count: int | float | Literal["sqrt"] = field(validator=_check_count, eq=repr)
    seed: int = field(default=0, converter=index, kw_only=True)
    choose: Choose = field(default=best, converter=function, kw_only=True)

    def considers(self, nodes: Nodes, possible: Bools) -> Bools:
        drawn, seeds = np.zeros(possible.shape, bool), _seeded(nodes.keys, self.seed)
        _draw(seeds.view(np.int64), possible, self._size(possible.shape[1]), drawn)
        return as_chooser(self.choose).considers(nodes, drawn)

    def batch(self, contest: Contest) -> Ints | Chosen:
        return as_chooser(self.choose).batch(contest)

    def _size(self, features: int) -> int:
        if isinstance(self.count, Integral):
            return int(self.count)
        return max(isqrt(features) if self.count == "sqrt" else round(self.count * features), 1)

    def __repr__(self) -> str:
        return f"random_features({self.count!r}, seed={self.seed}, choose={name_of(self.choose)})"


@kernel
def _draw(seeds: Ints, possible: Bools2, count: int, drawn: OutBools2) -> None:
    """Shuffle each node's features, as far as it takes to meet `count` that are possible."""
    features = possible.shape[1]
    order = np.empty(features, np.int32)
    for node in range(len(seeds)):
        state, left = np.uint64(seeds[node] & 2**63 - 1), 0
        for feature in range(features):
            order[feature], left = feature, left + int(possible[node, feature])
        left, at = min(left, count), 0
        while left:  # Fisher and Yates, with Knuth's MMIX generator
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = at + (int(state >> np.uint64(33)) * (features - at) >> 31)
            feature, order[other] = int(order[other]), order[at]
            drawn[node, feature] = possible[node, feature]
            left, at = left - int(possible[node, feature]), at + 1


@frozen(kw_only=True)
class random_thresholds(OneCut):
    """One threshold for each column, drawn evenly from its range at the node (Geurts et al. 2006).

    >>> import treelib_fp as tl
    >>> tree = tl.grow({"x": [0, 10]}, ["a", "b"], tl.cart(split_numeric=random_thresholds()))
    >>> 0 <= tree.root.split.value < 10
    True
    """

    seed: int = field(default=0, converter=index)

    def shares(self, keys: Array, features: Ints) -> Floats:
        shares: Floats = (_bits(keys, features, self.seed) >> 11) * 2.0**-53
        return shares


@frozen(kw_only=True)
class random_subsets(Pattern):
    """One split for each category, which sends each level to a random side (Geurts et al. 2006).

    If all would go one way, one of them is drawn to go the other.

    >>> import treelib_fp as tl
    >>> config = tl.cart(split_categorical=random_subsets(), max_depth=1)
    >>> tl.grow({"x": [*"abcde"]}, [*"uuvvv"], config).root.split
    Subset(feature='x', values=('a',), others=('b', 'c', 'd', 'e'))
    """

    seed: int = field(default=0, converter=index)

    def counts(self, values: Values) -> Ints:
        return np.ones_like(values.sizes)

    def sides(self, values: Values, columns: Ints, numbers: Ints) -> Array:
        sizes, bits = values.sizes[columns], _bits(*values.places(), self.seed)[columns]
        sides = (child_keys(bits.repeat(sizes), ranges(0 * sizes, sizes)) >> 63).astype(np.int64)
        starts = bounds_of(sizes)[:-1]
        alike = np.add.reduceat(sides, starts) % sizes == 0
        sides[(starts + (bits >> 1).astype(np.int64) % sizes)[alike]] ^= 1
        return sides

    def children(self, values: Values, counts: Ints) -> Array:
        sides = self.sides(values, np.arange(len(counts)), 0 * counts)
        parted = values.sums[:, None] * np.array([1.0 - sides, sides])
        return np.add.reduceat(parted, values.bounds[:-1], axis=2)
