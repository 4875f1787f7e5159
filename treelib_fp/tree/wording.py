"""Values, conditions and figures in words. Whatever is read by people is worded here."""

from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from itertools import repeat
from math import floor, inf, isfinite, log10, sqrt
from operator import truediv
from typing import Any

import numpy as np
from attrs import fields_dict

from treelib_fp.arrays import Ints
from treelib_fp.tree.conditions import Absent, Condition, Described, NoneOf, OneOf, Range
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.nodes import Leaf, Node, Tree
from treelib_fp.tree.splits import Split, features_of
from treelib_fp.tree.stacks import fill
from treelib_fp.tree.values import Description, Moments, Name, Tally

FEW, LONG = 5, 80
"""How many levels, classes or numbers a brief wording lists, and the most letters of a value."""

_BLANK = Description()

# Most nodes of a large tree are small, so the same few figures come up again and again.
_remembered = lru_cache(4096, typed=True)


def literal(value: Any) -> str:
    """A level, label or threshold in full. Text is quoted only where it could be misread.

    >>> print(literal("sunny"), literal("a, b"), literal(0.00015), literal(4.0))
    sunny 'a, b' 0.00015 4
    """
    if type(value) is str:
        return _quoted(value, True)
    if isinstance(value, Enum):
        return literal(value.name or value.value)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return _quoted(str(value), isinstance(value, str))


@_remembered
def _quoted(text: str, is_text: bool) -> str:
    misread = is_text and (text[:1] in "'\"" or not set(text).isdisjoint(",{}"))
    return repr(text) if misread or text != text.strip() or not text.isprintable() else text


@_remembered
def name_text(name: Name) -> str:
    """A column's name. One that is a position reads as `x[2]`."""
    return f"x[{name}]" if isinstance(name, int) else literal(name)


@_remembered
def figure(number: float, spread: float | None = None) -> str:
    """A figure to four digits, or to more where its whole part or a small `spread` needs them.

    >>> figure(2 / 3), figure(123456.7), figure(1000.256, spread=0.5)
    ('0.6667', '123457', '1000.26')
    """
    if number == 0 or not isfinite(number):
        return literal(abs(number) if number == 0 else number)
    size = floor(log10(abs(number))) + 1
    digits = size if 4 < size <= 15 else 4
    if spread is not None and isfinite(spread):
        needed = size + 1 - floor(log10(spread)) if spread > 0 else 15
        digits = digits if needed < digits else min(needed, 15)
    return f"{float(number):.{digits}g}"


@_remembered
def percent(share: float, decimals: int = 0) -> str:
    """A share, which reads as 0% or 100% only if it is.

    >>> percent(9 / 14), percent(9 / 14, 1), percent(0.004), percent(0.9996)
    ('64%', '64.3%', '0.4%', '99.96%')
    """
    gap = 100 * min(share, 1 - share)
    return f"{float(share):.{-floor(log10(gap)) if 1e-8 < gap < 0.95 else decimals}%}"


@_remembered
def share_text(label: Any, share: float, decimals: int = 0) -> str:
    """A class with its share. A colon keeps two numbers apart.

    >>> share_text("yes", 0.5), share_text(1, 0.5)
    ('yes 50%', '1: 50%')
    """
    text = literal(label)
    return f"{text}{':' if text[-1:].isdigit() else ''} {percent(share, decimals)}"


def count(number: int, one: str, many: str) -> str:
    """A number with its noun."""
    return f"{number} {one if number == 1 else many}"


def few(texts: list[str]) -> list[str]:
    """The first of many texts, and how many more there are."""
    return [*texts[:FEW], f"… {len(texts) - FEW} more"] if len(texts) > FEW + 1 else texts


