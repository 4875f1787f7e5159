"""Edits at one path. The result shares every subtree that is not on the way there."""

import heapq
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from attrs import evolve

from treelib_fp.errors import DataError
from treelib_fp.parts.scores import gain
from treelib_fp.protocols.choosing import Priority, priority
from treelib_fp.pruning.chains import in_turn, phases
from treelib_fp.pruning.checks import require_own_rows
from treelib_fp.pruning.training import Site, Training
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.folds import leaves, node_at, way_down, with_children
from treelib_fp.tree.linear import require_separable
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import Path


def _ancestors(tree: Tree, path: Path) -> list[Branch]:
    """The branches on the way to a path, from the root down."""
    way: list[Any] = way_down(path, require_tree(tree).root, attrgetter("children"))
    return way[:-1]


def _grafted(tree: Tree, path: Path, node: Node) -> Tree:
    """The tree with another node at a path."""
    for branch, step in reversed(list(zip(_ancestors(tree, path), path, strict=True))):
        node = with_children(branch, (*branch.children[:step], node, *branch.children[step + 1 :]))
    return evolve(tree, root=node)


def cut(tree: Tree, path: Path) -> Tree:
    """The tree with a leaf in place of the branch at a path.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> len(tl.leaves(tree)), len(tl.leaves(cut(tree, (2,))))
    (5, 4)
    """
    node = node_at(require_separable(require_tree(tree)), path)
    return _grafted(tree, path, Leaf(*node.figures)) if node.children else tree


def forced(tree: Tree, path: Path, split: Split, training: Training) -> Tree:
    """The tree with a split at a path, whatever the limits say, and new subtrees below it."""
    require_own_rows(tree, training)
    pruner, last = phases(training.config.prune)
    node = _regrown(tree, site_at(tree, path, training), split, training, pruner)
    if last.steps:  # they need the answers above the node as those were before they ran
        fresh = training.refitted(tree)
        node = node_at(last(_grafted(fresh, path, node), training), path)
    return training.described(_grafted(tree, path, node))


def _regrown(tree: Tree, site: Site, split: Split, training: Training, pruner: in_turn) -> Node:
    free = training.changed(max_depth=None, min_leaf=None, min_split=None, min_gain=None)
    if training.config.inherit is None:  # a score that reads handed-down bounds keeps its veto
        free = free.changed(score=gain)
    (branch,) = free.branch([site._replace(shared=False)], [split])
    if branch is None:
        raise DataError(
            f"cannot split the node at {site.path} by {split!r}: every child must get some of its "
            f"{site.rows.size:,} rows, and the split must keep to any monotone constraint"
        )
    (sites,) = training.divide([site], [branch])
    budgets: Sequence[int | None] = [None] * len(sites)
    if (most := training.config.max_leaves) is not None:
        elsewhere = len(leaves(tree)) - len(leaves(node_at(tree, site.path)))
        budgets = _budgets(training, sites, most - elsewhere - len(sites))
    children = (
        training.at(below).changed(max_leaves=budget, prune=pruner.below(tree, leaf)).fit().root
        for leaf, below, budget in zip(branch.children, sites, budgets, strict=True)
    )
    return with_children(branch, tuple(children))


def site_at(tree: Tree, path: Path, training: Training) -> Site:
    """The rows of a training that reach the node at a path."""
    site = training.site
    for branch, step in zip(_ancestors(tree, path), path, strict=True):
        site = training.divide([site], [branch])[0][step]
        if not site.rows.size:
            raise DataError(f"no row of the data reaches the node at {site.path}")
    return site


def _budgets(training: Training, sites: Sequence[Site], spare: int) -> list[int]:
    """Each site's leaves, when `spare` further ones go to the splits that remove most impurity."""
    budgets = [1] * len(sites)
    waiting: list[tuple[Priority, Branch]] = []

    def offer(node: Node, path: Path) -> None:
        if isinstance(node, Branch):
            after = sum(child.weight * child.impurity for child in node.children) / node.weight
            place = priority(node.weight, node.impurity - after, path)
            heapq.heappush(waiting, (place, node))

    for owner, root in enumerate(training.changed(max_leaves=max(spare, 0) + 1).grow(sites)):
        offer(root, (owner,))
    while waiting:
        (_, _, path), branch = heapq.heappop(waiting)
        if (added := len(branch.children) - 1) <= spare:
            budgets[path[0]] += added
            spare -= added
            for step, child in enumerate(branch.children):
                offer(child, (*path, step))
    return budgets
