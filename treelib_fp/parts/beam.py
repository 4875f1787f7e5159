"""A search for the best ways to divide up to 30 levels in two."""

from typing import Any

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Floats, Floats2, Ints, bounds_of, groups, ranges
from treelib_fp.parts.levels import EXACT_LEVELS, subsets
from treelib_fp.protocols.offers import Pattern, Values
from treelib_fp.protocols.statistic import Totals

MOST_LEVELS = 30

BEAM = 2 ** (EXACT_LEVELS - 1)
"""How many ways to divide the levels are kept."""


@frozen(repr=False)
class BestSubsets(Pattern):
    """Two groups of levels, of which the first has the first level.

    A split's *code* has a bit for each level of the second group, the second level's being the
    lowest. The splits are in the order of their codes.
    """

    def counts(self, values: Values) -> Ints:
        few = (1 << np.minimum(values.sizes, EXACT_LEVELS) - 1) - 1
        return np.where(values.sizes > MOST_LEVELS, subsets.counts(values), few)

    def sides(self, values: Values, columns: Ints, numbers: Ints) -> Array:
        sizes, codes = values.sizes[columns], numbers + 1
        searched = np.flatnonzero((sizes > EXACT_LEVELS) & (sizes <= MOST_LEVELS))
        for column, own in groups(columns[searched]):
            codes[searched[own]] = _codes(_among(values, [column]))[numbers[searched[own]]]
        sides: Array = 2 * codes.repeat(sizes) >> ranges(0 * sizes, sizes) & 1
        if (many := sizes > MOST_LEVELS).any():
            sides[many.repeat(sizes)] = subsets.sides(values, columns[many], numbers[many])
        return sides

    def children(self, values: Values, counts: Ints) -> Array:
        bounds = bounds_of(counts)
        sums = np.empty((values.width, 2, bounds[-1]))
        for size, alike in groups(np.minimum(values.sizes, MOST_LEVELS + 1)):
            is_searched = EXACT_LEVELS < size <= MOST_LEVELS
            for some in alike[:, None] if is_searched else [alike]:
                own = _among(values, some)
                sums[..., ranges(bounds[some], counts[some])] = (
                    _coded(own) if size <= MOST_LEVELS else subsets.children(own, counts[some])
                )
        return sums

    def __repr__(self) -> str:
        return "best_subsets"


def _among(values: Values, columns: Any) -> Values:
    """Some of the columns."""
    sizes = values.sizes[columns]
    own = ranges(values.bounds[columns], sizes)
    return Values(sizes, values.width, values.statistic, lambda: values.sums.take(own, axis=1))


def _coded(alike: Values) -> Array:
    """The children's sums for columns that have the same size and codes."""
    levels = alike.sums.reshape(alike.width, -1, size := alike.sizes.item(0))
    second = levels @ (2 * _codes(alike) >> np.arange(size)[:, None] & 1).astype(float)
    first = levels.sum(axis=2, keepdims=True) - second
    return np.stack([first, second], axis=1).reshape(alike.width, 2, -1)


def _codes(column: Values) -> Ints:
    """Those of every split or, where that is too many, of the prefixes and then the best others."""
    if (size := column.sizes.item(0)) <= EXACT_LEVELS:
        return np.arange(1, 2 ** (size - 1))
    numbers = np.arange(subsets.counts(column).item())
    prefixes = subsets.sides(column, 0 * numbers, numbers).reshape(-1, size) @ (
        1 << np.arange(size)
    )
    bits = np.append(prefixes, _searched(column.sums[0], _means(column)))
    codes, firsts = np.unique((bits ^ -(bits & 1)) % 2**size >> 1, return_index=True)
    return np.sort(codes[codes > 0][firsts[codes > 0].argsort()[: BEAM - 1]])


def _means(column: Values) -> Floats2:
    """The levels as points, among which sums of squares are chi-squared or the target's own."""
    weights, sums = column.sums[0], column.sums[1:]
    if column.statistic.classifies:
        totals = abs(sums).sum(axis=1, keepdims=True)
        means = sums / weights / np.sqrt(np.where(totals > 0, totals, 1))
    else:
        means = column.statistic.orderings(Totals(weights, sums))
    means = means - (means @ weights / weights.sum())[:, None]
    scaled: Floats2 = (means / (abs(means).max() or 1)).round(10)
    return scaled


def _searched(weights: Floats, means: Floats2) -> Ints:
    """Ways to divide over 12 points, as a bit for each, with the most between the groups first.

    It is a beam search, which places the points that stand out most before the others.
    """
    sums = np.vstack([weights, means * weights])
    first, *others = np.argsort(-weights * (means * means).sum(axis=0), kind="stable").tolist()
    bits, ones, whole = np.array([1 << first]), sums[:, [first]], sums[:, [first]]
    for level in others:
        own = sums[:, level, None]
        bits, whole = np.concatenate([bits, bits | 1 << level]), whole + own
        ones = np.concatenate([ones, ones + own], axis=1)
        if len(bits) > BEAM:
            between = np.fmax(_squares(ones) + _squares(whole - ones), -np.inf)  # NaN comes last
            least = np.partition(between, -BEAM)[-BEAM]  # a sort would take most of the time
            above, tied = (between > least).nonzero()[0], (between == least).nonzero()[0]
            kept = np.concatenate([above, tied])[:BEAM]
            bits, ones = bits.take(kept), ones.take(kept, axis=1)
    ranked: Ints = bits[np.argsort(-between[kept], kind="stable")]
    return ranked


def _squares(sums: Floats2) -> Floats:
    squares: Floats = (sums[1:] * sums[1:]).sum(axis=0) / np.where(sums[0] > 0, sums[0], np.inf)
    return squares


best_subsets = BestSubsets()
"""As `subsets`, but with a search for the best among 13 to 30 levels, and with partykit's ties."""
