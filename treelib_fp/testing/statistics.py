"""The laws of a statistic: of its sums, of its risk, and of the value that should minimise that."""

from collections.abc import Iterator
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from treelib_fp.arrays import Floats
from treelib_fp.protocols.statistic import RowStatistic
from treelib_fp.spec.groups import Group
from treelib_fp.spec.recursion import tally
from treelib_fp.testing.comparing import close
from treelib_fp.testing.judging import NOISE, ROUNDING, Trial, reweighted, shown, slack
from treelib_fp.testing.tree_laws import batch_equals_plain


def results(trial: Trial) -> list[Any]:
    return [group.leaf.figures for group in trial.groups]


# Sums


def tallies_add_up(trial: Trial) -> None:
    root = trial.root
    for cut in trial.cuts if root.place.adds_up else ():
        left, right = (tally(root.place, reweighted(root.records, side)).sums for side in cut)
        if left.shape != right.shape or not close(root.sums, left + right, NOISE):
            raise AssertionError(
                f"a row's numbers depend on more than the row: the sums {shown(left)} and "
                f"{shown(right)} of two parts make {shown(root.sums)} together"
            )


def ignores_origin(trial: Trial) -> None:
    """A centred statistic gives one answer, whichever target it measures from."""
    place, records = trial.root.place, trial.root.records
    first, second = (_plain(tally(place.holding([records[i]]), records)) for i in (0, -1))
    if not close(first, second, 1.0, ROUNDING):
        raise AssertionError(
            f"the value and risk are {shown(first)} from one origin, {shown(second)} from another"
        )


def _plain(group: Group) -> tuple[Any, float]:
    statistic = group.config.statistic
    return np.asarray(statistic.value(group.tally)).tolist(), float(statistic.risk(group.tally))


def batch_forms_agree(trial: Trial) -> None:
    """A statistic's `answers` and `risks` against its `value` and `risk`; then whole fits."""
    root, statistic = trial.root, trial.root.config.statistic
    batch = np.asarray(root.leaf.value).tolist(), root.leaf.risk
    if not close(batch, plain := _plain(root), ROUNDING * 100, ROUNDING):
        raise AssertionError(f"the value and risk are {batch} in a batch, and {plain} alone")
    if isinstance(statistic, RowStatistic):
        _sweeps_agree(root, statistic)
    batch_equals_plain(trial)


