"""Strategies that group the levels of a category."""

from collections.abc import Iterator

import numpy as np
from attrs import frozen

from treelib_fp.arrays import (
    Array,
    Floats2,
    Ints,
    Ints2,
    OutFloats3,
    Strided2,
    bounds_of,
    groups,
    ranges,
    sizes_of,
)
from treelib_fp.kernels import kernel
from treelib_fp.protocols.entries import unsigned
from treelib_fp.protocols.offers import Pattern, Values
from treelib_fp.protocols.statistic import Totals
from treelib_fp.tree.splits import Multiway

EXACT_LEVELS = 12
"""Up to this many levels at a node, `subsets` tries every way to divide them."""

_LOW = 29  # the bits that a key of ten digits leaves free
_STEPS = np.arange(1, 2**EXACT_LEVELS)
_MOVED = np.log2(_STEPS & -_STEPS).astype(np.int64)
_SIGNS = 2.0 * ((_STEPS ^ _STEPS >> 1) >> _MOVED & 1) - 1
"""At each step of the Gray code one level moves: into the subset, or with -1 out of it."""


def _positions(values: Values, columns: Ints) -> tuple[Ints, Ints]:
    """The sizes of some columns, and the position of each of their values within its column."""
    sizes = values.sizes[columns]
    return sizes, ranges(0 * sizes, sizes)


@frozen(repr=False)
class EachLevel(Pattern):
    """One child for each level at the node."""

    kind = Multiway

    def counts(self, values: Values) -> Ints:
        return np.ones_like(values.sizes)

    def sides(self, values: Values, columns: Ints, numbers: Ints) -> Array:
        return _positions(values, columns)[1]

    def children(self, values: Values, counts: Ints) -> Array:
        return values.sums.reshape(values.width, len(counts), -1).swapaxes(1, 2)

    def __repr__(self) -> str:
        return "multiway"


@frozen(repr=False)
class OneVsRest(Pattern):
    """One level against all others, new levels included."""

    open_ended = True

    def counts(self, values: Values) -> Ints:
        return np.where(values.sizes > 2, values.sizes, 1)

    def sides(self, values: Values, columns: Ints, numbers: Ints) -> Array:
        sizes, positions = _positions(values, columns)
        return np.where(positions == numbers.repeat(sizes), 0, 1)

    def children(self, values: Values, counts: Ints) -> Array:
        starts = values.bounds[:-1]
        ones = values.sums.take(ranges(starts, counts), axis=1)
        wholes = np.add.reduceat(values.sums, starts, axis=1).repeat(counts, axis=1)
        return np.stack([ones, wholes - ones], axis=1)

    def __repr__(self) -> str:
        return "one_vs_rest"


@frozen(repr=False)
class Subsets(Pattern):
    """Two groups of levels: all of them, or past `EXACT_LEVELS` the prefixes of some orders.

    All are those that lack the last level, in the order of the Gray code. The orders are the
    statistic's. For two classes or a numeric target, under plain gain, the best subset is among
    their prefixes (Breiman et al. 1984). For more classes it is a heuristic.
    """

    def counts(self, values: Values) -> Ints:
        sizes = values.sizes
        counts: Ints = (1 << np.minimum(sizes, EXACT_LEVELS) - 1) - 1
        if sizes.max() > EXACT_LEVELS:
            return np.where(sizes > EXACT_LEVELS, _order_count(values) * (sizes - 1), counts)
        return counts

    def sides(self, values: Values, columns: Ints, numbers: Ints) -> Array:
        sizes, positions = _positions(values, columns)
        steps = numbers + 1
        sides: Array = ~(steps ^ steps >> 1).repeat(sizes) >> positions & 1
        if len(many := (sizes > EXACT_LEVELS).nonzero()[0]):
            own, (order, last) = sizes[many], np.divmod(numbers[many], sizes[many] - 1)
            listed = _orders(values)[order.repeat(own), ranges(values.bounds[columns[many]], own)]
            starts = (sizes.cumsum() - sizes)[many]
            sides[starts.repeat(own) + listed] = ranges(0 * own, own) > last.repeat(own)
        return sides

    def children(self, values: Values, counts: Ints) -> Array:
        sums = np.empty((values.width, 2, counts.sum()))
        _subset_sums(values.sums, values.bounds, counts, EXACT_LEVELS, _orders(values), sums)
        return sums

    def __repr__(self) -> str:
        return "subsets"


