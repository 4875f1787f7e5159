"""What a picture shows of each node. The figure, DOT and HTML only arrange it."""

import re
from collections.abc import Iterator, Sequence
from textwrap import wrap
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from attrs import evolve

from treelib_fp.export.charts import Chart, chart_of, seen_in
from treelib_fp.export.style import ACCENT, GIVEN, GREY, INK, Key, Palette
from treelib_fp.inference.explanation import explain
from treelib_fp.inference.measuring import Measured, measured
from treelib_fp.inference.predictor import predictor_of
from treelib_fp.inference.single import predict_proba_one
from treelib_fp.parts.quantile import Median, medians
from treelib_fp.table.read import read_record
from treelib_fp.table.table import Rows
from treelib_fp.tree.conditions import OneOf
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.route import CleanRecord, Route, Turn
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.text import SUBTREE, Entry, Outline
from treelib_fp.tree.values import Description
from treelib_fp.tree.wording import (
    FEW,
    amount_text,
    condition_text,
    figure,
    is_weighted,
    literal,
    name_text,
    notes_of,
    percent,
    root_summary,
    share_text,
)

WIDTH = 30
"""The letters in a line, which hold any float whole."""

Role: TypeAlias = Literal["title", "plain", "minor", "given", "record", "note"]
Line: TypeAlias = tuple[str, Role]


class Overlay(TypedDict, total=False):
    """What may be laid over a tree: one record's path, and rows given as they are to `evaluate`."""

    record: Any
    data: Any
    target: Any
    weights: Any
    counts: bool | None


class Card:
    """A node in a picture, with a word or "" for each thing that may be said of it.

    `number` names a leaf, `question` is what a branch reads, and `answer` what another node says.
    `given` describes the rows of `data` that get here. `reach` is the share of `record` that gets
    here, and `turn` says why.
    """

    def __init__(self, picture: "Picture", entry: Entry) -> None:
        flat, at, given = picture.outline.tree.flat, entry.at, picture.given
        self.entry, self.fill = entry, picture.palette.fill(entry)
        self.number = self.question = self.answer = ""
        self.split = flat.split(at) if entry.shown else None
        if self.split:
            self.question = ", ".join(map(name_text, features_of(self.split)))
        else:
            own, answer = entry.summary.description, entry.summary.answer()
            self.answer = f"{own.answer} {answer}" if own.title and own.answer else answer
            if not entry.hidden and picture.outline.title != SUBTREE:
                self.number = f"leaf {flat.leaf_ids.item(at)}"
        self.given = _given_text(given, given.rows(at, below=True), picture.focus) if given else ""
        self.chart = picture.chart(self) if picture.drawn else None
        self.reach, self.turn = picture.steps.get(at, (0.0, ""))


class Picture:
    """A card for each node that is shown, each before its children, the legend and any notes.

    The way to each node is `named` with its feature, or not. Only a `drawn` one has charts. `focus`
    is the class whose rate every node gives: that of interest, or else the rarer of two.
    """

    def __init__(self, outline: Outline, overlay: Overlay, named: bool, drawn: bool = True) -> None:
        tree, entries = outline.tree, list(outline.entries(brief=True, named=named))
        record, self.given = _read(outline, overlay)
        self.outline, self.focus, self.drawn = outline, outline.positive, drawn
        self.palette = Palette(outline, [entry.summary for entry in entries])
        if self.focus is None and len(shares := self.palette.root.shares) == 2:
            self.focus = int(shares[1] <= shares[0])
        self.unit = "weight" if tree.derived(is_weighted) else "rows"
        self.steps = {} if record is None else _steps(tree, record)
        self.cards = [Card(self, entry) for entry in entries]
        self.notes = notes_of(entry.summary for entry in entries)
        self.legend: list[list[Key]] = self.palette.legend(drawn)
        if record is not None:
            self.legend.append([(_record_text(outline, record, self.cards[0].reach > 0), ACCENT)])
        if self.given:
            colour = GIVEN if drawn and self.palette.frame and self.given.measure else None
            self.legend.append([("data: the rows given, beside those of training", colour)])
        if outline.width:
            self.legend.append([(f"the top of {outline.size_text}", None)])

    def chart(self, card: Card) -> Chart | None:
        """How a branch divides the rows given, or a leaf's curve with theirs and the root's."""
        given, at, own = self.given, card.entry.at, card.entry.summary.description
        if card.split or not own.curve:
            return chart_of(given, at, card.split, self.palette) if given and card.split else None
        curves = {GREY: self.palette.root.description, INK: own}
        if given and given.measure and (rows := given.rows(at, below=True)).size:
            curves[GIVEN] = given.measure(rows)
        lines = [(colour, self.palette.steps(x)) for colour, x in curves.items() if x.curve]
        labels = [*zip((0.0, 1.0), map(figure, self.palette.frame[0]), strict=True)]
        return Chart([], [], labels, 1.0, lines)

    def figures(self, card: Card) -> tuple[list[str], str, str]:
        """What a node's rows were like, what its answer was moved to or from, and their share."""
        said, focus, ends, mark = card.entry.summary, self.focus, not card.entry.shown, ""
        if focus is not None and said.shares:
            rate = said.shares[focus] if self.outline.positive is None else said.rate(focus) or 0.0
            mark = said.mark(focus, rate, 1) if ends else ""
            return [share_text(said.tree.classes[focus], rate, 1)], mark, ""
        if said.shares:
            texts = [_classes_text(said.tree.classes, said.node.tally)]
            if said.node.probabilities and ends and (own := said.own) is not None:
                chance = float(percent(said.probabilities[own])[:-1]) / 100  # No second percentage.
                mark = said.mark(own, said.shares[own]) and f"chance adjusted to {chance:g}"
        elif (texts := said.texts(ends)) and texts[0].startswith("adjusted from "):
            mark = texts.pop(0)
        share = min(said.node.weight / (self.palette.root.node.weight or 1), 1)
        return texts, mark, f"{percent(share)} of {self.unit}"

    def box(self, card: Card) -> list[Line]:
        """The lines in a node's box. The rate of a class of interest outranks the answer."""
        lines: list[Line]
        entry, (figures, mark, share) = card.entry, self.figures(card)
        seen, test = ", ".join(figures), self.outline.test(entry)
        if self.outline.positive is not None and not card.question:
            lines = [(f"{card.number} → {card.answer}".lstrip(), "minor"), (seen, "title")]
        else:
            lines = [(card.number, "minor"), (card.question or card.answer, "title")]
            lines += [(test, "minor")]
            lines += [(x, "plain") for x in figures] if len(seen) > WIDTH else [(seen, "plain")]
        size = f"{entry.summary.size}{share and ', '}{share}"
        lines += [(mark, "minor"), (size, "minor"), (entry.hidden, "minor"), (card.given, "given")]
        return _fitted(lines, WIDTH)

    def way(self, card: Card) -> list[Line]:
        """The lines on the way to a node: its condition, and why the record went there."""
        if (entry := card.entry).parent is None:
            return _fitted([(entry.way if entry.at else "", "plain"), (card.turn, "record")], 70)
        return _fitted([(entry.way.removeprefix("= "), "plain"), (card.turn, "record")], WIDTH)


