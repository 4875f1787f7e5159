"""Impurities: plain functions of one node's tally, exactly as a user would write them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array
from treelib_fp.options import number
from treelib_fp.tree.values import Moments

TINY = float(np.finfo(float).tiny)

Counts: TypeAlias = Array | Sequence[float] | Mapping[Any, float]
"""A weight for each class: an array, a list, or a mapping such as a `Counter`."""


def shares(counts: Counts) -> Any:
    """Class weights as shares of their sum.

    >>> shares([3, 1])
    array([0.75, 0.25])
    """
    if not isinstance(counts, np.ndarray):
        if isinstance(counts, tuple) and hasattr(counts, "_fields"):
            raise TypeError(f"expected a weight for each class, got {type(counts).__name__}")
        counts = np.array([*(counts.values() if isinstance(counts, Mapping) else counts)], float)
    return counts / counts.sum()


def entropy(counts: Counts) -> Any:
    """Shannon entropy in bits (Quinlan 1986).

    >>> from collections import Counter
    >>> float(entropy([2, 1, 1])), float(entropy(Counter("abba")))
    (1.5, 1.0)
    """
    p = shares(counts)
    return 0.0 - p @ np.log2(np.maximum(p, TINY))


def gini(counts: Counts) -> Any:
    """The chance that two rows drawn at random differ in class (Breiman et al. 1984).

    >>> float(gini([3, 1]))
    0.375
    """
    p = shares(counts)
    return 1 - p @ p


def misclassification(counts: Counts) -> Any:
    """The share of the weight that lies outside the largest class.

    >>> float(misclassification([3, 1]))
    0.25
    """
    return 1 - shares(counts).max()


def _order(q: float) -> float:
    return number(q, "q", above=True)


@frozen
class tsallis:
    """The entropy of order `q` (Tsallis 1988). Order 2 is `gini`, and 1 is Shannon's in nats.

    >>> float(tsallis(3)([1, 1]))
    0.375
    """

    q: float = field(converter=_order)

    def __call__(self, counts: Counts) -> Any:
        if self.q == 1:
            return entropy(counts) * np.log(2)
        p = shares(counts)
        return abs((1 - (p**self.q).sum()) / (self.q - 1))


def variance(moments: Moments | tuple[Moments, ...]) -> Any:
    """The mean squared distance from the mean; for several targets, the mean of theirs.

    >>> variance(Moments(weight=4, mean=1.0, variance=0.25))
    0.25
    """
    tally: Any = moments
    if type(tally) is tuple:
        return sum(each.variance for each in tally) / len(tally)
    return tally.variance
