"""The engine's one step: from a batch of open nodes to the division of each."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Ints, Ints2
from treelib_fp.engine.dividing import Division
from treelib_fp.engine.fit import Fit, Level
from treelib_fp.engine.frontier import Opened
from treelib_fp.engine.placing import fallback_from
from treelib_fp.engine.winners import Winners, search
from treelib_fp.protocols.choosing import Choice, Chooser, margin
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound, checked, fault
from treelib_fp.protocols.views import Candidate, Winner
from treelib_fp.tree.building import collector_idle
from treelib_fp.tree.splits import Split


class Decision(NamedTuple):
    """A node of a level, how it is to be divided, and the score of that."""

    node: int
    division: Division
    score: float


def decide(level: Level, opened: Opened) -> list[Decision]:
    """The decisions for the nodes that are to be split."""
    winners = search(level, opened.tasks(level))
    features = _choose(winners)
    nodes = np.flatnonzero(features >= 0)
    if (least := level.fit.config.min_gain) is not None:
        scores = winners.scores[nodes, features[nodes]]
        nodes = nodes[scores >= least - margin(scores, level.impurities[nodes])]
    return decisions(winners, opened, nodes, features[nodes])


def _choose(winners: Winners) -> Ints:
    """Each node's feature, or -1."""
    level, choose = winners.level, winners.level.fit.config.choose
    if isinstance(choose, Chooser):
        chosen = np.asarray(checked("chooser", choose, choose.batch, winners.contest))
        if not _are_winners(chosen, winners.best):
            raise fault("chooser", choose, f"chose the features {chosen}", winners.scores)
        return chosen
    chosen = np.full(len(level), -1)
    nodes, features = np.nonzero(winners.best >= 0)
    entrants = zip(nodes.tolist(), features.tolist(), winners.views(nodes, features), strict=True)
    for node, group in groupby(entrants, lambda entrant: entrant[0]):
        _, own, views = zip(*group, strict=True)
        pick = checked("chooser", choose, choose, level.view(node), views)
        if pick is not None:
            names = [view.feature for view in views]
            if not isinstance(pick, Candidate) or pick.feature not in names:
                what = f"returned {pick!r}, which is not one of the winners"
                raise fault("chooser", choose, what, level.view(node), views)
            chosen[node] = own[names.index(pick.feature)]
    return chosen


def _are_winners(chosen: Array, best: Ints2) -> bool:
    if chosen.dtype.kind not in "iu" or chosen.shape != (len(best),):
        return False
    nodes = np.flatnonzero(chosen >= 0)
    return bool((chosen < best.shape[1]).all() and (best[nodes, chosen[nodes]] >= 0).all())


@collector_idle()
def decisions(winners: Winners, opened: Opened, nodes: Ints, features: Ints) -> list[Decision]:
    """Make the splits of some winners, and ask the missing-value policy for their fallbacks."""
    if not len(nodes):
        return []
    fit, policy = winners.level.fit, winners.level.fit.config.missing
    scores = winners.scores[nodes, features].tolist()
    if len(winners.picks) > 1:  # with a single block, its own audit has seen the best winner
        fit.score.confirm(tuple(winners.views(nodes[-1:], features[-1:])), scores[-1])
    chosen = winners.chosen(nodes, features)
    rivals = _Rivals(winners.level, opened, nodes, features, [split for split, _, _ in chosen])
    found = []
    for i, (node, (split, weights, place)) in enumerate(zip(nodes.tolist(), chosen, strict=True)):
        choice = Choice(split, tuple(weights), place, partial(rivals.of, i))
        fallback = fallback_from(policy, policy.fallback, len(weights), choice)
        found.append(Decision(node, Division(split, fallback, len(weights)), scores[i]))
    return found


class _Rivals:
    """`Choice.rivals`, searched for all the nodes of a level when the first of them asks."""

    def __init__(
        self, level: Level, opened: Opened, nodes: Ints, features: Ints, splits: Sequence[Split]
    ) -> None:
        self.level, self.opened = level, opened
        self.nodes, self.features, self.splits = nodes, features, splits
        self.found: dict[Config, Winners] = {}

    def of(self, i: int, config: Config) -> Iterator[Winner]:
        if config not in self.found:
            self.found[config] = self._search(config)
        return self.found[config].ranked(i, without=self.features.item(i))

    def _search(self, config: Config) -> Winners:
        old = self.level.fit
        classes = tuple(range(max(len(split.conditions) for split in self.splits)))
        schema = evolve(old.schema, classes=classes)
        fit = Fit(bound(config, schema), schema, old.fields, old.running)
        sums, opened = self.opened.relabelled(fit, self.nodes, self.splits)
        paths = [self.level.paths[node] for node in self.nodes.tolist()]
        level = Level(fit, paths, sums, None, fit.impurities(sums, None), None, None)
        return search(level, opened.tasks(level))
