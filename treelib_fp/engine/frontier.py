"""Where a batch of nodes gets its tallies from, and the source that holds rows in memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise, starmap
from typing import Protocol, TypeVar

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Array, Floats, Floats2, Index, Ints, sizes_of
from treelib_fp.engine.columns import Columns, Entries
from treelib_fp.engine.dividing import Division, divided
from treelib_fp.engine.fit import Fit, Level
from treelib_fp.engine.histograms import histograms
from treelib_fp.engine.ordering import Ordering
from treelib_fp.engine.sorting import stripes
from treelib_fp.engine.sums import Numbers
from treelib_fp.engine.tallying import Tallied, tallied
from treelib_fp.inference.circuit import groups
from treelib_fp.inference.router import route
from treelib_fp.table.table import Rows
from treelib_fp.tree.splits import Split

T = TypeVar("T")

MOST_KEYS = 2**25
"""Nodes are opened in groups where fractional rows would need more keys than this."""

MOST_BIN_SUMS = 2**20
"""Likewise where their histograms would hold more numbers than this."""

COUNTED_TOGETHER = 32
"""The most features that are counted in one pass over the rows."""


class Frontier(Protocol):
    """A batch of new nodes. This is all that growth knows of the data."""

    @property
    def sums(self) -> Floats2:
        """Each node's sums, as (width, nodes)."""

    @property
    def origins(self) -> Array | None:
        """What each node's targets are measured from, if the statistic is centred."""

    @property
    def rows_at(self) -> Callable[[int], Rows] | None:
        """A node's rows, if they are at hand."""

    @property
    def loads(self) -> Floats:
        """The share of the memory budget that it takes to open each node."""

    def open(self, nodes: Ints) -> "Opened":
        """Get ready to split some of the nodes, which are numbered afresh from 0."""


class Opened(Protocol):
    """A batch of nodes that are being split."""

    def tasks(self, level: Level) -> Sequence[Callable[[], Columns]]:
        """Loaders that between them give every column."""

    def divide(self, divisions: Sequence[Division | None]) -> Frontier:
        """The children of the nodes that have a division, end to end."""

    def relabelled(
        self, fit: Fit, nodes: Ints, splits: Sequence[Split]
    ) -> tuple[Floats2, "Opened"]:
        """Some of the nodes, with each row's child as its class: their sums, and their columns."""


@frozen(eq=False)
class RowFrontier:
    """Nodes whose rows are in memory. Entry `e` is entry `source[e]` of the order `parent()`.

    `source` is `None` for the whole table.
    """

    fit: Fit
    rows: Rows
    bounds: Ints
    tallied: Tallied
    parent: Callable[[], Ordering]
    source: Index | None

    @classmethod
    def of(
        cls,
        fit: Fit,
        rows: Rows,
        bounds: Ints,
        parent: Callable[[], Ordering],
        source: Index | None,
    ) -> "RowFrontier":
        found = tallied(fit.config.statistic, rows.target, rows, bounds)
        return cls(fit, rows, bounds, found, parent, source)

    @property
    def sums(self) -> Floats2:
        return self.tallied.sums

    @property
    def origins(self) -> Array | None:
        return self.tallied.origins

    @property
    def rows_at(self) -> Callable[[int], Rows]:
        rows, bounds = self.rows, self.bounds  # holding `self` would keep the parents' keys alive
        return lambda node: rows.take(slice(bounds[node], bounds[node + 1]))

    @property
    def loads(self) -> Floats:
        ordering, entries = self.parent(), sizes_of(self.bounds)
        loads: Floats = entries / max(MOST_KEYS / (len(ordering.sorted) or 1), len(self.rows.table))
        if len(ordering.counted):
            bins = np.minimum(entries * len(ordering.counted), ordering.sizes.sum())
            loads = np.maximum(loads, bins * len(self.sums) / MOST_BIN_SUMS)
        return loads

    def open(self, nodes: Ints) -> "OpenRows":
        order = self.parent()
        if self.source is not None:
            ranges = self.bounds[nodes], self.bounds[nodes + 1]
            order = order.follow(self.source, *ranges, self.fit.running.threads)
        fit, rows, bounds = self.fit, self.rows, self.bounds
        return OpenRows(fit, rows, bounds, self.tallied, nodes, order, np.arange(len(nodes)))


