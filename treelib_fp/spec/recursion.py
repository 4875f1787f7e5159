"""Growing a tree, step by step. `records` has the bookkeeping that is left out here."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
from toolz import dissoc, groupby, merge, pluck

from treelib_fp.protocols import Choice, Config, OpenNode, Winner
from treelib_fp.protocols.choosing import Priority, first_best, margin, priority
from treelib_fp.spec.records import Problem, Records, read, sent, weight
from treelib_fp.table.read import Reading
from treelib_fp.tree.folds import node_at, with_children
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.routing import place
from treelib_fp.tree.splits import IsMissing, Split
from treelib_fp.tree.values import Path, at_least

Priorities = Mapping[Path, Priority]


def grow(data: Any, target: Any, config: Config, **reading: Unpack[Reading]) -> Tree:
    """The tree that `treelib_fp.grow` gives, for any configuration without `search` or `bins`.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> grow(days, "play", tl.id3()).root.split == tl.grow(days, "play", tl.id3()).root.split
    True
    """
    problem, records = read(data, target, config, reading)
    inherit, most = problem.config.inherit, problem.config.max_leaves
    root, queue = subtree(problem, records, (), inherit and inherit.start)
    if most is not None:
        root = trimmed(root, (), best_first(root, queue, {()} & queue.keys(), most - 1))
    return problem.finished(root)


def subtree(problem: Problem, records: Records, path: Path, state: Any) -> tuple[Node, Priorities]:
    """The tree of some records, and the priority of each of its branches."""
    config, leaf, node = problem.config, problem.leaf(records), problem.node(records, path, state)
    stops = (
        leaf.risk == 0
        or len(path) == config.max_depth
        or not at_least(leaf.weight, config.min_split or 0)
    )
    found = {} if stops else winners(problem, records, node)
    chosen = config.choose(node, tuple(pluck(0, found.values()))) if found else None
    if chosen is None:
        return leaf, {}
    (winner, where), split = found[chosen.feature], chosen.split
    least = -np.inf if config.min_gain is None else config.min_gain
    if winner.score < least - margin(winner.score, node.impurity):
        return leaf, {}

    rivals_of = partial(rivals, problem, records, node, winner)
    fallback = config.missing.fallback(Choice(split, winner.weights.tolist(), where, rivals_of))
    groups = sent(records, split, fallback, len(winner.children), problem.schema.layout)
    states = problem.states(node, split, groups)
    below = [subtree(problem, group, (*path, i), states[i]) for i, group in enumerate(groups)]
    children, queues = zip(*below, strict=True)
    fallback = config.missing.settled(fallback, [child.weight for child in children])
    own = {path: priority(node.weight, winner.score, node.impurity, path)}
    return Branch(split, children, fallback, *leaf.figures), merge(own, *queues)


def winners(problem: Problem, records: Records, node: OpenNode) -> dict[Any, tuple[Winner, Any]]:
    """Each feature's best candidate, the first on a tie, and where it puts the missing values."""
    found = {}
    for feature in problem.schema.layout.features:
        tried = [
            (problem.candidate(node, records, feature, split, groups), where)
            for split, groups, where in partitions(problem, records, node, feature)
            if sum(at_least(weight(each), problem.config.min_leaf or 0) for each in groups) >= 2
        ]
        scores = np.array([problem.config.score(candidate) for candidate, _ in tried], float)
        if (best := first_best(scores, node.impurity).item()) >= 0:
            candidate, where = tried[best]
            winner = problem.winner(candidate, scores[best], (scores > -np.inf).sum())
            found[feature.name] = winner, where
    return found


def partitions(
    problem: Problem, records: Records, node: OpenNode, feature: Feature
) -> Iterator[tuple[Split, Sequence[Records], int | None]]:
    """Each split that is offered with its children's records, for each place of the missing."""
    config, layout = problem.config, problem.schema.layout
    lacking = groupby(lambda record: record.values[feature.name] is None, records)
    if False not in lacking:
        return
    for split in config.strategy(feature)(problem.column(node, records, feature)):
        by_child = groupby(lambda record, s=split: place(s, record.values, layout), records)
        groups = [tuple(by_child.get(i, ())) for i in range(len(split.conditions))]
        unplaced = tuple(by_child.get(None, ()))
        for where in config.missing.places(len(groups)) if unplaced else [None]:
            filled = [each + unplaced * (i == where) for i, each in enumerate([*groups, ()])]
            if all(groups):
                yield split, filled if filled[-1] else filled[:-1], where
    if True in lacking and 1 in config.missing.places(1):
        yield IsMissing(feature.name), [tuple(lacking[True]), tuple(lacking[False])], 0


def rivals(
    problem: Problem, records: Records, node: OpenNode, chosen: Winner, config: Config
) -> Iterator[Winner]:
    """The other features' winners, best first, when the class is the chosen split's child."""
    problem, records = problem.relabelled(records, chosen.split, config)
    node = problem.node(records, node.path, None)
    left = list(pluck(0, dissoc(winners(problem, records, node), chosen.feature).values()))
    while left:
        yield left.pop(first_best(np.array([each.score for each in left]), node.impurity).item())


def best_first(root: Node, queue: Priorities, waiting: set[Path], spare: int) -> set[Path]:
    """The branches that add at most `spare` leaves, taken in order of priority."""
    if not waiting:
        return set()
    path = min(waiting, key=queue.__getitem__)
    children = {(*path, i) for i in range(len(node_at(root, path).children))}
    if len(children) - 1 > spare:
        return best_first(root, queue, waiting - {path}, spare)
    waiting = (waiting - {path}) | (children & queue.keys())
    return {path} | best_first(root, queue, waiting, spare - len(children) + 1)


def trimmed(node: Node, path: Path, kept: set[Path]) -> Node:
    """A tree in which only the nodes at these paths are branches."""
    if isinstance(node, Leaf) or path not in kept:
        return Leaf(*node.figures)
    children = (trimmed(child, (*path, i), kept) for i, child in enumerate(node.children))
    return with_children(node, tuple(children))
