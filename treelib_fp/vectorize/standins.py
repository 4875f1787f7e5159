"""Objects that look like one item's array or number, and carry a whole batch.

A stand-in's `batch` has the item's shape and then the hidden axis, of length 1 where all items
are alike. As that axis is last, NumPy's broadcasting lines up the visible ones unaided. A
stand-in's `__class__` is that of the real thing, so that `isinstance` answers as for one item.
"""

import math
import operator
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.vectorize.advice import FLOAT, INDEX
from treelib_fp.vectorize.quick import apply
from treelib_fp.vectorize.rules import CURRENT, Rule, refuse, run, spelling, truth

LARGEST_INT = 2.0**53  # up to here, NumPy's ints and floats are as exact as Python's ints
_FLOAT = np.dtype(float)  # which the only objects in a batch, a formula's symbols, stand for


class StandIn:
    """What arrays and numbers share. The module `operators` adds operators and methods."""

    __slots__ = ("batch",)

    def __init__(self, batch: Array) -> None:
        self.batch = batch

    shape = property(lambda self: self.batch.shape[:-1])
    ndim = property(lambda self: self.batch.ndim - 1)
    size = property(lambda self: math.prod(self.shape))
    dtype = property(lambda self: _FLOAT if self.batch.dtype.hasobject else self.batch.dtype)
    T = property(np.transpose)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.signature:
            return run(
                ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **options
            )
        if options or ufunc.nout != 1:
            return run(np.ufunc, ufunc, *inputs, **options)
        return elementwise(ufunc, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return run(function, *args, **options)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """A real mask or positions, by splitting the batch until its items have the same."""
        if self.dtype.kind not in "bi":
            refuse("np.asarray")
        values = [common(row) for row in self.batch.reshape(-1, self.batch.shape[-1])]
        real = np.array(values, dtype or self.dtype).reshape(self.shape)
        real.flags.writeable = bool(copy)
        return real

    def __bool__(self) -> bool:
        if self.batch.ndim > 1:
            refuse("the truth of an array")
        return truth(self.batch.astype(bool, copy=False))

    def __float__(self) -> NoReturn:
        refuse(FLOAT)

    def __hash__(self) -> int:
        refuse("hashing")

    def __repr__(self) -> str:
        return refuse("printing") if CURRENT.get(None) else f"<a stand-in of shape {self.shape}>"

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        refuse("the copy or pickle module")


class HiddenScalar(StandIn):
    """Stands in for a NumPy scalar."""

    __slots__ = ()
    __class__ = property(lambda self: self.dtype.type)

    def __index__(self) -> int:
        return common(self.batch) if self.batch.dtype.kind in "iu" else self.__float__()

    def __int__(self) -> int:
        return operator.index(self.rounded(np.trunc))

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None and type(self) is HiddenNumber:
            refuse("round")  # Python rounds the decimal, and NumPy a product
        return self.rounded(np.rint) if digits is None else run(np.round, self, digits)

    def rounded(self, rounding: np.ufunc) -> "HiddenNumber":
        """This, rounded to one of Python's ints."""
        if not truth(np.abs(self.batch) < LARGEST_INT):
            refuse("an int of that size")
        return HiddenNumber(rounding(self.batch * 1.0).astype(np.int64))


class HiddenNumber(HiddenScalar):
    """Stands in for a Python int or float. The module `operators` gives it Python's operators.

    `max(x, 0.0)` is NumPy's number for some items, and Python's only for those in `among`.
    """

    __slots__ = ("among",)

    def __init__(self, batch: Array, among: Array | None = None) -> None:
        self.batch, self.among = batch, among

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        if self.among is not None and not truth(self.among):
            return np.float64
        return float if self.dtype.kind == "f" else int

    def __hash__(self) -> int:
        return hash(int(self)) if self.batch.dtype.kind == "i" else super().__hash__()


class Later(HiddenScalar):
    """A NumPy scalar that may never be read, and so is worked out, like its sums, on first use."""

    __slots__ = ("make",)

    def __init__(self, make: Rule) -> None:
        self.make = make

    def __getattr__(self, name: str) -> Any:
        if name == "batch":
            self.batch = self.make()
        return object.__getattribute__(self, name)

    def __add__(self, other: Any) -> Any:
        add = partial(elementwise, np.add, self, other)
        return Later(lambda: add().batch) if type(other) in SCALARS else add()


class HiddenArray(StandIn):
    """Stands in for an array. A read-only one may come with each item's `total`."""

    __slots__ = ("is_writable", "total")
    __class__ = np.ndarray  # type: ignore[assignment]

    def __init__(self, batch: Array, is_writable: bool = True, total: Array | None = None) -> None:
        self.batch, self.is_writable, self.total = batch, is_writable, total

    def __len__(self) -> int:
        return len(self.batch)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self.batch)))

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int and -len(batch := self.batch) <= key < len(batch):
            return HiddenScalar(batch[key]) if batch.ndim == 2 else view(self, batch[key])
        return run(operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        run(operator.setitem, self, key, value)

    def become(self, result: "HiddenArray") -> "HiddenArray":
        """Change in place: every alias sees the new values, and the old buffer stays as it was."""
        if not self.is_writable:
            refuse("writing to an array that has views")
        if type(self) is Selection and shared_mask((self, result)) is not None:
            self.whole: Array = unmasked(result).astype(self.dtype, casting="same_kind", copy=False)
        elif result.shape == self.shape:
            self.batch = result.batch.astype(self.dtype, casting="same_kind", copy=False)
        else:
            refuse("writing values of another shape")
        return self


class Selection(HiddenArray):
    """Stands in for `values[mask]`, whose length differs from item to item.

    It keeps all the values beside the mask, which is enough for arithmetic and sums. Anything
    else reads `batch`, and that splits the items by their length.
    """

    __slots__ = ("kept", "whole")
    ndim = property(lambda self: 1)
    dtype = property(lambda self: self.whole.dtype)

    def __init__(self, whole: Array, kept: Array) -> None:
        super().__init__(whole)
        self.kept: Array | None = kept

    @property
    def batch(self) -> Array:
        if self.kept is not None:
            length = common(self.kept.sum(axis=0))
            kept_first = np.argsort(~self.kept, axis=0, kind="stable")
            self.batch = np.take_along_axis(self.whole, kept_first[:length], axis=0)
        return self.whole

    @batch.setter
    def batch(self, batch: Array) -> None:
        self.whole, self.kept = batch, None


NUMBERS = frozenset({bool, int, float, np.bool_, np.int64, np.float64})
SCALARS = frozenset({HiddenScalar, HiddenNumber, Later})
ORDINARY = SCALARS | {HiddenArray}


def common(keys: Array) -> int:
    """The whole number that the items followed have in common, once the others are deferred."""
    if keys.dtype.kind == "b":
        return truth(keys)
    return CURRENT.get().same(keys, INDEX)


def stand_in(batch: Array) -> Any:
    """The stand-in for a new value."""
    return HiddenScalar(batch) if batch.ndim == 1 else HiddenArray(batch)


def view(base: Any, batch: Array) -> Any:
    """The stand-in for a view of `base`. Neither would see the other change, so neither may."""
    if batch.ndim == 1 or not isinstance(base, HiddenArray):
        return stand_in(batch)
    base.is_writable = False
    return HiddenArray(batch, False)


def batch_of(value: Any) -> Array:
    """A stand-in, a constant, or nested lists of both, as an array with the hidden axis."""
    if isinstance(value, StandIn):
        return value.batch
    if isinstance(value, list | tuple):
        value = list(value)
        if not NUMBERS.issuperset(map(type, value)):
            return np.array(batches_of(value))
    elif type(value) not in (np.ndarray, range) and not np.isscalar(value):
        refuse(f"arithmetic with a {value.__class__.__name__}")
    if (constant := np.array(value)).dtype.kind not in "biuf":
        refuse(f"arithmetic with values of type {constant.dtype}")
    return constant[..., None]


def batches_of(values: Any) -> list[Array]:
    """The batch of each value, with hidden axes of one length."""
    batches = list(map(batch_of, values))
    size = max(batch.shape[-1] for batch in batches)
    return [b if b.shape[-1] == size else b.repeat(size, axis=-1) for b in batches]


def shared_mask(values: tuple[Any, ...]) -> Array | None:
    """The one mask by which all the arrays among `values` were selected, if there is one."""
    mask = None
    for value in values:
        if type(value) is Selection and value.kept is not None:
            if not (mask is None or mask is value.kept or np.array_equal(mask, value.kept)):
                return None
            mask = value.kept
        elif type(value) not in NUMBERS and type(value) not in SCALARS:
            return None
    return mask


def unmasked(value: Any) -> Any:
    """Like `batch_of`, but a selection gives all its values, and a number stays a number."""
    if type(value) is Selection:
        return value.whole
    return value if type(value) in NUMBERS else batch_of(value)


def elementwise(function: Rule, *inputs: Any) -> Any:
    """Apply a function that treats every element alike and broadcasts its inputs."""
    try:
        operands = []
        for x in inputs:
            if type(x) is Selection and (mask := shared_mask(inputs)) is not None:
                return Selection(apply(function, *map(unmasked, inputs)), mask)
            operands.append(x if type(x) in NUMBERS else batch_of(x))
        return stand_in(apply(function, *operands))
    except Exception:
        refuse(f"{spelling(function)} with these arguments")
