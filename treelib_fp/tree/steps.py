"""Kaplan-Meier curves as arrays, many at a time: their steps, their heights and their medians.

A *course* is a matrix with a column for each time: the time, the weight of the events then, and
the weight that was censored then.
"""

from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Array,
    Floats,
    Floats2,
    Ints,
    OutFloats,
    OutFloats2,
    OutInts,
    bounds_of,
    in_windows,
    ranges,
    read_only,
)
from treelib_fp.kernels import expect, helper, kernel

HALF = 0.5 + 1e-9, 0.5 - 1e-9
"""A curve between these heights rests at a half. A product of many shares is not exact."""

_ROOM = 2**20
"""About how many times are put in order at once."""


class Steps(NamedTuple):
    """Some curves end to end: curve `i` has the columns `bounds[i]:bounds[i + 1]` of `table`.

    That is a course of distinct times in order, with a fourth row: the height from each time on.
    """

    table: Floats2
    bounds: Ints

    @classmethod
    def of(cls, course: Floats2, starts: Ints, stops: Ints) -> "Steps":
        """The curves of some runs of a course's columns, which may overlap."""
        return _steps(*_in_order(course), starts, stops)

    def heights(self, curves: Ints, shares: Floats, bounds: Ints, times: Floats) -> Floats2:
        """The heights of some mixtures at some times, as (mixtures, times).

        Mixture `i` is the sum of `shares[j]` of `curves[j]`, for `j` in `bounds[i]:bounds[i + 1]`.
        """
        found = np.zeros((len(bounds) - 1, len(times)))
        expect(len(curves) * len(times) * 4)
        _heights(*self, curves, shares, bounds, times, found)
        return found.clip(max=1)

    def medians(self, curves: Ints, shares: Floats, bounds: Ints) -> Floats:
        """The median of each mixture, by the rule of `Curve.median`."""
        found = np.empty(len(bounds) - 1)
        expect(len(curves) * 30)
        _medians(*self, curves, shares, bounds, found)
        return found

    def own_medians(self) -> Floats:
        """The median of each curve."""
        each = np.arange(len(self.bounds))
        return self.medians(each[:-1], np.ones(len(each) - 1), each)


def medians_of(course: Floats2, starts: Ints, stops: Ints) -> Floats:
    """The median of each run of a course's columns, in little memory however they overlap."""
    ordered, windows = _in_order(course), in_windows(stops - starts, _ROOM)
    return np.concatenate([_steps(*ordered, starts[x], stops[x]).own_medians() for x in windows])


def _in_order(course: Floats2) -> tuple[Floats2, Array]:
    """A course by time, and where its columns went. Weights settle ties, so no sum can vary."""
    order = course[0].argsort()
    if (np.diff(course[0, order]) == 0).any():
        order = np.lexsort(course[::-1])
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return course.take(order, axis=1), places


def _steps(ordered: Floats2, places: Array, starts: Ints, stops: Ints) -> Steps:
    sizes = stops - starts
    offsets = (np.arange(len(sizes)) * len(places)).repeat(sizes)
    members = np.sort(places[ranges(starts, sizes)] + offsets) - offsets
    table, bounds = np.zeros((4, len(members))), bounds_of(sizes)
    expect(len(members) * 3)
    _kaplan_meier(ordered, members, bounds, table)
    return Steps(read_only(np.ascontiguousarray(table[:, : bounds[-1]])), bounds)


@kernel
def _kaplan_meier(course: Floats2, members: Ints, bounds: OutInts, table: OutFloats2) -> None:
    """Write the steps of each group of a course's columns, and make `bounds` those of the steps.

    Whatever is censored at a time is still at risk then.
    """
    start = end = 0
    for curve in range(len(bounds) - 1):
        first, stop = end, int(bounds[curve + 1])
        for entry in range(start, stop):
            column = members[entry]
            if end == first or course[0, column] != table[0, end - 1]:
                table[0, end], end = course[0, column], end + 1
            table[1, end - 1] += course[1, column]
            table[2, end - 1] += course[2, column]
        later, height = 0.0, 1.0
        for step in range(end - 1, first - 1, -1):
            spared = later + table[2, step]
            later = spared + table[1, step]
            table[3, step] = spared / later if later > 0 else 1.0
        for step in range(first, end):
            height *= table[3, step]
            table[3, step] = height
        start, bounds[curve + 1] = stop, end


@helper
def _after(table: Floats2, low: int, high: int, time: float) -> int:
    """The first of the steps `low:high` that comes after a time, or else `high`."""
    while low < high:
        middle = (low + high) // 2
        if table[0, middle] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _heights(
    table: Floats2,
    edges: Ints,
    curves: Ints,
    shares: Floats,
    bounds: Ints,
    times: Floats,
    found: OutFloats2,
) -> None:
    for mixture in range(len(found)):
        for part in range(bounds[mixture], bounds[mixture + 1]):
            first, end = int(edges[curves[part]]), int(edges[curves[part] + 1])
            for at in range(len(times)):
                step = _after(table, first, end, times[at])
                found[mixture, at] += shares[part] * (table[3, step - 1] if step > first else 1.0)


@helper
def _reaching(
    table: Floats2, edges: Ints, curves: Ints, shares: Floats, level: float, low: float, last: float
) -> float:
    """The first time from `low` to `last` at which a mixture is down to a level, or infinity.

    Each turn halves the stretch in which that may be, and draws its ends in to steps.
    """
    found, high, time = np.inf, last, last
    while low <= high and low < found:
        height, before, after = 0.0, -np.inf, np.inf
        for part in range(len(curves)):
            first, end = int(edges[curves[part]]), int(edges[curves[part] + 1])
            step = _after(table, first, end, time)
            height += shares[part] * (table[3, step - 1] if step > first else 1.0)
            before = max(before, table[0, step - 1]) if step > first else before
            after = min(after, table[0, step]) if step < end else after
        if height <= level:
            found = high = before
        else:
            low = after
        time = low + (high - low) / 2
        time = time if time < high else low
    return found


@kernel
def _medians(
    table: Floats2, edges: Ints, curves: Ints, shares: Floats, bounds: Ints, found: OutFloats
) -> None:
    for mixture in range(len(found)):
        start, stop, last = bounds[mixture], bounds[mixture + 1], 0.0
        own, parts = curves[start:stop], shares[start:stop]
        for curve in own:
            if edges[curve + 1] > edges[curve]:
                last = max(last, table[0, edges[curve + 1] - 1])
        half = _reaching(table, edges, own, parts, HALF[0], 0.0, last)
        if half < np.inf and _reaching(table, edges, own, parts, HALF[1], half, half) != half:
            half += (min(_reaching(table, edges, own, parts, HALF[1], half, last), last) - half) / 2
        found[mixture] = half
