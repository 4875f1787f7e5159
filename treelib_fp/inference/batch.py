"""Predictions for many rows at once."""

from collections.abc import Sequence

import numpy as np

from treelib_fp.arrays import Array, Floats2, Ints, take
from treelib_fp.inference.landings import Ends
from treelib_fp.inference.predictor import Predictor, predictor_of
from treelib_fp.kernels import thread_count
from treelib_fp.table.read import read_input
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Name, vote


def predict(tree: Tree, data: object, *, threads: int | None = None) -> Array:
    """Each row's label or number. With several targets there is a column for each.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> predict(tl.grow(days, "play", tl.id3()), days[:3])
    array(['no', 'no', 'yes'], dtype=object)
    """
    predictor = predictor_of(tree)
    return predicted(predictor, _ends(predictor, data, predictor.needed, threads))


def predict_proba(tree: Tree, data: object, *, threads: int | None = None) -> Floats2:
    """Each row's class probabilities, in the order of `tree.classes`.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> predict_proba(tl.grow(days, "play", tl.id3(max_depth=1)), days[:1])
    array([[0.6, 0.4]])
    """
    predictor = predictor_of(tree)
    shares = predictor.require_shares()
    ends = _ends(predictor, data, predictor.tested, threads)
    return ends.given(shares, lambda rows: ends.averaged(rows, shares))


def apply(tree: Tree, data: object, *, threads: int | None = None) -> Ints:
    """Each row's leaf, as a position in `leaves(tree)`, or -1 if it stops at a branch.

    A row that is shared out gets the leaf with its largest share: the first, on a tie.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> apply(tl.grow(days, "play", tl.id3()), days[:4])
    array([3, 3, 0, 1])
    """
    predictor = predictor_of(tree)
    ends, ids = _ends(predictor, data, predictor.tested, threads), predictor.flat.leaf_ids

    def largest(rows: Ints) -> Ints:
        nodes = ends.largest(rows, ids)
        return np.where(nodes < 0, -1, ids[nodes])

    return ends.given(ids, largest)


def _ends(predictor: Predictor, data: object, needed: Sequence[Name], threads: int | None) -> Ends:
    table = read_input(data, predictor.reading, needed)
    return predictor.ends(table, threads=thread_count(threads))


def predicted(predictor: Predictor, ends: Ends) -> Array:
    """What rows are given where they end."""
    if predictor.models:
        return _modelled(predictor, ends)
    values, flat = predictor.values, predictor.flat

    def blended(rows: Ints) -> Array:
        if predictor.shares is not None:
            winners = vote(ends.averaged(rows, predictor.shares), predictor.costs)
            return take(values[len(flat) :], winners)
        if predictor.numbers is not None:
            return ends.averaged(rows, predictor.numbers).reshape(-1, *values.shape[1:])
        return values.take(ends.largest(rows, flat.preorder))

    return ends.given(values, blended)


def _modelled(predictor: Predictor, ends: Ends) -> Array:
    """The predictions of a tree in which some of the values are models."""
    rows, nodes, shares = ends.landings()
    if not len(rows):
        return np.empty(0)
    given = predictor.answers(nodes, ends.table.rows.take(ends.index[rows]))
    if given.dtype.kind == "f" and not predictor.classes:
        result = np.zeros((len(ends.index), *given.shape[1:]))
        np.add.at(result, rows, (given.T * shares).T)
        return result
    flat = predictor.flat
    chosen = ends.given(np.arange(len(flat)), lambda shared: ends.largest(shared, flat.preorder))
    kept = (nodes == chosen[rows]).nonzero()[0]
    return take(given, kept[rows[kept].argsort()])
