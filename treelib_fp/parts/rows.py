"""For scores that need the rows themselves."""

import numpy as np

from treelib_fp.inference.router import route
from treelib_fp.protocols.views import Candidate
from treelib_fp.table.table import Rows


def child_rows(candidate: Candidate) -> tuple[Rows, ...]:
    """The rows behind each of a candidate's tallies. A score that calls it sets `needs_rows`.

    Rows that lack the feature are in the child where this candidate tries them, if in any.
    """
    rows, children = candidate.node.rows, len(candidate.children)
    child = route(rows.table, rows.index, np.array([0, rows.size]), [candidate.split])
    placed = child >= 0
    if not candidate.missing_weight:
        weights = np.bincount(child[placed], rows.weights[placed], children)
        child[~placed] = np.argmax(candidate.weights - weights)
    return tuple(rows.take(child == i) for i in range(children))
