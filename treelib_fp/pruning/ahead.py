"""Choosing each split by the tree that can be grown below it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count, islice
from math import inf, isfinite
from numbers import Integral
from typing import Any, NamedTuple, cast

import numpy as np
from attrs import field, frozen
from attrs.validators import le
from toolz import concat, groupby, unique

from treelib_fp.arrays import in_windows
from treelib_fp.errors import DataError, name_of
from treelib_fp.options import function, number_from
from treelib_fp.parts.scores import FREE_LEVELS, adjusted_gain, gain, with_vetoes
from treelib_fp.parts.strategies import thresholds
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.offers import Strategy, strategies_for
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.protocols.views import Candidate, Column, Winner
from treelib_fp.pruning.budgets import Budget, Cost, Pruning
from treelib_fp.pruning.training import Site, Training
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.folds import with_children
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.splits import Split, Threshold, features_of
from treelib_fp.tree.values import Name, Path, at_least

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
        wary = _wary(
            training, min(self.min_share, 0.5 / max(most_leaves(config, "lookahead()"), 2))
        )
        (greedy,) = training.grow([top])
        budget = Budget(partial(_priced, self.cost), config.max_leaves)
        task = _Task(top, budget, budget.better(budget.whole(greedy), greedy))
        return training.tree(*_searched(wary, [task], self.candidates))


def most_leaves(config: Config, search: str) -> float:
    """The most leaves that a binary tree may have, if that is few enough to search."""
    leaves, depth = config.max_leaves or inf, inf if config.max_depth is None else config.max_depth
    if leaves > MOST_LEAVES and depth > MOST_DEPTH:
        raise DataError(
            f"{search} searches for small trees, but got max_leaves={config.max_leaves} and "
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


def _searched(training: Training, tasks: Sequence[_Task], candidates: int) -> list[Node]:
    """The best subtree of each task: improve these nodes, and then all their children."""
    tasks = _improved(training, tasks, candidates)
    split = [task for task in tasks if task.best.below]
    sites = training.divide([x.site for x in split], [cast(Branch, x.best.node) for x in split])
    children = [
        _Task(*child)
        for (_, budget, best), own in zip(split, sites, strict=True)
        for child in zip(own, budget.divided(best), best.below, strict=True)
    ]
    found = iter(_searched(training, children, candidates) if children else ())
    return [
        with_children(cast(Branch, best.node), tuple(islice(found, len(best.below))))
        if best.below
        else Leaf(*best.node.figures)
        for _, _, best in tasks
    ]


def _improved(training: Training, tasks: Sequence[_Task], candidates: int) -> list[_Task]:
    """The tasks, each with the best of what it had and what its shortlist leads to."""
    by_path = {task.site.path: task for task in tasks}
    tasks = [task for task in tasks if task.may_split(training.config)]
    lists = _shortlists(training, [task.site for task in tasks], candidates)
    trials = [(task, split) for task, own in zip(tasks, lists, strict=True) for split in own]
    features = len(training.schema.layout.features)
    for alike in groupby(lambda trial: trial[0].budget.leaves, trials).values():
        cells = np.array([task.site.rows.size * features for task, _ in alike])
        for path, root in concat(
            _tried(training, alike[x]) for x in in_windows(cells, BATCH_CELLS)
        ):
            site, budget, best = by_path[path]
            by_path[path] = _Task(site, budget, budget.better(best, root))
    return list(by_path.values())


def _tried(training: Training, trials: Sequence[tuple[_Task, Split]]) -> list[tuple[Path, Node]]:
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


SCOUT_LEAVES = 9
"""The size of the greedy tree whose splits are tried first."""


def _shortlists(training: Training, sites: Sequence[Site], most: int) -> list[list[Split]]:
    """For each site, the splits of a small greedy tree, and then the best of the top features.

    Each is one that the configuration offers and allows at that very node. No two sites may have
    the same path.
    """
    scouts = training.changed(max_leaves=SCOUT_LEAVES).greedy(sites)
    scouted = [list(unique(_splits(scout.flat))) for scout in scouts]
    raised = _raised(training, sites, [splits[1:] for splits in scouted])
    found = []
    for splits, *winners in zip(scouted, raised, training.winners(sites, most), strict=True):
        others = [each.split for each in concat(winners) if _is_allowed(training.config, each)]
        found.append(list(unique(splits[:1] + others))[:most])
    return found


def _splits(flat: FlatTree) -> Iterator[Any]:
    """A tree's splits, level by level."""
    return (flat.split(node) for node in flat.branches.tolist())


def _is_allowed(config: Config, winner: Winner) -> bool:
    """Whether a winner reaches `min_gain`, and the chooser would take it if there were no other."""
    least, choose = config.min_gain, config.choose
    if least is not None and not at_least(winner.score, least):
        return False
    return checked("chooser", choose, choose, winner.node, (winner,)) is not None


def _raised(
    training: Training, sites: Sequence[Site], wanted: Sequence[Sequence[Split]]
) -> list[list[Winner]]:
    """Splits from further down as winners at their sites, one to a feature in each pass."""
    by_feature = [groupby(lambda split: features_of(split)[0], splits) for splits in wanted]
    found: dict[Path, list[Winner]] = {site.path: [] for site in sites}
    for turn in count():
        asked: dict[Name, dict[Path, Split]] = {}
        for site, groups in zip(sites, by_feature, strict=True):
            for name, splits in groups.items():
                if turn < len(splits):
                    asked.setdefault(name, {})[site.path] = splits[turn]
        if not asked:
            break
        due = [site for site in sites if any(site.path in paths for paths in asked.values())]
        like = _Like(training.config, asked)
        narrowed = training.changed(split_numeric=like, split_categorical=like)
        for winner in concat(narrowed.winners(due)):
            if winner.node.path in asked.get(winner.feature, ()):
                found[winner.node.path].append(winner)
    return list(found.values())


class _Like(NamedTuple):
    """A configuration's strategies, narrowed to the splits that are like the wanted ones."""

    config: Config
    wanted: Mapping[Name, Mapping[Path, Split]]

    def for_feature(self, feature: Feature) -> list[Strategy]:
        if feature.name not in self.wanted:
            return []
        strategies = strategies_for(self.config.strategy(feature), feature)
        return [partial(_alike, each, self.wanted[feature.name]) for each in strategies]

    def __call__(self, column: Column) -> Iterable[Split]:
        return list(concat(each(column) for each in self.for_feature(column.feature)))


def _alike(strategy: Strategy, wanted: Mapping[Path, Split], column: Column) -> Iterable[Split]:
    """The threshold in the same gap as the wanted one or, for any other split, all on offer.

    Thresholds that a strategy makes on demand are in order, so few of them need be made.
    """
    if (split := wanted.get(column.node.path)) is None:
        return ()
    offered: Any = checked("strategy", strategy, strategy, column)
    if not isinstance(split, Threshold):
        return offered  # type: ignore[no-any-return]
    key = column.feature.key

    def gap(each: Split) -> int:
        if not isinstance(each, Threshold):
            return -1
        return bisect_right(column.values, key(each.value), key=key)

    own = gap(split)
    if type(offered) is type(thresholds(column)):
        first = bisect_left(offered, own, key=gap)
        offered = offered[first : first + 1]
    return [each for each in offered if gap(each) == own]
