"""Impurities: plain functions of one node's tally, exactly as a user would write them."""

from typing import Any

import numpy as np
from attrs import field, frozen

from treelib_fp.options import number

TINY = float(np.finfo(float).tiny)


def shares(counts: Any) -> Any:
    """Class weights as shares of their sum.

    >>> shares([3, 1])
    array([0.75, 0.25])
    """
    if type(counts) in (list, tuple):
        counts = np.array(counts, float)
    return counts / counts.sum()


def entropy(counts: Any) -> Any:
    """Shannon entropy in bits (Quinlan 1986).

    >>> float(entropy([2, 1, 1]))
    1.5
    """
    p = shares(counts)
    return 0.0 - p @ np.log2(np.maximum(p, TINY))


def gini(counts: Any) -> Any:
    """The chance that two rows drawn at random differ in class (Breiman et al. 1984).

    >>> float(gini([3, 1]))
    0.375
    """
    p = shares(counts)
    return 1 - p @ p


def misclassification(counts: Any) -> Any:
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

    def __call__(self, counts: Any) -> Any:
        if self.q == 1:
            return entropy(counts) * np.log(2)
        p = shares(counts)
        return abs((1 - (p**self.q).sum()) / (self.q - 1))


def variance(moments: Any) -> Any:
    """The mean squared distance from the mean; for several targets, the mean of theirs.

    >>> from treelib_fp import Moments
    >>> variance(Moments(weight=4, mean=1.0, variance=0.25))
    0.25
    """
    if type(moments) is tuple:
        return sum(each.variance for each in moments) / len(moments)
    return moments.variance
