"""The driver: the five steps for one level of nodes after another."""

from collections.abc import Callable
from threading import Lock
from typing import Any, NamedTuple

from attrs import define, field

from treelib_fp.arrays import Bools
from treelib_fp.engine.budget import Queue
from treelib_fp.engine.choose import choose, considered
from treelib_fp.engine.fit import Fit, Progress
from treelib_fp.engine.flatten import flat_trees
from treelib_fp.engine.level import Divisions, Frontier, Level
from treelib_fp.engine.limits import Limits, are_large_enough
from treelib_fp.errors import DataError
from treelib_fp.kernels import checkpoint, in_threads
from treelib_fp.tree.flat import FlatTree

MOST_KEPT = 2**28
"""The most numbers that the tallies of a fit's nodes may hold."""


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

    def _best_first(self, roots: Level, most_leaves: int) -> Bools:
        """Divide only nodes that may fit in each root's budget of leaves; return those that do.

        A node's place in the queue is known once it is decided. So the nodes that fit by what is
        known are all divided together, though their children may later push some of them out.
        """
        queue, waiting, new = Queue(min(most_leaves, 2**62), len(roots)), [], [roots]
        while new:
            for level in new:
                queue.add(level)
                if level.chosen is not None:
                    waiting.append((level, level.frontier, level.chosen))
                level.close()
            wanted, due, left, new = queue.fitting(), [], [], []
            # One that is left out can be wanted later only if a wide split drops out.
            may_return = (queue.children[wanted] > 2).any()
            for level, frontier, chosen in waiting:
                if (fits := wanted[queue.starts[level] + chosen.nodes]).all():
                    due += _due(level, frontier, chosen)
                    continue
                due += _due(level, frontier, chosen.take(fits))
                left += [(level, frontier, chosen.take(~fits))] if may_return else []
            waiting = left
            while due:
                if (born := self.children(due)) is not None:
                    self.decide(born)
                    new.append(born)
        return wanted


def due_at(level: Level) -> list[Due]:
    """A decided level's divisions, in the groups that are grown apart. The level is closed."""
    due = [] if level.chosen is None else _due(level, level.frontier, level.chosen)
    level.close()
    return due


def _due(level: Level, frontier: Frontier, divisions: Divisions) -> list[Due]:
    groups = frontier.partition(divisions) if len(divisions.nodes) else []
    return [Due(level, frontier, *group) for group in groups]
