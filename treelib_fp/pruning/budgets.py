"""The cheapest way to spend each number of leaves on a tree."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from treelib_fp.tree.folds import fold
from treelib_fp.tree.nodes import Branch, Node
from treelib_fp.tree.values import MARGIN

Cost: TypeAlias = Callable[[Node], float]
"""What a node costs if it is a leaf. A tree costs the sum of its leaves' costs."""


class Pruning(NamedTuple):
    """A way to cut back a subtree. Without `below`, `node` stands as a leaf."""

    leaves: int
    cost: float
    node: Node
    below: tuple["Pruning", ...] = ()


class Budget(NamedTuple):
    """A cost to lower, and the most leaves to spend on that, if there is a limit."""

    cost: Cost
    leaves: int | None

    def margin(self, node: Node) -> float:
        """How much cheaper than another a subtree at this node must be to count as better."""
        return MARGIN * abs(self.cost(node))

    def whole(self, root: Node) -> Pruning:
        """A subtree with nothing cut."""

        def joined(branch: Branch, below: tuple[Pruning, ...]) -> Pruning:
            leaves, costs = zip(*(each[:2] for each in below), strict=True)
            return Pruning(sum(leaves), sum(costs), branch, below)

        return fold(root, self._as_leaf, joined)

    def cheapest(self, root: Node) -> Pruning:
        """The cheapest pruning within the budget, and the smallest of those that tie."""
        return fold(root, lambda leaf: [self._as_leaf(leaf)], self._options)[-1]

    def better(self, known: Pruning, rival: Node) -> Pruning:
        """A rival's cheapest pruning if that beats the known one, which stays on a tie."""
        found = self.cheapest(rival)
        return found if found.cost < known.cost - self.margin(rival) else known

    def divided(self, pruning: Pruning) -> list["Budget"]:
        """Each child's budget: the leaves that it has, and any to spare if it costs the most."""
        if self.leaves is None:
            return [self] * len(pruning.below)
        most = max(each.cost for each in pruning.below) - self.margin(pruning.node)
        neediest = [each.cost >= most for each in pruning.below].index(True)
        leaves = [each.leaves for each in pruning.below]
        leaves[neediest] += self.leaves - pruning.leaves
        return [Budget(self.cost, each) for each in leaves]

    def _as_leaf(self, node: Node) -> Pruning:
        return Pruning(1, self.cost(node), node)

    def _options(self, branch: Branch, children: Sequence[list[Pruning]]) -> list[Pruning]:
        """Solve the knapsack problem among a branch's children, taking in one at a time."""
        margin, found = self.margin(branch), [Pruning(0, 0.0, branch)]
        for options in children:
            found = [
                Pruning(leaves + each.leaves, cost + each.cost, branch, (*below, each))
                for leaves, cost, _, below in found
                for each in options
                if self.leaves is None or leaves + each.leaves <= self.leaves
            ]
            found = self._worthwhile(found, margin)
        return self._worthwhile([self._as_leaf(branch), *found], margin)

    def _worthwhile(self, prunings: list[Pruning], margin: float) -> list[Pruning]:
        """Those that are cheaper than all smaller ones, by size. Only the last, with no limit."""
        kept: list[Pruning] = []
        for each in sorted(prunings, key=lambda each: each.leaves):
            if not kept or each.cost < kept[-1].cost - margin:
                if kept and kept[-1].leaves == each.leaves:
                    kept.pop()
                kept.append(each)
        return kept[-1:] if self.leaves is None else kept
