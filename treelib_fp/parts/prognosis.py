"""What the features predict of a trial's outcome in both arms alike: to an effect, mere noise.

The fit gives each arm a mean of its own and nothing else, so it favours no split by effect.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Bools, Floats, Floats2, read_only
from treelib_fp.inference.contrasts import Prognosis, units_of
from treelib_fp.inference.predictor import Predictor
from treelib_fp.parts.choosers import best_positive
from treelib_fp.parts.impurities import variance
from treelib_fp.parts.levels import subsets
from treelib_fp.parts.missing import learned_side
from treelib_fp.parts.scores import gain
from treelib_fp.parts.statistics import moments
from treelib_fp.parts.strategies import thresholds
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.views import Candidate
from treelib_fp.table.table import Rows
from treelib_fp.tree.values import MARGIN

if TYPE_CHECKING:
    from treelib_fp.pruning.training import Training

ROUNDS = 4
"""How often a linear fit and a tree take turns, at most."""

PRICE = 12
"""A slope or a split must explain as much as this many observations vary: more than chance does."""

_TREE = Config(
    statistic=moments(),
    impurity=variance,
    score=gain,
    split_numeric=thresholds,
    split_categorical=subsets,
    choose=best_positive,
    missing=learned_side,
    max_depth=4,
)


@frozen
class _Priced:
    """The gain less its price, given one observation's `risk`. Each level of a split adds that."""

    risk: float

    def __call__(self, candidate: Candidate) -> Any:
        return gain(candidate) - self.risk * (PRICE + candidate.levels) / candidate.node.weight


def prognosis_of(training: "Training", is_treated: Bools) -> Prognosis:
    """What the training's rows say that each row's features add to the mean outcome.

    A linear fit and a small tree take turns at what the other left.
    """
    rows, arms = training.site.rows, np.array([is_treated, ~is_treated])
    shares, price = rows.weights / rows.weight, PRICE / float(units_of(rows)[1].sum())
    averaging = arms * shares / (arms @ shares)[:, None]

    def centred(values: Any) -> Any:
        own = values.take(rows.index, axis=-1)
        return own - own @ averaging.T @ arms

    numbers, found = _numbers(rows), np.zeros(len(rows.table))
    features, outcome = centred(numbers), centred(rows.table.target)
    sizes, used = features**2 @ shares, np.zeros(len(features), bool)
    for _ in range(ROUNDS):
        left = outcome - centred(found)
        used |= (features @ (shares * left)) ** 2 > price * sizes * (left**2 @ shares)
        weighed = features[used] * shares
        found += (
            np.linalg.lstsq(weighed @ features[used].T, weighed @ left, 1e-10)[0] @ numbers[used]
        )
        left = outcome - centred(found)
        if (spread := left**2 @ shares) <= MARGIN**2 * (outcome**2 @ shares):
            break
        score, site = (
            _Priced(price / PRICE * spread * rows.weight),
            training.site._replace(rows=with_target(rows, left), whole=None),
        )
        config = evolve(_TREE, score=score, min_leaf=min(price, 0.4), bins=training.config.bins)
        (tree,) = evolve(training, config=config).greedy([site])
        if len(tree.flat) == 1:
            break
        found += Predictor.of(tree).predict(rows.table, 1)
    return Prognosis(rows, is_treated, found - found[rows.index] @ shares)


def _numbers(rows: Rows) -> Floats2:
    """The table's ordered features, as (features, rows), within the range that these rows have.

    Each spans 1, about its mean, which also stands for a missing value.
    """
    names = [each.name for each in rows.table.layout.features if each.ordered]
    found = np.zeros((len(names), len(rows.table)))
    for name, column in zip(names, found, strict=True):
        cells = rows.table.cells(name) / 2  # so that a range is finite
        if (known := np.isfinite(own := cells[rows.index])).any():
            low, high = own[known].min(), own[known].max()
            cells = (cells.clip(low, high) - low) / (high - low or 1)
            mean = np.average(cells[rows.index[known]], weights=rows.weights[known])
            column[:] = np.nan_to_num(cells - mean)
    return found


def with_target(rows: Rows, target: Floats) -> Rows:
    """The same rows with another target."""
    whole = np.zeros(len(rows.table))
    whole[rows.index] = target
    return evolve(rows, table=evolve(rows.table, target=read_only(whole)))
