"""Choosing a tree's size by cross-validation (Breiman, Friedman, Olshen and Stone 1984, 3.4)."""

from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from toolz import partition_all

from treelib_fp.arrays import Floats
from treelib_fp.errors import DataError, name_of
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.pruning.chains import in_turn, steps_of
from treelib_fp.pruning.checks import function_of, number_from, require_own_rows
from treelib_fp.pruning.heldout import held_out, measured_risks
from treelib_fp.pruning.links import Links, weakest_links
from treelib_fp.pruning.losses import (
    Loss,
    TallyLoss,
    brier_loss,
    misclassification_loss,
    own_risks,
    squared_loss,
)
from treelib_fp.pruning.training import Site, Training
from treelib_fp.table.table import Rows
from treelib_fp.tree.building import collector_idle
from treelib_fp.tree.nodes import Tree, preorder
from treelib_fp.tree.values import MARGIN
from treelib_fp.tree.wording import moments_of

Rule: TypeAlias = Callable[[Floats, Floats], int]
"""From the losses and their standard errors, smallest tree first, to the position of the choice."""

SHOWN = 30
"""About how many rows a `LossTable` prints."""

CELLS_TOGETHER = 2**15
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
    return int((losses <= limit + MARGIN * abs(losses[0])).argmax())


class SizeLoss(NamedTuple):
    """A subtree's mean held-out `loss`, and the standard `error` of that."""

    leaves: int
    cp: float
    loss: float
    error: float
    chosen: bool


class LossTable(tuple[SizeLoss, ...]):
    """Subtrees from the root alone to the largest. It prints as a table."""

    __slots__ = ()

    def __repr__(self) -> str:
        shown = set(range(len(self)))
        if len(self) > SHOWN:
            shown = set(np.geomspace(1, len(self), SHOWN).round().astype(int) - 1)
        lines = [f"{'leaves':>6}  {'cp':>10}  {'loss':>10}  {'error':>10}"]
        for at, (leaves, cp, loss, error, chosen) in enumerate(self):
            if chosen or at in shown:
                mark = "  <- chosen" if chosen else ""
                lines.append(f"{leaves:6}  {cp:10.4g}  {loss:10.4g}  {error:10.4g}{mark}")
        if len(lines) <= len(self):
            lines.append(f"{len(lines) - 1} of {len(self):,} sizes")
        return "\n".join(lines)


_LOSSES = "brier_loss, log_loss, misclassification_loss or squared_loss"
_RULES = "least_loss or one_standard_error"


