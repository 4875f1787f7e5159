"""Statistics, impurities, scores and choosers."""

from treelib_fp.parts.absolute import Median, Quantile, absolute_error, medians, pinball, quantiles
from treelib_fp.parts.c45 import c45_thresholds
from treelib_fp.parts.chance import adjusted_gain
from treelib_fp.parts.choosers import best, best_positive, random_features
from treelib_fp.parts.classes import class_counts
from treelib_fp.parts.combinators import blend, with_penalties, with_vetoes
from treelib_fp.parts.constraints import monotone
from treelib_fp.parts.costs import with_costs
from treelib_fp.parts.cuts import midpoint, thresholds
from treelib_fp.parts.impurities import entropy, gini, misclassification, tsallis, variance
from treelib_fp.parts.levels import multiway, one_vs_rest, subsets
from treelib_fp.parts.means import Events, moments, poisson_deviance, rates
from treelib_fp.parts.mimicry import surrogates
from treelib_fp.parts.missing import fractions, learned_side, own_branch
from treelib_fp.parts.ratio import best_gain_ratio
from treelib_fp.parts.rows import child_rows
from treelib_fp.parts.scores import (
    chi_square,
    gain,
    gain_ratio,
    hellinger,
    split_information,
    twoing,
)
from treelib_fp.parts.strategies import chained, for_column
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
