"""Dividing rows into those to learn from and those to hold out.

Observations are dealt at random, evenly within each class. The deal follows from the ranks of the
rows' values alone, so their order, container and units change nothing, and a row that counts seven
observations is dealt as seven equal rows are.
"""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from math import floor, sqrt
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Ints, OutInts, OutInts2, is_unit, read_only
from treelib_fp.errors import DataError
from treelib_fp.kernels import helper, kernel
from treelib_fp.table.table import Rows
from treelib_fp.tree.values import MARGIN

MOST_OBSERVATIONS = 2**62

ROUNDING = 1e-13
"""Targets or weights this close, relative to their size, share a rank: scaling may merge them."""

_MODULUS = 2**31 - 1


class Fold(NamedTuple):
    """Rows to learn from, and rows to test on. A row of several observations may be in both."""

    seen: Rows
    unseen: Rows


@frozen(eq=False, repr=False)
class Drawn(Rows):
    """Rows of a sample. Each holds so many `distinct` observations, whose copies stay together."""

    distinct: Ints


def dealt_folds(rows: Rows, count: int, seed: int, strata: Ints | None = None) -> Iterator[Fold]:
    """Folds that hold out each observation once, with any groups whole. None is empty.

    They are even within each of the `strata`, or else within each class.
    """
    strata = _strata(rows) if strata is None else strata
    if rows.table.groups is not None:
        groups = _groups(rows)
        rarest = np.zeros(groups.max() + 1, np.int64)  # a group counts for its rarest class
        np.maximum.at(rarest, groups, _rarity(strata, groups))
        which, folds, _ = _dealt(np.arange(len(rarest)), rarest, np.ones_like(rarest), count, seed)
        folds = folds[which.argsort()][groups]
        for fold in range(folds.max() + 1):
            yield Fold(rows.take(folds != fold), rows.take(folds == fold))
        return
    counts = _observations(rows)
    which, folds, sizes = _dealt(kinds_of(rows, counts), strata, counts, count, seed)
    for fold in range(folds.max() + 1):
        held, own = np.zeros_like(counts), (folds == fold).nonzero()[0]
        held[which[own]] = sizes[own]
        yield Fold(*(_part(rows, each, counts) for each in (counts - held, held)))


def forward_folds(rows: Rows, count: int) -> Iterator[Fold]:
    """The groups in order, as `count + 1` blocks. Each but the first tests those before it."""
    if rows.table.groups is None:
        raise DataError(
            "cross_validated(forward=True) trains on earlier groups and tests on later ones. "
            "Pass groups=, such as the column of years or dates"
        )
    if not rows.table.groups_in_order:
        raise DataError(
            "cross_validated(forward=True) takes the groups in order, and theirs is only "
            "alphabetical. Give numbers or dates, or list the levels in ordered="
        )
    groups = _groups(rows)
    blocks = _ranks(groups * (count + 1) // (groups.max() + 1))
    for block in range(1, blocks.max() + 1):
        yield Fold(rows.take(blocks < block), rows.take(blocks == block))


def _groups(rows: Rows) -> Ints:
    assert rows.table.groups is not None
    groups = _ranks(rows.table.groups[rows.index])
    if not groups.any() and isinstance(rows, Drawn):
        raise DataError(
            "a tree's sample holds one group, so none can be held out. There are too few groups "
            "to both draw and cross-validate: pass sample=None, or a config that holds no rows out"
        )
    if not groups.any():
        raise DataError("holding out whole groups needs at least two, and these rows are of one")
    return groups


def _rarity(strata: Ints, groups: Ints) -> Ints:
    """For each row, the rank of its class, from the one that most groups have to the fewest."""
    width = strata.max() + 1
    spread = np.bincount(np.unique(groups * width + strata) % width)
    ranks: Ints = (-spread).argsort(kind="stable").argsort()[strata]
    return ranks


def _observations(rows: Rows) -> Ints:
    """Each row's observations. Where branches have shared rows out, a fraction counts as whole."""
    counts: Array = rows.distinct if isinstance(rows, Drawn) else rows.counts
    assert rows.table.counts is not None
    own = rows.table.counts[rows.index]
    is_shared = (abs(counts - counts.round()) > MARGIN * counts).any()
    counts = own if is_shared else np.minimum(counts, own)  # any more are copies
    if not 1.5 < (total := counts.sum()) < MOST_OBSERVATIONS:
        raise DataError(f"holding rows out needs from two to 2**62 observations, got {total:g}")
    return counts.round().astype(np.int64)


def _part(rows: Rows, amounts: Ints, counts: Ints) -> Rows:
    """So many of each row's `counts` observations."""
    kept = amounts.nonzero()[0]
    part, amounts, counts = rows.take(kept), amounts[kept], counts[kept]
    is_whole = (amounts == counts).all()
    weights = part.weights if is_whole else read_only(part.weights / counts * amounts)
    if isinstance(rows, Drawn):
        return Drawn(rows.table, part.index, weights, amounts)
    return Rows(rows.table, part.index, weights)


def _strata(rows: Rows) -> Ints:
    classes = rows.table.classes
    return _by_label(classes)[rows.target] if classes else np.zeros(rows.size, np.int64)


def kinds_of(rows: Rows, counts: Ints) -> Ints:
    """Each row's rank among the distinct rows: by class, features, amounts and then weight."""
    table, kinds = rows.table, _strata(rows)

    def refined(ranks: Ints) -> Ints:
        keys: Ints = kinds * (ranks.max() + 1) + ranks
        return keys if keys.max() < rows.size else _ranks(keys)

    for name, field in table.fields.items():
        cells, levels = table.cells(name)[rows.index], field.feature.levels
        if levels:
            cells = np.append(_by_label(levels), len(levels))[
                np.fmin(cells, len(levels)).astype(int)
            ]
        kinds = refined(_ranks(cells))
        if np.bincount(kinds).max() == 1:
            return kinds
    kinds = _ranks(kinds)
    for amounts in () if table.classes else np.atleast_2d(rows.target.T):
        ranks = _ranks(amounts, ROUNDING)
        ranks = 2 * ranks - ranks.max()
        upright = (counts * (kinds + 1) ** 3) @ ranks >= 0  # exact, and reversed with the target
        kinds = _ranks(refined((ranks if upright else -ranks) + ranks.max()))
    return kinds if is_unit(rows.weights) else refined(_ranks(rows.weights / counts, ROUNDING))


def _ranks(values: Array, tolerance: float = 0.0) -> Ints:
    """Each value's position among the distinct ones, with NaN last."""
    ordered = np.sort(values)
    distinct = ordered[np.append(True, (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1]))]
    is_few = len(distinct) < 256  # a search among few values beats sorting with positions
    ranks = distinct.searchsorted(values) if is_few else np.unique(values, return_inverse=True)[1]
    if not tolerance:
        return ranks
    merged: Ints = np.append(0, np.diff(distinct) > tolerance * abs(distinct[1:])).cumsum()[ranks]
    return merged


