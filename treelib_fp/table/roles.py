"""Which column is what, and which row each value that is given apart belongs to."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np

from treelib_fp.errors import DataError, brief
from treelib_fp.table.columns import Declared, RawColumn, unhashable
from treelib_fp.table.diagnose import contents, refuse_shuffled, warn_if_stale
from treelib_fp.table.frames import counts_up, index_of, library_of, matched, shared_index
from treelib_fp.table.scalars import NO_BLANKS, Blanks, plain
from treelib_fp.table.sources import (
    Source,
    column_of,
    is_position,
    is_sequence,
    places_of,
    shape_of,
    sized,
    source_of,
    tidy,
)
from treelib_fp.table.table import Field
from treelib_fp.table.wording import no_column, some, together
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name


class Given(NamedTuple):
    """A target, the weights or the groups: a column of the data, or else values given `apart`.

    `origin` is the name that it carries, as a Series does.
    """

    name: Name
    column: RawColumn
    apart: bool = False
    origin: Name = None

    @property
    def subject(self) -> str:
        """What a message calls it."""
        return f"the {self.name}" if self.apart else f"column {self.name!r}"


Labels: TypeAlias = tuple[Sequence[Given], Given | None, Given | None]
"""The targets, the weights and the groups."""


def labels_of(
    source: Source, target: Any, classifies: bool | None, weights: Any = None, groups: Any = None
) -> Labels:
    """The target, the weights and the groups, in the order of the source's rows."""
    if source.labels is None and (weights is not None or groups is not None):
        shared_index({"target": target, "weights": weights, "groups": groups})
    targets = [given(source, each, "target") for each in _targets(source, target, classifies)]
    return targets, given(source, weights, "weights"), given(source, groups, "groups")


def given(source: Source, what: Any, keyword: str) -> Any:
    """The `Given` column that `what` names, or whose values it holds; or `None` for `None`."""
    if what is None:
        return None
    if keyword == "weights":  # no spelling makes a weight missing
        source = source._replace(blanks=NO_BLANKS)
    if is_name(source, what):
        name = source.name_of(what, keyword)
        return Given(name, source.column(name), origin=name)
    values = sized(what)
    if len(values) != source.size:
        raise DataError(
            f"{keyword} has {len(values):,} values, but data has {source.size:,} rows. "
            "Pass one value for each row, or a column's name"
        )
    origin = tidy(getattr(values, "name", None)) if library_of(values) else None
    origin = None if unhashable(origin) else origin
    has_namesake = origin is not None and origin in source.places and not source.positional
    from_data = has_namesake and is_telling(origin)
    index, values = index_of(values), matched(values, source.labels, f"the {keyword}", from_data)
    try:
        column = column_of(values)
    except DataError as error:
        raise DataError(f"the {keyword}: {error}.") from None
    if has_namesake:
        namesake = source.column_at(source.places[origin])
        own, theirs = contents(namesake), contents(column)
        if np.array_equal(own, theirs):
            return given(source, origin, keyword)
        if from_data:
            refuse_shuffled(keyword, origin, own, theirs)
        # pandas hands the very index of a frame on to all that is made from its columns.
        apart = None if index is None or source.labels is None else not index.is_(source.labels)
        if from_data and apart is not False and (source.labels is None or counts_up(source.labels)):
            warn_if_stale(keyword, origin, namesake, own, theirs, bool(apart))
    return Given(keyword, column.cleaned(source.blanks), True, origin)


def is_name(source: Source, what: Any) -> bool:
    """Whether it stands for a column, and is not values. A tuple may be either."""
    return not is_sequence(what) or (type(what) is tuple and source.find(what) is not None)


def is_telling(name: Name) -> bool:
    """Whether somebody chose a name. Two frames share a `0` or a `column_0` by chance."""
    return type(name) in (str, tuple) and not re.fullmatch(r"|column_\d+", str(name))


