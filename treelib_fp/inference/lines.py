"""The scores of rows in a tree whose values are `Linear`."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from treelib_fp.arrays import Array, Floats, Floats2, constant, groups
from treelib_fp.inference.landings import Ends
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.linear import Lines, Term
from treelib_fp.tree.route import CleanRecord


def numbers_of(term: Term, rows: Rows) -> Floats:
    """Each row's `x` in a term: NaN for a missing value or a new level."""
    coding = term.coding(rows.table.fields[term.feature].feature)
    if coding is None:
        return rows[term.feature]
    codes = np.fmin(rows.table.cells(term.feature)[rows.index], len(coding))
    return np.array([*coding.values(), np.nan]).take(codes.astype(np.intp))


def offsets_of(term: Term, rows: Rows) -> Floats:
    """What a term's slope is multiplied by in each row."""
    return term.offsets(numbers_of(term, rows))


def _added(scores: Floats2, terms: Iterable[Term], rows: Rows) -> Floats2:
    """One term at a time, so that a row's score is rounded alike in any batch."""
    for term in terms:
        scores += offsets_of(term, rows)[:, None] * term.slope
    return scores


def scores_at(lines: Lines, nodes: Array, rows: Rows) -> Floats2:
    """The scores that the node `nodes[i]` gives row `i`."""
    scores = lines.intercepts.take(nodes, axis=0)
    for node, entries in groups(nodes) if any(lines.own) and len(nodes) else ():
        scores[entries] = _added(scores[entries], lines.own[node], rows.take(entries))
    return _added(scores, lines.shared, rows)


def scores_of(lines: Lines, ends: Ends) -> Floats2:
    """Each row's scores where it ends: the mean of several nodes', if it is shared out."""
    rows = Rows(ends.table, ends.index, constant(1.0, len(ends.index)))
    if not any(lines.own):
        return _added(ends.mean(lines.intercepts), lines.shared, rows)
    which, nodes, shares = ends.landings()
    scores = np.zeros((rows.size, lines.intercepts.shape[1]))
    np.add.at(scores, which, scores_at(lines, nodes, rows.take(which)) * shares[:, None])
    return scores


def record_scorers(lines: Lines, layout: Layout) -> list[Callable[[CleanRecord], list[float]]]:
    """For each node, what gives one record's scores in plain Python, rounded as a batch's are."""

    def ready(term: Term) -> tuple[Any, ...]:
        by_level = term.by_level(layout.by_name[term.feature])
        slopes = list(enumerate(np.ravel(term.slope).tolist()))
        return term.feature, by_level, term.low, term.high, term.centre, slopes

    shared = list(map(ready, lines.shared))
    pairs = zip(lines.intercepts.tolist(), lines.own, strict=True)
    return [partial(_record_scores, start, [*map(ready, own), *shared]) for start, own in pairs]


def _record_scores(
    intercepts: list[float], terms: Sequence[tuple[Any, ...]], record: CleanRecord
) -> list[float]:
    scores = intercepts.copy()
    for name, by_level, low, high, centre, slopes in terms:
        if (x := record[name]) is None:
            continue
        if by_level is None:
            offset = (low if x < low else high if x > high else x) - centre
        else:
            offset = by_level.get(x, 0.0)
        for at, slope in slopes:
            scores[at] += offset * slope
    return scores
