"""Splits of what a model leaves unexplained, found by a training's own strategies and limits."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Array, Floats2
from treelib_fp.errors import DataError, name_of
from treelib_fp.parts.choosers import best
from treelib_fp.parts.conditional import significant
from treelib_fp.parts.monotonic import Monotone, OutOfOrder
from treelib_fp.parts.scores import adjusted_gain, gain, with_vetoes
from treelib_fp.parts.statistics import MOST_ORDERINGS, Elementwise
from treelib_fp.protocols.offers import Strategy
from treelib_fp.protocols.parts import parts_of
from treelib_fp.protocols.statistic import Answers, Totals
from treelib_fp.protocols.views import Candidate, Column
from treelib_fp.pruning.slopes.ridge import Ridge
from treelib_fp.pruning.training import Site, Training
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Branch, Node
from treelib_fp.tree.splits import Split, features_of, levels_named
from treelib_fp.tree.values import Name


class _Pull(NamedTuple):
    """What some rows ask of a Newton step. The curvature includes the penalty."""

    weight: Any
    curvature: Any
    errors: Any


@frozen(eq=False, repr=False)
class _Residuals(Elementwise):
    """`by_row` has a column for each row of the table: its curvature, and then its errors."""

    by_row: Floats2
    penalty: float = 0.0

    def numbers(self, target: Array, rows: Rows) -> Sequence[Array]:
        return list(self.by_row.take(rows.index, axis=1))

    def tally(self, totals: Totals) -> _Pull:
        return _Pull(totals.weight, totals.sums[0] + self.penalty, totals.sums[1:])

    def value(self, tally: _Pull) -> Any:
        return tally.errors[0] / tally.curvature

    def risk(self, tally: _Pull) -> Any:
        return tally.weight

    def answers(self, totals: Totals) -> Answers:
        tally = self.tally(totals)
        return Answers(self.value(tally), tally._replace(errors=tally.errors.T))

    def orderings(self, totals: Totals) -> Array:
        keys: Array = totals.sums[1 : 1 + MOST_ORDERINGS] / totals.sums[0]
        return keys

    def __repr__(self) -> str:
        return "a step of shared_slopes()"


def _saving(tally: _Pull) -> Any:
    """Twice what a Newton step for these rows alone would take off the loss."""
    errors = tally.errors
    return (errors[0] ** 2 if len(errors) == 1 else np.dot(errors, errors)) / tally.curvature


def _impurity(tally: _Pull) -> Any:
    return -_saving(tally) / tally.weight


def _luck(levels: Any, tally: _Pull) -> Any:
    """What so many levels can save by chance, beyond what two do: 1 for each free number.

    One division reaches that where only two of several classes are left to tell apart.
    """
    return np.maximum(levels - 2, 0) * max(len(tally.errors) - 1, 1)


def _score(candidate: Candidate) -> Any:
    """What all the node's rows save after a split, less luck. `gain` takes twice the operations."""
    if candidate.names_identifiers:
        return -np.inf
    saved = reduce(add, map(_saving, candidate.children))
    if candidate.missing_weight > 0:
        saved = saved + _saving(candidate.node.tally) - _saving(candidate.parent)
    return saved - _luck(candidate.levels, candidate.parent) if candidate.levels > 2 else saved


@frozen
class _Barred:
    features: frozenset[Name]

    def __call__(self, candidate: Candidate) -> bool:
        return candidate.feature in self.features


@frozen
class _Only:
    """The strategy that offers one split, and the veto of any that a missing-value policy adds."""

    split: Split

    def for_feature(self, feature: Feature) -> list[Strategy]:
        return [self.__call__] if feature.name == features_of(self.split)[0] else []

    def __call__(self, column: Column) -> list[Split]:
        return [self.split]

    def veto(self, candidate: Candidate) -> bool:
        return candidate.split != self.split


