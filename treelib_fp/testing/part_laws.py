"""Laws about what one part returns, on the tallies, candidates and columns of a table's root."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from toolz import groupby

from treelib_fp.engine.axis import Lifted
from treelib_fp.protocols import Candidate, Column, RowStatistic, Statistic
from treelib_fp.protocols.parts import checked
from treelib_fp.spec.records import Records, weight
from treelib_fp.spec.recursion import partitions
from treelib_fp.testing.comparing import close
from treelib_fp.testing.judging import Trial, require
from treelib_fp.testing.tree_laws import ROUNDING, batch_equals_plain
from treelib_fp.tree.conditions import Described
from treelib_fp.tree.routing import lacks, place
from treelib_fp.tree.splits import IsMissing, Split

NOISE = 1e-12
"""What may be left of a zero where nothing gives a scale."""

# Rows, and their tallies


def halves(trial: Trial) -> Iterator[tuple[Records, Records]]:
    """The rows cut in two at a few places: as they come, and in the order of their targets."""
    _, records, _ = trial.root
    for rows in records, tuple(sorted(records, key=lambda each: np.ravel(each.target).tolist())):
        for cut in sorted({1, len(rows) // 2, len(rows) - 1} - {0, len(rows)}):
            yield rows[:cut], rows[cut:]


def groups(trial: Trial) -> list[Records]:
    """All the rows, and some parts of them."""
    return [trial.root[1], *(half for both in halves(trial) for half in both)]


def scaled(records: Records, factor: float) -> Records:
    return tuple(record._replace(weight=record.weight * factor) for record in records)


def tally_of(trial: Trial, records: Records) -> Any:
    problem = trial.root[0]
    return problem.tally(records, problem.origin(records))


def slack(scale: float) -> float:
    return 10 * ROUNDING * abs(scale) + NOISE


def repeats(function: Callable[[Any], Any], arguments: Iterable[Any]) -> None:
    """Each argument gives the same again, after all the others have been seen."""
    for argument, first in [(each, function(each)) for each in arguments]:
        if not close(first, second := function(argument), tolerance=0):
            raise AssertionError(f"{argument!r} gives {first!r}, and then {second!r}")


# Impurities


def impurity_of(trial: Trial, tally: Any) -> float:
    return Lifted(trial.root[0].config.impurity, "impurity").one(tally)


def impurities(trial: Trial, groups: Iterable[Records]) -> list[tuple[Any, float]]:
    """The tally of each group of rows, with its impurity."""
    return [(tally := tally_of(trial, rows), impurity_of(trial, tally)) for rows in groups]


def impurity_is_valid(trial: Trial) -> None:
    impurities(trial, groups(trial))


def impurity_repeats(trial: Trial) -> None:
    repeats(partial(impurity_of, trial), [tally_of(trial, rows) for rows in groups(trial)[:3]])


def zero_when_pure(trial: Trial) -> None:
    """Rows are pure if they agree on the target and on the columns that the statistic reads."""
    problem, records, node = trial.root
    read = problem.config.statistic.columns
    alike = groupby(lambda r: (*np.ravel(r.target), *(r.values[name] for name in read)), records)
    for tally, impurity in impurities(trial, map(tuple, alike.values())):
        if abs(impurity) > slack(node.impurity):
            raise AssertionError(f"{tally!r} gives {impurity}")


def never_negative(trial: Trial) -> None:
    for tally, impurity in impurities(trial, groups(trial)):
        if impurity < -slack(trial.root[2].impurity):
            raise AssertionError(f"{tally!r} gives {impurity}")


def scale_free(trial: Trial) -> None:
    _, records, node = trial.root
    for tally, impurity in impurities(trial, [scaled(records, each) for each in (2, 0.1, 1000)]):
        if abs(impurity - node.impurity) > slack(node.impurity):
            raise AssertionError(f"{node.tally!r} gives {node.impurity}, and {tally!r} {impurity}")


def concave(trial: Trial) -> None:
    """No split raises the impurity."""
    node = trial.root[2]
    for both in halves(trial):
        (left, first), (right, second) = impurities(trial, both)
        after = (weight(both[0]) * first + weight(both[1]) * second) / node.weight
        if after > node.impurity + slack(after):
            raise AssertionError(
                f"splitting {node.tally!r} into {left!r} and {right!r} "
                f"raises it from {node.impurity} to {after}"
            )


# Scores


def score_of(trial: Trial, candidate: Candidate) -> float:
    return Lifted(trial.root[0].config.score, "score", vetoes=True).one(candidate)


def score_repeats(trial: Trial) -> None:
    problem, records, node = trial.root
    feature = problem.schema.layout.features[0]
    candidates = [
        problem.candidate(node, records, feature, split, children)
        for split, children, _ in partitions(problem, records, node, feature)
    ]
    repeats(partial(score_of, trial), candidates[:4])


def higher_is_better(trial: Trial) -> None:
    """Setting the lowest target apart beats children of the same weights that mirror the node."""
    problem, records, node = trial.root
    if problem.config.statistic.columns or np.ndim(records[0].target):
        return  # nothing says what a good split is
    lowest = min(record.target for record in records)
    apart = [tuple(each) for each in groupby(lambda r: r.target == lowest, records).values()]
    if len(apart) < 2:
        return
    alike = [scaled(records, weight(child) / node.weight) for child in apart]
    feature = problem.schema.layout.features[0]
    split = next(partitions(problem, records, node, feature), [IsMissing(feature.name)])[0]
    good, useless = (problem.candidate(node, records, feature, split, e) for e in (apart, alike))
    high, low = score_of(trial, good), score_of(trial, useless)
    require(
        high == -np.inf or high >= low - slack(high),
        lambda: f"the children {good.children} score {high}, below {low} for {useless.children}",
    )


# Strategies


def columns(trial: Trial) -> list[Column]:
    """The features that have a value."""
    problem, records, node = trial.root
    return [
        problem.column(node, records, feature)
        for feature in problem.schema.layout.features
        if any(record.values[feature.name] is not None for record in records)
    ]


def splits_of(trial: Trial, column: Column) -> tuple[Split, ...]:
    strategy = trial.root[0].config.strategy(column.feature)
    return checked("strategy", strategy, lambda each: tuple(strategy(each)), column)


def offers_splits(trial: Trial) -> None:
    for column in columns(trial):
        for split in splits_of(trial, column):
            if not getattr(split, "conditions", None):
                raise AssertionError(f"{column!r} gives {split!r}, which is not a split")


def strategy_repeats(trial: Trial) -> None:
    repeats(partial(splits_of, trial), columns(trial))


def children_of(trial: Trial, split: Split) -> Iterator[tuple[Any, Sequence[int]]]:
    """Each row that has the values which a split reads, and the children that claim it."""
    problem, records, _ = trial.root
    layout, conditions = problem.schema.layout, split.conditions
    for values in (record.values for record in records if not lacks(split, record.values)):
        if isinstance(conditions[0], Described):
            if (child := place(split, values, layout)) is not None:
                yield values, range(len(conditions))[child : child + 1]
            continue
        name = conditions[0].feature
        holds = [each.holds(values[name], layout.by_name[name]) for each in conditions]  # type: ignore[union-attr]
        yield values[name], np.flatnonzero(holds).tolist()


def partitions_rows(trial: Trial, *, strictly: bool) -> None:
    """Each row has one child. A split that sends all to the same is harmless, unless all do."""
    for column in columns(trial):
        for split in splits_of(trial, column):
            claims = list(children_of(trial, split))
            for value, children in claims:
                if len(children) != 1:
                    raise AssertionError(f"{split!r} has {len(children)} children for {value!r}")
            if strictly and len(column.values) > 1 and len({to[0] for _, to in claims}) == 1:
                raise AssertionError(f"{split!r} sends all of {column!r} to one child")


# Statistics


def leaves_of(trial: Trial) -> list[Any]:
    problem = trial.root[0]
    statistic = problem.config.statistic
    return [checked("statistic", statistic, problem.leaf, rows) for rows in groups(trial)]


def statistic_repeats(trial: Trial) -> None:
    problem, records, _ = trial.root
    repeats(lambda rows: problem.leaf(rows).figures, [records])


def tallies_add_up(trial: Trial) -> None:
    """A row's numbers do not depend on the rows that come with it."""
    problem, records, _ = trial.root
    if isinstance(problem.config.statistic, RowStatistic):
        return
    origin = problem.origin(records)
    whole = problem.sums(records, origin)
    for both in halves(trial):
        left, right = (problem.sums(half, origin) for half in both)
        if left.shape != right.shape or not close(whole, left + right):
            raise AssertionError(f"the sums {left} and {right} of two parts make {whole} together")


