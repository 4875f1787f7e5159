"""Scoring blocks, and keeping the best candidate of each feature at each node."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from treelib_fp.arrays import (
    Floats,
    Floats2,
    Ints,
    Ints2,
    OutFloats,
    OutFloats3,
    OutInts,
    OutInts2,
    Strided3,
    bounds_of,
    read_only,
)
from treelib_fp.engine.candidates import Block
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.fit import Level
from treelib_fp.engine.offered import blocks
from treelib_fp.engine.sums import ENTRY
from treelib_fp.kernels import checkpoint, helper, in_threads, kernel
from treelib_fp.protocols.choosing import Contest, first_best
from treelib_fp.protocols.views import Winner
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import MARGIN, at_least
from treelib_fp.vectorize import Disagreement


class Picks(NamedTuple):
    """The best of each run of a block. `order` settles ties, the lowest first."""

    block: Block
    cell: Ints
    scores: Floats
    allowed: Ints
    order: Ints


def scores_of(block: Block, *, check: bool = True) -> Floats:
    """Each candidate's score, or -inf where it is not allowed. No part sees those."""
    fit, allowed = block.level.fit, block.allowed
    if fit.config.min_leaf and not block.sized:
        enough = at_least(block.sums[0], fit.config.min_leaf).sum(axis=0) >= 2
        allowed = enough if allowed is None else allowed & enough
    if allowed is None or allowed.all():
        return np.ascontiguousarray(fit.score(block, check=check))
    scores = np.full(block.size, -np.inf)
    if allowed.any():
        scores[allowed] = fit.score(block.take(np.flatnonzero(allowed)))
    return scores


def picks_of(ranked: Iterable[tuple[int, Block]]) -> list[Picks]:
    """Score every candidate of some blocks.

    Each NumPy call on a block lets go of the interpreter's lock, and a short one costs a thread
    more in waiting than in work. So a block takes as few as it can.
    """
    found = []
    for rank, block in ranked:
        checkpoint()
        level, runs = block.level, len(block.sizes)
        scores, sums = scores_of(block, check=False), np.empty((*block.sums.shape[:2], runs))
        best, counts = np.empty(runs), np.empty((2, runs), np.int64)
        given = scores, scores.view(np.int64), block.bounds, level.impurities[block.node]
        if _best_of_runs(*given, block.sums, best, counts, sums):
            scores_of(block)
            raise Disagreement(level.fit.config.score)
        picked = block.taken(slice(runs), counts[0], sums)
        cell = block.node * len(level.fit.fields) + block.columns.feature[block.column]
        order = (picked.first << 24) + ((rank << 56) + (block.place or 0))
        found.append(Picks(picked, cell, best, counts[1], order))
    return found


@helper
def _floor(best: float, impurity: float) -> float:
    """The lowest score that ties with the best: `protocols.margin`, for kernels."""
    return best - MARGIN * max(abs(best), abs(impurity)) if abs(best) < np.inf else best


@helper
def _flipped(bits: int) -> int:
    """From a float's bits to an integer that sorts as the float does, and back."""
    return bits ^ (bits >> 63 & 2**63 - 1)


@kernel
def _best_of_runs(
    scores: Floats,
    bits: Ints,
    bounds: Ints,
    impurities: Floats,
    sums: Strided3,
    best: OutFloats,
    counts: OutInts2,
    best_sums: OutFloats3,
) -> int:
    """Each run's best score, its sums, its offset and how many are allowed. Counts the NaNs."""
    faults = 0
    for run in range(len(best)):
        start, stop = bounds[run] & ENTRY, bounds[run + 1] & ENTRY
        top = _flipped(bits[start])
        for i in range(start, stop):  # the maximum of integers is vectorised, that of floats not
            top = max(top, _flipped(bits[i]))
        floor = _floor(np.int64(_flipped(top)).view(np.float64), impurities[run])
        first, allowed = stop - 1, 0
        for i in range(start, stop):
            first = min(first, i if scores[i] >= floor else stop)
            allowed += int(scores[i] > -np.inf)
            faults += int(np.isnan(scores[i]))
        best[run], counts[0, run], counts[1, run] = scores[first], first - start, allowed
        for k in range(len(sums)):
            for child in range(sums.shape[1]):
                best_sums[k, child, run] = sums[k, child, first]
    return faults


