"""Hierarchical shrinkage (Agarwal, Tan, Ronen, Singh and Yu 2022)."""

from functools import partial

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Array, Floats
from treelib_fp.errors import AMBIGUOUS_WEIGHTS, DataError
from treelib_fp.inference.curves import root_curve
from treelib_fp.inference.predictor import Predictor, natural
from treelib_fp.options import number_from
from treelib_fp.pruning.losses import brier_loss, squared_loss
from treelib_fp.pruning.training import Training, one_tree
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.stacks import mapped, stacked, taken, unstacked
from treelib_fp.tree.values import vote


@frozen
class shrink:
    """Pull each node's answer towards its ancestors', the more so the fewer rows they had.

    The step from a parent's answer to its child's is divided by 1 + strength / the parent's
    observations. Values and class probabilities change; splits, tallies and risks stay.
    `by_noise` multiplies the strength by the share of the target's variation that the leaves leave
    unexplained, in the whole tree or in a cleaner subtree around the step. So a clean table keeps
    its answers, and a clean region its detail. For classes it then adds 1: enough that no leaf
    claims certainty, and too little to change a clean table's labels. A subtree is cleaner if its
    own share plus 3 / observations is less. No step is shrunk less than the one above it, so each
    answer is a blend of those on its path.

    >>> import treelib_fp as tl
    >>> tree = tl.grow({"x": [1, 2], "y": [0, 8]}, "y", tl.cart_regression(prune=shrink(2)))
    >>> [leaf.value for leaf in tl.leaves(tree)]
    [2.0, 6.0]
    """

    strength: float = field(default=20, validator=number_from(0))
    by_noise: bool = field(default=False, kw_only=True)

    runs_last = True

    def __call__(self, tree: Tree, training: Training | None = None) -> Tree:
        flat = one_tree(tree).flat
        if root_curve(flat) is not None:
            raise DataError(
                "a survival tree cannot be shrunk: its medians are those of its curves, which are "
                "as they were observed. Raise min_leaf, or shrink hazard_ratios(tree)"
            )
        counts, strengths = flat.observations, np.full(len(flat), float(self.strength))
        if self.by_noise:
            strengths = strengths * _noise(tree) + bool(tree.classes)
        if not strengths.any() or len(flat) == 1:
            return tree
        if np.isnan(counts).any():
            raise DataError(
                f"{AMBIGUOUS_WEIGHTS}. A grown tree learns it from refit, or from prune with the "
                "data, weights and config that grew it"
            )
        pulls = strengths / np.where(strengths, counts + strengths, 1)
        # A pull that fell on the way down would take an answer beyond those that it blends.
        shrunk = partial(_shrunk, flat, flat.summed_down(pulls, np.maximum)[flat.parents])
        if not tree.classes:
            return evolve(tree, root=evolve(flat, values=mapped(shrunk, flat.values)))
        shares = shrunk(Predictor.of(tree).require_shares())
        labels = taken(stacked(tree.classes), vote(shares, tree.costs))
        return evolve(tree, root=evolve(flat, values=labels, probabilities=shares.clip(0, 1)))


def _noise(tree: Tree) -> Floats:
    """The leaves' squared error as a share of the root's, or less within a cleaner subtree.

    A small subtree may be clean by chance, so by the rule of three it adds 3 / its observations.
    """
    flat = tree.flat
    risks = (brier_loss if tree.classes else squared_loss).risks(tree)
    left = flat.summed_up(risks * (flat.children == 0))
    shares = abs(left / np.where(risks, risks, np.inf))
    shares[1:] += 3 / flat.observations[1:].clip(1)
    return flat.summed_down(shares.clip(max=1), np.fmin)


def _shrunk(flat: FlatTree, pulls: Floats, answers: Array) -> Array:
    """The answers, with the share `pulls` of the step to each node from its parent taken back.

    Adding up what is left of the steps would round small answers to the size of a far root's.
    """
    if answers.dtype != float:
        answers = natural(unstacked(answers), labels=False)
    if answers.dtype != float:
        raise TypeError(f"only classes and numbers can be shrunk, not {answers.item(0)!r}")
    steps = ((answers - answers[flat.parents]).T * pulls).T
    steps[0] = 0
    return np.asarray(answers - flat.summed_down(steps))
