"""The engine's `Frontier` and `Opened`, for nodes whose rows lie on the workers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
from attrs import frozen
from dask.bag import Bag
from toolz import concat, unique

from treelib_fp.arrays import Array, Floats, Floats2, Ints, bounds_of, ranges
from treelib_fp.dask import levels
from treelib_fp.dask.levels import Centres, Keyed, StandIn
from treelib_fp.dask.passes import each, merged, run, shipped
from treelib_fp.dask.shards import Sharded
from treelib_fp.engine.binning import Ends
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.dividing import Division
from treelib_fp.engine.fit import Fit, Level
from treelib_fp.engine.histograms import Histograms
from treelib_fp.engine.sums import snap
from treelib_fp.errors import DataError, name_of
from treelib_fp.tree.splits import IsMissing, Split, Threshold, features_of
from treelib_fp.tree.values import Name

MOST_BYTES = 2**26
"""Nodes are tallied in groups where one partition's message could otherwise be larger."""


class Remote(NamedTuple):
    """What stays the same while a tree grows. `stand_ins` is on the workers."""

    fit: Fit
    table: Sharded
    stand_ins: Any
    features: dict[Name, int]

    @classmethod
    def of(cls, fit: Fit, table: Sharded) -> "Remote":
        stand_ins = {}
        for f, (field, bins) in enumerate(zip(table.fields, table.bins, strict=True)):
            cells = np.full(table.plan.binners[f].lacking + 1, np.nan)
            cells[: len(bins.tops)] = bins.tops
            stand_ins[field.feature.name] = StandIn(f, field, cells)
        features = {name: stand_in.feature for name, stand_in in stand_ins.items()}
        return cls(fit, table, shipped(stand_ins), features)

    def loads(self, rows: Array, width: int) -> Floats:
        """The share of the budget that the bins of nodes with this many rows can take.

        Growth makes groups whose loads add up to 1.5, or to 1 and one node more.
        """
        sizes = self.table.plan.sizes
        bins = np.minimum(rows * len(sizes), (sizes + 1).sum())
        loads: Floats = 2 * 8 * (width + 1) * bins / MOST_BYTES
        return loads

    def tallies(self, placed: Bag, about: Any, nodes: Ints | None, by_bin: bool) -> Any:
        """The tallies of some nodes or of all, yet to be computed."""
        inputs = self.table.shards, placed, self.table.shipped, about
        found = each(levels.tally, *inputs, nodes=nodes, by_bin=by_bin)
        return merged(levels.merge_tallies, found)

    def frontier(self, placed: Bag, count: int, depth: int, load: float) -> "ShardFrontier":
        """Make the pass that places rows at some nodes. It tallies their bins too, if they fit."""
        table, config, about = self.table, self.fit.config, None
        if config.statistic.centred:
            centres = each(levels.centres, table.shards, placed, table.shipped)
            about = merged(levels.merge_centres, centres)
        may_split = config.max_depth is None or depth < config.max_depth
        by_bin = may_split and load <= 1.5 and bool(self.features)
        found, placed = run(self.tallies(placed, about, None, by_bin), placed)
        sums = np.zeros((len(found.nodes.sums), count))
        sums[:, found.nodes.keys] = found.nodes.sums
        return ShardFrontier(self, placed, depth, sums[:-1], sums[-1], found.origins, found.bins)

    def root(self, factor: float) -> "ShardFrontier":
        """The whole table as one node, with its weights multiplied."""
        return self.frontier(each(levels.root, self.table.shards, factor=factor), 1, 0, 0)


