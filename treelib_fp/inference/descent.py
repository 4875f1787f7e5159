"""Where rows end in a tree. A node's id is its position in preorder."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import frozen

from treelib_fp.arrays import (
    Bools,
    Floats,
    Floats2,
    Index,
    Ints,
    OutFloats2,
    Strided2,
    bounds_of,
    ranges,
)
from treelib_fp.inference.circuit import Circuit, Question, add_surrogates
from treelib_fp.inference.wiring import Wiring
from treelib_fp.kernels import expect, kernel
from treelib_fp.table.table import Rows, Table
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.nodes import Branch, Node, preorder
from treelib_fp.tree.splits import Shares
from treelib_fp.tree.values import at_least

_BATCH = 2**18
"""About how many fractions of rows are on their way down at a time."""


class Landings(NamedTuple):
    """The share `shares[i]` of row `rows[i]` ends at the node `nodes[i]`."""

    rows: Ints
    nodes: Index
    shares: Floats


@frozen(eq=False)
class Descent:
    """A tree as a circuit.

    The exit `~i` is node `i`. Past the nodes come the forks, which share a row out: fork `f` sends
    `fork_shares[j]` of it to `fork_states[j]`, for `j` in `fork_bounds[f]:fork_bounds[f + 1]`.
    """

    nodes: tuple[Node, ...]
    wiring: Wiring
    fork_bounds: Ints
    fork_states: Index
    fork_shares: Floats

    def of(self, table: Table, index: Index | None = None, threads: int = 1) -> Ends:
        """Where these rows of a table end: all of them, by default."""
        index = np.arange(len(table), dtype=np.int32) if index is None else index
        circuit, matrix = self.wiring.to(table)
        expect(len(index) * (len(self.nodes).bit_length() - 1))
        states = np.zeros(len(index), np.int32)
        if self.wiring.questions:
            np.invert(circuit.run(table, matrix, index, states, threads), out=states)
        return Ends(self, table, index, circuit, matrix, threads, states)


def child_ids(nodes: Sequence[Node]) -> list[Sequence[int]]:
    """The ids of each node's children, for nodes in preorder."""
    children: list[Sequence[int]] = [()] * len(nodes)
    waiting: list[int] = []
    for at in reversed(range(len(nodes))):
        if count := len(nodes[at].children):
            children[at] = waiting[: -count - 1 : -1]
            del waiting[-count:]
        waiting.append(at)
    return children


def descent(root: Node, layout: Layout) -> Descent:
    """The way down from a node."""
    nodes = tuple(preorder(root))
    branches = {at: node for at, node in enumerate(nodes) if isinstance(node, Branch)}
    states = list(range(-1, -len(nodes) - 1, -1))
    for question, at in enumerate(branches):
        states[at] = question
    forks: list[list[tuple[int, float]]] = []

    def onward(at: int, children: list[int], shares: Shares | None) -> int:
        ways = [(children[i], share) for i, share in enumerate(shares or ()) if share > 0]
        if len(ways) < 2:
            return ways[0][0] if ways else ~at
        forks.append(ways)
        return ~(len(nodes) + len(forks) - 1)

    below = child_ids(nodes)
    questions: list[Question] = []
    for at, branch in branches.items():
        children, fallback = [states[child] for child in below[at]], branch.fallback
        missing = unseen = onward(at, children, fallback.missing)
        if fallback.unseen != fallback.missing:
            unseen = onward(at, children, fallback.unseen)
        questions.append((branch.split, children, missing, unseen))
    for question, branch in enumerate(branches.values()):
        if branch.fallback.surrogates:
            add_surrogates(questions, question, branch.fallback.surrogates)
    return Descent(
        nodes,
        Wiring(questions, layout),
        bounds_of(np.array([len(ways) for ways in forks], np.int64)),
        np.array([state for ways in forks for state, _ in ways], np.int32),
        np.array([share for ways in forks for _, share in ways], np.float64),
    )


