"""Proposing splits that a strategy lists one by one. One that leaves a child empty is dropped."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Index, Ints
from treelib_fp.engine.candidates import Candidates, Maker, made
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.tally import Tallier, tally
from treelib_fp.errors import DataError
from treelib_fp.inference.router import MISSING, UNSEEN, route
from treelib_fp.protocols.entries import BEGIN, END, ENTRY, MIDDLE, Numbers
from treelib_fp.protocols.missing import places_of
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.checks import check_split
from treelib_fp.tree.conditions import Described
from treelib_fp.tree.flat import FlatSplits
from treelib_fp.tree.splits import Split, Threshold, features_of, levels_named

MOST_ROUTED = 2**20
"""How many entries are routed in one go."""

_Units = tuple[Tallier, Index, Ints, Ints]
"""What a split sends whole, a column's values or its rows: each is a range of a tallier's keys."""


def listed(
    strategy: object, columns: Columns, lists: Mapping[int, Sequence[Any]]
) -> Iterator[Candidates]:
    """The candidates of each column's splits, numbered through all the lists."""
    splits, start = list(chain.from_iterable(lists.values())), 0
    cut: dict[int, range] = {}
    for column, own in lists.items():
        numbers, start = range(start, start + len(own)), start + len(own)
        feature = columns.schema.layout.features[columns.features[column]]
        plain = feature.ordered and type(columns.numbers) is Numbers
        if plain and all(type(each) is Threshold and each.feature == feature.name for each in own):
            cut[column] = numbers
        elif own:
            yield from _routed(strategy, columns.take(slice(column, column + 1)), splits, numbers)
    if cut:
        yield from _cut(strategy, columns, cut, splits)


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
    owners = columns.take(np.array(list(cut), np.int64).repeat(list(map(len, cut.values()))))
    numbered = np.fromiter(chain(*cut.values()), np.int64)
    return cut_at(
        owners, first_above(owners, np.array(cells)), partial(_numbered, splits), numbered
    )


def cut_at(columns: Columns, ends: Ints, make: Maker, numbers: Ints) -> Iterator[Candidates]:
    """The candidates that cut each column before a key. A column may come several times."""
    kept = np.flatnonzero((columns.spans[:, BEGIN] < ends) & (ends < columns.spans[:, MIDDLE]))
    if len(kept):
        columns = columns.take(kept)
        left = _prefix_sums(columns, ends[kept])
        sums = np.ascontiguousarray(np.stack([left, columns.known - left], axis=1))
        runs = columns, make, numbers[kept], np.arange(len(kept) + 1)
        yield from Candidates(*runs, sums, 2, Threshold).in_each_place()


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
    starts = np.flatnonzero(begins == columns.spans[one, BEGIN])
    for stretch in np.split(sums, starts[1:], axis=1):
        stretch.cumsum(axis=1, out=stretch)
    return sums[:, back]


