"""Columns for a `OneCut`, which need no order: only the sums below their one threshold."""

from collections.abc import Iterator

import numpy as np
from attrs import define, field

from treelib_fp.arrays import (
    Floats,
    Floats2,
    Index,
    Ints,
    Ints2,
    OutFloats,
    OutFloats2,
    OutFloats3,
    OutInts2,
    Strided,
    Strided2,
    StridedIndex,
    bounds_of,
)
from treelib_fp.engine.candidates import Candidates
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.level import Level, only_cuts
from treelib_fp.kernels import kernel
from treelib_fp.protocols.entries import (
    BEGIN,
    END,
    ENTRY,
    FEATURE,
    IN_ORDER,
    MIDDLE,
    NODE,
    SIZE,
    Numbers,
    added,
    urange,
)
from treelib_fp.protocols.offers import OneCut
from treelib_fp.table.table import Rows
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.splits import Threshold


@define(eq=False)
class Halves(Columns):
    """Columns without keys. Each of two or more values has a cut, and `sums` on its two sides."""

    cuts: Floats = field(kw_only=True)
    sums: OutFloats3 = field(kw_only=True)

    def candidates(self) -> Iterator[Candidates]:
        """One for each of those, numbered as its column."""
        cuts, bounds = self.cuts, bounds_of(self.sizes >> 1)

        def make(columns: Columns, which: Ints, numbers: Ints) -> FlatSplits:
            return only_cuts(columns.features[which], cuts[numbers])

        if bounds[-1]:
            runs = self.take(slice(None)), make, np.arange(len(cuts)), bounds
            yield from Candidates(*runs, self.sums, 2, Threshold).in_each_place()


def halved(
    level: Level,
    strategy: OneCut,
    numbers: Numbers,
    wholes: Floats2,
    rows: Rows,
    bounds: Ints,
    nodes: Ints,
    features: Ints,
) -> Halves | None:
    """These features at these nodes, which add up to `wholes`; `None` if a cell is infinite."""
    job, size = level.fit.job, len(nodes)
    cells = job.scratch((bounds[1:] - bounds[:-1]).take(nodes).sum())
    ends, spans = np.empty((2, size)), np.empty((size, 6), np.int64)
    matrix = rows.table.matrix, job.positions, rows.index, bounds
    if (count := _gather(*matrix, nodes, features, cells, ends, spans)) < 0:
        return None
    cuts = strategy.cuts(level.keys.take(nodes), features, *ends)
    known, sums = wholes.take(nodes, axis=1), np.empty((numbers.width, 2, count))
    missing = np.zeros(known.shape)
    lacks = _halve(cells, cuts, spans, bounds, *numbers[:3], known, missing, sums)
    own = None, IN_ORDER, spans, known, missing if lacks else None
    return Halves(level, numbers, *own, cuts=cuts, sums=sums)  # type: ignore[arg-type]


@kernel
def _gather(
    matrix: Strided2,
    positions: Ints,
    index: Index,
    bounds: Ints,
    nodes: Ints,
    features: Ints,
    cells: OutFloats,
    ends: OutFloats2,
    spans: OutInts2,
) -> int:
    """Write each column's cells, span, and lowest and highest cell.

    Counts those in which the two differ, or gives up with -1 at an infinite one.
    """
    begin, count = 0, 0
    for column, node in enumerate(nodes):
        start, position = np.uint64(bounds[node]), np.uint64(positions[features[column]])
        size, low, high, known = bounds[node + 1] - bounds[node], np.inf, -np.inf, 0
        for i in range(np.uint64(size)):
            cells[np.uint64(begin) + i] = cell = matrix[np.uint32(index[start + i]), position]
            low, high = cell if cell < low else low, cell if cell > high else high
            known += int(cell == cell)
        if low == -np.inf or high == np.inf:
            return -1
        ends[0, column], ends[1, column] = (low, high) if known else (0.0, 0.0)
        spans[column, NODE], spans[column, FEATURE] = node, features[column]
        spans[column, BEGIN], spans[column, MIDDLE] = begin, begin + known
        spans[column, END], spans[column, SIZE] = begin + size, int(known > 0) + int(low < high)
        begin, count = begin + size, count + int(low < high)
    return count


@kernel
def _halve(
    cells: Floats,
    cuts: Floats,
    spans: Ints2,
    bounds: Ints,
    weights: Strided,
    slots: StridedIndex,
    amounts: Strided2,
    known: OutFloats2,
    missing: OutFloats2,
    sums: OutFloats3,
) -> bool:
    """Move the entries without a value from `known` to `missing`, and add up each side of the cut.

    Says if there are any of the former.
    """
    width, dense, at, lacks = len(known), len(amounts) == len(known) - 1, 0, False
    picked = np.empty(len(weights) + 1, np.int32)
    for column, cut in enumerate(cuts):
        begin, end = spans[column, BEGIN], spans[column, END]
        shift, is_cut = bounds[spans[column, NODE]] - begin, spans[column, SIZE] > 1
        for is_gaps in range(int(spans[column, MIDDLE] < end), -int(is_cut), -1):
            count, lacks = 0, lacks or is_gaps > 0
            for i in urange(begin, end):
                picked[np.uint64(count)] = int(i) + shift
                count += int(cells[i] != cells[i] if is_gaps else cells[i] <= cut)
            for j in range(1, width, 2):
                k, weight, a, b = min(j + 1, width - 1), 0.0, 0.0, 0.0
                for i in range(np.uint64(count)):
                    more = added(int(picked[i]) & ENTRY, j, k, dense, weights, slots, amounts)
                    weight, a, b = weight + more[0], a + more[1], b + more[2]
                if is_gaps:
                    missing[0, column], missing[j, column], missing[k, column] = weight, a, b
                else:
                    sums[0, 0, at], sums[j, 0, at], sums[k, 0, at] = weight, a, b
        for k in range(width):
            known[k, column] -= missing[k, column]
            if is_cut:
                sums[k, 1, at] = known[k, column] - sums[k, 0, at]
        at += int(is_cut)
    return lacks
