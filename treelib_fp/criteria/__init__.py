"""Statistics, impurities, scores and choosers."""

from treelib_fp.criteria.absolute import Median, absolute_error, medians
from treelib_fp.criteria.chance import adjusted_gain
from treelib_fp.criteria.choosers import best, best_positive, random_features
from treelib_fp.criteria.classes import class_counts
from treelib_fp.criteria.combinators import blend, with_penalties, with_vetoes
from treelib_fp.criteria.constraints import monotone
from treelib_fp.criteria.costs import with_costs
from treelib_fp.criteria.impurities import entropy, gini, misclassification, tsallis, variance
from treelib_fp.criteria.means import Events, moments, poisson_deviance, rates
from treelib_fp.criteria.ratio import best_gain_ratio
from treelib_fp.criteria.rows import child_rows
from treelib_fp.criteria.scores import (
    chi_square,
    gain,
    gain_ratio,
    hellinger,
    split_information,
    twoing,
)

__all__ = [
    "Events",
    "Median",
    "absolute_error",
    "adjusted_gain",
    "best",
    "best_gain_ratio",
    "best_positive",
    "blend",
    "chi_square",
    "child_rows",
    "class_counts",
    "entropy",
    "gain",
    "gain_ratio",
    "gini",
    "hellinger",
    "medians",
    "misclassification",
    "moments",
    "monotone",
    "poisson_deviance",
    "random_features",
    "rates",
    "split_information",
    "tsallis",
    "twoing",
    "variance",
    "with_costs",
    "with_penalties",
    "with_vetoes",
]
