"""C4.5's pruning, which needs no held-out rows (Quinlan 1993, chapter 4)."""

from collections.abc import Generator, Sequence
from functools import cached_property
from itertools import islice
from math import inf, sqrt
from numbers import Real
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from toolz import concat

from treelib_fp.errors import DataError
from treelib_fp.pruning.checks import require_own_rows
from treelib_fp.pruning.refitting import batches
from treelib_fp.pruning.training import Site, Training, one_tree
from treelib_fp.pruning.weakest import kept
from treelib_fp.tree.folds import with_children
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.values import at_least

NO_FEWER_ERRORS = 0.001
"""A subtree that saves at most this many errors of one observation is collapsed."""

BENEFIT_OF_DOUBT = 0.1
"""A simpler subtree wins even if it is expected to make this many more of the cheapest errors."""


_NORMAL = NormalDist()


@frozen(repr=False)
class Collapse:
    """Make a leaf of every branch that saves no risk: for classes, no training errors."""

    def __call__(self, tree: Tree, training: Training | None = None) -> Tree:
        flat, risks = one_tree(tree).flat, tree.flat.risks
        of_leaves = flat.summed_up(np.where(flat.children, 0.0, risks))
        error = _cheapest(tree) * flat.mean_weight if tree.classes else 0.0
        return kept(tree, ~at_least(of_leaves, risks - NO_FEWER_ERRORS * error))

    def __repr__(self) -> str:
        return "collapse"


collapse = Collapse()


def _cheapest(tree: Tree) -> float:
    """The least that an error costs."""
    return float(min(filter(None, concat(tree.costs or ())), default=1.0))


def _check_confidence(pruner: object, option: object, value: float) -> None:
    if not isinstance(value, Real) or not 0 < value <= 0.5:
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
        """The errors to expect of a leaf that misclassifies `wrong` of `weight` observations."""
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
        site = training.site if self.raising else None
        (root,) = _result(_Pruning(self, tree, training).pruned([site], [tree.root]))
        return evolve(tree, root=root)


_Call: TypeAlias = Generator["_Call", list[Node], list[Node]]
"""A recursive call that yields the calls which it makes, so that depth is no limit."""


def _result(call: _Call) -> list[Node]:
    stack: list[_Call] = [call]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as returned:
            result = returned.value
            stack.pop()
    return result  # type: ignore[no-any-return]


@frozen
class _Pruning:
    """`done` has the subtrees that are pruned, with their expected errors, by `id`.

    A raised subtree is pruned again, except for the parts of it that gained no rows.
    """

    pruner: pessimistic
    tree: Tree
    training: Training
    done: dict[int, tuple[Node, float]] = field(factory=dict)

    @cached_property
    def doubt(self) -> float:
        """`BENEFIT_OF_DOUBT` under the tree's costs."""
        return BENEFIT_OF_DOUBT * _cheapest(self.tree)

    def pruned(self, sites: Sequence[Site | None], nodes: Sequence[Node]) -> _Call:
        """Prune these subtrees, as many together as memory allows. Only raising needs a site."""
        found: list[Any] = list(nodes)
        due = [i for i, node in enumerate(nodes) if node.children and id(node) not in self.done]
        sizes = [site.rows.size if (site := sites[i]) else 0 for i in due]
        for run in batches(sizes, (nodes[i] for i in due)):
            batch = due[run]
            below = self._divided([(sites[i], found[i]) for i in batch])
            unpruned = [child for i in batch for child in nodes[i].children]
            children = iter((yield self.pruned(below, unpruned)))
            for i in batch:
                found[i] = with_children(found[i], tuple(islice(children, len(nodes[i].children))))
            tried = [i for i in batch if sites[i] and _last_heaviest(found[i]).children]
            heaviest = [_last_heaviest(found[i]) for i in tried]
            refitted = self.training.refit([sites[i] for i in tried], heaviest, supersets=True)  # type: ignore[misc]
            rivals = dict(zip(tried, refitted, strict=True))
            for i in batch:
                found[i] = self._best_form(found[i], rivals.get(i))
            raised = [i for i in tried if found[i] is rivals[i]]
            again = yield self.pruned([sites[i] for i in raised], [found[i] for i in raised])
            for i, node in zip(raised, again, strict=True):
                found[i] = node
        return found

    def _divided(self, pairs: Sequence[tuple[Any, Branch]]) -> list[Site | None]:
        """The sites of the branches' children, where one of those has a branch to raise."""
        deep = [
            i
            for i, (site, branch) in enumerate(pairs)
            if site and any(each.children for child in branch.children for each in child.children)
        ]
        sites = self.training.divide([pairs[i][0] for i in deep], [pairs[i][1] for i in deep])
        known = dict(zip(deep, sites, strict=True))
        return [*concat(known.get(i, [None] * len(x.children)) for i, (_, x) in enumerate(pairs))]

    def _best_form(self, branch: Branch, rival: Node | None) -> Node:
        """A branch whose children are pruned: as a leaf, as its rival, or as it is."""
        as_tree = self._errors_below(branch)
        as_rival = inf if rival is None else self._errors_below(rival)
        if self._errors(branch) <= min(as_tree, as_rival) + self.doubt:
            return Leaf(*branch.figures)
        if rival is not None and as_rival <= as_tree + self.doubt:
            return rival
        self.done[id(branch)] = branch, as_tree
        return branch

    def _errors_below(self, root: Node) -> float:
        total, stack = 0.0, [root]
        while stack:
            node = stack.pop()
            if id(node) in self.done:
                total += self.done[id(node)][1]
            elif node.children:
                stack += node.children
            else:
                total += self._errors(node)
        return total

    def _errors(self, node: Node) -> float:
        """What to expect of a node as a leaf. Under costs, further errors cost its label's mean."""
        unit = self.tree.flat.mean_weight  # errors are counted in observations
        weight, risk = node.weight / unit, node.risk / unit
        if (costs := self.tree.costs) is None:
            return self.pruner.errors(weight, risk)
        label = self.tree.classes.index(node.value)
        wrong = max(weight - node.tally[label] / unit, 0.0)
        price = sum(row[label] for row in costs) / max(len(costs) - 1, 1)
        return float(risk + price * (self.pruner.errors(weight, wrong) - wrong))


def _last_heaviest(branch: Branch) -> Node:
    most = max(child.weight for child in branch.children)
    return next(child for child in reversed(branch.children) if at_least(child.weight, most))
