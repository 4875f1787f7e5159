"""From a tree and its training to a better tree."""

from treelib_fp.pruning.ahead import lookahead, training_cost
from treelib_fp.pruning.chains import cut_where, in_turn
from treelib_fp.pruning.complexity import Subtree, cost_complexity, pruning_path
from treelib_fp.pruning.edits import cut
from treelib_fp.pruning.losses import (
    Loss,
    TallyLoss,
    brier_loss,
    log_loss,
    misclassification_loss,
    squared_loss,
)
from treelib_fp.pruning.merging import merge_alike
from treelib_fp.pruning.pessimistic import collapse, pessimistic
from treelib_fp.pruning.reduced import reduced_error
from treelib_fp.pruning.shrinkage import shrink
from treelib_fp.pruning.training import Site, Training
from treelib_fp.pruning.validation import (
    LossTable,
    cross_validated,
    least_loss,
    one_standard_error,
)

__all__ = [
    "Loss",
    "LossTable",
    "Site",
    "Subtree",
    "TallyLoss",
    "Training",
    "brier_loss",
    "collapse",
    "cost_complexity",
    "cross_validated",
    "cut",
    "cut_where",
    "in_turn",
    "least_loss",
    "log_loss",
    "lookahead",
    "merge_alike",
    "misclassification_loss",
    "one_standard_error",
    "pessimistic",
    "pruning_path",
    "reduced_error",
    "shrink",
    "squared_loss",
    "training_cost",
]
