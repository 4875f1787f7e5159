"""Trees as values: nodes, splits, conditions, folds and text."""

from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.text import to_text

__all__ = ["Feature", "Layout", "to_text"]
