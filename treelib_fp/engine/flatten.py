"""From the levels of a fit, in whatever order they were grown, to flat trees."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Bools, Floats, Ints, constant
from treelib_fp.engine.candidates import merged
from treelib_fp.engine.level import Level, totals_of
from treelib_fp.protocols.missing import Missing, fallback_from
from treelib_fp.protocols.statistic import answers_from
from treelib_fp.tree.branching import Fallbacks, FlatSplits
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
    eldest, children, splits, ways, p_values = branching = _branching(levels, starts, size)
    if type(fit.config.missing).settled is not Missing.settled:
        ways = _settled(fit.config.missing, levels, starts, branching)
    if branches is not None:
        for array, blank in zip((children, *splits, *ways[2:], p_values), _LEAF, strict=True):
            if array is not None:
                array[~branches] = blank
    order: Any = slice(None)  # one level after another is breadth first already
    bounds = np.array([0, size])
    if roots > 1 or branches is not None or len(levels) > levels[-1].steps + 1:
        order, bounds = in_order(eldest, children, roots)

    def joined(name: str) -> Any:
        if (arrays := list(map(attrgetter(name), levels)))[0] is None:
            return None
        whole = np.concatenate(arrays, axis=-1)
        return whole if type(order) is slice else whole.take(order, axis=-1)

    sums, (children, splits, ways, p_values) = (
        joined("sums"),
        taken((children, splits, ways, p_values), order),
    )
    totals, nothing = (
        totals_of(sums, joined("totals.origin")),
        constant(None, len(children), object),
    )
    values, tallies, probabilities = answers_from(fit.config.statistic, totals)
    every = FlatTree(
        features=fit.schema.layout.features,
        children=children,
        splits=splits._replace(others=nothing) if splits.others is None else splits,
        missing=ways.missing,
        unseen=ways.unseen,
        learned=ways.learned,
        surrogates=nothing if ways.surrogates is None else ways.surrogates,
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


_LEAF: Any = 0, -1, np.nan, None, False, None, np.nan
"""A leaf's children, feature, cut and other split, its `learned` and `surrogates`, and p-value."""


def _branching(levels: Sequence[Level], starts: dict[Level, int], size: int) -> _Branching:
    """Those arrays that no division has, such as `surrogates`, are `None`."""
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
    shares = (np.concatenate([roots, *(x.fallbacks[i] for x in below)]) for i in (0, 1))
    own = spread("fallbacks.learned", False), spread("fallbacks.surrogates", None, True)
    splits = merged([(at, x.splits) for at, x in zip(places, below, strict=True)], size)
    ways, p_values = Fallbacks(*shares, *own), spread("p_values", np.nan, True)  # type: ignore[call-arg]
    return _Branching(eldest, spread("children", 0), splits, ways, p_values)


def _settled(
    policy: Missing, levels: Sequence[Level], starts: dict[Level, int], branching: _Branching
) -> Fallbacks:
    """The fallbacks, once the policy has settled those whose surrogates took all rows left out."""
    weights: Floats = np.concatenate([level.weights for level in levels])
    eldest, children, _, ways, _ = branching
    surrogates = np.full(len(weights), None) if ways.surrogates is None else ways.surrogates
    for level in levels[1:]:
        if (unplaced := level.divisions.unplaced) is None:
            continue
        nodes: Array = level.divisions.nodes + starts[level.above]
        all_taken = unplaced if level.fell is None else unplaced & (level.fell == 0)
        for node in nodes[all_taken].tolist():
            below = slice(eldest[node], eldest[node] + children[node])
            given = ways.one(node, below), tuple(weights[below].tolist())
            kept = fallback_from(policy, policy.settled, children[node], *given)
            ways.missing[below], ways.unseen[below] = kept.missing or 0, kept.unseen or 0
            ways.learned[node], surrogates[node] = kept.learned, kept.surrogates or None
    return ways._replace(surrogates=surrogates)
