"""The colours of a tree's pictures, and what they mean."""

from collections.abc import Sequence
from functools import cache
from math import floor, isfinite, log10
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treelib_fp.tree.text import Entry, Outline
from treelib_fp.tree.values import Description
from treelib_fp.tree.wording import Summary, figure, literal, percent, root_summary, target_text

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""

WARM = ("#FFFEF5", "#FFE592", "#FDBE66", "#FA9A5A", "#F47B5E")
COOL = ("#F7FBFF", "#D6E7F5", "#B2D4EC", "#90C1E4", "#6FAEDC")
"""Shades for rates and for numbers. Each is darker than the last, and black reads on them all."""

WHITE, FAINT, GREY, SOFT, INK = "#FFFFFF", "#E4E4E4", "#999999", "#444444", "#111111"
ACCENT = "#3B1FA8"
"""The colour of a record's path, which no class or shade is near."""
GIVEN = "#00875A"
"""The colour of the curves of the rows given."""

SLIVER = 0.01
"""A node with less than this share of the weight does not stretch the scale of shades."""

Key: TypeAlias = tuple[str, str | None]
"""Words of a legend, and the colour that they explain."""


class Patch(NamedTuple):
    """A coloured rectangle in a square that runs from 0 to 1, rightwards and upwards."""

    colour: str
    left: float
    right: float
    low: float = 0.0
    high: float = 1.0


Point: TypeAlias = tuple[float, float]


