"""The nodes of a growing tree as flat records, which become frozen nodes once, at the end."""

import heapq
from collections.abc import Collection
from typing import Any

import numpy as np

from treelib_fp.arrays import Floats
from treelib_fp.engine.dividing import Division
from treelib_fp.engine.fit import Fit, Level
from treelib_fp.engine.placing import fallback_from
from treelib_fp.errors import DataError
from treelib_fp.protocols.choosing import Missing, Priority
from treelib_fp.protocols.statistic import Totals
from treelib_fp.tree.building import collector_idle
from treelib_fp.tree.nodes import Branch, Leaf, Node

MOST_KEPT = 2**28
"""The most numbers that the tallies of a tree may hold. Each takes some 50 bytes."""


def listed(answers):
    from treelib_fp.tree.flat import unstacked
    v, t, p = answers.stacks()
    v = unstacked(v)
    return v, unstacked(t), [None] * len(v) if p is None else unstacked(p)


class Ledger:
    """Nodes are numbered as they are added, so children come after their parent."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.size = 0
        self.batches: list[tuple[Any, ...]] = []
        self.divisions: dict[int, Division] = {}
        self.first_child: dict[int, int] = {}
        self.priorities: dict[int, Priority] = {}

    def add(self, level: Level, risks: Floats) -> int:
        """Record a batch of nodes, and return the number of the first."""
        self.batches.append((level.sums, level.origins, level.impurities, risks))
        self.size += len(level)
        if self.size * len(level.sums) > MOST_KEPT:
            raise DataError(
                f"the tree has reached {self.size:,} nodes with {len(level.sums):,} numbers each, "
                f"and their product may be at most {MOST_KEPT:,}. Set max_leaves or min_leaf"
            )
        return self.size - len(level)

    def best_first(self, roots: int, most_leaves: int) -> set[int]:
        """The branches that fit in each root's budget of leaves, taken in order of priority."""
        kept = set()
        for root in filter(self.priorities.__contains__, range(roots)):
            spare, waiting = most_leaves - 1, [(self.priorities[root], root)]
            while waiting and spare:
                _, node = heapq.heappop(waiting)
                children = self.divisions[node].children
                if children - 1 > spare:
                    continue
                spare -= children - 1
                kept.add(node)
                if (first := self.first_child.get(node)) is not None:
                    for child in filter(
                        self.priorities.__contains__, range(first, first + children)
                    ):
                        heapq.heappush(waiting, (self.priorities[child], child))
        return kept

    def built(self, roots: int, branches: Collection[int]) -> tuple[Node, ...]:
        """The trees, in which only these nodes are branches."""
        sums, origins, impurities, risks = (
            None if parts[0] is None else np.concatenate(parts, axis=-1)
            for parts in zip(*self.batches, strict=True)
        )
        assert sums is not None and impurities is not None and risks is not None  # noqa: PT018
        config, policy = self.fit.config, self.fit.config.missing
        settles = type(policy).settled is not Missing.settled
        with collector_idle():
            values, tallies, shares = listed(config.statistic.answers(Totals(sums[0], sums[1:], origins)))
            weights = sums[0].tolist()
            figures = zip(
                values,
                weights,
                (impurities + 0.0).tolist(),
                tallies,
                risks.tolist(),
                shares,
                strict=True,
            )
            nodes: list[Any] = list(figures)
            for node in reversed(range(self.size)):
                if node in branches:
                    split, fallback, children = self.divisions[node]
                    below = slice(first := self.first_child[node], first + children)
                    if settles:
                        given = fallback, tuple(weights[below])
                        fallback = fallback_from(policy, policy.settled, children, *given)
                    nodes[node] = Branch(split, nodes[below], fallback, *nodes[node])
                else:
                    nodes[node] = Leaf(*nodes[node])
        return tuple(nodes[:roots])
