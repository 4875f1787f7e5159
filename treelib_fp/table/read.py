"""The door: any input to a `Table`, for growing a tree or for one that is grown."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, constant, read_only
from treelib_fp.errors import DataError
from treelib_fp.table.columns import NO_BLANKS, Column, Dense, fits_floats
from treelib_fp.table.features import Encoded, infer
from treelib_fp.table.known import conform
from treelib_fp.table.records import read_record, record_reader
from treelib_fp.table.roles import (
    Finder,
    absent_feature,
    is_position,
    listed,
    named,
    names_by_width,
)
from treelib_fp.table.scalars import Blanks, plain
from treelib_fp.table.sources import Source, source_of
from treelib_fp.table.suspects import warn_of_suspects
from treelib_fp.table.table import Field, Table
from treelib_fp.table.targets import (
    Given,
    amounts_of,
    classes_of,
    counted_rows,
    holds_classes,
    known_classes,
)
from treelib_fp.table.wording import some, together
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.values import Name

__all__ = [
    "Reading",
    "read_input",
    "read_labelled",
    "read_record",
    "read_training",
    "record_reader",
]


class Reading(TypedDict, total=False):
    """The keywords that say how to read training data."""

    weights: Any
    features: Iterable[Name] | None
    ignore: Iterable[Name]
    categorical: Iterable[Name]
    ordered: Mapping[Name, Iterable[Any]] | None
    na: Iterable[Any]
    names: Iterable[Name] | None


def read_training(
    data: Any,
    target: Any,
    *,
    classifies: bool | None,
    declared: Sequence[Name] = (),
    weights: Any = None,
    features: Iterable[Name] | None = None,
    ignore: Iterable[Name] = (),
    categorical: Iterable[Name] = (),
    ordered: Mapping[Name, Iterable[Any]] | None = None,
    na: Iterable[Any] = (),
    names: Iterable[Name] | None = None,
) -> Table:
    """Read rows to grow a tree on. If `classifies` is `None`, the target decides.

    The `declared` columns get fields, but are not features.

    >>> table = read_training({"x": ["1.5", ""], "y": ["b", "a"]}, "y", classifies=True)
    >>> table.cells("x"), table.classes
    (array([1.5, nan]), ('a', 'b'))
    """
    source = named(_with_rows(source_of(data)), names, target)
    finder = Finder(source)
    spellings = tuple(each for each in map(plain, listed(na)) if each is not None)
    blanks = Blanks.of(spellings) if spellings else NO_BLANKS
    targets = finder.targets(target)
    weighing = None if weights is None else finder.given(weights, "weights")
    as_given, orders = set(finder.places_of(categorical, "categorical")), finder.orders(ordered)
    extra = finder.places_of(declared, "a column that the configuration declares")
    chosen = _chosen(finder, features, ignore, targets, weighing, extra)
    rows, amounts = counted_rows(source, targets, weighing, blanks)

    problems: list[DataError] = []
    try:
        classes, answers = _answers(targets, rows, blanks, classifies, as_given, orders)
    except DataError as problem:
        problems.append(problem)

    def encode(place: int, column: Column) -> Encoded:
        return infer(source.names[place], column, blanks, place in as_given, orders.get(place))

    places = list(dict.fromkeys(chosen + extra))
    if _is_matrix(source, blanks) and as_given.union(orders).isdisjoint(places):
        matrix = _matrix(source, rows)
        fields = {(name := source.names[at]): Field(Feature(name), at) for at in places}
    else:
        matrix, fields = _encoded(source, rows, places, encode, problems)
    if problems:
        raise together(
            problems, na=spellings, ignore=listed(ignore), categorical=listed(categorical)
        )
    layout = Layout(
        tuple([fields[source.names[place]].feature for place in chosen]),
        source.names,
        tuple([each.name for each in targets if each.position is not None]),
        spellings,
    )
    table = Table(matrix, fields, layout, amounts, answers, classes)
    warn_of_suspects(table)
    return table


def read_input(data: Any, layout: Layout, needed: Collection[Name]) -> Table:
    """Read the `needed` features of rows to predict."""
    source = _laid_out(source_of(data, needed), layout)
    matrix, fields = _conformed(source, None, layout, needed)
    return Table(matrix, fields, layout, constant(1.0, source.size))


def read_labelled(
    data: Any,
    target: Any,
    layout: Layout,
    classes: tuple[Any, ...],
    *,
    needed: Collection[Name] | None = None,
    declared: Sequence[Name] = (),
    weights: Any = None,
    new_classes: bool = False,
) -> Table:
    """Read rows and their target as an existing tree does. Without `classes`, it is a regression.

    The table's layout has the new levels of its categories after the known ones. A class that
    is not in `classes` is an error, unless `new_classes` lets it follow them.
    """
    source = _with_rows(source_of(data))
    if source.positional and is_position(target) and not layout.target:
        source = named(source, layout.columns, target)
    else:
        source = _laid_out(source, layout)
    finder, blanks = Finder(source), Blanks.of(layout.na)
    targets = finder.targets(target)
    if clash := [
        each.name for each in targets if each.position is not None and each.name in layout.by_name
    ]:
        raise DataError(
            f"target: {some(clash)} is a feature of the tree. Is the target's column there?"
        )
    weighing = None if weights is None else finder.given(weights, "weights")
    rows, amounts = counted_rows(source, targets, weighing, blanks)
    if classes:
        classes, answers = known_classes(_only(targets).take(rows), blanks, classes, new_classes)
    else:
        answers = amounts_of(targets, rows, blanks)
    extra = finder.places_of(declared, "a column that the configuration declares")
    matrix, fields = _conformed(
        source, rows, layout, layout.by_name if needed is None else needed, extra
    )
    fields = {name: _with_new_levels(field) for name, field in fields.items()}
    features = tuple(
        fields[each.name].feature if each.name in fields else each for each in layout.features
    )
    return Table(matrix, fields, evolve(layout, features=features), amounts, answers, classes)


def _with_rows(source: Source) -> Source:
    if not source.size:
        raise DataError("data has no rows. If it is an iterator or a file's reader, is it used up?")
    return source


def _laid_out(source: Source, layout: Layout) -> Source:
    if not source.positional:
        return source
    return source._replace(names=names_by_width(layout, len(source.names)))


def _chosen(
    finder: Finder,
    features: Iterable[Name] | None,
    ignore: Iterable[Name],
    targets: Sequence[Given],
    weights: Given | None,
    declared: Sequence[int],
) -> list[int]:
    """The positions of the features, in the order of `features` if that is given."""
    answers = {each.position for each in targets}
    others = {*answers, *declared, *finder.places_of(ignore, "ignore")}
    if features is None:
        others.add(weights and weights.position)
        return [place for place in range(len(finder.places)) if place not in others]
    places = list(dict.fromkeys(finder.places_of(features, "features")))
    if clash := [finder.source.names[place] for place in places if place in answers]:
        raise DataError(f"features lists the target, {some(clash)}: take it out")
    return [place for place in places if place not in others]


def _only(targets: Sequence[Given]) -> Given:
    if len(targets) > 1:
        raise DataError(
            f"a classifier takes one target, got {len(targets)}. Grow a tree for each or, if they "
            "are numbers, use cart_regression()."
        )
    return targets[0]


def _answers(
    targets: Sequence[Given],
    rows: Array | None,
    blanks: Blanks,
    classifies: bool | None,
    as_given: Collection[int],
    orders: Mapping[Any, Sequence[Any]],
) -> tuple[tuple[Any, ...], Array]:
    """A table's `classes` and `target`."""
    place = targets[0].position
    if classifies is None:
        classifies = len(targets) == 1 and (
            place in as_given or place in orders or holds_classes(targets[0].take(rows), blanks)
        )
    if classifies:
        return classes_of(_only(targets).take(rows), blanks, place in as_given, orders.get(place))
    return (), amounts_of(targets, rows, blanks)


