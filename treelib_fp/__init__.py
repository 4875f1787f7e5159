"""Decision trees as values: ID3, C4.5 and CART on one engine that takes any Python criterion.

>>> tree = grow(datasets.play_tennis(), "play", id3())
>>> predict_one(tree, {"outlook": "sunny", "temp": "cool", "humidity": "high", "windy": True})
'no'
"""

from treelib_fp import datasets, spec
from treelib_fp.api.editing import force_split, refit
from treelib_fp.api.forests import grow_forest
from treelib_fp.api.growing import grow, prepare
from treelib_fp.api.learning import ClassCounts, partition, tally
from treelib_fp.api.predicting import predict, predict_proba, predict_survival
from treelib_fp.api.pruning import loss_table, prune
from treelib_fp.api.ranking import rank_splits
from treelib_fp.api.significance import FeatureTest, rank_features
from treelib_fp.errors import DataError, DataWarning, PartError, SlowPartWarning, TreelibError
from treelib_fp.export.converting import from_sklearn
from treelib_fp.export.dot import to_dot
from treelib_fp.export.html import to_html
from treelib_fp.export.json_format import from_json, to_json
from treelib_fp.export.leaf_rules import Rule, rules
from treelib_fp.export.plots import plot, plot_losses
from treelib_fp.export.python import to_python
from treelib_fp.export.segments import Segment, segments
from treelib_fp.export.sql import to_sql
from treelib_fp.inference.batch import apply
from treelib_fp.inference.evaluation import ClassScores, NumberScores, SurvivalScores, evaluate
from treelib_fp.inference.explanation import Explanation, Step, explain
from treelib_fp.inference.shapley import shap_base, shap_values
from treelib_fp.inference.single import predict_one, predict_proba_one
from treelib_fp.inference.survival import hazard_ratios
from treelib_fp.parts.beam import best_subsets
from treelib_fp.parts.choosers import best, best_gain_ratio, best_positive
from treelib_fp.parts.conditional import lower_end, significant, two_sample
from treelib_fp.parts.costs import with_costs
from treelib_fp.parts.draws import random_features, random_subsets, random_thresholds
from treelib_fp.parts.impurities import entropy, gini, misclassification, tsallis, variance
from treelib_fp.parts.levels import multiway, one_vs_rest, subsets
from treelib_fp.parts.missing import fractions, learned_side, own_branch
from treelib_fp.parts.monotonic import monotone
from treelib_fp.parts.quantile import Median, Quantile, absolute_error, medians, pinball, quantiles
from treelib_fp.parts.scores import (
    adjusted_gain,
    blend,
    chi_square,
    child_rows,
    gain,
    gain_ratio,
    hellinger,
    split_information,
    twoing,
    with_penalties,
    with_vetoes,
)
from treelib_fp.parts.statistics import Events, class_counts, moments, poisson_deviance, rates
from treelib_fp.parts.strategies import (
    c45_thresholds,
    chained,
    for_column,
    midpoint,
    thresholds,
)
from treelib_fp.parts.surrogate import surrogates
from treelib_fp.parts.survival import log_rank, survival
from treelib_fp.parts.treatment import Arms, effect_gain, effect_loss, effects
from treelib_fp.presets import (
    c45,
    cart,
    cart_regression,
    cart_survival,
    causal,
    classifier,
    ctree,
    ctree_regression,
    ctree_survival,
    id3,
    regressor,
)
from treelib_fp.protocols.choosing import Chooser, Chosen, Contest
from treelib_fp.protocols.config import (
    Choose,
    Config,
    Families,
    Impurity,
    Inherit,
    Pruner,
    Score,
    Search,
)
from treelib_fp.protocols.missing import Choice, Choices, Missing, Rivals
from treelib_fp.protocols.offers import Cuts, Gap, OneCut, Pattern, Strategy, Values
from treelib_fp.protocols.parts import seeded
from treelib_fp.protocols.statistic import Answers, OneHot, RowStatistic, Statistic, Totals
from treelib_fp.protocols.views import Candidate, Column, OpenNode, Schema, Winner
from treelib_fp.pruning.ahead import lookahead, training_cost
from treelib_fp.pruning.chains import cut_where, in_turn
from treelib_fp.pruning.complexity import Subtree, cost_complexity, pruning_path
from treelib_fp.pruning.edits import cut
from treelib_fp.pruning.honesty import honest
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
from treelib_fp.pruning.slopes.search import shared_slopes
from treelib_fp.pruning.training import Halving, Site, Training
from treelib_fp.pruning.validation import LossTable, cross_validated, least_loss, one_standard_error
from treelib_fp.table.table import Prepared, Rows
from treelib_fp.tree.branching import Fallbacks
from treelib_fp.tree.conditions import Absent, Described, NoneOf, OneOf, Range
from treelib_fp.tree.effects import Effect
from treelib_fp.tree.folds import depth, fold, importances, leaves, map_leaves, node_at, walk
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.linear import Linear, Term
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
from treelib_fp.tree.survival import Curve
from treelib_fp.tree.text import to_text
from treelib_fp.tree.values import Description, Moments, Tally

