"""How well the risks that a survival tree gives rows put their times in order."""

from math import nan

import numpy as np

from treelib_fp.arrays import Bools, Floats, Ints, OutFloats, Strided
from treelib_fp.kernels import expect, helper, kernel


def concordance(times: Floats, events: Bools, risks: Floats, weights: Strided) -> float:
    """Of the pairs in which one row is known to end first, the share where it has the higher risk.

    This is Harrell's index. Equal risks count half, and a pair weighs the product of its weights.
    A row that is censored at the time of another's event outlives it. Without pairs it is NaN.

    >>> times, events = np.array([1.0, 2.0, 3.0]), np.array([True, True, False])
    >>> concordance(times, events, np.array([0.9, 0.9, 0.1]), np.ones(3))
    0.8333333333333334
    """
    ranks = np.unique(risks, return_inverse=True)[1]
    order = np.lexsort((weights, ranks, events, -times))
    shares = weights[order] / weights.max()
    expect(len(order) * 30)
    right, pairs = _pairs(
        times[order], events[order], ranks[order], shares, np.zeros(len(order) + 2)
    )
    return float(right / pairs) if pairs else nan


@kernel
def _pairs(
    times: Floats, events: Bools, ranks: Ints, weights: Floats, sums: OutFloats
) -> tuple[float, float]:
    """The weight of the pairs in order, and of all. Rows come latest first, the censored earlier.

    `sums` is a Fenwick tree of the weight, by rank of risk, that is known to outlive the next row.
    """
    right = pairs = later = 0.0
    added = 0
    for row in range(len(times)):
        if not events[row]:
            continue
        while times[added] > times[row] or not events[added]:
            later, at = later + weights[added], int(ranks[added]) + 1
            while at < len(sums):
                sums[at], at = sums[at] + weights[added], at + (at & -at)
            added += 1
        rank = int(ranks[row])
        right += weights[row] * (_below(sums, rank) + _below(sums, rank + 1)) / 2
        pairs += weights[row] * later
    return right, pairs


@helper
def _below(sums: OutFloats, rank: int) -> float:
    """The weight of the lower ranks."""
    total = 0.0
    while rank:
        total, rank = total + sums[rank], rank & (rank - 1)
    return total
