"""A batch of columns: features at nodes, each as its entries in the order of their values."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Floats, Floats2, Index, Ints, Ints2, bounds_of, read_only
from treelib_fp.engine.fit import Level, origin_at
from treelib_fp.engine.sums import ENTRY, value_ranges
from treelib_fp.engine.tallying import Tallier
from treelib_fp.errors import DataError, name_of
from treelib_fp.protocols.offers import Gap
from treelib_fp.protocols.views import Column

MOST_SUMS = 2**27
"""The most numbers that one column's tallies may hold: its values times the tally's width."""


class Entries(NamedTuple):
    """What keys refer to: rows, or bins of them.

    `cells(features, entries)` gives each entry's smallest and largest cell of its feature.
    """

    tallier: Tallier
    cells: Callable[[Ints, Index], tuple[Floats, Floats]]


@frozen(eq=False)
class Columns:
    """Column `c` is feature `feature[c]` at node `node[c]` of a level.

    `keys[begin[c]:middle[c]]` are its entries that have a value, `sizes[c]` distinct ones, and
    they add up to `known[:, c]`. The keys from there to `end[c]` lack it, and add up to `missing`.
    """

    level: Level
    entries: Entries
    node: Ints
    feature: Ints
    keys: Index
    begin: Ints
    middle: Ints
    end: Ints
    sizes: Ints
    known: Floats2
    missing: Floats2

    @cached_property
    def impurities(self) -> Floats:
        """For each column that some rows lack and others do not, the impurity of those others."""
        partly = np.flatnonzero((self.begin < self.middle) & (self.middle < self.end))
        impurities, origins = np.zeros(len(self.node)), self.level.origins_of(self.node[partly])
        impurities[partly] = self.level.fit.impurities(self.known[:, partly], origins)
        return impurities

    def ranges(self, which: Ints) -> Ints2:
        """Where each value of these columns begins and ends among the keys."""
        ranges = np.empty((2, self.sizes[which].sum()), np.int64)
        value_ranges(self.keys, self.begin[which], self.middle[which], ranges)
        return ranges

    def value_sums(self, which: Ints) -> Floats2:
        """The sums of each value of these columns, end to end."""
        widest = which[self.sizes[which].argmax()]
        if self.sizes[widest] * len(self.known) > MOST_SUMS:
            raise DataError(
                f"column {self.level.fit.features[self.feature[widest]].name!r} has "
                f"{self.sizes[widest]:,} values and a tally has {len(self.known) - 1:,} numbers; "
                f"their product may be at most {MOST_SUMS:,}. Group the values, or ignore= it"
            )
        return self.entries.tallier.totals(self.keys, *self.ranges(which))

    def cells(self, which: Ints, keys: Ints) -> tuple[Floats, Floats]:
        """The smallest and largest cell at these positions among the keys, one per column."""
        return self.entries.cells(self.feature[which], self.keys[keys] & ENTRY)

    def value_cells(self, which: Ints) -> tuple[Floats, Floats]:
        """The smallest and largest cell of each value of these columns, end to end."""
        return self.cells(which.repeat(self.sizes[which]), self.ranges(which)[0])

    def require_single_values(self, which: Ints, strategy: object) -> None:
        """Refuse splits that name the values of these columns, if a bin holds several."""
        fit = self.level.fit
        if fit.config.bins is None or not len(which := which[~fit.unordered[self.feature[which]]]):
            return
        floors, tops = self.value_cells(which)
        for feature in self.feature[which].repeat(self.sizes[which])[floors != tops]:
            raise DataError(
                f"{name_of(strategy)} names single values of {fit.features[feature].name!r}, but "
                f"bins={fit.config.bins} groups them. Pass the column in categorical=, or drop bins"
            )

    def gaps(self, which: Ints, numbers: Ints) -> list[Gap]:
        """The gap after value `numbers[i]` of column `which[i]`."""
        sizes, begin = self.sizes[which], self.begin[which]
        above = begin + numbers + 1
        tied = np.flatnonzero(sizes < self.middle[which] - begin)
        if len(tied):
            distinct, position = np.unique(which[tied], return_inverse=True)
            starts = bounds_of(self.sizes[distinct])[position]
            above[tied] = self.ranges(distinct)[1, starts + numbers[tied]]
        lows, highs = self.cells(which, above - 1)[1], self.cells(which, above)[0]
        fit = self.level.fit
        fields = [fit.fields[i] for i in self.feature[which].tolist()]
        return [
            Gap(field.value(low), field.value(high), field.feature, fit.schema)
            for field, low, high in zip(fields, lows.tolist(), highs.tolist(), strict=True)
        ]

    def view(self, column: int) -> Column:
        """One column as strategies see it."""
        level, node = self.level, self.node.item(column)
        return Column(
            level.fit.features[self.feature[column]],
            level.view(node),
            level.fit.config.statistic,
            partial(self._values, column),
            lambda: read_only(self.value_sums(np.array([column]))),
            None if level.origins is None else origin_at(level.origins, node),
        )

    def _values(self, column: int) -> tuple[Array, Array]:
        decode = self.level.fit.fields[self.feature[column]].decode
        floors, tops = self.value_cells(np.array([column]))
        values = read_only(decode(tops))
        return values if floors is tops else read_only(decode(floors)), values
