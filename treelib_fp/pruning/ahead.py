"""Choosing each split by the tree that can be grown below it."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, islice
from math import inf, isfinite
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias, cast

from attrs import field, frozen
from attrs.validators import le
from toolz import groupby

from treelib_fp.errors import DataError, name_of
from treelib_fp.options import function, number_from
from treelib_fp.parts.chance import FREE_LEVELS, adjusted_gain
from treelib_fp.parts.combinators import with_vetoes
from treelib_fp.parts.scores import gain
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.protocols.views import Candidate
from treelib_fp.pruning.budgets import Budget, Cost, Pruning
from treelib_fp.pruning.grafting import Stem, assembled
from treelib_fp.pruning.shortlist import shortlists
from treelib_fp.pruning.training import Site, Training
from treelib_fp.tree.folds import with_children
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.splits import Division, Split
from treelib_fp.tree.values import Path, at_least

MOST_LEAVES, MOST_DEPTH = 256, 10
"""A search needs `max_leaves` or `max_depth` to be within these."""

MOST_LUCK = 0.1
"""The share of its gain that a new split on a column of many levels may owe to chance."""

BATCH_CELLS = 2**22
"""About how many rows times features are tried at once."""


def training_cost(node: Node) -> float:
    """What a node costs as a leaf: its risk plus its weighted impurity.

    >>> training_cost(Leaf("a", weight=4.0, impurity=0.375, tally=(3.0, 1.0), risk=1.0))
    2.5
    """
    return node.risk + node.weight * node.impurity


@frozen(kw_only=True)
class lookahead:
    """A search that tries several splits at each node, with greedy growth below each.

    It starts from the greedy tree and, from the root down, keeps the split and the division of
    `max_leaves` whose leaves have the least `cost` in all. So it never costs more than the greedy
    tree. It tries `candidates` splits a node, and adds no leaf of under `min_share` of the weight.

    >>> import treelib_fp as tl
    >>> rows = [(a ^ b if i else a, a, b, a ^ b) for a in (0, 1) for b in (0, 1) for i in range(5)]
    >>> greedy = tl.grow(rows, -1, tl.cart(max_depth=2))
    >>> ahead = tl.grow(rows, -1, tl.cart(max_depth=2, search=lookahead()))
    >>> [sum(leaf.risk for leaf in tl.leaves(tree)) for tree in (greedy, ahead)]
    [2.0, 0.0]
    """

    candidates: int = field(default=16, validator=number_from(1, Integral))
    min_share: float = field(default=0.005, validator=[number_from(0), le(0.5)])
    cost: Cost = field(default=training_cost, converter=function, repr=name_of)
    needs_rows = True

    def __call__(self, training: Training) -> Tree:
        config, top = training.config, training.site
        wary = _wary(training, min(self.min_share, 0.5 / max(_most_leaves(config), 2)))
        (greedy,) = training.grow([top])
        budget = Budget(partial(_priced, self.cost), config.max_leaves)
        tasks = [_Task(top, budget, budget.better(budget.whole(greedy), greedy))]
        stems: list[Stem] = []
        while tasks:
            tasks = _improved(wary, tasks, self.candidates)
            sizes = (len(task.best.below) for task in tasks)
            firsts = accumulate(sizes, initial=len(stems) + len(tasks))
            stems += map(_stem, tasks, firsts)
            tasks = _below(wary, [task for task in tasks if task.best.below])
        return training.tree(assembled(stems)[0])


def _most_leaves(config: Config) -> float:
    """The most leaves that a binary tree may have, if that is few enough to search."""
    leaves, depth = config.max_leaves or inf, inf if config.max_depth is None else config.max_depth
    if leaves > MOST_LEAVES and depth > MOST_DEPTH:
        raise DataError(
            f"lookahead() searches for small trees, but got max_leaves={config.max_leaves} and "
            f"max_depth={config.max_depth}. Set max_leaves to {MOST_LEAVES} or less, or max_depth "
            f"to {MOST_DEPTH} or less"
        )
    return min(leaves, 2 ** min(depth, MOST_DEPTH))


def _wary(training: Training, share: float) -> Training:
    """The training without the splits that fit by luck, which a search by cost would seek out."""
    config, features = training.config, training.schema.layout.features
    whole = training.site.whole or training.site.rows.weight
    if config.least_weights(whole)[0] < share * whole:
        training = training.changed(min_leaf=share)
    if all(each.ordered or len(each.levels) <= FREE_LEVELS for each in features):
        return training
    return training.changed(score=with_vetoes(config.score, _is_lucky))


def _is_lucky(candidate: Candidate) -> Any:
    many = candidate.levels > FREE_LEVELS
    return many and adjusted_gain(candidate) < (1 - MOST_LUCK) * gain(candidate)


def _priced(cost: Cost, node: Node) -> float:
    price = checked("cost", cost, lambda node: float(cost(node)), node)
    if not isfinite(price):
        raise fault("cost", cost, f"returned {price}", node)
    return price


class _Task(NamedTuple):
    """A node to improve, what it may spend, and the best subtree that is known for it."""

    site: Site
    budget: Budget
    best: Pruning

    def may_split(self, config: Config) -> bool:
        weight = self.best.node.weight
        return (
            self.budget.leaves != 1
            and self.best.node.risk != 0
            and (config.max_depth is None or len(self.site.path) < config.max_depth)
            and at_least(weight, config.least_weights(self.site.whole or weight)[1])
        )


_Trial: TypeAlias = tuple[_Task, Split]


def _improved(training: Training, tasks: Sequence[_Task], candidates: int) -> list[_Task]:
    """The tasks, each with the best of what it had and what its shortlist leads to."""
    by_path = {task.site.path: task for task in tasks}
    tasks = [task for task in tasks if task.may_split(training.config)]
    lists = shortlists(training, [task.site for task in tasks], candidates)
    trials = [(task, split) for task, own in zip(tasks, lists, strict=True) for split in own]
    for batch in _batches(trials, len(training.schema.layout.features)):
        for path, root in _tried(training, batch):
            site, budget, best = by_path[path]
            by_path[path] = _Task(site, budget, budget.better(best, root))
    return list(by_path.values())


def _batches(trials: Sequence[_Trial], features: int) -> Iterator[list[_Trial]]:
    """The trials in runs that have one budget, and a bounded number of cells."""
    for alike in groupby(lambda trial: trial[0].budget.leaves, trials).values():
        start = cells = 0
        for stop, (task, _) in enumerate(alike, 1):
            cells += task.site.rows.size * features
            if cells >= BATCH_CELLS or stop == len(alike):
                yield alike[start:stop]
                start, cells = stop, 0


def _tried(training: Training, trials: Sequence[_Trial]) -> list[tuple[Path, Node]]:
    """Each split that is allowed, as a branch with a greedy tree below each child."""
    sites, leaves = [task.site for task, _ in trials], trials[0][0].budget.leaves
    branches = training.branch(sites, [split for _, split in trials])
    made = [(site, branch) for site, branch in zip(sites, branches, strict=True) if branch]
    children = training.divide([site for site, _ in made], [branch for _, branch in made])
    below = training.changed(max_leaves=leaves and leaves - 1)
    grown = iter(below.grow([child for group in children for child in group]))
    return [
        (site.path, with_children(branch, tuple(islice(grown, len(branch.children)))))
        for site, branch in made
    ]


def _below(training: Training, tasks: Sequence[_Task]) -> list[_Task]:
    """The tasks of the children."""
    branches = [cast(Branch, task.best.node) for task in tasks]
    children = training.divide([task.site for task in tasks], branches)
    return [
        _Task(*child)
        for (_, budget, best), sites in zip(tasks, children, strict=True)
        for child in zip(sites, budget.divided(best), best.below, strict=True)
    ]


def _stem(task: _Task, first: int) -> Stem:
    node, below = task.best.node, task.best.below
    if isinstance(node, Leaf) or not below:
        return Stem(Leaf(*node.figures))
    return Stem(node, Division(node.split, node.fallback, len(below)), first)
