"""A batch of candidates, as arrays of their children's sums."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from attrs import define, evolve
from toolz import partition_all

from treelib_fp.arrays import (
    Array,
    Bools,
    Floats,
    Floats2,
    Ints,
    OutBools,
    StridedInts,
    bounds_of,
    groups,
    ranges,
    read_only,
    sizes_of,
)
from treelib_fp.engine.best import Best
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.hidden import HiddenCandidate
from treelib_fp.engine.level import totals_of
from treelib_fp.kernels import kernel, once
from treelib_fp.protocols.entries import FEATURE, NODE, Numbers
from treelib_fp.protocols.missing import LEFT_OUT
from treelib_fp.protocols.statistic import AUDITED, Tallies
from treelib_fp.protocols.views import Candidate
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.splits import Multiway
from treelib_fp.tree.stacks import taken
from treelib_fp.vectorize import Call

BLOCK_SUMS = 2**18
"""Sums per child in a batch: enough to repay a call of the score, few enough to stay in cache."""

MADE_TOGETHER = 128
"""Candidates for plain calls: enough to repay NumPy, and few enough to list their levels."""

Maker: TypeAlias = Callable[[Columns, Ints, Ints], FlatSplits]
"""From columns, and the position and number of some of their splits, to those splits."""

Fields: TypeAlias = dict[str, Callable[[int], Any]]
"""For each field of a `Candidate` in order, a function from one's position to its value."""


