"""Records, and how a tuple of them becomes what parts see."""

from collections.abc import Mapping, Sequence
from functools import cached_property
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
    Totals,
    Winner,
)
from treelib_fp.protocols.parts import bound
from treelib_fp.table.read import Reading
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Leaf, Node, Tree
from treelib_fp.tree.routing import destinations, place
from treelib_fp.tree.splits import Fallback, Split, levels_named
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


def read(data: Any, target: Any, config: Config, reading: Reading) -> "Group":
    """Any data as the records at a root."""
    table = table_for(data, target, config, reading)
    if config.search is not None or config.bins is not None:
        raise ValueError("the specification is of exact, greedy growth: leave out search and bins")
    training = TableTraining.of(table, config, Running())
    rows, inherit = training.site.rows, training.config.inherit
    cells = {name: list(map(f.value, table.cells(name))) for name, f in table.fields.items()}
    records = tuple(
        Record({name: cells[name][i] for name in cells}, rows.target[i], rows.weights.item(i), i)
        for i in range(rows.size)
    )
    return Group(training, records, (), inherit and inherit.start)


@frozen(eq=False)
class Group:
    """The records at one place in a tree.

    The training gives the bound configuration, checks on what parts return, and the pruner's rows.
    Nothing is grown with it.
    """

    training: TableTraining
    records: Records
    path: Path = ()
    state: Any = None

    @property
    def config(self) -> Config:
        return self.training.config

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.training.schema.layout.features

    # Tallies

    def rows(self, records: Records) -> Rows:
        index = np.array([record.row for record in records], np.int32)
        weights = read_only(np.array([record.weight for record in records]))
        return Rows(self.training.site.rows.table, index, weights)

    @cached_property
    def origin(self) -> Any:
        """The target nearest to the mean, if the statistic measures from one."""
        if not self.config.statistic.centred:
            return None
        targets = np.array([record.target for record in self.records])
        mean = np.average(targets, axis=0, weights=[record.weight for record in self.records])
        return np.take_along_axis(targets, abs(targets - mean).argmin(axis=0)[None], axis=0)[0]

    def sums(self, records: Records) -> Floats:
        """The weight of some of the records, and then the sums of their numbers."""
        statistic, rows, origin = self.config.statistic, self.rows(records), self.origin
        if isinstance(statistic, RowStatistic):
            return read_only(np.array([weight(records), *statistic.summary(rows)], float))
        target = np.array([record.target for record in records])
        numbers: Any = statistic.numbers(target if origin is None else target - origin, rows)
        if isinstance(numbers, OneHot):
            numbers = np.identity(numbers.width)[numbers.slots].T
        sums = (np.array(numbers, float) * rows.weights).sum(axis=1)
        return read_only(np.array([weight(records), *sums]))

    def tally(self, records: Records) -> Any:
        sums = self.sums(records)
        return self.config.statistic.tally(Totals(sums[0], sums[1:], self.origin))

    @cached_property
    def leaf(self) -> Leaf:
        statistic, origin, sums = self.config.statistic, self.origin, self.sums(self.records)
        origins = None if origin is None else np.array(origin)[..., None]
        totals = Totals(sums[:1], sums[1:, None], origins)
        (value,), (stored,), (shares,) = statistic.answers(totals)
        risk = statistic.risks(totals).item()
        return Leaf(value, self.node.weight, self.node.impurity, stored, risk, shares)

    # What parts see

    @cached_property
    def node(self) -> OpenNode:
        tally, schema = self.tally(self.records), self.training.schema
        figures = weight(self.records), self.training.context.impurity.one(tally)
        state = None if self.state is None else read_only(np.array(self.state, float))
        return OpenNode(self.path, tally, *figures, schema, state, lambda: self.rows(self.records))

    def column(self, feature: Feature) -> Column:
        by_value = groupby(lambda record: record.values[feature.name], self.records)
        in_order = feature.codes.__getitem__ if feature.levels else None
        distinct = sorted(by_value.keys() - {None}, key=in_order)
        plain = self.training.site.rows.table.fields[feature.name].levels is None
        values = read_only(np.fromiter(distinct, float if plain else object))
        sums = read_only(np.array([self.sums(by_value[value]) for value in distinct]).T)
        loaders = (lambda: (values, values)), (lambda: sums)
        return Column(feature, self.node, self.config.statistic, *loaders, self.origin)

    def candidate(self, feature: Feature, split: Split, children: Sequence[Records]) -> Candidate:
        placed = tuple(chain(*children))
        rows = {record.row for record in placed}
        return Candidate(
            feature=feature.name,
            split=split,
            node=self.node,
            parent=self.tally(placed),
            children=tuple(map(self.tally, children)),
            weights=read_only(np.array([weight(child) for child in children])),
            missing_weight=float(sum(each.weight for each in self.records if each.row not in rows)),
            impurity=self.config.impurity,
            levels=levels_named(split),
        )

    def score(self, candidate: Candidate) -> float:
        return self.training.context.score.one(candidate)

    def winner(self, candidate: Candidate, score: float, allowed: Any) -> Winner:
        fields: Any = (*astuple(candidate, recurse=False), float(score), int(allowed))
        return Winner(*fields)

    # Sending records on

    def placed(self, split: Split) -> tuple[list[Records], Records]:
        """The records that a split gives to each child, and those that it cannot place."""
        layout = self.training.schema.layout
        by_child = groupby(lambda record: place(split, record.values, layout), self.records)
        children = [tuple(by_child.get(i, ())) for i in range(len(split.conditions))]
        return children, tuple(by_child.get(None, ()))

    def children(self, split: Split, fallback: Fallback, count: int) -> list["Group"]:
        """Each child's records, with their weights shared out as the fallback says."""
        layout, inherit = self.training.schema.layout, self.config.inherit
        ways = [(r, dict(destinations(split, fallback, r.values, layout))) for r in self.records]
        sent = [
            tuple(each._replace(weight=each.weight * to[i]) for each, to in ways if i in to)
            for i in range(count)
        ]
        groups = [Group(self.training, records, (*self.path, i)) for i, records in enumerate(sent)]
        if inherit is None:
            return groups
        states = inherit(self.node.state, split, tuple(group.leaf.tally for group in groups))
        return [evolve(group, state=state) for group, state in zip(groups, states, strict=True)]

    def relabelled(self, split: Split, config: Config) -> "Group":
        """The records with their child as their class. One that has none weighs nothing."""
        children, unplaced = self.placed(split)
        records = (
            *(each._replace(target=i) for i, child in enumerate(children) for each in child),
            *(each._replace(target=0, weight=0.0) for each in unplaced),
        )
        schema = evolve(self.training.schema, classes=tuple(range(len(children))))
        training = evolve(self.training, config=bound(config, schema), schema=schema)
        return Group(training, records, self.path)

    def finished(self, root: Node) -> Tree:
        """A root as a tree, after the pruner and the last step of `inherit`."""
        return self.training.finished(self.training.tree(root))
