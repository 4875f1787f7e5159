"""The laws of a score, tried on splits that are made to order."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
from toolz import concat, take

import treelib_fp as tl
from treelib_fp.arrays import Floats
from treelib_fp.spec.groups import Proposal
from treelib_fp.spec.recursion import propose, tally
from treelib_fp.testing.guessing import is_built_in
from treelib_fp.testing.judging import Trial, reweighted, shown, slack

CHILD = "the child"
"""The feature that made-to-order splits test, for the scores that read the rows."""

AMPLE = 1000
"""A factor on the weights that gets a split past a veto of small children."""


def results(trial: Trial) -> list[float]:
    """The score of the middle one of each feature's splits."""
    root = trial.root
    offered = (list(propose(root, feature)) for feature in root.layout.features)
    return [root.score(each[len(each) // 2]) for each in offered if each and not root.is_pure]


def takes_two_classes(probe: Trial) -> None:
    """Fails where `Moments` are the likelier meaning of a tally of three numbers."""
    if len(probe.root.view.schema.classes) > 2:
        raise AssertionError("it needs more classes")


# Splits made to order


class Rated(NamedTuple):
    """A split's score, and what rounding may have added to it."""

    score: float
    noise: float
    proposal: Proposal

    def is_above(self, other: "Rated") -> bool:
        """So that the engine would prefer it, however small the scores."""
        return self.score > other.score and not math.isclose(self.score, other.score)

    def beats(self, other: "Rated") -> bool:
        """By more than rounding could explain."""
        return self.score > other.score + max(self.noise, other.noise)

    def reaches(self, other: "Rated") -> bool:
        return not other.beats(self)

    def ties(self, other: "Rated") -> bool:
        return self.reaches(other) and other.reaches(self)

    def __str__(self) -> str:
        children = " | ".join(shown(child.tally) for child in self.proposal.children)
        return f"{children} scores {shown(self.score)}"


@lru_cache(maxsize=1)
def _copies(trial: Trial) -> Trial:
    """The table three times over, with a feature that tells the copies apart."""
    rows = len(trial.sample)
    children = {CHILD: np.arange(3.0).repeat(rows).tolist()}
    return trial.on(trial.sample.take([*range(rows)] * 3).changed(children))


def rated(trial: Trial, *children: Floats, lacking: Floats | None = None) -> Rated:
    """The split whose children hold the table's records with these weights, and leave some out."""
    table, count = _copies(trial).root, len(trial.weights)
    held = [reweighted(table.records[i * count :][:count], each) for i, each in enumerate(children)]
    left_out = [] if lacking is None else reweighted(table.records[-count:], lacking)
    add_up = partial(tally, table.place.holding(records := [*concat(held)]))
    split = tl.Threshold(CHILD, 0.5) if len(held) == 2 else tl.Multiway(CHILD, [0.0, 1.0, 2.0])
    placed = add_up(records)
    node = add_up(records + left_out) if left_out else placed
    proposal = Proposal(table.layout.by_name[CHILD], split, placed, [*map(add_up, held)])
    return Rated(score := node.score(proposal), slack(score, node.impurity), proposal)


def _require(holds: Callable[[Rated, Rated], bool], one: Rated, other: Rated, fault: str) -> None:
    if not holds(one, other):
        raise AssertionError(f"{fault}: {one}, and {other}")


def _ranked(trial: Trial, *splits: tuple[Floats, ...]) -> Iterator[list[Rated]]:
    """Some splits with as much weight as it takes for none to be vetoed, if any does."""
    for factor in 1, AMPLE:
        found = [rated(trial, *(factor * child for child in children)) for children in splits]
        if all(each.score > -np.inf for each in found):
            yield found
            return


def _useless(*children: Floats) -> tuple[Floats, ...]:
    """Children of the same weights, each of which mirrors the node."""
    node = np.sum(children, axis=0)
    return tuple(node * child.sum() / node.sum() for child in children)


def _cuts(trial: Trial) -> list[tuple[Floats, Floats]]:
    """No score is asked about a pure node."""
    return [] if trial.root.is_pure else trial.cuts


def _known_pairs(trial: Trial) -> Iterator[tuple[Floats, Floats]]:
    """The pairs of targets, if it is known that a score should set them apart."""
    return trial.pairs if is_built_in(trial.config.statistic) else iter(())


def _three_ways(trial: Trial) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Splits in three, unless the score is one for two: of the first child against the rest."""
    if trial.config.split_categorical == tl.multiway:
        for one, other in _known_pairs(trial):
            first, second, third = 3 * one + other, one + 3 * other, 5 * other
            if not rated(trial, first, second, third).ties(rated(trial, first, second + third)):
                yield first, second, third


# Laws


def higher_is_better(trial: Trial) -> None:
    """Setting two targets apart beats leaving them mixed, wherever that lowers the risk."""
    for one, other in trial.pairs:
        perfect = 4 * one, 4 * other
        try:
            whole, *parts = (trial.group(each).leaf.risk for each in (4 * (one + other), *perfect))
        except tl.PartError:
            continue  # an uplift without controls, say
        if whole > sum(parts) + slack(whole):
            for good, useless in _ranked(trial, perfect, _useless(*perfect)):
                _require(
                    Rated.is_above, good, useless, "a perfect split does not beat a useless one"
                )


def treats_children_alike(trial: Trial) -> None:
    cuts = _cuts(trial)[::2] if not trial.config.statistic.columns else _cuts(trial)[-2:]
    for first, *others in [*cuts, *_three_ways(trial)]:
        given, turned = rated(trial, first, *others), rated(trial, *others, first)
        _require(Rated.ties, given, turned, "the children's order matters")


def treats_classes_alike(trial: Trial) -> None:
    """Only the reverse order is tried, which a score for ordered classes takes as well."""
    cuts = _cuts(trial)[::2] if trial.config.statistic == tl.class_counts() else []
    for given, cut in [(rated(trial, *cut), cut) for cut in cuts]:
        _require(Rated.ties, given, rated(trial.mirrored, *cut), "the classes' order matters")


def useless_splits_score_lowest(trial: Trial) -> None:
    """A split that tells nothing scores the same however it shares the weight, and none less."""
    if not is_built_in(trial.config.statistic):
        return
    lopsided = [(one + other, 20 * one + other) for one, other in take(1, trial.pairs)]
    for cut in [*_cuts(trial), *lopsided]:
        even = (np.mean(cut, axis=0),) * 2
        for some, useless, evenly in _ranked(trial, cut, _useless(*cut), even):
            _require(Rated.reaches, some, useless, "a useful split loses to a useless one")
            _require(Rated.ties, useless, evenly, "two useless splits differ")
    for first, second, _ in _three_ways(trial):
        for two, three in _ranked(trial, (first, second), (first, second / 2, second / 2)):
            _require(Rated.reaches, two, three, "halving a child at random gains")


def missing_values_earn_nothing(trial: Trial) -> None:
    """A useless split is no better for leaving rows out."""
    for one, other in take(1, _known_pairs(trial)) if trial.config.missing == tl.fractions else ():
        child = 4 * (one + other)
        whole, partly = rated(trial, child, child), rated(trial, child, child, lacking=child)
        _require(Rated.reaches, whole, partly, "a useless split gains where a third is missing")


def every_child_counts(trial: Trial) -> None:
    """Spoiling either child of a perfect split lowers the score."""
    for one, other in _known_pairs(trial):
        for spoilt in (4 * one + 2 * other, 2 * other), (2 * one, 2 * one + 4 * other):
            for good, worse in _ranked(trial, (4 * one, 4 * other), spoilt):
                _require(Rated.is_above, good, worse, "a perfect split does not beat a mixed one")


def children_count_by_weight(trial: Trial) -> None:
    """A split that gets 70% right beats one that only chips off a pure crumb."""
    for one, other in _known_pairs(trial):
        fair = 7 * one + 3 * other, 3 * one + 7 * other
        crumb = 1e-5 * one, (10 - 1e-5) * one + 10 * other
        for good, chipped in _ranked(trial, fair, crumb):
            _require(Rated.reaches, good, chipped, "a tiny child counts like a large one")


def ranks_alike_in_any_units(trial: Trial) -> None:
    """Vetoes aside, as a least weight is in the weights' units."""
    cuts = _cuts(trial) if is_built_in(trial.config.statistic) else []
    both = [[rated(trial, left * x, right * x) for x in (1, 1 / 16)] for left, right in cuts]
    allowed = [pair for pair in both if all(each.score > -np.inf for each in pair)]
    for (one, small), (other, smaller) in permutations(allowed, 2):
        if one.beats(other):
            _require(Rated.reaches, small, smaller, f"{one} and {other}, but with lighter weights")
