"""A forest made ready to predict: the mean of its trees' probabilities or numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from attrs import frozen
from toolz import concat, unique

from treelib_fp.arrays import Array, Floats2, Index, Ints, in_windows, take
from treelib_fp.errors import PartError
from treelib_fp.inference.curves import Curves, ratios_of, root_curve
from treelib_fp.inference.landings import Ends, Routing
from treelib_fp.inference.predictor import Predictor, natural, predictor_of, reading_layout
from treelib_fp.inference.router import arrangement_of
from treelib_fp.kernels import expect, in_threads
from treelib_fp.table.table import Table
from treelib_fp.tree.checks import trees_of
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.linear import lines_of
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Name, vote

_BLOCK, _CELLS = 2**15, 2**23
"""The most rows, and cells, that a thread takes through all the trees at a time."""

_JOINED = 2**16
"""About how many nodes are joined, so that their arrays stay in the cache."""

_FEW = 1_000
"""Fewer rows than this do not repay a thread."""


def ready(model: Tree | Forest) -> Predictor | Ensemble:
    """What predicts for a tree or a forest, which keeps it for the next call."""
    return model.derived(Ensemble.of) if isinstance(model, Forest) else predictor_of(model)


def joinable(trees: Iterable[Tree]) -> Iterator[list[Tree]]:
    """Trees in runs that can answer as one.

    Those that hold models or curves stay alone. So do those that may share rows out below a split
    of the user's, since the room for that grows with the nodes.
    """

    def form(tree: Tree) -> Any:
        flat = tree.flat
        figures = flat.tallies, None if tree.classes else flat.values
        if lines_of(tree) or any(getattr(x, "dtype", float) == np.dtype(object) for x in figures):
            return object()
        has_objects = flat.splits.others.strides != (0,)
        return object() if has_objects and _shares_out(flat) else flat.form

    for run in (list(group) for _, group in groupby(trees, form)):
        sizes = np.array([len(tree.flat) for tree in run])
        yield from map(run.__getitem__, in_windows(sizes, _JOINED))


def answers_of(trees: Tree, table: Table, index: Index, roots: Ints) -> Floats2:
    """What a forest would average of some joined trees, for rows that each start at a root.

    That is a column for each class, for each target, or of hazard ratios. The trees keep nothing.
    """
    routing = Routing.of(trees.flat, trees.layout, roots=roots)
    voter = _Voter(routing, _values(Predictor.of(trees)))
    return voter.answers(routing.ends(table, index)).reshape(len(index), -1)


@frozen(eq=False)
class _Voter:
    """As little of a tree as its vote needs: the way down, and the `values` of its exits.

    Only a tree whose values are models keeps its whole predictor in their place.
    """

    routing: Routing
    values: Array | Predictor

    @staticmethod
    def of(tree: Tree) -> _Voter:
        predictor, flat = Predictor.of(tree), tree.flat
        if isinstance(values := _values(predictor), Predictor) or _shares_out(flat):
            return _Voter(predictor.routing, values)
        ends = (flat.children == 0) | np.logical_or(*flat.stops())
        exits, values = _distinct(values, ends.nonzero()[0], len(tree.classes))
        return _Voter(Routing.of(flat, tree.layout, exits), values)

    def answers(self, ends: Ends) -> Array:
        if not isinstance(values := self.values, Predictor):
            return ends.mean(values)
        return values.chances(ends) if values.classes else _numbers(values.predicted(ends))


def _shares_out(flat: FlatTree) -> bool:
    return any((x != (x > 0)).any() for x in (flat.missing, flat.unseen))


def _values(predictor: Predictor) -> Array | Predictor:
    if predictor.classes and not predictor.linear:
        return predictor.require_shares()
    if root_curve(predictor.flat) is not None:
        return ratios_of(predictor.flat)[0]
    return predictor if predictor.models else _numbers(predictor.values)


def _numbers(answers: Array) -> Array:
    if answers.dtype.kind not in "fi":
        stray = next((x for x in answers.flat if type(x) is not float), answers.item(0))
        raise TypeError(
            f"a forest averages probabilities or numbers, but a tree answers {stray!r}. "
            "Predict with each of forest.trees, and combine their answers yourself"
        )
    return answers.astype(float, copy=False)


def _distinct(values: Array, ends: Ints, classes: int) -> tuple[Index, Array]:
    """An exit for each node where rows end, and each exit's value. Pure nodes share theirs."""
    exits, kept = np.zeros(len(values), np.int32), values.take(ends, axis=0)
    if 0 < classes <= len(ends):
        top = kept.argmax(axis=1)
        pure = (kept[np.arange(len(ends)), top] == 1) & (np.count_nonzero(kept, axis=1) == 1)
        exits[ends[pure]] = top[pure]
        ends, kept = ends[~pure], np.concatenate([np.eye(classes), kept[~pure]])
    exits[ends] = np.arange(len(kept) - len(ends), len(kept))
    return exits, kept


