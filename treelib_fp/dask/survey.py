"""The first pass: what each column holds, the classes, and the edges of the bins."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Floats, is_unit, read_only
from treelib_fp.dask.passes import Sized, merged, run
from treelib_fp.dask.reading import Input, Partition, located
from treelib_fp.dask.sketches import Outcome, Sketch, Sketcher
from treelib_fp.engine.binning import quantile_bins
from treelib_fp.errors import DataError
from treelib_fp.protocols.views import Schema
from treelib_fp.table.features import infer
from treelib_fp.table.scalars import NO_BLANKS
from treelib_fp.table.suspects import Census, is_counter, warn_of_suspects
from treelib_fp.table.table import Field
from treelib_fp.table.targets import Given, amounts_of, classes_of
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.values import Name

MOST_VALUES = 2**19
"""How many distinct values the sketches of all columns may hold before any is thinned."""

POINTS_PER_BIN = 8


@frozen(eq=False)
class Sketches(Sized):
    """Some rows: how many, their weight, a sketch of each column, and some of their weights."""

    size: int
    weight: float
    columns: Sequence[Outcome]
    weights: Floats


class Surveyed(NamedTuple):
    """A column as the data rules read its sketch, whose values are the `cells` of `field`."""

    sketch: Sketch
    field: Field
    cells: Floats
    tops: Floats
    """The largest cell of each bin."""


class Survey(NamedTuple):
    """The whole table. `columns` has the features, and then the columns that are declared."""

    schema: Schema
    columns: Mapping[Name, Surveyed]
    size: int
    weights: Floats
    """The distinct weights or, if there are many, some that include the lightest."""


def surveyed(data: Input, classifies: bool, bins: int) -> Survey:
    """Sketch the columns, and apply the data rules to the sketches.

    A column that turns out to be a category, though some of its values were left out while they
    looked like numbers or dates, takes a second pass.
    """
    roles = data.roles
    names = roles.source.names
    places = [*roles.places, names.index(roles.targets[0].name)] if classifies else roles.places
    points = POINTS_PER_BIN * bins
    room = max(2 * points, MOST_VALUES // max(len(places), 1))
    whole = {*roles.as_given, *roles.orders}
    while True:
        sketchers = [Sketcher(names[at], room, None if at in whole else points) for at in places]
        found = _pass(data, sketchers, classifies)
        columns, classes = _read(data, places, found.columns, bins)
        sketches: Any = found.columns
        ordered = {at for at in roles.places if columns[names[at]].field.feature.ordered}
        short = {at for at, sketch in zip(places, sketches, strict=True) if not sketch.complete}
        if short <= ordered:
            break
        whole |= short - ordered
    layout = data.layout({name: column.field for name, column in columns.items()})
    values = partial(_values, columns)
    schema = Schema(layout, tuple(classes), found.weight, tuple(classes.values()), values)
    warn_of_suspects(_census(schema, columns, found.size), roles.categorical)
    return Survey(schema, columns, found.size, found.weights)


def _pass(data: Input, sketchers: Sequence[Sketcher], classifies: bool) -> Sketches:
    def merge_sketches(parts: Sequence[Sketches]) -> Sketches:
        by_column = zip(sketchers, *(part.columns for part in parts), strict=True)
        return Sketches(
            sum(part.size for part in parts),
            sum(part.weight for part in parts),
            [sketcher.merge(own) for sketcher, *own in by_column],
            _few(np.concatenate([part.weights for part in parts])),
        )

    sketches = data.partitions.map(sketch, sketchers=sketchers, classifies=classifies)
    found: Sketches | None = run(merged(merge_sketches, sketches))[0]
    if found is None:
        raise DataError("data has no rows, or each is empty or has a weight of zero")
    if found.weight == np.inf:
        raise DataError("the weights add up to more than a float can hold: scale them down")
    return found


def sketch(part: Partition, sketchers: Sequence[Sketcher], classifies: bool) -> Sketches:
    """The sketches of one partition."""
    if not classifies:
        amounts_of(part.targets, part.rows, part.blanks)  # to refuse bad ones early
    weights = part.weights
    outcomes = [one.sketch(part.column(one.name), weights, part.blanks) for one in sketchers]
    columns = [x if isinstance(x, Sketch) else located(x, part.number) for x in outcomes]
    return Sketches(len(weights), float(weights.sum()), columns, _few(weights))


def _few(weights: Array) -> Floats:
    distinct = np.unique(weights[:1] if is_unit(weights) else weights)
    return distinct[:: 1 + len(distinct) // 2**12].copy()


def _read(
    data: Input, places: Sequence[int], outcomes: Sequence[Outcome], bins: int
) -> tuple[dict[Name, Surveyed], dict[Any, float]]:
    """The columns, and the weight of each class if the target's sketch follows theirs."""
    roles, columns, classes, problems = data.roles, {}, {}, []
    for position, (place, outcome) in enumerate(zip(places, outcomes, strict=True)):
        name, rules = roles.source.names[place], (place in roles.as_given, roles.orders.get(place))
        try:
            if isinstance(outcome, DataError):
                raise outcome
            if position < len(roles.places):
                columns[name] = _column(name, outcome, bins, *rules)
            else:
                classes = _classes(roles.targets[0], outcome, *rules)
        except DataError as problem:
            problems.append(problem)
    if problems:
        raise roles.refusal(problems)
    return columns, classes


def _column(
    name: Name, sketch: Sketch, bins: int, as_given: bool, order: Sequence[Any] | None
) -> Surveyed:
    feature, cells, levels = infer(name, sketch.column, NO_BLANKS, as_given, order)
    cells = np.add(cells, 0.0, dtype=float)
    if feature.ordered:
        tops = quantile_bins(cells, sketch.weights, bins).tops
    else:
        tops = np.arange(len(feature.levels), dtype=float)
    return Surveyed(sketch, Field(feature, 0, levels), cells, tops)


def _classes(
    target: Given, sketch: Sketch, as_given: bool, order: Sequence[Any] | None
) -> dict[Any, float]:
    target = target._replace(column=sketch.column)
    classes, codes = classes_of(target, NO_BLANKS, as_given, order, size=sketch.rows)
    return dict(zip(classes, np.bincount(codes, sketch.weights).tolist(), strict=True))


def _values(columns: Mapping[Name, Surveyed], name: Name) -> Array:
    return read_only(columns[name].field.decode(columns[name].tops))


def _census(schema: Schema, columns: Mapping[Name, Surveyed], size: int) -> Census:
    def share(feature: Feature, levels: Sequence[Any]) -> float:
        sketch, _, cells, _ = columns[feature.name]
        held = np.isin(cells, [feature.codes[level] for level in levels])
        return float(sketch.weights[held].sum() / schema.weight)

    counters = [
        name
        for name, (sketch, field, cells, _) in columns.items()
        if name in schema.layout.by_name and sketch.rows == size and not sketch.repeats
        if is_counter(field, cells, size)
    ]
    return Census(schema.layout, schema.classes, size, lambda: schema.weight, counters, share)
