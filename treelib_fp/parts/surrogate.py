"""Surrogate splits (Breiman, Friedman, Olshen and Stone 1984), by rpart's rules."""

from collections.abc import Sequence
from functools import cache, cached_property
from numbers import Integral
from typing import Any

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array, Bools, Floats, Ints, bounds_of, ranges, sizes_of
from treelib_fp.errors import brief
from treelib_fp.options import number_from
from treelib_fp.parts.choosers import best
from treelib_fp.parts.levels import multiway
from treelib_fp.parts.missing import fractions, to_heaviest, to_one_child
from treelib_fp.parts.statistics import class_counts
from treelib_fp.parts.strategies import thresholds
from treelib_fp.protocols.choosing import first_best
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.missing import Choice, Choices, Missing, Rivals
from treelib_fp.protocols.offers import Cuts, keeps
from treelib_fp.protocols.views import Candidate, Schema
from treelib_fp.tree.branching import Fallbacks, FlatSplits, FlatSurrogates
from treelib_fp.tree.groupings import KINDS, groupings, pairs_of
from treelib_fp.tree.splits import Fallback, Multiway, Subset, Surrogate
from treelib_fp.tree.stacks import objects
from treelib_fp.tree.values import at_least, vote


def two_rows(weight: Any, schema: Schema) -> float:
    """The weight of two observations."""
    return 2 * schema.mean_weight


def _largest(counts: Any) -> Any:
    return counts.max()


def _agreement(candidate: Candidate) -> Any:
    """The weight that goes the right way if each child follows its largest class."""
    return -np.inf if candidate.names_identifiers else candidate.impurities.sum()


def _check_cuts(policy: object, option: object, value: Any) -> None:
    if not isinstance(value, Cuts):
        raise TypeError(f"cuts must be a part such as thresholds.at_least(2), got {brief(value)}")


_CUTS = thresholds.at_least(two_rows)
_NOWHERE = -1


@frozen(repr=False)
class surrogates(Missing):
    """Rows without the value follow the `most` other splits that best mimic the chosen one.

    A surrogate must beat sending every row to the heaviest child, which is the last resort, and
    is never an identifier. `cuts` are its thresholds, and their least weight for each side holds
    for categories too.

    >>> import treelib_fp as tl
    >>> config = tl.cart(missing=surrogates(1), max_depth=1)
    >>> tree = tl.grow(tl.datasets.penguins(), "species", config)
    >>> tree.root.split.feature, tree.root.fallback.surrogates[0].split.feature
    ('flipper_length_mm', 'bill_depth_mm')
    """

    most: int = field(default=5, validator=number_from(0, Integral))
    cuts: Cuts = field(default=_CUTS, validator=_check_cuts, kw_only=True)
    needs_rows = recounts = True

    def places(self, children: int) -> Sequence[None]:
        return (None,)

    def fallback(self, choice: Choice) -> Fallback:
        found: tuple[Surrogate, ...] = ()
        if self.most and (winners := list(choice.rivals(self._mimicry))):
            weights = np.array([max(choice.weights)]), np.array([sum(choice.weights)])
            if flat := self._best(rivals := Rivals.of(winners), *weights):
                (found,) = flat.objects(flat.owners[:1], rivals.schema.layout.features)
        heaviest = to_heaviest(choice.weights)
        return Fallback(heaviest, None if type(choice.split) is Multiway else heaviest, found)

    def fallbacks(self, choices: Choices) -> Fallbacks:
        if not keeps(type(self), "fallbacks", "fallback"):
            return super().fallbacks(choices)
        ways = to_one_child(choices)
        if not self.most:
            return ways
        weights = (
            add.reduceat(choices.weights, choices.bounds[:-1]) for add in (np.maximum, np.add)
        )
        return ways._replace(surrogates=self._best(choices.rivals(self._mimicry), *weights))

    def __repr__(self) -> str:
        cuts = "" if self.cuts == _CUTS else f", cuts={self.cuts!r}"
        return f"{type(self).__name__}(most={self.most}{cuts})"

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

    def _best(self, rivals: Rivals, majority: Floats, total: Floats) -> FlatSurrogates | None:
        """Each choice's surrogates, given the weight of its heaviest child and of all."""
        ways, is_usable = self._ways(rivals)
        is_usable &= ~at_least(majority[rivals.choices], rivals.scores)
        if not len(which := _leaders(rivals, is_usable.nonzero()[0], self.most)):
            return None
        owners, scores = rivals.choices[which], rivals.scores[which]
        firsts, sizes = rivals.bounds[which], sizes_of(rivals.bounds)[which]
        splits, children = _mimics(rivals.splits(which), ways[ranges(firsts, sizes)], sizes)
        adjusted = (scores - majority[owners]) / (total - majority)[owners]
        return FlatSurrogates(owners, splits, children, scores / total[owners], adjusted)

    def _ways(self, rivals: Rivals) -> tuple[Ints, Bools]:
        """The child that each side leads to, and which rivals send enough rows in two ways.

        That is the child which took most of its rows. A level that is tied follows most of all the
        rows, and one that has none gets `_NOWHERE`.
        """
        weights, counts, starts = rivals.sums[0], rivals.sums[1:], rivals.bounds[:-1]
        owners = np.arange(len(starts)).repeat(sizes_of(rivals.bounds))
        wholes = np.where(rivals.multiway, np.add.reduceat(counts, starts, axis=1), 1)
        ways = vote((at_least(counts, counts.max(axis=0)) * wholes.take(owners, axis=1)).T)
        loads = np.bincount(ways * len(starts) + owners, weights, wholes.size).reshape(wholes.shape)
        least = self.cuts.least_of(loads.sum(axis=0), rivals.schema)
        is_spread = np.count_nonzero(at_least(loads, least) & (loads > 0), axis=0) > 1
        is_empty = (weights == 0) & rivals.multiway[owners]
        return np.where(is_empty, _NOWHERE, ways), is_spread | ~rivals.multiway


