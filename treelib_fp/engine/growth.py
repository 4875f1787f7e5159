"""Greedy growth: open a batch of nodes, decide, divide, and go on with their children."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Bools, Floats, Ints, read_only
from treelib_fp.engine.deciding import Decision, decide
from treelib_fp.engine.dividing import Division
from treelib_fp.engine.fit import Fit, Level, Progress
from treelib_fp.engine.frontier import Frontier, Opened
from treelib_fp.engine.ledger import Ledger, listed
from treelib_fp.protocols.choosing import priority
from treelib_fp.protocols.config import inherited
from treelib_fp.protocols.statistic import Totals
from treelib_fp.tree.building import collector_idle
from treelib_fp.tree.nodes import Node
from treelib_fp.tree.values import Path, at_least

MOST_WINNER_SUMS = 2**22
"""Nodes are opened in groups where their features' tallies would hold more numbers than this."""


def level_of(fit: Fit, frontier: Frontier, paths: Sequence[Path], states: Any) -> Level:
    """A frontier's nodes, with their impurities."""
    sums, origins = frontier.sums, frontier.origins
    states = None if fit.config.inherit is None else np.array(states, float).T
    return Level(fit, paths, sums, origins, fit.impurities(sums, origins), states, frontier.rows_at)


class _Waiting(NamedTuple):
    """Some nodes of a frontier that are yet to be opened; its first has the number `first`."""

    frontier: Frontier
    level: Level
    first: int
    nodes: Ints


class _Decided(NamedTuple):
    """Open nodes whose decisions are yet to be carried out, by their numbers."""

    opened: Opened
    level: Level
    decisions: dict[int, Decision]


