"""A tree in Graphviz's DOT language."""

from html import escape
from typing import Any, Unpack

from treelib_fp.export.cards import Line, Overlay, Picture, wrapped
from treelib_fp.export.style import ACCENT, GREY
from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.text import Outline
from treelib_fp.tree.values import Path

_HEAD = f"""digraph tree {{
  graph [ordering=out, nodesep=0.3, ranksep=0.35, fontname=Helvetica, fontsize=10];
  node [shape=box, style="rounded,filled", color="{GREY}", fontname=Helvetica, fontsize=11];
  edge [arrowhead=none, color="{GREY}", fontname=Helvetica, fontsize=10];"""


def _label(lines: list[Line], margin: str = "") -> str:
    """Graphviz reads backslash escapes and HTML entities even in plain labels."""
    text = f"{margin}\n{margin}".join([text for text, _ in lines])
    text = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'label="{margin}{text}{margin}"'.replace("\n", "\\n")


def _legend(picture: Picture) -> str:
    """A table with the notes, and a row of keys for each group."""

    def cells(text: str, colour: str | None) -> str:
        size = 'fixedsize="true" width="12" height="12"'
        swatch = f'<td bgcolor="{colour}" border="1" color="{GREY}" {size}></td>'
        return f'{swatch if colour else ""}<td align="left">{escape(wrapped(text, 70)[0])} </td>'

    notes = "".join(f'{escape(line)} <br align="left"/>' for line in picture.notes)
    rows = [f'<td><font face="Courier">{notes}</font></td>'] * bool(notes)
    rows += ["".join(cells(*key) for key in group) for group in picture.legend]
    tables = "".join(f'<tr><td><table border="0"><tr>{x}</tr></table></td></tr>' for x in rows)
    return f'  graph [label=<<table border="0">{tables}</table>>];'.replace("\\", "\\\\")


def to_dot(
    tree: Tree | Node,
    *,
    max_depth: int | None = None,
    path: Path = (),
    positive: Any = None,
    horizontal: bool = False,
    **overlay: Unpack[Overlay],
) -> str:
    """A tree, or the part at `path`, as source text for Graphviz. The options are `plot`'s.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> to_dot(tree).splitlines()[6]
    '  0 -> 1 [label=" overcast "];'
    """
    picture = Picture(
        Outline.of(tree, path, max_depth, positive), overlay, named=False, drawn=False
    )
    lines = [_HEAD, *["  graph [rankdir=LR, nodesep=0.1];"] * horizontal]
    for position, card in enumerate(picture.cards):
        way, parent = picture.way(card), card.entry.parent
        pen = f', color="{ACCENT}", penwidth={1 + 2 * card.reach:.2g}' if card.reach else ""
        label = _label((way if parent is None else []) + picture.box(card))
        lines.append(f'  {position} [{label}, fillcolor="{card.fill}"{pen}];')
        if parent is not None:
            lines.append(f"  {parent} -> {position} [{_label(way, ' ')}{pen}];")
    if picture.legend or picture.notes:
        lines.append(_legend(picture))
    return "\n".join([*lines, "}\n"])
