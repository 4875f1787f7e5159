"""What the estimators share, whether they grow a tree or a forest."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from treelib_fp.arrays import Array, Floats, Floats2
from treelib_fp.errors import DataError, brief
from treelib_fp.inference.batch import predict, predict_proba
from treelib_fp.inference.evaluation import evaluate
from treelib_fp.parts.options import UnknownClasses
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.keywords import advice_on
from treelib_fp.protocols.parts import options_of, replaced
from treelib_fp.sklearn.inputs import (
    checked,
    column_names,
    for_a_sample,
    labels_of,
    refuse_containers,
    target_of,
    weights_of,
)
from treelib_fp.table.frames import index_of, library_of, matched
from treelib_fp.table.scalars import in_order
from treelib_fp.tree.folds import importances
from treelib_fp.tree.stacks import objects

_OF_GROW = "counts", "ignore", "categorical", "ordered", "na", "threads"


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Parameters, and the reading of input. A subclass says how to grow its model."""

    _preset: Config
    _attribute: str
    """The name under which the fitted model is kept."""

    config: Config | None

    def _grown(self, X: Any, y: Any, config: Config, seed: int | None, **reading: Any) -> Any:
        raise NotImplementedError

    @property
    def _model(self) -> Any:
        if not hasattr(self, self._attribute):
            check_is_fitted(self)
        return getattr(self, self._attribute)

    @property
    def _config(self) -> Config:
        return self._preset if self.config is None else self.config

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. The deep ones include `config__max_depth` and `config__prune__cp`."""
        own: dict[str, Any] = super().get_params(deep=False)
        return own | dict(_options("config", self._config)) if deep else own

    def set_params(self, **params: Any) -> Self:
        """Set parameters. One inside `config` replaces it with a changed copy."""
        inner = sorted(key for key in params if key.startswith("config__"))
        own = self.get_params(deep=False)
        for key in params.keys() - inner:
            if key.partition("__")[0] not in own:
                raise _invalid(key, type(self).__name__, list(own))
        super().set_params(**{key: params[key] for key in params.keys() - inner})
        if inner:
            changes = {key.removeprefix("config__"): params[key] for key in inner}
            self.config = _changed("config", self._config, changes)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's label or number."""
        rows = self._rows(X)
        return predict(self._model, rows, threads=self.threads)

    @property
    def feature_importances_(self) -> Floats:
        """`treelib_fp.importances`, with one entry for each column of the training data."""
        shares = importances(self._model)
        return np.array([shares.get(name, 0.0) for name in self._model.layout.columns])

    def _grow(
        self, X: Any, y: Any, weights: Any, groups: Any, config: Config | None = None
    ) -> None:
        config, seed = self._config if config is None else config, self.random_state
        if not isinstance(config, Config):
            raise TypeError(f"config must be None or a preset such as cart(), got {brief(config)}")
        if (classifies := config.statistic.classifies) != self._preset.statistic.classifies:
            other = self._attribute[:-1].title() + ("Classifier" if classifies else "Regressor")
            raise ValueError(f"a config with the statistic {config.statistic!r} needs {other}")
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        X, options = checked(X), {name: getattr(self, name) for name in _OF_GROW}
        try:
            model = self._grown(X, y, config, seed, weights=weights, groups=groups, **options)
        except UnknownClasses as error:
            return self._grow(X, y, weights, groups, for_a_sample(config, y, error))
        except DataError as error:
            refuse_containers(X, error)
            raise
        setattr(self, self._attribute, model)
        columns = model.layout.columns
        self.n_features_in_ = len(columns)
        if all(isinstance(name, str) for name in columns):
            self.feature_names_in_ = np.array(columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _rows(self, X: Any) -> Any:
        """Rows to predict. A frame's names count unless the tree was grown without any."""
        columns, X = self._model.layout.columns, checked(X)
        nameless = library_of(X) and columns == tuple(range(len(columns)))
        if nameless and set(columns).isdisjoint(column_names(X)):
            X = np.asarray(X)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != len(columns):
            raise DataError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(columns)} features as input."
            )
        return X

    def _evaluated(self, X: Any, y: Any, weights: Any) -> object:
        rows, y = self._rows(X), matched(target_of(y), index_of(X), "y")
        weights = weights_of(matched(weights, index_of(X), "sample_weight"), len(y), counts=True)
        return evaluate(self._model, rows, y, weights=weights, threads=self.threads)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """An estimator of classes."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the model. `groups` keeps rows together in a pruner's folds and in bootstraps."""
        y = target_of(y)
        weights = weights_of(sample_weight, len(y), self.counts)
        self._grow(X, y, weights, groups)
        labels = self._model.classes
        if weights is not None and not np.all(weights):  # Ensembles expect every class of `y`.
            labels = (*labels, *labels_of(y))
        labels = tuple(in_order(set(labels)))
        self.classes_ = objects(labels).astype(np.asarray(y).dtype)
        self._columns = [labels.index(label) for label in self._model.classes]
        return self

    def predict(self, X: Any) -> Array:
        """Each row's label, as one of `classes_`."""
        labels = super().predict(X)
        return labels if labels.dtype == self.classes_.dtype else labels.astype(self.classes_.dtype)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, for labels of any type that `fit` takes."""
        scores: Any = self._evaluated(X, y, sample_weight)
        return float(scores.accuracy)

    def predict_proba(self, X: Any) -> Floats2:
        """Each row's probabilities, in the order of `classes_`."""
        rows = self._rows(X)
        shares = predict_proba(self._model, rows, threads=self.threads)
        if self._columns == list(range(len(self.classes_))):
            return shares
        arranged = np.zeros((len(shares), len(self.classes_)))
        arranged[:, self._columns] = shares
        return arranged


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """An estimator of numbers."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the model. `groups` keeps rows together in a pruner's folds and in bootstraps."""
        y = target_of(y)
        self._grow(X, y, weights_of(sample_weight, len(y), self.counts), groups)
        self._targets = column_names(y)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². With a declared column it is that of `evaluate`, or for survival the concordance."""
        check_is_fitted(self)
        if self._config.statistic.columns:
            scores: Any = self._evaluated(X, y, sample_weight)
            return float(scores.concordance if hasattr(scores, "concordance") else scores.r2)
        index, targets = index_of(X), self._targets
        if column_names(y) != targets and Counter(column_names(y)) == Counter(targets):
            y = y.select(targets) if index_of(y) is None else y[targets]
        y, weights = matched(y, index, "y"), matched(sample_weight, index, "sample_weight")
        return float(super().score(X, y, weights))


def _options(prefix: str, part: Any) -> Iterator[tuple[str, Any]]:
    for name, value in options_of(part).items():
        yield f"{prefix}__{name}", value
        yield from _options(f"{prefix}__{name}", value)


def _changed(prefix: str, part: Any, changes: Mapping[str, Any]) -> Any:
    """A part with changes such as `prune__cp`, which apply after one to `prune` itself."""
    current, new = options_of(part), {}
    for name in dict.fromkeys(key.partition("__")[0] for key in changes):
        if name not in current:
            raise _invalid(name, f"{prefix}, which is {part!r}", list(current))
        new[name], start = changes.get(name, current[name]), f"{name}__"
        inner = {key.removeprefix(start): changes[key] for key in changes if key.startswith(start)}
        if inner:
            new[name] = _changed(f"{prefix}__{name}", new[name], inner)
    return replaced(part, **new)


def _invalid(name: str, owner: str, valid: Sequence[str]) -> ValueError:
    """scikit-learn's error for a parameter that there is not, with our word for it."""
    ours = advice_on(name, valid if "config" in valid else _OF_GROW)
    ours = ours if "config" in valid or "impurity" in valid else None
    mend = f" Here, {ours}; a field of the preset is set as config__NAME." if ours else ""
    return ValueError(
        f"Invalid parameter {name!r} for {owner}.{mend} Valid parameters are: {list(valid)}."
    )
