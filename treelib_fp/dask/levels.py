"""What a worker does at each level: send a shard's rows to the children, and tally those."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import (
    Array,
    Floats,
    Floats2,
    Index,
    Ints,
    Strided,
    Strided2,
    bounds_of,
    is_unit,
    ranges,
    sizes_of,
)
from treelib_fp.dask.passes import Sized
from treelib_fp.dask.reading import Partition
from treelib_fp.dask.shards import Plan, Shard, or_unit
from treelib_fp.engine import tally as tallying
from treelib_fp.engine.binning import LACKING
from treelib_fp.engine.fit import Job, Running
from treelib_fp.engine.histogram import histograms
from treelib_fp.engine.level import Divisions
from treelib_fp.engine.partition import partition, routed
from treelib_fp.engine.tally import centred
from treelib_fp.errors import DataError
from treelib_fp.kernels import expect
from treelib_fp.protocols.entries import Numbers
from treelib_fp.table.read import conformed
from treelib_fp.table.table import Field, Rows, Table
from treelib_fp.tree.values import Name

_CHANGED = (
    "a partition came with other rows, or in another order, when it was computed again. "
    "Write the frame to Parquet, and grow the tree on those files"
)


@frozen(eq=False)
class NodeRows(Sized):
    """The rows of the shard with this `checksum`, by node. `weights` is `None` where all are 1."""

    index: Index
    weights: Strided | None
    bounds: Ints
    checksum: int

    def at(self, table: Table, nodes: Ints | None = None) -> tuple[Rows, Ints, Ints]:
        """The rows of some nodes or all, their bounds, and the nodes, less those with no rows."""
        rows = Rows(table, self.index, or_unit(self.weights, len(self.index)))
        sizes = sizes_of(self.bounds)
        if nodes is None:
            nodes = np.flatnonzero(sizes)
        else:
            nodes = nodes[sizes[nodes] > 0]
            rows = rows.take(ranges(self.bounds[nodes], sizes[nodes]))
        return rows, bounds_of(sizes[nodes]), nodes


def root(shard: Shard) -> NodeRows:
    """All rows at one node."""
    size = len(shard.target)
    return NodeRows(
        np.arange(size, dtype=np.int32), shard.weights, np.array([0, size]), shard.checksum
    )


def has_negative_rows(shard: Shard, plan: Plan) -> bool:
    """See `Statistic.has_negative_rows`."""
    return plan.statistic.has_negative_rows(shard.table(plan).rows)


@frozen(eq=False)
class Reread(Sized):
    """Some features of a partition that was read again, and by position their codes."""

    matrix: Strided2
    fields: Mapping[Name, Field]
    codes: Mapping[int, Array]


def values(part: Partition, plan: Plan, names: Collection[Name]) -> Reread:
    """Read some features again."""
    expect(len(part.weights))
    read = [(f, name) for f, name in enumerate(plan.layout.by_name) if name in names]
    codes = {f: plan.binned(f, part.source.column(name))[1] for f, name in read}
    return Reread(*conformed(part.source, plan.layout, names), codes)


def divide(
    shard: Shard, placed: NodeRows, plan: Plan, *again: Reread | None, by: Divisions
) -> NodeRows:
    """The children. Unless each split keeps one feature's bins whole, it needs the values `again`.

    Otherwise a bin's top stands for its rows, and one column holds what each row is asked about.
    """
    expect(size := len(placed.index))
    fields, weights = {x.feature.name: x for x in plan.fields}, or_unit(placed.weights, size)
    if again:
        (read,) = again
        if not read or any(
            not np.array_equal(x, shard.codes(plan, f)) for f, x in read.codes.items()
        ):
            raise DataError(_CHANGED)
        fields |= read.fields
        rows = Rows(
            evolve(shard.table(plan), matrix=read.matrix, fields=fields), placed.index, weights
        )
    else:
        cells, bounds = np.zeros(size), placed.bounds.tolist()
        tops = [np.append(each.tops, np.nan) for each in plan.bins]
        for node, feature in zip(by.nodes.tolist(), by.features.tolist(), strict=True):
            own = slice(bounds[node], bounds[node + 1])
            cells[own] = tops[feature].take(
                shard.codes(plan, feature)[placed.index[own]], mode="clip"
            )
        rows = Table(cells[:, None], fields, plan.layout, weights).rows
    where = routed(Job(tuple(fields.values()), Running()), rows, placed.bounds, by)
    rows, source = partition(rows, placed.bounds, by, where)
    kept = None if is_unit(rows.weights) else rows.weights
    return NodeRows(placed.index.take(source), kept, where.bounds, placed.checksum)


@frozen(eq=False)
class Centres(Sized):
    """Each node's weight in some rows, and along the last axis one of its targets near the mean."""

    weights: Floats
    origins: Array


def centres(shard: Shard, placed: NodeRows, plan: Plan) -> Centres:
    """The centres of one shard."""
    rows, bounds, nodes = placed.at(shard.table(plan))
    expect(rows.size)
    weights = np.zeros(len(placed.bounds) - 1)
    origins = np.zeros((*shard.target.shape[1:], len(weights)))
    if len(nodes):
        weights[nodes] = np.add.reduceat(rows.weights, bounds[:-1])
        origins[..., nodes] = centred(rows.target, rows.weights, bounds)[1]
    return Centres(weights, origins)


