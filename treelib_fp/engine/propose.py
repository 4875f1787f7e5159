"""Step 2, propose: strategies turn columns into batches of candidates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Ints, bounds_of, in_windows
from treelib_fp.engine.candidates import Candidates, Made, made, window
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.listed import by_sides, cut_at, first_above, in_each_place, listed
from treelib_fp.engine.sweep import swept
from treelib_fp.kernels import checkpoint
from treelib_fp.protocols.entries import BEGIN, END, ENTRY, MIDDLE, Numbers
from treelib_fp.protocols.missing import places_of
from treelib_fp.protocols.offers import Cuts, OneCut, Pattern, Splits, Strategy, batch_form
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.tree.splits import IsMissing, Split, features_of


def propose(columns: Columns) -> Iterator[Candidates]:
    """Every candidate of the columns, once for each place of the rows without a value."""
    fit = columns.level.fit
    for plan, alike in _alike(columns):
        for rank, strategy in enumerate(fit.plans[plan]):
            for candidates in _lifted(strategy, alike):
                candidates.rank = rank
                yield candidates
        if alike.missing is not None and 1 in places_of(fit.config.missing, 1):
            yield _missing_against_present(alike, len(fit.plans[plan]))


def given(splits: Sequence[Split], columns: Columns) -> Iterator[Candidates]:
    """The candidates of one given split for each node."""
    names, features = [features_of(split)[0] for split in splits], columns.schema.layout.features
    for _, alike in _alike(columns):
        for column, (node, feature, *_) in enumerate(alike.spans.tolist()):
            if features[feature].name != names[node]:
                continue
            if not isinstance(split := splits[node], IsMissing):
                yield from listed(split, alike, {column: [split]})
            elif alike.missing is not None:
                yield _missing_against_present(alike.take(np.array([column])), 0)


def _alike(columns: Columns) -> Iterable[tuple[int, Columns]]:
    """The columns that have a value, grouped by their plan and by whether any row lacks it."""
    fit, spans = columns.level.fit, columns.spans
    if len(fit.plans) == 1 and columns.missing is None:
        return [(0, columns)]
    groups = np.take(fit.plan_of, columns.features) * 2 + (spans[:, END] > spans[:, MIDDLE])
    groups[columns.sizes == 0] = -1
    found = []
    for group in np.flatnonzero(np.bincount(groups + 1)[1:]).tolist():
        alike = columns.take(np.flatnonzero(groups == group))
        alike.missing = alike.missing if group % 2 else None
        found.append((group // 2, alike))
    return found


def _lifted(strategy: Any, columns: Columns) -> Iterable[Candidates]:
    form, is_whole = batch_form(strategy)
    if not is_whole:
        return _column_by_column(strategy, columns)
    return {Cuts: swept, Pattern: _patterned, OneCut: _one_cut}[form](strategy, columns)  # type: ignore[operator, no-any-return]


def _one_cut(strategy: OneCut, columns: Columns) -> Iterator[Candidates]:
    columns = columns.take(np.flatnonzero(columns.sizes > 1))
    ends = columns.keys[[columns.spans[:, BEGIN], columns.spans[:, MIDDLE] - 1]] & ENTRY
    (_, highs), (lows, _) = columns.cells(columns.features, ends)
    is_plain = columns.level.fit.job.floats[columns.features] & np.isfinite([lows, highs]).all(0)
    is_plain &= type(columns.numbers) is Numbers
    if not is_plain.all():
        yield from _column_by_column(strategy, columns.take(np.flatnonzero(~is_plain)))
        columns = columns.take(np.flatnonzero(is_plain))
        lows, highs = lows[is_plain], highs[is_plain]
    cuts = strategy.cuts(columns.level.keys[columns.nodes], columns.features, lows, highs)
    above = columns.ranges()[1, ::2] if (columns.sizes == 2).all() else first_above(columns, cuts)
    yield from cut_at(columns, above, lambda _, __, at: (cuts[at], None), np.arange(len(cuts)))


def _column_by_column(strategy: Strategy, columns: Columns) -> Iterator[Candidates]:
    """Call a strategy for each column. What it returns of a batch form's splits is batched."""
    runs: defaultdict[int, list[tuple[int, ...]]] = defaultdict(list)
    offers: dict[int, Any] = {}
    lists: dict[int, Sequence[Split]] = {}
    for column, view in enumerate(columns.views()):
        checkpoint()
        splits = checked("strategy", strategy, strategy, view)
        if type(splits) is Splits and splits.column is view and _is_a_run(splits):
            offer, numbers = splits.offer, splits.numbers
            if id(offer) not in offers:  # a strategy may make an equal offer at each call
                offer = next((each for each in offers.values() if each == offer), offer)
                offers[id(offer)] = offer
            runs[id(offer)].append((column, numbers.start, numbers.stop, numbers.step))  # type: ignore[attr-defined]
        elif isinstance(splits, Iterable):
            lists[column] = checked("strategy", strategy, lambda _, s=splits: list(s), view)
        else:
            raise fault("strategy", strategy, f"returned {splits!r}, not some splits", view)
    for key, wanted in runs.items():
        yield from _within(offers[key], columns, np.array(wanted))
    yield from listed(strategy, columns, lists)


