"""Rules for what runs along a visible axis: sums, extremes, orders and products."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from treelib_fp.arrays import Array
from treelib_fp.vectorize import rowwise
from treelib_fp.vectorize.call import Call
from treelib_fp.vectorize.rules import RULES, ForAll, rule
from treelib_fp.vectorize.standins import (
    HiddenArray,
    HiddenScalar,
    Selection,
    batch_of,
    elementwise,
    shared_mask,
    stand_in,
    widened,
)


def visible(batch: Array, axis: Any) -> tuple[int, ...]:
    """An item's `axis` argument as axes of its batch."""
    ndim = batch.ndim - 1
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


def along(batch: Array, axis: Any) -> tuple[Array, int]:
    """A batch and one visible axis of it, for functions that flatten when given none."""
    if axis is None:
        return batch.reshape(-1, batch.shape[-1]), 0
    return batch, normalize_axis_index(axis, batch.ndim - 1)


def neutral(ufunc: np.ufunc, selection: Selection) -> Array:
    """A selection's values, with something in the gaps that a reduction will not notice."""
    whole, kept = selection.whole, selection.kept
    assert kept is not None
    if ufunc is np.add and whole.dtype == np.float64:  # `where` is slow on an erratic mask
        return (whole.view(np.int64) * kept).view(np.float64)
    if ufunc.identity is not None:
        return np.where(kept, whole, whole.dtype.type(ufunc.identity))
    if whole.dtype.kind == "f" and selection.call.truth(np.logical_or.reduce(kept)):
        return np.where(kept, whole, -np.inf if ufunc is np.maximum else np.inf)
    return selection.batch


