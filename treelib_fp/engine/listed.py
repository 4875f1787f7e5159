"""Tallying splits that a strategy lists one by one. One that leaves a child empty is dropped."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Index, Ints, bounds_of
from treelib_fp.engine.candidates import Block, Unplaced
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.placing import placed, places_for
from treelib_fp.engine.sums import Numbers, one_per_value
from treelib_fp.engine.tallying import Tallier, tallied
from treelib_fp.inference.router import UNSEEN, route
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.conditions import Described, Range
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.splits import Split, Threshold, features_of, levels_named

MOST_ROUTED = 2**20
"""How many entries are routed in one go."""


def listed_blocks(
    strategy: object, columns: Columns, listed: Mapping[int, Sequence[Split]], lack: bool
) -> Iterator[Block]:
    """The candidates of each column's splits, numbered through all the lists."""
    splits = list(chain.from_iterable(listed.values()))
    adds_up = isinstance(columns.entries.tallier, Numbers)
    cut: dict[int, range] = {}
    start = 0
    for column, own in listed.items():
        numbers, start = range(start, start + len(own)), start + len(own)
        feature = columns.level.fit.features[columns.feature[column]]
        plain = feature.ordered and adds_up
        if plain and all(type(each) is Threshold and each.feature == feature.name for each in own):
            cut[column] = numbers
        else:
            yield from _routed(strategy, columns, column, splits, numbers)
    yield from placed(_cut(strategy, columns, cut, splits), lack)


def _listed(splits: Sequence[Split], which: Ints, numbers: Ints) -> list[Split]:
    return [splits[number] for number in numbers.tolist()]


def _cut(
    strategy: object, columns: Columns, cut: Mapping[int, range], splits: Sequence[Any]
) -> Iterator[Block]:
    """Thresholds on their own column, by adding up the stretches between them."""
    cells: list[float] = []
    for column, numbers in cut.items():
        field = columns.level.fit.fields[columns.feature[column]]
        values = [splits[number].value for number in numbers]
        cells += checked("strategy", strategy, partial(_cells, field), values)
    owner = np.array(list(cut), np.int64).repeat(list(map(len, cut.values())))
    for column in owner[np.isnan(cells)].tolist():
        raise fault("strategy", strategy, "offered a threshold of NaN", columns.view(column))
    ends = _first_above(columns, owner, np.array(cells))
    kept = (columns.begin[owner] < ends) & (ends < columns.middle[owner])
    if kept.any():
        owner, number = owner[kept], np.fromiter(chain.from_iterable(cut.values()), np.int64)[kept]
        left = _prefix_sums(columns, owner, ends[kept])
        sums = np.stack([left, columns.known[:, owner] - left], axis=1)
        runs = owner, number, np.ones_like(owner)
        yield Block(columns, partial(_listed, splits), *runs, sums, kind=Threshold)


def _cells(field: Field, values: Sequence[Any]) -> list[float]:
    return list(map(field.cut, values))


def _first_above(columns: Columns, column: Ints, cells: Array) -> Ints:
    """The first key of each column whose value is above a cell, by bisection."""
    low, high = columns.begin[column], columns.middle[column]
    while len(wide := np.flatnonzero(low < high)):
        probe = (low[wide] + high[wide]) // 2
        above = columns.cells(column[wide], probe)[1] > cells[wide]
        high[wide[above]], low[wide[~above]] = probe[above], probe[~above] + 1
    return low


def _prefix_sums(columns: Columns, column: Ints, ends: Ints) -> Array:
    """The sums from the beginning of each column up to a key, reading each key once."""
    ends, one, back = np.unique(ends, return_index=True, return_inverse=True)
    begins = np.maximum(columns.begin[column[one]], np.concatenate([[0], ends[:-1]]))
    sums = columns.entries.tallier.totals(columns.keys, begins, ends)
    starts = np.flatnonzero(begins == columns.begin[column[one]])
    for stretch in np.split(sums, starts[1:], axis=1):
        stretch.cumsum(axis=1, out=stretch)
    return sums[:, back]


