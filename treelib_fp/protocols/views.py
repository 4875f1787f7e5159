"""What parts see: the schema, a node, a column, a candidate."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from attrs import Factory, field, frozen

from treelib_fp.arrays import Array, Floats, Floats2
from treelib_fp.errors import AMBIGUOUS_WEIGHTS, DataError
from treelib_fp.protocols.statistic import Statistic, Totals
from treelib_fp.table.diagnose import MANY
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import MARGIN, Name, Path

NEARLY_ALL = 0.8
"""With more levels than this for each observation, few new rows have one that training saw."""


def identifiers_of(layout: Layout, observed: Callable[[Name], float]) -> frozenset[Name]:
    """A table's `Schema.identifiers`, given how many observations have each feature.

    Where all the features are such there are none, since the table is then a list of their levels.
    """
    many = [x for x in layout.features if len(x.levels) >= MANY and not x.ordered]
    found = frozenset(x.name for x in many if len(x.levels) > NEARLY_ALL * observed(x.name))
    return found if len(found) < len(layout.features) else frozenset()


@frozen(eq=False, repr=False)
class Schema:
    """The whole table: its features, classes and weight, whichever node is being split.

    `values(name)` gives a feature's distinct values in order; under `bins`, each bin's largest.
    `observations` is `None` where whole weights leave their number open. `trained_weight` is the
    `weight` once the statistic has weighed the rows, as by their classes. `identifiers` are the
    categories of 20 levels or more in which nearly every observation has its own.
    """

    layout: Layout
    classes: tuple[Any, ...]
    weight: float
    class_weights: tuple[float, ...]
    values: Callable[[Name], Array]
    _row_weight: float | None = 1.0
    observations: float | None = None
    trained_weight: float = Factory(lambda self: self.weight, takes_self=True)
    identifiers: frozenset[Name] = frozenset()

    @property
    def mean_weight(self) -> float:
        """That of an observation. Whole weights that leave their number open count as copies."""
        return self.trained_weight / (self.observations or self.weight)

    @property
    def row_weight(self) -> float:
        """The weight that is worth one observation. It scales with the weights."""
        if self._row_weight is None:
            raise DataError(AMBIGUOUS_WEIGHTS)
        return self._row_weight

    def __repr__(self) -> str:
        return f"Schema(features={tuple(self.layout.by_name)!r}, classes={self.classes!r})"


@frozen(eq=False, repr=False)
class OpenNode:
    """A node that is being split. `state` is what `Config.inherit` handed down to it.

    `tree_key` differs among the trees of a forest, for parts that draw at random.
    """

    depth: int
    _path: Callable[[], Path]
    tally: Any
    weight: float
    impurity: float
    schema: Schema
    state: Any = None
    _rows: Callable[[], Rows] | None = None
    tree_key: int = 0
    statistic: Statistic = field(default=None, kw_only=True)

    @property
    def path(self) -> Path:
        return self._path()

    @cached_property
    def rows(self) -> Rows:
        """The node's rows. A part that reads them sets `needs_rows = True`."""
        if self._rows is None:
            raise LookupError("this node's rows are not at hand")
        return self._rows()

    def __repr__(self) -> str:
        shown = (f"{x}={getattr(self, x)!r}" for x in ("path", "tally", "weight", "impurity"))
        return f"OpenNode({', '.join(shown)})"


@frozen(eq=False, repr=False)
class Column:
    """One feature at one node, without the rows that lack it. Its arrays load on first use."""

    feature: Feature
    _node: OpenNode | Callable[[], OpenNode]
    statistic: Statistic
    _values: Callable[[], tuple[Array, Array]]
    _sums: Callable[[], Floats2]
    _origin: Any = None
    _size: int | None = None

    @property
    def name(self) -> Name:
        return self.feature.name

    @property
    def node(self) -> OpenNode:
        return self._node() if callable(self._node) else self._node

    @property
    def size(self) -> int:
        """How many distinct values it has."""
        return len(self.values) if self._size is None else self._size

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        return self._values()

    @property
    def values(self) -> Array:
        """The distinct values in order: floats, or objects. Under `bins`, each bin's largest."""
        return self._ends[1]

    @property
    def floors(self) -> Array:
        """The same as `values`, except under `bins`, where it has each bin's smallest."""
        return self._ends[0]

    @cached_property
    def sums(self) -> Floats2:
        """For each value, along the last axis: its weight, and then its `Totals.sums`."""
        return self._sums()

    @property
    def weights(self) -> Floats:
        """The weight of each value."""
        weights: Floats = self.sums[0]
        return weights

    @cached_property
    def tallies(self) -> tuple[Any, ...]:
        """The tally of each value."""
        tally = self.statistic.tally
        return tuple(tally(Totals(each[0], each[1:], self._origin)) for each in self.sums.T)

    def __repr__(self) -> str:
        return f"Column({self.name!r}, values={self.values!r}, path={self.node.path})"


@frozen(eq=False)
class Candidate:
    """A split that is being scored.

    `parent` is the tally of the rows that it places, and `missing_weight` the weight of the rest.
    `children` and `weights` have an entry per child. `impurity` is the configured function.
    `levels` is how many values the split names: all at the node for `subsets`, 0 for a threshold.
    `present_weight` is that of the rows which go by their value, and not as missing ones do.
    """

    feature: Name
    split: Split
    node: OpenNode = field(repr=False)
    parent: Any
    children: tuple[Any, ...]
    weights: Floats
    missing_weight: float
    impurity: Callable[[Any], Any] = field(repr=False)
    levels: int = field(repr=False)
    present_weight: float = field(repr=False)

    @property
    def kind(self) -> type:
        """The split's type. Unlike `split`, it is known on batches of an ordered feature's cuts."""
        return type(self.split)

    @property
    def names_identifiers(self) -> bool:
        """Whether the split names levels of one of the schema's `identifiers`."""
        return self.levels > 0 and self.feature in self.node.schema.identifiers

    @property
    def placed_share(self) -> float:
        """The share of the node's weight that the split places."""
        return 1 - self.missing_weight / self.node.weight

    @property
    def impurity_before(self) -> Any:
        """The impurity of the rows that the split places."""
        return self.impurity(self.parent)

    @property
    def impurities(self) -> Floats:
        """Each child's impurity."""
        return np.array([self.impurity(child) for child in self.children], float)

    @property
    def impurity_after(self) -> Any:
        """The children's mean impurity, by weight."""
        return self.impurity_before - self.impurity_drop

    @property
    def impurity_drop(self) -> Any:
        """How much lower the impurity is after the split than before: 0 if only by rounding."""
        before = self.impurity_before
        drop = before - self.weights @ self.impurities / self.weights.sum()
        return 0.0 if abs(drop) <= MARGIN * abs(before) else drop


@frozen(eq=False)
class Winner(Candidate):
    """A feature's best candidate, with its score and the number of candidates that were allowed.

    A chooser that tests features returns its pick with a `p_value`, which the branch keeps.
    """

    score: float
    allowed: int
    p_value: float | None = None
