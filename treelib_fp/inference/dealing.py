"""Dealing rows out to the children that they are routed to, whole or in shares."""

from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Floats,
    Index,
    Ints,
    OutFloats,
    OutIndex,
    OutInts,
    Strided,
    constant,
    is_unit,
)
from treelib_fp.errors import DataError
from treelib_fp.inference.router import MISSING
from treelib_fp.kernels import helper, kernel
from treelib_fp.protocols.entries import unsigned, urange
from treelib_fp.table.table import Rows
from treelib_fp.tree.branching import Fallbacks

MOST_COPIES = 2**28
"""The most rows and fractions of rows that the children of one batch of nodes may hold."""


class Routed(NamedTuple):
    """Where entries go: each one's `child` at its node, or `MISSING` or `UNSEEN`.

    The children's entries will have the `bounds`. `fell` counts each branch's entries that take
    the fallback's shares, and `shares` says whether any of those is shared out.
    """

    child: Index
    bounds: Ints
    fell: Ints
    shares: bool

    def take(self, families: Ints, which: slice) -> "Routed":
        """The part that belongs to a run of the branches."""
        bounds = self.bounds[families[which.start] : families[which.stop] + 1]
        return Routed(self.child, bounds - bounds[0], self.fell[which], self.shares)


@helper
def make_room(
    first: int, last: int, lacking: int, strays: int, missing: Floats, unseen: Floats, ends: OutInts
) -> bool:
    """From the entries placed in some siblings to their ends, with room for those that fell.

    Child `c` has its count, and then its end, in `ends[c + 1]`. Says whether any is shared out.
    """
    shares = False
    for to in range(first, last):
        ends[to + 1] += ends[to] + lacking * (missing[to] > 0) + strays * (unseen[to] > 0)
        shares |= (lacking > 0 and 0 < missing[to] < 1) or (strays > 0 and 0 < unseen[to] < 1)
    return shares


def dealt(
    rows: Rows, bounds: Ints, nodes: Ints, families: Ints, ways: Fallbacks, where: Routed
) -> tuple[Rows, Index]:
    """The rows of some nodes' children end to end, and the entry that each is a copy of.

    The children of `nodes[i]` are numbered `families[i]:families[i + 1]`.
    """
    size = where.bounds.item(-1)
    if size > MOST_COPIES and size > rows.size:
        raise DataError(
            f"sharing out the rows with missing values would make {size:,} fractions of rows, and "
            f"the limit is {MOST_COPIES:,}. Pass missing=own_branch"
        )
    index, source = np.empty(size, np.int32), np.empty(size, np.int32)
    is_plain = is_unit(rows.weights) and not where.shares
    weights = np.empty(0 if is_plain else size)
    plan = where.child, bounds, nodes, families, ways.missing, ways.unseen
    _deal(rows.index, rows.weights, *plan, where.fell, where.bounds.copy(), index, source, weights)
    index.flags.writeable = weights.flags.writeable = False
    return Rows(rows.table, index, constant(1.0, size) if is_plain else weights), source


@kernel
def _deal(
    rows: Index,
    weights: Strided,
    child: Index,
    bounds: Ints,
    nodes: Ints,
    families: Ints,
    missing: Floats,
    unseen: Floats,
    fell: Ints,
    cursors: OutInts,
    index: OutIndex,
    source: OutIndex,
    new_weights: OutFloats,
) -> None:
    """Write each entry at the cursor of each child that it goes to."""
    for i, node in enumerate(nodes):
        first, last = families[i], families[i + 1]
        entries = urange(bounds[node], bounds[node + 1])
        if last - first == 2 and not fell[i]:  # with the cursors in registers it is 3x as fast
            left, right = cursors[first], cursors[first + 1]
            for entry in entries:
                side = int(child[entry])
                at = np.uint64(left + (right - left & -side))
                index[at], source[at], left, right = (
                    rows[entry],
                    entry,
                    left + 1 - side,
                    right + side,
                )
                if len(new_weights):
                    new_weights[at] = weights[entry]
            continue
        for entry in entries:
            own = int(child[entry])
            for to in range(first + max(own, 0), last if own < 0 else first + own + 1):
                share = 1.0 if own >= 0 else missing[to] if own == MISSING else unseen[to]
                if share > 0:
                    at = np.uint64(cursors[unsigned(to)])
                    index[at], source[at] = rows[entry], entry
                    cursors[unsigned(to)] += 1
                    if len(new_weights):
                        new_weights[at] = weights[entry] * share