def _is_a_run(splits: Splits) -> bool:
    is_ascending = type(splits.numbers) is range and splits.numbers.step > 0
    return is_ascending and batch_form(splits.offer)[0] in (Cuts, Pattern)


def _within(offer: Any, columns: Columns, wanted: Array) -> Iterator[Candidates]:
    """An offer's candidates whose numbers are in a range. `wanted` has a column and its range."""
    columns = columns.take(wanted[:, 0])
    columns.spans = np.hstack([columns.spans, wanted[:, 1:]])  # so the ranges follow the columns
    every = (
        swept(offer, columns, every=True) if isinstance(offer, Cuts) else _patterned(offer, columns)
    )
    for candidates in every:
        starts, stops, steps = candidates.columns.spans[:, -3:].T
        candidates.keep(starts, stops, steps)
        yield candidates


def _patterned(pattern: Pattern, columns: Columns) -> Iterator[Candidates]:
    """A pattern's candidates."""
    several = np.flatnonzero(columns.sizes > 1)
    if not len(several):
        return
    columns = columns.take(several[columns.sizes[several].argsort(kind="stable")])
    columns.require_single_values(pattern)
    make = partial(_splits, pattern)
    if type(columns.numbers) is Numbers:
        for candidates in _joined(_by_sums(pattern, columns, make), window(len(columns.known))):
            yield from in_each_place(candidates)
        return
    for column, view in enumerate(columns.views()):
        sides = checked("strategy", pattern, pattern.sides, view)
        yield from by_sides(
            columns.take(slice(column, column + 1)), sides, make, pattern.named(view.size)
        )


def _splits(pattern: Pattern, columns: Columns, which: Ints, numbers: Ints) -> Made:
    pairs = zip(columns.take(which).views(), numbers.tolist(), strict=True)
    return made(columns, which, [checked("strategy", pattern, pattern.split, *x) for x in pairs])


def _by_sums(pattern: Pattern, columns: Columns, make: Any) -> Iterator[Candidates]:
    """From the sums of the values, for columns with equally many at a time."""
    statistic, width = columns.level.fit.config.statistic, len(columns.known)
    for some in map(columns.take, in_windows(columns.sizes, window(width))):
        sums, column, value = some.value_sums(), 0, 0
        for values, equals in groupby(some.sizes.tolist()):
            count = checked("strategy", pattern, pattern.count, values, width, statistic)
            stop, step = column + len(list(equals)), max(window(width) // max(count, values), 1)
            for start in range(column, stop, step):
                size = min(step, stop - start)
                own = sums[:, value : (value := value + size * values)].reshape(width, size, values)
                if not count:
                    continue
                found = checked("strategy", pattern, pattern.children, own, statistic)
                if found.shape[::2] != (width, size) or found.shape[3:] != (count,):
                    raise fault("strategy", pattern, f"returned the shape {found.shape}", own)
                flat = np.ascontiguousarray(found).reshape(width, found.shape[1], -1)
                firsts, bounds = np.zeros(size, np.int64), np.arange(size + 1) * count
                runs = some.take(slice(start, start + size)), make, firsts, bounds
                yield Candidates(*runs, flat, found.shape[1], levels=firsts + pattern.named(values))
            column = stop


def _joined(batches: Iterator[Candidates], room: int) -> Iterator[Candidates]:
    """Small batches of one pattern as larger ones, since each call of a score has its price."""
    waiting: list[Candidates] = []
    size = 0
    for batch in batches:
        if waiting and (batch.ways != waiting[0].ways or size > room):
            yield _join(waiting)
            waiting, size = [], 0
        waiting.append(batch)
        size += batch.size
    if waiting:
        yield _join(waiting)


def _join(batches: list[Candidates]) -> Candidates:
    if len(batches) == 1:
        return batches[0]

    def joined(items: Sequence[Any], name: str, axis: int = -1) -> Any:
        arrays = [getattr(each, name) for each in items]
        return None if arrays[0] is None else np.concatenate(arrays, axis)

    parts = [each.columns for each in batches]
    sums = {name: joined(parts, name) for name in ("known", "missing")}
    return evolve(
        batches[0],
        columns=evolve(parts[0], spans=joined(parts, "spans", 0), **sums),
        bounds=bounds_of(np.concatenate([np.diff(each.bounds) for each in batches])),
        **{name: joined(batches, name) for name in ("firsts", "sums", "levels")},
    )


def _missing_against_present(columns: Columns, rank: int) -> Candidates:
    assert columns.missing is not None
    sums, bounds = (
        np.stack([columns.missing, columns.known], axis=1),
        np.arange(len(columns.spans) + 1),
    )
    runs = columns, _is_missing, 0 * bounds[1:], bounds
    return Candidates(*runs, np.ascontiguousarray(sums), 2, IsMissing, place=0, rank=rank)


def _is_missing(columns: Columns, which: Ints, numbers: Ints) -> Made:
    features = columns.schema.layout.features
    return made(columns, which, [IsMissing(features[at].name) for at in columns.features[which]])
