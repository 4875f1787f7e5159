"""Dividing rows at branches that are grown already, whose shares may follow the rows."""

from collections.abc import Sequence

import numpy as np

from treelib_fp.arrays import (
    Bools,
    Floats,
    Index,
    Ints,
    OutFloats,
    OutInts,
    Strided,
    bounds_of,
    sizes_of,
)
from treelib_fp.inference.dealing import Routed, dealt, make_room
from treelib_fp.inference.router import MISSING, one_step
from treelib_fp.kernels import helper, kernel
from treelib_fp.parts.missing import first_heaviest
from treelib_fp.protocols.entries import unsigned, urange
from treelib_fp.table.table import Rows
from treelib_fp.tree.branching import Fallbacks, FlatSplits
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.nodes import Branch


def divided(
    rows: Rows, bounds: Ints, branches: Sequence[Branch], layout: Layout
) -> tuple[Rows, Ints]:
    """The rows that some branches, just as they are, send to their children, and their bounds."""
    counts, nodes = np.array([len(x.children) for x in branches]), np.arange(len(branches))
    every, families = np.ones(len(branches), bool), bounds_of(counts)
    given = Fallbacks.of([x.fallback for x in branches], counts.tolist(), layout)
    ways = given._replace(learned=every)
    splits = FlatSplits.of([x.split for x in branches], layout)
    step = one_step(rows.table, layout.features, counts, splits, ways.surrogates)
    child = step(nodes, rows.index, sizes_of(bounds))
    rows, where, _ = shared_out(rows, bounds, nodes, families, ways, every, [child])
    return rows, where.bounds


def shared_out(
    rows: Rows,
    bounds: Ints,
    nodes: Ints,
    families: Ints,
    ways: Fallbacks,
    has_surrogates: Bools,
    routes: Sequence[Index],
) -> tuple[Rows, Routed, Floats]:
    """The children's rows and weights, after the shares that were not learned have followed.

    `routes` has each entry's child by its split alone and, last, with the help of surrogates.
    """
    size, entries = len(ways.missing), (routes[0], routes[-1], rows.weights, bounds, nodes)
    weights, ends, fell = np.zeros(size), np.zeros(size + 1, np.int64), np.empty_like(nodes)
    shares = _follow(*entries, families, has_surrogates, *ways[:3], weights, ends, fell)
    where = Routed(routes[-1], ends, fell, shares)
    return dealt(rows, bounds, nodes, families, ways, where)[0], where, weights


@kernel
def _follow(
    unhelped: Index,
    child: Index,
    weights: Strided,
    bounds: Ints,
    nodes: Ints,
    families: Ints,
    has_surrogates: Bools,
    missing: OutFloats,
    unseen: OutFloats,
    learned: Bools,
    loads: OutFloats,
    ends: OutInts,
    fell: OutInts,
) -> bool:
    """Renew the shares, and weigh and count each child's entries. Says if any is shared out.

    As in growth, surrogates count only where they leave no row to the majority way.
    """
    shares, placed = False, np.zeros(len(loads))
    for i, node in enumerate(nodes):
        first, last, entries = families[i], families[i + 1], urange(bounds[node], bounds[node + 1])
        lacking, strays, lacking_weight, stray_weight = 0, 0, 0.0, 0.0
        for entry in entries:
            if child[entry] >= 0:
                loads[unsigned(first + int(child[entry]))] += weights[entry]
                ends[unsigned(first + int(child[entry]) + 1)] += 1
            elif child[entry] == MISSING:
                lacking, lacking_weight = lacking + 1, lacking_weight + weights[entry]
            else:
                strays, stray_weight = strays + 1, stray_weight + weights[entry]
        fell[i] = lacking + strays
        if not learned[i]:
            is_recounted = has_surrogates[i] and fell[i] > 0
            for entry in urange(bounds[node], bounds[node + int(is_recounted)]):
                if unhelped[entry] >= 0:
                    placed[first + int(unhelped[entry])] += weights[entry]
            by = placed if is_recounted else loads
            _renew(by, first, last, has_surrogates[i], missing, unseen)
        for to in range(first, last):
            loads[to] += lacking_weight * missing[to] + stray_weight * unseen[to]
        shares |= make_room(first, last, lacking, strays, missing, unseen, ends)
    return shares


@helper
def _renew(
    placed: Floats, first: int, last: int, is_helped: bool, missing: OutFloats, unseen: OutFloats
) -> None:
    """Proportions follow the weights that are placed, and so does the way behind surrogates.

    Proportions stay where one child has all the weight, or they would pass for a chosen side.
    """
    largest, total, are_same = 0.0, 0.0, True
    for to in range(first, last):
        largest, total = max(largest, missing[to]), total + placed[to]
        are_same &= missing[to] == unseen[to]
    heaviest = first_heaviest(placed, first, last)
    is_spread = 0 < largest < 1 and placed[heaviest] < total
    if is_spread or (largest == 1 and is_helped and total > 0):
        for to in range(first, last):
            missing[to] = placed[to] / total if is_spread else 1.0 * (to == heaviest)
            unseen[to] = missing[to] if are_same else unseen[to]
