"""The statistic of a target of classes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Array, Floats
from treelib_fp.errors import DataError
from treelib_fp.parts.costs import Costs, CostsGiven, Matrix
from treelib_fp.parts.options import Pairs, pairs, require_classes
from treelib_fp.protocols.statistic import Answers, OneHot, Statistic, Totals
from treelib_fp.protocols.views import Schema
from treelib_fp.table.table import Rows
from treelib_fp.tree.flat import stacked, taken
from treelib_fp.tree.values import vote

MOST_CLASSES = 1_000
"""Every candidate and every node holds a number for each class, so time grows with them."""

MOST_ORDERINGS = 8


def _class_weights(
    weights: Mapping[Any, float] | Pairs | Literal["balanced"] | None,
) -> Pairs | Literal["balanced"] | None:
    if not isinstance(weights, str):
        return None if weights is None else pairs(weights, "weight")
    if weights != "balanced":
        raise ValueError(f'weights must be "balanced" or a mapping from classes, got {weights!r}')
    return "balanced"


def _costs(errors: Costs | CostsGiven | None) -> Costs | None:
    return errors if errors is None or isinstance(errors, Costs) else Costs.of(errors)


@frozen(kw_only=True, repr=False)
class class_counts(Statistic):
    """The weight of each class. A node predicts the heaviest, and risks the weight of the rest.

    `weights` multiplies the rows of the classes that it names; "balanced" makes all classes
    equally heavy and keeps their total. `errors` holds the costs that `with_costs` takes, and on
    its own changes only labels and risks.

    >>> import treelib_fp as tl
    >>> config = tl.cart(statistic=class_counts(weights={"no": 2}))
    >>> tl.grow(tl.datasets.play_tennis(), "play", config).root.tally
    (10.0, 9.0)
    """

    weights: Pairs | Literal["balanced"] | None = field(default=None, converter=_class_weights)
    errors: Costs | None = field(default=None, converter=_costs)
    classes: tuple[Any, ...] = ()
    factors: tuple[float, ...] = ()
    classifies = never_negative = True

    def bind(self, schema: Schema) -> Self:
        if len(schema.classes) > MOST_CLASSES:
            raise DataError(
                f"the target has {len(schema.classes):,} classes, and the limit is "
                f"{MOST_CLASSES:,}. If it is a quantity, use regressor() or cart_regression(); "
                "if not, merge the rare classes"
            )
        factors: Sequence[float] = ()
        if self.weights == "balanced":
            even = schema.weight / sum(each > 0 for each in schema.class_weights)
            factors = [even / each if each else 1.0 for each in schema.class_weights]
        elif self.weights:
            named = dict(self.weights)
            require_classes(named, schema.classes, "class_counts(weights=...)")
            factors = [named.get(label, 1.0) for label in schema.classes]
        return evolve(self, classes=schema.classes, factors=tuple(factors))

    def among(self, present: Sequence[Any]) -> Self:
        """Without the weights of the classes that are not `present`."""
        if not isinstance(self.weights, tuple):
            return self
        return evolve(self, weights=tuple(each for each in self.weights if each[0] in present))

    @property
    def costs(self) -> Matrix | None:  # type: ignore[override]
        return self.errors.matrix if self.errors else None

    def weigh(self, rows: Rows) -> Array:
        return rows.weights * np.take(self.factors, rows.target) if self.factors else rows.weights

    def numbers(self, target: Array, rows: Rows) -> OneHot:
        return OneHot(target, len(self.classes))

    def value(self, tally: Array) -> Any:
        return self.classes[vote(tally, self.costs)]

    def risk(self, tally: Array) -> Any:
        if self.costs is None:
            return tally.sum(axis=0) - tally.max(axis=0)
        return (np.transpose(self.costs) @ tally).min(axis=0)

    def orderings(self, totals: Totals) -> Array:
        """By the share of the first of two classes, or of each of the heaviest of more."""
        shares: Array = totals.sums / totals.weight
        if len(shares) <= 2:
            return shares[:1]
        overall = totals.sums.sum(axis=-1, keepdims=True) / totals.weight.sum(-1, keepdims=True)
        heaviest = np.argsort(-overall.round(10), axis=0, kind="stable")[:MOST_ORDERINGS]
        return np.take_along_axis(shares, heaviest, axis=0)

    def risks(self, totals: Totals) -> Floats:
        risks: Floats = self.risk(totals.sums)
        return risks

    def answers(self, totals: Totals) -> Answers:
        tallies = totals.sums.T
        return Answers(taken(stacked(self.classes), vote(tallies, self.costs)), tallies)

    def __repr__(self) -> str:
        weights = dict(self.weights) if isinstance(self.weights, tuple) else self.weights
        options = {"weights": weights, "errors": self.errors}
        return f"class_counts({', '.join(f'{k}={v!r}' for k, v in options.items() if v)})"
