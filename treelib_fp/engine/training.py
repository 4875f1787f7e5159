"""The engine's `Training`: a table in memory, its ordering, and a configuration."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Floats, Index, Ints
from treelib_fp.engine.choose import divisions_of
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.fit import Fit, Job, Running
from treelib_fp.engine.flatten import flat_trees
from treelib_fp.engine.grow import Growth, due_at
from treelib_fp.engine.level import Frontier, Level, totals_of
from treelib_fp.engine.limits import Limits, forbid_slivers
from treelib_fp.engine.memory import Ordering, RowFrontier
from treelib_fp.engine.prepared import Binning, ordering_of, with_fixed_bins
from treelib_fp.engine.propose import given
from treelib_fp.engine.score import score
from treelib_fp.engine.sort import Descent
from treelib_fp.engine.tally import tally
from treelib_fp.kernels import expect, once
from treelib_fp.protocols.binding import bind
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.statistic import RowStatistic, Tallies, Totals
from treelib_fp.protocols.views import Winner
from treelib_fp.pruning.training import Site, Training
from treelib_fp.table.table import Rows, Table
from treelib_fp.tree.nodes import Branch, Tree
from treelib_fp.tree.splits import Split


@frozen(eq=False, repr=False)
class TableTraining(Training):
    """A training whose rows are in memory. They are put in order when that is first needed."""

    job: Job
    order: once[Ordering]
    is_floor: Callable[[], bool]

    @classmethod
    def of(cls, table: Table, config: Config, running: Running) -> "TableTraining":
        names = table.layout.by_name
        job = Job(tuple([table.fields[name] for name in names]), running)
        expect(len(table) * len(names) * min(config.max_depth or 8, 8) * 2)
        config = with_fixed_bins(config, table)
        binning = None if config.bins is None else Binning(table, config.bins)
        config, schema, rows = bind(config, table, binning.tops if binning else None)
        order = once(partial(ordering_of, job, table, binning, adds_up=_adds_up(config)))
        return cls(config, schema, Site(rows), job, order, _floor_test(config, rows))

    def changed(self, **changes: Any) -> Self:
        own = super().changed(**changes)
        if "statistic" not in changes:
            return own
        if _adds_up(self.config) and not _adds_up(own.config):  # then no feature can be counted
            own = evolve(own, order=once(partial(self.order.function, adds_up=False)))  # type: ignore[call-arg]
        return evolve(own, is_floor=_floor_test(own.config, self.site.rows))

    def greedy(self, sites: Sequence[Site] | None, futile: Any = None) -> list[Tree]:
        # With no pruner to ask for the root's order again, it need not outlast the root's level.
        is_last = sites is None and self.config.prune is None
        if not (sites := [self.site] if sites is None else sites):
            return []
        growth = self._growth(sites, futile)
        return list(map(self.tree, growth.trees(self._frontier(growth.fit, sites, is_last))))

    def totals(self, rows: Rows, bounds: Ints) -> Totals:
        return totals_of(*tally(self.config.statistic, rows.target, rows, bounds)[:2])

    def impurities(self, totals: Totals) -> Floats:
        lifted = self.job.lift(self.config.impurity, "impurity")
        return lifted(Tallies(self.config.statistic, totals))

    def winners(self, sites: Sequence[Site], most: int | None = None) -> list[tuple[Winner, ...]]:
        if not sites:
            return []
        found = score(*self.opened(sites)[1:])
        return [tuple(islice(found.ranked(i), most)) for i in range(len(sites))]

    def branch(self, sites: Sequence[Site], splits: Sequence[Split]) -> list[Branch | None]:
        if len(splits) != len(sites):
            raise ValueError(f"branch needs a split for each of {len(sites)} sites")
        if not sites:
            return []
        growth, level, tasks = self.opened(sites)
        found = score(level, tasks, partial(given, splits))
        chosen = np.where((found.scores > -np.inf).any(axis=0), found.scores.argmax(axis=0), -1)
        level.chosen = divisions_of(found, chosen, -np.inf)
        due = due_at(level)
        while due:
            growth.children(due)
        roots = (self.tree(flat).root for flat in flat_trees(growth.levels))
        return [root if isinstance(root, Branch) else None for root in roots]

    def opened(
        self, sites: Sequence[Site]
    ) -> tuple[Growth, Level, Sequence[Callable[[], Columns]]]:
        """A growth, the sites as its roots, and the loaders of their columns."""
        growth = self._growth(sites)
        frontier = self._frontier(growth.fit, sites)
        level = growth.record(growth.limits.first_level(growth.fit, frontier))
        forbid_slivers(level, True)
        return growth, level, frontier.open(level, np.arange(len(sites)))

    def _growth(self, sites: Sequence[Site], futile: Any = None) -> Growth:
        tops = [site._replace(rows=None) for site in sites]  # type: ignore[arg-type]
        return Growth(Fit(self.config, self.schema, self.job), Limits(tops, self.is_floor, futile))

    def _frontier(self, fit: Fit, sites: Sequence[Site], is_last: bool = False) -> Frontier:
        rows, bounds = self.joined(sites)
        order = once(self.order.function) if is_last and not self.order.kept else self.order
        size, count, descent = len(rows.table), len(sites), None
        if count > 1 or rows.size != size or np.count_nonzero(rows.index[1:] <= rows.index[:-1]):
            descent = Descent.of_root(rows.index, count, size, copies=True)
            if count <= 2 and not fit.is_sparse:
                rest = np.flatnonzero(np.bincount(rows.index, minlength=size) == 0)
                if len(rest) + rows.size == size:  # no copies: parting in two, twice, is quicker
                    order = once(partial(self._order_of, rows.index, rest.astype(np.int32)))
                    own = np.arange(rows.size, dtype=np.int32)
                    descent = Descent.of_root(own, 2, rows.size) if count == 2 else None
        return RowFrontier(fit, rows, rows.target, bounds, order, descent, fit.is_sparse)

    def _order_of(self, index: Index, rest: Index) -> Ordering:
        """The ordering of some of the table's rows as one node, given the rest."""
        whole, size, threads = self.order(), len(index) + len(rest), self.job.running.threads
        parted, first = Descent.of_root(np.append(index, rest), 2, size), np.zeros(1, np.int64)
        bounds = np.array([0, len(index), size])
        return whole._replace(order=whole.order.follow(parted, bounds, first, threads))


def _adds_up(config: Config) -> bool:
    return not isinstance(config.statistic, RowStatistic)


def _floor_test(config: Config, rows: Rows) -> Callable[[], bool]:
    return once(lambda: not config.statistic.has_negative_rows(rows))
