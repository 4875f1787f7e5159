"""Splits that group a category's levels, as arrays.

The *sides* of such a split are a row of bytes: for each of the feature's levels, 1 more than its
child, or 0 if the split does not name it. The last byte is for any other level.
"""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from attrs import frozen

from treelib_fp.tree.layout import Feature
from treelib_fp.tree.splits import Multiway, Subset
from treelib_fp.tree.values import Name

MOST_LEVELS = 255
"""The splits of a category with more levels than this are kept as objects."""


def grouped(
    kind: type, feature: Name, levels: Iterable[Any], sides: Sequence[int], rest: int = 0
) -> Subset | Multiway:
    """The split that gives some levels these sides, and any other level the side `rest`.

    >>> grouped(Subset, "sky", ["clear", "rain", "snow"], [2, 0, 1])
    Subset(feature='sky', values=('snow',), others=('clear',))
    """
    if kind is Multiway:
        return Multiway(feature, tuple(compress(levels, sides)))
    parted: tuple[list[Any], ...] = [], [], []
    for level, side in zip(levels, sides, strict=False):
        parted[side].append(level)
    return Subset(feature, parted[1], None if rest else parted[2])


@frozen(cache_hash=True)
class Grouping:
    """What many splits of one category share: their `kind`, which is `Subset` or `Multiway`."""

    kind: type
    feature: Feature

    def split(self, sides: bytes) -> Subset | Multiway:
        """The split that has these sides."""
        return grouped(self.kind, self.feature.name, self.feature.levels, sides, sides[-1])
