"""What a node inherits from those above it, and whether the limits then leave it open."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import define, field

from treelib_fp.arrays import Bools, Floats, Floats2, Ints, read_only
from treelib_fp.engine.fit import Fit
from treelib_fp.engine.level import Divisions, Frontier, Level
from treelib_fp.errors import AMBIGUOUS_WEIGHTS, DataError
from treelib_fp.protocols.config import Families, Inherit, state_of, states_below
from treelib_fp.protocols.statistic import answers_from
from treelib_fp.pruning.training import Site
from treelib_fp.tree.stacks import mapped
from treelib_fp.tree.values import at_least


@define(eq=False)
class Limits:
    """The limits of growing a tree below each of some `tops`.

    `is_floor()` says whether a risk of 0 cannot be bettered. `futile` gives, from a root's risk,
    what the pruner will charge for each leaf; no node is split where that cannot pay.
    """

    tops: Sequence[Site]
    is_floor: Callable[[], bool]
    futile: Callable[[float], float] | None = None
    _least: Floats2 = field(init=False)  # each root's min_leaf and min_split, as weights
    _prices: Floats = field(init=False)

    def first_level(self, fit: Fit, frontier: Frontier) -> Level:
        """The roots."""
        config, tops = fit.config, self.tops
        level = Level.of(fit, frontier, tops, np.arange(len(tops)))
        if config.min_leaf or config.min_split:
            wholes = (top.whole or own for top, own in zip(tops, level.weights, strict=True))
            self._least = np.array(list(map(config.least_weights, wholes))).T
            level.least = self._least[0] if config.min_leaf else None
        if not config.min_leaf and any(shared := [top.shared for top in tops]):
            level.shared = np.array(shared)
        if config.inherit is not None:
            level.states = np.array([state_of(config.inherit, top.state) for top in tops]).T
        if self.futile is not None and config.max_leaves is None:
            self._prices = np.array([self.futile(risk) or 0.0 for risk in level.risks.tolist()])
            level.savings = level.risks if self._prices.any() else None
        return level

    def next_level(self, above: Level, divisions: Divisions, frontier: Frontier) -> Level:
        """The children of some divisions."""
        config, parents = above.fit.config, divisions.parents
        level = Level.of(above.fit, frontier, above.tops, above.roots[parents])
        level.above, level.divisions, level.steps = above, divisions, above.steps + 1
        if config.min_leaf:
            level.least = self._least[0, level.roots]
        elif above.shared is not None or divisions.unplaced is not None:
            level.shared = _shared(above, divisions)
        if config.inherit is not None:
            level.states = _states(config.inherit, level)
        if above.savings is not None:
            # A node can save its own risk at most, and no more than its parent could after paying
            # for its siblings, each of which costs a leaf and then its risk or a second leaf.
            price = self._prices[level.roots]
            costs = price + np.minimum(level.risks, price)
            family = np.add.reduceat(costs, divisions.bounds[:-1]).repeat(divisions.children)
            level.savings = np.minimum(level.risks, above.savings[parents] - family + costs)
        return level

    def open(self, level: Level) -> Ints:
        """The nodes that may be split."""
        config, is_open = level.fit.config, level.risks != 0
        if level.savings is not None:
            is_open = ~at_least(self._prices[level.roots], level.savings)
        elif not (config.statistic.never_negative or is_open.all() or self.is_floor()):
            is_open[:] = True
        if config.min_split:
            is_open &= at_least(level.weights, self._least[1, level.roots])
        if config.max_depth is not None:
            is_open &= level.depths < config.max_depth
        forbid_slivers(level, is_open)
        if level.least is not None:
            is_open &= at_least(level.weights, 2 * level.least)
        nodes: Ints = is_open.nonzero()[0]
        return nodes


def forbid_slivers(level: Level, is_open: Any) -> None:
    """Where rows are in shares a child needs an observation, or they would be split without end."""
    if level.shared is not None and (level.shared & is_open).any():
        if np.isnan(level.observations[0]):
            raise DataError(AMBIGUOUS_WEIGHTS)
        level.least = level.shared * level.weights / level.observations


def are_large_enough(above: Level, divisions: Divisions, weights: Floats) -> Bools:
    """Which divisions leave no child empty, and two with the least weight, given the children's."""
    kept: Bools = np.minimum.reduceat(weights, starts := divisions.bounds[:-1]) > 0
    if above.least is not None:
        kept &= np.add.reduceat(at_least(weights, above.least[divisions.parents]), starts) >= 2
    return kept


def _shared(above: Level, divisions: Divisions) -> Any:
    """For each child, whether a row was shared out on the way to it."""
    shared = False if above.shared is None else above.shared[divisions.nodes]
    if divisions.unplaced is not None:
        largest = np.maximum.reduceat(divisions.fallbacks.missing, divisions.bounds[:-1])
        shared = shared | (divisions.unplaced & (largest > 0) & (largest < 1))
    return np.repeat(shared, divisions.children)


def _states(inherit: Inherit, level: Level) -> Floats2:
    """What `Config.inherit` hands down to the nodes of a level."""
    fit, divisions, above = level.fit, level.divisions, np.transpose(level.above.states)  # type: ignore[arg-type]
    answers = answers_from(fit.config.statistic, level.totals)
    given = above[divisions.nodes], divisions.splits, divisions.bounds, answers
    states, splits, bounds, answers = mapped(read_only, given)
    families = Families(states, splits, fit.job.features, bounds, answers)
    return np.asarray(states_below(inherit, families), float).T
