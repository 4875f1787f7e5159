"""Objects that look like one item's array or number, and carry a whole batch.

A stand-in's `batch` has the item's shape and then the hidden axis, of length 1 where all items
are alike. As that axis is last, NumPy's broadcasting lines up the visible ones unaided.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.vectorize.rules import CURRENT, Rule, run, spelling

if TYPE_CHECKING:
    from treelib_fp.vectorize.call import Call

LARGEST_INT = 2.0**53  # up to here, NumPy's ints and floats are as exact as Python's ints


class StandIn:
    """What arrays and numbers share. The module `operators` adds operators and methods."""

    __slots__ = ("batch", "call")
    batch: Array
    call: Call

    def __init__(self, batch: Array, call: Call) -> None:
        self.batch = batch
        self.call = call

    @property
    def shape(self) -> tuple[int, ...]:
        return self.batch.shape[:-1]

    @property
    def ndim(self) -> int:
        return self.batch.ndim - 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.batch.dtype

    @property
    def T(self) -> Any:
        return run(self.call, np.transpose, (self,), {})

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.signature:
            function = ufunc if method == "__call__" else getattr(ufunc, method)
            return run(self.call, function, inputs, options)
        if options or ufunc.nout != 1:
            return run(self.call, np.ufunc, (ufunc, *inputs), options)
        return elementwise(self.call, ufunc, inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return run(self.call, function, args, options)

    def __bool__(self) -> bool:
        if self.batch.ndim > 1:
            self.call.refuse("the truth of an array")
        return self.call.truth(self.batch.astype(bool, copy=False))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        self.call.refuse("np.asarray")

    def __float__(self) -> NoReturn:
        self.call.refuse("float")

    def __hash__(self) -> NoReturn:
        self.call.refuse("hashing")

    def __repr__(self) -> str:
        if CURRENT.get(None) is self.call:
            self.call.refuse("printing")
        return f"<a stand-in for {self.call.size} values of shape {self.shape}>"

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        self.call.refuse("the copy or pickle module")


class HiddenScalar(StandIn):
    """Stands in for a NumPy scalar."""

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # so that `isinstance` answers as it would for one item
        return self.batch.dtype.type

    def __index__(self) -> int:
        if self.batch.dtype.kind not in "iu":
            self.__float__()
        return self.call.same(self.batch, "an index or a count that differs from item to item")

    def __int__(self) -> int:
        return operator.index(self.whole_number(np.trunc))

    def __round__(self, digits: int | None = None) -> Any:
        if digits is None:
            return self.whole_number(np.rint)
        if type(self) is HiddenNumber:  # Python rounds the decimal, and NumPy a product
            self.call.refuse("round")
        return np.round(self, digits)  # type: ignore[call-overload]

    def whole_number(self, rounding: np.ufunc) -> Any:
        """This, rounded to one of Python's ints."""
        if not self.call.truth(np.abs(self.batch) < LARGEST_INT):
            self.call.refuse("an int of that size")
        rounded = rounding(self.batch) if self.batch.dtype.kind == "f" else self.batch
        return HiddenNumber(rounded.astype(np.int64), self.call)


class HiddenNumber(HiddenScalar):
    """Stands in for a Python int or float. The module `arithmetic` gives it Python's operators.

    `max(x, 0.0)` is NumPy's number for some items and Python's for others: those in `among`.
    """

    __slots__ = ("among",)

    def __init__(self, batch: Array, call: Call, among: Array | None = None) -> None:
        self.batch = batch
        self.call = call
        self.among = among

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        if self.among is not None and not self.call.truth(self.among):
            return np.float64
        return float if self.batch.dtype.kind == "f" else int

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(int(self)) if self.batch.dtype.kind == "i" else super().__hash__()


