"""Sorting only the columns that are wanted, from one encoding of the table as ranks.

Where a chooser looks at a few features a node, that beats keeping them all in order.
"""

from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Codes2,
    Index,
    Index2,
    Ints,
    Ints3,
    OutIndex,
    OutIndex2,
    OutInts,
    OutInts2,
)
from treelib_fp.engine.binning import LACKING
from treelib_fp.engine.sort import Sorted
from treelib_fp.kernels import helper, kernel
from treelib_fp.protocols.entries import BEGIN, END, ENTRY, FEATURE, MIDDLE, NODE, SIZE, unsigned

FEW = 40
"""Up to this many entries, counting the smaller ones beats a radix sort."""


class Ranks(NamedTuple):
    """Each row's rank among a feature's values or bins, as (features, rows); `lacking` if none."""

    ranks: Index2
    lacking: Ints

    @classmethod
    def of(cls, order: Sorted, counted: Ints, codes: Codes2 | None, rows: int) -> "Ranks":
        """From the order of a whole table, and the codes of its other features."""
        features = len(order.spans) + len(counted)
        ranks, lacking = np.empty((features, rows), np.int32), np.full(features, LACKING)
        _rank(order.keys, order.spans, ranks, lacking)
        if codes is not None:
            ranks[counted] = codes.T
        return cls(ranks, lacking)

    def sorted(self, index: Index, bounds: Ints, nodes: Ints, features: Ints, size: int) -> Sorted:
        """These features at these nodes, whose rows are `index` and make `size` keys in all."""
        keys, spans = np.empty(size + 1, np.int32), np.empty((1, len(nodes), 6), np.int64)
        lacks = _sort(*self, index, bounds, nodes, features, keys, spans[0])
        return Sorted(keys, spans, lacks)


@kernel
def _rank(keys: Index, spans: Ints3, ranks: OutIndex2, lacking: OutInts) -> None:
    for at in range(len(spans)):
        feature, rank = spans[at, 0, FEATURE], -1
        lacking[feature] = spans[at, 0, SIZE]
        for k in range(spans[at, 0, BEGIN], spans[at, 0, END]):
            rank = rank + int(keys[k] < 0) if k < spans[at, 0, MIDDLE] else lacking[feature]
            ranks[feature, int(keys[k]) & ENTRY] = rank


@kernel
def _sort(
    ranks: Index2,
    lacking: Ints,
    index: Index,
    bounds: Ints,
    nodes: Ints,
    features: Ints,
    keys: OutIndex,
    spans: OutInts2,
) -> bool:
    """Write each column's keys and span. Says whether any row lacks a value."""
    longest, begin, lacks = 0, 0, False
    for node in nodes:
        longest = max(longest, bounds[node + 1] - bounds[node])
    packed, counts = np.empty((2, longest), np.int64), np.empty(2**11, np.int32)
    for column, node in enumerate(nodes):
        start, feature = unsigned(bounds[node]), unsigned(features[column])
        size, last = unsigned(bounds[node + 1] - start), lacking[feature]
        for i in range(size):  # a rank above its entry: sorting these is stable
            packed[0, i] = int(ranks[feature, int(index[start + i]) & ENTRY]) << 32 | start + i
        half = _by_counting(packed, size) if size <= FEW else _by_radix(packed, size, last, counts)
        before, values, known = -1, 0, 0
        for i in range(size):
            rank = packed[half, i] >> 32
            fresh, known = int(rank != before), known + int(rank != last)
            keys[unsigned(begin + i)] = (packed[half, i] & ENTRY) - (fresh << 31)
            before, values = rank, values + fresh
        spans[column, NODE], spans[column, FEATURE], spans[column, BEGIN] = node, feature, begin
        spans[column, MIDDLE], spans[column, END] = begin + known, begin + size
        spans[column, SIZE] = values - int(known < size)
        begin, lacks = begin + size, lacks or known < size
    return lacks


@helper
def _by_counting(packed: OutInts2, size: int) -> int:
    """Sort from the first half into the second, with no jumps. Returns the sorted half."""
    for i in range(size):
        smaller = 0
        for j in range(size):
            smaller += int(packed[0, j] < packed[0, i])
        packed[1, unsigned(smaller)] = packed[0, i]
    return 1


@helper
def _by_radix(packed: OutInts2, size: int, highest: int, counts: OutIndex) -> int:
    """Sort by the ranks' digits, from half to half. Returns the sorted half."""
    bits, widest = 1, 11 if size > 512 else 8
    while highest >> bits:
        bits += 1
    passes = -(-bits // widest)
    width = -(-bits // passes)
    mask = (1 << width) - 1 & 2**11 - 1
    for turn in range(passes):
        half, shift, total = turn & 1, 32 + turn * width & 63, 0
        for digit in range(mask + 1):
            counts[digit] = 0
        for i in range(size):
            counts[packed[half, i] >> shift & mask] += 1
        for digit in range(mask + 1):
            counts[digit], total = total, total + int(counts[digit])
        for i in range(size):
            item = packed[half, i]
            at = int(counts[item >> shift & mask]) & ENTRY
            counts[item >> shift & mask], packed[half ^ 1, at] = at + 1, item
    return passes & 1
