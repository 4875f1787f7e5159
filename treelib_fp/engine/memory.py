"""The frontier of a table in memory, whose features are each kept sorted or counted into bins."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from attrs import define, evolve, field

from treelib_fp.arrays import (
    Array,
    Bools,
    Codes2,
    Floats,
    Floats2,
    Index,
    Ints,
    distinct,
    in_windows,
    sizes_of,
)
from treelib_fp.engine.binning import LACKING, BinEnds, Bins, encoded
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.fit import Fit, Job
from treelib_fp.engine.halves import halved
from treelib_fp.engine.histogram import histograms
from treelib_fp.engine.level import Divisions, Frontier, Level
from treelib_fp.engine.partition import partition, routed
from treelib_fp.engine.ranks import Ranks
from treelib_fp.engine.sort import TASK_CELLS, Descent, Sorted, sort, stripes
from treelib_fp.engine.tally import Tallier, tally
from treelib_fp.inference.dealing import Routed
from treelib_fp.kernels import in_threads, once
from treelib_fp.protocols.entries import BEGIN, END, FEATURE, MIDDLE, NODE, Numbers
from treelib_fp.protocols.offers import OneCut
from treelib_fp.table.table import Rows, Table

COUNTED_ROWS = 2**13
"""From this many rows on, it pays to count the features with few values, and not to sort them."""

SORTED_ROWS = 128
"""Once nodes have fewer rows on average, most bins are empty, and those features are sorted too."""

COUNTED_TOGETHER = 32
"""The most features that are counted in one pass over a large level's rows."""

GROUP_CELLS = 2**20
"""Once no node holds much of a level, groups of up to this many entries times features are grown
apart, each on one thread."""

MOST_CELLS = 3 * 2**22
"""They are grown apart sooner where a level's histograms, winners or fractions of rows would take
more numbers than this."""


class Ordering(NamedTuple):
    """Some features are kept in `order`, by their values or their bins.

    The others are `counted`. They have `codes`, as (rows, features), in so many bins as `sizes`.
    `ends` has the bins of both kinds, and `ranks()` every feature's ranks. As that holds on to the
    root's order, a level that is kept in order lacks it.
    """

    order: Sorted
    counted: Ints
    codes: Codes2
    sizes: Ints
    ends: BinEnds
    ranks: Callable[[], Ranks]

    def all_sorted(self, index: Index, bounds: Ints, nodes: Ints) -> "Ordering":
        """The same with no feature counted, given that it is of these nodes and their rows."""
        count, ranks = len(self.counted), self.codes.take(index, axis=0).T
        columns = np.tile(nodes, count), np.arange(count).repeat(len(nodes))
        own = Ranks.packed(ranks, np.full(count, LACKING))
        keys, spans, lacks = own.sorted(np.arange(len(index), dtype=np.int32), bounds, *columns)
        spans[0, :, FEATURE] = self.counted.repeat(len(nodes))
        spans[0, :, BEGIN : END + 1] += len(self.order.keys)
        both = np.append(self.order.keys, keys), np.append(self.order.spans, spans)
        order = Sorted(both[0], both[1].reshape(-1, len(nodes), 6), lacks or self.order.lacks)
        return self._replace(order=order, counted=self.counted[:0])


