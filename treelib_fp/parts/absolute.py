"""Absolute error, with the weighted median as a node's answer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from treelib_fp.arrays import (
    Array,
    Floats,
    Floats2,
    Ints,
    OutFloats2,
    OutFloats3,
    OutInts,
    OutInts2,
    Strided,
    sizes_of,
)
from treelib_fp.kernels import helper, kernel
from treelib_fp.parts.impurities import TINY
from treelib_fp.parts.numeric import Elementwise, one_target
from treelib_fp.protocols.statistic import RowStatistic, Totals
from treelib_fp.table.table import Rows
from treelib_fp.tree.values import MARGIN

_BITS = 4
"""A block of ranks is made of `2**_BITS` smaller ones."""


class Median(NamedTuple):
    """The tally of `medians()`. `deviation` is the mean distance from the median."""

    weight: float
    median: float
    deviation: float


@frozen
class medians(Elementwise, RowStatistic):
    """A node predicts the weighted median, and risks the sum of the distances from it.

    Where the weight divides exactly in half, the median is midway between the two middle values.

    >>> import treelib_fp as tl
    >>> config = tl.cart(statistic=medians(), impurity=absolute_error)
    >>> tl.grow({"x": [0, 0, 0, 0], "y": [1, 2, 4, 99]}, "y", config).root.tally
    Median(weight=4.0, median=3.0, deviation=25.0)
    """

    def summary(self, rows: Rows) -> Sequence[float]:
        return tuple(self.summaries(rows, np.array([0, rows.size]))[:, 0])

    def summaries(self, rows: Rows, bounds: Ints) -> Floats2:
        return self.running(rows, bounds)[:, bounds[1:] - 1]

    def running(self, rows: Rows, bounds: Ints) -> Floats2:
        target, sizes = one_target(rows, self), sizes_of(bounds)
        group = np.arange(len(sizes)).repeat(sizes)
        longest = int(sizes.max())
        blocks = np.empty((longest.bit_length() // _BITS + 1, longest + 1, 2))
        links, found = np.empty((2, longest + 2), np.int64), np.empty((2, rows.size))
        order = target.argsort()
        _running_medians(target, rows.weights, bounds, group, order, links, blocks, found)
        return found

    def tally(self, totals: Totals) -> Median:
        median, distance = totals.sums
        return Median(totals.weight, median, distance / totals.weight)

    def value(self, tally: Median) -> Any:
        return tally.median

    def risk(self, tally: Median) -> Any:
        return tally.weight * tally.deviation

    def loss(self, answers: Array, rows: Rows) -> Any:
        """Each row's absolute error."""
        return abs(answers - rows.target)

    def orderings(self, totals: Totals) -> Array:
        keys: Array = totals.sums[:1] - totals.sums[:1].min(axis=-1, keepdims=True)
        return keys


def absolute_error(tally: Median) -> Any:
    """The mean distance from the median; for `medians()`."""
    if not isinstance(tally, Median):
        raise TypeError("absolute_error needs statistic=medians()")
    return tally.deviation


@helper
def _seek(
    blocks: OutFloats3, levels: int, rank: int, weight: float, total: float, goal: float
) -> tuple[int, float, float]:
    """Move to the first rank at which the weight reaches `goal`, a whole block at a time.

    `weight` and `total` are what the lower ranks add up to, before the move and after it.
    """
    while weight >= goal:
        level, block = 0, rank
        while level + 1 < levels and block % 2**_BITS == 0:
            if weight - blocks[level + 1, (block >> _BITS) - 1, 0] < goal:
                break
            level, block = level + 1, block >> _BITS
        weight, total = weight - blocks[level, block - 1, 0], total - blocks[level, block - 1, 1]
        rank -= 1 << level * _BITS
    while weight + blocks[0, rank, 0] < goal:
        level, block = 0, rank
        while level + 1 < levels and block % 2**_BITS == 0:
            if weight + blocks[level + 1, block >> _BITS, 0] >= goal:
                break
            level, block = level + 1, block >> _BITS
        weight, total = weight + blocks[level, block, 0], total + blocks[level, block, 1]
        rank += 1 << level * _BITS
    return rank, weight, total


@helper
def _unlink(ranks: Ints, previous: OutInts, following: OutInts) -> None:
    """Take the ranks out of a linked list, last first (Knuth's dancing links).

    Each then points to its neighbours among the earlier ones, and can be put back in one step.
    """
    for rank in range(len(ranks) + 2):
        previous[rank], following[rank] = rank - 1, rank + 1
    for rank in ranks[::-1]:
        following[previous[rank]], previous[following[rank]] = following[rank], previous[rank]


@helper
def _run(
    ranks: Ints,
    weights: Strided,
    ranked: Floats,
    links: OutInts2,
    blocks: OutFloats3,
    found: OutFloats2,
) -> None:
    """The prefixes of one group, whose row `i` has the value `ranked[ranks[i] - 1]`.

    A row of ordinary weight moves the median by at most one link. A heavy one moves it across
    `blocks[level, b]`, which hold the weight and the weighted sum of the ranks in block `b` of
    that level. So a row costs at most log n, whatever the weights are.
    """
    size, levels, previous, following = len(ranks), 0, links[0], links[1]
    _unlink(ranks, previous, following)
    while size >> levels * _BITS:
        blocks[levels, : (size >> levels * _BITS) + 1] = 0.0
        levels += 1
    origin, middle = ranked[size // 2], int(ranks[0])
    weight = total = below = total_below = 0.0
    for row in range(size):
        rank, own = int(ranks[row]), max(weights[row], TINY)  # half of less could round to 0
        following[previous[rank]] = previous[following[rank]] = rank
        amount = own * (ranked[rank - 1] - origin)
        for level in range(levels):
            blocks[level, rank >> level * _BITS, 0] += own
            blocks[level, rank >> level * _BITS, 1] += amount
        weight, below = weight + own, below + own * (rank < middle)
        total, total_below = total + amount, total_below + amount * (rank < middle)
        goal = weight * (0.5 - MARGIN)
        if below >= goal:
            middle = int(previous[middle])
            below, total_below = below - blocks[0, middle, 0], total_below - blocks[0, middle, 1]
        elif below + blocks[0, middle, 0] < goal:
            below, total_below = below + blocks[0, middle, 0], total_below + blocks[0, middle, 1]
            middle = int(following[middle])
        if below >= goal or below + blocks[0, middle, 0] < goal:
            middle, below, total_below = _seek(blocks, levels, middle, below, total_below, goal)
        is_halved = below + blocks[0, middle, 0] < weight - goal
        low, high = ranked[middle - 1], ranked[(following[middle] if is_halved else middle) - 1]
        distance = total - 2 * total_below - (low - origin) * (weight - 2 * below)
        found[0, row], found[1, row] = low + (high - low) / 2, max(distance, 0.0)


@kernel
def _running_medians(
    target: Floats,
    weights: Strided,
    bounds: Ints,
    group: Ints,
    order: Ints,
    links: OutInts2,
    blocks: OutFloats3,
    found: OutFloats2,
) -> None:
    """The median of every prefix of each group, and the weighted sum of the distances from it."""
    ranks, ranked, seen = np.empty_like(order), np.empty_like(target), np.zeros_like(bounds)
    for row in order:
        ranked[bounds[group[row]] + seen[group[row]]] = target[row]
        seen[group[row]] += 1
        ranks[row] = seen[group[row]]
    for each in range(len(bounds) - 1):
        a, b = bounds[each], bounds[each + 1]
        _run(ranks[a:b], weights[a:b], ranked[a:b], links, blocks, found[:, a:b])