__all__ = [
    "Absent",
    "Answers",
    "Arms",
    "Branch",
    "Candidate",
    "Choice",
    "Choices",
    "Choose",
    "Chooser",
    "Chosen",
    "ClassCounts",
    "ClassScores",
    "Column",
    "Config",
    "Contest",
    "Curve",
    "Cuts",
    "DataError",
    "DataWarning",
    "Described",
    "Description",
    "Effect",
    "Events",
    "Explanation",
    "Fallback",
    "Fallbacks",
    "Families",
    "Feature",
    "FeatureTest",
    "Forest",
    "Gap",
    "Halving",
    "Impurity",
    "Inherit",
    "IsMissing",
    "Layout",
    "Leaf",
    "Linear",
    "Loss",
    "LossTable",
    "Median",
    "Missing",
    "Moments",
    "Multiway",
    "Node",
    "NoneOf",
    "NumberScores",
    "OneCut",
    "OneHot",
    "OneOf",
    "OpenNode",
    "PartError",
    "Pattern",
    "Prepared",
    "Pruner",
    "Quantile",
    "Range",
    "Rivals",
    "RowStatistic",
    "Rows",
    "Rule",
    "Schema",
    "Score",
    "Search",
    "Segment",
    "Site",
    "SlowPartWarning",
    "Split",
    "Statistic",
    "Step",
    "Strategy",
    "Subset",
    "Subtree",
    "Surrogate",
    "SurvivalScores",
    "Tally",
    "TallyLoss",
    "Term",
    "Threshold",
    "Totals",
    "Training",
    "Tree",
    "TreelibError",
    "Values",
    "Winner",
    "absolute_error",
    "adjusted_gain",
    "apply",
    "best",
    "best_gain_ratio",
    "best_positive",
    "best_subsets",
    "blend",
    "brier_loss",
    "c45",
    "c45_thresholds",
    "cart",
    "cart_regression",
    "cart_survival",
    "causal",
    "chained",
    "chi_square",
    "child_rows",
    "class_counts",
    "classifier",
    "collapse",
    "cost_complexity",
    "cross_validated",
    "ctree",
    "ctree_regression",
    "ctree_survival",
    "cut",
    "cut_where",
    "datasets",
    "depth",
    "effect_gain",
    "effect_loss",
    "effects",
    "entropy",
    "evaluate",
    "explain",
    "fold",
    "for_column",
    "force_split",
    "fractions",
    "from_json",
    "from_sklearn",
    "gain",
    "gain_ratio",
    "gini",
    "grow",
    "grow_forest",
    "hazard_ratios",
    "hellinger",
    "honest",
    "id3",
    "importances",
    "in_turn",
    "learned_side",
    "least_loss",
    "leaves",
    "log_loss",
    "log_rank",
    "lookahead",
    "loss_table",
    "lower_end",
    "map_leaves",
    "medians",
    "merge_alike",
    "midpoint",
    "misclassification",
    "misclassification_loss",
    "moments",
    "monotone",
    "multiway",
    "node_at",
    "one_standard_error",
    "one_vs_rest",
    "own_branch",
    "partition",
    "pessimistic",
    "pinball",
    "plot",
    "plot_losses",
    "poisson_deviance",
    "predict",
    "predict_one",
    "predict_proba",
    "predict_proba_one",
    "predict_survival",
    "prepare",
    "prune",
    "pruning_path",
    "quantiles",
    "random_features",
    "random_subsets",
    "random_thresholds",
    "rank_features",
    "rank_splits",
    "rates",
    "reduced_error",
    "refit",
    "regressor",
    "rules",
    "seeded",
    "segments",
    "shap_base",
    "shap_values",
    "shared_slopes",
    "shrink",
    "significant",
    "spec",
    "split_information",
    "squared_loss",
    "subsets",
    "surrogates",
    "survival",
    "tally",
    "thresholds",
    "to_dot",
    "to_html",
    "to_json",
    "to_python",
    "to_sql",
    "to_text",
    "training_cost",
    "tsallis",
    "two_sample",
    "twoing",
    "variance",
    "walk",
    "with_costs",
    "with_penalties",
    "with_vetoes",
]
