"""A batch of candidates that looks like one, so that a plain score runs on them all at once."""

from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import define

from treelib_fp.arrays import (
    Array,
    Floats,
    Floats2,
    Ints,
    OutFloats,
)
from treelib_fp.kernels import kernel
from treelib_fp.protocols.entries import ENTRY
from treelib_fp.tree.values import MARGIN
from treelib_fp.vectorize import Call

if TYPE_CHECKING:
    from treelib_fp.engine.candidates import Candidates


@kernel
def impurity_drops(
    weights: Floats2, values: Floats, bounds: Ints, before: Floats, out: OutFloats
) -> int:
    """Each run's `before` less the weighted mean of its children's `values`, or 0 if that is only
    rounding. Counts those that are not finite.
    """
    faults, size = 0, len(out) & ENTRY
    for run, high in enumerate(before):
        members, noise = range(bounds[run] & ENTRY, bounds[run + 1] & ENTRY), MARGIN * abs(high)
        if len(weights) == 2:  # with the inner loop spelt out, the outer one is vectorised
            for i in members:
                total = weights[0, i] * values[i] + weights[1, i] * values[size + i]
                drop = high - total / (weights[0, i] + weights[1, i])
                out[i] = 0.0 if abs(drop) <= noise else drop
                faults += int(not abs(drop) < np.inf)
            continue
        for i in members:
            total, weight = 0.0, 0.0
            for child in range(len(weights)):
                total += weights[child, i] * values[child * size + i]
                weight += weights[child, i]
            drop = high - total / weight
            out[i] = 0.0 if abs(drop) <= noise else drop
            faults += int(not abs(drop) < np.inf)
    return faults


@define(eq=False)
class _Hidden:
    """A view of some candidates that looks like one item. It computes only what is read."""

    _batch: "Candidates"
    _call: Call

    def _native(self, by_run: Array) -> Any:
        return self._call.native(self._batch.spread(by_run))

    def _tally(self, sums: Floats2) -> Any:
        return self._batch.tallies(sums).hidden(self._call)[0]


class HiddenNode(_Hidden):
    """Stands in for an `OpenNode`."""

    __slots__ = ()

    def _of(self, by_node: Array) -> Array:
        return self._batch.spread(by_node.take(self._batch.columns.nodes, axis=-1))

    def _view(self) -> Any:
        columns = self._batch.columns
        return columns.level.view(self._call.same(self._batch.spread(columns.nodes)))

    @property
    def tally(self) -> Any:
        return self._tally(self._of(self._batch.columns.level.sums))

    @property
    def weight(self) -> Any:
        return self._call.native(self._of(self._batch.columns.level.weights))

    @property
    def impurity(self) -> Any:
        return self._call.native(self._of(self._batch.columns.level.impurities))

    @property
    def state(self) -> Any:
        states = self._batch.columns.level.states
        return None if states is None else self._call.hide(self._of(states))

    @property
    def schema(self) -> Any:
        return self._batch.columns.schema

    @property
    def depth(self) -> int:
        return self._call.same(self._of(self._batch.columns.level.depths))

    @property
    def path(self) -> Any:
        return self._view().path

    @property
    def rows(self) -> Any:
        return self._view().rows


@define(eq=False)
class HiddenCandidate(_Hidden):
    """Stands in for a `Candidate`."""

    _drop: Floats | None = None

    @property
    def feature(self) -> Any:
        columns = self._batch.columns
        position = self._call.same(self._batch.spread(columns.features))
        return columns.schema.layout.features[position].name

    @property
    def split(self) -> Any:
        self._call.refuse("candidate.split")

    @property
    def kind(self) -> type:
        return self._batch.kind or self._call.refuse("candidate.kind")

    @property
    def names_identifiers(self) -> Any:
        columns, levels = self._batch.columns, self._batch.levels
        if levels is None or not (names := columns.schema.identifiers):
            return False
        mask = np.array([name in names for name in columns.schema.layout.by_name])
        return self._call.hide(self._batch.spread(mask[columns.features] & (levels > 0)))

    @property
    def node(self) -> HiddenNode:
        return HiddenNode(self._batch, self._call)

    @property
    def parent(self) -> Any:
        batch = self._batch
        if batch.unplaced is None:
            return self.node.tally
        return self._tally(batch.spread(batch.columns.known))

    @property
    def children(self) -> tuple[Any, ...]:
        return tuple(self._tally(sums) for sums in self._batch.sums.swapaxes(0, 1))

    @property
    def weights(self) -> Any:
        return self._call.hide(self._batch.sums[0])

    @property
    def missing_weight(self) -> Any:
        return 0.0 if (weights := self._batch.unplaced) is None else self._native(weights)

    @property
    def present_weight(self) -> Any:
        return self._native(self._batch.columns.known[0])

    @property
    def placed_share(self) -> Any:
        return 1.0 if self._batch.unplaced is None else self._native(self._batch.placed_shares())

    @property
    def levels(self) -> Any:
        return 0 if (levels := self._batch.levels) is None else self._native(levels)

    @property
    def impurity(self) -> Any:
        return self._call.inside(self._batch.columns.level.fit.config.impurity)

    @property
    def impurity_before(self) -> Any:
        before = self._batch.spread(self._batch.parents())
        return self._call.hide(before if self._batch.unplaced is None else self._defined(before))

    @property
    def impurities(self) -> Any:
        batch = self._batch
        found = batch.columns.level.fit.impurity(batch.children(), check=False)
        return self._call.hide(self._defined(found.reshape(-1, batch.size)))

    @property
    def impurity_after(self) -> Any:
        return self.impurity_before - self.impurity_drop

    @property
    def impurity_drop(self) -> Any:
        if self._drop is None:
            batch = self._batch
            after = batch.columns.level.fit.impurity(batch.children(), check=False)
            drop = self._drop = np.empty(batch.size)
            if impurity_drops(
                batch.sums[0], np.ascontiguousarray(after), batch.bounds, batch.parents(), drop
            ):
                self._defined(drop)
        return self._call.hide(self._drop)

    def _defined(self, impurities: Array) -> Array:
        """The same numbers, unless the score is reading one where the impurity has none."""
        undefined = ~np.isfinite(impurities).reshape(-1, impurities.shape[-1]).all(axis=0)
        following = self._call.following
        for i in np.flatnonzero(undefined if following is None else undefined & following)[:1]:
            (candidate,) = next(self._batch.each([int(i)]))
            for tally in *candidate.children, candidate.parent:
                self._batch.columns.level.fit.impurity.one(tally)
        return impurities
