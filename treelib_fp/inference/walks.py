"""The kernels that take rows through the arrays of a `RoutingTable`."""

import numpy as np

from treelib_fp.arrays import Floats, Floats2, Index, Index2, Ints, OutIndex, Strided2
from treelib_fp.kernels import helper, kernel

_ABREAST = 64
_TOGETHER = 12


@helper
def _side(cuts: Floats, links: Index2, question: int, cell: float) -> int:
    """The state that follows a threshold or a missing cell."""
    at = np.uint32(question)
    return int(links[at, np.uint32(1 + int(cell > cuts[at]) + 2 * int(cell != cell))])


@helper
def _halved(levels: Floats, cell: float, level: int, span: int) -> tuple[int, int]:
    """The half of a stretch of `levels` that can hold a cell."""
    half = span >> 1
    return level + half * int(levels[np.uint32(level + half)] <= cell), span - half


@helper
def _led(levels: Floats, onward: Index, cell: float, level: int, last: int) -> int:
    """The state of a level if that is the cell, and otherwise of the last of its run."""
    # With a jump here, numba would count references to the arrays at every step: 4 times slower.
    return int(onward[np.uint32(level + int(levels[np.uint32(level)] != cell) * (last - level))])


@helper
def _answer(
    cuts: Floats, links: Index2, levels: Floats, onward: Index, question: int, cell: float
) -> int:
    at = np.uint32(question)
    if cuts[at] == cuts[at] or cell != cell:
        return _side(cuts, links, question, cell)
    level, last = int(links[at, 1]), int(links[at, 2]) - 1
    span = last - level
    while span > 1:
        level, span = _halved(levels, cell, level, span)
    return _led(levels, onward, cell, level, last)


@kernel
def advance(
    cuts: Floats,
    links: Index2,
    levels: Floats,
    onward: Index,
    matrix: Strided2,
    index: Index,
    states: OutIndex,
) -> None:
    """Move each of `states` to the exit that its row of `index` reaches."""
    # Several rows take one step each in turn, so that their waits for memory overlap, and a new
    # one joins as each leaves. Unsigned positions spare numba its test for negative ones.
    moving, cells = np.empty(_ABREAST, np.uint32), np.empty(_ABREAST)
    seeking, sought = np.empty_like(moving), np.empty_like(cells)
    lows = np.empty(_ABREAST, np.int32)
    spans, lasts = np.empty_like(lows), np.empty_like(lows)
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
        turns, count, seekers, widest = count, 0, 0, 0
        if len(levels):  # Rows at a run of levels step aside, to search those together: 2x.
            for turn in range(turns):
                entry, cell, aside = moving[turn], cells[turn], np.uint32(seekers)
                at = np.uint32(states[entry])
                seeks = int(cuts[at] != cuts[at]) * int(cell == cell)
                low, last = int(links[at, 1]) * seeks, (int(links[at, 2]) - 1) * seeks
                seeking[aside], sought[aside] = entry, cell
                lows[aside], spans[aside], lasts[aside] = low, last - low, last
                moving[np.uint32(count)], cells[np.uint32(count)] = entry, cell
                widest, seekers, count = max(widest, last - low), seekers + seeks, count + 1 - seeks
            turns, count = count, 0
        for turn in range(turns):
            entry = moving[turn]
            state = states[entry] = _side(cuts, links, states[entry], cells[turn])
            moving[np.uint32(count)] = entry
            count += int(state >= 0)
        while widest > 1:
            widest -= widest >> 1
            for turn in range(seekers):
                lows[turn], spans[turn] = _halved(levels, sought[turn], lows[turn], spans[turn])
        for turn in range(seekers):
            entry = np.uint32(seeking[turn])
            state = states[entry] = _led(levels, onward, sought[turn], lows[turn], lasts[turn])
            moving[np.uint32(count)] = entry
            count += int(state >= 0)


@kernel
def descend(cuts: Floats, links: Index2, columns: Floats2, start: int, states: OutIndex) -> None:
    """Take all rows from `start` together, and set `states` to where `advance` must go on.

    Rows are divided at a threshold as in training, at half the cost of their single steps. That
    ends where they are few, or the question has more than two answers. `columns` is the matrix.T.
    """
    size = len(states)
    rows, groups = np.empty(2 * size, np.uint32), np.empty((size + 2, 3), np.int32)
    for row in range(size):
        rows[row] = row
    groups[0, 0], groups[0, 1], groups[0, 2], top = start, 0, size, 1
    while top:
        top -= 1
        state, first, stop = int(groups[top, 0]), int(groups[top, 1]), int(groups[top, 2])
        at = np.uint32(max(state, 0))
        cut, left, right, missing = cuts[at], links[at, 1], links[at, 2], links[at, 3]
        two_ways = cut == cut and missing in (left, right)
        if state < 0 or stop - first < _TOGETHER or not two_ways:
            for entry in range(first, stop):
                states[rows[np.uint32(entry)]] = state
            continue
        across = size if first < size else -size  # they move to the other half of `rows`
        low, high, column = first + across, stop + across - 1, np.uint32(links[at, 0])
        for entry in range(first, stop):
            row = rows[np.uint32(entry)]
            cell = columns[column, row]
            above = int(cell > cut) if missing == left else 1 - int(cell <= cut)
            rows[np.uint32(low)] = rows[np.uint32(high)] = row
            low, high = low + 1 - above, high - above
        groups[top, 0], groups[top, 1], groups[top, 2] = right, low, stop + across
        top += int(low < stop + across)
        groups[top, 0], groups[top, 1], groups[top, 2] = left, first + across, low
        top += int(low > first + across)


@kernel
def spread(
    cuts: Floats,
    links: Index2,
    levels: Floats,
    onward: Index,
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
                rows[tail], states[tail] = row, targets[way]
                shares[tail], way, tail = weights[row] * parts[way], way + 1, tail + 1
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
                    state = _answer(cuts, links, levels, onward, state, cell)
                    while state >= len(halves):  # a further question of the same branch
                        cell = matrix[index[row], links[state, 0]]
                        state = _answer(cuts, links, levels, onward, state, cell)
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
