"""A tree as collapsible HTML with no script and nothing to fetch: the notebook display."""

from collections.abc import Iterable
from html import escape
from typing import Any, Unpack

from attrs import evolve
from toolz import concat

from treelib_fp.export.cards import Card, Overlay, Picture
from treelib_fp.export.style import INK, WHITE, Patch
from treelib_fp.options import number
from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.text import SCREEN, Outline
from treelib_fp.tree.values import Path

NESTING = 40
"""Deeper branches are continued further down: browsers limit how deeply elements may nest."""

_STYLE = r"""<style>
.tl-tree{font:13px/1.7 system-ui,sans-serif;max-width:90em;overflow-x:auto;text-align:left}
.tl-tree p{margin:.4em 0;font-size:inherit}
.tl-tree details{margin:0}
.tl-tree pre{line-height:1.3}
.tl-tree details>details,.tl-tree details>div{margin-left:.5em;padding-left:.7em;
border-left:1px solid #8885}
.tl-tree .tl-row{display:flex;align-items:baseline;gap:.6em;list-style:none}
.tl-tree .tl-row:hover{background:#8882}
.tl-tree .tl-row::before{content:"\2022";flex:none;width:1em;text-align:center;opacity:.55}
.tl-tree summary.tl-row{cursor:pointer}
.tl-tree summary.tl-row::before{content:"\25B8"}
.tl-tree [open]>summary.tl-row::before{content:"\25BE"}
.tl-tree .tl-way{flex:1 0 12em;overflow-wrap:anywhere}
.tl-tree .tl-levels{display:inline-block;vertical-align:top}
.tl-tree .tl-levels>summary{display:block;cursor:pointer;text-decoration:underline dotted}
.tl-tree .tl-levels[open]>summary{opacity:.6}
.tl-tree .tl-number{flex:0 0 4.5em;opacity:.75;white-space:nowrap}
.tl-tree .tl-figures{flex:0 0 var(--figures);font-variant-numeric:tabular-nums}
.tl-tree .tl-figures>span{padding:.1em .4em;border-radius:.2em}
.tl-tree .tl-given{flex:0 0 var(--given);opacity:.75}
.tl-tree .tl-bar{flex:none;position:relative;width:6em;height:.75em;background:#8883}
.tl-tree .tl-chart{flex:none;position:relative;width:9em;align-self:start;margin:2px 1px}
.tl-tree .tl-chart[title]{height:2em}
.tl-tree i,.tl-tree u,.tl-tree svg{position:absolute}
.tl-tree svg{width:100%;height:100%;overflow:visible;fill:none;background:#8881}
.tl-tree polyline{vector-effect:non-scaling-stroke}
.tl-tree .tl-chart i,.tl-tree .tl-key i{box-shadow:0 0 0 .5px #888}
.tl-tree u{height:100%;border-left:1.5px solid}
.tl-tree .tl-path{background:#7A5CF022;box-shadow:inset 3px 0 #7A5CF0}
.tl-tree .tl-turn{color:#7A5CF0;display:inline-block}
.tl-tree .tl-note{margin-left:2em}
.tl-tree .tl-key{display:inline-block;position:relative;width:.8em;height:.8em;margin:0 .4em 0 1em}
</style>"""


def _painted(patches: Iterable[Patch]) -> str:
    return "".join(
        f'<i style="left:{a:.1%};width:{b - a:.1%};bottom:{low:.0%};height:{high - low:.0%};'
        f'background:{colour}"></i>'
        for colour, a, b, low, high in patches
    )


def _chart(card: Card) -> str:
    """The labels of the axis are the chart's tooltip."""
    if card.chart is None:
        return '<span class="tl-chart"></span>'
    bars, cuts, labels, _, curves = card.chart
    lines = "".join(f'<u style="left:{x:.1%}"></u>' for x in cuts)
    for colour, corners in curves:
        points = " ".join(f"{x:.2f},{1 - y:.2f}" for x, y in corners)
        pen = f'stroke="{colour.replace(INK, "currentColor")}" points="{points}"'
        lines += f'<svg viewBox="0 0 1 1" preserveAspectRatio="none"><polyline {pen}/></svg>'
    title = escape(f"{card.question or 'curve'}: {' | '.join(x for _, x in sorted(labels))}")
    return f'<span class="tl-chart" title="{title}">{_painted(bars)}{lines}</span>'


