"""Bins: stretches of a feature's values that are never cut."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Array,
    Codes2,
    Floats,
    Floats2,
    Ints,
    OutCodes2,
    OutFloats2,
    Strided,
    Strided2,
    bounds_of,
)
from treelib_fp.kernels import in_threads, kernel
from treelib_fp.protocols.entries import unsigned
from treelib_fp.tree.values import MARGIN

LACKING = 255
"""The code of a missing cell, and so the most bins that one byte can tell apart."""

_RUN = 128


class Bins(NamedTuple):
    """The smallest and the largest cell of each bin, in order."""

    floors: Floats
    tops: Floats

    def codes(self, cells: Strided) -> Floats:
        """Each cell's bin, and NaN where it is missing."""
        return np.where(np.isnan(cells), np.nan, self.tops[:-1].searchsorted(cells))


class BinEnds(NamedTuple):
    """Every feature's bins end to end: bin `b` of feature `f` is at `starts[f] + b`."""

    starts: Ints
    floors: Floats
    tops: Floats

    @classmethod
    def of(cls, features: Iterable[Bins | None]) -> "BinEnds":
        bins = list(features)
        sizes = np.array([len(each.tops) if each else 0 for each in bins], np.int64)
        floors, tops = (np.concatenate([[], *(b[side] for b in bins if b)]) for side in (0, 1))
        return cls(bounds_of(sizes), floors, tops)

    def around(self, features: Ints, cells: Array) -> tuple[Array, Array]:
        """The floors and the tops of some cells' bins. Without bins a cell is both."""
        found = np.array([cells, cells])
        _around(*self, np.ascontiguousarray(features), found.reshape(2, -1))
        return found[0], found[1]


@kernel
def _around(starts: Ints, floors: Floats, tops: Floats, features: Ints, found: OutFloats2) -> None:
    # All cells take each step of the search together, so that none waits for its last step: 4x.
    size, widest = found.shape[1], 0
    lows, spans = np.empty(size, np.int64), np.empty(size, np.int64)
    for i in range(size):
        feature = features[np.uint32(i) % np.uint32(len(features))]
        lows[i], spans[i] = starts[feature], starts[feature + 1] - starts[feature]
        widest = max(widest, spans[i])
    while widest > 1:
        widest -= widest >> 1
        for i in range(size):
            half = spans[i] >> 1
            lows[i] += half * int(tops[unsigned(max(lows[i] + half - 1, 0))] < found[0, i])
            spans[i] -= half
    for i in range(size):
        if spans[i]:
            found[0, i], found[1, i] = floors[lows[i]], tops[lows[i]]


def quantile_bins(cells: Strided, weights: Strided | None, most: int) -> Bins:
    """At most `most` bins of about equal weight; a bin for each value if there are no more.

    >>> quantile_bins(np.arange(8.0), None, 2)
    Bins(floors=array([0., 4.]), tops=array([3., 7.]))
    """
    if weights is None:
        cells = np.sort(cells)
    else:
        order = np.fmin(cells, np.inf).argsort()
        order = order[~np.isnan(cells[order])]
        cells, weights = cells[order], weights[order]
    cells = cells[: cells.searchsorted(np.nan)]
    if not len(cells):
        return Bins(cells, cells)
    most = min(most, len(cells) + 1)
    tops = _quantiles(cells, weights, most)
    if len(tops) < most:  # few values, or heavy ones that would each use up several bins
        starts = np.flatnonzero(np.concatenate([[True], cells[1:] != cells[:-1]]))
        tops = cells[starts]
        if len(tops) > most:
            weights = np.add.reduceat(np.ones(len(cells)) if weights is None else weights, starts)
            tops = _quantiles(tops, _capped(weights, most), most)
    floors = cells[np.concatenate([[0], cells.searchsorted(tops[:-1], "right")])]
    return Bins(floors + 0.0, tops + 0.0)


def _quantiles(cells: Floats, weights: Array | None, most: int) -> Floats:
    shares = np.arange(1, most) / most * (1 - MARGIN)
    if weights is None:
        reached = np.ceil(shares * len(cells)).astype(int) - 1
    else:
        running = weights.cumsum()
        reached = running.searchsorted(shares * running[-1])
    return np.unique(np.append(cells[reached], cells[-1]))


def _capped(weights: Floats, most: int) -> Floats:
    """The weights, cut down so that none is more than a bin's share of their sum."""
    ascending = np.sort(weights)
    shares = ascending.cumsum()[: -most - 1 : -1] / np.arange(most, 0, -1)
    return weights.clip(max=shares.min())


def encoded(matrix: Strided2, positions: Ints, bins: Sequence[Bins], threads: int = 1) -> Codes2:
    """The bin of each cell in some columns of a matrix, as (rows, columns) bytes."""
    edges = np.full((len(bins), LACKING + 1), np.inf)
    for row, each in zip(edges, bins, strict=True):
        row[: max(len(each.tops) - 1, 0)] = each.tops[:-1]
    codes = np.empty((len(matrix), len(bins)), np.uint8)
    parts = [slice(start, start + 2**16) for start in range(0, len(matrix) if bins else 0, 2**16)]
    in_threads(lambda part: _encode(matrix[part], positions, edges, codes[part]), parts, threads)
    return codes


@kernel
def _encode(matrix: Strided2, positions: Ints, edges: Floats2, codes: OutCodes2) -> None:
    # A run of rows takes each step of the search together, so that none waits for its last step.
    cells, found = np.empty(_RUN), np.empty(_RUN, np.int64)
    for start in range(0, len(matrix), _RUN):
        rows = matrix[start : start + _RUN]
        for f, position in enumerate(positions):
            own = edges[f]
            for i in range(len(rows)):
                cells[i], found[i] = rows[i, position], 0
            for coarse in range(31, LACKING, 32):
                edge = own[coarse]
                for i in range(len(rows)):
                    found[i] += 32 * int(edge < cells[i])
            for bit in range(5):
                step = 16 >> bit
                for i in range(len(rows)):
                    found[i] += step * int(own[found[i] + step - 1 & 255] < cells[i])
            for i in range(len(rows)):
                codes[start + i & 2**31 - 1, f] = LACKING if np.isnan(cells[i]) else found[i]
