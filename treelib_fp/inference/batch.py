"""Predictions for many rows at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treelib_fp.arrays import Array, Floats2, Ints, take
from treelib_fp.errors import PartError
from treelib_fp.inference.answers import Answers, Model, answers_of, natural
from treelib_fp.inference.circuit import groups
from treelib_fp.inference.descent import Ends
from treelib_fp.kernels import thread_count
from treelib_fp.table.read import read_input
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Name, vote


def predict(tree: Tree, data: Any, *, threads: int | None = None) -> Array:
    """Each row's label or number. With several targets there is a column for each.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> predict(tl.grow(days, "play", tl.id3()), days[:3])
    array(['no', 'no', 'yes'], dtype=object)
    """
    answers = answers_of(tree)
    return predictions(answers, _ends(answers, data, answers.needed, threads))


def predict_proba(tree: Tree, data: Any, *, threads: int | None = None) -> Floats2:
    """Each row's class probabilities, in the order of `tree.classes`.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> predict_proba(tl.grow(days, "play", tl.id3(max_depth=1)), days[:1])
    array([[0.6, 0.4]])
    """
    answers = answers_of(tree)
    shares = answers.require_shares()
    ends = _ends(answers, data, answers.tested, threads)
    result = shares.take(ends.exits, axis=0, mode="clip")
    if len(ends.shared):
        result[ends.shared] = ends.averaged(shares)
    return result


def apply(tree: Tree, data: Any, *, threads: int | None = None) -> Ints:
    """Each row's leaf, as a position in `leaves(tree)`, or -1 if it stops at a branch.

    A row that is shared out gets the leaf with its largest share: the first, on a tie.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> apply(tl.grow(days, "play", tl.id3()), days[:4])
    array([3, 3, 0, 1])
    """
    answers = answers_of(tree)
    ends = _ends(answers, data, answers.tested, threads)
    result = answers.leaf_ids.take(ends.exits, mode="clip")
    if len(ends.shared):
        nodes = ends.largest(among=answers.leaf_ids >= 0)
        result[ends.shared] = np.where(nodes < 0, -1, answers.leaf_ids[nodes])
    return result


def _ends(answers: Answers, data: Any, needed: Sequence[Name], threads: int | None) -> Ends:
    table = read_input(data, answers.layout, needed)
    return answers.descent.of(table, threads=thread_count(threads))


def predictions(answers: Answers, ends: Ends) -> Array:
    """What the rows are given where they end."""
    if answers.models:
        return _modelled(answers, ends)
    result = answers.values.take(ends.exits, axis=0, mode="clip")
    if not len(ends.shared):
        return result
    if answers.shares is not None:
        labels = answers.values[len(answers.descent.nodes) :]
        result[ends.shared] = labels[vote(ends.averaged(answers.shares), answers.tree.costs)]
    elif answers.numbers is not None:
        result[ends.shared] = ends.averaged(answers.numbers).reshape(-1, *result.shape[1:])
    else:
        result[ends.shared] = answers.values[ends.largest()]
    return result


def _modelled(answers: Answers, ends: Ends) -> Array:
    """The predictions of a tree in which some of the values are models."""
    table, (rows, nodes, shares) = ends.table, ends.landings()
    if not len(rows):
        return np.empty(0)
    places, parts = [], []
    for node, entries in groups(nodes):
        index = ends.index[rows[entries]]
        places.append(entries)
        if (model := answers.models.get(node)) is not None:
            parts.append(_predicted(model, Rows(table, index, take(table.weights, index))))
        else:
            value = natural([answers.descent.nodes[node].value], labels=bool(answers.tree.classes))
            parts.append(value.repeat(len(index), axis=0))
    if len(shapes := {part.shape[1:] for part in parts}) > 1:
        raise PartError(f"the nodes' predictions for one row differ in shape: {sorted(shapes)}")
    given = np.concatenate(parts)[np.concatenate(places).argsort()]
    if given.dtype.kind == "f" and not answers.tree.classes:
        result = np.zeros((len(ends.index), *given.shape[1:]))
        np.add.at(result, rows, (given.T * shares).T)
        return result
    chosen = ends.exits.copy()
    chosen[ends.shared] = ends.largest()
    kept = (nodes == chosen[rows]).nonzero()[0]
    largest: Array = given[kept[rows[kept].argsort()]]
    return largest


def _predicted(model: Model, rows: Rows) -> Array:
    try:
        result = np.asarray(model.predict(rows))
    except Exception as error:
        raise PartError(f"{model!r} raised {error!r} when asked to predict {rows!r}") from error
    if result.shape[:1] != (rows.size,):
        raise PartError(f"{model!r} must predict once for each of {rows!r}, but gave {result!r}")
    return result
