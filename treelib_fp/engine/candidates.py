"""A block of candidates, as the arguments of a score: all at once, or one by one."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from treelib_fp.arrays import (
    Array,
    Bools,
    Floats,
    Floats2,
    Ints,
    OutFloats,
    bounds_of,
    constant,
    read_only,
)
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.fit import Level, Tallies
from treelib_fp.engine.sums import ENTRY, Numbers
from treelib_fp.kernels import kernel
from treelib_fp.protocols.views import Candidate
from treelib_fp.tree.splits import Split
from treelib_fp.vectorize import Call

AUDITED_BLOCK = 4096
"""From this size on, a block is worth a second plain call in an audit."""


class Unplaced(NamedTuple):
    """For each run: the weight of the rows left out, and the sums and impurity of the others."""

    weight: Floats
    parent: Floats2
    impurity: Floats


@frozen(eq=False)
class Block:
    """Candidates with equally many children, in runs that each belong to one column.

    Run `r` has the `sizes[r]` candidates of column `column[r]` numbered from `first[r]`, which
    `make(columns, numbers)` turns into splits. `sums` is (width, children, candidates). The rows
    without a value are in child `place`, or `unplaced`. `kind` is the type of all the splits, if
    that is known without making them, and `levels` how many levels those of each run name, if any.
    `allowed` masks the candidates that a strategy withheld, and `sized` says all meet `min_leaf`.
    """

    columns: Columns
    make: Callable[[Ints, Ints], Sequence[Split]]
    column: Ints
    first: Ints
    sizes: Ints
    sums: Array
    place: int | None = None
    unplaced: Unplaced | None = None
    allowed: Bools | None = None
    kind: type | None = None
    levels: Ints | None = None
    sized: bool = False

    @property
    def size(self) -> int:
        return int(self.sums.shape[2])

    @property
    def level(self) -> Level:
        return self.columns.level

    @cached_property
    def node(self) -> Ints:
        return self.columns.node[self.column]

    @cached_property
    def bounds(self) -> Ints:
        return bounds_of(self.sizes)

    def spread(self, by_run: Array) -> Array:
        """From an entry per run to one per candidate, or to one for all."""
        return by_run if len(self.sizes) in (1, self.size) else by_run.repeat(self.sizes, axis=-1)

    def take(self, index: Array) -> "Block":
        """Some candidates, each as a run of its own."""
        runs = self.bounds.searchsorted(index, "right") - 1
        return self.taken(runs, index - self.bounds[runs], self.sums.take(index, axis=-1))

    def taken(self, runs: Ints | slice, offsets: Ints, sums: Array) -> "Block":
        """The candidates at these offsets in these runs, which have these sums."""
        return Block(
            self.columns,
            self.make,
            self.column[runs],
            self.first[runs] + offsets,
            constant(1, len(offsets), np.int64),
            sums,
            self.place,
            self.unplaced and Unplaced(*[each[..., runs] for each in self.unplaced]),
            kind=self.kind,
            levels=None if self.levels is None else self.levels[runs],
        )

    def splits(self, index: Ints) -> Sequence[Split]:
        """The splits of some candidates."""
        runs = self.bounds.searchsorted(index, "right") - 1
        return self.make(self.column[runs], self.first[runs] + (index - self.bounds[runs]))

    def fields(self, i: int, split: Split) -> tuple[Any, ...]:
        """The fields of one `Candidate`, whose split has been made."""
        level, run = self.level, int(self.bounds.searchsorted(i, "right")) - 1
        column, node = self.column[run], self.node.item(run)
        view, sums = level.view(node), self.sums[:, :, i]
        return (
            level.fit.features[self.columns.feature[column]].name,
            split,
            view,
            level.tally(self.unplaced.parent[:, run], node) if self.unplaced else view.tally,
            tuple([level.tally(child, node) for child in sums.T]),
            read_only(sums[0].copy()),
            self.unplaced.weight.item(run) if self.unplaced else 0.0,
            level.fit.config.impurity,
            0 if self.levels is None else self.levels.item(run),
        )

    def hidden(self, call: Call) -> tuple[Any]:
        return (HiddenCandidate(self, call),)

    def plain(self, i: int) -> tuple[Candidate]:
        return (Candidate(*self.fields(i, self.splits(np.array([i]))[0])),)

    def suspects(self) -> Sequence[int]:
        return (0,) if self.size >= AUDITED_BLOCK else ()

    @cached_property
    def origins(self) -> Array | None:
        origins = self.level.origins_of(self.node)
        return None if origins is None else self.spread(origins)

    def impurities(self, *, check: bool = True) -> Floats2:
        """Each child's impurity, as (children, candidates)."""
        width, children, size = self.sums.shape
        origins = self.origins
        if origins is not None and origins.shape[-1] > 1:
            origins = np.concatenate([origins] * children, axis=-1)
        fit, tallier = self.level.fit, self.columns.entries.tallier
        one_hot = isinstance(tallier, Numbers) and tallier.one_hot
        flat = Tallies(fit.config.statistic, self.sums.reshape(width, -1), origins, one_hot)
        return np.ascontiguousarray(fit.impurity(flat, check=check)).reshape(children, size)

    @cached_property
    def impurity_before(self) -> Floats:
        """Each run's parent's impurity."""
        return self.unplaced.impurity if self.unplaced else self.level.impurities[self.node]

    @cached_property
    def impurity_drop(self) -> Floats:
        drops, weights = np.empty(self.size), np.ascontiguousarray(self.sums[0])
        if _drops(weights, self.impurities(check=False), self.bounds, self.impurity_before, drops):
            self.impurities()
        return drops

    @property
    def impurity_after(self) -> Floats:
        return self.spread(self.impurity_before) - self.impurity_drop


