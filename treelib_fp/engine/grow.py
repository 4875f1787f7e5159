"""The driver: the five steps for one level of nodes after another."""

import heapq
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from attrs import define, field

from treelib_fp.arrays import Bools, Floats, Floats2, Ints
from treelib_fp.engine.choose import choose, considered
from treelib_fp.engine.fit import Fit, Progress
from treelib_fp.engine.flatten import flat_trees
from treelib_fp.engine.frontier import Frontier, Opened
from treelib_fp.engine.level import Divisions, Level, totals_of
from treelib_fp.errors import AMBIGUOUS_WEIGHTS, DataError
from treelib_fp.kernels import checkpoint, in_threads
from treelib_fp.protocols.choosing import Priority, priority
from treelib_fp.protocols.config import inherited
from treelib_fp.tree.flat import FlatTree, unstacked
from treelib_fp.tree.values import Path, at_least

MOST_KEPT = 2**28
"""The most numbers that the tallies of a fit's nodes may hold."""


class Top(NamedTuple):
    """Where a tree to grow hangs: its path and state, and the weight of the tree that it is in."""

    path: Path = ()
    state: Any = None
    whole: float | None = None


class Decided(NamedTuple):
    """A level's nodes that are to be divided."""

    level: Level
    opened: Opened
    divisions: Divisions


class Due(NamedTuple):
    """Divisions that are being carried out: `children()` partitions their rows and tallies them."""

    decided: Decided
    children: Callable[[], Frontier]


