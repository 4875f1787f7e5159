"""Ways to group a column's levels."""

from functools import cache

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, read_only
from treelib_fp.protocols.offers import Pattern
from treelib_fp.protocols.statistic import Statistic, Totals
from treelib_fp.protocols.views import Column
from treelib_fp.tree.splits import Multiway, Subset

EXACT_LEVELS = 12
"""Up to this many levels at a node, `subsets` tries every way to divide them."""


def _against_the_rest(sides: Array, sums: Array) -> Array:
    both = np.empty((len(sides), 2, *sides.shape[1:]))
    both[:, 0], both[:, 1] = sides, sums.sum(axis=-1, keepdims=True) - sides
    return both


@frozen(repr=False)
class EachLevel(Pattern):
    """One child for each level at the node."""

    def count(self, values: int, width: int, statistic: Statistic) -> int:
        return 1

    def children(self, sums: Array, statistic: Statistic) -> Array:
        return sums.swapaxes(1, 2)[..., None]

    def sides(self, column: Column) -> Array:
        return np.arange(column.size)[None]

    def split(self, column: Column, number: int) -> Multiway:
        return Multiway(column.name, column.values)

    def __repr__(self) -> str:
        return "multiway"


@frozen(repr=False)
class OneVsRest(Pattern):
    """One level against all others, new levels included."""

    def count(self, values: int, width: int, statistic: Statistic) -> int:
        return values if values > 2 else 1

    def named(self, values: int) -> int:
        return 1

    def children(self, sums: Array, statistic: Statistic) -> Array:
        return _against_the_rest(sums if sums.shape[-1] > 2 else sums[..., :1], sums)

    def split(self, column: Column, number: int) -> Subset:
        return Subset(column.name, [column.values[number]])

    def __repr__(self) -> str:
        return "one_vs_rest"


@frozen(repr=False)
class Subsets(Pattern):
    """Two groups of levels: all of them, or past `EXACT_LEVELS` the prefixes of some orders.

    The orders are the statistic's. For two classes or a numeric target, under plain gain, the best
    subset is among those prefixes (Breiman et al. 1984). For more classes it is a heuristic.
    """

    def count(self, values: int, width: int, statistic: Statistic) -> int:
        if values <= EXACT_LEVELS:
            return len(_memberships(values))
        return len(statistic.orderings(Totals(np.ones(1), np.ones((width - 1, 1))))) * (values - 1)

    def children(self, sums: Array, statistic: Statistic) -> Array:
        if sums.shape[-1] <= EXACT_LEVELS:
            return _against_the_rest(sums @ _memberships(sums.shape[-1]).T, sums)
        width, columns, _ = sums.shape
        orders = _orders(sums, statistic)[..., :-1].swapaxes(0, 1)
        prefixes = sums[:, np.arange(columns)[:, None, None], orders].cumsum(axis=-1)
        return _against_the_rest(prefixes.reshape(width, columns, -1), sums)

    def sides(self, column: Column) -> Array:
        if column.size <= EXACT_LEVELS:
            return _memberships(column.size) == 0
        ranks = _orders(column.sums, column.statistic).argsort()
        return (ranks[:, None] > np.arange(column.size - 1)[:, None]).reshape(-1, column.size)

    def split(self, column: Column, number: int) -> Subset:
        values = column.values
        if len(values) <= EXACT_LEVELS:
            first = _memberships(len(values))[number] > 0
        else:
            order, last = divmod(number, len(values) - 1)
            first = np.zeros(len(values), bool)
            first[_orders(column.sums, column.statistic)[order, : last + 1]] = True
        return Subset(column.name, values[first], values[~first])

    def __repr__(self) -> str:
        return "subsets"


@cache
def _memberships(values: int) -> Array:
    """A row of 0s and 1s for each subset that lacks the last level, in Gray-code order."""
    steps = np.arange(1, 2 ** (values - 1))
    bits: Array = (steps ^ steps >> 1)[:, None] >> np.arange(values) & 1
    return read_only(bits.astype(float))


def _orders(sums: Array, statistic: Statistic) -> Array:
    keys = statistic.orderings(Totals(sums[0], sums[1:]))
    scale = abs(keys).max(axis=-1, keepdims=True)
    return (keys / np.where(scale > 0, scale, 1)).round(10).argsort(axis=-1, kind="stable")


multiway = EachLevel()
one_vs_rest = OneVsRest()
subsets = Subsets()
