"""Array types, and the few idioms for ragged arrays.

The aliases tell mypy the dtype and tell `kernels.kernel` the whole numba type. Ragged data is one
flat array and its `bounds`: group `i` is `flat[bounds[i]:bounds[i + 1]]`.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray


class Form(NamedTuple):
    """An array as numba types it. Layout "C" is contiguous, and "A" takes any strides."""

    dtype: str
    ndim: int = 1
    layout: str = "C"
    readonly: bool = True


Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = Annotated[NDArray[np.bool_], Form("bool_")]
Bools2: TypeAlias = Annotated[NDArray[np.bool_], Form("bool_", 2)]
Floats: TypeAlias = Annotated[NDArray[np.float64], Form("float64")]
Floats2: TypeAlias = Annotated[NDArray[np.float64], Form("float64", 2)]
Ints: TypeAlias = Annotated[NDArray[np.int64], Form("int64")]
Ints2: TypeAlias = Annotated[NDArray[np.int64], Form("int64", 2)]
Floats3: TypeAlias = Annotated[NDArray[np.float64], Form("float64", 3)]
Ints3: TypeAlias = Annotated[NDArray[np.int64], Form("int64", 3)]
Index: TypeAlias = Annotated[NDArray[np.int32], Form("int32")]
Index2: TypeAlias = Annotated[NDArray[np.int32], Form("int32", 2)]
Codes2: TypeAlias = Annotated[NDArray[np.uint8], Form("uint8", 2)]

Strided: TypeAlias = Annotated[NDArray[np.float64], Form("float64", 1, "A")]
Strided2: TypeAlias = Annotated[NDArray[np.float64], Form("float64", 2, "A")]
StridedIndex: TypeAlias = Annotated[NDArray[np.int32], Form("int32", 1, "A")]

StridedInts: TypeAlias = Annotated[NDArray[np.int64], Form("int64", 1, "A")]
StridedInts3: TypeAlias = Annotated[NDArray[np.int64], Form("int64", 3, "A")]
OutStrided2: TypeAlias = Annotated[NDArray[np.float64], Form("float64", 2, "A", False)]
OutStridedInts3: TypeAlias = Annotated[NDArray[np.int64], Form("int64", 3, "A", False)]
OutBools: TypeAlias = Annotated[NDArray[np.bool_], Form("bool_", readonly=False)]
OutBools2: TypeAlias = Annotated[NDArray[np.bool_], Form("bool_", 2, readonly=False)]
OutFloats: TypeAlias = Annotated[NDArray[np.float64], Form("float64", readonly=False)]
OutFloats2: TypeAlias = Annotated[NDArray[np.float64], Form("float64", 2, readonly=False)]
OutFloats3: TypeAlias = Annotated[NDArray[np.float64], Form("float64", 3, readonly=False)]
OutInts: TypeAlias = Annotated[NDArray[np.int64], Form("int64", readonly=False)]
OutInts2: TypeAlias = Annotated[NDArray[np.int64], Form("int64", 2, readonly=False)]
OutInts3: TypeAlias = Annotated[NDArray[np.int64], Form("int64", 3, readonly=False)]
OutIndex: TypeAlias = Annotated[NDArray[np.int32], Form("int32", readonly=False)]
OutIndex2: TypeAlias = Annotated[NDArray[np.int32], Form("int32", 2, readonly=False)]
OutCodes: TypeAlias = Annotated[NDArray[np.uint8], Form("uint8", readonly=False)]
OutCodes2: TypeAlias = Annotated[NDArray[np.uint8], Form("uint8", 2, readonly=False)]

A = TypeVar("A", bound=Array)


def read_only(array: A) -> A:
    """A view that cannot be written to."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.setflags(write=False)
    return view


def bounds_of(sizes: Array) -> Ints:
    """Where each group starts, and where the last one ends.

    >>> bounds_of(np.array([2, 0, 3]))
    array([0, 2, 2, 5])
    """
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=bounds[1:])
    return bounds


def sizes_of(bounds: Ints) -> Ints:
    """The size of each group."""
    return bounds[1:] - bounds[:-1]


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """Several ranges, end to end.

    >>> ranges(np.array([10, 20]), np.array([2, 3]))
    array([10, 11, 20, 21, 22])
    """
    bounds = bounds_of(sizes)
    members: Ints = np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(sizes)
    return members


def in_windows(sizes: Array, room: float) -> list[slice]:
    """Items in runs whose sizes add up to about `room`.

    >>> in_windows(np.array([2, 2, 9, 1]), 4)
    [slice(0, 2, None), slice(2, 4, None)]
    """
    windows = np.ceil(sizes.cumsum() / room)
    edges = [
        0,
        *(np.flatnonzero(windows[1:] > np.maximum(windows[:-1], 1)) + 1).tolist(),
        len(sizes),
    ]
    return [slice(*ends) for ends in pairwise(edges)] if len(sizes) else []


def groups(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct key, with the positions that hold it."""
    order = keys.argsort(kind="stable")
    ordered = keys[order]
    edges = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(keys)]
    return ((ordered.item(a), order[a:b]) for a, b in pairwise(edges) if a < b)


def distinct(cells: Strided) -> Floats:
    """The distinct cells in order, without the missing."""
    cells = np.sort(cells)
    cells = cells[: cells.searchsorted(np.nan)]
    return np.concatenate([cells[:1], cells[1:][cells[1:] > cells[:-1]]]) + 0.0


def constant(value: Any, size: int, dtype: type = np.float64) -> Array:
    """`size` copies of a value, in the memory of one."""
    return _endless(value, dtype)[:size]


@lru_cache(16, typed=True)
def _endless(value: Any, dtype: type) -> Array:
    return np.broadcast_to(np.array(value, dtype), 2**40)


def is_unit(weights: Array) -> bool:
    """Whether these are the `constant` 1, as they are where no weights were given."""
    return weights.strides == (0,) and (not len(weights) or weights.item(0) == 1)


def take(array: Array, index: Array) -> Array:
    """`array[index]` along the first axis, where a `constant` stays one."""
    if array.strides == (0,) and len(array):
        return constant(array[0], len(index), array.dtype.type)
    return array[index]