class LeafSplit(NamedTuple):
    """A leaf's best split as a branch with leaves, and twice what it takes off the loss."""

    gain: float
    branch: Branch | None = None


@frozen(eq=False)
class Splitter:
    """`given` is the user's training, and `own` the same on residuals in units of the `noise`."""

    given: Training
    own: Training
    noise: float = 1.0

    @classmethod
    def of(cls, given: Training, least: float) -> "Splitter":
        """Unless there is a `min_leaf`, a child must weigh `least`."""
        config, whole = given.config, given.site.whole or given.site.rows.weight
        if any(isinstance(part, significant) for part in parts_of(config.choose)):
            raise DataError(
                "shared_slopes() splits what its model leaves unexplained, for which the tests of "
                "significant() do not hold. Use it with cart() or cart_regression()"
            )
        changes: dict[str, Any] = {"score": _score, "min_gain": None, "max_leaves": None}
        if isinstance(config.inherit, Monotone):
            order = evolve(config.inherit, statistic=_Residuals(np.zeros((2, 0))))
            changes |= {"inherit": order, "score": with_vetoes(_score, OutOfOrder(order))}
        elif config.inherit is not None:
            raise DataError(
                f"shared_slopes() refits all the leaves at each step, so it cannot keep to what "
                f"inherit={name_of(config.inherit)} hands down. It does keep to monotone()"
            )
        if config.min_leaf is None:
            changes["min_leaf"] = least if least >= 1 else min(least / whole, 0.499)
        return cls(given, given.changed(impurity=_impurity, **changes))

    def after(self, model: Ridge, rows: Rows, column: Any = 1.0) -> "Splitter":
        """The splitter of what a model leaves of its rows. Given a column, it parts its slopes."""
        by_row, one = np.zeros((1 + len(model.target), len(rows.table))), self.own.schema.row_weight
        by_row[0, rows.index] = model.curvature() * (column**2 / one)
        by_row[1:, rows.index] = model.fitted.errors * (column / (one * model.noise**0.5))
        own = self.own.changed(statistic=_Residuals(by_row, model.stiffness))
        return Splitter(self.given, own, model.noise)

    def offers(self, sites: Sequence[Site], most_children: float) -> list[LeafSplit]:
        """The best split of each of some leaves, which are equally deep."""
        depth, most = len(sites[0].path), self.given.config.max_depth
        if most is not None and depth >= most:
            return [LeafSplit(0.0)] * len(sites)
        stump = self.own.changed(max_depth=depth + 1)

        def allowed(site: Site, node: Node) -> Node:
            """A feature whose best split will not do is left out, and the next best is tried."""
            barred = frozenset[Name]()
            while isinstance(node, Branch) and not (
                len(node.children) <= most_children and self._allows(site, node.split)
            ):
                barred |= set(features_of(node.split))
                score = with_vetoes(stump.config.score, _Barred(barred))
                (node,) = stump.changed(score=score).grow([site])
            return node

        return [self._offer(node) for node in map(allowed, sites, stump.grow(sites))]

    def _allows(self, site: Site, split: Split) -> bool:
        """Whether the user's score and `min_gain` would let this split be made."""
        config, only = self.given.config, _Only(split)
        if config.score in (gain, adjusted_gain) and config.min_gain is None:
            return True  # they veto nothing that `_score` allows
        score = with_vetoes(config.score, only.veto)
        alone = {"split_numeric": only, "split_categorical": only, "score": score, "choose": best}
        stump = self.given.changed(max_depth=len(site.path) + 1, max_leaves=None, **alone)
        return isinstance(stump.grow([site])[0], Branch)

    def _offer(self, node: Node) -> LeafSplit:
        if not isinstance(node, Branch):
            return LeafSplit(0.0)
        saved = sum(_saving(child.tally) for child in node.children) - _saving(node.tally)
        return LeafSplit(
            max(saved - _luck(levels_named(node.split), node.tally), 0) * self.noise, node
        )
