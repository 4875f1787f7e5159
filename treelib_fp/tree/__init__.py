"""Trees as values: nodes, splits, conditions, folds and text."""

from treelib_fp.tree.conditions import Absent, Described, NoneOf, OneOf, Range
from treelib_fp.tree.folds import depth, fold, importances, leaves, map_leaves, node_at, walk
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.splits import (
    Fallback,
    IsMissing,
    Multiway,
    Split,
    Subset,
    Surrogate,
    Threshold,
)
from treelib_fp.tree.text import to_text
from treelib_fp.tree.values import Moments, Tally

__all__ = [
    "Absent",
    "Branch",
    "Described",
    "Fallback",
    "Feature",
    "Forest",
    "IsMissing",
    "Layout",
    "Leaf",
    "Moments",
    "Multiway",
    "Node",
    "NoneOf",
    "OneOf",
    "Range",
    "Split",
    "Subset",
    "Surrogate",
    "Tally",
    "Threshold",
    "Tree",
    "depth",
    "fold",
    "importances",
    "leaves",
    "map_leaves",
    "node_at",
    "to_text",
    "walk",
]
