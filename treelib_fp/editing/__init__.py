"""Edits: pure functions from tree to tree."""

from treelib_fp.editing.merging import merge_alike
from treelib_fp.editing.paths import cut

__all__ = ["cut", "merge_alike"]
