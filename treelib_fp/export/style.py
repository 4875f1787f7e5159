"""The colours of a tree's pictures, and what they mean."""

from collections.abc import Sequence
from functools import lru_cache
from math import floor, isfinite, log10
from typing import NamedTuple, TypeAlias

import numpy as np

from treelib_fp.tree.nodes import Leaf, Tree
from treelib_fp.tree.text import Entry, Outline, as_leaves
from treelib_fp.tree.wording import (
    class_of,
    figure,
    literal,
    moments_of,
    percent,
    rate_of,
    seen_shares,
    spread_of,
    target_text,
)

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""

WARM = ("#FFFEF5", "#FFE592", "#FDBE66", "#FA9A5A", "#F47B5E")
COOL = ("#F7FBFF", "#D6E7F5", "#B2D4EC", "#90C1E4", "#6FAEDC")
"""Shades for rates and for numbers. Each is darker than the last, and black reads on them all."""

WHITE, FAINT, GREY, SOFT, INK = "#FFFFFF", "#E4E4E4", "#999999", "#444444", "#111111"
ACCENT = "#3B1FA8"
"""The colour of a record's path, which no class or shade is near."""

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


class Palette(NamedTuple):
    """A colour for each class, or else shades over a `scale` of rates or of predicted numbers.

    Some nodes may lie beyond the scale, but all lie `within`. `spans` is the scale of the bars
    that show a mean and its spread.
    """

    tree: Tree
    positive: int | None
    colours: tuple[str, ...]
    scale: tuple[float, float] | None = None
    within: tuple[float, float] = (0.0, 0.0)
    spans: tuple[float, float] | None = None

    @classmethod
    def of(cls, outline: Outline, nodes: Sequence[Leaf]) -> "Palette":
        """The palette for some nodes, top first. Where colours run out, light classes are grey."""
        tree = outline.tree
        shares = root_shares(tree) or [0.0] * len(tree.classes)
        heaviest = sorted(sorted(range(len(shares)), key=lambda i: -shares[i])[: len(COLOURS)])
        chosen = dict(zip(heaviest, COLOURS, strict=False))
        plain = cls(tree, outline.positive, tuple(chosen.get(i, GREY) for i in range(len(shares))))
        amounts = [(x, node.weight) for node in nodes if (x := plain.amount(node)) is not None]
        if not amounts:
            return plain
        every = [x for x, _ in amounts]
        solid = [x for x, weight in amounts if weight >= SLIVER * nodes[0].weight]
        ends = [end for node in nodes for end in _span(node) or ()]
        return plain._replace(
            scale=_ends(solid if len(set(solid)) > 1 else every),
            within=_ends(every),
            spans=_ends(ends) if ends else None,
        )

    def amount(self, node: Leaf) -> float | None:
        """What a node is shaded by: the rate seen, or the number that it predicts."""
        if self.positive is not None:
            return rate_of(self.tree, node, self.positive)
        is_number = isinstance(node.value, float) and not self.tree.classes
        return node.value if is_number and isfinite(node.value) else None

    def shade(self, amount: float) -> str:
        """The colour of a rate or a number."""
        shades = COOL if self.positive is None else WARM
        place = min(max(_along(amount, self.scale or self.within), 0), 1) * (len(shades) - 1)
        step = min(int(place), len(shades) - 2)
        return _mixed(shades[step], shades[step + 1], place - step)

    def fill(self, entry: Entry) -> str:
        """A node's shade. Without a scale, a branch is white and a leaf has its class's tint."""
        if (amount := self.amount(entry.figures)) is not None:
            return self.shade(amount)
        if self.scale or entry.shown or (own := class_of(self.tree, entry.figures)) is None:
            return WHITE
        return _mixed(WHITE, self.colours[own], 0.18)

    def bar(self, node: Leaf) -> list[Patch]:
        """The class shares seen, the rate beside the highest, or the mean and its spread."""
        if self.positive is not None:
            return [Patch(COLOURS[5], 0.0, (self.amount(node) or 0.0) / (self.within[1] or 1))]
        if self.spans and (span := _span(node)):
            start, end = (0.02 + 0.96 * _along(x, self.spans) for x in span)
            mean = (start + end) / 2
            return [Patch(GREY, start, end), Patch(INK, mean - 0.015, mean + 0.015)]
        return [Patch(*each) for each in self.stacked(seen_shares(self.tree, node))]

    def stacked(self, amounts: Sequence[float]) -> list[tuple[str, float, float]]:
        """An amount of each class, end to end: each colour with its start and its end."""
        totals = dict.fromkeys([*COLOURS, GREY], 0.0)
        for position, amount in enumerate(amounts):
            totals[self.colours[position] if position < len(self.colours) else GREY] += amount
        stretches, start = [], 0.0
        for colour, total in totals.items():
            if total > 0:
                stretches.append((colour, start, start := start + float(total)))
        return stretches

    @property
    def legend(self) -> list[list[Key]]:
        """What the colours mean, in groups that belong together."""
        target = target_text(self.tree)
        if not self.scale:
            pairs = zip(map(literal, self.tree.classes), self.colours, strict=True)
            keys: list[Key] = [(text, colour) for text, colour in pairs if colour != GREY]
            keys += [("others", GREY)] * (GREY in self.colours)
            return [[(f"{target}:", None), *keys] if target else keys] if keys else []
        low, high = self.scale
        steps = sorted(
            {low * (1 - i / 4) + high * (i / 4) for i in range(5)} if low < high else {low}
        )
        if self.positive is None:
            title, texts = target or "prediction", [_round(x, high / 4 - low / 4) for x in steps]
        else:
            title = f"rate of {target}{target and ' = '}{literal(self.tree.classes[self.positive])}"
            texts = [percent(x, int(high - low < 0.1)) for x in steps]
        texts[0] = "≤ " * (self.within[0] < low) + texts[0]
        texts[-1] = "≥ " * (self.within[1] > high) + texts[-1]
        groups: list[list[Key]] = [
            [(f"{title}:", None), *zip(texts, map(self.shade, steps), strict=True)]
        ]
        if self.spans:
            start, end = (_round(x, self.spans[1] / 10 - self.spans[0] / 10) for x in self.spans)
            groups.append([("mean", INK), (f"± sd, on a scale from {start} to {end}", GREY)])
        return groups


def root_shares(tree: Tree) -> tuple[float, ...]:
    """The classes' shares of all the training weight."""
    return seen_shares(tree, as_leaves(tree.flat, np.array([0]))[0])


def _round(number: float, step: float) -> str:
    """A number with no more digits than tell it from one that is a step away."""
    return figure(round(number, -floor(log10(step / 2))) if step / 2 else number, step or None)


def _ends(numbers: Sequence[float]) -> tuple[float, float]:
    return min(numbers), max(numbers)


def _along(number: float, scale: tuple[float, float]) -> float:
    """How far a number is from one end of a scale to the other. Halves cannot overflow."""
    low, high = scale
    return (number / 2 - low / 2) / (high / 2 - low / 2 or 1)


def _span(node: Leaf) -> tuple[float, float] | None:
    if len(moments := moments_of(node)) != 1 or not (node.weight and isfinite(moments[0].mean)):
        return None
    spread = spread if isfinite(spread := spread_of(moments[0])) else 0.0
    return moments[0].mean - spread, moments[0].mean + spread


@lru_cache(1024)
def _mixed(one: str, other: str, share: float) -> str:
    pairs = zip(bytes.fromhex(one[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()
