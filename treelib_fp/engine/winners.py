"""Scoring blocks, and keeping the best candidate of each feature at each node."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Floats, Floats2, Ints, Ints2, OutFloats, OutInts, bounds_of, read_only
from treelib_fp.engine.candidates import Block
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.fit import Level
from treelib_fp.engine.offered import blocks
from treelib_fp.kernels import checkpoint, helper, in_threads, kernel
from treelib_fp.protocols.choosing import Contest, first_best
from treelib_fp.protocols.views import Winner
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import MARGIN, at_least


class Picks(NamedTuple):
    """The best of each run of a block. `order` settles ties, the lowest first."""

    block: Block
    cell: Ints
    scores: Floats
    allowed: Ints
    order: Ints


def scores_of(block: Block) -> Floats:
    """Each candidate's score, or -inf where it is not allowed."""
    fit, allowed = block.level.fit, block.allowed
    if fit.config.min_leaf:
        large = at_least(block.sums[0], fit.config.min_leaf)
        enough = large[0] & large[1] if len(large) == 2 else large.sum(axis=0) >= 2
        allowed = enough if allowed is None else allowed & enough
    if allowed is None:
        return fit.score(block)
    kept = np.count_nonzero(allowed)
    if 2 * kept > block.size:
        return np.where(allowed, fit.score(block), -np.inf)
    scores = np.full(block.size, -np.inf)
    if kept:
        scores[allowed] = fit.score(block.take(np.flatnonzero(allowed)))
    return scores


def picks_of(ranked: Iterable[tuple[int, Block]]) -> list[Picks]:
    """Score every candidate of some blocks."""
    found = []
    for rank, block in ranked:
        checkpoint()
        level, columns = block.level, block.columns
        scores = np.ascontiguousarray(scores_of(block))
        best, allowed = np.empty((2, len(block.sizes)), np.int64)
        tops = np.maximum.reduceat(scores, block.bounds[:-1])
        _best_of_runs(scores, block.bounds, tops, level.impurities[block.node], best, allowed)
        picked = block.pick(best)
        cell = block.node * len(level.fit.fields) + columns.feature[block.column]
        order = (picked.first << 24) + ((rank << 56) + (block.place or 0))
        found.append(Picks(picked, cell, scores[best], allowed, order))
    return found


@helper
def _floor(best: float, impurity: float) -> float:
    """The lowest score that ties with the best: `protocols.margin`, for kernels."""
    return best - MARGIN * max(abs(best), abs(impurity)) if abs(best) < np.inf else best


@kernel
def _best_of_runs(
    scores: Floats, bounds: Ints, tops: Floats, impurities: Floats, best: OutInts, allowed: OutInts
) -> None:
    for run in range(len(best)):
        members = scores[bounds[run] : bounds[run + 1]]
        floor, first, count = _floor(tops[run], impurities[run]), len(members), 0
        for i in range(len(members)):
            first = min(first, i if members[i] >= floor else len(members))
            count += int(members[i] > -np.inf)
        best[run], allowed[run] = bounds[run] + first, count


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
        parts = (
            picks[0][1:]
            if len(picks) == 1
            else map(np.concatenate, list(zip(*picks, strict=True))[1:])
        )
        cells, found, counts, order = parts
        flat = scores.ravel(), allowed.ravel(), best.ravel()
        _best_of_cells(cells, found, counts, order, level.impurities, *flat)
    return Winners(level, [each.block for each in picks], best, scores, allowed)
