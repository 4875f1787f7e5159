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
    Strided,
    sizes_of,
)
from treelib_fp.criteria.means import one_target
from treelib_fp.kernels import helper, kernel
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
class medians(RowStatistic):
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
        found = np.empty((2, rows.size))
        _running_medians(target, rows.weights, bounds, group, target.argsort(), blocks, found)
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


@kernel
def _running_medians(
    target: Floats,
    weights: Strided,
    bounds: Ints,
    group: Ints,
    order: Ints,
    blocks: OutFloats3,
    found: OutFloats2,
) -> None:
    """The median of every prefix of each group, and the weighted sum of the distances from it.

    `blocks[level, b]` holds the weight and the weighted sum of the rows so far whose rank in their
    group lies in block `b` of that level. So a row costs log n, whatever the weights are.
    """
    ranks, ranked, cursor = np.empty_like(order), np.empty_like(target), bounds.copy()
    for row in order:
        ranks[row], ranked[cursor[group[row]]] = cursor[group[row]], target[row]
        cursor[group[row]] += 1
    for each in range(len(bounds) - 1):
        start, size, levels = int(bounds[each]), int(bounds[each + 1] - bounds[each]), 0
        while size >> levels * _BITS:
            blocks[levels, : (size >> levels * _BITS) + 1] = 0.0
            levels += 1
        origin = ranked[start + size // 2]
        middle, weight, total, weight_below, total_below = 0, 0.0, 0.0, 0.0, 0.0
        for row in range(start, start + size):
            rank, amount = int(ranks[row]) - start, weights[row] * (target[row] - origin)
            for level in range(levels):
                blocks[level, rank >> level * _BITS, 0] += weights[row]
                blocks[level, rank >> level * _BITS, 1] += amount
            weight, total = weight + weights[row], total + amount
            weight_below += weights[row] * (rank < middle)
            total_below += amount * (rank < middle)
            half, slack = weight / 2, weight * MARGIN
            below = _seek(blocks, levels, middle, weight_below, total_below, half - slack)
            middle, weight_below, total_below = below
            upper = _seek(blocks, levels, middle, weight_below, total_below, half + slack)[0]
            low, high = ranked[start + middle], ranked[start + upper]
            distance = total - 2 * total_below - (low - origin) * (weight - 2 * weight_below)
            found[0, row], found[1, row] = low + (high - low) / 2, max(distance, 0.0)
