"""What stays the same throughout a fit, and the batch of open nodes that it works on."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Bools, Floats, Floats2, Ints, read_only
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.offers import Strategy, strategies_for
from treelib_fp.protocols.parts import checked
from treelib_fp.protocols.statistic import Statistic, Totals
from treelib_fp.protocols.views import OpenNode, Schema
from treelib_fp.table.table import Field, Rows
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.values import Path
from treelib_fp.vectorize import Call, Lifted


class Progress(NamedTuple):
    """How far the tree that is being grown has come."""

    nodes: int
    depth: int


class Running(NamedTuple):
    """How to run a fit. None of it changes the tree."""

    threads: int = 1
    progress: Callable[[Progress], object] | None = None
    batched: bool = True


@frozen(eq=False)
class Fit:
    """A configuration that is bound to a schema, with its functions lifted to batches."""

    config: Config
    schema: Schema
    fields: tuple[Field, ...]
    running: Running

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(field.feature for field in self.fields)

    @cached_property
    def positions(self) -> Ints:
        """Where each feature is in the table's matrix."""
        return np.array([field.position for field in self.fields], np.int64)

    @cached_property
    def unordered(self) -> Bools:
        return np.array([not feature.ordered for feature in self.features], bool)

    @cached_property
    def impurity(self) -> Lifted:
        return Lifted(self.config.impurity, "impurity", batched=self.running.batched)

    @cached_property
    def score(self) -> Lifted:
        return self.lifted(self.config.score)

    def lifted(self, score: Callable[..., Any]) -> Lifted:
        """Any function of a candidate, on batches."""
        return Lifted(score, "score", batched=self.running.batched, vetoes=True)

    @cached_property
    def plans(self) -> tuple[list[tuple[Strategy, ...]], Ints]:
        """The distinct sequences of strategies, and which of them each feature takes."""
        plans: list[tuple[Strategy, ...]] = []
        taken = []
        for feature in self.features:
            plan = strategies_for(self.config.strategy(feature), feature)
            if plan not in plans:
                plans.append(plan)
            taken.append(plans.index(plan))
        return plans, np.array(taken, np.int64)

    def impurities(self, sums: Floats2, origins: Array | None) -> Floats:
        """The impurity of each of some sums."""
        return self.impurity(Tallies(self.config.statistic, sums, origins))


class Tallies(NamedTuple):
    """Sums as the arguments of an impurity. `origins` may have length 1, where all share it.

    With `one_hot`, each item's other sums are known to add up to its weight.
    """

    statistic: Statistic
    sums: Floats2
    origins: Array | None
    one_hot: bool = False

    @property
    def size(self) -> int:
        return int(self.sums.shape[1])

    def hidden(self, call: Call) -> tuple[Any]:
        origin = None if self.origins is None else call.hide(self.origins)
        weight, sums = self.sums[0], self.sums[1:]
        totals = Totals(
            call.hide(weight), call.hide(sums, weight if self.one_hot else None), origin
        )
        return (self.statistic.tally(totals),)

    def plain(self, i: int) -> tuple[Any]:
        sums = read_only(self.sums[:, i].copy())
        origin = None if self.origins is None else origin_at(self.origins, i)
        totals = Totals(sums[0], sums[1:], origin)
        return (checked("statistic", self.statistic, self.statistic.tally, totals),)

    def take(self, index: Array) -> "Tallies":
        origins = self.origins
        if origins is not None and origins.shape[-1] > 1:
            origins = origins.take(index, axis=-1)
        return Tallies(self.statistic, self.sums.take(index, axis=-1), origins, self.one_hot)

    def suspects(self) -> Sequence[int]:
        return (0,)  # the first cut has one value on its left, and so zeros in its tally


def origin_at(origins: Array, i: int) -> Any:
    """One item's origin: a number, or an array for several targets."""
    return read_only(origins)[..., min(i, origins.shape[-1] - 1)][()]


@frozen(eq=False)
class Level:
    """A batch of nodes. Arrays have a node along their last axis."""

    fit: Fit
    paths: Sequence[Path]
    sums: Floats2
    origins: Array | None
    impurities: Floats
    states: Floats2 | None
    rows: Callable[[int], Rows] | None

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def totals(self) -> Totals:
        return Totals(self.sums[0], self.sums[1:], self.origins)

    @cached_property
    def depths(self) -> Ints:
        return np.array(list(map(len, self.paths)))

    def origins_of(self, nodes: Any) -> Array | None:
        return None if self.origins is None else self.origins[..., nodes]

    def take(self, nodes: Ints) -> "Level":
        """Some of the nodes."""
        rows = self.rows
        return Level(
            self.fit,
            [self.paths[i] for i in nodes.tolist()],
            self.sums[:, nodes],
            self.origins_of(nodes),
            self.impurities[nodes],
            None if self.states is None else self.states[:, nodes],
            rows and (lambda i: rows(nodes[i])),
        )

    def tally(self, sums: Floats, node: int) -> Any:
        """The tally of some of a node's rows."""
        origins = self.origins_of(slice(node, node + 1))
        return Tallies(self.fit.config.statistic, sums[:, None], origins).plain(0)[0]

    @cached_property
    def _views(self) -> dict[int, OpenNode]:
        return {}

    def view(self, node: int) -> OpenNode:
        """One node as parts see it."""
        if node not in self._views:
            self._views[node] = OpenNode(
                self.paths[node],
                self.tally(self.sums[:, node], node),
                self.sums.item(0, node),
                self.impurities.item(node),
                self.fit.schema,
                None if self.states is None else read_only(self.states[:, node]),
                self.rows and partial(self.rows, node),
            )
        return self._views[node]
