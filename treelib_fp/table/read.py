"""The door: any input to a `Table`, for growing a tree or for one that is grown."""

from collections.abc import Collection, Sequence
from typing import Any, Unpack

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, constant
from treelib_fp.errors import DataError
from treelib_fp.table.columns import Dense
from treelib_fp.table.diagnose import census_of, diagnose, has_header, refusal, warn_of_strange
from treelib_fp.table.encode import Cells, encode_all, is_mostly_new
from treelib_fp.table.labels import (
    amounts_of,
    classes_of,
    counted_rows,
    group_ranks,
    is_classes,
    known_classes,
    observations,
    only_target,
)
from treelib_fp.table.records import read_record, record_reader
from treelib_fp.table.roles import (
    DECLARED,
    Given,
    Labels,
    Reading,
    Roles,
    absent_feature,
    is_position,
    labels_of,
    names_by_width,
    place_of,
    places_of,
    roles_of,
    settled,
)
from treelib_fp.table.scalars import Blanks
from treelib_fp.table.sources import Source, source_of
from treelib_fp.table.table import Field, Table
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


def read_training(
    data: Any,
    target: Any,
    *,
    classifies: bool | None,
    declared: Sequence[Name] = (),
    strict: bool = True,
    **reading: Unpack[Reading],
) -> Table:
    """Read rows to grow a tree on. The `declared` columns get fields, but are not features.

    If `classifies` is `None`, the target decides. One that could be classes or amounts is then an
    error or, unless `strict`, classes if it has few values.

    >>> table = read_training({"x": ["1.5", ""], "y": ["b", "a"]}, "y", classifies=True)
    >>> table.cells("x"), table.classes
    (array([1.5, nan]), ('a', 'b'))
    """
    roles = roles_of(_with_rows(data), target, classifies, declared, settled(reading))
    source, labels, weights = _counted(roles.source, roles.labels)
    matrix, fields, problems, _ = encode_all(source, roles.places, {})
    try:
        classes, answers = _answers(roles, labels.targets, classifies, strict, len(weights))
        groups = group_ranks(labels.groups) if labels.groups else None
    except DataError as problem:
        problems = [problem, *problems]
    header = has_header(source, labels.targets, roles.features, bool(problems))
    if problems:
        raise refusal(roles, problems, header)
    counts = observations(weights, reading.get("counts"))
    table = Table(matrix, fields, roles.layout(fields), weights, answers, classes, counts, groups)
    diagnose(roles, census_of(table, roles), header)
    return table


def read_input(data: Any, layout: Layout, needed: Collection[Name]) -> Table:
    """Read the `needed` features of rows to predict."""
    source = _laid_out(source_of(data, needed), layout)
    cells = conformed(source, layout, needed)
    warn_of_strange(cells.strange)
    return Table(cells.matrix, cells.fields, layout, constant(1.0, source.size))


def read_labelled(
    data: Any,
    target: Any,
    layout: Layout,
    classes: tuple[Any, ...],
    *,
    needed: Collection[Name] | None = None,
    declared: Sequence[Name] = (),
    weights: Any = None,
    counts: bool | None = None,
    groups: Any = None,
    new_classes: bool = False,
) -> Table:
    """Read rows and their target as an existing tree does. Without `classes`, it is a regression.

    The table's layout has the new levels of its categories after the known ones. A class that
    is not in `classes` is an error, unless `new_classes` lets it follow them.
    """
    source, target = _with_target(_with_rows(data), target, layout)
    labels = labels_of(source, target, bool(classes), weights, groups)
    source, labels, weights = _counted(source, labels)
    targets, strange = _as_laid_out(labels.targets, layout), []
    if classes:
        given, known = only_target(targets), classes
        classes, answers = known_classes(given, known, new_classes)
        if is_mostly_new(answers, known, given.column):
            strange.append((Feature(given.name, "category", known), given.column))
    else:
        answers = amounts_of(targets)
    needed = layout.by_name if needed is None else dict.fromkeys(needed)
    cells = conformed(source, layout, needed, places_of(source, declared, DECLARED))
    warn_of_strange([*strange, *cells.strange])
    fields = {name: _with_new_levels(field) for name, field in cells.fields.items()}
    features = (fields[x.name].feature if x.name in needed else x for x in layout.features)
    layout = evolve(layout, features=tuple(features))
    rest = observations(weights, counts), group_ranks(labels.groups) if labels.groups else None
    return Table(cells.matrix, fields, layout, weights, answers, classes, *rest)


def conformed(
    source: Source, layout: Layout, needed: Collection[Name], declared: Sequence[int] = ()
) -> Cells:
    """A tree's `needed` features as it reads them, and the `declared` columns."""
    if not source.size:
        source = Source(tuple(needed), 0, lambda place: Dense(np.empty(0)))
    places = source.places
    if absent := [absent_feature(name, places) for name in needed if name not in places]:
        raise together(absent)
    known = {places[name]: layout.by_name[name] for name in needed}
    cells = encode_all(source, dict.fromkeys([*known, *declared]), known)
    if cells.problems:
        raise together(cells.problems)
    return cells


def _with_rows(data: Any) -> Source:
    source = source_of(data)
    if not source.size:
        raise DataError("data has no rows. If it is an iterator or a file's reader, is it used up?")
    return source


def _counted(source: Source, labels: Labels) -> tuple[Source, Labels, Array]:
    """Only the rows that count, and their weights."""
    rows, weights = counted_rows(source, labels)
    if not len(weights):
        raise DataError("no rows are left: each is empty or has a weight of zero")
    return source.take(rows), labels.take(rows), weights


def _answers(
    roles: Roles, targets: Sequence[Given], classifies: bool | None, strict: bool, size: int
) -> tuple[tuple[Any, ...], Array]:
    """A table's `classes` and `target`."""
    decides = classifies is None
    if classifies or (decides and len(targets) == 1 and is_classes(targets[0], strict)):
        return classes_of(only_target(targets), roles.vouches, size, pair=decides)
    return (), amounts_of(targets)


def _laid_out(source: Source, layout: Layout) -> Source:
    """A source with the tree's spellings of missing and, for plain rows, its names."""
    names = names_by_width(layout, len(source.names)) if source.positional else source.names
    if not layout.na and names == source.names:
        return source
    return evolve(source, names=names, blanks=Blanks.of(layout.na))


def _with_target(source: Source, target: Any, layout: Layout) -> tuple[Source, Any]:
    """As `_laid_out`, where plain rows may also hold a target that training was given apart."""
    one_more = source.positional and len(source.names) == len(layout.columns) + 1
    if layout.target or not (one_more and is_position(target)):
        return _laid_out(source, layout), target
    names, name = list(layout.columns), f"target at {target}"
    names.insert(place_of(source, target, "target"), name)
    return _laid_out(source, evolve(layout, columns=tuple(names))), name


def _as_laid_out(targets: Sequence[Given], layout: Layout) -> Sequence[Given]:
    """The targets in the tree's order, if they carry the names of its own."""
    if clash := [x.name for x in targets if x.position is not None and x.name in layout.by_name]:
        raise DataError(f"target: {some(clash)} is a feature. Does data have the target's column?")
    by_name = {each.origin: each for each in targets}
    if len(by_name) == len(targets) and by_name.keys() == set(layout.target):
        return [by_name[name] for name in layout.target]
    return targets


def _with_new_levels(field: Field) -> Field:
    if field.feature.kind != "category" or field.levels is None:
        return field
    return evolve(field, feature=evolve(field.feature, levels=tuple(field.levels.tolist())))
