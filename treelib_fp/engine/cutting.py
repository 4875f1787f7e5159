"""The candidates of `Cuts`: every gap of an ordered column that leaves enough on each side."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from attrs import evolve

from treelib_fp.arrays import (
    Array,
    Floats2,
    Index,
    Ints,
    OutInts2,
    Strided,
    bounds_of,
    ranges,
    sizes_of,
)
from treelib_fp.engine.candidates import Block
from treelib_fp.engine.columns import MOST_SUMS, Columns
from treelib_fp.engine.placing import in_windows, placed_at, places_for, window
from treelib_fp.engine.purest import purest_blocks
from treelib_fp.engine.sums import ENTRY, Numbers, one_per_value, sweep
from treelib_fp.engine.tallying import Summaries
from treelib_fp.kernels import kernel
from treelib_fp.protocols.offers import Cuts
from treelib_fp.protocols.purest import PurestCut
from treelib_fp.tree.splits import Split, Threshold
from treelib_fp.tree.values import MARGIN, at_least


def cut_blocks(cuts: Cuts, columns: Columns, which: Ints, lack: bool) -> Iterator[Block]:
    """The cuts of some columns, once for each place of the rows without a value."""
    tallier = columns.entries.tallier
    for place in places_for(columns, 2, lack):
        if isinstance(tallier, Summaries):
            entries = (columns.end - columns.begin)[which]
            for some in in_windows(which, entries, window(len(columns.known))):
                block = _run_through(cuts, tallier, columns, some, place)
                yield placed_at(block, None) if lack and place is None else block
        elif isinstance(cuts, PurestCut):
            make = partial(_thresholds, cuts, columns)
            for block in purest_blocks(cuts, tallier, columns, which, make):
                yield placed_at(block, place) if lack else block
        else:
            for block in _swept(cuts, tallier, columns, which, place):
                yield placed_at(block, place) if lack and block.place is None else block


def _thresholds(cuts: Cuts, columns: Columns, which: Ints, numbers: Ints) -> list[Split]:
    return [cuts.across(gap) for gap in columns.gaps(which, numbers)]


def _swept(
    cuts: Cuts, numbers: Numbers, columns: Columns, which: Ints, place: int | None
) -> Iterator[Block]:
    """A window of cuts at a time; a column may go on from one window to the next.

    The rows without a value are included if `place` is one of the two sides.
    """
    keys, begins, ends = columns.keys, columns.begin[which], columns.middle[which]
    counts, skipped = columns.sizes[which] - 1, np.zeros(len(which), np.int64)
    tied = numbers.width > 4 and 3 * counts.sum() < (ends - begins).sum()
    if tied and counts.sum() * numbers.width < MOST_SUMS // 8:  # add up each value's entries once
        keys, numbers = one_per_value(columns.value_sums(which))
        bounds = bounds_of(counts + 1)
        begins, ends = bounds[:-1].copy(), bounds[1:]
    totals = np.ascontiguousarray(columns.known[:, which])
    below = np.zeros(totals.shape)
    if (least := _least(cuts, columns, which, place)) is not None:
        margins = np.empty((3, len(which)), np.int64)
        _margins(keys, begins, ends, numbers.weights, least, margins)
        starts, skipped, dropped = margins
        below, begins = numbers.totals(keys, begins, starts), starts
        counts = np.maximum(counts - skipped - dropped, 0)
    if (side := place if place in (0, 1) else None) is not None:
        totals += columns.missing[:, which]
        below += columns.missing[:, which] * (side == 0)
    make = partial(_thresholds, cuts, columns)
    for some, sizes, size in _windows(counts, window(numbers.width)):
        sums = np.empty((numbers.width, 2, size))
        sweep(keys, some, sizes, *numbers[:3], totals, begins, below, sums)
        runs = which[some], skipped[some], sizes
        skipped[some] += sizes
        yield Block(columns, make, *runs, sums, side, kind=Threshold, sized=place != 2)


def _least(cuts: Cuts, columns: Columns, which: Ints, place: int | None) -> Floats2 | None:
    """The weight with a value that the two sides of each column's cuts must hold, if any."""
    fit = columns.level.fit
    # Where the rows without a value are a third child, it may make up for a light side.
    min_leaf = 0.0 if place == 2 else float(fit.config.min_leaf or 0)
    if not cuts.least and not min_leaf:
        return None
    least = np.full((2, len(which)), min_leaf * (1 - MARGIN))
    if place in (0, 1):
        least[place] -= columns.missing[0, which]
    own = cuts.least_of(columns.known[0, which], fit.schema)
    np.maximum(least, own * (1 - MARGIN), out=least)
    return least


