"""From the levels of a fit, in whatever order they were grown, to flat trees."""

from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Floats, Ints, OutInts
from treelib_fp.engine.candidates import merged
from treelib_fp.engine.level import Level, totals_of
from treelib_fp.kernels import kernel
from treelib_fp.protocols.missing import Missing, fallback_from
from treelib_fp.tree.flat import Fallbacks, FlatSplits, FlatTree
from treelib_fp.tree.stacks import taken


class _Branching(NamedTuple):
    """For each node of some levels, end to end: its `children` from `eldest` on, and their ways."""

    eldest: Ints
    children: Ints
    splits: FlatSplits
    fallbacks: Fallbacks


def flat_trees(
    levels: Sequence[Level], branches: Collection[tuple[Level, int]] | None = None
) -> list[FlatTree]:
    """The tree of each root. Of the nodes that were divided, only `branches` stay so, if given."""
    fit, roots = levels[0].fit, len(levels[0])
    *firsts, size = accumulate(map(len, levels), initial=0)
    starts = dict(zip(levels, firsts, strict=True))
    eldest, children, splits, ways = branching = _branching(levels, starts, size)
    if type(fit.config.missing).settled is not Missing.settled:
        _settle(fit.config.missing, levels, starts, branching)
    p_values = np.full(size, np.nan) if any(map(_is_tested, levels[1:])) else None
    for level in filter(_is_tested, levels[1:]):
        p_values[level.divisions.nodes + starts[level.above]] = level.divisions.p_values  # type: ignore[index]
    if branches is not None:
        is_leaf = np.ones(size, bool)
        is_leaf[[starts[level] + node for level, node in branches]] = False
        for array, blank in zip((children, *splits[:3], *ways[2:]), _LEAF, strict=True):
            array[is_leaf] = blank  # type: ignore[index]
    order: Any = slice(None)  # one level after another is breadth first already
    bounds = np.zeros(roots + 1, np.int64)
    if roots > 1 or branches is not None or len(levels) > levels[-1].steps + 1:
        _breadth_first(eldest, children, order := np.empty(size, np.int64), bounds)
        order = order[: bounds[-1]]

    def joined(arrays: list[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays, axis=-1)[..., order]

    sums, origins = joined([x.sums for x in levels]), joined([x.totals.origin for x in levels])
    values, tallies, probabilities = fit.config.statistic.answers(totals_of(sums, origins)).stacks()
    missing, unseen, learned, surrogates = (each[order] for each in ways)  # type: ignore[index]
    every = FlatTree(
        names=tuple(fit.schema.layout.by_name),
        children=children[order],
        splits=taken(splits, order),
        missing=missing,
        unseen=unseen,
        learned=learned,
        surrogates=surrogates,
        values=values,
        weights=sums[0],
        impurities=joined([level.impurities for level in levels]) + 0.0,
        tallies=tallies,
        risks=joined([level.risks for level in levels]),
        probabilities=probabilities,
        observations=joined([level.observations for level in levels]),
        p_values=None if p_values is None else np.where(children, p_values, np.nan)[order],
    )
    return [every] if roots == 1 else [every.take(slice(*x)) for x in pairwise(bounds.tolist())]


_LEAF: Any = 0, -1, np.nan, None, False, None
"""A leaf's children, feature, cut and other split, and its `learned` and `surrogates`."""


def _is_tested(level: Level) -> bool:
    return level.divisions.p_values is not None


def _branching(levels: Sequence[Level], starts: dict[Level, int], size: int) -> _Branching:
    counts, shares = np.zeros((2, size), np.int64), np.zeros((2, size))
    ways = Fallbacks(shares[0], shares[1], np.zeros(size, bool), np.empty(size, object))
    parts = []
    for level in levels[1:]:
        nodes, bounds, _, splits, fallbacks, *_ = level.divisions
        at, start = nodes + starts[level.above], starts[level]
        counts[0, at], counts[1, at] = bounds[:-1] + start, bounds[1:] - bounds[:-1]
        ways.learned[at] = fallbacks.learned
        parts.append((at, splits))
        shares[:, start : start + len(level)] = fallbacks[:2]
        if fallbacks.surrogates is not None:
            ways.surrogates[at] = fallbacks.surrogates  # type: ignore[index]
    if (splits := merged(parts, size)).others is None:
        splits = splits._replace(others=np.empty(size, object))
    return _Branching(counts[0], counts[1], splits, ways)


def _settle(
    policy: Missing, levels: Sequence[Level], starts: dict[Level, int], branching: _Branching
) -> None:
    """Have the policy settle the fallbacks whose shares no training row took."""
    weights: Floats = np.concatenate([level.weights for level in levels])
    eldest, children, _, ways = branching
    for level in levels[1:]:
        nodes: Array = level.divisions.nodes + starts[level.above]
        for node in (nodes if level.fell is None else nodes[level.fell == 0]).tolist():
            below = slice(eldest[node], eldest[node] + children[node])
            given = ways.one(node, below), tuple(weights[below].tolist())
            kept = fallback_from(policy, policy.settled, children[node], *given)
            ways.missing[below], ways.unseen[below] = kept.missing or 0, kept.unseen or 0
            ways.learned[node], ways.surrogates[node] = kept.learned, kept.surrogates or None  # type: ignore[index]


@kernel
def _breadth_first(eldest: Ints, children: Ints, order: OutInts, bounds: OutInts) -> None:
    """List the nodes of each root's tree, where node `n` has the children from `eldest[n]` on."""
    at = 0
    for root in range(len(bounds) - 1):
        order[at], end = root, at + 1
        while at < end:
            for child in range(children[order[at]]):
                order[end + child] = eldest[order[at]] + child
            end, at = end + children[order[at]], at + 1
        bounds[root + 1] = at
