"""The splits that are worth trying at a node."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from toolz import concat, groupby, unique

from treelib_fp.parts import thresholds
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.offers import Strategy, strategies_for
from treelib_fp.protocols.parts import checked
from treelib_fp.protocols.views import Column, Winner
from treelib_fp.pruning.training import Site, Training
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Branch, Node
from treelib_fp.tree.splits import Split, Threshold, features_of
from treelib_fp.tree.values import Name, Path, at_least

SCOUT_LEAVES = 9
"""The size of the greedy tree whose splits are tried first."""


def shortlists(training: Training, sites: Sequence[Site], most: int) -> list[list[Split]]:
    """For each site, the splits of a small greedy tree, and then the best of the top features.

    Each is one that the configuration offers and allows at that very node. No two sites may have
    the same path.
    """
    scouts = training.changed(max_leaves=SCOUT_LEAVES).grow(sites)
    scouted = [list(unique(_splits(scout))) for scout in scouts]
    raised = _raised(training, sites, [splits[1:] for splits in scouted])
    found = []
    for splits, *winners in zip(scouted, raised, training.winners(sites, most), strict=True):
        others = [each.split for each in concat(winners) if _is_allowed(training.config, each)]
        found.append(list(unique(splits[:1] + others))[:most])
    return found


def _splits(root: Node) -> Iterator[Split]:
    """A tree's splits, level by level."""
    waiting = deque([root])
    while waiting:
        if isinstance(node := waiting.popleft(), Branch):
            yield node.split
            waiting += node.children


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