@frozen(kw_only=True, repr=False)
class cross_validated:
    """Keep the step of the pruning path that does best on held-out rows.

    The path is built on the `loss`. That is by default the statistic's own `loss` method if it has
    one. Otherwise it is `squared_loss` for means and `brier_loss` for classes, or under a cost
    matrix `misclassification_loss`, which is then the cost of the labels.

    >>> import treelib_fp as tl
    >>> noise = {"x": np.arange(40.0) / 2, "y": [0, 1] * 20}
    >>> len(tl.leaves(tl.grow(noise, "y", tl.cart(prune=cross_validated()))))
    1
    """

    folds: int = field(default=10, validator=number_from(2, Integral))
    seed: int = field(default=0, validator=number_from(0, Integral))
    loss: Loss | None = field(
        default=None, validator=function_of("answers", "rows", such_as=_LOSSES)
    )
    rule: Rule = field(
        default=least_loss, validator=function_of("losses", "errors", such_as=_RULES)
    )

    needs_rows = True

    def __call__(self, tree: Tree, training: Training) -> Tree:
        if not tree.root.children:
            return tree
        links, alphas, table = self._validated(tree, training)
        chosen = next(at for at, row in enumerate(table) if row.chosen)
        return evolve(tree, root=links.pruned(alphas[chosen]))

    def table(self, tree: Tree, training: Training) -> LossTable:
        """The held-out loss of each step of the tree's pruning path."""
        return self._validated(tree, training)[2]

    def _validated(self, tree: Tree, training: Training) -> tuple[Links, Floats, LossTable]:
        """The tree's links, the alpha of each row of the table, and the table."""
        require_own_rows(tree, training)
        loss = self._loss(tree, training)
        links = self._links(tree, training.site.rows, loss)
        alphas, leaves, _ = links.steps()
        risk, weight = abs(links.risks.item(0)) or 1.0, tree.root.weight
        typical = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf) / weight
        unit, sums = risk / weight, np.zeros((2, len(alphas)))
        for grown, seen, unseen in self._folds(training):
            with collector_idle():
                own = self._links(grown, seen, loss)
                sums += held_out(grown, own, typical * grown.root.weight, unseen, loss, unit)
        means, squares = sums[:, ::-1] / weight
        losses, errors = unit * means, unit * np.sqrt(np.maximum(squares - means**2, 0) / weight)
        chosen = np.arange(len(losses)) == self._choice(losses, errors)
        columns = leaves[::-1], alphas[::-1] / risk, losses, errors, chosen
        return links, alphas[::-1], LossTable(map(SizeLoss, *(each.tolist() for each in columns)))

    def _loss(self, tree: Tree, training: Training) -> Loss:
        statistic = training.config.statistic
        loss = self.loss or getattr(statistic, "loss", None)
        if loss is None and not (tree.classes or moments_of(tree.root)):
            raise fault(
                "pruner",
                self,
                "needs a loss, since the nodes hold neither classes nor means. Pass "
                "loss=function(answers, rows), or give the statistic such a method",
                statistic,
            )
        of_classes = brier_loss if tree.costs is None else misclassification_loss
        loss = loss or (of_classes if tree.classes else squared_loss)
        return loss.for_tree(tree) if isinstance(loss, TallyLoss) else loss

    def _links(self, tree: Tree, rows: Rows, loss: Loss) -> Links:
        nodes = tuple(preorder(tree.root))
        if isinstance(loss, TallyLoss):
            return weakest_links(nodes, loss.risks(nodes))
        links = weakest_links(nodes, own_risks(nodes))
        if self.loss is None:  # the statistic's own loss, which its risks sum up
            return links
        return weakest_links(nodes, measured_risks(tree, links.parents, rows, loss))

    def _folds(self, training: Training) -> Iterator[tuple[Tree, Rows, Rows]]:
        """For each fold a tree made as the one to prune was, its rows, and the rows held out."""
        site, config = training.site, training.config
        folds = training.folds(min(self.folds, site.rows.size), self.seed)
        if not folds.any():
            raise DataError("cross-validation needs at least two rows that differ")
        earlier = tuple(steps_of(config.prune))[:-1]
        prepare = in_turn(*earlier) if earlier else None
        cells = site.rows.size * max(len(training.schema.layout.features), 1)
        for group in partition_all(max(CELLS_TOGETHER // cells, 1), range(folds.max() + 1)):
            sites = [site._replace(rows=site.rows.take(folds != fold)) for fold in group]
            trees = _fitted(training.changed(prune=prepare), sites)
            for fold, seen, tree in zip(group, sites, trees, strict=True):
                yield tree, seen.rows, site.rows.take(folds == fold)

    def _choice(self, losses: Floats, errors: Floats) -> int:
        chosen = checked("rule", self.rule, self.rule, losses.copy(), errors.copy())
        if not isinstance(chosen, Integral) or not 0 <= chosen < len(losses):
            raise fault("rule", self.rule, f"returned {chosen!r}, not a position", losses, errors)
        return chosen

    def __repr__(self) -> str:
        return (
            f"cross_validated(folds={self.folds}, seed={self.seed}, "
            f"loss={name_of(self.loss)}, rule={name_of(self.rule)})"
        )


def _fitted(training: Training, sites: Sequence[Site]) -> list[Tree]:
    """The tree of each site. Those that are merely greedy are grown together."""
    config = training.config
    if config.search is None and config.prune is None and config.inherit is None:
        return [training.tree(root) for root in training.grow(sites)]
    return [training.at(site).fit() for site in sites]