@kernel
def _drops(weights: Floats2, values: Floats2, bounds: Ints, start: Floats, out: OutFloats) -> int:
    """Each run's `start` less the weighted mean of `values`. Counts those that are not finite."""
    faults = 0
    for run, high in enumerate(start):
        members = range(bounds[run] & ENTRY, bounds[run + 1] & ENTRY)
        if len(weights) == 2:  # with the inner loop spelt out, the outer one is vectorised
            for i in members:
                total = weights[0, i] * values[0, i] + weights[1, i] * values[1, i]
                out[i] = high - total / (weights[0, i] + weights[1, i])
                faults += int(not abs(total) < np.inf)
            continue
        for i in members:
            total, weight = 0.0, 0.0
            for child in range(len(weights)):
                total += weights[child, i] * values[child, i]
                weight += weights[child, i]
            out[i] = high - total / weight
            faults += int(not abs(total) < np.inf)
    return faults


class _Hidden:
    """A view of a block that looks like one item. It computes only what is read."""

    __slots__ = ("_block", "_call")

    def __init__(self, block: Block, call: Call) -> None:
        self._block, self._call = block, call

    def _hide(self, by_run: Array) -> Any:
        return self._call.hide(self._block.spread(by_run))

    def _tally(self, sums: Floats2) -> Any:
        statistic = self._block.level.fit.config.statistic
        return Tallies(statistic, sums, self._block.origins).hidden(self._call)[0]


class HiddenNode(_Hidden):
    """Stands in for an `OpenNode`."""

    __slots__ = ()

    def _of(self, by_node: Array) -> Any:
        return self._hide(by_node[..., self._block.node])

    @property
    def tally(self) -> Any:
        return self._tally(self._block.spread(self._block.level.sums[:, self._block.node]))

    @property
    def weight(self) -> Any:
        return self._of(self._block.level.sums[0])

    @property
    def impurity(self) -> Any:
        return self._of(self._block.level.impurities)

    @property
    def state(self) -> Any:
        states = self._block.level.states
        return None if states is None else self._of(states)

    @property
    def schema(self) -> Any:
        return self._block.level.fit.schema

    @property
    def depth(self) -> int:
        return self._call.same(self._block.spread(self._block.level.depths[self._block.node]))

    @property
    def path(self) -> Any:
        return self._block.level.paths[self._the_node()]

    @property
    def rows(self) -> Any:
        return self._block.level.view(self._the_node()).rows

    def _the_node(self) -> int:
        return self._call.same(self._block.spread(self._block.node))


class HiddenCandidate(_Hidden):
    """Stands in for a `Candidate`."""

    __slots__ = ()

    @property
    def feature(self) -> Any:
        block = self._block
        feature = self._call.same(block.spread(block.columns.feature[block.column]))
        return block.level.fit.features[feature].name

    @property
    def split(self) -> Any:
        self._call.refuse("candidate.split")

    @property
    def kind(self) -> type:
        return self._block.kind or self._call.refuse("candidate.kind")

    @property
    def node(self) -> HiddenNode:
        return HiddenNode(self._block, self._call)

    @property
    def parent(self) -> Any:
        unplaced = self._block.unplaced
        return self._tally(self._block.spread(unplaced.parent)) if unplaced else self.node.tally

    @property
    def children(self) -> tuple[Any, ...]:
        return tuple(self._tally(sums) for sums in self._block.sums.swapaxes(0, 1))

    @property
    def weights(self) -> Any:
        return self._call.hide(self._block.sums[0])

    @property
    def missing_weight(self) -> Any:
        return self._hide(self._block.unplaced.weight) if self._block.unplaced else 0.0

    @property
    def placed_share(self) -> Any:
        block = self._block
        if not block.unplaced:
            return 1.0
        return self._hide(1 - block.unplaced.weight / block.level.sums[0, block.node])

    @property
    def impurity(self) -> Any:
        return self._block.level.fit.config.impurity

    @property
    def impurity_before(self) -> Any:
        return self._hide(self._block.impurity_before)

    @property
    def impurities(self) -> Any:
        return self._call.hide(self._block.impurities())

    @property
    def impurity_after(self) -> Any:
        return self._call.hide(self._block.impurity_after)

    @property
    def impurity_drop(self) -> Any:
        return self._call.hide(self._block.impurity_drop)

    @property
    def levels(self) -> Any:
        levels = self._block.levels
        return 0 if levels is None else self._hide(levels)
