"""What must hold of a tree that comes from a file, for prediction to be able to trust it."""

from collections.abc import Callable, Sequence
from math import inf, isclose
from numbers import Real
from typing import Any, get_args

from treelib_fp.errors import DataError
from treelib_fp.table.scalars import comparable, sort_of
from treelib_fp.table.wording import brief
from treelib_fp.tree.conditions import Described, NoneOf, OneOf, Range
from treelib_fp.tree.layout import Feature, Kind, Layout
from treelib_fp.tree.nodes import Branch, Node
from treelib_fp.tree.splits import Multiway, Subset, Threshold
from treelib_fp.tree.wording import moments_of


def require(truth: bool, complaint: str, *values: Any) -> None:
    """Unless something is true, raise the complaint with the values in its gaps."""
    if not truth:
        raise DataError(complaint.format(*map(brief, values)))


def _distinct(values: Sequence[Any]) -> bool:
    return len(set(values)) == len(values)


def check_heading(layout: Layout, classes: tuple[Any, ...], costs: Any) -> None:
    """Check everything but the nodes."""
    for name, kind, levels in ((x.name, x.kind, x.levels) for x in layout.features):
        require(kind in get_args(Kind), "feature {} is of the unknown kind {}", name, kind)
        require(_distinct(levels), "feature {} repeats a level", name)
    require(len(layout.by_name) == len(layout.features), "two features have one name")
    require(_distinct(layout.columns), "two columns have one name")
    strays = {*layout.by_name, *layout.target} - set(layout.columns)
    require(not strays, "{} is not among the columns", strays)
    require(_distinct(classes), "the classes {} repeat a label", classes)
    square = costs is None or {len(costs), *map(len, costs)} == {len(classes)}
    require(square, "the costs need a row and a column for each of {} classes", len(classes))


def answer_tests(classes: tuple[Any, ...]) -> dict[str, Callable[[Any], bool]]:
    """What a file may say that all its nodes' values are, narrowest first, with a test of each."""
    types = {label: type(label) for label in classes}
    kinds = set(types.values())
    return {
        "classes": lambda value: type(value) in kinds and types.get(value) is type(value),
        "numbers": lambda value: type(value) in (int, float) and value == value,
        "other": lambda value: True,
    }


def check_node(node: Node, layout: Layout, classes: int) -> None:
    """Check one node of a tree with this many classes."""
    require(0 <= node.weight < inf, "its weight is {}", node.weight)
    for moments in moments_of(node):
        require(all(isinstance(x, Real) for x in moments), "its tally is {}", node.tally)
    if classes:
        counts = len(node.tally) == classes and min(node.tally) >= 0
        require(counts, "its tally {} is not a weight for each class", node.tally)
    _check_shares("probabilities", node.probabilities, classes)
    if isinstance(node, Branch):
        count = len(node.children)
        ways = _checked_ways(node.split, layout)
        require(count - ways in (0, 1), "its split has {} ways for {} children", ways, count)
        _check_shares("missing", node.fallback.missing, count)
        _check_shares("unseen", node.fallback.unseen, count)
        for each in node.fallback.surrogates:
            real = all(type(child) is int and 0 <= child < count for child in each.children)
            fits = real and len(each.children) == _checked_ways(each.split, layout)
            require(fits, "a surrogate cannot lead to the children {}", each.children)


def _check_shares(key: str, shares: Sequence[float] | None, count: int) -> None:
    if shares is not None:
        whole = len(shares) == count and isclose(sum(shares), 1, rel_tol=1e-6) and min(shares) >= 0
        require(whole, "{} must be {} shares that add up to 1, not {}", key, count, shares)


def _checked_ways(split: Any, layout: Layout) -> int:
    """The number of a split's conditions."""
    conditions = getattr(split, "conditions", ())
    require(bool(conditions), "{} is not a split", split)
    require(not isinstance(split, Threshold) or split.value is not None, "its threshold is null")
    for condition in conditions:
        for name in condition.features if isinstance(condition, Described) else [condition.feature]:
            require(name in layout.by_name, "it tests {}, which is not a feature", name)
        if isinstance(condition, OneOf | NoneOf):
            feature = layout.by_name[condition.feature]
            for level in condition.values:
                require(_fits(level, feature), "{} is not a value of {}", level, feature.name)
        elif isinstance(condition, Range):
            feature = layout.by_name[condition.feature]
            for end in (condition.above, condition.up_to):
                require(end is None or _cuts(end, feature), "{} cannot cut {}", end, feature)
    if isinstance(split, Subset | Multiway):
        levels = [x for each in conditions if isinstance(each, OneOf) for x in each.values]
        require(_distinct(levels), "{} repeats a level", split)
    return len(conditions)


def _fits(level: Any, feature: Feature) -> bool:
    if feature.levels:
        return level in feature.codes or sort_of(level) == sort_of(feature.levels[0])
    return _cuts(level, feature)


def _cuts(value: Any, feature: Feature) -> bool:
    if feature.kind == "ordinal":
        return value in feature.codes
    return value == value and comparable(value, feature.kind) is not None
