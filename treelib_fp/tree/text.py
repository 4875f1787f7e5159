"""A tree as indented text, and the outline of it that pictures draw too."""

from collections.abc import Iterator
from math import inf, isclose, isnan
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Ints, ranges
from treelib_fp.errors import brief
from treelib_fp.tree.checks import class_position, require_tree
from treelib_fp.tree.folds import way_down
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.nodes import Branch, Node, Tree, preorder
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.values import Path, Tally
from treelib_fp.tree.wording import Summary, child_texts, count, notes_of, summaries, target_text

SCREEN, WIDE = 64, 12
"""The most nodes in the top of a tree, and the most children of one branch there."""

SUBTREE = "subtree"
"""The title of a bare node, which knows neither its tree's columns nor its leaves' numbers."""


class Entry(NamedTuple):
    """Node `at` of the flat tree, with what is said of it.

    `parent` is a position in the outline, and `way` leads from it. `shown` of the node's children
    are in the outline too, and `hidden` says what is left out below it.
    """

    at: int
    summary: Summary
    depth: int
    parent: int | None
    way: str
    shown: int
    hidden: str


@frozen
class Outline:
    """What is shown of a tree, from node `start` of its flat form down. Only that is read.

    It has the whole levels, down to `depth`, that fit in `size` nodes, with at most `width`
    children of each branch. `title` stands for all the tree's rows. `positive` is the position of
    the class of interest.
    """

    tree: Tree
    start: int
    title: str
    depth: int | None
    positive: int | None = None
    size: float = inf
    width: int | None = None

    @classmethod
    def of(
        cls, tree: Tree | Node, path: Path = (), depth: int | None = None, positive: Any = None
    ) -> "Outline":
        """The part of a tree, or of a bare node, that a path leads to."""
        if not (depth is None or (isinstance(depth, Integral) and depth >= 0)):
            raise ValueError(
                f"max_depth must be a whole number from 0 up, or None; got {brief(depth)}"
            )
        title = SUBTREE if isinstance(tree, Node) else ""
        tree = _tree_around(tree) if isinstance(tree, Node) else require_tree(tree)
        eldest, counts = tree.flat.bounds.item, tree.flat.children.item
        at = way_down(path, 0, lambda node: range(eldest(node), eldest(node) + counts(node)))[-1]
        position = None if positive is None else class_position(tree.classes, positive)
        return cls(tree, at, title or target_text(tree) or "all rows", depth, position)

    def levels(self) -> list[Ints]:
        """The nodes at each depth."""
        flat, levels, room = self.tree.flat, [np.array([self.start])], self.size - 1
        while len(levels) - 1 != self.depth:
            counts = np.minimum(flat.children[levels[-1]], self.width or len(flat))
            if not 0 < (total := counts.sum()) <= room:
                break
            levels.append(ranges(flat.bounds[levels[-1]], counts))
            room -= total
        return levels

    def top(self, most: int = SCREEN) -> "Outline":
        """Itself if that is at most `most` nodes, and else what fits a screen."""
        goes_on = self.tree.flat.children[evolve(self, size=most).levels()[-1]].any()
        return evolve(self, size=SCREEN, width=WIDE) if goes_on else self

    @property
    def size_text(self) -> str:
        """How many leaves it has and how deep it is, with what is not shown."""
        whole = Outline(self.tree, self.start, self.title, None)
        depth = len(whole.levels() if self.start else self.tree.flat.levels) - 1
        return f"{self._leaves_text(self.start)}, depth {depth}"

    def entries(self, *, brief: bool = False, named: bool = True) -> Iterator[Entry]:
        """The nodes to show, each before its children."""
        flat = self.tree.flat
        whole = (self.start, self.depth, self.size) == (0, None, inf)
        nodes = np.arange(len(flat)) if whole else np.concatenate(self.levels())
        said, way = summaries(self.tree, nodes), self.heading(brief)
        stack: list[tuple[int, int, int | None, str]] = [(self.start, 0, None, way)]
        for position in range(len(nodes)):
            at, depth, parent, way = stack.pop()
            children, first = flat.children.item(at), flat.bounds.item(at)
            shown = min(children, self.width or children) if first in said else 0
            hidden = ""
            if more := children - shown:
                rest = count(more, "more child", "more children")
                hidden = f"… {rest if shown else self._leaves_text(at)}"
            yield Entry(at, said[at], depth, parent, way, shown, hidden)
            if shown:
                ways = child_texts(flat, at, shown, brief=brief, named=named)
                for child in reversed(range(shown)):
                    stack.append((first + child, depth + 1, position, ways[child]))

    def figures(self, entry: Entry, brief: bool = True) -> str:
        """A node's size, what its training rows were like, and the p-value of its split."""
        texts = [entry.summary.size, *entry.summary.texts(not entry.shown, brief, self.positive)]
        return ", ".join([*texts, test] if entry.shown and (test := self.test(entry)) else texts)

    def test(self, entry: Entry) -> str:
        """The p-value of a split that is shown, if a test chose it."""
        p_values = self.tree.flat.p_values
        if p_values is None or not entry.shown or isnan(p := p_values.item(entry.at)):
            return ""
        return "p<0.001" if p < 0.001 else f"p={p:.3g}"

    def ways_to(self, at: int, brief: bool = False) -> Iterator[str]:
        """The way to a node, and then that to each node above it."""
        flat = self.tree.flat
        while at:
            child, at = at - flat.bounds.item(flat.parents[at]), flat.parents.item(at)
            yield child_texts(flat, at, child + 1, brief=brief)[child]

    def heading(self, brief: bool) -> str:
        """Which rows get to the first node."""
        ways = list(self.ways_to(self.start, brief))
        clauses = [f"({way})" if " or " in way and len(ways) > 1 else way for way in ways]
        return " and ".join(reversed(clauses)) or self.title

    def _leaves_text(self, at: int) -> str:
        return count(self.tree.derived(_leaves_below).item(at), "leaf", "leaves")


