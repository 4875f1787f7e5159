"""Rules for reading and writing parts of an array."""

import operator
from typing import Any

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.vectorize.reductions import along
from treelib_fp.vectorize.rules import CURRENT, RULES, refuse, rule
from treelib_fp.vectorize.standins import (
    HiddenArray,
    HiddenScalar,
    Selection,
    StandIn,
    batch_of,
    batches_of,
    shared_mask,
    stand_in,
    unmasked,
    view,
)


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
    values, kept = batch_of(a), batch_of(mask)
    if values.shape[:-1] != kept.shape[:-1]:
        raise IndexError("the mask has another shape")
    return along(values, None)[0], along(kept, None)[0]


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
    np.take: lambda a, indices: gather(along(batch_of(a), None)[0], batch_of(indices)),
    np.ndarray.fill: lambda a, value: setitem(a, ..., stand_in(batch_of(value)).reshape(())),
}
