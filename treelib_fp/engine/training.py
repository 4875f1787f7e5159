"""The engine's `Training`: a table in memory, its sort, and a configuration."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Array, Ints, bounds_of, constant, read_only
from treelib_fp.engine.deciding import decisions
from treelib_fp.engine.dividing import Division, divided
from treelib_fp.engine.fit import Fit, Level, Running
from treelib_fp.engine.folds import folds_of
from treelib_fp.engine.frontier import Opened, RowFrontier
from treelib_fp.engine.growth import Growth, inherited, level_of
from treelib_fp.engine.offered import given_blocks
from treelib_fp.engine.ordering import Ordering
from treelib_fp.engine.refit import refitted
from treelib_fp.engine.source import prepared
from treelib_fp.engine.winners import search
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound, checked, fault
from treelib_fp.protocols.training import Site
from treelib_fp.protocols.views import Schema, Winner
from treelib_fp.table.table import Rows, Table
from treelib_fp.tree.nodes import Branch, Node, Tree
from treelib_fp.tree.splits import Split


@frozen(eq=False, repr=False)
class TableTraining:
    """See `protocols.Training`."""

    context: Fit
    site: Site
    order: Callable[[], Ordering]

    @classmethod
    def of(cls, table: Table, config: Config, running: Running) -> "TableTraining":
        fit, table, order = prepared(table, config, running)
        return cls(fit, Site(table.rows), order)

    @property
    def config(self) -> Config:
        return self.context.config

    @property
    def schema(self) -> Schema:
        return self.context.schema

    def __repr__(self) -> str:
        return f"Training({self.site.rows!r}, {self.config!r})"

    def at(self, site: Site) -> "TableTraining":
        return evolve(self, site=site)

    def changed(self, **changes: Any) -> "TableTraining":
        changes = {name: bound(part, self.schema) for name, part in changes.items()}
        return evolve(self, context=evolve(self.context, config=evolve(self.config, **changes)))

    def tree(self, root: Node) -> Tree:
        return Tree(root, self.schema.layout, self.schema.classes, self.config.statistic.costs)

    def fit(self) -> Tree:
        config = self.config
        if config.search is None:
            tree = self.tree(self._grow([self.site], self._futile_risk())[0])
        else:
            tree = self._tree_from("search", config.search, self.changed(search=None, prune=None))
        return self.finished(tree)

    def finished(self, tree: Tree) -> Tree:
        """A grown tree after its pruner and the last step of `inherit`."""
        prune, inherit = self.config.prune, self.config.inherit
        if prune is not None:
            tree = self._tree_from("pruner", prune, tree, self)
        settled = getattr(inherit, "settled", None)
        return tree if settled is None else checked("inherit", inherit, settled, tree)

    def _tree_from(self, role: str, part: Callable[..., Tree], *args: Any) -> Tree:
        tree = checked(role, part, part, *args)
        if not isinstance(tree, Tree):
            raise fault(role, part, f"returned {tree!r}, not a tree", *args)
        return tree

    def _futile_risk(self) -> float | None:
        futile_risk = getattr(self.config.prune, "futile_risk", None)
        if futile_risk is None or self.config.max_leaves is not None:
            return None
        (root,) = self.changed(max_depth=0).grow([self.site])
        return futile_risk(root.risk) or None

    def grow(self, sites: Sequence[Site]) -> tuple[Node, ...]:
        return self._grow(sites, None) if sites else ()

    def _grow(self, sites: Sequence[Site], futile: float | None) -> tuple[Node, ...]:
        return Growth(self.context, futile).run(self.frontier(sites), *self._places(sites))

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

    def divide(self, sites: Sequence[Site], branches: Sequence[Branch]) -> list[tuple[Site, ...]]:
        if not sites:
            return []
        divisions = [Division(each.split, each.fallback, len(each.children)) for each in branches]
        rows, bounds, _ = divided(*joined(sites), divisions, self.context.running.threads)
        groups = (rows.take(slice(a, b)) for a, b in pairwise(bounds.tolist()))
        found = []
        for path, state, branch in zip(*self._places(sites), branches, strict=True):
            states: Any = [None] * len(branch.children)
            if state is not None:
                tallies = tuple(child.tally for child in branch.children)
                states = inherited(
                    self.context, read_only(np.array(state, float)), branch.split, tallies
                )
            found.append(tuple(Site(next(groups), (*path, i), s) for i, s in enumerate(states)))
        return found

    def refit(
        self, sites: Sequence[Site], nodes: Sequence[Node], *, supersets: bool = False
    ) -> tuple[Node, ...]:
        return refitted(self.context, *joined(sites), nodes, supersets) if sites else ()

    def folds(self, count: int, seed: int) -> Ints:
        return folds_of(self.site.rows, count, seed)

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


def joined(sites: Sequence[Site]) -> tuple[Rows, Array]:
    """The rows of some sites end to end, and their bounds."""
    groups = [site.rows for site in sites]
    bounds = bounds_of(np.array([rows.size for rows in groups]))
    if len(groups) == 1:
        return groups[0], bounds
    index = np.concatenate([rows.index for rows in groups])
    weights = np.concatenate([rows.weights for rows in groups])
    weights = constant(1.0, len(index)) if (weights == 1).all() else read_only(weights)
    return Rows(groups[0].table, index, weights), bounds
