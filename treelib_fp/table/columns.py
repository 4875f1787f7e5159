"""A column before it has a meaning: an array of numbers or moments, or codes for any values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC
from itertools import compress, count
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.errors import DataError
from treelib_fp.table.scalars import EXACT, Blanks, in_python_units
from treelib_fp.table.wording import brief
from treelib_fp.tree.layout import Kind


class Coded(NamedTuple):
    """Row `i` holds `values[codes[i]]`, or nothing where the code is -1.

    `declared` is what a frame says of the column: a "category", one whose values are "listed" in
    an order that somebody chose, or an "ordinal".
    """

    values: Sequence[Any]
    codes: Array
    declared: Literal["category", "listed", "ordinal"] | None = None

    def take(self, rows: Array) -> Coded:
        return self._replace(codes=self.codes[rows])

    def spread(self, each: Sequence[Any] | Array, missing: Any, dtype: type) -> Array:
        """Something known of each value, for each row."""
        lookup: Array = np.empty(len(each) + 1, dtype)
        lookup[:-1], lookup[-1] = each, missing
        return lookup[self.codes]

    def cleaned(self, blanks: Blanks) -> Coded:
        """With plain values, and `None` for those that are missing or that no row holds."""
        held = np.zeros(len(self.values) + 1, bool)
        held[self.codes] = True
        clean = blanks.clean
        pairs = zip(self.values, held.tolist(), strict=False)
        return self._replace(values=[clean(value) if used else None for value, used in pairs])

    def absent(self, blanks: Blanks) -> Array:
        """Which rows are missing."""
        return self.spread([blanks.clean(value) is None for value in self.values], True, bool)

    def first_row(self, position: int) -> int:
        """The first row that holds `values[position]`."""
        return int(np.argmax(self.codes == position))

    def coded(self) -> Coded:
        return self


class Dense(NamedTuple):
    """Numbers or moments in an array. NaN and NaT are missing, and so are the rows in `holes`."""

    values: Array
    kind: Kind = "number"
    holes: Array | None = None

    def take(self, rows: Array) -> Dense:
        return Dense(self.values[rows], self.kind, None if self.holes is None else self.holes[rows])

    def absent(self, blanks: Blanks) -> Array:
        """Which rows are missing."""
        holes = self.cleaned(blanks).holes
        unknown: Array = self.values != self.values
        return unknown if holes is None else unknown | holes

    def cleaned(self, blanks: Blanks) -> Dense:
        """With holes where a value spells missing."""
        if self.kind == "number":
            spellings = [
                self.values.dtype.type(each) for each in blanks.numbers if self._fits(each)
            ]
        else:
            spellings = [each for sort, each in blanks.spellings if sort == self.kind]
        if not spellings:
            return self
        if self.kind == "number":
            holes = np.isin(self.values, spellings)
        else:
            holes = self.coded().absent(blanks)
        return self._replace(holes=holes if self.holes is None else holes | self.holes)

    def _fits(self, number: Any) -> bool:
        with suppress(OverflowError, FloatingPointError), np.errstate(over="raise"):
            return bool(self.values.dtype.type(number).item() == number)
        return False

    def floats(self) -> Array:
        """Numbers with NaN in the holes, in a type that widens to float64."""
        if self.holes is None:
            return self.values
        return np.where(self.holes, np.nan, self.values)

    def distinct(self) -> tuple[Array, Array]:
        """The values in order, such that `item` gives Python's, and each row's position or -1."""
        if self.holes is None and self.values.dtype.kind in "iu":
            return _distinct(self.values)
        present = ~self.absent(NO_BLANKS)
        if present.all():
            levels, codes = _distinct(self.values)
        else:
            codes = np.full(len(present), -1, np.int32)
            levels, codes[present] = _distinct(self.values[present])
        if self.kind == "instant":
            levels = objects([each.replace(tzinfo=UTC) for each in levels.tolist()])
        return levels, codes

    def coded(self) -> Coded:
        levels, codes = self.distinct()
        return Coded(levels.tolist(), codes)


Column: TypeAlias = Coded | Dense
NO_BLANKS = Blanks.of(())


def objects(values: Sequence[Any]) -> Array:
    """Values as a flat array of objects, even if they are tuples."""
    return np.fromiter(values, object, len(values))


def fits_floats(numbers: Array) -> bool:
    """Whether float64 holds every one of these numbers exactly."""
    if numbers.dtype.kind == "f" or numbers.itemsize < 8 or not numbers.size:
        return True
    return -EXACT <= int(numbers.min()) and int(numbers.max()) <= EXACT


def _distinct(values: Array) -> tuple[Array, Array]:
    if values.dtype.kind in "mM":
        ticks, codes = _distinct(values.view(np.int64))
        return ticks.view(values.dtype), codes
    if len(values) and (counted := _counted(values)):
        return counted
    levels, codes = np.unique(values, return_inverse=True)
    return levels + 0, codes.astype(np.int32)


def _counted(values: Array) -> tuple[Array, Array] | None:
    """`_distinct` without a sort, for whole numbers in a narrow range."""
    low, high = values.min().item(), values.max().item()
    if not (-EXACT <= low and high <= EXACT and high - low <= max(len(values), 1000)):
        return None
    whole = values.dtype.kind != "f"
    if not whole and (values != np.rint(values)).any():
        return None
    codes = np.empty(len(values), np.int32)
    np.subtract(values, low, out=codes, dtype=np.int64 if whole else float, casting="unsafe")
    levels = np.arange(int(low), int(high) + 1).astype(values.dtype)
    if len(levels) <= 2:
        return levels, codes
    held = np.zeros(len(levels), bool)
    held[codes] = True
    if held.all():
        return levels, codes
    return levels[held], (np.cumsum(held, dtype=np.int32) - 1)[codes]


def from_array(array: Array) -> Column:
    """A one-dimensional array as a column."""
    if type(array) is not np.ndarray:
        if np.ma.is_masked(array):
            return _with_holes(from_array(np.asarray(array)), np.ma.getmaskarray(array))
        array = np.asarray(array)
    match array.dtype.kind:
        case "f" if array.itemsize != 8:
            return Dense(array.astype(float))
        case "f" | "i" | "u":
            return Dense(array)
        case "b":
            return Coded((False, True), array.astype(np.int8))
        case "m":
            return Dense(in_python_units(array), "duration")
        case "M":
            array = in_python_units(array)
            return Dense(array, "date" if array.dtype == "M8[D]" else "datetime")
    return from_values(array.tolist())


def _with_holes(column: Column, holes: Array) -> Column:
    if isinstance(column, Dense):
        return column._replace(holes=holes)
    return column._replace(codes=np.where(holes, -1, column.codes))


_FLOATS = {float, np.float64, np.float32, NoneType}
_INTEGERS = {int, np.int64, np.int32}


def from_values(values: Sequence[Any]) -> Column:
    """Python values as a column."""
    types = set(map(type, values))
    if types <= _FLOATS:
        return Dense(np.fromiter(values, float, len(values)))
    with suppress(OverflowError):
        if types <= _INTEGERS:
            return Dense(np.fromiter(values, np.int64, len(values)))
        if types <= _INTEGERS | _FLOATS and (numbers := _mixed_numbers(values)):
            return numbers
    if len(types - {str, NoneType}) <= 1:
        return _factorised(values, values)
    # True and 1 are equal, and must not become one value before anybody has seen both.
    pairs = _factorised(list(zip(map(type, values), values, strict=True)), values)
    return pairs._replace(values=[value for _, value in pairs.values])


def _mixed_numbers(values: Sequence[Any]) -> Dense | None:
    """Integers among missing values, which stay integers, or among floats that have fractions."""
    numbers = np.fromiter(values, float, len(values))
    holes = np.isnan(numbers)
    known = numbers[~holes]
    if (np.abs(known) >= EXACT).any():
        return None
    if (known != np.rint(known)).any():
        return Dense(numbers)
    return Dense(np.where(holes, 0, numbers).astype(np.int64), holes=holes)


def _factorised(keys: Sequence[Any], values: Sequence[Any]) -> Coded:
    positions: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(positions.__getitem__, keys), np.int32, len(keys))
    except TypeError:
        row = next(compress(count(), map(unhashable, values)))
        raise DataError(
            f"row {row} holds {brief(values[row])}, which is not a single value such as a string "
            "or a number. Give each of its parts a column"
        ) from None
    return Coded(list(positions), codes)


def unhashable(value: Any) -> bool:
    """Whether it is a list or the like, which can be neither a name nor a level."""
    try:
        hash(value)
    except TypeError:
        return True
    return False
