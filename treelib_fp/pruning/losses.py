"""Losses: what the answers of a tree cost on some rows.

A loss is any function `loss(answers, rows)` that returns a number for each row, before weighting.
`answers` has each row's class probabilities or, if the tree has no classes, its prediction.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from treelib_fp.arrays import Array, Floats, Floats2
from treelib_fp.inference.evaluation import LEAST_PROBABILITY
from treelib_fp.options import function_of
from treelib_fp.protocols.parts import declared, fault
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.table.table import Rows
from treelib_fp.tree.flat import FlatTree, unstacked
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Moments, vote

Loss: TypeAlias = Callable[[Array, Rows], ArrayLike]


class TallyLoss(ABC):
    """A loss whose total over a node's training rows follows from its tally."""

    @abstractmethod
    def __call__(self, answers: Array, rows: Rows) -> ArrayLike: ...

    @abstractmethod
    def risks(self, flat: FlatTree) -> Floats:
        """Each node's total loss as a leaf."""

    def for_tree(self, tree: Tree) -> Self:
        """The loss as it applies to a tree. It raises `TypeError` if it does not."""
        return self


class _ClassLoss(TallyLoss):
    @abstractmethod
    def totals(self, counts: Floats2) -> Any:
        """From the class weights of each node to its total loss."""

    def risks(self, flat: FlatTree) -> Floats:
        risks: Floats = self.totals(class_weights(flat))
        return risks

    def for_tree(self, tree: Tree) -> Self:
        if not tree.classes:
            raise TypeError(f"{self!r} is for classes, and the tree has none: use squared_loss")
        return self


def _of_true_class(answers: Array, rows: Rows) -> Array:
    return answers[np.arange(rows.size), rows.target]


def _shares(counts: Floats2) -> Floats2:
    weights = counts.sum(axis=1, keepdims=True)
    shares: Floats2 = counts / np.where(weights > 0, weights, 1)
    return shares


@frozen(repr=False)
class BrierLoss(_ClassLoss):
    """The squared distance from the probabilities to the truth, over all classes (Brier 1950)."""

    def __call__(self, answers: Array, rows: Rows) -> ArrayLike:
        return np.einsum("ij,ij->i", answers, answers) - 2 * _of_true_class(answers, rows) + 1

    def totals(self, counts: Floats2) -> Any:
        return np.einsum("ij,ij->i", counts, 1 - _shares(counts))

    def __repr__(self) -> str:
        return "brier_loss"


def _surprise(probabilities: Array) -> Any:
    return -np.log(np.clip(probabilities, LEAST_PROBABILITY, 1))


@frozen(repr=False)
class LogLoss(_ClassLoss):
    """Minus the natural logarithm of the probability of the true class."""

    def __call__(self, answers: Array, rows: Rows) -> ArrayLike:
        return _surprise(_of_true_class(answers, rows))

    def totals(self, counts: Floats2) -> Any:
        return np.einsum("ij,ij->i", counts, _surprise(_shares(counts)))

    def __repr__(self) -> str:
        return "log_loss"


@frozen(repr=False)
class MisclassificationLoss(_ClassLoss):
    """1 for a wrong label or, if the tree has a cost matrix, the cost of the label."""

    costs: tuple[tuple[float, ...], ...] | None = None

    def __call__(self, answers: Array, rows: Rows) -> ArrayLike:
        labels = vote(answers, self.costs)
        if self.costs is None:
            return labels != rows.target
        return np.array(self.costs)[rows.target, labels]

    def totals(self, counts: Floats2) -> Any:
        if self.costs is None:
            return counts.sum(axis=1) - counts.max(axis=1)
        return (counts @ np.array(self.costs)).min(axis=1)

    def for_tree(self, tree: Tree) -> Self:
        return evolve(super().for_tree(tree), costs=tree.costs)

    def __repr__(self) -> str:
        return "misclassification_loss"


@frozen(repr=False)
class SquaredLoss(TallyLoss):
    """The squared error, averaged over the targets."""

    def __call__(self, answers: Array, rows: Rows) -> ArrayLike:
        errors = answers.reshape(rows.size, -1) - rows.target.reshape(rows.size, -1)
        return (errors * errors).mean(axis=1)

    def risks(self, flat: FlatTree) -> Floats:
        if not (targets := moments_in(flat)):
            return flat.risks
        return np.asarray(
            sum(each.weight * each.variance for each in targets) / len(targets), float
        )

    def for_tree(self, tree: Tree) -> Self:
        if tree.classes:
            raise TypeError(f"{self!r} is for numbers, and the tree has classes: use brier_loss")
        return self

    def __repr__(self) -> str:
        return "squared_loss"


def class_weights(flat: FlatTree) -> Floats2:
    """The tallies of a tree of classes. Those of one built by hand need not be floats."""
    is_array = isinstance(flat.tallies, np.ndarray) and flat.tallies.ndim == 2
    return np.asarray(flat.tallies if is_array else unstacked(flat.tallies), float)


def moments_in(flat: FlatTree) -> tuple[Moments, ...]:
    """The nodes' moments for each numeric target. There are none if tallies are of another sort."""
    targets = flat.tallies if type(flat.tallies) is tuple else (flat.tallies,)
    return targets if all(isinstance(each, Moments) for each in targets) else ()


brier_loss = BrierLoss()
log_loss = LogLoss()
misclassification_loss = MisclassificationLoss()
squared_loss = SquaredLoss()

is_loss = function_of(
    "answers", "rows", such_as="brier_loss, log_loss, misclassification_loss or squared_loss"
)


def loss_for(
    pruner: object, tree: Tree, statistic: Statistic, given: Loss | None, of_classes: Loss
) -> Loss:
    """The loss that was given, or else the statistic's, or else the usual one for the tree."""
    loss: Loss | None = given or declared(statistic, "loss")
    if loss is None and not (tree.classes or moments_in(tree.flat)):
        raise fault(
            "pruner",
            pruner,
            "needs a loss, since the nodes hold neither classes nor means. Pass "
            "loss=function(answers, rows), or a config whose statistic has such a method",
            tree,
        )
    loss = loss or (of_classes if tree.classes else squared_loss)
    return loss.for_tree(tree) if isinstance(loss, TallyLoss) else loss
