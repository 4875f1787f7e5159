"""Where a row goes at a branch. Prediction, explanations and every export read it here.

A record is clean: it has each feature that is read, as `None` or a value of the feature's kind.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, cast

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.errors import PartError
from treelib_fp.tree.conditions import Described
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.splits import (
    Fallback,
    Multiway,
    RoutedSplit,
    Shares,
    Split,
    Subset,
    features_of,
)
from treelib_fp.tree.values import Name

CleanRecord: TypeAlias = Mapping[Name, Any]

Way: TypeAlias = tuple[tuple[int, float], ...]
"""The children that a row goes to, each with its share. There are none if it stops."""

_SAME = range(2**30)


class SplitTest(NamedTuple):
    """A split whose condition `i` leads to the branch's child `children[i]`."""

    split: Split
    children: Sequence[int] = _SAME


class Turn(NamedTuple):
    """The way that one record takes, and why. A test that placed it is `split`, by `condition`."""

    way: Way
    reason: Literal["split", "surrogate", "missing", "unseen"]
    split: Split | None = None
    condition: int = -1


class Route(NamedTuple):
    """A row follows the first of `tests` that can place it: the split, and then its surrogates.

    If none can, it goes the way `missing` if it lacks a value that the split reads, and the way
    `unseen` if not.

    >>> import treelib_fp as tl
    >>> route = Route.of(tl.Threshold("x", 1), Fallback(missing=(0.25, 0.75)))
    >>> layout = Layout((tl.Feature("x"),), ("x",))
    >>> route.follow({"x": 3}, layout).way, route.follow({"x": None}, layout).way
    (((1, 1.0),), ((0, 0.25), (1, 0.75)))
    """

    tests: tuple[SplitTest, ...]
    missing: Way
    unseen: Way

    @classmethod
    def of(cls, split: Split, fallback: Fallback) -> "Route":
        """The route of a branch with this split and fallback."""
        tests = (
            SplitTest(split),
            *[SplitTest(each.split, each.children) for each in fallback.surrogates],
        )
        return cls(tests, _way(fallback.missing), _way(fallback.unseen))

    @property
    def split(self) -> Split:
        """The branch's own split."""
        return self.tests[0].split

    @property
    def features(self) -> tuple[Name, ...]:
        """The features that its tests read."""
        return tuple({name: None for test in self.tests for name in features_of(test.split)})

    def follow(self, record: CleanRecord, layout: Layout) -> Turn:
        """Where a record goes."""
        for tried, (split, children) in enumerate(self.tests):
            if (condition := place(split, record, layout)) is not None:
                way = ((children[condition], 1.0),)
                return Turn(way, "surrogate" if tried else "split", split, condition)
        if lacks(self.split, record):
            return Turn(self.missing, "missing")
        return Turn(self.unseen, "unseen")


def _way(shares: Shares | None) -> Way:
    return tuple([(child, share) for child, share in enumerate(shares or ()) if share > 0])


def lacks(split: Split, record: CleanRecord) -> bool:
    """Whether a record is missing a value that the split reads."""
    return any(record[name] is None for name in features_of(split))


def place(split: Split, record: CleanRecord, layout: Layout) -> int | None:
    """The first of a split's conditions that a record meets, or `None` if it meets none."""
    if type(split) is Multiway:  # spared the making of a condition for every level
        value = record[split.feature]
        return split.values.index(value) if value is not None and value in split.values else None
    for position, condition in enumerate(split.conditions):
        if isinstance(condition, Described):
            return _routed(cast(RoutedSplit, split), record, layout)
        if condition.holds(record[condition.feature], layout.by_name[condition.feature]):
            return position
    return None


def listing(split: Subset | Multiway) -> tuple[tuple[Any, ...], Sequence[int], int | None]:
    """The levels that a split names, the condition of each, and that of any other level.

    Where a level is named twice, the first counts.

    >>> listing(Subset("sky", ["rain", "snow"]))
    (('rain', 'snow'), [0, 0], 1)
    """
    if isinstance(split, Multiway):
        return split.values, range(len(split.values)), None
    if split.others is None:
        return split.values, [0] * len(split.values), 1
    return split.values + split.others, [0] * len(split.values) + [1] * len(split.others), None


def _routed(split: RoutedSplit, record: CleanRecord, layout: Layout) -> int | None:
    if lacks(split, record):
        return None
    rows = {
        name: np.fromiter(
            [record[name]], float if layout.by_name[name].kind == "number" else object
        )
        for name in features_of(split)
    }
    child = int(routed_by(split, rows, 1)[0])
    return child if child >= 0 else None


def routed_by(split: RoutedSplit, rows: Mapping[Name, Array], size: int) -> Array:
    """What a split's own `route` gives, checked: a condition for each of `size` rows, or -1."""
    count = len(split.conditions)
    try:
        answers = np.asarray(split.route(rows))
    except Exception as error:
        raise PartError(f"{split!r} raised {error!r} when asked to route {rows!r}") from error
    fits = answers.shape == (size,) and answers.dtype.kind in "biu"
    if not fits or answers.min() < -1 or answers.max() >= count:
        raise PartError(
            f"{split!r} must route {rows!r} with one integer each, "
            f"from 0 to {count - 1} or else -1, but returned {answers!r}"
        )
    return answers.astype(np.intp)
