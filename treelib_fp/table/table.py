"""The table that every input becomes, and weighted rows of it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import Factory, evolve, field, frozen

from treelib_fp.arrays import (
    Array,
    Floats,
    Index,
    Ints,
    Strided,
    Strided2,
    constant,
    is_unit,
    read_only,
    take,
)
from treelib_fp.errors import AMBIGUOUS_WEIGHTS, DataError
from treelib_fp.tree.layout import EPOCHS, Feature, Layout
from treelib_fp.tree.values import Name

if TYPE_CHECKING:
    from treelib_fp.table.roles import Reading
    from treelib_fp.table.sources import Source


@frozen(eq=False)
class Field:
    """One column of a table's matrix, where NaN is missing.

    Without `levels` the matrix holds numbers themselves, and dates and times as microseconds, as
    `Feature.cut` gives them. With `levels` it holds positions among them: those of a category or an
    ordinal (objects that begin with `feature.levels`, then any new ones met at prediction), or else
    the column's distinct values in order. `levels.item(i)` is a Python value.
    """

    feature: Feature
    position: int
    levels: Array | None = None

    @property
    def is_plain(self) -> bool:
        """Whether its cells are its values."""
        return self.levels is None and self.feature.kind == "number"

    @property
    def is_ranked(self) -> bool:
        """Whether its cells are ranks in this table alone, since no float holds some value."""
        return self.levels is not None and self.feature.kind not in ("category", "ordinal")

    def decode(self, cells: Array) -> Array:
        """Cells that are not missing as the values that they stand for."""
        if self.levels is not None:
            return self.levels[cells.astype(np.intp)].astype(object)
        if self.is_plain:
            return cells
        moments: Any = EPOCHS[self.feature.kind] + cells.astype("m8[us]").astype(object)
        if self.feature.kind == "time":
            moments = np.frompyfunc(datetime.time, 1, 1)(moments)
        return np.asarray(moments)

    def value(self, cell: float) -> Any:
        """One cell as a Python value, or `None`."""
        if cell != cell:
            return None
        if self.levels is None:
            return self.feature.threshold(float(cell))
        return self.levels.item(int(cell))

    def cut(self, value: Any) -> float:
        """The number `c` for which `cell <= c` exactly when the cell's value is `<= value`."""
        if self.feature.kind == "ordinal":
            return float(self.feature.codes[value])
        if self.levels is not None:
            return bisect_right(range(len(self.levels)), value, key=self.levels.item) - 1.0
        cut = float(exact := value if self.is_plain else self.feature.microseconds(value))
        return cut if cut <= exact else float(np.nextafter(cut, -np.inf))


@frozen(eq=False, repr=False, getstate_setstate=False)
class Prepared:
    """What `prepare` gives: a copy of some data, which stands in for it in any call.

    `source` has its columns as they came, and `matrix` and `fields` those that can be features.
    The engine keeps what it derives from those in `memo`.
    """

    source: Source
    reading: Reading
    matrix: Strided2
    fields: Mapping[Name, Field]
    bins: int | None
    memo: dict[Any, Any] = field(factory=dict, init=False)

    def __len__(self) -> int:
        return self.source.size

    def __reduce__(self) -> tuple[Any, ...]:
        return Prepared, (self.source, self.reading, self.matrix, self.fields, self.bins)

    def __repr__(self) -> str:
        columns = len(self.source.places)
        return f"Prepared(<{len(self):,} rows, {columns:,} columns>, bins={self.bins})"


class Origin(NamedTuple):
    """The prepared data that a table was read from, and which `rows` count, unless all do."""

    prepared: Prepared
    rows: Array | None


@frozen(eq=False)
class Table:
    """Rows as one read-only matrix of floats, a view of the input where that is possible.

    `fields` has the features of `layout`, and the columns that a statistic declared. `target` is
    int32 positions in `classes`, or floats with one column per target if there are several, or
    `None` at prediction. Every weight is positive. `counts` has the observations that each row
    stands for, or is `None` where the weights leave that open. `groups` has the rank of each row's
    group among the groups, if there are any. Unless `groups_in_order`, that is only alphabetical.
    """

    matrix: Strided2
    fields: Mapping[Name, Field]
    layout: Layout
    weights: Strided
    target: Array | None = None
    classes: tuple[Any, ...] = ()
    counts: Strided | None = Factory(lambda self: constant(1.0, len(self)), takes_self=True)
    groups: Ints | None = None
    groups_in_order: bool = True
    origin: Origin | None = None

    def __len__(self) -> int:
        return len(self.matrix)

    def cells(self, name: Name) -> Strided:
        """A column of the matrix."""
        return self.matrix[:, self.fields[name].position]

    def take(self, index: Array) -> Table:
        """A table of some of its rows."""
        by_row = "matrix", "weights", "target", "counts", "groups"
        arrays: Any = {name: getattr(self, name) for name in by_row}
        taken: Any = {name: take(each, index) for name, each in arrays.items() if each is not None}
        return evolve(self, origin=None, **taken)

    @property
    def rows(self) -> Rows:
        """All its rows."""
        return Rows(self, read_only(np.arange(len(self), dtype=np.int32)), self.weights)


@frozen(eq=False, repr=False)
class Rows(Mapping[Name, Array]):
    """Some rows of a table with their weights, as a mapping from names to read-only columns.

    Numbers come as floats with NaN for missing, and other values as objects with `None`.
    """

    table: Table
    index: Index
    weights: Strided

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def size(self) -> int:
        """How many rows there are."""
        return len(self.index)

    @property
    def weight(self) -> float:
        """What they weigh together."""
        return float(self.weights.sum())

    @property
    def counts(self) -> Floats:
        """The observations that each row stands for. A share of its weight is a share of those."""
        table = self.table
        if table.counts is None:
            raise DataError(AMBIGUOUS_WEIGHTS)
        return self.weights / take(table.weights, self.index) * take(table.counts, self.index)

    def observations(self, bounds: Ints, weights: Floats) -> Floats:
        """Those of each group of them, which has these weights; NaN where that is left open."""
        counts, given = self.table.counts, self.table.weights
        if counts is given or (counts is not None and is_unit(counts) and is_unit(given)):
            return weights
        if counts is None:
            return np.full(len(weights), np.nan)
        found, filled = np.zeros(len(weights)), bounds[1:] > bounds[:-1]
        found[filled] = np.add.reduceat(self.counts, bounds[:-1][filled])
        return found * (weights > 0)

    @cached_property
    def target(self) -> Array:
        """The rows' numbers or, for classes, their positions in `table.classes`."""
        assert self.table.target is not None
        return read_only(self.table.target.take(self.index, axis=0))

    def take(self, which: Array | slice) -> Rows:
        """The rows at these positions, in this slice, or where this mask is true."""
        if isinstance(which, slice):
            return Rows(self.table, self.index[which], self.weights[which])
        which = np.flatnonzero(which) if which.dtype == bool else which
        return Rows(self.table, read_only(self.index[which]), read_only(take(self.weights, which)))

    def __getitem__(self, name: Name) -> Array:
        field, cells = self.table.fields[name], self.table.cells(name)[self.index]
        if not field.is_plain:
            known = ~np.isnan(cells)
            values = np.full(len(cells), None, object)
            values[known] = field.decode(cells[known])
            cells = values.astype(float) if field.feature.kind == "number" else values
        return read_only(cells)

    def __iter__(self) -> Iterator[Name]:
        return iter(self.table.fields)

    def __len__(self) -> int:
        return len(self.table.fields)

    def __repr__(self) -> str:
        return f"<{self.size} rows>"
