"""The engine's `Frontier` for nodes whose rows lie on the workers."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
from attrs import define, field
from dask.bag import Bag
from toolz import concat, unique

from treelib_fp.arrays import Array, Bools, Floats, Floats2, Ints, bounds_of, in_windows, ranges
from treelib_fp.dask import levels
from treelib_fp.dask.levels import Centres, Keyed
from treelib_fp.dask.passes import each, merged, run
from treelib_fp.dask.reading import Partitions
from treelib_fp.dask.shards import Plan
from treelib_fp.engine.binning import BinEnds
from treelib_fp.engine.fit import Fit
from treelib_fp.engine.histogram import Histograms
from treelib_fp.engine.level import Divisions, Frontier, Level
from treelib_fp.engine.tally import snap_groups
from treelib_fp.errors import DataError, name_of
from treelib_fp.tree.splits import IsMissing, Threshold, features_of

MOST_BYTES = 2**26
"""Nodes are tallied in groups where one partition's message could otherwise be larger."""


class Remote(NamedTuple):
    """The table on the workers: its partitions, their shards, and the plan, here and `there`."""

    partitions: Partitions
    shards: Bag
    plan: Plan
    there: Any

    def loads(self, rows: Array, width: int) -> Floats:
        """Twice the share of a message that the bins of nodes with this many rows can take."""
        sizes = self.plan.sizes
        bins = np.minimum(rows * len(sizes), (sizes + 1).sum())
        loads: Floats = 2 * 8 * (width + 1) * bins / MOST_BYTES
        return loads

    def tallies(self, placed: Bag, about: Any, nodes: Ints | None, by_bin: bool) -> Any:
        """The tallies of some nodes or of all, yet to be computed."""
        found = each(
            levels.tally, self.shards, placed, self.there, about, nodes=nodes, by_bin=by_bin
        )
        return merged(levels.merge_tallies, found)

    def frontier(self, fit: Fit, placed: Bag, count: int, depth: int, load: float) -> Frontier:
        """Make the pass that places rows at some nodes. It tallies their bins too, if they fit."""
        config, about = fit.config, None
        if config.statistic.centred:
            centres = each(levels.centres, self.shards, placed, self.there)
            about = merged(levels.merge_centres, centres)
        may_split = config.max_depth is None or depth < config.max_depth
        by_bin = may_split and load <= 2 and bool(self.plan.fields)
        found, placed = run(self.tallies(placed, about, None, by_bin), placed)
        sums = np.zeros((len(found.nodes.sums), count))
        sums[:, found.nodes.keys] = found.nodes.sums
        counted = sums[-1] * (np.nan if fit.schema.observations is None else 1)
        figures = sums[:-2], found.origins, counted, sums[-2], found.bins
        return ShardFrontier(self, fit, placed, depth, *figures)

    def root(self, fit: Fit) -> Frontier:
        """The whole table as one node."""
        return self.frontier(fit, each(levels.root, self.shards), 1, 0, 0)


