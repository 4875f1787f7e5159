"""A tree as collapsible HTML with no script and nothing to fetch: the notebook display."""

from html import escape

from attrs import evolve

from treelib_fp.export.style import Palette
from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.text import SCREEN, Entry, Outline
from treelib_fp.tree.values import Path
from treelib_fp.tree.wording import answer_text, summary_texts

NESTING = 40
"""Deeper branches are continued further down: browsers limit how deeply elements may nest."""

_STYLE = r"""<style>
.tl-tree{font:13px/1.7 system-ui,sans-serif;max-width:80em;overflow-x:auto;text-align:left}
.tl-tree p{margin:.4em 0;font-size:inherit}
.tl-tree details{margin:0}
.tl-tree details>details,.tl-tree details>div{margin-left:.5em;padding-left:.7em;
border-left:1px solid #8885}
.tl-tree .tl-row{display:flex;align-items:baseline;gap:.6em;list-style:none}
.tl-tree .tl-row:hover{background:#8882}
.tl-tree .tl-row::before{content:"\2022";flex:none;width:1em;text-align:center;opacity:.55}
.tl-tree summary.tl-row{cursor:pointer}
.tl-tree summary.tl-row::before{content:"\25B8"}
.tl-tree [open]>summary.tl-row::before{content:"\25BE"}
.tl-tree .tl-way{flex:1 0 12em;overflow-wrap:anywhere}
.tl-tree .tl-figures{flex:0 0 35em;opacity:.75;font-variant-numeric:tabular-nums}
.tl-tree .tl-bar{flex:none;position:relative;width:8em;height:.75em;background:#8882}
.tl-tree .tl-bar i{position:absolute;top:0;bottom:0}
.tl-tree .tl-key{display:inline-block;width:.75em;height:.75em;margin:0 .35em 0 1.2em}
</style>"""


def _row(palette: Palette, entry: Entry, note: str = "") -> str:
    tree, node = palette.tree, entry.figures
    answer = "" if entry.shown else f" → <b>{escape(answer_text(tree, node))}</b>"
    bar = "".join(
        f'<i style="left:{start:.1%};width:{end - start:.1%};background:{colour}"></i>'
        for start, end, colour in palette.bar(node)
    )
    figures = escape(", ".join(summary_texts(tree, node, answered=not entry.shown, brief=True)))
    return (
        f'<span class="tl-way">{escape(entry.way)}{answer} {note or entry.hidden}</span>'
        + (f'<span class="tl-bar">{bar}</span>' if palette.colours or palette.scale else "")
        + f'<span class="tl-figures">{figures}</span>'
    )


def _parts(entries: list[Entry], palette: Palette, opened: int) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    around: list[list[str]] = []  # The part in which each unclosed branch is written.
    for entry in entries:
        while len(around) > entry.depth:
            around.pop().append("</details>")
        part = around[-1] if around else parts[0]
        if entry.shown and entry.depth and entry.depth % NESTING == 0:
            name = f"part {len(parts) + 1}"
            part.append(f'<div class="tl-row">{_row(palette, entry, f"… see {name}")}</div>')
            parts.append(part := [f"<p>{name}</p>"])
        if entry.shown:
            start = "<details open>" if entry.depth < opened else "<details>"
            part.append(f'{start}<summary class="tl-row">{_row(palette, entry)}</summary>')
            around.append(part)
        else:
            part.append(f'<div class="tl-row">{_row(palette, entry)}</div>')
    for part in around:
        part.append("</details>")
    return parts


def to_html(tree: Tree | Node, *, max_nodes: int | None = 2000, path: Path = ()) -> str:
    """A tree, or the part at `path`, as HTML: the levels that fit in `max_nodes` (`None`: all).

    >>> import treelib_fp as tl
    >>> to_html(tl.grow(tl.datasets.play_tennis(), "play", tl.id3())).count("<summary")
    3
    """
    outline = Outline.of(tree, path)
    entries = list((outline if max_nodes is None else evolve(outline, size=max_nodes)).entries())
    palette = Palette.of(outline.tree, entries)
    legend = "".join(
        f'<span class="tl-key" style="background:{colour}"></span>{escape(text)}'
        for text, colour in palette.legend
    )
    parts = _parts(entries, palette, opened=len(evolve(outline, size=SCREEN).levels()) - 1)
    body = "\n".join(line for part in parts for line in part)
    html = f'<div class="tl-tree">{_STYLE}\n<p>{outline.size_text}{legend}</p>\n{body}\n</div>'
    # A fragment cannot declare its encoding.
    return html.encode("ascii", "xmlcharrefreplace").decode()
