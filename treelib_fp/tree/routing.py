"""Where one record goes at one branch. A record here is clean: see `conditions`."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from treelib_fp.tree.conditions import Described
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.splits import Fallback, RoutedSplit, Split, features_of
from treelib_fp.tree.values import Name


def place(split: Split, record: Mapping[Name, Any], layout: Layout) -> int | None:
    """The child that a split gives a record, or `None` if it cannot place it."""
    for child, condition in enumerate(split.conditions):
        if isinstance(condition, Described):
            return _routed(cast(RoutedSplit, split), record, layout)
        if condition.holds(record[condition.feature], layout.by_name[condition.feature]):
            return child
    return None


def _routed(split: RoutedSplit, record: Mapping[Name, Any], layout: Layout) -> int | None:
    if lacks(split, record):
        return None
    rows = {
        name: np.array([record[name]], float if layout.by_name[name].kind == "number" else object)
        for name in features_of(split)
    }
    child = int(split.route(rows)[0])
    return child if child >= 0 else None


def lacks(split: Split, record: Mapping[Name, Any]) -> bool:
    """Whether a record is missing a value that the split reads."""
    return any(record[name] is None for name in features_of(split))


def destinations(
    split: Split, fallback: Fallback, record: Mapping[Name, Any], layout: Layout
) -> tuple[tuple[int, float], ...]:
    """The children that a record goes to, each with its share. There are none if it stops."""
    if (child := place(split, record, layout)) is not None:
        return ((child, 1.0),)
    for surrogate in fallback.surrogates:
        if (child := place(surrogate.split, record, layout)) is not None:
            return ((surrogate.children[child], 1.0),)
    shares = fallback.missing if lacks(split, record) else fallback.unseen
    return tuple((child, share) for child, share in enumerate(shares or ()) if share > 0)
