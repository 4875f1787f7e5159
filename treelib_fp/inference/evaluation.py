"""How well a tree predicts labelled rows."""

from math import isclose, isnan, nan
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Array, Floats2
from treelib_fp.errors import DataError, brief
from treelib_fp.inference.concordance import concordance
from treelib_fp.inference.curves import root_curve
from treelib_fp.inference.ensemble import ready
from treelib_fp.inference.landings import Ends
from treelib_fp.inference.predictor import Predictor
from treelib_fp.inference.survival import hazard_ratios
from treelib_fp.kernels import thread_count
from treelib_fp.options import number
from treelib_fp.table.read import read_labelled
from treelib_fp.table.table import Table
from treelib_fp.tree.checks import class_position, trees_of
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.outcomes import course_of, require_events
from treelib_fp.tree.stacks import taken, unstacked
from treelib_fp.tree.tables import aligned
from treelib_fp.tree.values import Name, typed, vote
from treelib_fp.tree.wording import figure, literal

LEAST_PROBABILITY = float(np.finfo(float).eps)
"""What a probability of 0 counts as in the log-loss, as in scikit-learn."""

_WIDEST = 20
"""The most classes whose confusion counts are printed."""

_EVENTS = "weight", "events", "exposure", "deviance"
"""The fields of the tally of `rates()`."""


@frozen
class ClassScores:
    """A classification tree's scores. `confusion[true][predicted]` is in the order of `classes`.

    `majority` is the accuracy of always naming the commonest class of the scored rows. `auc` is
    the mean over their classes of each one against the rest, and NaN if they have only one.
    The fields from `positive` on are `None` unless a class of interest was named.
    """

    rows: int
    weight: float
    accuracy: float
    majority: float
    log_loss: float
    auc: float
    classes: tuple[Any, ...] = field(eq=typed)
    confusion: tuple[tuple[float, ...], ...] = field(repr=False)
    positive: Any = field(default=None, eq=typed)
    cutoff: float | None = None
    precision: float | None = None
    recall: float | None = None
    pr_auc: float | None = None

    def __str__(self) -> str:
        lines = [
            f"rows      {_size_text(self)}",
            f"accuracy  {self.accuracy:.4f}  (majority {self.majority:.4f})",
            f"log-loss  {self.log_loss:.4f}",
            f"AUC       {self.auc:.4f}",
            *self._positive_lines(),
        ]
        if len(self.classes) > _WIDEST:
            return "\n".join([*lines, f"{len(self.classes)} classes; see .confusion"])
        labels = [literal(label) for label in self.classes]
        cells = [["true \\ predicted", *labels]]
        cells += [[labels[i], *map(figure, counts)] for i, counts in enumerate(self.confusion)]
        return "\n".join([*lines, "", *aligned(cells, [False, *[True] * len(labels)])])

    def _positive_lines(self) -> list[str]:
        if self.precision is None:
            return []
        name, at = literal(self.positive), self.classes.index(self.positive)
        when = "" if self.cutoff is None else f", from a probability of {figure(self.cutoff)}"
        advice = "give a cutoff" if self.cutoff is None else "lower the cutoff"
        never = f"  (no row is predicted {name}: {advice})" * isnan(self.precision)
        return [
            f"\npositive  {name}{when}",
            f"precision {self.precision:.4f}{never}",
            f"recall    {self.recall:.4f}",
            f"PR-AUC    {self.pr_auc:.4f}  (chance {sum(self.confusion[at]) / self.weight:.4f})",
        ]


@frozen
class NumberScores:
    """A regression tree's scores. With several targets each is the mean over the targets."""

    rows: int
    weight: float
    rmse: float
    mae: float
    r2: float

    def __str__(self) -> str:
        return (
            f"rows  {_size_text(self)}\nRMSE  {figure(self.rmse)}\n"
            f"MAE   {figure(self.mae)}\nR²    {self.r2:.4f}"
        )


@frozen
class SurvivalScores:
    """A survival tree's score, with the weight of the `events` that it rests on.

    Of the pairs of rows in which one is known to end first, `concordance` is the share where
    `hazard_ratios` gives that one the higher risk. Ties count half, so chance is 0.5.
    """

    rows: int
    weight: float
    events: float
    concordance: float

    def __str__(self) -> str:
        return (
            f"rows         {_size_text(self)}\nevents       {figure(self.events)}\n"
            f"concordance  {self.concordance:.4f}"
        )


Scores: TypeAlias = ClassScores | NumberScores | SurvivalScores


def _size_text(scores: Scores) -> str:
    weighed = "" if scores.weight == scores.rows else f"  (weight {figure(scores.weight)})"
    return f"{scores.rows}{weighed}"


