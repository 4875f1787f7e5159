"""Entries, and adding up their numbers.

An entry is one weighted row at one node, or one bin of them. Sums have the shape (width, ...): the
weight, and then the statistic's numbers.

A column is one feature at one node. Its entries are listed by *keys*, in the order of their values:
a key is an entry's number, with the sign bit set where a new value begins. A column's *span* says
where its keys are: those from `BEGIN` to `MIDDLE` have `SIZE` distinct values, and those from there
to `END` lack the value.
"""

from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Floats2,
    Index,
    OutFloats2,
    Strided,
    Strided2,
    StridedIndex,
    StridedInts,
    constant,
)
from treelib_fp.kernels import helper, kernel

ENTRY = 2**31 - 1
"""The bits of a key that hold the entry."""

NODE, FEATURE, BEGIN, MIDDLE, END, SIZE = range(6)
"""The fields of a span."""

_BITS = np.array([0.0, 1.0])  # a product with a truth value is compiled to a jump: 4x slower


class Numbers(NamedTuple):
    """Entry `e` adds `weights[e]` to sum 0, and `amounts[j, e]` to sum `1 + slots[e] + j`.

    Either every slot is 0, or the one amount is the weight: the kernels rely on that.
    `counts` says the latter, and that the weights are whole and add up to less than 2**31.
    """

    weights: Strided
    slots: StridedIndex
    amounts: Strided2
    width: int
    counts: bool = False

    @classmethod
    def of(cls, sums: Floats2) -> "Numbers":
        """Sums as entries."""
        return cls(sums[0], constant(0, sums.shape[1], np.int32), sums[1:], len(sums))

    @property
    def one_hot(self) -> bool:
        """Whether each entry adds its weight to one of several sums."""
        return len(self.amounts) < self.width - 1

    def totals(self, keys: Index, begins: StridedInts, ends: StridedInts) -> Floats2:
        """The sums of each range of keys. No keys at all stand for the entries in order."""
        sums = np.zeros((self.width, len(begins)))
        _add_up(keys, begins, ends, self.weights, self.slots, self.amounts, sums)
        return sums


IN_ORDER = np.empty(0, np.int32)
"""The keys that stand for the entries in order."""


def one_per_value(count: int) -> Index:
    """The keys of entries that are each a value of their own."""
    return np.arange(-(2**31), count + 1 - 2**31, dtype=np.int32)


@helper
def unsigned(index: int) -> int:
    """An index that the compiler can see is not negative, so that it skips the wrap-around."""
    return index & (2**62 - 1)


@helper
def urange(start: int, stop: int) -> range:
    """A range of such indices, which is two to four times as quick in a short loop."""
    return range(np.uint64(start), np.uint64(stop))


@helper
def added(
    entry: int, j: int, k: int, dense: bool, weights: Strided, slots: Index, amounts: Strided2
) -> tuple[float, float, float]:
    """What an entry adds to sums 0, `j` and `k`. Three sums stay in registers for a pass."""
    weight = weights[entry]
    if dense:
        return weight, amounts[unsigned(j - 1), entry], amounts[unsigned(k - 1), entry]
    return (
        weight,
        weight * _BITS[int(slots[entry] == j - 1)],
        weight * _BITS[int(slots[entry] == k - 1)],
    )


@kernel
def _add_up(
    keys: Index,
    begins: StridedInts,
    ends: StridedInts,
    weights: Strided,
    slots: StridedIndex,
    amounts: Strided2,
    sums: OutFloats2,
) -> None:
    width, dense, keyed = len(sums), len(amounts) == len(sums) - 1, len(keys) > 0
    for group in range(len(begins)):
        members = urange(begins[group], ends[group])
        if width > 5 and not dense:  # too many classes for a pass to each pair of them
            for i in members:
                entry = (int(keys[i]) if keyed else int(np.int64(i))) & ENTRY
                sums[0, group] += weights[entry]
                sums[1 + (int(slots[entry]) & ENTRY), group] += weights[entry]
            continue
        for j in range(1, width, 2):
            k, weight, a, b = min(j + 1, width - 1), 0.0, 0.0, 0.0
            for i in members:
                entry = (int(keys[i]) if keyed else int(np.int64(i))) & ENTRY
                more = added(entry, j, k, dense, weights, slots, amounts)
                weight, a, b = weight + more[0], a + more[1], b + more[2]
            sums[0, group], sums[j, group], sums[k, group] = weight, a, b
