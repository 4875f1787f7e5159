"""Folds over a tree or a node, without recursion."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from numbers import Integral
from operator import attrgetter
from typing import Any, TypeVar, overload

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Floats
from treelib_fp.errors import brief
from treelib_fp.tree.checks import not_a_tree, require, trees_of
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.linear import Lines, lines_of, require_features
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree, preorder
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.stacks import joined
from treelib_fp.tree.values import MARGIN, Name, Path

T = TypeVar("T")


def root_of(tree: Tree | Node) -> Node:
    """A tree's root, or the node itself."""
    if isinstance(tree, Tree):
        return tree.root
    if isinstance(tree, Leaf | Branch):
        return tree
    raise not_a_tree(tree, "a tree")


def fold(
    tree: Tree | Node,
    on_leaf: Callable[[Leaf], T],
    on_branch: Callable[[Branch, tuple[T, ...]], T],
) -> T:
    """Reduce a tree from its leaves up; `on_branch` gets a branch and its children's results.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> fold(tree, lambda leaf: 1, lambda branch, below: 1 + sum(below))
    8
    """
    stack, backwards = [root_of(tree)], []
    while stack:
        backwards.append(stack.pop())
        stack += backwards[-1].children
    results: list[T] = []
    for node in reversed(backwards):
        if isinstance(node, Branch):
            count = len(node.children)
            results[-count:] = [on_branch(node, tuple(results[-count:]))]
        else:
            results.append(on_leaf(node))
    return results[0]


@overload
def map_leaves(tree: Tree, function: Callable[[Leaf], Node]) -> Tree: ...
@overload
def map_leaves(tree: Node, function: Callable[[Leaf], Node]) -> Node: ...
def map_leaves(tree: Tree | Node, function: Callable[[Leaf], Node]) -> Tree | Node:
    """The tree with `function(leaf)` in place of each leaf. Branches keep their own figures.

    >>> import treelib_fp as tl
    >>> tree = tl.grow({"x": [1, 2]}, [10.0, 30.0], tl.cart_regression())
    >>> capped = map_leaves(tree, lambda leaf: evolve(leaf, value=min(leaf.value, 25.0)))
    >>> tl.predict(capped, {"x": [1, 2]})
    array([10., 25.])
    """

    def on_leaf(leaf: Leaf) -> Node:
        if not isinstance(node := function(leaf), Node):
            raise TypeError(
                f"map_leaves needs a function that returns a node, but it returned {brief(node)}. "
                "To change a leaf's value, return attrs.evolve(leaf, value=...)"
            )
        return node

    root = fold(tree, on_leaf, with_children)
    return evolve(tree, root=root) if isinstance(tree, Tree) else root


def leaves(tree: Tree | Node) -> tuple[Leaf, ...]:
    """The leaves from left to right."""
    return tuple(node for node in preorder(root_of(tree)) if isinstance(node, Leaf))


def depth(tree: Tree | Node) -> int:
    """The most splits on any way down: 0 for a lone leaf."""
    if isinstance(tree, Tree) and tree.is_flat:
        return len(tree.flat.levels) - 1
    return fold(tree, lambda leaf: 0, lambda branch, below: 1 + max(below))


def walk(tree: Tree | Node) -> Iterator[tuple[Path, Node]]:
    """Every node with its path, each before its children."""
    stack: list[tuple[Path, Node]] = [((), root_of(tree))]
    while stack:
        path, node = stack.pop()
        yield path, node
        stack += reversed([((*path, i), child) for i, child in enumerate(node.children)])


def node_at(tree: Tree | Node, path: Path) -> Node:
    """The node that a path leads to."""
    node: Node = way_down(path, root_of(tree), attrgetter("children"))[-1]
    return node


def way_down(path: Path, top: T, children_of: Callable[[T], Sequence[T]]) -> list[T]:
    """The nodes, in any form, from one to where a path leads."""
    if not isinstance(path, Collection) or not all(isinstance(step, Integral) for step in path):
        raise TypeError(
            f"a path is a tuple of child positions, such as () or (0,); got {brief(path)}"
        )
    way = [top]
    for step, child in enumerate(path):
        if not 0 <= child < len(children := children_of(way[-1])):
            raise IndexError(
                f"no node at {tuple(path)}: the node at {tuple(path[:step])} "
                f"has {len(children)} children"
            )
        way.append(children[child])
    return way


