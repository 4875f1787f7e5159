"""The splits and the fallbacks of many branches, as arrays."""

from collections.abc import Sequence
from functools import cache
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
)
from treelib_fp.tree.groupings import ungrouped
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.splits import Fallback, Shares, Split, Surrogate, Threshold
from treelib_fp.tree.stacks import (
    fill,
    objects,
    unstacked,
)


class FlatSplits(NamedTuple):
    """A split or none for each node.

    The usual ones need no object. Where `cuts[n]` is not NaN the split is a `Threshold` on feature
    `features[n]`: see `Feature.cut`. Otherwise it is `others[n]`: a grouping if it has a feature
    here, or else any split, or `None` for a leaf.
    """

    features: Ints
    cuts: Floats
    others: Array

    @classmethod
    def of(cls, splits: Sequence[Split | None], layout: Layout) -> "FlatSplits":
        """Any splits in this form."""
        size = len(splits)
        flat = cls(np.full(size, -1), np.full(size, np.nan), objects(splits, size))
        for node, split in enumerate(splits):
            if type(split) is Threshold:
                at = layout.positions[split.feature]
                if (cut := layout.features[at].cut(split.value)) == cut:
                    flat.features[node], flat.cuts[node], flat.others[node] = at, cut, None
        return flat

    def split(self, node: int, features: Sequence[Feature]) -> Any:
        """One of them as an object, or `None`."""
        if (at := self.features.item(node)) < 0:
            return self.others[node]
        if (cut := self.cuts.item(node)) == cut:
            return Threshold(features[at].name, features[at].threshold(cut))
        return ungrouped(self.others[node], features[at])

    @property
    def grouped(self) -> Bools:
        """Which of them are a grouping."""
        grouped: Bools = (self.features >= 0) & np.isnan(self.cuts)
        return grouped

    def objects(self, features: Sequence[Feature]) -> list[Split | None]:
        """All of them as objects."""
        cutting, grouped = (~np.isnan(self.cuts)).nonzero()[0], self.grouped
        thresholds = list(map(object.__new__, repeat(Threshold, len(cutting))))
        own = list(map(features.__getitem__, self.features[cutting].tolist()))
        values = map(Feature.threshold, own, self.cuts[cutting].tolist())
        fill(thresholds, Threshold, feature=map(attrgetter("name"), own), value=values)
        splits = np.full(len(self.cuts), self.others, object)
        splits[cutting] = objects(thresholds, len(thresholds))
        make = cache(lambda grouping, at: ungrouped(grouping, features[at]))
        splits[grouped] = objects(map(make, splits[grouped], self.features[grouped].tolist()))
        return unstacked(splits)


class Fallbacks(NamedTuple):
    """The fallbacks of many branches: two shares for each child, which are all 0 for a stop.

    `surrogates` has a tuple or `None` for each branch, or is `None` itself.
    """

    missing: Floats
    unseen: Floats
    learned: Bools
    surrogates: Array | None = None

    @classmethod
    def of(cls, fallbacks: Sequence[Fallback], children: Sequence[int]) -> "Fallbacks":
        """Any fallbacks in this form."""
        missing: list[float] = []
        unseen: list[float] = []
        for fallback, count in zip(fallbacks, children, strict=True):
            missing += fallback.missing or [0.0] * count
            unseen += fallback.unseen or [0.0] * count
        learned = np.array([each.learned for each in fallbacks], bool)
        surrogates = [each.surrogates or None for each in fallbacks]
        shares = np.array(missing, float), np.array(unseen, float)
        return cls(*shares, learned, objects(surrogates) if any(surrogates) else None)

    def one(self, branch: int, children: slice) -> Fallback:
        """One of them as an object."""
        missing, unseen = (tuple(each[children].tolist()) for each in self[:2])
        surrogates = None if self.surrogates is None else self.surrogates[branch]
        return fallback_of(missing, unseen, surrogates, self.learned.item(branch))


def fallback_of(
    missing: Shares, unseen: Shares, surrogates: tuple[Surrogate, ...] | None, learned: bool
) -> Fallback:
    """A fallback from its shares as arrays hold them."""
    stops = missing if any(missing) else None, unseen if any(unseen) else None
    return Fallback(*stops, surrogates or (), learned)
