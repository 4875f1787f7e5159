"""Values, conditions and figures in words. Whatever is read by people is worded here."""

from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from heapq import nlargest
from itertools import starmap
from math import floor, isfinite, log10
from operator import itemgetter
from typing import Any

from treelib_fp.tree.conditions import Absent, Condition, Described, NoneOf, OneOf, Range
from treelib_fp.tree.nodes import Branch, Node, Tree
from treelib_fp.tree.splits import features_of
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
    if isinstance(value, Enum):
        return literal(value.name or value.value)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    text = str(value)
    listed = isinstance(value, str) and (text[:1] in "'\"" or not set(text).isdisjoint(",{}"))
    return repr(text) if listed or text != text.strip() or not text.isprintable() else text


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
    digits = max(4, size if size <= 15 else 0)
    if spread is not None and isfinite(spread):
        digits = max(digits, size + 1 - floor(log10(spread))) if spread > 0 else 15
    return f"{number:.{min(digits, 15)}g}"


def percent(share: float) -> str:
    """A share, which reads as 0% or 100% only if it is.

    >>> percent(9 / 14), percent(0.004), percent(0.9996)
    ('64%', '0.4%', '99.96%')
    """
    gap = 100 * min(share, 1 - share)
    return f"{share:.{-floor(log10(gap)) if 1e-8 < gap < 0.95 else 0}%}"


@_remembered
def share_text(label: Any, share: float) -> str:
    """A class with its share. A colon keeps two numbers apart.

    >>> share_text("yes", 0.5), share_text(1, 0.5)
    ('yes 50%', '1: 50%')
    """
    text = literal(label)
    return f"{text}{':' if text[-1].isdigit() else ''} {percent(share)}"


def count(number: int, one: str, many: str) -> str:
    """A number with its noun."""
    return f"{number} {one if number == 1 else many}"


def _listed(items: Sequence[Any], brief: bool) -> str:
    if brief and len(items) > FEW + 1:
        return ", ".join([*map(literal, items[:FEW]), f"… {len(items) - FEW} more"])
    return ", ".join(map(literal, items))


def predicate_text(condition: Condition, *, brief: bool = False) -> str:
    """What a condition says of its feature, without the feature's name: `<= 4.5`."""
    match condition:
        case Range(_, above, up_to):
            if above is None:
                return "is present" if up_to is None else f"<= {literal(up_to)}"
            if up_to is None:
                return f"> {literal(above)}"
            return f"in ({literal(above)}, {literal(up_to)}]"
        case Described(_, text):
            return text if text.isprintable() else repr(text)
        case Absent():
            return "is missing"
        case NoneOf(_, ()):
            return "is present"
    equal, among = ("=", "in") if isinstance(condition, OneOf) else ("!=", "not in")
    if len(condition.values) == 1:
        return f"{equal} {literal(condition.values[0])}"
    return f"{among} {{{_listed(condition.values, brief)}}}"


def condition_text(condition: Condition, *, brief: bool = False) -> str:
    """A condition in words. `brief` shortens a long set of levels.

    >>> condition_text(Range("age", 30, 45)), condition_text(NoneOf("sky", ("rain", "snow")))
    ('30 < age <= 45', 'sky not in {rain, snow}')
    """
    if isinstance(condition, Described):
        return predicate_text(condition)
    name = name_text(condition.feature)
    if isinstance(condition, Range) and None not in (condition.above, condition.up_to):
        return f"{literal(condition.above)} < {name} <= {literal(condition.up_to)}"
    return f"{name} {predicate_text(condition, brief=brief)}"


def child_texts(branch: Branch, *, brief: bool = False, named: bool = True) -> tuple[str, ...]:
    """The way to each child in words, with or without the name of the feature.

    A child to which training sent the missing values says so.
    """
    conditions = branch.split.conditions
    word = condition_text if named else predicate_text
    texts = [word(condition, brief=brief) for condition in conditions]
    if len(branch.children) > len(conditions):
        names = " or ".join(map(name_text, features_of(branch.split)))
        texts.append(f"{names} is missing" if named else "is missing")
    elif (child := taught_child(branch)) is not None:
        texts[child] += " or missing"
    return tuple(texts)


