"""Laws about what one part returns, on the tallies, candidates and columns of a table's root."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from attrs import evolve
from toolz import concat, groupby

from treelib_fp.protocols import Candidate, Column, RowStatistic, Statistic
from treelib_fp.protocols.parts import checked
from treelib_fp.spec.records import Group, Record, Records, weight
from treelib_fp.spec.recursion import partitions
from treelib_fp.testing.comparing import close
from treelib_fp.testing.judging import Trial
from treelib_fp.testing.tree_laws import ROUNDING, batch_equals_plain
from treelib_fp.tree.conditions import Described
from treelib_fp.tree.nodes import Leaf
from treelib_fp.tree.routing import lacks, place
from treelib_fp.tree.splits import Split

NOISE = 1e-12
"""What may be left of a zero where nothing gives a scale."""


def _halves(root: Group) -> Iterator[tuple[Group, Group]]:
    """The rows cut in two at a few places: as they come, and in the order of their targets."""
    by_target = sorted(root.records, key=lambda record: np.ravel(record.target).tolist())
    for rows in root.records, by_target:
        for cut in sorted({1, len(rows) // 2, len(rows) - 1} - {0, len(rows)}):
            yield _group(root, rows[:cut]), _group(root, rows[cut:])


def _groups(root: Group) -> list[Group]:
    return [root, *concat(_halves(root))]


def _group(root: Group, records: Iterable[Record]) -> Group:
    return evolve(root, records=tuple(records))


def _scaled(records: Records, factor: float) -> Records:
    return tuple(record._replace(weight=record.weight * factor) for record in records)


def _slack(scale: float) -> float:
    return 10 * ROUNDING * abs(scale) + NOISE


def _repeats(function: Callable[[Any], Any], arguments: Iterable[Any]) -> None:
    """Each argument gives the same again, after all the others have been seen."""
    for argument, first in [(each, function(each)) for each in arguments]:
        if not close(first, second := function(argument), tolerance=0):
            raise AssertionError(f"{argument!r} gives {first!r}, and then {second!r}")


# Impurities


def impurity_is_valid(trial: Trial) -> object:
    return [group.node for group in _groups(trial.root)]


def impurity_repeats(trial: Trial) -> None:
    _repeats(trial.root.config.impurity, [group.node.tally for group in _groups(trial.root)[:3]])


def zero_when_pure(trial: Trial) -> None:
    """Rows are pure if they agree on the target and on the columns that the statistic reads."""
    root, read = trial.root, trial.config.statistic.columns
    alike = groupby(lambda r: (*np.ravel(r.target), *map(r.values.get, read)), root.records)
    for node in (_group(root, records).node for records in alike.values()):
        if abs(node.impurity) > _slack(root.node.impurity):
            raise AssertionError(f"{node.tally!r} gives {node.impurity}")


def never_negative(trial: Trial) -> None:
    for node in (group.node for group in _groups(trial.root)):
        if node.impurity < -_slack(trial.root.node.impurity):
            raise AssertionError(f"{node.tally!r} gives {node.impurity}")


def scale_free(trial: Trial) -> None:
    root, node = trial.root, trial.root.node
    for other in (_group(root, _scaled(root.records, factor)).node for factor in (2, 0.1, 1000)):
        if abs(other.impurity - node.impurity) > _slack(node.impurity):
            raise AssertionError(
                f"{node.tally!r} gives {node.impurity}, and {other.tally!r} gives {other.impurity}"
            )


def concave(trial: Trial) -> None:
    """No split raises the impurity."""
    node = trial.root.node
    for left, right in ((left.node, right.node) for left, right in _halves(trial.root)):
        after = (left.weight * left.impurity + right.weight * right.impurity) / node.weight
        if after > node.impurity + _slack(after):
            raise AssertionError(
                f"splitting {node.tally!r} into {left.tally!r} and {right.tally!r} "
                f"raises it from {node.impurity} to {after}"
            )


# Scores


def _candidates(root: Group) -> list[Candidate]:
    """The middle one of each feature's candidates."""
    offered = ((feature, list(partitions(root, feature))) for feature in root.features)
    return [root.candidate(feature, *each[len(each) // 2][:2]) for feature, each in offered if each]


def scores_an_even_split(trial: Trial) -> object:
    return list(map(trial.root.score, _candidates(trial.root)))


def score_repeats(trial: Trial) -> None:
    _repeats(trial.root.score, _candidates(trial.root))


def higher_is_better(trial: Trial) -> None:
    """Setting the lowest target apart beats children of the same weights that mirror the node."""
    root = trial.root
    lowest = min(np.ravel(record.target).tolist() for record in root.records)
    sides = groupby(lambda record: np.ravel(record.target).tolist() == lowest, root.records)
    apart = [tuple(side) for side in sides.values()]
    alike = [_scaled(root.records, weight(side) / root.node.weight) for side in apart]
    for real in _candidates(root):
        if len(real.children) == len(apart):
            feature = root.node.schema.layout.by_name[real.feature]
            good, useless = (root.candidate(feature, real.split, each) for each in (apart, alike))
            high, low = root.score(good), root.score(useless)
            if -np.inf < high < low - _slack(high):
                raise AssertionError(
                    f"the children {good.children} score {high}, "
                    f"and the useless {useless.children} score {low}"
                )


# Strategies


def _columns(root: Group) -> list[Column]:
    return [column for column in map(root.column, root.features) if len(column.values)]


def _splits(root: Group, column: Column) -> tuple[Split, ...]:
    strategy = root.config.strategy(column.feature)
    return checked("strategy", strategy, lambda each: tuple(strategy(each)), column)


def offers_splits(trial: Trial) -> None:
    for column in _columns(trial.root):
        for split in _splits(trial.root, column):
            if not getattr(split, "conditions", None):
                raise AssertionError(f"{column!r} gives {split!r}, which is not a split")


def strategy_repeats(trial: Trial) -> None:
    _repeats(partial(_splits, trial.root), _columns(trial.root))


def _claims(root: Group, split: Split) -> Iterator[tuple[Any, Sequence[int]]]:
    """Each row that has the values which a split reads, and the children that claim it."""
    layout = root.training.schema.layout
    conditions: Sequence[Any] = split.conditions
    for values in (record.values for record in root.records if not lacks(split, record.values)):
        if not isinstance(conditions[0], Described):
            feature = layout.by_name[conditions[0].feature]
            value = values[feature.name]
            yield value, [i for i, each in enumerate(conditions) if each.holds(value, feature)]
        elif (child := place(split, values, layout)) is not None:
            yield values, [child] * (child < len(conditions))


def partitions_rows(trial: Trial, *, strictly: bool) -> None:
    """Each row has one child and, `strictly`, not all have the same."""
    for column in _columns(trial.root):
        for split in _splits(trial.root, column):
            claims = list(_claims(trial.root, split))
            for value, children in claims:
                if len(children) != 1:
                    raise AssertionError(f"{split!r} has {len(children)} children for {value!r}")
            if strictly and len(column.values) > 1 and len({to[0] for _, to in claims}) == 1:
                raise AssertionError(f"{split!r} sends every row to one child")


# Statistics


def _leaf(group: Group) -> Leaf:
    rows = group.rows(group.records)
    return checked("statistic", group.config.statistic, lambda rows: group.leaf, rows)


def _answer(statistic: Statistic, tally: Any) -> tuple[Any, float]:
    return np.asarray(statistic.value(tally)).tolist(), float(statistic.risk(tally))


def statistic_is_valid(trial: Trial) -> object:
    return list(map(_leaf, _groups(trial.root)))


def statistic_repeats(trial: Trial) -> None:
    root = trial.root
    _repeats(lambda _: _group(root, root.records).leaf.figures, [root.rows(root.records)])


def tallies_add_up(trial: Trial) -> None:
    """A row's numbers do not depend on the rows that come with it."""
    root = trial.root
    for halves in () if isinstance(root.config.statistic, RowStatistic) else _halves(root):
        whole, left, right = (root.sums(group.records) for group in (root, *halves))
        if left.shape != right.shape or not close(whole, left + right):
            raise AssertionError(f"the sums {left} and {right} of two parts make {whole} together")


def risk_is_never_negative(trial: Trial) -> None:
    for leaf in map(_leaf, _groups(trial.root)):
        if leaf.risk < -_slack(trial.root.leaf.risk):
            raise AssertionError(f"{leaf.tally!r} has the risk {leaf.risk}")


def splitting_lowers_risk(trial: Trial) -> None:
    """The value is the one with the least loss, and the risk is a total and not a mean."""
    whole = trial.root.leaf
    for left, right in ((left.leaf, right.leaf) for left, right in _halves(trial.root)):
        if left.risk + right.risk > whole.risk + _slack(whole.risk + ROUNDING):
            raise AssertionError(
                f"splitting {whole.tally!r} into {left.tally!r} and {right.tally!r} "
                f"raises the risk from {whole.risk} to {left.risk + right.risk}"
            )


def ignores_origin(trial: Trial) -> None:
    """A centred statistic gives one answer, whichever target it measures from."""
    root, statistic = trial.root, trial.root.config.statistic
    origins = [_group(root, [record]) for record in (root.records[0], root.records[-1])]
    first, second = (_answer(statistic, origin.tally(root.records)) for origin in origins)
    if statistic.centred and not close(first, second, 1.0, ROUNDING):
        raise AssertionError(f"the value and risk are {first} from one origin, else {second}")


def batch_forms_agree(trial: Trial) -> None:
    """A statistic's `answers` and `risks` against its `value` and `risk`; then whole fits."""
    root, statistic = trial.root, trial.root.config.statistic
    batch = np.asarray(root.leaf.value).tolist(), root.leaf.risk
    if not close(batch, plain := _answer(statistic, root.node.tally), NOISE, ROUNDING):
        raise AssertionError(f"the value and risk are {batch} in a batch, and {plain} alone")
    if isinstance(statistic, RowStatistic):
        _sweeps_agree(root, statistic)
    batch_equals_plain(trial)


def _sweeps_agree(root: Group, statistic: RowStatistic) -> None:
    rows = root.rows(root.records)
    bounds = np.unique([0, rows.size // 3, rows.size])
    whole = [slice(*ends) for ends in pairwise(bounds)]
    prefixes = [
        slice(each.start, end + 1) for each in whole for end in range(each.start, each.stop)
    ]
    for form, slices in ("summaries", whole), ("running", prefixes):
        for some, swept in zip(slices, getattr(statistic, form)(rows, bounds).T, strict=True):
            summary = np.array(statistic.summary(rows.take(some)), float)
            if not close(np.array(swept, float), summary, 1.0, ROUNDING):
                raise AssertionError(f"{form} gives {swept}, where summary gives {summary}")
