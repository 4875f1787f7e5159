"""Trees as values: nodes, splits, conditions, folds and text."""

from treelib_fp.tree.text import to_text

__all__ = ["to_text"]
