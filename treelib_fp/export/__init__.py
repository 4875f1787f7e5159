"""A tree as rules, JSON, SQL and pictures."""

from treelib_fp.export.converting import from_sklearn
from treelib_fp.export.dot import to_dot
from treelib_fp.export.html import to_html
from treelib_fp.export.json_format import from_json, to_json
from treelib_fp.export.leaf_rules import Rule, rules
from treelib_fp.export.plots import plot, plot_losses
from treelib_fp.export.python import to_python
from treelib_fp.export.segments import Segment, segments
from treelib_fp.export.sql import to_sql

__all__ = [
    "Rule",
    "Segment",
    "from_json",
    "from_sklearn",
    "plot",
    "plot_losses",
    "rules",
    "segments",
    "to_dot",
    "to_html",
    "to_json",
    "to_python",
    "to_sql",
]
