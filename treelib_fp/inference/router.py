"""`Route` for many rows at once: the routes of branches as questions for the kernel."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array, Bools, Floats, Index, Index2, Ints, Strided2, sizes_of
from treelib_fp.inference.routing_table import Question, RoutingTable, finder, tabulated
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.conditions import Described, NoneOf, OneOf, Range
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.groupings import NO_CHILD, pairs_of
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.splits import Fallback, Multiway, Split, Subset, Threshold, features_of
from treelib_fp.tree.values import Name

MISSING = -1
"""In place of a child: the row lacks a value that the split reads."""

UNSEEN = -2
"""In place of a child: the split has no child for the row's value."""

_FIRST = -3
"""In `route`, the exit `_FIRST - answer` stands for `answer`: a child, `MISSING` or `UNSEEN`."""

_CHILDREN = range(_FIRST, -(2**30), -1)


def route(
    table: Table,
    index: Index,
    bounds: Ints,
    splits: Sequence[Split | None],
    fallbacks: Sequence[Fallback] | None = None,
    *,
    threads: int = 1,
) -> Index:
    """The child of each entry of `index`, of which `bounds[i]:bounds[i + 1]` are at node `i`.

    It is the one that `splits[i]` gives, or else the surrogates of `fallbacks[i]`, or else it is
    `MISSING` or `UNSEEN`. A node whose split is `None` gives `MISSING`.
    """
    questions: list[Question] = []
    starts, missing, unseen = [], _FIRST - MISSING, _FIRST - UNSEEN
    for node, split in enumerate(splits):
        starts.append(missing if split is None else len(questions))
        if split is not None:
            surrogates = () if fallbacks is None else fallbacks[node].surrogates
            questions.append((split, surrogates, _CHILDREN, missing, unseen))
    states = np.array(starts, np.int32).repeat(sizes_of(bounds))
    tabulated(questions, table.fields).run(table, table.matrix, index, states, threads)
    return np.subtract(_FIRST, states, out=states)


def one_step(flat: FlatTree, table: Table, layout: Layout) -> Callable[[Ints, Index, Ints], Index]:
    """`route` for the nodes of a flat tree, as a function of those, the `index` and their sizes."""
    order, count = asking_order(flat), len(flat)
    exits = (_FIRST - np.arange(count) + flat.bounds[flat.parents]).astype(np.int32)
    missing, unseen = (np.full(count, _FIRST - each, np.int32) for each in (MISSING, UNSEEN))
    routing, matrix = Router.of(flat, order, exits, missing, unseen).on(table, layout)
    starts, branches = missing.copy(), np.concatenate(order)
    starts[branches] = np.arange(len(branches))

    def children(nodes: Ints, index: Index, sizes: Ints) -> Index:
        states = routing.run(table, matrix, index, starts.take(nodes).repeat(sizes))
        return np.subtract(_FIRST, states, out=states)

    return children


def asking_order(flat: FlatTree) -> tuple[Ints, Ints]:
    """The branches in the order of their questions: the bare thresholds, and then the others."""
    bare = ~np.isnan(flat.splits.cuts) & ~flat.has_surrogates
    others = (~bare & (flat.children > 0)).nonzero()[0]
    if len(others):
        others = others[(~_are_listed(flat)[others]).argsort(kind="stable")]
    return bare.nonzero()[0], others


def _are_listed(flat: FlatTree) -> Bools:
    """Which branches need only their grouping to place a row."""
    return flat.splits.grouped & ~flat.has_surrogates


class Listings(NamedTuple):
    """The runs of levels that some questions have in a `RoutingTable`, as codes."""

    codes: Floats
    onward: Index

    @classmethod
    def of(
        cls, flat: FlatTree, nodes: Ints, states: Index, unseen: Index
    ) -> tuple["Listings", Ints]:
        """Those of branches that have a grouping, and the bounds of the runs."""
        pairs, bounds = pairs_of(flat.splits.others.take(nodes))
        (codes, children), owners = pairs.T, nodes.repeat(sizes_of(bounds))
        ways = states.take(flat.bounds.take(owners) + children)
        onward = np.where(children == NO_CHILD, unseen.take(owners), ways)
        return cls(np.where(codes < 0, np.nan, codes), onward), bounds

    def cells(self, links: Index2, recoded: Mapping[int, Floats]) -> tuple[Floats, Index]:
        """The runs' levels as a table's cells, and their states. `links` are theirs.

        `recoded` has the cell of each level of the features that the table codes otherwise.
        """
        if not recoded:
            return self
        cells, runs = self.codes.copy(), np.arange(len(links)).repeat(links[:, 2] - links[:, 1])
        for at, found in recoded.items():
            own = (links[runs, 0] == at) & ~np.isnan(cells)
            cells[own] = found[cells[own].astype(np.intp)]
        order = np.lexsort((cells, runs))
        return cells[order], self.onward[order]


