"""From a tree and rows to predictions and explanations."""

from treelib_fp.inference.batch import apply, predict, predict_proba
from treelib_fp.inference.evaluation import ClassScores, NumberScores, evaluate
from treelib_fp.inference.explanation import Explanation, Step, explain
from treelib_fp.inference.shapley import shap_base, shap_values
from treelib_fp.inference.single import predict_one, predict_proba_one

__all__ = [
    "ClassScores",
    "Explanation",
    "NumberScores",
    "Step",
    "apply",
    "evaluate",
    "explain",
    "predict",
    "predict_one",
    "predict_proba",
    "predict_proba_one",
    "shap_base",
    "shap_values",
]
