"""Growing a tree, step by step. `records` has the bookkeeping that is left out here."""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np
from toolz import dissoc, groupby, pluck

from treelib_fp.protocols import Choice, Config, Winner
from treelib_fp.protocols.choosing import Priority, first_best, margin, priority
from treelib_fp.spec.records import Group, Records, read, weight
from treelib_fp.table.read import Reading
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Branch, Node, Tree
from treelib_fp.tree.splits import Fallback, IsMissing, Split
from treelib_fp.tree.values import Path, at_least


class Division(NamedTuple):
    """How the records at a node are divided among its children."""

    split: Split
    fallback: Fallback
    children: Sequence[Group]
    priority: Priority


def grow(data: Any, target: Any, config: Config, **reading: Unpack[Reading]) -> Tree:
    """The tree that `treelib_fp.grow` gives, for any configuration without `search` or `bins`.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> grow(days, "play", tl.id3()).root.split == tl.grow(days, "play", tl.id3()).root.split
    True
    """
    root = read(data, target, config, reading)
    most = config.max_leaves
    branches = None if most is None else best_first(divisions([root]), most - 1)
    return root.finished(subtree(root, branches))


def subtree(group: Group, branches: Container[Path] | None) -> Node:
    """The tree of a group of records. If `branches` are given, it has no others."""
    if not ((branches is None or group.path in branches) and (divided := division(group))):
        return group.leaf
    children = tuple(subtree(child, branches) for child in divided.children)
    fallback = group.config.missing.settled(divided.fallback, [each.weight for each in children])
    return Branch(divided.split, children, fallback, *group.leaf.figures)


def division(group: Group) -> Division | None:
    """The chosen one of the features' winners, or `None` for a leaf."""
    config, node = group.config, group.node
    is_small = not at_least(node.weight, config.min_split or 0)
    if group.leaf.risk == 0 or node.depth == config.max_depth or is_small:
        return None

    found = winners(group)
    chosen = config.choose(node, tuple(pluck(0, found.values()))) if found else None
    if chosen is None:
        return None
    winner, place = found[chosen.feature]
    score, split, weights = winner.score, winner.split, winner.weights.tolist()
    if config.min_gain is not None and score < config.min_gain - margin(score, node.impurity):
        return None

    fallback = config.missing.fallback(
        Choice(split, weights, place, partial(rivals, group, winner))
    )
    children = group.children(split, fallback, len(weights))
    return Division(
        split, fallback, children, priority(node.weight, score, node.impurity, node.path)
    )


def winners(group: Group) -> dict[Any, tuple[Winner, int | None]]:
    """Each feature's best candidate, the first on a tie, and where it puts the missing values."""
    found = {}
    for feature in group.features:
        tried = [
            (group.candidate(feature, split, children), place)
            for split, children, place in partitions(group, feature)
            if sum(at_least(weight(child), group.config.min_leaf or 0) for child in children) >= 2
        ]
        scores = np.array([group.score(candidate) for candidate, _ in tried])
        if (best := first_best(scores, group.node.impurity).item()) >= 0:
            candidate, place = tried[best]
            allowed = np.count_nonzero(scores > -np.inf)
            found[feature.name] = group.winner(candidate, scores[best], allowed), place
    return found


def partitions(group: Group, feature: Feature) -> Iterator[tuple[Split, list[Records], int | None]]:
    """Each split that is offered with its children's records, for each place of the missing."""
    config = group.config
    lacking = groupby(lambda record: record.values[feature.name] is None, group.records)
    if False not in lacking:
        return
    for split in config.strategy(feature)(group.column(feature)):
        placed, unplaced = group.placed(split)
        for place in config.missing.places(len(placed)) if unplaced else [None]:
            children = [child + unplaced * (i == place) for i, child in enumerate([*placed, ()])]
            if all(placed):
                yield split, list(filter(None, children)), place
    if True in lacking and 1 in config.missing.places(1):
        yield IsMissing(feature.name), [tuple(lacking[True]), tuple(lacking[False])], 0


def rivals(group: Group, chosen: Winner, config: Config) -> Iterator[Winner]:
    """For surrogates: the other features' winners, best first, at telling the chosen child."""
    group = group.relabelled(chosen.split, config)
    left = [winner for winner, _ in winners(group).values() if winner.feature != chosen.feature]
    while left:
        scores = np.array([winner.score for winner in left])
        yield left.pop(first_best(scores, group.node.impurity).item())


def divisions(groups: Sequence[Group]) -> dict[Path, Division]:
    """The division of each group that has one."""
    return {group.path: divided for group in groups if (divided := division(group))}


def best_first(waiting: dict[Path, Division], spare: int) -> set[Path]:
    """For `max_leaves`: the branches that add at most `spare` leaves, in order of priority."""
    if not waiting:
        return set()
    path = min(waiting, key=lambda path: waiting[path].priority)
    children, rest = waiting[path].children, dissoc(waiting, path)
    if len(children) - 1 > spare:
        return best_first(rest, spare)
    return {path} | best_first(rest | divisions(children), spare - (len(children) - 1))
