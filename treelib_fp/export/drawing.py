"""A picture laid out as lines, boxes and words. Lengths are in points, and y grows downwards."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np
from attrs import Factory, define
from toolz import groupby

from treelib_fp.arrays import Floats
from treelib_fp.export.cards import Card, Line, Picture, wrapped
from treelib_fp.export.charts import Chart
from treelib_fp.export.style import ACCENT, FAINT, GREY, INK, SOFT, WHITE, Key, Patch

LINE, PAD, BAR, GAP, FORK = 12.0, 5.0, 6.0, 10.0, 22.0
NARROWEST, PLOT, AXIS, PANEL = 54.0, 28.0, 10.0, 112.0
"""The least width of a box; the height of a chart's bars and of its axis, and its width."""

SLIDE = 16 / 9


class Font(NamedTuple):
    size: float
    weight: str
    colour: str


FONTS: dict[str, Font] = {
    "title": Font(9.5, "bold", INK),
    "plain": Font(9.0, "normal", INK),
    "minor": Font(8.5, "normal", "#333333"),
    "given": Font(8.5, "normal", "#064B36"),
    "record": Font(8.5, "bold", ACCENT),
    "axis": Font(7.0, "normal", SOFT),
}

Point: TypeAlias = tuple[float, float]


class Shape(NamedTuple):
    """A line or an outline through some points."""

    points: list[Point]
    stroke: str
    thickness: float
    fill: str = "none"


@define
class Drawing:
    """Layers from the back to the front. `measure` gives the width of a text in a font."""

    measure: Callable[[str, Font], float]
    lines: list[Shape] = Factory(list)
    boxes: list[Shape] = Factory(list)
    marks: list[Shape] = Factory(list)
    words: list[tuple[float, float, str, Font, str]] = Factory(list)
    """The middle of each text's line, and the side of it that is at x."""

    def widest(self, lines: Iterable[Line]) -> float:
        return max((self.measure(text, FONTS[role]) for text, role in lines), default=0.0)

    def write(self, x: float, top: float, lines: Iterable[Line], align: str = "center") -> None:
        for i, (text, role) in enumerate(lines):
            self.words.append((x, top + LINE * (i + 0.5), text, FONTS[role], align))

    def join(self, points: list[Point], card: Card) -> None:
        """The line to a node. That of a record is as thick as the share that takes it."""
        pen = (ACCENT, 1 + 1.6 * card.reach) if card.reach else (GREY, 0.8)
        self.lines.append(Shape(points, *pen))

    def box(self, card: Card, *area: float) -> None:
        pen = (ACCENT, 0.8 + card.reach) if card.reach else (GREY, 0.7)
        self.boxes.append(Shape(_corners(*area), *pen, card.fill))

    def paint(self, patches: Iterable[Patch], *area: float, edge: float = 0.0) -> None:
        left, top, width, height = area
        for colour, a, b, low, high in patches:
            part = (
                left + a * width,
                top + (1 - high) * height,
                (b - a) * width,
                (high - low) * height,
            )
            self.marks.append(Shape(_corners(*part), SOFT, edge, colour))

    def bar(self, card: Card, left: float, top: float, width: float) -> None:
        if card.bar:
            track = WHITE if card.bar[0].colour in (SOFT, GREY) else FAINT
            self.paint([Patch(track, 0, 1), *card.bar], left, top, width, BAR, edge=0.2)

    def chart(self, chart: Chart, left: float, top: float, width: float, height: float) -> None:
        """Bars above their labels. A label is left out if an earlier one is in its way."""
        self.paint([Patch(WHITE, 0, 1)], left - 2, top - 2, width + 4, height + AXIS + 2)
        self.paint(chart.bars, left, top, width, height, edge=0.25)
        thin = 0.5 / width
        cuts = [Patch(INK, x - thin, x + thin, -0.06, 1.04) for x in chart.cuts]
        self.paint([Patch(GREY, 0, 1, -0.015, 0), *cuts], left, top, width, height)
        taken: list[Point] = []
        for place, text in chart.labels:
            while (half := self.measure(text, FONTS["axis"]) / 2) > width / 2 * chart.room and len(
                text
            ) > 2:
                text = text[:-2] + "…"
            x = min(max(place * width, half), width - half)
            if all(abs(x - other) > half + reach + 1 for other, reach in taken):
                taken.append((x, half))
                self.words.append((left + x, top + height + 5.5, text, FONTS["axis"], "center"))

    def bounds(self) -> tuple[float, float, float, float]:
        """The left, top, right and bottom of all that is drawn."""
        points = [point for shape in self.boxes + self.marks for point in shape.points[::2]]
        for x, y, text, font, align in self.words:
            width = self.measure(text, font)
            start = x - width * {"left": 0, "center": 0.5, "right": 1}[align]
            points += [(start, y - LINE / 2), (start + width, y + LINE / 2)]
        (left, top), (right, bottom) = np.min(points, axis=0), np.max(points, axis=0)
        return left, top, right, bottom

    def legend(self, groups: Sequence[Sequence[Key]]) -> None:
        """The keys below all else, in centred rows. A group starts a row unless it fits in one."""
        left, _, right, bottom = self.bounds()
        room = max(right - left, 360)
        rows: list[list[tuple[float, str, str | None]]] = [[]]
        for group in groups:
            keys = [(wrapped(text, 70)[0], colour) for text, colour in group]
            sized = [(self.widest([(x, "plain")]) + GAP + LINE * bool(c), x, c) for x, c in keys]
            for i, key in enumerate(sized):
                wanted = sum(each[0] for each in rows[-1] + ([key] if i else sized))
                if rows[-1] and wanted > room:
                    rows.append([])
                rows[-1].append(key)
            rows[-1].append((GAP, "", None))
        for i, row in enumerate(rows):
            *starts, across = accumulate((key[0] for key in row), initial=0.0)
            for start, (_, text, colour) in zip(starts, row, strict=True):
                x, y = (left + right - across) / 2 + GAP + start, bottom + GAP + i * (LINE + 3)
                if colour:
                    self.paint([Patch(colour, 0, 1)], x, y + 1.5, 9, 9, edge=0.3)
                self.write(x + LINE * bool(colour), y, [(text, "plain")] * bool(text), "left")


