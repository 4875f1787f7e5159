"""Lazy predictions, with the partitions and the index of the frame."""

from collections.abc import Callable, Sequence
from typing import Any

import dask
import pandas as pd
from dask.dataframe import DataFrame

from treelib_fp.arrays import Array
from treelib_fp.dask.reading import narrowed
from treelib_fp.inference import batch
from treelib_fp.inference.ensemble import ready
from treelib_fp.kernels import thread_count
from treelib_fp.table.roles import require_features
from treelib_fp.table.sources import source_of
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Name


def predict(tree: Tree | Forest, data: DataFrame, threads: int | None = None) -> Any:
    """A Dask Series, or with several targets a Dask DataFrame."""
    needed, names = ready(tree).needed, tree.layout.target
    return _lazily(batch.predict, tree, data, needed, names, threads)


def predict_proba(tree: Tree | Forest, data: DataFrame, threads: int | None = None) -> Any:
    """A Dask DataFrame with a column for each class, named by text as Parquet needs."""
    needed = ready(tree).needed
    return _lazily(batch.predict_proba, tree, data, needed, tree.classes, threads)


def _lazily(
    function: Callable[..., Array],
    tree: Tree | Forest,
    data: DataFrame,
    needed: Sequence[Name],
    names: Sequence[Any],
    threads: int | None,
) -> Any:
    """Each task takes one thread unless asked for more: Dask already runs one for each core."""
    given = dict(zip(source_of(data._meta).names, data.columns, strict=True))
    require_features(needed, given)
    data = narrowed(data, [given[name] for name in needed])
    count = 1 if threads is None else thread_count(threads)

    def predicted(part: Any, tree: Tree | Forest) -> Any:
        result = function(tree, part, threads=count)
        own = names if len(names) == (result.shape[1:] or (1,))[0] else None
        if result.ndim == 1:
            dtype = _dtype_of(tree.classes) if result.dtype == object else result.dtype
            return pd.Series(result, part.index, dtype, own[0] if own else None)
        return pd.DataFrame(result, part.index, list(map(str, own or range(result.shape[1]))))

    sent = dask.delayed(tree, traverse=False)
    return data.map_partitions(predicted, sent, meta=predicted(data._meta, tree))


def _dtype_of(classes: Sequence[Any]) -> Any:
    """A type that says what the labels are before any is computed, which `object` does not."""
    labels = pd.Index(classes, tupleize_cols=False)
    if labels.dtype != object or all(type(each) is str for each in classes):
        return labels.dtype
    return pd.CategoricalDtype(labels)
