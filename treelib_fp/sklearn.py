"""Trees as scikit-learn estimators. This needs the extra `sklearn`."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from numbers import Real
from typing import Any, ParamSpec, Self

import numpy as np

from treelib_fp.api import grow
from treelib_fp.arrays import Array, Floats, Floats2, Ints
from treelib_fp.errors import DataError, DataWarning, optional
from treelib_fp.inference import apply, evaluate, predict, predict_proba
from treelib_fp.parts.costs import Costs
from treelib_fp.parts.options import UnknownClasses
from treelib_fp.parts.statistics import class_counts
from treelib_fp.presets import cart, cart_regression
from treelib_fp.protocols import Config
from treelib_fp.protocols.keywords import advice_on, unknown_keyword
from treelib_fp.protocols.parts import mapped, options_of, replaced, seeded
from treelib_fp.table.frames import index_of, library_of, matched
from treelib_fp.table.scalars import in_order, plain, sort_of
from treelib_fp.tree.folds import importances
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.stacks import objects
from treelib_fp.tree.values import Name

optional("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d  # noqa: E402

__all__ = ["TreeClassifier", "TreeRegressor"]

P = ParamSpec("P")

_OF_GROW = "counts", "ignore", "categorical", "ordered", "na", "threads"
_PARAMETERS = "config", "random_state", *_OF_GROW

_RENUMBERED = (
    "An ensemble such as BaggingClassifier renumbers the classes as 0, 1, ... in sorted order "
    "before its members see them: inside one, name each class by that number. Elsewhere, a "
    "categorical y says which classes a fold may lack"
)


def _naming_our_keywords(init: Callable[P, None]) -> Callable[P, None]:
    """scikit-learn reads an estimator's parameters off its signature, so that has no `**`."""

    @wraps(init)
    def checked(*args: P.args, **keywords: P.kwargs) -> None:
        for keyword in keywords.keys() - _PARAMETERS:
            raise unknown_keyword(keyword, _PARAMETERS)
        init(*args, **keywords)

    return checked


class _TreeEstimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    _preset: Config
    tree_: Tree

    @_naming_our_keywords
    def __init__(
        self,
        config: Config | None = None,
        *,
        counts: bool = False,
        ignore: Iterable[Name] = (),
        categorical: Iterable[Name] = (),
        ordered: Mapping[Name, Iterable[Any]] | None = None,
        na: Iterable[Any] = (),
        threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.config = config
        self.counts = counts
        self.ignore = ignore
        self.categorical = categorical
        self.ordered = ordered
        self.na = na
        self.threads = threads
        self.random_state = random_state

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

    def _seeded_config(self) -> Config:
        config, seed = self._config, self.random_state
        if not isinstance(config, Config):
            raise TypeError(f"config must be None or a preset such as cart(), got {config!r}")
        if config.statistic.classifies != self._preset.statistic.classifies:
            other = "TreeClassifier" if config.statistic.classifies else "TreeRegressor"
            raise ValueError(f"a config with the statistic {config.statistic!r} needs {other}")
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        return config if seed is None else seeded(config, seed)

    def _grow(self, X: Any, y: Any, config: Config, weights: Any, groups: Any) -> None:
        X, options = _checked(X), {name: getattr(self, name) for name in _OF_GROW}
        try:
            self.tree_ = grow(X, y, config, weights=weights, groups=groups, **options)
        except UnknownClasses as error:
            return self._grow(X, y, _for_a_sample(config, y, error), weights, groups)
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
        if nameless and set(columns).isdisjoint(_names(X)):
            X = np.asarray(X)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != len(columns):
            raise DataError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(columns)} features as input."
            )
        return X

    def _evaluated(self, X: Any, y: Any, weights: Any) -> object:
        rows, y = self._rows(X), matched(_target(y), index_of(X), "y")
        weights = _weights(matched(weights, index_of(X), "sample_weight"), len(y), counts=True)
        return evaluate(self.tree_, rows, y, weights=weights, threads=self.threads)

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow `tree_`. `groups` keeps rows together in the folds of the config's own pruner."""
        y, config = _target(y), self._seeded_config()
        weights = _weights(sample_weight, len(y), self.counts)
        self._grow(X, y, config, weights, groups)
        labels = self.tree_.classes
        if weights is not None and not np.all(weights):  # Ensembles expect every class of `y`.
            labels = (*labels, *_labels(y))
        labels = tuple(in_order(set(labels)))
        self.classes_ = objects(labels).astype(np.asarray(y).dtype)
        self._columns = [labels.index(label) for label in self.tree_.classes]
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
        shares = predict_proba(self.tree_, rows, threads=self.threads)
        if self._columns == list(range(len(self.classes_))):
            return shares
        arranged = np.zeros((len(shares), len(self.classes_)))
        arranged[:, self._columns] = shares
        return arranged


