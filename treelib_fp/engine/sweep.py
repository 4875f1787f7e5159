"""Proposing thresholds: a sweep up an ordered column gives the sums on both sides of its cuts."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from toolz import identity

from treelib_fp.arrays import (
    Floats2,
    Index,
    Ints,
    Ints2,
    OutInts2,
    Strided,
    bounds_of,
    in_windows,
    ranges,
)
from treelib_fp.engine.candidates import Candidates, made, merged, window
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.fit import Job
from treelib_fp.engine.fused import Sweep, best_cuts, by_fusion
from treelib_fp.engine.level import only_cuts
from treelib_fp.engine.running import running_counts, running_sums
from treelib_fp.engine.tally import Summaries
from treelib_fp.kernels import kernel
from treelib_fp.protocols.entries import (
    BEGIN,
    END,
    ENTRY,
    FEATURE,
    MIDDLE,
    SIZE,
    Numbers,
)
from treelib_fp.protocols.offers import Cuts, Gap, keeps
from treelib_fp.protocols.parts import checked
from treelib_fp.protocols.statistic import RowStatistic
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.splits import Threshold
from treelib_fp.tree.values import MARGIN
from treelib_fp.vectorize import warn_slow

MANY_PREFIXES = 10_000
"""So many calls of a `RowStatistic.summary` take about half a second."""


def swept(
    cuts: Cuts, columns: Columns, *, ranged: bool = False, only_best: bool = False
) -> Iterator[Candidates]:
    """The cuts that `min_leaf` allows: those that a strategy offers, or those `within_ranges`."""
    make, kept = partial(_thresholds, cuts), Candidates.within_ranges if ranged else identity
    sweep = _added_up if type(columns.numbers) is Numbers else _summed_afresh
    parts = by_fusion(columns) if only_best else [(columns, None)]
    for placed, fusion in ((x, fusion) for own, fusion in parts for _, x in own.placings(2)):
        apart = placed.places is not None and placed.places[0] == 2  # in a child of their own
        least = None if apart else _least(placed)  # since a third child may make up for one
        if cuts.least and not ranged:
            own = cuts.least_of(placed.known[0], placed.schema)
            least = np.maximum(np.zeros((2, len(placed.spans))) if least is None else least, own)
        places = None if apart else placed.places
        runs = _leaving(placed, least)
        if fusion and not apart and runs.bounds[-1]:
            unsummed = Candidates(placed, make, runs.firsts, runs.bounds, _NOTHING, 2, Threshold)
            if best := best_cuts(fusion, kept(unsummed), _start(placed, runs, places)):
                yield best
                continue
        for some, firsts, bounds, sums in sweep(placed, runs, places):
            candidates = Candidates(some, make, firsts, bounds, sums, 2, Threshold, not apart)
            yield kept(candidates.with_missing() if apart else candidates)


def _least(columns: Columns) -> Floats2 | None:
    """The weight with a value that `min_leaf` asks of each side of each column's cuts."""
    if (by_node := columns.level.least) is None:
        return None
    least = np.array([by_node[columns.nodes]] * 2)
    if columns.places is not None and columns.missing is not None:
        least -= (columns.places == [[0], [1]]) * (columns.missing[0] * (1 + 1e-10))
    return least


class Runs(NamedTuple):
    """For each column a run of `counts` cuts within `bounds`, numbered from `firsts`.

    A sweep for them may start at the key `starts`, where the first cut's lower value begins or
    before. Unless the runs are `is_inset`, that is each column's first key.
    """

    firsts: Ints
    counts: Ints
    starts: Ints
    is_inset: bool
    bounds: Ints


def _leaving(columns: Columns, least: Floats2 | None) -> Runs:
    """Every cut that leaves the weight `least[0, c]` below it in column `c`, and `[1, c]` above."""
    runs = np.empty((3, len(columns.spans)), np.int64)
    bounded = _NOTHING if least is None else least * (1 - MARGIN)
    _runs(columns.keys, columns.spans, columns.numbers.weights, bounded, runs)
    return Runs(runs[0], runs[1], runs[2], least is not None, bounds_of(runs[1]))


_NOTHING = np.empty((0, 0))


@kernel
def _runs(keys: Index, spans: Ints2, weights: Strided, least: Floats2, runs: OutInts2) -> None:
    for column in range(len(spans)):
        begin, end = spans[column, BEGIN], spans[column, MIDDLE]
        start, skipped, dropped, weight = begin, 0, 0, 0.0
        for i in range(begin, end if len(least) else begin):
            if keys[i] < 0 and i > begin:
                start, skipped = i, skipped + 1
            weight += weights[int(keys[i]) & ENTRY]
            if weight >= least[0, column]:
                break
        weight = 0.0
        for i in range(end - 1, begin - 1 if len(least) else end, -1):
            weight += weights[int(keys[i]) & ENTRY]
            if weight >= least[1, column]:
                break
            dropped += int(keys[i] < 0)
        runs[0, column], runs[2, column] = skipped, start
        runs[1, column] = max(spans[column, SIZE] - 1 - skipped - dropped, 0)


_Swept = Iterator[tuple[Columns, Ints, Ints, Floats2]]


def _start(columns: Columns, runs: Runs, places: Ints | None) -> Sweep:
    """The columns' totals, and new cursors at the runs' starts with the sums below them."""
    totals, cursors, below = columns.known, runs.starts.copy(), np.zeros(columns.known.shape)
    if runs.is_inset:
        below = columns.numbers.totals(columns.keys, columns.spans[:, BEGIN], cursors)
    if places is not None:
        totals, below = totals + columns.missing, below + columns.missing * (places == 0)  # type: ignore[operator]
    return totals, cursors, below


