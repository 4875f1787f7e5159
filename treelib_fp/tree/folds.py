"""Folds over a tree or a node, without recursion."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypeVar

from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree, preorder
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.values import Name, Path

T = TypeVar("T")


def root_of(tree: Tree | Node) -> Node:
    """A tree's root, or the node itself."""
    if isinstance(tree, Tree):
        return tree.root
    if isinstance(tree, Leaf | Branch):
        return tree
    raise not_a_tree(tree, "a tree")


def not_a_tree(given: object, expected: str) -> TypeError:
    """The error for a first argument that is no tree."""
    packages = {kind.__module__.partition(".")[0] for kind in type(given).__mro__}
    advice = ""
    if {"sklearn", "treelib_fp"} <= packages:
        advice = ". Pass the fitted estimator's .tree_"
    elif "sklearn" in packages:
        advice = (
            ". Pass the .tree_ of a fitted TreeClassifier or TreeRegressor of treelib_fp.sklearn"
        )
    name = type(given).__name__
    return TypeError(f"expected {expected} as the first argument, got a {name}{advice}")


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


def leaves(tree: Tree | Node) -> tuple[Leaf, ...]:
    """The leaves from left to right."""
    return tuple(node for node in preorder(root_of(tree)) if isinstance(node, Leaf))


def depth(tree: Tree | Node) -> int:
    """The most splits on any way down: 0 for a lone leaf."""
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
    node = root_of(tree)
    for step, child in enumerate(path):
        if not 0 <= child < len(node.children):
            raise IndexError(
                f"no node at {tuple(path)}: the node at {tuple(path[:step])} "
                f"has {len(node.children)} children"
            )
        node = node.children[child]
    return node


def with_children(branch: Branch, children: tuple[Node, ...]) -> Branch:
    """A branch with other children: the branch itself if they are the ones it has."""
    if all(new is old for new, old in zip(children, branch.children, strict=True)):
        return branch
    return Branch(branch.split, children, branch.fallback, *branch.figures)


def importances(tree: Tree) -> dict[Name, float]:
    """Each feature's share of the weighted impurity that the splits remove, in column order.

    A surrogate is credited with its branch's drop times its adjusted agreement, as in rpart.
    A split on several features divides its credit evenly. All are 0 if nothing is removed.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> {name: round(share, 2) for name, share in importances(tree).items()}
    {'outlook': 0.26, 'temp': 0.0, 'humidity': 0.37, 'windy': 0.37}
    """
    credit: defaultdict[Name, float] = defaultdict(float)
    for node in preorder(root_of(tree)):
        if isinstance(node, Branch):
            below = sum(child.weight * child.impurity for child in node.children)
            drop = max(node.weight * node.impurity - below, 0.0)
            stand_ins = [(each.split, each.adjusted) for each in node.fallback.surrogates]
            for split, share in [(node.split, 1.0), *stand_ins]:
                names = features_of(split)
                for name in names:
                    credit[name] += drop * share / len(names)
    total = sum(credit.values()) or 1.0
    return {name: credit[name] / total for name in tree.features}
