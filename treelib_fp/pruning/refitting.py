"""Re-estimating subtrees from other rows, all of them a level at a time."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import isclose
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import define, evolve

from treelib_fp.arrays import Index, Ints, bounds_of, in_windows, sizes_of
from treelib_fp.errors import PartError
from treelib_fp.inference.router import UNSEEN, route
from treelib_fp.parts.missing import to_heaviest
from treelib_fp.protocols.statistic import OneHot, RowStatistic, Statistic, Totals
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Branch, Leaf, Node
from treelib_fp.tree.splits import Division, Fallback, Multiway, Shares
from treelib_fp.tree.stacks import mapped, unstacked
from treelib_fp.tree.values import MARGIN, Moments, at_least

if TYPE_CHECKING:
    from treelib_fp.pruning.training import Training


MOST_FRACTIONS = 2**22
"""About how many rows and fractions of rows are sent to the children of a batch of nodes."""


def batches(sizes: Sequence[int], nodes: Iterable[Node]) -> list[slice]:
    """Runs of nodes, with so many rows each, whose children's rows fit in memory together."""
    fan_outs = [
        len(node.children)
        if isinstance(node, Branch) and max(node.fallback.missing or [1]) < 1
        else 1
        for node in nodes
    ]
    return in_windows(np.multiply(sizes, fan_outs), MOST_FRACTIONS)


@define
class _Draft:
    """A subtree to re-estimate. `node` gives way to its new figures, and last to the new subtree.

    It is `covered` while its rows are sure to include all that it had. If it then weighs what it
    did, they are the same rows, and it stays as it is.
    """

    node: Node
    parent: Node | None
    covered: bool
    division: Division | None = None
    p_value: float | None = None
    children: Sequence["_Draft"] = ()


def refitted(
    training: "Training",
    rows: Rows,
    bounds: Ints,
    roots: Sequence[Node],
    supersets: bool,
    keep_risks: bool,
) -> tuple[Node, ...]:
    """Each subtree with the figures that its group of rows gives it."""
    every = [_Draft(root, None, supersets) for root in roots]
    work = [(rows, bounds, every[:])]
    while work:
        rows, bounds, drafts = work.pop()
        if len(runs := batches(sizes_of(bounds).tolist(), (x.node for x in drafts))) > 1:
            work += [_of(run, rows, bounds, drafts) for run in runs]
        elif below := _step(training, rows, bounds, drafts, keep_risks):
            work.append((*training.partition(rows, bounds, [x.division for x in drafts]), below))
            every += below
    for draft in reversed(every):
        if draft.division is not None:
            split, fallback, _ = draft.division
            children = [x.node for x in draft.children]
            figures: Any = *draft.node.figures, draft.p_value
            draft.node = Branch(split, children, fallback, *figures)
    return tuple(draft.node for draft in every[: len(roots)])


def _of(
    run: slice, rows: Rows, bounds: Ints, drafts: Sequence[_Draft]
) -> tuple[Rows, Ints, list[_Draft]]:
    """Some of the drafts, after their rows and the bounds of those."""
    ends = bounds[run.start : run.stop + 1]
    return rows.take(slice(ends[0], ends[-1])), ends - ends[0], [*drafts[run]]


def _step(
    training: "Training", rows: Rows, bounds: Ints, drafts: Sequence[_Draft], keep_risks: bool
) -> list[_Draft]:
    """Re-estimate some nodes, and return the drafts of their children."""
    asking: list[Node] = []
    for draft, leaf in zip(drafts, _estimated(training, rows, bounds, drafts), strict=True):
        stays = (
            draft.covered
            and leaf.weight > 0
            and isclose(leaf.weight, draft.node.weight, rel_tol=MARGIN)
        )
        if isinstance(old := draft.node, Branch) and (keep_risks or _same_rows(old, leaf)):
            draft.p_value = old.p_value
        leaf = evolve(leaf, risk=draft.node.risk) if keep_risks else leaf
        draft.node, node = (draft.node, leaf) if stays else (leaf, draft.node)
        asking.append(node)
    for draft, node, placed in zip(drafts, *_placed(rows, bounds, asking), strict=True):
        if isinstance(node, Branch):
            draft.division = Division(node.split, _renewed(node.fallback, placed), len(placed))
            as_before = node.fallback.learned or at_least(sum(placed), draft.node.weight)
            draft.children = [
                _Draft(x, draft.node, draft.covered and as_before) for x in node.children
            ]
    return [child for draft in drafts for child in draft.children]


def _same_rows(old: Node, new: Node) -> bool:
    """As far as their figures tell. A p-value says nothing of other rows."""
    pairs = (old.weight, new.weight), (old.impurity, new.impurity)
    return all(isclose(*pair, rel_tol=MARGIN) for pair in pairs)


