"""Laws for users' parts, and Hypothesis strategies for laws of their own."""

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
from treelib_fp.testing.generating import configs, tables, tallies, trees
from treelib_fp.testing.samples import Sample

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
