"""Other rows than a tree's own, sent down it: which get to each node, and what they are like."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Floats, Ints
from treelib_fp.inference.curves import root_curve
from treelib_fp.inference.evaluation import columns_of, exposure_of, exposures
from treelib_fp.inference.landings import Landings
from treelib_fp.inference.predictor import predictor_of
from treelib_fp.kernels import thread_count
from treelib_fp.table.read import read_input, read_labelled
from treelib_fp.table.table import Rows, Table
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.outcomes import require_events
from treelib_fp.tree.values import Description
from treelib_fp.tree.wording import described, describes_itself, root_summary, target_text


@frozen(eq=False)
class Measured:
    """Rows that have gone down a tree. The target is per unit of `exposure`, if there is one.

    `measure` describes some of them as the tree's tallies describe themselves, if they do.
    """

    tree: Tree
    table: Table
    landings: Landings
    exposure: Floats | None
    measure: Callable[[Rows], Description] | None

    def total(self, amounts: Array) -> Array:
        """For each node, the sum of an amount over the rows, or shares of rows, that end there."""
        rows, nodes, shares = self.landings
        return np.bincount(nodes, shares * amounts[rows], len(self.tree.flat))

    def rows(self, at: int, *, below: bool = False) -> Rows:
        """The rows that end at a node, or `below` it too, each with the weight of its share."""
        (landings, ranks, sizes), first = self._in_preorder, self.tree.flat.preorder.item(at)
        run = ranks.searchsorted([first, first + (sizes.item(at) if below else 1)])
        index, _, shares = landings.take(slice(*run))
        return Rows(self.table, index, self.table.weights[index] * shares)

    @cached_property
    def _in_preorder(self) -> tuple[Landings, Ints, Ints]:
        flat = self.tree.flat
        order = (ranks := flat.preorder[self.landings.nodes]).argsort(kind="stable")
        return self.landings.take(order), ranks[order], flat.summed_up(np.ones(len(flat), np.int64))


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
    >>> measured(tl.grow(days, "play", tl.id3(max_depth=1)), days[:4]).rows(3).index.tolist()
    [0, 1]
    """
    predictor, layout, exposure, measure = predictor_of(tree), tree.layout, None, None
    if target is None:
        table = read_input(data, layout, predictor.tested, weights=weights, counts=counts)
    else:
        names, measure = exposure_of(tree), _measure_of(tree)
        table = read_labelled(
            *(data, target, layout, tree.classes),
            needed=predictor.tested,
            declared=columns_of(tree),
            weights=weights,
            counts=counts,
            new_classes=True,
        )
        exposure = exposures(table, *names) if names else None
        if (curve := root_curve(tree.flat)) is not None:
            require_events(table.rows, curve.event_value)
    landings = predictor.ends(table, threads=thread_count(threads)).landings()
    return Measured(tree, table, landings, exposure, measure)


def _measure_of(tree: Tree) -> Callable[[Rows], Description] | None:
    """What describes other rows as a tree's tallies describe its own, if they do."""
    root = root_summary(tree)
    if not describes_itself(root.node.tally):
        return None
    if (measure := root.description.measure) is None:
        raise TypeError(
            f"this tree cannot measure the {target_text(tree) or 'target'} on other rows. Leave "
            "the target out to see its own figures, or first put theirs in the tree as it was "
            "grown, with refit(tree, rows, target, config)"
        )
    return lambda rows: described(measure(rows), tree)
