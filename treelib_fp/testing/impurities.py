"""The laws of an impurity, tried on the tallies of a table's rows."""

from typing import Unpack

from treelib_fp.protocols.config import Impurity
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.testing.guessing import Shape, best_guess, guesses_for, require_function, try_laws
from treelib_fp.testing.judging import (
    DETERMINISTIC,
    EXAMPLES,
    NOISE,
    VALID,
    Law,
    Names,
    Trial,
    require_repeats,
    shown,
    slack,
)
from treelib_fp.testing.tree_laws import ENGINE, UNITS

TWO_CLASSES = 'If it is meant for two classes only, say so: targets=["no", "yes"]'


def check_impurity(
    impurity: Impurity,
    *,
    statistic: Statistic | None = None,
    waive: Names = (),
    examples: int = EXAMPLES,
    **shape: Unpack[Shape],
) -> None:
    """Require an impurity to be 0 for pure rows only, concave, scale-free and fair to all classes.

    It is tried on the tallies of `statistic`, or of the first built-in one that it accepts.

    >>> check_impurity(lambda counts: 1 - counts.max() / counts.sum())
    """
    __tracebackhide__ = True
    require_function(impurity, "impurity")
    laws = {
        VALID: Law(is_valid),
        DETERMINISTIC: Law(repeats, every=3),
        "zero when pure": Law(zero_when_pure),
        "never negative": Law(never_negative),
        "notices every mix": Law(notices_every_mix),
        "scale-free": Law(scale_free),
        "concave": Law(concave),
        "treats classes alike": Law(treats_classes_alike, every=2),
        **ENGINE,
        **UNITS,
    }
    guessed = guesses_for(statistic, shape, impurity=impurity)
    settings = best_guess(guessed, lambda probe: probe.root.impurity, zero_when_pure)
    settings = [each.of("integer") for each in settings]
    try_laws(impurity, laws, settings, waive, examples)


def hint(trial: Trial) -> str:
    """What to add to a report that takes more than two classes."""
    return f". {TWO_CLASSES}" if len(trial.root.place.training.schema.classes) > 2 else ""


def is_valid(trial: Trial) -> object:
    return [group.impurity for group in trial.groups]


def repeats(trial: Trial) -> None:
    require_repeats(trial.root.config.impurity, [group.tally for group in trial.groups[:3]])


def zero_when_pure(trial: Trial) -> None:
    for pure in (trial.group(3 * trial.only(row)) for rows in trial.kinds for row in rows):
        if abs(pure.impurity) > slack(trial.root.impurity):
            raise AssertionError(
                f"the rows of {shown(pure.tally)} have one target, "
                f"yet an impurity of {shown(pure.impurity)}"
            )


def never_negative(trial: Trial) -> None:
    for group in trial.groups:
        if group.impurity < -slack(trial.root.impurity):
            raise AssertionError(f"{shown(group.tally)} gives {shown(group.impurity)}, below 0")


def notices_every_mix(trial: Trial) -> None:
    """Where the statistic sees a loss in mixing two targets, however few, so does the impurity."""
    for one, other in trial.pairs:
        pure, mixed = trial.group(100 * one), trial.group(99 * one + other)
        if abs(mixed.impurity - pure.impurity) <= NOISE and mixed.leaf.risk > pure.leaf.risk:
            raise AssertionError(
                f"the mixed rows of {shown(mixed.tally)} look as pure as {shown(pure.tally)}: "
                f"both give {shown(pure.impurity)}{hint(trial)}"
            )


def scale_free(trial: Trial) -> None:
    root = trial.root
    for scaled in (trial.group(trial.weights * factor) for factor in (2, 0.1, 1000)):
        if abs(scaled.impurity - root.impurity) > slack(root.impurity):
            raise AssertionError(
                f"it is not per unit of weight: {shown(root.tally)} gives {shown(root.impurity)}, "
                f"and {shown(scaled.tally)} gives {shown(scaled.impurity)}"
            )


def concave(trial: Trial) -> None:
    root = trial.root
    for left, right in trial.halves:
        after = (left.weight * left.impurity + right.weight * right.impurity) / root.weight
        if after > root.impurity + slack(after):
            raise AssertionError(
                f"splitting {shown(root.tally)} into {shown(left.tally)} and {shown(right.tally)} "
                f"raises the mean impurity from {shown(root.impurity)} to {shown(after)}"
                f"{hint(trial)}"
            )


def treats_classes_alike(trial: Trial) -> None:
    """Only the reverse order is tried, which an impurity for ordered classes takes as well."""
    if not trial.config.statistic.classifies:
        return
    root, mirrored = trial.root, trial.mirrored.root
    if abs(root.impurity - mirrored.impurity) > slack(root.impurity):
        raise AssertionError(
            f"the classes' order matters: {shown(root.tally)} gives {shown(root.impurity)}, "
            f"and {shown(mirrored.tally)} gives {shown(mirrored.impurity)}{hint(trial)}"
        )