@frozen(eq=False)
class ShardFrontier:
    """Nodes at one depth, with `sizes` rows. `bins` has their tallies, if those were wanted."""

    remote: Remote
    placed: Bag
    depth: int
    sums: Floats2
    sizes: Floats
    origins: Array | None
    bins: Keyed | None
    rows_at: None = None

    @property
    def loads(self) -> Floats:
        return self.remote.loads(self.sizes, len(self.sums))

    def open(self, nodes: Ints) -> "OpenShards":
        plan = self.remote.table.plan
        features, span = len(plan.sizes), levels.span(plan)
        bins = self.bins or self._tallied(nodes)
        columns = (nodes[:, None] * features + np.arange(features)).ravel()
        begins, ends = bins.keys.searchsorted([columns * span, (columns + 1) * span])
        items, bounds = ranges(begins, ends - begins), bounds_of(ends - begins)
        codes, sums = bins.keys[items] % span, bins.sums.take(items, axis=1)
        for row in sums:
            snap(row, bounds)
        lacks = codes[bounds[1:] - 1] >= np.tile(plan.sizes, len(nodes))
        found = Histograms(bounds, lacks.astype(np.int64), codes, sums)
        return OpenShards(self.remote, self.placed, self.depth, self.sizes, nodes, found)

    def _tallied(self, nodes: Ints) -> Keyed:
        if not self.remote.features:
            return Keyed(nodes[:0], self.sums[:, :0])
        about = None if self.origins is None else Centres(self.sums[0], self.origins)
        bins: Keyed = run(self.remote.tallies(self.placed, about, nodes, by_bin=True))[0].bins
        return bins


@frozen(eq=False)
class OpenShards:
    """Open node `i` is node `nodes[i]` of a frontier, whose nodes have `sizes` rows."""

    remote: Remote
    placed: Bag
    depth: int
    sizes: Floats
    nodes: Ints
    histograms: Histograms

    def tasks(self, level: Level) -> list[Callable[[], Columns]]:
        bins = self.remote.table.bins
        features = np.arange(len(bins))
        return [partial(self.histograms.columns, level, features, Ends.of(bins))] if bins else []

    def divide(self, divisions: Sequence[Division | None]) -> ShardFrontier:
        remote, table = self.remote, self.remote.table
        by_node: list[Division | None] = [None] * len(self.sizes)
        for node, division in zip(self.nodes.tolist(), divisions, strict=True):
            by_node[node] = division
        inputs = table.shards, self.placed, table.shipped
        if all(self._keeps_bins(i, division) for i, division in enumerate(divisions) if division):
            placed = each(levels.divide, *inputs, remote.stand_ins, divisions=by_node)
        else:
            features = [remote.features[name] for name in _read_by(divisions)]
            values = table.partitions.map(levels.values, table.shipped, features=features)
            placed = each(levels.divide_by_values, *inputs, values, divisions=by_node)
        children = np.array([division.children if division else 0 for division in by_node])
        load = children @ remote.loads(self.sizes, len(self.histograms.sums))
        return remote.frontier(placed, int(children.sum()), self.depth + 1, load)

    def _keeps_bins(self, node: int, division: Division) -> bool:
        """Whether all of a node's rows that share a bin go the same way."""
        split, (bounds, lacks, codes, _) = division.split, self.histograms
        if len(names := features_of(split)) > 1 or division.fallback.surrogates:
            return False
        table, feature = self.remote.table, self.remote.features[names[0]]
        column = node * len(table.fields) + feature
        held = codes[bounds[column] : bounds[column + 1] - lacks[column]]
        floors, tops = (side[held] for side in table.bins[feature])
        if type(split) is Threshold:
            cut = table.fields[feature].cut(split.value)
            return not ((floors <= cut) & (cut < tops)).any()
        return type(split) is IsMissing or np.array_equal(floors, tops)

    def relabelled(self, fit: Fit, nodes: Ints, splits: Sequence[Split]) -> NoReturn:
        raise rows_refused(self.remote.fit.config.missing)


def _read_by(divisions: Sequence[Division | None]) -> list[Name]:
    splits: list[Split] = []
    for split, fallback, _ in filter(None, divisions):
        splits += split, *(surrogate.split for surrogate in fallback.surrogates)
    return list(unique(concat(map(features_of, splits))))


def rows_refused(*parts: object, instead: str = "") -> DataError:
    """The error for parts that read rows."""
    return DataError(
        f"{' and '.join(map(name_of, parts))} must read rows, but those of a Dask DataFrame stay "
        f"on the workers. {instead or 'Leave that out'}, or grow the tree on data.compute() or on "
        "a sample of it"
    )
