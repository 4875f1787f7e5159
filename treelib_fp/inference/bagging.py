"""Averaging the answers of trees, and scoring the average."""

import numpy as np

from treelib_fp.arrays import Floats2, Index
from treelib_fp.inference.batch import predicted
from treelib_fp.inference.evaluation import (
    LEAST_PROBABILITY,
    ClassScores,
    NumberScores,
    _auc,
    _exposure,
    _exposures,
    _number_scores,
)
from treelib_fp.inference.predictor import Predictor
from treelib_fp.table.table import Table
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import vote


def answers_of(tree: Tree, table: Table, index: Index) -> Floats2:
    """What a forest averages, for some rows: class probabilities, or a column for each target."""
    predictor = Predictor.of(tree)
    ends = predictor.ends(table, index)
    if tree.classes:
        shares = predictor.require_shares()
        return ends.given(shares, lambda rows: ends.averaged(rows, shares))
    if (answers := predicted(predictor, ends)).dtype != float:
        raise TypeError(f"only probabilities and numbers can be averaged, not {answers[0]!r}")
    return answers.reshape(len(index), -1)


def scores_of(tree: Tree, table: Table, averaged: Floats2) -> ClassScores | NumberScores:
    """The scores of `evaluate`, from an average of `answers_of` for each row."""
    truth, weights, count = table.rows.target, table.weights, len(tree.classes)
    if not tree.classes:
        for name in _exposure(Predictor.of(tree)):
            averaged = averaged * _exposures(table, name)[:, None]
        return _number_scores(averaged, truth, weights)
    cells = truth * count + vote(averaged, tree.costs)
    confusion = np.bincount(cells, weights, count**2).reshape(count, count)
    totals, given = confusion.sum(axis=1), averaged[np.arange(len(truth)), truth]
    present = totals.nonzero()[0] if np.count_nonzero(totals) > 1 else ()
    areas = [_auc(averaged[:, k], weights * (truth == k), weights) for k in present]
    return ClassScores(
        rows=len(truth),
        weight=float(totals.sum()),
        accuracy=float(confusion.trace() / totals.sum()),
        majority=float(totals.max() / totals.sum()),
        log_loss=float(np.average(np.log(1 / given.clip(LEAST_PROBABILITY, 1)), weights=weights)),
        auc=float(np.mean(areas)) if areas else np.nan,
        classes=tree.classes,
        confusion=tuple(map(tuple, confusion.tolist())),
    )
