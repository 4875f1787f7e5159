"""Step 3, score: rank the candidates, and keep the best of each feature at each node."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from attrs import define, field

from treelib_fp.arrays import (
    Array,
    Floats,
    Floats3,
    Ints,
    Ints2,
    OutFloats2,
    OutFloats3,
    OutInts,
    OutInts3,
    OutStrided2,
    OutStridedInts3,
    groups,
)
from treelib_fp.engine.candidates import Candidates
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.level import Level
from treelib_fp.engine.propose import propose
from treelib_fp.kernels import checkpoint, helper, in_threads, kernel
from treelib_fp.protocols.choosing import denoised, first_best, is_negligible, tie_floor
from treelib_fp.protocols.entries import FEATURE, NODE, unsigned, urange
from treelib_fp.protocols.views import Candidate, Winner
from treelib_fp.tree.values import at_least
from treelib_fp.vectorize import Disagreement

ALLOWED, ORDER, BATCH, RUN = range(4)
"""What is kept of a feature at a node: how many candidates were allowed, and of the best its place
in the order that settles ties, and where it is in `Winners.batches`."""

UNPLACED, WHOLE, PLACED = range(3)
"""The low 24 bits of `ORDER`: rows were left out, none lacks the value, or `PLACED` plus the child
that those are in."""

_IN_ORDER = np.empty(0, np.int64)

Proposer = Callable[[Columns], Iterable[Candidates]]


def scores_of(candidates: Candidates, check: bool = True) -> Floats:
    """Each candidate's score, or -inf where it is not allowed. No part sees those."""
    level, allowed = candidates.columns.level, candidates.allowed
    if level.least is not None and not candidates.sized:
        least = candidates.spread(level.least[candidates.columns.nodes])
        enough = at_least(candidates.sums[0], least).sum(axis=0) >= 2
        allowed = enough if allowed is None else allowed & enough
    if allowed is None or allowed.all():
        return np.ascontiguousarray(level.fit.score(candidates, check=check))
    scores = np.full(candidates.size, -np.inf)
    if len(kept := np.flatnonzero(allowed)):
        scores[kept] = level.fit.score(candidates.take(kept))
    return scores


def _marks(batch: Candidates) -> Ints:
    """The low bits of each run's `ORDER`, or nothing if all are `WHOLE`."""
    if (places := batch.columns.places) is not None:
        return places + PLACED
    return _IN_ORDER if batch.unplaced is None else np.where(batch.unplaced, UNPLACED, WHOLE)


@define(eq=False)
class Winners:
    """Each feature's best candidate at each node. `scores` and `kept` are (features, nodes).

    `batches` holds each batch that was scored, cut down to the best candidate of each run.
    """

    level: Level
    scores: OutFloats2 = field(init=False)
    kept: OutInts3 = field(init=False)
    batches: dict[int, Candidates] = field(init=False, factory=dict)
    _numbers: Iterator[int] = field(init=False, factory=count)

    def __attrs_post_init__(self) -> None:
        shape = len(self.level.fit.plan_of), len(self.level.roots)
        if self.level.fit.is_sparse:  # then columns come node by node, and so should their places
            self.scores = np.empty(shape[::-1]).T
            self.kept = np.empty((*shape[::-1], 4), np.int64).swapaxes(0, 1)
        else:
            self.scores, self.kept = np.empty(shape), np.empty((*shape, 4), np.int64)
        self.scores.fill(-np.inf)

    def enter(self, batches: Iterable[Candidates]) -> None:
        """Score some candidates. Other threads may be entering those of other columns."""
        for batch in batches:
            checkpoint()
            scores, columns, number = scores_of(batch, False), batch.columns, next(self._numbers)
            runs, sums = len(batch.firsts), batch.sums
            numbers, best = np.empty(runs, np.int64), np.empty((len(sums), sums.shape[1], runs))
            if _keep_best(
                scores,
                scores.view(np.int64),
                sums,
                batch.bounds,
                batch.firsts,
                _IN_ORDER if batch.offsets is None else batch.offsets,
                columns.spans,
                self.level.impurities,
                batch.rank << 56,
                _marks(batch),
                number,
                self.scores,
                self.kept,
                numbers,
                best,
            ):
                scores_of(batch)
                raise Disagreement(self.level.fit.config.score)
            about = batch.ways, batch.kind, True, batch.levels
            self.batches[number] = Candidates(
                columns, batch.make, numbers, np.arange(runs + 1), best, *about
            )

    def _by_batch(self, nodes: Ints, features: Ints) -> Iterator[tuple[Candidates, Ints, Ints]]:
        """Each batch that holds some of these winners, their runs in order, and their positions."""
        kept = self.kept[features, nodes]
        for number, where in groups(kept[:, BATCH]):
            where = where[kept[where, RUN].argsort()]
            yield self.batches[number], kept[where, RUN], where

    def allowed(self) -> Array:
        return np.where(self.scores > -np.inf, self.kept[:, :, ALLOWED], 0).T

    def measure(self, function: Callable[[Candidate], Any]) -> Array:
        """Any function of a candidate for all the winners, as (nodes, features)."""
        lifted, measures = self.level.fit.job.lift(function, "score"), np.zeros(self.scores.shape)
        features, nodes = np.nonzero(self.scores > -np.inf)
        for batch, runs, where in self._by_batch(nodes, features):
            measures[features[where], nodes[where]] = lifted(batch.take(runs))
        return measures.T

    def views(self, nodes: Ints, features: Ints) -> list[Winner]:
        """Some winners as parts see them."""
        found: list[Any] = [None] * len(nodes)
        scores, allowed = self.scores[features, nodes], self.kept[features, nodes, ALLOWED]
        for batch, runs, where in self._by_batch(nodes, features):
            for i, fields in zip(where.tolist(), batch.fields(runs), strict=True):
                found[i] = Winner(*fields, scores.item(i), allowed.item(i))  # type: ignore[call-arg]
        return found

    def ranked(self, node: int, without: Sequence[int] = ()) -> Iterator[Winner]:
        """A node's winners, best first, each made when it is reached."""
        scores = self.scores[:, node].copy()
        scores[list(without)] = -np.inf
        while (feature := first_best(scores).item()) >= 0:
            scores[feature] = -np.inf
            batch, run = self.kept[feature, node, BATCH:].tolist()
            (fields,) = self.batches[batch].fields(np.array([run]))
            figures = self.scores.item(feature, node), self.kept.item(feature, node, ALLOWED)
            yield Winner(*fields, *figures)  # type: ignore[call-arg]


