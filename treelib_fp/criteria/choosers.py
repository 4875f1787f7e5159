"""Choosers: which feature's winner splits a node."""

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Ints
from treelib_fp.protocols.choosing import Chooser, Contest, first_best, margin


@frozen(repr=False)
class Best(Chooser):
    """The highest score, and the earliest feature on a tie."""

    positive: bool

    def batch(self, contest: Contest) -> Ints:
        scores = contest.scores
        if self.positive:
            scores = np.where(scores > margin(scores, contest.impurities[:, None]), scores, -np.inf)
        return first_best(scores, contest.impurities)

    def __repr__(self) -> str:
        return "best_positive" if self.positive else "best"


best = Best(positive=False)
"""The highest score, even if it gains nothing: the splits below it may, as in XOR."""

best_positive = Best(positive=True)
"""The highest score, if it is above zero."""
