"""`Route` for many rows at once: the routes of branches as questions for the kernel."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array, Floats, Index, Index2, Ints, Strided2, bounds_of, sizes_of
from treelib_fp.inference.routing_table import Question, RoutingTable, finder, tabulated
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.branching import FlatSplits, FlatSurrogates
from treelib_fp.tree.conditions import Described, NoneOf, OneOf, Range
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.groupings import NO_CHILD, pairs_of
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.splits import Multiway, Split, Subset, Threshold, features_of
from treelib_fp.tree.stacks import joined, taken
from treelib_fp.tree.values import Name

MISSING = -1
"""In place of a child: the row lacks a value that the split reads."""

UNSEEN = -2
"""In place of a child: the split has no child for the row's value."""

_FIRST = -3
"""After one step, the exit `_FIRST - answer` stands for a child, `MISSING` or `UNSEEN`."""


def route(
    table: Table, index: Index, bounds: Ints, splits: Sequence[Split], threads: int = 1
) -> Index:
    """The child of each entry of `index`, of which `bounds[i]:bounds[i + 1]` are at `splits[i]`.

    Where that has none for it, it is `MISSING` or `UNSEEN`.
    """
    exits = range(_FIRST, -(2**30), -1), _FIRST - MISSING, _FIRST - UNSEEN
    routing = tabulated([(split, *exits) for split in splits], table.fields)
    states = np.arange(len(splits), dtype=np.int32).repeat(sizes_of(bounds))
    return np.subtract(_FIRST, routing.run(table, table.matrix, index, states, threads), out=states)


def one_step(
    table: Table,
    features: tuple[Feature, ...],
    children: Ints,
    splits: FlatSplits,
    surrogates: FlatSurrogates | None = None,
) -> Callable[[Ints, Index, Ints], Index]:
    """`route` for nodes with so many children, as a function of some, the `index` and their sizes.

    A row that a split cannot place follows any surrogates. A leaf gives `MISSING`.
    """
    branches = (children > 0).nonzero()[0]
    ends = (np.full(len(branches), _FIRST - each, np.int32) for each in (MISSING, UNSEEN))
    exits = _FIRST - np.arange(children.max(), dtype=np.int32)
    asked = Questions(taken(splits, branches), exits, 0 * branches, *ends)
    asked = asked.then(surrogates and surrogates.take(branches))
    routing = Router.of(features, asked).tabulated(table.fields)
    starts = np.full(len(children), _FIRST - MISSING, np.int32)
    starts[branches] = np.arange(len(branches))

    def answers(nodes: Ints, index: Index, sizes: Ints) -> Index:
        states = routing.run(table, table.matrix, index, starts.take(nodes).repeat(sizes))
        return np.subtract(_FIRST, states, out=states)

    return answers


class Questions(NamedTuple):
    """Many a `Question`. Condition `c` of the `i`-th split leads to `states[firsts[i] + c]`."""

    splits: FlatSplits
    states: Index
    firsts: Ints
    missing: Index
    unseen: Index

    @classmethod
    def of(cls, flat: FlatTree, states: Index, missing: Index, unseen: Index) -> "Questions":
        """One for each branch in turn, where the way to node `n` leads to `states[n]`.

        A row that no test of branch `n` can place gets the state `missing[n]` or `unseen[n]`.
        """
        branches = flat.branches
        ways = flat.bounds.take(branches), missing.take(branches), unseen.take(branches)
        asked = cls(taken(flat.splits, branches), states, *ways)
        return asked.then(flat.surrogates and flat.surrogates.take(branches))

    def then(self, surrogates: FlatSurrogates | None) -> "Questions":
        """These, and further ones by which a row that they cannot place asks their surrogates.

        Those are asked in one chain after a missing value, and in another after an unseen one.
        """
        if surrogates is None:
            return self
        owners, children = surrogates.owners, surrogates.children.tolist()
        sizes = np.fromiter(map(len, children), np.int64, len(owners))
        led = np.fromiter(chain.from_iterable(children), np.int64)
        led += self.firsts[owners].repeat(sizes)
        firsts, count = len(self.states) + bounds_of(sizes), len(self.firsts)
        ways, chains = (self.missing.copy(), self.unseen.copy()), []
        has_unseen = np.isnan(self.splits.cuts[owners])
        for way, links in zip(ways, [np.arange(len(owners)), has_unseen.nonzero()[0]], strict=True):
            own, numbers = owners[links], np.arange(count, count := count + len(links))
            onward = np.where(own == np.append(own[1:], -1), numbers + 1, way[own]).astype(np.int32)
            way[own[::-1]] = numbers[::-1]  # backwards, so that the first is written last
            chains.append((taken(surrogates.splits, links), firsts[links], onward, onward))
        splits, *ways = joined([(self.splits, self.firsts, *ways), *chains])
        return Questions(splits, np.append(self.states, self.states[led]), *ways)


