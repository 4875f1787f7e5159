"""From a source's columns to a table's matrix and fields."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from treelib_fp.arrays import Array, read_only
from treelib_fp.errors import DataError
from treelib_fp.table.columns import Column, Dense, fits_floats
from treelib_fp.table.features import Encoded, infer
from treelib_fp.table.known import conform
from treelib_fp.table.roles import absent_feature
from treelib_fp.table.scalars import Blanks
from treelib_fp.table.sources import Source
from treelib_fp.table.table import Field
from treelib_fp.table.wording import together
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.values import Name


class Cells(NamedTuple):
    """A matrix, its fields, and the errors of the columns that could not be read."""

    matrix: Array
    fields: dict[Name, Field]
    problems: Sequence[DataError] = ()


def inferred(
    source: Source,
    rows: Array | None,
    places: Sequence[int],
    blanks: Blanks,
    categorical: Collection[int],
    orders: Mapping[int, Sequence[object]],
) -> Cells:
    """Some rows of the columns at `places`, each read as what it turns out to hold."""
    names = source.names
    if {*categorical, *orders}.isdisjoint(places) and _is_matrix(source, blanks):
        fields = {names[at]: Field(Feature(names[at]), at) for at in places}
        return Cells(_matrix(source, rows, "F"), fields)

    def encode(place: int, column: Column) -> Encoded:
        return infer(names[place], column, blanks, place in categorical, orders.get(place))

    return _encoded(source, rows, places, encode)


def conformed(
    source: Source,
    rows: Array | None,
    layout: Layout,
    needed: Collection[Name],
    declared: Sequence[int] = (),
) -> Cells:
    """Some rows of a tree's `needed` features as it reads them, and of `declared` columns."""
    blanks = Blanks.of(layout.na)
    if not source.size:
        source = Source(tuple(needed), 0, lambda place: Dense(np.empty(0)))
    names = source.names
    places = dict(zip(names, range(len(names)), strict=True))
    if absent := [absent_feature(name, names) for name in needed if name not in places]:
        raise together(absent)
    known = {places[name]: layout.by_name[name] for name in needed}
    wanted = list(dict.fromkeys([*known, *declared]))
    if all(each.kind == "number" for each in known.values()) and _is_matrix(source, blanks):
        fields = {names[at]: Field(known.get(at) or Feature(names[at]), at) for at in wanted}
        return Cells(_matrix(source, rows, "K"), fields)

    def encode(place: int, column: Column) -> Encoded:
        if place in known:
            return conform(known[place], column, blanks)
        return infer(names[place], column, blanks)

    cells = _encoded(source, rows, wanted, encode)
    if cells.problems:
        raise together(cells.problems)
    return cells


def _is_matrix(source: Source, blanks: Blanks) -> bool:
    """Whether the input is numbers that are cells as they are."""
    return source.array is not None and not blanks.numbers and fits_floats(source.array)


def _matrix(source: Source, rows: Array | None, order: Literal["F", "K"]) -> Array:
    assert source.array is not None
    array = source.array if rows is None else source.array[rows]
    ready = array.dtype == np.float64 and array.flags.aligned
    return read_only(array if ready else array.astype(float, order=order))


def _encoded(
    source: Source,
    rows: Array | None,
    places: Sequence[int],
    encode: Callable[[int, Column], Encoded],
) -> Cells:
    matrix = np.empty((source.size if rows is None else len(rows), len(places)), order="F")
    fields, problems = {}, []
    for position, place in enumerate(places):
        try:
            feature, cells, levels = encode(place, source.column(place).take(rows))
        except DataError as problem:
            problems.append(problem)
            continue
        np.add(cells, 0.0, out=matrix[:, position], dtype=float)  # This makes -0.0 into 0.0.
        levels = None if levels is None else read_only(levels)
        fields[feature.name] = Field(feature, position, levels)
    return Cells(read_only(matrix), fields, problems)
