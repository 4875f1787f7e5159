"""Where the nodes of a picture go: from the top down, or from left to right."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from toolz import groupby

from treelib_fp.arrays import Floats
from treelib_fp.export.cards import Card, Line, Picture, wrapped
from treelib_fp.export.drawing import AXIS, BAR, GAP, LINE, PAD, Drawing, Shape
from treelib_fp.export.style import ACCENT, FAINT

FORK, NARROWEST = 22.0, 54.0
PANEL, PLOT = 112.0, 28.0
"""The width of a chart, and the height of its bars in a box."""

SLIDE = 16 / 9


def tidy(parents: Sequence[int | None], widths: Sequence[float]) -> list[float]:
    """The centre of each node, given in preorder, so that none overlap. The root's is 0.

    Reingold and Tilford, "Tidier drawings of trees" (1981), for any children and any widths.

    >>> tidy([None, 0, 0], [1, 2, 4])
    [0.0, -1.5, 1.5]
    """
    families = groupby(parents.__getitem__, range(len(parents)))
    centres = [0.0] * len(parents)
    sides: dict[int, tuple[Floats, Floats]] = {}  # A subtree's edges by level, from its root.
    for node in reversed(range(len(parents))):
        left = right = np.empty(0)
        at, below = 0.0, families.get(node, [])
        for child in below:
            near, far = sides.pop(child)
            gaps = right[: len(near)] - near[: len(right)]
            centres[child] = at = float(gaps.max()) if len(gaps) else 0.0
            left = np.append(left, near[len(left) :] + at)
            right = np.append(far + at, right[len(far) :])
        for child in below:
            centres[child] -= at / 2
        half = widths[node] / 2
        sides[node] = np.append(-half, left - at / 2), np.append(half, right - at / 2)
    for node, parent in enumerate(parents):
        centres[node] += 0.0 if parent is None else centres[parent]
    return centres


def downwards(picture: Picture, drawing: Drawing) -> None:
    """The root at the top, and a row of boxes for each depth."""
    cards = picture.cards
    texts, ways = list(map(picture.box, cards)), list(map(picture.way, cards))
    barred = picture.outline.positive is None  # A rate is in the shade already.
    bars = [picture.palette.bar(card.entry.summary) if barred else [] for card in cards]
    plots = [
        0.0 if x.chart is None else PLOT * (1 + bool(x.chart.lines)) + AXIS + PAD for x in cards
    ]
    widths, heights = [], []
    for lines, bar, plot in zip(texts, bars, plots, strict=True):
        widths.append(max(drawing.widest(lines), PANEL if plot else NARROWEST) + 2 * PAD)
        heights.append(LINE * len(lines) + (BAR + 2) * bool(bar) + plot + 2 * PAD - 2)
    rooms = [max(x, drawing.widest(way)) + GAP for x, way in zip(widths, ways, strict=True)]
    depths = [card.entry.depth for card in cards]
    above, tallest = np.zeros((2, max(depths) + 1))
    np.maximum.at(above, depths, [LINE * len(way) for way in ways])
    np.maximum.at(tallest, depths, heights)
    tops = np.cumsum(above + tallest + FORK) - tallest - FORK
    centres = tidy([card.entry.parent for card in cards], rooms)
    nodes = zip(cards, texts, ways, bars, plots, centres, widths, heights, strict=True)
    for card, lines, way, bar, plot, x, width, height in nodes:
        top, left = tops[depth := card.entry.depth], x - width / 2
        start = top - LINE * len(way) - 2
        if (parent := card.entry.parent) is not None:
            fork, middle = top - above[depth] - FORK / 2 - 2, centres[parent]
            points = [(middle, tops[depth - 1]), (middle, fork), (x, fork), (x, start - 1)]
            drawing.join(points, card)
        drawing.write(x, start, way)
        drawing.box(card, left, top, width, height)
        own = [line for line in lines if line[1] != "given"]
        drawing.write(x, top + PAD - 2, own)
        y = top + PAD + LINE * len(own)
        drawing.bar(bar, left + PAD, y, width - 2 * PAD)
        drawing.write(x, y + (BAR + 2) * bool(bar), lines[len(own) :])
        if card.chart:
            y = top + height - plot + 2
            drawing.chart(card.chart, left + PAD, y, width - 2 * PAD, plot - AXIS - PAD)


def _plan(picture: Picture, drawing: Drawing, letters: int, table: float) -> tuple[Any, ...]:
    """The rows if conditions are wrapped at some letters, and a table of some width follows.

    That is the width of the least slide that holds it all; each node's condition, the height of its
    middle and its box's width; how far each depth is set in; and where the charts and table begin.
    """
    cards, curved = picture.cards, bool(picture.palette.frame)
    ways: list[list[Line]] = [
        [(text, "plain" if x.entry.at else "title") for text in wrapped(x.entry.way, letters)]
        for x in cards
    ]
    middles, bottom = np.zeros(len(cards)), 0.0
    for i in _in_order([card.entry.parent for card in cards]):
        height = LINE * len(ways[i]) + (4 if cards[0].given else 2)
        height = max(height, PLOT + AXIS + PAD) if curved and cards[i].chart else height
        middles[i], bottom = bottom + height / 2, bottom + height
    widths = np.array([drawing.widest(way) + 2 * PAD for way in ways])
    reaches = widths + [sum(drawing.widest([x]) + PAD for x in _aside(picture, y)) for y in cards]
    depths, slide = np.array([card.entry.depth for card in cards]), SLIDE * (bottom + 4 * GAP)
    spare = slide - 3 * GAP - reaches - table
    step = float(np.clip((spare / np.maximum(depths, 0.1)).min(), 18, 64))
    extent = slide + max((depths * step - spare).max(), 0)
    return extent, ways, middles, widths, step, (depths * step + reaches).max() + GAP


def sideways(picture: Picture, drawing: Drawing) -> None:
    """The root at the left, and each leaf led to its line of a table at the right.

    Every node has a row of its own, a branch's between those of its children. So a child need not
    clear its parent, and each depth is set in by as much as the shape of a slide allows.
    """
    cards = picture.cards
    panel = (PANEL + 2 * GAP) * any(card.chart for card in cards)
    table = panel + _table(picture, drawing, 0, [])
    plans = [_plan(picture, drawing, letters, table) for letters in (76, 52, 36)]
    _, ways, middles, widths, step, edge = min(plans, key=lambda plan: plan[0])
    for i, (card, y) in enumerate(zip(cards, middles, strict=True)):
        left, height = card.entry.depth * step, LINE * len(ways[i])
        if (parent := card.entry.parent) is not None:
            fork = left - step + min(step, widths[parent]) / 2
            drawing.join([(fork, middles[parent]), (fork, y), (left, y)], card)
        drawing.box(card, left, y - height / 2, widths[i], height)
        drawing.write(left + PAD, y - height / 2, ways[i], "left")
        x = left + widths[i]
        for line in _aside(picture, card):
            drawing.write(x + PAD, y - LINE / 2, [line], "left")
            x += PAD + drawing.widest([line])
        if card.chart:
            drawing.lines.append(Shape([(x + PAD, y), (edge, y)], FAINT, 0.6))
            tall = PLOT if card.chart.lines else 16
            drawing.chart(card.chart, edge + PAD, y - tall / 2 - 4, PANEL, tall)
        elif not card.question:
            pen = (ACCENT, 1.0) if card.reach else ("#C8C8C8", 0.6)
            drawing.lines.append(Shape([(x + 2, y), (edge + panel - PAD, y)], *pen))
    _table(picture, drawing, edge + panel, middles.tolist())


def _aside(picture: Picture, card: Card) -> list[Line]:
    """What follows a node's condition. A leaf's figures are in the table."""
    figures, _, share = picture.figures(card)
    texts = *figures[:1], share or card.entry.summary.size, picture.outline.test(card.entry)
    seen = ", ".join(filter(None, texts)) if card.question else ""
    lines: list[Line] = [(card.turn, "record"), (seen, "minor")]
    return [(wrapped(text, 90)[0], role) for text, role in lines if text]


def _table(picture: Picture, drawing: Drawing, left: float, middles: Sequence[float]) -> float:
    """Draw the figures of the nodes whose heights are given. The result is the table's width."""
    rated, rows = picture.outline.positive is not None, []
    for card in picture.cards:
        figures, mark, share = picture.figures(card)
        cells: list[Line] = [
            (card.number or card.entry.hidden, "minor"),
            (f"→ {card.answer}", "minor") if rated else (card.answer, "title"),
            (", ".join(figures), "title" if rated else "plain"),
        ]
        cells += [(text, "minor") for text in (mark, card.entry.summary.size, share)]
        rows.append([("" if card.question else text, role) for text, role in cells])
        rows[-1].append((card.given, "given"))
    x = left
    for position, column in enumerate(zip(*rows, strict=True)):
        lines = [[(text, role) for text in wrapped(cell, 50)[:1]] for cell, role in column]
        for line, y in zip(lines, middles, strict=False):
            drawing.write(x, y - LINE / 2, line, "left")
        x += max(map(drawing.widest, lines)) + GAP * any(lines)
        if position == 2:  # The bar goes beside the figure that it shows.
            for card, y in zip(picture.cards, middles, strict=False):
                if not card.question:
                    drawing.bar(picture.palette.bar(card.entry.summary), x, y - BAR / 2, NARROWEST)
            x += (NARROWEST + GAP) * (not picture.palette.frame)
    return x - left


def _in_order(parents: Sequence[int | None]) -> list[int]:
    """Nodes given in preorder, with each moved to after the first half of its children."""
    families, order = groupby(parents.__getitem__, range(len(parents))), []
    stack = [0]
    while stack:
        if (node := stack.pop()) < 0:
            order.append(~node)
        else:
            half = (len(below := families.get(node, [])) + 1) // 2
            stack += reversed([*below[:half], ~node, *below[half:]])
    return order
