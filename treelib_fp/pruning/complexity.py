"""Cost-complexity pruning (Breiman, Friedman, Olshen and Stone 1984, chapter 3)."""

from functools import cached_property
from typing import Self

from attrs import evolve, field, frozen

from treelib_fp.arrays import Floats
from treelib_fp.errors import brief
from treelib_fp.options import number_from
from treelib_fp.pruning.losses import TallyLoss
from treelib_fp.pruning.training import Training, one_tree
from treelib_fp.pruning.weakest import alphas_of, path_of, pruned_at
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.linear import require_separable
from treelib_fp.tree.nodes import Node, Tree


def _tally_loss(loss: TallyLoss | None) -> TallyLoss | None:
    if not isinstance(loss, TallyLoss | None):
        raise TypeError(f"loss must be None or a TallyLoss such as brier_loss, got {brief(loss)}")
    return loss


def _risks(tree: Tree, loss: TallyLoss | None) -> Floats:
    return tree.flat.risks if loss is None else loss.risks(tree)


@frozen
class cost_complexity:
    """Keep the smallest subtree of least risk plus `cp` times the root's risk for each leaf.

    This is rpart's `cp`. Given a `loss`, that takes the place of the nodes' own risk.

    >>> import treelib_fp as tl
    >>> config = tl.cart(prune=cost_complexity(cp=0.05))
    >>> len(tl.leaves(tl.grow(tl.datasets.penguins(), "species", config)))
    3
    """

    cp: float = field(default=0.01, validator=number_from(0))
    loss: TallyLoss | None = field(default=None, kw_only=True, converter=_tally_loss)

    def __call__(self, tree: Tree, training: Training | None = None) -> Tree:
        risks = _risks(one_tree(tree), self.loss)
        return pruned_at(tree, alphas_of(tree.flat, risks), self.cp * abs(risks[0]))

    def futile_risk(self, root_risk: float) -> float:
        """No split can save more than its node's risk, so one of this risk never pays."""
        return self.cp * max(root_risk, 0.0) if self.loss is None else 0.0

    def below(self, tree: Tree, node: Node) -> Self:
        """The pruner that sets the same price per leaf, in a subtree that is grown on its own."""
        whole, part = (abs(_risks(x, self.loss).item(0)) for x in (tree, evolve(tree, root=node)))
        return evolve(self, cp=self.cp * whole / part) if part else self


@frozen
class Subtree:
    """A step of the pruning path: the best subtree from this `cp`, or `alpha`, up to the next."""

    cp: float
    alpha: float
    leaves: int
    risk: float
    _whole: Tree = field(repr=False, hash=False)
    _alphas: Floats = field(repr=False, eq=False)

    @cached_property
    def tree(self) -> Tree:
        """The subtree itself, which is made on first use."""
        return pruned_at(self._whole, self._alphas, self.alpha)


def pruning_path(tree: Tree, *, loss: TallyLoss | None = None) -> tuple[Subtree, ...]:
    """Every tree that `cost_complexity` can make of this one, from `cp=0` to the root alone.

    >>> import treelib_fp as tl
    >>> for step in pruning_path(tl.grow(tl.datasets.play_tennis(), "play", tl.id3())):
    ...     print(step)
    Subtree(cp=0.0, alpha=0.0, leaves=5, risk=0.0)
    Subtree(cp=0.25, alpha=1.25, leaves=1, risk=5.0)
    """
    risks = _risks(require_separable(require_tree(tree)), _tally_loss(loss))
    alphas, unit = alphas_of(tree.flat, risks), abs(risks.item(0)) or 1.0
    steps = zip(*(each.tolist() for each in path_of(tree.flat, alphas, risks)), strict=True)
    return tuple(
        Subtree(alpha / unit, alpha, leaves, risk, tree, alphas) for alpha, leaves, risk in steps
    )
