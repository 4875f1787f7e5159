"""Hierarchical shrinkage (Agarwal, Tan, Ronen, Singh and Yu 2022)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Array
from treelib_fp.inference.answers import natural
from treelib_fp.pruning.checks import number_from
from treelib_fp.pruning.training import Training
from treelib_fp.tree.building import collector_idle
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.values import vote


@frozen
class shrink:
    """Pull each node's answer towards its ancestors', the more so the fewer rows they had.

    The step from a parent's answer to its child's is divided by 1 + strength / the parent's weight.
    Values and class probabilities change; splits, tallies and risks stay.

    >>> import treelib_fp as tl
    >>> tree = tl.grow({"x": [1, 2], "y": [0, 8]}, "y", tl.cart_regression(prune=shrink(2)))
    >>> [leaf.value for leaf in tl.leaves(tree)]
    [2.0, 6.0]
    """

    strength: float = field(default=20, validator=number_from(0))

    runs_last = True

    def __call__(self, tree: Tree, training: Training | None = None) -> Tree:
        if not self.strength or not tree.root.children:
            return tree
        nodes, parents, storeys = _breadth_first(tree.root)
        answers = _answers(tree, nodes)
        weights = np.array([node.weight for node in nodes])
        steps = ((answers - answers[parents]).T * (weights / (weights + self.strength))[parents]).T
        for storey in storeys:
            answers[storey] = answers[parents[storey]] + steps[storey]
        return evolve(tree, root=_rebuilt(nodes, *_fields(tree, answers)))


def _breadth_first(root: Node) -> tuple[list[Node], Array, list[slice]]:
    """The nodes, the position of each one's parent, and the positions at each depth from 1."""
    nodes, storeys, start = [root], [], 0
    while below := [child for node in nodes[start:] for child in node.children]:
        start = len(nodes)
        nodes += below
        storeys.append(slice(start, len(nodes)))
    parents = np.arange(len(nodes)).repeat([len(node.children) for node in nodes])
    return nodes, np.append(0, parents), storeys


def _answers(tree: Tree, nodes: Sequence[Node]) -> Array:
    if tree.classes:
        return np.array([node.shares for node in nodes], float)
    values = natural([node.value for node in nodes], labels=False)
    if values.dtype != float:
        raise TypeError(f"only classes and numbers can be shrunk, not {tree.root.value!r}")
    return values


def _fields(tree: Tree, answers: Array) -> tuple[list[Any], list[Any]]:
    """The nodes' values and probabilities."""
    if tree.classes:
        labels = [tree.classes[i] for i in vote(answers, tree.costs).tolist()]
        return labels, list(map(tuple, answers.clip(0, 1).tolist()))
    values = answers.tolist()
    if answers.ndim > 1:
        values = list(map(getattr(tree.root.value, "_make", tuple), values))
    return values, [None] * len(values)


@collector_idle()
def _rebuilt(nodes: Sequence[Node], values: list[Any], probabilities: list[Any]) -> Node:
    built: list[Any] = [None] * len(nodes)
    end = len(nodes)
    for at in reversed(range(len(nodes))):
        node = nodes[at]
        figures = values[at], node.weight, node.impurity, node.tally, node.risk, probabilities[at]
        if isinstance(node, Branch):
            start = end - len(node.children)
            built[at], end = Branch(node.split, built[start:end], node.fallback, *figures), start
        else:
            built[at] = Leaf(*figures)
    root: Node = built[0]
    return root
