"""Rules for NumPy's elementwise functions, and for those that make and rearrange arrays."""

from functools import partial
from operator import index
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from treelib_fp.vectorize.reductions import along, visible
from treelib_fp.vectorize.rules import CURRENT, RULES, refuse, rule
from treelib_fp.vectorize.standins import (
    HiddenArray,
    batch_of,
    batches_of,
    elementwise,
    stand_in,
    view,
)


@rule(np.ufunc)
def ufunc_with_options(
    ufunc: Any, *inputs: Any, out: Any = None, where: Any = True, dtype: Any = None
) -> Any:
    if getattr(ufunc, "nout", 1) != 1 or (out is None and where is not True):
        raise TypeError("several results, or undefined ones")
    result = elementwise(ufunc if dtype is None else partial(ufunc, dtype=dtype), *inputs)
    if out is None:
        return result
    (target,) = out
    if not isinstance(target, HiddenArray):
        refuse("writing into an ordinary array")
    return target.become(result if where is True else elementwise(np.where, where, result, target))


@rule(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a = elementwise(np.asarray, a)
    for ufunc, bound in zip([np.maximum, np.minimum] * 2, (a_min, a_max, min, max), strict=True):
        a = a if bound is None else elementwise(ufunc, a, bound)
    return a


@rule(np.nan_to_num)
def nan_to_num(x: Any, **numbers: Any) -> Any:
    if "copy" in numbers:
        raise TypeError("in place")
    return elementwise(partial(np.nan_to_num, **{k: float(v) for k, v in numbers.items()}), x)


@rule(np.ndarray.astype, np.astype)
def astype(a: Any, dtype: Any, *, copy: bool = True) -> Any:
    if np.dtype(dtype).kind not in "biuf":
        raise TypeError(dtype)
    return a if not copy and a.dtype == dtype else elementwise(partial(np.asarray, dtype=dtype), a)


@rule(np.ndarray.item)
def item(a: Any) -> Any:
    (value,) = a.ravel()
    return bool(value) if value.dtype.kind == "b" else CURRENT.get().native(value.batch)


@rule(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    filling = batch_of(fill_value)
    return stand_in(np.full((*a.shape, filling.shape[-1]), filling, dtype or a.dtype))


@rule(np.reshape, np.ndarray.reshape)
def reshape(a: Any, shape: Any, *more: Any) -> Any:
    lengths = shape if isinstance(shape, tuple | list) else (shape,)
    return view(a, a.batch.reshape(*lengths, *more, a.batch.shape[-1]))


@rule(np.transpose, np.ndarray.transpose)
def transpose(a: Any, axes: Any = None) -> Any:
    order = range(a.ndim)[::-1] if axes is None else visible(a.batch, axes)
    return view(a, a.batch.transpose(*order, a.ndim))


@rule(np.stack)
def stack(arrays: Any, axis: int = 0) -> Any:
    stacked = np.array(batches_of(arrays))
    if axis != 0:
        stacked = np.moveaxis(stacked, 0, normalize_axis_index(axis, stacked.ndim - 1))
    return HiddenArray(stacked)


@rule(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0) -> Any:
    batches, axes = zip(*[along(batch, axis) for batch in batches_of(arrays)], strict=True)
    return HiddenArray(np.concatenate(batches, axes[0]))


def _at_least(ndim: int, value: Any) -> Any:
    a: Any = value if isinstance(value, HiddenArray) else stand_in(batch_of(value))
    return a if a.ndim >= ndim else a.reshape(*[1] * (ndim - 1), -1)


RULES |= {  # Those that are one step from the rules above. No buffer changes, so copies share it.
    np.copy: lambda a: elementwise(np.asarray, a),
    np.where: lambda mask, *ways: elementwise(np.where, mask, *ways) if ways else np.nonzero(mask),
    np.round: lambda a, decimals=0: elementwise(partial(np.round, decimals=index(decimals)), a),
    np.around: np.round,
    np.interp: lambda x, xp, fp: elementwise(partial(np.interp, xp=[*xp], fp=[*fp]), x),
    np.isclose: lambda a, b, rtol=1e-5, atol=1e-8: elementwise(np.isclose, a, b, rtol, atol),
    np.allclose: lambda *args, **options: bool(np.isclose(*args, **options).all()),
    np.ndarray.tolist: lambda a: [row.tolist() for row in a] if a.ndim else item(a),
    np.empty_like: np.zeros_like,
    np.zeros_like: lambda a, dtype=None: full_like(a, 0, dtype),
    np.ones_like: lambda a, dtype=None: full_like(a, 1, dtype),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a: a.size,
    np.ravel: lambda a: reshape(a, -1),
    np.atleast_1d: partial(_at_least, 1),
    np.atleast_2d: partial(_at_least, 2),
    np.squeeze: lambda a: reshape(a, [length for length in a.shape if length != 1]),
    np.expand_dims: lambda a, axis: reshape(a, np.expand_dims(np.empty(a.shape), axis).shape),
    np.swapaxes: lambda a, i, j: view(a, a.batch.swapaxes(*visible(a.batch, (i, j)))),
    np.flip: lambda m, axis=None: view(m, np.flip(m.batch, visible(m.batch, axis))),
    np.diagonal: lambda a: view(a, np.einsum("iiz->iz", a.batch)),
    np.diag: lambda v: np.where(np.eye(len(v)), v, False) if v.ndim == 1 else v.diagonal(),
    np.trace: lambda a: a.diagonal().sum(),
    np.triu: lambda m, k=0: np.where(np.triu(np.ones(m.shape, bool), index(k)), m, False),
    np.tril: lambda m, k=0: np.where(np.tril(np.ones(m.shape, bool), index(k)), m, False),
    np.append: lambda arr, values, axis=None: concatenate((arr, values), axis),
    np.column_stack: lambda tup: concatenate([_at_least(1, a).reshape(len(a), -1) for a in tup], 1),
    np.vstack: lambda tup: concatenate([_at_least(2, a) for a in tup]),
    np.hstack: lambda tup: concatenate([_at_least(1, a) for a in tup], int(np.ndim(tup[0]) > 1)),
}
