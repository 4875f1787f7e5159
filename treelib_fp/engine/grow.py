"""The driver: the five steps for one level of nodes after another."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from attrs import define, field

from treelib_fp.engine.choose import choose, considered
from treelib_fp.engine.fit import Fit, Progress
from treelib_fp.engine.flatten import flat_trees
from treelib_fp.engine.level import Divisions, Frontier, Level
from treelib_fp.engine.limits import Limits, are_large_enough
from treelib_fp.errors import DataError
from treelib_fp.kernels import checkpoint, in_threads
from treelib_fp.protocols.choosing import Priority, priority
from treelib_fp.tree.flat import FlatTree

MOST_KEPT = 2**28
"""The most numbers that the tallies of a fit's nodes may hold."""

Place = tuple[Level, int]
"""A node: its level, and its position there."""


class Due(NamedTuple):
    """Some divisions of a level. `children()` partitions their rows and tallies them."""

    level: Level
    frontier: Frontier
    divisions: Divisions
    children: Callable[[], Frontier]


@define(eq=False)
class Growth:
    """The levels of a fit, as they are grown."""

    fit: Fit
    limits: Limits
    levels: list[Level] = field(factory=list)
    _progress: Progress = Progress(0, 0)
    _lock: Any = field(factory=Lock)

    def trees(self, roots: Frontier) -> list[FlatTree]:
        """The tree of each root."""
        level = self.record(self.limits.first_level(self.fit, roots))
        del roots  # from here on a level's keys last only until its children have theirs
        self.decide(level)
        if self.fit.config.max_leaves is not None:
            return flat_trees(self.levels, self._best_first(level, self.fit.config.max_leaves))
        due = due_at(level)
        while len(due) == 1:
            self._step(due)
        apart = [[due.pop()] for _ in range(len(due))]
        in_threads(self._finish, apart, self.fit.job.running.threads)
        return flat_trees(self.levels)

    def _finish(self, due: list[Due]) -> None:
        while due:  # depth first, which bounds the memory
            self._step(due)

    def _step(self, due: list[Due]) -> None:
        """Put what follows from the last of some divisions in their place."""
        if (level := self.children(due)) is not None:
            self.decide(level)
            due += due_at(level)

    def children(self, due: list[Due]) -> Level | None:
        """Partition and tally: take off the last of some divisions, and make their level."""
        checkpoint()
        above, frontier, divisions, children = due.pop()
        below = children()
        if self.fit.config.bins is not None:  # then a split may cut through one, unlike its score
            kept = are_large_enough(above, divisions, below.sums[0])
            if not kept.all():
                due += _due(above, frontier, divisions.take(kept))
                return None
        return self.record(self.limits.next_level(above, divisions, below))

    def decide(self, level: Level) -> None:
        """Propose, score and choose, for the nodes that the limits leave open."""
        if len(nodes := self.limits.open(level)):
            level.chosen = choose(considered(level, nodes))

    def record(self, level: Level) -> Level:
        """Keep a new level, and report the progress."""
        report = self.fit.job.running.progress
        with self._lock:
            self.levels.append(level)
            nodes, depth = self._progress
            depth = max(depth, int(level.depths.max())) if report else 0
            self._progress = Progress(nodes := nodes + len(level), depth)
            if report:
                report(self._progress)
        if nodes * len(level.sums) > MOST_KEPT:
            raise DataError(
                f"the tree has reached {nodes:,} nodes with {len(level.sums):,} numbers each, and "
                f"their product may be at most {MOST_KEPT:,}. Set max_leaves or min_leaf"
            )
        return level

    def _best_first(self, roots: Level, most_leaves: int) -> set[Place]:
        """Divide only nodes that may fit in each root's budget of leaves; return those that do.

        A node's place in the queue is known once it is decided. So the nodes that fit by what is
        known are all divided together, though their children may later push some of them out.
        """
        queue: dict[Place, tuple[Priority, int]] = {}
        below: dict[Place, list[Place]] = {}
        waiting, new = [], [roots]
        while new:
            for level in new:
                queue.update(_queued(level))
                if level.chosen is not None:
                    waiting.append((level, level.frontier, level.chosen))
                level.close()
            tops = ((roots, root) for root in range(len(roots)))
            wanted = {node for top in tops for node in _fitting(top, queue, below, most_leaves)}
            due, left, new = [], [], []
            for level, frontier, chosen in waiting:
                fits = np.array([(level, node) in wanted for node in chosen.nodes.tolist()], bool)
                due += _due(level, frontier, chosen.take(fits))
                left += [] if fits.all() else [(level, frontier, chosen.take(~fits))]
            # One that is left out can be wanted later only if a wide split drops out.
            waiting = left if any(queue[node][1] > 2 for node in wanted) else []
            while due:
                if (born := self.children(due)) is not None:
                    self.decide(born)
                    new.append(born)
                    for child, parent in enumerate(born.divisions.parents.tolist()):
                        below.setdefault((born.above, parent), []).append((born, child))
        return wanted


def due_at(level: Level) -> list[Due]:
    """A decided level's divisions, in the groups that are grown apart. The level is closed."""
    due = [] if level.chosen is None else _due(level, level.frontier, level.chosen)
    level.close()
    return due


def _due(level: Level, frontier: Frontier, divisions: Divisions) -> list[Due]:
    groups = frontier.partition(divisions) if len(divisions.nodes) else []
    return [Due(level, frontier, *group) for group in groups]


def _queued(level: Level) -> Iterator[tuple[Place, tuple[Priority, int]]]:
    """Each node that is to be divided, with its place in the queue and how many children it has."""
    if (chosen := level.chosen) is not None:
        about = chosen.nodes.tolist(), chosen.scores.tolist(), chosen.children.tolist()
        for node, score, children in zip(*about, strict=True):
            place = priority(level.weights.item(node), score, level.paths[node])
            yield (level, node), (place, children)


def _fitting(
    root: Place, queue: dict[Place, Any], below: dict[Place, list[Place]], leaves: int
) -> Sequence[Place]:
    """The branches that fit in a budget of leaves, taken in order of priority."""
    kept, spare = [], leaves - 1
    waiting = [(queue[root], root)] if root in queue else []
    while waiting and spare:
        (_, children), node = heapq.heappop(waiting)
        if children - 1 <= spare:
            spare -= children - 1
            kept.append(node)
            for child in filter(queue.__contains__, below.get(node, ())):
                heapq.heappush(waiting, (queue[child], child))
    return kept
