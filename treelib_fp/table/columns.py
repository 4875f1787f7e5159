"""A column before it has a meaning: an array of numbers or moments, or codes for any values."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import reduce
from itertools import compress, count
from operator import iadd
from types import NoneType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.errors import DataError
from treelib_fp.table.scalars import EXACT, Blanks, Compound, in_python_units, plain
from treelib_fp.tree.layout import Kind


class Declared(NamedTuple):
    """What a frame or a keyword says of a column: it is a category or, if `ordered`, an ordinal.

    `levels` are there if somebody chose their order.
    """

    levels: Sequence[Any] = ()
    ordered: bool = False


class Coded(NamedTuple):
    """Row `i` holds `values[codes[i]]`, or nothing where the code is -1.

    `rows` is where the input had the rows, if some were left out.
    """

    values: Sequence[Any]
    codes: Array
    declared: Declared | None = None
    rows: Array | None = None

    def cleaned(self, blanks: Blanks) -> Coded:
        """With `plain` values only, of which none is missing."""
        values, declared = blanks.cleaned(self.values), self.declared
        if declared and declared.levels:
            levels = [level for level in blanks.cleaned(declared.levels) if level is not None]
            declared = Declared(levels, declared.ordered)
        column = Coded(values, self.codes, declared)
        if values is self.values or None not in values:
            return column
        return column._only(np.array([value is not None for value in values]))

    def take(self, rows: Array) -> Coded:
        return Coded(self.values, self.codes[rows], self.declared, rows).held()

    def held(self) -> Coded:
        """Without the values that no row holds, as every column is once it has been opened."""
        held = np.zeros(len(self.values) + 1, bool)
        held[self.codes] = True
        return self if held[:-1].all() else self._only(held[:-1])

    def _only(self, kept: Array) -> Coded:
        codes = self.spread(np.where(kept, kept.cumsum() - 1, -1), -1, np.int32)
        return Coded(list(compress(self.values, kept.tolist())), codes, self.declared, self.rows)

    def spread(self, each: Sequence[Any] | Array, missing: Any, dtype: Any) -> Array:
        """Something known of each value, for each row."""
        lookup: Array = np.empty(len(each) + 1, dtype)
        lookup[:-1], lookup[-1] = each, missing
        return lookup[self.codes]

    def absent(self) -> Array:
        """Which rows are missing."""
        return self.codes < 0

    def first_row(self, position: int) -> int:
        """The first row of the input that holds `values[position]`."""
        at = np.argmax(self.codes == position)
        return int(at if self.rows is None else self.rows[at])

    def coded(self) -> Coded:
        return self


class Dense(NamedTuple):
    """Numbers or moments in an array. NaN and NaT are missing, and so are the rows in `holes`."""

    values: Array
    kind: Kind = "number"
    holes: Array | None = None
    rows: Array | None = None

    def cleaned(self, blanks: Blanks) -> Dense:
        """With holes where a value spells missing."""
        if not blanks.spellings:
            return self
        marks: Any = blanks.numbers
        if self.kind != "number":
            sort = "duration" if self.kind == "duration" else "datetime"
            own = [value for each, value in blanks.spellings if each == sort]
            marks = np.array(own, f"{self.values.dtype.kind}8[us]")
        if not len(marks):
            return self
        holes = np.any([self.values == each for each in marks], axis=0)
        return self._replace(holes=holes if self.holes is None else holes | self.holes)

    def take(self, rows: Array) -> Dense:
        holes = None if self.holes is None else self.holes[rows]
        return Dense(self.values[rows], self.kind, holes, rows)

    def absent(self) -> Array:
        """Which rows are missing."""
        unknown: Array = self.values != self.values
        return unknown if self.holes is None else unknown | self.holes

    def floats(self) -> Array:
        """Numbers with NaN in the holes, in a type that widens to float64."""
        if self.holes is None:
            return self.values
        return np.where(self.holes, np.nan, self.values)

    def microseconds(self) -> Array | None:
        """Moments as `Feature.cut` gives them, with NaN where missing, if floats hold them all."""
        spans = self.values.astype(f"{self.values.dtype.kind}8[us]", copy=False).view(np.int64)
        cells = np.where(absent := self.absent(), 0, spans.clip(-LONGEST, LONGEST)).astype(float)
        if not ((cells.astype(np.int64) == spans) | absent).all():
            return None
        cells[absent] = np.nan
        return cells

    def distinct(self) -> tuple[Array, Array]:
        """The values in order, such that `item` gives Python's, and each row's position or -1."""
        whole = self.holes is None and self.values.dtype.kind in "iu"
        if not whole and np.count_nonzero(absent := self.absent()):
            codes = np.full(len(absent), -1, np.int32)
            levels, codes[~absent] = _distinct(self.values[~absent])
        else:
            levels, codes = _distinct(self.values)
        if self.kind == "instant":
            levels = objects([each.replace(tzinfo=UTC) for each in levels.tolist()])
        return levels, codes

    def coded(self) -> Coded:
        levels, codes = self.distinct()
        return Coded(levels.tolist(), codes, rows=self.rows)


RawColumn: TypeAlias = Coded | Dense

LONGEST = 2**62
"""The most microseconds that a cell holds, so that NumPy can make a duration of them."""

_EARLIEST, _TOO_LATE = np.datetime64("0001-01-01"), np.datetime64("10000-01-01")
_SLOTS = 2**10
_FLOATS = {float, np.float64, np.float32, NoneType}
_INTEGERS = {int, np.int64, np.int32}
_CODES = {float: "d", int: "q"}


def objects(values: Sequence[Any]) -> Array:
    """Values as a flat array of objects, even if they are tuples."""
    return np.fromiter(values, object, len(values))


def fits_floats(numbers: Array) -> bool:
    """Whether float64 holds every one of these numbers exactly."""
    if numbers.dtype.kind == "f" or numbers.itemsize < 8 or not numbers.size:
        return True
    return int(numbers.min()) >= -EXACT and int(numbers.max()) <= EXACT


def _distinct(values: Array) -> tuple[Array, Array]:
    """Whole numbers in a narrow range need no sort."""
    if values.dtype.kind in "mM":
        ticks, codes = _distinct(values.view(np.int64))
        return ticks.view(values.dtype), codes
    if not len(values):
        return values, np.empty(0, np.int32)
    low, high = values.item(values.argmin()), values.item(values.argmax())
    narrow = low >= -EXACT and high <= EXACT and high - low <= max(len(values), 1000)
    whole = values.dtype.kind != "f"
    if not narrow or (not whole and np.count_nonzero(values != np.rint(values))):
        levels, codes = np.unique(values, return_inverse=True)
        return levels + 0, codes.astype(np.int32)
    if low == 0:
        codes = values.astype(np.int32)
    else:
        codes = np.empty(len(values), np.int32)
        np.subtract(values, low, out=codes, dtype=np.int64 if whole else float, casting="unsafe")
    levels = np.arange(int(low), int(high) + 1).astype(values.dtype, copy=False)
    if len(levels) <= 2:
        return levels, codes
    held = np.zeros(len(levels), bool)
    held[codes] = True
    if np.count_nonzero(held) == len(held):
        return levels, codes
    return levels[held], (np.cumsum(held, dtype=np.int32) - 1)[codes]


def from_array(array: Array) -> RawColumn:
    """A one-dimensional array as a column."""
    if type(array) is not np.ndarray:
        column, holes = from_array(np.asarray(array)), np.ma.getmaskarray(array)
        if isinstance(column, Dense):
            return column._replace(holes=holes if holes.any() else None)
        return column._replace(codes=np.where(holes, -1, column.codes)).held()
    match array.dtype.kind:
        case "f" if array.itemsize != 8:
            return Dense(array.astype(float))
        case "f" | "i" | "u":
            return Dense(array)
        case "b":
            return Coded((False, True), array.astype(np.int8)).held()
        case "m":
            return Dense(in_python_units(array), "duration")
        case "M":
            array = in_python_units(array)
            if len(beyond := array[(array < _EARLIEST) | (array >= _TOO_LATE)]):
                raise DataError(f"{beyond[0]} is outside the years 1 to 9999. Make it missing")
            return Dense(array, "date" if array.dtype == "M8[D]" else "datetime")
        case "O" if len(array) >= _SLOTS:
            return _by_identity(array)
    return from_values(array.tolist())


def _by_identity(array: Array) -> RawColumn:
    """Objects as a column. Readers of files repeat the very same few, which are read once.

    A row stands for itself, unless the first whose address has the same slot is the same object.
    """
    addresses, rows = np.frombuffer(array.tobytes(), np.intp), np.arange(len(array))
    slots, firsts = addresses // 16 & _SLOTS - 1, np.empty(_SLOTS, np.intp)
    firsts[slots[::-1]] = rows[::-1]  # backwards, so that the first is written last
    firsts = np.where(addresses[firsts := firsts[slots]] == addresses, firsts, rows)
    own = (firsts == rows).nonzero()[0]
    rows[own] = np.arange(len(own))
    return from_values(array[own].tolist()).take(rows[firsts])._replace(rows=None)


def from_values(values: Sequence[Any]) -> RawColumn:
    """Python values as a column."""
    types = set(map(type, values))
    if types <= _FLOATS:
        return Dense(np.fromiter(values, float, len(values)))
    with suppress(OverflowError):
        if types <= _INTEGERS:
            return Dense(np.fromiter(values, np.int64, len(values)))
        if types <= _INTEGERS | _FLOATS and (numbers := _mixed_numbers(values)):
            return numbers
    # Python calls the two 02:30s of a night equal, and True and 1. Each must stay two values.
    if any(issubclass(each, datetime) for each in types):
        values = list(map(plain, values))
    elif float in types and types <= {float, str, bool, date, time}:
        values = [each if each == each else None for each in values]  # or each NaN is a value
        types = set(map(type, values))
    try:
        if len(types - {str, NoneType}) <= 1:
            return _factorised(values)
        pairs = _factorised(list(zip(map(type, values), values, strict=True)))
    except TypeError:
        if not any(map(unhashable, values)):
            raise
        return from_values([_hashable(each) for each in values])
    return pairs._replace(values=[value for _, value in pairs.values])


def packed(values: list[Any]) -> list[Any] | Array:
    """Part of a column as an array if it is all floats or all integers, for `from_parts`."""
    first = type(values[0])
    if first in _CODES:
        with suppress(struct.error):  # `pack` is over twice as fast as `np.fromiter`.
            data = struct.Struct(f"{len(values)}{_CODES[first]}").pack(*values)
            array: Array = np.frombuffer(data, first)
            # Only a whole number can have been a boolean, or an integer that floats do not hold.
            if not np.count_nonzero(array == np.rint(array)) or set(map(type, values)) == {first}:
                return array
    return values


def from_parts(parts: Sequence[list[Any] | Array]) -> RawColumn:
    """The column of several `packed` parts."""
    if len(parts) == 1:
        return from_values(parts[0]) if isinstance(parts[0], list) else Dense(parts[0])
    if {list if isinstance(part, list) else part.dtype.kind for part in parts} in ({"f"}, {"i"}):
        return Dense(np.concatenate(parts))
    lists = (part if isinstance(part, list) else part.tolist() for part in parts)
    return from_values(reduce(iadd, lists, []))


def _mixed_numbers(values: Sequence[Any]) -> Dense | None:
    """Integers among floats or missing values. They stay integers unless there are fractions."""
    numbers = np.fromiter(values, float, len(values))
    holes = np.isnan(numbers)
    known = numbers[~holes]
    if (np.abs(known) >= EXACT).any():
        return None
    if (known != np.rint(known)).any():
        return Dense(numbers)
    return Dense(np.where(holes, 0, numbers).astype(np.int64), holes=holes)


def _hashable(value: Any) -> Any:
    return value if not unhashable(value) else None if value is np.ma.masked else Compound(value)


def _factorised(keys: Sequence[Any]) -> Coded:
    positions: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(positions.__getitem__, keys), np.int32, len(keys))
    return Coded(list(positions), codes)


def unhashable(value: Any) -> bool:
    """Whether it is a list or the like, which can be neither a name nor a level."""
    try:
        hash(value)
    except TypeError:
        return True
    return False
