"""Where rows land in a flat tree: whole, or shared out among several nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Array,
    Bools,
    Floats,
    Floats2,
    Index,
    Ints,
    OutFloats2,
    Strided2,
    bounds_of,
)
from treelib_fp.inference.router import Router, asking_order
from treelib_fp.inference.routing_table import RoutingTable
from treelib_fp.kernels import expect, in_threads, kernel
from treelib_fp.table.table import Table
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.values import at_least

_BATCH = 2**19
"""The most fractions of rows that are on their way down at a time, unless they are one row's."""

_BLOCK = 2**14
"""How many rows are shared out together: few enough for their cells to stay in the cache."""


class Landings(NamedTuple):
    """The share `shares[i]` of row `rows[i]` ends at the node `nodes[i]`."""

    rows: Index
    nodes: Index
    shares: Floats

    def take(self, which: Array | slice) -> Landings:
        """Some of them."""
        return Landings(self.rows[which], self.nodes[which], self.shares[which])


class Forks(NamedTuple):
    """The ways that share a row out. In a tree of `nodes` nodes, fork `f` is exit `nodes + f`.

    It sends `shares[j]` of a row to `states[j]`, for `j` in `bounds[f]:bounds[f + 1]`, which are
    at most `widest`.
    """

    nodes: int
    bounds: Ints
    states: Index
    shares: Floats
    widest: int


def routing_of(flat: FlatTree) -> tuple[Router, int, Forks]:
    """A tree's router, the state that rows start in, and its forks. The state `~e` is exit `e`."""
    count, branches = len(flat), np.concatenate(asking_order(flat))
    stops = ~np.arange(count, dtype=np.int32)
    states = stops.copy()
    states[branches] = np.arange(len(branches))
    onward, parts, exits = [], [], count
    for shares in flat.missing, flat.unseen:
        taken = shares[1:].nonzero()[0] + 1
        parents = flat.parents[taken]
        sizes = np.bincount(parents, minlength=count)
        forking, leads_to = (sizes > 1).nonzero()[0], stops.copy()
        leads_to[parents] = states[taken]
        leads_to[forking] = ~np.arange(exits, exits := exits + len(forking))
        taken = taken[sizes[parents] > 1]
        onward.append(leads_to)
        parts.append((sizes[forking], states[taken], shares[taken]))
    sizes, targets, shares = map(np.concatenate, zip(*parts, strict=True))
    forks = Forks(count, bounds_of(sizes), targets, shares, int(sizes.max(initial=0)))
    return Router.of(flat, states, *onward), states.item(0), forks


class Ends(NamedTuple):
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
        """Each row's node's entry of `answers`, or for rows that are shared out `if_shared(rows)`."""
        result = answers.take(self.exits, axis=0, mode="clip")

        def fill(start: int) -> None:
            rows = (self.exits[start : start + _BLOCK] >= self.forks.nodes).nonzero()[0] + start
            if len(rows):
                result[rows] = if_shared(rows)

        if self.forks.widest:
            threads = 1 if self.routing.routed else self.threads  # users' code stays in its thread
            in_threads(fill, range(0, len(result), _BLOCK), threads)
        return result

    def fractions(self, rows: Ints) -> Iterator[Landings]:
        """Where rows land, in batches whose `rows` are positions among them.

        Whatever other rows there are, a row's fractions come in one order: by the forks that they
        have passed, and then from left to right.
        """
        index, forks = self.index[rows], self.forks
        work = [
            Landings(np.arange(len(rows), dtype=np.int32), ~self.exits[rows], np.ones(len(rows)))
        ]
        while work and len(rows):
            batch = work.pop()
            if len(batch.rows) * forks.widest > _BATCH and batch.rows[0] != batch.rows[-1]:
                middle = batch.rows.searchsorted((batch.rows[0] + batch.rows[-1]) // 2, "right")
                work += [batch.take(slice(middle, None)), batch.take(slice(middle))]
                continue
            expect(len(batch.rows) * forks.widest)
            landed, going, table_rows = _forked(*batch, index, *forks)
            yield Landings(*landed)
            if len(table_rows):
                self.routing.run(self.table, self.matrix, table_rows, going[1])
                work.append(Landings(*going))

    def landings(self) -> Landings:
        """Where every row lands: the whole rows first, and then the fractions."""
        whole = (self.exits < self.forks.nodes).nonzero()[0]
        parts = [Landings(whole.astype(np.int32), self.exits[whole], np.ones(len(whole)))]
        if len(whole) < len(self.exits):
            shared = self.shared
            places = shared.astype(np.int32)
            parts += [part._replace(rows=places[part.rows]) for part in self.fractions(shared)]
        return Landings(*map(np.concatenate, zip(*parts, strict=True)))

    def averaged(self, rows: Ints, values: Floats2) -> Floats2:
        """For each row, the mean of its nodes' `values`, weighted by its shares."""
        totals = np.zeros((values.shape[1], len(rows)))
        for part in self.fractions(rows):
            expect(len(part.rows) * values.shape[1])
            _add(*part, values, totals)
        return totals.T

    def largest(self, rows: Ints, ranks: Ints, among: Bools | None = None) -> Ints:
        """For each row, the node with its largest share: on a tie, the one of the lowest rank.

        Given a mask of nodes, it is the largest of those, or -1 if the row reaches none.
        """
        count = self.forks.nodes
        most, best = np.zeros(len(rows)), np.full(len(rows), count * count)

        def fractions() -> Iterator[Landings]:
            for part in self.fractions(rows):
                yield part if among is None else part.take(among[part.nodes])

        for part in fractions():
            np.maximum.at(most, part.rows, part.shares)
        for part in fractions():
            tied = part.take(at_least(part.shares, most[part.rows]))
            np.minimum.at(best, tied.rows, ranks[tied.nodes] * count + tied.nodes)
        return np.where(most > 0, best % count, -1)


@kernel
def _forked(
    rows: Index,
    states: Index,
    shares: Floats,
    index: Index,
    nodes: int,
    bounds: Ints,
    targets: Index,
    parts: Floats,
    widest: int,
) -> tuple[tuple[Index, Index, Floats], tuple[Index, Index, Floats], Index]:
    # Fractions at exits become those that have landed, those that go on, and their table rows.
    size = len(rows)
    ended, at, amounts = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size)
    waiting, landed, forked = np.empty(size, np.int32), 0, 0
    for entry in range(size):  # without a jump, which would be mispredicted half the time
        node = ~int(states[entry])
        ended[landed], at[landed], amounts[landed] = rows[entry], node, shares[entry]
        waiting[forked] = entry
        landed += int(node < nodes)
        forked += int(node >= nodes)
    size, count = forked * widest, 0
    going, onward, left = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size)
    places = np.empty(size, np.int32)
    for turn in range(forked):
        entry = waiting[turn]
        row, fork, share = rows[entry], ~int(states[entry]) - nodes, shares[entry]
        way, stop = int(bounds[fork]), int(bounds[fork + 1])
        while way < stop:
            going[count], onward[count], left[count] = row, targets[way], share * parts[way]
            places[count] = index[row]
            count, way = count + 1, way + 1
    return (
        (ended[:landed], at[:landed], amounts[:landed]),
        (going[:count], onward[:count], left[:count]),
        places[:count],
    )


@kernel
def _add(rows: Index, nodes: Index, shares: Floats, values: Floats2, totals: OutFloats2) -> None:
    for column in range(values.shape[1]):
        for entry in range(len(rows)):
            row, node = np.uint32(rows[entry]), np.uint32(nodes[entry])
            totals[column, row] += shares[entry] * values[node, column]
