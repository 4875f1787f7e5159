"""Laws for users' parts, and Hypothesis strategies for laws of their own.

`checks` lists the laws of each sort of part. A law is a function of a `Trial`, and is in
`impurities`, `scores`, `strategies`, `statistics` or `tree_laws`. `guessing` finds the tables that
suit a part, `samples` draws them, and `judging` tries the laws and cuts a failure down.
"""

# ruff: noqa: E402
from treelib_fp.errors import optional

optional("hypothesis", "testing")

from treelib_fp.testing.checks import (
    check_config,
    check_impurity,
    check_score,
    check_statistic,
    check_strategy,
)
from treelib_fp.testing.comparing import assert_same_tree
from treelib_fp.testing.samples import Sample, configs, tables, tallies, trees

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