@frozen(eq=False)
class Ensemble:
    """For a forest, the part of a `Predictor` that does not speak of nodes."""

    voters: Sequence[_Voter]
    classes: tuple[Any, ...]
    costs: tuple[tuple[float, ...], ...] | None
    tested: tuple[Name, ...]
    needed: tuple[Name, ...]
    reading: Layout
    models: bool
    exact_ties: bool
    curves: Curves | None

    @staticmethod
    def of(forest: Forest) -> Ensemble:
        voters = list(map(_Voter.of, trees_of(forest)))
        read = set(concat(each.routing.router.tested for each in voters))
        tested = tuple(name for name in forest.features if name in read)
        models = [each.values.needed for each in voters if isinstance(each.values, Predictor)]
        needed = tuple(unique(concat([tested, *models])))
        reading = reading_layout(forest.layout, needed)
        curves = None
        if root_curve(next(trees_of(forest)).flat) is not None:
            curves = Curves.of((tree.flat for tree in trees_of(forest)), forest.layout)
        rest = reading, bool(models), forest.exact_ties, curves
        return Ensemble(voters, forest.classes, forest.costs, tested, needed, *rest)

    def predict(self, table: Table, threads: int) -> Array:
        """Each row's number, or the label that its mean probabilities call for."""
        if self.curves is not None:
            return self.curves.medians(table, threads)
        mean = self.mean(table, threads)
        if not self.classes:
            return mean
        return take(natural(self.classes, labels=True), self.winners(mean))

    def winners(self, shares: Floats2) -> Any:
        """The position of the label for each row of probabilities."""
        exact = self.exact_ties and self.costs is None
        return shares.argmax(axis=1) if exact else vote(shares, self.costs)

    def probabilities(self, table: Table, threads: int) -> Floats2:
        """Each row's class probabilities."""
        return self.mean(table, threads)

    def require_probabilities(self) -> None:
        """Refuse a forest that has no class probabilities."""
        if not self.classes:
            raise TypeError("this forest has no class probabilities. Use predict or predict_one.")

    def mean(self, table: Table, threads: int) -> Array:
        """The mean of the trees' answers, which are added in their order whatever the threads."""

        def block(rows: slice) -> Array:
            matrix = np.asfortranarray(table.matrix[rows])
            part = Table(matrix, table.fields, table.layout, table.weights[rows])
            index = np.arange(len(matrix), dtype=np.int32)
            answers = (
                x.answers(x.routing.ends_of_block(part, index, arrangement)) for x in self.voters
            )
            total = next(answers)
            for each in answers:
                if each.shape != total.shape and len(index):
                    shapes = f"{total.shape[1:]} and {each.shape[1:]}"
                    raise PartError(f"the trees' predictions for one row differ in shape: {shapes}")
                total += each.reshape(total.shape)
            return total / len(self.voters)

        arrangement = arrangement_of(table, self.reading)
        expect(len(table) * len(self.voters) * 10)
        if self.models or any(each.routing.router.calls_back for each in self.voters):
            threads = 1  # users' code stays in its thread
        threads = max(min(threads, len(table) // _FEW), 1)
        needed = max(len(table) // _BLOCK, table.matrix.size // _CELLS)
        blocks = threads * (needed // threads + 1)
        cuts = [
            slice(len(table) * i // blocks, len(table) * (i + 1) // blocks) for i in range(blocks)
        ]
        return np.concatenate(in_threads(block, cuts, threads))
