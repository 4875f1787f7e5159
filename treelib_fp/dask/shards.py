"""The second pass: each partition as the bins of its cells, which stay on the workers."""

import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
from attrs import evolve, frozen
from dask.bag import Bag

from treelib_fp.arrays import (
    Array,
    Codes2,
    Floats,
    Index,
    Index2,
    Ints,
    OutFloats,
    OutInts,
    Strided,
    Strided2,
    constant,
    is_unit,
    read_only,
)
from treelib_fp.dask.passes import Sized, each, merged, run, shipped
from treelib_fp.dask.reading import Partition, Partitions
from treelib_fp.dask.sketches import joined, picked
from treelib_fp.dask.survey import Survey
from treelib_fp.engine.binning import LACKING, Bins, encoded
from treelib_fp.kernels import expect, kernel
from treelib_fp.protocols.binding import weights_for
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.table.columns import Column
from treelib_fp.table.encode import encode as conform
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.values import Name


class Binned(NamedTuple):
    """A column's `cells` and `codes`, the largest cell of each bin, and its least row or -1."""

    field: Field
    cells: Floats
    codes: Array
    tops: Floats
    least: Ints


@frozen(eq=False)
class Binner:
    """A feature, and the largest value of each of its bins if it is ordered."""

    feature: Feature
    edges: Sequence[Any]

    @property
    def size(self) -> int:
        """How many bins it has."""
        return len(self.edges if self.feature.ordered else self.feature.levels)

    @property
    def lacking(self) -> int:
        """The code of a missing cell, which follows all others."""
        return max(self.size, LACKING)

    def __call__(self, column: Column) -> Binned:
        feature, cells, levels = conform(self.feature, column)
        field, cells = Field(feature, 0, levels), np.ascontiguousarray(cells, float)
        cuts = list(map(field.cut, self.edges)) if feature.ordered else range(self.size)
        tops = np.array(cuts, float)
        bins = Bins(tops, tops)
        if self.size <= LACKING:
            codes: Array = encoded(cells[:, None], np.zeros(1, np.int64), [bins])[:, 0]
        else:
            codes = np.nan_to_num(bins.codes(cells), nan=self.lacking)
        codes, least = codes.astype(np.int32), np.full(self.lacking + 1, -1)
        _find_least(cells, codes, np.full(len(least), np.nan), least)
        return Binned(field, cells, codes, tops, least[: self.size])

    def floors(self, column: Column, binned: Binned) -> Column:
        """The least value in each bin of a column, as it was given; none for a category."""
        return picked(column, binned.least[(binned.least >= 0) & self.feature.ordered])


@kernel
def _find_least(cells: Floats, codes: Index, smallest: OutFloats, rows: OutInts) -> None:
    """Fill in the row of each code's smallest cell. `smallest` starts as NaN."""
    for row in range(len(cells)):
        code = np.uint32(codes[row])
        if not cells[row] >= smallest[code]:
            smallest[code], rows[code] = cells[row], row


@frozen(eq=False)
class Plan:
    """What a worker needs to encode a partition. `layout` has the declared columns too."""

    layout: Layout
    classes: tuple[Any, ...]
    statistic: Statistic
    binners: Sequence[Binner]
    weight: float

    @cached_property
    def sizes(self) -> Ints:
        """How many bins each feature has."""
        return np.array([binner.size for binner in self.binners], np.int64)

    @cached_property
    def narrow(self) -> Ints:
        """The features whose codes fit a byte."""
        return np.flatnonzero(self.sizes <= LACKING)

    @cached_property
    def wide(self) -> Ints:
        """The other features."""
        return np.flatnonzero(self.sizes > LACKING)

    @cached_property
    def slots(self) -> Ints:
        """Each feature's position among the narrow ones, or among the wide ones."""
        narrow = self.sizes <= LACKING
        return np.where(narrow, narrow.cumsum(), (~narrow).cumsum()) - 1


@frozen(eq=False)
class Findings(Sized):
    """The floors of each feature's bins in some rows, and two sums: of their weights, and of
    weight² / observations in units of the frame's weight.
    """

    floors: Sequence[Column]
    sums: Floats


