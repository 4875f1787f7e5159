"""Step 3, score: rank the candidates, and keep the best of each feature at each node."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, repeat
from typing import Any

import numpy as np
from attrs import define, field

from treelib_fp.arrays import (
    Array,
    Floats,
    Ints,
    Ints2,
    OutFloats2,
    OutInts3,
    OutStrided2,
    OutStridedInts3,
    groups,
)
from treelib_fp.engine.best import Best, keep_best
from treelib_fp.engine.candidates import Candidates, Fields
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.level import Level
from treelib_fp.engine.propose import propose
from treelib_fp.kernels import checkpoint, in_threads, kernel
from treelib_fp.protocols.choosing import first_best, tie_floor
from treelib_fp.protocols.entries import FEATURE, NODE, unsigned
from treelib_fp.protocols.views import Candidate, Winner
from treelib_fp.tree.stacks import fill, objects
from treelib_fp.tree.values import at_least
from treelib_fp.vectorize import Disagreement

ALLOWED, ORDER, BATCH, RUN = range(4)
"""What is kept of a feature at a node: how many candidates were allowed, and of the best its place
in the order that settles ties, and where it is in `Winners.batches`."""

UNPLACED, WHOLE, PLACED = range(3)
"""The low 24 bits of `ORDER`: rows were left out, none lacks the value, or `PLACED` plus the child
that those are in."""

_ALL_WHOLE = np.empty(0, np.int64)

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


def _best_of(batch: Candidates) -> Candidates:
    """A batch cut down to the best candidate of each run."""
    if batch.best is not None:
        return batch
    level, sums, scores = batch.columns.level, batch.sums, scores_of(batch, False)
    best = Best.blank(len(sums), sums.shape[1], len(batch.firsts))
    impurities = level.impurities.take(batch.columns.nodes)
    if keep_best(scores, scores.view(np.int64), sums, batch.bounds, impurities, 0, 0, *best):
        scores_of(batch)
        raise Disagreement(level.fit.config.score)
    return batch.to(best)


def _marks(batch: Candidates) -> Ints:
    """The low bits of each run's `ORDER`, or nothing if all are `WHOLE`."""
    if (places := batch.columns.places) is not None:
        return places + PLACED
    return _ALL_WHOLE if batch.unplaced is None else np.where(batch.unplaced, UNPLACED, WHOLE)


@define(eq=False, repr=False)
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
            leaders, number = _best_of(batch), next(self._numbers)
            assert leaders.best is not None
            found = leaders.best.scores, leaders.best.allowed, leaders.firsts, leaders.columns.spans
            _enter(*found, leaders.rank << 56, _marks(leaders), number, self.scores, self.kept)
            self.batches[number] = leaders

    def by_batch(self, nodes: Ints, features: Ints) -> Iterator[tuple[Candidates, Ints, Ints]]:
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
        for batch, runs, where in self.by_batch(nodes, features):
            measures[features[where], nodes[where]] = lifted(batch.take(runs))
        return measures.T

    def views(self, nodes: Ints, features: Ints) -> list[Winner]:
        """Some winners as parts see them."""
        found = objects(map(object.__new__, repeat(LazyWinner, len(nodes))))
        scores, allowed = self.scores[features, nodes], self.kept[features, nodes, ALLOWED]
        fill(found, Winner, score=scores.tolist(), allowed=allowed.tolist(), p_value=repeat(None))
        for batch, runs, where in self.by_batch(nodes, features):
            fill(found[where], LazyWinner, _fields=repeat(batch.fields(runs)), _at=count())
        return list(found)

    def ranked(self, node: int) -> Iterator[Winner]:
        """A node's winners, best first, each made in full when it is reached."""
        scores = self.scores[:, node].copy()
        while (feature := first_best(scores).item()) >= 0:
            scores[feature] = -np.inf
            batch, run = self.kept[feature, node, BATCH:].tolist()
            fields = [of(0) for of in self.batches[batch].fields(np.array([run])).values()]
            figures = self.scores.item(feature, node), self.kept.item(feature, node, ALLOWED)
            yield Winner(*fields, *figures)  # type: ignore[call-arg]


class LazyWinner(Winner):
    """A winner that makes each field as it is read, since most choosers read few."""

    __slots__ = "_at", "_fields"
    _at: int
    _fields: Fields

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            return object.__getattribute__(self, name)
        object.__setattr__(self, name, value := self._fields[name](self._at))
        return value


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


@kernel
def _enter(
    scores: Floats,
    allowed: Ints,
    numbers: Ints,
    spans: Ints2,
    order: int,
    marks: Ints,
    batch: int,
    top: OutStrided2,
    kept: OutStridedInts3,
) -> None:
    """Enter the best of each run for its feature and node."""
    for run, best in enumerate(scores):
        if not allowed[run]:
            continue
        node, feature = unsigned(spans[run, NODE]), unsigned(spans[run, FEATURE])
        rank = order + (numbers[run] << 24) + (marks[run] if len(marks) else WHOLE)
        known = top[feature, node]
        earlier = kept[feature, node, ALLOWED] if known > -np.inf else 0
        kept[feature, node, ALLOWED] = earlier + allowed[run]
        ties = best >= tie_floor(known) > -np.inf and rank < kept[feature, node, ORDER]
        if ties or known < tie_floor(best):
            top[feature, node], kept[feature, node, ORDER] = best, rank
            kept[feature, node, BATCH], kept[feature, node, RUN] = batch, run
