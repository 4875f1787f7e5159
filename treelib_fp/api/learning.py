"""The steps of growing a tree, one call each, for learners."""

from collections.abc import Iterator
from itertools import chain, starmap
from typing import Any, NamedTuple, Unpack

import numpy as np

from treelib_fp.api.growing import table_for, trained
from treelib_fp.engine.candidates import Block
from treelib_fp.engine.fit import Running
from treelib_fp.engine.offered import blocks
from treelib_fp.engine.source import schema_of
from treelib_fp.engine.tallying import tallied
from treelib_fp.engine.training import TableTraining
from treelib_fp.engine.winners import scores_of
from treelib_fp.parts import class_counts, moments
from treelib_fp.protocols.choosing import margin
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound
from treelib_fp.protocols.statistic import Totals
from treelib_fp.table.read import Reading, read_training
from treelib_fp.tree.building import collector_idle
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import Name

SHOWN = 30
"""How many splits a `Ranking` prints."""


def tally(data: Any, target: Any, **reading: Unpack[Reading]) -> Any:
    """The weight of each class, in sorted order; or the `Moments` of a numeric target.

    >>> import treelib_fp as tl
    >>> tally(tl.datasets.play_tennis(), "play")
    array([5., 9.])
    """
    reading["features"] = ()
    table = read_training(data, target, classifies=None, **reading)
    statistic = bound(class_counts() if table.classes else moments(), schema_of(table))
    sums, origins, _, _ = tallied(
        statistic, table.rows.target, table.rows, np.array([0, len(table)])
    )
    totals = Totals(sums[0], sums[1:], origins)
    return statistic.tally(totals.at(0)) if table.classes else statistic.answers(totals).tallies[0]


class Ranked(NamedTuple):
    """A candidate for the root. `missing` is the child that took the rows without the value."""

    feature: Name
    split: Split
    score: float
    impurity_after: float
    missing: int | None


class Ranking(tuple[Ranked, ...]):
    """Candidates, best first. It prints as a table."""

    __slots__ = ()

    def __repr__(self) -> str:
        lines = [f"{'score':>10}  {'impurity after':>14}  split"]
        for _, split, score, after, missing in self[:SHOWN]:
            place = "" if missing is None else f", missing to child {missing}"
            lines.append(f"{score:10.4g}  {after:14.4g}  {split!r}{place}")
        if len(self) > SHOWN:
            lines.append(f"... and {len(self) - SHOWN:,} more")
        return "\n".join(lines)


def rank_splits(data: Any, target: Any, config: Config, **reading: Unpack[Reading]) -> Ranking:
    """Every candidate for the root that the configuration allows, best first.

    >>> import treelib_fp as tl
    >>> first = rank_splits(tl.datasets.play_tennis(), "play", tl.id3())[0]
    >>> first.feature, round(first.score, 3), round(first.impurity_after, 3)
    ('outlook', 0.247, 0.694)
    """
    return trained(_ranking, table_for(data, target, config, reading), config, Running())


@collector_idle()
def _ranking(training: TableTraining) -> Ranking:
    level, opened = training.opened([training.site])
    offered = (each for task in opened.tasks(level) for each in blocks(task()))
    found = dict(chain.from_iterable(starmap(_ranked, offered)))
    ranked = [found[order] for order in sorted(found)]
    scores = np.array([each.score for each in ranked])
    order = np.argsort(-scores)
    drops = -np.diff(scores[order], prepend=scores[order[:1]])
    tiers = (drops > margin(scores[order], level.impurities[0])).cumsum()
    return Ranking(ranked[i] for i in order[np.lexsort((order, tiers))].tolist())


def _ranked(rank: int, block: Block) -> Iterator[tuple[tuple[int, ...], Ranked]]:
    """A block's allowed candidates, each with its place in the order that settles ties."""
    scores = scores_of(block)
    if not len(kept := np.flatnonzero(scores > -np.inf)):
        return
    block, features = block.take(kept), block.level.fit.features
    splits = block.make(block.column, block.first)
    figures = zip(scores[kept].tolist(), block.impurity_after.tolist(), strict=True)
    places = zip(block.columns.feature[block.column].tolist(), block.first.tolist(), strict=True)
    for (feature, number), split, (score, after) in zip(places, splits, figures, strict=True):
        order = feature, rank, number, block.place or 0
        yield order, Ranked(features[feature].name, split, score, after, block.place)