class TreeRegressor(RegressorMixin, _TreeEstimator):  # type: ignore[misc]
    """A regressor that grows a tree by `config`, or by `cart_regression()`.

    >>> TreeRegressor().fit([[1], [2], [3]], [0.0, 1.0, 1.0]).predict([[5]])
    array([1.])
    """

    _preset = cart_regression()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow `tree_`. `groups` keeps rows together in the folds of the config's own pruner."""
        y, config = _target(y), self._seeded_config()
        self._grow(X, y, config, _weights(sample_weight, len(y), self.counts), groups)
        self._targets = _names(y)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². With an exposure, or another declared column, it is that of `evaluate`."""
        check_is_fitted(self)
        if self._config.statistic.columns:
            scores: Any = self._evaluated(X, y, sample_weight)
            return float(scores.r2)
        index, targets = index_of(X), self._targets
        if _names(y) != targets and Counter(_names(y)) == Counter(targets):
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
    ours = advice_on(name, _PARAMETERS) if "config" in valid or "impurity" in valid else None
    mend = f" Here, {ours}; a field of the preset is set as config__NAME." if ours else ""
    return ValueError(
        f"Invalid parameter {name!r} for {owner}.{mend} Valid parameters are: {list(valid)}."
    )


def _names(data: Any) -> list[Name]:
    """Those of a frame's columns. Anything else has none."""
    return list(getattr(data, "column_names" if library_of(data) == "pyarrow" else "columns", ()))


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


def _target(y: Any) -> Any:
    """The target as values, not names. A series keeps its index and its order of classes."""
    if y is None:
        raise DataError("fit requires y to be passed, but the target y is None")
    values = y if library_of(y) else np.asarray(y)
    if isinstance(y, list | tuple) and values.dtype.kind == "U":
        values = np.array(y, object)  # Or else a NaN among texts would become a text.
    if np.shape(values) == ():
        raise DataError(f"y must have a value for each row, got {y!r}")
    if np.shape(values)[1:] == (1,):
        column = column_or_1d(values, warn=True)
        return values if library_of(values) else column
    return values


def _weights(given: Any, size: int, counts: bool) -> Any:
    """A weight for each row. Importances such as boosting's get a mean of at least 1."""
    if given is None:
        return None
    weights = np.full(size, given) if isinstance(given, Real) else given
    amounts = np.asarray(weights, float)
    mean = amounts.sum() / max(np.count_nonzero(amounts), 1)
    if counts or not 0 < mean < 1:
        return weights if library_of(weights) else amounts
    return (weights if library_of(weights) == "pandas" else amounts) / mean


def _labels(y: Any) -> list[Any]:
    """The classes that a target holds, in order."""
    return list(in_order(set(map(plain, set(np.asarray(y)))) - {None}))


def _for_a_sample(config: Config, y: Any, error: UnknownClasses) -> Config:
    """A configuration without the classes that these rows lack, as a fold's may."""
    held, present = _labels(y), error.classes
    every = list(getattr(getattr(y, "dtype", None), "categories", held))

    def among(part: Any) -> Any:
        if isinstance(part, Costs):
            return part.among(present, every)
        return part.among(present) if isinstance(part, class_counts) else part

    is_numbered = [(type(each), each) for each in held] == [(int, n) for n in range(len(held))]
    advice = f". {_RENUMBERED}" if is_numbered else ""
    narrowed: Config = mapped(config, among)
    absent = {*error.names} - {*every, *held}
    is_foreign = not {*map(sort_of, absent)} <= {*map(sort_of, held)}
    if narrowed == config or is_foreign or (is_numbered and _is_shifted(error.names, absent, held)):
        raise DataError(f"{error}{advice}") from None
    if absent:
        warnings.warn(f"{error}, so this fit ignores it{advice}", DataWarning, stacklevel=4)
    return narrowed


def _is_shifted(names: Sequence[Any], absent: set[Any], held: Sequence[int]) -> bool:
    """Whether labels 0 to k - 1 look renumbered, and not like those of a fold that lacks k."""
    from_one = len(held) > 1 and {*names} == {each + 1 for each in held}
    return bool(absent) and (absent != {len(held)} or from_one)
