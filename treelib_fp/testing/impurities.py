"""The laws of an impurity, tried on the tallies of a table's rows."""

from treelib_fp.testing.judging import NOISE, Trial, shown, slack


def results(trial: Trial) -> list[float]:
    return [group.impurity for group in trial.groups]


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
                f"both give {shown(pure.impurity)}"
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
            )


def treats_classes_alike(trial: Trial) -> None:
    """Only the reverse order is tried, which an impurity for ordered classes takes as well."""
    if not trial.config.statistic.classifies:
        return
    root, mirrored = trial.root, trial.mirrored.root
    if abs(root.impurity - mirrored.impurity) > slack(root.impurity):
        raise AssertionError(
            f"the classes' order matters: {shown(root.tally)} gives {shown(root.impurity)}, "
            f"and {shown(mirrored.tally)} gives {shown(mirrored.impurity)}"
        )
