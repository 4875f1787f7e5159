"""Step 4, choose: each node takes one feature's winner, and its policy says where the rest go."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from attrs import define, evolve

from treelib_fp.arrays import (
    Array,
    Ints,
    Ints2,
    OutFloats,
    OutInts2,
    Strided2,
    StridedInts3,
    groups,
    read_only,
)
from treelib_fp.engine.fit import Fit
from treelib_fp.engine.level import Divisions, Level, totals_of
from treelib_fp.engine.propose import propose
from treelib_fp.engine.score import BATCH, RUN, Winners, score
from treelib_fp.kernels import kernel
from treelib_fp.protocols.choosing import Chosen, Contest
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.missing import LEFT_OUT, ROLE, Choice, Choices
from treelib_fp.protocols.parts import bound, checked, declared, fault
from treelib_fp.protocols.views import Winner
from treelib_fp.tree.flat import Fallbacks
from treelib_fp.tree.splits import Multiway
from treelib_fp.tree.values import MARGIN


def considered(level: Level, nodes: Ints) -> Winners:
    """The winners of the features that the chooser considers. No others are searched."""
    chooser, frontier = level.fit.chooser, level.frontier
    if not level.fit.is_sparse:
        return score(level, frontier.open(level, nodes))
    winners, possible = Winners(level), np.zeros((len(level), len(level.fit.plan_of)), bool)
    possible[nodes] = True
    unsearched = possible.copy()
    while True:
        wanted = checked("chooser", chooser, chooser.considers, level, possible) & unsearched
        if not wanted.any():
            return winners
        score(level, frontier.open(level, nodes, wanted), propose, winners)
        if not (barren := wanted & (-np.inf == winners.scores.T)).any():
            return winners
        possible, unsearched = possible & ~barren, unsearched & ~wanted


def choose(winners: Winners) -> Divisions | None:
    """How to divide the nodes that are to be split, if any is."""
    level, config = winners.level, winners.level.fit.config
    contest = Contest(read_only(winners.scores).T, level, winners)
    found = checked("chooser", config.choose, level.fit.chooser.batch, contest)
    chosen, p_values = found if isinstance(found, Chosen) else (found, None)
    least = -np.inf if config.min_gain is None else config.min_gain * (1 - MARGIN)
    divisions = divisions_of(winners, np.asarray(chosen), float(least))
    if divisions is None or p_values is None:
        return divisions
    return divisions._replace(p_values=np.take(p_values, divisions.nodes))


def divisions_of(winners: Winners, chosen: Array, least: float) -> Divisions | None:
    """The splits and fallbacks of each node's `chosen` feature, where its score reaches `least`."""
    level, batches, config = winners.level, winners.batches, winners.level.fit.config
    forms = [_form(batches[number]) for number in range(len(batches))]
    picks, scores, count = np.empty((8, len(level) + 1), np.int64), np.empty(len(level)), -1
    if chosen.dtype.kind in "iu" and chosen.shape == scores.shape:
        given = np.ascontiguousarray(chosen, np.int64), winners.scores, winners.kept
        count = _picked(*given, np.array(forms or _NO_FORMS), least, picks, scores)
    if count < 0:
        raise fault("chooser", config.choose, f"chose the features {chosen}", winners.scores.T)
    if not count:
        return None
    nodes, features, numbers, runs, ways, places, unplaced, _ = picks[:, :count]
    bounds = picks[-1, : count + 1]
    cuts, others, weights = _made(winners, numbers, runs, bounds)
    multiway = np.zeros(count, bool)
    if others is not None:
        multiway[:] = [type(each) is Multiway for each in others]
    partly = unplaced > 0 if any(form[3] for form in forms) else None
    about = nodes, bounds, features, cuts, others
    bare = Divisions(*about, _NO_FALLBACKS, scores[:count], partly)
    choices = Choices(
        bounds,
        weights,
        places,
        ways,
        multiway,
        partial(_Rivals(level, bare, {}).choice, weights, places),
    )
    fallbacks = checked(ROLE, config.missing, config.missing.fallbacks, choices)
    return Divisions(*about, fallbacks, bare.scores, partly)


