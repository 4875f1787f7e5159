"""From data to records and back, and the five steps in the form that pruners call."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NoReturn, Self, Unpack

import numpy as np
from attrs import frozen
from toolz import take

from treelib_fp.arrays import Ints
from treelib_fp.protocols.binding import bind
from treelib_fp.protocols.choosing import first_best
from treelib_fp.protocols.config import Config, require_config
from treelib_fp.protocols.keywords import require_reading
from treelib_fp.protocols.statistic import Totals
from treelib_fp.protocols.views import Winner
from treelib_fp.pruning.training import Site, Training
from treelib_fp.spec.budget import subtree_within
from treelib_fp.spec.groups import Group
from treelib_fp.spec.records import Place, records_of
from treelib_fp.spec.recursion import propose, score, subtree, tally
from treelib_fp.table.read import Reading, read_training
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Tree


def grow(data: Any, target: Any, config: Config, **reading: Unpack[Reading]) -> Tree:
    """The tree that `treelib_fp.grow` gives, for any configuration without `search` or `bins`.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> grow(days, "play", tl.id3()).root.split == tl.grow(days, "play", tl.id3()).root.split
    True
    """
    require_config(config)
    require_reading(reading)
    with np.errstate(all="ignore"):
        training = RecordTraining.read(data, target, config, **reading)
        origin = training.site.rows.table.origin
        is_binned = config.bins or (origin and origin.prepared.bins)
        return training.refuse() if config.search is not None or is_binned else training.fit()


@frozen(eq=False, repr=False)
class RecordTraining(Training):
    """A training that works on records, one site at a time. It serves pruners, but no search."""

    @classmethod
    def read(cls, data: Any, target: Any, config: Config, **reading: Unpack[Reading]) -> Self:
        classifies, columns = config.statistic.classifies, config.statistic.columns
        table = read_training(data, target, classifies=classifies, declared=columns, **reading)
        config, schema, rows = bind(config, table)
        return cls(config, schema, Site(rows))

    def group(self, site: Site) -> Group:
        """A site's rows as tallied records."""
        inherit, records = self.config.inherit, records_of(site.rows)
        state = inherit.start if inherit is not None and site.state is None else site.state
        place = Place(self, site.whole or site.rows.weight, site.path, state, site.shared)
        return tally(place.holding(records), records)

    def greedy(
        self, sites: Sequence[Site] | None, futile: Callable[[float], float] | None = None
    ) -> list[Tree]:
        most = self.config.max_leaves
        grown = subtree if most is None else partial(subtree_within, most)
        sites = [self.site] if sites is None else sites
        return [self.tree(grown(self.group(site))) for site in sites]

    def refuse(self) -> NoReturn:
        raise ValueError("the specification is of exact, greedy growth: leave out search and bins")

    def totals(self, rows: Rows, bounds: Ints) -> Totals:
        apart = (Site(rows.take(slice(*ends))) for ends in pairwise(bounds.tolist()))
        return Totals.joined([self.group(site).totals for site in apart])

    def winners(self, sites: Sequence[Site], most: int | None = None) -> list[tuple[Winner, ...]]:
        return [tuple(take(most, _ranked(self.group(site)))) for site in sites]


def _ranked(node: Group) -> Iterator[Winner]:
    """The features' winners, best first."""
    found = (score(node, propose(node, feature)) for feature in node.layout.features)
    left = [each.winner for each in found if each]
    while left:
        yield left.pop(first_best(np.array([winner.score for winner in left])).item())