def _added_up(columns: Columns, runs: Runs, places: Ints | None) -> _Swept:
    """A window of cuts at a time; a column may go on from one window to the next."""
    numbers, firsts, bounds = columns.numbers, runs.firsts, runs.bounds
    assert isinstance(numbers, Numbers)
    running = running_counts if numbers.counts else running_sums
    sweep = partial(
        running, columns.keys, columns.spans, *numbers[:3], *_start(columns, runs, places)
    )
    total, room, scratch = bounds.item(-1), window(numbers.width), columns.level.fit.job.scratch
    if total <= room:
        if total:
            sweep(0, bounds, sums := scratch(numbers.width, 2, total))
            yield columns, firsts, bounds, sums
        return
    edges = np.linspace(0, total, -(-total // room) + 1).astype(np.int64)
    lows, highs = bounds.searchsorted(edges[:-1], "right") - 1, bounds.searchsorted(edges[1:])
    for start, stop, low, high in np.stack([edges[:-1], edges[1:], lows, highs]).T.tolist():
        own, numbered = bounds[low : high + 1] - start, firsts[low:high].copy()
        numbered[0] -= own[0]
        own[0], own[-1] = 0, stop - start
        sweep(low, own, sums := scratch(numbers.width, 2, stop - start))
        yield columns.take(slice(low, high)), numbered, own, sums


def _summed_afresh(columns: Columns, runs: Runs, places: Ints | None) -> _Swept:
    """For a statistic that does not add up: it runs up each column, and then down."""
    summaries, having = columns.numbers, np.flatnonzero(runs.counts)
    assert isinstance(summaries, Summaries)
    entries = (columns.spans[:, END] - columns.spans[:, BEGIN])[having]
    _warn_if_quadratic(summaries.statistic, columns.level.fit.job, 2 * int(entries.sum()))
    for which in map(having.__getitem__, in_windows(entries, window(len(columns.known)))):
        some, firsts, counts = columns.take(which), runs.firsts[which], runs.counts[which]
        begin, middle, end = some.spans[:, BEGIN : END + 1].T
        cuts, known = ranges(bounds_of(some.sizes)[:-1] + firsts, counts), middle - begin
        below, sides = some.ranges()[1, cuts] - begin.repeat(counts), []
        for child, sizes in enumerate([below, known.repeat(counts) - below]):
            extra = (end - middle) * (places is not None and places[which] == child)
            bounds = bounds_of(extra + known)
            order = -ranges(1 - middle, known) if child else ranges(begin, known)
            if extra.any():
                order = np.insert(order, bounds_of(known)[:-1].repeat(extra), ranges(middle, extra))
            running = summaries.running(columns.keys[order] & ENTRY, bounds)
            sides.append(running.take((bounds[:-1] + extra - 1).repeat(counts) + sizes, axis=1))
        yield some, firsts, bounds_of(counts), np.stack(sides, axis=1)


def _warn_if_quadratic(statistic: RowStatistic, job: Job, prefixes: int) -> None:
    if type(statistic).running is RowStatistic.running:
        job.prefixes += prefixes
        if job.prefixes - prefixes < MANY_PREFIXES <= job.prefixes:
            slow = (
                f"the statistic {type(statistic).__name__} runs slowly because every prefix of a "
                "column is summed up afresh, which is quadratic. Give it a running(rows, bounds) "
                "that sweeps, or for a quantile use statistic=quantiles(q)"
            )
            warn_slow(statistic.summary, slow)


def _thresholds(cuts: Cuts, columns: Columns, which: Ints, numbers: Ints) -> FlatSplits:
    """The threshold after value `numbers[i]` of column `which[i]`."""
    job, schema, gaps = columns.level.fit.job, columns.schema, np.empty((3, len(which)), np.int64)
    _gaps(columns.keys, columns.spans, which, numbers, gaps)
    features = gaps[0]
    floors, tops = columns.cells(features, gaps[1:])
    lows, highs = tops[0], floors[1]
    if np.count_nonzero(job.ranked):
        lows, highs = np.where(job.ranked[features], np.nan, [lows, highs])
    if keeps(type(cuts), "values", "across"):
        values = checked("strategy", cuts, cuts.values, lows, highs, features, schema)
    else:
        values = np.full(len(which), np.nan)
    placed, is_placed = only_cuts(features, values), (lows <= values) & (values < highs)
    if np.count_nonzero(is_placed) == len(which):
        return placed
    rest = np.flatnonzero(~is_placed)
    fields = [job.fields[feature] for feature in features[rest].tolist()]
    ends = zip(fields, tops[0, rest].tolist(), floors[1, rest].tolist(), strict=True)
    splits = [
        cuts.across(Gap(x.value(low), x.value(high), x.feature, schema)) for x, low, high in ends
    ]
    return merged([(np.arange(len(which)), placed), (rest, made(columns, splits))], len(which))


@kernel
def _gaps(keys: Index, spans: Ints2, which: Ints, numbers: Ints, gaps: OutInts2) -> None:
    """Each gap's feature, and the entries below and above it."""
    for i, column in enumerate(which):
        begin = spans[column, BEGIN]
        above = begin + numbers[i] + 1
        if spans[column, SIZE] < spans[column, MIDDLE] - begin:
            above, passed = begin, 0
            while passed <= numbers[i]:
                above += 1
                passed += int(keys[above] < 0)
        gaps[0, i] = spans[column, FEATURE]
        gaps[1, i], gaps[2, i] = int(keys[above - 1]) & ENTRY, int(keys[above]) & ENTRY