@frozen(eq=False)
class Shard(Sized):
    """A partition's codes, as (rows, narrow features) and (wide features, rows).

    `matrix` and `fields` hold the declared columns. `weights` and `counts` are `None` where
    all are 1.
    """

    narrow: Codes2
    wide: Index2
    matrix: Strided2
    fields: Mapping[Name, Field]
    target: Array
    weights: Strided | None
    counts: Strided | None
    findings: Findings
    checksum: int = attrs.field(init=False)

    @checksum.default
    def _checksum(self) -> int:
        """Tells a shard from one that a lost worker's shuffle gave in another order."""
        arrays = self.narrow, self.wide, self.target, self.matrix.T
        return hash(tuple(zlib.crc32(np.ascontiguousarray(array).data) for array in arrays))

    def codes(self, plan: Plan, feature: int) -> Array:
        """One feature's codes."""
        codes = self.narrow.T if plan.sizes[feature] <= LACKING else self.wide
        return codes[plan.slots[feature]]  # type: ignore[no-any-return]

    def table(self, plan: Plan) -> Table:
        """The table that the statistic sees."""
        weights, counts = (or_unit(each, len(self.target)) for each in (self.weights, self.counts))
        labels = self.target, plan.classes, counts
        return Table(self.matrix, self.fields, plan.layout, weights, *labels)


def or_unit(weights: Strided | None, size: int) -> Strided:
    """Weights as the engine takes them. Stored as `constant`, they would be pickled in full."""
    return constant(1.0, size) if weights is None else weights


def encode(part: Partition, plan: Plan) -> Shard:
    """One partition as a shard."""
    size = len(part.weights)
    expect(size * len(plan.binners))
    table = part.labelled(plan.layout, plan.statistic.columns, plan.classes)
    weights = weights_for(plan.statistic, table.rows)
    narrow = np.empty((len(plan.narrow), size), np.uint8)
    wide, floors = np.empty((len(plan.wide), size), np.int32), []
    for binner, slot in zip(plan.binners, plan.slots.tolist(), strict=True):
        column = part.column(binner.feature.name)
        binned = binner(column)
        (narrow if binner.size <= LACKING else wide)[slot] = binned.codes
        floors.append(binner.floors(column, binned))
    counts = or_unit(table.counts, size)
    sums = np.array([weights.sum(), (weights / counts) @ (weights / plan.weight)])
    # Copies, since a view would keep the whole frame alive.
    kept = None if is_unit(weights) else np.array(weights)
    counted = kept if counts is weights else None if is_unit(counts) else np.array(counts)
    labels = np.array(table.target), kept, counted
    return Shard(narrow.T.copy(), wide, table.matrix, table.fields, *labels, Findings(floors, sums))


def findings_of(shard: Shard) -> Findings:
    return shard.findings


class Sharded(NamedTuple):
    """The table on the workers, and each feature's field and bins. `shipped` is the plan there."""

    partitions: Partitions
    shards: Bag
    plan: Plan
    shipped: Any
    fields: tuple[Field, ...]
    bins: Sequence[Bins]
    findings: Findings


def sharded(partitions: Partitions, survey: Survey, statistic: Statistic) -> Sharded:
    """Encode the partitions, and keep them on the workers."""
    schema = survey.schema
    columns = [survey.columns[name] for name in schema.layout.by_name]
    binners = [
        Binner(field.feature, list(map(field.value, tops)) if field.feature.ordered else ())
        for _, field, _, tops in columns
    ]
    everything = tuple(column.field.feature for column in survey.columns.values())
    layout = evolve(schema.layout, features=everything)
    plan = Plan(layout, schema.classes, statistic, binners, schema.weight)

    def merge_findings(parts: Sequence[Findings]) -> Findings:
        own = map(joined, zip(*(part.floors for part in parts), strict=True))
        floors = [one.floors(all_, one(all_)) for one, all_ in zip(binners, own, strict=True)]
        return Findings(floors, np.sum([part.sums for part in parts], axis=0))

    shards = partitions.map(encode, sent := shipped(plan))
    findings, shards = run(merged(merge_findings, each(findings_of, shards)), shards)
    fields, bins = [], []
    for binner, floors, column in zip(binners, findings.floors, columns, strict=True):
        field, cells, _, tops, least = binner(joined([floors, column.sketch.column]))
        fields.append(field)
        bins.append(Bins(read_only(cells[least] + 0.0), read_only(tops)))
    return Sharded(partitions, shards, plan, sent, tuple(fields), bins, findings)
