"""The nodes that text and pictures show. Only those are read from a tree, however large it is."""

from collections.abc import Iterator
from math import isclose
from numbers import Integral
from typing import NamedTuple

import numpy as np
from attrs import fields_dict, frozen

from treelib_fp.arrays import Ints, ranges
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree, preorder
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.stacks import fill
from treelib_fp.tree.values import Path, Tally
from treelib_fp.tree.wording import child_texts, count, target_text

SCREEN = 64
"""The most nodes in the top of a tree."""

WIDE = 12
"""The most children of one branch in the top of a tree."""


class Entry(NamedTuple):
    """Node `at` of the flat tree, with its `figures` as a leaf.

    `parent` is a position in the outline, and `way` leads from it. `shown` of the node's children
    are in the outline too, and `hidden` says what is left out below it.
    """

    at: int
    figures: Leaf
    depth: int
    parent: int | None
    way: str
    shown: int
    hidden: str


class Cut(NamedTuple):
    """The most levels below the first node, and children of each branch, that are shown."""

    depth: int | None = None
    children: int | None = None


WHOLE = Cut()


@frozen
class Outline:
    """A tree from node `start` of its flat form down. `title` stands for all its rows."""

    tree: Tree
    start: int
    title: str

    @classmethod
    def of(cls, tree: Tree | Node, path: Path = ()) -> "Outline":
        """The part of a tree, or of a bare node, that a path leads to."""
        title = "subtree" if isinstance(tree, Node) else ""
        tree = _tree_around(tree) if isinstance(tree, Node) else require_tree(tree)
        flat, at = tree.flat, 0
        for step, child in enumerate(path):
            if not (isinstance(child, Integral) and 0 <= child < flat.children[at]):
                raise IndexError(
                    f"no node at {tuple(path)}: the node at {tuple(path[:step])} "
                    f"has {flat.children[at]} children"
                )
            at = flat.bounds.item(at) + int(child)
        return cls(tree, at, title or target_text(tree) or "all rows")

    def heading(self, brief: bool) -> str:
        """Which rows get to the first node."""
        flat, at, ways = self.tree.flat, self.start, []
        while at:
            child, at = at - flat.bounds.item(flat.parents[at]), flat.parents.item(at)
            ways.append(child_texts(flat, at, child + 1, brief=brief)[child])
        clauses = [f"({way})" if " or " in way and len(ways) > 1 else way for way in ways]
        return " and ".join(reversed(clauses)) or self.title

    def levels(self, cut: Cut = WHOLE) -> Iterator[Ints]:
        """The nodes at each depth."""
        if not (cut.depth is None or (isinstance(cut.depth, Integral) and cut.depth >= 0)):
            raise ValueError(
                f"max_depth must be a whole number from 0 up, or None; got {cut.depth!r}"
            )
        flat, nodes, depth = self.tree.flat, np.array([self.start]), 0
        while len(nodes):
            yield nodes
            if depth == cut.depth:
                return
            counts = np.minimum(flat.children[nodes], cut.children or len(flat))
            nodes, depth = ranges(flat.bounds[nodes], counts), depth + 1

    def within(self, most: int, children: int | None = None) -> Cut:
        """As many whole levels as have at most `most` nodes: `WHOLE`, if that is all of them."""
        for depth, level in enumerate(self.levels(Cut(None, children))):
            if (most := most - len(level)) < 0:
                return Cut(max(depth - 1, 0), children)
        return Cut(None, children)

    def top(self, most: int = SCREEN) -> Cut:
        """Everything if that is at most `most` nodes, and else what fits a screen."""
        return WHOLE if self.within(most) == WHOLE else self.within(SCREEN, WIDE)

    @property
    def size_text(self) -> str:
        """How many leaves it has, and how deep it is."""
        flat, leaves = self.tree.flat, self.tree.derived(_leaves_below).item(self.start)
        depth = len(list(self.levels()) if self.start else flat.levels) - 1
        return f"{count(leaves, 'leaf', 'leaves')}, depth {depth}"

    def entries(self, cut: Cut, *, brief: bool = False, named: bool = True) -> Iterator[Entry]:
        """The nodes to show, each before its children."""
        flat = self.tree.flat
        whole = cut == WHOLE and not self.start
        nodes = np.arange(len(flat)) if whole else np.concatenate(list(self.levels(cut)))
        figures = dict(zip(nodes.tolist(), as_leaves(flat, nodes), strict=True))
        stack: list[tuple[int, int, int | None, str]] = [(self.start, 0, None, self.heading(brief))]
        for position in range(len(nodes)):
            at, depth, parent, way = stack.pop()
            children = flat.children.item(at)
            shown = 0 if depth == cut.depth else min(children, cut.children or children)
            hidden = self._hidden_text(at, shown) if shown < children else ""
            yield Entry(at, figures[at], depth, parent, way, shown, hidden)
            if shown:
                ways = child_texts(flat, at, shown, brief=brief, named=named)
                first = flat.bounds.item(at)
                for child in reversed(range(shown)):
                    stack.append((first + child, depth + 1, position, ways[child]))

    def _hidden_text(self, at: int, shown: int) -> str:
        if shown:
            more = self.tree.flat.children.item(at) - shown
            return f"… {count(more, 'more child', 'more children')}"
        return f"… {count(self.tree.derived(_leaves_below).item(at), 'leaf', 'leaves')}"


def as_leaves(flat: FlatTree, nodes: Ints) -> list[Leaf]:
    """The figures of some nodes, each as a leaf."""
    leaves = [object.__new__(Leaf) for _ in range(len(nodes))]
    fill(leaves, Leaf, **dict(zip(fields_dict(Leaf), flat.figures(nodes), strict=True)))
    return leaves


def _leaves_below(tree: Tree) -> Ints:
    return tree.flat.summed_up((tree.flat.children == 0).astype(np.int64))


def _tree_around(node: Node) -> Tree:
    """A node does not know the names of its classes, so they go by position, as columns do."""
    splits = (each.split for each in preorder(node) if isinstance(each, Branch))
    names = tuple({name: None for split in splits for name in features_of(split)})
    tally = node.tally
    counted = isinstance(tally, Tally) and len(tally) > 1 and isclose(sum(tally), node.weight)
    classes = [f"class[{position}]" for position in range(len(tally) if counted else 0)]
    return Tree(node, Layout(tuple(map(Feature, names)), names), classes)
