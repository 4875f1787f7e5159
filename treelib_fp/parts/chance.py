"""The former home of these names."""

from treelib_fp.parts.scores import FREE_LEVELS, adjusted_gain

__all__ = ["FREE_LEVELS", "adjusted_gain"]