@define(eq=False)
class Growth:
    """The scratch state of growing a tree below each of some `tops`.

    `is_floor()` says whether a risk of 0 cannot be bettered. `futile` gives, from a root's risk,
    what the pruner will charge for each leaf; no node is split where that cannot pay.
    """

    fit: Fit
    tops: Sequence[Top]
    is_floor: Callable[[], bool]
    futile: Callable[[float], float] | None = None
    levels: list[Level] = field(factory=list)
    _limits: Floats2 | None = None  # each root's min_leaf and min_split as weights
    _prices: Floats | None = None
    _progress: Progress = Progress(0, 0)
    _lock: Any = field(factory=Lock)

    def trees(self, roots: Callable[[], Frontier]) -> list[FlatTree]:
        """Grow the trees."""
        frontier = roots()
        waiting = [(self.admit(frontier), frontier)]
        del frontier
        decided = self._decide(waiting)
        if (most := self.fit.config.max_leaves) is not None:
            return flat_trees(self.levels, self._best_first([decided] if decided else [], most))
        due = self.due(decided)
        del decided
        self._grow(due)
        return flat_trees(self.levels)

    def _grow(self, due: list[Due]) -> None:
        """Carry out divisions, and those that follow from them. Groups go to threads of their own."""
        while len(due) == 1:
            checkpoint()
            due = self.due(self._decide(self.carry_out(due)))
        groups = [[due.pop()] for _ in range(len(due))]
        in_threads(self._grow_apart, groups, self.fit.job.running.threads)

    def _grow_apart(self, due: list[Due]) -> None:
        while due:  # depth first, which bounds the memory
            checkpoint()
            due += self.due(self._decide(self.carry_out(due)))

    def due(self, decided: Decided | None) -> list[Due]:
        """Decided nodes in the groups that are grown apart."""
        if decided is None:
            return []
        level, opened, divisions = decided
        return [Due(Decided(level, opened, x), maker) for x, maker in opened.partition(divisions)]

    def carry_out(self, due: list[Due]) -> list[tuple[Level, Frontier]]:
        """Partition and tally for the last of some divisions, which is taken off the list.

        Work is handed on in lists, so that nothing holds a level's keys once its children have theirs.
        """
        (above, opened, divisions), children = due.pop()
        frontier = children()
        if self.fit.config.bins is not None and not frontier.sums[0].all():
            # A split was scored on bins, and cuts through one so that a child has no rows.
            filled = np.minimum.reduceat(frontier.sums[0], divisions.bounds[:-1]) > 0
            due += self.due(
                Decided(above, opened, divisions.take(filled)) if filled.any() else None
            )
            return self.carry_out(due) if filled.any() else []
        return [(self.admit(frontier, above, divisions), frontier)]

    def _decide(self, waiting: list[tuple[Level, Frontier]]) -> Decided | None:
        """Propose, score and choose for the nodes of a new level that the limits leave open."""
        if not waiting:
            return None
        level, frontier = waiting.pop()
        nodes, decided = self._open(level).nonzero()[0], None
        if len(nodes):
            opened = frontier.open(nodes)
            del frontier
            if (divisions := choose(considered(level, opened), opened)) is not None:
                decided = Decided(level, opened, divisions)
        level.close()
        return decided

    def admit(
        self, frontier: Frontier, above: Level | None = None, divisions: Divisions | None = None
    ) -> Level:
        """Record new nodes: the roots, or the children of some divisions."""
        fit, sums = self.fit, frontier.sums
        totals = totals_of(sums, frontier.origins)
        figures = fit.impurities(totals), fit.config.statistic.risks(totals), frontier.observations
        if above is None or divisions is None:
            paths, roots = [top.path for top in self.tops], np.arange(len(self.tops))
            level = Level(fit, paths, roots, sums, totals, *figures, frontier.rows_at)
            self._start(level)
        else:
            one_root = len(self.tops) == 1
            roots = (
                np.zeros(sums.shape[1], np.int64) if one_root else above.roots[divisions.parents]
            )
            line = frontier.rows_at, above, divisions, above.steps + 1, frontier.fell
            level = Level(fit, above.tops, roots, sums, totals, *figures, *line)
            self._hand_down(level, above, divisions)
        if self._limits is not None and fit.config.min_leaf:
            level.least = self._limits[0, roots]
        elif (
            level.shared is not None
        ):  # a child needs an observation, or slivers would be split off
            if np.isnan(level.observations[0]):
                raise DataError(AMBIGUOUS_WEIGHTS)
            level.least = level.shared * level.weights / level.observations
        self._record(level)
        return level

    def _start(self, level: Level) -> None:
        config = self.fit.config
        if config.min_leaf or config.min_split:
            wholes = (x.whole or own for x, own in zip(self.tops, level.weights, strict=True))
            self._limits = np.array(list(map(config.least_weights, wholes))).T
        if config.inherit is not None:
            states = [config.inherit.start if x.state is None else x.state for x in self.tops]
            level.states = np.array(states, float).T
        if self.futile is not None and config.max_leaves is None:
            prices = np.array([self.futile(risk) or 0.0 for risk in level.risks.tolist()])
            if prices.any():
                self._prices, level.savings = prices, level.risks

    def _hand_down(self, level: Level, above: Level, divisions: Divisions) -> None:
        if above.shared is not None:
            level.shared = above.shared[divisions.parents]
        if divisions.unplaced is not None:
            largest = np.maximum.reduceat(divisions.fallbacks.missing, divisions.bounds[:-1])
            if (shares := divisions.unplaced & (largest > 0) & (largest < 1)).any():
                shared = shares.repeat(divisions.children)
                level.shared = shared if level.shared is None else level.shared | shared
        if above.states is not None:
            level.states = _states(level, above, divisions)
        if above.savings is not None and self._prices is not None:
            # A node can save its own risk at most, and no more than its parent could after paying
            # for its siblings, each of which costs a leaf and then its risk or a second leaf.
            price = self._prices[level.roots]
            costs = price + np.minimum(level.risks, price)
            family = np.add.reduceat(costs, divisions.bounds[:-1]).repeat(divisions.children)
            level.savings = np.minimum(
                level.risks, above.savings[divisions.parents] - family + costs
            )

    def _record(self, level: Level) -> None:
        report = self.fit.job.running.progress
        with self._lock:
            self.levels.append(level)
            nodes, depth = self._progress
            nodes += len(level.roots)
            self._progress = Progress(nodes, max(depth, int(level.depths.max())) if report else 0)
            if report:
                report(self._progress)
        if nodes * len(level.sums) > MOST_KEPT:
            raise DataError(
                f"the tree has reached {nodes:,} nodes with {len(level.sums):,} numbers each, and "
                f"their product may be at most {MOST_KEPT:,}. Set max_leaves or min_leaf"
            )

    def _open(self, level: Level) -> Bools:
        """Which nodes may be split."""
        config = self.fit.config
        is_open: Bools = level.risks != 0
        if not config.statistic.never_negative and not is_open.all() and not self.is_floor():
            is_open[:] = True
        if level.savings is not None and self._prices is not None:
            is_open = ~at_least(self._prices[level.roots], level.savings)
        if level.least is not None:
            is_open &= at_least(level.weights, 2 * level.least)
        if self._limits is not None and config.min_split:
            is_open &= at_least(level.weights, self._limits[1, level.roots])
        if config.max_depth is not None:
            is_open &= level.depths < config.max_depth
        return is_open

    def _best_first(self, waiting: list[Decided], most_leaves: int) -> set[tuple[Level, int]]:
        """Divide only nodes that may fit in each root's budget of leaves; return those that do.

        A node's place in the queue is known once it is decided. So the nodes that fit by what is
        known are all divided together, though their children may later push some of them out.
        """
        queue: dict[tuple[Level, int], tuple[Priority, int]] = {}
        below: dict[tuple[Level, int], list[tuple[Level, int]]] = {}
        news = list(waiting)
        while True:
            for level, _, divisions in news:
                about = (
                    divisions.nodes.tolist(),
                    divisions.scores.tolist(),
                    divisions.children.tolist(),
                )
                for node, score, children in zip(*about, strict=True):
                    place = priority(level.weights.item(node), score, level.paths[node])
                    queue[level, node] = place, children
            roots = [(self.levels[0], root) for root in range(len(self.tops))]
            wanted = {key for root in roots for key in _fitting(root, queue, below, most_leaves)}
            news, left = [], []
            for level, opened, divisions in waiting:
                is_due = np.array([(level, node) in wanted for node in divisions.nodes.tolist()])
                due = self.due(
                    Decided(level, opened, divisions.take(is_due)) if is_due.any() else None
                )
                while due:
                    for child, _ in (made := self.carry_out(due)):
                        assert child.divisions is not None
                        for at, parent in enumerate(child.divisions.parents.tolist()):
                            below.setdefault((level, parent), []).append((child, at))
                    news += filter(None, [self._decide(made)])
                if not is_due.all():
                    left.append(Decided(level, opened, divisions.take(~is_due)))
            if not news:
                return wanted
            # One that is left out can be wanted later only if a wide split drops out.
            waiting = news + (left if any(queue[key][1] > 2 for key in wanted) else [])


def _fitting(
    root: Any, queue: dict[Any, tuple[Priority, int]], below: Any, leaves: int
) -> list[Any]:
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


def _states(level: Level, above: Level, divisions: Divisions) -> Floats2:
    """What `Config.inherit` hands down to the children of some divisions."""
    config, fields = level.fit.config, level.fit.job.fields
    assert config.inherit is not None and above.states is not None  # noqa: PT018
    tallies = unstacked(config.statistic.answers(level.totals).stacks().tallies)
    bounds: Ints = divisions.bounds
    states = [
        inherited(
            config.inherit,
            above.states[:, node],
            divisions.split(i, fields),
            tallies[bounds[i] : bounds[i + 1]],
        )
        for i, node in enumerate(divisions.nodes.tolist())
    ]
    return np.concatenate(states).T