def _by_label(labels: Sequence[Any]) -> Ints:
    """Each label's rank by its number or text, since codes vary with the container."""
    keys = [(0, each) if isinstance(each, Real) else (1, str(each)) for each in labels]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))


def _dealt(kinds: Ints, strata: Ints, counts: Ints, folds: int, seed: int) -> Array:
    """Pieces of the rows, as three arrays: each one's row, its fold, and its observations."""
    order, folds = (strata * len(kinds) + kinds).argsort(), min(folds, int(counts.sum()))
    digest = blake2b(str(int(seed)).encode(), digest_size=8).digest()
    state = np.array([int.from_bytes(digest, "big") % (_MODULUS - 1) + 1], np.int64)
    pieces = np.empty((3, np.minimum(counts, folds).sum()), np.int64)
    pieces = pieces[:, : _deal(kinds[order], strata[order], counts[order], folds, state, pieces)]
    pieces[0] = order[pieces[0]]
    return pieces


@helper
def _uniform(state: OutInts) -> float:
    """The next number of Lehmer's generator, which is the same on every platform and version."""
    state[0] = state[0] * 48271 % _MODULUS
    return float(state[0] / _MODULUS)


@helper
def _hypergeometric(draws: int, good: int, total: int, state: OutInts) -> int:
    """How many good ones are among the draws: exact for one, else of the right mean and variance.

    An even share would not do. Each fold would be a small copy of the others, and noise would pass
    for signal.
    """
    share = good / total
    amount = draws * share
    if draws > 1:
        variance = amount * (1 - share) * (total - draws) / (total - 1)
        of_rounding = amount % 1 * (1 - amount % 1)
        normal = 2 * (_uniform(state) + _uniform(state) + _uniform(state)) - 3
        amount += normal * sqrt(max(variance - of_rounding, 0.0))
    return min(max(floor(amount + _uniform(state)), draws + good - total, 0), draws, good)


@helper
def _run_of(keys: Ints, counts: Ints, start: int) -> int:
    """The observations of the rows that have the same key as the one at `start`, from there on."""
    total, row = 0, start
    while row < len(keys) and keys[row] == keys[start]:
        total, row = total + int(counts[row]), row + 1
    return total


@kernel
def _deal(
    kinds: Ints, strata: Ints, counts: Ints, folds: int, state: OutInts, pieces: OutInts2
) -> int:
    """Write the pieces of rows that are sorted by stratum and kind, and return their number.

    A stratum gives each fold the room that dealing in turn would. Each kind draws its places from
    the room that is left, and its rows fill them in order.
    """
    room, places = np.zeros(folds, np.int64), np.zeros(folds, np.int64)
    dealt = left = written = fold = 0
    for row in range(len(kinds)):
        if row == 0 or strata[row] != strata[row - 1]:
            left = _run_of(strata, counts, row)
            for each in range(folds):
                room[each] = left // folds + ((each - dealt) % folds < left % folds)
            dealt += left
        if row == 0 or kinds[row] != kinds[row - 1]:
            draws, total, fold = _run_of(kinds, counts, row), left, 0
            left -= draws
            while draws:
                places[fold] = _hypergeometric(draws, int(room[fold]), total, state)
                draws, total = draws - int(places[fold]), total - int(room[fold])
                room[fold] -= places[fold]
                fold += 1
            fold = 0
        needed = int(counts[row])
        while needed:
            size = min(needed, int(places[fold]))
            if size:
                pieces[0, written], pieces[1, written], pieces[2, written] = row, fold, size
                places[fold] -= size
                needed, written = needed - size, written + 1
            else:
                fold += 1
    return written
