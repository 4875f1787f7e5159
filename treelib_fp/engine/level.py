"""A batch of nodes, and how some of them are divided: what the five steps pass to each other."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from attrs import define, field

from treelib_fp.arrays import (
    Array,
    Bools,
    Floats,
    Floats2,
    Ints,
    bounds_of,
    constant,
    ranges,
    read_only,
)
from treelib_fp.engine.fit import Fit
from treelib_fp.protocols.choosing import child_keys, key_of
from treelib_fp.protocols.statistic import Statistic, Tallies, Totals, risks_from
from treelib_fp.protocols.views import OpenNode, Schema
from treelib_fp.pruning.training import Site
from treelib_fp.table.table import Rows
from treelib_fp.tree.branching import Fallbacks, FlatSplits
from treelib_fp.tree.stacks import taken
from treelib_fp.tree.values import Path

if TYPE_CHECKING:
    from treelib_fp.engine.columns import Columns


class Divisions(NamedTuple):
    """How to divide some `nodes`, in ascending order. The children of the `i`-th are numbered
    `bounds[i]:bounds[i + 1]`.

    Its split is the `i`-th of `splits`, and was found for `features[i]`. `unplaced` says where it
    was scored without some of the rows.
    """

    nodes: Ints
    bounds: Ints
    features: Ints
    splits: FlatSplits
    fallbacks: Fallbacks
    scores: Floats
    unplaced: Bools | None
    p_values: Floats | None = None

    @property
    def children(self) -> Ints:
        """How many children each has."""
        return self.bounds[1:] - self.bounds[:-1]

    @property
    def parents(self) -> Ints:
        """The node above each child."""
        return self.nodes.repeat(self.children)

    def take(self, which: Array | slice) -> "Divisions":
        """Some of them."""
        counts = self.children[which]
        below = ranges(self.bounds[:-1][which], counts)
        missing, unseen, learned, surrogates = self.fallbacks
        surrogates = surrogates and surrogates.take(np.arange(len(learned))[which])
        return Divisions(
            self.nodes[which],
            bounds_of(counts),
            self.features[which],
            taken(self.splits, which),
            Fallbacks(missing[below], unseen[below], learned[which], surrogates),
            self.scores[which],
            taken(self.unplaced, which),
            taken(self.p_values, which),
        )


def only_cuts(features: Ints, cuts: Floats) -> FlatSplits:
    """Thresholds. Within the engine, splits that need no objects have no `others`."""
    return FlatSplits(features, cuts, None)  # type: ignore[arg-type]


def with_others(splits: FlatSplits) -> FlatSplits:
    """Splits in the form that they have outside the engine."""
    nothing = constant(None, len(splits.cuts), object)
    return splits._replace(others=nothing) if splits.others is None else splits


class Frontier(Protocol):
    """A level's rows, wherever they are: all that growth knows of the data.

    `sums` is (width, nodes), and `origins` what a centred statistic measures each node's targets
    from. `fell` says, if that is known, how many rows took the shares of each parent's fallback.
    """

    @property
    def sums(self) -> Floats2: ...
    @property
    def origins(self) -> Array | None: ...
    @property
    def observations(self) -> Floats: ...
    @property
    def fell(self) -> Ints | None: ...
    @property
    def rows_at(self) -> Callable[[int], Rows] | None: ...

    def open(
        self, level: "Level", nodes: Ints, wanted: Bools | None = None
    ) -> Sequence[Callable[[], "Columns"]]:
        """Loaders of the columns of some nodes, or of those that a (nodes, features) mask wants."""

    def rule_out(self, nodes: Ints, possible: Bools) -> None:
        """Take from a (nodes, features) mask any that are known to have one value at a node."""

    def partition(self, divisions: Divisions) -> list[tuple[Divisions, Callable[[], "Frontier"]]]:
        """The divisions in groups that are best grown apart, each with its children's maker."""

    def relabelled(self, fit: Fit, divisions: Divisions) -> "Frontier":
        """The same nodes, with each row's child as its class."""


