"""Rules for reading and writing parts of an array."""

import operator
from typing import Any

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.vectorize.call import Call
from treelib_fp.vectorize.rules import rule
from treelib_fp.vectorize.standins import (
    HiddenArray,
    HiddenScalar,
    Selection,
    StandIn,
    batch_of,
    shared_mask,
    stand_in,
    unmasked,
    view,
    widened,
)


def constant_key(key: Any) -> tuple[Any, ...]:
    """An index that is the same for all items, extended to leave the hidden axis alone.

    A stand-in within it turns itself into an int by splitting the batch, or refuses.
    """
    parts = key if type(key) is tuple else (key,)
    return (*[operator.index(p) if isinstance(p, HiddenScalar) else p for p in parts], slice(None))


def is_mask(key: Any) -> bool:
    return isinstance(key, HiddenArray) and key.dtype.kind == "b"


def flat_with_mask(call: Call, a: Any, mask: Any) -> tuple[Array, Array]:
    """An array and a mask of its shape, each with one visible axis."""
    values, kept = batch_of(a, call), batch_of(mask, call)
    if values.shape[:-1] != kept.shape[:-1]:
        raise IndexError("the mask has another shape")
    return values.reshape(-1, values.shape[-1]), kept.reshape(-1, kept.shape[-1])


def gather(call: Call, values: Array, positions: Array) -> Any:
    """`values[positions]`, where each item has positions of its own."""
    if positions.dtype.kind not in "iu":
        raise IndexError("positions are integers")
    if positions.shape[-1] == 1:
        return stand_in(values[positions[..., 0]], call)
    if call.following is not None:  # those of deferred items may be anything
        positions = np.where(call.following, positions, 0)
    picked = np.moveaxis(values, -1, 1)[positions, np.arange(values.shape[-1])]
    return stand_in(np.moveaxis(picked, positions.ndim - 1, -1), call)


@rule(operator.getitem)
def getitem(call: Call, a: HiddenArray, key: Any) -> Any:
    if type(key) is tuple and len(key) == 1:
        (key,) = key
    if type(key) is Selection and key.kept is not None and key.dtype.kind == "i" and a.ndim == 1:
        return Selection(gather(call, a.batch, unmasked(key, call)).batch, key.kept, call)
    if is_mask(key):
        values, kept = flat_with_mask(call, a, key)
        if np.count_nonzero(kept) == kept.size:
            return HiddenArray(values, call)
        return Selection(values, kept, call)
    if isinstance(key, StandIn) and (key.ndim or a.ndim == 1):
        return gather(call, a.batch, batch_of(key, call))
    part = a.batch[constant_key(key)]
    return view(a, part) if np.may_share_memory(part, a.batch) else stand_in(part, call)


@rule(np.flatnonzero)
def flatnonzero(call: Call, a: Any) -> Any:
    return getitem(call, HiddenArray(np.arange(a.size)[:, None], call), a.ravel() != 0)


@rule(np.nonzero)
def nonzero(call: Call, a: Any) -> tuple[Any]:
    if a.ndim != 1:
        raise ValueError("only vectors")
    return (flatnonzero(call, a),)


@rule(np.take)
def take(call: Call, a: Any, indices: Any) -> Any:
    values = batch_of(a, call)
    return gather(call, values.reshape(-1, values.shape[-1]), batch_of(indices, call))


@rule(operator.setitem)
def setitem(call: Call, a: HiddenArray, key: Any, value: Any) -> None:
    if is_mask(key):
        old, kept = flat_with_mask(call, a, key)
        if np.ndim(value) == 0 or shared_mask((Selection(old, kept, call), value)) is not None:
            new = np.where(kept, np.asarray(unmasked(value, call), a.dtype), old)
        else:
            new = scattered(call, old, kept, batch_of(value, call))
        a.become(HiddenArray(new.reshape(*a.shape, -1), call))
        return
    old, new = widened([a.batch, batch_of(value, call)])
    changed = old.copy()
    changed[constant_key(key)] = new
    a.become(HiddenArray(changed, call))


def scattered(call: Call, old: Array, kept: Array, values: Array) -> Array:
    """`old`, with each item's `values` in the places that its mask keeps."""
    if call.same(kept.sum(axis=0)) != len(values) or values.ndim != 2:
        raise ValueError("the values do not fit the mask")
    if len(values) == len(old):
        return np.where(kept, values.astype(old.dtype, copy=False), old)
    ranks = np.clip(np.cumsum(kept, axis=0) - 1, 0, len(values) - 1)
    return np.where(kept, np.take_along_axis(values, ranks, axis=0).astype(old.dtype), old)


@rule(np.ndarray.fill)
def fill(call: Call, a: HiddenArray, value: Any) -> None:
    if np.ndim(value):
        raise ValueError("one value fills an array")
    setitem(call, a, ..., value)