def reduce(
    ufunc: np.ufunc,
    call: Call,
    a: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    if where is not True:
        if ufunc.identity is None:
            raise TypeError("nothing to put in the gaps")
        a = elementwise(call, np.where, (where, a, np.bool_(ufunc.identity)))
    is_ragged = type(a) is Selection and a.kept is not None
    batch = neutral(ufunc, a) if is_ragged else batch_of(a, call)
    if batch.ndim == 2 and axis in (None, 0, -1) and not keepdims:
        known = a.total if ufunc is np.add and type(a) is HiddenArray else None
        return HiddenScalar(rowwise.reduce(ufunc, batch) if known is None else known, call)
    return stand_in(ufunc.reduce(batch, visible(batch, axis), keepdims=keepdims), call)


def _reduce_first(ufunc: np.ufunc, call: Call, a: Any, axis: Any = 0, **options: Any) -> Any:
    return reduce(ufunc, call, a, axis, **options)


REDUCTIONS: dict[Any, np.ufunc] = {
    np.sum: np.add,
    np.prod: np.multiply,
    np.max: np.maximum,
    np.amax: np.maximum,
    np.min: np.minimum,
    np.amin: np.minimum,
    np.any: np.logical_or,
    np.all: np.logical_and,
}
for _function, _ufunc in REDUCTIONS.items():
    rule(_function)(partial(reduce, _ufunc))
    rule(_ufunc.reduce)(partial(_reduce_first, _ufunc))


@rule(np.nansum)
def nansum(call: Call, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    numbers = elementwise(call, lambda x: np.where(np.isnan(x), False, x), (a,))
    return reduce(np.add, call, numbers, axis, keepdims=keepdims)


@rule(np.count_nonzero)
def count_nonzero(call: Call, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(np.add, call, elementwise(call, np.not_equal, (a, 0)), axis, keepdims=keepdims)


@rule(np.average)
def average(call: Call, a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return RULES[np.mean](call, a, axis)
    a, weights = (stand_in(batch_of(x, call), call) for x in (a, weights))
    total = np.sum(weights, axis)
    if a.shape != weights.shape or np.any(total == 0):
        call.refuse("np.average with these weights")
    return np.sum(a * weights, axis) / total


def _statistic(
    function: Callable[..., Any], call: Call, a: Any, axis: Any = None, **options: Any
) -> Any:
    if not options.keys() <= {"keepdims", "ddof"} or not all(
        type(o) in (bool, int) for o in options.values()
    ):
        raise TypeError(options)
    batch = batch_of(a, call)
    return stand_in(function(batch, axis=visible(batch, axis), **options), call)


def _scan(function: Callable[..., Any], call: Call, a: Any, axis: Any = None) -> Any:
    batch, axis = along(batch_of(a, call), axis)
    return stand_in(function(batch, axis=axis), call)


for _function in (np.mean, np.var, np.std, np.median, np.ptp, np.nanmax, np.nanmin, np.nanmean):
    rule(_function)(partial(_statistic, _function))
for _function, _quick in {
    np.argmax: partial(rowwise.first_extreme, np.maximum, np.argmax),
    np.argmin: partial(rowwise.first_extreme, np.minimum, np.argmin),
    np.cumsum: partial(rowwise.accumulate, np.add),
    np.cumprod: partial(rowwise.accumulate, np.multiply),
}.items():
    rule(_function)(partial(_scan, _quick))


@rule(np.sort)
def sort(call: Call, a: Any, axis: Any = -1, kind: Any = None) -> Any:
    return _scan(rowwise.sort, call, a, axis)


@rule(np.argsort)
def argsort(call: Call, a: Any, axis: Any = -1, kind: Any = None) -> Any:
    return _scan(partial(np.argsort, kind=kind), call, a, axis)


@rule(np.ndarray.sort)
def sort_in_place(call: Call, a: HiddenArray, axis: int = -1) -> None:
    a.become(sort(call, a, int(axis)))


@rule(np.diff)
def diff(call: Call, a: Any, n: int = 1, axis: int = -1) -> Any:
    return _scan(partial(np.diff, n=int(n)), call, a, int(axis))


@rule(np.linalg.norm)
def norm(call: Call, x: Any, ord: Any = None, axis: Any = None) -> Any:
    batch = batch_of(x, call)
    if ord is None and batch.dtype.kind == "f":
        return np.sqrt(reduce(np.add, call, stand_in(np.square(batch), call), axis))
    return stand_in(np.linalg.norm(batch, ord, visible(batch, axis)), call)


@rule(np.einsum)
def einsum(call: Call, subscripts: str, *operands: Any) -> Any:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if "." in subscripts:
        raise ValueError(subscripts)
    if not arrow:
        output = "".join(sorted(c for c in inputs if c != "," and inputs.count(c) == 1))
    hidden = inputs.replace(",", "...,") + f"...->{output}..."
    return stand_in(np.einsum(hidden, *[batch_of(x, call) for x in operands]), call)


@rule(np.matmul)
def matmul(call: Call, a: Any, b: Any) -> Any:
    if type(a) is type(b) is Selection and shared_mask((a, b)) is not None and a.dtype.kind == "f":
        return reduce(np.add, call, elementwise(call, np.multiply, (a, b)))
    left = a.batch if type(a) is HiddenArray else batch_of(a, call)
    right = b.batch if type(b) is HiddenArray else batch_of(b, call)
    if left.shape[-2] != len(right):
        raise ValueError("the shapes do not line up")
    if left.ndim == right.ndim == 2:
        return HiddenScalar(rowwise.dot(left, right), call)
    subscripts = {(3, 2): "ijz,jz->iz", (2, 3): "jz,jkz->kz", (3, 3): "ijz,jkz->ikz"}
    return HiddenArray(np.einsum(subscripts[left.ndim, right.ndim], left, right), call)


@rule(np.dot)
def dot(call: Call, a: Any, b: Any) -> Any:
    if np.isscalar(a) or np.isscalar(b):
        return elementwise(call, np.multiply, (a, b))
    return matmul(call, a, b)


@rule(np.inner, np.vdot, np.vecdot)
def inner(call: Call, a: Any, b: Any) -> Any:
    if np.ndim(a) != 1 or np.ndim(b) != 1:
        raise ValueError("only vectors")
    return matmul(call, a, b)


@rule(np.outer)
def outer(call: Call, a: Any, b: Any) -> Any:
    (left, _), (right, _) = along(batch_of(a, call), None), along(batch_of(b, call), None)
    return HiddenArray(left[:, None] * right, call)


def _ufunc_outer(ufunc: np.ufunc, call: Call, a: Any, b: Any) -> Any:
    left, right = batch_of(a, call), batch_of(b, call)
    spread = left.reshape(*left.shape[:-1], *[1] * (right.ndim - 1), left.shape[-1])
    return stand_in(ufunc(spread, right), call)


for _ufunc in (np.add, np.subtract, np.multiply, np.maximum, np.minimum):
    rule(_ufunc.outer)(partial(_ufunc_outer, _ufunc))


def _of_matrix(function: Callable[..., Any], call: Call, *operands: Any) -> Any:
    """A function of one square matrix, which LAPACK works out item by item as in a plain call."""
    a, *others = (np.moveaxis(b, -1, 0) for b in widened([batch_of(x, call) for x in operands]))
    if a.ndim != 3 or any(b.ndim not in (2, 3) for b in others):
        raise ValueError("only one matrix")
    columns = [b.reshape(*b.shape[:2], -1) for b in others]
    try:
        result = function(a, *columns)
    except np.linalg.LinAlgError as error:
        is_singular = np.linalg.slogdet(a).sign == 0
        if call.truth(is_singular):
            raise ForAll(error) from None
        result = function(np.where(is_singular[:, None, None], np.eye(a.shape[1]), a), *columns)
    if isinstance(result, tuple):
        return result._make(stand_in(each, call) for each in result)  # type: ignore[attr-defined]
    return stand_in(np.moveaxis(result.reshape(others[0].shape) if others else result, 0, -1), call)


for _name in ("solve", "inv", "det", "slogdet"):
    rule(getattr(np.linalg, _name))(partial(_of_matrix, getattr(np.linalg, _name)))