def evaluate(
    tree: Tree | Forest,
    data: object,
    target: object,
    *,
    weights: object = None,
    positive: Any = None,
    cutoff: float | None = None,
    threads: int | None = None,
) -> Scores:
    """Score a tree or a forest on labelled rows. `target` and `weights` are given as to `grow`.

    `positive` names a class, and adds its precision, recall and PR-AUC. With a `cutoff`, a row is
    given that class if its probability is at least so much, and else the best of the others.
    A tree of `rates(exposure=...)` is scored on each row's rate times its exposure. For a
    survival tree, `data` must have the event column too.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> tree = tl.grow(days, "play", tl.id3(max_depth=1))
    >>> scores = evaluate(tree, days, "play")
    >>> round(scores.accuracy, 3), scores.confusion
    (0.714, ((3.0, 2.0), (2.0, 7.0)))
    >>> scores = evaluate(tree, days, "play", positive="no", cutoff=0.3)
    >>> scores.precision, scores.recall
    (0.5, 1.0)
    """
    predictor, workers = ready(tree), thread_count(threads)
    position = None if positive is None else class_position(tree.classes, positive)
    _check_cutoff(cutoff, position)
    first = next(trees_of(tree))
    declared = () if tree.classes or predictor.models else _scored_columns(first)
    table = read_labelled(
        data,
        target,
        predictor.reading,
        tree.classes,
        needed=predictor.needed,
        declared=declared,
        weights=weights,
        new_classes=True,
    )
    if (curve := root_curve(first.flat)) is not None:
        require_events(table.rows, curve.event_value)
        predictor = ready(tree.derived(hazard_ratios))
    if not tree.classes:
        return scores_of(first, table, predictor.predict(table, workers))
    if isinstance(predictor, Predictor) and not predictor.linear:
        answers = _distinct_answers(predictor, predictor.ends(table, threads=workers))
    else:
        shares = predictor.probabilities(table, workers)
        answers = _Answers(shares, predictor.winners(shares), np.arange(len(table)))
    if position is None:
        return _class_scores(table, answers)
    if cutoff is not None:
        answers = answers._replace(labels=_cut(answers.shares, position, cutoff, tree.costs))
    scores = _class_scores(table, answers, position)
    return evolve(scores, cutoff=None if cutoff is None else float(cutoff))


def scores_of(tree: Tree, table: Table, averaged: Floats2) -> Scores:
    """The scores of `evaluate`, from each row's mean answer of trees such as this one."""
    if tree.classes:
        labels = vote(averaged, tree.costs)
        return _class_scores(table, _Answers(averaged, labels, np.arange(len(table))))
    if (curve := root_curve(tree.flat)) is not None:
        return _survival_scores(table, averaged.ravel(), curve.event_value)
    exposure = () if Predictor.of(tree).models else _scored_columns(tree)
    return _number_scores(table, averaged, exposure)


def _check_cutoff(cutoff: float | None, position: int | None) -> None:
    if cutoff is not None and position is None:
        raise TypeError("a cutoff is on the probability of one class: name that with positive=")
    if cutoff is not None and number(cutoff, "cutoff") > 1:
        raise ValueError(f"cutoff is a probability from 0 to 1, got {brief(cutoff)}")


def predicts_rates(tree: Tree) -> bool:
    """Whether a tree's tallies are those of `rates()`."""
    (tally,) = unstacked(taken(tree.flat.tallies, slice(1)))
    return isinstance(tally, tuple) and getattr(type(tally), "_fields", ()) == _EVENTS


def exposure_of(tree: Tree) -> tuple[Name, ...]:
    """The column, if any, by which a tree's rates must be multiplied to estimate its target."""
    if not predicts_rates(tree):
        return ()
    (tally,) = unstacked(taken(tree.flat.tallies, slice(1)))
    unit = isinstance(tally[2], Real) and isclose(tree.flat.weights[0], tally[2])
    if len(auxiliary := tree.layout.auxiliary) == 1 or (not auxiliary and unit):
        return auxiliary
    raise DataError(
        "this tree predicts rates, and does not record which column is the exposure. "
        "Grow it again, or score predict(tree, data) times the exposure yourself"
    )


def columns_of(tree: Tree) -> tuple[Name, ...]:
    """The column, if any, that goes with a tree's target: an exposure, or that of the events."""
    return exposure_of(tree) if root_curve(tree.flat) is None else tree.layout.auxiliary


def _scored_columns(tree: Tree) -> tuple[Name, ...]:
    if (auxiliary := tree.layout.auxiliary) != columns_of(tree):
        raise TypeError(
            f"evaluate has no score for this tree: its statistic reads {brief(list(auxiliary))} "
            "besides the target, so its values need not estimate the target. "
            "Score predict(tree, data) with a measure that suits the statistic"
        )
    return auxiliary


def exposures(table: Table, name: Name) -> Array:
    """A column of exposures."""
    cells = table.rows[name]
    bad = cells[~(np.isfinite(cells) & (cells >= 0))] if cells.dtype == float else cells
    if len(bad):
        raise DataError(
            f"column {name!r}: an exposure must be a finite number from 0 up, got {bad.item(0)!r}. "
            "Drop those rows, or give them weight 0"
        )
    return cells


class _Answers(NamedTuple):
    """Some class probabilities, each with its label, and which of them each row has."""

    shares: Floats2
    labels: Array
    group: Array


