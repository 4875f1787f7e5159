"""From a tree and its training to a better tree."""

from treelib_fp.pruning.chains import in_turn
from treelib_fp.pruning.complexity import Subtree, cost_complexity, pruning_path
from treelib_fp.pruning.losses import (
    TallyLoss,
    brier_loss,
    log_loss,
    misclassification_loss,
    squared_loss,
)

__all__ = [
    "Subtree",
    "TallyLoss",
    "brier_loss",
    "cost_complexity",
    "in_turn",
    "log_loss",
    "misclassification_loss",
    "pruning_path",
    "squared_loss",
]