def _targets(source: Source, target: Any, classifies: bool | None) -> Sequence[Any]:
    """Each target's name or values. To a classifier, a tuple among the values is one label."""
    if target is None:
        raise DataError("target must be a column or a sequence of values, got None")
    if is_name(source, target):
        return [target]
    target = sized(target)
    if isinstance(target, (list, tuple)):
        if lists_columns(source, target, classifies):
            return target
        rows = (list, np.ndarray) if classifies else (list, np.ndarray, tuple)
        if not target or not isinstance(target[0], rows):
            return [target]
        target = np.array(target, object)
    shape = shape_of(target)
    if len(shape) < 2:
        return [target]
    if len(shape) > 2 or not shape[1]:
        raise DataError(f"the target must be one column or several, but its shape is {shape}")
    if isinstance(target, np.ndarray):
        return list(np.asarray(target).T if isinstance(target, np.matrix) else target.T)
    return [target[name] for name in source_of(target).names]


def lists_columns(source: Source, target: Sequence[Any], classifies: bool | None) -> bool:
    """Whether a list is of columns: it has some of their names, or positions, once each.

    If it could as well be one value for each row, it is that.
    """
    if not 0 < len(target) < len(source.places) or unhashable(tuple(target)):
        return False
    if len(set(target)) < len(target):
        return False
    named = [type(each) in (str, tuple) and each in source.places for each in target]
    if len(target) == source.size:
        return all(named) and not classifies
    return any(named) or all(is_position(x) and source.find(x) is not None for x in target)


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
    """What the keywords make of the columns. The statistic reads those that are `declared`.

    `apart` has the keywords whose values may have been made from a feature that nobody chose.
    """

    source: Source
    labels: Labels
    features: list[Name]
    declared: list[Name]
    ignored: list[Name]
    categorical: list[Name]
    na: tuple[Any, ...]
    apart: Sequence[str]

    def layout(self, fields: Mapping[Name, Field]) -> Layout:
        """The layout of a tree whose columns were read as these fields."""
        features = tuple([fields[name].feature for name in self.features])
        target = tuple([each.name for each in self.labels[0] if not each.apart])
        return Layout(features, self.source.names, target, self.na, tuple(self.declared))


def roles_of(
    source: Source, target: Any, classifies: bool | None, declared: Sequence[Name], told: Reading
) -> Roles:
    """Find the columns that the keywords name, in a source that reads as they say."""
    source, na, categorical = as_told(source, target, told)
    labels = labels_of(source, target, classifies, told.get("weights"), told.get("groups"))
    targets, weights, groups = labels
    ignored = names_of(source, told.get("ignore"), "ignore")
    extra, features = declared_in(source, declared), told.get("features")
    others = {*ignored, *extra}
    if features is None or (
        source.prepared and features is source.prepared.reading.get("features")
    ):
        every = filter(None, (*targets, weights, groups))  # nobody chose with these in mind
        others.update([x.origin for x in every if not x.apart or is_telling(x.origin)])
    chosen = source.names if features is None else names_of(source, features, "features")
    chosen = [name for name in chosen if name not in others]
    if clash := [x.name for x in targets if not x.apart and x.name in chosen]:
        raise DataError(f"features lists the target, {some(clash)}: take it out")
    apart = [str(x.name) for x in (targets[0], weights) if x and x.apart and features is None]
    return Roles(source, labels, chosen, extra, ignored, categorical, na, apart)


def as_told(
    source: Source, target: Any, told: Reading
) -> tuple[Source, tuple[Any, ...], list[Name]]:
    """A source that reads as the keywords say, its spellings of missing and its categories."""
    if not told:
        return source, (), []
    if unknown := told.keys() - Reading.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    source = _named(source, told.get("names"), target)
    na = _spellings(told.get("na"))
    categorical = names_of(source, told.get("categorical"), "categorical")
    kinds = dict.fromkeys(categorical, Declared()) | _orders(source, told.get("ordered"))
    return source._replace(blanks=Blanks.of(na), declared=kinds), na, categorical


