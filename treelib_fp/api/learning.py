"""Tallying rows and parting them, one call each, for learners."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, Unpack

import numpy as np

from treelib_fp.engine.level import totals_of
from treelib_fp.engine.tally import tally as tallied
from treelib_fp.errors import DataError
from treelib_fp.inference.router import route
from treelib_fp.parts.statistics import class_counts, moments
from treelib_fp.protocols.binding import schema_of
from treelib_fp.protocols.parts import bound
from treelib_fp.protocols.statistic import answers_from
from treelib_fp.table import grouping
from treelib_fp.table.read import Reading, read_training
from treelib_fp.table.table import Table
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.nodes import Branch, Leaf, Tree
from treelib_fp.tree.splits import Fallback, Split, features_of
from treelib_fp.tree.stacks import unstacked
from treelib_fp.tree.values import Name, Tally


class ClassCounts(Tally):
    """A `Tally` that knows its `classes`. Two of them add, subtract and compare class by class.

    >>> some = ClassCounts({"no": 3, "yes": 2}) + ClassCounts({"yes": 4})
    >>> some, some["yes"], some / some.sum()
    (ClassCounts({'no': 3, 'yes': 6}), 6.0, array([0.33333333, 0.66666667]))
    """

    classes: tuple[Any, ...]

    def __new__(cls, counts: Mapping[Any, float] | Iterable[tuple[Any, float]]) -> Self:
        by_class = dict(counts)
        self = super().__new__(cls, map(float, by_class.values()))
        vars(self)["classes"] = tuple(by_class)
        return self

    def to_dict(self) -> dict[Any, float]:
        """Each class with its weight."""
        return dict(zip(self.classes, self, strict=True))

    def _with(self, other: "ClassCounts", sign: int) -> "ClassCounts":
        ours, theirs = self.to_dict(), other.to_dict()
        return ClassCounts({x: ours.get(x, 0) + sign * theirs.get(x, 0) for x in ours | theirs})

    def __add__(self, other: Any) -> Any:
        return self._with(other, 1) if isinstance(other, ClassCounts) else self.array + other

    def __sub__(self, other: Any) -> Any:
        return self._with(other, -1) if isinstance(other, ClassCounts) else self.array - other

    def __eq__(self, other: object) -> Any:
        if isinstance(other, ClassCounts) and self.classes != other.classes:
            return False
        return super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return not self == other if isinstance(other, ClassCounts) else super().__ne__(other)

    __hash__ = Tally.__hash__

    def __getitem__(self, key: Any) -> Any:
        return self.to_dict()[key] if isinstance(key, str) else super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassCounts, (self.to_dict(),)

    def __repr__(self) -> str:
        shown = {label: int(x) if x.is_integer() else x for label, x in self.to_dict().items()}
        return f"ClassCounts({shown!r})"


def tally(data: Any, target: Any, **reading: Unpack[Reading]) -> Any:
    """The weight of each class that the rows have, or the `Moments` of a numeric target.

    >>> import treelib_fp as tl
    >>> tally(tl.datasets.play_tennis(), "play")
    ClassCounts({'no': 5, 'yes': 9})
    """
    reading["features"] = ()
    table = read_training(data, target, classifies=None, strict=False, **reading)
    statistic = bound(class_counts() if table.classes else moments(), schema_of(table))
    sums, origins, _, _ = tallied(
        statistic, table.rows.target, table.rows, np.array([0, len(table)])
    )
    (found,) = unstacked(answers_from(statistic, totals_of(sums, origins)).tallies)
    return ClassCounts(zip(table.classes, found, strict=True)) if table.classes else found


def partition(
    data: Any, column: Name | Split, **reading: Unpack[Reading]
) -> dict[Any, tuple[Any, ...]]:
    """The records by their value of a column, or by the position of their child under a split.

    `None` has the records that lack the value, or that the split cannot place. Records and plain
    rows come back as they are, and the rows of a frame or of a dict of columns as dicts.

    >>> import treelib_fp as tl
    >>> rows = [("sunny", 30), ("rainy", 12), ("sunny", None)]
    >>> partition(rows, 0)
    {'rainy': (('rainy', 12),), 'sunny': (('sunny', 30), ('sunny', None))}
    >>> partition(rows, tl.Threshold(1, 20))
    {0: (('rainy', 12),), 1: (('sunny', 30),), None: (('sunny', None),)}
    """
    split: Any = column
    if isinstance(split, type) or not hasattr(split, "conditions"):
        return grouping.partition(data, split, **reading)
    data = list(data) if isinstance(data, Iterator) else data
    records = grouping.records_of(data)
    parts: dict[Any, list[Any]] = {child: [] for child in range(len(split.conditions))}
    if records:
        reading["features"] = ()
        # Each row's position stands in for a target, and so tells which rows have a weight.
        positions, names = np.arange(len(records), dtype=float), features_of(split)
        table = read_training(data, positions, classifies=False, declared=names, **reading)
        for row, child in zip(table.rows.target.tolist(), _children(table, split), strict=True):
            parts.setdefault(child if child >= 0 else None, []).append(records[int(row)])
    return {child: tuple(part) for child, part in parts.items()}


def _children(table: Table, split: Split) -> list[int]:
    """Each row's child, or a negative number where the split cannot place it."""
    features = tuple(field.feature for field in table.fields.values())
    leaf = Leaf(0.0, 1.0, 0.0, ())
    stump = Branch(split, [leaf] * len(split.conditions), Fallback(), *leaf.figures)
    try:
        require_tree(Tree(stump, Layout(features, tuple(table.fields))))
    except DataError as error:
        if any(np.isnan(table.cells(name)).all() for name in table.fields):  # so of no known kind
            return [-1] * len(table)
        reason = str(error).partition(": ")[2]
        raise DataError(f"{split!r} does not suit the data: {reason}") from None
    return list(route(table, table.rows.index, np.array([0, len(table)]), [split]).tolist())