_NO_FALLBACKS = Fallbacks.of([], [])
_NO_FORMS = [(0, 0, 0, 0)]


def _form(batch: Any) -> tuple[int, int, int, bool]:
    """A batch's children, ways and place, and whether it leaves rows out."""
    place = LEFT_OUT if batch.place is None else batch.place
    return batch.sums.shape[1], batch.ways, place, batch.unplaced is not None


@kernel
def _picked(
    chosen: Ints,
    top: Strided2,
    kept: StridedInts3,
    forms: Ints2,
    least: float,
    picks: OutInts2,
    scores: OutFloats,
) -> int:
    """List each node that is to be split with its feature, batch, run, ways and place, whether it
    leaves rows out, and its first child. Returns how many there are, or -1 if one is no winner.
    """
    count = picks[7, 0] = 0
    for node, feature in enumerate(chosen):
        if feature >= len(top) or (feature >= 0 and top[feature, node] == -np.inf):
            return -1
        if feature >= 0 and top[feature, node] >= least:
            batch = kept[feature, node, BATCH]
            picks[0, count], picks[1, count], scores[count] = node, feature, top[feature, node]
            picks[2, count], picks[3, count] = batch, kept[feature, node, RUN]
            for i in range(1, 4):
                picks[3 + i, count] = forms[batch, i]
            picks[7, count + 1] = picks[7, count] + forms[batch, 0]
            count += 1
    return count


def _made(winners: Winners, numbers: Ints, runs: Ints, bounds: Ints) -> tuple[Array, Any, Array]:
    """The cuts and other splits of some winners, and the weights that they place in each child."""
    if len(winners.batches) == 1:
        batch = winners.batches[0]
        return *batch.make(batch.columns, runs, batch.firsts[runs]), batch.sums[0].T[runs].ravel()
    cuts, others, weights = np.empty(len(runs)), None, np.empty(bounds[-1])
    for number, where in groups(numbers):
        batch, own = winners.batches[number], runs[where]
        cuts[where], splits = batch.make(batch.columns, own, batch.firsts[own])
        weights[bounds[where] + np.arange(batch.sums.shape[1])[:, None]] = batch.sums[0][:, own]
        if splits is not None:
            others = np.full(len(runs), None) if others is None else others
            others[where] = splits
    return cuts, others, weights


@define(eq=False)
class _Rivals:
    """Gives a plain policy each `Choice`. Rivals are searched for all nodes when the first asks."""

    level: Level
    divisions: Divisions
    found: dict[Config, Winners]

    def choice(self, weights: Array, places: Ints, i: int) -> Choice:
        own = tuple(weights[self.divisions.bounds[i] : self.divisions.bounds[i + 1]].tolist())
        split, place = self.divisions.split(i, self.level.fit.job.fields), places.item(i)
        return Choice(split, own, None if place == LEFT_OUT else place, partial(self._of, i))

    def _of(self, i: int, config: Config) -> Iterator[Winner]:
        if config not in self.found:
            self.found[config] = self._search(config)
        guarded = declared(self.level.fit.config.inherit, "guarded")
        barred = [at for at, name in enumerate(self.level.schema.layout.by_name) if name in guarded]
        node, feature = self.divisions.nodes.item(i), self.divisions.features.item(i)
        return self.found[config].ranked(node, [feature, *barred])

    def _search(self, config: Config) -> Winners:
        old = self.level
        schema = evolve(old.schema, classes=tuple(range(self.divisions.children.max())))
        fit = Fit(bound(evolve(config, bins=old.fit.config.bins), schema), schema, old.fit.job)
        stops = np.zeros(self.divisions.bounds[-1])
        bare = self.divisions._replace(fallbacks=Fallbacks(stops, stops, stops > 0))
        frontier = old.frontier.relabelled(fit, bare)
        totals = totals_of(frontier.sums, None)
        figures = {
            "totals": totals,
            "impurities": np.nan_to_num(fit.impurities(totals, check=False)),
        }
        level = evolve(old, fit=fit, frontier=frontier, sums=frontier.sums, least=None, **figures)  # type: ignore[arg-type]
        return score(level, frontier.open(level, bare.nodes))