def _spellings(na: Any) -> tuple[Any, ...]:
    """The values of `na`. Taken for one, a rule or a column's name would match nothing."""
    values = tuple([each for each in map(plain, listed(na)) if each is not None])
    rules = (callable(x) or isinstance(x, range | re.Pattern) or unhashable(x) for x in values)
    if isinstance(na, Mapping) or any(rules):
        raise DataError(
            "na lists values that are missing in every column, as in ['?', -999]; "
            f"got {brief(na)}. For one column, or by a rule, put None in those cells first"
        )
    return values


def listed(values: Any) -> tuple[Any, ...]:
    """A keyword's values, where one alone needs no list around it."""
    if values is None or type(values) is tuple:
        return values or ()
    if isinstance(values, set | frozenset):
        return tuple(sorted(values, key=repr))
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return tuple(values) if several else (values,)


def names_of(source: Source, columns: Any, keyword: str) -> list[Name]:
    """The names of the columns that a keyword lists, once each."""
    return list({source.name_of(each, keyword): None for each in listed(columns)})


def declared_in(source: Source, columns: Sequence[Name]) -> list[Name]:
    """The columns that a statistic declares. It asks for them as it spelt them."""
    keyword = "a column that the configuration or the split names"
    for each in columns:
        if (name := source.name_of(each, keyword)) != each:
            raise DataError(f"{keyword} must be given by its own name: {name!r}, not {each!r}")
    return list(dict.fromkeys(columns))


def _orders(source: Source, ordered: Mapping[Name, Iterable[Any]] | None) -> dict[Name, Declared]:
    if not isinstance(ordered, Mapping | None):
        raise DataError(
            "ordered maps each column to its levels, as in {'size': ['S', 'M', 'L']}; "
            f"got {brief(ordered)}"
        )
    orders = {}
    for name, levels in (ordered or {}).items():
        order = tuple(map(plain, levels)) if is_sequence(levels) else ()
        if not order or unhashable(order) or None in order or len(set(order)) < len(order):
            raise DataError(
                f"ordered[{name!r}] must list each level once, from lowest to highest, "
                f"got {brief(levels)}"
            )
        orders[source.name_of(name, "ordered")] = Declared(order, ordered=True)
    return orders


def _named(source: Source, names: Iterable[Name] | None, target: Any) -> Source:
    """Plain rows under `names`, which may leave out a target that is given by position."""
    if names is None:
        return source
    if not source.positional:
        raise DataError(
            f"names is for plain rows and arrays, and this data has its own: {some(source.names)}. "
            "To choose among them, pass features"
        )
    if isinstance(names, set | frozenset | Mapping):
        raise DataError(f"names must list the columns in their order, got {brief(names)}")
    names, width = list(listed(names)), len(source.names)
    places = target if isinstance(target, list | tuple) else [target]
    if len(names) + len(places) == width and all(
        is_position(place) and -width <= place < width for place in places
    ):
        for place in sorted(int(place) % width for place in places):
            names.insert(place, place)
    if len(names) != width:
        raise DataError(
            f"names has {len(names)} names, but the rows have {width} values. Name every column, "
            "or all but a target that is given by its position, such as -1"
        )
    return source._replace(places=places_of(names))


def names_by_width(layout: Layout, width: int) -> tuple[Name, ...]:
    """The names of plain rows at prediction, which may lack the target and its auxiliaries."""
    if width == len(layout.columns):
        return layout.columns
    others = tuple(name for name in layout.columns if name not in layout.target)
    if width == len(others):
        return others
    if width == len(bare := tuple(name for name in others if name not in layout.auxiliary)):
        return bare
    either = f", or {len(layout.columns)} with the target" if layout.target else ""
    raise DataError(
        f"a row has {width} values, but the tree expects {len(others)}{either}: "
        f"{some(others, 12)}. Pass every column in that order, or records with names"
    )


def require_features(needed: Iterable[Name], names: Collection[Name]) -> None:
    """Refuse input that lacks a feature."""
    problems = []
    for name in (name for name in needed if name not in names):
        plainly = is_position(name) and not any(map(is_position, names))
        fix = "plain rows or an array, as in training" if plainly else "None where it is missing"
        message = f"the tree reads {name!r}, but {no_column(name, names)} Pass {fix}."
        problems.append(DataError(message))
    if problems:
        raise together(problems)
