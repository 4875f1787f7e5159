"""A flat tree made ready to predict: its router, and what its nodes answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from attrs import evolve, frozen
from toolz import unique

from treelib_fp.arrays import Array, Floats2, Index, Ints, groups, read_only, take
from treelib_fp.errors import PartError
from treelib_fp.inference.curves import Curves, root_curve
from treelib_fp.inference.landings import Ends, Landings, Routing
from treelib_fp.inference.lines import scores_at, scores_of
from treelib_fp.table.table import Rows, Table
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.linear import Linear, Lines, lines_of, linked
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.stacks import objects, taken, unstacked
from treelib_fp.tree.values import Name, vote


@runtime_checkable
class Model(Protocol):
    """A node's value that computes each row's prediction from the columns that it names."""

    @property
    def features(self) -> Sequence[Name]: ...

    def predict(self, rows: Mapping[Name, Array], /) -> Array: ...


def predictor_of(tree: Tree) -> Predictor:
    """A tree's predictor, which it keeps for the next call."""
    return require_tree(tree).derived(Predictor.of)


@frozen(eq=False)
class Predictor:
    """Whatever prediction asks of a tree, made on first use. Nodes go by their flat ids."""

    flat: FlatTree
    layout: Layout
    classes: tuple[Any, ...] = ()
    costs: tuple[tuple[float, ...], ...] | None = None
    linear: Lines | None = None

    @staticmethod
    def of(tree: Tree) -> Predictor:
        """A new predictor for a tree whose parts fit."""
        return Predictor(tree.flat, tree.layout, tree.classes, tree.costs, lines_of(tree))

    @cached_property
    def routing(self) -> Routing:
        """The way down."""
        return Routing.of(self.flat, self.layout)

    @cached_property
    def tested(self) -> tuple[Name, ...]:
        """The features that splits and surrogates read, in column order."""
        return self.routing.router.tested

    @cached_property
    def needed(self) -> tuple[Name, ...]:
        """The columns that `predict` reads."""
        read = [name for model in self.models.values() for name in model.features]
        return tuple(unique([*self.tested, *read]))

    @cached_property
    def reading(self) -> Layout:
        """The layout to read rows by."""
        return reading_layout(self.layout, self.needed)

    @cached_property
    def values(self) -> Array:
        """The nodes' values and then the classes, in the array type that suits them all."""
        values = self.flat.values
        if not self.classes and isinstance(values, np.ndarray) and values.dtype == float:
            return values
        return read_only(natural([*unstacked(values), *self.classes], labels=bool(self.classes)))

    @cached_property
    def models(self) -> Mapping[int, Model]:
        """The values that are models, by node. A class is a label, whatever methods it has."""
        values = self.values[: len(self.flat)].tolist() if self.values.dtype == object else []
        samples = dict(zip(map(type, values), values, strict=True))
        kinds = {kind for kind, value in samples.items() if _is_model(value)}
        kinds -= set(map(type, self.classes))
        return {at: value for at, value in enumerate(values) if type(value) in kinds}

    @cached_property
    def curves(self) -> Curves | None:
        """The curves of a survival tree, whose medians cannot be averaged."""
        return None if root_curve(self.flat) is None else Curves.of([self.flat], self.layout)

    @cached_property
    def mixes_curves(self) -> bool:
        """Whether it is a survival tree that may share a row among its leaves."""
        return root_curve(self.flat) is not None and len(self.routing.forks.states) > 0

    @cached_property
    def numbers(self) -> Floats2 | None:
        """The nodes' values with a column for each target, if they can be averaged."""
        if self.classes or self.values.dtype != float or self.mixes_curves:
            return None
        return np.ascontiguousarray(self.values[: len(self.flat)].reshape(len(self.flat), -1))

    @cached_property
    def shares(self) -> Floats2 | None:
        """The nodes' class probabilities, if they have them and give all their rows the same."""
        if not self.classes or self.linear:
            return None
        shares = self.flat.shares()
        return None if np.isnan(shares).any() else read_only(np.ascontiguousarray(shares))

    def require_probabilities(self) -> None:
        """Refuse a tree that gives rows no class probabilities."""
        if not (self.classes and self.linear):
            self.require_shares()

    def require_shares(self) -> Floats2:
        """The nodes' class probabilities."""
        if self.classes and self.linear:
            raise TypeError(
                "this needs nodes with fixed probabilities, but those of a Linear vary by row"
            )
        if self.shares is None:
            raise TypeError(
                "this tree has no class probabilities: its root answers "
                f"{self.value(0)!r}. Use predict or predict_one."
            )
        return self.shares

    def value(self, node: int) -> Any:
        """A node's value as the node holds it."""
        return unstacked(taken(self.flat.values, slice(node, node + 1)))[0]

    def ends(self, table: Table, index: Index | None = None, threads: int = 1) -> Ends:
        """Send rows of a table down the tree: all of them, by default."""
        index = np.arange(len(table), dtype=np.int32) if index is None else index
        return self.routing.ends(table, index, threads)

    def predict(self, table: Table, threads: int) -> Array:
        """Each row's label or number."""
        return self.predicted(self.ends(table, threads=threads))

    def probabilities(self, table: Table, threads: int) -> Floats2:
        """Each row's class probabilities."""
        return self.chances(self.ends(table, threads=threads))

    def chances(self, ends: Ends) -> Floats2:
        """The class probabilities that rows are given where they end."""
        if self.classes and self.linear:
            return linked(self.linear.link, scores_of(self.linear, ends))
        return ends.mean(self.require_shares())

    def chances_at(self, nodes: Array, rows: Rows) -> Floats2:
        """The class probabilities that the node `nodes[i]` gives row `i`."""
        if self.classes and self.linear:
            return linked(self.linear.link, scores_at(self.linear, nodes, rows))
        return self.require_shares().take(nodes, axis=0)

    def winners(self, shares: Floats2) -> Any:
        """The position of the label for each row of probabilities."""
        return vote(shares, self.costs)

    def _answered(self, lines: Lines, scores: Floats2) -> Array:
        answers = linked(lines.link, scores)
        if not self.classes:
            return answers
        return take(natural(self.classes, labels=True), self.winners(answers))

    def predicted(self, ends: Ends) -> Array:
        """What rows are given where they end."""
        if self.linear:
            return self._answered(self.linear, scores_of(self.linear, ends))
        if self.models:
            return self._modelled(ends)
        if self.numbers is not None:
            return ends.mean(self.values)

        def blended(rows: Ints) -> Array:
            if self.curves is not None:
                return self.curves.medians(ends.table.take(ends.index[rows]), 1)
            if self.shares is None:
                return self.values.take(ends.largest(rows, self.flat.preorder))
            winners = self.winners(ends.averaged(rows, self.shares))
            return take(self.values[len(self.flat) :], winners)

        return ends.given(self.values, blended)

    def _modelled(self, ends: Ends) -> Array:
        """The predictions of a tree in which some of the values are models."""
        flat, (rows, nodes, shares) = self.flat, ends.landings()
        if not len(rows):
            return np.empty(0)
        given = self.answers(nodes, ends.table.rows.take(ends.index[rows]))
        if given.dtype.kind == "f" and not self.classes:
            result = np.zeros((len(ends.index), *given.shape[1:]))
            np.add.at(result, rows, (given.T * shares).T)
            return result
        chosen = ends.given(np.arange(len(flat)), lambda rows: ends.largest(rows, flat.preorder))
        kept = (nodes == chosen[rows]).nonzero()[0]
        return take(given, kept[rows[kept].argsort()])

    def landings(self, rows: Rows, threads: int = 1) -> Landings:
        """Where rows land: positions in `rows`, nodes, and shares, which add up to 1 for a row."""
        return self.ends(rows.table, np.ascontiguousarray(rows.index), threads).landings()

    def answers(self, nodes: Array, rows: Rows) -> Array:
        """What the node `nodes[i]` predicts for row `i`: its value, or its model's result."""
        if self.linear:
            return self._answered(self.linear, scores_at(self.linear, nodes, rows))
        if not self.models or not len(nodes):
            return self.values.take(nodes, axis=0)
        places, parts = [], []
        for node, entries in groups(nodes):
            places.append(entries)
            if node in self.models:
                parts.append(_predicted(self.models[node], rows.take(entries)))
            else:
                value = natural([self.value(node)], labels=bool(self.classes))
                parts.append(value.repeat(len(entries), axis=0))
        if len(shapes := {part.shape[1:] for part in parts}) > 1:
            raise PartError(f"the nodes' predictions for one row differ in shape: {sorted(shapes)}")
        return np.concatenate(parts).take(np.concatenate(places).argsort(), axis=0)


def reading_layout(layout: Layout, needed: Sequence[Name]) -> Layout:
    """The layout in which any other column that a model reads is a number."""
    others = tuple(Feature(name) for name in needed if name not in layout.by_name)
    return evolve(layout, features=layout.features + others) if others else layout


def _is_model(value: Any) -> bool:
    predicts = isinstance(value, Model) and callable(getattr(type(value), "predict", None))
    return predicts or type(value) is Linear


def _predicted(model: Model, rows: Rows) -> Array:
    try:
        result = np.asarray(model.predict(rows))
    except Exception as error:
        raise PartError(f"{model!r} raised {error!r} when asked to predict {rows!r}") from error
    if result.shape[:1] != (rows.size,):
        raise PartError(f"{model!r} must predict once for each of {rows!r}, but gave {result!r}")
    return result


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
    return objects(values, len(values))
