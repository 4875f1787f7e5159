"""Re-estimating subtrees from other rows, all of them a level at a time."""

from collections.abc import Sequence
from itertools import compress, islice, pairwise
from math import isclose
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Index, Ints, bounds_of, sizes_of
from treelib_fp.inference.router import UNSEEN, route
from treelib_fp.parts.missing import to_heaviest
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Branch, Leaf, Node
from treelib_fp.tree.splits import Division, Fallback, Multiway, Shares
from treelib_fp.tree.values import MARGIN, Moments, at_least

if TYPE_CHECKING:
    from treelib_fp.pruning.training import Training


class _Storey(NamedTuple):
    """The nodes at one depth: each with its new figures, and its division unless it is done."""

    nodes: list[Node]
    divisions: list[Division | None]


def refitted(
    training: "Training", rows: Rows, bounds: Ints, nodes: Sequence[Node], supersets: bool
) -> tuple[Node, ...]:
    """Each subtree with the figures that its group of rows gives it.

    A node is `covered` while its group is sure to hold all the rows that it had. If it then weighs
    what it did, they are the same rows, and it stays as it is.
    """
    storeys: list[_Storey] = []
    parents, covered = nodes, [supersets] * len(nodes)
    while nodes:
        found: list[Node] = list(_estimated(training, rows, bounds, parents))
        nodes = list(nodes)
        for i in compress(range(len(nodes)), covered):
            if found[i].weight and isclose(found[i].weight, nodes[i].weight, rel_tol=MARGIN):
                found[i], nodes[i] = nodes[i], found[i]
        nodes, placed = _placed(rows, bounds, nodes)
        divisions = list(map(_division, nodes, placed))
        storeys.append(_Storey(found, divisions))
        below = [
            (child, found[i], covered[i] and _sends_as_before(node, placed[i], found[i].weight))
            for i, node in enumerate(nodes)
            for child in node.children
        ]
        if not below:
            break
        nodes, parents, covered = map(list, zip(*below, strict=True))
        rows, bounds = training.partition(rows, bounds, divisions)
    return _built(storeys)


def _sends_as_before(branch: Node, placed: Sequence[float], weight: float) -> bool:
    """Whether each row goes where it went, though others have joined it."""
    return at_least(sum(placed), weight) or (isinstance(branch, Branch) and branch.fallback.learned)


def _built(storeys: Sequence[_Storey]) -> tuple[Node, ...]:
    built: list[Node] = []
    for storey in reversed(storeys):
        below = iter(built)
        built = [
            _branch(node, each, tuple(islice(below, each.children))) if each else node
            for node, each in zip(*storey, strict=True)
        ]
    return tuple(built)


def _estimated(
    training: "Training", rows: Rows, bounds: Ints, parents: Sequence[Node]
) -> list[Leaf]:
    """Each group of rows as a leaf."""
    statistic, filled = training.config.statistic, (sizes_of(bounds) > 0).tolist()
    leaves = iter(training.leaves(rows, np.unique(bounds)) if rows.size else ())
    return [
        next(leaves) if has_rows else _empty(parent, statistic.classifies)
        for has_rows, parent in zip(filled, parents, strict=True)
    ]


def _empty(parent: Node, classifies: bool) -> Leaf:
    """A leaf without rows, which answers as its parent does."""
    shares = parent.shares if classifies else None
    return Leaf(parent.value, 0.0, 0.0, _emptied(parent.tally), 0.0, shares)


def _emptied(tally: Any) -> Any:
    if isinstance(tally, Moments):
        return Moments(0.0, tally.mean, 0.0)
    if isinstance(tally, tuple):
        return getattr(tally, "_make", tuple)(map(_emptied, tally))
    return 0.0


