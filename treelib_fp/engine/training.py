"""The engine's `Training`: a table in memory, its sort, and a configuration."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Ints
from treelib_fp.engine.deciding import decisions
from treelib_fp.engine.dividing import divided
from treelib_fp.engine.fit import Fit, Level, Running
from treelib_fp.engine.frontier import Opened, RowFrontier
from treelib_fp.engine.growth import Growth, level_of
from treelib_fp.engine.ledger import listed
from treelib_fp.engine.offered import given_blocks
from treelib_fp.engine.ordering import Ordering
from treelib_fp.engine.source import prepared
from treelib_fp.engine.tallying import tallied
from treelib_fp.engine.winners import search
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.statistic import Totals
from treelib_fp.protocols.views import Winner
from treelib_fp.pruning.training import Site, Training, joined
from treelib_fp.table.table import Rows, Table
from treelib_fp.tree.nodes import Branch, Leaf, Tree
from treelib_fp.tree.splits import Split


@frozen(eq=False, repr=False)
class TableTraining(Training):
    """A training whose rows are in memory."""

    base: Fit
    order: Callable[[], Ordering]

    @classmethod
    def of(cls, table: Table, config: Config, running: Running) -> "TableTraining":
        fit, table, order = prepared(table, config, running)
        return cls(fit.config, fit.schema, Site(table.rows), fit, order)

    @cached_property
    def context(self) -> Fit:
        return evolve(self.base, config=self.config, schema=self.schema)

    def greedy(self, sites: Any, futile: Any = None) -> list[Tree]:
        sites, price = sites or [self.site], None
        if futile and len(sites) == 1 and self.config.max_leaves is None:
            price = futile(self.changed(max_depth=0).grow(sites)[0].risk) or None
        roots = Growth(self.context, price).run(self.frontier(sites), *self._places(sites))
        return list(map(self.tree, roots))

    def leaves(self, rows: Rows, bounds: Ints) -> list[Leaf]:
        statistic, fit = self.config.statistic, self.context
        sums, origins, *_ = tallied(statistic, rows.target, rows, bounds)
        totals = Totals(sums[0], sums[1:], origins)
        values, tallies, shares = listed(statistic.answers(totals))
        impurities, risks = fit.impurities(sums, origins).tolist(), statistic.risks(totals).tolist()
        return list(map(Leaf, values, sums[0].tolist(), impurities, tallies, risks, shares))

    def partition(self, rows: Rows, bounds: Ints, divisions: Any) -> tuple[Rows, Ints]:
        return divided(rows, bounds, divisions, self.context.running.threads)[:2]

    def winners(self, sites: Sequence[Site], most: int | None = None) -> list[tuple[Winner, ...]]:
        if not sites:
            return []
        level, opened = self.opened(sites)
        found = search(level, opened.tasks(level))
        return [tuple(islice(found.ranked(i), most)) for i in range(len(sites))]

    def branch(self, sites: Sequence[Site], splits: Sequence[Split]) -> list[Branch | None]:
        if not sites:
            return []
        level, opened = self.opened(sites)
        found = search(level, opened.tasks(level), partial(given_blocks, splits))
        nodes, features = np.nonzero(found.best >= 0)
        chosen = decisions(found, opened, nodes, features)
        roots = Growth(self.changed(max_depth=0, max_leaves=None).context).carry(
            level, opened, chosen
        )
        return [root if isinstance(root, Branch) else None for root in roots]

    def frontier(self, sites: Sequence[Site]) -> RowFrontier:
        """The sites as new nodes."""
        rows, bounds = joined(sites)
        whole = len(sites) == 1 and rows.size == len(rows.table)
        whole = whole and bool((rows.index[1:] > rows.index[:-1]).all())
        return RowFrontier.of(self.context, rows, bounds, self.order, None if whole else rows.index)

    def opened(self, sites: Sequence[Site]) -> tuple[Level, Opened]:
        """The sites as open nodes."""
        frontier = self.frontier(sites)
        level = level_of(self.context, frontier, *self._places(sites))
        return level, frontier.open(np.arange(len(sites)))

    def _places(self, sites: Sequence[Site]) -> tuple[list[Any], list[Any]]:
        start = self.config.inherit and self.config.inherit.start
        states = [start if site.state is None or start is None else site.state for site in sites]
        return [site.path for site in sites], states