def _order_count(values: Values) -> int:
    return len(values.statistic.orderings(Totals(np.ones(1), np.ones((values.width - 1, 1)))))


def _orders(values: Values) -> Ints2:
    """Each column of many levels as its levels' positions in each order, in place of its values."""
    if not len(many := (values.sizes > EXACT_LEVELS).nonzero()[0]):
        return np.empty((0, 0), np.int64)
    many = many[values.sizes[many].argsort()]  # so that those of one size make up a matrix
    sizes, keys = values.sizes[many], []
    sums, bounds = values.sums.take(at := ranges(values.bounds[many], sizes), 1), bounds_of(sizes)
    for own in _by_size(sums, bounds):
        found = values.statistic.orderings(Totals(own[0], own[1:]))
        keys.append(np.reshape(found, (len(found), -1)))
    orders = np.empty((len(keys[0]), values.bounds[-1]), np.int64)
    orders[:, at] = _sorted_within(np.hstack(keys, dtype=float), bounds)
    return orders


def _by_size(rows: Array, bounds: Ints) -> Iterator[Array]:
    """Views of the groups of each size, which must be together, as (rows, groups, size)."""
    for size, alike in groups(sizes_of(bounds)):
        yield rows[:, bounds[alike[0]] : bounds[alike[-1] + 1]].reshape(len(rows), -1, size)


def _sorted_within(keys: Floats2, bounds: Ints) -> Ints2:
    """For each row, the positions that sort each group by ten digits of its keys, with NaN last.

    They are sorted `_by_size`, as integers whose low bits hold the position.

    >>> _sorted_within(np.array([[0.1 + 0.2, 0.3, -1.0, np.nan, 5.0]]), np.array([0, 3, 5]))
    array([[2, 0, 1, 1, 0]])
    """
    sizes = sizes_of(bounds)
    scales = np.maximum.reduceat(np.where(np.isfinite(keys), abs(keys), 0), bounds[:-1], axis=1)
    shares = keys / np.where(scales > 0, scales, 1).repeat(sizes, axis=1)
    digits = np.rint(np.fmin(shares, 1.5).clip(-1.5) * 1e10).astype(np.int64)
    packed = np.ascontiguousarray(digits << _LOW | ranges(0 * sizes, sizes))
    for own in _by_size(packed, bounds):
        own.sort()
    positions: Ints2 = packed & (1 << _LOW) - 1
    return positions


@kernel
def _subset_sums(
    sums: Strided2, bounds: Ints, counts: Ints, exact: int, orders: Ints2, out: OutFloats3
) -> None:
    """Each subset's sums differ by one level's from those of the subset before it."""
    for k in range(len(sums)):
        at = 0
        for column, count in enumerate(counts):
            begin, end, whole = unsigned(bounds[column]), bounds[column + 1], 0.0
            for value in range(begin, end):
                whole += sums[k, value]
            is_exact = end - begin <= exact
            for order in range(1 if is_exact else len(orders)):
                first = 0.0
                for step in range(count if is_exact else end - begin - 1):
                    if is_exact:
                        first += _SIGNS[step] * sums[k, unsigned(begin + _MOVED[step])]
                    else:
                        first += sums[k, unsigned(begin + orders[order, begin + step])]
                    out[k, 0, unsigned(at)], out[k, 1, unsigned(at)] = first, whole - first
                    at += 1


multiway = EachLevel()
"""One child for each level at the node."""

one_vs_rest = OneVsRest()
"""One level against all others, new levels included."""

subsets = Subsets()
"""Two groups of levels: every way to divide up to 12, and for more the prefixes of some orders."""
