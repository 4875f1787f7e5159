"""Values, conditions and figures in words. Whatever is read by people is worded here."""

from collections.abc import Iterable, Sequence
from enum import Enum
from functools import lru_cache
from heapq import nlargest
from itertools import repeat
from math import floor, isfinite, log10, sqrt
from operator import truediv
from typing import Any, cast

import numpy as np

from treelib_fp.tree.conditions import Absent, Condition, Described, NoneOf, OneOf, Range
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.splits import Split, features_of
from treelib_fp.tree.values import Moments, Name

FEW = 5
"""How many levels or classes a brief wording lists."""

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


def condition_text(condition: Condition, *, brief: bool = False, named: bool = True) -> str:
    """A condition in words, with its feature if `named`. `brief` shortens a long set of levels.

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
    if len(values := condition.values) == 1:
        return f"{name}{equal} {literal(values[0])}"
    texts: Iterable[str] = map(literal, values)
    if brief and len(values) > FEW + 1:
        texts = *map(literal, values[:FEW]), f"… {len(values) - FEW} more"
    return f"{name}{among} {{{', '.join(texts)}}}"


def child_texts(
    flat: FlatTree, at: int, first: int, *, brief: bool = False, named: bool = True
) -> list[str]:
    """The ways to a branch's `first` children or more, with or without the name of the feature.

    A child to which training sent the missing values says so.
    """
    cut, children = flat.splits.cuts.item(at), flat.children.item(at)
    if cut == cut and children == 2 and not flat.learned.item(at):  # spared the making of objects
        name = name_text(flat.names[flat.splits.features.item(at)]) + " " if named else ""
        return [f"{name}<= {(value := literal(cut))}", f"{name}> {value}"]
    split = cast(Split, flat.splits.split(at, flat.names))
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


def target_text(tree: Tree) -> str:
    """The name of what a tree predicts, or nothing if the target had no name."""
    return ", ".join(name_text(name) for name in tree.layout.target if not isinstance(name, int))


def moments_of(node: Node) -> tuple[Moments, ...]:
    """The moments of each numeric target. There are none if the tally is of another sort."""
    if isinstance(node.tally, Moments):
        return (node.tally,)
    several = isinstance(node.tally, tuple) and all(isinstance(x, Moments) for x in node.tally)
    return node.tally if several else ()


def spread_of(moments: Moments) -> float:
    """A standard deviation."""
    return sqrt(max(moments.variance, 0.0))


def seen_shares(tree: Tree, node: Node) -> tuple[float, ...]:
    """The classes' shares of a node's training weight. There are none unless it counted them."""
    tally = node.tally
    if tree.classes and isinstance(tally, tuple) and (total := sum(tally)):
        return tuple([float(weight / total) for weight in tally])
    return ()


def rate_of(tree: Tree, node: Node, position: int) -> float | None:
    """A class's share of a node's training rows, by their own weights and not their classes'."""
    if not (shares := seen_shares(tree, node)):
        return None
    if not tree.class_factors:
        return shares[position]
    own: list[float] = [*map(truediv, shares, tree.class_factors)]
    return own[position] / sum(own)


def shares_of(tree: Tree, node: Node) -> tuple[float, ...]:
    """The class probabilities that a node answers with, if it has them."""
    return (tree.classes and node.probabilities) or seen_shares(tree, node)


def class_of(tree: Tree, node: Node) -> int | None:
    """The position of the class that a node answers with, if it answers with one."""
    try:
        return tree.classes.index(node.value)
    except ValueError:
        return None


def is_weighted(tree: Tree) -> bool:
    """Whether the nodes' weights are anything else than their numbers of observations."""
    return not np.allclose(tree.flat.weights, tree.flat.observations, rtol=1e-6, atol=0)


def size_text(tree: Tree, node: Node) -> str:
    """A node's number of observations if that is known, and its weight if the tree has weights."""
    if node.observations is None:
        return f"weight {figure(node.weight)}"
    rows = f"n={figure(node.observations)}"
    return f"{rows}, weight {figure(node.weight)}" if tree.derived(is_weighted) else rows


def adjustment(node: Node, position: int, seen: float, decimals: int = 0) -> str:
    """The probability that a node gives a class, if that reads otherwise than the share seen."""
    given = percent(node.shares[position], decimals)
    return "" if given == percent(seen, decimals) else f"adjusted to {given}"


def _rate_texts(tree: Tree, node: Node, marked: bool, positive: int) -> list[str]:
    """The share seen of one class. It has a decimal, as such a class is often rare."""
    if (rate := rate_of(tree, node, positive)) is None:
        return []
    text = share_text(tree.classes[positive], rate, 1)
    mark = marked and adjustment(node, positive, rate, 1)
    return [f"{text} ({mark})" if mark else text]


