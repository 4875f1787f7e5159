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
from treelib_fp.engine.binning import LACKING, BinEnds
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.level import Level
from treelib_fp.kernels import kernel
from treelib_fp.protocols.entries import (
    BEGIN,
    END,
    FEATURE,
    MIDDLE,
    NODE,
    SIZE,
    Numbers,
    one_per_value,
    urange,
)

_RUN = 256
_ROW = LACKING + 9
"""The room for one histogram. The odd length spreads them over the cache."""


class Histograms(NamedTuple):
    """The bins that hold rows, for each node and within it each feature, end to end.

    Column `c` has the items `bounds[c]:bounds[c + 1]`. Item `i` is bin `codes[i]`, with
    `sums[:, i]`. Where rows lack the value, theirs is the column's last item, and `lacks[c]` is 1.
    """

    bounds: Ints
    lacks: Ints
    codes: Array
    sums: Floats2

    def columns(self, level: Level, nodes: Ints, features: Ints, ends: BinEnds) -> Columns:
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
            for item in urange(begin, middle):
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
    one_hot = len(amounts) < width - 1  # then a bin's weight is the sum of its classes'
    # A bin's sums lie side by side, so that one fetch brings three. Classes lie apart.
    depth, step = (width - 1, 1) if one_hot else (-(-width // 3), 3)
    cells, stride, room = codes.reshape(-1), codes.shape[1], np.uint64(_ROW * step)
    counts = np.zeros((depth, features * _ROW * step))
    held, masses = np.empty(LACKING + 2, np.uint64), np.zeros(LACKING + 1)
    for node in range(len(begins)):
        begin, end, weightless = begins[node], ends[node], False
        for start in range(begin, end, _RUN):
            entries = urange(start, min(start + _RUN, end))
            for entry in entries:  # in a loop of their own the waits for memory overlap: 8x
                row = np.uint64(int(index[entry]) * stride + first)
                fetched += int(cells[row]) + int(cells[row + np.uint64(features - 1)])
                weightless |= weights[entry] == 0
            for k in range(0, 1 if one_hot else width, 3):
                for entry in entries:
                    row = np.uint64(int(index[entry]) * stride + first)
                    own = np.uint32(k // 3 + int(slots[entry]))
                    a = amounts[k - 1, entry] if k else weights[entry]
                    if one_hot:
                        for f in range(np.uint64(features)):
                            counts[own, f * np.uint64(_ROW) + cells[row + f]] += a
                        continue
                    b = amounts[k, entry] if k + 1 < width else 0.0
                    c = amounts[k + 1, entry] if k + 2 < width else 0.0
                    for f in range(np.uint64(features)):
                        place = (f * np.uint64(_ROW) + cells[row + f]) * np.uint64(3)
                        counts[own, place] += a
                        counts[own, place + np.uint64(1)] += b
                        counts[own, place + np.uint64(2)] += c
        for f in range(features):
            column, codes_used, listed = node * features + f, range(np.uint64(sizes[f])), 0
            home, apart = np.uint64(f) * room, np.uint64(step)
            if weightless or end - begin < sizes[f]:  # rows of no weight still make a value
                for entry in urange(begin, end):
                    masses[cells[np.uint64(int(index[entry]) * stride + first + f)]] = 1.0
            else:
                for k in range(depth if one_hot else 1):
                    for code in codes_used:
                        masses[code] += counts[k, home + code * apart]
                    masses[LACKING] += counts[k, home + np.uint64(LACKING) * apart]
            for code in codes_used:
                held[np.uint64(listed)], listed = code, listed + int(masses[code] > 0)
            held[listed], lacks[column] = LACKING, masses[LACKING] > 0
            items, base = range(np.uint64(listed + lacks[column])), np.uint64(item)
            for i in items:
                found[base + i], masses[held[i]], sums[0, base + i] = held[i], 0.0, 0.0
            for k in range(int(one_hot), width):
                plane, at = (k - 1, 0) if one_hot else divmod(k, 3)
                share, own, near = 1.0 * (one_hot or k == 0), np.uint32(plane), home + np.uint64(at)
                for i in items:
                    place = near + held[i] * apart
                    amount, counts[own, place] = counts[own, place], 0.0
                    weight = sums[0, base + i] + share * amount
                    sums[np.uint32(k), base + i], sums[0, base + i] = amount, weight
            bounds[column + 1] = item = item + listed + lacks[column]
    return fetched