def condition_text(condition: Condition, *, brief: bool = False, named: bool = True) -> str:
    """A condition in words, with its feature if `named`. `brief` shortens levels and sets.

    >>> condition_text(Range("age", 30, 45)), condition_text(NoneOf("sky", ("rain", "snow")))
    ('30 < age <= 45', 'sky not in {rain, snow}')
    """
    if isinstance(condition, Described):
        return condition.text if condition.text.isprintable() else repr(condition.text)
    name = f"{name_text(condition.feature)} " if named else ""
    match condition:
        case Absent():
            return f"{name}is missing"
        case Range(above=None, up_to=None) | NoneOf(values=()):
            return f"{name}is present"
        case Range(above=None):
            return f"{name}<= {literal(condition.up_to)}"
        case Range(up_to=None):
            return f"{name}> {literal(condition.above)}"
        case Range():
            low, high = literal(condition.above), literal(condition.up_to)
            return f"{low} < {name}<= {high}" if named else f"in ({low}, {high}]"
    equal, among = ("=", "in") if isinstance(condition, OneOf) else ("!=", "not in")
    texts = [*map(literal, condition.values)]
    if brief:
        texts = [x if len(x) <= LONG else f"{x[: LONG - 1]}…" for x in few(texts)]
    if len(condition.values) == 1:
        return f"{name}{equal} {texts[0]}"
    return f"{name}{among} {{{', '.join(texts)}}}"


def child_texts(
    flat: FlatTree, at: int, first: int, *, brief: bool = False, named: bool = True
) -> list[str]:
    """The ways to a branch's `first` children or more, with or without the name of the feature.

    A child to which training sent the missing values says so.
    """
    cut, children = flat.splits.cuts.item(at), flat.children.item(at)
    if cut == cut and children == 2 and not flat.learned.item(at):  # spared the making of objects
        feature = flat.features[flat.splits.features.item(at)]
        name = name_text(feature.name) + " " if named else ""
        return [f"{name}<= {(value := literal(feature.threshold(cut)))}", f"{name}> {value}"]
    split = flat.split(at)
    conditions = split.conditions
    texts = [condition_text(each, brief=brief, named=named) for each in conditions[:first]]
    if children > len(conditions):
        texts.append(missing_text(split) if named else "is missing")
    elif (child := learned_child(flat, at)) is not None and child < first:
        texts[child] += " or missing"
    return texts


def missing_text(split: Split) -> str:
    """What is true of the rows that lack a value which a split reads."""
    return f"{' or '.join(map(name_text, features_of(split)))} is missing"


def learned_child(flat: FlatTree, at: int) -> int | None:
    """The child to which training sent all the missing values, if no condition says so."""
    route = flat.route(at) if flat.learned.item(at) else None
    if route is None or len(route.tests) > 1 or len(route.missing) != 1:
        return None
    stated = any(isinstance(condition, Absent) for condition in route.split.conditions)
    return None if stated else route.missing[0][0]


def amount_text(amount: Any, spread: Any = None, brief: bool = False) -> str:
    """A figure, a tuple of them or any other value. `brief` cuts a long one short.

    >>> amount_text((2 / 3, "a")), amount_text((0.5,) * 9, brief=True)
    ('(0.6667, a)', '(0.5, 0.5, 0.5, 0.5, 0.5, … 4 more)')
    """
    if isinstance(amount, float):
        return figure(amount, spread)
    if type(amount) in (tuple, Tally):
        texts = [*map(amount_text, amount, spread or repeat(None), repeat(brief))]
        text = f"({', '.join(few(texts) if brief else texts)})"
    else:
        text = literal(amount)
    return f"{text[: LONG - 1]}…" if brief and len(text) > LONG else text


def moments_of(node: Node) -> tuple[Moments, ...]:
    """The moments of each numeric target. There are none if the tally is of another sort."""
    several = node.tally if type(node.tally) is tuple else (node.tally,)
    return several if all(isinstance(x, Moments) for x in several) else ()


def is_weighted(tree: Tree) -> bool:
    """Whether the nodes' weights are anything else than their numbers of observations."""
    return not np.allclose(tree.flat.weights, tree.flat.observations, rtol=1e-6, atol=0)


def target_text(tree: Tree) -> str:
    """What a tree predicts, or nothing if the target had no name."""
    names = ", ".join(name_text(name) for name in tree.layout.target if not isinstance(name, int))
    title = tree.derived(_title)
    return f"{title} {names or 'target'}" if title else names