def _sweeps_agree(root: Group, statistic: RowStatistic) -> None:
    rows = root.rows
    bounds = np.unique([0, rows.size // 3, rows.size])
    whole = [slice(*ends) for ends in pairwise(bounds)]
    prefixes = [
        slice(each.start, end + 1) for each in whole for end in range(each.start, each.stop)
    ]
    members = np.tri(len(whole), dtype=bool)
    forms = {
        "summaries": (statistic.summaries(rows, bounds), whole),
        "running": (statistic.running(rows, bounds), prefixes),
        "unions": (statistic.unions(rows, bounds, members), [slice(x.stop) for x in whole]),
    }
    for form, (batch, slices) in forms.items():
        for some, swept in zip(slices, batch.T, strict=True):
            summary = np.array(statistic.summary(rows.take(some)), float)
            if not close(np.array(swept, float), summary, 1.0, ROUNDING):
                raise AssertionError(f"{form} gives {swept}, where summary gives {summary}")


# Risk


def risk_is_never_negative(trial: Trial) -> None:
    for group in trial.groups:
        if group.leaf.risk < -slack(trial.root.leaf.risk):
            raise AssertionError(f"{shown(group.tally)} has the risk {shown(group.leaf.risk)}")


def _saved(whole: Group, left: Group, right: Group) -> float:
    """How much risk a split removes: 0 if that is no more than rounding."""
    saved = whole.leaf.risk - left.leaf.risk - right.leaf.risk
    return saved if abs(saved) > slack(whole.leaf.risk, left.leaf.risk, 1e-3) else 0.0


def _split_of(whole: Group, left: Group, right: Group) -> str:
    return (
        f"splitting {shown(whole.tally)} into {shown(left.tally)} and {shown(right.tally)} takes "
        f"the risk from {shown(whole.leaf.risk)} to {shown(left.leaf.risk + right.leaf.risk)}"
    )


def splitting_lowers_risk(trial: Trial) -> None:
    for halves in trial.halves:
        if _saved(trial.root, *halves) < 0:
            raise AssertionError(
                "the risk is not the total loss of the best value, which no split can raise: "
                + _split_of(trial.root, *halves)
            )


def useless_splits_save_nothing(trial: Trial) -> None:
    half = trial.group(trial.weights / 2)
    if _saved(trial.root, half, half) > 0:
        raise AssertionError(
            f"the risk grows faster than the weight: {_split_of(trial.root, half, half)}"
        )


def notices_every_mix(trial: Trial) -> None:
    """Rows that want different values gain from a split, unless the risk is only their weight."""
    for one, other in () if trial.config.statistic.columns else trial.pairs:
        whole, left, right = map(trial.group, (one + other, one, other))
        is_weight = 0 != left.leaf.risk == right.leaf.risk
        values = left.leaf.value, right.leaf.value
        differ = isinstance(values[0], str | Real) and not close(*values, 1.0, ROUNDING)
        if differ and not is_weight and not _saved(whole, left, right):
            raise AssertionError(
                f"the values {shown(values[0])} and {shown(values[1])} differ, yet setting them "
                f"apart saves nothing: {_split_of(whole, left, right)}"
            )


# Value


def value_minimises_risk(trial: Trial) -> None:
    """The best value for one row is its target. For many, it is that of the row that fits best.

    A risk is known only at its minimum, so how well a row fits is the risk that it adds on
    joining the others, beyond its own. A risk with a penalty for each leaf has no such meaning.
    """
    half = trial.group(trial.weights / 2)
    if _saved(trial.root, half, half):
        return
    for row in trial.kinds[0]:
        _require_own_target(trial.group(trial.only(row)))
    for weights in trial.weights, *(right for _, right in trial.cuts[1:6:3]):
        node = trial.group(weights)
        added = [(one, _saved(both, node, one)) for one, both in _joining(trial, weights)]
        agreeing = [pair for pair in added if close(pair[0].leaf.value, node.leaf.value, 1e-3)]
        if agreeing:
            (_, cost), (rival, least) = agreeing[0], min(added, key=lambda pair: pair[1])
            if cost > least + slack(node.leaf.risk, cost):
                raise AssertionError(
                    f"{shown(node.tally)} has the value {shown(node.leaf.value)}, but its risk is "
                    f"that of another: a further row with that value adds {shown(cost)} to the "
                    f"risk, and one with {shown(rival.leaf.value)} only {shown(least)}"
                )


def _require_own_target(one: Group) -> None:
    """Unless the value is of another sort, or the statistic reads more than the target."""
    value, target, classes = one.leaf.value, one.records[0].target, one.view.schema.classes
    if classes:
        is_wrong = value != classes[target] if value in classes else _is_other(value, target)
    else:
        is_wrong = not one.config.statistic.columns and _is_other(value, target)
    if is_wrong and one.leaf.risk >= 0:
        raise AssertionError(
            f"a single row with the target {shown(classes[target] if classes else target)} "
            f"gets the value {shown(value)}"
        )


def _is_other(value: Any, target: Any) -> bool:
    """Whether a value is numbers of the target's shape, but not the target."""
    is_alike = np.shape(value) == np.shape(target) and np.asarray(value).dtype.kind in "biuf"
    return is_alike and not np.allclose(value, target, ROUNDING, ROUNDING)


def _joining(trial: Trial, weights: Floats) -> Iterator[tuple[Group, Group]]:
    """Single rows, alone and joined to some others: one with each target, and near their value."""
    rows = trial.kinds[0]
    for row in rows:
        yield trial.group(trial.only(row)), trial.group(weights + trial.only(row))
    value, like = trial.group(weights).leaf.value, trial.group(trial.only(rows[-1]))
    if trial.config.statistic.classifies or not _is_number(value, like.leaf.value):
        return
    # A row's value is taken to be in proportion to its target, as a rate is.
    target = like.records[0].target * value / like.leaf.value
    sample, count = trial.sample, len(trial.sample)
    kept = [row for row, weight in enumerate(sample.weights) if weight]
    longer = sample.take([*range(count), *[kept[rows[-1]]] * 3])
    near = [*sample.data[sample.targets[0]], target, 0.9 * target, 1.1 * target]
    trial = trial.on(longer.changed({sample.targets[0]: near}))
    for row in range(len(weights), len(weights) + 3):
        yield trial.group(trial.only(row)), trial.group(np.pad(weights, (0, 3)) + trial.only(row))


def _is_number(value: Any, unit: Any) -> bool:
    return isinstance(value, float) and isinstance(unit, float) and unit != 0
