"""Splits as arrays in the terms of one matrix, and the kernels that take its rows through them.

Questions are numbered from 0. Each answer leads to a *state*: another question or, if negative, an
exit that means whatever the maker of the questions wants.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import repeat
from math import inf, nan
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from attrs import evolve

from treelib_fp.arrays import (
    Array,
    Floats,
    Floats2,
    Index,
    Index2,
    Ints,
    OutIndex,
    Strided2,
    groups,
    take,
)
from treelib_fp.kernels import expect, helper, in_threads, kernel
from treelib_fp.table.table import Field, Rows, Table
from treelib_fp.tree.conditions import Absent, Described, OneOf, Range
from treelib_fp.tree.route import listing, routed_by
from treelib_fp.tree.splits import (
    IsMissing,
    Multiway,
    RoutedSplit,
    Split,
    Subset,
    Threshold,
    features_of,
)
from treelib_fp.tree.values import Name

Question: TypeAlias = tuple[Split, Sequence[int], int, int]
"""A split, and the states for each of its conditions, for a missing value and for an unseen one."""

ROWS_PER_THREAD = 30_000
_ABREAST = 64
_TOGETHER = 12
_PAUSED = -(2**31)
"""`_PAUSED + i` is where a kernel leaves a row that only question `i`'s own `route` can place."""


