"""The functions that take data: each reads it into a table and hands that to the engine."""

from treelib_fp.api.editing import force_split, refit
from treelib_fp.api.forests import grow_forest
from treelib_fp.api.growing import grow, prepare
from treelib_fp.api.learning import rank_splits, tally
from treelib_fp.api.predicting import predict, predict_proba
from treelib_fp.api.pruning import loss_table, prune

__all__ = [
    "force_split",
    "grow",
    "grow_forest",
    "loss_table",
    "predict",
    "predict_proba",
    "prepare",
    "prune",
    "rank_splits",
    "refit",
    "tally",
]
