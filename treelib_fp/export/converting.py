"""scikit-learn's fitted trees and forests as ours, built from their arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from treelib_fp.arrays import Array, Floats, Ints
from treelib_fp.errors import DataError, brief, optional
from treelib_fp.table.scalars import EXACT, plain
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.splits import IsMissing, Threshold
from treelib_fp.tree.stacks import stacked, taken
from treelib_fp.tree.values import Moments, Name, native

_TREES = "DecisionTreeClassifier", "DecisionTreeRegressor"  # The extra trees derive from these.
_FORESTS = (
    *("RandomForestClassifier", "RandomForestRegressor"),
    *("ExtraTreesClassifier", "ExtraTreesRegressor"),
)


def from_sklearn(
    estimator: Any, *, names: Sequence[Name] | None = None, of: int | None = None
) -> Tree | Forest:
    """A fitted decision tree, extra tree, random forest or extra-trees forest, with its answers.

    `names` names the columns, in order. `of` is the position of one of several targets.

    >>> import treelib_fp as tl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[1], [2], [3]], ["a", "b", "b"])
    >>> tl.predict_one(from_sklearn(model, names=["age"]), {"age": 1.5})
    'a'
    """
    is_forest = _is_forest(estimator)
    optional("sklearn.utils.validation", "sklearn").check_is_fitted(estimator)
    layout, targets = _layout(estimator, names), _targets(estimator, of)
    classes: tuple[Any, ...] = ()
    if hasattr(estimator, "classes_"):
        labels = estimator.classes_[targets[0]] if estimator.n_outputs_ > 1 else estimator.classes_
        classes = tuple(native(x) if isinstance(x, str) else plain(x) for x in labels)
    trees = [
        Tree(_flat(each, layout, classes, targets), layout, classes)
        for each in (estimator.estimators_ if is_forest else [estimator])
    ]
    return Forest(trees, exact_ties=bool(classes)) if is_forest else trees[0]


def _is_forest(estimator: Any) -> bool:
    """Whether it is a forest and not a tree. Anything else is refused."""
    kind = type(estimator)
    for module, names in ("sklearn.tree", _TREES), ("sklearn.ensemble", _FORESTS):
        for base in (getattr(optional(module, "sklearn"), name) for name in names):
            if isinstance(estimator, base):
                for method in "predict", "predict_proba":
                    if getattr(kind, method, None) is not getattr(base, method, None):
                        raise TypeError(f"cannot convert {kind.__name__}: it has its own {method}")
                return names is _FORESTS
    advice = {
        "best_estimator_": "Pass its .best_estimator_",
        "steps": "Pass its last step, pipeline[-1], and give that the transformed columns",
        "tree_": "Its .tree_ needs no converting",
        "forest_": "Its .forest_ needs no converting",
    }
    held = getattr(estimator, "__dict__", {})
    raise TypeError(
        "expected one of scikit-learn's decision trees, extra trees, random forests or extra-trees "
        f"forests, got a {kind.__name__}" + "".join(f". {advice[x]}" for x in advice if x in held)
    )


def _layout(estimator: Any, names: Sequence[Name] | None) -> Layout:
    count = estimator.n_features_in_
    given = getattr(estimator, "feature_names_in_", range(count)) if names is None else names
    columns = tuple(map(native, given))
    if isinstance(given, str | set | Mapping) or not len(columns) == len(set(columns)) == count:
        raise ValueError(f"names must list {count} distinct names, in order: {brief(given)}")
    return Layout(tuple(Feature(name, booleans=True) for name in columns), columns)


def _targets(estimator: Any, of: int | None) -> list[int]:
    targets = list(range(estimator.n_outputs_))
    if of is None and len(targets) > 1 and hasattr(estimator, "classes_"):
        raise DataError(
            f"this classifier has {len(targets)} targets, and a tree has one set of classes. "
            f"Convert it once for each, with of=0 to of={targets[-1]}"
        )
    if of is not None and of not in targets:
        raise ValueError(
            f"of= must be a target's position, from 0 to {targets[-1]}, got {brief(of)}"
        )
    return targets if of is None else [targets.index(of)]


def _flat(estimator: Any, layout: Layout, classes: tuple[Any, ...], targets: list[int]) -> FlatTree:
    """One tree. Its arrays are read once, and put in our order."""
    theirs = estimator.tree_
    by_presence = (theirs.threshold == np.inf) & (theirs.missing_go_to_left == 0)
    sides = np.stack([theirs.children_left, theirs.children_right], axis=1)
    order = _breadth_first(np.where(by_presence[:, None], sides[:, ::-1], sides))
    branches = theirs.children_left[order] >= 0
    weights, impurities = theirs.weighted_n_node_samples[order], theirs.impurity[order]
    counts, values = theirs.n_node_samples[order], theirs.value[order][:, targets]
    if not (weights > 0).all() or (classes and values.min() < 0):
        raise DataError("cannot convert a tree that was fitted with negative weights")
    first = (theirs.missing_go_to_left.astype(bool) | by_presence)[order][branches]
    # Without missing values in training they go with most rows, so the other side was learned.
    learned = np.zeros(len(order), bool)
    learned[branches] = (first != (counts[1::2] > counts[2::2])) & ~by_presence[order][branches]
    if classes:
        figures = _class_figures(values[:, 0, : len(classes)], weights, classes)
    else:
        figures = _number_figures(values[:, :, 0], weights, impurities.clip(0), estimator)
    features = np.where(branches, theirs.feature[order], -1)
    return FlatTree(
        features=layout.features,
        children=2 * branches.astype(np.int64),
        splits=_splits(features, theirs.threshold[order], by_presence[order], layout.columns),
        missing=np.append(0.0, np.stack([first, ~first], axis=1)),
        unseen=np.zeros(len(order)),
        learned=learned,
        weights=weights,
        impurities=impurities,
        observations=counts.astype(float),
        **figures,
    )


def _breadth_first(sides: Array) -> Ints:
    """The nodes level by level, given each one's two children, which are -1 for a leaf."""
    levels = [np.zeros(1, np.int64)]
    while len(levels[-1]):
        below = sides[levels[-1]].ravel()
        levels.append(below[below >= 0])
    return np.concatenate(levels)