@kernel
def _best_of_cells(
    cells: Ints,
    scores: Floats,
    counts: Ints,
    order: Ints,
    impurities: Floats,
    top: OutFloats,
    allowed: OutInts,
    best: OutInts,
) -> None:
    features = len(top) // len(impurities)
    for pick, cell in enumerate(cells):
        top[cell] = max(top[cell], scores[pick])
        allowed[cell] += counts[pick]
    for pick, cell in enumerate(cells):
        ties = scores[pick] >= _floor(top[cell], impurities[cell // features])
        if ties and counts[pick] and (best[cell] < 0 or order[pick] < order[best[cell]]):
            best[cell] = pick
    for cell, pick in enumerate(best):
        if pick >= 0:
            top[cell] = scores[pick]


@frozen(eq=False)
class Winners:
    """Each feature's best candidate at each node. `best` numbers it through all of `picks`."""

    level: Level
    picks: Sequence[Block]
    best: Ints2
    scores: Floats2
    allowed: Ints2

    @cached_property
    def _bounds(self) -> Ints:
        return bounds_of(np.array([block.size for block in self.picks], np.int64))

    @property
    def contest(self) -> Contest:
        level, fit = self.level, self.level.fit
        nodes = read_only(level.sums[0]), read_only(level.impurities)
        cells = read_only(self.scores), read_only(self.allowed)
        return Contest(*cells, fit.features, level.paths, *nodes, fit.schema, self._measure)

    def _by_block(self, picks: Ints) -> Iterator[tuple[Block, Ints, Ints]]:
        """Each block that holds some of these picks, their places in it, and in `picks`."""
        if len(self.picks) == 1:
            yield self.picks[0], picks, np.arange(len(picks))
            return
        order = picks.argsort()
        edges = picks[order].searchsorted(self._bounds).tolist()
        for i, block in enumerate(self.picks):
            if edges[i] < edges[i + 1]:
                where = order[edges[i] : edges[i + 1]]
                yield block, picks[where] - self._bounds[i], where

    def _measure(self, function: Callable[..., Any]) -> Floats2:
        lifted, cells = self.level.fit.lifted(function), np.flatnonzero(self.best >= 0)
        measures = np.zeros(self.best.size)
        if len(cells):
            for block, index, where in self._by_block(self.best.ravel()[cells]):
                measures[cells[where]] = lifted(block.take(index))
        return measures.reshape(self.best.shape)

    def chosen(self, nodes: Ints, features: Ints) -> list[tuple[Split, list[float], int | None]]:
        """For some winners: the split, its children's weights, and where missing values went."""
        found: list[Any] = [None] * len(nodes)
        for block, index, where in self._by_block(self.best[nodes, features]):
            weights = block.sums[0][:, index].T.tolist()
            splits = block.make(block.column[index], block.first[index])
            for i, split, each in zip(where.tolist(), splits, weights, strict=True):
                found[i] = split, each, block.place
        return found

    def views(self, nodes: Ints, features: Ints) -> list[Winner]:
        """Some winners as parts see them."""
        found: list[Any] = [None] * len(nodes)
        scores, allowed = self.scores[nodes, features], self.allowed[nodes, features]
        for block, index, where in self._by_block(self.best[nodes, features]):
            for i, pick, split in zip(where, index.tolist(), block.splits(index), strict=True):
                fields: Any = *block.fields(pick, split), scores.item(i), allowed.item(i)
                found[i] = Winner(*fields)
        return found

    def ranked(self, node: int, without: int = -1) -> Iterator[Winner]:
        """A node's winners, best first, each made when it is reached."""
        scores = self.scores[node].copy()
        scores[without : without + 1] = -np.inf
        while (feature := first_best(scores, self.level.impurities[node]).item()) >= 0:
            scores[feature] = -np.inf
            yield self.views(np.array([node]), np.array([feature]))[0]


def search(
    level: Level,
    tasks: Sequence[Callable[[], Columns]],
    candidates: Callable[[Columns], Iterable[tuple[int, Block]]] = blocks,
) -> Winners:
    """Find the winners among the columns that the tasks load, on threads if there are several."""
    fit = level.fit
    fit.impurity.audit_next()
    if len(tasks) > 1:  # on a small level, the impurity's audit is all that is worth its price
        fit.score.audit_next()
    done = in_threads(lambda task: picks_of(candidates(task())), tasks, fit.running.threads)
    return gathered(level, [picks for task in done for picks in task])


def gathered(level: Level, picks: Sequence[Picks]) -> Winners:
    """The best pick of each feature at each node."""
    shape = len(level), len(level.fit.fields)
    scores, allowed, best = np.full(shape, -np.inf), np.zeros(shape, np.int64), np.full(shape, -1)
    if picks:
        _, *parts = zip(*picks, strict=True)
        cells, found, counts, order = map(np.concatenate, parts)
        flat = scores.ravel(), allowed.ravel(), best.ravel()
        _best_of_cells(cells, found, counts, order, level.impurities, *flat)
    return Winners(level, [each.block for each in picks], best, scores, allowed)
