"""Trees as scikit-learn estimators. This needs the extra `sklearn`."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from math import isclose
from typing import Any, Self

import attrs
import numpy as np

from treelib_fp.api import grow
from treelib_fp.arrays import Array, Floats, Floats2, Ints
from treelib_fp.errors import DataError, optional
from treelib_fp.inference import apply, predict, predict_proba
from treelib_fp.presets import cart, cart_regression
from treelib_fp.protocols import Config
from treelib_fp.table.frames import library_of
from treelib_fp.table.scalars import in_order, plain
from treelib_fp.tree.folds import importances
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Name

optional("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d  # noqa: E402

__all__ = ["TreeClassifier", "TreeRegressor"]


class _TreeEstimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    _preset: Config
    tree_: Tree

    def __init__(
        self,
        config: Config | None = None,
        *,
        ignore: Iterable[Name] = (),
        categorical: Iterable[Name] = (),
        ordered: Mapping[Name, Iterable[Any]] | None = None,
        na: Iterable[Any] = (),
        threads: int | None = None,
    ) -> None:
        self.config = config
        self.ignore = ignore
        self.categorical = categorical
        self.ordered = ordered
        self.na = na
        self.threads = threads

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
        super().set_params(**{key: params[key] for key in params.keys() - inner})
        if inner:
            changes = {key.removeprefix("config__"): params[key] for key in inner}
            self.config = _changed("config", self._config, changes)
        return self

    def apply(self, X: Any) -> Ints:
        """Each row's leaf, as `treelib_fp.apply` numbers them."""
        rows = self._rows(X)
        return apply(self.tree_, rows, threads=self.threads)

    def predict(self, X: Any) -> Array:
        """Each row's label or number."""
        rows = self._rows(X)
        return predict(self.tree_, rows, threads=self.threads)

    @property
    def feature_importances_(self) -> Floats:
        """`treelib_fp.importances`, with one entry for each column of the training data."""
        check_is_fitted(self)
        shares = importances(self.tree_)
        return np.array([shares.get(name, 0.0) for name in self.tree_.layout.columns])

    def _grow(self, X: Any, y: Array, weights: Array | None) -> None:
        config, X = self._config, _checked(X)
        if not isinstance(config, Config):
            raise TypeError(f"config must be None or a preset such as cart(), got {config!r}")
        if config.statistic.classifies != self._preset.statistic.classifies:
            other = "TreeClassifier" if config.statistic.classifies else "TreeRegressor"
            raise ValueError(f"a config with the statistic {config.statistic!r} needs {other}")
        options = {key: value for key, value in self.get_params(False).items() if key != "config"}
        try:
            self.tree_ = grow(X, y, config, weights=weights, **options)
        except DataError as error:
            _refuse_containers(X, error)
            raise
        columns = self.tree_.layout.columns
        self.n_features_in_ = len(columns)
        if all(isinstance(name, str) for name in columns):
            self.feature_names_in_ = np.array(columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _rows(self, X: Any) -> Any:
        """Rows to predict. A frame's names count unless the tree was grown without any."""
        if not hasattr(self, "tree_"):
            check_is_fitted(self)
        X, columns = _checked(X), self.tree_.layout.columns
        nameless = library_of(X) and columns == tuple(range(len(columns)))
        if nameless and set(columns).isdisjoint(getattr(X, "column_names", X.columns)):
            X = np.asarray(X)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != len(columns):
            raise DataError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(columns)} features as input."
            )
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TreeClassifier(ClassifierMixin, _TreeEstimator):  # type: ignore[misc]
    """A classifier that grows a tree by `config`, or by `cart()`. The keywords are `grow`'s.

    >>> model = TreeClassifier().fit([[1, "red"], [2, "red"], [3, "blue"]], ["a", "b", "b"])
    >>> model.predict([[1, None]]).tolist()
    ['a']
    """

    _preset = cart()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow `tree_`."""
        y, weights = _target(y), _frequencies(sample_weight)
        self._grow(X, y, weights)
        labels = self.tree_.classes
        if weights is not None and not weights.all():  # Ensembles expect every class of `y`.
            labels = tuple(in_order({*labels, *map(plain, set(y))} - {None}))
        self.classes_ = np.fromiter(labels, object, len(labels)).astype(y.dtype)
        return self

    def predict_proba(self, X: Any) -> Floats2:
        """Each row's probabilities, in the order of `classes_`."""
        rows = self._rows(X)
        shares = predict_proba(self.tree_, rows, threads=self.threads)
        if len(self.classes_) == len(self.tree_.classes):
            return shares
        widened = np.zeros((len(shares), len(self.classes_)))
        places = {plain(label): place for place, label in enumerate(self.classes_)}
        widened[:, [places[label] for label in self.tree_.classes]] = shares
        return widened