def with_children(branch: Branch, children: tuple[Node, ...]) -> Branch:
    """A branch with other children: the branch itself if they are the ones it has."""
    if all(new is old for new, old in zip(children, branch.children, strict=True)):
        return branch
    rest: tuple[Any, ...] = (*branch.figures, branch.p_value)
    return Branch(branch.split, children, branch.fallback, *rest)


def importances(tree: Tree | Forest) -> dict[Name, float]:
    """Each feature's share of the weighted impurity that the splits remove, in column order.

    A surrogate is credited with its branch's drop times its adjusted agreement, as in rpart.
    A split on several features divides its credit evenly. All are 0 if nothing is removed.
    A forest's are the mean of those of its trees that remove any. With `Linear` values it is the
    share of the variance of the scores, each split and term taken on its own.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> {name: round(share, 2) for name, share in importances(tree).items()}
    {'outlook': 0.26, 'temp': 0.0, 'humidity': 0.37, 'windy': 0.37}
    """
    shares = np.array([_importances(each) for each in trees_of(tree)])
    means = shares.sum(axis=0) / max(np.count_nonzero(shares.any(axis=1)), 1)
    return dict(zip(tree.features, means.tolist(), strict=True))


def _drops(flat: FlatTree) -> Floats:
    amounts = flat.weights * flat.impurities
    drops = amounts - np.bincount(flat.parents[1:], amounts[1:], len(flat))
    return np.where(drops <= MARGIN * abs(amounts), 0.0, drops)


def _variances(flat: FlatTree, lines: Lines) -> tuple[Floats, list[tuple[Name, float]]]:
    """The weighted variance of the scores that is due to each branch, and to each term's feature.

    A term's effect is its slope times its spread. Its feature gets the square of the mean effect,
    and a branch the variance among its children's intercepts and effects.
    """
    columns: dict[tuple[Name, Any, int], Any] = {}
    for node, terms in enumerate(lines.own if any(lines.own) else [lines.shared]):
        seen: Counter[tuple[Name, Any]] = Counter()
        for term in terms:
            is_known = term.spread > 0 or not np.any(term.slope)
            require(is_known, "importances need the spread= of the term of {}", term.feature)
            seen[key := (term.feature, term.level)] += 1
            own = columns.setdefault((*key, seen[key]), np.zeros_like(lines.intercepts))
            own[slice(None) if lines.shared else node] = np.multiply(term.slope, term.spread)
    effects = np.stack([lines.intercepts, *columns.values()], axis=1)
    if lines.link == "softmax":  # adding the same to every class changes nothing
        effects -= effects.mean(axis=2, keepdims=True)
    ends = flat.weights * (flat.children == 0)
    weights, sums = flat.summed_up(ends), flat.summed_up(effects * ends[:, None, None])
    means = sums / np.where(weights > 0, weights, 1)[:, None, None]
    apart = ((means[1:] - means[flat.parents[1:]]) ** 2).sum(axis=(1, 2))
    squares = (weights[0] * (means[0, 1:] ** 2).sum(axis=1)).tolist()
    drops = np.bincount(flat.parents[1:], weights[1:] * apart, len(flat)).astype(float)
    return drops, [(name, square) for (name, *_), square in zip(columns, squares, strict=True)]


def _importances(tree: Tree) -> list[float]:
    flat, lines = tree.flat, lines_of(tree)
    require_features(tree, "importances")
    drops, of_terms = (_drops(flat), []) if lines is None else _variances(flat, lines)
    splits = flat.splits
    if (own := flat.surrogates) is not None:
        splits = joined([splits, own.splits])
        drops = np.append(drops, drops[own.owners] * own.adjusted)
    cutting = splits.features >= 0
    sums = np.bincount(splits.features[cutting], drops[cutting], len(flat.names))
    credit = dict(zip(flat.names, sums.tolist(), strict=True))
    asking = np.append(flat.children > 0, np.ones(len(drops) - len(flat), bool))
    for at in (asking & ~cutting).nonzero()[0].tolist():
        for name in (names := features_of(splits.others[at])):
            credit[name] += drops.item(at) / len(names)
    for name, amount in of_terms:
        credit[name] += amount
    total = sum(credit.values()) or 1.0
    return [amount / total for amount in credit.values()]