class RoutingTable(NamedTuple):
    """Questions as arrays. `links[i]` is a column, two numbers, and the state for a missing cell.

    The two numbers are the states for a cell up to `cuts[i]` and above it. If that cut is NaN they
    instead bound a run of ascending `levels`, in which level `j` leads to `onward[j]`. The last of
    the run is NaN, and stands for any other.
    """

    cuts: Floats
    links: Index2
    levels: Floats
    onward: Index
    routed: Mapping[int, Question]

    def run(
        self, table: Table, matrix: Strided2, index: Index, states: OutIndex, threads: int = 1
    ) -> OutIndex:
        """Move each of `states`, in place, to the exit that its row of `index` reaches.

        `matrix` holds the table's rows in the terms of the fields that these arrays were made for.
        """
        self._advance(matrix, index, states, threads)
        while self.routed and len(paused := np.flatnonzero(states < _PAUSED // 2)):
            rows, resumed = index[paused], states[paused]
            for state, group in groups(resumed):
                resumed[group] = _ask(self.routed[state - _PAUSED], table, rows[group])
            self._advance(matrix, rows, resumed, threads)
            states[paused] = resumed
        return states

    def _advance(self, matrix: Strided2, index: Index, states: OutIndex, threads: int) -> None:
        arrays = self.cuts, self.links, self.levels, self.onward, matrix
        expect(len(index))
        parts = min(threads, len(index) // ROWS_PER_THREAD)
        if not len(self.cuts):  # a lone leaf is not worth compiling for
            return
        if parts > 1:
            shares = zip(np.array_split(index, parts), np.array_split(states, parts), strict=True)
            in_threads(lambda share: advance(*arrays, *share), shares, parts)
        else:
            advance(*arrays, index, states)


def tabulated(
    questions: Sequence[Question], fields: Mapping[Name, Field], first: int = 0, taken: int = 0
) -> RoutingTable:
    """Questions that are numbered from `first`, for a matrix with these fields.

    Their runs of levels are placed after as many as are `taken`.
    The conditions of a split of another kind become further questions.
    """
    queue, find = list(questions), cache(lambda name: finder(fields[name]))
    cuts: list[float] = []
    links: list[int] = []
    levels: list[float] = []
    onward: list[int] = []
    runs: list[int] = []
    routed: dict[int, Question] = {}

    def ask(split: Split, states: Sequence[int], otherwise: int) -> int:
        queue.append((split, states, otherwise, otherwise))
        return first + len(queue) - 1

    for split, states, missing, unseen in queue:
        if type(split) is Threshold:
            field = fields[split.feature]
            cuts.append(field.cut(split.value))
            links += field.position, states[0], states[1], missing
        elif type(split) is IsMissing:
            cuts.append(inf)
            links += fields[split.feature].position, states[1], states[1], states[0]
        elif type(split) is Subset or type(split) is Multiway:
            named, children, other = listing(split)
            start = len(levels)
            levels += *find(split.feature)(named), nan
            onward += *map(states.__getitem__, children), unseen if other is None else states[other]
            runs += [start] * (len(named) + 1)
            cuts.append(nan)
            links += fields[split.feature].position, taken + start, taken + len(levels), missing
        elif isinstance((conditions := split.conditions)[0], Described):
            routed[at := first + len(cuts)] = split, states, missing, unseen
            cuts.append(inf)
            links += 0, *[_PAUSED + at] * 3
        else:
            for condition, state in reversed(list(zip(conditions, states, strict=False))):
                if isinstance(condition, Absent):
                    missing = state
                else:
                    unseen = _tested(condition, state, unseen, ask)
            cuts.append(inf)
            links += fields[conditions[0].feature].position, unseen, unseen, missing
    cells, leads = np.array(levels), np.array(onward, np.int32)
    table = np.array(links, np.int32).reshape(-1, 4)
    order = np.lexsort((cells, np.array(runs))) if runs else slice(None)
    return RoutingTable(np.array(cuts), table, cells[order], leads[order], routed)


def _tested(condition: Any, yes: int, no: int, ask: Callable[..., int]) -> int:
    """The state from which a value that is present goes to `yes` if it meets a plain condition."""
    if not isinstance(condition, Range):
        states = (yes, no) if isinstance(condition, OneOf) else (no, yes)
        return ask(Subset(condition.feature, condition.values), states, no)
    if condition.up_to is not None:
        yes = ask(Threshold(condition.feature, condition.up_to), (yes, no), no)
    if condition.above is not None:
        yes = ask(Threshold(condition.feature, condition.above), (no, yes), no)
    return yes


def finder(field: Field) -> Callable[[Iterable[Any]], Iterable[float]]:
    """A function from values to the cells that hold them, with NaN where no cell does."""
    feature, levels = field.feature, field.levels
    if feature.kind in ("category", "ordinal"):
        codes = feature.codes
        if levels is not None and len(levels) != len(feature.levels):
            codes = {level: code for code, level in enumerate(levels.tolist())}
        return lambda values: map(codes.get, values, repeat(nan))

    @cache
    def find(value: Any) -> float:
        cell = field.cut(value)
        if levels is None:
            exact = value if field.is_plain else feature.microseconds(value)
            return cell if cell == exact else nan
        return cell if cell >= 0 and field.value(cell) == value else nan

    return lambda values: map(find, values)


def _ask(question: Question, table: Table, index: Index) -> Array:
    """The next state of rows at a split that routes them itself."""
    split, states, missing, unseen = question
    described = evolve(table, fields={name: table.fields[name] for name in features_of(split)})
    rows = Rows(described, index, take(table.weights, index))
    answers = routed_by(cast(RoutedSplit, split), rows, rows.size)
    onward = np.array([*states[: len(split.conditions)], unseen], np.int32)[answers]
    for name in features_of(split):
        onward[np.isnan(table.cells(name)[index])] = missing
    return onward


@helper
def _answer(
    cuts: Floats, links: Index2, levels: Floats, onward: Index, question: int, cell: float
) -> int:
    at = np.uint32(question)
    cut = cuts[at]
    if cut == cut:
        return int(links[at, np.uint32(1 + int(cell > cut) + 2 * int(cell != cell))])
    if cell != cell:
        return int(links[at, 3])
    level, span = int(links[at, 1]), int(links[at, 2] - links[at, 1])
    while span > 1:
        half = span >> 1
        level += half * int(levels[np.uint32(level + half - 1)] < cell)
        span -= half
    # With a jump here, numba would count references to the arrays at every step: 4 times slower.
    return int(onward[level + int(levels[level] != cell) * (int(links[at, 2]) - 1 - level)])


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
            state = _answer(cuts, links, levels, onward, states[entry], cells[turn])
            states[entry] = state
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
