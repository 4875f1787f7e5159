"""Laws for users' parts, and Hypothesis strategies for laws of their own.

Each check is in a file with its laws: `impurities`, `scores`, `strategies`, `statistics` and
`tree_laws`. A law is a function of a `Trial`. `guessing` finds the tables that suit a part,
`samples` draws them, and `judging` tries the laws and cuts a failure down.
"""

# ruff: noqa: E402
from treelib_fp.errors import optional

optional("hypothesis", "testing")

from treelib_fp.testing.comparing import assert_same_tree
from treelib_fp.testing.impurities import check_impurity
from treelib_fp.testing.samples import Sample, configs, tables, tallies, trees
from treelib_fp.testing.scores import check_score
from treelib_fp.testing.statistics import check_statistic
from treelib_fp.testing.strategies import check_strategy
from treelib_fp.testing.tree_laws import check_config

__all__ = [
    "Sample",
    "assert_same_tree",
    "check_config",
    "check_impurity",
    "check_score",
    "check_statistic",
    "check_strategy",
    "configs",
    "tables",
    "tallies",
    "trees",
]
