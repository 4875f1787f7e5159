"""C4.5's pruning, which needs no held-out rows (Quinlan 1993, chapter 4)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import filterfalse
from math import inf, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np
from attrs import define, evolve, field, frozen
from attrs.validators import le
from toolz import concat

from treelib_fp.errors import DataError
from treelib_fp.options import number_from
from treelib_fp.pruning.checks import require_own_rows
from treelib_fp.pruning.refitting import fitting_in_memory
from treelib_fp.pruning.training import Site, Training
from treelib_fp.pruning.weakest import kept
from treelib_fp.tree.folds import with_children
from treelib_fp.tree.nodes import Leaf, Node, Tree
from treelib_fp.tree.values import at_least

NO_FEWER_ERRORS = 0.001
"""A subtree that saves at most this many errors of one observation is collapsed."""

BENEFIT_OF_DOUBT = 0.1
"""A simpler subtree wins even if it is expected to make this many more errors."""


_NORMAL = NormalDist()


@frozen(repr=False)
class Collapse:
    """Make a leaf of every branch that saves no risk: for classes, no training errors."""

    def __call__(self, tree: Tree, training: Training | None = None) -> Tree:
        flat, risks = tree.flat, tree.flat.risks
        of_leaves = flat.summed_up(np.where(flat.children, 0.0, risks))
        return kept(tree, ~at_least(of_leaves, risks - NO_FEWER_ERRORS * _least_error(tree)))

    def __repr__(self) -> str:
        return "collapse"


collapse = Collapse()


def _least_error(tree: Tree) -> float:
    """What the cheapest error on one observation adds to the risk."""
    if not tree.classes:
        return 0.0
    weight, observations = tree.flat.weights.item(0), tree.flat.observations.item(0)
    cheapest = min(filter(None, concat(tree.costs or ())), default=1.0)
    return float(cheapest * (weight / observations if observations > 0 else 1.0))


@frozen
class pessimistic:
    """Replace a branch by a leaf, or by its heaviest child, if that should make no more errors.

    A leaf is expected to err at the upper limit of a binomial confidence interval, so a lower
    `confidence` prunes more. Raising a child reads the training rows; `raising=False` does not.

    >>> round(pessimistic().errors(weight=6, wrong=0), 3)
    1.238
    """

    confidence: float = field(default=0.25, validator=[number_from(0, above=True), le(0.5)])
    raising: bool = field(default=True, kw_only=True)

    @property
    def needs_rows(self) -> bool:
        return self.raising

    def errors(self, weight: float, wrong: float) -> float:
        """The errors to expect of a leaf that misclassifies `wrong` of its training `weight`."""
        if not weight:
            return 0.0
        if wrong < 1:
            if_pure: float = weight * (1 - self.confidence ** (1 / weight))
            return if_pure + wrong * (max(self.errors(weight, 1), 1) - if_pure)
        if wrong + 0.5 >= weight:
            return max(weight, wrong)
        z, rate = _NORMAL.inv_cdf(1 - self.confidence), (wrong + 0.5) / weight
        spread = z * sqrt(weight * rate * (1 - rate) + z * z / 4)
        return weight * (wrong + 0.5 + z * z / 2 + spread) / (weight + z * z)

    def __call__(self, tree: Tree, training: Training) -> Tree:
        if not tree.classes:
            raise DataError(
                f"{self!r} counts misclassified rows, and this tree has no classes. "
                "Prune it with cost_complexity() or cross_validated()"
            )
        if self.raising:
            require_own_rows(tree, training)
        return evolve(tree, root=_Pruning(self, tree, training).run(tree.root))


@define(eq=False)
class _Task:
    """A node to prune. `below` has its children's tasks, of which `pending` are not yet done."""

    node: Node
    site: Site | None
    parent: _Task | None = None
    below: Sequence[_Task] = ()
    pending: int = 0


