"""Reduced-error pruning (Quinlan 1987)."""

from numbers import Integral

from attrs import field, frozen

from treelib_fp.errors import name_of
from treelib_fp.options import number_from
from treelib_fp.pruning.chains import fitted_to
from treelib_fp.pruning.checks import require_own_rows
from treelib_fp.pruning.heldout import measured_risks
from treelib_fp.pruning.losses import Loss, is_loss, loss_for, misclassification_loss
from treelib_fp.pruning.training import Training
from treelib_fp.pruning.weakest import alphas_of, kept
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Tree


@frozen(kw_only=True, repr=False)
class reduced_error:
    """Keep the smallest subtree of least loss on held-out rows: for classes, of fewest errors.

    Those are the data given to `prune`. In a configuration it holds out one of `folds` seeded
    folds, prunes the tree of the others on that, and then re-estimates the nodes from all rows.

    >>> import treelib_fp as tl
    >>> tree = tl.grow({"x": [1, 2, 3, 4], "y": ["a", "b", "a", "b"]}, "y", tl.cart())
    >>> new = {"x": [1, 2, 3, 4], "y": ["a", "b", "b", "b"]}
    >>> len(tl.leaves(tree)), len(tl.leaves(tl.prune(tree, reduced_error(), new, "y")))
    (4, 2)
    """

    folds: int = field(default=3, validator=number_from(2, Integral))
    seed: int = field(default=0, validator=number_from(0, Integral))
    loss: Loss | None = field(default=None, validator=is_loss)

    needs_rows = True

    def __call__(self, tree: Tree, training: Training) -> Tree:
        if len(tree.flat) == 1:
            return tree
        if training.held_out is not None:
            return self._pruned(tree, training, training.held_out)
        require_own_rows(tree, training)
        seen, unseen = next(training.folds(self.folds, self.seed))
        (grown,) = fitted_to(training, [seen])
        return training.refitted(self._pruned(grown, training, unseen))

    def _pruned(self, tree: Tree, training: Training, rows: Rows) -> Tree:
        loss = loss_for(self, tree, training.config.statistic, self.loss, misclassification_loss)
        return kept(tree, alphas_of(tree.flat, *measured_risks(tree, rows, loss)) > 0)

    def __repr__(self) -> str:
        return f"reduced_error(folds={self.folds}, seed={self.seed}, loss={name_of(self.loss)})"
