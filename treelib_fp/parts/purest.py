"""The one cut that best tells the classes apart, which is what a surrogate needs."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from treelib_fp.arrays import (
    Floats,
    Floats2,
    Index,
    Ints2,
    OutFloats2,
    OutInts2,
    Strided,
    Strided2,
    StridedIndex,
)
from treelib_fp.kernels import kernel
from treelib_fp.protocols.entries import BEGIN, ENTRY, MIDDLE
from treelib_fp.protocols.offers import ColumnBatch, Cuts, Runs
from treelib_fp.protocols.views import Column
from treelib_fp.tree.values import MARGIN, vote


@frozen
class PurestCut(Cuts):
    """Of all `Cuts`, only the lowest that leaves the most weight in each side's largest class.

    Its batch form finds that in one pass, so the others are not scored. It takes no `min_leaf`.
    """

    def numbered(self, column: Column) -> Sequence[int]:
        allowed, counts = super().numbered(column), column.sums[1:]
        if not allowed:
            return allowed
        below = counts.cumsum(axis=1)[:, allowed]
        above = counts.sum(axis=1, keepdims=True) - below
        best = int(vote(np.max(below, axis=0) + np.max(above, axis=0)))
        return allowed[best : best + 1]

    def runs(self, columns: ColumnBatch, least: Floats2 | None) -> Runs:
        known, size = np.ascontiguousarray(columns.known), len(columns.spans)
        own = self.least_of(known[0], columns.schema) * np.full(size, 1 - MARGIN)
        runs, below = np.zeros((3, size), np.int64), np.zeros(known.shape)
        _scan(columns.keys, columns.spans, *columns.numbers[:3], known, own, runs, below)
        return Runs(runs[0], runs[1], runs[2], below)


@kernel
def _scan(
    keys: Index,
    spans: Ints2,
    weights: Strided,
    slots: StridedIndex,
    amounts: Strided2,
    totals: Floats2,
    least: Floats,
    runs: OutInts2,
    before: OutFloats2,
) -> None:
    """Write the run of each column's purest cut, which starts at the last key below that.

    Only sides with unlike classes can beat an earlier cut, and they gain at most the weight that
    is passed. So most cuts need no look.
    """
    below = np.empty(len(totals) - 1)
    for column in range(len(spans)):
        for k in range(len(below)):
            below[k] = 0.0
        weight, cut, to_beat, look_from = 0.0, -2, -1.0, least[column]
        for i in range(spans[column, BEGIN] & 2**62 - 1, spans[column, MIDDLE]):
            key = keys[i]
            cut += key < 0
            if weight >= look_from and key < 0 and cut >= 0:
                if totals[0, column] - weight < least[column]:
                    break
                low, high, unlike = 0.0, 0.0, 0.0
                for k in range(len(below)):
                    above = totals[k + 1, column] - below[k]
                    unlike = max(unlike, low + above, below[k] + high)
                    low, high = max(low, below[k]), max(high, above)
                if low + high > to_beat:
                    to_beat = (low + high) * (1 + MARGIN)
                    runs[0, column], runs[1, column], runs[2, column] = cut, 1, i - 1
                    before[0, column] = weight
                    for k in range(len(below)):
                        before[k + 1, column] = below[k]
                look_from = weight + (to_beat - unlike)
            entry = int(key) & ENTRY
            weight += weights[entry]
            for j in range(len(amounts)):
                below[(int(slots[entry]) & ENTRY) + j] += amounts[j, entry]
        if runs[1, column]:
            entry = int(keys[runs[2, column]]) & ENTRY
            before[0, column] -= weights[entry]
            for j in range(len(amounts)):
                before[1 + int(slots[entry]) + j, column] -= amounts[j, entry]