def risk_is_never_negative(trial: Trial) -> None:
    whole, *_ = leaves = leaves_of(trial)
    for leaf in leaves:
        if leaf.risk < -slack(whole.risk):
            raise AssertionError(f"{leaf.tally!r} has the risk {leaf.risk}")


def splits_lower_risk(trial: Trial) -> None:
    """The value is the one with the least loss, and the risk is a total and not a mean."""
    whole, *parts = leaves_of(trial)
    for left, right in zip(parts[::2], parts[1::2], strict=True):
        if left.risk + right.risk > whole.risk + slack(whole.risk):
            raise AssertionError(
                f"splitting {whole.tally!r} into {left.tally!r} and {right.tally!r} "
                f"raises the risk from {whole.risk} to {left.risk + right.risk}"
            )


def ignores_origin(trial: Trial) -> None:
    """A centred statistic gives one answer, whichever target it measures from."""
    problem, records, _ = trial.root
    statistic = problem.config.statistic
    if not statistic.centred:
        return
    tallies = [problem.tally(records, record.target) for record in (records[0], records[-1])]
    first, second = (_answer(statistic, tally) for tally in tallies)
    require(
        close(first, second, 1.0, ROUNDING),
        lambda: f"the value and risk are {first} from one origin, and {second} from another",
    )


def _answer(statistic: Statistic, tally: Any) -> tuple[Any, float]:
    return np.asarray(statistic.value(tally)).tolist(), float(statistic.risk(tally))


def batch_forms_agree(trial: Trial) -> None:
    """`risks`, `answers` and `running` against `risk`, `value` and `summary`; then whole fits."""
    problem, records, _ = trial.root
    statistic, leaf = problem.config.statistic, problem.leaf(records)
    batch = np.asarray(leaf.value).tolist(), leaf.risk
    plain = _answer(statistic, tally_of(trial, records))
    require(
        close(batch, plain, NOISE, ROUNDING),
        lambda: f"the value and risk are {batch} in a batch, and {plain} one at a time",
    )
    if isinstance(statistic, RowStatistic):
        rows, bounds = problem.rows(records), np.unique([0, len(records) // 3, len(records)])
        prefixes = [slice(a, end + 1) for a, b in pairwise(bounds) for end in range(a, b)]
        for prefix, swept in zip(prefixes, statistic.running(rows, bounds).T, strict=True):
            summary = np.array(statistic.summary(rows.take(prefix)), float)
            if not close(np.array(swept, float), summary, 1.0, ROUNDING):
                raise AssertionError(f"running gives {swept}, where summary gives {summary}")
    batch_equals_plain(trial)
