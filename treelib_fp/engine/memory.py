"""The frontier of a table in memory, whose features are each kept sorted or counted into bins."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from attrs import define, evolve

from treelib_fp.arrays import Array, Codes2, Floats, Floats2, Ints, distinct, groups, in_windows
from treelib_fp.engine.binning import LACKING, Bins, Ends, encoded
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.fit import Fit, Job
from treelib_fp.engine.frontier import Frontier, Opened
from treelib_fp.engine.histogram import histograms
from treelib_fp.engine.level import Divisions, Level
from treelib_fp.engine.partition import Routed, partition, routed
from treelib_fp.engine.sort import Descent, Sorted, sort, stripes
from treelib_fp.engine.tally import Tallied, observations, tally
from treelib_fp.kernels import in_threads
from treelib_fp.protocols.entries import BEGIN, END, MIDDLE, NODE, Numbers
from treelib_fp.table.table import Field, Rows, Table

COUNTED_ROWS = 2**10
"""From this many rows on, it pays to look for features with few values, and to count those."""

SAMPLE = 1024
"""About how many rows are looked at to rule most features out."""

COUNTED_TOGETHER = 32
"""The most features that are counted in one pass over the rows."""

GROUP_CELLS = 2**19
"""Once no node holds much of a level, groups of about this many entries times features are grown
apart: each stays in one thread's cache."""

MOST_CELLS = 2**23
"""They are grown apart sooner where a level's histograms, winners or fractions of rows would take
more numbers than this."""


class Counted(NamedTuple):
    """The `features` that are counted, with their `codes` as (rows, features), and their `sizes`."""

    features: Ints
    codes: Codes2
    sizes: Ints
    ends: Ends


class Ordering(NamedTuple):
    """How a table's features are put in order. `coarse` has the bins of any that are sorted by those."""

    order: Sorted
    counted: Counted | None
    coarse: dict[int, Bins]


