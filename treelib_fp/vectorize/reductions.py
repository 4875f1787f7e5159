"""Rules for what runs along a visible axis: sums, extremes, orders and products."""

from functools import partial
from operator import index
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.linalg import det, inv, slogdet, solve

from treelib_fp.arrays import Array
from treelib_fp.vectorize import quick
from treelib_fp.vectorize.rules import RULES, ForAll, Rule, refuse, rule, truth
from treelib_fp.vectorize.standins import (
    HiddenArray,
    HiddenScalar,
    Selection,
    batch_of,
    batches_of,
    elementwise,
    shared_mask,
    stand_in,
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
        out = quick.spare(np.broadcast(whole, kept).shape)
        bits = None if out is None else out.view(np.int64)
        return np.multiply(whole.view(np.int64), kept, out=bits).view(np.float64)
    if ufunc.identity is not None:
        return np.where(kept, whole, whole.dtype.type(ufunc.identity))
    if whole.dtype.kind == "f" and truth(np.logical_or.reduce(kept)):
        return np.where(kept, whole, -np.inf if ufunc is np.maximum else np.inf)
    return selection.batch


def reduce(
    ufunc: np.ufunc, a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    if where is not True:
        if ufunc.identity is None:
            raise TypeError("nothing to put in the gaps")
        a = elementwise(np.where, where, a, np.bool_(ufunc.identity))
    is_ragged = type(a) is Selection and a.kept is not None
    batch = neutral(ufunc, a) if is_ragged else batch_of(a)
    if batch.ndim == 2 and axis in (None, 0, -1) and not keepdims:
        known = a.total if ufunc is np.add and type(a) is HiddenArray else None
        return HiddenScalar(quick.reduce(ufunc, batch) if known is None else known)
    return stand_in(ufunc.reduce(batch, visible(batch, axis), keepdims=keepdims))


REDUCTIONS: dict[Any, np.ufunc] = {np.sum: np.add, np.prod: np.multiply}
REDUCTIONS |= {np.max: np.maximum, np.amax: np.maximum, np.min: np.minimum, np.amin: np.minimum}
REDUCTIONS |= {np.any: np.logical_or, np.all: np.logical_and}
for _function, _ufunc in REDUCTIONS.items():
    RULES[_function] = partial(reduce, _ufunc)
    RULES[_ufunc.reduce] = lambda a, axis=0, *, of=_ufunc, **more: reduce(of, a, axis, **more)


def _flat(a: Any) -> Any:
    return HiddenArray(along(batch_of(a), None)[0])


def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    left, right = batch_of(a), batch_of(b)
    spread = left.reshape(*left.shape[:-1], *[1] * (right.ndim - 1), left.shape[-1])
    return stand_in(ufunc(spread, right))


@rule(np.average)
def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return RULES[np.mean](a, axis)
    a, weights = (stand_in(batch_of(x)) for x in (a, weights))
    total = np.sum(weights, axis)
    if a.shape != weights.shape or np.any(total == 0):
        refuse("np.average with these weights")
    return np.sum(a * weights, axis) / total


def _statistic(function: Rule, a: Any, axis: Any = None, **options: Any) -> Any:
    if not options.keys() <= {"keepdims", "ddof"}:
        raise TypeError(options)
    batch, numbers = batch_of(a), {name: index(each) for name, each in options.items()}
    return stand_in(function(batch, axis=visible(batch, axis), **numbers))


def _scan(function: Rule, a: Any, axis: Any = None) -> Any:
    batch, axis = along(batch_of(a), axis)
    return stand_in(function(batch, axis=axis))


for _function in (np.mean, np.var, np.std, np.median, np.ptp, np.nanmax, np.nanmin, np.nanmean):
    rule(_function)(partial(_statistic, _function))


@rule(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None) -> Any:
    batch = batch_of(x)
    if ord is None and batch.dtype.kind == "f":
        return np.sqrt(reduce(np.add, stand_in(np.square(batch)), axis))
    return stand_in(np.linalg.norm(batch, ord, visible(batch, axis)))


@rule(np.einsum)
def einsum(subscripts: str, *operands: Any) -> Any:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if "." in subscripts:
        raise ValueError(subscripts)
    if not arrow:
        output = "".join(sorted(c for c in inputs if c != "," and inputs.count(c) == 1))
    hidden = inputs.replace(",", "...,") + f"...->{output}..."
    return stand_in(np.einsum(hidden, *[batch_of(x) for x in operands]))


@rule(np.matmul)
def matmul(a: Any, b: Any) -> Any:
    if type(a) is type(b) is Selection and shared_mask((a, b)) is not None and a.dtype.kind == "f":
        return reduce(np.add, elementwise(np.multiply, a, b))
    left, right = batch_of(a), batch_of(b)
    if left.shape[-2] != len(right):
        raise ValueError("the shapes do not line up")
    if left.ndim == right.ndim == 2:
        return HiddenScalar(quick.dot(left, right))
    subscripts = {(3, 2): "ijz,jz->iz", (2, 3): "jz,jkz->kz", (3, 3): "ijz,jkz->ikz"}
    return HiddenArray(np.einsum(subscripts[left.ndim, right.ndim], left, right))


@rule(np.inner, np.vdot, np.vecdot)
def inner(a: Any, b: Any) -> Any:
    return matmul(a, b) if np.ndim(a) == np.ndim(b) == 1 else refuse("np.inner of matrices")


def _of_matrix(function: Rule, *operands: Any) -> Any:
    """A function of one square matrix, which LAPACK works out item by item as in a plain call."""
    a, *others = (np.moveaxis(b, -1, 0) for b in batches_of(operands))
    if a.ndim != 3 or any(b.ndim not in (2, 3) for b in others):
        raise ValueError("only one matrix")
    columns = [b.reshape(*b.shape[:2], -1) for b in others]
    try:
        result = function(a, *columns)
    except np.linalg.LinAlgError as error:
        is_singular = slogdet(a).sign == 0
        if truth(is_singular):
            raise ForAll(error) from None
        result = function(np.where(is_singular[:, None, None], np.eye(a.shape[1]), a), *columns)
    if isinstance(result, tuple):
        return result._make(stand_in(each) for each in result)  # type: ignore[attr-defined]
    return stand_in(np.moveaxis(result.reshape(others[0].shape) if others else result, 0, -1))


RULES |= {
    **{f: partial(_of_matrix, f) for f in (solve, inv, det, slogdet)},
    **{f.outer: partial(_outer, f) for f in (np.add, np.subtract, np.multiply)},
    **{f.outer: partial(_outer, f) for f in (np.maximum, np.minimum)},
    np.nansum: lambda a, *axis, **more: np.sum(np.where(np.isnan(a), False, a), *axis, **more),
    np.count_nonzero: lambda a, *axis, **options: np.sum(a != 0, *axis, **options),
    np.argmax: partial(_scan, partial(quick.first_extreme, np.maximum, np.argmax)),
    np.argmin: partial(_scan, partial(quick.first_extreme, np.minimum, np.argmin)),
    np.cumsum: partial(_scan, partial(quick.accumulate, np.add)),
    np.cumprod: partial(_scan, partial(quick.accumulate, np.multiply)),
    np.sort: lambda a, axis=-1, kind=None: _scan(quick.sort, a, axis),
    np.argsort: lambda a, axis=-1, kind=None: _scan(partial(np.argsort, kind=kind), a, axis),
    np.ndarray.sort: lambda a, axis=-1: (a.become(np.sort(a, index(axis))), None)[1],
    np.diff: lambda a, n=1, axis=-1: _scan(partial(np.diff, n=index(n)), a, index(axis)),
    np.dot: lambda a, b: matmul(a, b) if np.ndim(a) and np.ndim(b) else np.multiply(a, b),
    np.ndarray.flatten: _flat,
    np.outer: lambda a, b: _outer(np.multiply, _flat(a), _flat(b)),
}