class Growth:
    """The scratch state of growing one tree for each node of a frontier.

    `futile` is the risk that the pruner will charge for each leaf. No node is split where that
    cannot pay, whatever is found below it.
    """

    def __init__(self, fit: Fit, futile: float | None = None) -> None:
        self.fit, self.futile = fit, futile
        self.ledger = Ledger(fit)
        self.waiting: list[_Waiting] = []
        self.decided: list[_Decided] = []
        self.savings: list[float] = []

    def run(self, frontier: Frontier, paths: Sequence[Path], states: Any) -> tuple[Node, ...]:
        """Grow the trees. Groups of nodes are taken depth first, which bounds the memory."""
        self._admit(frontier, paths, states)
        del frontier
        return self._finish(len(paths))

    def carry(self, level: Level, opened: Opened, decisions: list[Decision]) -> tuple[Node, ...]:
        """Grow the trees whose roots have been decided already."""
        self.ledger.add(level, self.fit.config.statistic.risks(level.totals))
        self._record(opened, level, np.arange(len(level)), decisions)
        return self._finish(len(level))

    def _finish(self, roots: int) -> tuple[Node, ...]:
        ledger, most_leaves = self.ledger, self.fit.config.max_leaves
        while True:
            wanted = (
                ledger.divisions if most_leaves is None else ledger.best_first(roots, most_leaves)
            )
            self._carry_out(wanted)
            if not self.waiting:
                return ledger.built(roots, ledger.first_child.keys() & wanted)
            self._decide(self.waiting.pop())

    def _admit(
        self, frontier: Frontier, paths: Sequence[Path], states: Any, parents: Sequence[int] = ()
    ) -> int:
        """Record new nodes, queue those that the limits leave open, and number the first."""
        config, level = self.fit.config, level_of(self.fit, frontier, paths, states)
        risks = config.statistic.risks(level.totals)
        first = self.ledger.add(level, risks)
        is_open = risks != 0 if self.futile is None else self._may_pay(risks, parents, self.futile)
        if least := max(config.min_split or 0, 2 * (config.min_leaf or 0)):
            is_open &= at_least(level.sums[0], least)
        if config.max_depth is not None:
            is_open &= level.depths < config.max_depth
        if self.fit.running.progress:
            self.fit.running.progress(Progress(self.ledger.size, int(level.depths.max())))
        nodes = np.flatnonzero(is_open)
        if len(nodes):
            least_load = len(self.fit.fields) * len(level.sums) / MOST_WINNER_SUMS
            loads = np.maximum(frontier.loads[nodes], least_load).cumsum()
            groups = [nodes]
            if loads[-1] > 1.5:
                groups = np.split(nodes, np.flatnonzero(np.diff(np.ceil(loads))) + 1)
            self.waiting += [_Waiting(frontier, level, first, group) for group in groups]
        return first

    def _may_pay(self, risks: Floats, parents: Sequence[int], price: float) -> Bools:
        """Whether splitting each new node could save more than a leaf's price.

        It can save its own risk at most, and no more than its parent could after paying for its
        siblings, each of which costs a leaf and then its risk or a second leaf.
        """
        savings = risks
        if parents:
            costs = price + np.minimum(risks, price)
            family = np.unique(parents, return_inverse=True)[1]
            siblings = np.bincount(family, costs)[family] - costs
            savings = np.minimum(risks, [self.savings[parent] for parent in parents] - siblings)
        self.savings += savings.tolist()
        futile: Bools = at_least(price, savings)
        return ~futile

    def _decide(self, waiting: _Waiting) -> None:
        frontier, level, first, nodes = waiting
        del waiting
        opened = frontier.open(nodes)
        del frontier  # and with it the parents' sorted keys
        level = level.take(nodes)
        self._record(opened, level, nodes + first, decide(level, opened))

    @collector_idle()
    def _record(
        self, opened: Opened, level: Level, numbers: Ints, decisions: list[Decision]
    ) -> None:
        numbered = {numbers.item(each.node): each for each in decisions}
        for number, (node, division, score) in numbered.items():
            self.ledger.divisions[number] = division
            if self.fit.config.max_leaves is not None:
                about = level.sums.item(0, node), score, level.impurities.item(node)
                self.ledger.priorities[number] = priority(*about, level.paths[node])
        self.decided.append(_Decided(opened, level, numbered))

    @collector_idle()
    def _carry_out(self, wanted: Any) -> None:
        """Divide the wanted nodes. Others may be wanted later only if a wide split drops out."""
        for opened, level, decisions in self.decided:
            due = {number: decisions.pop(number) for number in list(decisions) if number in wanted}
            self._divide(opened, level, due)
        self.decided = [each for each in self.decided if each.decisions]
        if self.decided and all(self.ledger.divisions[node].children == 2 for node in wanted):
            self.decided = []

    def _divide(self, opened: Opened, level: Level, due: dict[int, Decision]) -> None:
        if not due:
            return
        divisions: list[Division | None] = [None] * len(level)
        for node, division, _ in due.values():
            divisions[node] = division
        children = opened.divide(divisions)
        parents = [number for number, each in due.items() for _ in range(each.division.children)]
        if not children.sums[0].all():  # a split that was scored on bins, and cuts through one
            barren = {parents[i] for i in np.flatnonzero(children.sums[0] == 0)}
            return self._divide(opened, level, {n: due[n] for n in due if n not in barren})
        paths = [
            (*level.paths[node], child)
            for node, division, _ in due.values()
            for child in range(division.children)
        ]
        first = self._admit(children, paths, self._states(level, due, children), parents)
        for number, decision in due.items():
            self.ledger.first_child[number] = first
            first += decision.division.children

    def _states(self, level: Level, due: dict[int, Decision], children: Frontier) -> list[Floats]:
        if level.states is None:
            return []
        totals = Totals(children.sums[0], children.sums[1:], children.origins)
        tallies = listed(self.fit.config.statistic.answers(totals))[1]
        states: list[Floats] = []
        for node, (split, _, count), _ in due.values():
            own = tuple(tallies[len(states) : len(states) + count])
            states += list(
                inherited(self.fit.config.inherit, read_only(level.states[:, node]), split, own)
            )
        return states
