"""Splits that group a category's levels, by the levels' codes."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise, starmap
from operator import attrgetter
from typing import Any

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Index2, Ints, bounds_of
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.splits import Multiway, Subset
from treelib_fp.tree.stacks import objects
from treelib_fp.tree.values import Name

OTHER = -1
"""As a code, any level that is not listed. As its child, none."""

_PAIR = 8  # bytes


def grouped(
    kind: type, feature: Name, levels: Iterable[Any], sides: Sequence[int], open_ended: bool = False
) -> Subset | Multiway:
    """The split that sends some levels to these children.

    >>> grouped(Subset, "sky", ["clear", "snow"], [1, 0])
    Subset(feature='sky', values=('snow',), others=('clear',))
    """
    if kind is Multiway:
        return Multiway(feature, tuple(levels))
    parted: tuple[list[Any], ...] = [], []
    for level, side in zip(levels, sides, strict=True):
        parted[side].append(level)
    return Subset(feature, parted[0], None if open_ended else parted[1])


@frozen(eq=False, weakref_slot=False)
class Grouping:
    """A `Subset` or `Multiway` that is not made yet, since its levels may be thousands.

    `pairs` has 32-bit integers: each level's code, in ascending order and then `OTHER`, with its
    child.
    """

    kind: type
    feature: Feature
    pairs: bytes

    def split(self) -> Subset | Multiway:
        *listed, _, rest = memoryview(self.pairs).cast("i")
        levels = map(self.feature.levels.__getitem__, listed[::2])
        return grouped(self.kind, self.feature.name, levels, listed[1::2], rest != OTHER)


def groupings(
    kind: type, features: Sequence[Feature], which: Ints, pairs: Index2, bounds: Ints
) -> Array:
    """One of `features[which[i]]` for each run of some pairs. Equal ones are one object."""
    runs = map(pairs.tobytes().__getitem__, starmap(slice, pairwise((bounds * _PAIR).tolist())))
    make = cache(lambda at, run: Grouping(kind, features[at], run))
    return objects(map(make, which.tolist(), runs), len(which))


def pairs_of(some: Array) -> tuple[Index2, Ints]:
    """The pairs of some groupings end to end, and the bounds of each one's."""
    runs = list(map(attrgetter("pairs"), some.tolist()))
    sizes = np.fromiter(map(len, runs), np.int64, len(runs)) // _PAIR
    return np.frombuffer(b"".join(runs), np.int32).reshape(-1, 2), bounds_of(sizes)
