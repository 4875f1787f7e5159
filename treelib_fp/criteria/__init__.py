"""Statistics, impurities, scores and choosers."""

from treelib_fp.criteria.choosers import best, best_positive
from treelib_fp.criteria.impurities import entropy, gini, misclassification, variance
from treelib_fp.criteria.scores import gain, gain_ratio, split_information
from treelib_fp.criteria.statistics import class_counts, moments

__all__ = [
    "best",
    "best_positive",
    "class_counts",
    "entropy",
    "gain",
    "gain_ratio",
    "gini",
    "misclassification",
    "moments",
    "split_information",
    "variance",
]
