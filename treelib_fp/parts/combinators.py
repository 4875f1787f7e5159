"""The former home of these names."""

from treelib_fp.parts.scores import with_vetoes

__all__ = ["with_vetoes"]