def _title(tree: Tree) -> str:
    return described(tree.flat.figures(slice(1))[3][0], tree).title


def root_summary(tree: Tree) -> "Summary":
    """That of all the training rows."""
    return summaries(tree, np.array([0]))[0]


def summaries(tree: Tree, nodes: Ints) -> dict[int, "Summary"]:
    """Those of some nodes of the flat tree."""
    leaves = [object.__new__(Leaf) for _ in range(len(nodes))]
    fill(leaves, Leaf, **dict(zip(fields_dict(Leaf), tree.flat.figures(nodes), strict=True)))
    return dict(zip(nodes.tolist(), map(Summary, repeat(tree), leaves), strict=True))


def notes_of(nodes: Iterable["Summary"]) -> list[str]:
    """The lines that go below some nodes."""
    notes = {each.notes: None for node in nodes for each in (node.model, node.description)}
    return [line for lines in notes for line in lines]


def describes_itself(item: Any) -> bool:
    """Whether a tally or a value has a `Description` of its own."""
    return type(item) not in (float, str, bool, int) and hasattr(type(item), "describe_in")


def described(tally: Any, tree: Tree) -> Description:
    """A tally's own description, or else its means and their spreads, or the fields of a tuple."""
    if type(tally) is Moments:
        sd = sqrt(max(tally.variance, 0.0))
        return Description({"mean": tally.mean, "sd": sd}, "mean", sd)
    if describes_itself(tally):
        own = tally.describe_in(tree)
        if isinstance(own, Description) and own.answer in (None, *own.figures):
            return own
        raise TypeError(
            f"{type(tally).__name__}.describe_in must return a Description whose answer is None "
            f"or names one of its figures, but returned {amount_text(own, brief=True)}"
        )
    if type(tally) is tuple and {*map(type, tally)} == {Moments}:
        means, sds = zip(*(described(x, tree).figures.values() for x in tally), strict=True)
        return Description({"mean": means, "sd": sds}, "mean", sds)
    names = getattr(type(tally), "_fields", ()) if isinstance(tally, tuple) else ()
    figures = {name: getattr(tally, name) for name in names if name != "weight"}
    match figures:
        case {"events": float(events), "exposure": float(exposure)} if exposure:
            figures = {"rate": events / exposure, **figures}
    first = next(iter(figures), None)
    return Description(figures, first if first in ("mean", "median", "quantile", "rate") else None)


