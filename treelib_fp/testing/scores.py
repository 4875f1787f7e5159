"""The laws of a score, tried on splits that are made to order."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import permutations
from typing import NamedTuple, Unpack

import numpy as np
from toolz import concat, take

import treelib_fp as tl
from treelib_fp.arrays import Floats
from treelib_fp.protocols.config import Score
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.spec.groups import Proposal
from treelib_fp.spec.recursion import propose, tally
from treelib_fp.testing.guessing import (
    Shape,
    best_guess,
    guesses,
    guesses_for,
    is_built_in,
    passed,
    require_function,
    try_laws,
)
from treelib_fp.testing.impurities import hint
from treelib_fp.testing.judging import (
    DETERMINISTIC,
    EXAMPLES,
    VALID,
    Law,
    Names,
    Trial,
    require_repeats,
    reweighted,
    shown,
    slack,
)
from treelib_fp.testing.tree_laws import DATA, ENGINE, UNITS, WEIGHT_UNITS, grows

CHILD = "the child"
"""The feature that made-to-order splits test, for the scores that read the rows."""

AMPLE = 1000
"""A factor on the weights that gets a split past a veto of small children."""


def check_score(
    score: Score,
    *,
    statistic: Statistic | None = None,
    waive: Names = (),
    examples: int = EXAMPLES,
    **shape: Unpack[Shape],
) -> None:
    """Require a score to rank better splits higher, and to weigh all children and classes fairly.

    It is tried with `statistic`, or with the first built-in one that it accepts.
    """
    __tracebackhide__ = True
    require_function(score, "score")
    laws = {
        VALID: Law(grows),
        DETERMINISTIC: Law(repeats, every=3),
        "higher is better": Law(higher_is_better, every=2),
        "treats children alike": Law(treats_children_alike, every=2),
        "treats classes alike": Law(treats_classes_alike, every=3),
        "useless splits score lowest": Law(useless_splits_score_lowest, every=2),
        "missing values earn nothing": Law(missing_values_earn_nothing),
        "every child counts": Law(every_child_counts, every=4),
        "children count by weight": Law(children_count_by_weight, every=4),
        WEIGHT_UNITS: Law(ranks_alike_in_any_units, every=4),
        **ENGINE,
        **DATA,
        **UNITS,
    }
    guessed = guesses_for(statistic, shape, score=score)
    config = best_guess(guessed, _scores_even_splits, _takes_two_classes)[0].config
    binary = best_guess(guesses(config, shape), _scores_even_splits, grows)
    wide = [each.changed(split_categorical=tl.multiway, missing=tl.own_branch) for each in binary]
    settings = [
        *binary,
        *(each.changed(missing=tl.fractions) for each in binary),
        *(each for each in wide if passed(each.only("category"), [grows])),
    ]
    settings = [each.of("integer", "category") for each in settings]
    try_laws(score, laws, settings, waive, examples)


def _even_splits(trial: Trial) -> list[Proposal]:
    """The middle one of each feature's splits."""
    offered = (list(propose(trial.root, feature)) for feature in trial.root.layout.features)
    return [each[len(each) // 2] for each in offered if each and not trial.root.is_pure]


def _scores_even_splits(trial: Trial) -> object:
    return list(map(trial.root.score, _even_splits(trial)))


def _takes_two_classes(probe: Trial) -> None:
    """Fails where `Moments` are the likelier meaning of a tally of three numbers."""
    if len(probe.root.view.schema.classes) > 2:
        raise AssertionError("it needs more classes")


# Splits made to order


class Rated(NamedTuple):
    """A split's score, and what rounding may have added to it."""

    score: float
    noise: float
    proposal: Proposal

    @property
    def is_vetoed(self) -> bool:
        return self.score == -np.inf

    def is_above(self, other: "Rated") -> bool:
        """So that the engine would prefer it, however small the scores."""
        return self.score > other.score and not math.isclose(self.score, other.score)

    def beats(self, other: "Rated") -> bool:
        """By more than rounding could explain."""
        return self.score > other.score + max(self.noise, other.noise)

    def ties(self, other: "Rated") -> bool:
        return not self.beats(other) and not other.beats(self)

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


def _ranked(trial: Trial, *splits: tuple[Floats, ...]) -> Iterator[list[Rated]]:
    """Some splits with as much weight as it takes for none to be vetoed, if any does."""
    for factor in 1, AMPLE:
        found = [rated(trial, *(factor * child for child in children)) for children in splits]
        if not any(each.is_vetoed for each in found):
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


def repeats(trial: Trial) -> None:
    require_repeats(trial.root.score, _even_splits(trial))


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
                if not good.is_above(useless):
                    raise AssertionError(
                        f"a perfect split does not beat a useless one: {good}, and {useless}"
                        f"{hint(trial)}"
                    )


def treats_children_alike(trial: Trial) -> None:
    cuts = _cuts(trial)[::2] if not trial.config.statistic.columns else _cuts(trial)[-2:]
    for first, *others in [*cuts, *_three_ways(trial)]:
        given, turned = rated(trial, first, *others), rated(trial, *others, first)
        if not given.ties(turned):
            raise AssertionError(f"the children's order matters: {given}, and {turned}")


def treats_classes_alike(trial: Trial) -> None:
    """Only the reverse order is tried, which a score for ordered classes takes as well."""
    if trial.config.statistic != tl.class_counts():
        return
    found = [[rated(each, *cut) for cut in _cuts(trial)[::2]] for each in (trial, trial.mirrored)]
    for given, mirrored in zip(*found, strict=True):
        if not given.ties(mirrored):
            raise AssertionError(
                f"the classes' order matters: {given}, and {mirrored}{hint(trial)}"
            )


def useless_splits_score_lowest(trial: Trial) -> None:
    """A split that tells nothing scores the same however it shares the weight, and none less."""
    if not is_built_in(trial.config.statistic):
        return
    lopsided = [(one + other, 20 * one + other) for one, other in take(1, trial.pairs)]
    for cut in [*_cuts(trial), *lopsided]:
        even = (np.mean(cut, axis=0),) * 2
        for some, useless, evenly in _ranked(trial, cut, _useless(*cut), even):
            if useless.beats(some):
                raise AssertionError(f"a useless split beats a useful one: {useless}, and {some}")
            if not useless.ties(evenly):
                raise AssertionError(f"two useless splits differ: {useless}, and {evenly}")
    for first, second, _ in _three_ways(trial):
        for two, three in _ranked(trial, (first, second), (first, second / 2, second / 2)):
            if three.beats(two):
                raise AssertionError(f"halving a child at random gains: {two}, and {three}")


def missing_values_earn_nothing(trial: Trial) -> None:
    """A useless split is no better for leaving rows out."""
    if trial.config.missing != tl.fractions:
        return
    for one, other in take(1, _known_pairs(trial)):
        child = 4 * (one + other)
        whole, partly = rated(trial, child, child), rated(trial, child, child, lacking=child)
        if partly.beats(whole):
            raise AssertionError(
                f"a useless split gains by missing values: {whole}, "
                f"but {shown(partly.score)} where a third of the node lacks the feature"
            )


def every_child_counts(trial: Trial) -> None:
    """Spoiling either child of a perfect split lowers the score."""
    for one, other in _known_pairs(trial):
        for spoilt in (4 * one + 2 * other, 2 * other), (2 * one, 2 * one + 4 * other):
            for good, worse in _ranked(trial, (4 * one, 4 * other), spoilt):
                if not good.is_above(worse):
                    raise AssertionError(
                        f"a split with a mixed child does as well as a perfect one: {worse}, "
                        f"and {good}{hint(trial)}"
                    )


def children_count_by_weight(trial: Trial) -> None:
    """A split that gets 70% right beats one that only chips off a pure crumb."""
    for one, other in _known_pairs(trial):
        fair = 7 * one + 3 * other, 3 * one + 7 * other
        crumb = 1e-5 * one, (10 - 1e-5) * one + 10 * other
        for good, chipped in _ranked(trial, fair, crumb):
            if chipped.beats(good):
                raise AssertionError(f"a tiny child counts like a large one: {chipped}, and {good}")


def ranks_alike_in_any_units(trial: Trial) -> None:
    """Vetoes aside, as a least weight is in the weights' units."""
    if not is_built_in(trial.config.statistic):
        return
    both = [
        [rated(trial, left * x, right * x) for x in (1, 1 / 16)] for left, right in _cuts(trial)
    ]
    allowed = [pair for pair in both if not any(each.is_vetoed for each in pair)]
    for (one, small), (other, smaller) in permutations(allowed, 2):
        if one.beats(other) and smaller.beats(small):
            raise AssertionError(
                f"lighter weights reverse two splits: {one} and {other}, but {small} and {smaller}"
            )