@frozen(eq=False)
class OpenRows:
    """Open node `i` is group `nodes[i]` of the rows, and node `ordered[i]` of the ordering."""

    fit: Fit
    rows: Rows
    bounds: Ints
    tallied: Tallied
    nodes: Ints
    ordering: Ordering
    ordered: Ints

    def tasks(self, level: Level) -> list[Callable[[], Columns]]:
        by_order = stripes(*self.ordering.order.keys.shape)
        return [
            *(partial(self._counted, level, *each) for each in self._passes()),
            *(partial(self._sorted, level, some) for some in by_order),
        ]

    def _passes(self) -> Iterator[tuple[slice, slice]]:
        """The counted features and the nodes of each task. Sharing out nodes reads rows less."""
        features = len(self.ordering.counted)
        if not features:
            return
        entries = (self.bounds[self.nodes + 1] - self.bounds[self.nodes]).cumsum()
        passes, tasks = -(-features // COUNTED_TOGETHER), len(stripes(features, entries[-1]))
        groups = min(-(-tasks // passes), 4) if len(entries) >= 8 else 1
        edges = entries.searchsorted(np.arange(1, groups) * entries[-1] / groups, "right")
        for nodes in starmap(slice, pairwise(sorted({0, *edges.tolist(), len(entries)}))):
            for some in stripes(features, entries[-1], most=max(passes, 2 // groups)):
                yield some, nodes

    def _counted(self, level: Level, some: slice, nodes: slice) -> Columns:
        ordering, numbers, groups = self.ordering, self.tallied.tallier, self.nodes[nodes]
        assert isinstance(numbers, Numbers)
        entries = self.rows.index, self.bounds[groups], self.bounds[groups + 1]
        found = histograms(ordering.codes, some.start, ordering.sizes[some], *entries, numbers)
        return found.columns(level, ordering.counted[some], ordering.ends, nodes.start)

    def _sorted(self, level: Level, some: slice) -> Columns:
        order, tallier = self.ordering.order, self.tallied.tallier
        features = np.arange(some.start, some.stop)
        offsets = features[:, None] * order.keys.shape[1]
        begin = (order.bounds[self.ordered] + offsets).ravel()
        middle = (order.middles[some, self.ordered] + offsets).ravel()
        end = (order.bounds[self.ordered + 1] + offsets).ravel()
        feature, node = np.divmod(np.arange(len(begin)), len(self.nodes))
        keys, known = order.keys.ravel(), self.tallied.searched[:, self.nodes[node]]
        missing = np.zeros(known.shape)
        lacking = np.flatnonzero(end > middle)
        if len(lacking):
            missing[:, lacking] = tallier.totals(keys, middle[lacking], end[lacking])
            if isinstance(tallier, Numbers):
                known -= missing
            elif len(partly := lacking[middle[lacking] > begin[lacking]]):
                known[:, partly] = tallier.totals(keys, begin[partly], middle[partly])
        sizes = order.sizes[some, self.ordered].ravel()
        where = node, self.ordering.sorted[some][feature], keys, begin, middle, end, sizes
        return Columns(level, Entries(tallier, self._cells), *where, known, missing)

    def _cells(self, features: Ints, entries: Index) -> tuple[Floats, Floats]:
        cells = self.rows.table.matrix[self.rows.index[entries], self.fit.positions[features]]
        floors = tops = cells
        if self.ordering.coarse:
            floors, tops = cells.copy(), cells.copy()
            for feature, where in groups(features):
                if (bins := self.ordering.bins[feature]) is not None:
                    codes = bins.tops.searchsorted(cells[where])
                    floors[where], tops[where] = bins.floors[codes], bins.tops[codes]
        return floors, tops

    def _by_group(self, nodes: Ints, values: Sequence[T]) -> list[T | None]:
        spread: list[T | None] = [None] * (len(self.bounds) - 1)
        for group, value in zip(nodes.tolist(), values, strict=True):
            spread[group] = value
        return spread

    def divide(self, divisions: Sequence[Division | None]) -> RowFrontier:
        first, last, order = self.nodes.item(0), self.nodes.item(-1), self.ordering
        start, stop = self.bounds.item(first), self.bounds.item(last + 1)
        rows, bounds, source = divided(
            self.rows.take(slice(start, stop)),
            self.bounds[first : last + 2] - start,
            self._by_group(self.nodes, divisions)[first : last + 1],
            self.fit.running.threads,
        )
        if start:
            source += start
        return RowFrontier.of(self.fit, rows, bounds, lambda: order, source)

    def relabelled(self, fit: Fit, nodes: Ints, splits: Sequence[Split]) -> tuple[Floats2, Opened]:
        kept, table = self.nodes[nodes], self.rows.table
        child = route(table, self.rows.index, self.bounds, self._by_group(kept, splits))
        rows = Rows(table, self.rows.index, self.rows.weights * (child >= 0))
        found = tallied(fit.config.statistic, np.maximum(child, 0), rows, self.bounds)
        opened = evolve(self, fit=fit, tallied=found, nodes=kept, ordered=self.ordered[nodes])
        return found.sums[:, kept], opened
