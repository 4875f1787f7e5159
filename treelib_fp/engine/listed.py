"""Proposing splits that a strategy lists one by one. One that leaves a child empty is dropped."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Index, Ints, bounds_of, ranges, sizes_of
from treelib_fp.engine.candidates import Candidates, Maker, made
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.tally import accumulate, tally
from treelib_fp.engine.units import Offered, Units, by_unit, tallied
from treelib_fp.errors import DataError, PartError
from treelib_fp.inference.router import MISSING, UNSEEN, route
from treelib_fp.protocols.entries import BEGIN, END, ENTRY, FEATURE, MIDDLE, Numbers
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.checks import check_split
from treelib_fp.tree.conditions import Described
from treelib_fp.tree.splits import Split, Threshold, features_of, levels_named


def listed(
    strategy: object, columns: Columns, lists: Mapping[int, Sequence[Any]]
) -> Iterator[Candidates]:
    """The candidates of each column's splits, numbered through all the lists."""
    splits, start = list(chain.from_iterable(lists.values())), 0
    cut, by_value, by_row = (dict[int, range]() for _ in range(3))
    features, adds_up = columns.schema.layout.features, type(columns.numbers) is Numbers
    ways = np.empty(len(splits), np.int64)
    for column, own in lists.items():
        if not own:
            continue
        numbers, feature = range(start, start + len(own)), features[columns.spans[column, FEATURE]]
        start, name = numbers.stop, feature.name
        can_cut = adds_up and feature.ordered
        if can_cut and all(type(each) is Threshold and each.feature == name for each in own):
            cut[column] = numbers
        else:
            ways[numbers.start : start] = [_ways(strategy, x, columns, column) for x in own]
            reads_others = any(features_of(split) != (name,) for split in own)
            (by_row if reads_others else by_value)[column] = numbers
    for some, load in (by_value, _values), (by_row, _rows):
        if some:
            yield from _routed(strategy, columns, some, splits, ways, load)
    if cut:
        yield from _cut(strategy, columns, cut, splits)


def _ways(strategy: object, split: Any, columns: Columns, column: int) -> int:
    """The number of a split's conditions, if it suits the features."""
    try:
        return check_split(split, columns.schema.layout)
    except DataError as error:
        raise _fault(strategy, split, f"but {error}", columns, column) from None


def _fault(strategy: object, split: Any, what: str, columns: Columns, column: int) -> PartError:
    (view,) = columns.take(slice(column, column + 1)).views()
    return fault("strategy", strategy, f"offered {split!r}, {what}", view)


def _owned(lists: Mapping[int, range]) -> tuple[Ints, Ints]:
    """The position of each split's list, and the split's number."""
    owners = np.arange(len(lists)).repeat(list(map(len, lists.values())))
    return owners, np.fromiter(chain(*lists.values()), np.int64)


def _numbered(splits: Sequence[Split], columns: Columns, which: Ints, numbers: Ints) -> FlatSplits:
    return made(columns, [splits[number] for number in numbers.tolist()])


def _cut(
    strategy: object, columns: Columns, cut: Mapping[int, range], splits: Sequence[Any]
) -> Iterator[Candidates]:
    """Thresholds on their own column, by adding up the stretches between them."""
    cells: list[float] = []
    for column, numbers in cut.items():
        field = columns.level.fit.job.fields[columns.features[column]]
        values = [splits[number].value for number in numbers]
        cells += checked("strategy", strategy, partial(_cells, field), values)
    owners, numbered = _owned(cut)
    own = columns.take(np.array(list(cut))[owners])
    return cut_at(own, first_above(own, np.array(cells)), partial(_numbered, splits), numbered)


def cut_at(columns: Columns, ends: Ints, make: Maker, numbers: Ints) -> Iterator[Candidates]:
    """The candidates that cut each column before a key. A column may come several times."""
    kept = np.flatnonzero((columns.spans[:, BEGIN] < ends) & (ends < columns.spans[:, MIDDLE]))
    if not len(kept):
        return
    columns, ends, numbers = columns.take(kept), ends[kept], numbers[kept]
    if type(columns.numbers) is Numbers:
        left = _prefix_sums(columns, ends)
        sums = np.ascontiguousarray(np.stack([left, columns.known - left], axis=1))
        runs = columns, make, numbers, np.arange(len(kept) + 1)
        yield from Candidates(*runs, sums, 2, Threshold).in_each_place()
        return
    edges = np.insert(columns.spans[:, BEGIN : END + 1], 1, ends, axis=1)
    held = edges[:, :-1] < edges[:, 1:]  # the rows below, above and without a value
    stretches = edges[:, :-1][held], edges[:, 1:][held], bounds_of(held.sum(axis=1))
    units, child = Units(columns.numbers, columns.keys, *stretches), np.array([0, 1, MISSING])
    offered = Offered(np.arange(len(kept)), numbers, 0 * numbers, Threshold)
    yield from tallied(columns, units, offered, 2, child[held.nonzero()[1]], make)


