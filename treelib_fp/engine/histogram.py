"""Tallying features by their bins, with no need for an order of the rows."""

from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Array,
    Codes2,
    Floats2,
    Index,
    Ints,
    OutCodes,
    OutFloats2,
    OutFloats3,
    OutInts,
    OutInts2,
    Strided,
    Strided2,
    StridedIndex,
)
from treelib_fp.engine.binning import LACKING, Ends
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.level import Level
from treelib_fp.kernels import kernel
from treelib_fp.protocols.entries import (
    BEGIN,
    END,
    ENTRY,
    FEATURE,
    MIDDLE,
    NODE,
    SIZE,
    Numbers,
    one_per_value,
)

_RUN = 256
_ROW = LACKING + 9
"""The room for one histogram. The odd length spreads them over the cache."""

_TRACE = 2.0**-1074
"""Marks a bin whose rows all weigh 0: they still make it a value of the column."""


class Histograms(NamedTuple):
    """The bins that hold rows, for each node and within it each feature, end to end.

    Column `c` has the items `bounds[c]:bounds[c + 1]`. Item `i` is bin `codes[i]`, with
    `sums[:, i]`. Where rows lack the value, theirs is the column's last item, and `lacks[c]` is 1.
    """

    bounds: Ints
    lacks: Ints
    codes: Array
    sums: Floats2

    def columns(self, level: Level, nodes: Ints, features: Ints, ends: Ends) -> Columns:
        """The columns of these nodes and features. The sums must be on the grid of `tally.snap`."""
        bounds, lacks, codes, sums = self

        def cells(features: Ints, items: Array) -> tuple[Array, Array]:
            at = ends.starts[features] + codes[items]
            tops = ends.tops[at]
            return tops if level.fit.config.bins is None else ends.floors[at], tops

        spans, totals = np.empty((len(lacks), 6), np.int64), np.zeros((2, len(sums), len(lacks)))
        lacking = _spans(bounds, lacks, sums, nodes, features, spans, totals)
        keys, missing = one_per_value(len(codes)), totals[1] if lacking else None
        return Columns(level, Numbers.of(sums), cells, keys, spans, totals[0], missing)


@kernel
def _spans(
    bounds: Ints,
    lacks: Ints,
    sums: Strided2,
    nodes: Ints,
    features: Ints,
    spans: OutInts2,
    totals: OutFloats3,
) -> int:
    """Fill in each column's span, and its sums with and without a value. Counts those that lack."""
    for column in range(len(spans)):
        begin, end = bounds[column], bounds[column + 1]
        middle, (node, feature) = end - lacks[column], divmod(column, len(features))
        spans[column, NODE], spans[column, FEATURE] = nodes[node], features[feature]
        spans[column, BEGIN], spans[column, MIDDLE], spans[column, END] = begin, middle, end
        spans[column, SIZE] = middle - begin
        for k in range(len(sums)):
            total = 0.0
            for item in range(begin & ENTRY, middle):
                total += sums[k, item]
            totals[0, k, column], totals[1, k, column] = total, sums[k, end - 1] * lacks[column]
    return int(lacks.sum())


def histograms(
    codes: Codes2, first: int, sizes: Ints, index: Index, begins: Ints, ends: Ints, numbers: Numbers
) -> Histograms:
    """Tally the entries `begins[n]:ends[n]` of each node, whose rows are `index`.

    The features are the columns of `codes` from `first` on, which have `sizes` bins.
    """
    room = int(np.minimum((ends - begins)[:, None], sizes + 1).sum())
    columns = len(begins) * len(sizes)
    bounds, lacks = np.zeros(columns + 1, np.int64), np.zeros(columns, np.int64)
    found, sums = np.empty(room, np.uint8), np.empty((numbers.width, room))
    _count(codes, first, sizes, index, begins, ends, *numbers[:3], bounds, lacks, found, sums)
    return Histograms(bounds, lacks, found[: bounds[-1]], sums[:, : bounds[-1]])


@kernel
def _count(
    codes: Codes2,
    first: int,
    sizes: Ints,
    index: Index,
    begins: Ints,
    ends: Ints,
    weights: Strided,
    slots: StridedIndex,
    amounts: Strided2,
    bounds: OutInts,
    lacks: OutInts,
    found: OutCodes,
    sums: OutFloats2,
) -> int:
    """Fill the arrays of `Histograms`. The result only keeps the early loads from being dropped."""
    features, width, item, fetched = len(sizes), len(sums), 0, 0
    cells, stride = codes.reshape(-1), codes.shape[1]
    counts = np.zeros(width * features * _ROW)
    implied = len(amounts) + 1 < width <= 4  # the weight is the sum of a few classes
    for node in range(len(begins)):
        for start in range(begins[node], ends[node], _RUN):
            entries = range(start & ENTRY, min(start + _RUN, ends[node]))
            for entry in entries:  # in a loop of their own the waits for memory overlap: 8x
                row = np.uint64(int(index[entry]) * stride + first)
                fetched += int(cells[row]) + int(cells[row + np.uint64(features - 1)])
            for j in range(implied, 1 + len(amounts)):
                for entry in entries:
                    amount = amounts[j - 1, entry] if j > implied else weights[entry] or _TRACE
                    row = np.uint64(int(index[entry]) * stride + first)
                    own = np.uint64((j + int(slots[entry]) if j else 0) * features * _ROW)
                    for f in range(np.uint64(features)):
                        counts[own + np.uint64(f * np.uint64(_ROW)) + cells[row + f]] += amount
        for f in range(features):
            for step in range(sizes[f] + 1):
                code = step if step < sizes[f] else LACKING
                weight = 0.0
                for k in range(width if implied else 1):
                    weight += counts[(k * features + f) * _ROW + code]
                if weight > 0:
                    counts[f * _ROW + code] = weight
                    for k in range(width):
                        at = (k * features + f) * _ROW + code
                        sums[k, item] = counts[at] * (abs(counts[at]) > 2**32 * _TRACE)
                        counts[at] = 0.0
                    found[item] = code
                    lacks[node * features + f] = code == LACKING
                    item += 1
            bounds[node * features + f + 1] = item
    return fetched
