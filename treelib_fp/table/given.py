"""A target, weights or groups: a column of the data, or values that are matched with its rows."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array
from treelib_fp.errors import DataError
from treelib_fp.table import sources
from treelib_fp.table.columns import Column, contents, unhashable
from treelib_fp.table.frames import library_of, matched, shared_index
from treelib_fp.table.scalars import NO_BLANKS
from treelib_fp.table.sources import Source
from treelib_fp.tree.values import Name


class Given(NamedTuple):
    """A target, the weights or the groups: a column of the data, or else values given `apart`.

    `origin` is the name that it carries, as a Series does.
    """

    name: Name
    column: Column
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
    if source.index is None:
        shared_index({"target": target, "weights": weights, "groups": groups})
    return (
        [given(source, each, "target") for each in _targets(source, target, classifies)],
        weights_of(source, weights),
        None if groups is None else given(source, groups, "groups"),
    )


def weights_of(source: Source, weights: Any) -> Given | None:
    """The weights, in which no spelling means missing."""
    return None if weights is None else given(evolve(source, blanks=NO_BLANKS), weights, "weights")


def given(source: Source, what: Any, keyword: str) -> Given:
    """The column that `what` names, or the values that it holds."""
    if is_name(source, what):
        name = source.name_of(what, keyword)
        return Given(name, source.column(name), origin=name)
    values = sources.sized(what)
    if len(values) != source.size:
        raise DataError(
            f"{keyword} has {len(values):,} values, but data has {source.size:,} rows. "
            "Pass one value for each row, or a column's name"
        )
    values = matched(values, source.index, f"the {keyword}")
    try:
        column = sources.column_of(values)
    except DataError as error:
        raise DataError(f"the {keyword}: {error}.") from None
    origin = sources.tidy(getattr(values, "name", None)) if library_of(values) else None
    if origin is not None and origin in source.places and not source.positional:
        own, theirs = contents(source.column_at(source.places[origin])), contents(column)
        if np.array_equal(own, theirs):
            return given(source, origin, keyword)
        if is_telling(origin) and _is_shuffled(own, theirs):
            raise DataError(
                f"the {keyword} is column {origin!r} with its rows in another order. Pass "
                f"{origin!r} or, if that is meant, ignore it and pass the values .to_numpy()"
            )
    return Given(keyword, column.cleaned(source.blanks), True, origin)


def _is_shuffled(own: Array, theirs: Array) -> bool:
    """Whether they hold the same values, and not because labels were swapped, as in `1 - y`."""
    if not np.array_equal(np.sort(own), np.sort(theirs)):
        return False
    pairs = set(zip(own.tolist(), theirs.tolist(), strict=True))
    return not len(pairs) == len(np.unique(own)) < len(own)


def is_name(source: Source, what: Any) -> bool:
    """Whether it stands for a column, and is not values. A tuple may be either."""
    return not sources.is_sequence(what) or (type(what) is tuple and source.find(what) is not None)


def is_telling(name: Name) -> bool:
    """Whether somebody chose a name. Two frames share a `0` or a `column_0` by chance."""
    return type(name) in (str, tuple) and not re.fullmatch(r"|column_\d+", str(name))


def _targets(source: Source, target: Any, classifies: bool | None) -> Sequence[Any]:
    """Each target's name or values. To a classifier, a tuple among the values is one label."""
    if target is None:
        raise DataError("target must be a column or a sequence of values, got None")
    if is_name(source, target):
        return [target]
    target = sources.sized(target)
    if isinstance(target, list | tuple):
        if lists_columns(source, target, classifies):
            return target
        rows = (list, np.ndarray) if classifies else (list, np.ndarray, tuple)
        if not target or not isinstance(target[0], rows):
            return [target]
        target = np.array(target, object)
    shape = sources.shape_of(target)
    if len(shape) < 2:
        return [target]
    if len(shape) > 2 or not shape[1]:
        raise DataError(f"the target must be one column or several, but its shape is {shape}")
    if isinstance(target, np.ndarray):
        return list(np.asarray(target).T if isinstance(target, np.matrix) else target.T)
    return [target[name] for name in sources.source_of(target).names]


def lists_columns(source: Source, target: Sequence[Any], classifies: bool | None) -> bool:
    """Whether a list is of columns: it has some of their names, or positions, once each.

    If it could as well be one value for each row, it is that.
    """
    if not 0 < len(target) < len(source.names) or unhashable(tuple(target)):
        return False
    if len(set(target)) < len(target):
        return False
    named = [type(each) in (str, tuple) and each in source.places for each in target]
    if len(target) == source.size:
        return all(named) and not classifies
    return any(named) or all(sources.is_position(x) and source.find(x) is not None for x in target)
