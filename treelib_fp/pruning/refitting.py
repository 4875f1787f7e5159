"""Re-estimating subtrees from other rows, all of them a level at a time."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, compress, pairwise, takewhile
from math import isclose
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Array, Index, Ints, bounds_of, sizes_of
from treelib_fp.errors import PartError
from treelib_fp.inference.router import UNSEEN, route
from treelib_fp.parts.missing import to_heaviest
from treelib_fp.protocols.statistic import OneHot, RowStatistic, Statistic, Totals
from treelib_fp.pruning.grafting import Stem, assembled
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Branch, Leaf, Node
from treelib_fp.tree.splits import Division, Fallback, Multiway, Shares
from treelib_fp.tree.values import MARGIN, Moments, at_least

if TYPE_CHECKING:
    from treelib_fp.pruning.training import Training


MOST_FRACTIONS = 2**22
"""About how many rows and fractions of rows are sent to the children of a batch of nodes."""


def fitting_in_memory(nodes: Iterable[tuple[int, Node]]) -> int:
    """How many of these nodes, each with its number of rows, to divide at once: at least one."""
    made = (size * _fan_out(node) for size, node in nodes)
    return max(sum(1 for _ in takewhile(MOST_FRACTIONS.__ge__, accumulate(made))), 1)


def _fan_out(node: Node) -> int:
    """The most children that one row may go to."""
    shared = isinstance(node, Branch) and max(node.fallback.missing or [1]) < 1
    return len(node.children) if shared else 1


class _Pending(NamedTuple):
    """A subtree to re-estimate, its new parent, and where among the stems it goes.

    It is `covered` while its rows are sure to include all that it had. If it then weighs what it
    did, they are the same rows, and it stays as it is.
    """

    place: int
    node: Node
    parent: Node | None
    covered: bool


def refitted(
    training: "Training", rows: Rows, bounds: Ints, roots: Sequence[Node], supersets: bool
) -> tuple[Node, ...]:
    """Each subtree with the figures that its group of rows gives it."""
    stems = list(map(Stem, roots))
    work = [(rows, bounds, [_Pending(i, root, None, supersets) for i, root in enumerate(roots)])]
    while work:
        rows, bounds, pending = work.pop()
        sizes = sizes_of(bounds).tolist()
        now = fitting_in_memory([(n, each.node) for n, each in zip(sizes, pending, strict=True)])
        if now < len(pending):
            rest = rows.take(slice(bounds[now], None)), bounds[now:] - bounds[now], pending[now:]
            work += [rest, (rows.take(slice(bounds[now])), bounds[: now + 1], pending[:now])]
        elif below := _step(training, rows, bounds, pending, stems):
            divisions = [stems[each.place].division for each in pending]
            work.append((*training.partition(rows, bounds, divisions), below))
    return tuple(assembled(stems)[: len(roots)])


def _step(
    training: "Training", rows: Rows, bounds: Ints, pending: Sequence[_Pending], stems: list[Stem]
) -> list[_Pending]:
    """Re-estimate some nodes, write their stems, and return their children."""
    found: list[Node] = list(_estimated(training, rows, bounds, pending))
    nodes = [each.node for each in pending]
    for i in compress(range(len(nodes)), (each.covered for each in pending)):
        if found[i].weight and isclose(found[i].weight, nodes[i].weight, rel_tol=MARGIN):
            found[i], nodes[i] = nodes[i], found[i]
    below: list[_Pending] = []
    for each, new, node, placed in zip(pending, found, *_placed(rows, bounds, nodes), strict=True):
        if isinstance(node, Leaf):
            stems[each.place] = Stem(new)
            continue
        fallback = _renewed(node.fallback, placed)
        stems[each.place] = Stem(new, Division(node.split, fallback, len(placed)), len(stems))
        as_before = fallback.learned or at_least(sum(placed), new.weight)
        for child in node.children:
            below.append(_Pending(len(stems), child, new, each.covered and as_before))
            stems.append(Stem(child))
    return below


def _estimated(
    training: "Training", rows: Rows, bounds: Ints, pending: Sequence[_Pending]
) -> list[Leaf]:
    """Each group of rows as a leaf. One that has no rows, or no value, answers as its parent."""
    statistic, filled = training.config.statistic, (sizes_of(bounds) > 0).tolist()
    try:
        leaves = iter(training.leaves(rows, np.unique(bounds)) if rows.size else ())
    except PartError:
        if len(pending) > 1:
            groups = (rows.take(slice(*ends)) for ends in pairwise(bounds.tolist()))
            return [
                _estimated(training, own, np.array([0, own.size]), [each])[0]
                for own, each in zip(groups, pending, strict=True)
            ]
        if (parent := pending[0].parent) is None or statistic.classifies:
            raise
        return [_unanswered(training, rows, parent)]
    return [
        next(leaves) if has_rows else _empty(each.parent or each.node, statistic.classifies)
        for has_rows, each in zip(filled, pending, strict=True)
    ]


def _unanswered(training: "Training", rows: Rows, parent: Node) -> Leaf:
    """A leaf with the tally of some rows, and the value and impurity of its parent."""
    statistic = training.config.statistic
    only_tally = (_OnlySummary if isinstance(statistic, RowStatistic) else _OnlyTally)(statistic)
    tallying = training.changed(statistic=only_tally, impurity=lambda tally: 0.0)
    (leaf,) = tallying.leaves(rows, np.array([0, rows.size]))
    risk = parent.risk * leaf.weight / parent.weight
    return evolve(leaf, value=parent.value, impurity=parent.impurity, risk=risk)


@frozen
class _OnlyTally(Statistic):
    """Another statistic's tally, without its value and risk."""

    other: Any

    @property
    def centred(self) -> bool:  # type: ignore[override]
        return bool(self.other.centred)

    def numbers(self, target: Array, rows: Rows) -> Sequence[Array] | OneHot:
        return self.other.numbers(target, rows)  # type: ignore[no-any-return]

    def tally(self, totals: Totals) -> Any:
        return self.other.stored(self.other.tally(totals))

    def value(self, tally: Any) -> float:
        return 0.0

    risk = value


class _OnlySummary(RowStatistic, _OnlyTally):  # type: ignore[misc]
    def summary(self, rows: Rows) -> Sequence[float]:
        return self.other.summary(rows)  # type: ignore[no-any-return]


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
