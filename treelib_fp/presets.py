"""The classic algorithms. Each is only a configuration, and takes any keyword of `Config`."""

from typing import Any

from attrs import evolve

from treelib_fp.parts import (
    adjusted_gain,
    best,
    best_positive,
    class_counts,
    entropy,
    fractions,
    gain,
    gini,
    learned_side,
    moments,
    multiway,
    own_branch,
    subsets,
    thresholds,
    variance,
)
from treelib_fp.parts.c45 import c45_thresholds
from treelib_fp.parts.ratio import best_gain_ratio
from treelib_fp.protocols import Config
from treelib_fp.pruning import cross_validated, in_turn, shrink
from treelib_fp.pruning.pessimistic import collapse, pessimistic

__all__ = ["c45", "cart", "cart_regression", "classifier", "id3", "regressor"]

_ID3 = Config(
    statistic=class_counts(),
    impurity=entropy,
    score=gain,
    split_numeric=thresholds,
    split_categorical=multiway,
    choose=best_positive,
    missing=own_branch,
)
_C45 = evolve(
    _ID3,
    split_numeric=c45_thresholds,
    choose=best_gain_ratio,
    missing=fractions,
    prune=in_turn(collapse, pessimistic()),
    min_leaf=2,
)
_CART = evolve(
    _ID3,
    impurity=gini,
    score=adjusted_gain,
    split_categorical=subsets,
    choose=best,
    missing=learned_side,
)
_SIZED = in_turn(cross_validated(), shrink())


def id3(**changes: Any) -> Config:
    """Information gain, with a child for each level (Quinlan 1986).

    >>> id3(max_depth=3).max_depth
    3
    """
    return evolve(_ID3, **changes)


def c45(**changes: Any) -> Config:
    """Gain ratio, fractional rows and pessimistic pruning (Quinlan 1993), as in Weka's J48.

    >>> c45(prune=collapse).prune
    collapse
    """
    return evolve(_C45, **changes)


def cart(**changes: Any) -> Config:
    """Binary splits by the Gini index (Breiman, Friedman, Olshen and Stone 1984).

    It scores by `adjusted_gain`; pass `score=gain` to let a column of many levels win by chance.
    """
    return evolve(_CART, **changes)


def cart_regression(**changes: Any) -> Config:
    """Binary splits by squared error, for a numeric target."""
    return cart(**{"statistic": moments(), "impurity": variance, **changes})


def classifier(**changes: Any) -> Config:
    """`cart()`, sized by cross-validation and shrunk: what `grow` takes for classes."""
    return cart(**{"prune": _SIZED, **changes})


def regressor(**changes: Any) -> Config:
    """`cart_regression()`, sized by cross-validation and shrunk: what `grow` takes for amounts."""
    return cart_regression(**{"prune": _SIZED, **changes})
