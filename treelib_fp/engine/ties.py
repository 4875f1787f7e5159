"""Finding the features that have only one value at a node, so that no chooser waits for them."""

from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Index, Index2, Ints, Ints2, OutBools2
from treelib_fp.engine.binning import LACKING
from treelib_fp.kernels import kernel
from treelib_fp.protocols.entries import unsigned, urange

FEW_TIES = 0.9
"""A feature with more values than this share of the rows is left for the search to find out.

One that is in bins never is, since a chooser's tests would then count it.
"""

_BITS = 62
FEATURE, WORD, MASK = range(3)


class Ties(NamedTuple):
    """The ranks of the features with ties, packed into a few `words` for each row.

    Each of the `lanes` has such a feature, its word, and the mask of its bits there.
    """

    words: Ints2
    lanes: Ints2

    @classmethod
    def of(cls, ranks: Index2) -> "Ties":
        """From (features, rows) ranks."""
        tops, lanes, word, used = ranks.max(axis=1), [], -1, _BITS
        for feature in np.flatnonzero(tops <= max(FEW_TIES * ranks.shape[1], LACKING)).tolist():
            if used + (bits := max(tops.item(feature).bit_length(), 1)) > _BITS:
                word, used = word + 1, 0
            lanes.append((feature, word, (1 << bits) - 1 << used))
            used += bits
        words = np.zeros((word + 1, ranks.shape[1]), np.int64)
        for feature, word, mask in lanes:
            words[word] |= ranks[feature] * np.int64(mask & -mask)
        return cls(words, np.array(lanes, np.int64).reshape(-1, 3))

    def take(self, rows: Array) -> "Ties":
        """Those of some rows."""
        return Ties(self.words.take(rows, axis=1), self.lanes)

    def rule_out(self, index: Index, bounds: Ints, nodes: Ints, possible: OutBools2) -> None:
        """Take from a (nodes, features) mask those that have one value at these nodes."""
        _rule_out(self.words, self.lanes, index, bounds, nodes, possible)


@kernel
def _rule_out(
    words: Ints2, lanes: Ints2, index: Index, bounds: Ints, nodes: Ints, possible: OutBools2
) -> None:
    """A feature varies where some row differs from the node's first in one of its bits."""
    highs, lows, differences = np.zeros((3, len(words)), np.int64)
    for lane in range(len(lanes)):
        word, mask = lanes[lane, WORD], lanes[lane, MASK]
        highs[word] |= mask & ~(mask >> 1)
        lows[word] |= mask & mask >> 1
    for node in nodes:
        for word in range(len(words)):
            first, seen = words[word, np.uint32(index[bounds[node]])], 0
            high, low = highs[word], lows[word]
            for entry in urange(bounds[node], bounds[node + 1]):
                seen |= words[word, np.uint32(index[entry])] ^ first
                if (seen | (seen & low) + low) & high == high:  # any bit carries to its lane's top
                    break
            differences[word] = seen
        for lane in range(len(lanes)):
            varies = differences[unsigned(lanes[lane, WORD])] & lanes[lane, MASK] != 0
            possible[unsigned(node), unsigned(lanes[lane, FEATURE])] = varies
