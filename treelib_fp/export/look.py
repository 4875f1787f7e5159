"""What every picture of a tree shares: its colours, and a node's bar and captions."""

from collections.abc import Iterator
from textwrap import wrap
from typing import NamedTuple

from treelib_fp.tree.nodes import Branch, Node, Tree, preorder
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.text import Entry, hidden_text, outline
from treelib_fp.tree.wording import (
    answer_text,
    confidence_of,
    figure,
    literal,
    moments_of,
    name_text,
    percent,
    share_text,
    shares_of,
    summary_texts,
)

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""

GREY = "#999999"
INK = "#222222"


class Segment(NamedTuple):
    """A stretch of a bar that runs from 0 to 1."""

    start: float
    end: float
    colour: str


class Palette(NamedTuple):
    """A colour for each class of a tree, or the scale on which its numeric target is drawn."""

    tree: Tree
    colours: tuple[str, ...]
    low: float
    high: float

    def bar(self, node: Node) -> tuple[Segment, ...]:
        """A node's class shares, or its mean and one standard deviation to either side."""
        if span := _span(node):
            start, end = ((x - self.low) / (self.high - self.low or 1.0) for x in span)
            start, end = 0.02 + 0.96 * start, 0.02 + 0.96 * end
            mean = (start + end) / 2
            return Segment(start, end, COLOURS[4]), Segment(mean - 0.015, mean + 0.015, COLOURS[0])
        totals = dict.fromkeys([*COLOURS, GREY], 0.0)
        for share, colour in zip(shares_of(self.tree, node), self.colours, strict=False):
            totals[colour] += share
        segments, start = [], 0.0
        for colour, share in totals.items():
            if share > 0:
                segments.append(Segment(start, start := start + share, colour))
        return tuple(segments)

    def tint(self, node: Node) -> str:
        """A pale background: the colour of a node's class, or deeper for a greater mean."""
        if node.value in self.tree.classes:
            return _paled(self.colours[self.tree.classes.index(node.value)], 0.18)
        return _paled(COLOURS[0], 0.04 + 0.3 * self.bar(node)[1].start if _span(node) else 0.1)

    @property
    def legend(self) -> tuple[tuple[str, str], ...]:
        """What each colour means, and the colour."""
        if _span(self.tree.root):
            low, high = (figure(x, (self.high - self.low) / 10) for x in (self.low, self.high))
            return ("mean", COLOURS[0]), (f"± sd, on a scale from {low} to {high}", COLOURS[4])
        pairs = zip(map(literal, self.tree.classes), self.colours, strict=True)
        named = tuple((text, colour) for text, colour in pairs if colour != GREY)
        return (*named, ("others", GREY)) if GREY in self.colours else named


def _span(node: Node) -> tuple[float, float] | None:
    if len(moments := moments_of(node)) != 1 or not node.weight:
        return None
    spread = max(moments[0].variance, 0.0) ** 0.5
    spread = spread if spread < float("inf") else 0.0
    return moments[0].mean - spread, moments[0].mean + spread


def _paled(colour: str, strength: float) -> str:
    return "#" + bytes(round(255 - (255 - x) * strength) for x in bytes.fromhex(colour[1:])).hex()


def palette_of(tree: Tree) -> Palette:
    """A tree's palette. Where colours run out, the lightest classes are grey."""
    shares = shares_of(tree, tree.root) or [0.0] * len(tree.classes)
    heaviest = sorted(sorted(range(len(shares)), key=lambda i: -shares[i])[: len(COLOURS)])
    chosen = dict(zip(heaviest, COLOURS, strict=False))
    ends = [end for node in preorder(tree.root) for end in _span(node) or ()]
    colours = tuple(chosen.get(i, GREY) for i in range(len(shares)))
    return Palette(tree, colours, min(ends, default=0.0), max(ends, default=0.0))


class Card(NamedTuple):
    """The lines of text on the way to a node, and in its box."""

    entry: Entry
    way: tuple[str, ...]
    title: tuple[str, ...]
    details: tuple[str, ...]


def cards(tree: Tree, max_depth: int | None) -> Iterator[Card]:
    """The nodes to draw, each before its children. A branch asks, and any other node answers."""
    for entry in outline(tree, max_depth, brief=True, named=False):
        node = entry.node
        if isinstance(node, Branch) and entry.shown:
            title = ", ".join(map(name_text, features_of(node.split)))
        else:
            title = answer_text(tree, node)
        details = (*_details(tree, entry), hidden_text(entry))
        lines = tuple(line for text in details for line in wrapped(text))
        yield Card(entry, wrapped(entry.way.removeprefix("= ")), wrapped(title), lines)


def _details(tree: Tree, entry: Entry) -> tuple[str, ...]:
    node = entry.node
    if (share := confidence_of(tree, node)) is None:
        return summary_texts(tree, node, answered=not entry.shown, brief=True)
    if entry.shown:
        return f"n={figure(node.weight)}", share_text(node.value, share)
    return (f"n={figure(node.weight)}, {percent(share)}",)


def wrapped(text: str, width: int = 30) -> tuple[str, ...]:
    """Text as a few short lines. The width holds any float whole."""
    if len(text) <= width:
        return (text,) if text else ()
    return tuple(wrap(text, width, max_lines=8, placeholder=" …", break_on_hyphens=False))