@define(eq=False, repr=False)
class Level:
    """Nodes that lie equally far below their roots. Arrays have a node along their last axis.

    They are the children that `divisions` gave to nodes of the level `above`, or else the roots,
    at the `tops`, sites without rows. `roots` has each node's. `least` is the weight that two of a
    node's children must get, `states` what `Config.inherit` handed down, `shared` whether a row
    was shared out on the way here, and `savings` the most risk that splitting can save.
    """

    fit: Fit
    frontier: Frontier
    tops: Sequence[Site]
    roots: Ints
    sums: Floats2
    totals: Totals
    impurities: Floats
    risks: Floats
    observations: Floats
    fell: Ints | None
    steps: int = 0
    above: "Level" = None  # type: ignore[assignment]
    divisions: Divisions = None  # type: ignore[assignment]
    least: Floats | None = None
    states: Floats2 | None = None
    shared: Bools | None = None
    savings: Floats | None = None
    chosen: Divisions | None = None
    _known: dict[Any, Any] = field(factory=dict, init=False)

    @classmethod
    def of(cls, fit: Fit, frontier: Frontier, tops: Sequence[Site], roots: Ints) -> "Level":
        """The nodes of a frontier, with their figures."""
        totals = totals_of(sums := frontier.sums, frontier.origins)
        # NumPy adds up a lone column in another order, which would show in a figure's last bit.
        some = totals if (size := len(roots)) > 1 else totals.take(np.zeros(2, np.intp))
        figures = fit.impurities(some)[:size], risks_from(fit.config.statistic, some)[:size]
        counts = frontier.observations, frontier.fell
        return cls(fit, frontier, tops, roots, sums, totals, *figures, *counts)

    def __len__(self) -> int:
        return len(self.roots)

    def __repr__(self) -> str:
        return f"<{len(self):,} nodes>"

    @property
    def schema(self) -> Schema:
        return self.fit.schema

    @property
    def statistic(self) -> Statistic:
        return self.fit.config.statistic

    @property
    def rows(self) -> tuple[Rows, Ints]:
        if self.frontier.rows_at is None:
            raise LookupError("these nodes' rows are not at hand")
        return self.frontier.rows, self.frontier.bounds  # type: ignore[attr-defined]

    @property
    def memo(self) -> dict[Any, Any]:
        return self._known.setdefault("memo", {})  # type: ignore[no-any-return]

    @property
    def weights(self) -> Floats:
        weights: Floats = self.totals.weight
        return weights

    @property
    def depths(self) -> Ints:
        depths: Ints = np.array([len(top.path) for top in self.tops])[self.roots] + self.steps
        return depths

    @property
    def paths(self) -> Any:
        return self._descended(_paths, lambda: [top.path for top in self.tops])

    @property
    def keys(self) -> Any:
        return self._descended(
            _keys, lambda: np.concatenate([key_of(x.path, x.key) for x in self.tops])
        )

    def _descended(self, step: Callable[[Any, Ints, Ints], Any], start: Callable[[], Any]) -> Any:
        """What follows for each node from its parent's and its position there, on first use."""
        line = [self]
        while step not in line[-1]._known and line[-1].steps:
            line.append(line[-1].above)
        top = line.pop()
        found = top._known[step] = top._known[step] if step in top._known else start()
        for level in reversed(line):
            positions = ranges(0 * level.divisions.nodes, level.divisions.children)
            found = level._known[step] = step(found, level.divisions.parents, positions)
        return found

    def tally(self, sums: Floats, node: int) -> Any:
        """The tally of some of a node's rows."""
        origins = self.totals.origin
        origin = None if origins is None else origins[..., node : node + 1]
        return Tallies(self.statistic, totals_of(sums[:, None], origin)).plain(0)[0]

    def view(self, node: int) -> OpenNode:
        """One node as parts see it."""
        if (view := self._known.get(node)) is None:
            top = self.tops[self.roots[node]]
            view = self._known[node] = OpenNode(
                len(top.path) + self.steps,
                lambda: self.paths[node],
                self.tally(self.sums[:, node], node),
                self.sums.item(0, node),
                self.impurities.item(node),
                self.fit.schema,
                None if self.states is None else read_only(self.states[:, node]),
                (rows_at := self.frontier.rows_at) and partial(rows_at, node),
                top.key,
                statistic=self.statistic,
            )
        return view

    def close(self) -> None:
        """Let go of the rows, once the nodes are decided."""
        self.frontier = self.chosen = None  # type: ignore[assignment]
        if self._known:
            self._known = {key: found for key, found in self._known.items() if callable(key)}


def _paths(above: Sequence[Path], parents: Ints, positions: Ints) -> list[Path]:
    return [(*above[at], i) for at, i in zip(parents.tolist(), positions.tolist(), strict=True)]


def _keys(above: Array, parents: Ints, positions: Ints) -> Array:
    return child_keys(above[parents], positions)


def totals_of(sums: Floats2, origins: Array | None) -> Totals:
    """(width, items) sums as a statistic takes them."""
    return Totals(sums[0], sums[1:], origins)
