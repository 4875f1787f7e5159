"""Sending the rows of many nodes to their children."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Floats,
    Index,
    Ints,
    OutFloats,
    OutIndex,
    OutInts,
    bounds_of,
    read_only,
    take,
)
from treelib_fp.engine.sums import ENTRY
from treelib_fp.errors import DataError
from treelib_fp.inference.router import route
from treelib_fp.kernels import kernel
from treelib_fp.table.table import Rows
from treelib_fp.tree.splits import Division, Fallback

MOST_COPIES = 2**28
"""The most rows and fractions of rows that the children of one batch of nodes may hold."""


class Divided(NamedTuple):
    """Rows grouped by child. `source` has the position of each among the rows that were divided."""

    rows: Rows
    bounds: Ints
    source: Index


def divided(
    rows: Rows, bounds: Ints, divisions: Sequence[Division | None], threads: int = 1
) -> Divided:
    """The children of each group of rows, end to end. A group without a division has none."""
    splits = [each and each.split for each in divisions]
    fallbacks = [each.fallback if each else _NOWHERE for each in divisions]
    child = route(rows.table, rows.index, bounds, splits, fallbacks, threads=threads)
    offsets = bounds_of(np.array([each.children if each else 0 for each in divisions]))
    distinct = {id(fallback): fallback for fallback in fallbacks}
    kinds = dict(zip(distinct, range(len(distinct)), strict=True))
    kind = np.array([kinds[id(fallback)] for fallback in fallbacks], np.int64)
    ways, targets, shares = _ways(distinct.values())
    plan = np.ascontiguousarray(rows.index), child, bounds, offsets, kind, ways, targets, shares
    sizes = np.zeros(offsets[-1], np.int64)
    nothing = np.empty(0, np.int32)
    _deal(*plan, sizes, nothing, nothing, np.empty(0))
    new_bounds = bounds_of(sizes)
    if new_bounds[-1] > max(MOST_COPIES, rows.size):
        raise DataError(
            f"sharing out the rows with missing values would make {new_bounds[-1]:,} fractions "
            f"of rows, and the limit is {MOST_COPIES:,}. Pass missing=own_branch"
        )
    index, source = np.empty(new_bounds[-1], np.int32), np.empty(new_bounds[-1], np.int32)
    factors = np.ones(len(source) if shares.min(initial=1) < 1 else 0)
    _deal(*plan, new_bounds[:-1].copy(), index, source, factors)
    weights = take(rows.weights, source)
    weights = read_only(weights * factors if len(factors) else weights)
    return Divided(Rows(rows.table, read_only(index), weights), new_bounds, source)


_NOWHERE = Fallback()


def _ways(fallbacks: Iterable[Fallback]) -> tuple[Ints, Ints, Floats]:
    """The bounds, children and shares of each fallback's `missing`, and then its `unseen`."""
    ways, targets, shares = [0], [], []
    for fallback in fallbacks:
        for by_child in fallback.missing, fallback.unseen:
            for target, share in enumerate(by_child or ()):
                if share > 0:
                    targets.append(target)
                    shares.append(share)
            ways.append(len(targets))
    return np.array(ways), np.array(targets, np.int64), np.array(shares, float)


@kernel
def _deal(
    rows: Index,
    child: Index,
    bounds: Ints,
    offsets: Ints,
    kind: Ints,
    ways: Ints,
    targets: Ints,
    shares: Floats,
    cursor: OutInts,
    index: OutIndex,
    source: OutIndex,
    factors: OutFloats,
) -> None:
    """Move each child's cursor past its entries, and write those unless `source` is empty.

    An entry whose child is -1 or -2 goes to the `targets` of way `2 * kind[node]` or the next.
    """
    for node in range(len(bounds) - 1):
        own = cursor[offsets[node] : offsets[node + 1]]
        if not len(own):
            continue
        for entry in range(bounds[node] & ENTRY, bounds[node + 1]):
            to = int(child[entry])
            if to >= 0:
                at = own[to] & ENTRY
                own[to] += 1
                if len(source):
                    index[at], source[at] = rows[entry], entry
                continue
            for way in range(ways[2 * kind[node] - to - 1], ways[2 * kind[node] - to]):
                at = own[targets[way]]
                own[targets[way]] += 1
                if len(source):
                    index[at], source[at] = rows[entry], entry
                if len(factors):
                    factors[at] = shares[way]