def merge_centres(parts: Sequence[Centres]) -> Centres:
    """Each part's origin stands for its rows, and the one nearest to their mean stays."""
    weights = np.stack([part.weights for part in parts], axis=-1)
    candidates = np.stack([part.origins for part in parts], axis=-1)
    held, origins = weights > 0, np.zeros_like(parts[0].origins)
    nodes = np.flatnonzero(held.any(axis=1))
    bounds = bounds_of(held.sum(axis=1)[nodes])
    origins[..., nodes] = centred(candidates[..., held].T, weights[held], bounds)[1]
    return Centres(weights.sum(axis=1), origins)


@frozen(eq=False)
class Keyed(Sized):
    """Sums as (width, keys), for distinct keys in ascending order."""

    keys: Ints
    sums: Floats2

    @classmethod
    def of(cls, keys: Ints, numbers: Numbers) -> "Keyed":
        """Add up the entries that have the same key."""
        expect(len(keys))
        order = keys.argsort(kind="stable")  # which merges runs that are sorted already
        keys = keys[order]
        bounds = np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
        sums = numbers.totals(order.astype(np.int32), bounds[:-1], bounds[1:])
        return cls(keys[bounds[:-1]], sums)

    @classmethod
    def merge(cls, parts: Sequence["Keyed"]) -> "Keyed":
        """The sums of several. Where keys are dense they index an array, which spares a sort."""
        if len(parts) == 1:
            return parts[0]
        low, high = min(part.keys[0] for part in parts), max(part.keys[-1] for part in parts)
        if high - low > sum(len(part.keys) for part in parts):
            sums = np.concatenate([part.sums for part in parts], axis=1)
            return cls.of(np.concatenate([part.keys for part in parts]), Numbers.of(sums))
        held, sums = np.zeros(high + 1 - low, bool), np.zeros((len(parts[0].sums), high + 1 - low))
        for part in parts:
            held[places := part.keys - low] = True
            for total, addends in zip(sums, part.sums, strict=True):
                np.add.at(total, places, addends)
        return cls(np.flatnonzero(held) + low, sums.compress(held, axis=1))


@frozen(eq=False)
class ShardSums(Sized):
    """The sums of nodes, followed by their rows and observations, and the sums of their bins.

    The key of a bin is `(node * features + feature) * span(plan) + code`.
    """

    nodes: Keyed
    bins: Keyed | None
    origins: Array | None


def span(plan: Plan) -> int:
    """One more than any code."""
    return int(plan.sizes.max(initial=LACKING)) + 1


def tally(
    shard: Shard,
    placed: NodeRows,
    plan: Plan,
    about: Centres | None,
    *,
    nodes: Ints | None,
    by_bin: bool,
) -> ShardSums | None:
    """The tallies of some nodes, or of all, in one shard."""
    if placed.checksum != shard.checksum:
        raise DataError(_CHANGED)
    rows, bounds, nodes = placed.at(shard.table(plan), nodes)
    if not rows.size:
        return None
    expect(rows.size * (1 + len(plan.sizes)))
    sizes, target, origins = sizes_of(bounds), rows.target, about.origins if about else None
    if origins is not None:
        target = target - origins[..., nodes].repeat(sizes, axis=-1).T
    sums, _, _, numbers = tallying.tally(plan.statistic, target, rows, bounds, origins)
    assert isinstance(numbers, Numbers)
    totals = Keyed(nodes, np.vstack([sums, sizes, rows.observations(bounds, sums[0])]))
    bins = _by_bin(shard, plan, rows.index, bounds, nodes, numbers) if by_bin else None
    return ShardSums(totals, bins, origins)


def _by_bin(
    shard: Shard, plan: Plan, index: Index, bounds: Ints, nodes: Ints, numbers: Numbers
) -> Keyed:
    first_keys = (nodes[:, None] * len(plan.sizes) + np.arange(len(plan.sizes))) * span(plan)
    parts = []
    if len(plan.narrow):
        entries = index, bounds[:-1], bounds[1:]
        found = histograms(shard.narrow, 0, plan.sizes[plan.narrow], *entries, numbers)
        keys = first_keys[:, plan.narrow].ravel().repeat(sizes_of(found.bounds)) + found.codes
        parts.append(Keyed(keys, np.ascontiguousarray(found.sums)))
    for feature, codes in shard.wide.items():
        keys = first_keys[:, feature].repeat(sizes_of(bounds)) + codes[index]
        parts.append(Keyed.of(keys, numbers))
    return Keyed.merge(parts)


def merge_tallies(parts: Sequence[ShardSums]) -> ShardSums:
    """The tallies of several shards."""
    bins = [part.bins for part in parts if part.bins]
    nodes = Keyed.merge([part.nodes for part in parts])
    return ShardSums(nodes, Keyed.merge(bins) if bins else None, parts[0].origins)
