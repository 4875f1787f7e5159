"""Giving the nodes of a grown tree what only their rows can tell, and no sums."""

from typing import Any

import numpy as np
from attrs import evolve

from treelib_fp.arrays import bounds_of, read_only
from treelib_fp.inference.curves import answering
from treelib_fp.inference.predictor import Predictor
from treelib_fp.protocols.parts import checked
from treelib_fp.protocols.statistic import Answers, Statistic
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.stacks import Stack, taken


def described(tree: Tree, statistic: Statistic, rows: Rows) -> Tree:
    """The tree of some rows, with the values and tallies of the statistic's `describe`.

    The rows are put in the order of the nodes where they end, so that each node's are one run.
    """
    flat, (which, nodes, shares) = tree.flat, Predictor.of(tree).landings(rows)
    places = flat.preorder[nodes]
    order, ended = places.argsort(), np.bincount(places, minlength=len(flat))
    starts, sizes = bounds_of(ended)[flat.preorder], flat.summed_up(ended[flat.preorder])
    ordered = rows.take(which[order])
    ordered = evolve(ordered, weights=read_only(ordered.weights * shares[order]))

    def figures(*runs: Any) -> tuple[Stack, Stack]:
        values, tallies, _ = Answers(*statistic.describe(*runs)).stacks()
        return taken(values, answering(flat, sizes > 0)), taken(tallies, np.arange(len(flat)))

    values, tallies = checked("statistic", statistic, figures, ordered, starts, starts + sizes)
    return evolve(tree, root=evolve(flat, values=values, tallies=tallies))