def window(width: int) -> int:
    """How many candidates a batch takes."""
    return max(BLOCK_SUMS // width, min(2**12, 2**22 // width), 64)


def made(columns: Columns, splits: Sequence[Any]) -> FlatSplits:
    """Splits of these columns, with the thresholds among them as cuts."""
    return FlatSplits.of(splits, columns.schema.layout)


def merged(parts: Sequence[tuple[Ints, FlatSplits]], size: int) -> FlatSplits:
    """Several batches of splits as one. Each comes with the positions that it takes."""
    features, cuts, others = np.full(size, -1), np.full(size, np.nan), None
    for where, part in parts:
        features[where], cuts[where] = part[:2]
        if part.others is not None:
            others = np.empty(size, object) if others is None else others
            others[where] = part.others
    return FlatSplits(features, cuts, others)  # type: ignore[arg-type]


@define(eq=False)
class Candidates:
    """Candidates with equally many children, in a run for each of `columns`.

    Run `r` has the candidates `bounds[r]:bounds[r + 1]`, which are numbered from `firsts[r]` on,
    one by one or by their `offsets`. `sums` is (width, children, candidates). Their splits have
    `ways` conditions, and the rows without a value are in the columns' `places`.

    `kind` is the type of all the splits, if that is known without making them, and `levels` how
    many levels those of each run name. `allowed` masks what a strategy withheld, and `sized` says
    that all meet `min_leaf`. Within a column, the lower `rank` wins a tie. A batch
    that has been cut down `to` the `best` of each run keeps their scores there.
    """

    columns: Columns
    make: Maker
    firsts: Ints
    bounds: Ints
    sums: Array
    ways: int
    kind: type | None = None
    sized: bool = False
    levels: Ints | None = None
    offsets: Ints | None = None
    allowed: Bools | None = None
    rank: int = 0
    best: Best | None = None

    @property
    def size(self) -> int:
        return self.sums.shape[2]  # type: ignore[no-any-return]

    @property
    def unplaced(self) -> Floats | None:
        """The weight that each run's splits leave out, if they leave out any."""
        missing = self.columns.missing
        return None if missing is None or self.columns.places is not None else missing[0]

    def placed_shares(self) -> Floats:
        """The share of its node's weight that each run's splits place, where they leave out any."""
        return 1 - self.unplaced / self.columns.level.weights[self.columns.nodes]  # type: ignore[operator]

    def spread(self, by_run: Array) -> Array:
        """From an entry per run to one per candidate, or to one for all."""
        bounds = self.bounds
        return by_run if len(bounds) == 2 else by_run.repeat(bounds[1:] - bounds[:-1], axis=-1)

    def located(self, index: Array) -> tuple[Ints, Ints]:
        """The runs of some candidates, and their offsets there."""
        runs = self.bounds.searchsorted(index, "right") - 1
        return runs, index - self.bounds[runs] if self.offsets is None else self.offsets[index]

    def take(self, index: Array) -> "Candidates":
        """Some candidates, in ascending order."""
        edges = index.searchsorted(self.bounds)
        runs = np.flatnonzero(edges[1:] > edges[:-1])
        bounds = np.append(edges[runs], len(index))
        firsts, starts = self.firsts[runs], self.bounds[runs]
        if self.offsets is None and index[-1] - index[0] == len(index) - 1:  # one stretch
            firsts[0] += index[0] - starts[0]
            offsets, sums = None, self.sums[..., index[0] : index[-1] + 1].copy()
        else:
            within = index - starts.repeat(np.diff(bounds))
            offsets = within if self.offsets is None else self.offsets[index]
            sums = self.sums.take(index, axis=-1)
        levels = None if self.levels is None else self.levels[runs]
        about = self.ways, self.kind, self.sized, levels, offsets
        return Candidates(
            self.columns.take(runs), self.make, firsts, bounds, sums, *about, rank=self.rank
        )

    def to(self, best: Best) -> "Candidates":
        """One candidate of each run."""
        offsets = best.positions
        if self.offsets is not None:
            offsets = self.offsets.take(self.bounds[:-1] + offsets, mode="clip")
        runs = self.columns, self.make, self.firsts + offsets, np.arange(len(offsets) + 1)
        about = self.ways, self.kind, True, self.levels
        return Candidates(*runs, best.sums, *about, rank=self.rank, best=best)

    def within_ranges(self) -> "Candidates":
        """These, of which only those are allowed whose numbers are in their column's range.

        That has its start, stop and step at the end of the column's span.
        """
        starts, stops, steps = self.columns.spans[:, -3:].T
        self.allowed = np.zeros(self.bounds[-1], bool)
        _mark(self.bounds, starts - self.firsts, stops - self.firsts, steps, self.allowed)
        return self

    def in_each_place(self) -> Iterator["Candidates"]:
        """Candidates that hold only the rows with a value, once for each place of the others."""
        for runs, columns in self.columns.placings(self.ways):
            if runs is None:
                yield self if columns is self.columns else evolve(self, columns=columns)
                continue
            counts = sizes_of(self.bounds)[runs]
            sums = self.sums.take(ranges(self.bounds[runs], counts), axis=-1)
            about = self.ways, self.kind, False, taken(self.levels, runs)
            own = Candidates(columns, self.make, self.firsts[runs], bounds_of(counts), sums, *about)
            yield own.with_missing()

    def with_missing(self) -> "Candidates":
        """These, which hold only the rows with a value, with the others added in their places."""
        places, missing = self.columns.places, self.columns.missing
        assert places is not None
        if places[-1] == self.ways:
            self.sums = np.concatenate([self.sums, np.zeros_like(self.sums[:, :1])], axis=1)
        for place, runs in groups(places):  # the runs of each are together
            if place != LEFT_OUT:
                own = self.bounds[runs[0] : runs[-1] + 2]
                self.sums[:, place, own[0] : own[-1]] += missing[:, runs].repeat(sizes_of(own), 1)  # type: ignore[index]
        return self

    def splits(self, runs: Ints) -> FlatSplits:
        """The first split of each of some runs."""
        return self.make(self.columns, runs, self.firsts[runs])

    def are_multiway(self, runs: Ints, splits: FlatSplits | None = None) -> Bools:
        """Whether each of those is a `Multiway`. Pass the `splits` if they are made already."""
        if self.kind is not None:
            return np.full(len(runs), self.kind is Multiway)
        return np.array([type(x) is Multiway for x in (splits or self.splits(runs)).others], bool)

    def fields(self, index: Ints) -> Fields:
        """What gives the fields of some of them, by their position in the `index`."""
        columns, level, unplaced = self.columns, self.columns.level, self.unplaced
        features, levels, (runs, offsets) = level.fit.job.features, self.levels, self.located(index)
        nodes, sums = columns.nodes[runs].tolist(), self.sums.take(index, axis=-1)
        views = list(map(level.view, nodes))  # now, while the level has its rows
        splits = once(lambda: self.make(columns, runs, self.firsts[runs] + offsets))

        def left_out(i: int) -> float:
            return 0.0 if unplaced is None else unplaced.item(runs[i])

        def parent(i: int) -> Any:
            known = columns.known[:, runs[i]]
            return level.tally(known, nodes[i]) if left_out(i) else views[i].tally

        return {
            "feature": lambda i: features[columns.spans.item(runs.item(i), FEATURE)].name,
            "split": lambda i: splits().split(i, features),
            "node": views.__getitem__,
            "parent": parent,
            "children": lambda i: tuple([level.tally(each, nodes[i]) for each in sums[:, :, i].T]),
            "weights": lambda i: read_only(sums[0, :, i].copy()),
            "missing_weight": left_out,
            "impurity": lambda i: level.fit.config.impurity,
            "levels": lambda i: 0 if levels is None else levels.item(runs[i]),
            "present_weight": lambda i: columns.known.item(0, runs[i]),
        }

    # As a `vectorize.Batch`

    def hidden(self, call: Call) -> tuple[Any]:
        return (HiddenCandidate(self, call),)

    def each(self, items: Sequence[int]) -> Iterator[tuple[Candidate]]:
        for some in partition_all(MADE_TOGETHER, items):
            fields = self.fields(np.array(some)).values()
            yield from zip(map(Candidate, *[map(of, range(len(some))) for of in fields]))

    def suspects(self) -> Sequence[int]:
        return (0,) if self.size >= AUDITED else ()

    # Their tallies and impurities, which are NaN or infinite where there is none

    def tallies(self, sums: Floats2) -> Tallies:
        """Those of some sums with an entry for each candidate, or for each of several in turn."""
        level, numbers = self.columns.level, self.columns.numbers
        statistic, origins = level.fit.config.statistic, level.totals.origin
        if origins is None:
            return Tallies(
                statistic, totals_of(sums, None), type(numbers) is Numbers and numbers.one_hot
            )

        def spread() -> Array:
            each = self.spread(origins.take(self.columns.nodes, axis=-1))
            return np.tile(each, sums.shape[1] // self.size) if each.shape[-1] > 1 else each

        if origins.ndim == 1:
            return Tallies(statistic, totals_of(sums, None), origins=spread)
        return Tallies(statistic, totals_of(sums, spread()))

    def children(self) -> Tallies:
        """The children's tallies: all the first children, then all the second, and so on."""
        return self.tallies(self.sums.reshape(len(self.sums), -1))

    def parents(self) -> Floats:
        """The impurity of the rows that each run's splits place."""
        columns, level = self.columns, self.columns.level
        whole: Floats = level.impurities.take(columns.spans[:, NODE])
        if (unplaced := self.unplaced) is None:
            return whole
        origins = level.totals.origin
        origins = None if origins is None else origins.take(columns.nodes, axis=-1)
        known = level.fit.impurities(totals_of(columns.known, origins), check=False)
        return np.where(unplaced, known, whole)


@kernel
def _mark(bounds: Ints, starts: Ints, stops: Ints, steps: StridedInts, allowed: OutBools) -> None:
    """Allow a range within each run. It may start before the run, and stop after it."""
    for run, step in enumerate(steps):
        first, size = max(starts[run], starts[run] % step), bounds[run + 1] - bounds[run]
        for at in range(first, min(stops[run], size), step):
            allowed[bounds[run] + at] = True