_NO_LISTINGS = Listings(np.empty(0), np.empty(0, np.int32))


def arrangement_of(table: Table, layout: Layout) -> Hashable:
    """What is equal for tables whose cells mean the same, or `None` if it has codes of its own."""
    for name, each in table.fields.items():
        if each.levels is not None:
            feature = layout.by_name.get(name)
            if feature is None or not 0 < len(feature.levels) == len(each.levels):
                return None
    return frozenset([(name, each.position) for name, each in table.fields.items()])


@frozen(eq=False)
class Router:
    """A tree's questions, which can be put to any table that is read by its layout.

    First come the bare thresholds and the splits that have `listings`, as `cuts` and as `links`
    whose column is a position in `features`. Then come `questions`.
    A routing table is kept for each arrangement of columns met so far.
    """

    features: tuple[Feature, ...]
    names: tuple[Name, ...]
    cuts: Floats
    links: Index2
    listings: Listings
    questions: Sequence[Question]
    _tables: dict[Any, RoutingTable] = field(factory=dict, init=False)
    _sorted: dict[Name, Array] = field(factory=dict, init=False)

    @classmethod
    def of(
        cls, flat: FlatTree, order: tuple[Ints, Ints], states: Index, missing: Index, unseen: Index
    ) -> "Router":
        """The router in which the way to node `n` leads to `states[n]`, given `asking_order`.

        A row that no test of branch `n` can place gets the state `missing[n]` or `unseen[n]`.
        """
        bare, others = order
        lefts, links = flat.bounds[bare], np.empty((len(bare), 4), np.int32)
        links.T[:] = flat.splits.features[bare], states[lefts], states[lefts + 1], missing[bare]
        cuts, listings = flat.splits.cuts[bare], _NO_LISTINGS
        if len(others):
            listed, others = np.split(others, [np.count_nonzero(_are_listed(flat))])
            listings, runs = Listings.of(flat, listed, states, unseen)
            more = flat.splits.features[listed], runs[:-1], runs[1:], missing[listed]
            links = np.concatenate([links, np.transpose(more)], dtype=np.int32)
            cuts, links = np.append(cuts, flat.splits.cuts[listed]), np.ascontiguousarray(links)
        questions: list[Any] = [
            (
                flat.split(node),
                flat.surrogates[node] or (),
                states[flat.bounds[node] : flat.bounds[node + 1]].tolist(),
                missing.item(node),
                unseen.item(node),
            )
            for node in others.tolist()
        ]
        return cls(flat.features, flat.names, cuts, links, listings, questions)

    @cached_property
    def tested(self) -> tuple[Name, ...]:
        """The features that the questions read, in column order."""
        read = {name for split in self._splits() for name in features_of(split)}
        cut = np.bincount(self.links[:, 0], minlength=len(self.names)).tolist()
        return tuple(name for name, n in zip(self.names, cut, strict=True) if n or name in read)

    @cached_property
    def calls_back(self) -> bool:
        """Whether some split routes rows by its own code."""
        usual = Threshold, Subset, Multiway
        others = (split for split in self._splits() if type(split) not in usual)
        return any(isinstance(split.conditions[0], Described) for split in others)

    def on(
        self, table: Table, layout: Layout, arrangement: Hashable = None
    ) -> tuple[RoutingTable, Strided2]:
        """A routing table, and the table's matrix in its terms.

        Every table codes the levels of the tree's `layout` alike. Dates and huge integers are
        coded by their rank in their own table, so they are ranked anew among the values that the
        questions name, unless a new routing table is less work. The table's `arrangement_of`, if
        it has one, spares a look at each column.
        """
        if arrangement is not None:
            if arrangement not in self._tables:
                self._tables[arrangement] = self.on(table, layout)[0]
            return self._tables[arrangement], table.matrix
        fields, matrix = {name: table.fields[name] for name in self.tested}, table.matrix
        ranked = {
            name: each.levels
            for name, each in fields.items()
            if each.levels is not None and self._varies(layout.by_name[name], each.levels)
        }
        if ranked:
            work = len(self.questions) + max(len(self.cuts) // 20, 32)  # of a new routing table
            few = sum(map(len, ranked.values())) <= work
            if not few or not all(fields[name].feature.ordered for name in ranked):
                return self._tabulated(fields), matrix
            matrix = matrix.copy("K")
        for name, levels in ranked.items():
            theirs, ours = fields[name], self._ranked(name)
            values = theirs.decode(np.arange(len(levels)))
            ranks = (ours.searchsorted(values, "left") + ours.searchsorted(values, "right") - 1) / 2
            codes = np.nan_to_num(table.cells(name), nan=-1).astype(np.intp)
            matrix[:, theirs.position] = np.append(ranks, np.nan)[codes]
            fields[name] = Field(theirs.feature, theirs.position, ours)
        key = tuple([each.position for each in fields.values()]), tuple(ranked)
        if key not in self._tables:
            self._tables[key] = self._tabulated(fields)
        return self._tables[key], matrix

    def _tabulated(self, fields: Mapping[Name, Field]) -> RoutingTable:
        read = [(at, x, fields[x.name]) for at, x in enumerate(self.features) if x.name in fields]
        recoded = {
            at: np.fromiter(finder(theirs)(ours.levels), float)
            for at, ours, theirs in read
            if ours.levels and ours is not theirs.feature and ours != theirs.feature
        }
        cells, leads = self.listings.cells(self.links[np.isnan(self.cuts)], recoded)
        rest = tabulated(self.questions, fields, len(self.cuts), len(cells))
        levels, onward = np.append(cells, rest.levels), np.append(leads, rest.onward)
        cuts, links = np.append(self.cuts, rest.cuts), np.concatenate([self.links, rest.links])
        positions = [fields[name].position if name in fields else 0 for name in self.names]
        links[: len(self.cuts), 0] = np.array(positions, np.int32)[self.links[:, 0]]
        for at, _, theirs in read:
            if theirs.is_ranked:
                own = self._cutting(at)
                cuts[own] = theirs.from_cuts(cuts[own])
            elif at in recoded:
                cuts[self._cutting(at)] = list(map(theirs.cut, self._thresholds(at)))
        cuts = self.cuts if cuts.tobytes() == self.cuts.tobytes() else cuts  # usually kept once
        links = self.links if np.array_equal(links, self.links) else links
        return RoutingTable(cuts, links, levels, onward, rest.routed)

    def _cutting(self, at: int) -> Ints:
        """The bare thresholds on a feature."""
        return np.flatnonzero((self.links[:, 0] == at) & ~np.isnan(self.cuts))

    def _thresholds(self, at: int) -> Iterator[Any]:
        return map(self.features[at].threshold, self.cuts[self._cutting(at)].tolist())

    def _splits(self) -> Iterator[Split]:
        for split, surrogates, *_ in self.questions:
            yield from (split, *[each.split for each in surrogates])

    @cached_property
    def _named(self) -> Mapping[Name, set[Any]]:
        """The thresholds and levels that `questions` name for each feature."""
        named: dict[Name, set[Any]] = {name: set() for name in self.names}
        for condition in (each for split in self._splits() for each in split.conditions):
            if isinstance(condition, Range):
                named[condition.feature] |= {condition.above, condition.up_to} - {None}
            elif isinstance(condition, OneOf | NoneOf):
                named[condition.feature].update(condition.values)
        return named

    def _varies(self, feature: Feature, levels: Array) -> bool:
        """Whether a value that the questions name may have another code in another table."""
        if feature.kind not in ("category", "ordinal"):
            return True
        new = levels[len(feature.levels) :]
        return len(new) > 0 and not self._named[feature.name].isdisjoint(new)

    def _ranked(self, name: Name) -> Array:
        if name not in self._sorted:
            values = {*self._named[name], *self._thresholds(self.names.index(name))}
            self._sorted[name] = np.array(sorted(values), object)
        return self._sorted[name]
