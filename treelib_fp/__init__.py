"""Decision trees as values."""

# ruff: noqa: F401, F403
from treelib_fp import datasets, spec
from treelib_fp.api import *
from treelib_fp.criteria import *
from treelib_fp.criteria.chance import adjusted_gain
from treelib_fp.criteria.ratio import best_gain_ratio
from treelib_fp.editing import *
from treelib_fp.errors import DataError, DataWarning, PartError, SlowPartWarning, TreelibError
from treelib_fp.export import *
from treelib_fp.inference import *
from treelib_fp.missing import *
from treelib_fp.presets import *
from treelib_fp.protocols import *
from treelib_fp.pruning import *
from treelib_fp.search import *
from treelib_fp.strategies import *
from treelib_fp.strategies.c45 import c45_thresholds
from treelib_fp.table import *
from treelib_fp.tree import *
from treelib_fp.tree.conditions import Absent, Described, NoneOf, OneOf, Range
from treelib_fp.tree.folds import depth, fold, importances, leaves, node_at, walk
from treelib_fp.tree.nodes import Branch, Leaf, Tree
from treelib_fp.tree.splits import Fallback, IsMissing, Multiway, Subset, Surrogate, Threshold
from treelib_fp.tree.values import Moments
from treelib_fp.api import predict, predict_proba  # isort: skip