def ordering(
    job: Job, table: Table, binned: Callable[[int], Bins | None] | None, counts: bool
) -> Ordering:
    """The ordering of a whole table. `binned(feature)` gives the bins that `Config.bins` asks for.

    Features of few values are counted only if the statistic `counts`, by adding up.
    """
    features, threads, counted = np.arange(len(job.fields)), job.running.threads, None
    seeks_few, coarse = counts and len(table) >= COUNTED_ROWS, {}
    if binned or seeks_few:
        sample = np.sort(table.matrix[:: len(table) // SAMPLE + 1].T[job.positions])
        has_few = seeks_few & ((sample[:, 1:] > sample[:, :-1]).sum(axis=1) < LACKING)

        def bins_of(f: int) -> Bins | None:
            return (binned and binned(f)) or (
                _each_value(table, job.fields[f]) if has_few[f] else None
            )

        bins = in_threads(bins_of, features.tolist(), threads if len(table) > 2**16 else 1)
        small = np.array([counts and each and len(each.tops) <= LACKING for each in bins], bool)
        coarse = {f: each for f, each in enumerate(bins) if each and not small[f]}
        if own := [each for each, is_small in zip(bins, small, strict=True) if each and is_small]:
            codes = encoded(table.matrix, job.positions[small], own, threads)
            sizes = np.array([len(each.tops) for each in own], np.int64)
            counted, features = (
                Counted(features[small], codes, sizes, Ends.of(bins)),
                features[~small],
            )

    def load(some: slice) -> Floats2:
        cells = np.ascontiguousarray(table.matrix.T[job.positions[features[some]]])
        for row, f in enumerate(features[some].tolist() if coarse else ()):
            if f in coarse:
                cells[row] = coarse[f].codes(cells[row])
        return cells

    return Ordering(sort(load, features, len(table), threads), counted, coarse)


def _each_value(table: Table, field: Field) -> Bins | None:
    """A bin for each value, if there are few enough to count."""
    if field.levels is None:
        every = distinct(table.matrix[:, field.position])
    else:
        every = np.arange(len(field.levels), dtype=float)
    return Bins(every, every) if len(every) <= LACKING else None


@define(eq=False)
class RowFrontier:
    """Nodes whose rows are within `bounds`. By `descent` they come from those of the ordering
    `above()`, or they are the whole table.
    """

    fit: Fit
    rows: Rows
    bounds: Ints
    above: Callable[[], Ordering]
    descent: Descent | None
    fell: Ints | None
    tallied: Tallied
    sums: Floats2
    origins: Array | None

    @classmethod
    def of(
        cls,
        fit: Fit,
        rows: Rows,
        bounds: Ints,
        above: Callable[[], Ordering],
        descent: Descent | None,
        fell: Ints | None = None,
    ) -> "RowFrontier":
        found = tally(fit.config.statistic, rows.target, rows, bounds)
        return cls(fit, rows, bounds, above, descent, fell, found, found.sums, found.origins)

    @property
    def observations(self) -> Floats:
        return observations(self.rows, self.bounds, self.sums[0])

    @property
    def rows_at(self) -> Callable[[int], Rows]:
        rows, bounds = self.rows, self.bounds  # holding `self` would keep the parents' keys alive
        return lambda node: rows.take(slice(bounds[node], bounds[node + 1]))

    def open(self, nodes: Ints) -> "OpenRows":
        order, counted, coarse = self.above()
        if self.descent is not None:
            order = order.follow(self.descent, self.bounds, nodes, self.fit.job.running.threads)
        found = Ordering(order, counted, coarse)
        return OpenRows(self.fit, self.rows, self.bounds, self.tallied, nodes, found)


@define(eq=False)
class OpenRows:
    """The `nodes` of a frontier that are open, and their ordering."""

    fit: Fit
    rows: Rows
    bounds: Ints
    tallied: Tallied
    nodes: Ints
    ordering: Ordering

    def tasks(self, level: Level) -> list[Callable[[], Columns]]:
        (keys, spans, _), counted, _ = self.ordering
        by_order = stripes(len(spans), len(keys) // (len(spans) or 1))
        tasks: list[Any] = [partial(self._sorted, level, some) for some in by_order]
        if counted is not None:
            tasks += [partial(self._counted, level, counted, *x) for x in self._passes(counted)]
        return tasks

    def _passes(self, counted: Counted) -> Iterator[tuple[slice, slice]]:
        """The counted features and the nodes of each task. Sharing out nodes reads rows less."""
        features = len(counted.features)
        entries = (self.bounds[self.nodes + 1] - self.bounds[self.nodes]).cumsum()
        passes, tasks = -(-features // COUNTED_TOGETHER), len(stripes(features, entries[-1]))
        if tasks == 1:
            yield slice(0, features), slice(None)
            return
        count = min(-(-tasks // passes), 4) if len(entries) >= 8 else 1
        edges = entries.searchsorted(np.arange(1, count) * entries[-1] / count, "right")
        for nodes in starmap(slice, pairwise(sorted({0, *edges.tolist(), len(entries)}))):
            for some in stripes(features, entries[-1], most=max(passes, 2 // count)):
                yield some, nodes

    def _counted(self, level: Level, counted: Counted, some: slice, which: slice) -> Columns:
        numbers, nodes = self.tallied.tallier, self.nodes[which]
        assert isinstance(numbers, Numbers)
        entries = self.rows.index, self.bounds[nodes], self.bounds[nodes + 1]
        found = histograms(counted.codes, some.start, counted.sizes[some], *entries, numbers)
        return found.columns(level, nodes, counted.features[some], counted.ends)

    def _sorted(self, level: Level, some: slice) -> Columns:
        (keys, spans, lacks), tallier = self.ordering.order, self.tallied.tallier
        spans, missing = spans[some].reshape(-1, 6), None
        known = self.tallied.searched.take(spans[:, NODE], axis=1)
        if lacks and np.count_nonzero(partly := spans[:, END] > spans[:, MIDDLE]):
            missing = tallier.totals(keys, spans[:, MIDDLE], spans[:, END])
            if isinstance(tallier, Numbers):
                known -= missing
            elif (partly := partly & (spans[:, MIDDLE] > spans[:, BEGIN])).any():
                known[:, partly] = tallier.totals(keys, spans[partly, BEGIN], spans[partly, MIDDLE])
        return Columns(level, tallier, self._cells, keys, spans, known, missing)

    def _cells(self, features: Ints, entries: Array) -> tuple[Array, Array]:
        rows = self.rows
        floors = tops = rows.table.matrix[
            rows.index.take(entries), self.fit.job.positions[features]
        ]
        if coarse := self.ordering.coarse:
            floors = tops.copy()
            for feature, where in groups(np.broadcast_to(features, tops.shape[-1:])):
                if bins := coarse.get(feature):
                    codes = bins.tops.searchsorted(tops[..., where])
                    floors[..., where], tops[..., where] = bins.floors[codes], bins.tops[codes]
        return floors, tops

    def partition(self, divisions: Divisions) -> list[tuple[Divisions, Callable[[], Frontier]]]:
        where = routed(self.fit.job, self.rows, self.bounds, divisions)
        if len(apart := self._groups(divisions, where)) == 1:
            return [(divisions, partial(self._children, divisions, where))]
        parts = [(divisions.take(some), where.take(divisions, some)) for some in apart]
        return [(part[0], partial(self._children, *part)) for part in parts]

    def _groups(self, divisions: Divisions, where: Routed) -> Sequence[slice]:
        """The runs of the divisions whose children are grown apart."""
        features, width = len(self.fit.plan_of) or 1, len(self.tallied.sums)
        cells = where.bounds.item(-1) * features
        if cells < 2 * GROUP_CELLS and cells * width < MOST_CELLS:
            return [slice(None)]
        entries, counted = np.diff(where.bounds[divisions.bounds]), self.ordering.counted
        loads = divisions.children * features * width
        if counted is not None:
            bins = np.minimum(
                entries * len(counted.sizes), divisions.children * counted.sizes.sum()
            )
            loads = loads + 8 * width * bins
        if where.shares:  # a fraction of a row takes some ten numbers, and then its keys
            loads = loads + entries * (5 + features) * (entries.sum() > 2 * len(self.rows.table))
        if 8 * entries.max() <= entries.sum():
            loads = np.maximum(loads, entries * features * (MOST_CELLS / GROUP_CELLS))
        return in_windows(loads, MOST_CELLS) if loads.sum() > 1.5 * MOST_CELLS else [slice(None)]

    def _children(self, divisions: Divisions, where: Routed) -> RowFrontier:
        rows, source = partition(self.rows, self.bounds, divisions, where)
        descent = Descent(source, divisions.nodes, divisions.bounds, self.bounds, where.shares)
        above = self.ordering
        return RowFrontier.of(self.fit, rows, where.bounds, lambda: above, descent, where.fell)

    def relabelled(self, fit: Fit, divisions: Divisions) -> tuple[Floats2, Opened]:
        child = routed(fit.job, self.rows, self.bounds, divisions).child
        is_divided = np.zeros(len(self.bounds) - 1, bool)
        is_divided[divisions.nodes] = True
        is_placed = is_divided.repeat(np.diff(self.bounds)) & (child >= 0)
        rows = Rows(self.rows.table, self.rows.index, self.rows.weights * is_placed)
        found = tally(fit.config.statistic, child * is_placed, rows, self.bounds)
        order = self.ordering.order
        if len(order.spans):
            order = order._replace(spans=order.spans.compress(is_divided[self.nodes], axis=1))
        ordering = self.ordering._replace(order=order)
        opened = evolve(self, fit=fit, tallied=found, nodes=divisions.nodes, ordering=ordering)
        return found.sums, opened
