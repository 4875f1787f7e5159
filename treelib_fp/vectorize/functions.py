"""Rules for NumPy's elementwise functions, and for those that make and rearrange arrays."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from treelib_fp.vectorize.call import Call
from treelib_fp.vectorize.reductions import along, visible
from treelib_fp.vectorize.rules import rule
from treelib_fp.vectorize.standins import (
    NUMBERS,
    HiddenArray,
    batch_of,
    elementwise,
    stand_in,
    view,
    widened,
)


@rule(np.ufunc)
def ufunc_with_options(
    call: Call, ufunc: Any, *inputs: Any, out: Any = None, where: Any = True, dtype: Any = None
) -> Any:
    if getattr(ufunc, "nout", 1) != 1 or (out is None and where is not True):
        raise TypeError("several results, or undefined ones")
    result = elementwise(call, ufunc if dtype is None else partial(ufunc, dtype=dtype), inputs)
    if out is None:
        return result
    (target,) = out
    if not isinstance(target, HiddenArray):
        call.refuse("writing into an ordinary array")
    if where is not True:
        result = elementwise(call, np.where, (where, result, target))
    return target.become(result)


@rule(np.where)
def where(call: Call, condition: Any, *choices: Any) -> Any:
    return elementwise(call, np.where, (condition, *choices)) if choices else np.nonzero(condition)


@rule(np.clip)
def clip(
    call: Call, a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    a = copy(call, a)
    for bound, ufunc in (
        (a_min, np.maximum),
        (min, np.maximum),
        (a_max, np.minimum),
        (max, np.minimum),
    ):
        if bound is not None:
            a = elementwise(call, ufunc, (a, bound))
    return a


@rule(np.round, np.around)
def round_(call: Call, a: Any, decimals: int = 0) -> Any:
    return elementwise(call, partial(np.round, decimals=operator.index(decimals)), (a,))


@rule(np.nan_to_num)
def nan_to_num(
    call: Call, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if not {type(nan), type(posinf), type(neginf)} <= NUMBERS | {type(None)}:
        raise TypeError("the replacements are numbers")
    return elementwise(call, partial(np.nan_to_num, nan=nan, posinf=posinf, neginf=neginf), (x,))


@rule(np.isclose)
def isclose(call: Call, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return elementwise(call, np.isclose, (a, b, rtol, atol))


@rule(np.allclose)
def allclose(call: Call, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> bool:
    return bool(np.all(isclose(call, a, b, rtol, atol)))


@rule(np.copy)
def copy(call: Call, a: Any) -> Any:
    return elementwise(call, np.asarray, (a,))  # buffers never change, so they can be shared


@rule(np.ndarray.astype, np.astype)
def astype(call: Call, a: Any, dtype: Any, *, copy: bool = True) -> Any:
    if np.dtype(dtype).kind not in "biuf":
        raise TypeError(dtype)
    if not copy and a.dtype == dtype:
        return a
    return elementwise(call, partial(np.asarray, dtype=dtype), (a,))


@rule(np.ndarray.item)
def item(call: Call, a: Any) -> Any:
    (value,) = ravel(call, a)
    return bool(value) if value.dtype.kind == "b" else call.native(value.batch)


@rule(np.ndarray.tolist)
def tolist(call: Call, a: Any) -> Any:
    return [tolist(call, row) for row in a] if a.ndim else item(call, a)


@rule(np.full_like)
def full_like(call: Call, a: Any, fill_value: Any, dtype: Any = None) -> Any:
    filling = batch_of(fill_value, call)
    shape = (*a.shape, filling.shape[-1])
    return stand_in(np.full(shape, filling, a.dtype if dtype is None else dtype), call)


@rule(np.zeros_like, np.empty_like)
def zeros_like(call: Call, a: Any, dtype: Any = None) -> Any:
    return full_like(call, a, 0, dtype)


@rule(np.ones_like)
def ones_like(call: Call, a: Any, dtype: Any = None) -> Any:
    return full_like(call, a, 1, dtype)


def _attribute(name: str, call: Call, a: Any) -> Any:
    return getattr(a, name)


for _function in (np.shape, np.ndim, np.size):
    rule(_function)(partial(_attribute, _function.__name__))


@rule(np.reshape)
def reshape(call: Call, a: Any, shape: Any) -> Any:
    lengths = shape if type(shape) in (tuple, list) else (shape,)
    return view(a, a.batch.reshape(*lengths, a.batch.shape[-1]))


@rule(np.ndarray.reshape)
def reshape_method(call: Call, a: Any, *shape: Any) -> Any:
    return reshape(call, a, shape[0] if len(shape) == 1 else shape)


@rule(np.ravel)
def ravel(call: Call, a: Any) -> Any:
    return reshape(call, a, -1)


@rule(np.ndarray.flatten)
def flatten(call: Call, a: Any) -> Any:
    return HiddenArray(along(a.batch, None)[0], call)


@rule(np.atleast_1d)
def atleast_1d(call: Call, a: Any) -> Any:
    return a if a.ndim else flatten(call, a)


@rule(np.transpose, np.ndarray.transpose)
def transpose(call: Call, a: Any, axes: Any = None) -> Any:
    order = range(a.ndim)[::-1] if axes is None else visible(a.batch, axes)
    return view(a, a.batch.transpose(*order, a.ndim))


@rule(np.swapaxes)
def swapaxes(call: Call, a: Any, axis1: int, axis2: int) -> Any:
    return view(a, a.batch.swapaxes(*[normalize_axis_index(i, a.ndim) for i in (axis1, axis2)]))


@rule(np.squeeze)
def squeeze(call: Call, a: Any) -> Any:
    return reshape(call, a, [length for length in a.shape if length != 1])


@rule(np.expand_dims)
def expand_dims(call: Call, a: Any, axis: int) -> Any:
    return view(a, np.expand_dims(a.batch, normalize_axis_index(axis, a.ndim + 1)))


@rule(np.flip)
def flip(call: Call, m: Any, axis: Any = None) -> Any:
    return view(m, np.flip(m.batch, visible(m.batch, axis)))


@rule(np.diagonal)
def diagonal(call: Call, a: Any) -> Any:
    return view(a, np.einsum("iiz->iz", a.batch))


@rule(np.diag)
def diag(call: Call, v: Any) -> Any:
    return diagonal(call, v) if v.ndim != 1 else np.where(np.eye(len(v), dtype=bool), v, False)


@rule(np.trace)
def trace(call: Call, a: Any) -> Any:
    return np.sum(diagonal(call, a))


def _triangle(function: Callable[..., Any], call: Call, m: Any, k: int = 0) -> Any:
    return np.where(function(np.ones(m.shape, bool), operator.index(k)), m, False)


rule(np.triu)(partial(_triangle, np.triu))
rule(np.tril)(partial(_triangle, np.tril))


@rule(np.stack)
def stack(call: Call, arrays: Any, axis: int = 0) -> Any:
    stacked = np.array(widened([batch_of(a, call) for a in arrays]))
    if axis != 0:
        stacked = np.moveaxis(stacked, 0, normalize_axis_index(axis, stacked.ndim - 1))
    return HiddenArray(stacked, call)


@rule(np.concatenate)
def concatenate(call: Call, arrays: Any, axis: Any = 0) -> Any:
    batches, axes = zip(*[along(batch_of(a, call), axis) for a in arrays], strict=True)
    return HiddenArray(np.concatenate(widened(list(batches)), axes[0]), call)


@rule(np.append)
def append(call: Call, arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate(call, (arr, values), axis)


@rule(np.vstack)
def vstack(call: Call, tup: Any) -> Any:
    rows = [stand_in(batch_of(a, call), call) for a in tup]
    return concatenate(call, [row if row.ndim > 1 else row.reshape(1, -1) for row in rows])


@rule(np.hstack)
def hstack(call: Call, tup: Any) -> Any:
    parts = [atleast_1d(call, stand_in(batch_of(a, call), call)) for a in tup]
    return concatenate(call, parts, 0 if parts[0].ndim == 1 else 1)
