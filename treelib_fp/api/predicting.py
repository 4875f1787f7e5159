"""Predictions, at once or, for a Dask DataFrame, lazily."""

import sys
from typing import Any, Protocol, overload

from numpy.typing import ArrayLike

from treelib_fp.arrays import Array
from treelib_fp.inference import batch, survival
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.nodes import Tree


class Partitioned(Protocol):
    """A Dask DataFrame, to a type checker."""

    @property
    def npartitions(self) -> int: ...


def is_partitioned(data: Any) -> bool:
    """Whether it is a Dask DataFrame, of which there are none until Dask has been imported."""
    return isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ()))


@overload
def predict(tree: Tree | Forest, data: Partitioned, *, threads: int | None = None) -> Any: ...
@overload
def predict(tree: Tree | Forest, data: object, *, threads: int | None = None) -> Array: ...
def predict(tree: Tree | Forest, data: object, *, threads: int | None = None) -> Any:
    """Each row's label or number, as an array. With several targets there is a column for each.

    For a Dask DataFrame it is a lazy Series, or a lazy DataFrame.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> predict(tl.grow(days, "play", tl.id3()), days[:3])
    array(['no', 'no', 'yes'], dtype=object)
    """
    return _predictor(data).predict(tree, data, threads=threads)


@overload
def predict_proba(tree: Tree | Forest, data: Partitioned, *, threads: int | None = None) -> Any: ...
@overload
def predict_proba(tree: Tree | Forest, data: object, *, threads: int | None = None) -> Array: ...
def predict_proba(tree: Tree | Forest, data: object, *, threads: int | None = None) -> Any:
    """Each row's class probabilities in the order of `tree.classes`, as an array.

    For a Dask DataFrame it is a lazy DataFrame.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> predict_proba(tl.grow(days, "play", tl.id3(max_depth=1)), days[:1])
    array([[0.6, 0.4]])
    """
    return _predictor(data).predict_proba(tree, data, threads=threads)


def predict_survival(
    tree: Tree | Forest, data: object, times: ArrayLike, *, threads: int | None = None
) -> Array:
    """Each row's chance of surviving past some times, with a column for each if there is a list.

    A forest, or a row that is shared among leaves, gets the mean of its leaves' curves.

    >>> import treelib_fp as tl
    >>> data = {"x": [0, 0, 1, 1], "days": [2, 3, 8, 9], "died": [1, 1, 1, 0]}
    >>> tree = tl.grow(data, "days", tl.cart_survival(event="died", min_leaf=2))
    >>> predict_survival(tree, {"x": [0, 1]}, [2, 8])
    array([[0.5, 0. ],
           [1. , 0.5]])
    """
    if is_partitioned(data):
        raise TypeError("predict_survival takes rows in memory: call it in data.map_partitions")
    return survival.predict_survival(tree, data, times, threads=threads)


def _predictor(data: Any) -> Any:
    if not is_partitioned(data):
        return batch
    from treelib_fp import dask

    return dask
