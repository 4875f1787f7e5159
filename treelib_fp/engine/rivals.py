"""Searching divided nodes again, with each row's child as its class: how surrogates are found."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from attrs import define, evolve, field

from treelib_fp.arrays import Floats, Ints, bounds_of
from treelib_fp.engine.candidates import merged
from treelib_fp.engine.level import Divisions, Level, totals_of, with_others
from treelib_fp.engine.score import Winners, score
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.missing import LEFT_OUT, Choice, Rivals
from treelib_fp.protocols.parts import declared
from treelib_fp.protocols.views import Winner
from treelib_fp.tree.branching import Fallbacks, FlatSplits


@define(eq=False, repr=False)
class Rematch:
    """What a policy may ask about some divisions. All are searched when the first is asked for."""

    level: Level
    divisions: Divisions
    weights: Floats
    places: Ints
    _found: dict[Config, Winners] = field(factory=dict, init=False)

    def __call__(self, i: int) -> Choice:
        """One of them, as a plain policy sees it."""

        def rivals(config: Config) -> Iterator[Winner]:
            return self._winners(config).ranked(self.divisions.nodes.item(i))

        (begin, end), place = self.divisions.bounds[i : i + 2], self.places.item(i)
        split = self.divisions.splits.split(i, self.level.fit.job.features)
        weights = tuple(self.weights[begin:end].tolist())
        return Choice(split, weights, None if place == LEFT_OUT else place, rivals)

    def rivals(self, config: Config) -> Rivals:
        """The rivals of them all."""
        winners, divided = self._winners(config), self.divisions.nodes
        choices, features = np.nonzero(winners.scores.T[divided] > -np.inf)
        nodes, level = divided[choices], winners.level
        batches = list(winners.by_batch(nodes, features))
        sizes, multiway = np.empty(len(nodes), np.int64), np.empty(len(nodes), bool)
        for batch, runs, where in batches:
            sizes[where], multiway[where] = batch.sums.shape[1], batch.are_multiway(runs)
        bounds = bounds_of(sizes)
        sums = np.empty((len(level.sums), bounds[-1]))
        for batch, runs, where in batches:
            sides = np.arange(batch.sums.shape[1])[:, None] + bounds[where]
            sums[:, sides] = batch.sums.take(runs, axis=-1)

        def splits(which: Ints) -> FlatSplits:
            some = winners.by_batch(nodes[which], features[which])
            made = merged([(where, batch.splits(runs)) for batch, runs, where in some], len(which))
            return with_others(made)

        scores = winners.scores[features, nodes]
        return Rivals(choices, features, scores, bounds, sums, multiway, level.schema, splits)

    def _winners(self, config: Config) -> Winners:
        """Those of the features that may stand in for each node's own."""
        if config not in self._found:
            found = self._found[config] = self._search(config)
            guarded = declared(self.level.fit.config.inherit, "guarded")
            found.scores[[name in guarded for name in self.level.schema.layout.by_name]] = -np.inf
            found.scores[self.divisions.features, self.divisions.nodes] = -np.inf
        return self._found[config]

    def _search(self, config: Config) -> Winners:
        old = self.level
        fit = old.fit.rival(config, int(self.divisions.children.max()))
        stops = np.zeros(self.divisions.bounds[-1])
        bare = self.divisions._replace(fallbacks=Fallbacks(stops, stops, stops > 0))
        frontier = old.frontier.relabelled(fit, bare)
        totals = totals_of(frontier.sums, None)
        impurities = fit.impurities(totals, check=False)
        impurities = np.where(np.isfinite(impurities), impurities, 0)
        figures: Any = {"totals": totals, "impurities": impurities}
        level = evolve(old, fit=fit, frontier=frontier, sums=frontier.sums, least=None, **figures)
        return score(level, frontier.open(level, bare.nodes))
