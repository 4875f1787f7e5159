"""Each feature's entries in the order of their values: sorted once, then only dealt out."""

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
    Ints3,
    OutIndex,
    OutIndex2,
    OutInts,
    OutInts2,
    OutInts3,
)
from treelib_fp.kernels import helper, in_threads, kernel
from treelib_fp.protocols.entries import (
    BEGIN,
    END,
    ENTRY,
    FEATURE,
    MIDDLE,
    NODE,
    SIZE,
    unsigned,
    urange,
)

TASK_CELLS = 2**19
"""About how many entries times features a task takes."""

THREADED_CELLS = 2**18
"""Below this, a second thread costs more than it saves."""

Pair = tuple[int, int]


def stripes(features: int, entries: int, most: int = 2**31, apart: bool = False) -> list[slice]:
    """The features in groups of one task each. Threads play no part, so they change no bit.

    Nodes that are grown `apart` have only one thread, for which fewer tasks are quicker.
    """
    if (cells := features * entries) < (2 * TASK_CELLS if apart else THREADED_CELLS):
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

    @classmethod
    def of_root(cls, source: Index, children: int, size: int, copies: bool = False) -> "Descent":
        """That of some children from a lone node of `size` entries."""
        return cls(
            source, np.zeros(1, np.int64), np.array([0, children]), np.array([0, size]), copies
        )


class Sorted(NamedTuple):
    """Keys, and the spans of (features, nodes) columns. `lacks` says if any row lacks a value."""

    keys: Index
    spans: Ints3
    lacks: bool

    def follow(self, descent: Descent, bounds: Ints, nodes: Ints, threads: int) -> "Sorted":
        """The order of some new `nodes`, whose entries are within `bounds`."""
        if not (features := len(self.spans)):
            return self
        source, parents, families, old_bounds, copies = descent
        moved = np.empty(old_bounds[-1], np.int32)
        plan, starts = np.empty((len(parents), 5), np.int64), np.empty(len(nodes) + 1, np.int64)
        slots = np.empty((2, len(source)), np.int32)
        old = source, parents, families, old_bounds, self.spans[0], copies
        room = _link(*old, bounds, nodes, moved, slots, plan, starts) + 1
        keys = np.empty(features * room, np.int32)
        spans = np.empty((features, len(nodes), 6), np.int64)
        links = self.keys, self.spans, moved, slots, plan, starts, nodes, keys, spans
        if len(tasks := stripes(features, len(source))) == 1:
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
    old = at = 0
    starts[0] = 0
    for i, parent in enumerate(parents):
        while old_spans[old, NODE] != parent:
            old += 1
        low, eldest, begin, end = at, families[i], old_bounds[parent], old_bounds[parent + 1]
        while at < len(nodes) and nodes[at] < families[i + 1]:
            starts[at + 1] = starts[at] + bounds[nodes[at] + 1] - bounds[nodes[at]]
            at += 1
        plan[i, 0], plan[i, 1], plan[i, 2], plan[i, 3] = old, low, at, -1
        is_pair = families[i + 1] == eldest + 2 and not copies
        if is_pair and bounds[eldest + 2] - bounds[eldest] == end - begin:
            plan[i, 3], plan[i, 4] = bounds[eldest + 1], at > low and nodes[low] == eldest
            for entry in urange(bounds[eldest], bounds[eldest + 2]):
                moved[int(source[entry]) & ENTRY] = entry
            continue
        for entry in range(begin, end):
            moved[entry] = -1
        for slot in range(low, at):
            for entry in range(bounds[nodes[slot]], bounds[nodes[slot] + 1]):
                slots[0, entry], slots[1, entry] = slot, moved[source[entry]]
                moved[source[entry]] = entry
    return int(starts[at])


