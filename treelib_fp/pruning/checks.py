"""Checking that a pruner or an edit was given the rows and the config that grew the tree."""

from math import isclose
from typing import Any

import numpy as np

from treelib_fp.errors import DataError
from treelib_fp.pruning.training import Training
from treelib_fp.tree.flat import taken, unstacked
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import MARGIN


def require_own_rows(tree: Tree, training: Training) -> None:
    """Refuse a training whose rows do not add up to the tree's root."""
    rows, weight = training.site.rows, tree.flat.weights.item(0)
    (tally,) = unstacked(taken(tree.flat.tallies, slice(1)))
    (found,) = training.leaves(rows, np.array([0, rows.size]))
    if not isclose(found.weight, weight) or not _close(found.tally, tally):
        raise DataError(
            f"the tree was grown on rows of weight {weight:g} and tally {tally}, and "
            f"these have {found.weight:g} and {found.tally}. Pass the data, weights and config "
            "that grew it, or first refit it to these"
        )


def same_nodes(a: Tree, b: Tree) -> bool:
    """Whether two trees have the same splits and, up to rounding, the same answers."""
    x, y = a.flat, b.flat
    if not np.array_equal(x.children, y.children):
        return False
    exact = [(*each.splits, each.missing, each.unseen, each.surrogates) for each in (x, y)]
    if not all(((p == q) | (p != p) & (q != q)).all() for p, q in zip(*exact, strict=True)):
        return False
    if a.classes:
        return y.probabilities is None and np.allclose(x.impurities, y.impurities)
    means = [np.array(unstacked(each.values)) for each in (x, y)]
    is_alike = means[0].shape == means[1].shape and means[1].dtype == float
    return is_alike and np.allclose(*means, atol=MARGIN * np.ptp(means[0]), rtol=MARGIN)


def _close(a: Any, b: Any, scale: float = 0.0) -> bool:
    """Whether two tallies agree, up to rounding at the size of their largest numbers."""
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        scale = max((abs(each) for each in a if isinstance(each, float)), default=0.0)
        return all(_close(x, y, scale) for x, y in zip(a, b, strict=True))
    if isinstance(a, float) and isinstance(b, float):
        return not abs(a - b) > 1e-6 * max(abs(a), scale)
    return type(a) is type(b) and not isinstance(a, tuple)
