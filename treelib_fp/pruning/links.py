"""Weakest links: the price per leaf at which each branch of a tree stops paying for itself."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import Floats, Ints, OutFloats, OutInts
from treelib_fp.kernels import expect, helper, kernel
from treelib_fp.tree.folds import with_children
from treelib_fp.tree.nodes import Branch, Leaf, Node
from treelib_fp.tree.values import MARGIN, at_least


class Links(NamedTuple):
    """A tree's nodes in preorder. At a price of `alpha` per leaf, those of higher `alphas` split.

    Alphas never rise on the way down, and those that tie are equal. The root's parent is -1.
    """

    nodes: Sequence[Node]
    parents: Ints
    risks: Floats
    alphas: Floats

    def pruned(self, alpha: float) -> Node:
        """The smallest subtree of least risk plus `alpha` times leaves."""
        splits = ~at_least(alpha, self.alphas)
        kept = np.flatnonzero(splits[self.parents] | (self.parents < 0))[::-1]
        built: list[Node] = []
        for at, split in zip(kept.tolist(), splits[kept].tolist(), strict=True):
            node = self.nodes[at]
            if isinstance(node, Branch) and split:
                count = len(node.children)
                built[-count:] = [with_children(node, tuple(built[: -count - 1 : -1]))]
            else:
                built.append(Leaf(*node.figures) if node.children else node)
        return built[0]

    def steps(self) -> tuple[Floats, Ints, Floats]:
        """The distinct alphas from 0 up, with the leaves and the risk of the subtree at each."""
        alphas, step = np.unique(self.alphas, return_inverse=True)
        until = np.append(len(alphas), step[self.parents[1:]])
        leaves = over_steps(step, until, np.ones(len(step)), len(alphas))
        return alphas, leaves.astype(np.int64), over_steps(step, until, self.risks, len(alphas))


def over_steps(starts: Ints, stops: Ints, amounts: Floats, steps: int) -> Floats:
    """At each step, the sum of the amounts for which `start <= step < stop`.

    >>> over_steps(np.array([0, 1]), np.array([2, 3]), np.array([1.0, 10.0]), 3)
    array([ 1., 11., 10.])
    """
    amounts = np.where(starts < stops, amounts, 0)
    changes = np.bincount(starts, amounts, steps + 1) - np.bincount(stops, amounts, steps + 1)
    return changes[:steps].cumsum()


def weakest_links(nodes: Sequence[Node], risks: Floats) -> Links:
    """The links of the nodes of a tree, given in preorder with the risk of each as a leaf."""
    children = np.array([len(node.children) for node in nodes], np.int64)
    parents, alphas = np.empty(len(nodes), np.int64), np.zeros(len(nodes))
    expect(10 * len(nodes))
    _price(children, risks, MARGIN, parents, alphas)
    distinct, which = np.unique(alphas, return_inverse=True)
    apart = np.append(True, ~at_least(distinct[:-1], distinct[1:]))
    return Links(nodes, parents, risks, distinct[apart][apart.cumsum() - 1][which])


@helper
def _meld(a: int, b: int, keys: OutFloats, left: OutInts, right: OutInts) -> int:
    """Two skew heaps as one, with the highest key on top (Sleator and Tarjan 1986). -1 is empty."""
    if a < 0 or b < 0:
        return max(a, b)
    if keys[a] < keys[b]:
        a, b = b, a
    top = a
    while b >= 0:
        below = right[a]
        if below < 0 or keys[below] < keys[b]:
            below, b = b, below
        left[a], right[a] = below, left[a]
        a = below
    return top


@kernel
def _price(
    children: Ints, risks: Floats, margin: float, parents: OutInts, alphas: OutFloats
) -> None:
    """Fill in parents and alphas, from the leaves up, in O(n log n).

    Splits that fall together form a block, whose alpha is the risk that they save over the leaves
    that they add. A branch starts a block, which takes in the blocks below it, best first, for as
    long as they would outlast it. The others wait in a heap for the branch's ancestors.
    """
    size = len(children)
    saved, added = np.zeros(size), np.zeros(size)
    left, right = np.full(size, -1), np.full(size, -1)
    orphans, waiting = np.full(size, -1), 0
    for node in range(size - 1, -1, -1):
        heap, gain, leaves = -1, risks[node], children[node] - 1.0
        for _ in range(children[node]):
            waiting -= 1
            child = orphans[waiting]
            parents[child] = node
            gain -= risks[child]
            if alphas[child] > 0:
                heap = _meld(heap, child, alphas, left, right)
        orphans[waiting] = node
        waiting += 1
        while heap >= 0 and alphas[heap] * leaves >= gain:
            gain, leaves = gain + saved[heap], leaves + added[heap]
            heap = _meld(left[heap], right[heap], alphas, left, right)
        if leaves > 0 and gain > margin * abs(risks[node]):
            alphas[node], saved[node], added[node], left[node] = gain / leaves, gain, leaves, heap
    parents[0] = -1
    for node in range(1, size):
        alphas[node] = min(alphas[node], alphas[parents[node]])
