"""Predictions for many rows at once."""

import numpy as np

from treelib_fp.arrays import Array, Floats2, Ints
from treelib_fp.inference.ensemble import ready
from treelib_fp.inference.predictor import predictor_of
from treelib_fp.kernels import thread_count
from treelib_fp.table.read import read_input
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.nodes import Tree


def predict(tree: Tree | Forest, data: object, *, threads: int | None = None) -> Array:
    """Each row's label or number. With several targets there is a column for each.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> predict(tl.grow(days, "play", tl.id3()), days[:3])
    array(['no', 'no', 'yes'], dtype=object)
    """
    predictor = ready(tree)
    table = read_input(data, predictor.reading, predictor.needed)
    return predictor.predict(table, thread_count(threads))


def predict_proba(tree: Tree | Forest, data: object, *, threads: int | None = None) -> Floats2:
    """Each row's class probabilities, in the order of `tree.classes`.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> predict_proba(tl.grow(days, "play", tl.id3(max_depth=1)), days[:1])
    array([[0.6, 0.4]])
    """
    predictor = ready(tree)
    predictor.require_probabilities()
    table = read_input(data, predictor.reading, predictor.needed)
    return predictor.probabilities(table, thread_count(threads))


def apply(tree: Tree, data: object, *, threads: int | None = None) -> Ints:
    """Each row's leaf, as a position in `leaves(tree)`, or -1 if it stops at a branch.

    A row that is shared out gets the leaf with its largest share: the first, on a tie.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> apply(tl.grow(days, "play", tl.id3()), days[:4])
    array([3, 3, 0, 1])
    """
    predictor = predictor_of(tree)
    table = read_input(data, predictor.reading, predictor.tested)
    ends, ids = predictor.ends(table, threads=thread_count(threads)), predictor.flat.leaf_ids

    def largest(rows: Ints) -> Ints:
        nodes = ends.largest(rows, ids)
        return np.where(nodes < 0, -1, ids[nodes])

    return ends.given(ids, largest)
