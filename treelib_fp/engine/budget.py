"""Which splits fit in `max_leaves`, as far as the nodes that are decided can tell."""

from heapq import heappop, heappush

import numpy as np
from attrs import define, field

from treelib_fp.arrays import Bools, Floats, Ints, OutBools
from treelib_fp.engine.level import Level
from treelib_fp.kernels import kernel
from treelib_fp.protocols.choosing import saving
from treelib_fp.tree.flat import in_order


@define(eq=False)
class Queue:
    """The nodes of a fit as they wait to be split, where each root may have so many `leaves`.

    A node that is to be split has its saving and its children. Once it is, it has an eldest.
    """

    leaves: int
    roots: int
    starts: dict[Level, int] = field(factory=dict)
    savings: Floats = field(factory=lambda: np.empty(0))
    children: Ints = field(factory=lambda: np.empty(0, np.int64))
    eldest: Ints = field(factory=lambda: np.empty(0, np.int64))

    def add(self, level: Level) -> None:
        """Take in a level that has just been decided."""
        start = self.starts[level] = len(self.savings)
        room = np.zeros(len(level), np.int64)
        self.savings = np.concatenate([self.savings, room])
        self.children, self.eldest = (
            np.concatenate([x, room]) for x in (self.children, self.eldest)
        )
        if level.steps:
            parents = self.starts[level.above] + level.divisions.nodes
            self.eldest[parents] = start + level.divisions.bounds[:-1]
        if (chosen := level.chosen) is not None:
            self.savings[start + chosen.nodes] = saving(level.weights[chosen.nodes], chosen.scores)
            self.children[start + chosen.nodes] = chosen.children

    def fitting(self) -> Bools:
        """The splits that fit, taken by their saving, and on a tie breadth first."""
        order, _ = in_order(self.eldest, self.children * (self.eldest > 0), self.roots)
        fits, ranks = np.zeros(len(order), bool), np.empty_like(order)
        ranks[order] = np.arange(len(order))
        _spend(self.savings, ranks, self.children, self.eldest, self.roots, self.leaves, fits)
        return fits


@kernel
def _spend(
    savings: Floats,
    ranks: Ints,
    children: Ints,
    eldest: Ints,
    roots: int,
    most: int,
    fits: OutBools,
) -> None:
    for root in range(roots):
        waiting, leaves = [(0.0, 0, root)], 1
        while len(waiting) and leaves < most:
            node = heappop(waiting)[2]
            if 0 < children[node] <= most - leaves + 1:
                fits[node], leaves = True, leaves + children[node] - 1
                born = children[node] if eldest[node] else 0
                for child in range(eldest[node], eldest[node] + born):
                    heappush(waiting, (-savings[child], ranks[child], child))
