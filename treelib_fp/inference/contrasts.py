"""The difference between two arms' means at every node of a tree, with its standard error.

The variance is a sum over independent units, each with its leverage taken into account (Bell and
McCaffrey 2002). Without weights or groups that is Welch's.
"""

from typing import NamedTuple

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Bools, Floats, Floats2, Ints
from treelib_fp.inference.predictor import Predictor
from treelib_fp.table.table import Rows
from treelib_fp.tree.effects import Effect
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import MARGIN

BORROWED = 4
"""The degrees of freedom that the variance within all leaves counts for, where a node's is lower.

A few rows of a rare or skewed outcome often hold none of its large values, and then understate it.
"""


def units_of(rows: Rows) -> tuple[Ints, Floats]:
    """Each row's unit, which is its group or itself, and how many independent ones each stands for.

    The copies of an observation that a bootstrap drew are one.
    """
    if (groups := rows.table.groups) is not None:
        distinct, units = np.unique(groups[rows.index], return_inverse=True)
        return units, np.ones(len(distinct))
    counts = rows.counts
    assert rows.table.counts is not None
    return np.arange(rows.size), np.minimum(counts, rows.table.counts[rows.index])


class Prognosis(NamedTuple):
    """What some `rows` taught of the outcome: its `values` for every row of their table."""

    rows: Rows
    is_treated: Bools
    values: Floats

    def slopes(self, tree: Tree) -> Floats:
        """For each node, the share of it whose removal leaves those rows the least noise."""
        rows, known = self.rows, self.values[self.rows.index]
        which, nodes, arms = _landed(tree, rows, self.is_treated)
        x, y = known[which], (rows.target - rows.target.min())[which]
        weight, *sums = (
            _through(tree.flat, nodes, arms * each) for each in (1, x, y, x * y, x * x)
        )
        mean = sums[0] / np.where(weight, weight, np.inf)
        shared, own = (sums[2] - mean * sums[1]).sum(axis=0), (sums[3] - mean * sums[0]).sum(axis=0)
        slopes: Floats = shared / np.where(own > MARGIN * sums[3].sum(axis=0), own, np.inf)
        return slopes.clip(0, 1)


def with_effects(tree: Tree, rows: Rows, is_treated: Bools, prognosis: Prognosis | None) -> Tree:
    """The tree with the `Effect` that some rows give each node, adjusted by what others taught.

    A node's impurity becomes the risk that the splits below it remove, per unit of its weight.
    """
    flat, (units, copies) = tree.flat, units_of(rows)
    which, nodes, arms = _landed(tree, rows, is_treated)
    outcome, expected, slopes = rows.target[which], np.zeros(len(which)), np.zeros(len(flat))
    if prognosis is not None:
        expected, slopes = prognosis.values[rows.index[which]], prognosis.slopes(tree)
    sums = np.vstack([arms, arms * (outcome - outcome.min()), arms * expected])
    effect, variance, inverse, freedom = _by_node(flat, nodes, units[which], sums, copies, slopes)
    weights, totals = (_through(flat, nodes, each) for each in (arms, arms * outcome))
    known = freedom > 0
    if (pooled := known & (flat.children == 0)).any():
        usual = np.average(variance[pooled] / inverse[pooled], weights=freedom[pooled]) * inverse
        variance[1:] += ((usual - variance).clip(0) * BORROWED / (freedom + BORROWED))[1:]
    source = flat.summed_down(np.arange(len(flat)) * known, np.maximum)
    effect, (treated, control) = effect[source], totals[:, source] / weights[:, source]
    errors = np.where(known, np.sqrt(variance), np.inf)
    tallies = Effect._make([effect, errors, weights[0], treated, weights[1], control, freedom])
    return evolve(tree, root=evolve(flat, values=effect, tallies=tallies, impurities=_gains(flat)))


def _landed(tree: Tree, rows: Rows, is_treated: Bools) -> tuple[Array, Array, Floats2]:
    """Each row, or share of one: its position, its last node, and its weight in each arm."""
    which, nodes, shares = Predictor.of(tree).landings(rows)
    arms = np.array([is_treated, ~is_treated])[:, which]
    return which, nodes, arms * (rows.weights[which] * shares)


def _through(flat: FlatTree, nodes: Array, amounts: Floats2) -> Floats2:
    return flat.summed_up(_added(nodes, amounts, len(flat)).T).T


def _gains(flat: FlatTree) -> Floats:
    below = flat.summed_up(np.where(flat.children, 0.0, flat.risks))
    gains: Floats = (flat.risks - below).clip(0) / np.where(flat.weights, flat.weights, np.inf)
    return gains


def _by_node(
    flat: FlatTree, nodes: Array, units: Ints, landed: Floats2, copies: Floats, slopes: Floats
) -> Floats2:
    """What `_contrasts` gives for every node. Units climb from the nodes where their rows land."""
    width, found = len(copies), np.zeros((4, len(flat)))
    ends = nodes.astype(np.int64) * width + units
    keys, sums = ends[:0], landed[:, :0]
    for level in flat.levels[::-1]:
        here = (nodes >= level.start) & (nodes < level.stop)
        keys, places = np.unique(np.append(keys, ends[here]), return_inverse=True)
        sums = _added(places, np.hstack([sums, landed[:, here]]), len(keys))
        at, unit = np.divmod(keys, width)
        adjusted = np.vstack([sums[:2], sums[2:4] - slopes[at] * sums[4:]])
        found[:, level] = _contrasts(
            at - level.start, adjusted, copies[unit], level.stop - level.start
        )
        keys = flat.parents[at] * width + unit
    return found


def _added(places: Array, amounts: Floats2, size: int) -> Floats2:
    return np.array([np.bincount(places, each, size) for each in amounts], float)


def _contrasts(nodes: Ints, sums: Floats2, copies: Floats, size: int) -> Floats2:
    """From units' weights and weighted outcomes in both arms, four figures for each node.

    Those are the effect, its variance, what that would be if a unit's were 1, and its degrees of
    freedom: 0 unless each arm has two units.
    """
    weights, totals = np.split(_added(nodes, sums, size), 2)
    divisors = np.where(weights, weights, np.inf)
    means, each = totals / divisors, divisors[:, nodes] * copies
    leverage = sums[:2] / each
    pull = (sums[2:] / each - leverage * means[:, nodes]) / np.sqrt((1 - leverage).clip(MARGIN))
    amounts = np.vstack([leverage**2, (pull[0] - pull[1]) ** 2, np.ones(len(nodes))])
    figures = _added(nodes, amounts * copies, size)
    inverses, (variance, count) = figures[:2], figures[2:]
    known = ((inverses > 0) & (inverses < 1 - MARGIN)).all(axis=0)
    inverses = np.where(known, inverses, 0.5)
    freedom = inverses.sum(axis=0) ** 2 / (inverses**3 / (1 - inverses)).sum(axis=0)
    freedom = np.minimum(freedom, count - 1).clip(1) * known
    return np.array([means[0] - means[1], variance, inverses.sum(axis=0), freedom])
