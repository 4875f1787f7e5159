"""Where rows land in a flat tree: whole, or shared out among several nodes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from attrs import define

from treelib_fp.arrays import (
    Array,
    Floats,
    Floats2,
    Index,
    Ints,
    OutFloats2,
    Strided2,
    bounds_of,
    constant,
)
from treelib_fp.inference.router import Questions, Router
from treelib_fp.inference.routing_table import RoutingTable
from treelib_fp.inference.walks import descend, spread
from treelib_fp.kernels import expect, in_threads, kernel
from treelib_fp.table.table import Table
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import at_least

_ROOM = 2**17
"""About how many fractions of rows are held at a time, unless one row has more."""

_BLOCK = 2**14
"""How many rows a thread shares out at a time."""


class Landings(NamedTuple):
    """The share `shares[i]` of row `rows[i]` ends at the node `nodes[i]`."""

    rows: Index
    nodes: Index
    shares: Floats

    def take(self, which: Array | slice) -> Landings:
        """Some of them."""
        return Landings(self.rows[which], self.nodes[which], self.shares[which])


def _joined(parts: Iterable[Landings]) -> Landings:
    return Landings(*map(np.concatenate, zip(*parts, strict=True)))


class Forks(NamedTuple):
    """The ways that share a row out. Fork `f` is the exit `len(children) + f`, after the nodes.

    It sends `shares[j]` of a row to `states[j]`, for `j` in `bounds[f]:bounds[f + 1]`. `halves` has
    a row for each branch's question: 1, and then the shares of a missing value if the question is
    a bare threshold that shares it between its two sides, or else zeros.
    """

    children: Ints
    bounds: Ints
    states: Index
    shares: Floats
    halves: Floats2

    @property
    def nodes(self) -> int:
        return len(self.children)


_NO_SHARES = np.empty(0)
_NO_FORKS = Forks(
    np.empty(0, np.int64),
    np.zeros(1, np.int64),
    np.empty(0, np.int32),
    _NO_SHARES,
    np.empty((0, 3)),
)


class Routing(NamedTuple):
    """The way down a tree: rows begin in the state `start`, and the state `~e` is exit `e`."""

    router: Router
    start: Any
    forks: Forks
    layout: Layout

    @staticmethod
    def of(
        flat: FlatTree, layout: Layout, exits: Index | None = None, roots: Ints | None = None
    ) -> Routing:
        """A node's exit is its id, or its entry of `exits` in a tree that shares no row out.

        In trees that are joined, each of the rows to come starts from its own among the `roots`.
        """
        count, branches, has_unseen = len(flat), flat.branches, np.isnan(flat.splits.cuts)
        stops = ~(np.arange(count, dtype=np.int32) if exits is None else exits)
        states = stops.copy()
        states[branches] = np.arange(len(branches))
        onward, parts, fork, parents = [], [], count, flat.parents
        unseen = flat.unseen * has_unseen[parents] if has_unseen[branches].any() else _NO_SHARES
        for shares in flat.missing, unseen:
            taken = (shares[1:] > 0).nonzero()[0] + 1
            above, leads_to = parents.take(taken), stops.copy()
            leads_to[above] = states.take(taken)
            onward.append(leads_to)
            if np.count_nonzero(above[1:] == above[:-1]):
                sizes = np.bincount(above, minlength=count)
                forking, taken = (sizes > 1).nonzero()[0], taken[sizes[above] > 1]
                leads_to[forking] = ~np.arange(fork, fork := fork + len(forking))
                parts.append((sizes[forking], states[taken], shares[taken]))
        forks = _NO_FORKS._replace(children=constant(0, count, np.int64))
        if parts:
            sizes, targets, shares = map(np.concatenate, zip(*parts, strict=True))
            firsts = flat.bounds.take(branches)
            left, right = flat.missing.take([firsts, firsts + 1], mode="clip")
            is_bare = ~has_unseen & ~flat.has_surrogates & (flat.children == 2)
            halved = (left > 0) & (right > 0) & is_bare[branches]
            halves = np.stack([halved, left * halved, right * halved], axis=1)
            forks = Forks(flat.children.astype(np.int64), bounds_of(sizes), targets, shares, halves)
        start = states.item(0) if roots is None else states.take(roots)
        router = Router.of(flat.features, Questions.of(flat, states, *onward))
        return Routing(router, start, forks, layout)

    def ends(self, table: Table, index: Index, threads: int = 1) -> Ends:
        """Send some rows of a table down."""
        routing, matrix = self.router.on(table, self.layout)
        expect(len(index) * (self.forks.nodes.bit_length() - 1))
        states = np.full(len(index), self.start, np.int32)
        np.invert(routing.run(table, matrix, index, states, threads), out=states)
        return Ends(table, index, states, self.forks, routing, matrix, threads)

    def ends_of_block(self, table: Table, index: Index, arrangement: Hashable) -> Ends:
        """As `ends`, and quicker, for all the rows of a small table that is held by column."""
        routing, matrix = self.router.on(table, self.layout, arrangement)
        states = np.full(len(index), self.start, np.int32)
        if len(index) > 1 and self.start >= 0:
            descend(routing.cuts, routing.links, matrix.T, self.start, states)
        np.invert(routing.run(table, matrix, index, states), out=states)
        return Ends(table, index, states, self.forks, routing, matrix, 1)


@define(eq=False)
class Ends:
    """Rows that have gone down a tree: `exits` has each one's node, or the fork that it met.

    The methods that take `rows`, positions in `index`, are for rows that met a fork.
    """

    table: Table
    index: Index
    exits: Index
    forks: Forks
    routing: RoutingTable
    matrix: Strided2
    threads: int

    @property
    def shared(self) -> Ints:
        """The positions of the rows that are shared out."""
        return (self.exits >= self.forks.nodes).nonzero()[0]

    def given(self, answers: Array, if_shared: Callable[[Ints], Array]) -> Array:
        """Each row's node's entry of `answers`, or `if_shared(rows)` where rows are shared out."""
        result = answers.take(self.exits, axis=0, mode="clip")

        def fill(start: int) -> None:
            rows = (self.exits[start : start + _BLOCK] >= self.forks.nodes).nonzero()[0] + start
            if len(rows):
                result[rows] = if_shared(rows)

        if len(self.forks.states):
            threads = 1 if self.routing.routed else self.threads  # users' code stays in its thread
            in_threads(fill, range(0, len(result), _BLOCK), threads)
        return result

    def mean(self, values: Array) -> Array:
        """Each row's node's entry of `values`, or the mean of several by the row's shares."""

        def averaged(rows: Ints) -> Array:
            matrix = np.ascontiguousarray(values.reshape(len(values), -1))
            return self.averaged(rows, matrix).reshape(-1, *values.shape[1:])

        return self.given(values, averaged)

    def fractions(self, rows: Array) -> Iterator[Landings]:
        """Where rows land, in batches whose `rows` are positions among them.

        A row's fractions are in one batch, in the order of their nodes, so that a sum over them
        is rounded in one way whatever other rows there are.
        """
        index, count = self.index[rows], len(rows)
        whole = Landings(np.arange(count, dtype=np.int32), self.exits[rows], np.ones(count))
        if not self.routing.routed:
            yield from self._spread(whole, index)
            return
        size = 1 + 8 * _ROOM // self.forks.nodes
        for start in range(0, len(rows), size):
            yield self._resumed(whole.take(slice(start, start + size)), index)

    def _spread(self, forked: Landings, index: Index) -> Iterator[Landings]:
        """Fractions at forks, as fractions at nodes or at splits that route rows themselves."""
        nodes, (rows, exits, shares) = self.forks.nodes, forked
        arrays = *self.routing[:4], self.matrix, *self.forks
        places, room = index[rows], min(_ROOM, nodes * len(rows)) + 2 * nodes + 1
        expect(len(rows) * nodes.bit_length() * 4)
        while len(rows):
            done, entries, reached, parts = spread(*arrays, places, exits, shares, room)
            yield Landings(rows.take(entries), reached, parts)
            rows, exits, shares, places = rows[done:], exits[done:], shares[done:], places[done:]

    def _resumed(self, forked: Landings, index: Index) -> Landings:
        """Where fractions at forks land, in a tree that has splits which route rows themselves."""
        parts = []
        while len(forked.rows):
            rows, exits, shares = _joined(self._spread(forked, index))
            exits = ~self.routing.run(self.table, self.matrix, index[rows], ~exits)
            landed, reached = exits < self.forks.nodes, Landings(rows, exits, shares)
            parts.append(reached.take(landed))
            forked = reached.take(~landed)
        landings = _joined(parts)
        return landings.take(landings.nodes.argsort(kind="stable"))

    def landings(self) -> Landings:
        """Where every row lands: the whole rows first, and then the fractions."""
        whole = (self.exits < self.forks.nodes).nonzero()[0]
        parts = [Landings(whole.astype(np.int32), self.exits[whole], np.ones(len(whole)))]
        if len(shared := self.shared.astype(np.int32)):
            parts += [part._replace(rows=shared[part.rows]) for part in self.fractions(shared)]
        return _joined(parts)

    def averaged(self, rows: Ints, values: Floats2) -> Floats2:
        """For each row, the mean of its nodes' `values`, weighted by its shares."""
        totals = np.zeros((values.shape[1], len(rows)))
        for part in self.fractions(rows):
            expect(len(part.rows) * values.shape[1])
            _add(*part, values, totals)
        return totals.T

    def largest(self, rows: Ints, ranks: Ints) -> Ints:
        """For each row, the node with its largest share: on a tie, the one of the lowest rank.

        Nodes of rank -1 do not count, and a row that reaches no other gets -1.
        """
        count = self.forks.nodes
        most, best = np.zeros(len(rows)), np.full(len(rows), count * count)
        for batch in self.fractions(rows):
            part = batch.take(ranks[batch.nodes] >= 0)
            np.maximum.at(most, part.rows, part.shares)
            tied = part.take(at_least(part.shares, most[part.rows]))
            np.minimum.at(best, tied.rows, ranks[tied.nodes] * count + tied.nodes)
        return np.where(most > 0, best % count, -1)


@kernel
def _add(rows: Index, nodes: Index, shares: Floats, values: Floats2, totals: OutFloats2) -> None:
    """Add each share of its node's `values` to its row's column of `totals`."""
    for entry in range(len(rows)):
        row, node, share = np.uint32(rows[entry]), np.uint32(nodes[entry]), shares[entry]
        column = 0
        while column < values.shape[1]:
            at = np.uint32(column)
            totals[at, row] += share * values[node, at]
            column += 1
