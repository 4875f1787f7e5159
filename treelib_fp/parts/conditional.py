"""The parts of conditional-inference trees (Hothorn, Hornik and Zeileis 2006)."""

from typing import Any

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Bools
from treelib_fp.options import number
from treelib_fp.parts.independence import independence, require_independent
from treelib_fp.parts.scores import chi_square, gain
from treelib_fp.protocols.choosing import Chooser, Chosen, Contest, Nodes
from treelib_fp.protocols.offers import Gap
from treelib_fp.protocols.views import Candidate
from treelib_fp.tree.values import MARGIN


def _alpha(alpha: float) -> float:
    if number(alpha, "alpha", above=True) > 1:
        raise ValueError(f"alpha is a chance, such as 0.05, and at most 1; got {alpha!r}")
    return float(alpha)


def _share(share: float) -> float:
    if number(share, "min_share") > 0.5:
        raise ValueError(f"two children cannot each get more than half, got min_share={share!r}")
    return float(share)


@frozen
class significant(Chooser):
    """The feature that a test finds most related to the target, if its p-value reaches `alpha`.

    The p-values are adjusted for the number of features that vary at the node, and the last feature
    wins a tie. If it has no allowed split, the runner-up is tried, but never a third.

    >>> import treelib_fp as tl
    >>> config = tl.cart(choose=significant(0.5), max_depth=1)
    >>> root = tl.grow(tl.datasets.play_tennis(), "play", config).root
    >>> root.split.feature, round(root.p_value, 3)
    ('humidity', 0.364)
    """

    alpha: float = field(default=0.05, converter=_alpha)
    needs_rows = True

    def considers(self, nodes: Nodes, possible: Bools) -> Bools:
        features = self._first(nodes, possible).features
        return np.asarray(features[:, None] == np.arange(possible.shape[1]))

    def batch(self, contest: Contest) -> Chosen:
        features, p_values = self._first(contest.nodes, contest.scores > -np.inf)
        # The order of the rows shows in the last digits.
        return Chosen(features, np.array([float(f"{p:.8e}") for p in p_values.tolist()]))

    def _first(self, nodes: Nodes, possible: Bools) -> Chosen:
        """The first of each node's leaders that is significant and possible."""
        if self not in nodes.memo:  # a feature that proves to have no split was still tested
            nodes.memo[self] = self._leaders(nodes, possible)
        first = Chosen(np.full(len(possible), -1), np.full(len(possible), np.nan))
        for features, p_values in reversed(nodes.memo[self]):
            passes = (p_values <= self.alpha) & possible[np.arange(len(possible)), features]
            first.features[passes], first.p_values[passes] = features[passes], p_values[passes]
        return first

    def _leaders(self, nodes: Nodes, possible: Bools) -> list[Chosen]:
        """Each node's best feature, and then its runner-up."""
        rows, bounds = nodes.rows
        if self.alpha < 1:
            require_independent(rows.table, repr(self), ", or alpha=1 with prune=cross_validated()")
        tests = independence(rows, bounds, nodes.statistic, nodes.schema, possible)
        leaders = tests.leaders(2)
        return list(map(Chosen, leaders.T, np.take_along_axis(tests.p_values, leaders, 1).T))


@frozen
class two_sample:
    """How far apart the children's targets are: `chi_square` for classes, and `gain` otherwise.

    It vetoes a split that tells nothing, or that does not give two children `min_share` each of the
    weight that it places.

    >>> import treelib_fp as tl
    >>> tl.grow({"x": [1, 2, 3, 4]}, [*"abbb"], tl.cart(score=two_sample(0.4))).root.split
    Threshold(feature='x', value=2.5)
    """

    min_share: float = field(default=0.01, converter=_share)

    def __call__(self, candidate: Candidate) -> Any:
        node, weights = candidate.node, candidate.weights
        score, noise = (
            (chi_square(candidate), MARGIN) if node.schema.classes else (gain(candidate), 0)
        )
        least = self.min_share * weights.sum()
        fills = weights.min() >= least if len(weights) == 2 else (weights >= least).sum() >= 2
        return np.where(fills & (score > noise), score, -np.inf)


def lower_end(gap: Gap) -> Any:
    """A rule for `thresholds.placed`: the largest value that goes to the first child."""
    return gap.low
