"""How well a tree predicts labelled rows."""

from math import isclose, nan
from numbers import Real
from typing import Any

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array, Floats2
from treelib_fp.errors import DataError
from treelib_fp.inference.batch import predicted
from treelib_fp.inference.landings import Ends
from treelib_fp.inference.predictor import Predictor, predictor_of
from treelib_fp.kernels import thread_count
from treelib_fp.table.read import read_labelled
from treelib_fp.table.table import Table
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.stacks import taken, unstacked
from treelib_fp.tree.values import Name, brief, typed, vote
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
    """

    rows: int
    weight: float
    accuracy: float
    majority: float
    log_loss: float
    auc: float
    classes: tuple[Any, ...] = field(eq=typed)
    confusion: tuple[tuple[float, ...], ...] = field(repr=False)

    def __str__(self) -> str:
        lines = [
            f"rows      {_size_text(self)}",
            f"accuracy  {self.accuracy:.4f}  (majority {self.majority:.4f})",
            f"log-loss  {self.log_loss:.4f}",
            f"AUC       {self.auc:.4f}",
        ]
        if len(self.classes) > _WIDEST:
            return "\n".join([*lines, f"{len(self.classes)} classes; see .confusion"])
        labels = [literal(label) for label in self.classes]
        cells = [["true \\ predicted", *labels]]
        cells += [[labels[i], *map(figure, counts)] for i, counts in enumerate(self.confusion)]
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        table = [
            "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells
        ]
        return "\n".join([*lines, "", *table])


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


def _size_text(scores: ClassScores | NumberScores) -> str:
    weighed = "" if scores.weight == scores.rows else f"  (weight {figure(scores.weight)})"
    return f"{scores.rows}{weighed}"


def evaluate(
    tree: Tree, data: object, target: object, *, weights: object = None, threads: int | None = None
) -> ClassScores | NumberScores:
    """Score a tree on labelled rows. `target` and `weights` are given as they are to `grow`.

    A tree of `rates(exposure=...)` is scored on each row's rate times its exposure.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> scores = evaluate(tl.grow(days, "play", tl.id3(max_depth=1)), days, "play")
    >>> round(scores.accuracy, 3), scores.confusion
    (0.714, ((3.0, 2.0), (2.0, 7.0)))
    """
    predictor = predictor_of(tree)
    exposure = () if tree.classes or predictor.models else _exposure(predictor)
    table = read_labelled(
        data,
        target,
        predictor.reading,
        tree.classes,
        needed=predictor.needed,
        declared=exposure,
        weights=weights,
        new_classes=True,
    )
    ends = predictor.ends(table, threads=thread_count(threads))
    assert table.target is not None
    if tree.classes:
        return _class_scores(predictor, ends, table.target)
    expected = predicted(predictor, ends)
    for name in exposure:
        expected = expected * exposures(table, name)
    return _number_scores(expected, table.target, table.weights)


def exposure_of(tree: Tree) -> tuple[Name, ...]:
    """The column, if any, by which a tree's rates must be multiplied to estimate its target."""
    (tally,) = unstacked(taken(tree.flat.tallies, slice(1)))
    if not isinstance(tally, tuple) or getattr(type(tally), "_fields", ()) != _EVENTS:
        return ()
    unit = isinstance(tally[2], Real) and isclose(tree.flat.weights[0], tally[2])
    if len(auxiliary := tree.layout.auxiliary) == 1 or (not auxiliary and unit):
        return auxiliary
    raise DataError(
        "this tree predicts rates, and does not record which column is the exposure. "
        "Grow it again, or score predict(tree, data) times the exposure yourself"
    )


def _exposure(predictor: Predictor) -> tuple[Name, ...]:
    exposure = exposure_of(Tree(predictor.flat, predictor.layout))
    if (auxiliary := predictor.layout.auxiliary) != exposure:
        raise TypeError(
            f"evaluate has no score for this tree: its statistic reads {brief(list(auxiliary))} "
            "besides the target, so its values need not estimate the target. "
            "Score predict(tree, data) with a measure that suits the statistic"
        )
    return exposure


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


_exposures = exposures


def _class_scores(predictor: Predictor, ends: Ends, truth: Array) -> ClassScores:
    classes, count = ends.table.classes, len(ends.table.classes)
    shares, labels, group = _distinct_answers(predictor, ends)
    shares = np.pad(shares, [(0, 0), (0, count - shares.shape[1])])
    counts = np.bincount(group * count + truth, ends.table.weights, shares.size).reshape(-1, count)
    confusion = np.stack([np.bincount(labels, column, count) for column in counts.T])
    totals = counts.sum(axis=0)
    weight, present = float(totals.sum()), totals.nonzero()[0]
    surprise = np.log(1 / shares.clip(LEAST_PROBABILITY, 1))
    sizes = counts.sum(axis=1)
    areas = [_auc(shares[:, k], counts[:, k], sizes) for k in present if len(present) > 1]
    return ClassScores(
        rows=len(truth),
        weight=weight,
        accuracy=float(confusion.trace() / confusion.sum(axis=1).sum()),
        majority=float(totals.max() / weight),
        log_loss=float((counts * surprise).sum() / weight),
        auc=float(np.mean(areas)) if areas else nan,
        classes=classes,
        confusion=tuple(map(tuple, confusion.tolist())),
    )


def _distinct_answers(predictor: Predictor, ends: Ends) -> tuple[Floats2, Array, Array]:
    """The probabilities and label of each node that rows reach whole, then of each shared row.

    The third array has each row's position among these.
    """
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
    return np.concatenate([shares[reached], mixed]), np.concatenate([labels, voted]), group


def _auc(scores: Array, positives: Array, sizes: Array) -> float:
    """The chance that a positive outscores a negative, where a tie counts half."""
    rank = np.unique(scores, return_inverse=True)[1]
    positives, negatives = np.bincount(rank, positives), np.bincount(rank, sizes - positives)
    beaten = (negatives.cumsum() - negatives / 2) / negatives.sum()
    return float(np.average(beaten, weights=positives))


def _number_scores(expected: Array, truth: Array, weights: Array) -> NumberScores:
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
