"""A tree in Graphviz's DOT language."""

from collections.abc import Iterable

from treelib_fp.export.look import GREY, cards, palette_of
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.text import require_tree

_HEAD = f"""digraph tree {{
  graph [ordering=out, nodesep=0.3, ranksep=0.35];
  node [shape=box, style="rounded,filled", color="{GREY}", fontname=Helvetica, fontsize=11];
  edge [arrowhead=none, color="{GREY}", fontname=Helvetica, fontsize=10];"""

# Graphviz reads backslash escapes and HTML entities even in plain labels.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def _label(lines: Iterable[str]) -> str:
    return 'label="' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'


def to_dot(tree: Tree, *, max_depth: int | None = None) -> str:
    """A tree as source text for Graphviz.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> to_dot(tree).splitlines()[6]
    '  0 -> 1 [label=" overcast "];'
    """
    palette = palette_of(require_tree(tree))
    lines = [_HEAD]
    for position, (entry, way, title, details) in enumerate(cards(tree, max_depth)):
        fill = "white" if entry.shown else palette.tint(entry.node)
        lines.append(f'  {position} [{_label(title + details)}, fillcolor="{fill}"];')
        if entry.parent is not None:
            lines.append(f"  {entry.parent} -> {position} [{_label(f' {x} ' for x in way)}];")
    return "\n".join([*lines, "}\n"])