def _corners(left: float, top: float, width: float, height: float) -> list[Point]:
    return [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]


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
    widths, heights = [], []
    for card, lines in zip(cards, texts, strict=True):
        widths.append(max(drawing.widest(lines), PANEL if card.chart else NARROWEST) + 2 * PAD)
        below = PLOT + AXIS + PAD if card.chart else 0.0
        heights.append(LINE * len(lines) + (BAR + 2) * bool(card.bar) + below + 2 * PAD - 2)
    rooms = [max(x, drawing.widest(way)) + GAP for x, way in zip(widths, ways, strict=True)]
    depths = [card.entry.depth for card in cards]
    above, tallest = np.zeros((2, max(depths) + 1))
    np.maximum.at(above, depths, [LINE * len(way) for way in ways])
    np.maximum.at(tallest, depths, heights)
    tops = np.cumsum(above + tallest + FORK) - tallest - FORK
    centres = tidy([card.entry.parent for card in cards], rooms)
    for card, lines, way, x, width, height in zip(
        cards, texts, ways, centres, widths, heights, strict=True
    ):
        top, left = tops[depth := card.entry.depth], x - width / 2
        start = top - LINE * len(way) - 2
        if (parent := card.entry.parent) is not None:
            fork, middle = top - above[depth] - FORK / 2 - 2, centres[parent]
            points = [(middle, tops[depth - 1]), (middle, fork), (x, fork), (x, start - 1)]
            drawing.join(points, card)
        drawing.write(x, start, way)
        drawing.box(card, left, top, width, height)
        drawing.write(x, top + PAD - 2, lines)
        drawing.bar(card, left + PAD, top + PAD + LINE * len(lines), width - 2 * PAD)
        if card.chart:
            y = top + height - PLOT - AXIS - PAD + 2
            drawing.chart(card.chart, left + PAD, y, width - 2 * PAD, PLOT)


