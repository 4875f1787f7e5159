"""Merging siblings that predict alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Floats
from treelib_fp.errors import name_of
from treelib_fp.protocols.config import Impurity
from treelib_fp.protocols.parts import checked
from treelib_fp.pruning.checks import can_be_measured, impurity_of, measured_with
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.folds import fold, with_children
from treelib_fp.tree.linear import require_separable
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.splits import Multiway, Subset
from treelib_fp.tree.values import Moments, vote
from treelib_fp.tree.wording import moments_of

Alike: TypeAlias = Callable[[Node, Node], object]


def _same_value(a: Node, b: Node) -> bool:
    return bool(a.value == b.value)


def merge_alike(
    tree: Tree, *, alike: Alike = _same_value, impurity: Impurity | None = None
) -> Tree:
    """Merge sibling leaves that are `alike`, from the bottom up: by default, those of one value.

    A branch whose leaves are all alike, and like it, becomes a leaf. A multiway branch whose levels
    fall into two groups becomes a `Subset`. The merged leaves of that are measured with `impurity`,
    which is needed only if the tree's is not built in.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3(max_depth=1))
    >>> merge_alike(tree).root.split
    Subset(feature='outlook', values=('overcast', 'rainy'), others=('sunny',))
    """
    regroups = can_be_measured(require_separable(require_tree(tree)))
    if regroups and impurity is not None and not measured_with(tree, impurity):
        raise ValueError(f"the tree was not grown with the impurity {name_of(impurity)}")
    measure = impurity or impurity_of(tree)

    def same(a: Node, b: Node) -> bool:
        return checked("test", alike, lambda a, b: bool(alike(a, b)), a, b)

    def on_branch(branch: Branch, children: tuple[Node, ...]) -> Node:
        branch, groups = with_children(branch, children), _groups(children, same)
        if groups is not None and len(groups) == 1 and same(children[0], branch):
            return Leaf(*branch.figures)
        if regroups and isinstance(branch.split, Multiway) and len(branch.split.values) > 2:
            levels = _groups(children[: len(branch.split.values)], same)
            if levels is not None and len(levels) == 2:
                return _as_subset(branch, branch.split, levels, tree, measure)
        return branch

    return evolve(tree, root=fold(tree, lambda leaf: leaf, on_branch))


def _groups(nodes: Sequence[Node], same: Alike) -> list[list[int]] | None:
    """The positions of the nodes, with leaves that are alike together; `None` past two groups."""
    groups: list[list[int]] = []
    for at, node in enumerate(nodes):
        leafy = (group for group in groups if not (node.children or nodes[group[0]].children))
        if home := next((group for group in leafy if same(nodes[group[0]], node)), None):
            home.append(at)
        elif len(groups) == 2:
            return None
        else:
            groups.append([at])
    return groups


def _as_subset(
    branch: Branch, split: Multiway, levels: list[list[int]], tree: Tree, impurity: Impurity | None
) -> Branch:
    """The branch with a child for each group of levels. A child for missing values stays."""
    groups = levels + [[at] for at in range(len(split.values), len(branch.children))]
    return evolve(
        branch,
        split=Subset(split.feature, *([split.values[at] for at in group] for group in levels)),
        children=[_pooled([branch.children[at] for at in x], tree, impurity) for x in groups],
        fallback=branch.fallback.regrouped(groups),
    )


def _pooled(nodes: Sequence[Node], tree: Tree, impurity: Impurity | None) -> Node:
    """One node for the rows of several leaves, whose answer is the weighted mean of theirs."""
    nodes = [node for node in nodes if node.weight] or nodes[:1]
    if len(nodes) == 1:
        return nodes[0]
    if impurity is None:
        raise TypeError("the tree's impurity is not a built-in one: pass it as impurity=")
    weights = np.array([node.weight for node in nodes])
    if tree.classes:
        leaf = _pooled_classes(nodes, weights, tree, impurity)
    else:
        leaf = _pooled_moments(nodes, weights, impurity)
    counts: list[Any] = [node.observations for node in nodes]
    return evolve(leaf, observations=None if None in counts else sum(counts))


def _pooled_classes(nodes: Sequence[Node], weights: Floats, tree: Tree, impurity: Impurity) -> Leaf:
    counts = np.sum([node.tally for node in nodes], axis=0)
    shares = np.average([node.shares for node in nodes], axis=0, weights=weights)
    label = vote(shares, tree.costs)
    errors = (
        np.arange(len(counts)) != label if tree.costs is None else np.array(tree.costs)[:, label]
    )
    return Leaf(
        tree.classes[label],
        float(weights.sum()),
        float(impurity(counts)),
        tuple(counts.tolist()),
        float(counts @ errors),
        tuple(shares.tolist()) if any(node.probabilities for node in nodes) else None,
    )


def _pooled_moments(nodes: Sequence[Node], weights: Floats, impurity: Impurity) -> Leaf:
    weight = float(weights.sum())
    _, means, variances = np.moveaxis(np.array(list(map(moments_of, nodes))), -1, 0)
    mean = _mean(means, weights)
    variance = _mean(variances + (means - mean) ** 2, weights)
    tally: Any = tuple(map(partial(Moments, weight), mean.tolist(), variance.tolist()))
    value = _mean([node.value for node in nodes], weights).tolist()
    value, tally = (value, tally[0]) if len(tally) == 1 else (tuple(value), tally)
    return Leaf(value, weight, float(impurity(tally)), tally, weight * float(variance.sum()))


def _mean(items: Any, weights: Floats) -> Any:
    """A weighted mean along the first axis, which is exact where the items are equal."""
    numbers = np.array(items)
    return numbers[0] + weights @ (numbers - numbers[0]) / weights.sum()
