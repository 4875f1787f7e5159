"""The splits and the fallbacks of many branches, as arrays."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Bools, Floats, Ints, ranges
from treelib_fp.tree.groupings import ungrouped
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.splits import Fallback, Split, Surrogate, Threshold
from treelib_fp.tree.stacks import fill, joined, objects, taken, unstacked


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
    def of(cls, splits: Sequence[Split | None], layout: Layout | None) -> "FlatSplits":
        """Any splits in this form. Without a layout, all stay objects."""
        size = len(splits)
        flat = cls(np.full(size, -1), np.full(size, np.nan), objects(splits, size))
        for node, split in enumerate(splits):
            if type(split) is Threshold and layout:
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


class FlatSurrogates(NamedTuple):
    """The fields of many a `Surrogate`, with a tuple of `children` for each.

    `owners` has their branches in ascending order, and each branch has its best first. Where there
    are no surrogates, `None` stands in place of this.
    """

    owners: Ints
    splits: FlatSplits
    children: Array
    agreement: Floats
    adjusted: Floats

    @classmethod
    def of(cls, fallbacks: Sequence[Fallback], layout: Layout | None) -> "FlatSurrogates | None":
        """Those of some fallbacks."""
        found = [
            (owner, x.split, x.children, x.agreement, x.adjusted)
            for owner, each in enumerate(fallbacks)
            for x in each.surrogates
        ]
        if not found:
            return None
        owners, splits, children, *figures = zip(*found, strict=True)
        asked = FlatSplits.of(splits, layout), objects(children)
        return cls(np.array(owners), *asked, *np.array(figures, float))

    @staticmethod
    def merged(parts: Iterable[tuple[Ints, "FlatSurrogates | None"]]) -> "FlatSurrogates | None":
        """Several batches as one. Each comes with the new numbers of its branches."""
        if not (some := [x._replace(owners=places[x.owners]) for places, x in parts if x]):
            return None
        whole: FlatSurrogates = joined(some)
        return whole.where(whole.owners.argsort(kind="stable"))

    def where(self, which: Array) -> "FlatSurrogates | None":
        """Some of them."""
        some: FlatSurrogates = taken(self, which)
        return some if len(some.owners) else None

    def take(self, branches: Ints) -> "FlatSurrogates | None":
        """Those of some branches, which are numbered anew."""
        counts = self.owners.searchsorted(branches, "right")
        counts -= (firsts := self.owners.searchsorted(branches))
        some = self.where(ranges(firsts, counts))
        return some and some._replace(owners=np.arange(len(counts)).repeat(counts))

    def places(self, branch: int) -> range:
        """The positions of one branch's."""
        return range(*self.owners.searchsorted([branch, branch + 1]))

    def one(self, at: int, features: Sequence[Feature]) -> Surrogate:
        """One of them as an object."""
        figures = self.agreement.item(at), self.adjusted.item(at)
        return Surrogate(self.splits.split(at, features), self.children[at], *figures)

    def objects(self, branches: Ints, features: Sequence[Feature]) -> list[tuple[Surrogate, ...]]:
        """All of them as objects, in a tuple for each of some branches that own them all."""
        made = tuple(map(object.__new__, repeat(Surrogate, len(self.owners))))
        figures = {"agreement": self.agreement.tolist(), "adjusted": self.adjusted.tolist()}
        splits = self.splits.objects(features)
        fill(made, Surrogate, split=splits, children=self.children.tolist(), **figures)
        firsts = self.owners.searchsorted(branches).tolist()
        return [made[first:stop] for first, stop in pairwise([*firsts, len(made)])]


class Fallbacks(NamedTuple):
    """The fallbacks of many branches: two shares for each child, which are all 0 for a stop."""

    missing: Floats
    unseen: Floats
    learned: Bools
    surrogates: FlatSurrogates | None = None

    @classmethod
    def of(
        cls, fallbacks: Sequence[Fallback], children: Sequence[int], layout: Layout | None = None
    ) -> "Fallbacks":
        """Any fallbacks in this form."""
        missing: list[float] = []
        unseen: list[float] = []
        for fallback, count in zip(fallbacks, children, strict=True):
            missing += fallback.missing or [0.0] * count
            unseen += fallback.unseen or [0.0] * count
        learned = np.array([each.learned for each in fallbacks], bool)
        shares = np.array(missing, float), np.array(unseen, float)
        return cls(*shares, learned, FlatSurrogates.of(fallbacks, layout))
