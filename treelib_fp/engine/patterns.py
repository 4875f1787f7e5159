"""Proposing groups of a column's values: a `Pattern` adds up the values' sums."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, starmap

import numpy as np

from treelib_fp.arrays import Array, Ints, bounds_of, groups, in_windows, ranges, sizes_of
from treelib_fp.engine.candidates import Candidates, made, window
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.units import Offered, Units, by_unit, tallied
from treelib_fp.inference.router import MISSING
from treelib_fp.protocols.entries import Numbers
from treelib_fp.protocols.offers import Pattern, Values, counts_of, sides_of
from treelib_fp.protocols.parts import fault, numbers_from
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.groupings import KINDS, NO_CHILD, grouped, groupings
from treelib_fp.tree.splits import Multiway


def patterned(pattern: Pattern, columns: Columns) -> Iterator[Candidates]:
    """A pattern's candidates."""
    if not len(several := (columns.sizes > 1).nonzero()[0]):
        return
    # By size, so that a window has few sizes: a pattern may take a step for each.
    # As bytes they sort in linear time.
    sizes = np.minimum(columns.sizes.take(several), 255).astype(np.uint8)
    columns = columns.take(several[sizes.argsort(kind="stable")])
    columns.require_single_values(pattern)
    if type(columns.numbers) is not Numbers:
        yield from _afresh(pattern, columns)
    elif pattern.kind is Multiway:  # which has many places, so each is a copy of the first
        for ways, equals in groups(columns.sizes):
            for candidates in _added_up(pattern, columns.take(equals), ways):
                yield from candidates.in_each_place()
    else:
        for _, placed in columns.placings(2):
            for candidates in _added_up(pattern, placed, 2):
                yield candidates if placed.places is None else candidates.with_missing()


def _added_up(pattern: Pattern, columns: Columns, ways: int) -> Iterator[Candidates]:
    """Of the rows with a value, from the values' sums, a window of candidates at a time."""
    width, make = len(columns.known), partial(_splits, pattern)
    counts = counts_of(pattern, columns.values())
    for some in in_windows(np.maximum(counts, columns.sizes), window(width)):
        own, bounds = columns.take(some), bounds_of(counts[some])
        asked = pattern.children, (values := own.values()), counts[some]
        sums = numbers_from("strategy", pattern, *asked, shape=(width, ways, bounds.item(-1)))
        if not columns.level.steps:
            _audit(pattern, values, bounds, sums)
        runs = own, make, 0 * bounds[1:], bounds, np.require(sums, float, ["C", "W"])
        yield Candidates(*runs, ways, pattern.kind, levels=pattern.named(own.sizes))


def _audit(pattern: Pattern, values: Values, bounds: Ints, sums: Array) -> None:
    """Require the sums of each column's last split to be those of the sides that it names."""
    counts = sizes_of(bounds)
    sizes, numbers = values.sizes[which := counts.nonzero()[0]], counts[which] - 1
    sides, owners = sides_of(pattern, values, which, numbers), np.arange(len(which)).repeat(sizes)
    named, scored = np.zeros((*sums.shape[:2], len(which))), sums[..., bounds[which] + numbers]
    own = values.sums.take(ranges(values.bounds[which], sizes), axis=1)
    np.add.at(named.T, (owners, sides), own.T)
    if not (abs(named - scored) <= 1e-6 * abs(own).sum(axis=1)[:, None, None]).all():
        raise fault("strategy", pattern, "has `sides` that are not those of its `children`", values)


def _afresh(pattern: Pattern, columns: Columns) -> Iterator[Candidates]:
    """For a statistic that does not add up: from the child of each value."""
    values, units, make = columns.values(), Units.of(columns), partial(_splits, pattern)
    owners = np.arange(len(values.sizes)).repeat(counts := counts_of(pattern, values))
    ways = values.sizes[owners] if pattern.kind is Multiway else 0 * owners + 2
    levels = pattern.named(values.sizes)[owners]
    every = Offered(owners, ranges(0 * counts, counts), levels, pattern.kind)
    for count, offered in every.in_batches(columns, units, ways):
        sides = sides_of(pattern, values, offered.owners, offered.numbers)
        child = by_unit(columns, offered.owners, sides, MISSING)
        yield from tallied(columns, units, offered, count, child, make)


def _splits(pattern: Pattern, columns: Columns, which: Ints, numbers: Ints) -> FlatSplits:
    """Split `numbers[i]` of column `which[i]`, which for a category is a grouping."""
    own, size, kind = columns.take(which), len(which), pattern.kind
    is_new = which != np.append(-1, which[:-1])  # a column's sides may take a search
    sides = sides_of(pattern, columns.take(which[is_new]).values(), is_new.cumsum() - 1, numbers)
    cells = own.value_cells()[1]
    fields, features = columns.level.fit.job.fields, columns.schema.layout.features
    are_ordered = columns.schema.layout.ordered[own.features]
    if not are_ordered.any():
        rest = 1 if pattern.open_ended else NO_CHILD
        others = groupings(cells, sides, own.sizes, KINDS[kind], rest)
        return FlatSplits(own.features.copy(), np.full(size, np.nan), others)
    splits = []
    for at, run in zip(own.features, starmap(slice, pairwise(bounds_of(own.sizes))), strict=True):
        named = fields[at].decode(cells[run]).tolist(), sides[run].tolist()
        splits.append(grouped(kind, features[at].name, *named, pattern.open_ended))
    return made(own, splits)
