"""Splits as flat arrays, and the one kernel that takes rows through them.

A circuit is a set of questions, numbered from 0. Each answer leads to a *state*: another question
or, if negative, an exit that means whatever the circuit's maker wants. A surrogate is one more
question, asked where its branch's split has no answer.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf, nan
from typing import Any, TypeAlias, cast

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Floats, Index, Index2, OutIndex, Strided2, take
from treelib_fp.errors import PartError
from treelib_fp.kernels import expect, in_threads, kernel
from treelib_fp.table.table import Field, Rows, Table
from treelib_fp.tree.conditions import Absent, Described, NoneOf, OneOf, Plain, Range
from treelib_fp.tree.splits import RoutedSplit, Split, Surrogate, Threshold, features_of
from treelib_fp.tree.values import Name

Question: TypeAlias = tuple[Split, Sequence[int], int, int]
"""A split, then the state for each child, for a missing value, and for any it cannot place."""

ROWS_PER_THREAD = 30_000
_ABREAST = 64
_PAUSED = -(2**31)
"""`_PAUSED + i` is where the kernel leaves a row that only question `i`'s own `route` can place."""


@frozen(eq=False)
class Circuit:
    """Questions as arrays. `links[i]` is a column, two numbers, and the state for a missing cell.

    The two numbers are the states for a cell up to `cuts[i]` and above it. If that cut is NaN they
    instead bound a run of ascending `edges`, the last of them infinite: a cell equal to edge `e`
    leads to `pieces[2 * e + 1]`, and one between it and the edge before to `pieces[2 * e]`.
    """

    cuts: Floats
    links: Index2
    edges: Floats
    pieces: Index
    routed: Mapping[int, Question]

    def run(
        self, table: Table, matrix: Strided2, index: Index, states: OutIndex, threads: int = 1
    ) -> OutIndex:
        """Move each of `states`, in place, to the exit that its row of `index` reaches.

        `matrix` holds the table's rows in the terms of the fields that the circuit was wired for.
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
        arrays = self.cuts, self.links, self.edges, self.pieces, matrix
        expect(len(index))
        parts = min(threads, len(index) // ROWS_PER_THREAD)
        if not len(self.cuts):
            return
        if parts > 1:
            shares = zip(np.array_split(index, parts), np.array_split(states, parts), strict=True)
            in_threads(lambda share: _advance(*arrays, *share), shares, parts)
        else:
            _advance(*arrays, index, states)


@kernel
def _advance(
    cuts: Floats,
    links: Index2,
    edges: Floats,
    pieces: Index,
    matrix: Strided2,
    index: Index,
    states: OutIndex,
) -> None:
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
            at = np.uint32(states[entry])
            cell, cut = cells[turn], cuts[at]
            if cell == cell and cut == cut:
                state = links[at, 1 + int(cell > cut)]
            elif cell != cell:
                state = links[at, 3]
            else:
                edge, span = int(links[at, 1]), int(links[at, 2] - links[at, 1])
                while span > 1:
                    half = span >> 1
                    edge += half * int(edges[np.uint32(edge + half - 1)] < cell)
                    span -= half
                state = pieces[2 * edge + int(edges[edge] == cell)]
            states[entry] = state
            moving[np.uint32(count)] = entry
            count += int(state >= 0)


def groups(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct key, with the positions that hold it."""
    order = keys.argsort(kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts)[1:], strict=True)


def add_surrogates(questions: list[Question], at: int, surrogates: Sequence[Surrogate]) -> None:
    """Have the rows that question `at` cannot place try `surrogates`, which join the list."""
    split, children, missing, unseen = questions[at]

    def tried_before(state: int) -> int:
        for surrogate in reversed(surrogates):
            targets = [children[child] for child in surrogate.children]
            questions.append((surrogate.split, targets, state, state))
            state = len(questions) - 1
        return state

    first = {state: tried_before(state) for state in {missing, unseen}}
    questions[at] = split, children, first[missing], first[unseen]


