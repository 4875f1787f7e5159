"""The door: any input to a `Table`, for growing a tree or for one that is grown."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, Unpack

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, constant, read_only
from treelib_fp.errors import DataError
from treelib_fp.table import labels
from treelib_fp.table.columns import Dense
from treelib_fp.table.diagnose import diagnose_table, has_header, refusal
from treelib_fp.table.encode import encode_all
from treelib_fp.table.encode import read_record as read_record
from treelib_fp.table.encode import record_reader as record_reader
from treelib_fp.table.prepared import with_prepared
from treelib_fp.table.roles import (
    Given,
    declared_in,
    given,
    labels_of,
    names_by_width,
    require_features,
    roles_of,
)
from treelib_fp.table.roles import Reading as Reading
from treelib_fp.table.scalars import Blanks
from treelib_fp.table.sources import MOST_ROWS, Source, is_position, places_of, source_of
from treelib_fp.table.table import Field, Origin, Table
from treelib_fp.table.wording import some, together
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.values import Name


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
    if not reading and not declared and _need_no_reading(data, target):
        return _of_arrays(data, target, classifies, strict)
    source = _with_rows(data)
    told = with_prepared(source, reading)
    roles = roles_of(source, target, classifies, declared, told)
    source, (targets, _, groups), weights = labels.counted(roles.source, roles.labels)
    matrix, fields, problems = encode_all(source, roles.features + roles.declared, {})
    try:
        vouched = not targets[0].apart and targets[0].name in roles.categorical
        classes, answers = labels.answers_of(targets, classifies, strict, vouched, len(weights))
        ranks = labels.group_ranks(groups)
    except DataError as problem:
        problems = [problem, *problems]
    header = has_header(source, targets, roles.features, bool(problems))
    if problems:
        raise refusal(roles, problems, header)
    rest = labels.observations(weights, told.get("counts")), *ranks, _origin(source)
    table = Table(matrix, fields, roles.layout(fields), weights, answers, classes, *rest)
    diagnose_table(table, roles.apart, roles.categorical, header)
    return table


def _need_no_reading(data: Any, target: Any) -> bool:
    """Whether they are a matrix of floats and a number for each row."""
    if type(data) is not np.ndarray or type(target) is not np.ndarray:
        return False
    fit = data.ndim == 2 and target.shape == data.shape[:1] and 0 < len(data) <= MOST_ROWS
    if not (fit and data.dtype == np.float64 and data.flags.aligned):
        return False
    kind = target.dtype
    return kind.kind == "i" or (kind == np.float64 and not np.count_nonzero(target != target))


def _of_arrays(data: Array, target: Array, classifies: bool | None, strict: bool) -> Table:
    """A shortcut that halves the time in which a small array is read."""
    targets, ones = [Given("target", Dense(target), True)], constant(1.0, len(data))
    classes, answers = labels.answers_of(targets, classifies, strict, False, len(data))
    table = Table(read_only(data), *_numbered(data.shape[1]), ones, answers, classes, ones)
    diagnose_table(table, ["target"])
    return table


@lru_cache(16)
def _numbered(width: int) -> tuple[dict[Name, Field], Layout]:
    fields: dict[Name, Field] = {at: Field(Feature(at), at) for at in range(width)}
    return fields, Layout(tuple(each.feature for each in fields.values()), tuple(fields))


def read_input(
    data: Any,
    layout: Layout,
    needed: Collection[Name],
    *,
    weights: Any = None,
    counts: bool | None = None,
) -> Table:
    """Read the `needed` features of rows to predict or, with `weights`, of those that count."""
    if weights is None:
        source = _laid_out(source_of(data, needed), layout)
        return Table(*conformed(source, layout, needed), layout, constant(1.0, source.size))
    source = _laid_out(_with_rows(data), layout)
    source, _, weights = labels.counted(source, ((), given(source, weights, "weights"), None))
    observations = labels.observations(weights, counts)
    return Table(*conformed(source, layout, needed), layout, weights, counts=observations)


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
    told = with_prepared(source, Reading(weights=weights, counts=counts, groups=groups))
    found = labels_of(source, target, bool(classes), told.get("weights"), told.get("groups"))
    source, (targets, _, groups), weights = labels.counted(source, found)
    targets = _as_laid_out(targets, layout)
    if classes:
        classes, answers = labels.known_classes(labels.only_target(targets), classes, new_classes)
    else:
        answers = labels.amounts_of(targets)
    needed = layout.by_name if needed is None else dict.fromkeys(needed)
    matrix, fields = conformed(source, layout, needed, declared_in(source, declared))
    for name, field in fields.items():
        if field.feature.kind == "category" and field.levels is not None:
            fields[name] = evolve(field, feature=evolve(field.feature, levels=tuple(field.levels)))
    features = (fields[x.name].feature if x.name in needed else x for x in layout.features)
    layout = evolve(layout, features=tuple(features))
    rest = labels.observations(weights, told.get("counts")), *labels.group_ranks(groups)
    return Table(matrix, fields, layout, weights, answers, classes, *rest, _origin(source))


def conformed(
    source: Source, layout: Layout, needed: Collection[Name], declared: Sequence[Name] = ()
) -> tuple[Array, dict[Name, Field]]:
    """The matrix and fields of a tree's `needed` features, and of the `declared` columns."""
    if not source.size:
        source = Source(places_of(needed), 0, lambda place: Dense(np.empty(0)))
    require_features(needed, source.places)
    known = {name: layout.by_name[name] for name in needed}
    matrix, fields, problems = encode_all(source, dict.fromkeys([*known, *declared]), known)
    if problems:
        raise together(problems)
    return matrix, fields


def _origin(source: Source) -> Origin | None:
    return None if source.prepared is None else Origin(source.prepared, source.rows)


def _with_rows(data: Any) -> Source:
    source = source_of(data)
    if not source.size:
        raise DataError("data has no rows. If it is an iterator or a file's reader, is it used up?")
    return source


def _laid_out(source: Source, layout: Layout) -> Source:
    """A source with the tree's spellings of missing and, for plain rows, its names."""
    if source.positional and (names := names_by_width(layout, len(source.places))) != source.names:
        source = source._replace(places=places_of(names))
    if not layout.na:
        return source
    own = source.prepared.reading.get("na", ()) if source.prepared else ()
    return source._replace(blanks=Blanks.of([*layout.na, *own]))


def _with_target(source: Source, target: Any, layout: Layout) -> tuple[Source, Any]:
    """As `_laid_out`, where plain rows may also hold a target that training was given apart."""
    one_more = source.positional and len(source.names) == len(layout.columns) + 1
    if layout.target or not (one_more and is_position(target)):
        return _laid_out(source, layout), target
    names, name = list(layout.columns), f"target at {target}"
    names.insert(source.places[source.name_of(target, "target")], name)
    return _laid_out(source, evolve(layout, columns=tuple(names))), name


def _as_laid_out(targets: Sequence[Given], layout: Layout) -> Sequence[Given]:
    """The targets in the tree's order, if they carry the names of its own."""
    if clash := [x.name for x in targets if not x.apart and x.name in layout.by_name]:
        raise DataError(f"target: {some(clash)} is a feature. Does data have the target's column?")
    by_name = {each.origin: each for each in targets}
    if len(by_name) == len(targets) and by_name.keys() == set(layout.target):
        return [by_name[name] for name in layout.target]
    return targets
