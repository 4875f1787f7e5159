"""What scikit-learn's conventions make of `X`, `y` and `sample_weight`."""

import warnings
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d

from treelib_fp.errors import DataError, DataWarning, brief
from treelib_fp.parts.costs import Costs
from treelib_fp.parts.options import UnknownClasses
from treelib_fp.parts.statistics import class_counts
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import mapped
from treelib_fp.table.frames import library_of
from treelib_fp.table.scalars import in_order, plain, sort_of
from treelib_fp.tree.values import Name

_RENUMBERED = (
    "An ensemble such as BaggingClassifier renumbers the classes as 0, 1, ... in sorted order "
    "before its members see them: inside one, name each class by that number. Elsewhere, a "
    "categorical y says which classes a fold may lack"
)


def column_names(data: Any) -> list[Name]:
    """Those of a frame's columns. Anything else has none."""
    return list(getattr(data, "column_names" if library_of(data) == "pyarrow" else "columns", ()))


def checked(X: Any) -> Any:
    """The input, with scikit-learn's errors for arrays that it would refuse. Nothing is copied."""
    ready = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c"
    if ready or library_of(X) or not (hasattr(X, "__array__") or hasattr(X, "toarray")):
        return X
    return check_array(X, dtype=None, ensure_all_finite=False)


def refuse_containers(X: Any, error: DataError) -> None:
    """scikit-learn makes a list or a dict in a cell a `TypeError`."""
    cells = X.flat if isinstance(X, np.ndarray) and X.dtype == object else ()
    if not all(isinstance(cell, Hashable) for cell in cells):
        message = f"each cell of the argument must be one value, a string or a number: {error}"
        raise TypeError(message) from None


def target_of(y: Any) -> Any:
    """The target as values, not names. A series keeps its index and its order of classes."""
    if y is None:
        raise DataError("fit requires y to be passed, but the target y is None")
    values = y if library_of(y) else np.asarray(y)
    if isinstance(y, list | tuple) and values.dtype.kind == "U":
        values = np.array(y, object)  # Or else a NaN among texts would become a text.
    if np.shape(values) == ():
        raise DataError(f"y must have a value for each row, got {brief(y)}")
    if np.shape(values)[1:] == (1,):
        column = column_or_1d(values, warn=True)
        return values if library_of(values) else column
    return values


def weights_of(given: Any, size: int, counts: bool) -> Any:
    """A weight for each row. Importances such as boosting's get a mean of at least 1."""
    if given is None:
        return None
    weights = np.full(size, given) if isinstance(given, Real) else given
    amounts = np.asarray(weights, float)
    mean = amounts.sum() / max(np.count_nonzero(amounts), 1)
    if counts or not 0 < mean < 1:
        return weights if library_of(weights) else amounts
    return (weights if library_of(weights) == "pandas" else amounts) / mean


def labels_of(y: Any) -> list[Any]:
    """The classes that a target holds, in order."""
    return list(in_order(set(map(plain, set(np.asarray(y)))) - {None}))


def for_a_sample(config: Config, y: Any, error: UnknownClasses) -> Config:
    """A configuration without the classes that these rows lack, as a fold's may."""
    held, present = labels_of(y), error.classes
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