def _routed(
    strategy: object, column: Columns, splits: Sequence[Split], numbers: range
) -> Iterator[Candidates]:
    """Any splits, by routing the column's values if that is all they read, and else its rows."""
    (view,), own = column.views(), [splits[number] for number in numbers]
    for split in own:
        try:
            check_split(split, column.schema.layout)
        except DataError as error:
            raise fault("strategy", strategy, f"offered {split!r}, but {error}", view) from None
    if any(map(levels_named, own)):
        column.require_single_values(strategy)
    by_value = all(features_of(split) == (view.name,) for split in own)
    table, index, units = (_values if by_value else _rows)(column)
    step, make = max(MOST_ROUTED // len(index), 1), partial(_numbered, splits)
    for ways, equals in groupby(numbers, lambda number: len(splits[number].conditions)):
        group = list(equals)
        for some in (group[start : start + step] for start in range(0, len(group), step)):
            batch, bounds = (
                [splits[number] for number in some],
                np.arange(len(some) + 1) * len(index),
            )
            child = route(table, np.tile(index, len(batch)), bounds, batch).reshape(len(batch), -1)
            for i in np.flatnonzero((child == UNSEEN).any(axis=1)):
                if not isinstance(batch[i].conditions[0], Described):
                    what = f"offered {batch[i]!r}, which has no child for some of the values"
                    raise fault("strategy", strategy, what, view)
            named = np.array(list(map(levels_named, batch)))
            yield from _tallied(column, units, child, ways, make, np.array(some), named)


def by_sides(column: Columns, sides: Array, make: Maker, named: Ints) -> Iterator[Candidates]:
    """The candidates of one column, from the child of each of its values under each split."""
    *_, units = _values(column)
    child = np.full((len(sides), len(units[2])), MISSING)
    child[:, : sides.shape[1]] = sides
    numbers = np.arange(len(sides))
    return _tallied(column, units, child, int(child.max()) + 1, make, numbers, 0 * numbers + named)


def _values(column: Columns) -> tuple[Table, Index, _Units]:
    """A table with a row for each of a column's values, and one for those that lack it."""
    cells, ranges = column.value_cells()[1], column.ranges()
    if column.lacking.item():
        cells = np.append(cells, np.nan)
        ranges = np.hstack([ranges, column.spans[:, MIDDLE : END + 1].T])
    field = evolve(column.level.fit.job.fields[column.features[0]], position=0)
    table = Table(cells[:, None], {field.feature.name: field}, column.schema.layout, cells)
    return table, table.rows.index, (column.numbers, column.keys, ranges[0], ranges[1])


def _rows(column: Columns) -> tuple[Table, Index, _Units]:
    """The table, and the rows of a column's node."""
    level = column.level
    rows = level.view(column.nodes.item(0)).rows
    found = tally(level.fit.config.statistic, rows.target, rows, np.array([0, rows.size]))
    each = np.arange(rows.size)
    return rows.table, rows.index, (found.tallier, each.astype(np.int32), each, each + 1)


def _tallied(
    column: Columns, units: _Units, child: Array, ways: int, make: Maker, numbers: Ints, named: Ints
) -> Iterator[Candidates]:
    """From the child of each unit under each split to those splits' candidates."""
    reached = np.zeros((len(child), ways + 2), bool)  # the last two take MISSING and UNSEEN
    np.put_along_axis(reached, child, True, axis=1)
    lacking: Any = reached[:, ways:].any(axis=1)
    filled: Any = reached[:, :ways].all(axis=1)
    for lack in np.unique(lacking[filled]).tolist():
        which = np.flatnonzero(filled & (lacking == lack))
        own = child[which]
        for place in places_of(column.level.fit.config.missing, ways) if lack else [None]:
            if (count := ways + (place == ways)) < 2:
                continue
            owners = column.take(0 * which)
            if lack:
                owners.known, owners.missing = _grouped(units, own < 0, 2).swapaxes(0, 1)
            if not lack or place is not None:
                owners.missing, owners.places = None, None if place is None else 0 * which + place
            sums = _grouped(units, own if place is None else np.where(own < 0, place, own), count)
            runs = owners, make, numbers[which], np.arange(len(which) + 1)
            yield Candidates(*runs, sums, ways, levels=named[which])


def _grouped(units: _Units, group: Array, groups: int) -> Array:
    """(width, groups, splits) sums, from the group of each unit under each split, if it has one."""
    tallier, keys, begins, ends = units
    splits, size = len(group), len(group) * groups
    if isinstance(tallier, Numbers):
        labels = np.where(group < 0, size, group * splits + np.arange(splits)[:, None]).ravel()
        by_unit = tallier.totals(keys, begins, ends)
        sums = np.array([np.bincount(labels, np.tile(x, splits), size + 1)[:size] for x in by_unit])
    else:
        members = (group == np.arange(groups)[:, None, None]).reshape(size, -1)
        sums = tallier.unions(keys, begins, ends, members)
    return np.ascontiguousarray(sums).reshape(-1, groups, splits)