def _leaders(rivals: Rivals, entrants: Ints, most: int) -> Ints:
    """The `most` best of some rivals for each choice in turn, best first."""
    cells = rivals.choices[entrants], rivals.ranks[entrants]
    shape = [each.max(initial=0) + 1 for each in cells]
    scores, numbers = np.full(shape, -np.inf), np.full(shape, -1)
    scores[cells], numbers[cells] = rivals.scores[entrants], entrants
    every, leaders = np.arange(shape[0]), []
    for _ in range(min(most, shape[1])):
        leaders.append(numbers[at := (every, first_best(scores))])
        scores[at], numbers[at] = -np.inf, -1
    found: Ints = np.transpose(leaders).ravel()
    return found[found >= 0]


def _mimics(splits: FlatSplits, ways: Ints, sizes: Ints) -> tuple[FlatSplits, Array]:
    """Splits of so many sides, which lead these `ways`, as surrogates' splits and their children.

    Levels that lead to just two children are grouped into a `Subset`.
    """
    owners, is_grouped = np.arange(len(sizes)).repeat(sizes), splits.grouped
    is_seen, is_level = ways != _NOWHERE, is_grouped[owners]
    ways, owners = ways[is_seen], owners[is_seen]
    bounds = bounds_of(np.bincount(owners))
    low, high = (pick.reduceat(ways, bounds[:-1]) for pick in (np.minimum, np.maximum))
    is_wide = np.bincount(owners, (ways != low[owners]) & (ways != high[owners])) > 0
    ends = np.where(is_grouped, [low, high], [ways[bounds[:-1]], ways[bounds[1:] - 1]])
    children = objects(map(cache(tuple), zip(*ends.tolist(), strict=True)))  # equal ones are shared
    for at in is_wide.nonzero()[0].tolist():
        children[at] = tuple(ways[bounds[at] : bounds[at + 1]].tolist())
    if not is_grouped.any():
        return splits, children
    codes = pairs_of(splits.others[is_grouped])[0][:, 0]
    sides = np.where(is_wide[owners], np.arange(len(ways)) - bounds[owners], ways != low[owners])
    listed = codes[codes >= 0][is_seen[is_level]], sides[is_level[is_seen]]
    kinds, others = np.where(is_wide, KINDS[Multiway], KINDS[Subset]), splits.others.copy()
    others[is_grouped] = groupings(*listed, sizes_of(bounds)[is_grouped], kinds[is_grouped])
    return splits._replace(others=others), children
