"""The second pass: each partition as the bins of its cells, which stay on the workers."""

import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from attrs import evolve, frozen
from dask.bag import Bag

from treelib_fp.arrays import (
    Array,
    Codes2,
    Floats,
    Index,
    Ints,
    OutFloats,
    OutInts,
    Strided,
    constant,
    is_unit,
    read_only,
)
from treelib_fp.dask.passes import Sized, each, merged, run, shipped
from treelib_fp.dask.reading import Partition, Partitions
from treelib_fp.dask.sketches import joined, picked
from treelib_fp.dask.survey import Surveyed
from treelib_fp.engine.binning import LACKING, Bins, encoded
from treelib_fp.kernels import expect, kernel
from treelib_fp.protocols.binding import weights_for
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Schema
from treelib_fp.table.columns import RawColumn
from treelib_fp.table.encode import encode
from treelib_fp.table.labels import amounts_of, known_classes
from treelib_fp.table.read import conformed
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name


@frozen(eq=False)
class Plan:
    """What a worker knows of the whole table. `layout` has the declared columns after the features.

    `edges` has the largest value of each of a feature's bins, of which a category has one for each
    level. Once the shards are made, `bins` has them as cells of `fields`.
    """

    layout: Layout
    classes: tuple[Any, ...]
    statistic: Statistic
    weight: float
    edges: Sequence[Sequence[Any]]
    fields: tuple[Field, ...] = ()
    bins: Sequence[Bins] = ()

    @cached_property
    def sizes(self) -> Ints:
        """How many bins each feature has. A missing cell's code is that or `LACKING`, if larger."""
        return np.array(list(map(len, self.edges)), np.int64)

    @cached_property
    def narrow(self) -> Ints:
        """The features whose codes fit a byte."""
        return np.flatnonzero(self.sizes <= LACKING)

    def binned(self, feature: int, column: RawColumn) -> tuple[Field, Array, Bins, RawColumn]:
        """A feature's field, codes and bins in a column, and the least value in each of those.

        Cells mean something only beside their field, so those values are as they were given.
        """
        own, cells, levels = encode(self.layout.features[feature], column)
        field, cells = Field(own, 0, levels), np.ascontiguousarray(cells, float)
        edges, lacking = self.edges[feature], max(self.sizes[feature], LACKING)
        tops = np.array(list(map(field.cut, edges)) if own.ordered else edges, float)
        if lacking == LACKING:
            codes: Array = encoded(cells[:, None], np.zeros(1, np.int64), [Bins(tops, tops)])[:, 0]
        else:
            codes = np.nan_to_num(Bins(tops, tops).codes(cells), nan=lacking)
        codes, floors, rows = (
            codes.astype(np.int32),
            np.full(lacking + 1, np.nan),
            np.full(lacking + 1, -1),
        )
        _find_least(cells, codes, floors, rows)
        floors, rows = floors[: len(tops)] + 0.0 if own.ordered else tops, rows[: len(tops)]
        bins = Bins(read_only(floors), read_only(tops))
        return field, codes, bins, picked(column, rows[(rows >= 0) & own.ordered])


@kernel
def _find_least(cells: Floats, codes: Index, smallest: OutFloats, rows: OutInts) -> None:
    """Fill in each code's smallest cell, which starts as NaN, and its row."""
    for row in range(len(cells)):
        code = np.uint32(codes[row])
        if not cells[row] >= smallest[code]:
            smallest[code], rows[code] = cells[row], row


@frozen(eq=False)
class Findings(Sized):
    """The floors of each feature's bins in some rows, and two sums: of their weights, and of
    weight² / observations in units of the frame's weight.
    """

    floors: Sequence[RawColumn]
    sums: Floats