def _cells(field: Field, values: Sequence[Any]) -> list[float]:
    return list(map(field.cut, values))


def first_above(columns: Columns, cells: Array) -> Ints:
    """The first key of each column whose value is above a cell, by bisection."""
    low, high = columns.spans[:, BEGIN].copy(), columns.spans[:, MIDDLE].copy()
    while len(wide := np.flatnonzero(low < high)):
        probe = (low[wide] + high[wide]) // 2
        above = columns.cells(columns.features[wide], columns.keys[probe] & ENTRY)[1] > cells[wide]
        high[wide[above]], low[wide[~above]] = probe[above], probe[~above] + 1
    return low


def _prefix_sums(columns: Columns, ends: Ints) -> Array:
    """The sums from the beginning of each column up to a key, reading each key once."""
    if np.diff(np.sort(columns.spans[:, BEGIN])).all():  # each comes once
        return columns.numbers.totals(columns.keys, columns.spans[:, BEGIN], ends)
    ends, one, back = np.unique(ends, return_index=True, return_inverse=True)
    begins = np.maximum(columns.spans[one, BEGIN], np.concatenate([[0], ends[:-1]]))
    sums = columns.numbers.totals(columns.keys, begins, ends)
    accumulate(sums, np.flatnonzero(np.append(begins == columns.spans[one, BEGIN], True)))
    return sums[:, back]


def _routed(
    strategy: object,
    columns: Columns,
    lists: Mapping[int, range],
    splits: Sequence[Split],
    ways: Ints,
    load: Callable[[Columns], tuple[Table, Index, Units]],
) -> Iterator[Candidates]:
    """Any splits, of so many `ways`, by routing their columns' values or rows."""
    columns, (owners, numbers) = columns.take(np.array(list(lists))), _owned(lists)
    levels = np.array([levels_named(splits[number]) for number in numbers.tolist()])
    columns.take(np.unique(owners[levels > 0])).require_single_values(strategy)
    table, index, units = load(columns)
    every = Offered(owners, numbers, levels)
    for count, offered in every.in_batches(columns, units, ways[numbers]):
        batch = [splits[number] for number in offered.numbers.tolist()]
        bounds = bounds_of(units.sizes(offered.owners))
        child = route(table, index[units.members(offered.owners)], bounds, batch)
        for i in np.logical_or.reduceat(child == UNSEEN, bounds[:-1]).nonzero()[0]:
            if not isinstance(batch[i].conditions[0], Described):
                what = "which has no child for some of the values"
                raise _fault(strategy, batch[i], what, columns, offered.owners[i])
        yield from tallied(columns, units, offered, count, child, partial(_numbered, splits))


def _values(columns: Columns) -> tuple[Table, Index, Units]:
    """A table whose one column has a cell for each value, whatever the feature."""
    cells = by_unit(columns, slice(None), columns.value_cells()[1], np.nan)
    fields = map(columns.level.fit.job.fields.__getitem__, set(columns.features.tolist()))
    named = {field.feature.name: evolve(field, position=0) for field in fields}
    table = Table(cells[:, None], named, columns.schema.layout, cells)
    return table, table.rows.index, Units.of(columns)


def _rows(columns: Columns) -> tuple[Table, Index, Units]:
    """The table, and the rows of each column's node."""
    rows, bounds = columns.level.rows
    sizes = sizes_of(bounds)[columns.nodes]
    rows, bounds = rows.take(ranges(bounds[columns.nodes], sizes)), bounds_of(sizes)
    found, each = tally(columns.level.statistic, rows.target, rows, bounds), np.arange(rows.size)
    units = Units(found.tallier, each.astype(np.int32), each, each + 1, bounds)
    return rows.table, rows.index, units
