"""Checking rows and parts against a tree, which holds neither but has the figures they gave."""

from collections.abc import Iterator
from functools import partial
from math import isclose
from typing import Any

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Floats
from treelib_fp.errors import DataError
from treelib_fp.inference.predictor import Predictor
from treelib_fp.parts.impurities import entropy, gini, misclassification, variance
from treelib_fp.protocols.config import Impurity
from treelib_fp.protocols.parts import checked
from treelib_fp.pruning.losses import moments_in
from treelib_fp.pruning.training import Training
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.stacks import taken, unstacked
from treelib_fp.tree.survival import Curve

_SAMPLE = 32
"""How many nodes are asked."""


def require_own_rows(tree: Tree, training: Training) -> None:
    """Refuse a training whose rows do not add up to the tree's root."""
    rows, weight = training.site.rows, tree.flat.weights.item(0)
    (tally,) = unstacked(taken(tree.flat.tallies, slice(1)))
    found = training.described(training.tree(*training.leaves(rows, np.array([0, rows.size])))).root
    if not isclose(found.weight, weight) or not are_close(found.tally, tally):
        raise DataError(
            f"the tree was grown on rows of weight {weight:g} and tally {tally}, and "
            f"these have {found.weight:g} and {found.tally}. Pass the data, weights and config "
            "that grew it, or first refit it to these"
        )


def are_own(tree: Tree, rows: Rows) -> bool:
    """Whether rows give every node its weight, and the root its classes, as the tree's own do."""
    if tree.classes:
        tally = np.bincount(rows.target, rows.weights, len(tree.classes))
        if not np.allclose(tally, tree.flat.class_weights()[0], 1e-6, 0):
            return False
    return np.allclose(_arriving(tree, rows, rows.weights), tree.flat.weights, 1e-6, 0)


def counted(tree: Tree, rows: Rows, stated: bool) -> Tree:
    """The tree with the observations of its own rows, which it may have left open.

    If the caller `stated` how these count, a tree that counts them otherwise is refused.
    """
    if rows.table.counts is None or not are_own(tree, rows):
        return tree
    known, found = tree.flat.observations, _arriving(tree, rows, rows.counts)
    if np.allclose(known, found, 1e-6, 0):
        return tree
    if stated and not np.isnan(known).any():
        raise DataError(
            f"the tree was grown on {known[0]:g} observations, and these rows count as "
            f"{found[0]:g}. Pass the counts= that grew it, or first refit it to these"
        )
    return evolve(tree, root=evolve(tree.flat, observations=found))


def _arriving(tree: Tree, rows: Rows, amounts: Floats) -> Floats:
    """For each node, the sum of an amount over the rows that reach it."""
    which, nodes, shares = Predictor.of(tree).landings(rows)
    return tree.flat.summed_up(np.bincount(nodes, amounts[which] * shares, len(tree.flat)))


def are_close(a: Any, b: Any, scale: float = 0.0) -> bool:
    """Whether two tallies agree, up to rounding at the size of their largest numbers."""
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        scale = max((abs(each) for each in a if isinstance(each, float)), default=0.0)
        return all(are_close(x, y, scale) for x, y in zip(a, b, strict=True))
    if isinstance(a, float) and isinstance(b, float):
        return not abs(a - b) > 1e-6 * max(abs(a), scale)
    if isinstance(a, Curve) and isinstance(b, Curve):
        return np.array_equal(a.times, b.times) and np.allclose(a.heights, b.heights)
    return type(a) is type(b) and not isinstance(a, tuple)


def can_be_measured(tree: Tree) -> bool:
    """Whether the nodes store the very tally that an impurity sees: class weights or `Moments`."""
    return bool(tree.classes or moments_in(tree.flat))


def measured_with(tree: Tree, impurity: Impurity) -> bool:
    """Whether an impurity gives the figures of a tree that `can_be_measured`."""
    flat = tree.flat
    nodes = flat.weights.nonzero()[0][:_SAMPLE]
    tallies = flat.class_weights()[nodes] if tree.classes else unstacked(taken(flat.tallies, nodes))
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
        stakes, counts = np.sum(tree.costs, axis=1), tree.flat.class_weights()[0]
        for impurity in plain:  # the priors' scale came from the table, and the root tells it
            scale = tree.flat.impurities[0] / (_altered(impurity, stakes, counts) or 1)
            yield partial(_altered, impurity, stakes * scale)


def _altered(impurity: Impurity, factors: Floats, counts: Floats) -> float:
    return float(impurity(counts * factors) * (counts @ factors) / counts.sum())
