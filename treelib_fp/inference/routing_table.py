"""Splits as arrays in the terms of one matrix.

Questions are numbered from 0. Each answer leads to a *state*: another question or, if negative, an
exit that means whatever the maker of the questions wants.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import repeat
from math import inf, nan
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from treelib_fp.arrays import Array, Floats, Index, Index2, OutIndex, Strided2, take
from treelib_fp.inference.traversal import advance
from treelib_fp.kernels import expect, in_threads
from treelib_fp.table.table import Field, Rows, Table
from treelib_fp.tree.conditions import Absent, Described, NoneOf, OneOf, Plain, Range
from treelib_fp.tree.route import listing, routed_by
from treelib_fp.tree.splits import Multiway, RoutedSplit, Split, Subset, Threshold, features_of
from treelib_fp.tree.values import Name

Question: TypeAlias = tuple[Split, Sequence[int], int, int]
"""A split, then the state for each condition, for a missing value, and for any it cannot place."""

Finder: TypeAlias = Callable[[Iterable[Any]], Iterable[float]]
"""From values to the cells that hold them, with NaN where no cell does."""

ROWS_PER_THREAD = 30_000
_PAUSED = -(2**31)
"""`_PAUSED + i` is where the kernel leaves a row that only question `i`'s own `route` can place."""


class RoutingTable(NamedTuple):
    """Questions as arrays. `links[i]` is a column, two numbers, and the state for a missing cell.

    The two numbers are the states for a cell up to `cuts[i]` and above it. If that cut is NaN they
    instead bound a run of ascending `edges`, the last of them infinite: a cell equal to edge `e`
    leads to `pieces[e, 1]`, and one between it and the edge before to `pieces[e, 0]`.
    """

    cuts: Floats
    links: Index2
    edges: Floats
    pieces: Index2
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
        arrays = self.cuts, self.links, self.edges, self.pieces, matrix
        expect(len(index))
        parts = min(threads, len(index) // ROWS_PER_THREAD)
        if not len(self.cuts):
            return
        if parts > 1:
            shares = zip(np.array_split(index, parts), np.array_split(states, parts), strict=True)
            in_threads(lambda share: advance(*arrays, *share), shares, parts)
        else:
            advance(*arrays, index, states)


def groups(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct key, with the positions that hold it."""
    order = keys.argsort(kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts)[1:], strict=True)


def tabulated(
    questions: Sequence[Question], fields: Mapping[Name, Field], first: int = 0
) -> RoutingTable:
    """Questions that are numbered from `first`, for a matrix with these fields."""
    cuts: list[float] = []
    links: list[int] = []
    routed: dict[int, Question] = {}
    runs = _Runs(fields)
    for split, states, missing, unseen in questions:
        if type(split) is Threshold:
            field = fields[split.feature]
            cuts.append(field.cut(split.value))
            links += field.position, states[0], states[1], missing
        elif type(split) is Subset or type(split) is Multiway:
            cuts.append(nan)
            links += *runs.of_levels(split, states, unseen), missing
        elif isinstance((conditions := split.conditions)[0], Described):
            routed[at := first + len(cuts)] = split, states, missing, unseen
            cuts.append(0.0)
            links += 0, *[_PAUSED + at] * 3
        else:
            outcomes = list(zip(cast(Sequence[Plain], conditions), states, strict=False))
            missing = next((state for each, state in outcomes if type(each) is Absent), missing)
            cuts.append(nan)
            links += *runs.of_conditions(outcomes, unseen), missing
    table = np.array(links, np.int32).reshape(-1, 4)
    return RoutingTable(np.array(cuts), table, *runs.arrays(), routed)


class _Runs:
    """Collects runs of edges, each with the states below it and at it, and sorts them at once."""

    def __init__(self, fields: Mapping[Name, Field]) -> None:
        self.fields = fields
        self.finders: dict[Name, Finder] = {}
        self.sizes: list[int] = []
        self.edges: list[float] = []
        self.below: list[int] = []
        self.at: list[int] = []

    def of_levels(
        self, split: Subset | Multiway, states: Sequence[int], unseen: int
    ) -> tuple[int, int, int]:
        """Add a split that lists levels. It gives the column and the bounds of the run."""
        levels, conditions, other = listing(split)
        rest = unseen if other is None else states[other]
        edges = [*self._cells(split.feature, levels), inf]
        at = [*map(states.__getitem__, conditions), rest]
        return self._added(split.feature, edges, [rest] * len(at), at)

    def of_conditions(
        self, outcomes: Sequence[tuple[Plain, int]], unseen: int
    ) -> tuple[int, int, int]:
        """Add any plain conditions with their states. Earlier ones paint over later ones."""
        marks = [self._marks(condition) for condition, _ in outcomes]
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
        return self._added(outcomes[0][0].feature, edges, pieces[::2], pieces[1::2])

    def arrays(self) -> tuple[Floats, Index2]:
        """The edges and pieces. Levels that no cell holds end their run, where no search looks."""
        if not self.sizes:
            return np.empty(0), np.empty((0, 2), np.int32)
        edges = np.array(self.edges)
        order = np.lexsort((edges, np.arange(len(self.sizes)).repeat(self.sizes)))
        return edges[order], np.array([self.below, self.at], np.int32).T.take(order, axis=0)

    def _added(
        self, name: Name, edges: list[float], below: list[int], at: list[int]
    ) -> tuple[int, int, int]:
        start = len(self.edges)
        self.sizes.append(len(edges))
        self.edges += edges
        self.below += below
        self.at += at
        return self.fields[name].position, start, len(self.edges)

    def _cells(self, name: Name, values: Iterable[Any]) -> Iterable[float]:
        if name not in self.finders:
            self.finders[name] = _finder(self.fields[name])
        return self.finders[name](values)

    def _marks(self, condition: Plain) -> list[float]:
        if isinstance(condition, Range):
            ends = condition.above, condition.up_to
            return [self.fields[condition.feature].cut(end) for end in ends if end is not None]
        if isinstance(condition, Absent):
            return []
        return [cell for cell in self._cells(condition.feature, condition.values) if cell == cell]


def _finder(field: Field) -> Finder:
    feature, levels = field.feature, field.levels
    if feature.kind in ("category", "ordinal"):
        codes = feature.codes
        if levels is not None and len(levels) != len(feature.levels):
            codes = {level: code for code, level in enumerate(levels.tolist())}
        return lambda values: map(codes.get, values, repeat(nan))

    @cache
    def find(value: Any) -> float:
        cell = field.cut(value)
        return cell if (levels is None or cell >= 0) and field.value(cell) == value else nan

    return lambda values: map(find, values)


def _ask(question: Question, table: Table, index: Index) -> Array:
    """The next state of rows at a split that routes them itself."""
    split, states, missing, unseen = question
    rows = Rows(table, index, take(table.weights, index))
    answers = routed_by(cast(RoutedSplit, split), rows, rows.size)
    onward = np.array([*states[: len(split.conditions)], unseen], np.int32)[answers]
    for name in features_of(split):
        onward[np.isnan(table.cells(name)[index])] = missing
    return onward
