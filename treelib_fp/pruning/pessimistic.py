"""C4.5's pruning, which needs no held-out rows (Quinlan 1993, chapter 4)."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np
from attrs import field, frozen
from toolz import concat

from treelib_fp.arrays import Floats
from treelib_fp.errors import DataError, brief
from treelib_fp.protocols.statistic import Totals, risks_from
from treelib_fp.pruning.checks import require_own_rows
from treelib_fp.pruning.raising import pruned_with_raising
from treelib_fp.pruning.training import Training, one_tree
from treelib_fp.pruning.weakest import kept
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.stacks import unstacked
from treelib_fp.tree.values import at_least

NO_FEWER_ERRORS = 0.001
"""A subtree that saves at most this many errors of one observation is collapsed."""

BENEFIT_OF_DOUBT = 0.1
"""A simpler subtree wins even if it is expected to make this many more of the cheapest errors."""


_NORMAL = NormalDist()


@frozen(repr=False)
class Collapse:
    """Make a leaf of every branch that saves no risk: for classes, no training errors."""

    def __call__(self, tree: Tree, training: Training | None = None) -> Tree:
        flat, risks = one_tree(tree).flat, tree.flat.risks
        of_leaves = flat.summed_up(np.where(flat.children, 0.0, risks))
        error = _cheapest(tree) * flat.mean_weight if tree.classes else 0.0
        return kept(tree, ~at_least(of_leaves, risks - NO_FEWER_ERRORS * error))

    def __repr__(self) -> str:
        return "collapse"


collapse = Collapse()


def _cheapest(tree: Tree) -> float:
    """The least that an error costs."""
    return float(min(filter(None, concat(tree.costs or ())), default=1.0))


def _check_confidence(pruner: object, option: object, value: float) -> None:
    if not isinstance(value, Real) or not 0 < value <= 0.5:
        raise ValueError(f"confidence must be a number above 0 and at most 0.5, got {brief(value)}")


@frozen
class pessimistic:
    """Replace a branch by a leaf, or by its heaviest child, if that should make no more errors.

    A leaf is expected to err at the upper limit of a binomial confidence interval, so a lower
    `confidence` prunes more. Raising a child reads the training rows; `raising=False` does not.

    >>> round(pessimistic().errors(weight=6, wrong=0), 3)
    1.238
    """

    confidence: float = field(default=0.25, validator=_check_confidence)
    raising: bool = field(default=True, kw_only=True)

    @property
    def needs_rows(self) -> bool:
        return self.raising

    def errors(self, weight: Any, wrong: Any) -> Any:
        """The errors to expect of leaves that misclassify `wrong` of `weight` observations.

        Below one error, it lies on the line between those for none and for one.
        """
        z, some = _NORMAL.inv_cdf(1 - self.confidence), np.maximum(wrong, 1.0)
        with np.errstate(all="ignore"):
            rate = (some + 0.5) / weight
            spread = z * np.sqrt(weight * rate * (1 - rate) + z * z / 4)
            upper = weight * (some + 0.5 + z * z / 2 + spread) / (weight + z * z)
            if_pure = weight * (1 - self.confidence ** np.divide(1, weight))
        upper = np.where(rate >= 1, np.maximum(weight, some), upper)
        found = np.where(wrong < 1, if_pure + wrong * (np.maximum(upper, 1) - if_pure), upper)
        return found if found.ndim else found.item()

    def __call__(self, tree: Tree, training: Training) -> Tree:
        if not tree.classes:
            raise DataError(
                f"{self!r} counts misclassified rows, and this tree has no classes. "
                "Prune it with cost_complexity() or cross_validated()"
            )
        flat, doubt = one_tree(tree).flat, BENEFIT_OF_DOUBT * _cheapest(tree)
        errors = self._expected(tree, flat.weights, flat.risks, lambda: flat)
        if self.raising:
            require_own_rows(tree, training)
            expected = partial(self._afresh, tree, training)
            return pruned_with_raising(tree, training, errors, expected, doubt)
        as_tree, splits = np.zeros(len(flat) + 1), flat.children > 0
        for level in reversed(flat.levels):
            splits[level] &= errors[level] > as_tree[level] + doubt
            best = np.where(splits[level], as_tree[level], errors[level])
            np.add.at(as_tree, flat.parents[level], best)
        return kept(tree, splits)

    def _afresh(self, tree: Tree, training: Training, totals: Totals) -> Floats:
        leaves = partial(training.as_leaves, totals, totals.weight)
        return self._expected(
            tree, totals.weight, risks_from(training.config.statistic, totals), leaves
        )

    def _expected(
        self, tree: Tree, weights: Floats, risks: Floats, nodes: Callable[[], FlatTree]
    ) -> Floats:
        """What to expect of nodes as leaves. Under costs, a further error has its label's mean."""
        unit, costs = tree.flat.mean_weight, tree.costs  # errors are counted in observations
        weights, risks = weights / unit, risks / unit
        if costs is None:
            return np.asarray(self.errors(weights, risks))
        flat, codes = nodes(), {label: code for code, label in enumerate(tree.classes)}
        labels = np.array([*map(codes.__getitem__, unstacked(flat.values))])
        right = flat.class_weights()[np.arange(len(flat)), labels] / unit
        prices, wrong = np.sum(costs, axis=0) / max(len(costs) - 1, 1), (weights - right).clip(0)
        return np.asarray(risks + prices[labels] * (self.errors(weights, wrong) - wrong))
