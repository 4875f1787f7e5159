"""The functions that take data: each reads it into a table and hands that to the engine."""

from treelib_fp.api.growing import grow
from treelib_fp.api.learning import rank_splits, tally

__all__ = ["grow", "rank_splits", "tally"]
