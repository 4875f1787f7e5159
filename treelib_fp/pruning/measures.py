"""Which impurity measured a tree. A tree holds no functions, but its figures can be checked."""

from collections.abc import Iterator
from functools import partial
from math import isclose
from typing import Any

import numpy as np

from treelib_fp.arrays import Floats
from treelib_fp.parts import entropy, gini, misclassification, variance
from treelib_fp.protocols.config import Impurity
from treelib_fp.protocols.parts import checked
from treelib_fp.pruning.losses import class_weights, moments_in
from treelib_fp.tree.flat import taken, unstacked
from treelib_fp.tree.nodes import Tree

_SAMPLE = 32
"""How many nodes are asked."""


def can_be_measured(tree: Tree) -> bool:
    """Whether the nodes store the very tally that an impurity sees: class weights or `Moments`."""
    return bool(tree.classes or moments_in(tree.flat))


def measured_with(tree: Tree, impurity: Impurity) -> bool:
    """Whether an impurity gives the figures of a tree that `can_be_measured`."""
    flat = tree.flat
    nodes = flat.weights.nonzero()[0][:_SAMPLE]
    tallies = class_weights(flat)[nodes] if tree.classes else unstacked(taken(flat.tallies, nodes))
    for tally, stored in zip(tallies, flat.impurities[nodes], strict=True):
        with np.errstate(all="ignore"):
            found = checked("impurity", impurity, lambda tally: float(impurity(tally)), tally)
        if not isclose(found, stored, rel_tol=1e-6, abs_tol=1e-9 * abs(flat.impurities[0])):
            return False
    return True


def impurity_of(tree: Tree) -> Impurity | None:
    """The built-in impurity that gives the tree's figures, under its costs too, if one does."""
    if not can_be_measured(tree):
        return None
    return next(filter(partial(measured_with, tree), _built_in(tree)), None)


def _built_in(tree: Tree) -> Iterator[Impurity]:
    plain: Any = (gini, entropy, misclassification) if tree.classes else (variance,)
    yield from plain
    if tree.costs is not None:
        stakes, counts = np.sum(tree.costs, axis=1), class_weights(tree.flat)[0]
        for impurity in plain:  # the priors' scale came from the table, and the root tells it
            scale = tree.flat.impurities[0] / (_altered(impurity, stakes, counts) or 1)
            yield partial(_altered, impurity, stakes * scale)


def _altered(impurity: Impurity, factors: Floats, counts: Floats) -> float:
    return float(impurity(counts * factors) * (counts @ factors) / counts.sum())