class _Pruning:
    """The scratch state of pruning a tree, in rounds that each take all the nodes that are ready.

    `pruned` has the subtrees that are done, with their expected errors, by `id`. A raised subtree
    is pruned again, except for the parts of it that gained no rows and so are still found there.
    Tasks whose children's rows would take too much memory wait in `later` for the others.
    """

    def __init__(self, pruner: pessimistic, tree: Tree, training: Training) -> None:
        self.pruner, self.tree, self.training = pruner, tree, training
        self.pruned: dict[int, tuple[Node, float]] = {}
        self.later: list[list[_Task]] = []

    def run(self, root: Node) -> Node:
        top = _Task(root, self.training.site if self.pruner.raising else None)
        ready = self._opened([top])
        while ready or self.later:
            ready = ready or self._opened(self.later.pop())
            rivals, raised, parents = self._rivals(ready), [], []
            for task in ready:
                task.node, task.below = self._best_form(task, rivals.get(task)), ()
                if task.node is rivals.get(task):
                    raised.append(task)
                    continue
                task.site = None
                if task.parent is not None:
                    task.parent.pending -= 1
                    parents += [] if task.parent.pending else [task.parent]
            ready = parents + self._opened(raised)
        return top.node

    def _opened(self, tasks: list[_Task]) -> list[_Task]:
        """Make tasks of the nodes below these, and return those that have none to wait for."""
        ready: list[_Task] = []
        while tasks:
            ready += filter(self._is_done, tasks)
            branches = [task for task in tasks if not self._is_done(task)]
            deep = [task for task in branches if task.site and _has_deep_child(task.node)]
            now = fitting_in_memory([(task.site.rows.size, task.node) for task in deep])  # type: ignore[union-attr]
            if waiting := deep[now:]:
                self.later.append(waiting)
                branches = list(filterfalse(set(waiting).__contains__, branches))
            divided = dict(zip(deep, self._sites(deep[:now]), strict=False))
            for task in branches:
                sites = divided.get(task) or [None] * len(task.node.children)
                pairs = zip(task.node.children, sites, strict=True)
                task.below = [_Task(child, site, task) for child, site in pairs]
                task.pending = len(task.below)
            tasks = [each for task in branches for each in task.below]
        return ready

    def _is_done(self, task: _Task) -> bool:
        return not task.node.children or id(task.node) in self.pruned

    def _sites(self, tasks: Sequence[Any]) -> Sequence[Sequence[Site | None]]:
        return self.training.divide([task.site for task in tasks], [task.node for task in tasks])

    def _best_form(self, task: _Task, rival: Node | None) -> Node:
        """A node whose children are done: as a leaf, as its rival, or with those children."""
        if isinstance(task.node, Leaf) or not task.below:
            return task.node
        whole = with_children(task.node, tuple(each.node for each in task.below))
        as_tree = self._errors_below(whole)
        as_rival = inf if rival is None else self._errors_below(rival)
        if self._errors(whole) <= min(as_tree, as_rival) + BENEFIT_OF_DOUBT:
            return Leaf(*whole.figures)
        if rival is not None and as_rival <= as_tree + BENEFIT_OF_DOUBT:
            return rival
        self.pruned[id(whole)] = whole, as_tree
        return whole

    def _rivals(self, tasks: Sequence[_Task]) -> dict[_Task, Node]:
        """Each node's heaviest child with all the node's rows, unless that child is a leaf."""
        tried = [
            (task, task.site, child)
            for task in tasks
            if task.site and task.below and (child := _last_heaviest(task.below)).children
        ]
        if not tried:
            return {}
        owners, sites, children = zip(*tried, strict=True)
        return dict(zip(owners, self.training.refit(sites, children, supersets=True), strict=True))

    def _errors_below(self, root: Node) -> float:
        total, stack = 0.0, [root]
        while stack:
            node = stack.pop()
            if id(node) in self.pruned:
                total += self.pruned[id(node)][1]
            elif node.children:
                stack += node.children
            else:
                total += self._errors(node)
        return total

    def _errors(self, node: Node) -> float:
        """What to expect of a node as a leaf. Under costs, further errors cost its label's mean."""
        if (costs := self.tree.costs) is None:
            return self.pruner.errors(node.weight, node.risk)
        label = self.tree.classes.index(node.value)
        wrong = max(node.weight - node.tally[label], 0.0)
        price = sum(row[label] for row in costs) / max(len(costs) - 1, 1)
        return float(node.risk + price * (self.pruner.errors(node.weight, wrong) - wrong))


def _has_deep_child(node: Node) -> bool:
    """Whether some child has a branch that it might raise, and so needs its rows."""
    return any(below.children for child in node.children for below in child.children)


def _last_heaviest(tasks: Sequence[_Task]) -> Node:
    most = max(task.node.weight for task in tasks)
    return next(task.node for task in reversed(tasks) if at_least(task.node.weight, most))
