"""Errors that differ in cost (Breiman et al. 1984, chapter 4)."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Self, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from toolz import concat

from treelib_fp.arrays import Array
from treelib_fp.errors import DataError, brief, name_of
from treelib_fp.options import number
from treelib_fp.parts.options import Pairs, UnknownClasses, pairs, require_classes
from treelib_fp.protocols.config import Config, Impurity, require_config
from treelib_fp.protocols.parts import options_of
from treelib_fp.protocols.views import Schema
from treelib_fp.table.frames import index_of, library_of

Matrix: TypeAlias = tuple[tuple[float, ...], ...]
CostsGiven: TypeAlias = Mapping[tuple[Any, Any], float] | Sequence[Sequence[float]] | Array


@frozen(repr=False)
class Costs:
    """`matrix[true][predicted]`, given outright or filled in from some `named` errors."""

    named: Pairs | None = None
    matrix: Matrix = ()

    @classmethod
    def of(cls, costs: CostsGiven) -> Self:
        if library_of(costs) and hasattr(costs, "columns"):
            costs = _by_labels(costs)
        if not isinstance(costs, Mapping):
            if np.ndim(costs) != 2:
                raise TypeError(f"costs must be a mapping or a matrix, got {brief(costs)}")
            rows = np.asarray(costs).tolist()
            return cls(None, tuple(tuple(number(c, "a cost") for c in r) for r in rows))
        for error in costs:
            if not isinstance(error, tuple) or len(error) != 2:
                raise TypeError(
                    f"each key of costs is a pair (true, predicted), got {brief(error)}"
                )
        return cls(pairs(costs, "cost", zero=True))

    def bind(self, schema: Schema) -> Self:
        classes, matrix = schema.classes, self.matrix
        if self.named is not None:
            named = dict(self.named)
            require_classes(concat(named), classes, "costs")
            matrix = tuple(
                tuple(named.get((true, said), float(true != said)) for said in classes)
                for true in classes
            )
        if np.shape(matrix) != (len(classes),) * 2:
            raise UnknownClasses(
                f"costs needs a row and a column for each of {classes}, got {self!r}. Where a "
                "class may be absent, map each (true, predicted) to its cost",
                classes=classes,
            )
        for i, row in enumerate(matrix):
            if row[i] or (len(row) > 1 and not any(row)):
                raise DataError(
                    f"the costs of class {classes[i]!r} are {row}: the right answer must cost 0, "
                    "and some error more"
                )
        return evolve(self, matrix=matrix)

    def among(self, present: Sequence[Any], every: Sequence[Any]) -> Self:
        """The costs of the classes that are `present`. A matrix is of `every` class."""
        named = self.named
        if named is None:
            if np.shape(self.matrix) != (len(every),) * 2:
                return self
            named = tuple(zip(product(every, every), concat(self.matrix), strict=True))
        return type(self)(tuple(each for each in named if set(each[0]) <= set(present)))

    def __repr__(self) -> str:
        return repr(self.matrix if self.named is None else dict(self.named))


def _by_labels(frame: Any) -> CostsGiven:
    """A frame's costs. One without labels of its own is a matrix."""
    index = index_of(frame)
    rows, columns = ([], [None]) if index is None else (index.tolist(), frame.columns.tolist())
    if rows == columns == list(range(len(rows))):
        return np.asarray(frame)
    if set(rows) != set(columns) or not len(rows) == len(columns) == len(set(rows)):
        raise ValueError(
            "a frame of costs needs the true classes as its index and the same as its columns. "
            "If both are in the order of the classes, pass np.asarray(costs)"
        )
    return dict(zip(product(rows, columns), np.asarray(frame).flat, strict=True))


@frozen(repr=False)
class AlteredPriors:
    """An impurity in which each class counts for what it costs to get wrong.

    The result is per unit of the rows' own weight, so limits and gains keep their meaning.
    """

    impurity: Impurity
    costs: Costs
    factors: tuple[float, ...] = field(default=(), kw_only=True)

    def bind(self, schema: Schema) -> Self:
        stakes = np.sum(self.costs.matrix, axis=1) if len(schema.classes) > 1 else np.ones(1)
        factors = stakes / np.average(stakes, weights=schema.class_weights)
        return evolve(self, factors=tuple(factors.tolist()))

    def __call__(self, counts: Array) -> Any:
        altered = counts * self.factors
        return self.impurity(altered) * (altered.sum() / counts.sum())

    def __repr__(self) -> str:
        return f"AlteredPriors({name_of(self.impurity)}, {self.costs!r})"


def with_costs(config: Config, costs: CostsGiven) -> Config:
    """A classifier's configuration that splits, labels and prunes by the costs of its errors.

    `costs` maps (true, predicted) to a cost, where other errors cost 1, or is the whole matrix in
    the order of the classes. Splits use altered priors, as rpart's do.

    >>> import treelib_fp as tl
    >>> config = with_costs(tl.cart(max_depth=0), {("no", "yes"): 2})
    >>> root = tl.grow(tl.datasets.play_tennis(), "play", config).root
    >>> root.tally, root.value, root.risk
    ((5.0, 9.0), 'no', 9.0)
    """
    statistic: Any = require_config(config).statistic
    if "errors" not in options_of(statistic):
        raise TypeError(f"costs need the statistic class_counts(), got {statistic!r}")
    errors, impurity = Costs.of(costs), config.impurity
    plain = impurity.impurity if isinstance(impurity, AlteredPriors) else impurity
    statistic = evolve(statistic, errors=errors)
    return evolve(config, statistic=statistic, impurity=AlteredPriors(plain, errors))
