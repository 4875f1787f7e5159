"""From the levels of a fit, in whatever order they were grown, to flat trees."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Bools, Floats, Ints
from treelib_fp.engine.candidates import merged
from treelib_fp.engine.level import Level, totals_of, with_others
from treelib_fp.parts.missing import recounted
from treelib_fp.protocols.statistic import answers_from
from treelib_fp.tree.branching import Fallbacks, FlatSplits, FlatSurrogates
from treelib_fp.tree.flat import FlatTree, in_order
from treelib_fp.tree.stacks import taken


class _Branching(NamedTuple):
    """For each node of some levels, end to end: its `children` from `eldest` on, and their ways."""

    eldest: Ints
    children: Ints
    splits: FlatSplits
    fallbacks: Fallbacks
    p_values: Floats | None


def flat_trees(levels: Sequence[Level], branches: Bools | None = None) -> list[FlatTree]:
    """The tree of each root. Of the nodes that were divided, only `branches` stay so, if given."""
    fit, roots = levels[0].fit, len(levels[0])
    *firsts, size = accumulate(map(len, levels), initial=0)
    starts = dict(zip(levels, firsts, strict=True))
    eldest, children, splits, ways, p_values = _branching(levels, starts, size)
    surrogates = ways.surrogates
    if branches is not None:
        for array, blank in zip((children, *splits, ways.learned, p_values), _LEAF, strict=True):
            if array is not None:
                array[~branches] = blank
        surrogates = surrogates and surrogates.where(branches[surrogates.owners])
    order: Any = slice(None)  # one level after another is breadth first already
    bounds = np.array([0, size])
    if roots > 1 or branches is not None or len(levels) > levels[-1].steps + 1:
        order, bounds = in_order(eldest, children, roots)

    def joined(name: str) -> Any:
        if (arrays := list(map(attrgetter(name), levels)))[0] is None:
            return None
        whole = np.concatenate(arrays, axis=-1)
        return whole if type(order) is slice else whole.take(order, axis=-1)

    missing, unseen, learned = taken(ways[:3], order)
    children, splits, p_values = taken((children, splits, p_values), order)
    totals = totals_of(sums := joined("sums"), joined("totals.origin"))
    values, tallies, probabilities = answers_from(fit.config.statistic, totals)
    every = FlatTree(
        features=fit.schema.layout.features,
        children=children,
        splits=with_others(splits),
        missing=missing,
        unseen=unseen,
        learned=learned,
        surrogates=surrogates and surrogates.take(np.arange(size)[order]),
        values=values,
        weights=sums[0],
        impurities=joined("impurities") + 0.0,
        tallies=tallies,
        risks=joined("risks"),
        probabilities=probabilities,
        observations=joined("observations"),
        p_values=p_values,
    )
    return [every] if roots == 1 else [every.take(slice(*x)) for x in pairwise(bounds.tolist())]


_LEAF: Any = 0, -1, np.nan, None, False, np.nan
"""A leaf's children, feature, cut and other split, its `learned` and its p-value."""


def _branching(levels: Sequence[Level], starts: dict[Level, int], size: int) -> _Branching:
    """Those arrays that no division has, such as `p_values`, are `None`."""
    below = [level.divisions for level in levels[1:]]
    places = [x.nodes + starts[level.above] for x, level in zip(below, levels[1:], strict=True)]

    def spread(name: str, blank: Any, optional: bool = False) -> Any:
        given = zip(places, map(attrgetter(name), below), strict=True)
        if not (own := [each for each in given if each[1] is not None]) and optional:
            return None
        whole = np.full(size, blank)
        for at, array in own:
            whole[at] = array
        return whole

    eldest, roots = np.zeros(size, np.int64), np.zeros(len(levels[0]))
    for at, level in zip(places, levels[1:], strict=True):
        eldest[at] = level.divisions.bounds[:-1] + starts[level]
    own = [_settled(level) for level in levels[1:]]
    missing, unseen = (np.concatenate([roots, *(x[i] for x in own)]) for i in (0, 1))
    surrogates = FlatSurrogates.merged(zip(places, [x.surrogates for x in own], strict=True))
    ways = Fallbacks(missing, unseen, spread("fallbacks.learned", False), surrogates)
    splits = merged([(at, x.splits) for at, x in zip(places, below, strict=True)], size)
    return _Branching(eldest, spread("children", 0), splits, ways, spread("p_values", np.nan, True))


def _settled(level: Level) -> Fallbacks:
    """The fallbacks that lead to a level, once any policy that `recounts` has done so."""
    divisions = level.divisions
    if not level.fit.config.missing.recounts or divisions.unplaced is None:
        return divisions.fallbacks
    all_taken = divisions.unplaced & (level.fell == 0)
    return recounted(divisions.fallbacks, divisions.bounds, level.weights, all_taken)