def _class_figures(shares: Array, weights: Floats, classes: tuple[Any, ...]) -> dict[str, Any]:
    """The shares are stated where the tallies would not give them back to the last bit."""
    tallies = shares * weights[:, None]
    whole = tallies.round()
    tallies = np.where(abs(tallies - whole) <= tallies * 1e-15, whole, tallies)
    totals = tallies.cumsum(axis=1)[:, -1]
    inexact = (tallies / totals[:, None] != shares).any(axis=1, keepdims=True)
    return {
        "values": taken(stacked(classes), shares.argmax(axis=1)),
        "tallies": tallies,
        "risks": totals - tallies.max(axis=1),
        "probabilities": np.where(inexact, shares, np.nan) if inexact.any() else None,
    }


def _number_figures(
    values: Array, weights: Floats, impurities: Floats, estimator: Any
) -> dict[str, Any]:
    """The tally is the weight alone unless scikit-learn has kept a mean and a variance."""
    figures: dict[str, Any] = {
        "values": np.ascontiguousarray(values[:, 0] if values.shape[1] == 1 else values),
        "risks": weights * impurities * values.shape[1],
        "probabilities": None,
    }
    is_squared = estimator.criterion in ("squared_error", "friedman_mse")
    if is_squared and estimator.n_outputs_ == 1 and estimator.monotonic_cst is None:
        return figures | {"tallies": Moments._make([weights, figures["values"], impurities])}
    return figures | {"tallies": weights[:, None]}


def _splits(
    features: Ints, thresholds: Floats, by_presence: Array, names: tuple[Name, ...]
) -> FlatSplits:
    """Splits that send each number where scikit-learn does once it has narrowed it to float32.

    The cut is where rounding tips over: halfway between the float32s on the threshold's two sides.
    A number just there rounds to the even one, so it may belong to the second child.
    """
    with np.errstate(over="ignore"):
        near = np.where(np.isnan(thresholds), -np.inf, thresholds).astype(np.float32)
        low = np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)
        middles = (low.astype(float) + np.nextafter(low, np.float32(np.inf))) / 2
        rounds_up = middles.astype(np.float32) > low
    cuts = np.where(rounds_up, np.nextafter(middles, -np.inf), middles)
    # Beyond 2**53 there are integers between a float and the next.
    wide = rounds_up & (abs(middles) > EXACT) & (abs(middles) < 2**64)
    others = np.empty(len(features), object)
    for at in (wide | by_presence).nonzero()[0].tolist():
        name = names[features[at]]
        others[at] = IsMissing(name) if by_presence[at] else Threshold(name, int(middles[at]) - 1)
    bare = (features >= 0) & ~wide & ~by_presence
    return FlatSplits(np.where(bare, features, -1), np.where(bare, cuts, np.nan), others)