def taught_child(branch: Branch) -> int | None:
    """The child to which training sent all the missing values, if no condition says so."""
    fallback = branch.fallback
    if not fallback.learned or fallback.surrogates or 1.0 not in (shares := fallback.missing or ()):
        return None
    stated = any(isinstance(condition, Absent) for condition in branch.split.conditions)
    return None if stated else shares.index(1.0)


def target_text(tree: Tree) -> str:
    """The name of what a tree predicts, or nothing if the target had no name."""
    return ", ".join(name_text(name) for name in tree.layout.target if not isinstance(name, int))


def moments_of(node: Node) -> tuple[Moments, ...]:
    """The moments of each numeric target. There are none if the tally is of another sort."""
    if isinstance(node.tally, Moments):
        return (node.tally,)
    several = isinstance(node.tally, tuple) and all(isinstance(x, Moments) for x in node.tally)
    return node.tally if several else ()


def shares_of(tree: Tree, node: Node) -> tuple[float, ...]:
    """A node's class shares. There are none unless it has one for each of the tree's classes."""
    counted = type(node.tally) is tuple and len(node.tally) == len(tree.classes)
    if tree.classes and (node.probabilities is not None or (counted and any(node.tally))):
        return node.shares
    return ()


def confidence_of(tree: Tree, node: Node) -> float | None:
    """The share of the class that a node answers with, if it answers with a class."""
    shares = shares_of(tree, node)
    return shares[tree.classes.index(node.value)] if shares and node.value in tree.classes else None


def _figures(numbers: Sequence[float], spreads: Sequence[float] = ()) -> str:
    scales = spreads if len(spreads) == len(numbers) else [None] * len(numbers)
    text = ", ".join(map(figure, numbers, scales))
    return text if len(numbers) == 1 else f"({text})"


def _spreads(node: Node) -> list[float]:
    return [max(each.variance, 0.0) ** 0.5 for each in moments_of(node)]


def answer_text(tree: Tree, node: Node) -> str:
    """What a node answers."""
    numbers = node.value if type(node.value) is tuple else (node.value,)
    if not tree.classes and all(isinstance(number, float) for number in numbers):
        return _figures(numbers, _spreads(node) if node.weight else ())
    return literal(node.value)


def tally_texts(tree: Tree, node: Node, *, brief: bool = False) -> tuple[str, ...]:
    """A node's class shares, or its mean and spread, or the fields of a statistic's own tally."""
    if shares := shares_of(tree, node):
        present = [pair for pair in zip(tree.classes, shares, strict=True) if pair[1] > 0]
        if brief and len(present) > FEW + 1:
            largest = nlargest(FEW, present, key=itemgetter(1))
            return *starmap(share_text, largest), f"… {len(present) - FEW} more"
        return tuple(starmap(share_text, present))
    if not node.weight:
        return ()
    if moments := moments_of(node):
        spreads = _spreads(node)
        means = _figures([each.mean for each in moments], spreads)
        return f"mean {means}", f"sd {_figures(spreads)}"
    fields = node.tally._asdict().items() if hasattr(node.tally, "_asdict") else ()
    return tuple(
        f"{name} {figure(value) if isinstance(value, float) else literal(value)}"
        for name, value in fields
        if name != "weight"
    )


def summary_texts(
    tree: Tree, node: Node, *, answered: bool = False, brief: bool = False
) -> tuple[str, ...]:
    """A node's weight and tally, or its value if the tally has no words.

    Where the node's answer is shown already, nothing here repeats it.
    """
    texts = tally_texts(tree, node, brief=brief)
    if not texts and not answered:
        texts = (f"value {answer_text(tree, node)}",)
    if answered and not tree.classes and texts[:1] == (f"mean {answer_text(tree, node)}",):
        texts = texts[1:]
    return f"n={figure(node.weight)}", *texts
