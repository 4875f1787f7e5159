"""The loss of held-out rows under every subtree of a pruning path, from one trip down the tree."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Floats, Floats2, Ints, read_only
from treelib_fp.inference.answers import Answers
from treelib_fp.inference.batch import predictions
from treelib_fp.inference.descent import Ends, Landings, descent
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.pruning.losses import Loss
from treelib_fp.pruning.weakest import over_steps, spans
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Tree

_BATCH = 2**16
"""About how many fractions of rows, times classes, are followed up the tree at a time."""


class Spells(NamedTuple):
    """The share `shares[i]` of row `rows[i]` gets `answers[i]` for some steps of the path.

    They are those of `range(starts[i], stops[i])`.
    """

    rows: Ints
    shares: Floats
    answers: Array
    starts: Ints
    stops: Ints


def _losses(loss: Loss, answers: Array, rows: Rows) -> Floats:
    """Call a loss. What it raises, or a result that is no number a row, is a `PartError`."""
    losses = checked(
        "loss", loss, lambda *args: np.asarray(loss(*args), float), read_only(answers), rows
    )
    if losses.shape != (rows.size,) or not np.isfinite(losses).all():
        raise fault("loss", loss, f"returned {losses!r}, not a finite number a row", answers, rows)
    return losses


def held_out(
    tree: Tree, alphas: Floats, steps: Floats, rows: Rows, loss: Loss, unit: float
) -> Floats2:
    """The weighted sums of the rows' losses and of their squares, at each step of pruning.

    Losses are counted in a `unit` of their usual size, so that a float can hold the squares.
    """
    starts, stops = spans(tree.flat, alphas, steps)
    above = _next_above(tree.flat.parents, starts < stops)
    answers, ends = _sent_down(tree, rows)
    sums = np.zeros((2, len(steps)))
    for landings in _batches(tree, ends, max(len(tree.classes), 1)):
        which, nodes, shares = _climbed(landings, above)
        since = starts[nodes]
        since[: len(landings.nodes)] = 0  # a row that stops at a branch does so in every subtree
        spells = Spells(which, shares, _given(answers, ends, which, nodes), since, stops[nodes])
        if len(ends.shared) and spells.answers.dtype == float:
            spells = _blended(spells)
        taken = rows.take(spells.rows)
        losses, weights = _losses(loss, spells.answers, taken) / unit, taken.weights * spells.shares
        for total, amounts in zip(sums, (weights * losses, weights * losses**2), strict=True):
            total += over_steps(spells.starts, spells.stops, amounts, len(steps))
    return sums


def measured_risks(tree: Tree, rows: Rows, loss: Loss) -> Floats2:
    """Each node's total loss as a leaf on the rows that reach it, and on those that end there."""
    answers, ends = _sent_down(tree, rows)
    risks = np.zeros((2, len(tree.flat)))
    for landings in _batches(tree, ends, max(len(tree.classes), 1)):
        which, nodes, shares = _climbed(landings, tree.flat.parents)
        taken = rows.take(which)
        losses = taken.weights * shares * _losses(loss, _given(answers, ends, which, nodes), taken)
        for total, count in zip(risks, (len(nodes), len(landings.nodes)), strict=True):
            total += np.bincount(nodes[:count], losses[:count], len(total))
    return risks


def _preorder(tree):
    bounds, stack, found = tree.flat.bounds.tolist(), [0], []
    while stack:
        found.append(stack.pop())
        stack += range(bounds[found[-1] + 1] - 1, bounds[found[-1]] - 1, -1)
    return np.array(found)


def _sent_down(tree: Tree, rows: Rows) -> tuple[Answers, Ends]:
    """A tree's answers and where the rows end. The tree keeps neither, as it is used once."""
    answers = Answers(tree, descent(tree.root, tree.layout))
    return answers, answers.descent.of(rows.table, np.ascontiguousarray(rows.index))


def _batches(tree: Tree, ends: Ends, width: int) -> Iterator[Landings]:
    """Where the rows end, in batches that keep each row's fractions together."""
    landings = ends.landings()
    landings = landings._replace(nodes=_preorder(tree)[landings.nodes])
    order = landings.rows.argsort(kind="stable")
    rows = landings.rows[order]
    firsts = np.unique(rows.searchsorted(rows[:: max(_BATCH // width, 1)]))
    for start, stop in pairwise([*firsts.tolist(), len(rows)]):
        yield Landings._make(column[order[start:stop]] for column in landings)


def _next_above(parents: Ints, counts: Array) -> Ints:
    """Each node's nearest ancestor among those that count, or -1, by pointer doubling."""
    above = parents.copy()
    while len(astray := np.flatnonzero((above >= 0) & ~counts[above])):
        above[astray] = above[above[astray]]
    return above


def _climbed(landings: Landings, above: Ints) -> Landings:
    """The landings, followed by the same fractions at each of the nodes above."""
    storeys = [landings]
    while len(going := np.flatnonzero((nodes := above[storeys[-1].nodes]) >= 0)):
        rows, _, shares = storeys[-1]
        storeys.append(Landings(rows[going], nodes[going].astype(np.int32), shares[going]))
    return Landings._make(map(np.concatenate, zip(*storeys, strict=True)))


def _given(answers: Answers, ends: Ends, rows: Ints, nodes: Array) -> Array:
    """What each of these nodes would answer for its row."""
    nodes = _preorder(answers.tree).argsort()[nodes]
    if answers.tree.classes:
        return answers.require_shares().take(nodes, axis=0)
    return predictions(answers, evolve(ends, index=ends.index[rows], exits=nodes))


def _blended(spells: Spells) -> Spells:
    """Spells of whole rows, in which the answers of a row's fractions are averaged.

    A running sum adds each fraction's part where it starts and takes it out where it stops. The
    parts are rounded to a grid on which that is exact, so a probability of 0 stays 0.
    """
    rows, shares, answers, starts, stops = spells
    grid = 4 * abs(answers).max(axis=0)
    parts = ((answers.T * shares).T + grid) - grid
    span = stops.max() + 1
    moments = np.concatenate([rows * span + stops, rows * span + starts])
    order = moments.argsort(kind="stable")
    moments, blends = moments[order], np.concatenate([-parts, parts])[order].cumsum(axis=0)
    rows, steps = np.divmod(moments, span)
    last = np.flatnonzero((rows[:-1] == rows[1:]) & (steps[:-1] < steps[1:]))
    return Spells(rows[last], np.ones(len(last)), blends[last], steps[last], steps[last + 1])
