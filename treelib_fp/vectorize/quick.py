"""Quicker spellings of NumPy's operations, for a short first axis beside a long hidden one.

Large results go into buffers that the function's earlier calls are done with: fresh memory has to
be paged in, which was measured at several times the work. And where NumPy would scan, search or
sort item by item, and pay its loop's overhead for each, these work on whole rows.
"""

import math
from functools import cache
from sys import getrefcount
from threading import get_ident
from typing import Any

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.vectorize.rules import CURRENT, Rule

LARGE = 8192  # numbers, from which a buffer is worth reusing
LONG = 256  # items, above which a call for each row pays
FEW_ROWS = 6  # sorting by rows is quadratic in their number


def spare(shape: tuple[int, ...], *inputs: Any) -> Array | None:
    """Where to put a large result of floats: a buffer of which no view is left."""
    size = math.prod(shape)
    if size < LARGE or any(type(x) is np.ndarray and x.dtype.char != "d" for x in inputs):
        return None
    buffers = CURRENT.get().buffers.setdefault(get_ident(), [])
    free = (i for i in range(len(buffers)) if getrefcount(buffers[i]) == 2)  # the list and the call
    i = next(free, len(buffers))
    if i == len(buffers) or len(buffers[i]) < size:
        buffers[i : i + 1] = [np.empty(size)]
    return buffers[i][:size].reshape(shape)


@cache
def _keeps_floats(function: np.ufunc) -> bool:
    return f"{'d' * function.nin}->d" in function.types


def apply(function: Rule, *inputs: Any) -> Any:
    """An elementwise function of arrays and numbers."""
    for x in inputs:
        if type(x) is np.ndarray and x.size >= LARGE and type(function) is np.ufunc:
            shape = np.broadcast(*inputs).shape
            return function(*inputs, out=spare(shape, *inputs) if _keeps_floats(function) else None)
    return function(*inputs)


def power(base: Any, exponent: Any) -> Any:
    """`np.power`, by multiplication or a root where that is many times quicker."""
    if type(exponent) in (int, float) and base.dtype.char == "d":
        if exponent in (0.5, 2):
            return apply(np.square if exponent == 2 else np.sqrt, base)
        if exponent in (3, 4):
            square = apply(np.square, base)
            return np.multiply(square, base if exponent == 3 else square, out=square)
    return apply(np.power, base, exponent)


def _suits(batch: Array, axis: int) -> bool:
    return axis == 0 and batch.shape[-1] > LONG and batch.dtype.kind == "f" and len(batch) > 1


def reduce(ufunc: np.ufunc, batch: Array) -> Any:
    """`ufunc.reduce`, which starts with a copy: half of the work where there are two rows."""
    if len(batch) == 2 and batch.dtype.kind == "f":
        return apply(ufunc, batch[0], batch[1])
    return ufunc.reduce(batch, 0)


def dot(left: Array, right: Array) -> Any:
    """Each item's dot product, with no temporary."""
    if left.shape[1] < LARGE:
        return np.einsum("iz,iz->z", left, right)
    return np.einsum("iz,iz->z", left, right, out=spare(left.shape[1:], left, right))


def accumulate(ufunc: np.ufunc, batch: Array, axis: int) -> Array:
    """`ufunc.accumulate`."""
    if not _suits(batch, axis):
        return ufunc.accumulate(batch, axis)
    running = batch.copy()
    for i in range(1, len(batch)):
        ufunc(running[i - 1], running[i], out=running[i])
    return running


def first_extreme(ufunc: np.ufunc, function: Rule, batch: Array, axis: int) -> Any:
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


def solve(a: Array, b: Array) -> Array:
    """`np.linalg.solve` of (items, n, n) and (items, n, k). LAPACK takes a lock for each item.

    Elimination needs no exchange of rows where a matrix is symmetric and clearly positive definite,
    as normal equations are. The other items are left to LAPACK.
    """
    size = a.shape[1]
    is_usual = a.dtype == b.dtype == float and a.shape[:2] == b.shape[:2] and a.shape[2] == size
    if not is_usual or len(a) <= LONG or not 0 < size <= FEW_ROWS:
        return np.linalg.solve(a, b)
    given = np.moveaxis(a, 0, -1)
    rows = np.ascontiguousarray(np.concatenate([given, np.moveaxis(b, 0, -1)], axis=1))
    is_safe = (given == given.swapaxes(0, 1)).all(axis=(0, 1))
    for i in range(size):
        is_safe &= rows[i, i] > 1e-4 * abs(given[i, i])
        rows[i, i + 1 :] /= rows[i, i]
        rows[i + 1 :, i + 1 :] -= rows[i + 1 :, i, None] * rows[i, i + 1 :]
    for i in range(size - 1, 0, -1):
        rows[:i, size:] -= rows[:i, i, None] * rows[i, size:]
    found = np.moveaxis(rows[:, size:], -1, 0)
    if len(rest := np.flatnonzero(~is_safe)):
        found[rest] = np.linalg.solve(a[rest], b[rest])
    return found
