"""Rows grouped by the values of a column."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.table.columns import Coded, objects
from treelib_fp.table.features import declared_order, parsed, positions, ranked, sort_of_column
from treelib_fp.table.frames import library_of
from treelib_fp.table.read import Reading
from treelib_fp.table.roles import Finder, listed, named
from treelib_fp.table.scalars import NO_BLANKS, Blanks, Compound
from treelib_fp.table.sources import Source, source_of
from treelib_fp.table.targets import weighed
from treelib_fp.tree.values import Name


def partition(data: Any, column: Name, **keywords: Unpack[Reading]) -> dict[Any, tuple[Any, ...]]:
    """Each value of a column, in order, with its records. `None` has those that lack it.

    Records and plain rows come back as they are, and the rows of a frame or of a dict of columns
    as dicts. It takes the keywords of `grow`.

    >>> partition([("sunny", "no"), ("rainy", "yes"), ("sunny", "yes")], 0)
    {'rainy': (('rainy', 'yes'),), 'sunny': (('sunny', 'no'), ('sunny', 'yes'))}
    """
    if unknown := sorted(keywords.keys() - Reading.__annotations__):
        raise TypeError(f"partition() got an unexpected keyword argument {unknown[0]!r}")
    data = list(data) if isinstance(data, Iterator) else data
    source = source_of(data)
    if not source.size:
        return {}
    finder = Finder(named(source, keywords.get("names"), -1))
    finder.places_of(keywords.get("features"), "features")
    finder.places_of(keywords.get("ignore"), "ignore")
    blanks, weights = Blanks.of(listed(keywords.get("na"))), keywords.get("weights")
    place = finder.place(column, "column")
    values = finder.source.column(place).coded()
    weighing = None if weights is None else finder.given(weights, "weights")
    rows = np.flatnonzero(weighed(source, values.absent(blanks), weighing, blanks)[0])
    levels, values = _levels(finder, place, values.take(rows), blanks, keywords)
    records = _records(data, source)
    groups: list[list[Any]] = [[] for _ in range(len(levels) + 1)]
    for row, code in zip(rows.tolist(), positions(values, levels, -1, int).tolist(), strict=True):
        groups[code].append(records[row])
    pairs = zip((*levels, None), groups, strict=True)
    return {level: tuple(group) for level, group in pairs if group}


def _levels(
    finder: Finder, place: int, column: Coded, blanks: Blanks, keywords: Reading
) -> tuple[tuple[Any, ...], Coded]:
    name = finder.source.names[place]
    order = finder.orders(keywords.get("ordered")).get(place) or declared_order(column, blanks)
    as_given = place in finder.places_of(keywords.get("categorical"), "categorical")
    column = column.cleaned(blanks)
    if order is None:
        column = column if as_given or column.declared else parsed(name, column)
        sort_of_column(name, column)
    return ranked(name, column, order)


def _records(data: Any, source: Source) -> Sequence[Any]:
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return list(map(tuple, data.tolist()))
    if not isinstance(data, Mapping) and not library_of(data):
        return list(data)
    columns = (source.column(at).coded().cleaned(NO_BLANKS) for at in range(len(source.names)))
    rows = zip(*map(_cells, columns), strict=True)
    return [dict(zip(source.names, row, strict=True)) for row in rows]


def _cells(column: Coded) -> Array:
    values = [each.value if isinstance(each, Compound) else each for each in column.values]
    return column.spread(objects(values), None, object)