def _placed(
    rows: Rows, bounds: Ints, nodes: Sequence[Node]
) -> tuple[Sequence[Node], list[list[float]]]:
    """The nodes with leaves for new levels, and the weight that their splits give each child."""

    def routed(nodes: Sequence[Node]) -> Index:
        splits = [node.split if isinstance(node, Branch) else None for node in nodes]
        return route(rows.table, rows.index, bounds, splits)

    if not any(node.children for node in nodes):
        return nodes, [[]] * len(nodes)
    child = routed(nodes)
    if (wider := _with_new_levels(rows, bounds, nodes, child)) is not None:
        nodes, child = wider, routed(wider)
    offsets = bounds_of(np.array([len(node.children) for node in nodes]))
    slots = np.where(child >= 0, offsets[:-1].repeat(sizes_of(bounds)) + child, offsets[-1])
    weights = np.bincount(slots, rows.weights, offsets[-1]).tolist()
    return nodes, [weights[start:stop] for start, stop in pairwise(offsets.tolist())]


def _division(node: Node, placed: Sequence[float]) -> Division | None:
    if isinstance(node, Leaf):
        return None
    return Division(node.split, _renewed(node.fallback, placed), len(placed))


def _with_new_levels(
    rows: Rows, bounds: Ints, nodes: Sequence[Node], child: Index
) -> list[Node] | None:
    """The nodes with a leaf for each level that is new at a multiway branch, if any is."""
    strays = np.flatnonzero(child == UNSEEN)
    edges = strays.searchsorted(bounds)
    wider, changed = list(nodes), False
    for i in np.flatnonzero(sizes_of(edges)).tolist():
        node = nodes[i]
        if isinstance(node, Branch) and isinstance(node.split, Multiway):
            field = rows.table.fields[node.split.feature]
            cells = rows.table.matrix[rows.index[strays[edges[i] : edges[i + 1]]], field.position]
            levels = [*node.split.values, *map(field.value, set(cells.tolist()))]
            wider[i], changed = _widened(node, field.feature, levels), True
    return wider if changed else None


def _widened(branch: Branch, feature: Feature, levels: Sequence[Any]) -> Branch:
    """A branch for its own levels and then further ones, with them all put in order."""
    keys = [feature.codes.get(each, np.inf) for each in levels] if feature.levels else levels
    known, fallback = len(branch.split.conditions), branch.fallback
    order = sorted(range(len(keys)), key=keys.__getitem__)
    sources = [i if i < known else None for i in order] + list(range(known, len(branch.children)))

    def moved(by_child: Any, new: Any) -> Any:
        return by_child and tuple(new if i is None else by_child[i] for i in sources)

    surrogates = tuple(
        evolve(each, children=tuple(map(sources.index, each.children)))
        for each in fallback.surrogates
    )
    missing, unseen = moved(fallback.missing, 0.0), moved(fallback.unseen, 0.0)
    return Branch(
        Multiway(feature.name, [levels[i] for i in order]),
        moved(branch.children, _empty(branch, classifies=False)),
        Fallback(missing, unseen, surrogates, fallback.learned),
        *branch.figures,
    )


def _renewed(fallback: Fallback, weights: Sequence[float]) -> Fallback:
    """A fallback for children of these weights.

    Proportions follow the weights, and so does the majority way behind surrogates. Proportions
    stay where a single child has weight, since they would then pass for a side that was chosen.
    """
    shares: Shares | None = fallback.missing
    if shares is None or fallback.learned:
        return fallback
    if max(shares) < 1 and max(weights) < (total := sum(weights)):
        shares = tuple([weight / total for weight in weights])
    elif max(shares) == 1 and fallback.surrogates and any(weights):
        shares = to_heaviest(weights)
    else:
        return fallback
    unseen = shares if fallback.unseen == fallback.missing else fallback.unseen
    return Fallback(shares, unseen, fallback.surrogates)


def _branch(node: Node, division: Division, children: tuple[Node, ...]) -> Branch:
    split, fallback, _ = division
    if fallback.surrogates:  # the rows that they placed have a say in the majority way
        fallback = _renewed(fallback, [child.weight for child in children])
    return Branch(split, children, fallback, *node.figures)
