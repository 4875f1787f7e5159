"""Columns for a `OneCut`, which need no sorting: only the two sides of their one threshold."""

from collections.abc import Callable

import numpy as np

from treelib_fp.arrays import (
    Floats,
    Index,
    Ints,
    OutFloats,
    OutFloats2,
    OutIndex,
    OutInts2,
    Strided2,
)
from treelib_fp.engine.sort import Sorted
from treelib_fp.kernels import kernel
from treelib_fp.protocols.entries import BEGIN, END, ENTRY, FEATURE, MIDDLE, NODE, SIZE, unsigned

_FRESH = -(2**31)


def halved(
    matrix: Strided2,
    positions: Ints,
    index: Index,
    bounds: Ints,
    nodes: Ints,
    features: Ints,
    size: int,
    cuts_between: Callable[[Floats, Floats], Floats],
) -> Sorted | None:
    """These features at these nodes, each as two bins, or `None` if a cell is infinite.

    A column's first key is of its lowest cell, and the last with a value is of its highest.
    """
    cells, ends = np.empty(size), np.empty((2, len(nodes)))
    keys, spans = np.empty(size + 1, np.int32), np.empty((1, len(nodes), 6), np.int64)
    if not _gather(matrix, positions, index, bounds, nodes, features, cells, ends, spans[0]):
        return None
    return Sorted(keys, spans, _halve(cells, ends, cuts_between(*ends), bounds, keys, spans[0]))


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
) -> bool:
    """Write each column's cells, span, and lowest and highest cell. Says if all are finite."""
    begin = 0
    for column, node in enumerate(nodes):
        start, position = unsigned(bounds[node]), unsigned(positions[features[column]])
        end, low, high, known = begin + bounds[node + 1] - start, np.inf, -np.inf, 0
        for i in range(unsigned(end - begin)):
            cells[unsigned(begin + i)] = matrix[int(index[start + i]) & ENTRY, position]
        for i in range(unsigned(begin), end):
            cell = cells[i]
            low, high = cell if cell < low else low, cell if cell > high else high
            known += int(cell == cell)
        if low == -np.inf or high == np.inf:
            return False
        ends[0, column], ends[1, column] = (low, high) if known else (0.0, 0.0)
        spans[column, NODE], spans[column, FEATURE] = node, features[column]
        spans[column, BEGIN], spans[column, MIDDLE], spans[column, END] = begin, begin + known, end
        spans[column, SIZE], begin = int(known > 0) + int(low < high), end
    return True


@kernel
def _halve(
    cells: Floats, ends: OutFloats2, cuts: Floats, bounds: Ints, keys: OutIndex, spans: OutInts2
) -> bool:
    """Write the keys at or below each cut, then those above. Says if any row lacks a value."""
    lacks = False
    for column, cut in enumerate(cuts):
        begin, middle, end = spans[column, BEGIN], spans[column, MIDDLE], spans[column, END]
        shift, low, high = bounds[spans[column, NODE]] - begin, ends[0, column], ends[1, column]
        below, above, lacking, lowest, highest = begin, middle - 1, middle, begin, begin
        for i in range(unsigned(begin), end):
            cell = cells[i]
            if np.isnan(cell):
                keys[lacking], lacking, lacks = i + shift, lacking + 1, True
                continue
            keys[unsigned(below)] = keys[unsigned(above)] = i + shift  # one is overwritten later
            lowest, highest = below if cell == low else lowest, above if cell == high else highest
            below, above = below + int(cell <= cut), above - int(cell > cut)
        if low < high:
            keys[begin], keys[lowest] = keys[lowest], keys[begin]
            keys[middle - 1], keys[highest] = keys[highest], keys[middle - 1]
            keys[below] |= _FRESH
        keys[begin] |= _FRESH
    return lacks
