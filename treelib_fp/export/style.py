"""What every picture of a tree shares: its colours, and a node's bar and captions."""

from collections.abc import Iterable
from math import isfinite
from textwrap import wrap
from typing import NamedTuple

import numpy as np

from treelib_fp.tree.nodes import Leaf, Tree
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.text import Entry, as_leaves
from treelib_fp.tree.wording import (
    adjustment,
    answer_text,
    class_of,
    figure,
    literal,
    moments_of,
    name_text,
    percent,
    seen_shares,
    share_text,
    size_text,
    spread_of,
    summary_texts,
)

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""

GREY = "#999999"


class Palette(NamedTuple):
    """A colour for each class of a tree, or the scale on which its numeric target is drawn."""

    tree: Tree
    colours: tuple[str, ...]
    scale: tuple[float, float] | None

    @classmethod
    def of(cls, tree: Tree, entries: Iterable[Entry]) -> "Palette":
        """The palette for some nodes. Where colours run out, the lightest classes are grey."""
        root = as_leaves(tree.flat, np.array([0]))[0]
        shares = seen_shares(tree, root) or [0.0] * len(tree.classes)
        heaviest = sorted(sorted(range(len(shares)), key=lambda i: -shares[i])[: len(COLOURS)])
        chosen = dict(zip(heaviest, COLOURS, strict=False))
        colours = tuple(chosen.get(i, GREY) for i in range(len(shares)))
        ends = [end for entry in entries for end in _span(entry.figures) or ()]
        return cls(tree, colours, (min(ends), max(ends)) if ends else None)

    def bar(self, node: Leaf) -> list[tuple[float, float, str]]:
        """Coloured stretches of 0 to 1: the class shares seen, or the mean and its spread."""
        if self.scale and (span := _span(node)):
            low, high = self.scale
            start, end = (0.02 + 0.96 * (x / 2 - low / 2) / (high / 2 - low / 2 or 1) for x in span)
            mean = (start + end) / 2
            return [(start, end, COLOURS[4]), (mean - 0.015, mean + 0.015, COLOURS[0])]
        totals = dict.fromkeys([*COLOURS, GREY], 0.0)
        for share, colour in zip(seen_shares(self.tree, node), self.colours, strict=False):
            totals[colour] += float(share)
        segments, start = [], 0.0
        for colour, share in totals.items():
            if share > 0:
                segments.append((start, start := start + share, colour))
        return segments

    def fill(self, entry: Entry) -> str:
        """White for a branch, or else a tint of the node's class, or deeper for a greater mean."""
        node = entry.figures
        if entry.shown:
            return "white"
        if (position := _class_shown(self.tree, node)) is not None:
            return _paled(self.colours[position], 0.18)
        return _paled(COLOURS[0], 0.04 + 0.3 * self.bar(node)[1][0] if _span(node) else 0.1)

    @property
    def legend(self) -> tuple[tuple[str, str], ...]:
        """What each colour means, and the colour."""
        if self.scale:
            low, high = (figure(x, (self.scale[1] - self.scale[0]) / 10) for x in self.scale)
            return ("mean", COLOURS[0]), (f"± sd, on a scale from {low} to {high}", COLOURS[4])
        pairs = zip(map(literal, self.tree.classes), self.colours, strict=True)
        named = tuple((text, colour) for text, colour in pairs if colour != GREY)
        return (*named, ("others", GREY)) if GREY in self.colours else named


def _class_shown(tree: Tree, node: Leaf) -> int | None:
    """The class that a node answers with, or else its largest."""
    own = class_of(tree, node)
    return shares.index(max(shares)) if own is None and (shares := seen_shares(tree, node)) else own


def _span(node: Leaf) -> tuple[float, float] | None:
    if len(moments := moments_of(node)) != 1 or not (node.weight and isfinite(moments[0].mean)):
        return None
    spread = spread if isfinite(spread := spread_of(moments[0])) else 0.0
    return moments[0].mean - spread, moments[0].mean + spread


def _paled(colour: str, strength: float) -> str:
    return "#" + bytes(round(255 - (255 - x) * strength) for x in bytes.fromhex(colour[1:])).hex()


class Card(NamedTuple):
    """The lines of text on the way to a node, and in its box."""

    entry: Entry
    way: tuple[str, ...]
    title: tuple[str, ...]
    details: tuple[str, ...]


def card_of(tree: Tree, entry: Entry) -> Card:
    """How to draw a node. A branch asks, and any other node answers."""
    if entry.shown and (split := tree.flat.splits.split(entry.at, tree.flat.names)):
        title = ", ".join(map(name_text, features_of(split)))
    else:
        title = answer_text(tree, entry.figures)
    if entry.parent is not None:
        way = wrapped(entry.way.removeprefix("= "))
    else:
        way = wrapped(entry.way, 70) if entry.at else ()
    details = (line for text in (*_details(tree, entry), entry.hidden) for line in wrapped(text))
    return Card(entry, way, wrapped(title), tuple(details))


def _details(tree: Tree, entry: Entry) -> list[str]:
    """Of a node's classes, the bar shows all, so the words give one."""
    node, ends = entry.figures, not entry.shown
    if not (shares := seen_shares(tree, node)) or (at := _class_shown(tree, node)) is None:
        texts = summary_texts(tree, node, answered=ends, brief=True)
        return "\n".join(texts).replace("adjusted from ", "adjusted from\n").split("\n")
    size, mark = (
        size_text(tree, node),
        adjustment(node, at, shares[at]) if ends else "",
    )
    if ends and at == class_of(tree, node) and "weight" not in size:
        return [f"{size}, {percent(shares[at])}", mark]
    return [size, share_text(tree.classes[at], shares[at]), mark]


def wrapped(text: str, width: int = 30) -> tuple[str, ...]:
    """Text as a few short lines. The width holds any float whole."""
    if len(text) <= width:
        return (text,) if text else ()
    return tuple(wrap(text, width, max_lines=8, placeholder=" …", break_on_hyphens=False))
