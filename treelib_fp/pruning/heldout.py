"""The loss of held-out rows under every subtree of a pruning path, from one trip down the tree."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Bools, Floats, Floats2, Index, Ints, read_only, take
from treelib_fp.inference.curves import expected_events, root_curve
from treelib_fp.inference.landings import Landings
from treelib_fp.inference.predictor import Predictor
from treelib_fp.kernels import kernel
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.pruning.losses import Loss
from treelib_fp.pruning.weakest import over_steps, spans
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Tree

_BATCH = 2**16
"""About how many fractions of rows, times classes, are followed up the tree at a time."""


class Spells(NamedTuple):
    """The share `shares[i]` of row `rows[i]` gets `answers[i]` at steps `starts[i]:stops[i]`."""

    rows: Array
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
    sums = np.zeros((2, len(steps)))
    for ends, (which, nodes, shares), answers in _visits(tree, rows, starts < stops):
        since = starts[nodes]
        since[:ends] = 0  # a row that stops at a branch does so in every subtree
        spells = Spells(which, shares, answers, since, stops[nodes])
        if answers.dtype == float and shares.min() < 1:
            spells = _blended(spells)
        taken = rows.take(spells.rows)
        losses = _losses(loss, spells.answers, taken) / unit
        amounts = taken.weights * spells.shares * losses
        sums[0] += over_steps(spells.starts, spells.stops, amounts, len(steps))
        sums[1] += over_steps(spells.starts, spells.stops, amounts * losses, len(steps))
    return sums


def measured_risks(tree: Tree, rows: Rows, loss: Loss) -> Floats2:
    """Each node's total loss as a leaf on the rows that reach it, and on those that end there."""
    size = len(tree.flat)
    risks = np.zeros((2, size))
    for ends, (which, nodes, shares), answers in _visits(tree, rows, np.ones(size, bool)):
        taken = rows.take(which)
        losses = taken.weights * shares * _losses(loss, answers, taken)
        risks += np.bincount(nodes, losses, size), np.bincount(nodes[:ends], losses[:ends], size)
    return risks


def _visits(tree: Tree, rows: Rows, wanted: Bools) -> Iterator[tuple[int, Landings, Array]]:
    """Batches of so many places where rows end, then the wanted nodes above, and their answers."""
    predictor = Predictor.of(tree)
    expected = None if root_curve(tree.flat) is None else expected_events(tree.flat, rows.target)
    for landings in _batches(predictor.landings(rows), _BATCH // max(len(tree.classes), 1) or 1):
        entries, nodes = _climb(landings.nodes, tree.flat.parents, wanted)
        visits = Landings(landings.rows[entries], nodes, take(landings.shares, entries))
        if tree.classes:
            answers = predictor.chances_at(nodes, rows.take(visits.rows))
        elif expected is not None:
            answers = expected(nodes, visits.rows)
        else:
            answers = predictor.answers(nodes, rows.take(visits.rows))
        yield len(landings.nodes), visits, answers


def _batches(landings: Landings, size: int) -> Iterator[Landings]:
    """Batches of about this size, which keep each row's fractions together."""
    if len(landings.rows) > size:
        order = landings.rows.argsort(kind="stable")
        rows = landings.rows[order]
        firsts = np.unique(rows.searchsorted(rows[::size])).tolist()
        yield from (landings.take(order[a:b]) for a, b in pairwise([*firsts, len(rows)]))
    elif len(landings.rows):
        yield landings


@kernel
def _climb(ends: Index, parents: Ints, wanted: Bools) -> tuple[Ints, Index]:
    """The ends and then their wanted ancestors: each one's position in `ends`, and its node."""
    above, height = np.full(len(parents), -1), np.zeros(len(parents), np.int64)
    for node in range(1, len(parents)):
        parent = parents[node]
        above[node] = parent if wanted[parent] else above[parent]
        height[node] = height[parent] + wanted[parent]
    size = at = len(ends)
    for end in ends:
        size += height[end]
    entries, nodes = np.empty(size, np.int64), np.empty(size, np.int32)
    for entry in range(len(ends)):
        entries[entry], nodes[entry] = entry, ends[entry]
        node = above[ends[entry]]
        while node >= 0:
            entries[at], nodes[at] = entry, node
            at, node = at + 1, above[node]
    return entries, nodes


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