def _estimated(
    training: "Training", rows: Rows, bounds: Ints, drafts: Sequence[_Draft]
) -> list[Leaf]:
    """Each group of rows as a leaf. One that has no rows, or no value, answers as its parent."""
    statistic, filled = training.config.statistic, (sizes_of(bounds) > 0).tolist()
    try:
        leaves = iter(training.leaves(rows, np.unique(bounds)) if rows.size else ())
    except PartError:
        if half := len(drafts) // 2:
            runs = slice(0, half), slice(half, len(drafts))
            return [
                x for run in runs for x in _estimated(training, *_of(run, rows, bounds, drafts))
            ]
        if (parent := drafts[0].parent) is None or statistic.classifies:
            raise
        return [_unanswered(statistic, rows, parent)]
    return [
        next(leaves) if has_rows else _empty(each.parent or each.node, statistic.classifies)
        for has_rows, each in zip(filled, drafts, strict=True)
    ]


def _unanswered(statistic: Statistic, rows: Rows, parent: Node) -> Leaf:
    """A leaf with the tally of some rows, and the value and impurity of its parent."""
    origin = rows.target[0] if statistic.centred else None
    target = rows.target if origin is None else rows.target - origin
    if isinstance(statistic, RowStatistic):
        sums = np.array(statistic.summary(rows), float)
    elif isinstance(numbers := statistic.numbers(target, rows), OneHot):
        sums = np.bincount(numbers.slots, rows.weights, numbers.width)
    else:
        sums = np.array(numbers, float) @ rows.weights
    tally = statistic.stored(statistic.tally(Totals(np.float64(rows.weight), sums, origin)))
    (tally,) = unstacked(mapped(lambda field: np.array([field]), tally))
    count = None if rows.table.counts is None else float(rows.counts.sum())
    risk = parent.risk * rows.weight / parent.weight
    return Leaf(parent.value, rows.weight, parent.impurity, tally, risk, None, count)


def _empty(parent: Node, classifies: bool) -> Leaf:
    """A leaf without rows, which answers as its parent does."""
    shares = parent.shares if classifies else None
    return Leaf(parent.value, 0.0, 0.0, _emptied(parent.tally), 0.0, shares, 0.0)


def _emptied(tally: Any) -> Any:
    if isinstance(tally, Moments):
        return Moments(0.0, tally.mean, 0.0)
    if isinstance(tally, tuple):
        return getattr(tally, "_make", tuple)(map(_emptied, tally))
    return 0.0


def _placed(
    rows: Rows, bounds: Ints, nodes: Sequence[Node]
) -> tuple[Sequence[Node], list[list[float]]]:
    """The nodes with leaves for new levels, and the weight that they place in each child.

    As in growth, surrogates count only where they leave no row to the majority way.
    """

    def routed(nodes: Sequence[Node], fallbacks: list[Fallback] | None) -> Index:
        splits = [node.split if isinstance(node, Branch) else None for node in nodes]
        return route(rows.table, rows.index, bounds, splits, fallbacks)

    if not any(node.children for node in nodes):
        return nodes, [[]] * len(nodes)
    child, sizes = routed(nodes, None), sizes_of(bounds)
    if (wider := _with_new_levels(rows, bounds, nodes, child)) is not None:
        nodes, child = wider, routed(wider, None)
    fallbacks = [node.fallback if isinstance(node, Branch) else Fallback() for node in nodes]
    if any(each.surrogates for each in fallbacks):
        helped, owner = routed(nodes, fallbacks), np.arange(len(nodes)).repeat(sizes)
        child = np.where(np.isin(owner, owner[helped < 0]), child, helped)
    offsets = bounds_of(np.array([len(node.children) for node in nodes]))
    slots = np.where(child >= 0, offsets[:-1].repeat(sizes) + child, offsets[-1])
    weights = np.bincount(slots, rows.weights, offsets[-1]).tolist()
    return nodes, [weights[start:stop] for start, stop in pairwise(offsets.tolist())]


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
    order = sorted(range(len(keys)), key=keys.__getitem__)
    known, empty = len(branch.split.conditions), _empty(branch, classifies=False)
    sources = [[i] * (i < known) for i in order] + [[i] for i in range(known, len(branch.children))]
    return Branch(
        Multiway(feature.name, [levels[i] for i in order]),
        [branch.children[each[0]] if each else empty for each in sources],
        regrouped(branch.fallback, sources),
        *branch.figures,
    )


def regrouped(fallback: Fallback, groups: Sequence[Sequence[int]]) -> Fallback:
    """A fallback for new children, each of which stands for some of the old ones, or for none."""
    group_of = {at: number for number, group in enumerate(groups) for at in group}

    def joined(shares: Shares | None) -> Shares | None:
        return shares and tuple(sum((shares[at] for at in group), 0.0) for group in groups)

    surrogates = tuple(
        evolve(each, children=tuple(group_of[at] for at in each.children))
        for each in fallback.surrogates
    )
    return Fallback(joined(fallback.missing), joined(fallback.unseen), surrogates, fallback.learned)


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
