"""Sorting only the columns that are wanted, from one encoding of the table as ranks.

Where a chooser looks at a few features a node, that beats keeping them all in order.
"""

from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Array,
    Codes2,
    Index,
    Ints,
    Ints2,
    Ints3,
    OutBools2,
    OutIndex,
    OutIndex2,
    OutInts,
    OutInts2,
)
from treelib_fp.engine.binning import LACKING
from treelib_fp.engine.sort import Sorted
from treelib_fp.kernels import helper, kernel
from treelib_fp.protocols.entries import (
    BEGIN,
    END,
    ENTRY,
    FEATURE,
    MIDDLE,
    NODE,
    SIZE,
    unsigned,
    urange,
)

FEW_TIES = 0.9
"""A feature with more values than this share of the rows is left for the search to find constant.

One that is in bins never is, since a chooser's tests would then count it.
"""

_PADDING, _BITS = 2**31 - 1, 63
WORD, SHIFT, MASK, LAST = range(4)


class Ranks(NamedTuple):
    """Each row's rank among each feature's values or bins, packed into a few `words` for each row.

    A feature's lane has its word, the shift and the mask of its bits there, and the rank of a row
    that lacks it. The features that are `tied` come first. A small node's rows then stay in the
    cache from one feature to the next.
    """

    words: Ints2
    lanes: Ints2
    tied: Ints

    @classmethod
    def of(cls, order: Sorted, counted: Ints, codes: Codes2 | None, rows: int) -> "Ranks":
        """From the order of a whole table, and the codes of its other features."""
        features = len(order.spans) + len(counted)
        ranks, lacking = np.empty((features, rows), np.int32), np.full(features, LACKING)
        _rank(order.keys, order.spans, ranks, lacking)
        if codes is not None:
            ranks[counted] = codes.T
        return cls.packed(ranks, lacking)

    @classmethod
    def packed(cls, ranks: Array, lacking: Ints) -> "Ranks":
        """From (features, rows) ranks, and each feature's for a row that lacks it."""
        tops, lanes, word, used = ranks.max(axis=1), np.empty((len(ranks), 4), np.int64), -1, _BITS
        is_tied = tops <= max(FEW_TIES * ranks.shape[1], LACKING)
        for feature in (~is_tied).argsort(kind="stable").tolist():
            if used + (bits := max(tops.item(feature).bit_length(), 1)) > _BITS:
                word, used = word + 1, 0
            lanes[feature] = word, used, (1 << bits) - 1, lacking[feature]
            used += bits
        words = np.zeros((word + 1, ranks.shape[1]), np.int64)
        for own, (word, shift) in zip(ranks, lanes[:, :MASK], strict=True):
            words[word] |= own << shift
        return cls(words.T.copy(), lanes, is_tied.nonzero()[0])

    def take(self, rows: Array) -> "Ranks":
        """Those of some rows."""
        return self._replace(words=self.words.take(rows, axis=0))

    def rule_out(self, index: Index, bounds: Ints, nodes: Ints, possible: OutBools2) -> None:
        """Take from a (nodes, features) mask the tied ones that have one value at these nodes."""
        _rule_out(*self, index, bounds, nodes, possible)

    def sorted(self, index: Index, bounds: Ints, nodes: Ints, features: Ints) -> Sorted:
        """These features at these nodes, whose rows are `index`.

        Columns of about one length are the rows of a matrix, which NumPy sorts with vectors.
        """
        bits = int(self.lanes[:, MASK].max()).bit_length()
        spans, matrices = np.empty((len(nodes), 6), np.int64), np.zeros((64, 3), np.int64)
        keys = np.empty(_arrange(bounds, nodes, features, bits, spans, matrices) + 1, np.int32)
        _pack(self.words, self.lanes, index, bounds, bits, spans, keys)
        for start, stop, length in matrices[matrices[:, 2] > 0].tolist():
            words = _words(length, bits)
            keys[start:stop].view(f"i{4 * words}").reshape(-1, length).sort()
        return Sorted(keys, spans[None], _unpack(self.lanes, bounds, bits, spans, keys))


@kernel
def _rank(keys: Index, spans: Ints3, ranks: OutIndex2, lacking: OutInts) -> None:
    for at in range(len(spans)):
        feature, rank = spans[at, 0, FEATURE], -1
        lacking[feature] = spans[at, 0, SIZE]
        for k in range(spans[at, 0, BEGIN], spans[at, 0, END]):
            rank = rank + int(keys[k] < 0) if k < spans[at, 0, MIDDLE] else lacking[feature]
            ranks[feature, int(keys[k]) & ENTRY] = rank


