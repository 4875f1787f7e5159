"""How a tree was measured. A tree holds no functions, but its figures tell."""

from itertools import islice
from math import isclose

import numpy as np

from treelib_fp.parts import entropy, gini, misclassification, moments, variance
from treelib_fp.protocols.config import Impurity
from treelib_fp.protocols.parts import checked
from treelib_fp.tree.nodes import Tree, preorder
from treelib_fp.tree.wording import moments_of

_SAMPLE = 32
"""How many nodes are asked."""


def can_be_measured(tree: Tree) -> bool:
    """Whether the nodes store the very tally that an impurity sees: class weights or `Moments`."""
    return bool(tree.classes) or bool(moments_of(tree.root))


def answers_by_tallies(tree: Tree) -> bool:
    """Whether such a tree gives plain votes or means: no costs, shrinkage or bounds moved them."""
    nodes = (node for node in preorder(tree.root) if node.weight)
    if tree.classes:
        return tree.costs is None and all(node.probabilities is None for node in nodes)
    return all(node.value == moments().value(node.tally) for node in nodes)


def measured_with(tree: Tree, impurity: Impurity) -> bool:
    """Whether an impurity gives the figures of a tree that `can_be_measured`."""
    for node in islice((node for node in preorder(tree.root) if node.weight), _SAMPLE):
        tally = np.array(node.tally, float) if tree.classes else node.tally
        with np.errstate(all="ignore"):
            found = checked("impurity", impurity, lambda tally: float(impurity(tally)), tally)
        if not isclose(found, node.impurity, rel_tol=1e-6, abs_tol=1e-9 * abs(tree.root.impurity)):
            return False
    return True


def impurity_of(tree: Tree) -> Impurity | None:
    """The built-in impurity that gives the tree's figures, if one does."""
    if not can_be_measured(tree):
        return None
    known = (gini, entropy, misclassification) if tree.classes else (variance,)
    return next((impurity for impurity in known if measured_with(tree, impurity)), None)
