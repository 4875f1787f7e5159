"""A tree as an outline, and the outline as indented text."""

from collections.abc import Iterator
from numbers import Integral
from typing import NamedTuple

from treelib_fp.tree.checks import check_tree
from treelib_fp.tree.folds import depth, leaves, root_of
from treelib_fp.tree.nodes import Branch, Node, Tree
from treelib_fp.tree.wording import answer_text, child_texts, count, summary_texts, target_text

SCREEN = 64
"""The most nodes that `print` shows."""

WIDE = 12
"""The most children of one branch that `print` shows, once it has to shorten a tree."""


class Entry(NamedTuple):
    """A node in an outline. `parent` is a position in the outline, and `way` leads from it.

    `shown` of the node's children are in the outline too.
    """

    node: Node
    depth: int
    parent: int | None
    way: str
    shown: int


def require_tree(tree: Tree) -> Tree:
    """The argument, if it is a whole tree whose parts fit. A tree is checked only once."""
    if not isinstance(tree, Tree):
        raise TypeError(f"expected a Tree as the first argument, got a {type(tree).__name__}")
    tree.derived(check_tree)
    return tree


def outline(
    tree: Tree,
    max_depth: int | None = None,
    *,
    max_children: int | None = None,
    brief: bool = False,
    named: bool = True,
) -> Iterator[Entry]:
    """The nodes to show, each before its children."""
    if max_depth is not None and not (isinstance(max_depth, Integral) and max_depth >= 0):
        raise ValueError(f"max_depth must be a whole number from 0 up, or None; got {max_depth!r}")
    stack: list[tuple[Node, int, int | None, str]] = [(require_tree(tree).root, 0, None, "")]
    position = 0
    while stack:
        node, level, parent, way = stack.pop()
        children = () if level == max_depth else node.children[:max_children]
        yield Entry(node, level, parent, way, len(children))
        if isinstance(node, Branch) and children:
            ways = child_texts(node, brief=brief, named=named)
            below = [(child, level + 1, position, ways[i]) for i, child in enumerate(children)]
            stack += reversed(below)
        position += 1


def depth_within(tree: Tree, most: int, max_children: int | None = None) -> int:
    """The greatest depth down to which a tree has at most `most` nodes."""
    level, nodes, seen = 0, [root_of(tree)], 1
    while nodes := [child for node in nodes for child in node.children[:max_children]]:
        if (seen := seen + len(nodes)) > most:
            break
        level += 1
    return level


def hidden_text(entry: Entry) -> str:
    """What an outline leaves out below a node, if anything."""
    if not (hidden := entry.node.children[entry.shown :]):
        return ""
    if entry.shown:
        return f"… {count(len(hidden), 'more child', 'more children')}"
    return f"… {count(len(leaves(entry.node)), 'leaf', 'leaves')}"


def _line(tree: Tree, entry: Entry, brief: bool) -> str:
    way = entry.way or target_text(tree) or "all rows"
    answer = "" if entry.shown else f" → {answer_text(tree, entry.node)}"
    summary = ", ".join(summary_texts(tree, entry.node, answered=not entry.shown, brief=brief))
    return f"{way}{answer}  [{summary}] {hidden_text(entry)}".rstrip()


def _indented(tree: Tree, entries: Iterator[Entry], brief: bool) -> str:
    lines = []
    slots = [("", "")]  # For each node to come: the start of its line, and of those below it.
    for entry in entries:
        start, below = slots.pop()
        lines.append(start + _line(tree, entry, brief))
        if entry.shown:
            slots.append((below + "└─ ", below + "   "))
            slots += [(below + "├─ ", below + "│  ")] * (entry.shown - 1)
    return "\n".join(lines)


def to_text(tree: Tree, *, max_depth: int | None = None) -> str:
    """A tree as indented text, a node a line, with nothing shortened above `max_depth`.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> print(to_text(tree, max_depth=1))
    play  [n=14, no 36%, yes 64%]
    ├─ outlook = overcast → yes  [n=4, yes 100%]
    ├─ outlook = rainy → yes  [n=5, no 40%, yes 60%] … 2 leaves
    └─ outlook = sunny → no  [n=5, no 60%, yes 40%] … 2 leaves
    """
    return _indented(tree, outline(tree, max_depth), brief=False)


def size_text(tree: Tree) -> str:
    """How many leaves a tree has, and how deep it is."""
    return f"{count(len(leaves(tree)), 'leaf', 'leaves')}, depth {depth(tree)}"


def shortened(tree: Tree) -> str:
    """What `print(tree)` shows: as many levels as fit a screen, with long sets cut short."""
    if depth_within(require_tree(tree), SCREEN) == depth(tree):
        return _indented(tree, outline(tree, brief=True), brief=True)
    top = outline(tree, depth_within(tree, SCREEN, WIDE), max_children=WIDE, brief=True)
    return f"{_indented(tree, top, brief=True)}\n{size_text(tree)}; to_text(tree) shows them all"
