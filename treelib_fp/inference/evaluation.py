"""How well a tree predicts labelled rows."""

from math import nan
from typing import Any

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array, Floats2
from treelib_fp.inference.answers import Answers, answers_of
from treelib_fp.inference.batch import predictions
from treelib_fp.inference.descent import Ends
from treelib_fp.kernels import thread_count
from treelib_fp.table.read import read_labelled
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import typed, vote
from treelib_fp.tree.wording import figure, literal

LEAST_PROBABILITY = float(np.finfo(float).eps)
"""What a probability of 0 counts as in the log-loss, as in scikit-learn."""

_WIDEST = 20
"""The most classes whose confusion counts are printed."""


@frozen
class ClassScores:
    """A classification tree's scores. `confusion[true][predicted]` is in the order of `classes`.

    `majority` is the accuracy of always naming the commonest class of the scored rows. `auc` is
    the mean over their classes of each one against the rest, and NaN if they have only one.
    """

    weight: float
    accuracy: float
    majority: float
    log_loss: float
    auc: float
    classes: tuple[Any, ...] = field(eq=typed)
    confusion: tuple[tuple[float, ...], ...] = field(repr=False)

    def __str__(self) -> str:
        lines = [
            f"rows      {figure(self.weight)}",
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

    weight: float
    rmse: float
    mae: float
    r2: float

    def __str__(self) -> str:
        return (
            f"rows  {figure(self.weight)}\nRMSE  {figure(self.rmse)}\n"
            f"MAE   {figure(self.mae)}\nR²    {self.r2:.4f}"
        )


def evaluate(
    tree: Tree, data: Any, target: Any, *, weights: Any = None, threads: int | None = None
) -> ClassScores | NumberScores:
    """Score a tree on labelled rows. `target` and `weights` are given as they are to `grow`.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> scores = evaluate(tl.grow(days, "play", tl.id3(max_depth=1)), days, "play")
    >>> round(scores.accuracy, 3), scores.confusion
    (0.714, ((3.0, 2.0), (2.0, 7.0)))
    """
    answers = answers_of(tree)
    layout, needed = answers.layout, answers.needed
    table = read_labelled(
        data, target, layout, tree.classes, needed=needed, weights=weights, new_classes=True
    )
    ends = answers.descent.of(table, threads=thread_count(threads))
    assert table.target is not None
    score = _class_scores if tree.classes else _number_scores
    return score(answers, ends, table.target)


def _class_scores(answers: Answers, ends: Ends, truth: Array) -> ClassScores:
    classes, count = ends.table.classes, len(ends.table.classes)
    shares, labels, group = _distinct_answers(answers, ends)
    shares = np.pad(shares, [(0, 0), (0, count - shares.shape[1])])
    counts = np.bincount(group * count + truth, ends.table.weights, shares.size).reshape(-1, count)
    confusion = np.stack([np.bincount(labels, column, count) for column in counts.T])
    totals = counts.sum(axis=0)
    weight, present = float(totals.sum()), totals.nonzero()[0]
    surprise = np.log(1 / shares.clip(LEAST_PROBABILITY, 1))
    sizes = counts.sum(axis=1)
    areas = [_auc(shares[:, k], counts[:, k], sizes) for k in present if len(present) > 1]
    return ClassScores(
        weight=weight,
        accuracy=float(confusion.trace() / confusion.sum(axis=1).sum()),
        majority=float(totals.max() / weight),
        log_loss=float((counts * surprise).sum() / weight),
        auc=float(np.mean(areas)) if areas else nan,
        classes=classes,
        confusion=tuple(map(tuple, confusion.tolist())),
    )


def _distinct_answers(answers: Answers, ends: Ends) -> tuple[Floats2, Array, Array]:
    """The probabilities and label of each node that rows reach whole, then of each shared row.

    The third array has each row's position among these.
    """
    nodes, shares = answers.descent.nodes, answers.require_shares()
    reached = np.bincount(ends.exits, minlength=len(nodes))[: len(nodes)] > 0
    group = (reached.cumsum() - 1).take(ends.exits, mode="clip")
    group[ends.shared] = reached.sum() + np.arange(len(ends.shared))
    codes = {label: code for code, label in enumerate(answers.tree.classes)}
    values = [nodes[at].value for at in reached.nonzero()[0].tolist()]
    if strangers := [value for value in values if value not in codes]:
        raise TypeError(f"evaluate needs classes, but this tree answers {strangers[0]!r}")
    labels = np.array([codes[value] for value in values], np.intp)
    mixed = ends.averaged(shares)
    voted = vote(mixed, answers.tree.costs)
    return np.concatenate([shares[reached], mixed]), np.concatenate([labels, voted]), group


def _auc(scores: Array, positives: Array, sizes: Array) -> float:
    """The chance that a positive outscores a negative, where a tie counts half."""
    rank = np.unique(scores, return_inverse=True)[1]
    positives, negatives = np.bincount(rank, positives), np.bincount(rank, sizes - positives)
    beaten = (negatives.cumsum() - negatives / 2) / negatives.sum()
    return float(np.average(beaten, weights=positives))


def _number_scores(answers: Answers, ends: Ends, truth: Array) -> NumberScores:
    predicted, weights = predictions(answers, ends), ends.table.weights
    if predicted.dtype.kind not in "fi" or predicted.size != truth.size:
        raise TypeError(
            f"evaluate needs one number for each target, but this tree predicts {predicted[0]!r}"
        )

    def mean(values: Array) -> Array:
        return np.asarray(np.average(values, axis=0, weights=weights))

    truth = truth.reshape(len(truth), -1)
    errors, offsets = predicted.reshape(truth.shape) - truth, truth - truth[0]
    residual, spread = mean(errors**2), mean((offsets - mean(offsets)) ** 2)
    unexplained = np.divide(residual, spread, out=np.sign(residual), where=spread > 0)
    return NumberScores(
        weight=float(weights.sum()),
        rmse=float(np.sqrt(residual).mean()),
        mae=float(mean(abs(errors)).mean()),
        r2=float(1 - unexplained.mean()),
    )
