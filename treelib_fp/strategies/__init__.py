"""The ways to split a column."""

from treelib_fp.strategies.c45 import c45_thresholds
from treelib_fp.strategies.categorical import multiway, one_vs_rest, subsets
from treelib_fp.strategies.combinators import chained, for_column
from treelib_fp.strategies.ordered import midpoint, thresholds

__all__ = [
    "c45_thresholds",
    "chained",
    "for_column",
    "midpoint",
    "multiway",
    "one_vs_rest",
    "subsets",
    "thresholds",
]
