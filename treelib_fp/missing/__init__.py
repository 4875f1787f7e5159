"""What to do with rows that lack a value."""

from treelib_fp.missing.policies import fractions, learned_side, own_branch
from treelib_fp.missing.surrogates import surrogates

__all__ = ["fractions", "learned_side", "own_branch", "surrogates"]
