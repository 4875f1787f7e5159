"""Subtree raising: a branch may give way to its heaviest child, which then takes all its rows."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from attrs import define, evolve

from treelib_fp.arrays import Floats, Ints, sizes_of
from treelib_fp.protocols.statistic import Totals
from treelib_fp.pruning.distribution import NEW, Distribution, Tier
from treelib_fp.pruning.refitting import Reached
from treelib_fp.pruning.training import Training
from treelib_fp.pruning.weakest import kept
from treelib_fp.tree.flat import in_order
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import at_least

_Task: TypeAlias = Callable[[], list["_Task"]]
"""A step of a recursion. It returns those that follow it, last first, so depth is no limit."""


def pruned_with_raising(
    tree: Tree,
    training: Training,
    errors: Floats,
    expected: Callable[[Totals], Floats],
    doubt: float,
) -> Tree:
    """From the leaves up, each branch as a leaf, its heaviest child or itself: what errs least.

    Its nodes would make the `errors` as leaves, and other rows what is `expected` of their totals.
    A simpler form is forgiven `doubt` errors.
    """
    flat, (rows, bounds) = training.flat(tree), training.joined([training.site])
    way = Distribution.of(flat, rows.table, fresh=False)
    trial, errors = evolve(way, fresh=np.ones_like(way.fresh)), np.append(errors, 0)
    first = way.top(np.zeros(1, np.int64), rows, bounds)
    todo = _Raising(training, expected, doubt, way, trial, errors, errors.copy()).down(first)
    while todo:
        todo += todo.pop()()
    if not way.fresh[:NEW].any():
        return kept(tree, way.children[:NEW] > 0)
    order, _ = in_order(way.eldest, flat.children[way.sources])
    shares: Any = {"missing": flat.missing[order], "unseen": flat.unseen[order]}
    raised, splits = evolve(flat.take(way.sources[order]), **shares), way.children[order] > 0
    fresh = way.fresh[order][raised.reached(splits)]
    found = training.refitted(training.tree(raised.pruned(splits)), fresh=fresh)
    return evolve(tree, root=found.flat)


@define(eq=False)
class _Raising:
    """Rows go down the `way` a tier at a time, and its branches are judged on their return.

    Each node has its errors `as_leaf` and, once it is judged, at `best`. A raised subtree is pruned
    again, except for the parts that gained no rows. In the `trial`, every node is fresh.
    """

    training: Training
    expected: Callable[[Totals], Floats]
    doubt: float
    way: Distribution
    trial: Distribution
    as_leaf: Floats
    best: Floats

    def down(self, tier: Tier) -> list[_Task]:
        return [partial(self._divide, tier, run) for run in self.way.runs(tier)]

    def _divide(self, tier: Tier, which: Ints) -> list[_Task]:
        way, below = self.way, self.way.below(tier, which)
        errors = self.as_leaf[below.nodes]
        if way.fresh[below.parents[0]]:
            errors, is_changed = self._as_leaves([below])[1], ~below.stays & (below.nodes != NEW)
            nodes = below.nodes[is_changed]
            self.as_leaf[nodes] = self.best[nodes] = errors[is_changed]
            way.weights[nodes], way.fresh[nodes] = below.weights[is_changed], True
        children = below.nodes, below.families, below.weights, errors
        return [partial(self._judge, tier, which, *children), *self.down(below)]

    def _judge(
        self, tier: Tier, which: Ints, children: Ints, bounds: Ints, weights: Floats, errors: Floats
    ) -> list[_Task]:
        """Settle some branches, whose children are pruned."""
        way, nodes, starts = self.way, tier.nodes[which], bounds[:-1]
        as_tree = np.add.reduceat(np.where(children == NEW, errors, self.best[children]), starts)
        most = np.maximum.reduceat(weights, starts).repeat(sizes_of(bounds))
        is_heaviest = at_least(weights, most)
        rivals = children[np.maximum.reduceat(np.arange(len(children)) * is_heaviest, starts)]
        as_rival = self._as_rivals(tier, which, rivals)
        is_leaf = self.as_leaf[nodes] <= np.minimum(as_tree, as_rival) + self.doubt
        self.best[nodes] = np.where(is_leaf, self.as_leaf[nodes], as_tree)
        way.children[nodes[is_leaf]] = 0
        if not len(won := (~is_leaf & (as_rival <= as_tree + self.doubt)).nonzero()[0]):
            return []
        way.fresh[nodes[won]] = True
        for array in way.sources, way.eldest, way.children:
            array[nodes[won]] = array[rivals[won]]
        return self.down(Tier.first(tier.nodes, tier.rows, tier.bounds, which[won], covered=True))

    def _as_rivals(self, tier: Tier, which: Ints, rivals: Ints) -> Floats:
        """The errors of some subtrees with all their parents' rows. A leaf is no rival."""
        is_tried, nodes = self.way.children[rivals] > 0, tier.nodes.copy()
        if not is_tried.any():
            return np.full(len(which), np.inf)
        nodes[which] = rivals
        first = Tier.first(nodes, tier.rows, tier.bounds, which[is_tried], covered=True)
        reached, errors = self._as_leaves(self.trial.descent(first))
        errors *= self.way.children[reached.nodes] == 0
        errors = np.where(reached.stays, self.best[reached.nodes], errors)
        return np.where(is_tried, np.bincount(reached.roots, errors, len(nodes))[which], np.inf)

    def _as_leaves(self, tiers: Iterable[Tier]) -> tuple[Reached, Floats]:
        errors = np.zeros(len((reached := Reached.of(self.training, tiers)).nodes))
        errors[reached.has_rows] = self.expected(reached.totals)
        return reached, errors
