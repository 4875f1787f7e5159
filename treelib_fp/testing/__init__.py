"""Laws for users' parts, and Hypothesis strategies for laws of their own."""

from treelib_fp.testing.comparing import assert_same_tree

__all__ = ["assert_same_tree"]