def score(
    level: Level,
    tasks: Sequence[Callable[[], Columns]],
    proposer: Proposer = propose,
    winners: Winners | None = None,
) -> Winners:
    """Find the winners among the columns that the tasks load, on threads if there are several."""
    winners, fit = winners or Winners(level), level.fit
    if len(tasks) == 1:
        winners.enter(proposer(tasks[0]()))
        return winners
    if level.steps and len(level.fit.plans) < len(tasks):  # only a large level repays an audit
        fit.impurity.audit_next()
        fit.score.audit_next()
    in_threads(lambda task: winners.enter(proposer(task())), tasks, fit.job.running.threads)
    return winners


@helper
def _flipped(bits: int) -> int:
    """From a float's bits to an integer that sorts as the float does, and back."""
    return bits ^ (bits >> 63 & 2**63 - 1)


@helper
def _best_denoised(
    scores: Floats, sums: Floats3, start: int, stop: int, impurity: float
) -> tuple[int, float]:
    """The first of the best in a run whose highest score may be only rounding, and its score."""
    first, score, best = start, 0.0, -np.inf
    for step in range(2 * (stop - start)):  # to find the highest, and then the first that ties
        first = start + step % (stop - start)
        score = denoised(scores[first], sums[:, :, first], impurity)
        if step >= stop - start and score >= tie_floor(best):
            break
        best = max(best, score)
    return first, score


@kernel
def _keep_best(
    scores: Floats,
    bits: Ints,
    sums: Floats3,
    bounds: Ints,
    firsts: Ints,
    offsets: Ints,
    spans: Ints2,
    impurities: Floats,
    order: int,
    marks: Ints,
    batch: int,
    top: OutStrided2,
    kept: OutStridedInts3,
    numbers: OutInts,
    best_sums: OutFloats3,
) -> int:
    """Enter the best of each run for its feature and node, and keep its number and its sums.

    Counts the scores that are NaN.
    """
    found = np.zeros(len(firsts), np.uint64)
    for run in range(len(firsts)):
        start, stop = unsigned(bounds[run]), unsigned(bounds[run + 1])
        if start == stop:
            continue
        members, highest = urange(start, stop), _flipped(bits[start])
        for i in members:  # the maximum of integers is vectorised, that of floats not
            highest = max(highest, _flipped(bits[i]))
        floor = tie_floor(np.int64(_flipped(highest)).view(np.float64))
        first, allowed, faults = stop - 1, 0, 0
        for i in members:
            first = min(first, int(np.int64(i)) if scores[i] >= floor else stop)
            allowed += int(scores[i] > -np.inf)
            faults += int(np.isnan(scores[i]))
        if faults:
            return faults
        node, feature, best = (
            unsigned(spans[run, NODE]),
            unsigned(spans[run, FEATURE]),
            scores[first],
        )
        if is_negligible(best, impurities[node]):
            first, best = _best_denoised(scores, sums, start, stop, impurities[node])
        numbers[run] = firsts[run] + (offsets[first] if len(offsets) else first - start)
        rank = order + (numbers[run] << 24) + (marks[run] if len(marks) else WHOLE)
        known = top[feature, node]
        if best == -np.inf:
            continue
        kept[feature, node, ALLOWED] = allowed + (
            kept[feature, node, ALLOWED] if known > -np.inf else 0
        )
        ties = best >= tie_floor(known) > -np.inf and rank < kept[feature, node, ORDER]
        if ties or known < tie_floor(best):
            top[feature, node], kept[feature, node, ORDER] = best, rank
            kept[feature, node, BATCH], kept[feature, node, RUN] = batch, run
            found[run] = first
    for k in range(len(sums) if len(scores) else 0):
        for child in range(sums.shape[1]):
            for run in range(len(firsts)):
                best_sums[k, child, run] = sums[k, child, found[run]]
    return 0