def _fitted(lines: list[Line], width: int) -> list[Line]:
    fitted: list[Line] = []
    for line in lines:
        if len(line[0]) > width:
            fitted += [(text, line[1]) for text in wrapped(line[0], width)]
        elif line[0]:
            fitted.append(line)
    return fitted


def wrapped(text: str, width: int) -> tuple[str, ...]:
    """Text as a few short lines."""
    if len(text) <= width:
        return (text,) if text else ()
    glued = re.sub(r"… (\d+) more", "…\0\\1\0more", text)  # No text that is shown has a NUL.
    lines = wrap(glued, width, max_lines=8, placeholder=" …", break_on_hyphens=False)
    return tuple(line.replace("\0", " ") for line in lines)


def _read(outline: Outline, overlay: Overlay) -> tuple[Any, Measured | None]:
    """The record and the rows to lay over a tree, if any."""
    if unknown := overlay.keys() - Overlay.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    options: Any = {name: value for name, value in overlay.items() if value is not None}
    if options and outline.title == SUBTREE:
        raise TypeError("a node cannot read a record or data. Pass its tree, and path=")
    record = options.pop("record", None)
    if options and "data" not in options:
        raise TypeError(f"{min(options)}= describes data=, which was not given")
    given = measured(outline.tree, **options) if options else None
    if given and isinstance(root_summary(outline.tree).node.tally, Median):
        given = evolve(given, measure=_median)
    return record, given


def _median(rows: Rows) -> Description:
    return Description({"median": float(medians().summary(rows)[0])}, "median")


def _classes_text(classes: tuple[Any, ...], tally: Sequence[float]) -> str:
    """The amount of each class in the legend's order, or of the largest."""
    if len(tally) <= FEW:
        return " / ".join([figure(round(x, 1) or x if x % 1 else x) for x in tally])
    return f"{figure(most := max(tally))} are {literal(classes[tally.index(most)])}"


def _given_text(given: Measured, rows: Rows, focus: int | None) -> str:
    """What some of the given rows are like, and how many they are."""
    table, texts = rows.table, []
    if rows.size and table.target is not None and (classes := table.classes):
        tally = np.bincount(rows.target, rows.weights, len(classes)).tolist()
        texts = [_classes_text(classes, tally)]
        if focus is not None:
            texts = [share_text(classes[focus], tally[focus] / sum(tally), 1)]
    elif rows.size and table.target is not None:
        seen = seen_in(given, rows)
        for name, x in seen.figures.items():
            own, spread = (seen.text, seen.spread) if name == seen.answer else ("", None)
            texts.append(f"{name} {own or amount_text(x, spread, brief=True)}")
    known = table.counts is not None
    size = f"n={figure(float(rows.counts.sum()))}" if known else f"weight {figure(rows.weight)}"
    return f"data: {', '.join([*texts, size])}"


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


def _causes(route: Route, turn: Turn, record: CleanRecord) -> Iterator[str]:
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
