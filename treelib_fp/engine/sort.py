"""Each feature's entries in the order of their values: sorted once, then only dealt out."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Floats2,
    Index,
    Ints,
    Ints2,
    Ints3,
    OutIndex,
    OutIndex2,
    OutInts,
    OutInts2,
    OutInts3,
)
from treelib_fp.kernels import helper, in_threads, kernel
from treelib_fp.protocols.entries import BEGIN, END, ENTRY, FEATURE, MIDDLE, NODE, SIZE, unsigned

TASK_CELLS = 2**19
"""About how many entries times features a task takes."""

THREADED_CELLS = 2**18
"""Below this, a second thread costs more than it saves."""

_RUN = 512
_NO_COPIES = np.empty(0, np.int32)


def stripes(features: int, entries: int, most: int = 2**31) -> list[slice]:
    """The features in groups of one task each. Threads play no part, so they change no bit."""
    if (cells := features * entries) < THREADED_CELLS:
        return [slice(0, features)] if features else []
    count = min(2 * -(-cells // (2 * TASK_CELLS)), features, most)
    return [slice(*pair) for pair in pairwise(features * i // count for i in range(count + 1))]


class Descent(NamedTuple):
    """How new entries come from old ones: entry `e` is a copy of `source[e]`.

    The old node `parents[i]` gave the new nodes `families[i]:families[i + 1]`. Its entries were
    within `bounds`, and unless there are `copies`, none was taken twice.
    """

    source: Index
    parents: Ints
    families: Ints
    bounds: Ints
    copies: bool


class Sorted(NamedTuple):
    """Keys, and the spans of (features, nodes) columns. `lacks` says if any row may lack a value."""

    keys: Index
    spans: Ints3
    lacks: bool

    def follow(self, descent: Descent, bounds: Ints, nodes: Ints, threads: int) -> "Sorted":
        """The order of some new `nodes`, whose entries are within `bounds`."""
        if not (features := len(self.spans)):
            return self
        source, parents, families, old_bounds, copies = descent
        first = old_bounds.item(parents[0])
        moved = np.empty(old_bounds.item(parents[-1] + 1) - first, np.int32)
        plan, starts = np.empty((len(parents), 5), np.int64), np.empty(len(nodes) + 1, np.int64)
        slots = np.empty((2, len(source)), np.int32)
        old = source, parents, families, old_bounds, self.spans[0], copies
        room = _link(*old, bounds, nodes, moved, slots, plan, starts) + 1
        keys = np.empty(features * room, np.int32)
        spans = np.empty((features, len(nodes), 6), np.int64)
        links = self.keys, self.spans, first, moved, slots, plan, starts, nodes, keys, spans
        if len(tasks := stripes(features, len(moved))) == 1:
            _deal(0, features, *links)
        else:
            in_threads(lambda some: _deal(some.start, some.stop, *links), tasks, threads)
        return Sorted(keys, spans, self.lacks)


def sort(load: Callable[[slice], Floats2], features: Ints, rows: int, threads: int) -> Sorted:
    """The order of a whole table. `load` gives the cells of some features as (features, rows)."""
    keys = np.empty((len(features), rows + 1), np.int32)
    spans, bits = np.empty((len(features), 1, 6), np.int64), (rows - 1).bit_length()

    def sort_some(some: slice) -> int:
        cells = load(some)
        order = np.empty(cells.shape, np.int64)
        _pack(cells, cells.view(np.int64), bits, order)
        order.sort()
        lacking = _mark(cells, order, bits, some.start, features, keys, spans)
        if lacking < 0:
            lacking = _mark(cells, cells.argsort(), bits, some.start, features, keys, spans)
        return lacking

    lacks = any(in_threads(sort_some, stripes(len(features), rows), threads))
    return Sorted(keys.ravel(), spans, lacks)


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
    cells: Floats2,
    order: Ints2,
    bits: int,
    first: int,
    features: Ints,
    keys: OutIndex2,
    spans: OutInts3,
) -> int:
    """Finish a nearly right order by insertion, and write the keys and spans from feature `first`.

    Returns how many cells are missing, or gives up with -1 if the insertion is slow.
    """
    rows, lacking = cells.shape[1], 0
    in_order = np.empty(rows)
    for f in range(len(cells)):
        own, moves, begin = keys[first + f], 8 * rows, (first + f) * (rows + 1)
        for i in range(rows):
            own[i] = order[f, i] & (1 << bits) - 1
            in_order[i] = cells[f, int(order[f, i]) & (1 << bits) - 1 & ENTRY]
        for i in range(1, rows):
            while i and in_order[i] < in_order[i - 1]:
                in_order[i], in_order[i - 1] = in_order[i - 1], in_order[i]
                own[i], own[i - 1] = own[i - 1], own[i]
                i, moves = i - 1, moves - 1
            if moves < 0:
                return -1
        known, values, last = 0, 0, np.nan
        for cell in in_order:
            if np.isnan(cell):
                break
            fresh = int(cell != last)
            own[known] = int(own[known]) - (fresh << 31)
            known, values, last = known + 1, values + fresh, cell
        _write(spans, first + f, 0, 0, features[first + f], begin, begin + rows)
        spans[first + f, 0, MIDDLE], spans[first + f, 0, SIZE] = begin + known, values
        lacking += rows - known
    return lacking


@helper
def _write(spans: OutInts3, f: int, at: int, node: int, feature: int, begin: int, end: int) -> None:
    spans[f, at, NODE], spans[f, at, FEATURE] = node, feature
    spans[f, at, BEGIN], spans[f, at, END] = begin, end


@kernel
def _link(
    source: Index,
    parents: Ints,
    families: Ints,
    old_bounds: Ints,
    old_spans: Ints2,
    copies: bool,
    bounds: Ints,
    nodes: Ints,
    moved: OutIndex,
    slots: OutIndex2,
    plan: OutInts2,
    starts: OutInts,
) -> int:
    """Work out once what `_deal` does for every feature, and count the keys of one.

    An old entry has `moved` to a new one, or to -1. A parent's `plan` is the place of its span, and
    the range of its children among `nodes`. If it has just two children, which get each entry
    once, there follow the second's first entry and whether the first is among `nodes`; else -1.
    Then `slots` has each new entry's place among `nodes`, and the next copy of the same entry.
    """
    first, old, at = old_bounds[parents[0]], 0, 0
    starts[0] = 0
    for i, parent in enumerate(parents):
        while old_spans[old, NODE] != parent:
            old += 1
        low, eldest, begin, end = at, families[i], old_bounds[parent], old_bounds[parent + 1]
        while at < len(nodes) and nodes[at] < families[i + 1]:
            starts[at + 1] = starts[at] + bounds[nodes[at] + 1] - bounds[nodes[at]]
            at += 1
        plan[i, 0], plan[i, 1], plan[i, 2], plan[i, 3] = old, low, at, -1
        if families[i + 1] == eldest + 2 and bounds[eldest + 2] - bounds[eldest] == end - begin:
            if not copies:
                plan[i, 3], plan[i, 4] = bounds[eldest + 1], at > low and nodes[low] == eldest
                for entry in range(unsigned(bounds[eldest]), bounds[eldest + 2]):
                    moved[unsigned(int(source[entry]) - first)] = entry
                continue
        for entry in range(begin - first, end - first):
            moved[entry] = -1
        for slot in range(low, at):
            for entry in range(bounds[nodes[slot]], bounds[nodes[slot] + 1]):
                slots[0, entry], slots[1, entry] = slot, moved[int(source[entry]) - first]
                moved[int(source[entry]) - first] = entry
    return int(starts[at])


@kernel
def _deal(
    f_from: int,
    f_to: int,
    keys: Index,
    spans: Ints3,
    first: int,
    moved: Index,
    slots: OutIndex2,
    plan: Ints2,
    starts: Ints,
    nodes: Ints,
    new_keys: OutIndex,
    new_spans: OutInts3,
) -> None:
    """Deal each feature's keys out to the new nodes. A spare key takes those that are dropped."""
    state = np.empty((3, len(nodes)), np.int64)
    for f in range(f_from, f_to):
        base, spare = f * (starts[-1] + 1), (f + 1) * (starts[-1] + 1) - 1
        for i in range(len(plan)):
            old, low, high, second = plan[i, 0], plan[i, 1], plan[i, 2], plan[i, 3]
            begin, middle, end = spans[f, old, BEGIN], spans[f, old, MIDDLE], spans[f, old, END]
            for at in range(unsigned(low), high):
                ends = base + starts[at], base + starts[at + 1]
                _write(new_spans, f, at, nodes[at], spans[f, old, FEATURE], ends[0], ends[1])
            if low == high:
                continue
            if second < 0:  # any number of children, and of copies
                for at in range(low, high):
                    state[0, at], state[1, at], state[2, at] = base + starts[at], -1, 0
                for lacking in range(2):
                    value = 0
                    for k in range(
                        unsigned(middle if lacking else begin), end if lacking else middle
                    ):
                        value += int(keys[k] < 0)
                        entry = int(moved[unsigned((int(keys[k]) & ENTRY) - first)])
                        while entry >= 0:
                            at = unsigned(int(slots[0, entry]))
                            fresh = int(state[1, at] != value)
                            new_keys[unsigned(state[0, at])] = entry - (fresh << 31)
                            state[0, at], state[1, at] = state[0, at] + 1, value
                            state[2, at] += fresh
                            entry = int(slots[1, entry])
                    for at in range(low, low if lacking else high):
                        new_spans[f, at, MIDDLE], new_spans[f, at, SIZE] = (
                            state[0, at],
                            state[2, at],
                        )
                continue
            # Two children, whose cursors stay in registers: twice as fast.
            step_a = plan[i, 4]
            step_b = high - low - step_a
            a, b = (
                base + starts[low] if step_a else spare,
                base + starts[high - 1] if step_b else spare,
            )
            fresh_a = fresh_b = size_a = size_b = 0
            for k in range(unsigned(begin), middle):
                entry, fresh = (
                    int(moved[unsigned((int(keys[k]) & ENTRY) - first)]),
                    int(keys[k] < 0),
                )
                side = int(entry >= second)
                mark_a, mark_b = (fresh_a | fresh) & (1 - side), (fresh_b | fresh) & side
                new_keys[unsigned(a + (b - a & -side))] = entry - ((mark_a | mark_b) << 31)
                fresh_a, fresh_b = (fresh_a | fresh) & side, (fresh_b | fresh) & (1 - side)
                a, b = a + (step_a & (1 - side)), b + (step_b & side)
                size_a, size_b = size_a + mark_a, size_b + mark_b
            if step_a:
                new_spans[f, low, MIDDLE], new_spans[f, low, SIZE] = a, size_a
            if step_b:
                new_spans[f, high - 1, MIDDLE], new_spans[f, high - 1, SIZE] = b, size_b
            for k in range(unsigned(middle), end):
                entry = int(moved[unsigned((int(keys[k]) & ENTRY) - first)])
                side = int(entry >= second)
                new_keys[unsigned(a + (b - a & -side))] = entry
                a, b = a + (step_a & (1 - side)), b + (step_b & side)
