"""A batch of columns: features at nodes, each as its entries in the order of their values."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from attrs import define, evolve

from treelib_fp.arrays import Array, Bools, Floats2, Index, Ints, Ints2, OutInts2, read_only
from treelib_fp.engine.level import Level
from treelib_fp.engine.tally import Tallier
from treelib_fp.errors import DataError, name_of
from treelib_fp.kernels import kernel, once
from treelib_fp.protocols.entries import (
    BEGIN,
    END,
    ENTRY,
    FEATURE,
    MIDDLE,
    NODE,
    SIZE,
    unsigned,
    urange,
)
from treelib_fp.protocols.missing import LEFT_OUT, places_of
from treelib_fp.protocols.offers import Values
from treelib_fp.protocols.views import Column, Schema
from treelib_fp.table.table import Field

MOST_SUMS = 2**27
"""The most numbers that one column's tallies may hold: its values times the tally's width."""


@define(eq=False)
class Columns:
    """Column `c` has the span `spans[c]` among the `keys`: see `protocols.entries`.

    Its entries with a value add up to `known[:, c]`, and the others to `missing[:, c]`, which is
    `None` if no column has any. `places` has the child that those go to, or `LEFT_OUT` where there
    are none; without it, they are left out. `cells(features, entries)` gives the entries' smallest
    and largest cells.
    """

    level: Level
    numbers: Tallier
    cells: Callable[[Ints, Array], tuple[Array, Array]]
    keys: Index
    spans: Ints2
    known: Floats2
    missing: Floats2 | None
    places: Ints | None = None

    @property
    def schema(self) -> Schema:
        return self.level.fit.schema

    @property
    def nodes(self) -> Ints:
        return self.spans[:, NODE]

    @property
    def features(self) -> Ints:
        return self.spans[:, FEATURE]

    @property
    def sizes(self) -> Ints:
        """How many distinct values each has."""
        return self.spans[:, SIZE]

    def take(self, which: Array | slice) -> "Columns":
        """The columns at these positions."""
        missing = self.missing
        if type(which) is slice:
            spans, known = self.spans[which], self.known[:, which]
            missing = None if missing is None else missing[:, which]
        else:  # indexing would give the sums in another layout than the kernels take
            spans, known = self.spans.take(which, axis=0), self.known.take(which, axis=1)
            missing = None if missing is None else missing.take(which, axis=1)
        places = None if self.places is None else self.places[which]
        return Columns(
            self.level, self.numbers, self.cells, self.keys, spans, known, missing, places
        )

    @property
    def lacking(self) -> Bools:
        """Which of them have entries without a value."""
        lacking: Bools = self.spans[:, END] > self.spans[:, MIDDLE]
        return lacking

    def placings(self, ways: int) -> Iterator[tuple[Ints | None, "Columns"]]:
        """The columns once for each place of their missing rows under a split of so many ways.

        Each batch has equally many children, and comes with its positions here, unless it is all.
        """
        if self.missing is None or not len(some := (lacking := self.lacking).nonzero()[0]):
            yield None, self if self.missing is None else evolve(self, missing=None)
            return
        offered = places_of(self.level.fit.config.missing, ways)
        if None in offered:
            yield None, self
        whole = some[:0] if None in offered else (~lacking).nonzero()[0]
        inner = [place for place in offered if place not in (None, ways)]
        for rest, places in (whole, inner), (some[:0], [ways] * (ways in offered)):
            if len(which := np.concatenate([rest, *[some] * len(places)])):
                placed = self.take(which)
                placed.places = np.repeat(
                    [LEFT_OUT, *places], [len(rest), *[len(some)] * len(places)]
                )
                yield which, placed

    def values(self) -> Values:
        """The columns as a `Pattern` sees them."""
        loaders = self.value_sums, lambda: (self.level.keys[self.nodes], read_only(self.features))
        return Values(read_only(self.sizes), len(self.known), self.level.statistic, *loaders)

    def ranges(self) -> Ints2:
        """Where each value of each column begins and ends among the keys."""
        ranges = np.empty((2, self.sizes.sum()), np.int64)
        _value_ranges(self.keys, self.spans, ranges)
        return ranges

    def value_sums(self) -> Floats2:
        """The sums of each value of each column, end to end."""
        _, feature, *_, size = self.spans[self.sizes.argmax(), : SIZE + 1].tolist()
        if size * len(self.known) > MOST_SUMS:
            raise DataError(
                f"column {self.schema.layout.features[feature].name!r} has {size:,} values and a "
                f"tally has {len(self.known) - 1:,} numbers; their product may be at most "
                f"{MOST_SUMS:,}. Group the values, or ignore= it"
            )
        return self.numbers.totals(self.keys, *self.ranges())

    def value_cells(self) -> tuple[Array, Array]:
        """The smallest and the largest cell of each value of each column, end to end."""
        return self.cells(self.features.repeat(self.sizes), self.keys[self.ranges()[0]] & ENTRY)

    def require_single_values(self, strategy: object) -> None:
        """Refuse splits that name the values of these columns, if a bin holds several."""
        features, bins = self.schema.layout.features, self.level.fit.config.bins
        if bins is None:
            return
        ordered = self.take(np.flatnonzero(self.schema.layout.ordered[self.features]))
        floors, tops = ordered.value_cells()
        for feature in ordered.features.repeat(ordered.sizes)[floors != tops]:
            raise DataError(
                f"{name_of(strategy)} names single values of {features[feature].name!r}, but "
                f"bins={bins} groups them. Pass the column in categorical=, or drop bins"
            )

    def views(self) -> Iterator[Column]:
        """The columns as strategies see them. When one's values are read, all are loaded."""
        level, origins = self.level, self.level.totals.origin
        fields, statistic = level.fit.job.fields, level.fit.config.statistic
        cells, start = once(self.value_cells), 0

        def values(field: Field, own: slice) -> tuple[Array, Array]:
            floors, tops = cells()
            found = read_only(field.decode(tops[own]))
            return found if floors is tops else read_only(field.decode(floors[own])), found

        def sums(column: int) -> Floats2:
            return read_only(self.take(slice(column, column + 1)).value_sums())

        for column, (node, at, _, _, _, size, *_) in enumerate(self.spans.tolist()):
            own = slice(start, start := start + size)
            origin = None if origins is None else origins[..., node].copy()[()]
            loaders = partial(values, fields[at], own), partial(sums, column)
            yield Column(
                fields[at].feature, partial(level.view, node), statistic, *loaders, origin, size
            )


@kernel
def _value_ranges(keys: Index, spans: Ints2, ranges: OutInts2) -> None:
    value = -1
    for column in range(len(spans)):
        first = value + 1
        for i in urange(spans[column, BEGIN], spans[column, MIDDLE]):
            value += int(keys[i] < 0)
            ranges[1, unsigned(value)] = np.int64(i) + 1
        begin = spans[column, BEGIN]
        for each in urange(first, value + 1):
            ranges[0, each], begin = begin, ranges[1, each]
