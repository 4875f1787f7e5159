"""Records, and how a tuple of them becomes what parts see."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import astuple, evolve, frozen
from toolz import groupby

from treelib_fp.api.growing import table_for
from treelib_fp.arrays import Floats, read_only
from treelib_fp.engine.fit import Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.protocols import (
    Candidate,
    Column,
    Config,
    OneHot,
    OpenNode,
    RowStatistic,
    Schema,
    Totals,
    Winner,
)
from treelib_fp.protocols.parts import bound
from treelib_fp.table.read import Reading
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.nodes import Leaf, Node, Tree
from treelib_fp.tree.routing import destinations, place
from treelib_fp.tree.splits import Fallback, Split
from treelib_fp.tree.values import Name, Path


class Record(NamedTuple):
    """A row's features, its target (a class's position, or numbers), weight and row number."""

    values: Mapping[Name, Any]
    target: Any
    weight: float
    row: int


Records: TypeAlias = tuple[Record, ...]


def weight(records: Records) -> float:
    return sum(record.weight for record in records)


def read(data: Any, target: Any, config: Config, reading: Reading) -> tuple["Problem", Records]:
    """Any data as records. The training is kept for the pruner alone."""
    table = table_for(data, target, config, reading)
    if config.search is not None or config.bins is not None:
        raise ValueError("the specification is of exact, greedy growth: leave out search and bins")
    training = TableTraining.of(table, config, Running())
    rows = training.site.rows
    cells = {name: list(map(f.value, table.cells(name))) for name, f in table.fields.items()}
    records = tuple(
        Record({name: cells[name][i] for name in cells}, rows.target[i], rows.weights.item(i), i)
        for i in range(rows.size)
    )
    return Problem(training.config, training.schema, training), records


def sent(
    records: Records, split: Split, fallback: Fallback, children: int, layout: Layout
) -> list[Records]:
    """The records of each child, with their weights shared out as the fallback says."""
    ways = [(each, dict(destinations(split, fallback, each.values, layout))) for each in records]
    return [
        tuple(each._replace(weight=each.weight * to[child]) for each, to in ways if child in to)
        for child in range(children)
    ]


@frozen
class Problem:
    """What stays the same throughout."""

    config: Config
    schema: Schema
    training: TableTraining

    def rows(self, records: Records) -> Rows:
        index = np.array([record.row for record in records], np.int32)
        weights = read_only(np.array([record.weight for record in records]))
        return Rows(self.training.site.rows.table, index, weights)

    def origin(self, records: Records) -> Any:
        """The middle one of a node's targets, if the statistic measures from one."""
        targets = np.sort([record.target for record in records], axis=0)
        return targets[len(targets) // 2] if self.config.statistic.centred else None

    def sums(self, records: Records, origin: Any) -> Floats:
        """The weight of some records, and then the sums of their numbers."""
        statistic, rows = self.config.statistic, self.rows(records)
        if isinstance(statistic, RowStatistic):
            return read_only(np.array([weight(records), *statistic.summary(rows)], float))
        target = np.array([record.target for record in records])
        numbers: Any = statistic.numbers(target if origin is None else target - origin, rows)
        if isinstance(numbers, OneHot):
            numbers = np.arange(numbers.width)[:, None] == numbers.slots
        sums = (np.array(numbers, float) * rows.weights).sum(axis=1)
        return read_only(np.array([weight(records), *sums]))

    def tally(self, records: Records, origin: Any) -> Any:
        sums = self.sums(records, origin)
        return self.config.statistic.tally(Totals(sums[0], sums[1:], origin))

    def leaf(self, records: Records) -> Leaf:
        statistic, origin = self.config.statistic, self.origin(records)
        sums = self.sums(records, origin)[:, None]
        totals = Totals(sums[0], sums[1:], None if origin is None else np.array(origin)[..., None])
        (value,), (stored,), (shares,) = statistic.answers(totals)
        impurity = float(self.config.impurity(self.tally(records, origin)))
        return Leaf(
            value, weight(records), impurity, stored, statistic.risks(totals).item(), shares
        )

    def node(self, records: Records, path: Path, state: Any) -> OpenNode:
        tally = self.tally(records, self.origin(records))
        figures = weight(records), float(self.config.impurity(tally))
        state = None if state is None else read_only(np.array(state, float))
        return OpenNode(path, tally, *figures, self.schema, state, lambda: self.rows(records))

    def states(self, node: OpenNode, split: Split, groups: Sequence[Records]) -> Sequence[Any]:
        if self.config.inherit is None:
            return [None] * len(groups)
        tallies = tuple(self.leaf(group).tally for group in groups)
        return self.config.inherit(node.state, split, tallies)

    def column(self, node: OpenNode, records: Records, feature: Feature) -> Column:
        by_value, origin = groupby(lambda r: r.values[feature.name], records), self.origin(records)
        in_order = feature.codes.__getitem__ if feature.levels else None
        distinct = sorted(by_value.keys() - {None}, key=in_order)
        plain = self.training.site.rows.table.fields[feature.name].levels is None
        values = read_only(np.fromiter(distinct, float if plain else object))
        sums = read_only(np.array([self.sums(by_value[value], origin) for value in distinct]).T)
        loaders = (lambda: (values, values)), (lambda: sums)
        return Column(feature, node, self.config.statistic, *loaders, origin)

    def candidate(
        self,
        node: OpenNode,
        records: Records,
        feature: Feature,
        split: Split,
        groups: Sequence[Records],
    ) -> Candidate:
        origin, placed = self.origin(records), tuple(chain(*groups))
        levels = {record.values[feature.name] for record in records} - {None}
        return Candidate(
            feature=feature.name,
            split=split,
            node=node,
            parent=self.tally(placed, origin),
            children=tuple(self.tally(group, origin) for group in groups),
            weights=read_only(np.array([weight(group) for group in groups])),
            missing_weight=0.0 if len(placed) == len(records) else node.weight - weight(placed),
            impurity=self.config.impurity,
            levels=0 if feature.ordered else len(levels),
        )

    def winner(self, candidate: Candidate, score: float, allowed: int) -> Winner:
        fields: Any = (*astuple(candidate, recurse=False), float(score), int(allowed))
        return Winner(*fields)

    def relabelled(
        self, records: Records, split: Split, config: Config
    ) -> tuple["Problem", Records]:
        """The problem of telling each record's child. One that has none weighs nothing."""
        schema = evolve(self.schema, classes=tuple(range(len(split.conditions))))
        children = [place(split, record.values, schema.layout) for record in records]
        return Problem(bound(config, schema), schema, self.training), tuple(
            record._replace(target=child or 0, weight=record.weight * (child is not None))
            for record, child in zip(records, children, strict=True)
        )

    def finished(self, root: Node) -> Tree:
        """A root as a tree, after the pruner and the last step of `inherit`."""
        return self.training.finished(self.training.tree(root))
