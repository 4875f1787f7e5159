"""Quicker spellings for a short first axis beside a long hidden one.

NumPy runs scans, searches and sorts item by item, and pays its loop's overhead for each. These
work on whole rows instead.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from treelib_fp.arrays import Array

LONG = 256  # items, above which a call for each row pays
FEW_ROWS = 6  # sorting by rows is quadratic in their number


def _suits(batch: Array, axis: int) -> bool:
    return axis == 0 and batch.shape[-1] > LONG and batch.dtype.kind == "f" and len(batch) > 1


def reduce(ufunc: np.ufunc, batch: Array) -> Any:
    """`ufunc.reduce`, which starts with a copy: half of the work where there are two rows."""
    if len(batch) == 2 and batch.dtype.kind == "f":
        return ufunc(batch[0], batch[1])
    return ufunc.reduce(batch, 0)


def dot(left: Array, right: Array) -> Any:
    """Each item's dot product. `einsum` needs no temporary, which pays from three rows."""
    if len(left) == 2:
        products = left * right
        return products[0] + products[1]
    return np.einsum("iz,iz->z", left, right)


def accumulate(ufunc: np.ufunc, batch: Array, axis: int) -> Array:
    """`ufunc.accumulate`."""
    if not _suits(batch, axis):
        return ufunc.accumulate(batch, axis)
    running = batch.copy()
    for i in range(1, len(batch)):
        ufunc(running[i - 1], running[i], out=running[i])
    return running


def first_extreme(ufunc: np.ufunc, function: Callable[..., Any], batch: Array, axis: int) -> Any:
    """`function`, which is `argmax` where `ufunc` is `maximum`, and `argmin` for `minimum`."""
    if not _suits(batch, axis) or np.isnan(extreme := reduce(ufunc, batch)).any():
        return function(batch, axis)
    is_ahead = batch[0] != extreme
    position = is_ahead.astype(np.intp)
    for row in batch[1:-1]:
        is_ahead &= row != extreme
        position += is_ahead
    return position


def sort(batch: Array, axis: int) -> Array:
    """`np.sort`. Of each pair, `fmin` takes the number and `maximum` the NaN, so NaN goes last."""
    if not _suits(batch, axis) or len(batch) > FEW_ROWS:
        return np.sort(batch, axis)
    rows = list(batch)
    for end in range(1, len(rows)):
        for i in range(end, 0, -1):
            rows[i - 1], rows[i] = np.fmin(rows[i - 1], rows[i]), np.maximum(rows[i - 1], rows[i])
    return np.array(rows)
