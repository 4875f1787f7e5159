"""The scores of rows in a tree whose values are `Linear`."""

from collections.abc import Iterable

import numpy as np

from treelib_fp.arrays import Array, Floats, Floats2, constant, groups
from treelib_fp.inference.landings import Ends
from treelib_fp.table.table import Rows
from treelib_fp.tree.linear import Lines, Term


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