def _windows(counts: Ints, step: int) -> Iterator[tuple[Ints, Ints, int]]:
    """Equal shares of all the columns' cuts: the columns in each, their runs, and its size."""
    having = counts.nonzero()[0]
    bounds = bounds_of(counts[having])
    total = bounds.item(-1)
    if total <= step:
        if total:
            yield having, counts[having], total
        return
    edges = np.linspace(0, total, -(-total // step) + 1).astype(np.int64)
    lows, highs = bounds.searchsorted(edges[:-1], "right") - 1, bounds.searchsorted(edges[1:])
    for start, stop, low, high in np.stack([edges[:-1], edges[1:], lows, highs]).T.tolist():
        own = bounds[low : high + 1].copy()
        own[0], own[-1] = start, stop
        yield having[low:high], sizes_of(own), stop - start


@kernel
def _margins(
    keys: Index, begins: Ints, ends: Ints, weights: Strided, least: Floats2, margins: OutInts2
) -> None:
    """For each column: the key to sweep from, and how many cuts at either end leave too little."""
    for column in range(len(begins)):
        start, weight, skipped = begins[column], 0.0, -1
        for i in range(begins[column], ends[column]):
            if keys[i] < 0:
                start, skipped = i, skipped + 1
            weight += weights[int(keys[i]) & ENTRY]
            if weight >= least[0, column]:
                break
        weight, dropped = 0.0, 0
        for i in range(ends[column] - 1, begins[column] - 1, -1):
            weight += weights[int(keys[i]) & ENTRY]
            if weight >= least[1, column]:
                break
            dropped += int(keys[i] < 0)
        margins[0, column], margins[1, column], margins[2, column] = start, skipped, dropped


def _run_through(
    cuts: Cuts, tallier: Summaries, columns: Columns, which: Ints, place: int | None
) -> Block:
    """All cuts of a statistic that does not add up: it runs up each column, and then down."""
    begin, middle, end = columns.begin[which], columns.middle[which], columns.end[which]
    sizes, known = columns.sizes[which] - 1, middle - begin
    ends = np.delete(columns.ranges(which)[1], bounds_of(sizes + 1)[1:] - 1)
    below = ends - begin.repeat(sizes)
    sides: list[Array] = []
    for child, counts in enumerate([below, known.repeat(sizes) - below]):
        extra = (end - middle) * (place == child)
        bounds = bounds_of(extra + known)
        order = -ranges(1 - middle, known) if child else ranges(begin, known)
        if place == child:
            order = np.insert(order, bounds_of(known)[:-1].repeat(extra), ranges(middle, extra))
        running = tallier.running(columns.keys[order] & ENTRY, bounds)
        sides.append(running.take((bounds[:-1] + extra - 1).repeat(sizes) + counts, axis=1))
    missing = columns.missing[:, which]
    if place == 2:
        sides.append(missing.repeat(sizes, axis=1))
    runs, make = (which, np.zeros_like(which), sizes), partial(_thresholds, cuts, columns)
    block = Block(columns, make, *runs, np.stack(sides, axis=1), place, kind=Threshold)
    if not cuts.least:
        return block
    least = cuts.least_of(columns.known[0, which], columns.level.fit.schema)
    low, high = (sides[i][0] - missing[0].repeat(sizes) * (place == i) for i in (0, 1))
    allowed = at_least(np.minimum(low, high), np.broadcast_to(least, len(which)).repeat(sizes))
    return evolve(block, allowed=allowed)