class Listings(NamedTuple):
    """The runs of levels that some questions have in a `RoutingTable`, as codes."""

    codes: Floats
    onward: Index

    @classmethod
    def of(cls, asked: Questions, which: Ints) -> tuple["Listings", Ints]:
        """Those of some questions that have a grouping, and the bounds of the runs."""
        pairs, bounds = pairs_of(asked.splits.others.take(which))
        (codes, children), owners = pairs.T, which.repeat(sizes_of(bounds))
        ways = asked.states.take(asked.firsts.take(owners) + children)
        onward = np.where(children == NO_CHILD, asked.unseen.take(owners), ways)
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

    Thresholds, and the splits that have `listings`, are `cuts` and `links` whose column is a
    position in `features`. The others have -1 there, and are among the `objects`.
    A routing table is kept for each arrangement of columns met so far.
    """

    features: tuple[Feature, ...]
    cuts: Floats
    links: Index2
    listings: Listings
    objects: Mapping[int, Question]
    _tables: dict[Any, RoutingTable] = field(factory=dict, init=False)
    _sorted: dict[Name, Array] = field(factory=dict, init=False)

    @classmethod
    def of(cls, features: tuple[Feature, ...], asked: Questions) -> "Router":
        """The router of some questions on these features."""
        splits, states, firsts, missing, unseen = asked
        links, listings = np.empty((len(firsts), 4), np.int32), _NO_LISTINGS
        sides = states.take(firsts), states.take(firsts + 1, mode="clip")
        links.T[:] = splits.features, *sides, missing
        if len(listed := splits.grouped.nonzero()[0]):
            listings, runs = Listings.of(asked, listed)
            links[listed, 1], links[listed, 2] = runs[:-1], runs[1:]
        onward: Any = states.data
        objects = {
            at: (splits.others[at], onward[firsts.item(at) :], missing.item(at), unseen.item(at))
            for at in (splits.features < 0).nonzero()[0].tolist()
        }
        return cls(features, splits.cuts, links, listings, objects)

    @cached_property
    def names(self) -> tuple[Name, ...]:
        """Those of the features."""
        return tuple([feature.name for feature in self.features])

    @cached_property
    def tested(self) -> tuple[Name, ...]:
        """The features that the questions read, in column order."""
        read = {name for split in self._splits() for name in features_of(split)}
        _, *cut = np.bincount(self.links[:, 0] + 1, minlength=len(self.names) + 1).tolist()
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

        Every table codes the levels of the tree's `layout` alike. Huge integers are coded by
        their rank in their own table, so they are ranked anew among the values that the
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
            work = len(self.objects) + max(len(self.cuts) // 20, 32)  # of a new routing table
            few = sum(map(len, ranked.values())) <= work
            if not few or not all(fields[name].feature.ordered for name in ranked):
                return self.tabulated(fields), matrix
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
            self._tables[key] = self.tabulated(fields)
        return self._tables[key], matrix

    def tabulated(self, fields: Mapping[Name, Field]) -> RoutingTable:
        """The routing table for a matrix with these fields."""
        read = [(at, x, fields[x.name]) for at, x in enumerate(self.features) if x.name in fields]
        recoded = {
            at: np.fromiter(finder(theirs)(ours.levels), float)
            for at, ours, theirs in read
            if ours.levels and ours is not theirs.feature and ours != theirs.feature
        }
        listed = self.links[np.isnan(self.cuts) & (self.links[:, 0] >= 0)]
        cells, leads = self.listings.cells(listed, recoded)
        rest = tabulated([*self.objects.values()], fields, len(self.cuts), len(cells))
        levels, onward = np.append(cells, rest.levels), np.append(leads, rest.onward)
        cuts, links = np.append(self.cuts, rest.cuts), np.concatenate([self.links, rest.links])
        positions = [fields[name].position if name in fields else 0 for name in self.names]
        links[: len(self.cuts), 0] = np.array(positions, np.int32)[self.links[:, 0]]
        if count := len(places := list(self.objects)):
            cuts[places], links[places] = rest.cuts[:count], rest.links[:count]
        for at, _, theirs in read:
            if theirs.is_ranked or at in recoded:
                cuts[self._cutting(at)] = list(map(theirs.cut, self._thresholds(at)))
        cuts = self.cuts if cuts.tobytes() == self.cuts.tobytes() else cuts  # usually kept once
        links = self.links if np.array_equal(links, self.links) else links
        return RoutingTable(cuts, links, levels, onward, rest.routed)

    def _cutting(self, at: int) -> Ints:
        """The thresholds on a feature."""
        return np.flatnonzero((self.links[:, 0] == at) & ~np.isnan(self.cuts))

    def _thresholds(self, at: int) -> Iterator[Any]:
        return map(self.features[at].threshold, self.cuts[self._cutting(at)].tolist())

    def _splits(self) -> Iterator[Split]:
        return (split for split, *_ in self.objects.values())

    @cached_property
    def _named(self) -> Mapping[Name, set[Any]]:
        """The thresholds and levels that the `objects` name for each feature."""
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
