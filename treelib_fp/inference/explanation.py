"""Why a tree answers as it does for one record."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

from attrs import field, frozen

from treelib_fp.inference.answers import answers_of
from treelib_fp.inference.single import Record, predict_one
from treelib_fp.table.read import read_record
from treelib_fp.tree.conditions import Condition, Described, OneOf
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.nodes import Branch, Node, Tree
from treelib_fp.tree.routing import destinations, lacks, place
from treelib_fp.tree.splits import Split, features_of
from treelib_fp.tree.values import Name, typed
from treelib_fp.tree.wording import (
    answer_text,
    condition_text,
    figure,
    literal,
    name_text,
    percent,
    shares_of,
    summary_texts,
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
class Explanation:
    """A record's steps down a tree, and the prediction that they lead to."""

    steps: tuple[Step, ...]
    prediction: Any = field(eq=typed)
    conclusion: str = field(repr=False)

    def __str__(self) -> str:
        return "\n".join([*map(str, self.steps), f"→ {self.conclusion}"])


def explain(tree: Tree, record: Any) -> Explanation:
    """A record's way down a tree in words, with the rates or the mean at each step.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> print(explain(tree, {"outlook": "sunny", "humidity": "high", "windy": True}))
    all rows  [n=14, no 36%, yes 64%]
    outlook = sunny  [n=5, no 60%, yes 40%]
    humidity = high  [n=3, no 100%]
    → play: no
    """
    tested = answers_of(tree).tested
    clean, prediction = read_record(record, tree.layout, tested), predict_one(tree, record)
    steps, last = [], tree.root
    stack = [(last, _step(tree, last, "all rows", "root", 0, False, 1.0), False)]
    while stack:
        last, step, stopped = stack.pop()
        steps.append(step)
        if isinstance(last, Branch) and not stopped:
            ways = list(_ways(last, clean, tree.layout))
            forked = len(ways) > 1
            for node, text, reason, part in reversed(ways):
                how = text, reason, step.forks + forked, forked, step.share * part
                stack.append((node, _step(tree, node, *how), node is last))
    answer = answer_text(tree, last) if prediction is last.value else _mixed_text(tree, prediction)
    conclusion = f"{target}: {answer}" if (target := target_text(tree)) else answer
    return Explanation(tuple(steps), prediction, conclusion)


def _step(
    tree: Tree, node: Node, text: str, reason: Reason, forks: int, forked: bool, share: float
) -> Step:
    summary = ", ".join(summary_texts(tree, node, brief=True))
    figures = node.value, node.weight, shares_of(tree, node)
    return Step(text, reason, forks, forked, share, *figures, summary)


def _mixed_text(tree: Tree, prediction: Any) -> str:
    if type(prediction) is tuple and not tree.classes:
        return f"({', '.join(_mixed_text(tree, each) for each in prediction)})"
    is_figure = isinstance(prediction, float) and not tree.classes
    return figure(prediction) if is_figure else literal(prediction)


def _ways(
    branch: Branch, record: Record, layout: Layout
) -> Iterator[tuple[Node, str, Reason, float]]:
    """Each node that a record goes to from a branch, with the words, the reason and its share."""
    split, conditions = branch.split, branch.split.conditions
    if (child := place(split, record, layout)) is not None:
        yield branch.children[child], _met(conditions[child], split, record), "split", 1.0
        return
    reason: Reason = "missing" if lacks(split, record) else "unseen"
    cause = _cause(split, record, reason)

    def way(child: int) -> str:
        own = child >= len(conditions)
        return "the missing values" if own else condition_text(conditions[child], brief=True)

    for surrogate in branch.fallback.surrogates:
        if (side := place(surrogate.split, record, layout)) is not None:
            child = surrogate.children[side]
            met = _met(surrogate.split.conditions[side], surrogate.split, record)
            text = f"{cause}; {met} stands in for {way(child)}"
            yield branch.children[child], text, "surrogate", 1.0
            return
    ways = destinations(split, branch.fallback, record, layout)
    for child, share in ways:
        amount = "it" if len(ways) == 1 else percent(share)
        yield branch.children[child], f"{cause}, so {amount} goes with {way(child)}", reason, share
    if not ways:
        yield branch, f"{cause}, so it stops", reason, 1.0


def _met(condition: Condition, split: Split, record: Record) -> str:
    """A condition that holds, with the record's values unless it spells them out already."""
    text, names = condition_text(condition, brief=True), features_of(split)
    if isinstance(condition, Described):
        return f"{text} ({_values(names, record)})"
    value = record[condition.feature]
    spelled_out = value is None or (isinstance(condition, OneOf) and len(condition.values) == 1)
    return text if spelled_out else f"{text} (it is {literal(value)})"


def _cause(split: Split, record: Record, reason: Reason) -> str:
    names = features_of(split)
    if reason == "unseen":
        return f"{_values(names, record)} was not seen here"
    absent = [name_text(name) for name in names if record[name] is None]
    return f"{' and '.join(absent)} {'is' if len(absent) == 1 else 'are'} missing"


def _values(names: tuple[Name, ...], record: Record) -> str:
    return ", ".join(f"{name_text(name)} = {literal(record[name])}" for name in names)