def _is_matrix(source: Source, blanks: Blanks) -> bool:
    """Whether the input is numbers that are cells as they are."""
    return source.array is not None and not blanks.numbers and fits_floats(source.array)


def _matrix(source: Source, rows: Array | None) -> Array:
    assert source.array is not None
    array = source.array if rows is None else source.array[rows]
    ready = array.dtype == np.float64 and array.flags.aligned
    return read_only(array if ready else array.astype(float, order="F"))


def _encoded(
    source: Source,
    rows: Array | None,
    places: Sequence[int],
    encode: Callable[[int, Column], Encoded],
    problems: list[DataError],
) -> tuple[Array, dict[Name, Field]]:
    """Encode columns into one matrix, and add to `problems` those that cannot be."""
    matrix = np.empty((source.size if rows is None else len(rows), len(places)), order="F")
    fields = {}
    for position, place in enumerate(places):
        try:
            column = source.column(place)
            feature, cells, levels = encode(place, column if rows is None else column.take(rows))
        except DataError as problem:
            problems.append(problem)
            continue
        np.add(cells, 0.0, out=matrix[:, position], dtype=float)  # This makes -0.0 into 0.0.
        fields[feature.name] = Field(
            feature, position, None if levels is None else read_only(levels)
        )
    return read_only(matrix), fields


def _conformed(
    source: Source,
    rows: Array | None,
    layout: Layout,
    needed: Collection[Name],
    declared: Sequence[int] = (),
) -> tuple[Array, dict[Name, Field]]:
    """The matrix and fields of a tree's `needed` features, and of any `declared` columns."""
    blanks = Blanks.of(layout.na) if layout.na else NO_BLANKS
    if not source.size:
        source = Source(tuple(needed), 0, lambda place: Dense(np.empty(0)))
    places = dict(zip(source.names, range(len(source.names)), strict=True))
    if absent := [absent_feature(name, source.names) for name in needed if name not in places]:
        raise together(absent)
    known = {places[name]: layout.by_name[name] for name in needed}
    wanted = list(dict.fromkeys([*known, *declared]))
    if all(each.kind == "number" for each in known.values()) and _is_matrix(source, blanks):
        features = {at: known.get(at) or Feature(source.names[at]) for at in wanted}
        return _matrix(source, rows), {each.name: Field(each, at) for at, each in features.items()}

    def encode(place: int, column: Column) -> Encoded:
        if place in known:
            return conform(known[place], column, blanks)
        return infer(source.names[place], column, blanks)

    problems: list[DataError] = []
    matrix, fields = _encoded(source, rows, wanted, encode, problems)
    if problems:
        raise together(problems)
    return matrix, fields


def _with_new_levels(field: Field) -> Field:
    if field.feature.kind != "category" or field.levels is None:
        return field
    return evolve(field, feature=evolve(field.feature, levels=tuple(field.levels.tolist())))