class TreeRegressor(RegressorMixin, _TreeEstimator):  # type: ignore[misc]
    """A regressor that grows a tree by `config`, or by `cart_regression()`.

    >>> TreeRegressor().fit([[1], [2], [3]], [0.0, 1.0, 1.0]).predict([[5]])
    array([1.])
    """

    _preset = cart_regression()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow `tree_`."""
        self._grow(X, _target(y), _frequencies(sample_weight))
        return self


def _parameters(part: Any) -> dict[str, Any]:
    """What an attrs part was made with. Any other part has no parameters."""
    fields = attrs.fields(type(part)) if attrs.has(type(part)) else ()
    return {each.alias: getattr(part, each.name) for each in fields if each.init}


def _options(prefix: str, part: Any) -> Iterator[tuple[str, Any]]:
    for name, value in _parameters(part).items():
        yield f"{prefix}__{name}", value
        yield from _options(f"{prefix}__{name}", value)


def _changed(prefix: str, part: Any, changes: Mapping[str, Any]) -> Any:
    """A part with changes such as `prune__cp`, which apply after one to `prune` itself."""
    current, new = _parameters(part), {}
    for name in dict.fromkeys(key.partition("__")[0] for key in changes):
        if name not in current:
            raise ValueError(
                f"Invalid parameter {name!r} for {prefix}, which is {part!r}. "
                f"Valid parameters are: {list(current)}."
            )
        new[name], start = changes.get(name, current[name]), f"{name}__"
        inner = {key.removeprefix(start): changes[key] for key in changes if key.startswith(start)}
        if inner:
            new[name] = _changed(f"{prefix}__{name}", new[name], inner)
    return attrs.evolve(part, **new)


def _checked(X: Any) -> Any:
    """The input, with scikit-learn's errors for arrays that it would refuse. Nothing is copied."""
    ready = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c"
    if ready or library_of(X) or not (hasattr(X, "__array__") or hasattr(X, "toarray")):
        return X
    return check_array(X, dtype=None, ensure_all_finite=False)


def _refuse_containers(X: Any, error: DataError) -> None:
    """scikit-learn makes a list or a dict in a cell a `TypeError`."""
    cells = X.flat if isinstance(X, np.ndarray) and X.dtype == object else ()
    if not all(isinstance(cell, Hashable) for cell in cells):
        message = f"each cell of the argument must be one value, a string or a number: {error}"
        raise TypeError(message) from None


def _target(y: Any) -> Array:
    """The target as an array, so that classes are sorted, as scikit-learn's metrics assume."""
    if y is None:
        raise DataError("fit requires y to be passed, but the target y is None")
    values = np.asarray(y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple):
        values = np.array(y, object)  # Or else a NaN among texts would become a text.
    return column_or_1d(values, warn=True) if values.shape[1:] == (1,) else values


def _frequencies(weights: Any) -> Array | None:
    """Weights that count rows, as limits need. Those that add up to 1 are boosting's shares."""
    if weights is None:
        return None
    counts = np.asarray(weights, float)
    return counts * np.count_nonzero(counts) if isclose(counts.sum(), 1) else counts