def ordering(job: Job, table: Table, binned: Any, adds_up: bool) -> Ordering:
    """The ordering of a whole table. `binned(feature)`, if any, gives the bins of `Config.bins`."""
    threads, bins = job.running.threads, {}
    seeks_few = adds_up and len(table) >= COUNTED_ROWS
    if binned or seeks_few:
        sample = np.sort(table.matrix[:: len(table) // 1024 + 1].T[job.positions])
        has_few = seeks_few & ((sample[:, 1:] > sample[:, :-1]).sum(axis=1) < LACKING)

        def bins_of(f: int) -> Bins | None:
            if (own := binned and binned(f)) or not has_few[f]:
                return own  # type: ignore[no-any-return]
            levels, cells = job.fields[f].levels, table.matrix[:, job.positions[f]]
            every = distinct(cells) if levels is None else np.arange(len(levels), dtype=float)
            return Bins(every, every) if len(every) <= LACKING else None

        found = in_threads(bins_of, range(len(job.fields)), threads if len(table) > 2**16 else 1)
        bins = {f: own for f, own in enumerate(found) if own}
    few = {f: own for f, own in bins.items() if adds_up and len(own.tops) <= LACKING}
    coarse = {f: own for f, own in bins.items() if f not in few}
    others = np.array([f for f in range(len(job.fields)) if f not in few], np.int64)

    def load(some: slice) -> Floats2:
        cells = np.ascontiguousarray(table.matrix.T[job.positions[others[some]]])
        for row, f in enumerate(others[some].tolist() if coarse else ()):
            cells[row] = coarse[f].codes(cells[row]) if f in coarse else cells[row]
        return cells

    order, counted = sort(load, others, len(table), threads), np.array(list(few), np.int64)
    codes: Any = (
        encoded(table.matrix, job.positions[counted], [*few.values()], threads) if few else None
    )
    sizes = np.array([len(own.tops) for own in few.values()], np.int64)
    ends: Any = BinEnds.of(map(bins.get, range(len(job.fields)))) if bins else None
    ranks = once(partial(Ranks.of, order, counted, codes, len(table)))
    return Ordering(order, counted, codes, sizes, ends, ranks)


@define(eq=False)
class RowFrontier:
    """Nodes whose rows are within `bounds`, with the classes or numbers `target`.

    Until they are opened, `ordering()` is that of their parents, from which they come by `descent`.
    If they are `sparse`, with few features searched, it stays the table's: see `ranks`. They may be
    a group that one thread grows `apart`.
    """

    fit: Fit
    rows: Rows
    target: Array
    bounds: Ints
    ordering: Callable[[], Ordering]
    descent: Descent | None
    sparse: bool
    fell: Ints | None = None
    apart: bool = False
    sums: Floats2 = field(init=False)
    origins: Array | None = field(init=False)
    _searched: Floats2 = field(init=False)
    _tallier: Tallier = field(init=False)
    _searched_features: float = field(init=False, default=0)  # for each node

    def __attrs_post_init__(self) -> None:
        tallied = tally(self.fit.config.statistic, self.target, self.rows, self.bounds)
        self.sums, self.origins, self._searched, self._tallier = tallied

    @property
    def observations(self) -> Floats:
        return self.rows.observations(self.bounds, self.sums[0])

    @property
    def rows_at(self) -> Callable[[int], Rows]:
        rows, bounds = self.rows, self.bounds  # holding `self` would keep the keys alive
        return lambda node: rows.take(slice(bounds[node], bounds[node + 1]))

    def open(self, level: Level, nodes: Ints, wanted: Bools | None = None) -> list[Any]:
        if self.sparse:
            return self._some(level, nodes, wanted)
        above, threads = self.ordering(), self.fit.job.running.threads
        order = above.order
        if self.descent is not None:
            order = order.follow(self.descent, self.bounds, nodes, threads)
        own = Ordering(order, *above[1:-1], None)  # type: ignore[arg-type]
        if len(own.counted) and sizes_of(self.bounds)[nodes].sum() < SORTED_ROWS * len(nodes):
            own = own.all_sorted(self.rows.index, self.bounds, nodes)
        self.ordering, self.descent = lambda: own, None
        striped = partial(stripes, entries=self.rows.size, apart=self.apart)
        tasks: list[Any] = [
            partial(self._sorted, level, own.order, x) for x in striped(len(own.order.spans))
        ]
        if features := len(own.counted):
            passes = striped(features, most=max(-(-features // COUNTED_TOGETHER), 2))
            tasks += [partial(self._counted, level, nodes, some) for some in passes]
        return tasks

    def rule_out(self, nodes: Ints, possible: Bools) -> None:
        self.ordering().ranks().rule_out(self.rows.index, self.bounds, nodes, possible)

    def _some(self, level: Level, nodes: Ints, wanted: Bools | None) -> list[Any]:
        """Loaders of only the wanted columns: halved for a `OneCut`, and otherwise sorted."""
        fit, sizes, tasks = self.fit, sizes_of(self.bounds), []
        if wanted is None:
            (wanted := np.zeros((len(level), len(fit.plan_of)), bool))[nodes] = True
        elif type(self._tallier) is Numbers:
            self._searched_features += np.count_nonzero(wanted) / len(level)
            for strategy, own in fit.halving:
                tasks += self._loaders(partial(self._halved, level, strategy), wanted & own, sizes)
                wanted = wanted & ~own
        return tasks + self._loaders(partial(self._ranked, level), wanted, sizes)

    def _loaders(self, load: Callable[..., Columns], wanted: Bools, sizes: Ints) -> list[Any]:
        cells, width = wanted.ravel().nonzero()[0], wanted.shape[1]
        nodes = cells // width
        features, sizes = cells - nodes * width, sizes.take(nodes)
        if sizes.sum() <= 2 * TASK_CELLS:
            return [partial(load, nodes, features)] * (len(nodes) > 0)
        return [
            partial(load, nodes[some], features[some]) for some in in_windows(sizes, 2 * TASK_CELLS)
        ]

    def _ranked(self, level: Level, nodes: Ints, features: Ints) -> Columns:
        order = self.ordering().ranks().sorted(self.rows.index, self.bounds, nodes, features)
        return self._sorted(level, order, slice(None))

    def _halved(self, level: Level, strategy: OneCut, nodes: Ints, features: Ints) -> Columns:
        assert isinstance(self._tallier, Numbers)
        entries = self._tallier, self._searched, self.rows, self.bounds
        found = halved(level, strategy, *entries, nodes, features)
        return found or self._ranked(level, nodes, features)

    def _counted(self, level: Level, nodes: Ints, some: slice) -> Columns:
        _, features, codes, sizes, ends, _ = self.ordering()
        assert isinstance(self._tallier, Numbers)
        entries = self.rows.index, self.bounds[nodes], self.bounds[nodes + 1], self._tallier
        found = histograms(codes, some.start, sizes[some], *entries)
        return found.columns(level, nodes, features[some], ends)

    def _sorted(self, level: Level, order: Sorted, some: slice) -> Columns:
        (keys, spans, lacks), tallier = order, self._tallier
        spans, missing = spans[some].reshape(-1, 6), None
        known = self._searched.take(spans[:, NODE], axis=1)
        if lacks and (partly := spans[:, END] > spans[:, MIDDLE]).any():
            missing = tallier.totals(keys, spans[:, MIDDLE], spans[:, END])
            if isinstance(tallier, Numbers):
                known -= missing
            elif (partly := partly & (spans[:, MIDDLE] > spans[:, BEGIN])).any():
                known[:, partly] = tallier.totals(keys, spans[partly, BEGIN], spans[partly, MIDDLE])
        return Columns(level, tallier, self._cells, keys, spans, known, missing)

    def _cells(self, features: Ints, entries: Array) -> tuple[Array, Array]:
        rows, positions = self.rows.index.take(entries), self.fit.job.positions[features]
        cells, ends = self.rows.table.matrix[rows, positions], self.ordering().ends
        return ends.around(features, cells) if ends and self.fit.config.bins else (cells, cells)

    def partition(self, divisions: Divisions) -> list[tuple[Divisions, Callable[[], Frontier]]]:
        where = routed(self.fit.job, self.rows, self.bounds, divisions)
        parts = [(divisions, where)]
        if len(groups := self._groups(divisions, where)) > 1:
            parts = [(divisions.take(some), where.take(divisions.bounds, some)) for some in groups]
        # Under `max_leaves` the groups take turns, and threads go on sharing their features.
        apart = self.apart or (len(parts) > 1 and self.fit.config.max_leaves is None)
        return [(part[0], partial(self._children, *part, apart)) for part in parts]

    def _groups(self, divisions: Divisions, where: Routed) -> Sequence[slice]:
        """The runs of the divisions whose children are grown apart, if any are."""
        features: float = len(self.fit.plan_of) or 1
        width = len(self.sums)
        cells = where.bounds.item(-1) * features
        if cells < GROUP_CELLS and cells * width < MOST_CELLS:
            return []
        entries, own = np.diff(where.bounds[divisions.bounds]), self.ordering()
        loads: Array = divisions.children * features * width
        if self.sparse:
            features, loads = max(self._searched_features, 1), loads * 8 / width
        elif len(own.counted):
            bins = np.minimum(entries * len(own.counted), divisions.children * own.sizes.sum())
            loads = loads + 8 * width * bins
        if entries.sum() > 2 * max(len(self.rows.table), self.rows.size / 2) and where.shares:
            loads = loads + entries * (5 + features)  # a fraction of a row, and then its keys
        if 8 * entries.max() <= entries.sum():
            loads = np.maximum(loads, entries * features * (MOST_CELLS / GROUP_CELLS))
        if (total := loads.sum()) <= MOST_CELLS:
            return []
        pairs = ceil(total / (1.8 * MOST_CELLS))  # of equal groups, with room for a last node
        return in_windows(loads, total / (2 * pairs) + 1)

    def _children(self, divisions: Divisions, where: Routed, apart: bool) -> "RowFrontier":
        rows, source = partition(self.rows, self.bounds, divisions, where)
        descent = Descent(source, divisions.nodes, divisions.bounds, self.bounds, where.shares)
        placed = rows.target, where.bounds, self.ordering, descent, self.sparse, where.fell
        return RowFrontier(self.fit, rows, *placed, apart)

    def relabelled(self, fit: Fit, divisions: Divisions) -> "RowFrontier":
        child, own = routed(fit.job, self.rows, self.bounds, divisions).child, self.ordering()
        is_divided = np.zeros(len(self.bounds) - 1, bool)
        is_divided[divisions.nodes] = True
        is_placed = is_divided.repeat(np.diff(self.bounds)) & (child >= 0)
        rows = Rows(self.rows.table, self.rows.index, self.rows.weights * is_placed)
        if len(spans := own.order.spans) and not self.sparse:
            spans = spans.compress(is_divided[spans[0, :, NODE]], axis=1)
        own = own._replace(order=own.order._replace(spans=spans))
        return evolve(self, fit=fit, rows=rows, target=child * is_placed, ordering=lambda: own)