def sideways(picture: Picture, drawing: Drawing) -> None:
    """The root at the left, and each leaf led to its line of a table at the right.

    Every node has a row of its own, a branch's between those of its children. So a child need not
    clear its parent, and a deep tree is hardly wider than a shallow one.
    """
    cards = picture.cards
    ways = [picture.way(card, 52) for card in cards]
    if not cards[0].entry.at:
        ways[0] = [(text, "title") for text in wrapped(cards[0].entry.way)] + ways[0]
    middles, bottom = [0.0] * len(cards), 0.0
    for i in _in_order([card.entry.parent for card in cards]):
        height = LINE * len(ways[i]) + 3.5
        middles[i], bottom = bottom + height / 2, bottom + height
    widths = [drawing.widest(way) + 2 * PAD for way in ways]
    asides: list[list[Line]] = [[(_aside(card), "minor")] * bool(card.question) for card in cards]
    reaches = [x + PAD + drawing.widest(aside) for x, aside in zip(widths, asides, strict=True)]
    columns = [
        (column, drawing.widest(column) + GAP)
        for column in zip(*(_cells(picture, card) for card in cards), strict=True)
    ]
    panel = (PANEL + 2 * GAP) * any(card.chart for card in cards)
    table = panel + NARROWEST + sum(width for _, width in columns if width > GAP)
    room = SLIDE * (bottom + 4 * GAP) - table - 4 * GAP
    depths = np.array([card.entry.depth for card in cards])
    step = float(np.clip(((room - np.array(reaches)) / np.maximum(depths, 0.1)).min(), 18, 64))
    edge = float((depths * step + reaches).max()) + GAP
    for i, card in enumerate(cards):
        left, y, height = depths[i] * step, middles[i], LINE * len(ways[i]) + 1.5
        if (parent := card.entry.parent) is not None:
            fork = left - step + min(step / 2, widths[parent] / 2)
            drawing.join([(fork, middles[parent]), (fork, y), (left, y)], card)
        drawing.box(card, left, y - height / 2, widths[i], height)
        drawing.write(left + PAD, y - LINE * len(ways[i]) / 2, ways[i], "left")
        drawing.write(left + widths[i] + PAD, y - LINE / 2, asides[i], "left")
        if card.chart:
            drawing.lines.append(Shape([(left + reaches[i] + PAD, y), (edge, y)], FAINT, 0.6))
            drawing.chart(card.chart, edge + PAD, y - 12, PANEL, 16)
        x = edge + panel
        if not card.question:
            leader = (ACCENT, 1.0) if card.reach else ("#C8C8C8", 0.6)
            drawing.lines.append(Shape([(left + widths[i], y), (x - PAD, y)], *leader))
        for column, width in columns:
            drawing.write(x, y - LINE / 2, column[i : i + 1] if column[i][0] else (), "left")
            x += width * (width > GAP)
        if not card.question:
            drawing.bar(card, x, y - BAR / 2, NARROWEST)


def _aside(card: Card) -> str:
    return ", ".join(filter(None, [card.figure, card.size]))


def _cells(picture: Picture, card: Card) -> list[Line]:
    """A node's line of the table. A branch has only the figures of the given rows there."""
    rated = picture.outline.positive is not None
    cells: list[Line] = [(card.number or card.entry.hidden, "minor")]
    cells += [(f"→ {card.answer}", "minor") if rated else (card.answer, "title")]
    cells += [(card.figure, "title" if rated else "plain"), (card.mark, "minor")]
    cells += [(card.size, "minor")]
    shown: list[Line] = [
        ("" if card.question else wrapped(x or " ", 40)[0].strip(), role) for x, role in cells
    ]
    return [*shown, (", ".join(card.given), "given")]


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