def to_text(
    tree: Tree | Node, *, max_depth: int | None = None, path: Path = (), positive: Any = None
) -> str:
    """A tree, or the part at `path`, as a line for each node. Only `max_depth` shortens it.

    With `positive`, every node gives the rate of that class.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> print(to_text(tree, max_depth=1))
    play  [n=14, no 36%, yes 64%]
    ├─ outlook = overcast → yes  [n=4, yes 100%]
    ├─ outlook = rainy → yes  [n=5, no 40%, yes 60%] … 2 leaves
    └─ outlook = sunny → no  [n=5, no 60%, yes 40%] … 2 leaves
    >>> print(to_text(tree, path=(1,), positive="no"))
    outlook = rainy  [n=5, no 40.0%]
    ├─ windy = False → yes  [n=3, no 0.0%]
    └─ windy = True → no  [n=2, no 100.0%]
    """
    return _indented(Outline.of(tree, path, max_depth, positive), brief=False)


def shortened(tree: Tree | Node) -> str:
    """What `print` shows: as many levels as fit a screen, with long sets cut short."""
    return _indented(Outline.of(tree).top(), brief=True)


def _indented(outline: Outline, brief: bool) -> str:
    lines, entries = [], list(outline.entries(brief=brief))
    slots = [("", "")]  # For each node to come: the start of its line, and of those below it.
    for entry in entries:
        _, summary, _, _, way, shown, hidden = entry
        start, below = slots.pop()
        answer = "" if shown else f" → {summary.answer(brief)}"
        figures = outline.figures(entry, brief)
        lines.append(f"{start}{way}{answer}  [{figures}]{hidden and ' '}{hidden}")
        if shown:
            slots.append((below + "└─ ", below + "   "))
            slots += [(below + "├─ ", below + "│  ")] * (shown - 1)
    if outline.width:
        lines.append(f"{outline.size_text}; to_text(tree) shows them all")
    return "\n".join([*lines, *notes_of(entry.summary for entry in entries)])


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
