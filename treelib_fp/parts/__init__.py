"""Statistics, impurities, scores and choosers."""

from treelib_fp.parts.choosers import best, best_gain_ratio, best_positive
from treelib_fp.parts.costs import with_costs
from treelib_fp.parts.draws import random_features, random_thresholds
from treelib_fp.parts.impurities import entropy, gini, misclassification, tsallis, variance
from treelib_fp.parts.missing import fractions, learned_side, own_branch
from treelib_fp.parts.monotonic import monotone
from treelib_fp.parts.quantile import Median, Quantile, absolute_error, medians, pinball, quantiles
from treelib_fp.parts.scores import (
    adjusted_gain,
    blend,
    chi_square,
    child_rows,
    gain,
    gain_ratio,
    hellinger,
    split_information,
    twoing,
    with_penalties,
    with_vetoes,
)
from treelib_fp.parts.statistics import Events, class_counts, moments, poisson_deviance, rates
from treelib_fp.parts.strategies import (
    c45_thresholds,
    chained,
    for_column,
    midpoint,
    multiway,
    one_vs_rest,
    subsets,
    thresholds,
)
from treelib_fp.parts.surrogate import surrogates
from treelib_fp.protocols.config import Choose, Impurity, Inherit, Pruner, Score, Search
from treelib_fp.protocols.offers import Strategy
from treelib_fp.protocols.parts import seeded

__all__ = [
    "Choose",
    "Events",
    "Impurity",
    "Inherit",
    "Median",
    "Pruner",
    "Quantile",
    "Score",
    "Search",
    "Strategy",
    "absolute_error",
    "adjusted_gain",
    "best",
    "best_gain_ratio",
    "best_positive",
    "blend",
    "c45_thresholds",
    "chained",
    "chi_square",
    "child_rows",
    "class_counts",
    "entropy",
    "for_column",
    "fractions",
    "gain",
    "gain_ratio",
    "gini",
    "hellinger",
    "learned_side",
    "medians",
    "midpoint",
    "misclassification",
    "moments",
    "monotone",
    "multiway",
    "one_vs_rest",
    "own_branch",
    "pinball",
    "poisson_deviance",
    "quantiles",
    "random_features",
    "random_thresholds",
    "rates",
    "seeded",
    "split_information",
    "subsets",
    "surrogates",
    "thresholds",
    "tsallis",
    "twoing",
    "variance",
    "with_costs",
    "with_penalties",
    "with_vetoes",
]
