"""Splits as arrays in the terms of one matrix, through which `walks` takes its rows.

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

from treelib_fp.arrays import Array, Floats, Index, Index2, OutIndex, Strided2, groups, take
from treelib_fp.inference.walks import advance
from treelib_fp.kernels import expect, in_threads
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
