"""The rule by which each of NumPy's functions runs on stand-ins."""

import operator
from functools import partial
from operator import index
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.linalg import det, inv, slogdet, solve

from treelib_fp.arrays import Array
from treelib_fp.vectorize import quick
from treelib_fp.vectorize.rules import CURRENT, RULES, Rule, refuse, rule, truth
from treelib_fp.vectorize.standins import (
    HiddenArray,
    HiddenScalar,
    Selection,
    StandIn,
    batch_of,
    batches_of,
    elementwise,
    shared_mask,
    stand_in,
    unmasked,
    view,
)

# Along a visible axis: sums, extremes, orders and products


def visible(batch: Array, axis: Any) -> tuple[int, ...]:
    """An item's `axis` argument as axes of its batch."""
    ndim = batch.ndim - 1
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


def flat(value: Any) -> Array:
    """A value's batch, with one visible axis."""
    return along(batch_of(value), None)[0]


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
    (axis,) = visible(batch, axis)  # of vectors only
    return stand_in(np.linalg.norm(batch, ord, axis))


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
    """A function of one square matrix, and perhaps of right-hand sides."""
    a, *others = (np.moveaxis(b, -1, 0) for b in batches_of(operands))
    if a.ndim != 3 or any(b.ndim not in (2, 3) for b in others):
        raise ValueError("only one matrix")
    columns = [b.reshape(*b.shape[:2], -1) for b in others]
    try:
        result = function(a, *columns)
    except np.linalg.LinAlgError:
        is_singular = slogdet(a).sign == 0
        if truth(is_singular):
            raise
        result = function(np.where(is_singular[:, None, None], np.eye(a.shape[1]), a), *columns)
    if function is slogdet:
        return result._make(map(stand_in, result))
    return stand_in(np.moveaxis(result.reshape(others[0].shape) if others else result, 0, -1))


RULES |= {
    **{f: partial(_of_matrix, f) for f in (inv, det, slogdet)},
    solve: partial(_of_matrix, quick.solve),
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
    np.ndarray.flatten: lambda a: HiddenArray(flat(a)),
    np.outer: lambda a, b: HiddenArray(flat(a)[:, None] * flat(b)),
}


# Element by element, and making and rearranging arrays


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


# Reading and writing parts of an array


def constant_key(key: Any) -> tuple[Any, ...]:
    """An index that is the same for all items, extended to leave the hidden axis alone.

    A stand-in within it turns itself into a real mask or int, by splitting the batch.
    """
    parts = key if type(key) is tuple else (key,)
    return (*[operator.index(p) if isinstance(p, HiddenScalar) else p for p in parts], slice(None))


def is_mask(key: Any) -> bool:
    return isinstance(key, HiddenArray) and key.dtype.kind == "b"


def flat_with_mask(a: Any, mask: Any) -> tuple[Array, Array]:
    """An array and a mask of its shape, each with one visible axis."""
    if a.shape != mask.shape:
        raise IndexError("the mask has another shape")
    return flat(a), flat(mask)


def gather(values: Array, positions: Array) -> Any:
    """`values[positions]`, where each item has positions of its own."""
    if positions.dtype.kind not in "iu":
        raise IndexError("positions are integers")
    if positions.shape[-1] == 1:
        return stand_in(values[positions[..., 0]])
    if (following := CURRENT.get().following) is not None:  # the others' may be anything
        positions = np.where(following, positions, 0)
    picked = np.moveaxis(values, -1, 1)[positions, np.arange(values.shape[-1])]
    return stand_in(np.moveaxis(picked, positions.ndim - 1, -1))


@rule(operator.getitem)
def getitem(a: HiddenArray, key: Any) -> Any:
    if type(key) is tuple and len(key) == 1:
        (key,) = key
    if type(key) is Selection and key.kept is not None and key.dtype.kind == "i" and a.ndim == 1:
        return Selection(gather(a.batch, unmasked(key)).batch, key.kept)
    if is_mask(key):
        values, kept = flat_with_mask(a, key)
        if np.count_nonzero(kept) == kept.size:
            return HiddenArray(values)
        return Selection(values, kept)
    if isinstance(key, StandIn) and (key.ndim or a.ndim == 1):
        return gather(a.batch, batch_of(key))
    part = a.batch[constant_key(key)]
    return view(a, part) if np.may_share_memory(part, a.batch) else stand_in(part)


@rule(operator.setitem)
def setitem(a: HiddenArray, key: Any, value: Any) -> None:
    if is_mask(key):
        old, kept = flat_with_mask(a, key)
        if np.ndim(value) == 0 or shared_mask((Selection(old, kept), value)) is not None:
            new = np.where(kept, np.asarray(unmasked(value), a.dtype), old)
            a.become(HiddenArray(new.reshape(*a.shape, -1)))
            return
    old, new = batches_of([a, value])
    changed = old.copy()
    changed[constant_key(key)] = new
    a.become(HiddenArray(changed))


RULES |= {
    np.flatnonzero: lambda a: getitem(HiddenArray(np.arange(a.size)[:, None]), a.ravel() != 0),
    np.nonzero: lambda a: (np.flatnonzero(a),) if a.ndim == 1 else refuse("np.nonzero of a matrix"),
    np.take: lambda a, indices: gather(flat(a), batch_of(indices)),
    np.ndarray.fill: lambda a, value: setitem(a, ..., stand_in(batch_of(value)).reshape(())),
}
