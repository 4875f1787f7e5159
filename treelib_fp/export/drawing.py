"""A sheet of lines, boxes and words. Lengths are in points, and y grows downwards."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from attrs import Factory, define

from treelib_fp.export.cards import Card, Line, wrapped
from treelib_fp.export.charts import Chart
from treelib_fp.export.style import ACCENT, GREY, INK, SOFT, WHITE, Key, Patch, Point

LINE, PAD, BAR, GAP = 12.0, 5.0, 6.0, 10.0
AXIS = 10.0
"""The height of the labels under a chart."""


class Font(NamedTuple):
    size: float
    weight: str
    colour: str
    families: tuple[str, ...] = ()


FONTS: dict[str, Font] = {
    "title": Font(9.5, "bold", INK),
    "plain": Font(9.0, "normal", INK),
    "minor": Font(8.5, "normal", "#2A2A2A"),
    "given": Font(8.5, "normal", "#003B26"),
    "record": Font(8.5, "bold", ACCENT),
    "axis": Font(7.0, "normal", SOFT),
    "note": Font(8.5, "normal", INK, ("monospace",)),
}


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

    def bar(self, bar: list[Patch], left: float, top: float, width: float) -> None:
        if bar:
            self.paint([Patch("#F2F2F2", 0, 1), *bar], left, top, width, BAR)

    def chart(self, chart: Chart, left: float, top: float, width: float, height: float) -> None:
        """Bars above their labels. A label is left out if an earlier one is in its way."""
        self.paint([Patch(WHITE, 0, 1)], left - 2, top - 2, width + 4, height + AXIS + 2)
        self.paint(chart.bars, left, top, width, height, edge=0.25)
        self.paint([Patch(GREY, 0, 1, 0, 0)], left, top, width, height, edge=0.3)
        cuts = [Patch(INK, x, x, -0.06, 1.04) for x in chart.cuts]
        self.paint(cuts, left, top, width, height, edge=1.2)
        for colour, corners in chart.lines:
            points = [(left + x * width, top + (1 - y) * height) for x, y in corners]
            self.marks.append(Shape(points + points[::-1], colour, 0.6 if colour == GREY else 1.1))
        taken: list[Point] = []
        room = width / 2 * chart.room
        for place, text in chart.labels:
            while (half := self.measure(text, FONTS["axis"]) / 2) > room and len(text) > 2:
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

    def legend(self, groups: Sequence[Sequence[Key]], notes: Sequence[str]) -> None:
        """The notes and then the keys, centred. A group starts a row unless it fits in one."""
        left, _, right, bottom = self.bounds()
        lines: list[Line] = [(x + " " * (len(x) // 12), "note") for x in notes]  # hinting widens
        self.write((left + right - self.widest(lines)) / 2, bottom + GAP, lines, "left")
        bottom += LINE * len(lines) + GAP * bool(lines)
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
