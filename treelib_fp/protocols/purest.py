"""A batch form for the one cut that best tells the classes apart."""

import numpy as np
from attrs import frozen

from treelib_fp.protocols.offers import Cuts
from treelib_fp.protocols.views import Column
from treelib_fp.tree.values import vote


@frozen
class PurestCut(Cuts):
    """Of all `Cuts`, only the lowest that leaves the most weight in each side's largest class.

    The engine finds it in one pass, without scoring the others.
    """

    def numbered(self, column: Column) -> range:
        allowed, counts = super().numbered(column), column.sums[1:]
        if not allowed:
            return allowed
        below = counts.cumsum(axis=1)[:, allowed.start : allowed.stop]
        above = counts.sum(axis=1, keepdims=True) - below
        best = int(vote(np.max(below, axis=0) + np.max(above, axis=0)))
        return allowed[best : best + 1]