@kernel
def _rule_out(
    words: Ints2,
    lanes: Ints2,
    tied: Ints,
    index: Index,
    bounds: Ints,
    nodes: Ints,
    possible: OutBools2,
) -> None:
    """A feature varies where some row differs from the node's first in one of its bits."""
    highs, lows, differences = np.zeros((3, words.shape[1]), np.int64)
    count = 0
    for feature in tied:
        word, mask = lanes[feature, WORD], lanes[feature, MASK] << lanes[feature, SHIFT]
        highs[word] |= mask & ~(mask >> 1)
        lows[word] |= mask & mask >> 1
        count = word + 1
    for node in nodes:
        for word in urange(0, count):
            first, seen = words[np.uint32(index[bounds[node]]), word], 0
            high, low = highs[word], lows[word]
            for entry in urange(bounds[node], bounds[node + 1]):
                seen |= words[np.uint32(index[entry]), word] ^ first
                if (seen | (seen & low) + low) & high == high:  # any bit carries to its lane's top
                    break
            differences[word] = seen
        for feature in tied:
            at = unsigned(feature)
            bits = differences[unsigned(lanes[at, WORD])] >> (lanes[at, SHIFT] & 63)
            possible[unsigned(node), at] = bits & lanes[at, MASK] != 0


@helper
def _words(length: int, bits: int) -> int:
    """How many 32-bit words hold a rank of so many bits above a position in a row of a matrix."""
    return 1 if length <= 2**31 >> bits else 2


@helper
def _matrix(size: int) -> tuple[int, int]:
    """The number of the matrix that takes a column, and the length of its rows."""
    number, length = 0, 8
    while length < size:  # by doubling, and from 128 on by halves of that
        is_power = length & length - 1 == 0
        length += length if length < 128 else length >> 1 if is_power else length // 3
        number += 1
    return number, length


@helper
def _shift(length: int) -> int:
    shift = 3
    while 1 << shift < length:
        shift += 1
    return shift


@kernel
def _arrange(
    bounds: Ints, nodes: Ints, features: Ints, bits: int, spans: OutInts2, matrices: OutInts2
) -> int:
    """Give each matrix its start, stop and length, and each column its row. Counts the words.

    Until it is unpacked, a column's `SIZE` is the length of that row.
    """
    last, number, length = -1, 0, 0
    for column, node in enumerate(nodes):
        if node != last:
            last, (number, length) = node, _matrix(bounds[node + 1] - bounds[node])
        spans[column, NODE], spans[column, FEATURE] = node, features[column]
        spans[column, BEGIN], spans[column, MIDDLE] = matrices[number, 1], number
        spans[column, SIZE] = matrices[number, 2] = length
        matrices[number, 1] += length * _words(length, bits)
    for number in range(1, len(matrices)):
        matrices[number, 0] = matrices[number - 1, 1]
        matrices[number, 1] += matrices[number, 0]
    for column in range(len(spans)):
        spans[column, BEGIN] += matrices[spans[column, MIDDLE], 0]
    return int(matrices[-1, 1])


@kernel
def _pack(
    ranks: Ints2, lanes: Ints2, index: Index, bounds: Ints, bits: int, spans: Ints2, keys: OutIndex
) -> None:
    """Fill each column's row with its entries' ranks above their positions, and then padding."""
    for column in range(len(spans)):
        node, feature, length = spans[column, NODE], spans[column, FEATURE], spans[column, SIZE]
        start, begin = np.uint64(bounds[node]), np.uint64(spans[column, BEGIN])
        size, words = bounds[node + 1] - bounds[node], _words(length, bits)
        shift, own = _shift(length), np.uint64(lanes[feature, WORD])
        low, mask = lanes[feature, SHIFT] & 63, lanes[feature, MASK]
        for i in range(begin + np.uint64(size * words), begin + np.uint64(length * words)):
            keys[i] = _PADDING
        if words == 1:
            for i in range(np.uint64(size)):
                rank = int(ranks[np.uint32(index[start + i]), own]) >> low & mask
                keys[begin + i] = rank << shift | int(i)
        else:
            for i in range(np.uint64(size)):
                at, rank = begin + i + i, int(ranks[np.uint32(index[start + i]), own]) >> low & mask
                keys[at], keys[at + np.uint64(1)] = i, rank


@kernel
def _unpack(lanes: Ints2, bounds: Ints, bits: int, spans: OutInts2, keys: OutIndex) -> bool:
    """Turn each sorted row into keys, and finish its span. Says whether any row lacks a value."""
    lacks = False
    for column in range(len(spans)):
        node, length, begin = spans[column, NODE], spans[column, SIZE], spans[column, BEGIN]
        start, size, last = (
            bounds[node],
            bounds[node + 1] - bounds[node],
            lanes[spans[column, FEATURE], LAST],
        )
        first, before, values, known, shift = np.uint64(begin), -1, 0, 0, _shift(length)
        is_wide = _words(length, bits) == 2
        for i in range(np.uint64(size)):
            if is_wide:
                position, rank = int(keys[first + i + i]), int(keys[first + i + i + np.uint64(1)])
            else:
                position, rank = (
                    int(keys[first + i]) & (1 << shift) - 1,
                    int(keys[first + i]) >> shift,
                )
            fresh, known = int(rank != before), known + int(rank != last)
            keys[first + i] = start + position - (fresh << 31)
            before, values = rank, values + fresh
        spans[column, MIDDLE], spans[column, END] = begin + known, begin + size
        spans[column, SIZE], lacks = values - int(known < size), lacks or known < size
    return lacks