def _class_texts(tree: Tree, node: Node, marked: bool, brief: bool) -> list[str]:
    """The shares seen. The mark goes to the node's own class, or else to another that moved."""
    classes, shares = tree.classes, seen_shares(tree, node)
    texts = {at: share_text(classes[at], share) for at, share in enumerate(shares) if share > 0}
    if brief and len(texts) > FEW + 1:
        largest = {at: texts[at] for at in nlargest(FEW, texts, key=shares.__getitem__)}
        texts = largest | {-1: f"… {len(texts) - FEW} more"}
    if marked and shares and node.probabilities is not None:
        for at in (class_of(tree, node), *texts):
            if at is not None and at >= 0 and (mark := adjustment(node, at, shares[at])):
                texts[at] = f"{share_text(classes[at], shares[at])} ({mark})"
                break
    return [*texts.values()]


def _fields(node: Node) -> dict[str, Any]:
    """A tally's figures by name, each a tuple with an entry for each target."""
    tally = node.tally
    if not node.weight or not isinstance(tally, tuple):
        return {}
    if type(tally) is Moments:  # the usual case, which prints a fifth faster this way
        return {"mean": (tally.mean,), "sd": (spread_of(tally),)}
    if moments := moments_of(node):
        return {"mean": tuple([x.mean for x in moments]), "sd": tuple(map(spread_of, moments))}
    pairs = zip(getattr(type(tally), "_fields", ()), tally, strict=False)
    fields = {name: (value,) for name, value in pairs if name != "weight"}
    match fields:
        case {"events": (float(events),), "exposure": (float(exposure),)} if exposure:
            return {"rate": (events / exposure,), **fields}
    return fields


_CENTRES = ("mean", "median", "quantile", "rate")
"""The figures of a tally that a node answers with, unless its answer was adjusted."""


def _numbers_text(numbers: Sequence[Any], spreads: Sequence[float] = ()) -> str:
    if len(numbers) != 1:
        return f"({', '.join(map(figure, numbers, spreads or repeat(None)))})"
    return figure(numbers[0], *spreads) if isinstance(numbers[0], float) else literal(numbers[0])


def _numbers(value: Any) -> tuple[float, ...]:
    """An answer's number for each target. There are none if it is something else."""
    if isinstance(value, float):
        return (value,)
    return value if type(value) is tuple and all(isinstance(x, float) for x in value) else ()


def answer_text(tree: Tree, node: Node) -> str:
    """What a node answers. A number gets the digits that the spread of its rows calls for."""
    if tree.classes or not (numbers := _numbers(node.value)):
        return literal(node.value)
    if not node.weight or len(moments := moments_of(node)) != len(numbers):
        return _numbers_text(numbers)
    spreads = [spread_of(x) or abs(y - x.mean) for y, x in zip(numbers, moments, strict=True)]
    return _numbers_text(numbers, spreads)


def _number_texts(tree: Tree, node: Node, answered: bool, marked: bool) -> list[str]:
    """A mean and its spread, or the fields of a statistic's own tally."""
    if not (fields := _fields(node)):
        return []
    (name, centre), *others = fields.items()
    texts = [f"{key} {_numbers_text(numbers)}" for key, numbers in others]
    answers = _numbers(node.value) if marked and name in _CENTRES else ()
    if answered and answers and answers == _numbers(centre):
        return texts
    seen = _numbers_text(centre, others[0][1] if moments_of(node) else ())
    if not answers or (answer := answer_text(tree, node)) == seen:
        return texts if answers and answered else [f"{name} {seen}", *texts]
    moved = f"adjusted from {name} {seen}" if answered else f"{name} {seen} (adjusted to {answer})"
    return [moved, *texts]


def summary_texts(
    tree: Tree,
    node: Node,
    *,
    answered: bool = False,
    brief: bool = False,
    marked: bool = False,
    positive: int | None = None,
) -> tuple[str, ...]:
    """A node's size and what its training rows were like, or its value if the tally has no words.

    A `marked` node says if shrinkage or bounds moved its answer from that. So does one that is
    `answered`: its answer is shown already, and is not repeated. Of the classes, only the one at
    position `positive` is given, if there is one.
    """
    marked = marked or answered
    if positive is not None:
        texts = _rate_texts(tree, node, marked, positive)
    elif tree.classes:
        texts = _class_texts(tree, node, marked, brief)
    else:
        texts = _number_texts(tree, node, answered, marked)
    if not texts and not answered:
        texts = [f"value {answer_text(tree, node)}"]
    return size_text(tree, node), *texts
