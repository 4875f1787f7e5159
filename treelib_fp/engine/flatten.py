"""From the levels of a fit, in whatever order they were grown, to flat trees."""

from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from treelib_fp.arrays import Ints, OutInts, bounds_of
from treelib_fp.engine.level import Level, totals_of
from treelib_fp.kernels import kernel
from treelib_fp.protocols.missing import Fallbacks, Missing, fallback_from
from treelib_fp.tree.flat import FlatSplits, FlatTree


def flat_trees(
    levels: Sequence[Level], branches: Collection[tuple[Level, int]] | None = None
) -> list[FlatTree]:
    """The tree of each root. Of the nodes that were divided, only `branches` stay so, if given."""
    fit, roots, lower = levels[0].fit, len(levels[0].roots), levels[1:]
    starts = dict(zip(levels, accumulate([len(x.roots) for x in levels], initial=0), strict=False))
    size = starts[levels[-1]] + len(levels[-1].roots)
    features, children = np.full(size, -1), np.zeros(size, np.int64)
    cuts, others, surrogates = np.full(size, np.nan), np.empty(size, object), np.empty(size, object)
    learned, shares = np.zeros(size, bool), np.zeros((2, size))
    order: Any = slice(None)
    bounds = [0, size]
    if lower:
        divisions: list[Any] = [level.divisions for level in lower]
        nodes, families, asked, placed, splits, fallbacks, _, _ = zip(*divisions, strict=True)
        missing, unseen, taught, stand_ins = zip(*fallbacks, strict=True)
        parents = [own + starts[x.above] for own, x in zip(nodes, lower, strict=True)]  # type: ignore[index]
        divided = np.concatenate(parents)
        counts = np.concatenate([x[1:] for x in families]) - np.concatenate(
            [x[:-1] for x in families]
        )
        children[divided], features[divided] = counts, np.concatenate(asked)
        cuts[divided], learned[divided] = np.concatenate(placed), np.concatenate(taught)
        shares[0, roots:], shares[1, roots:] = np.concatenate(missing), np.concatenate(unseen)
        for at, own, theirs in zip(parents, splits, stand_ins, strict=True):
            if own is not None:
                others[at], features[at[own != None]] = own, -1  # noqa: E711
            if theirs is not None:
                surrogates[at] = theirs
        if type(policy := fit.config.missing).settled is not Missing.settled:
            weights, edges = np.concatenate([x.weights for x in levels]), bounds_of(counts) + roots
            fell = np.concatenate(
                [0 * x.divisions.nodes if x.fell is None else x.fell for x in lower]
            )
            ways = Fallbacks(shares[0], shares[1], learned, surrogates)
            for i in np.flatnonzero(fell == 0).tolist():
                node, below = divided[i], slice(edges[i], edges[i + 1])
                given = ways.one(node, below), tuple(weights[below].tolist())
                kept = fallback_from(policy, policy.settled, counts[i], *given)
                shares[0, below], shares[1, below] = kept.missing or 0, kept.unseen or 0
                learned[node], surrogates[node] = kept.learned, kept.surrogates or None
    if branches is not None:
        is_leaf = np.ones(size, bool)
        is_leaf[[starts[level] + node for level, node in branches]] = False
        is_leaf |= children == 0
        children[is_leaf], features[is_leaf], cuts[is_leaf], learned[is_leaf] = 0, -1, np.nan, False
        others[is_leaf] = surrogates[is_leaf] = None
    if roots > 1 or branches is not None or len(levels) > levels[-1].steps + 1:
        eldest, order, edges = (
            np.zeros(size, np.int64),
            np.empty(size, np.int64),
            np.zeros(roots + 1, np.int64),
        )
        if lower:
            eldest[divided] = bounds_of(counts)[:-1] + roots
        _breadth_first(eldest, children, order, edges)
        order, bounds = order[: edges[-1]], edges.tolist()

    def joined(arrays: list[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays, axis=-1)[..., order]

    sums, origins = joined([x.sums for x in levels]), joined([x.totals.origin for x in levels])
    values, tallies, probabilities = fit.config.statistic.answers(totals_of(sums, origins)).stacks()
    forest = FlatTree(
        names=tuple(fit.schema.layout.by_name),
        children=children[order],
        splits=FlatSplits(features[order], cuts[order], others[order]),
        missing=shares[0, order],
        unseen=shares[1, order],
        learned=learned[order],
        surrogates=surrogates[order],
        values=values,
        weights=sums[0],
        impurities=joined([level.impurities for level in levels]) + 0.0,
        tallies=tallies,
        risks=joined([level.risks for level in levels]),
        probabilities=probabilities,
        observations=joined([level.observations for level in levels]),
    )
    return [forest] if roots == 1 else [forest.take(slice(*ends)) for ends in pairwise(bounds)]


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