def _routed(
    strategy: object, columns: Columns, column: int, splits: Sequence[Split], numbers: range
) -> Iterator[Block]:
    """Any splits, by routing the column's values if that is all they read, and else its rows."""
    fit, view = columns.level.fit, columns.view(column)
    own = [splits[number] for number in numbers]
    if not own:
        return
    for split in own:
        if problem := _problem(split, fit.schema.layout):
            raise fault("strategy", strategy, f"offered {split!r}, {problem}", view)
    if any(map(levels_named, own)):
        columns.require_single_values(np.array([column]), strategy)
    by_value = all(features_of(split) == (view.name,) for split in own)
    by_value &= isinstance(columns.entries.tallier, Numbers)
    table, index, tallier = (_values if by_value else _rows)(columns, column)
    step = max(MOST_ROUTED // len(index), 1)
    for children, equals in groupby(numbers, lambda number: len(splits[number].conditions)):
        group = list(equals)
        for start in range(0, len(group), step):
            batch = [splits[number] for number in group[start : start + step]]
            bounds = np.arange(len(batch) + 1) * len(index)
            child = route(table, np.tile(index, len(batch)), bounds, batch).reshape(len(batch), -1)
            for i in np.flatnonzero((child == UNSEEN).any(axis=1)):
                if not isinstance(batch[i].conditions[0], Described):
                    what = f"offered {batch[i]!r}, which has no child for some of the values"
                    raise fault("strategy", strategy, what, view)
            first = np.array(group[start : start + step])
            for kept, *rest in _tallied(columns, column, child, children, tallier):
                runs = np.full_like(kept, column), first[kept], np.ones_like(kept)
                block = Block(columns, partial(_listed, splits), *runs, *rest)
                yield evolve(block, levels=np.array([levels_named(batch[i]) for i in kept]))


def _problem(split: Any, layout: Layout) -> str | None:
    if not hasattr(split, "conditions") or len(split.conditions) == 0:
        return "which is not a split"
    if any(name not in layout.by_name for name in features_of(split)):
        return "which reads a column that is not a feature"
    for each in split.conditions:
        if isinstance(each, Range) and not layout.by_name[each.feature].ordered:
            return "which cuts a category"
    return None


def _values(columns: Columns, column: int) -> tuple[Table, Index, Tallier]:
    """A table with a row for each of a column's values, and one for those that lack it."""
    fit, which = columns.level.fit, np.array([column])
    cells, sums = columns.value_cells(which)[1], columns.value_sums(which)
    if columns.end[column] > columns.middle[column]:
        cells, sums = np.append(cells, np.nan), np.hstack([sums, columns.missing[:, which]])
    field = evolve(fit.fields[columns.feature[column]], position=0)
    table = Table(cells[:, None], {field.feature.name: field}, fit.schema.layout, sums[0])
    return table, table.rows.index, one_per_value(sums)[1]


def _rows(columns: Columns, column: int) -> tuple[Table, Index, Tallier]:
    """The table, and the rows of a column's node with a tallier of just those."""
    level = columns.level
    rows = level.view(columns.node.item(column)).rows
    found = tallied(level.fit.config.statistic, rows.target, rows, np.array([0, rows.size]))
    return rows.table, rows.index, found.tallier


def _tallied(
    columns: Columns, column: int, child: Array, children: int, tallier: Tallier
) -> Iterator[Any]:
    """From the child of each entry under each split: splits, and their block's last fields."""
    level, node = columns.level, columns.node.item(column)
    lacking = (child < 0).any(axis=1)
    reached = np.zeros((len(child), children + 2), bool)  # the last two take -1 and -2
    np.put_along_axis(reached, child, True, axis=1)
    filled: Any = reached[:, :children].all(axis=1)
    for lack in np.unique(lacking).tolist():
        which = np.flatnonzero(lacking == lack)
        for place in places_for(columns, children, lack):
            count = children + (place == children)
            sent = np.where(child[which] < 0, count if place is None else place, child[which])
            sums = _grouped(tallier, sent, count + 1)
            kept = np.flatnonzero(filled[which])
            if count < 2 or not len(kept):
                continue
            unplaced = None
            if lack and place is None:
                parent = _grouped(tallier, sent[kept] == count, 2)[:, 0]
                before = level.fit.impurities(parent, level.origins_of(slice(node, node + 1)))
                unplaced = Unplaced(sums[0, count, kept], parent, np.ascontiguousarray(before))
            yield which[kept], np.ascontiguousarray(sums[:, :count, kept]), place, unplaced


def _grouped(tallier: Tallier, group: Array, groups: int) -> Array:
    """(width, groups, splits) sums, from the group of each entry under each split."""
    labels = (group + np.arange(len(group))[:, None] * groups).ravel()
    keys = group.astype(np.min_scalar_type(groups)).argsort(axis=1, kind="stable")
    bounds = bounds_of(np.bincount(labels, minlength=len(group) * groups))
    sums = tallier.totals(keys.astype(np.int32).ravel(), bounds[:-1], bounds[1:])
    return sums.reshape(len(sums), len(group), groups).swapaxes(1, 2)
