"""The former home of these names."""

from treelib_fp.parts.statistics import Events

__all__ = ["Events"]