@kernel
def _deal(
    first: int,
    last: int,
    keys: Index,
    spans: Ints3,
    moved: Index,
    slots: Index2,
    plan: Ints2,
    starts: Ints,
    nodes: Ints,
    new_keys: OutIndex,
    new_spans: OutInts3,
) -> None:
    """Deal the keys of some features out to the new nodes. A spare key takes what is dropped."""
    state = np.empty((3, len(nodes)), np.int64)
    for f in range(unsigned(first), last):
        base, spare = f * (starts[-1] + 1), (f + 1) * (starts[-1] + 1) - 1
        for i in range(len(plan)):
            old, low, high = unsigned(plan[i, 0]), unsigned(plan[i, 1]), plan[i, 2]
            begin, middle, end = spans[f, old, BEGIN], spans[f, old, MIDDLE], spans[f, old, END]
            for at in range(low, high):
                ends = base + starts[at], base + starts[at + 1]
                _write(new_spans, f, at, nodes[at], spans[f, old, FEATURE], ends[0], ends[1])
            if plan[i, 3] < 0:
                for at in range(low, high):
                    state[0, at], state[1, at], state[2, at] = base + starts[at], -1, 0
                _to_any(keys, begin, middle, moved, slots, state, new_keys)
                for at in range(low, high):
                    new_spans[f, at, MIDDLE], new_spans[f, at, SIZE] = state[0, at], state[2, at]
                _to_any(keys, middle, end, moved, slots, state, new_keys)
            elif low < high:
                steps, other = (plan[i, 4], high - low - plan[i, 4]), unsigned(high - 1)
                a = base + starts[low] if steps[0] else spare
                b = base + starts[other] if steps[1] else spare
                if spans[f, old, SIZE] < middle - begin:
                    new = _tied_to_two(
                        keys, begin, middle, moved, plan[i, 3], a, b, steps, new_keys
                    )
                else:
                    to = _to_two(keys, begin, middle, moved, plan[i, 3], a, b, steps, new_keys)
                    new = to[0], to[1], to[0] - a, to[1] - b
                if steps[0]:
                    new_spans[f, low, MIDDLE], new_spans[f, low, SIZE] = new[0], new[2]
                if steps[1]:
                    new_spans[f, other, MIDDLE], new_spans[f, other, SIZE] = new[1], new[3]
                _to_two(keys, middle, end, moved, plan[i, 3], new[0], new[1], steps, new_keys)


@helper
def _to_any(
    keys: Index, begin: int, end: int, moved: Index, slots: Index2, state: OutInts2, out: OutIndex
) -> None:
    """Any number of children and copies. `state` has each child's cursor, last value and values."""
    value = 0
    for k in urange(begin, end):
        value += int(keys[k] < 0)
        entry = int(moved[int(keys[k]) & ENTRY])
        while entry >= 0:
            at = int(slots[0, entry]) & ENTRY
            fresh = int(state[1, at] != value)
            out[unsigned(state[0, at])] = entry - (fresh << 31)
            state[0, at], state[1, at], state[2, at] = state[0, at] + 1, value, state[2, at] + fresh
            entry = int(slots[1, entry])


@helper
def _to_two(
    keys: Index,
    begin: int,
    end: int,
    moved: Index,
    second: int,
    a: int,
    b: int,
    steps: Pair,
    out: OutIndex,
) -> Pair:
    """Distinct values to two children, whose cursors `a` and `b` stay in registers: 3x."""
    for k in urange(begin, end):
        entry = int(moved[int(keys[k]) & ENTRY])
        side = int(entry >= second)
        out[np.uint64(a + (b - a & -side))] = entry - 2**31
        a, b = a + (steps[0] & ~side), b + (steps[1] & side)
    return a, b


@helper
def _tied_to_two(
    keys: Index,
    begin: int,
    end: int,
    moved: Index,
    second: int,
    a: int,
    b: int,
    steps: Pair,
    out: OutIndex,
) -> tuple[int, int, int, int]:
    """The same with ties. It counts the children's values in the two halves of one integer."""
    due = sizes = 0
    for k in urange(begin, end):
        key = int(keys[k])
        entry, due = int(moved[key & ENTRY]), due | (key >> 31 & 2**32 + 1)
        side = int(entry >= second)
        fresh = due & 1 << 32 * side
        out[np.uint64(a + (b - a & -side))] = entry - (int(fresh != 0) << 31)
        due, sizes = due ^ fresh, sizes + fresh
        a, b = a + (steps[0] & ~side), b + (steps[1] & side)
    return a, b, sizes & ENTRY, sizes >> 32
