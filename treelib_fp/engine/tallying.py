"""Applying a statistic to the rows of many nodes."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import frozen

from treelib_fp.arrays import (
    Array,
    Floats2,
    Index,
    Ints,
    Strided,
    bounds_of,
    constant,
    is_unit,
    ranges,
    read_only,
    sizes_of,
)
from treelib_fp.engine.sums import ENTRY, Numbers, centre, snap
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.protocols.statistic import OneHot, RowStatistic, Statistic
from treelib_fp.table.table import Rows


@frozen(eq=False)
class Summaries:
    """What stands in for `Numbers` where the statistic does not add up."""

    statistic: RowStatistic
    rows: Rows

    def totals(self, keys: Index, begins: Ints, ends: Ints) -> Floats2:
        """The weight and summary of each range of keys; zeros for an empty one."""
        filled = np.flatnonzero(ends > begins)
        sizes = (ends - begins)[filled]
        rows, bounds = self.rows.take(keys[ranges(begins[filled], sizes)] & ENTRY), bounds_of(sizes)
        found = checked("statistic", self.statistic, self.statistic.summaries, rows, bounds)
        if np.ndim(found) != 2 or np.shape(found)[1] != len(filled):
            raise fault("statistic", self.statistic, f"summed up to shape {np.shape(found)}", rows)
        sums = np.zeros((1 + len(found), len(begins)))
        sums[0, filled], sums[1:, filled] = np.add.reduceat(rows.weights, bounds[:-1]), found
        return self._checked(sums)

    def running(self, entries: Array, bounds: Ints) -> Floats2:
        """The weight and summary of every prefix of each group of entries."""
        rows = self.rows.take(entries)
        summaries = checked("statistic", self.statistic, self.statistic.running, rows, bounds)
        if np.ndim(summaries) != 2 or np.shape(summaries)[1] != rows.size:
            raise fault("statistic", self.statistic, f"ran to shape {np.shape(summaries)}", rows)
        return self._checked(np.vstack([_running_weights(rows.weights, bounds), summaries]))

    def _checked(self, sums: Floats2) -> Floats2:
        return finite(sums, self.statistic, self.rows)


def _running_weights(weights: Strided, bounds: Ints) -> Array:
    if weights.strides == (0,):
        return weights * ranges(np.ones_like(bounds[1:]), sizes_of(bounds))
    return np.concatenate([group.cumsum() for group in np.split(weights, bounds[1:-1])])


Tallier: TypeAlias = Numbers | Summaries


class Tallied(NamedTuple):
    """The sums of some nodes, and the means to tally any of their entries.

    `sums` are as exact as floats allow, and `searched` are what the tallier's add up to.
    """

    sums: Floats2
    origins: Array | None
    searched: Floats2
    tallier: Tallier


def tallied(statistic: Statistic, target: Array, rows: Rows, bounds: Ints) -> Tallied:
    """Tally each group of rows, whose targets are `target`."""
    nodes = np.arange(rows.size, dtype=np.int32), bounds[:-1], bounds[1:]
    if isinstance(statistic, RowStatistic):
        summaries = Summaries(statistic, rows)
        sums = summaries.totals(*nodes)
        return Tallied(sums, None, sums, summaries)
    origins = None
    if statistic.centred:
        target, origins = centred(target, rows.weights, bounds)
    numbers = weighted_numbers(statistic, target, rows)
    sums = finite(numbers.totals(*nodes), statistic, rows)
    snapped = _snapped(numbers, bounds)
    return Tallied(sums, origins, sums if snapped is numbers else snapped.totals(*nodes), snapped)


def weighted_numbers(statistic: Statistic, target: Array, rows: Rows) -> Numbers:
    """The statistic's numbers for each row, times the row's weight."""
    numbers = checked("statistic", statistic, statistic.numbers, read_only(target), rows)
    if isinstance(numbers, OneHot):
        slots = np.asarray(numbers.slots, np.int32)
        if slots.shape != (rows.size,) or slots.view(np.uint32).max(initial=0) >= numbers.width:
            raise fault("statistic", statistic, f"returned {numbers!r}", target, rows)
        return Numbers(rows.weights, slots, rows.weights[None], 1 + numbers.width)
    amounts = checked("statistic", statistic, _stacked, numbers)
    if amounts.ndim != 2 or amounts.shape[1] != rows.size:
        what = f"returned shape {amounts.shape}, not one array per number with an entry per row"
        raise fault("statistic", statistic, what, target, rows)
    amounts *= rows.weights
    return Numbers(rows.weights, constant(0, rows.size, np.int32), amounts, 1 + len(amounts))


def _stacked(numbers: Any) -> Floats2:
    return np.array(numbers, float, order="C")


def centred(target: Array, weights: Strided, bounds: Ints) -> tuple[Array, Array]:
    """Targets as measured from their group's origin, and the origins, as (targets, groups)."""
    columns = np.atleast_2d(target.T).astype(float, copy=False)
    measured = np.empty(columns.shape)
    origins = np.array(
        [centre(y, weights, bounds, out) for y, out in zip(columns, measured, strict=True)]
    )
    return (measured[0], origins[0]) if target.ndim == 1 else (measured.T, origins)


def _snapped(numbers: Numbers, bounds: Ints) -> Numbers:
    """The same numbers on the grid of `snap`. Dense amounts are rounded where they lie."""
    weights, _, amounts, _ = numbers
    one_hot = not amounts.flags.owndata  # a view of the weights, even where there is one class
    if not is_unit(weights):
        weights = weights.copy()
        snap(weights, bounds)
    elif one_hot:
        return numbers
    if one_hot:
        return numbers._replace(weights=weights, amounts=weights[None])
    for row in amounts:
        snap(row, bounds)
    return numbers._replace(weights=weights)


def finite(sums: Floats2, statistic: Statistic, rows: Rows) -> Floats2:
    """The sums of these rows, unless the statistic made one NaN or infinite."""
    if not np.isfinite(sums).all():
        what = "gave NaN or infinity (does a column that it reads have missing values?)"
        raise fault("statistic", statistic, what, rows.target, rows)
    return sums
