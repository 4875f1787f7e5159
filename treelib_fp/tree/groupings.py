"""Splits that group a category's levels, as bytes: the levels may be thousands.

A *grouping* is pairs of 32-bit integers: each level's code, in ascending order, with its child. The
last pair has the split's kind in place of a code, and the child of any other level or `NO_CHILD`.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from treelib_fp.arrays import Array, Index2, Ints, bounds_of, ranges
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.splits import Multiway, Subset
from treelib_fp.tree.stacks import objects
from treelib_fp.tree.values import Name

KINDS = {Subset: -1, Multiway: -2}
NO_CHILD = -1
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


def ungrouped(grouping: bytes, feature: Feature) -> Subset | Multiway:
    """The split that a grouping stands for."""
    *listed, code, rest = memoryview(grouping).cast("i")
    kind = Subset if code == KINDS[Subset] else Multiway
    levels = map(feature.levels.__getitem__, listed[::2])
    return grouped(kind, feature.name, levels, listed[1::2], rest != NO_CHILD)


def grouping_of(split: Multiway, feature: Feature) -> bytes:
    """The inverse of `ungrouped`, for a split that names some of the feature's levels in order."""
    pairs = [(feature.codes[level], child) for child, level in enumerate(split.values)]
    return np.array([*pairs, (KINDS[Multiway], NO_CHILD)], np.int32).tobytes()


def groupings(
    codes: Array, children: Array, sizes: Ints, kinds: Any, rest: Any = NO_CHILD
) -> Array:
    """One for each run of so many levels, of one of the `KINDS`. Equal ones are one object."""
    bounds = bounds_of(sizes + 1)
    pairs, listed = np.empty((bounds[-1], 2), np.int32), ranges(bounds[:-1], sizes)
    pairs[bounds[1:] - 1, 0], pairs[bounds[1:] - 1, 1] = kinds, rest
    pairs[listed, 0], pairs[listed, 1] = codes, children
    slices = starmap(slice, pairwise((bounds * _PAIR).tolist()))
    runs = list(map(pairs.tobytes().__getitem__, slices))
    seen: dict[bytes, bytes] = {}
    return objects(map(seen.setdefault, runs, runs), len(runs))


def pairs_of(some: Array) -> tuple[Index2, Ints]:
    """The pairs of some groupings end to end, and the bounds of each one's."""
    runs = some.tolist()
    sizes = np.fromiter(map(len, runs), np.int64, len(runs)) // _PAIR
    return np.frombuffer(b"".join(runs), np.int32).reshape(-1, 2), bounds_of(sizes)
