"""Finding the `PurestCut` of many columns."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from treelib_fp.arrays import (
    Floats,
    Floats2,
    Index,
    Ints,
    OutFloats2,
    OutInts,
    Strided,
    Strided2,
    StridedIndex,
)
from treelib_fp.engine.candidates import Block
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.sums import ENTRY, Numbers
from treelib_fp.kernels import kernel
from treelib_fp.protocols.purest import PurestCut
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import MARGIN


def purest_blocks(
    cut: PurestCut,
    numbers: Numbers,
    columns: Columns,
    which: Ints,
    make: Callable[[Ints, Ints], Sequence[Split]],
) -> Iterator[Block]:
    """One block, with a candidate for each of these columns that has any."""
    known = columns.known.take(which, axis=1)
    least = cut.least_of(known[0], columns.level.fit.schema) * np.full(len(which), 1 - MARGIN)
    found, left = np.full(len(which), -1), np.zeros(known.shape)
    begins, ends = columns.begin[which], columns.middle[which]
    _scan(columns.keys, begins, ends, *numbers[:3], known, least, found, left)
    if len(kept := np.flatnonzero(found >= 0)):
        sums = np.stack([left, known - left], axis=1).take(kept, axis=-1)
        yield Block(columns, make, which[kept], found[kept], np.ones_like(kept), sums)


@kernel
def _scan(
    keys: Index,
    begins: Ints,
    ends: Ints,
    weights: Strided,
    slots: StridedIndex,
    amounts: Strided2,
    totals: Floats2,
    least: Floats,
    found: OutInts,
    left: OutFloats2,
) -> None:
    """Write the number of each column's purest cut, and the sums below it.

    Only sides with unlike classes can beat an earlier cut, and they gain at most the weight that
    is passed. So most cuts need no look.
    """
    below = np.empty(len(totals) - 1)
    for column in range(len(begins)):
        for k in range(len(below)):
            below[k] = 0.0
        weight, cut, to_beat, look_from = 0.0, -2, -1.0, least[column]
        for key in keys[begins[column] : ends[column]]:
            cut += key < 0
            if weight >= look_from and key < 0 and cut >= 0:
                if totals[0, column] - weight < least[column]:
                    break
                low, high, unlike = 0.0, 0.0, 0.0
                for k in range(len(below)):
                    above = totals[k + 1, column] - below[k]
                    unlike = max(unlike, low + above, below[k] + high)
                    low, high = max(low, below[k]), max(high, above)
                if low + high > to_beat:
                    to_beat, found[column] = (low + high) * (1 + MARGIN), cut
                    left[0, column] = weight
                    for k in range(len(below)):
                        left[k + 1, column] = below[k]
                look_from = weight + (to_beat - unlike)
            entry = int(key) & ENTRY
            weight += weights[entry]
            for j in range(len(amounts)):
                below[(int(slots[entry]) & ENTRY) + j] += amounts[j, entry]
