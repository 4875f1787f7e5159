"""Weakest links: the price per leaf, `alpha`, at which each branch stops paying for itself."""

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Bools, Floats, Ints, OutFloats, OutInts
from treelib_fp.kernels import expect, helper, kernel
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import MARGIN, at_least


def alphas_of(flat: FlatTree, risks: Floats, stopped: Floats | float = 0.0) -> Floats:
    """The alpha from which each node is a leaf, or gone. It never rises on the way down.

    `risks` has each node's as a leaf, and `stopped` the part of it from rows that reach no child.
    """
    alphas = np.zeros(len(flat))
    expect(10 * len(flat))
    _price(flat.bounds, risks, risks - stopped, MARGIN, alphas)
    return alphas


def kept(tree: Tree, splits: Bools) -> Tree:
    """The tree with only these branches: the tree itself, if it has no others."""
    flat = tree.flat
    return tree if splits[flat.children > 0].all() else evolve(tree, root=flat.pruned(splits))


def pruned_at(tree: Tree, alphas: Floats, alpha: float) -> Tree:
    """The smallest subtree of least risk plus `alpha` times leaves."""
    return kept(tree, ~at_least(alpha, alphas))


def path_of(flat: FlatTree, alphas: Floats, risks: Floats) -> tuple[Floats, Ints, Floats]:
    """The alphas that do not tie, from 0 up, with the leaves and risk of the subtree at each."""
    distinct = np.unique(alphas)
    steps = distinct[np.append(True, ~at_least(distinct[:-1], distinct[1:]))]
    starts, stops = spans(flat, alphas, steps)
    leaves = over_steps(starts, stops, np.ones(len(flat)), len(steps)).astype(np.int64)
    return steps, leaves, over_steps(starts, stops, risks, len(steps))


def spans(flat: FlatTree, alphas: Floats, steps: Floats) -> tuple[Ints, Ints]:
    """For each node, the positions `start:stop` of the steps at which it is a leaf."""
    starts = steps.searchsorted(alphas * (1 - MARGIN))
    stops = starts[flat.parents]
    stops[0] = len(steps)
    return starts, stops


def over_steps(starts: Ints, stops: Ints, amounts: Floats, steps: int) -> Floats:
    """At each step, the sum of the amounts for which `start <= step < stop`.

    >>> over_steps(np.array([0, 1]), np.array([2, 3]), np.array([1.0, 10.0]), 3)
    array([ 1., 11., 10.])
    """
    amounts = np.where(starts < stops, amounts, 0.0)
    changes = np.bincount(starts, amounts, steps + 1) - np.bincount(stops, amounts, steps + 1)
    return changes[:steps].cumsum()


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
def _price(bounds: Ints, risks: Floats, passed: Floats, margin: float, alphas: OutFloats) -> None:
    """Fill in the alphas, from the leaves up, in O(n log n).

    Splits that fall together form a block, whose alpha is the risk that they save over the leaves
    that they add. A branch starts a block, which takes in the blocks below it, best first, for as
    long as they would outlast it. The others wait in a heap for the branch's ancestors.
    """
    size = len(risks)
    saved, added = np.zeros(size), np.zeros(size)
    left, right = np.full(size, -1), np.full(size, -1)
    for node in range(size - 1, -1, -1):
        heap, gain, leaves = -1, passed[node], -1.0
        for child in range(bounds[node], bounds[node + 1]):
            gain, leaves = gain - risks[child], leaves + 1
            if alphas[child] > 0:
                heap = _meld(heap, child, alphas, left, right)
        while heap >= 0 and alphas[heap] * leaves >= gain:
            gain, leaves = gain + saved[heap], leaves + added[heap]
            heap = _meld(left[heap], right[heap], alphas, left, right)
        if leaves > 0 and gain > margin * abs(risks[node]):
            alphas[node], saved[node], added[node], left[node] = gain / leaves, gain, leaves, heap
    for node in range(size):
        for child in range(bounds[node], bounds[node + 1]):
            alphas[child] = min(alphas[child], alphas[node])