class Palette:
    """A colour for each class, or else shades over a `scale` of rates or of predicted numbers.

    Some nodes may lie beyond the scale, but all lie `within`. `spans` is the scale of the bars
    that show a spread or an interval, and `frame` has those of the curves' two axes. Where colours
    run out, the lightest classes are grey.
    """

    def __init__(self, outline: Outline, nodes: Sequence[Summary]) -> None:
        self.tree, self.positive = outline.tree, outline.positive
        self.root = root_summary(self.tree)
        shares = self.root.shares or [0.0] * len(self.tree.classes)
        heaviest = sorted(sorted(range(len(shares)), key=lambda i: -shares[i])[: len(COLOURS)])
        chosen = dict(zip(heaviest, COLOURS, strict=False))
        self.colours = [chosen.get(i, GREY) for i in range(len(shares))]
        amounts = [(x, each.node.weight) for each in nodes if (x := self.amount(each)) is not None]
        every = [x for x, _ in amounts]
        solid = [x for x, weight in amounts if weight >= SLIVER * nodes[0].node.weight]
        self.scale = _ends(solid if len({*filter(isfinite, solid)}) > 1 else every)
        self.within = min(every, default=0.0), max(every, default=0.0)
        zero = [0.0] * bool(self.root.description.interval)
        self.spans = _ends([end for each in nodes for end in _span(each.description)] + zero)
        curves = [x.description.curve for x in (self.root, *nodes) if x.description.curve]
        axes = (np.concatenate([[0], *each]) for each in zip(*curves, strict=True))
        self.frame = [(float(each.min()), float(each.max())) for each in axes]

    def amount(self, said: Summary) -> float | None:
        """What a node is shaded by: the rate seen, or the number that it predicts or else saw."""
        if self.positive is not None:
            return said.rate(self.positive)
        figures, name = said.description[:2]
        value = figures[name] if said.model.text and name else said.node.value
        is_number = isinstance(value, float) and not self.tree.classes
        return value if is_number and value == value else None

    def shade(self, amount: float) -> str:
        """The colour of a rate or a number."""
        place = min(max(_along(amount, self.scale), 0), 1) if self.scale else 0
        return _mixed(COOL if self.positive is None else WARM, round(place * 256))

    def fill(self, entry: Entry) -> str:
        """A node's shade. Without a scale, a branch is white and a leaf has its class's tint."""
        if self.scale:
            return WHITE if (x := self.amount(entry.summary)) is None else self.shade(x)
        if entry.shown or (own := entry.summary.own) is None:
            return WHITE
        return _mixed((WHITE, self.colours[own]), 46)

    def bar(self, said: Summary) -> list[Patch]:
        """The class shares seen, the rate beside the highest, or a number and its span."""
        if self.positive is not None:
            return [Patch(COLOURS[5], 0.0, (self.amount(said) or 0.0) / (self.within[1] or 1))]
        if self.spans and (span := _span(said.description)):
            start, middle, end, zero = [0.02 + 0.96 * _along(x, self.spans) for x in (*span, 0)]
            ticks = [(COLOURS[5], zero)] * bool(said.description.interval)
            marks = [Patch(colour, x - 0.015, x + 0.015) for colour, x in [*ticks, (INK, middle)]]
            return [Patch(GREY, start, end), *marks]
        return [Patch(*each) for each in self.stacked(said.shares)]

    def stacked(self, amounts: Sequence[float]) -> list[tuple[str, float, float]]:
        """An amount of each class, end to end: each colour with its start and its end."""
        stretches, start = [], 0.0
        for colour, amount in zip(self.colours, amounts, strict=False):
            if amount > 0 and colour != GREY:
                stretches.append((colour, start, start := start + amount))
        return [*stretches, (GREY, start, end)] if (end := sum(amounts)) > start else stretches

    def steps(self, description: Description) -> list[Point]:
        """A curve's corners in the unit square. Steps too narrow to see are taken together."""
        pairs = zip(description.curve or (), self.frame, strict=True)
        x, y = (_along(np.asarray(each, float), ends).clip(0, 1) for each, ends in pairs)
        kept = np.diff(np.ceil(x * 112), append=np.inf) != 0
        return [*zip(x[kept].repeat(2)[1:].tolist(), y[kept].repeat(2).tolist(), strict=False)]

    def legend(self, drawn: bool = True) -> list[list[Key]]:
        """What the colours mean, in groups. Without `drawn` there are no bars or curves."""
        target, own = target_text(self.tree), self.root.description
        groups: list[list[Key]] = []
        if self.scale:
            low, high = self.scale
            steps = sorted(
                {low * (1 - i / 4) + high * (i / 4) for i in range(5 if low < high else 1)}
            )
            title, texts = target or "prediction", [_round(x, high / 4 - low / 4) for x in steps]
            if self.positive is not None:
                label = literal(self.tree.classes[self.positive])
                title = f"rate of {target}{target and ' = '}{label}"
                texts = [percent(x, int(high - low < 0.1)) for x in steps]
            texts[0] = "≤ " * (self.within[0] < low) + texts[0]
            texts[-1] = "≥ " * (self.within[1] > high) + texts[-1]
            groups.append([(f"{title}:", None), *zip(texts, map(self.shade, steps), strict=True)])
        elif self.colours:
            pairs = zip(map(literal, self.tree.classes), self.colours, strict=True)
            keys: list[Key] = [(text, colour) for text, colour in pairs if colour != GREY]
            keys += [("others", GREY)] * (GREY in self.colours)
            groups.append([(f"{target}:", None), *keys] if target else keys)
        if self.spans and drawn:
            start, end = (_round(x, self.spans[1] / 10 - self.spans[0] / 10) for x in self.spans)
            span = f"{'95% interval' if own.interval else '± sd'}, on a scale from {start} to {end}"
            zero = [("0", COLOURS[5])] * bool(own.interval)
            groups.append([(own.answer or "mean", INK), (span, GREY), *zero])
        if self.frame and drawn:
            low, high = self.frame[1]
            title = f"curves, from {figure(low)} up to {figure(high)}:"
            groups.append([(title, None), ("the leaf", INK), ("all rows", GREY)])
        return groups


def _round(number: float, step: float) -> str:
    """A number with no more digits than tell it from one that is a step away."""
    return figure(round(number, -floor(log10(step / 2))) if step / 2 else number, step or None)


def _ends(numbers: Sequence[float]) -> tuple[float, float] | None:
    return (min(finite), max(finite)) if (finite := [*filter(isfinite, numbers)]) else None


def _along(number: Any, scale: tuple[float, float]) -> Any:
    """How far a number is from one end of a scale to the other. Halves cannot overflow."""
    low, high = scale
    return (number / 2 - low / 2) / (high / 2 - low / 2 or 1)


def _span(description: Description) -> tuple[float, ...]:
    """A number between the ends of its interval or its spread, if it has finite ones."""
    figures, name, spread, interval = description[:4]
    if name is None or not (interval or isinstance(spread, float)):
        return ()
    x = figures[name]
    low, high = interval or (x - spread, x + spread)
    return (low, x, high) if isfinite(low) and isfinite(high) else ()


@cache
def _mixed(shades: tuple[str, ...], place: int) -> str:
    """The colour that is some 256ths of the way through some shades."""
    channels = np.array([[*bytes.fromhex(each[1:])] for each in shades]).T
    stops = np.linspace(0, 256, len(shades))
    return "#" + bytes(round(np.interp(place, stops, each)) for each in channels).hex()
