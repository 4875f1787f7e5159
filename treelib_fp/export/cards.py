"""What a picture shows of each node. The figure, DOT and HTML only arrange it."""

import re
from collections.abc import Iterator, Sequence
from textwrap import wrap
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

from treelib_fp.export.charts import Chart, Given
from treelib_fp.export.style import ACCENT, Key, Palette, Patch, root_shares
from treelib_fp.inference.explanation import explain
from treelib_fp.inference.predictor import predictor_of
from treelib_fp.inference.single import predict_proba_one
from treelib_fp.parts.quantile import Median, medians
from treelib_fp.table.read import read_record
from treelib_fp.tree.conditions import OneOf
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.route import Record, Route, Turn
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.text import SUBTREE, Entry, Outline
from treelib_fp.tree.wording import (
    FEW,
    adjustment,
    answer_text,
    class_of,
    condition_text,
    figure,
    is_weighted,
    literal,
    name_text,
    percent,
    rate_of,
    seen_shares,
    share_text,
    size_text,
)

WIDTH = 30
"""The letters in a line, which hold any float whole."""

Role: TypeAlias = Literal["title", "plain", "minor", "given", "record"]
Line: TypeAlias = tuple[str, Role]


class Overlay(TypedDict, total=False):
    """What may be laid over a tree: one record's path, and rows given as they are to `evaluate`."""

    record: Any
    data: Any
    target: Any
    weights: Any
    counts: bool | None


class Card(NamedTuple):
    """A node in a picture, with a word or "" for each thing that may be said of it.

    `number` names a leaf, `question` is what a branch reads, and `answer` what another node says.
    `size`, `share` and `figures` describe its training rows; `mark` says if its answer was moved.
    `given` describes the rows of `data` that get here, and `chart` how its split divides them.
    `reach` is the share of `record` that gets here, and `turn` says why.
    """

    entry: Entry
    number: str
    question: str
    answer: str
    size: str
    share: str
    figures: tuple[str, ...]
    mark: str
    fill: str
    bar: list[Patch]
    given: str
    chart: Chart | None
    reach: float
    turn: str


class Picture(NamedTuple):
    """A card for each node that is shown, each before its children, and the legend."""

    outline: Outline
    cards: list[Card]
    legend: list[list[Key]]

    @classmethod
    def of(cls, outline: Outline, overlay: Overlay, *, named: bool) -> "Picture":
        """The picture of an outline. The way to each node is `named` with its feature, or not."""
        tree, entries = outline.tree, list(outline.entries(brief=True, named=named))
        record, given = _read(outline, overlay)
        palette = Palette.of(outline, [entry.figures for entry in entries])
        steps = {} if record is None else _steps(tree, record)
        focus, whole = _focus(outline), tree.flat.weights.item(0)
        unit = "weight" if tree.derived(is_weighted) else "rows"
        cards = []
        for entry in entries:
            at, node = entry.at, entry.figures
            split = tree.flat.splits.split(at, tree.flat.names) if entry.shown else None
            is_leaf = not (entry.shown or entry.hidden or outline.title == SUBTREE)
            size, seen, mark = _figures(outline, entry, focus)
            cards.append(
                Card(
                    entry,
                    f"leaf {tree.flat.leaf_ids.item(at)}" if is_leaf else "",
                    ", ".join(map(name_text, features_of(split))) if split else "",
                    "" if entry.shown else answer_text(tree, node),
                    size,
                    _part(node.weight, whole, unit) if focus is None else "",
                    seen,
                    mark,
                    palette.fill(entry),
                    palette.bar(node),
                    _given_text(given, entry, focus) if given else "",
                    given.chart(at, split, palette) if given and split else None,
                    *steps.get(at, (0.0, "")),
                )
            )
        legend = palette.legend
        if record is not None:
            legend.append([(_record_text(outline, record, outline.start in steps), ACCENT)])
        if given:
            legend.append([("data: the rows given, beside those of training", None)])
        if outline.width:
            legend.append([(f"the top of {outline.size_text}", None)])
        return cls(outline, cards, legend)

    def box(self, card: Card) -> list[Line]:
        """The lines in a node's box. The rate of a class of interest outranks the answer."""
        lines: list[Line]
        size, seen = f"{card.size}{card.share and ', '}{card.share}", ", ".join(card.figures)
        if self.outline.positive is None:
            lines = [(card.number, "minor"), (card.question or card.answer, "title")]
            lines += [(text, "plain") for text in (card.figures if len(seen) > WIDTH else [seen])]
        elif card.question:
            lines = [(card.question, "title"), (seen, "plain")]
        else:
            lines = [(f"{card.number} → {card.answer}".lstrip(), "minor"), (seen, "title")]
        lines += [(card.mark, "minor"), (size, "minor"), (card.entry.hidden, "minor")]
        lines += [(card.given, "given")]
        return [(line, role) for text, role in lines if text for line in wrapped(text)]

    def way(self, card: Card) -> list[Line]:
        """The lines on the way to a node: its condition, and why the record went there."""
        entry = card.entry
        if entry.parent is None:
            text, width = entry.way if entry.at else "", 70
        else:
            text, width = entry.way.removeprefix("= "), WIDTH
        lines: list[Line] = [(text, "plain"), (card.turn, "record")]
        return [(line, role) for text, role in lines if text for line in wrapped(text, width)]


def wrapped(text: str, width: int = WIDTH) -> tuple[str, ...]:
    """Text as a few short lines."""
    if len(text) <= width:
        return (text,) if text else ()
    glued = re.sub(r"… (\d+) more", "…\0\\1\0more", text)  # No text that is shown has a NUL.
    lines = wrap(glued, width, max_lines=8, placeholder=" …", break_on_hyphens=False)
    return tuple(line.replace("\0", " ") for line in lines)