def _row(picture: Picture, card: Card, note: str = "") -> str:
    entry, way, outline = card.entry, escape(card.entry.way), picture.outline
    if " more}" in way:
        full = outline.heading(False) if entry.parent is None else next(outline.ways_to(entry.at))
        way = f'<details class="tl-levels"><summary>{way}</summary>{escape(full)}</details>'
    answer = card.answer and f" → <b>{escape(card.answer)}</b>"
    turn = card.turn and f' <b class="tl-turn">{escape(card.turn)}</b>'
    shade = f' style="background:{card.fill};color:{INK}"' if card.fill != WHITE else ""
    bar = f'<span class="tl-bar">{_painted(picture.palette.bar(entry.summary))}</span>'
    return (
        f'<span class="tl-way">{way}{answer}{turn} {note or entry.hidden}</span>'
        f'<span class="tl-number">{card.number}</span>{"" if picture.palette.frame else bar}'
        f'<span class="tl-figures"><span{shade}>{escape(outline.figures(entry))}</span></span>'
        + (card.given and f'<span class="tl-given">{escape(card.given)}</span>')
        + (_chart(card) if card.given or picture.palette.frame else "")
    )


def _widths(picture: Picture) -> str:
    """The columns of figures are as wide as the first texts, up to a limit."""
    figures = max(len(picture.outline.figures(card.entry)) for card in picture.cards[:200])
    given = max(len(card.given) for card in picture.cards)
    return f"--figures:{min(figures, 60) + 1}ch;--given:{min(given, 40)}ch"


def _parts(picture: Picture, opened: int) -> list[list[str]]:
    """Branches are open down to the depth `opened`, and along the record's path."""
    parts: list[list[str]] = [[]]
    around: list[list[str]] = []  # The part in which each unclosed branch is written.
    for card in picture.cards:
        entry, row = card.entry, _row(picture, card)
        kind = 'class="tl-row tl-path"' if card.reach else 'class="tl-row"'
        while len(around) > entry.depth:
            around.pop().append("</details>")
        part = around[-1] if around else parts[0]
        if entry.shown and entry.depth and entry.depth % NESTING == 0:
            name = f"part {len(parts) + 1}"
            part.append(f"<div {kind}>{_row(picture, card, f'… see {name}')}</div>")
            parts.append(part := [f"<p>{name}</p>"])
        if entry.shown:
            start = "<details open>" if entry.depth < opened or card.reach else "<details>"
            part.append(f"{start}<summary {kind}>{row}</summary>")
            around.append(part)
        else:
            part.append(f"<div {kind}>{row}</div>")
    for part in around:
        part.append("</details>")
    return parts


def to_html(
    tree: Tree | Node,
    *,
    max_nodes: int | None = 2000,
    path: Path = (),
    positive: Any = None,
    **overlay: Unpack[Overlay],
) -> str:
    """A tree, or the part at `path`, as HTML: the levels that fit in `max_nodes` (`None`: all).

    The other options are `plot`'s.

    >>> import treelib_fp as tl
    >>> to_html(tl.grow(tl.datasets.play_tennis(), "play", tl.id3())).count("<summary")
    3
    """
    outline = Outline.of(tree, path, None, positive)
    shown = outline if max_nodes is None else evolve(outline, size=number(max_nodes, "max_nodes"))
    picture = Picture(shown, overlay, named=True)
    legend = "".join(
        f'<span class="tl-key">{_painted([Patch(colour, 0, 1)])}</span>{escape(text)}'
        if colour
        else f'<span class="tl-note">{escape(text)}</span>'
        for text, colour in concat(picture.legend)
    )
    body = "\n".join(concat(_parts(picture, len(evolve(outline, size=SCREEN).levels()) - 1)))
    if notes := "\n".join(picture.notes):
        body += f"\n<pre>{escape(notes)}</pre>"
    # The other two classes keep a notebook from reading a formula between two dollar signs.
    start = f'<div class="tl-tree tex2jax_ignore mathjax_ignore" style="{_widths(picture)}">'
    html = f"{start}{_STYLE}\n<p>{outline.size_text}{legend}</p>\n{body}\n</div>"
    # A fragment cannot declare its encoding.
    return html.encode("ascii", "xmlcharrefreplace").decode()