@frozen(eq=False)
class Shard(Sized):
    """A partition's codes: as (rows, features) for the plan's `narrow` ones, and `wide` by feature.

    `matrix` and `fields` hold the declared columns. `weights` and `counts` are `None` where
    all are 1.
    """

    narrow: Codes2
    wide: Mapping[int, Index]
    matrix: Array
    fields: Mapping[Name, Field]
    target: Array
    weights: Strided | None
    counts: Strided | None
    findings: Findings
    checksum: int = attrs.field(init=False)

    @checksum.default
    def _checksum(self) -> int:
        """Tells a shard from one that a lost worker's shuffle gave in another order."""
        arrays = self.narrow, *self.wide.values(), self.target, self.matrix.T
        return hash(tuple(zlib.crc32(np.ascontiguousarray(array).data) for array in arrays))

    def codes(self, plan: Plan, feature: int) -> Array:
        """One feature's codes."""
        if feature in self.wide:
            return self.wide[feature]
        return self.narrow[:, plan.narrow.searchsorted(feature)]

    def table(self, plan: Plan) -> Table:
        """The table that the statistic sees."""
        weights, counts = (or_unit(each, len(self.target)) for each in (self.weights, self.counts))
        labels = self.target, plan.classes, counts
        return Table(self.matrix, self.fields, plan.layout, weights, *labels)


def or_unit(weights: Strided | None, size: int) -> Strided:
    """Weights as the engine takes them. Stored as `constant`, they would be pickled in full."""
    return constant(1.0, size) if weights is None else weights


def shard(part: Partition, plan: Plan) -> Shard:
    """One partition as a shard."""
    _, source, targets, weights, counts = part
    expect(len(weights) * len(plan.edges))
    classes, declared = plan.classes, conformed(source, plan.layout, plan.statistic.columns)
    target = known_classes(targets[0], classes, False)[1] if classes else amounts_of(targets)
    table = Table(*declared, plan.layout, weights, target, classes, counts)
    weights = weights_for(plan.statistic, table.rows)
    narrow, wide, floors = np.empty((len(plan.narrow), len(weights)), np.uint8), {}, []
    for feature, size in enumerate(plan.sizes):
        _, codes, _, least = plan.binned(feature, source.column(plan.layout.features[feature].name))
        floors.append(least)
        if size > LACKING:
            wide[feature] = codes
        else:
            narrow[feature - len(wide)] = codes
    sums = np.array([weights.sum(), (weights / counts) @ (weights / plan.weight)])
    # Copies, since a view would keep the whole frame alive.
    kept = None if is_unit(weights) else np.array(weights)
    counted = kept if counts is weights else None if is_unit(counts) else np.array(counts)
    codes, found = narrow.T.copy(), Findings(floors, sums)
    return Shard(codes, wide, table.matrix, table.fields, np.array(target), kept, counted, found)


def findings(shard: Shard) -> Findings:
    return shard.findings


def merge_findings(parts: Sequence[Findings], plan: Plan) -> Findings:
    """The findings of several shards."""
    columns = map(joined, zip(*(part.floors for part in parts), strict=True))
    floors = [plan.binned(*each)[-1] for each in enumerate(columns)]
    return Findings(floors, np.sum([part.sums for part in parts], axis=0))


def sharded(
    data: Partitions, schema: Schema, columns: Mapping[Name, Surveyed], statistic: Statistic
) -> tuple[Bag, Plan, Schema]:
    """The shards, their whole plan, and the schema once the statistic has weighed the rows."""
    features = [columns[name] for name in schema.layout.by_name]
    edges = [
        list(map(field.value, tops)) if field.feature.ordered else range(len(tops))
        for _, field, _, tops in features
    ]
    layout = evolve(schema.layout, features=tuple(x.field.feature for x in columns.values()))
    plan = Plan(layout, schema.classes, statistic, schema.weight, edges)
    shards = data.map(shard, shipped(plan))
    found, shards = run(merged(merge_findings, each(findings, shards), plan=plan), shards)
    both = zip(found.floors, (each.sketch.column for each in features), strict=True)
    whole = [plan.binned(feature, joined(pair)) for feature, pair in enumerate(both)]
    plan = evolve(plan, fields=tuple(each[0] for each in whole), bins=[each[2] for each in whole])
    weight, squares = found.sums.tolist()
    unit = None if schema.observations is None else squares * (schema.weight / weight)
    return shards, plan, evolve(schema, row_weight=unit, trained_weight=weight)
