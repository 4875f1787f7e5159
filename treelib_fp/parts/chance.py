"""Gain, less what a column of many levels would gain by chance."""

from typing import Any

import numpy as np

from treelib_fp.parts.scores import gain
from treelib_fp.protocols.views import Candidate
from treelib_fp.tree.values import Moments

FREE_LEVELS = 32
"""A column with no more levels than this at a node is scored by plain gain."""


def adjusted_gain(candidate: Candidate) -> Any:
    """`gain`, except that a column of more than 32 levels keeps only what exceeds chance.

    Shuffled among `n` rows, `L` levels explain `(L - 1) / (n - 1)` of the target's variation on
    average. The charge is for one level more, so that an identifier loses even to a split that
    gains nothing. The split's own gain per share explained turns that into the impurity's units,
    which for variance and two-class Gini comes to `L * impurity / (n - 1)`.

    >>> import treelib_fp as tl
    >>> rows = [(f"level {i % 40}", i % 2) for i in range(401)]
    >>> first = tl.rank_splits(rows, -1, tl.cart(score=adjusted_gain))[0]
    >>> round(first.score, 3)  # 0.5 less 40 * 0.5 / 400
    0.45
    """
    gained = gain(candidate)
    if candidate.levels <= FREE_LEVELS:
        return gained
    rows = candidate.weights.sum() / candidate.node.schema.row_weight
    chance = candidate.levels / np.maximum(rows - 1, 1)
    explained = _explained(candidate)
    kept = gained * (1 - chance / np.maximum(explained, chance))
    shortfall = np.maximum(chance - explained, 0)
    return kept - shortfall * candidate.placed_share * abs(candidate.impurity_before)


def _explained(candidate: Candidate) -> Any:
    """The share of the target's variation that lies between a split's children.

    For a tally of unknown form, the impurity has to stand for the variation.
    """
    parent, children, weights = candidate.parent, candidate.children, candidate.weights
    if isinstance(parent, Moments):
        within = sum(child.weight * child.variance for child in children) / parent.weight
        return _share(parent.variance - within, parent.variance)
    if isinstance(parent, np.ndarray) and parent.shape == (len(candidate.node.schema.classes),):
        return _cramers_v_squared(parent, children, weights)
    before = candidate.impurity_before
    return _share(before - candidate.impurity_after, abs(before))


def _cramers_v_squared(parent: Any, children: tuple[Any, ...], weights: Any) -> Any:
    """Pearson's chi-square as a share of the most that a table of its shape can have."""
    agreement = sum(
        _share(child, parent) @ child / weight
        for child, weight in zip(children, weights, strict=True)
    )
    return _share(agreement - 1, np.minimum((parent > 0).sum(), len(children)) - 1)


def _share(part: Any, whole: Any) -> Any:
    return part / np.where(whole > 0, whole, np.inf)
