"""Choosing a tree's size by cross-validation (Breiman, Friedman, Olshen and Stone 1984, 3.4)."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np
from attrs import field, frozen
from toolz import partition_all

from treelib_fp.arrays import Array, Floats
from treelib_fp.errors import name_of
from treelib_fp.options import function_of, number_from
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.pruning.chains import fitted_to, in_turn, steps_of
from treelib_fp.pruning.checks import require_own_rows
from treelib_fp.pruning.folds import Fold, forward_folds
from treelib_fp.pruning.heldout import held_out, measured_risks
from treelib_fp.pruning.losses import (
    Loss,
    TallyLoss,
    brier_loss,
    is_loss,
    loss_for,
    misclassification_loss,
)
from treelib_fp.pruning.training import Training
from treelib_fp.pruning.weakest import alphas_of, path_of, pruned_at
from treelib_fp.table.table import Rows
from treelib_fp.tree.linear import require_separable
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.tables import Tabular
from treelib_fp.tree.values import MARGIN

SizeRule: TypeAlias = Callable[[Floats, Floats], int]
"""From the losses and their standard errors, smallest tree first, to the position of the choice."""

SHOWN = 30
"""About how many rows a `LossTable` prints."""

CELLS_TOGETHER = 2**22
"""Folds are grown together while they have at most this many rows times features in all."""


def least_loss(losses: Floats, errors: Floats) -> int:
    """The smallest tree of least loss.

    >>> least_loss(np.array([0.5, 0.32, 0.3, 0.3]), np.full(4, 0.03))
    2
    """
    return _first_within(losses, losses.min())


def one_standard_error(losses: Floats, errors: Floats) -> int:
    """The smallest tree whose loss is within one standard error of the least.

    >>> one_standard_error(np.array([0.5, 0.32, 0.3, 0.3]), np.full(4, 0.03))
    1
    """
    return _first_within(losses, losses.min() + errors[least_loss(losses, errors)])


def _first_within(losses: Floats, limit: float) -> int:
    """Losses are running sums from the largest tree down, so smaller trees add no rounding."""
    return int((losses <= limit + MARGIN * abs(losses[losses.argmin() :]).max()).argmax())


class SizeLoss(NamedTuple):
    """A subtree's mean held-out `loss`, and the standard `error` of that."""

    leaves: int
    cp: float
    loss: float
    error: float
    chosen: bool


class LossTable(Tabular[SizeLoss]):
    """Subtrees from the root alone to the largest. A long one shows some sizes, and the chosen."""

    __slots__ = ()

    def cells(self, row: SizeLoss) -> dict[str, str]:
        figures = {name: f"{getattr(row, name):.4g}" for name in ("cp", "loss", "error")}
        return {"leaves": str(row.leaves), **figures, "": "<- chosen" * row.chosen}

    def _shown(self, most: int) -> tuple[list[list[str]], list[bool], list[str]]:
        if len(self) <= SHOWN:
            return super()._shown(most)
        spread = set(np.geomspace(1, len(self), SHOWN).round().astype(int) - 1)
        some = LossTable(row for at, row in enumerate(self) if row.chosen or at in spread)
        lines, figures, _ = Tabular._shown(some, len(some))
        return lines, figures, [f"{len(some)} of {len(self):,} sizes"]