def wire(questions: Sequence[Question], fields: Mapping[Name, Field]) -> Circuit:
    """The circuit that asks these questions of a matrix with these fields."""
    cuts: list[float] = []
    links: list[int] = []
    edges: list[float] = []
    pieces: list[int] = []
    routed: dict[int, Question] = {}
    finders: dict[Name, Callable[[Any], float | None]] = {}
    for split, children, missing, unseen in questions:
        if type(split) is Threshold:
            field = fields[split.feature]
            cuts.append(field.cut(split.value))
            links += field.position, children[0], children[1], missing
            continue
        conditions = cast(Sequence[Plain], split.conditions)
        if isinstance(split_on := conditions[0], Described):
            routed[len(cuts)] = split, children, missing, unseen
            links += 0, *[_PAUSED + len(cuts)] * 3
            cuts.append(0.0)
            continue
        name, field = split_on.feature, fields[split_on.feature]
        if name not in finders:
            finders[name] = _finder(field)
        outcomes = list(zip(conditions, children, strict=False))
        own_edges, own_pieces = _painted(outcomes, unseen, field, finders[name])
        missing = next((state for each, state in outcomes if isinstance(each, Absent)), missing)
        cuts.append(nan)
        links += field.position, len(edges), len(edges) + len(own_edges), missing
        edges += own_edges
        pieces += own_pieces
    table = np.array(links, np.int32).reshape(-1, 4)
    return Circuit(np.array(cuts), table, np.array(edges), np.array(pieces, np.int32), routed)


def _finder(field: Field) -> Callable[[Any], float | None]:
    """From a value to the cell that holds it, or to `None` if no cell does."""
    feature, levels = field.feature, field.levels
    if feature.kind in ("category", "ordinal"):
        if levels is None or len(levels) == len(feature.levels):
            return feature.codes.get
        return {level: code for code, level in enumerate(levels.tolist())}.get

    def find(value: Any) -> float | None:
        cell = field.cut(value)
        return cell if (levels is None or cell >= 0) and field.value(cell) == value else None

    return find


def _painted(
    outcomes: Sequence[tuple[Plain, int]],
    unseen: int,
    field: Field,
    find: Callable[[Any], float | None],
) -> tuple[list[float], list[int]]:
    """The edges and pieces of one split. Earlier conditions paint over later ones."""
    marks = [_marks(condition, field, find) for condition, _ in outcomes]
    edges = sorted({inf}.union(*marks))
    piece_at = dict(zip(edges, range(1, 2 * len(edges), 2), strict=True))
    pieces = [unseen] * (2 * len(edges))
    for (condition, state), cells in zip(reversed(outcomes), reversed(marks), strict=True):
        if isinstance(condition, OneOf):
            for cell in cells:
                pieces[piece_at[cell]] = state
        elif isinstance(condition, NoneOf):
            under, pieces = pieces, [state] * len(pieces)
            for cell in cells:
                pieces[piece_at[cell]] = under[piece_at[cell]]
        elif isinstance(condition, Range):
            start = 0 if condition.above is None else piece_at[cells[0]] + 1
            stop = len(pieces) if condition.up_to is None else piece_at[cells[-1]] + 1
            pieces[start:stop] = [state] * (stop - start)
    return edges, pieces


def _marks(condition: Plain, field: Field, find: Callable[[Any], float | None]) -> list[float]:
    if isinstance(condition, Range):
        return [field.cut(end) for end in (condition.above, condition.up_to) if end is not None]
    if isinstance(condition, Absent):
        return []
    return [cell for cell in map(find, condition.values) if cell is not None]


def _ask(question: Question, table: Table, index: Index) -> Array:
    """The next state of rows at a split that routes them itself."""
    split, children, missing, unseen = question
    answers = routed_by(cast(RoutedSplit, split), Rows(table, index, take(table.weights, index)))
    states = np.array([*children[: len(split.conditions)], unseen], np.int32)[answers]
    for name in features_of(split):
        states[np.isnan(table.cells(name)[index])] = missing
    return states


def routed_by(split: RoutedSplit, rows: Rows) -> Array:
    """What a split's own `route` gives, checked: a child for each row, or -1."""
    count = len(split.conditions)
    try:
        answers = np.asarray(split.route(rows))
    except Exception as error:
        raise PartError(f"{split!r} raised {error!r} when asked to route {rows!r}") from error
    fits = answers.shape == (rows.size,) and answers.dtype.kind in "biu"
    if not fits or answers.min() < -1 or answers.max() >= count:
        raise PartError(
            f"{split!r} must route {rows!r} with one integer each, "
            f"from 0 to {count - 1} or else -1, but returned {answers!r}"
        )
    return answers.astype(np.intp)
