"""Putting nodes together. An edit at a path shares every subtree that is not on the way there."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve

from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.folds import node_at, with_children
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.splits import Division
from treelib_fp.tree.values import Path


class Stem(NamedTuple):
    """A node that is found before its children, which are the stems from `first` on.

    With a `division`, `node` gives only the figures. Without, it stands as it is.
    """

    node: Node
    division: Division | None = None
    first: int = 0


def assembled(stems: Sequence[Stem]) -> list[Node]:
    """The subtree of each stem. Children must come after their parents."""
    nodes = [stem.node for stem in stems]
    for at in reversed(range(len(stems))):
        node, division, first = stems[at]
        if division is not None:
            split, fallback, count = division
            nodes[at] = Branch(split, nodes[first : first + count], fallback, *node.figures)
    return nodes


def ancestors(tree: Tree, path: Path) -> list[Branch]:
    """The branches on the way to a path, from the root down."""
    if not hasattr(path, "__len__") or not all(hasattr(step, "__index__") for step in path):
        raise TypeError(f"a path is a tuple of child positions, such as () or (0,); got {path!r}")
    node_at(require_tree(tree), path)
    node, found = tree.root, []
    for step in path:
        assert isinstance(node, Branch)
        found.append(node)
        node = node.children[step]
    return found


def grafted(tree: Tree, path: Path, node: Node) -> Tree:
    """The tree with another node at a path."""
    for branch, step in reversed(list(zip(ancestors(tree, path), path, strict=True))):
        node = with_children(branch, (*branch.children[:step], node, *branch.children[step + 1 :]))
    return evolve(tree, root=node)


def cut(tree: Tree, path: Path) -> Tree:
    """The tree with a leaf in place of the branch at a path.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> len(tl.leaves(tree)), len(tl.leaves(cut(tree, (2,))))
    (5, 4)
    """
    above = ancestors(tree, path)
    node = above[-1].children[path[-1]] if above else tree.root
    return grafted(tree, path, Leaf(*node.figures)) if node.children else tree
