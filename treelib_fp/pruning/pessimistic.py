"""C4.5's pruning, which needs no held-out rows (Quinlan 1993, chapter 4)."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, sqrt
from numbers import Real
from statistics import NormalDist
from typing import Any

from attrs import define, evolve, field, frozen

from treelib_fp.errors import DataError
from treelib_fp.pruning.checks import require_own_rows
from treelib_fp.pruning.training import Site, Training
from treelib_fp.tree.folds import fold, with_children
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.values import at_least

NO_FEWER_ERRORS = 0.001
"""A subtree that saves at most this many training errors is collapsed; less if weights are tiny."""

BENEFIT_OF_DOUBT = 0.1
"""A simpler subtree wins even if it is expected to make this many more errors."""


_NORMAL = NormalDist()


@frozen(repr=False)
class Collapse:
    """Make a leaf of every branch that saves no risk: for classes, no training errors."""

    def __call__(self, tree: Tree, training: Training | None = None) -> Tree:
        slack = NO_FEWER_ERRORS * min(tree.root.weight, 1) if tree.classes else 0.0

        def on_branch(branch: Branch, below: tuple[tuple[Node, float], ...]) -> tuple[Node, float]:
            children, risks = zip(*below, strict=True)
            futile = at_least(sum(risks), branch.risk - slack)
            return Leaf(*branch.figures) if futile else with_children(branch, children), sum(risks)

        return evolve(tree, root=fold(tree, lambda leaf: (leaf, leaf.risk), on_branch)[0])

    def __repr__(self) -> str:
        return "collapse"


collapse = Collapse()


def _check_confidence(pruner: object, option: object, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) <= 0.5:
        raise ValueError(f"confidence must be a number above 0 and at most 0.5, got {value!r}")


@frozen
class pessimistic:
    """Replace a branch by a leaf, or by its heaviest child, if that should make no more errors.

    A leaf is expected to err at the upper limit of a binomial confidence interval, so a lower
    `confidence` prunes more. Raising a child reads the training rows; `raising=False` does not.

    >>> round(pessimistic().errors(weight=6, wrong=0), 3)
    1.238
    """

    confidence: float = field(default=0.25, validator=_check_confidence)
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
    """

    def __init__(self, pruner: pessimistic, tree: Tree, training: Training) -> None:
        self.pruner, self.tree, self.training = pruner, tree, training
        self.pruned: dict[int, tuple[Node, float]] = {}

    def run(self, root: Node) -> Node:
        top = _Task(root, self.training.site if self.pruner.raising else None)
        ready = self._opened([top])
        while ready:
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
            for task, sites in zip(branches, self._sites(branches), strict=True):
                pairs = zip(task.node.children, sites, strict=True)
                task.below = [_Task(child, site, task) for child, site in pairs]
                task.pending = len(task.below)
            tasks = [each for task in branches for each in task.below]
        return ready

    def _is_done(self, task: _Task) -> bool:
        return not task.node.children or id(task.node) in self.pruned

    def _sites(self, tasks: Sequence[Any]) -> Sequence[Sequence[Site | None]]:
        if not self.pruner.raising:
            return [[None] * len(task.node.children) for task in tasks]
        return self.training.divide([task.site for task in tasks], [task.node for task in tasks])

    def _best_form(self, task: _Task, rival: Node | None) -> Node:
        """A node whose children are done: as a leaf, as its rival, or with those children."""
        if isinstance(task.node, Leaf) or not task.below:
            return task.node
        kept = with_children(task.node, tuple(each.node for each in task.below))
        as_tree = self._errors_below(kept)
        as_rival = inf if rival is None else self._errors_below(rival)
        if self._errors(kept) <= min(as_tree, as_rival) + BENEFIT_OF_DOUBT:
            return Leaf(*kept.figures)
        if rival is not None and as_rival <= as_tree + BENEFIT_OF_DOUBT:
            return rival
        self.pruned[id(kept)] = kept, as_tree
        return kept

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


def _last_heaviest(tasks: Sequence[_Task]) -> Node:
    most = max(task.node.weight for task in tasks)
    return next(task.node for task in reversed(tasks) if at_least(task.node.weight, most))