class HiddenArray(StandIn):
    """Stands in for an array of one or more dimensions."""

    __slots__ = ("is_writable", "total")

    def __init__(
        self, batch: Array, call: Call, is_writable: bool = True, total: Array | None = None
    ) -> None:
        self.batch = batch
        self.call = call
        self.is_writable = is_writable
        self.total = total  # each item's sum, where that is known; only of read-only arrays

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def __len__(self) -> int:
        return len(self.batch)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self.batch)))

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))

    def __getitem__(self, key: Any) -> Any:
        batch = self.batch
        if type(key) is int and -len(batch) <= key < len(batch):
            return (
                HiddenScalar(batch[key], self.call) if batch.ndim == 2 else view(self, batch[key])
            )
        return run(self.call, operator.getitem, (self, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        run(self.call, operator.setitem, (self, key, value), {})

    def become(self, result: HiddenArray) -> HiddenArray:
        """Change in place: every alias sees the new values, and the old buffer stays as it was."""
        if not self.is_writable:
            self.call.refuse("writing to an array that has views")
        if result.shape != self.shape:
            self.call.refuse("writing values of another shape")
        self.batch = result.batch.astype(self.dtype, casting="same_kind", copy=False)
        return self


class Selection(HiddenArray):
    """Stands in for `values[mask]`, whose length differs from item to item.

    It keeps all the values beside the mask, which is enough for arithmetic and sums. Anything
    else reads `batch`, and that splits the items by their length.
    """

    __slots__ = ("kept", "whole")

    def __init__(self, whole: Array, kept: Array, call: Call) -> None:
        self.whole = whole
        self.kept: Array | None = kept
        self.call, self.is_writable, self.total = call, True, None

    @property
    def batch(self) -> Array:
        if self.kept is not None:
            length = self.call.same(self.kept.sum(axis=0))
            kept_first = np.argsort(~self.kept, axis=0, kind="stable")
            self.batch = np.take_along_axis(self.whole, kept_first[:length], axis=0)
        return self.whole

    @batch.setter
    def batch(self, batch: Array) -> None:
        self.whole, self.kept = batch, None

    @property
    def ndim(self) -> int:
        return 1

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.whole.dtype

    def become(self, result: HiddenArray) -> HiddenArray:
        if self.is_writable and shared_mask((self, result)) is not None:
            whole = unmasked(result, self.call)
            self.whole = whole.astype(self.dtype, casting="same_kind", copy=False)
            return self
        return super().become(result)


NUMBERS = frozenset({bool, int, float, np.bool_, np.int64, np.float64})
SCALARS = frozenset({HiddenScalar, HiddenNumber})
ORDINARY = SCALARS | {HiddenArray}


def stand_in(batch: Array, call: Call) -> Any:
    """The stand-in for a new value."""
    return HiddenScalar(batch, call) if batch.ndim == 1 else HiddenArray(batch, call)


def view(base: Any, batch: Array) -> Any:
    """The stand-in for a view of `base`. Neither would see the other change, so neither may."""
    if batch.ndim == 1:
        return HiddenScalar(batch, base.call)
    viewing = HiddenArray(batch, base.call)
    if isinstance(base, HiddenArray):
        viewing.is_writable = base.is_writable = False
    return viewing


def batch_of(value: Any, call: Call) -> Array:
    """A stand-in, a constant, or nested lists of both, as an array with the hidden axis."""
    if isinstance(value, StandIn):
        return value.batch
    if isinstance(value, list | tuple):
        value = list(value)
        if not NUMBERS.issuperset(map(type, value)):
            return np.array(widened([batch_of(part, call) for part in value]))
    elif type(value) not in (np.ndarray, range) and not np.isscalar(value):
        call.refuse(f"arithmetic with a {type(value).__name__}")
    constant = np.array(value)
    if constant.dtype.kind not in "biuf":
        call.refuse(f"arithmetic with values of type {constant.dtype}")
    return constant[..., None]


def operand(value: Any, call: Call) -> Any:
    """Like `batch_of`, but a number stays a number: it is quicker, and promotes as it should."""
    return value if type(value) in NUMBERS else batch_of(value, call)


def widened(batches: list[Array]) -> list[Array]:
    """The batches with hidden axes of one length."""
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
        elif type(value) not in NUMBERS and not isinstance(value, HiddenScalar):
            return None
    return mask


def unmasked(value: Any, call: Call) -> Any:
    """Like `operand`, but a selection gives all the values that it was selected from."""
    return value.whole if type(value) is Selection else operand(value, call)


def elementwise(call: Call, function: Rule, inputs: tuple[Any, ...]) -> Any:
    """Apply a function that treats every element alike and broadcasts its inputs."""
    try:
        operands = []
        for x in inputs:
            if type(x) is Selection and (mask := shared_mask(inputs)) is not None:
                return Selection(function(*[unmasked(x, call) for x in inputs]), mask, call)
            operands.append(x.batch if type(x) in ORDINARY else operand(x, call))
        batch = function(*operands)
    except Exception:
        call.refuse(f"{spelling(function)} with these arguments")
    return HiddenScalar(batch, call) if batch.ndim == 1 else HiddenArray(batch, call)
