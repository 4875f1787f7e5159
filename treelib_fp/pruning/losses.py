"""Losses: what the answers of a tree cost on some rows.

A loss is any function `loss(answers, rows)` that returns a number for each row, before weighting.
`answers` has each row's class probabilities or, if the tree has no classes, its prediction. A
survival tree answers with the events that it expects of the row by the row's own time.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from treelib_fp.arrays import Array, Floats, Floats2
from treelib_fp.inference.curves import root_curve
from treelib_fp.inference.evaluation import LEAST_PROBABILITY
from treelib_fp.options import function_of
from treelib_fp.protocols.parts import declared, fault
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.table.table import Rows
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Moments, vote

Loss: TypeAlias = Callable[[Array, Rows], ArrayLike]
"""From the answers for some rows, and those rows, to each row's unweighted loss."""


@frozen(repr=False)
class TallyLoss:
    """A loss whose total over a node's training rows follows from its tally.

    `of_rows` takes answers and targets, and `of_nodes` a flat tree. Both also take the `costs`.
    """

    name: str
    classifies: bool
    of_rows: Callable[[Array, Array, Any], Any]
    of_nodes: Callable[[FlatTree, Any], Any]
    costs: tuple[tuple[float, ...], ...] | None = None

    def __call__(self, answers: Array, rows: Rows) -> Floats:
        return np.asarray(self.of_rows(answers, rows.target, self.costs), float)

    def risks(self, tree: Tree) -> Floats:
        """Each node's total loss as a leaf."""
        return np.asarray(self.for_tree(tree).of_nodes(tree.flat, tree.costs), float)

    def for_tree(self, tree: Tree) -> "TallyLoss":
        """The loss with a tree's costs. It raises `TypeError` if it does not suit the tree."""
        if root_curve(tree.flat) is not None:
            raise TypeError(f"{self!r} knows nothing of censoring: leave loss= out for survival")
        if self.classifies and not tree.classes:
            raise TypeError(f"{self!r} is for classes, and the tree has none: use squared_loss")
        if tree.classes and not self.classifies:
            raise TypeError(f"{self!r} is for numbers, and the tree has classes: use brier_loss")
        return self if tree.costs == self.costs else evolve(self, costs=tree.costs)

    def __repr__(self) -> str:
        return self.name


def _brier(shares: Array, classes: Array, costs: Any) -> Any:
    return np.einsum("ij,ij->i", shares, shares) - 2 * shares[np.arange(len(classes)), classes] + 1


def _brier_totals(flat: FlatTree, costs: Any) -> Any:
    return _summed(flat, lambda shares: 1 - shares)


def _log(shares: Array, classes: Array, costs: Any) -> Any:
    return _surprise(shares[np.arange(len(classes)), classes])


def _log_totals(flat: FlatTree, costs: Any) -> Any:
    return _summed(flat, _surprise)


def _errors(shares: Array, classes: Array, costs: Any) -> Any:
    labels = vote(shares, costs)
    return labels != classes if costs is None else np.array(costs)[classes, labels]


def _error_totals(flat: FlatTree, costs: Any) -> Any:
    counts = flat.class_weights()
    return (
        counts.sum(axis=1) - counts.max(axis=1) if costs is None else (counts @ costs).min(axis=1)
    )


def _squares(answers: Array, amounts: Array, costs: Any) -> Any:
    errors = answers.reshape(len(amounts), -1) - amounts.reshape(len(amounts), -1)
    return np.einsum("ij,ij->i", errors, errors) / errors.shape[1]


def _square_totals(flat: FlatTree, costs: Any) -> Any:
    targets = moments_in(flat)
    return sum(x.weight * x.variance for x in targets) / len(targets) if targets else flat.risks


def _surprise(probabilities: Array) -> Any:
    return -np.log(probabilities.clip(LEAST_PROBABILITY, 1))


def _summed(flat: FlatTree, of_shares: Callable[[Floats2], Any]) -> Any:
    """For each node, the sum over the classes of their weight times a function of their share."""
    counts = flat.class_weights()
    weights = counts.sum(axis=1, keepdims=True)
    return np.einsum("ij,ij->i", counts, of_shares(counts / np.where(weights > 0, weights, 1)))


def moments_in(flat: FlatTree) -> tuple[Moments, ...]:
    """The nodes' moments for each numeric target. There are none if tallies are of another sort."""
    targets = flat.tallies if type(flat.tallies) is tuple else (flat.tallies,)
    return targets if all(isinstance(each, Moments) for each in targets) else ()


brier_loss = TallyLoss("brier_loss", True, _brier, _brier_totals)
"""The squared distance from the probabilities to the truth, over all classes (Brier 1950)."""

log_loss = TallyLoss("log_loss", True, _log, _log_totals)
"""Minus the natural logarithm of the probability of the true class."""

misclassification_loss = TallyLoss("misclassification_loss", True, _errors, _error_totals)
"""1 for a wrong label or, if the tree has a cost matrix, the cost of the label."""

squared_loss = TallyLoss("squared_loss", False, _squares, _square_totals)
"""The squared error, averaged over the targets."""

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
