"""What the rows at each node are like: those of any table, or those that a tree was grown on."""

from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Array, Floats, Floats2
from treelib_fp.inference.evaluation import columns_of, exposure_of, exposures
from treelib_fp.inference.landings import Landings
from treelib_fp.inference.predictor import predictor_of
from treelib_fp.kernels import thread_count
from treelib_fp.table.read import read_input, read_labelled
from treelib_fp.table.table import Table
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.stacks import unstacked


@frozen(eq=False)
class Measured:
    """Rows that have gone down a tree. Its figures are arrays by flat node id.

    Those of a node count every row, or share of a row, that passes `through` it, or else only
    those that end there. A mean of no rows is NaN. The target is per unit of `exposure`, if any.
    """

    flat: FlatTree
    table: Table
    landings: Landings
    exposure: Floats | None = None
    through: bool = True

    @property
    def ended(self) -> "Measured":
        """The figures of the rows that end at each node."""
        return evolve(self, through=False)

    def total(self, amounts: Array) -> Floats:
        """For each node, the sum of an amount that each row has."""
        rows, nodes, shares = self.landings
        return self._gathered(np.bincount(nodes, shares * amounts[rows], len(self.flat)))

    def _gathered(self, ended: Array) -> Array:
        return self.flat.summed_up(ended) if self.through else ended

    @property
    def weights(self) -> Floats:
        """What the rows weigh."""
        return self.total(self.table.weights)

    @property
    def observations(self) -> Floats:
        """How many observations they are, or NaN where their weights leave that open."""
        counts = self.table.counts
        return np.full(len(self.flat), np.nan) if counts is None else self.total(counts)

    @property
    def tallies(self) -> Floats2:
        """The weight of each class of `table.classes`, which begin with the tree's."""
        (rows, nodes, shares), width = self.landings, len(self.table.classes)
        cells = nodes.astype(np.int64) * width + self.table.rows.target[rows]
        sums = np.bincount(cells, shares * self.table.weights[rows], len(self.flat) * width)
        return self._gathered(sums.reshape(-1, width))

    @property
    def means(self) -> Floats:
        """The mean of a numeric target."""
        weights = self.table.weights
        base = weights if self.exposure is None else weights * self.exposure
        return ratio(self.total(weights * self._amounts()), self.total(base))

    @property
    def variances(self) -> Floats:
        """The mean square of a numeric target about its mean, whatever the exposure."""
        (rows, nodes, shares), flat, ended = self.landings, self.flat, self.ended
        means = np.nan_to_num(evolve(ended, exposure=None).means)
        squares = shares * self.table.weights[rows] * (self._amounts()[rows] - means[nodes]) ** 2
        sums, weights = np.bincount(nodes, squares, len(flat)), self.weights
        if self.through:  # squares are taken about the nearest mean, so that none cancel
            wholes = np.nan_to_num(evolve(self, exposure=None).means)
            steps = (weights * (wholes - wholes[flat.parents]) ** 2)[1:]
            between = np.bincount(flat.parents[1:], steps, len(flat))
            sums = sums + between + ended.weights * (means - wholes) ** 2
        return ratio(self._gathered(sums), weights)

    def _amounts(self) -> Floats:
        if (target := self.table.rows.target).size != len(target):
            raise TypeError(
                f"nodes are measured on one target, not {target.shape[1]}: name one column, "
                "or leave the target out"
            )
        return target.ravel()


def ratio(above: Array, below: Array | float) -> Floats:
    """A quotient, which is NaN where there is nothing to divide by."""
    quotient: Floats = above / np.where(below == 0, np.nan, below)
    return quotient


def measured(
    tree: Tree,
    data: object,
    target: object = None,
    *,
    weights: object = None,
    counts: bool | None = None,
    threads: int | None = None,
) -> Measured:
    """Send rows down a tree. The other arguments are given as they are to `grow`.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> measured(tl.grow(days, "play", tl.id3(max_depth=1)), days[:4], "play").tallies.tolist()
    [[2.0, 2.0], [0.0, 1.0], [0.0, 1.0], [2.0, 0.0]]
    """
    predictor, layout, exposure = predictor_of(tree), tree.layout, None
    if target is None:
        table = read_input(data, layout, predictor.tested, weights=weights, counts=counts)
    else:
        names = exposure_of(tree)
        table = read_labelled(
            *(data, target, layout, tree.classes),
            needed=predictor.tested,
            declared=columns_of(tree),
            weights=weights,
            counts=counts,
            new_classes=True,
        )
        exposure = exposures(table, *names) if names else None
    landings = predictor.ends(table, threads=thread_count(threads)).landings()
    return Measured(tree.flat, table, landings, exposure)


class Trained(NamedTuple):
    """The training rows that passed through each node, as they were seen.

    `means` has a column for each class with its share, or one for the target. That is NaN unless
    the tally holds a mean or a rate. `bases` is what the means are taken over.
    """

    weights: Floats
    means: Floats2
    bases: Floats


def trained(tree: Tree) -> Trained:
    """What a tree's tallies say of its rows, by their own weights and not their classes'."""
    flat, factors = tree.flat, tree.class_factors
    if tree.classes:
        seen = flat.class_weights(len(tree.classes)) / np.array(factors or 1.0)
        totals = seen.sum(axis=1)
        return Trained(totals if factors else flat.weights, ratio(seen, totals[:, None]), totals)
    fields = {} if not isinstance(flat.tallies, tuple) else _fields(flat.tallies)
    if {"events", "exposure"} <= fields.keys():
        rates = ratio(fields["events"], fields["exposure"])
        return Trained(flat.weights, rates[:, None], fields["exposure"])
    means = fields.get("mean", np.full(len(flat), np.nan))
    return Trained(flat.weights, means[:, None], flat.weights)


def _fields(tallies: tuple[object, ...]) -> dict[str, Floats]:
    """The fields of a stack of named tuples that have one number for each node."""
    pairs = zip(getattr(type(tallies), "_fields", ()), tallies, strict=False)
    arrays = {name: np.array(unstacked(each)) for name, each in pairs}
    return {name: x for name, x in arrays.items() if x.ndim == 1 and x.dtype.kind in "fi"}
