"""The statistics whose nodes predict a weighted quantile, such as the median."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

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
from treelib_fp.kernels import expect, helper, kernel
from treelib_fp.options import number
from treelib_fp.parts.impurities import TINY
from treelib_fp.parts.statistics import Elementwise, one_target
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


class Quantile(NamedTuple):
    """The tally of `quantiles(q)`. `loss` is the mean pinball loss of the quantile."""

    weight: float
    quantile: float
    loss: float


def _level(q: float) -> float:
    if not 1e-9 <= number(q, "q") <= 1 - 1e-9:  # any nearer, and rounding decides
        raise ValueError(f"q must lie between 0 and 1, as 0.9 does for the top tenth, got {q!r}")
    return float(q)


@frozen
class quantiles(Elementwise, RowStatistic):
    """A node predicts the weighted quantile `q`, and risks its pinball loss.

    That is `q` times the distance to each row above, and `1 - q` times that to each row below
    (Koenker and Bassett 1978). Where the weight divides exactly at `q`, the quantile is midway
    between the values on either side.

    >>> import treelib_fp as tl
    >>> config = tl.cart(statistic=quantiles(0.75), impurity=pinball)
    >>> tl.grow({"x": [0, 0, 0], "y": [1, 5, 9]}, "y", config).root.tally
    Quantile(weight=3.0, quantile=9.0, loss=1.0)
    """

    q: float = field(converter=_level)

    def summary(self, rows: Rows) -> Sequence[float]:
        """The quantile, and twice its total loss: for a median, the sum of the distances."""
        return tuple(quantiles.summaries(self, rows, np.array([0, rows.size]))[:, 0])

    def summaries(self, rows: Rows, bounds: Ints) -> Floats2:
        target, found = one_target(rows, self), np.zeros((2, len(bounds) - 1))
        expect(3 * rows.size)
        _quantiles(self.q, target, rows.weights, bounds, _in_order(target, bounds), found)
        return found

    def running(self, rows: Rows, bounds: Ints) -> Floats2:
        target, longest = one_target(rows, self), int(sizes_of(bounds).max())
        blocks = np.empty((longest.bit_length() // _BITS + 1, longest + 1, 2))
        order, found = _in_order(target, bounds), np.empty((2, rows.size))
        _running_quantiles(self.q, target, rows.weights, bounds, order, blocks, found)
        return found

    def unions(self, rows: Rows, bounds: Ints, members: Array) -> Floats2:
        target, found = one_target(rows, self), np.empty((2, len(members)))
        order, groups = target.argsort(), len(bounds) - 1
        group = np.arange(groups).repeat(sizes_of(bounds))[order]
        before = np.zeros((2, (rows.size >> _BITS) + 2, groups))
        held, weights = np.ascontiguousarray(members, float), np.maximum(rows.weights[order], TINY)
        expect(rows.size + 10 * held.size)
        _union_quantiles(self.q, target[order], weights, group, held, before, found)
        return found

    def tally(self, totals: Totals) -> Median | Quantile:
        return Quantile(totals.weight, totals.sums[0], totals.sums[1] / (2 * totals.weight))

    def value(self, tally: Median | Quantile) -> Any:
        return tally[1]

    def risk(self, tally: Median | Quantile) -> Any:
        return tally.weight * tally[2]

    def loss(self, answers: Array, rows: Rows) -> Any:
        """Each row's pinball loss."""
        short = rows.target - answers
        return short * (self.q - (short < 0))

    def orderings(self, totals: Totals) -> Array:
        keys: Array = totals.sums[:1] - totals.sums[:1].min(axis=-1, keepdims=True)
        return keys


@frozen
class medians(quantiles):
    """`quantiles(0.5)` in units of absolute error: it risks the sum of the distances.

    >>> import treelib_fp as tl
    >>> config = tl.cart(statistic=medians(), impurity=absolute_error)
    >>> tl.grow({"x": [0, 0, 0, 0], "y": [1, 2, 4, 99]}, "y", config).root.tally
    Median(weight=4.0, median=3.0, deviation=25.0)
    """

    q: float = field(default=0.5, init=False, repr=False)

    def tally(self, totals: Totals) -> Median:
        return Median(totals.weight, totals.sums[0], totals.sums[1] / totals.weight)

    def loss(self, answers: Array, rows: Rows) -> Any:
        """Each row's absolute error."""
        return abs(answers - rows.target)


def pinball(tally: Median | Quantile) -> Any:
    """The mean pinball loss of the quantile; for `quantiles(q)` and `medians()`."""
    if not isinstance(tally, Median | Quantile):
        raise TypeError("this impurity needs statistic=medians() or quantiles(q)")
    return tally.deviation / 2 if isinstance(tally, Median) else tally.loss


def absolute_error(tally: Median | Quantile) -> Any:
    """The mean distance from the median; for any quantile, twice `pinball`."""
    return tally.deviation if isinstance(tally, Median) else 2 * pinball(tally)


def _in_order(target: Floats, bounds: Ints) -> Ints:
    """The rows group by group, and each group's by their targets."""
    order, count = target.argsort(), len(bounds) - 1
    group = np.arange(count, dtype=np.min_scalar_type(count)).repeat(sizes_of(bounds))
    return order[group[order].argsort(kind="stable")]  # a radix sort, up to 16 bits


