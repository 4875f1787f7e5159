"""From columns and their strategies to blocks of candidates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Ints
from treelib_fp.engine.candidates import Block
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.cutting import cut_blocks
from treelib_fp.engine.listed import listed_blocks
from treelib_fp.engine.placing import in_windows, placed, places_for, window
from treelib_fp.engine.sums import Numbers
from treelib_fp.kernels import checkpoint
from treelib_fp.protocols.offers import Cuts, Offer, Pattern, Splits, Strategy
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.tree.splits import IsMissing, Split, features_of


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
    if isinstance(offer, Cuts):
        yield from cut_blocks(offer, columns, which, lack)
    elif isinstance(offer, Pattern):
        columns.require_single_values(which, offer)
        yield from placed(_joined(_patterned(offer, columns, which)), lack)


def _patterned(pattern: Pattern, columns: Columns, which: Ints) -> Iterator[Block]:
    """A pattern's candidates, for columns with equally many values at a time."""
    statistic, width = columns.level.fit.config.statistic, len(columns.known)

    def make(which: Ints, numbers: Ints) -> list[Split]:
        pairs = zip(map(columns.view, which.tolist()), numbers.tolist(), strict=True)
        return [checked("strategy", pattern, pattern.split, *pair) for pair in pairs]

    for column, by_value in _by_size(columns, which):
        values = by_value.shape[-1]
        count = checked("strategy", pattern, pattern.count, values, width, statistic)
        step = max(window(width) // max(count, values), 1)
        for start in range(0, len(column) if count else 0, step):
            some, own = column[start : start + step], by_value[:, start : start + step]
            sums = checked("strategy", pattern, pattern.children, own, statistic)
            if sums.shape[::2] != (width, len(some)) or sums.shape[3:] != (count,):
                raise fault("strategy", pattern, f"returned the shape {sums.shape}", own)
            flat = np.ascontiguousarray(sums).reshape(width, sums.shape[1], -1)
            first = np.zeros(len(some), np.int64)
            levels = first + pattern.named(values)
            yield Block(columns, make, some, first, first + count, flat, levels=levels)


def _by_size(columns: Columns, which: Ints) -> Iterator[tuple[Ints, Array]]:
    """Columns with equally many values, and their (width, columns, values) sums."""
    which, width = which[columns.sizes[which].argsort(kind="stable")], len(columns.known)
    for some in in_windows(which, columns.sizes[which], window(width)):
        sums, column, value = columns.value_sums(some), 0, 0
        for values, equals in groupby(columns.sizes[some].tolist()):
            count = len(list(equals))
            own = sums[:, value : value + count * values].reshape(width, count, values)
            yield some[column : column + count], own
            column, value = column + count, value + count * values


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
