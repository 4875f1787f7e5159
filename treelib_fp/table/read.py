"""The door: any input to a `Table`, for growing a tree or for one that is grown."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict, Unpack

from attrs import evolve

from treelib_fp.arrays import Array, constant
from treelib_fp.errors import DataError
from treelib_fp.table.columns import Dense
from treelib_fp.table.matrices import conformed, inferred
from treelib_fp.table.records import read_record, record_reader
from treelib_fp.table.roles import Finder, is_position, listed, named, names_by_width
from treelib_fp.table.scalars import Blanks, plain
from treelib_fp.table.sources import Source, source_of, with_names
from treelib_fp.table.suspects import census_of, check_headers, header_advice, warn_of_suspects
from treelib_fp.table.table import Field, Table
from treelib_fp.table.targets import (
    Given,
    amounts_of,
    classes_of,
    counted_rows,
    group_ranks,
    holds_classes,
    is_classes,
    known_classes,
    observations,
    only_target,
)
from treelib_fp.table.wording import some, together
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name

__all__ = [
    "Reading",
    "read_input",
    "read_labelled",
    "read_record",
    "read_training",
    "record_reader",
]


_DECLARED = "a column that the configuration declares"


class Reading(TypedDict, total=False):
    """The keywords that say how to read training data."""

    weights: Any
    counts: bool | None
    groups: Any
    features: Iterable[Name] | None
    ignore: Iterable[Name]
    categorical: Iterable[Name]
    ordered: Mapping[Name, Iterable[Any]] | None
    na: Iterable[Any]
    names: Iterable[Name] | None


class Roles(NamedTuple):
    """What the keywords make of each column, by position. `places` are the columns to encode."""

    source: Source
    targets: Sequence[Given]
    weights: Given | None
    features: Sequence[int]
    places: Sequence[int]
    ignored: Sequence[int]
    as_given: Collection[int]
    orders: Mapping[int, Sequence[Any]]
    na: tuple[Any, ...]
    counts: bool | None
    groups: Given | None

    @property
    def categorical(self) -> list[Name]:
        """The names of the columns that are kept `as_given`."""
        return [self.source.names[place] for place in sorted(self.as_given)]

    def layout(self, fields: Mapping[Name, Field]) -> Layout:
        """The layout of a tree whose columns were read as these fields."""
        names = self.source.names
        return Layout(
            tuple([fields[names[place]].feature for place in self.features]),
            names,
            tuple([each.name for each in self.targets if each.position is not None]),
            self.na,
        )

    def refusal(self, problems: Sequence[DataError]) -> DataError:
        """One error for all the columns that cannot be read."""
        left_out = [self.source.names[place] for place in self.ignored]
        error = together(problems, na=self.na, categorical=self.categorical, ignore=left_out)
        return DataError(f"{error}{header_advice(self.source)}")


def roles_of(
    source: Source,
    target: Any,
    classifies: bool | None,
    declared: Sequence[Name],
    *,
    weights: Any = None,
    counts: bool | None = None,
    groups: Any = None,
    features: Iterable[Name] | None = None,
    ignore: Iterable[Name] = (),
    categorical: Iterable[Name] = (),
    ordered: Mapping[Name, Iterable[Any]] | None = None,
    na: Iterable[Any] = (),
    names: Iterable[Name] | None = None,
) -> Roles:
    """Find the columns that the keywords name."""
    finder = Finder(named(source, names, target))
    spellings = tuple(each for each in map(plain, listed(na)) if each is not None)
    targets = finder.targets(target, classifies)
    weighing = None if weights is None else finder.given(weights, "weights")
    as_given, orders = set(finder.places_of(categorical, "categorical")), finder.orders(ordered)
    ignored, extra = finder.places_of(ignore, "ignore"), finder.places_of(declared, _DECLARED)
    grouping = None if groups is None else finder.given(groups, "groups")
    chosen = _chosen(finder, features, targets, [weighing, grouping], [*ignored, *extra])
    places = list(dict.fromkeys(chosen + extra))
    return Roles(
        finder.source,
        targets,
        weighing,
        chosen,
        places,
        ignored,
        as_given,
        orders,
        spellings,
        counts,
        grouping,
    )


def read_training(
    data: Any,
    target: Any,
    *,
    classifies: bool | None,
    declared: Sequence[Name] = (),
    strict: bool = True,
    **reading: Unpack[Reading],
) -> Table:
    """Read rows to grow a tree on. If `classifies` is `None`, the target decides.

    A target that could be either is an error or, unless `strict`, classes if it has few values.

    The `declared` columns get fields, but are not features.

    >>> table = read_training({"x": ["1.5", ""], "y": ["b", "a"]}, "y", classifies=True)
    >>> table.cells("x"), table.classes
    (array([1.5, nan]), ('a', 'b'))
    """
    roles = roles_of(_with_rows(source_of(data)), target, classifies, declared, **reading)
    source, blanks, kinds = roles.source, Blanks.of(roles.na), (roles.as_given, roles.orders)
    rows, amounts = _rows_left(*counted_rows(source, roles.targets, roles.weights, blanks))
    matrix, fields, problems = inferred(source, rows, roles.places, blanks, *kinds)
    try:
        classes, answers = _answers(roles.targets, rows, blanks, classifies, strict, *kinds)
    except DataError as problem:
        problems = [problem, *problems]
    if problems:
        raise roles.refusal(problems)
    counts = observations(amounts, roles.counts)
    groups = roles.groups and group_ranks(roles.groups.take(rows), blanks, *kinds)
    table = Table(matrix, fields, roles.layout(fields), amounts, answers, classes, counts, groups)
    check_headers(table)
    warn_of_suspects(census_of(table), roles.categorical)
    return table


def read_input(data: Any, layout: Layout, needed: Collection[Name]) -> Table:
    """Read the `needed` features of rows to predict."""
    source = _laid_out(source_of(data, needed), layout)
    matrix, fields, _ = conformed(source, None, layout, needed)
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
    counts: bool | None = None,
    groups: Any = None,
    new_classes: bool = False,
) -> Table:
    """Read rows and their target as an existing tree does. Without `classes`, it is a regression.

    The table's layout has the new levels of its categories after the known ones. A class that
    is not in `classes` is an error, unless `new_classes` lets it follow them.
    """
    source, target = _with_target(_with_rows(source_of(data)), target, layout)
    finder, blanks = Finder(source), Blanks.of(layout.na)
    targets = finder.targets(target, bool(classes))
    columns = [each.name for each in targets if each.position is not None]
    if clash := [name for name in columns if name in layout.by_name]:
        raise DataError(f"target: {some(clash)} is a feature. Does data have the target's column?")
    weighing = None if weights is None else finder.given(weights, "weights")
    rows, amounts = _rows_left(*counted_rows(source, targets, weighing, blanks))
    if classes:
        classes, answers = known_classes(
            only_target(targets).take(rows), blanks, classes, new_classes
        )
    else:
        answers = amounts_of(targets, rows, blanks)
    needed = layout.by_name if needed is None else dict.fromkeys(needed)
    cells = conformed(source, rows, layout, needed, finder.places_of(declared, _DECLARED))
    fields = {name: _with_new_levels(field) for name, field in cells.fields.items()}
    features = (
        fields[each.name].feature if each.name in needed else each for each in layout.features
    )
    layout = evolve(layout, features=tuple(features))
    if groups is not None:
        groups = group_ranks(finder.given(groups, "groups").take(rows), blanks, (), {})
    observed = observations(amounts, counts)
    return Table(cells.matrix, fields, layout, amounts, answers, classes, observed, groups)


def _with_rows(source: Source) -> Source:
    if not source.size:
        raise DataError("data has no rows. If it is an iterator or a file's reader, is it used up?")
    return source


def _rows_left(rows: Array | None, weights: Array) -> tuple[Array | None, Array]:
    if not len(weights):
        raise DataError("no rows are left: each is empty or has a weight of zero")
    return rows, weights


def _laid_out(source: Source, layout: Layout) -> Source:
    if not source.positional:
        return source
    return source._replace(names=names_by_width(layout, len(source.names)))


def _with_target(source: Source, target: Any, layout: Layout) -> tuple[Source, Any]:
    """As `_laid_out`, where plain rows may also hold a target that training was given apart."""
    one_more = source.positional and len(source.names) == len(layout.columns) + 1
    if layout.target or not (one_more and is_position(target)):
        return _laid_out(source, layout), target
    names, name = list(layout.columns), f"target at {target}"
    names.insert(Finder(source).place(target, "target"), name)
    return with_names(source, names), name


def _chosen(
    finder: Finder,
    features: Iterable[Name] | None,
    targets: Sequence[Given],
    helpers: Sequence[Given | None],
    left_out: Sequence[int],
) -> list[int]:
    """The positions of the features, in the order of `features` if that is given."""
    answers = {each.position for each in targets}
    others = {*answers, *left_out}
    if features is None:
        others.update(each.position for each in helpers if each)
        return [place for place in range(len(finder.places)) if place not in others]
    places = list(dict.fromkeys(finder.places_of(features, "features")))
    if clash := [finder.source.names[place] for place in places if place in answers]:
        raise DataError(f"features lists the target, {some(clash)}: take it out")
    return [place for place in places if place not in others]


def _answers(
    targets: Sequence[Given],
    rows: Array | None,
    blanks: Blanks,
    classifies: bool | None,
    strict: bool,
    as_given: Collection[int],
    orders: Mapping[Any, Sequence[Any]],
) -> tuple[tuple[Any, ...], Array]:
    """A table's `classes` and `target`."""
    place = targets[0].position
    vouched = place in as_given
    if classifies is None:
        decide = is_classes if strict else holds_classes
        classifies = len(targets) == 1 and (
            vouched or place in orders or decide(targets[0].take(rows), blanks)
        )
        vouched = vouched or (classifies and _is_pair(targets[0].take(rows)))
    if classifies:
        return classes_of(only_target(targets).take(rows), blanks, vouched, orders.get(place))
    return (), amounts_of(targets, rows, blanks)


def _is_pair(target: Given) -> bool:
    return isinstance(target.column, Dense) and len(target.column.distinct()[0]) == 2


def _with_new_levels(field: Field) -> Field:
    if field.feature.kind != "category" or field.levels is None:
        return field
    return evolve(field, feature=evolve(field.feature, levels=tuple(field.levels.tolist())))