@kernel
def _quantiles(
    q: float, target: Floats, weights: Strided, bounds: Ints, order: Ints, found: OutFloats2
) -> None:
    """Each group's quantile, and twice the weighted sum of its losses.

    Sums do not follow the `order`, in which the other groups decide how ties fall.
    """
    for each in range(len(bounds) - 1):
        members = range(bounds[each], bounds[each + 1])
        rows, weight = order[members.start : members.stop], 0.0
        for row in members:
            weight += max(weights[row], TINY)
        at, reached = -1, 0.0
        while at + 1 < len(rows) and reached < q * weight * (1 - 2 * MARGIN):
            at += 1
            reached += max(weights[rows[at]], TINY)
        if at < 0:
            continue
        is_exact = at + 1 < len(rows) and reached < q * weight * (1 + 2 * MARGIN)
        low, high, loss = target[rows[at]], target[rows[at + 1 if is_exact else at]], 0.0
        for row in members:
            loss += weights[row] * (target[row] - low) * (q - 1 if target[row] < low else q)
        found[0, each], found[1, each] = low + (high - low) / 2, 2 * loss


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
def _run(
    q: float, ranks: Ints, weights: Strided, ranked: Floats, blocks: OutFloats3, found: OutFloats2
) -> None:
    """The prefixes of one group, whose row `i` has the value `ranked[ranks[i] - 1]`.

    `blocks[level, b]` holds the weight and the weighted sum of the ranks in block `b` of that
    level. So a row costs at most log n, however far its weight moves the quantile.
    """
    size, levels = len(ranks), 0
    while size >> levels * _BITS:
        blocks[levels, : (size >> levels * _BITS) + 1] = 0.0
        levels += 1
    origin, middle, top = ranked[size // 2], int(ranks[0]), 0
    weight = total = below = total_below = 0.0
    for row in range(size):
        rank, own = int(ranks[row]), max(weights[row], TINY)  # a share of less could round to 0
        top = max(top, rank)
        amount = own * (ranked[rank - 1] - origin)
        for level in range(levels):
            blocks[level, rank >> level * _BITS, 0] += own
            blocks[level, rank >> level * _BITS, 1] += amount
        weight, below = weight + own, below + own * (rank < middle)
        total, total_below = total + amount, total_below + amount * (rank < middle)
        goal = q * weight * (1 - 2 * MARGIN)
        middle, below, total_below = _seek(blocks, levels, middle, below, total_below, goal)
        low = high = ranked[middle - 1]
        if middle < top and below + blocks[0, middle, 0] < q * weight * (1 + 2 * MARGIN):
            high = ranked[_seek(blocks, levels, middle + 1, 0.0, 0.0, TINY)[0] - 1]
        loss = q * total - total_below - (low - origin) * (q * weight - below)
        found[0, row], found[1, row] = low + (high - low) / 2, max(2 * loss, 0.0)


@kernel
def _running_quantiles(
    q: float,
    target: Floats,
    weights: Strided,
    bounds: Ints,
    order: Ints,
    blocks: OutFloats3,
    found: OutFloats2,
) -> None:
    """The same as `_quantiles`, for every prefix of each group."""
    ranks, ranked = np.empty_like(order), np.empty_like(target)
    for each in range(len(bounds) - 1):
        a, b = bounds[each], bounds[each + 1]
        for at in range(a, b):
            ranks[order[at]], ranked[at] = at - a + 1, target[order[at]]
        if a < b:
            _run(q, ranks[a:b], weights[a:b], ranked[a:b], blocks, found[:, a:b])


@helper
def _dot(some: Floats, others: Floats) -> float:
    total = 0.0
    for at in range(len(some)):
        total += some[at] * others[at]
    return total


@helper
def _reaching(
    goal: float, ranked: Floats, weights: Floats, group: Ints, held: Floats, before: OutFloats3
) -> tuple[int, float, float]:
    """The first rank at which a union weighs `goal`, and what its lower ranks add up to."""
    block, beyond = 0, before.shape[1] - 1
    while beyond - block > 1:
        middle = (block + beyond) // 2
        if _dot(held, before[0, middle]) < goal:
            block = middle
        else:
            beyond = middle
    weight, total = _dot(held, before[0, block]), _dot(held, before[1, block])
    rank, origin = block << _BITS, ranked[len(ranked) // 2]
    while rank + 1 < len(ranked) and weight + held[group[rank]] * weights[rank] < goal:
        own = held[group[rank]] * weights[rank]
        rank, weight, total = rank + 1, weight + own, total + own * (ranked[rank] - origin)
    return rank, weight, total


@kernel
def _union_quantiles(
    q: float,
    ranked: Floats,
    weights: Floats,
    group: Ints,
    members: Floats2,
    before: OutFloats3,
    found: OutFloats2,
) -> None:
    """The same for unions of groups, from the rows in the order of their targets.

    `before[:, b, g]` is filled with the weight and the weighted sum of group `g` in the blocks of
    ranks before `b`. So a union costs a bisection over blocks and a scan of one.
    """
    origin = ranked[len(ranked) // 2]
    for rank in range(len(ranked)):
        before[0, (rank >> _BITS) + 1, group[rank]] += weights[rank]
        before[1, (rank >> _BITS) + 1, group[rank]] += weights[rank] * (ranked[rank] - origin)
    for block in range(1, before.shape[1]):
        for each in range(before.shape[2]):
            before[0, block, each] += before[0, block - 1, each]
            before[1, block, each] += before[1, block - 1, each]
    for union in range(len(members)):
        held = members[union]
        weight, total = _dot(held, before[0, -1]), _dot(held, before[1, -1])
        goal, past = q * weight * (1 - 2 * MARGIN), q * weight * (1 + 2 * MARGIN)
        rank, below, total_below = _reaching(goal, ranked, weights, group, held, before)
        low = high = ranked[rank]
        if below + weights[rank] < past:
            high = ranked[_reaching(past, ranked, weights, group, held, before)[0]]
        loss = q * total - total_below - (low - origin) * (q * weight - below)
        found[0, union], found[1, union] = low + (high - low) / 2, max(2 * loss, 0.0)
