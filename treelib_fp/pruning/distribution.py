"""Sending rows down a flat tree a level at a time, with shares that follow the rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import define, field

from treelib_fp.arrays import (
    Bools,
    Floats,
    Index,
    Ints,
    bounds_of,
    in_windows,
    ranges,
    sizes_of,
)
from treelib_fp.inference.router import MISSING, UNSEEN, one_step
from treelib_fp.kernels import checkpoint, expect
from treelib_fp.pruning.sharing import shared_out
from treelib_fp.table.table import Field, Rows, Table
from treelib_fp.tree.branching import Fallbacks
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.splits import Multiway
from treelib_fp.tree.values import MARGIN

MOST_FRACTIONS = 2**22
"""About how many rows and fractions of rows are sent to the children of a batch of nodes."""

NEW = -1
"""In place of a node: the leaf that a `Multiway` gains for a level which newly arrives."""


class Tier(NamedTuple):
    """Some `nodes`, whose rows are within `bounds`. Those go on down from the `open` positions.

    A node is `covered` if its rows are sure to include all that it had. If it then weighs what it
    did, they are the same rows, and it `stays` as it is. `roots` has the position in the first
    tier that it comes from, and `ways` its shares at its parent. `families` bounds the siblings.
    """

    nodes: Ints
    rows: Rows
    bounds: Ints
    weights: Floats
    open: Ints
    covered: Bools
    stays: Bools
    roots: Ints
    parents: Ints
    families: Ints
    ways: Fallbacks

    @classmethod
    def first(cls, nodes: Ints, rows: Rows, bounds: Ints, opened: Ints, covered: bool) -> "Tier":
        """Where some rows begin."""
        every, zeros, none = np.arange(len(nodes)), np.zeros(len(nodes)), np.zeros(len(nodes), bool)
        above = 0 * nodes + NEW, every[:0], Fallbacks(zeros, zeros, none)
        return cls(nodes, rows, bounds, zeros, opened, none | covered, none, every, *above)


@define(eq=False)
class Distribution:
    """A flat tree on a table. Its arrays have an entry for each node, and a last one for `NEW`.

    Node `n` asks the question of the flat tree's node `sources[n]`, and has `children[n]` children
    from `eldest[n]` on, so a pruner may rearrange them. Only at `fresh` nodes do the shares follow
    the rows, and does a `Multiway` gain leaves. `widened` then has its split, and its children.
    """

    flat: FlatTree
    fresh: Bools
    sources: Ints
    eldest: Ints
    children: Ints
    weights: Floats
    _shares: tuple[Floats, ...]
    _routes: Sequence[Callable[[Ints, Index, Ints], Index]]  # by splits alone; with surrogates too
    _fan_outs: Ints  # the most children that one row goes to
    widened: dict[int, tuple[Multiway, list[int]]] = field(factory=dict)

    @classmethod
    def of(cls, flat: FlatTree, table: Table, fresh: Any) -> "Distribution":
        """One whose nodes are as in the flat tree."""
        size, asked = len(flat), (table, flat.features, flat.children, flat.splits)
        routes = [one_step(*asked)]
        if flat.surrogates:
            routes.append(one_step(*asked, flat.surrogates))
        is_partial = (flat.missing % 1 > 0) | (flat.unseen % 1 > 0)
        is_sharing = np.bincount(flat.parents[1:], is_partial[1:], size) > 0
        expect(len(table) * size.bit_length() * 3)
        return cls(
            flat,
            np.append(np.broadcast_to(fresh, size), True),
            np.append(np.arange(size), NEW),
            flat.bounds.copy(),
            np.append(flat.children, 0),
            np.append(flat.weights, np.nan),
            (np.append(flat.missing, 0.0), np.append(flat.unseen, 0.0)),
            routes,
            np.where(is_sharing, flat.children, 1),
        )

    def top(self, roots: Ints, rows: Rows, bounds: Ints) -> Tier:
        """Rows at some roots, from which they go all the way down."""
        return Tier.first(roots, rows, bounds, self.children[roots].nonzero()[0], covered=False)

    def descent(self, first: Tier) -> Iterator[Tier]:
        """All the tiers below one. Depth first, which bounds the memory."""
        due = [(first, run) for run in self.runs(first)]
        while due:
            yield (tier := self.below(*due.pop()))
            due += [(tier, run) for run in self.runs(tier)]

    def runs(self, tier: Tier) -> list[Ints]:
        """A tier's open positions, in runs whose children's rows fit in memory together."""
        loads = (sizes_of(tier.bounds) * self._fan_outs[self.sources[tier.nodes]])[tier.open]
        if loads.sum() <= MOST_FRACTIONS:
            return [tier.open] if len(tier.open) else []
        return [tier.open[some] for some in in_windows(loads, MOST_FRACTIONS)]

    def below(self, tier: Tier, which: Ints) -> Tier:
        """The children of the branches at some positions."""
        checkpoint()
        parents = tier.nodes.take(which)
        sources, counts = self.sources.take(parents), self.children.take(parents)
        asked = np.full(len(tier.nodes), NEW)  # the flat tree's last node is a leaf
        asked[which] = sources
        routes = [each(asked, tier.rows.index, sizes_of(tier.bounds)) for each in self._routes]
        nodes = ranges(self.eldest[parents], counts)
        if len(strays := (routes[0] == UNSEEN).nonzero()[0]):
            nodes = self._widen(tier, which, strays, routes, nodes, counts)
        families, is_fixed = bounds_of(counts), self.flat.learned[sources] | ~self.fresh[parents]
        ways = Fallbacks(self._shares[0].take(nodes), self._shares[1].take(nodes), is_fixed)
        plan = tier.rows, tier.bounds, which, families, ways
        rows, where, weights = shared_out(*plan, self.flat.has_surrogates.take(sources), routes)
        covered = (tier.covered.take(which) & (is_fixed | (where.fell == 0))).repeat(counts)
        stays = covered & (abs(weights - self.weights.take(nodes)) < MARGIN * weights)
        opened = (self.children.take(nodes) * ~stays).nonzero()[0]
        above = tier.roots.take(which).repeat(counts), parents.repeat(counts), families, ways
        return Tier(nodes, rows, where.bounds, weights, opened, covered, stays, *above)

    def _widen(
        self, tier: Tier, which: Ints, strays: Ints, routes: list[Index], nodes: Ints, counts: Ints
    ) -> Ints:
        """The children, with a leaf for each new level. `routes` and `counts` are put right."""
        rows, starts, done = tier.rows, bounds_of(counts).tolist(), 0
        parts: list[Any] = []
        firsts, lasts = (strays.searchsorted(tier.bounds[x]) for x in (which, which + 1))
        for i in ((lasts > firsts) & self.fresh[tier.nodes[which]]).nonzero()[0].tolist():
            node, entries = tier.nodes.item(at := which.item(i)), strays[firsts[i] : lasts[i]]
            if type(split := self.flat.split(self.sources.item(node))) is not Multiway:
                continue
            column, known = rows.table.fields[split.feature], len(split.values)
            cells = rows.table.matrix[rows.index[entries], column.position]
            new, old = sorted(set(cells.tolist())), nodes[starts[i] : starts[i + 1]].tolist()
            split, order = _with_levels(split, column, new)
            family = [old[x] if x < known else NEW for x in order] + old[known:]
            places = np.argsort(order)
            moved = np.array([*places[:known], *range(len(order), len(family)), UNSEEN, MISSING])
            for child in routes:
                own = child[tier.bounds[at] : tier.bounds[at + 1]]
                own[:] = moved[own]
                child[entries] = places[known + np.searchsorted(new, cells)]
            self.widened[node] = split, family
            parts += nodes[done : starts[i]], family
            counts[i], done = len(family), starts[i + 1]
        return np.concatenate([*parts, nodes[done:]])


def _with_levels(split: Multiway, column: Field, cells: list[float]) -> tuple[Multiway, list[int]]:
    """A split of its own levels and then those of some cells, and their order in it."""
    levels, feature = [*split.values, *map(column.value, cells)], column.feature
    keys = [feature.codes.get(each, np.inf) for each in levels] if feature.levels else levels
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return Multiway(split.feature, [levels[at] for at in order]), order
