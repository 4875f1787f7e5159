"""A tree in Graphviz's DOT language."""

from collections.abc import Iterable

from treelib_fp.export.style import GREY, Palette, card_of
from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.text import Outline
from treelib_fp.tree.values import Path

_HEAD = f"""digraph tree {{
  graph [ordering=out, nodesep=0.3, ranksep=0.35];
  node [shape=box, style="rounded,filled", color="{GREY}", fontname=Helvetica, fontsize=11];
  edge [arrowhead=none, color="{GREY}", fontname=Helvetica, fontsize=10];"""

# Graphviz reads backslash escapes and HTML entities even in plain labels.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def _label(lines: Iterable[str]) -> str:
    return 'label="' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'


def to_dot(tree: Tree | Node, *, max_depth: int | None = None, path: Path = ()) -> str:
    """A tree, or the part at `path`, as source text for Graphviz.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> to_dot(tree).splitlines()[6]
    '  0 -> 1 [label=" overcast "];'
    """
    outline = Outline.of(tree, path, max_depth)
    entries = list(outline.entries(brief=True, named=False))
    palette, lines = Palette.of(outline.tree, entries), [_HEAD]
    for position, entry in enumerate(entries):
        _, way, title, details = card_of(outline.tree, entry)
        fill = palette.fill(entry)
        lines.append(f'  {position} [{_label(title + details)}, fillcolor="{fill}"];')
        if entry.parent is not None:
            lines.append(f"  {entry.parent} -> {position} [{_label(f' {x} ' for x in way)}];")
        elif way:
            lines.append(f"  graph [{_label(way)}, labelloc=t, fontname=Helvetica, fontsize=10];")
    return "\n".join([*lines, "}\n"])
