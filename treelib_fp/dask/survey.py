"""The first pass: what each column holds, the classes, and the edges of the bins."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Floats, is_unit, read_only
from treelib_fp.dask.passes import Sized, merged, run
from treelib_fp.dask.reading import Partition, Partitions, located
from treelib_fp.dask.sketches import Outcome, Sketch, Sketcher
from treelib_fp.engine.binning import quantile_bins
from treelib_fp.errors import DataError
from treelib_fp.kernels import expect
from treelib_fp.protocols.views import Schema, identifiers_of
from treelib_fp.table import diagnose
from treelib_fp.table.columns import Coded, RawColumn
from treelib_fp.table.encode import encode, encode_all
from treelib_fp.table.infer import infer
from treelib_fp.table.labels import answers_of, classes_of, observations, require_finite
from treelib_fp.table.roles import Roles
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name

MOST_VALUES = 2**19
"""How many distinct values the sketches of all columns may hold before any is thinned."""

POINTS_PER_BIN = 8

SAMPLE = 2**12
"""How many rows show whether a target or weights that were given apart come from a feature."""


@frozen(eq=False)
class Sketches(Sized):
    """Some rows: how many, their weight, and a sketch of each column.

    `squares` is the sum of the weights' squares, over their sum. `telling` are a few weights that
    say whether all are whole, and any is above 1. `giveaways` are those of the largest partition,
    after its size.
    """

    size: int
    weight: float
    squares: float
    telling: Floats
    columns: Sequence[Outcome]
    giveaways: tuple[int, dict[Name, str]]


class Surveyed(NamedTuple):
    """A column's sketch, whose values are the `cells` of `field`, and each bin's largest cell."""

    sketch: Sketch
    field: Field
    cells: Floats
    tops: Floats


def surveyed(data: Partitions, classifies: bool, bins: int) -> tuple[Schema, dict[Name, Surveyed]]:
    """Sketch the columns, and apply the data rules to the sketches.

    A column that turns out to be a category, though some of its values were left out while they
    looked like numbers or dates, takes a second pass.
    """
    roles, points = data.roles, POINTS_PER_BIN * bins
    names = roles.features + roles.declared + ([roles.labels[0][0].name] if classifies else [])
    room = max(2 * points, MOST_VALUES // max(len(names), 1))
    whole: set[Name] = set()
    while True:
        sketchers = [Sketcher(name, room, None if name in whole else points) for name in names]
        parts = data.map(sketch, sketchers=sketchers, classifies=classifies, roles=roles)
        found = run(merged(merge_sketches, parts, sketchers=sketchers))[0]
        if found is None:
            raise DataError("data has no rows, or each is empty or has a weight of zero")
        require_finite(found.weight)
        sketches: dict[Name, Any] = dict(zip(names, found.columns, strict=True))
        columns, classes = _read(roles, sketches, classifies, bins)
        short = {name for name, each in sketches.items() if not each.complete}
        short -= {name for name, column in columns.items() if column.field.feature.ordered}
        if not short:
            break
        whole |= short

    def values(name: Name) -> Array:
        return read_only(columns[name].field.decode(columns[name].tops))

    observed: tuple[float | None, float | None] = (None, None)
    if observations(found.telling, data.counts) is not None:
        observed = (1.0, found.weight) if data.counts else (found.squares, float(found.size))
    layout = data.layout({name: column.field for name, column in columns.items()})
    about = layout, tuple(classes), found.weight, tuple(classes.values()), values
    by_weight = data.counts or observed[1] is None
    present = {name: x.weights.sum() if by_weight else x.rows for name, x in sketches.items()}
    schema = Schema(*about, *observed, identifiers=identifiers_of(layout, present.__getitem__))
    useless = {
        name: diagnose.COUNTER
        for name, (own, field, cells, _) in columns.items()
        if name in layout.by_name and own.rows == found.size and not own.repeats
        if diagnose.is_counter(field, cells, found.size)
    }
    weighed = {name: (each.cells, each.sketch.weights) for name, each in columns.items()}
    seen = layout, schema.classes, found.size, schema.observations or schema.weight
    diagnose.diagnose(*seen, weighed.__getitem__, roles.categorical, useless | found.giveaways[1])
    expect(found.size * len(columns))
    return schema, columns


def sketch(
    part: Partition, sketchers: Sequence[Sketcher], classifies: bool, roles: Roles
) -> Sketches:
    """The sketches of one partition."""
    source, weights, size, suspects = part.source, part.weights, len(part.weights), {}
    diagnose.has_header(source, part.targets, roles.features)
    if roles.apart or not classifies:  # This also refuses bad amounts early.
        classes, target = answers_of(part.targets, classifies, True, True, size)
    if roles.apart:
        rows = np.arange(0, size, 1 + size // SAMPLE)
        sample = source._replace(rows=rows if source.rows is None else source.rows[rows])
        matrix, fields, _ = encode_all(sample, roles.features, {})
        table = Table(matrix, fields, Layout((), ()), weights[rows], target[rows], classes)
        suspects = diagnose.giveaways(table, list(fields.values()), roles.apart)
    outcomes = [one.sketch(source.column(one.name), weights) for one in sketchers]
    columns = [x if isinstance(x, Sketch) else located(x, part.number) for x in outcomes]
    weight = float(weights.sum())
    squares = 1.0 if is_unit(weights) else float(weights @ (weights / weight))
    return Sketches(size, weight, squares, _telling(weights), columns, (size, suspects))


def merge_sketches(parts: Sequence[Sketches], sketchers: Sequence[Sketcher]) -> Sketches:
    """The sketches of several partitions."""
    by_column = zip(sketchers, *(part.columns for part in parts), strict=True)
    weight = sum(part.weight for part in parts)
    return Sketches(
        sum(part.size for part in parts),
        weight,
        sum(part.squares * (part.weight / weight) for part in parts),
        _telling(np.concatenate([part.telling for part in parts])),
        [sketcher.merge(own) for sketcher, *own in by_column],
        max((part.giveaways for part in parts), key=lambda pair: pair[0]),
    )


def _telling(weights: Array) -> Floats:
    weights = weights[:1] if is_unit(weights) else weights
    return np.append(weights[weights != np.rint(weights)][:1], weights.max())


def _read(
    roles: Roles, sketches: Mapping[Name, Outcome], classifies: bool, bins: int
) -> tuple[dict[Name, Surveyed], dict[Any, float]]:
    """The columns, and the weight of each class."""
    target, columns, classes, problems = roles.labels[0][0], {}, {}, []
    for name, sketch in sketches.items():
        try:
            if isinstance(sketch, DataError):
                raise sketch
            column = _with_booleans(sketch.column)
            if name in roles.declared or name != target.name:
                columns[name] = _column(name, sketch._replace(column=column), bins)
            if classifies and name == target.name:
                vouched = name in roles.categorical
                labels, codes = classes_of(target._replace(column=column), vouched, sketch.rows)
                weights = np.bincount(codes, sketch.weights).tolist()
                classes = dict(zip(labels, weights, strict=True))
        except DataError as problem:
            problems.append(problem)
    if problems:
        raise diagnose.refusal(roles, problems)
    return columns, classes


def _with_booleans(column: RawColumn) -> RawColumn:
    """Dask turns booleans that have a missing value into text. This turns them back."""
    if not isinstance(column, Coded) or (column.declared and column.declared.levels):
        return column
    if dask.config.get("dataframe.convert-string", None) is False:
        return column
    if not all(type(x) is bool or x in ("False", "True") for x in column.values):
        return column
    return column._replace(values=[str(value) == "True" for value in column.values])


def _column(name: Name, sketch: Sketch, bins: int) -> Surveyed:
    feature, cells, levels = encode(*infer(name, sketch.column))
    cells = np.add(cells, 0.0, dtype=float)
    if feature.ordered:
        tops = quantile_bins(cells, sketch.weights, bins).tops
    else:
        tops = np.arange(len(feature.levels), dtype=float)
    return Surveyed(sketch, Field(feature, 0, levels), cells, tops)