def _class_scores(table: Table, answers: _Answers, position: int | None = None) -> ClassScores:
    (shares, labels, group), count, truth = answers, len(table.classes), table.target
    assert truth is not None
    shares = np.pad(shares, [(0, 0), (0, count - shares.shape[1])])
    counts = np.bincount(group * count + truth, table.weights, shares.size).reshape(-1, count)
    confusion = np.stack([np.bincount(labels, column, count) for column in counts.T])
    totals = counts.sum(axis=0)
    weight, present = float(totals.sum()), totals.nonzero()[0]
    surprise = np.log(1 / shares.clip(LEAST_PROBABILITY, 1))
    sizes = counts.sum(axis=1)
    areas = [_auc(shares[:, k], counts[:, k], sizes) for k in present if len(present) > 1]
    scores = ClassScores(
        rows=len(truth),
        weight=weight,
        accuracy=float(confusion.trace() / confusion.sum(axis=1).sum()),
        majority=float(totals.max() / weight),
        log_loss=float((counts * surprise).sum() / weight),
        auc=float(np.mean(areas)) if areas else nan,
        classes=table.classes,
        confusion=tuple(map(tuple, confusion.tolist())),
    )
    if position is None:
        return scores
    said, true = confusion[:, position], confusion[position]
    return evolve(
        scores,
        positive=table.classes[position],
        precision=float(said[position] / said.sum()) if said.any() else nan,
        recall=float(true[position] / true.sum()) if true.any() else nan,
        pr_auc=_average_precision(shares[:, position], counts[:, position], sizes),
    )


def _cut(shares: Floats2, position: int, cutoff: float, costs: Any) -> Array:
    """The class at `position` where its probability reaches the cutoff, and else the best other."""
    if not len(others := np.delete(np.arange(shares.shape[1]), position)):
        return np.full(len(shares), position)
    best = vote(shares[:, others]) if costs is None else vote(shares, np.array(costs)[:, others])
    return np.where(shares[:, position] >= cutoff, position, others[best])


def _distinct_answers(predictor: Predictor, ends: Ends) -> _Answers:
    """Those of each node that rows reach whole, and then of each row that is shared out."""
    count, shares, shared = len(predictor.flat), predictor.require_shares(), ends.shared
    reached = np.bincount(ends.exits, minlength=count)[:count] > 0
    group = (reached.cumsum() - 1).take(ends.exits, mode="clip")
    group[shared] = reached.sum() + np.arange(len(shared))
    codes = {label: code for code, label in enumerate(predictor.classes)}
    values = unstacked(taken(predictor.flat.values, reached))
    if strangers := [value for value in values if value not in codes]:
        raise TypeError(f"evaluate needs classes, but this tree answers {strangers[0]!r}")
    labels = np.array([codes[value] for value in values], np.intp)
    mixed = ends.averaged(shared, shares)
    voted = vote(mixed, predictor.costs)
    return _Answers(np.vstack([shares[reached], mixed]), np.append(labels, voted), group)


def _auc(scores: Array, positives: Array, sizes: Array) -> float:
    """The chance that a positive outscores a negative, where a tie counts half."""
    rank = np.unique(scores, return_inverse=True)[1]
    positives, negatives = np.bincount(rank, positives), np.bincount(rank, sizes - positives)
    beaten = (negatives.cumsum() - negatives / 2) / negatives.sum()
    return float(np.average(beaten, weights=positives))


def _average_precision(scores: Array, positives: Array, sizes: Array) -> float:
    """The mean, over the positives, of the precision among all rows that score as high."""
    rank = np.unique(-scores, return_inverse=True)[1]
    positives, sizes = np.bincount(rank, positives), np.bincount(rank, sizes)
    precisions = positives.cumsum() / sizes.cumsum()
    return float(np.average(precisions, weights=positives)) if positives.any() else nan


def _survival_scores(table: Table, risks: Array, event_value: Any) -> SurvivalScores:
    times, ended, _ = course_of(table.rows, event_value)
    index = concordance(times, ended > 0, risks.round(12), table.weights)  # rounding breaks ties
    return SurvivalScores(len(table), float(table.weights.sum()), float(ended.sum()), index)


def _number_scores(table: Table, expected: Array, exposure: tuple[Name, ...]) -> NumberScores:
    truth, weights = table.target, table.weights
    assert truth is not None
    for name in exposure:
        expected = (expected.T * exposures(table, name)).T
    if expected.dtype.kind not in "fi" or expected.size != truth.size:
        raise TypeError(
            f"evaluate needs one number for each target, but this tree predicts {expected[0]!r}"
        )

    def mean(values: Array) -> Array:
        return np.asarray(np.average(values, axis=0, weights=weights))

    truth = truth.reshape(len(truth), -1)
    errors, offsets = expected.reshape(truth.shape) - truth, truth - truth[0]
    residual, spread = mean(errors**2), mean((offsets - mean(offsets)) ** 2)
    unexplained = np.divide(residual, spread, out=np.sign(residual), where=spread > 0)
    return NumberScores(
        rows=len(truth),
        weight=float(weights.sum()),
        rmse=float(np.sqrt(residual).mean()),
        mae=float(mean(abs(errors)).mean()),
        r2=float(1 - unexplained.mean()),
    )
