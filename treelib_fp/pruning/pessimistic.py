"""C4.5's pruning, which needs no held-out rows (Quinlan 1993, chapter 4)."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt
from numbers import Real
from statistics import NormalDist
from typing import Any

from attrs import define, field, frozen

from treelib_fp.errors import DataError
from treelib_fp.protocols.training import Site, Training
from treelib_fp.tree.folds import fold, leaves, with_children
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.values import at_least

NO_FEWER_ERRORS = 0.001
"""A subtree that saves at most this many training errors is collapsed."""

BENEFIT_OF_DOUBT = 0.1
"""A simpler subtree is preferred unless it is expected to make more errors than this more."""


def _with_root(tree: Tree, root: Node) -> Tree:
    return Tree(root, tree.layout, tree.classes, tree.costs)


def _require_classes(tree: Tree, pruner: object) -> None:
    if not tree.classes:
        raise DataError(
            f"{pruner!r} counts misclassified rows, and this tree has no classes. "
            "Prune it with cost_complexity() or cross_validated()"
        )


@frozen(repr=False)
class Collapse:
    """Make a leaf of every branch whose leaves misclassify no fewer training rows than it does."""

    def __call__(self, tree: Tree, training: Training | None = None) -> Tree:
        _require_classes(tree, self)

        def on_branch(branch: Branch, below: tuple[tuple[Node, float], ...]) -> tuple[Node, float]:
            children, risks = zip(*below, strict=True)
            futile = sum(risks) >= branch.risk - NO_FEWER_ERRORS * min(tree.root.weight, 1)
            return Leaf(*branch.figures) if futile else with_children(branch, children), sum(risks)

        return _with_root(tree, fold(tree, lambda leaf: (leaf, leaf.risk), on_branch)[0])

    def __repr__(self) -> str:
        return "collapse"


collapse = Collapse()


@define(eq=False)
class _Task:
    """A node to prune. `below` has its children's tasks, of which `pending` are not yet done."""

    node: Node
    site: Site | None
    parent: _Task | None = None
    below: Sequence[_Task] = ()
    pending: int = 0
    errors: float = 0.0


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
        _require_classes(tree, self)
        root = _Task(tree.root, training.site if self.raising else None)
        fresh, ready = [root], []
        while fresh or ready:
            ready += self._opened(fresh, training)
            fresh, ready = self._settled(ready, training)
        return _with_root(tree, root.node)

    def _opened(self, tasks: list[_Task], training: Training) -> list[_Task]:
        """Make tasks of all the nodes below these, and return the leaves'."""
        found = []
        while tasks:
            found += [task for task in tasks if not task.node.children]
            tasks = [task for task in tasks if task.node.children]
            for task, sites in zip(tasks, self._sites(tasks, training), strict=True):
                pairs = zip(task.node.children, sites, strict=True)
                task.below = [_Task(child, site, task) for child, site in pairs]
                task.pending = len(task.below)
            tasks = [each for task in tasks for each in task.below]
        return found

    def _sites(self, tasks: Sequence[Any], training: Training) -> Sequence[Sequence[Site | None]]:
        if not self.raising:
            return [[None] * len(task.node.children) for task in tasks]
        return training.divide([task.site for task in tasks], [task.node for task in tasks])

    def _settled(self, tasks: list[_Task], training: Training) -> tuple[list[_Task], list[_Task]]:
        """Prune nodes whose children are done. Returns those raised, and those now ready."""
        raised, ready = [], []
        for task, rival in zip(tasks, self._rivals(tasks, training), strict=True):
            node, as_leaf = task.node, self.errors(task.node.weight, task.node.risk)
            as_tree = sum(each.errors for each in task.below) if task.below else as_leaf
            as_rival = as_leaf if rival is None else self._errors_below(rival)
            if as_leaf <= min(as_tree, as_rival) + BENEFIT_OF_DOUBT:
                task.node, task.errors = Leaf(*node.figures) if task.below else node, as_leaf
            elif rival is not None and as_rival <= as_tree + BENEFIT_OF_DOUBT:
                task.node = rival
                raised.append(task)
                continue
            elif isinstance(node, Branch):
                children = tuple(each.node for each in task.below)
                task.node, task.errors = with_children(node, children), as_tree
            task.below, task.site = (), None
            if task.parent is not None:
                task.parent.pending -= 1
                if not task.parent.pending:
                    ready.append(task.parent)
        return raised, ready

    def _rivals(self, tasks: Sequence[_Task], training: Training) -> list[Node | None]:
        """Each node's heaviest child with all the node's rows, unless that child is a leaf."""
        rivals: list[Node | None] = [None] * len(tasks)
        tried = [
            (i, task.site, child)
            for i, task in enumerate(tasks)
            if task.site and task.below and (child := _last_heaviest(task.below)).children
        ]
        if tried:
            places, sites, children = zip(*tried, strict=True)
            for i, rival in zip(places, training.refit(sites, children), strict=True):
                rivals[i] = rival
        return rivals

    def _errors_below(self, node: Node) -> float:
        return sum(self.errors(leaf.weight, leaf.risk) for leaf in leaves(node))


_NORMAL = NormalDist()


def _last_heaviest(tasks: Sequence[_Task]) -> Node:
    most = max(task.node.weight for task in tasks)
    return next(task.node for task in reversed(tasks) if at_least(task.node.weight, most))
