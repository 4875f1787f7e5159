"""Why a tree answers as it does for one record."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat, starmap
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from attrs import field, frozen
from toolz import groupby

from treelib_fp.inference.lines import offsets_of
from treelib_fp.inference.predictor import predictor_of
from treelib_fp.inference.single import predict_one, predict_proba_one
from treelib_fp.table.read import read_input, read_record
from treelib_fp.tree.conditions import Described, OneOf
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.linear import Amount, Lines, Term
from treelib_fp.tree.nodes import Leaf, Tree
from treelib_fp.tree.route import CleanRecord, Turn
from treelib_fp.tree.splits import Split, features_of
from treelib_fp.tree.values import Name, typed
from treelib_fp.tree.wording import (
    Summary,
    amount_text,
    condition_text,
    figure,
    literal,
    name_text,
    percent,
    target_text,
)

Reason: TypeAlias = Literal["root", "split", "surrogate", "missing", "unseen"]


@frozen
class Step:
    """A node that a record reaches, and why. If it stops at a branch, that branch comes twice.

    `share` of the record gets there, after being shared out `forks` times; `forked` says whether
    this step was one of those. `value`, `weight` and `probabilities` are the node's.
    """

    text: str
    reason: Reason
    forks: int
    forked: bool
    share: float
    value: Any = field(eq=typed)
    weight: float
    probabilities: tuple[float, ...]
    summary: str = field(repr=False)

    def __str__(self) -> str:
        indent = "  " * (self.forks - 1) + "• " if self.forked else "  " * self.forks
        return f"{indent}{self.text}  [{self.summary}]"


@frozen
class Summand:
    """What `Linear` values add to a record's score: the intercept, or a `feature`'s terms."""

    text: str
    feature: Name | None
    amount: Amount

    def __str__(self) -> str:
        sign = "+" * (isinstance(self.amount, float) and self.amount >= 0)
        return f"{self.text}: {sign}{amount_text(self.amount)}"


@frozen
class Explanation:
    """A record's steps down a tree, and the prediction that they lead to.

    With `Linear` values, the `summands` add up to the record's score.
    """

    steps: tuple[Step, ...]
    prediction: Any = field(eq=typed)
    conclusion: str = field(repr=False)
    summands: tuple[Summand, ...] = ()

    def __str__(self) -> str:
        return "\n".join([*map(str, self.steps + self.summands), f"→ {self.conclusion}"])


def explain(tree: Tree, record: object) -> Explanation:
    """A record's way down a tree in words, with the rates or the mean at each step.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> print(explain(tree, {"outlook": "sunny", "humidity": "high", "windy": True}))
    all rows  [n=14, no 36%, yes 64%]
    outlook = sunny  [n=5, no 60%, yes 40%]
    humidity = high  [n=3, no 100%]
    → play: no
    """
    predictor, flat = predictor_of(tree), tree.flat
    clean = read_record(record, predictor.reading, predictor.needed)
    prediction = predict_one(tree, record)
    nodes, hows = zip(*_visits(tree, clean), strict=True)
    reached = list(map(Leaf, *flat.figures(np.array(nodes))))
    answering = [not flat.children[at] or at == above for above, at in pairwise((-1, *nodes))]
    steps = tuple(map(_step, repeat(tree), reached, hows, answering))
    whole = not any(step.forked for step in steps) and nodes[-1] not in predictor.models
    answer = Summary(tree, reached[-1]).answer() if whole else _mixed_text(tree, prediction)
    summands: tuple[Summand, ...] = ()
    if lines := predictor.linear:
        ends = [(at, how.share) for at, how, end in zip(nodes, hows, answering, strict=True) if end]
        summands, answer = tuple(_summands(tree, lines, ends, clean)), _mixed_text(tree, prediction)
        if tree.classes:
            chances = predict_proba_one(tree, record).items()
            answer += f"  [{', '.join(f'{literal(x)} {percent(share)}' for x, share in chances)}]"
    conclusion = f"{target}: {answer}" if (target := target_text(tree)) else answer
    return Explanation(steps, prediction, conclusion, summands)


def _summands(
    tree: Tree, lines: Lines, ends: Sequence[tuple[int, float]], record: CleanRecord
) -> Iterator[Summand]:
    """The intercept and the terms, for a record that ends with these shares at these nodes."""

    def amount(numbers: Any) -> Amount:
        amounts = (np.ravel(numbers) + 0.0).tolist()
        return tuple(amounts) if lines.link == "softmax" else amounts[0]

    predictor = predictor_of(tree)
    rows = read_input([record], predictor.reading, predictor.needed).rows
    intercept = sum(share * lines.intercepts[node] for node, share in ends)
    yield Summand("the leaf" if len(ends) == 1 else "the leaves", None, amount(intercept))
    own = [(term, share) for node, share in ends for term in lines.own[node]]
    every = [*zip(lines.shared, repeat(1.0)), *own]
    for name, pairs in groupby(lambda pair: pair[0].feature, every).items():
        total = sum(share * offsets_of(term, rows) * term.slope for term, share in pairs)
        text = _taken([term for term, _ in pairs], predictor.reading.by_name[name], record[name])
        yield Summand(text, name, amount(total))


def _taken(terms: Sequence[Term], feature: Feature, value: Any) -> str:
    """A record's value, and what a feature's terms take it for."""
    if value is None:
        return f"{name_text(feature.name)} is missing"
    text = f"{name_text(feature.name)} = {literal(value)}"
    if (coding := terms[0].coding(feature)) is None:
        held = min(max(value, min(x.low for x in terms)), max(x.high for x in terms))
        return text if held == value else f"{text}, held at {literal(held)}"
    return text if value in coding else f"{text} was not seen"


class _How(NamedTuple):
    """How a record reaches a node: the first fields of a `Step`."""

    text: str
    reason: Reason
    forks: int
    forked: bool
    share: float


def _visits(tree: Tree, record: CleanRecord) -> Iterator[tuple[int, _How]]:
    """Each node that a record reaches, before those below it."""
    flat, stack = tree.flat, [(0, _How("all rows", "root", 0, False, 1.0))]
    while stack:
        node, how = stack.pop()
        yield node, how
        if not flat.children[node]:
            continue
        route = flat.route(node)
        turn = route.follow(record, tree.layout)
        forked = len(turn.way) > 1
        texts = _turn_texts(route.split, turn, record)
        for (child, share), text in reversed(list(zip(turn.way, texts, strict=True))):
            below = _How(text, turn.reason, how.forks + forked, forked, how.share * share)
            stack.append((flat.bounds.item(node) + child, below))
        if not turn.way:
            text = f"{_cause(route.split, record)}, so it stops"
            yield node, _How(text, turn.reason, how.forks, False, how.share)


def _step(tree: Tree, node: Leaf, how: _How, marked: bool) -> Step:
    summary = Summary(tree, node)
    text = ", ".join([summary.size, *summary.texts(False, marked=marked)])
    return Step(*how, node.value, node.weight, summary.probabilities, text)


def _mixed_text(tree: Tree, prediction: Any) -> str:
    if type(prediction) is tuple and not tree.classes:
        return f"({', '.join(_mixed_text(tree, each) for each in prediction)})"
    is_figure = isinstance(prediction, float) and not tree.classes
    return figure(prediction) if is_figure else literal(prediction)


def _turn_texts(split: Split, turn: Turn, record: CleanRecord) -> list[str]:
    """Why a record goes to each child that it goes to."""
    if turn.reason == "split":
        return [_met(split, turn.condition, record)]
    cause, conditions = _cause(split, record), split.conditions

    def text(child: int, share: float) -> str:
        own = child >= len(conditions)
        way = "the missing values" if own else condition_text(conditions[child], brief=True)
        if turn.split is not None:
            return f"{cause}; {_met(turn.split, turn.condition, record)} stands in for {way}"
        return f"{cause}, so {'it' if len(turn.way) == 1 else percent(share)} goes with {way}"

    return list(starmap(text, turn.way))


def _met(split: Split, position: int, record: CleanRecord) -> str:
    """A condition that holds, with the record's values unless it spells them out already."""
    condition = split.conditions[position]
    text = condition_text(condition, brief=True)
    if isinstance(condition, Described):
        return f"{text} ({_values(features_of(split), record)})"
    value = record[condition.feature]
    spelled_out = value is None or (isinstance(condition, OneOf) and len(condition.values) == 1)
    return text if spelled_out else f"{text} (it is {literal(value)})"


def _cause(split: Split, record: CleanRecord) -> str:
    """Why a split cannot place a record."""
    names = features_of(split)
    if absent := [name_text(name) for name in names if record[name] is None]:
        return f"{' and '.join(absent)} {'is' if len(absent) == 1 else 'are'} missing"
    return f"{_values(names, record)} was not seen here"


def _values(names: tuple[Name, ...], record: CleanRecord) -> str:
    return ", ".join(f"{name_text(name)} = {literal(record[name])}" for name in names)
