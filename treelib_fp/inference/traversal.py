"""The kernels that take rows down a tree. `RoutingTable` and `Forks` describe their arrays."""

import numpy as np

from treelib_fp.arrays import Floats, Floats2, Index, Index2, Ints, OutFloats2, OutIndex, Strided2
from treelib_fp.kernels import helper, kernel

_ABREAST = 64


@helper
def _answer(
    cuts: Floats, links: Index2, edges: Floats, pieces: Index2, question: int, cell: float
) -> int:
    at = np.uint32(question)
    cut = cuts[at]
    if cut == cut:
        return int(links[at, np.uint32(1 + int(cell > cut) + 2 * int(cell != cell))])
    if cell != cell:
        return int(links[at, 3])
    edge, span = int(links[at, 1]), int(links[at, 2] - links[at, 1])
    while span > 1:
        half = span >> 1
        edge += half * int(edges[np.uint32(edge + half - 1)] < cell)
        span -= half
    return int(pieces[edge, int(edges[edge] == cell)])


@kernel
def advance(
    cuts: Floats,
    links: Index2,
    edges: Floats,
    pieces: Index2,
    matrix: Strided2,
    index: Index,
    states: OutIndex,
) -> None:
    """Move each of `states` to the exit that its row of `index` reaches."""
    # Several rows take one step each in turn, so that their waits for memory overlap, and a new
    # one joins as each leaves. Unsigned positions spare numba its test for negative ones.
    moving, cells = np.empty(_ABREAST, np.uint32), np.empty(_ABREAST)
    started, count = 0, 0
    while count or started < len(index):
        joining = min(_ABREAST - count, len(index) - started)
        for new in range(started, started + joining):
            moving[np.uint32(count)] = new
            count += int(states[np.uint32(new)] >= 0)
        started += joining
        for turn in range(count):
            entry = moving[turn]
            column = links[np.uint32(states[entry]), 0]
            cells[turn] = matrix[np.uint32(index[entry]), np.uint32(column)]
        turns, count = count, 0
        for turn in range(turns):
            entry = moving[turn]
            state = _answer(cuts, links, edges, pieces, states[entry], cells[turn])
            states[entry] = state
            moving[np.uint32(count)] = entry
            count += int(state >= 0)


@kernel
def spread(
    cuts: Floats,
    links: Index2,
    edges: Floats,
    pieces: Index2,
    matrix: Strided2,
    children: Ints,
    bounds: Ints,
    targets: Index,
    parts: Floats,
    halves: Floats2,
    index: Index,
    starts: Index,
    weights: Floats,
    room: int,
) -> tuple[int, Index, Index, Floats]:
    """Take `weights` of rows from the forks `starts` to their exits, until `room` are reached.

    It returns how many rows are done, and the row, exit and share of each of their fractions.
    `room` must be over twice the nodes. A row's fractions are in the order of their nodes.
    """
    # The fractions of several rows wait in one queue, which takes them down a level at a time.
    nodes, forks = len(children), len(bounds) - 1
    rows, states, shares = np.empty(room, np.uint32), np.empty(room, np.int32), np.empty(room)
    landed, exits = np.empty(2 * room, np.int32), np.empty(2 * room, np.int32)
    amounts, cells = np.empty(2 * room), np.empty(room)
    done, count, together = 0, 0, _ABREAST
    while done < len(index) and count < room:
        stop, kept, head, tail, full = min(done + together, len(index)), count, 0, 0, room - nodes
        for row in range(done, stop):
            fork = int(starts[row]) - nodes
            way = int(bounds[fork])
            while way < bounds[fork + 1] and tail < room:
                rows[tail], states[tail], shares[tail] = (
                    row,
                    targets[way],
                    weights[row] * parts[way],
                )
                way, tail = way + 1, tail + 1
        while head < tail < full:
            level = tail
            for entry in range(head, level):  # apart, so that the waits for memory overlap
                at = np.uint64(entry)
                column = links[np.uint32(max(states[at], 0)), 0]
                cells[at] = matrix[np.uint32(index[rows[at]]), np.uint32(column)]
            while head < level and tail < full:
                at, to = np.uint64(head), np.uint64(tail)
                row, state, share, cell = rows[at], int(states[at]), shares[at], cells[at]
                head += 1
                if 0 <= state < len(halves) and halves[np.uint32(state), 1] > 0:
                    # The usual step has no jump: it writes the second half, wanted or not.
                    asked, gap, beside = np.uint32(state), int(cell != cell), to + np.uint64(1)
                    rows[to], rows[beside] = row, row
                    states[to] = links[asked, np.uint32(1 + int(cell > cuts[asked]))]
                    states[beside] = links[asked, 2]
                    shares[to] = share * halves[asked, np.uint32(gap)]
                    shares[beside] = share * halves[asked, 2]
                    tail += 1 + gap
                    continue
                if state >= 0:
                    state = _answer(cuts, links, edges, pieces, state, cell)
                    while state >= len(halves):  # a surrogate
                        cell = matrix[index[row], links[state, 0]]
                        state = _answer(cuts, links, edges, pieces, state, cell)
                    if nodes <= ~state < nodes + forks:
                        for way in range(bounds[~state - nodes], bounds[~state - nodes + 1]):
                            rows[tail], states[tail] = row, targets[way]
                            shares[tail], tail = share * parts[way], tail + 1
                        continue
                    if state >= 0 or (~state < nodes and not children[~state]):
                        rows[to], states[to], shares[to], tail = row, state, share, tail + 1
                        continue
                at = np.uint64(count)
                landed[at], exits[at], amounts[at], count = row, ~state, share, count + 1
        if head == tail:
            done = stop
        else:
            count, together = kept, together // 2
    return done, landed[:count], exits[:count], amounts[:count]


@kernel
def add(rows: Index, nodes: Index, shares: Floats, values: Floats2, totals: OutFloats2) -> None:
    """Add each share of its node's `values` to its row's column of `totals`."""
    for entry in range(len(rows)):
        row, node, share = np.uint32(rows[entry]), np.uint32(nodes[entry]), shares[entry]
        column = 0
        while column < values.shape[1]:
            at = np.uint32(column)
            totals[at, row] += share * values[node, at]
            column += 1