@frozen(eq=False)
class Ends:
    """Rows that have gone down a tree: `exits` has each one's node, or the fork that it met."""

    descent: Descent
    table: Table
    index: Index
    circuit: Circuit
    matrix: Strided2
    threads: int
    exits: Index

    @cached_property
    def shared(self) -> Ints:
        """The positions of the rows that are shared out."""
        if not len(self.descent.fork_states):
            return np.empty(0, np.int64)
        return (self.exits >= len(self.descent.nodes)).nonzero()[0]

    def fractions(self) -> Iterator[Landings]:
        """Where the rows of `shared` end, in batches whose `rows` are positions in `shared`.

        A row's fractions come in the same order whatever other rows there are.
        """
        down, count = self.descent, len(self.descent.nodes)
        index = self.index[self.shared]
        work = [Landings(np.arange(len(index)), self.exits[self.shared], np.ones(len(index)))]
        while work:
            rows, exits, shares = batch = work.pop()
            starts = down.fork_bounds[exits - count]
            sizes = down.fork_bounds[exits - count + 1] - starts
            if sizes.sum() > _BATCH and rows[0] != rows[-1]:
                middle = rows.searchsorted((rows[0] + rows[-1]) // 2, "right")
                work += [_part(batch, slice(middle, None)), _part(batch, slice(middle))]
                continue
            ways, rows = ranges(starts, sizes), rows.repeat(sizes)
            states = down.fork_states[ways]
            self.circuit.run(self.table, self.matrix, index[rows], states, self.threads)
            batch = Landings(rows, ~states, shares.repeat(sizes) * down.fork_shares[ways])
            forked = batch.nodes >= count
            yield _part(batch, (~forked).nonzero()[0])
            if len(further := forked.nonzero()[0]):
                work.append(_part(batch, further))

    def landings(self) -> Landings:
        """Where every row ends: the whole rows first, and then the fractions."""
        whole = (self.exits < len(self.descent.nodes)).nonzero()[0]
        parts = [Landings(whole, self.exits[whole], np.ones(len(whole)))]
        if len(self.shared):
            parts += [part._replace(rows=self.shared[part.rows]) for part in self.fractions()]
        return Landings(*map(np.concatenate, zip(*parts, strict=True)))

    def averaged(self, values: Floats2) -> Floats2:
        """For each row of `shared`, the mean of its nodes' `values`, weighted by its shares."""
        totals = np.zeros((len(self.shared), values.shape[1]))
        for rows, nodes, shares in self.fractions():
            expect(len(rows) * values.shape[1])
            _add(rows, nodes, shares, values, totals)
        return totals

    def largest(self, among: Bools | None = None) -> Index:
        """For each row of `shared`, the node with its largest share: the first, on a tie.

        Given a mask of nodes, it is the largest of those, or -1 if the row reaches none.
        """
        most, none = np.zeros(len(self.shared)), len(self.descent.nodes)
        first = np.full(len(self.shared), none, np.int32)

        def fractions() -> Iterator[Landings]:
            for part in self.fractions():
                yield part if among is None else _part(part, among[part.nodes].nonzero()[0])

        for rows, _, shares in fractions():
            np.maximum.at(most, rows, shares)
        for rows, nodes, shares in fractions():
            tied = at_least(shares, most[rows])
            np.minimum.at(first, rows[tied], nodes[tied])
        return np.where(first == none, -1, first)


def _part(batch: Landings, which: Ints | slice) -> Landings:
    return Landings(batch.rows[which], batch.nodes[which], batch.shares[which])


@kernel
def _add(rows: Ints, nodes: Index, shares: Floats, values: Floats2, totals: OutFloats2) -> None:
    for entry in range(len(rows)):
        row, node, share = rows[entry], nodes[entry], shares[entry]
        for column in range(values.shape[1]):
            totals[row, column] += share * values[node, column]


def landings(root: Node, rows: Rows, *, threads: int = 1) -> Landings:
    """Where rows end below a node: positions in `rows`, preorder ids from `root`, and shares.

    A row that is shared out has several entries, whose shares add up to 1. Weights play no part.
    """
    table, index = rows.table, np.ascontiguousarray(rows.index)
    return descent(root, table.layout).of(table, index, threads).landings()