def _read(outline: Outline, overlay: Overlay) -> tuple[Any, Given | None]:
    """The record and the rows to lay over a tree, if any."""
    if unknown := overlay.keys() - Overlay.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    options = {name: value for name, value in overlay.items() if value is not None}
    if options and outline.title == SUBTREE:
        raise TypeError("a node cannot read a record or data. Pass its tree, and path=")
    record = options.pop("record", None)
    if options and "data" not in options:
        raise TypeError(f"{min(options)}= describes data=, which was not given")
    return record, Given.of(outline.tree, **options) if options else None


def _focus(outline: Outline) -> int | None:
    """The class whose rate every node gives: that of interest, or else the rarer of two."""
    if outline.positive is None and len(shares := root_shares(outline.tree)) == 2:
        return int(shares[1] <= shares[0])
    return outline.positive


def _part(weight: float, whole: float, unit: str) -> str:
    return f"{percent(min(weight / (whole or 1), 1))} of {unit}"


def _figures(outline: Outline, entry: Entry, focus: int | None) -> tuple[str, tuple[str, ...], str]:
    """A node's size, what its rows were like, and what its answer was moved to or from."""
    tree, node, ends = outline.tree, entry.figures, not entry.shown
    if not (shares := seen_shares(tree, node)):
        size, *rest = outline.summary(entry)
        mark = rest.pop(0) if rest and rest[0].startswith("adjusted from ") else ""
        return size, tuple(rest), mark
    if focus is not None:
        rate = shares[focus] if outline.positive is None else rate_of(tree, node, focus) or 0.0
        seen, mark = share_text(tree.classes[focus], rate, 1), adjustment(node, focus, rate, 1)
    else:
        seen, mark = _classes_text(tree.classes, node.tally, None), ""
        if (own := class_of(tree, node)) is not None and adjustment(node, own, shares[own]):
            chance = float(percent(node.shares[own])[:-1]) / 100  # The percentage is of the rows.
            mark = f"adjusted to p={chance:g}"
    return size_text(tree, node), (seen,), mark if ends else ""


def _classes_text(classes: tuple[Any, ...], tally: Sequence[float], focus: int | None) -> str:
    """The rate of one class, or the amount of each in the legend's order, or of the largest."""
    if focus is not None:
        return share_text(classes[focus], tally[focus] / sum(tally), 1)
    if len(tally) <= FEW:
        return " / ".join(figure(round(each, 1) or each) for each in tally)
    return f"{figure(most := max(tally))} are {literal(classes[tally.index(most)])}"


def _given_text(given: Given, entry: Entry, focus: int | None) -> str:
    """What the given rows that get to a node are like, and how many they are."""
    at = entry.at
    weight, rows = given.weights.item(at), given.observations.item(at)
    seen = given.seen[at].tolist()
    size = f"n={figure(rows)}" if rows == rows else f"weight {figure(weight)}"
    if not weight or not seen:
        return f"data: {size}"
    if classes := given.table.classes:
        return f"data: {_classes_text(classes, seen, focus)}, {size}"
    if isinstance(entry.figures.tally, Median) and len(seen) == 2:
        return f"data: median {figure(float(medians().summary(given.rows(at))[0]))}, {size}"
    kind = "rate" if given.table.layout.auxiliary else "mean"
    texts = [figure(x, y**0.5 or None) for x, y in zip(seen[::2], seen[1::2], strict=True)]
    if given.names:
        texts = [f"{name_text(x)} {y}" for x, y in zip(given.names, texts, strict=True)]
    return f"data: {kind} {', '.join(texts)}, {size}"


def _steps(tree: Tree, record: Any) -> dict[int, tuple[float, str]]:
    """The share of a record at each node that it reaches, and why it goes there."""
    flat, clean = tree.flat, read_record(record, tree.layout, predictor_of(tree).tested)
    steps, stack = {0: (1.0, "")}, [0]
    while stack:
        if not flat.children[at := stack.pop()]:
            continue
        route, (reach, why) = flat.route(at), steps[at]
        turn = route.follow(clean, tree.layout)
        cause = ", ".join(_causes(route, turn, clean))
        if not turn.way:
            steps[at] = reach, f"{why}{why and '; '}stops here, as {cause}"
        for child, share in turn.way:
            stack.append(below := flat.bounds.item(at) + child)
            part = f": {percent(reach * share)} goes here" if len(turn.way) > 1 else ""
            steps[below] = reach * share, cause + part
    return steps


def _causes(route: Route, turn: Turn, record: Record) -> Iterator[str]:
    """The values that a split read, unless the way names them, and any surrogate that stood in."""
    met = turn.split.conditions[turn.condition] if turn.split else None
    if turn.reason == "split" and isinstance(met, OneOf) and len(met.values) == 1:
        return
    for name in (names := features_of(route.split)):
        value = "missing" if record[name] is None else literal(record[name])
        yield f"{'it' if len(names) == 1 and turn.way else name_text(name)} is {value}"
    if turn.reason == "unseen":
        yield "not seen in training"
    if turn.reason == "surrogate" and met:
        yield f"by surrogate {condition_text(met, brief=True)}"


def _record_text(outline: Outline, record: Any, arrives: bool) -> str:
    """What the whole tree answers for a record."""
    tree, positive = outline.tree, outline.positive
    text = f"the record{'' if arrives else ' goes elsewhere'} → {explain(tree, record).conclusion}"
    if positive is None:
        return text
    rate = predict_proba_one(tree, record)[tree.classes[positive]]
    return f"{text}, {share_text(tree.classes[positive], rate, 1)}"