@frozen(kw_only=True, repr=False)
class cross_validated:
    """Keep the step of the pruning path that does best on held-out rows.

    The path is built on the `loss`. That is by default the statistic's own `loss` method if it has
    one. Otherwise it is `squared_loss` for means and `brier_loss` for classes, or under a cost
    matrix `misclassification_loss`, which is then the cost of the labels.

    The rows of a group (`groups=`) stay in one fold. `forward` trains on earlier groups and tests
    on later ones.

    >>> import treelib_fp as tl
    >>> noise = {"x": np.arange(40.0) / 2, "y": [0, 1] * 20}
    >>> len(tl.leaves(tl.grow(noise, "y", tl.cart(prune=cross_validated()))))
    1
    """

    folds: int = field(default=10, validator=number_from(2, Integral))
    seed: int = field(default=0, validator=number_from(0, Integral))
    loss: Loss | None = field(default=None, validator=is_loss)
    rule: SizeRule = field(
        default=least_loss,
        validator=function_of("losses", "errors", such_as="least_loss or one_standard_error"),
    )
    forward: bool = False

    needs_rows = True

    def __call__(self, tree: Tree, training: Training) -> Tree:
        if len(tree.flat) == 1:
            return tree
        require_own_rows(tree, training)
        rows, whole = training.site.rows, tree
        earlier = tuple(steps_of(training.config.prune))[:-1]
        others = [step for step in earlier if not isinstance(step, cross_validated)]
        if training.held_out is not None or len(others) < len(earlier):
            # The tree may be a choice among sizes already, so its own path would bias another.
            training = training.changed(prune=in_turn(steps=(*others, self)))
            (whole,) = fitted_to(training, [rows])
        alpha, _ = self._validated(whole, training, counting=self.rule is not least_loss)
        risks = self._risks(tree, rows, self._loss(tree, training))
        return pruned_at(tree, alphas_of(tree.flat, risks), alpha)

    def table(self, tree: Tree, training: Training) -> LossTable:
        """The held-out loss of each step of the tree's pruning path."""
        require_own_rows(require_separable(tree), training)
        _, columns = self._validated(tree, training, counting=True)
        return LossTable(map(SizeLoss, *(each.tolist() for each in columns)))

    def _validated(
        self, tree: Tree, training: Training, counting: bool
    ) -> tuple[float, list[Array]]:
        """The chosen alpha, and the columns of the table.

        Errors count observations, which weights may leave open, so without `counting` they are 0.
        """
        loss = self._loss(tree, training)
        risks = self._risks(tree, training.site.rows, loss)
        alphas = alphas_of(tree.flat, risks)
        steps, leaves, _ = path_of(tree.flat, alphas, risks)
        risk, weight = abs(risks.item(0)) or 1.0, tree.flat.weights[0]
        typical = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), np.inf) / weight
        unit, sums, tested, count = risk / weight, np.zeros((2, len(steps))), 0.0, 0.0
        for grown, (seen, unseen) in self._fitted(training):
            own = alphas_of(grown.flat, self._risks(grown, seen, loss))
            sums += held_out(grown, own, typical * grown.flat.weights[0], unseen, loss, unit)
            tested += unseen.weight
            count += unseen.counts.sum() if counting else np.inf
        means, squares = sums[:, ::-1] / tested
        losses, errors = unit * means, unit * np.sqrt(np.maximum(squares - means**2, 0) / count)
        steps, chosen = steps[::-1], self._choice(losses, errors)
        columns = [leaves[::-1], steps / risk, losses, errors, np.arange(len(steps)) == chosen]
        return steps[chosen], columns

    def _loss(self, tree: Tree, training: Training) -> Loss:
        of_classes = brier_loss if tree.costs is None else misclassification_loss
        return loss_for(self, tree, training.config.statistic, self.loss, of_classes)

    def _risks(self, tree: Tree, rows: Rows, loss: Loss) -> Floats:
        """Each node's loss on the rows that grew it. A statistic's risks sum up its own loss."""
        if isinstance(loss, TallyLoss):
            return loss.risks(tree)
        return tree.flat.risks if self.loss is None else measured_risks(tree, rows, loss)[0]

    def _fitted(self, training: Training) -> Iterator[tuple[Tree, Fold]]:
        """Each fold, with a tree that is made as the one to prune was."""
        site = training.site
        if self.forward:
            folds = forward_folds(site.rows, self.folds)
        else:
            folds = training.folds(self.folds, self.seed)
        cells = site.rows.size * max(len(training.schema.layout.features), 1)
        for batch in partition_all(max(CELLS_TOGETHER // cells, 1), folds):
            trees = fitted_to(training, [fold.seen for fold in batch])
            yield from zip(trees, batch, strict=True)

    def _choice(self, losses: Floats, errors: Floats) -> int:
        chosen = checked("rule", self.rule, self.rule, losses.copy(), errors.copy())
        if not isinstance(chosen, Integral) or not 0 <= chosen < len(losses):
            raise fault("rule", self.rule, f"returned {chosen!r}, not a position", losses, errors)
        return chosen

    def __repr__(self) -> str:
        return (
            f"cross_validated(folds={self.folds}, seed={self.seed}, "
            f"loss={name_of(self.loss)}, rule={name_of(self.rule)}, forward={self.forward})"
        )
