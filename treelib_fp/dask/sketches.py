"""A column of any length as a short weighted one, which the data rules read as they would it."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from treelib_fp.arrays import Array, Floats, Ints, Strided, is_unit, take
from treelib_fp.errors import DataError
from treelib_fp.table.columns import Coded, Declared, Dense, RawColumn, from_values
from treelib_fp.table.encode import encode
from treelib_fp.table.infer import infer
from treelib_fp.table.scalars import Compound, in_order
from treelib_fp.table.sources import common_order
from treelib_fp.table.wording import Ambiguous
from treelib_fp.tree.values import Name

MOST_LEVELS = 2**20
"""The most levels that a category may have: the client holds them all."""


class Sketch(NamedTuple):
    """A column's distinct values as they were given, with their weights. None is missing.

    If it is not `complete` they are ordered, the least and the greatest are among them, and each
    also carries the weight of those left out just below it. `rows` counts the rows with a value,
    and `repeats` says that two of them were seen to share one.
    """

    column: RawColumn
    weights: Floats
    rows: int
    complete: bool
    repeats: bool


Outcome: TypeAlias = Sketch | DataError
"""Errors are merged like sketches, so that in the end one error names every column."""


class Sketcher(NamedTuple):
    """Keeps up to `room` values of a column, and past that about `points` of an ordered one.

    With `points=None` it keeps them all.
    """

    name: Name
    room: int
    points: int | None

    def sketch(self, column: RawColumn, weights: Strided) -> Outcome:
        """The sketch of a clean column."""
        try:
            if isinstance(column, Dense):
                return self._of_array(column, weights)
            return self._of_codes(column, weights)
        except DataError as problem:
            return problem

    def merge(self, parts: Sequence[Outcome]) -> Outcome:
        """The sketch of the rows of several."""
        sketches = [part for part in parts if isinstance(part, Sketch)]
        if len(sketches) < len(parts):
            return next(part for part in parts if isinstance(part, DataError))
        columns, weights, rows, complete, repeats = zip(*sketches, strict=True)
        whole = self.sketch(joined(columns), np.concatenate(weights))
        if isinstance(whole, DataError):
            return whole
        flags = whole.complete and all(complete), whole.repeats or any(repeats)
        return Sketch(whole.column, whole.weights, sum(rows), *flags)

    def _of_array(self, column: Dense, weights: Strided) -> Sketch:
        values = column.values
        if (absent := column.absent()).any():
            present = np.flatnonzero(~absent)
            values, weights = values[present], take(weights, present)
        if is_unit(weights):
            values = np.sort(values)
        else:
            order = values.argsort()
            values, weights = values[order], weights[order]
        last = np.flatnonzero(np.append(values[1:] != values[:-1], True)[: len(values)])
        kept = self._thinned(last, weights)
        flags = len(kept) == len(last), len(last) < len(values)
        return Sketch(Dense(values[kept], column.kind), _up_to(kept, weights), len(values), *flags)

    def _of_codes(self, column: Coded, weights: Strided) -> Sketch:
        if Compound in map(type, column.values):
            infer(self.name, column)  # which names the row
        present, size = ~column.absent(), len(column.values)
        sums = np.bincount(column.codes[present], weights[present], size).astype(float)
        distinct, rows = Coded(column.values, np.arange(size), column.declared), int(present.sum())
        if size > self.room and self.points and not column.declared:
            feature, read = infer(self.name, distinct)
            if feature.ordered:
                order = encode(feature, read)[1].argsort()
                kept = self._thinned(np.arange(size), sums[order])
                few = picked(distinct, order[kept]), _up_to(kept, sums[order])
                return Sketch(*few, rows, False, size < rows)
        self._require_few(size)
        return Sketch(distinct, sums, rows, True, size < rows)

    def _thinned(self, last: Ints, weights: Strided) -> Ints:
        """Which to keep of the last rows of each value: quantiles by weight, and some by rank."""
        if self.points is None or len(last) <= self.room:
            self._require_few(len(last))
            return last
        running: Array = last if is_unit(weights) else weights.cumsum()[last]
        quantiles = np.linspace(0, running[-1], self.points, dtype=running.dtype)
        by_rank = np.linspace(0, len(last) - 1, self.points // 4, dtype=int)
        kept: Ints = last[np.union1d(running.searchsorted(quantiles), by_rank)]
        return kept

    def _require_few(self, levels: int) -> None:
        if levels > max(MOST_LEVELS, self.room):
            raise Ambiguous(
                f"column {self.name!r} has over {MOST_LEVELS:,} levels, the most that a Dask "
                f"DataFrame may have. Group them, or pass ignore={[self.name]!r}.",
                ignore=[self.name],
            )


def _up_to(ends: Ints, weights: Strided) -> Floats:
    """The weight of each stretch of rows that stops at one of `ends`."""
    if is_unit(weights) or not len(ends):
        return np.diff(ends, prepend=-1.0)
    return np.add.reduceat(weights, np.append(0, ends[:-1] + 1))


def picked(column: RawColumn, rows: Array | slice) -> RawColumn:
    """Some rows that are not missing, as a column that holds nothing of the others."""
    if isinstance(column, Dense):
        return Dense(column.values[rows], column.kind)
    values = [column.values[code] for code in column.codes[rows].tolist()]
    return Coded(values, np.arange(len(values)))


def joined(columns: Sequence[RawColumn]) -> RawColumn:
    """Columns without missing values, end to end. One with no rows has no say in the type."""
    filled = [each for each in columns if len(each.absent())] or columns[:1]
    arrays = [each for each in filled if isinstance(each, Dense)]
    if len(arrays) == len(filled) and len({(a.kind, a.values.dtype) for a in arrays}) == 1:
        return Dense(np.concatenate([each.values for each in arrays]), arrays[0].kind)
    coded = [each.coded() for each in filled]
    whole = from_values([each.values[code] for each in coded for code in each.codes.tolist()])
    declared = [each.declared for each in columns if isinstance(each, Coded) and each.declared]
    if not declared:
        return whole
    levels = _one_order([each.levels for each in declared])
    return whole.coded()._replace(declared=Declared(levels, declared[0].ordered))


def _one_order(lists: Sequence[Sequence[object]]) -> Sequence[object]:
    """One order for categories that each partition lists for itself."""
    orders = Counter(map(tuple, lists))
    if len(orders) == 1:
        return next(iter(orders))
    if all(list(order) == in_order(order) for order in orders):
        return in_order(dict.fromkeys(chain.from_iterable(orders)))
    return common_order(orders)
