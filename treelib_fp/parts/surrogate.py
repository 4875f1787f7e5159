"""Surrogate splits (Breiman, Friedman, Olshen and Stone 1984), by rpart's rules."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import (
    Floats2,
    Ints,
)
from treelib_fp.options import number_from
from treelib_fp.parts.choosers import best
from treelib_fp.parts.levels import multiway
from treelib_fp.parts.missing import fractions, to_heaviest
from treelib_fp.parts.statistics import class_counts
from treelib_fp.parts.strategies import thresholds
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.missing import Choice, Missing
from treelib_fp.protocols.offers import Cuts
from treelib_fp.protocols.views import Candidate, Schema, Winner
from treelib_fp.tree.splits import Fallback, Multiway, Split, Subset, Surrogate
from treelib_fp.tree.values import at_least, vote


def two_rows(weight: Any, schema: Schema) -> float:
    """The weight of two observations."""
    return 2 * schema.mean_weight


def _largest(counts: Any) -> Any:
    return counts.max()


def _agreement(candidate: Candidate) -> Any:
    """The weight that goes the right way if each child follows its largest class."""
    return candidate.impurities.sum()


def _check_cuts(policy: object, option: object, value: Any) -> None:
    if not isinstance(value, Cuts):
        raise TypeError(f"cuts must be a part such as thresholds.at_least(2), got {value!r}")


_CUTS = thresholds.at_least(two_rows)


@frozen(repr=False)
class surrogates(Missing):
    """Rows without the value follow the `most` other splits that best mimic the chosen one.

    A surrogate must beat sending every row to the heaviest child, which is the last resort. `cuts`
    are its thresholds, and their least weight for each side holds for categories too.

    >>> import treelib_fp as tl
    >>> config = tl.cart(missing=surrogates(1), max_depth=1)
    >>> tree = tl.grow(tl.datasets.penguins(), "species", config)
    >>> tree.root.split.feature, tree.root.fallback.surrogates[0].split.feature
    ('flipper_length_mm', 'bill_depth_mm')
    """

    most: int = field(default=5, validator=number_from(0, Integral))
    cuts: Cuts = field(default=_CUTS, validator=_check_cuts, kw_only=True)
    needs_rows = True

    def places(self, children: int) -> Sequence[None]:
        return (None,)

    def fallback(self, choice: Choice) -> Fallback:
        majority, total = max(choice.weights), sum(choice.weights)
        found = []
        for rival in choice.rivals(self._mimicry) if self.most else ():
            if at_least(majority, rival.score):
                break
            if mimic := self._mimic(rival):
                adjusted = (rival.score - majority) / (total - majority)
                found.append(Surrogate(*mimic, rival.score / total, adjusted))
            if len(found) == self.most:
                break
        heaviest = to_heaviest(choice.weights)
        unseen = None if type(choice.split) is Multiway else heaviest
        return Fallback(heaviest, unseen, tuple(found))

    def settled(self, fallback: Fallback, weights: Sequence[float]) -> Fallback:
        heaviest = to_heaviest(weights)
        return Fallback(heaviest, fallback.unseen and heaviest, fallback.surrogates)

    def __repr__(self) -> str:
        cuts = "" if self.cuts == _CUTS else f", cuts={self.cuts!r}"
        return f"surrogates(most={self.most}{cuts})"

    @cached_property
    def _mimicry(self) -> Config:
        """The search for splits that predict which child a row went to."""
        return Config(
            statistic=class_counts(),
            impurity=_largest,
            score=_agreement,
            split_numeric=self.cuts,
            split_categorical=multiway,
            choose=best,
            missing=fractions,
        )

    def _mimic(self, rival: Winner) -> tuple[Split, tuple[int, ...]] | None:
        """A rival's split and the child that each of its sides leads to, if enough go each way."""
        counts = np.array(rival.children)
        if not isinstance(rival.split, Multiway):
            return rival.split, tuple(vote(counts).tolist())
        seen = rival.weights > 0
        levels, ways = np.array(rival.split.values, object)[seen], _ways(counts[seen])
        loads = np.bincount(ways, rival.weights[seen])
        least = self.cuts.least_of(loads.sum(), rival.node.schema)
        if np.count_nonzero(at_least(loads, least) & (loads > 0)) < 2:
            return None
        if len(children := np.flatnonzero(loads).tolist()) > 2:
            return Multiway(rival.feature, levels), tuple(ways.tolist())
        first = ways == children[0]
        return Subset(rival.feature, levels[first], levels[~first]), tuple(children)


def _ways(counts: Floats2) -> Ints:
    """For each level the child that took most of its rows; on a tie, most of all the rows."""
    tied = at_least(counts, counts.max(axis=1, keepdims=True))
    ways: Ints = vote(tied * counts.sum(axis=0))
    return ways