@define(eq=False)
class ShardFrontier:
    """Nodes at one depth, with `sizes` rows. `bins` has their tallies, if those were wanted."""

    remote: Remote
    fit: Fit
    placed: Bag
    depth: int
    sums: Floats2
    origins: Array | None
    observations: Floats
    sizes: Floats
    bins: Keyed | None
    fell: None = None
    rows_at: None = None
    _nodes: Ints = field(init=False)  # those that are open
    _histograms: Histograms = field(init=False, default=None)

    def open(self, level: Level, nodes: Ints, wanted: Bools | None = None) -> list[Any]:
        if self._histograms is None:
            self._nodes, self._histograms = nodes, self._of(nodes)
        bins = self.remote.plan.bins
        columns = self._histograms.columns(level, nodes, np.arange(len(bins)), BinEnds.of(bins))
        some = slice(None) if wanted is None else np.flatnonzero(wanted[nodes])
        return [partial(columns.take, some)] if bins else []

    def rule_out(self, nodes: Ints, possible: Bools) -> None:
        """None is known without a pass."""

    def _of(self, nodes: Ints) -> Histograms:
        plan = self.remote.plan
        features, span = len(plan.sizes), levels.span(plan)
        bins = self.bins or self._tallied(nodes)
        columns = (nodes[:, None] * features + np.arange(features)).ravel()
        begins, ends = bins.keys.searchsorted([columns * span, (columns + 1) * span])
        items, bounds = ranges(begins, ends - begins), bounds_of(ends - begins)
        codes, sums = bins.keys[items] % span, bins.sums.take(items, axis=1)
        for row in sums:
            snap_groups(row, bounds)
        lacks = codes[bounds[1:] - 1] >= np.tile(plan.sizes, len(nodes))
        return Histograms(bounds, lacks.astype(np.int64), codes, sums)

    def _tallied(self, nodes: Ints) -> Keyed:
        """The bins of some nodes, by a pass for each group of them that fits in a message."""
        remote = self.remote
        if not remote.plan.fields:
            return Keyed(nodes[:0], self.sums[:, :0])
        about = None if self.origins is None else Centres(self.sums[0], self.origins)
        groups = in_windows(remote.loads(self.sizes[nodes], len(self.sums)), 1)
        passes = (remote.tallies(self.placed, about, nodes[some], by_bin=True) for some in groups)
        return Keyed.merge([run(tallies)[0].bins for tallies in passes])

    def partition(self, divisions: Divisions) -> list[tuple[Divisions, Callable[[], Frontier]]]:
        loads = divisions.children * self.remote.loads(self.sizes[divisions.nodes], len(self.sums))
        groups = in_windows(loads, 1) if loads.sum() > 2 else [slice(None)]
        parts = [(divisions.take(some), loads[some].sum()) for some in groups]
        return [(part[0], partial(self._children, *part)) for part in parts]

    def _children(self, divisions: Divisions, load: float) -> Frontier:
        remote, stand_ins, again = self.remote, divisions.fallbacks.surrogates, []
        splits = [
            divisions.splits.split(i, self.fit.job.features) for i in range(len(divisions.nodes))
        ]
        about = splits, self._nodes.searchsorted(divisions.nodes), divisions.features
        if stand_ins is not None or not all(map(self._keeps_bins, *about)):
            splits += stand_ins.splits.objects(self.fit.job.features) if stand_ins else []
            names = list(unique(concat(map(features_of, splits))))
            again = [remote.partitions.map(levels.values, remote.there, names=names)]
        placed = each(levels.divide, remote.shards, self.placed, remote.there, *again, by=divisions)
        return remote.frontier(self.fit, placed, divisions.bounds.item(-1), self.depth + 1, load)

    def _keeps_bins(self, split: Any, node: int, feature: int) -> bool:
        """Whether all of a node's rows that share a bin of the feature go the same way."""
        plan, (bounds, lacks, codes, _) = self.remote.plan, self._histograms
        if features_of(split) != (plan.fields[feature].feature.name,):
            return False
        column = node * len(plan.fields) + feature
        held = codes[bounds[column] : bounds[column + 1] - lacks[column]]
        floors, tops = (side[held] for side in plan.bins[feature])
        if type(split) is Threshold:
            cut = plan.fields[feature].cut(split.value)
            return not ((floors <= cut) & (cut < tops)).any()
        return type(split) is IsMissing or np.array_equal(floors, tops)

    def relabelled(self, fit: Fit, divisions: Divisions) -> NoReturn:
        raise rows_refused(self.fit.config.missing)


def rows_refused(*parts: object, instead: str = "") -> DataError:
    """The error for parts that read rows."""
    return DataError(
        f"{' and '.join(map(name_of, parts))} must read rows, but those of a Dask DataFrame stay "
        f"on the workers. {instead or 'Leave that out'}, or grow the tree on data.compute() or on "
        "a sample of it"
    )