class Summary:
    """What is said of a node: the `shares` of the classes that it saw, or its `description`.

    `model` is that of its value.
    """

    __slots__ = "description", "model", "node", "shares", "tree"

    def __init__(self, tree: Tree, node: Node) -> None:
        self.tree, self.node, tally = tree, node, node.tally
        counted = tree.classes and isinstance(tally, tuple) and (total := sum(tally))
        self.shares = tuple([float(weight / total) for weight in tally]) if counted else ()
        speaks = node.weight or node.value == inf  # even an empty curve has words for that median
        self.description = described(tally, tree) if speaks and not tree.classes else _BLANK
        self.model = described(node.value, tree) if describes_itself(node.value) else _BLANK

    def __reduce__(self) -> tuple[Any, ...]:
        return Summary, (self.tree, self.node)

    @property
    def own(self) -> int | None:
        """The position of the class that it answers with, if it answers with one."""
        classes = self.tree.classes
        return classes.index(self.node.value) if self.node.value in classes else None

    @property
    def probabilities(self) -> tuple[float, ...]:
        """Those that it answers with, if it has them."""
        return (self.tree.classes and self.node.probabilities) or self.shares

    def rate(self, position: int) -> float | None:
        """A class's share of its training rows, by their own weights and not their classes'."""
        if not (self.shares and self.tree.class_factors):
            return self.shares[position] if self.shares else None
        own: list[float] = [*map(truediv, self.shares, self.tree.class_factors)]
        return own[position] / sum(own)

    @property
    def size(self) -> str:
        """Its number of observations if that is known, and its weight if the tree has weights."""
        if (rows := self.node.observations) is None:
            return f"weight {figure(self.node.weight)}"
        weighted = self.tree.derived(is_weighted)
        return f"n={figure(rows)}" + (f", weight {figure(self.node.weight)}" if weighted else "")

    def answer(self, brief: bool = True) -> str:
        """What it answers. A number gets the digits that the spread of its rows calls for."""
        value, (figures, name, spread, _, text) = self.node.value, self.description[:5]
        if self.model.text or self.tree.classes:
            return self.model.text or literal(value)
        if name is None or not _alike(value, seen := figures[name]):
            return amount_text(value, None, brief)
        if spread == 0 and type(value) is float:
            spread = abs(value - seen)
        return text if text and value == seen else amount_text(value, spread, brief)

    def mark(self, position: int, seen: float, decimals: int = 0) -> str:
        """The probability that it gives a class, if that reads otherwise than the share seen."""
        if self.model.text or (given := self.probabilities[position]) == seen:
            return ""
        text = percent(given, decimals)
        return "" if text == percent(seen, decimals) else f"adjusted to {text}"

    def texts(
        self, answered: bool, brief: bool = True, positive: int | None = None, marked: bool = False
    ) -> list[str]:
        """What its training rows were like, or its value if the tally has no words.

        A `marked` node says if shrinkage or bounds moved its answer from that. So does one that is
        `answered`: its answer is shown already, and is not repeated. Of the classes, only the one
        at position `positive` is given, if there is one.
        """
        if self.shares:
            return self._class_texts(marked or answered, brief, positive)
        figures, name, spread, interval, text = self.description[:5]
        texts = [
            f"{key} {amount_text(x, None, brief)}" for key, x in figures.items() if key != name
        ]
        texts = few(texts) if brief else texts
        if interval:
            texts.append(f"95% CI {figure(interval[0])} to {figure(interval[1])}")
        if name is None:
            return texts if texts or answered else [f"value {self.answer(brief)}"]
        comparable = (marked or answered) and _alike(self.node.value, figures[name])
        if answered and comparable and self.node.value == figures[name]:
            return texts
        seen = text or amount_text(figures[name], spread, brief)
        if not comparable or (answer := self.answer(brief)) == seen:
            return texts if comparable and answered else [f"{name} {seen}", *texts]
        if answered:
            return [f"adjusted from {name} {seen}", *texts]
        return [f"{name} {seen} (adjusted to {answer})", *texts]

    def _class_texts(self, marked: bool, brief: bool, positive: int | None) -> list[str]:
        """The mark goes to the node's own class, or else to another that moved.

        A class of interest has a decimal, as it is often rare.
        """
        classes, decimals = self.tree.classes, int(positive is not None)
        if not (decimals or self.node.probabilities or len(classes) > FEW):  # a fifth quicker
            return [share_text(x, y) for x, y in zip(classes, self.shares, strict=False) if y > 0]
        seen = {at: share for at, share in enumerate(self.shares) if share > 0}
        if positive is not None:
            seen = {positive: self.rate(positive) or 0.0}
        elif brief and len(seen) > FEW + 1:
            seen = dict(sorted(seen.items(), key=lambda pair: -pair[1]))
        texts = {at: share_text(classes[at], share, decimals) for at, share in seen.items()}
        if marked and (decimals or self.node.probabilities is not None):
            for at in seen if decimals or self.own is None else (self.own, *seen):
                if mark := self.mark(at, share := seen.get(at, 0.0), decimals):
                    texts[at] = f"{share_text(classes[at], share, decimals)} ({mark})"
                    break
        return few([*texts.values()]) if brief else [*texts.values()]


def _alike(one: Any, other: Any) -> bool:
    """Whether both are floats, or tuples of as many floats."""
    if type(one) is type(other) is tuple:
        return len(one) == len(other) and all(isinstance(x, float) for x in (*one, *other))
    return isinstance(one, float) and isinstance(other, float)
