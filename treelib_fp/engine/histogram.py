"""Tallying features by their bins, with no need for an order of the rows."""

from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Array,
    Bools2,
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
from treelib_fp.kernels import helper, kernel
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
    unsigned,
)

_RUN = 256
_ROW = LACKING + 9
"""The room for one histogram. The odd length spreads them over the cache."""

_ALL = np.empty((0, 0), bool)


class Histograms(NamedTuple):
    """The bins that hold rows, for each node and within it each feature, end to end.

    Column `c` has the items `bounds[c]:bounds[c + 1]`. Item `i` is bin `codes[i]`, with
    `sums[:, i]`. Where rows lack the value, theirs is the column's last item, and `lacks[c]` is 1.
    """

    bounds: Ints
    lacks: Ints
    codes: Array
    sums: Floats2

    def columns(
        self, level: Level, nodes: Ints, features: Ints, ends: Ends, wanted: Bools2 = _ALL
    ) -> Columns:
        """The columns of these nodes and features. The sums must be on the grid of `tally.snap`."""
        bounds, lacks, codes, sums = self

        def cells(features: Ints, items: Array) -> tuple[Array, Array]:
            at = ends.starts[features] + codes[items]
            tops = ends.tops[at]
            return tops if level.fit.config.bins is None else ends.floors[at], tops

        spans, totals = np.empty((len(lacks), 6), np.int64), np.zeros((2, len(sums), len(lacks)))
        lacking = _spans(bounds, lacks, sums, nodes, features, wanted, spans, totals)
        keys, missing = one_per_value(len(codes)), totals[1] if lacking else None
        return Columns(level, Numbers.of(sums), cells, keys, spans, totals[0], missing)


@kernel
def _spans(
    bounds: Ints,
    lacks: Ints,
    sums: Strided2,
    nodes: Ints,
    features: Ints,
    wanted: Bools2,
    spans: OutInts2,
    totals: OutFloats3,
) -> int:
    """Fill in each column's span, and its sums with and without a value. Counts those that lack."""
    column = 0
    for i, node in enumerate(nodes):
        for f, feature in enumerate(features):
            if len(wanted) and not wanted[i, f]:
                continue
            begin, end = bounds[column], bounds[column + 1]
            middle, lack = end - lacks[column], lacks[column]
            spans[column, NODE], spans[column, FEATURE] = node, feature
            spans[column, BEGIN], spans[column, MIDDLE], spans[column, END] = begin, middle, end
            spans[column, SIZE] = middle - begin
            for k in range(len(sums)):
                total = 0.0
                for item in range(begin & ENTRY, middle):
                    total += sums[k, item]
                totals[0, k, column], totals[1, k, column] = total, sums[k, end - 1] * lack
            column += 1
    return int(lacks.sum())


def histograms(
    codes: Codes2,
    first: int,
    sizes: Ints,
    index: Index,
    begins: Ints,
    ends: Ints,
    numbers: Numbers,
    wanted: Bools2 = _ALL,
) -> Histograms:
    """Tally the entries `begins[n]:ends[n]` of each node, whose rows are `index`.

    The features are the columns of `codes` from `first` on, which have `sizes` bins. Given a
    (nodes, features) mask, only the `wanted` ones are tallied.
    """
    most = np.minimum((ends - begins)[:, None], sizes + 1)
    most = most[wanted] if len(wanted) else most
    bounds, lacks = np.zeros(most.size + 1, np.int64), np.zeros(most.size, np.int64)
    found, sums = np.empty(room := most.sum(), np.uint8), np.empty((numbers.width, room))
    entries = index, begins, ends, *numbers[:3]
    _count(codes, first, sizes, wanted, *entries, bounds, lacks, found, sums)
    return Histograms(bounds, lacks, found[: bounds[-1]], sums[:, : bounds[-1]])


@kernel
def _count(
    codes: Codes2,
    first: int,
    sizes: Ints,
    wanted: Bools2,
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
    width, item, column, fetched = len(sums), 0, 0, 0
    one_hot = len(amounts) < width - 1  # then the weight is the sum of the others
    depth = width - 1 if one_hot else -(-width // 3) * 3  # how many numbers a bin takes
    cells, stride = codes.reshape(-1), codes.shape[1]
    counts, own = np.zeros(len(sizes) * _ROW * depth), np.empty(len(sizes), np.uint64)
    seen, held = np.zeros(LACKING + 1, np.uint8), np.empty(LACKING + 2, np.int64)
    for node in range(len(begins)):
        count, begin, end, weightless = 0, begins[node], ends[node], False
        for f in range(len(sizes)):
            own[count], count = first + f, count + int(not len(wanted) or wanted[node, f])
        for start in range(begin, end if count else begin, _RUN):
            entries = range(start & ENTRY, min(start + _RUN, end))
            for entry in entries:  # in a loop of their own the waits for memory overlap: 8x
                row = np.uint64(int(index[entry]) * stride)
                fetched += int(cells[row + own[0]]) + int(cells[row + own[count - 1]])
                weightless |= weights[entry] == 0
            for k in range(0, 1 if one_hot else width, 3):
                for entry in entries:
                    row, at = np.uint64(int(index[entry]) * stride), k + int(slots[entry])
                    a = amounts[k - 1, entry] if k else weights[entry]
                    if one_hot:
                        for f in range(np.uint64(count)):
                            counts[_place(f, cells[row + own[f]], depth, at)] += a
                        continue
                    b = amounts[k, entry] if k + 1 < width else 0.0
                    c = amounts[k + 1, entry] if k + 2 < width else 0.0
                    for f in range(np.uint64(count)):
                        place = _place(f, cells[row + own[f]], depth, at)
                        counts[place] += a
                        counts[place + np.uint64(1)] += b
                        counts[place + np.uint64(2)] += c
        for f in range(count):
            bins, listed = sizes[int(own[f]) - first], 0
            marks = weightless or end - begin < bins  # rows of no weight still make a value
            for entry in range(begin & ENTRY, end if marks else begin):
                seen[cells[np.uint64(int(index[entry]) * stride) + own[f]]] = 1
            for code in range(bins):
                held[unsigned(listed)], listed = code, listed + int(seen[code] or not marks)
            held[listed], listed = LACKING, listed + int(seen[LACKING] or not marks)
            for i in range(listed):
                code, weight = unsigned(held[i]), 0.0
                place, seen[code] = unsigned(int(_place(f, code, depth, 0))), 0
                for k in range(depth if one_hot else 1):
                    weight += counts[place + k]
                if marks or weight > 0:
                    sums[0, item] = weight
                    for k in range(int(not one_hot), width - int(one_hot)):
                        sums[k + int(one_hot), item], counts[place + k] = counts[place + k], 0.0
                    counts[place], found[item], lacks[column] = 0.0, code, code == LACKING
                    item += 1
            column += 1
            bounds[column] = item
    return fetched


@helper
def _place(feature: Any, code: Any, depth: int, k: int) -> Any:
    """Where a bin's `k`-th number lies. They are side by side, so that one fetch brings them."""
    return (np.uint64(feature) * np.uint64(_ROW) + np.uint64(code)) * np.uint64(depth) + np.uint64(
        k
    )
