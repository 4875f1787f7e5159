"""What to do with rows that lack a value."""

from treelib_fp.missing.policies import fractions, learned_side, own_branch

__all__ = ["fractions", "learned_side", "own_branch"]
