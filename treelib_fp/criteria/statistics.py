"""The two statistics of the presets, written as a user's would be."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Array, Floats
from treelib_fp.errors import DataError
from treelib_fp.protocols.statistic import Answers, OneHot, Statistic, Totals
from treelib_fp.protocols.views import Schema
from treelib_fp.table.table import Rows
from treelib_fp.tree.values import Moments, vote

MOST_ORDERINGS = 8


@frozen
class class_counts(Statistic):
    """The weight of each class. A node predicts the heaviest, and risks the weight of the rest."""

    classes: tuple[Any, ...] = field(default=(), repr=False, kw_only=True)
    classifies = True

    def bind(self, schema: Schema) -> Self:
        return evolve(self, classes=schema.classes)

    def numbers(self, target: Array, rows: Rows) -> OneHot:
        return OneHot(target, len(self.classes))

    def value(self, tally: Array) -> Any:
        return self.classes[vote(tally)]

    def risk(self, tally: Array) -> Any:
        return tally.sum(axis=0) - tally.max(axis=0)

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
        values = [self.classes[i] for i in vote(totals.sums.T, self.costs).tolist()]
        return Answers(values, list(zip(*totals.sums.tolist(), strict=True)), [None] * len(values))


@frozen
class moments(Statistic):
    """Weight, mean and variance. A node predicts the mean, and risks the sum of squares."""

    centred = True

    def numbers(self, target: Array, rows: Rows) -> Sequence[Array]:
        if target.ndim > 1:
            raise DataError(f"got {target.shape[1]} targets: pass statistic=several_moments()")
        return target, target * target

    def tally(self, totals: Totals) -> Moments:
        shift, square = totals.sums / totals.weight
        return Moments(totals.weight, totals.origin + shift, np.maximum(square - shift * shift, 0))

    def value(self, tally: Moments) -> Any:
        return tally.mean

    def risk(self, tally: Moments) -> Any:
        return tally.weight * tally.variance

    def orderings(self, totals: Totals) -> Array:
        means: Array = totals.sums[:1] / totals.weight
        return means

    def risks(self, totals: Totals) -> Floats:
        risks: Floats = self.risk(self.tally(totals))
        return risks

    def answers(self, totals: Totals) -> Answers:
        weights, means, variances = (each.tolist() for each in self.tally(totals))
        return Answers(means, list(map(Moments, weights, means, variances)), [None] * len(means))
