"""A flat tree at rest, in a third of the memory. A forest keeps its trees so."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, constant
from treelib_fp.tree.branching import FlatSurrogates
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
    surrogates: FlatSurrogates | None

    @classmethod
    def of(cls, flat: FlatTree) -> "Packed":
        return cls.each(flat, [slice(0, len(flat))])[0]

    @classmethod
    def each(cls, flat: FlatTree, trees: Sequence[slice]) -> list["Packed"]:
        """The trees that were joined into one, which have these nodes."""
        kept: dict[bytes, bytes] = {}

        def pack(array: Array) -> Any:
            if array.dtype.hasobject:
                return [Narrowed.of_objects(array[nodes]) for nodes in trees]
            narrow = narrowed(array)
            is_sparse = narrow.ndim == 2 and narrow is array  # most nodes have few classes
            return [Narrowed.of(narrow[nodes], array.dtype, is_sparse, kept) for nodes in trees]

        stacks = {name: mapped(pack, getattr(flat, name)) for name in STACKS}
        return [
            cls(
                flat.features,
                {name: mapped(itemgetter(at), stack) for name, stack in stacks.items()},
                flat.surrogates and flat.surrogates.take(np.r_[nodes]),
            )
            for at, nodes in enumerate(trees)
        ]

    def flat(self) -> FlatTree:
        """The tree as new arrays."""
        widened: Any = Narrowed.widened
        stacks = {name: mapped(widened, stack) for name, stack in self.stacks.items()}
        return FlatTree(features=self.features, surrogates=self.surrogates, **stacks)


@frozen(eq=False, weakref_slot=False)
class Narrowed:
    """An array's numbers as bytes, or its objects, or `None` if that is what they all are.

    If there are `filled` bits, the data has only those cells, and the others are 0.
    """

    data: bytes | Array | None
    narrow: Any
    wide: Any
    shape: tuple[int, ...]
    filled: Array | None = None

    @classmethod
    def of(cls, narrow: Array, wide: Any, is_sparse: bool, kept: dict[bytes, bytes]) -> "Narrowed":
        """Some numbers, whose bytes are shared with any equal ones that are `kept`."""
        mask = narrow.view(f"u{narrow.itemsize}") != 0 if is_sparse else None
        data = (narrow if mask is None else narrow.compress(mask.ravel())).tobytes()
        filled = None if mask is None else np.packbits(mask)
        return cls(kept.setdefault(data, data), narrow.dtype, wide, narrow.shape, filled)

    @classmethod
    def of_objects(cls, array: Array) -> "Narrowed":
        some = array[:1] if array.strides == (0,) else array
        blank = some.tobytes() == _NONE * some.size  # objects lie in it as addresses
        return cls(None if blank else array.copy(), "O", "O", array.shape)

    def widened(self) -> Array:
        if not isinstance(self.data, bytes):
            return constant(None, self.shape[0], object) if self.data is None else self.data
        numbers = np.frombuffer(self.data, self.narrow).astype(self.wide)
        if self.filled is None:
            return numbers.reshape(self.shape)
        array = np.zeros(self.shape, self.wide)
        array.ravel()[np.unpackbits(self.filled, count=array.size).view(bool)] = numbers
        return array


def narrowed(array: Array) -> Array:
    """The array as the smallest integers that give it back, or else as it is."""
    if array.dtype.kind not in "fi" or not array.size or not float(array.flat[0]).is_integer():
        return array
    low, high = array.min(), array.max()
    if not -(2**31) <= low <= high < 2**31:
        return array
    narrow = array.astype(np.min_scalar_type(int(high if low >= 0 else min(low, -high - 1))))
    is_exact = (narrow == array).all() and (np.signbit(array) == (narrow < 0)).all()  # as for -0.0
    return narrow if is_exact else array
