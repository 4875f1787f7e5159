"""Step 2, propose: strategies turn columns into batches of candidates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from treelib_fp.arrays import Array, Ints, bounds_of
from treelib_fp.engine.candidates import Candidates, made
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.halves import Halves
from treelib_fp.engine.level import only_cuts
from treelib_fp.engine.listed import cut_at, first_above, listed
from treelib_fp.engine.patterns import patterned
from treelib_fp.engine.sweep import swept
from treelib_fp.kernels import checkpoint
from treelib_fp.protocols.entries import BEGIN, ENTRY, MIDDLE
from treelib_fp.protocols.missing import places_of
from treelib_fp.protocols.offers import (
    Cuts,
    OneCut,
    Pattern,
    Splits,
    Strategy,
    batch_form,
    clear_of,
)
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.splits import IsMissing, Split, Threshold, features_of
from treelib_fp.tree.stacks import taken


def propose(columns: Columns, only_best: bool = True) -> Iterator[Candidates]:
    """The candidates of the columns, once for each place of the rows without a value.

    If `only_best` are wanted, those that are known to lose to another of their run may be left out.
    """
    fit = columns.level.fit
    yield from columns.candidates() if isinstance(columns, Halves) else _planned(columns, only_best)
    if columns.missing is not None and 1 in places_of(fit.config.missing, 1):
        yield from _missing_against_present(columns, max(map(len, fit.plans)))


def _planned(columns: Columns, only_best: bool) -> Iterator[Candidates]:
    """The candidates of each column's strategies."""
    fit = columns.level.fit
    plans = fit.plan_of.take(columns.features) if len(fit.plans) > 1 else None
    for number, plan in enumerate(fit.plans):
        alike = columns if plans is None else columns.take((plans == number).nonzero()[0])
        for rank, strategy in enumerate(plan if len(alike.spans) else ()):
            for candidates in _lifted(strategy, alike, only_best):
                candidates.rank = rank
                yield candidates


def given(splits: Sequence[Split], columns: Columns) -> Iterator[Candidates]:
    """The candidates of one given split for each node."""
    names, features = [features_of(split)[0] for split in splits], columns.schema.layout.features
    for column, (node, feature, *_, size) in enumerate(columns.spans.tolist()):
        if size and features[feature].name == names[node]:
            if isinstance(split := splits[node], IsMissing):
                yield from _missing_against_present(columns.take(np.array([column])), 0)
            else:
                yield from listed(split, columns, {column: [split]})


def _lifted(strategy: Any, columns: Columns, only_best: bool) -> Iterable[Candidates]:
    form, is_whole = batch_form(strategy)
    if not is_whole:
        return _column_by_column(strategy, columns, only_best)
    if form is Cuts:
        return swept(strategy, columns, only_best=only_best)
    return (patterned if form is Pattern else _one_cut)(strategy, columns)


def _one_cut(strategy: OneCut, columns: Columns) -> Iterator[Candidates]:
    columns = columns.take(np.flatnonzero(columns.sizes > 1))
    ends = columns.keys[[columns.spans[:, BEGIN], columns.spans[:, MIDDLE] - 1]] & ENTRY
    (_, highs), (lows, _) = columns.cells(columns.features, ends)
    is_plain = columns.level.fit.job.floats[columns.features] & np.isfinite([lows, highs]).all(0)
    if not is_plain.all():
        yield from _among_values(strategy, columns.take(np.flatnonzero(~is_plain)))
        columns = columns.take(np.flatnonzero(is_plain))
        lows, highs = lows[is_plain], highs[is_plain]
    cuts = strategy.cuts(columns.level.keys[columns.nodes], columns.features, lows, highs)
    above = first_above(columns, cuts)
    floors, _ = columns.cells(columns.features, columns.keys[above] & ENTRY)
    splits = only_cuts(columns.features, clear_of(floors, cuts))
    yield from cut_at(columns, above, lambda _, __, at: taken(splits, at), np.arange(len(cuts)))


def _among_values(strategy: OneCut, columns: Columns) -> Iterator[Candidates]:
    """For columns that are not of finite floats, such as dates: a cut at one of their values."""
    numbers = strategy.numbers(columns.level.keys[columns.nodes], columns.features, columns.sizes)
    above = columns.ranges()[1, bounds_of(columns.sizes)[:-1] + numbers]
    cells = columns.cells(columns.features, columns.keys[above - 1] & ENTRY)[1]

    def make(own: Columns, which: Ints, at: Ints) -> FlatSplits:
        fields = map(own.level.fit.job.fields.__getitem__, own.features[which].tolist())
        pairs = zip(fields, cells[at].tolist(), strict=True)
        return made(own, [Threshold(x.feature.name, x.value(cell)) for x, cell in pairs])

    return cut_at(columns, above, make, np.arange(len(above)))


def _column_by_column(
    strategy: Strategy, columns: Columns, only_best: bool
) -> Iterator[Candidates]:
    """Call a strategy for each column. What it returns of a batch form's splits is batched."""
    runs: defaultdict[int, list[tuple[int, ...]]] = defaultdict(list)
    offers: dict[int, Any] = {}
    lists: dict[int, Sequence[Split]] = {}
    for column, view in enumerate(columns.views()):
        checkpoint()
        splits = checked("strategy", strategy, strategy, view) if view.size else ()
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
        yield from _within(offers[key], columns, np.array(wanted), only_best)
    yield from listed(strategy, columns, lists)


def _is_a_run(splits: Splits) -> bool:
    is_ascending = type(splits.numbers) is range and splits.numbers.step > 0
    return is_ascending and batch_form(splits.offer)[0] in (Cuts, Pattern)


def _within(offer: Any, columns: Columns, wanted: Array, only_best: bool) -> Iterator[Candidates]:
    """An offer's candidates whose numbers are in a range. `wanted` has a column and its range."""
    columns = columns.take(wanted[:, 0])
    columns.spans = np.hstack([columns.spans, wanted[:, 1:]])  # so the ranges follow the columns
    if isinstance(offer, Cuts):
        return swept(offer, columns, ranged=True, only_best=only_best)
    return map(Candidates.within_ranges, patterned(offer, columns))


def _missing_against_present(columns: Columns, rank: int) -> Iterator[Candidates]:
    if runs := len(which := (columns.lacking & (columns.sizes > 0)).nonzero()[0]):
        columns, sums = columns.take(which), np.empty((len(columns.known), 2, runs))
        sums[:, 0], sums[:, 1] = columns.missing, columns.known
        columns.places, bounds = np.zeros(runs, np.int64), np.arange(runs + 1)
        yield Candidates(columns, _is_missing, 0 * which, bounds, sums, 2, IsMissing, rank=rank)


def _is_missing(columns: Columns, which: Ints, numbers: Ints) -> FlatSplits:
    features = columns.schema.layout.features
    return made(columns, [IsMissing(features[at].name) for at in columns.features[which]])
