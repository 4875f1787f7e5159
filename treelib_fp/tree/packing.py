"""A flat tree at rest, in a third of the memory. A forest keeps its trees so."""

from typing import Any

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, constant
from treelib_fp.tree.flat import STACKS, FlatTree
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.stacks import Stack, mapped

_NONE = np.array([None]).tobytes()


@frozen(eq=False)
class Packed:
    """The stacks of a `FlatTree`, from which `flat` makes it again to the last bit.

    Whole numbers take the fewest bytes that hold them, and equal arrays are kept once.
    """

    features: tuple[Feature, ...]
    stacks: dict[str, Stack]

    @classmethod
    def of(cls, flat: FlatTree) -> "Packed":
        kept: dict[bytes, bytes] = {}

        def pack(array: Array) -> Any:
            if array.dtype.hasobject:
                some = array[:1] if array.strides == (0,) else array
                blank = some.tobytes() == _NONE * some.size  # objects lie in it as addresses
                return _Narrowed(None if blank else array.copy(), "O", "O", array.shape)
            narrow, filled = _narrowed(array), None
            if narrow.ndim == 2 and narrow is array:  # most nodes have few classes or levels
                mask = narrow.view(f"u{narrow.itemsize}") != 0
                narrow, filled = narrow.compress(mask.ravel()), np.packbits(mask)
            data = kept.setdefault(data := narrow.tobytes(), data)
            return _Narrowed(data, narrow.dtype, array.dtype, array.shape, filled)

        return cls(flat.features, {name: mapped(pack, getattr(flat, name)) for name in STACKS})

    def flat(self) -> FlatTree:
        """The tree as new arrays."""
        widened: Any = _Narrowed.widened
        stacks = {name: mapped(widened, stack) for name, stack in self.stacks.items()}
        return FlatTree(features=self.features, **stacks)


@frozen(eq=False, weakref_slot=False)
class _Narrowed:
    """An array's numbers as bytes, or its objects, or `None` if that is what they all are.

    If there are `filled` bits, the data has only those cells, and the others are 0.
    """

    data: bytes | Array | None
    narrow: Any
    wide: Any
    shape: tuple[int, ...]
    filled: Array | None = None

    def widened(self) -> Array:
        if not isinstance(self.data, bytes):
            return constant(None, self.shape[0], object) if self.data is None else self.data
        numbers = np.frombuffer(self.data, self.narrow).astype(self.wide)
        if self.filled is None:
            return numbers.reshape(self.shape)
        array = np.zeros(self.shape, self.wide)
        array.ravel()[np.unpackbits(self.filled, count=array.size).view(bool)] = numbers
        return array


def _narrowed(array: Array) -> Array:
    """The array as the smallest integers that give it back, or else as it is."""
    if array.dtype.kind not in "fi" or not array.size or not float(array.flat[0]).is_integer():
        return array
    low, high = array.min(), array.max()
    if not -(2**31) <= low <= high < 2**31:
        return array
    narrow = array.astype(np.min_scalar_type(int(high if low >= 0 else min(low, -high - 1))))
    return narrow if narrow.astype(array.dtype).tobytes() == array.tobytes() else array
