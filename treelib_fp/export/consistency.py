"""Whether the values in a file suit its features and classes."""

from collections.abc import Callable
from numbers import Real
from typing import Any

from treelib_fp.table.scalars import comparable, sort_of
from treelib_fp.tree.checks import distinct, require
from treelib_fp.tree.conditions import NoneOf, OneOf, Range
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.nodes import Branch, Node
from treelib_fp.tree.splits import Multiway, Split, Subset
from treelib_fp.tree.wording import moments_of


def answer_tests(classes: tuple[Any, ...]) -> dict[str, Callable[[Any], bool]]:
    """What a file may say that all its nodes' values are, narrowest first, with a test of each."""
    types = {label: type(label) for label in classes}
    kinds = set(types.values())
    return {
        "classes": lambda value: type(value) in kinds and types.get(value) is type(value),
        "numbers": lambda value: type(value) in (int, float) and value == value,
        "other": lambda value: True,
    }


def check_values(node: Node, layout: Layout) -> None:
    """Check the figures, levels and thresholds of a node whose parts fit together."""
    for moments in moments_of(node):
        require(all(isinstance(x, Real) for x in moments), "its tally is {}", node.tally)
    if isinstance(node, Branch):
        for split in (node.split, *(each.split for each in node.fallback.surrogates)):
            _check_split(split, layout)


def _check_split(split: Split, layout: Layout) -> None:
    conditions = split.conditions
    for condition in conditions:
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
        require(distinct(levels), "{} repeats a level", split)


def _fits(level: Any, feature: Feature) -> bool:
    if feature.levels:
        return level in feature.codes or sort_of(level) == sort_of(feature.levels[0])
    return _cuts(level, feature)


def _cuts(value: Any, feature: Feature) -> bool:
    if feature.kind == "ordinal":
        return value in feature.codes
    return value == value and comparable(value, feature.kind) is not None
