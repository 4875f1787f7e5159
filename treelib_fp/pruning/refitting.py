"""Estimating the nodes of flat trees afresh from other rows."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Bools, Floats, Ints, bounds_of, sizes_of
from treelib_fp.errors import PartError
from treelib_fp.protocols.statistic import Totals
from treelib_fp.pruning.distribution import NEW, Distribution, Tier
from treelib_fp.table.table import Rows
from treelib_fp.tree.flat import FlatTree, in_order
from treelib_fp.tree.stacks import Stack, mapped, mixed, objects, taken
from treelib_fp.tree.values import MARGIN, Moments

if TYPE_CHECKING:
    from treelib_fp.pruning.training import Training

_FIGURES = "values", "weights", "impurities", "tallies", "risks", "probabilities", "observations"


class Reached(NamedTuple):
    """The nodes of some tiers end to end, without their rows. Those that had any have `totals`."""

    nodes: Ints
    parents: Ints
    roots: Ints
    stays: Bools
    missing: Floats
    unseen: Floats
    has_rows: Bools
    observations: Floats
    totals: Totals

    @classmethod
    def of(cls, training: "Training", tiers: Iterable[Tier]) -> "Reached":
        found, totals, counts = [], [], []
        for tier in tiers:
            has_rows, above = sizes_of(tier.bounds) > 0, (tier.parents, tier.roots)
            found.append((tier.nodes, *above, tier.stays, *tier.ways[:2], has_rows))
            if tier.rows.size:
                bounds = tier.bounds if has_rows.all() else np.unique(tier.bounds)
                totals.append(training.totals(tier.rows, bounds))
                counts.append(tier.rows.observations(bounds, totals[-1].weight))
        arrays = map(np.concatenate, [*zip(*found, strict=True), counts])
        return cls._make([*arrays, Totals.joined(totals)])


def refitted(
    training: "Training",
    trees: Sequence[FlatTree],
    rows: Rows,
    bounds: Ints,
    keep_risks: bool = False,
    fresh: Bools | None = None,
) -> list[FlatTree]:
    """Each tree with the figures that its group of rows gives it. See `Training.refitted`."""
    flat, roots = FlatTree.joined(trees), bounds_of(np.array([*map(len, trees)]))[:-1]
    way = Distribution.of(flat, rows.table, fresh is None or fresh)
    first = way.top(roots, rows, bounds)
    reached = Reached.of(training, chain([first], way.descent(first)))
    nodes, positions = reached.nodes, np.zeros(len(flat) + 1, np.int64)
    positions[nodes] = every = np.arange(len(nodes))
    parents, below = positions[reached.parents], every[len(roots) :][::-1]
    eldest, children = 0 * every, np.bincount(parents[below], minlength=len(nodes))
    eldest[parents[below]] = below  # backwards, so that the first is written last
    shares: Any = {"missing": reached.missing, "unseen": reached.unseen}
    old = _widened(evolve(flat.take(nodes), children=children, **shares), way, positions)
    leaves = _estimated(training, reached, parents, len(roots))
    new = evolve(old, **{name: getattr(leaves, name) for name in _FIGURES})
    risks = np.where(nodes == NEW, 0.0, old.risks)
    new = evolve(new, risks=risks) if keep_risks else _tested(new, old)
    order, ends = in_order(eldest, children, len(roots))
    if fresh is not None:
        new, order = FlatTree.joined([new, old]), order + len(new) * ~way.fresh[nodes[order]]
    return [new.take(order[start:stop]) for start, stop in pairwise(ends.tolist())]


def _widened(flat: FlatTree, way: Distribution, positions: Ints) -> FlatTree:
    """The nodes, which are at these `positions`, with the splits that gained levels."""
    if not way.widened:
        return flat
    splits, surrogates = mapped(np.array, (flat.splits, flat.surrogates))
    for node, (split, family) in way.widened.items():
        at, eldest = positions[node], way.eldest.item(node)
        splits.features[at], splits.others[at] = -1, split
        for own in surrogates.places(at) if surrogates else ():
            led = surrogates.children[own]
            surrogates.children[own] = tuple([family.index(eldest + child) for child in led])
    return evolve(flat, splits=splits, surrogates=surrogates)


def _tested(new: FlatTree, old: FlatTree) -> FlatTree:
    """A p-value says nothing of other rows, so it stays only where the figures do."""
    if old.p_values is None:
        return new
    now, before = ((each.weights, each.impurities) for each in (new, old))
    p_values = np.where(np.isclose(now, before, MARGIN, 0).all(axis=0), old.p_values, np.nan)
    return evolve(new, p_values=None if np.isnan(p_values).all() else p_values)


def _estimated(training: "Training", reached: Reached, parents: Ints, roots: int) -> FlatTree:
    """Nodes as lone leaves. One that has no rows, or no value, answers as its parent does."""
    *_, has_rows, counts, totals = reached
    filled, statistic, failing = has_rows.nonzero()[0], training.config.statistic, []
    try:
        leaves = training.as_leaves(totals, counts)
    except PartError:
        if statistic.classifies:
            raise
        failing = _failing(training, totals, np.arange(roots, len(filled)))
        rest = np.delete(np.arange(len(filled)), failing)
        leaves = training.as_leaves(totals.take(rest), counts[rest])
    if len(leaves) == len(parents):
        return leaves
    answers, sources, empty = has_rows.copy(), np.arange(len(parents)), (~has_rows).nonzero()[0]
    answers[filled[failing]] = False
    while len(waiting := (~answers[sources]).nonzero()[0]):
        sources[waiting] = sources[parents[sources[waiting]]]
    leaves, places = leaves.take(answers.cumsum()[sources] - 1), np.arange(len(parents))
    unanswered = (statistic.stored(statistic.tally(totals.at(i))) for i in failing)
    tallies = [leaves.tallies, _emptied(taken(leaves.tallies, empty))]
    tallies += [mapped(lambda field: np.array([field]), each) for each in unanswered]
    places[np.append(empty, filled[failing])] = len(places) + np.arange(len(empty) + len(failing))
    (weights, observations), stated = np.zeros((2, len(parents))), leaves.probabilities
    weights[filled], observations[filled] = totals.weight, counts
    if statistic.classifies:
        shares = leaves.shares()
        stated = np.where(has_rows[:, None], np.nan if stated is None else stated, shares)
    return evolve(
        leaves,
        weights=weights,
        impurities=np.where(has_rows, leaves.impurities, 0.0),
        tallies=taken(mixed(tallies), places),
        risks=np.where(answers, leaves.risks, leaves.risks * weights / leaves.weights + 0.0),
        probabilities=stated,
        observations=observations,
    )


def _failing(training: "Training", totals: Totals, which: Ints) -> list[int]:
    """Those of some totals for which the parts give no figures."""
    try:
        if len(which):
            training.as_leaves(some := totals.take(which), some.weight)
    except PartError:
        if len(which) == 1:
            return [which.item()]
        return [at for half in np.array_split(which, 2) for at in _failing(training, totals, half)]
    return []


def _emptied(tally: Any) -> Stack:
    """A tally, or a stack of them, with nothing in it."""
    if isinstance(tally, Moments):
        return Moments(_emptied(tally.weight), tally.mean, _emptied(tally.variance))
    if isinstance(tally, tuple):
        return tuple.__new__(type(tally), map(_emptied, tally))
    if isinstance(tally, np.ndarray):
        return objects(map(_emptied, tally)) if tally.dtype.hasobject else np.zeros(tally.shape)
    return 0.0
