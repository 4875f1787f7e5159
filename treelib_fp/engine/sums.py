"""Adding up the numbers of entries.

An entry is one weighted row at one node, or one bin of them. Sums have the shape (width, ...): the
weight, and then the statistic's numbers. Entries are listed by keys: an entry's number, with the
sign bit set where a new value of the feature begins.
"""

from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Floats,
    Floats2,
    Index,
    Ints,
    OutFloats,
    OutFloats2,
    OutFloats3,
    OutInts,
    OutInts2,
    Strided,
    Strided2,
    StridedIndex,
    constant,
)
from treelib_fp.kernels import helper, kernel

ENTRY = 2**31 - 1
"""The bits of a key that hold the entry."""


class Numbers(NamedTuple):
    """Entry `e` adds `weights[e]` to sum 0, and `amounts[j, e]` to sum `1 + slots[e] + j`.

    Either every slot is 0, or the one amount is the weight: the kernels rely on that.
    """

    weights: Strided
    slots: StridedIndex
    amounts: Strided2
    width: int

    @property
    def one_hot(self) -> bool:
        """Whether each entry adds its weight to one of several sums."""
        return len(self.amounts) < self.width - 1

    def totals(self, keys: Index, begins: Ints, ends: Ints) -> Floats2:
        """The sums of each range of keys."""
        sums = np.zeros((self.width, len(begins)))
        _add_up(keys, begins, ends, *self[:3], sums)
        return sums


def one_per_value(sums: Floats2) -> tuple[Index, Numbers]:
    """Sums as entries that are each a value of their own: their keys, and their numbers."""
    count = sums.shape[1]
    keys = np.arange(-(2**31), count + 1 - 2**31, dtype=np.int32)
    return keys, Numbers(sums[0], constant(0, count, np.int32), sums[1:], len(sums))


@helper
def _unsigned(index: int) -> int:
    """An index that the compiler can see is not negative, so that it skips the wrap-around."""
    return index & (2**62 - 1)


@helper
def _added(
    entry: int, j: int, k: int, dense: bool, weights: Strided, slots: Index, amounts: Strided2
) -> tuple[float, float, float]:
    """What an entry adds to sums 0, `j` and `k`. Three sums stay in registers for a pass."""
    weight = weights[entry]
    if dense:
        return weight, amounts[_unsigned(j - 1), entry], amounts[_unsigned(k - 1), entry]
    return weight, weight * (slots[entry] == j - 1), weight * (slots[entry] == k - 1)


@kernel
def _add_up(
    keys: Index,
    begins: Ints,
    ends: Ints,
    weights: Strided,
    slots: StridedIndex,
    amounts: Strided2,
    sums: OutFloats2,
) -> None:
    width, dense = len(sums), len(amounts) == len(sums) - 1
    for group in range(len(begins)):
        members = range(_unsigned(begins[group]), ends[group])
        if width > 5 and not dense:  # too many classes for a pass to each pair of them
            for i in members:
                entry = int(keys[i]) & ENTRY
                sums[0, group] += weights[entry]
                sums[1 + (int(slots[entry]) & ENTRY), group] += weights[entry]
            continue
        for j in range(1, width, 2):
            k, weight, a, b = min(j + 1, width - 1), 0.0, 0.0, 0.0
            for i in members:
                more = _added(int(keys[i]) & ENTRY, j, k, dense, weights, slots, amounts)
                weight, a, b = weight + more[0], a + more[1], b + more[2]
            sums[0, group], sums[j, group], sums[k, group] = weight, a, b


@kernel
def sweep(
    keys: Index,
    columns: Ints,
    cuts: Ints,
    weights: Strided,
    slots: StridedIndex,
    amounts: Strided2,
    totals: Floats2,
    cursors: OutInts,
    below: OutFloats2,
    sums: OutFloats3,
) -> None:
    """The sums on both sides of the next `cuts[i]` cuts of each of `columns`, end to end.

    A column's cursor, with the sums `below` it, moves past those cuts.
    """
    start, width, dense = 0, len(below), len(amounts) == len(below) - 1
    for run, column in enumerate(columns):
        begin, stop, weight_before = cursors[column], start + cuts[run], below[0, column]
        for j in range(1, width, 2):
            k = min(j + 1, width - 1)
            weight, a, b = weight_before, below[j, column], below[k, column]
            stopped, cut = begin, _unsigned(start)
            while cut < stop:
                entry = int(keys[_unsigned(stopped)]) & ENTRY
                more = _added(entry, j, k, dense, weights, slots, amounts)
                weight, a, b = weight + more[0], a + more[1], b + more[2]
                sums[0, 0, cut], sums[j, 0, cut], sums[_unsigned(k), 0, cut] = weight, a, b
                stopped += 1
                cut += int(keys[_unsigned(stopped)] < 0)
            below[0, column], below[j, column], below[k, column] = weight, a, b
            cursors[column] = stopped
        for k in range(width):
            total = totals[k, column]
            for cut in range(_unsigned(start), stop):
                sums[k, 1, cut] = total - sums[k, 0, cut]
        start = stop


@kernel
def value_ranges(keys: Index, begins: Ints, ends: Ints, ranges: OutInts2) -> None:
    """Where each distinct value of each column begins (row 0) and ends (row 1) among the keys."""
    value = -1
    for column in range(len(begins)):
        for i in range(begins[column], ends[column]):
            if keys[i] < 0:
                value += 1
                ranges[0, value] = i
            ranges[1, value] = i + 1


@kernel
def snap(amounts: OutFloats, bounds: Ints) -> None:
    """Round each group's amounts to the finest grid on which all their partial sums are exact.

    Then one side of a cut is the total less the other, with no residue: an absent class is exactly
    0, and the order of rows changes no bit. An amount moves by under 2**-51 of its group's total,
    and one that is not 0 stays so.
    """
    for group in range(len(bounds) - 1):
        members = amounts[bounds[group] : bounds[group + 1]]
        total = 0.0
        for amount in members:
            total += abs(amount)
        step = 2.0 ** max(np.ceil(np.log2(total)) - 52, -1022.0)
        for i in range(len(members)):
            steps = np.rint(members[i] * (1 / step))
            members[i] = step * (steps if steps != 0 else np.sign(members[i]))


@kernel
def centre(target: Strided, weights: Strided, bounds: Ints, centred: OutFloats) -> Floats:
    """Measure each group's targets from the one nearest to their mean, and return those."""
    origins = np.zeros(len(bounds) - 1)
    for group in range(len(origins)):
        weight, total, nearest, origin = 0.0, 0.0, np.inf, 0.0
        for i in range(bounds[group], bounds[group + 1]):
            weight += weights[i]
            total += weights[i] * target[i]
        mean = total / weight
        for i in range(bounds[group], bounds[group + 1]):
            if abs(target[i] - mean) < nearest:
                nearest, origin = abs(target[i] - mean), target[i]
        for i in range(bounds[group], bounds[group + 1]):
            centred[i] = target[i] - origin
        origins[group] = origin
    return origins
