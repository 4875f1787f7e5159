"""Drawing observations with replacement, for the trees of a forest (Breiman 1996).

As with folds, a draw follows from the ranks of the rows' values, and not from their order.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Ints, bounds_of, is_unit, read_only, take
from treelib_fp.errors import AMBIGUOUS_WEIGHTS, DataError
from treelib_fp.pruning.folds import MOST_OBSERVATIONS, Drawn, kinds_of
from treelib_fp.table.table import Rows

LISTED = 2**20
"""Rows that count more observations than this, and 8 each, are drawn from by a multinomial."""


class Draw(NamedTuple):
    """The rows that were drawn, and how many observations of each row of the table were not."""

    seen: Rows
    unseen: Array


class Urn(NamedTuple):
    """So many `units`, which are groups or else observations. `draw(rows, seed, size)` draws."""

    units: int
    draw: Callable[[Rows, int, int], Draw]


def urn_of(rows: Rows) -> Urn:
    """The urn of a whole table's rows, which may be weighed anew for each draw."""
    groups, counts = rows.table.groups, rows.table.counts
    if groups is not None:
        if not groups.any():
            raise DataError("drawing whole groups needs at least two, and these rows are of one")
        return _of_units(groups)
    if counts is None:
        raise DataError(AMBIGUOUS_WEIGHTS)
    if counts.sum() >= MOST_OBSERVATIONS:
        raise DataError(f"a sample is drawn from under 2**62 observations, got {counts.sum():g}")
    whole = counts.astype(np.int64)
    order = np.lexsort((whole, kinds_of(rows, whole)))
    return _of_units(order.argsort()) if is_unit(counts) else _of_counts(whole, order)


def _times(seed: int, size: int, units: int) -> Ints:
    """How often each unit is drawn. The raw stream is the same in every version of NumPy."""
    drawn = np.random.PCG64(seed).random_raw(size) % np.uint64(units)
    return np.bincount(drawn.view(np.int64), minlength=units)


def _of_units(unit_of: Ints) -> Urn:
    """An urn from which each row comes whole, as often as its unit."""
    units = int(unit_of.max()) + 1

    def draw(rows: Rows, seed: int, size: int) -> Draw:
        times = _times(seed, size, units)[unit_of]
        kept = (times > 0).nonzero()[0]
        return Draw(_drawn(rows, kept, times[kept], np.ones_like(kept)), times == 0)

    return Urn(units, draw)


def _of_counts(counts: Ints, order: Ints) -> Urn:
    """An urn of the observations of some rows, which lie in it in this order."""
    ordered, back, units = counts[order], order.argsort(), int(counts.sum())
    starts = bounds_of(ordered)[:-1]

    def draw(rows: Rows, seed: int, size: int) -> Draw:
        if units <= max(LISTED, 8 * rows.size):
            each = _times(seed, size, units)
            times, distinct = (np.add.reduceat(x, starts)[back] for x in (each, each.clip(max=1)))
        else:
            times = np.random.default_rng(seed).multinomial(size, ordered / units)[back]
            expected = -counts * np.expm1(times * np.log1p(-1 / (counts + 1e-9)))
            distinct = expected.round().astype(np.int64)
        kept = times.nonzero()[0]
        return Draw(_drawn(rows, kept, times[kept], distinct[kept], counts), counts - distinct)

    return Urn(units, draw)


def _drawn(rows: Rows, kept: Ints, times: Ints, distinct: Ints, counts: Ints | None = None) -> Rows:
    """Whole weights stay whole."""
    weights = take(rows.weights, kept)
    weights = (weights if counts is None else weights / counts[kept]) * times
    return Drawn(rows.table, read_only(rows.index[kept]), read_only(weights), distinct)
