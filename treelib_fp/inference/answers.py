"""What the nodes of a tree answer, as arrays with one entry for each node id."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from attrs import evolve, frozen
from toolz import unique

from treelib_fp.arrays import Array, Floats2, Ints, take
from treelib_fp.errors import PartError
from treelib_fp.inference.circuit import groups
from treelib_fp.table.table import Rows
from treelib_fp.inference.descent import Descent, Ends, descent
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.text import require_tree
from treelib_fp.tree.values import Name, vote
from treelib_fp.tree.wording import shares_of


class Model(Protocol):
    """A node's value that computes each row's prediction from the columns that it names."""

    @property
    def features(self) -> Sequence[Name]: ...

    def predict(self, rows: Mapping[Name, Array], /) -> Array: ...


@frozen(eq=False)
class Answers:
    """A tree's way down, and whatever prediction asks of its nodes, each computed on first use."""

    tree: Tree
    descent: Descent

    @cached_property
    def models(self) -> Mapping[int, Model]:
        """The values that are models, by node id."""
        values = enumerate(node.value for node in self.descent.nodes)
        kinds = {type(node.value) for node in self.descent.nodes}
        kinds = {kind for kind in kinds if callable(getattr(kind, "predict", None))}
        return {at: value for at, value in values if type(value) in kinds} if kinds else {}

    @cached_property
    def tested(self) -> tuple[Name, ...]:
        """The features that splits and surrogates read, in column order."""
        return tuple(name for name in self.tree.features if name in self.descent.wiring.named)

    @cached_property
    def needed(self) -> tuple[Name, ...]:
        """The columns that `predict` reads."""
        read = [name for model in self.models.values() for name in model.features]
        return tuple(unique([*self.tested, *read]))

    @cached_property
    def layout(self) -> Layout:
        """The tree's layout, in which any other column that a model reads is a number."""
        layout = self.tree.layout
        others = tuple(Feature(name) for name in self.needed if name not in layout.by_name)
        return evolve(layout, features=layout.features + others) if others else layout

    @cached_property
    def values(self) -> Array:
        """The nodes' values and then the classes, in the array type that suits them all."""
        values = [*(node.value for node in self.descent.nodes), *self.tree.classes]
        return natural(values, labels=bool(self.tree.classes))

    @cached_property
    def numbers(self) -> Floats2 | None:
        """The nodes' values with a column for each target, if they can be averaged."""
        count = len(self.descent.nodes)
        return self.values[:count].reshape(count, -1) if self.values.dtype == float else None

    @cached_property
    def shares(self) -> Floats2 | None:
        """The nodes' class probabilities, if they have them."""
        shares = [shares_of(self.tree, node) for node in self.descent.nodes]
        return np.array(shares, float) if all(shares) else None

    def require_shares(self) -> Floats2:
        """The nodes' class probabilities."""
        if self.shares is None:
            raise TypeError(
                "this tree has no class probabilities: its root answers "
                f"{self.tree.root.value!r}. Use predict or predict_one."
            )
        return self.shares

    @cached_property
    def leaf_ids(self) -> Ints:
        """Each node's position among the leaves, or -1 for a branch."""
        is_leaf = np.array([not node.children for node in self.descent.nodes])
        return np.where(is_leaf, is_leaf.cumsum() - 1, -1)


def _answers(tree: Tree) -> Answers:
    return Answers(tree, descent(tree.root, tree.layout))


def answers_of(tree: Tree) -> Answers:
    """A tree's answers, which it keeps for the next call."""
    return require_tree(tree).derived(_answers)


def natural(values: Sequence[Any], *, labels: bool) -> Array:
    """An array that gives these values back as they are. Tuples of numbers become its rows.

    >>> natural([1, 2], labels=True), natural([1, 2.5], labels=True)
    (array([1, 2]), array([1, 2.5], dtype=object))
    """
    kinds = set(map(type, values))
    if kinds == {tuple} and not labels and len(set(map(len, values))) == 1:
        cells = natural([cell for value in values for cell in value], labels=False)
        if cells.dtype == float:
            return cells.reshape(len(values), -1, *cells.shape[1:])
    if kinds == {bool} or (kinds == {int} and labels and max(map(abs, values)) < 2**63):
        return np.array(values)
    if kinds <= ({float} if labels else {float, int, np.float64}):
        return np.array(values, float)
    return np.fromiter(values, object, len(values))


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
