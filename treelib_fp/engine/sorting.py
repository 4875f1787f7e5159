"""Each feature's entries in the order of their values: sorted once, then only divided."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Floats2,
    Index,
    Index2,
    Ints,
    Ints2,
    OutIndex2,
    OutInts,
    OutInts2,
    bounds_of,
)
from treelib_fp.engine.sums import ENTRY
from treelib_fp.kernels import in_threads, kernel

TASK_CELLS = 2**19
"""About how many entries times features a task takes."""

THREADED_CELLS = 2**18
"""Below this, a second thread costs more than it saves."""

_RUN = 512


def stripes(features: int, entries: int, most: int = 2**31) -> list[slice]:
    """The features in groups of one task each. Threads play no part, so they change no bit."""
    cells = features * entries
    count = min(1 if cells < THREADED_CELLS else 2 * -(-cells // (2 * TASK_CELLS)), features, most)
    edges = [features * i // count for i in range(count + 1)] if count else []
    return [slice(*pair) for pair in pairwise(edges)]


class Sorted(NamedTuple):
    """`keys[f, bounds[n]:bounds[n + 1]]` are the entries of node `n`, sorted by feature `f`.

    Those from `middles[f, n]` on lack it; the others have `sizes[f, n]` distinct values. Keys are
    explained in `sums`. Each row of them has one spare place at its end.
    """

    keys: Index2
    bounds: Ints
    middles: Ints2
    sizes: Ints2
    entries: int

    def follow(self, source: Index, begins: Ints, ends: Ints, threads: int) -> "Sorted":
        """The order of new entries, where entry `e` is a copy of `source[e]`.

        New node `n` has the entries from `begins[n]` to `ends[n]`, all from one old node.
        """
        if not len(self.keys):
            return self
        bounds = bounds_of(ends - begins)
        links = np.full(self.entries, len(begins) << 32)
        more = np.empty(len(source), np.int64)
        if not _link(source, begins, ends, links, more):
            more = more[:0]
        new = _blank(len(self.keys), bounds, len(source))

        def divide(some: slice) -> None:
            old = self.keys[some], self.bounds, self.middles[some], self.sizes[some]
            _divide(*old, links, more, bounds, new.keys[some], new.middles[some], new.sizes[some])

        in_threads(divide, stripes(*self.keys.shape), threads)
        return new


def _blank(features: int, bounds: Ints, entries: int) -> Sorted:
    middles, sizes = np.empty((2, features, len(bounds) - 1), np.int64)
    return Sorted(np.empty((features, bounds[-1] + 1), np.int32), bounds, middles, sizes, entries)


def sort(load: Callable[[Ints], Floats2], features: Ints, rows: int, threads: int) -> Sorted:
    """The order of a whole table. `load` gives the cells of some features as (features, rows)."""
    new = _blank(len(features), np.array([0, rows]), rows)

    def sort_some(some: slice) -> None:
        cells = load(features[some])
        bits, found = (rows - 1).bit_length(), (new.keys[some], new.middles[some], new.sizes[some])
        order = np.empty(cells.shape, np.int64)
        _pack(cells, cells.view(np.int64), bits, order)
        order.sort()
        if not _mark(cells, order, bits, *found):
            _mark(cells, cells.argsort(), bits, *found)

    in_threads(sort_some, stripes(len(features), rows), threads)
    return new


@kernel
def _pack(cells: Floats2, raw: Ints2, bits: int, packed: OutInts2) -> None:
    """Integers that sort as the cells do, NaN last, except that their low bits hold the row.

    Sorting those is three times as fast as `argsort`.
    """
    for f in range(len(cells)):
        for row in range(cells.shape[1]):
            key = int(raw[f, row])
            key = 2**63 - 1 if np.isnan(cells[f, row]) else key ^ (key >> 63 & 2**63 - 1)
            packed[f, row] = key >> bits << bits | row


@kernel
def _mark(
    cells: Floats2, order: Ints2, bits: int, keys: OutIndex2, middles: OutInts2, sizes: OutInts2
) -> bool:
    """Finish a nearly right order by insertion, and write its keys. Gives up if that is slow."""
    in_order = np.empty(cells.shape[1])
    for f in range(len(cells)):
        own, moves = keys[f], 8 * len(in_order)
        for i in range(len(in_order)):
            own[i] = order[f, i] & (1 << bits) - 1
            in_order[i] = cells[f, int(order[f, i]) & (1 << bits) - 1 & ENTRY]
        for i in range(1, len(in_order)):
            while i and in_order[i] < in_order[i - 1]:
                in_order[i], in_order[i - 1] = in_order[i - 1], in_order[i]
                own[i], own[i - 1] = own[i - 1], own[i]
                i, moves = i - 1, moves - 1
            if moves < 0:
                return False
        known, values, last = 0, 0, np.nan
        for cell in in_order:
            if np.isnan(cell):
                break
            fresh = int(cell != last)
            own[known] = int(own[known]) - (fresh << 31)
            known, values, last = known + 1, values + fresh, cell
        middles[f, 0], sizes[f, 0] = known, values
    return True


@kernel
def _link(source: Index, begins: Ints, ends: Ints, links: OutInts, more: OutInts) -> bool:
    """Chain the copies of each old entry, as `node << 32 | entry`. Says whether any has several."""
    shared = False
    for node in range(len(begins)):
        for entry in range(begins[node], ends[node]):
            more[entry] = links[source[entry]]
            shared |= more[entry] >> 32 < len(begins)
            links[source[entry]] = node << 32 | entry
    return shared


@kernel
def _divide(
    keys: Index2,
    bounds: Ints,
    middles: Ints2,
    sizes: Ints2,
    links: Ints,
    more: Ints,
    new_bounds: Ints,
    new_keys: OutIndex2,
    new_middles: OutInts2,
    new_sizes: OutInts2,
) -> None:
    """Deal each feature's keys out to the new nodes. A spare node takes those that are dropped."""
    nodes, shared = len(new_bounds) - 1, len(more) > 0
    cursor, last, repeats = new_bounds.copy(), new_bounds.copy(), new_bounds.copy()
    fetched = np.empty(_RUN, np.int64)
    for f in range(len(keys)):
        rank, out = 0, new_keys[f]
        for node in range(nodes + 1):
            cursor[node], last[node], repeats[node] = new_bounds[node], -1, 0
        for lacking in range(2):
            for old in range(len(bounds) - 1):
                begin = middles[f, old] if lacking else bounds[old]
                end = bounds[old + 1] if lacking else middles[f, old]
                tied = not lacking and sizes[f, old] < end - begin
                for start in range(begin, end, _RUN):
                    count = min(_RUN, end - start)
                    for i in range(count):  # in a loop of their own the waits overlap: 1.4x to 2.4x
                        fetched[i] = links[int(keys[f, start + i & ENTRY]) & ENTRY]
                    for i in range(count):
                        rank, link = rank + int(keys[f, start + i & ENTRY] < 0), fetched[i]
                        while True:
                            node, entry, fresh = link >> 32 & ENTRY, link & ENTRY, 1
                            at = cursor[node]
                            if tied:
                                fresh = int(last[node] != rank)
                                last[node], repeats[node] = rank, repeats[node] + 1 - fresh
                            cursor[node] = at + (node < nodes)
                            out[at & ENTRY] = entry - (fresh << 31)
                            if not shared or node == nodes or more[entry] >> 32 == nodes:
                                break
                            link = more[entry]
            for node in range(0 if lacking else nodes):
                new_middles[f, node] = cursor[node]
                new_sizes[f, node] = cursor[node] - new_bounds[node] - repeats[node]
