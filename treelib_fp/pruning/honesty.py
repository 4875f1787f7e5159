"""Honest trees: some rows shape a tree, and others give its answers (Athey and Imbens 2016).

An honest tree's risks stay those of the rows that shaped it, so a pruner that reads only risks
never sees the others.
"""

from collections.abc import Callable
from math import isclose
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np
from attrs import evolve, field, frozen
from toolz import identity

from treelib_fp.errors import DataError, name_of
from treelib_fp.options import function_of, number_from
from treelib_fp.protocols.config import Pruner, Search
from treelib_fp.pruning.chains import phases
from treelib_fp.pruning.checks import are_close
from treelib_fp.pruning.training import Halving, Training
from treelib_fp.pruning.weakest import kept
from treelib_fp.table.table import Rows
from treelib_fp.tree.effects import Effect
from treelib_fp.tree.nodes import Tree

T = TypeVar("T", bound=Training)

_ESTIMATES = "effect", "standard_error", "treated_mean", "control_mean"


@frozen(repr=False)
class honest(Halving):
    """Grow and prune on one half of the rows, and estimate every node from the other half.

    The halves are dealt as two folds are. `search` takes the place of greedy growth in the first.

    >>> import treelib_fp as tl
    >>> tl.grow(tl.datasets.penguins(), "species", tl.cart(search=honest())).root.weight
    172.0
    """

    search: Search | None = field(default=None, validator=function_of("training"))
    seed: int = field(default=0, kw_only=True, validator=number_from(0, Integral))

    needs_rows = True

    def halves(self, training: Training) -> tuple[Training, Rows]:
        chooses, estimates = next(training.folds(2, self.seed))
        own = training.at(training.site._replace(rows=chooses, whole=None))
        return own.changed(search=self.search), estimates

    def __call__(self, training: Training) -> Tree:
        own, estimates = self.halves(training)
        own = _choosing(own)
        return _answered(_estimated(own.fit(), training, estimates, own), training)

    def __repr__(self) -> str:
        inside = "" if self.search is None else f"{name_of(self.search)}, "
        return f"honest({inside}seed={self.seed})"


def choosing(training: T) -> T:
    """The training that shapes the tree: this one, unless its search is honest."""
    search = training.config.search
    return (
        cast(T, _choosing(search.halves(training)[0])) if isinstance(search, Halving) else training
    )


def as_chosen(tree: Tree, training: T) -> tuple[Tree, T]:
    """A tree with the figures that the rows which shaped it give, and the training of those."""
    return cast(tuple[Tree, T], _reopened(tree, training)[:2])


def edited(tree: Tree, edit: Pruner, training: Training) -> Tree:
    """A tree after an edit that reads its rows: for an honest tree, those that shaped it."""
    tree, own, estimates = _reopened(tree, training)
    tree = edit(tree, own)
    return (
        tree
        if estimates is None
        else _answered(_estimated(tree, training, estimates, own), training)
    )


def pruned(tree: Tree, pruner: Pruner, training: Training) -> Tree:
    """A finished tree after a pruner, which may take the rows for its own or for held-out ones."""

    def run(pruner: Pruner, tree: Tree, training: Training) -> Tree:
        return evolve(training, held_out=training.site.rows).changed(prune=pruner).finished(tree)

    if not isinstance(training.config.search, Halving):
        return run(pruner, tree, training)
    shaping, last = phases(pruner)
    return run(last, edited(tree, lambda *given: run(shaping, *given), training), training)


def pruned_without_rows(tree: Tree, training: Training) -> Tree:
    """A finished tree after the training's pruner, unless that goes by its honest effects."""
    found, flat = training.finished(tree), tree.flat
    if isinstance(flat.tallies, Effect):
        blank: Any = np.full(len(flat), np.nan)
        tallies = flat.tallies._replace(**dict.fromkeys(_ESTIMATES, blank))
        blind = training.finished(evolve(tree, root=evolve(flat, values=blank, tallies=tallies)))
        if not np.array_equal(found.flat.weights, blind.flat.weights):
            raise DataError(
                f"{name_of(training.config.prune)} goes by the estimated effects, and those that "
                "it keeps would look surer than they are. Call prune(tree, pruner, data, target, "
                "config), which shows it the half of the rows that chose the splits"
            )
    return found


def reestimated(tree: Tree, training: Training) -> Tree:
    """A tree with the figures that the rows give it, less any that chose an honest one's splits."""
    if not isinstance(search := training.config.search, Halving):
        return _answered(training.refitted(tree), training)
    halves = _own_halves(tree, search, training, _as_seen)
    own, rows = halves or (training, training.site.rows)
    return _answered(_estimated(tree, training, rows, own), training)


def _reopened(tree: Tree, training: Training) -> tuple[Tree, Training, Rows | None]:
    if not isinstance(search := training.config.search, Halving):
        return tree, training, None
    if (halves := _own_halves(tree, search, training, identity)) is None:
        raise DataError(
            "to stay honest, a tree is reshaped only on the half of the rows that chose its "
            "splits, and these are not the rows that grew it. Pass the data, weights and config "
            "that did, and refit to other rows last of all"
        )
    own, estimates = halves
    return own.refitted(tree, keep_risks=True), own, estimates


def _choosing(half: Training) -> Training:
    return half.config.statistic.choosing(half.changed(prune=phases(half.config.prune)[0]))


def _estimated(tree: Tree, training: Training, rows: Rows, chooser: Training) -> Tree:
    refitted = evolve(training, site=training.site._replace(rows=rows)).refitted(
        tree, keep_risks=True
    )
    return chooser.config.statistic.estimated(refitted, rows)


def _answered(tree: Tree, training: Training) -> Tree:
    """The tree after the steps that only set its answers."""
    return training.changed(prune=phases(training.config.prune)[1]).finished(tree)


def _own_halves(
    tree: Tree, search: Halving, training: Training, compared: Callable[[Any], Any]
) -> tuple[Training, Rows] | None:
    """The training that shaped a tree and the rows that estimated it, if these rows have those."""
    own, rows = search.halves(training)
    top = kept(tree, np.zeros(len(tree.flat), bool))
    if not isclose(rows.weight, top.root.weight):
        return None
    own = _choosing(own)
    again = _estimated(top, training, rows, own)
    return (own, rows) if are_close(compared(again.root.tally), compared(top.root.tally)) else None


def _as_seen(tally: Any) -> Any:
    """The part of a tally that tells its rows, however an effect was adjusted."""
    is_effect = isinstance(tally, Effect)
    return tally._replace(effect=0.0, standard_error=0.0, freedom=0.0) if is_effect else tally
