"""The kernels of a sweep: running sums on both sides of each cut.

Each fills (width, 2, cuts) `sums` for the next cuts of the columns from `first` on, which take the
places within `bounds`. A column's cursor among the keys, with the sums `below` it, moves past them.
"""

import numpy as np

from treelib_fp.arrays import (
    Index,
    Ints,
    Ints2,
    OutFloats2,
    OutFloats3,
    OutInts,
    Strided,
    Strided2,
    StridedIndex,
)
from treelib_fp.kernels import helper, kernel
from treelib_fp.protocols.entries import BEGIN, ENTRY, MIDDLE, SIZE, added, unsigned, urange

_TILE = 1024

Three = tuple[float, float, float]


@helper
def _is_tied(spans: Ints2, column: int) -> bool:
    """Without ties, no store's address has to wait for a key: a loop of its own is 1.5x as fast."""
    return bool(spans[column, SIZE] < spans[column, MIDDLE] - spans[column, BEGIN])


@helper
def _write(sums: OutFloats3, cut: int, j: int, k: int, below: Three, whole: Three) -> None:
    sums[0, 0, cut], sums[0, 1, cut] = below[0], whole[0] - below[0]
    sums[j, 0, cut], sums[j, 1, cut] = below[1], whole[1] - below[1]
    sums[k, 0, cut], sums[k, 1, cut] = below[2], whole[2] - below[2]


@kernel
def running_sums(
    keys: Index,
    spans: Ints2,
    weights: Strided,
    slots: StridedIndex,
    amounts: Strided2,
    totals: Strided2,
    cursors: OutInts,
    below: OutFloats2,
    first: int,
    bounds: Ints,
    sums: OutFloats3,
) -> None:
    """For any `Numbers`, by a pass for each two of them."""
    width, dense = len(below), len(amounts) == len(below) - 1
    for run in range(len(bounds) - 1):
        column, start, stop = unsigned(first + run), unsigned(bounds[run]), bounds[run + 1]
        begin, before, whole = cursors[column], below[0, column], totals[0, column]
        for j in range(1, width, 2):
            k, at, cut = unsigned(min(j + 1, width - 1)), begin, start
            weight, a, b = before, below[j, column], below[k, column]
            all_a, all_b = totals[j, column], totals[k, column]
            if not _is_tied(spans, column):
                for i in urange(start, stop):
                    entry = int(keys[np.uint64(at)]) & ENTRY
                    more = added(entry, j, k, dense, weights, slots, amounts)
                    weight, a, b, at = weight + more[0], a + more[1], b + more[2], at + 1
                    _write(sums, i, j, k, (weight, a, b), (whole, all_a, all_b))
                cut = stop
            while cut < stop:
                more = added(int(keys[unsigned(at)]) & ENTRY, j, k, dense, weights, slots, amounts)
                weight, a, b, at = weight + more[0], a + more[1], b + more[2], at + 1
                _write(sums, unsigned(cut), j, k, (weight, a, b), (whole, all_a, all_b))
                cut += int(keys[unsigned(at)] < 0)
            below[0, column], below[j, column], below[k, column], cursors[column] = weight, a, b, at


@kernel
def running_counts(
    keys: Index,
    spans: Ints2,
    weights: Strided,
    slots: StridedIndex,
    amounts: Strided2,
    totals: Strided2,
    cursors: OutInts,
    below: OutFloats2,
    first: int,
    bounds: Ints,
    sums: OutFloats3,
) -> None:
    """For classes of whole weights. Several counts share one integer: 2x for ten classes."""
    width, size, runs, bits = len(below), bounds[-1], len(bounds) - 1, 1
    for run in range(runs):
        while totals[0, first + run] >= 1 << bits:
            bits += 1
    tile, steps, mask = np.empty((2, _TILE), np.int64), np.empty(width, np.int64), (1 << bits) - 1
    for low in range(0, width, 63 // bits):
        high = min(low + 63 // bits, width)
        for k in range(1, width):
            steps[k - 1] = int(low == 0) + (1 << (k - low) * bits if low <= k < high else 0)
        column, stop, at, left, total = first - 1, 0, 0, 0, 0
        for start in range(0, size, _TILE):
            cut, end = 0, min(_TILE, size - start)
            while cut < end:
                while start + cut == stop:
                    column, left, total = column + 1, 0, 0
                    stop, at = bounds[column - first + 1], cursors[column]
                    for k in range(low, high):
                        left += int(below[k, column]) << (k - low) * bits
                        total += int(totals[k, column]) << (k - low) * bits
                last = min(stop - start, end)
                if not _is_tied(spans, column):
                    for i in range(np.uint64(last - cut)):
                        entry = int(keys[np.uint64(at) + i]) & ENTRY
                        left += steps[int(slots[entry]) & ENTRY] * int(weights[entry])
                        tile[0, np.uint64(cut) + i], tile[1, np.uint64(cut) + i] = (
                            left,
                            total - left,
                        )
                    at, cut = at + last - cut, last
                while cut < last:
                    entry, at = int(keys[unsigned(at)]) & ENTRY, at + 1
                    left += steps[int(slots[entry]) & ENTRY] * int(weights[entry])
                    tile[0, unsigned(cut)], tile[1, unsigned(cut)] = left, total - left
                    cut += int(keys[unsigned(at)] < 0)
            for k in range(low, high):
                shift = np.uint64((k - low) * bits)
                for side in range(2):
                    for i in range(np.uint64(end)):
                        count = np.uint64(tile[side, i]) >> shift & np.uint64(mask)
                        sums[k, side, np.uint64(start) + np.uint64(i)] = np.int32(count)
        for k in range(low, high):  # only the last column can go on in the next call
            below[k, column] = left >> (k - low) * bits & mask
    cursors[column] = at
