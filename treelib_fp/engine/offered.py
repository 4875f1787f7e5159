"""From columns and their strategies to blocks of candidates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Floats2, Ints, bounds_of, ranges
from treelib_fp.engine.candidates import Block
from treelib_fp.engine.columns import MOST_SUMS, Columns
from treelib_fp.engine.listed import listed_blocks
from treelib_fp.engine.placing import placed, places_for, window
from treelib_fp.engine.purest import purest_blocks
from treelib_fp.engine.sums import ENTRY, Numbers, one_per_value, sweep
from treelib_fp.engine.tallying import Summaries
from treelib_fp.kernels import checkpoint
from treelib_fp.protocols.offers import Cuts, Offer, Pattern, Splits, Strategy
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.protocols.purest import PurestCut
from treelib_fp.tree.splits import IsMissing, Split, Threshold, features_of
from treelib_fp.tree.values import at_least


def blocks(columns: Columns) -> Iterator[tuple[int, Block]]:
    """Every candidate of the columns. Within a column, blocks of lower rank win ties."""
    plans, plan_of = columns.level.fit.plans
    lacking = columns.end > columns.middle
    groups = np.where(columns.sizes > 0, plan_of[columns.feature] * 2 + lacking, -1)
    for group in np.flatnonzero(np.bincount(groups + 1)[1:]).tolist():
        which, plan, lack = np.flatnonzero(groups == group), plans[group // 2], bool(group % 2)
        for rank, strategy in enumerate(plan):
            for block in _lifted(strategy, columns, which, lack):
                yield rank, block
        if lack and 1 in places_for(columns, 1, lack):
            yield len(plan), _missing_against_present(columns, which)


def given_blocks(splits: Sequence[Split], columns: Columns) -> Iterator[tuple[int, Block]]:
    """The candidates of one given split for each node."""
    names = [features_of(split)[0] for split in splits]
    features = columns.level.fit.features
    for column, (node, feature) in enumerate(zip(columns.node, columns.feature, strict=True)):
        if features[feature].name == names[node] and columns.sizes[column]:
            lack = bool(columns.end[column] > columns.middle[column])
            if not isinstance(splits[node], IsMissing):
                for block in listed_blocks(splits[node], columns, {column: [splits[node]]}, lack):
                    yield 0, block
            elif lack:
                yield 0, _missing_against_present(columns, np.array([column]))


def _lifted(strategy: Strategy, columns: Columns, which: Ints, lack: bool) -> Iterator[Block]:
    """Call a strategy once per column unless it has a batch form, and batch what it returns."""
    if _is_batched(strategy, columns):
        yield from _offered(strategy, columns, which, lack)
        return
    offers: defaultdict[Offer, list[int]] = defaultdict(list)
    listed: dict[int, Sequence[Split]] = {}
    for column in which.tolist():
        checkpoint()
        view = columns.view(column)
        splits = checked("strategy", strategy, strategy, view)
        if type(splits) is Splits and splits.column is view and _is_batched(splits.offer, columns):
            offers[splits.offer].append(column)
        elif isinstance(splits, Iterable):
            listed[column] = checked("strategy", strategy, lambda _, s=splits: list(s), view)
        else:
            raise fault("strategy", strategy, f"returned {splits!r}, not some splits", view)
    for offer, members in offers.items():
        yield from _offered(offer, columns, np.array(members), lack)
    yield from listed_blocks(strategy, columns, listed, lack)


def _is_batched(strategy: Strategy, columns: Columns) -> bool:
    adds_up = isinstance(columns.entries.tallier, Numbers)
    return isinstance(strategy, Cuts) or (adds_up and isinstance(strategy, Pattern))


def _offered(offer: Strategy, columns: Columns, which: Ints, lack: bool) -> Iterator[Block]:
    which = which[columns.sizes[which] > 1]
    if not len(which):
        return
    tallier = columns.entries.tallier
    if isinstance(offer, Pattern):
        columns.require_single_values(which, offer)
        yield from placed(_joined(_patterned(offer, columns, which)), lack)
    elif isinstance(offer, PurestCut) and isinstance(tallier, Numbers):
        make = partial(_thresholds, offer, columns)
        yield from placed(purest_blocks(offer, tallier, columns, which, make), lack)
    elif isinstance(offer, Cuts) and isinstance(tallier, Numbers):
        yield from placed(_swept(offer, tallier, columns, which), lack)
    elif isinstance(offer, Cuts) and isinstance(tallier, Summaries):
        windows = (columns.end - columns.begin)[which].cumsum() // window(len(columns.known))
        for some in np.split(which, np.flatnonzero(np.diff(windows)) + 1):
            for place in places_for(columns, 2, lack):
                yield _run_through(offer, tallier, columns, some, place, lack)


def _thresholds(cuts: Cuts, columns: Columns, which: Ints, numbers: Ints) -> list[Split]:
    return [cuts.across(gap) for gap in columns.gaps(which, numbers)]


def _narrowed(cuts: Cuts, block: Block, sides: Floats2) -> Block:
    if not cuts.least:
        return block
    weights = block.columns.known[0, block.column]
    least = np.broadcast_to(cuts.least_of(weights, block.level.fit.schema), weights.shape)
    return evolve(block, allowed=at_least(np.minimum(*sides), block.spread(least)))


def _swept(cuts: Cuts, numbers: Numbers, columns: Columns, which: Ints) -> Iterator[Block]:
    """All cuts, a window at a time; a column may go on from one window to the next."""
    make = partial(_thresholds, cuts, columns)
    bounds = bounds_of(columns.sizes[which] - 1)
    total, step = bounds.item(-1), window(numbers.width)
    below, resume = np.empty(numbers.width), -1
    keys, begins = columns.keys, columns.begin[which]
    tied = numbers.width > 4 and 3 * total < (columns.middle[which] - begins).sum()
    if tied and total * numbers.width < MOST_SUMS // 8:  # then add up each value's entries once
        keys, numbers = one_per_value(columns.value_sums(which))
        begins = bounds[:-1] + np.arange(len(which))
    for start in range(0, total, step):
        stop = min(start + step, total)
        low, high = bounds.searchsorted((start + 1, stop)).tolist()
        edges = bounds[low - 1 : high + 1].copy()
        first = np.zeros(len(edges) - 1, np.int64)
        first[0], edges[0], edges[-1] = start - edges[0], start, stop
        column, sizes = which[low - 1 : high], edges[1:] - edges[:-1]
        sums = np.empty((numbers.width, 2, stop - start))
        runs = begins[low - 1 : high], sizes, resume if first[0] else -1
        known = columns.known.take(column, axis=1)
        resume = int(sweep(keys, *runs, *numbers[:3], known, below, sums))
        block = Block(columns, make, column, first, sizes, sums, kind=Threshold)
        yield _narrowed(cuts, block, sums[0])


def _run_through(
    cuts: Cuts, tallier: Summaries, columns: Columns, which: Ints, place: int | None, lack: bool
) -> Block:
    """All cuts of a statistic that does not add up: it runs up each column, and then down."""
    begin, middle, end = columns.begin[which], columns.middle[which], columns.end[which]
    sizes, known = columns.sizes[which] - 1, middle - begin
    ends = np.delete(columns.ranges(which)[1], bounds_of(sizes + 1)[1:] - 1)
    below = ends - begin.repeat(sizes)
    sides = []
    for child, counts in enumerate([below, known.repeat(sizes) - below]):
        extra = (end - middle) * (place == child)
        bounds = bounds_of(extra + known)
        order = -ranges(1 - middle, known) if child else ranges(begin, known)
        if place == child:
            order = np.insert(order, bounds_of(known)[:-1].repeat(extra), ranges(middle, extra))
        running = tallier.running(columns.keys[order] & ENTRY, bounds)
        sides.append(running.take((bounds[:-1] + extra - 1).repeat(sizes) + counts, axis=1))
    missing = columns.missing[:, which]
    weights = np.stack([side[0] for side in sides])
    if place == 2:
        sides.append(missing.repeat(sizes, axis=1))
    elif place is not None:
        weights[place] -= missing[0].repeat(sizes)
    make = partial(_thresholds, cuts, columns)
    runs = which, np.zeros_like(which), sizes
    block = Block(columns, make, *runs, np.stack(sides, axis=1), place, kind=Threshold)
    if lack and place is None:
        block = evolve(block, parent=columns.known[:, which], left_out=missing[0])
    return _narrowed(cuts, block, weights)


def _patterned(pattern: Pattern, columns: Columns, which: Ints) -> Iterator[Block]:
    """A pattern's candidates, for columns with equally many values at a time."""
    statistic, width = columns.level.fit.config.statistic, len(columns.known)

    def make(which: Ints, numbers: Ints) -> list[Split]:
        pairs = zip(map(columns.view, which.tolist()), numbers.tolist(), strict=True)
        return [checked("strategy", pattern, pattern.split, *pair) for pair in pairs]

    which = which[columns.sizes[which].argsort(kind="stable")]
    start = 0
    for values, equals in groupby(columns.sizes[which].tolist()):
        stop = start + len(list(equals))
        count = checked("strategy", pattern, pattern.count, values, width, statistic)
        step = max(window(width) // max(count, values), 1)
        for i in range(start, stop if count else start, step):
            column = which[i : min(i + step, stop)]
            by_value = columns.value_sums(column).reshape(width, len(column), values)
            sums = checked("strategy", pattern, pattern.children, by_value, statistic)
            if sums.shape[::2] != (width, len(column)) or sums.shape[3:] != (count,):
                raise fault("strategy", pattern, f"returned the shape {sums.shape}", by_value)
            flat = np.ascontiguousarray(sums).reshape(width, sums.shape[1], -1)
            first = np.zeros_like(column)
            levels = first + pattern.named(values)
            yield Block(columns, make, column, first, first + count, flat, levels=levels)
        start = stop


def _joined(blocks: Iterator[Block]) -> Iterator[Block]:
    """Small blocks of one pattern as larger ones, since each call of a score has its price."""
    waiting: list[Block] = []
    size = 0
    for block in blocks:
        if waiting and (
            block.sums.shape[1] != waiting[0].sums.shape[1] or size > window(len(block.sums))
        ):
            yield _join(waiting)
            waiting, size = [], 0
        waiting.append(block)
        size += block.size
    if waiting:
        yield _join(waiting)


def _join(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    names = "column", "first", "sizes", "sums", "levels"
    parts: Any = {name: np.concatenate([getattr(b, name) for b in blocks], -1) for name in names}
    return evolve(blocks[0], **parts)


def _missing_against_present(columns: Columns, which: Ints) -> Block:
    def make(which: Ints, numbers: Ints) -> list[Split]:
        return [IsMissing(columns.level.fit.features[i].name) for i in columns.feature[which]]

    sums = np.stack([columns.missing[:, which], columns.known[:, which]], axis=1)
    runs = which, np.zeros_like(which), np.ones_like(which)
    return Block(columns, make, *runs, sums, 0, kind=IsMissing)
