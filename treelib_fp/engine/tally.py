"""Step 1, tally: a statistic turns the rows of many nodes into sums."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import define

from treelib_fp.arrays import (
    Array,
    Floats,
    Floats2,
    Index,
    Ints,
    OutFloats,
    OutFloats2,
    Strided,
    StridedIndex,
    StridedInts,
    bounds_of,
    constant,
    is_unit,
    ranges,
    read_only,
)
from treelib_fp.kernels import helper, kernel
from treelib_fp.protocols.entries import ENTRY, IN_ORDER, Numbers, urange
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.protocols.statistic import OneHot, RowStatistic, Statistic
from treelib_fp.table.table import Rows

_NO_WEIGHTS, _NO_AMOUNTS = np.empty(0), np.empty((0, 0))
_NOT_FINITE = "gave NaN or infinity (does a column that it reads have missing values?)"


@define(eq=False)
class Summaries:
    """What stands in for `Numbers` where the statistic does not add up."""

    statistic: RowStatistic
    rows: Rows

    @property
    def weights(self) -> Strided:
        return self.rows.weights

    def totals(self, keys: Index, begins: StridedInts, ends: StridedInts) -> Floats2:
        """The weight and summary of each range of keys; zeros for an empty one."""
        filled = np.flatnonzero(ends > begins)
        rows, bounds = self._grouped(keys, begins[filled], ends[filled])
        weights = np.add.reduceat(rows.weights, bounds[:-1])
        found = self._asked(self.statistic.summaries, weights, rows, bounds)
        sums = np.zeros((len(found), len(begins)))
        sums[:, filled] = found
        return sums

    def running(self, entries: Array, bounds: Ints) -> Floats2:
        """The weight and summary of every prefix of each group of entries."""
        rows = self.rows.take(entries)
        accumulate((weights := rows.weights.copy())[None], bounds)
        return self._asked(self.statistic.running, weights, rows, bounds)

    def unions(self, keys: Index, begins: Ints, ends: Ints, members: Array) -> Floats2:
        """The weight and summary of each union of some ranges of keys."""
        rows, bounds = self._grouped(keys, begins, ends)
        weights = members @ np.add.reduceat(rows.weights, bounds[:-1])
        return self._asked(self.statistic.unions, weights, rows, bounds, members)

    def _grouped(self, keys: Index, begins: Array, ends: Array) -> tuple[Rows, Ints]:
        where = ranges(begins, ends - begins)
        return self.rows.take(keys[where] & ENTRY if len(keys) else where), bounds_of(ends - begins)

    def _asked(self, method: Any, weights: Floats, *args: Any) -> Floats2:
        found = checked("statistic", self.statistic, method, *args)
        if np.ndim(found) != 2 or np.shape(found)[1] != len(weights):
            raise fault("statistic", self.statistic, f"summed up to shape {np.shape(found)}", *args)
        if not np.isfinite(sums := np.vstack([weights, found])).all():
            raise fault("statistic", self.statistic, _NOT_FINITE, self.rows.target, self.rows)
        return sums


Tallier: TypeAlias = Numbers | Summaries


class Tallied(NamedTuple):
    """The sums of some nodes, and the means to tally any of their entries.

    `sums` are as exact as floats allow, and `searched` are what the tallier's add up to.
    """

    sums: Floats2
    origins: Array | None
    searched: Floats2
    tallier: Tallier


def tally(
    statistic: Statistic, target: Array, rows: Rows, bounds: Ints, origins: Array | None = None
) -> Tallied:
    """Tally each group of rows, whose targets are `target`, or are measured from `origins`."""
    if isinstance(statistic, RowStatistic):
        summaries = Summaries(statistic, rows)
        sums = summaries.totals(IN_ORDER, bounds[:-1], bounds[1:])
        return Tallied(sums, None, sums, summaries)
    weights = rows.weights
    if statistic.centred and origins is None:
        target, origins = centred(target, weights, bounds)
    numbers = checked("statistic", statistic, statistic.numbers, read_only(target), rows)
    is_whole = is_unit(weights) or _are_whole(weights)  # and so on the grid of `snap` already
    snapped = weights if is_whole else np.empty(len(weights))
    if isinstance(numbers, OneHot):
        slots, amounts = np.asarray(numbers.slots, np.int32), _NO_AMOUNTS
        tallier = Numbers(snapped, slots, snapped[None], 1 + numbers.width, is_whole)
        are_cut = np.asarray(numbers.slots).dtype.kind == "f" and (slots != numbers.slots).any()
        if slots.shape != weights.shape or are_cut:
            raise fault("statistic", statistic, f"returned {numbers!r}", target, rows)
    else:
        amounts = checked("statistic", statistic, _stacked, numbers)
        if amounts.ndim != 2 or amounts.shape[1] != len(weights):
            what = f"returned shape {amounts.shape}, not one array per number with an entry per row"
            raise fault("statistic", statistic, what, target, rows)
        tallier = Numbers(snapped, constant(0, len(weights), np.int32), amounts, 1 + len(amounts))
    shape = tallier.width, len(bounds) - 1
    sums, searched = np.zeros(shape), np.zeros(shape)
    rounded = _NO_WEIGHTS if snapped is weights else snapped
    if tallier.counts:
        is_sound, searched = _count(weights, tallier.slots, bounds, sums), sums
    else:
        is_sound = _tally(weights, tallier.slots, amounts, bounds, rounded, sums, searched)
    if not is_sound:
        what = _NOT_FINITE if len(amounts) else f"returned {numbers!r}"
        raise fault("statistic", statistic, what, rows.target, rows)
    return Tallied(sums, origins, searched, tallier)


def _stacked(numbers: Any) -> Floats2:
    return np.array(numbers, float, order="C")


@helper
def snap(amounts: OutFloats, start: int, stop: int, size: float) -> float:
    """Round some amounts to the finest grid on which all their partial sums are exact; add them.

    Then one side of a cut is the total less the other, with no residue: an absent class is exactly
    0, and the order of rows changes no bit. An amount moves by under 2**-51 of the `size` that
    their absolute values add up to, and one that is not 0 stays so.
    """
    exponent, total = max(int(np.float64(size * 1.01).view(np.int64) >> 52) - 51, 1), 0.0
    step = np.int64(exponent << 52).view(np.float64)
    per_unit = 1 / step
    for i in urange(start, stop):
        steps = np.rint(amounts[i] * per_unit)
        amounts[i] = step * (steps if steps != 0 else np.sign(amounts[i]))
        total += amounts[i]
    return total


@kernel
def _are_whole(weights: Strided) -> bool:
    total = 0
    for weight in weights:
        if not weight < 2**31 or weight != int(weight):
            return False
        total += int(weight)
    return total < 2**31


@kernel
def accumulate(amounts: OutFloats2, bounds: Ints) -> None:
    """Turn each group of amounts, along the last axis, into its running sums."""
    for own in amounts:
        for group in range(len(bounds) - 1):
            total = 0.0
            for i in urange(bounds[group], bounds[group + 1]):
                own[i] = total = total + own[i]


@kernel
def snap_groups(amounts: OutFloats, bounds: Ints) -> None:
    """`snap` each group of amounts."""
    for group in range(len(bounds) - 1):
        size = 0.0
        for i in range(bounds[group], bounds[group + 1]):
            size += abs(amounts[i])
        snap(amounts, bounds[group], bounds[group + 1], size)


@kernel
def _count(weights: Strided, slots: StridedIndex, bounds: Ints, sums: OutFloats2) -> bool:
    """`_tally` for classes of whole weights, which integers add faster."""
    counts = np.zeros(len(sums), np.int64)
    for group in range(len(bounds) - 1):
        for i in urange(bounds[group], bounds[group + 1]):
            if not 0 <= slots[i] < len(sums) - 1:
                return False
            counts[np.uint32(slots[i] + 1)] += int(weights[i])
        for k in range(1, len(sums)):
            sums[0, group] += counts[k]
            sums[k, group], counts[k] = counts[k], 0
    return True


@kernel
def _tally(
    weights: Strided,
    slots: StridedIndex,
    amounts: OutFloats2,
    bounds: Ints,
    snapped: OutFloats,
    sums: OutFloats2,
    searched: OutFloats2,
) -> bool:
    """Weigh the amounts and `snap` them where they lie, and the weights into `snapped` if it has
    room. Without amounts the slots count. Says whether all is finite and in range.
    """
    for group in range(len(bounds) - 1):
        start, stop = bounds[group], bounds[group + 1]
        members, weight = urange(start, stop), 0.0
        for i in members:
            weight += weights[i]
        sums[0, group] = searched[0, group] = weight
        if len(snapped):
            for i in members:
                snapped[i] = weights[i]
            searched[0, group] = snap(snapped, start, stop, weight)
        for j in range(len(amounts)):
            total, size, own = 0.0, 0.0, amounts[j]
            for i in members:
                own[i] = amount = own[i] * weights[i]
                total, size = total + amount, size + abs(amount)
            if not size < np.inf:
                return False
            sums[j + 1, group], searched[j + 1, group] = total, snap(own, start, stop, size)
        for i in range(start, start if len(amounts) else stop):
            slot = int(slots[i]) + 1
            if not 0 < slot < len(sums):
                return False
            sums[slot, group] += weights[i]
            searched[slot, group] += snapped[i]
    return True


def centred(target: Array, weights: Strided, bounds: Ints) -> tuple[Array, Array]:
    """Targets as measured from their group's origin, and the origins, as (targets, groups)."""
    if target.ndim > 1:
        each = [centred(column, weights, bounds) for column in target.T]
        measured, origins = map(np.array, zip(*each, strict=True))
        return measured.T, origins
    measured, origins = np.empty(len(target)), np.empty(len(bounds) - 1)
    _centre(target.astype(float, copy=False), weights, bounds, measured, origins)
    return measured, origins


@kernel
def _centre(
    target: Strided, weights: Strided, bounds: Ints, measured: OutFloats, origins: OutFloats
) -> None:
    """Measure each group's targets from the one that is nearest to their mean."""
    for group in range(len(origins)):
        members = urange(bounds[group], bounds[group + 1])
        weight, total, nearest, origin = np.float64(0), 0.0, np.inf, 0.0
        for i in members:
            weight += weights[i]
            total += weights[i] * target[i]
        mean = total / weight
        for i in members:
            if abs(target[i] - mean) < nearest:
                nearest, origin = abs(target[i] - mean), target[i]
        for i in members:
            measured[i] = target[i] - origin
        origins[group] = origin
