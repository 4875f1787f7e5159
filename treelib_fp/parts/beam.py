"""A search for the best ways to divide up to 30 levels in two."""

from functools import partial
from itertools import pairwise

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Floats, Floats2, Ints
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
        sides, apart = [], _apart(values)
        for column in np.split(np.arange(len(columns)), np.flatnonzero(np.diff(columns)) + 1):
            own, wanted = apart[columns[column[0]]], numbers[column]
            if own.sizes.item() > MOST_LEVELS:
                sides.append(subsets.sides(own, 0 * wanted, wanted))
            else:
                sides.append(_sides(_codes(own)[wanted], own.sizes.item()).ravel())
        return np.concatenate(sides)

    def children(self, values: Values, counts: Ints) -> Array:
        found = []
        for own in _apart(values):
            if own.sizes.item() > MOST_LEVELS:
                found.append(subsets.children(own, subsets.counts(own)))
            else:
                second = own.sums @ _sides(_codes(own), own.sizes.item()).T
                found.append(np.stack([own.sums.sum(axis=1)[:, None] - second, second], axis=1))
        return np.concatenate(found, axis=2)

    def __repr__(self) -> str:
        return "best_subsets"


def _apart(values: Values) -> list[Values]:
    """Each column alone."""
    return [
        Values(np.array([b - a]), values.width, values.statistic, partial(_between, values, a, b))
        for a, b in pairwise(values.bounds.tolist())
    ]


def _between(values: Values, start: int, stop: int) -> Floats2:
    return values.sums[:, start:stop]


def _sides(codes: Ints, size: int) -> Array:
    return 2 * codes[:, None] >> np.arange(size) & 1


def _codes(column: Values) -> Ints:
    """Those of every split or, where that is too many, of the prefixes and then the best others."""
    if (size := column.sizes.item()) <= EXACT_LEVELS:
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
    """Ways to divide some points, as a bit for each, with the most between the two groups first.

    It is a beam search, which places the points that stand out most before the others.
    """
    sums = np.vstack([weights, means * weights])
    first, *others = np.argsort(-weights * (means * means).sum(axis=0), kind="stable").tolist()
    bits, ones, whole = np.array([1 << first]), sums[:, [first]], sums[:, [first]]
    for level in others:
        bits, whole = np.append(bits, bits | 1 << level), whole + sums[:, [level]]
        ones = np.hstack([ones, ones + sums[:, [level]]])
        if len(bits) > BEAM:
            between = _squares(ones) + _squares(whole - ones)
            kept = np.argsort(-between, kind="stable")[:BEAM]
            bits, ones = bits[kept], ones[:, kept]
    return bits


def _squares(sums: Floats2) -> Floats:
    squares: Floats = (sums[1:] * sums[1:]).sum(axis=0) / np.where(sums[0] > 0, sums[0], np.inf)
    return squares


best_subsets = BestSubsets()
"""As `subsets`, but with a search for the best among 13 to 30 levels, and with partykit's ties."""
