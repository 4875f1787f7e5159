"""One record as clean values, quickly."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from treelib_fp.errors import DataError
from treelib_fp.table.columns import unhashable
from treelib_fp.table.encode import reader_of
from treelib_fp.table.roles import absent_feature, names_by_width
from treelib_fp.table.scalars import Blanks
from treelib_fp.table.sources import as_mapping, check_overflow, is_sequence, shape_of, tidy
from treelib_fp.table.wording import brief
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.values import Name


def read_record(record: Any, layout: Layout, needed: Collection[Name]) -> dict[Name, Any]:
    """The `needed` features of one record as Python values, with `None` for missing.

    >>> read_record(["1.5", ""], Layout((Feature("x"), Feature("z")), ("x", "z")), ["x", "z"])
    {'x': 1.5, 'z': None}
    """
    return record_reader(layout, needed)(record)


def record_reader(layout: Layout, needed: Collection[Name]) -> Callable[[Any], dict[Name, Any]]:
    """`read_record` as a function of the record alone, for callers that read many."""
    blanks = Blanks.of(layout.na)
    features = [layout.by_name[name] for name in needed]
    # Each step is a name, its key in a record, what is clean as it comes, and a reader of the rest.
    steps = [
        (each.name, each.name, *_ready(each, blanks), _value_reader(each, blanks))
        for each in features
    ]
    by_width: dict[int, list[Any]] = {}

    def by_position(width: int) -> list[Any]:
        places = {name: place for place, name in enumerate(names_by_width(layout, width))}
        by_width[width] = [(name, places[name], *rest) for name, _, *rest in steps]
        return by_width[width]

    def read(record: Any) -> dict[Name, Any]:
        plan = steps
        if type(record) is not dict or None in record:
            record = _opened(record)
            if type(record) is not dict:
                plan = by_width.get(len(record)) or by_position(len(record))
        clean = {}
        for name, key, numbers, level_type, levels, read_value in plan:
            try:
                value = record[key]
            except KeyError:
                value = _under_another_key(record, name)
            kind = type(value)
            if (kind in numbers and value == value) or (kind is level_type and value in levels):
                clean[name] = value
            else:
                clean[name] = read_value(value)
        return clean

    return read


def _ready(feature: Feature, blanks: Blanks) -> tuple[Collection[type], Any, Collection[Any]]:
    """The types of number that need no reading, the type of the levels, and the levels."""
    numbers = {float, int} if feature.kind == "number" and not blanks.numbers else set()
    level_type = type(feature.levels[0]) if feature.levels else None
    return numbers, level_type if level_type in (str, bool, int) else None, feature.codes


def _value_reader(feature: Feature, blanks: Blanks) -> Callable[[Any], Any]:
    clean, read = blanks.clean, reader_of(feature)

    def read_value(value: Any) -> Any:
        try:
            if unhashable(value) and value is not np.ma.masked:
                raise DataError(
                    f"expected a single value, got {brief(value)}. Use predict for many."
                )
            value = clean(value)
            return None if value is None else read(value)
        except DataError as error:
            raise DataError(f"column {feature.name!r}: {error}") from None

    return read_value


def _opened(record: Any) -> Any:
    """A record as a dict, or as a list or tuple if it has no names."""
    kind = type(record)
    if kind is list or kind is tuple:
        return record
    if kind is np.ndarray and record.ndim == 1 and record.dtype.kind not in "mM":
        return record.tolist()
    if (mapping := as_mapping(record)) is not None:
        check_overflow(mapping, "the record")
        return dict(mapping)
    if len(shape_of(record)) > 1:
        raise DataError(f"expected one record, got a table of shape {record.shape}. Use predict")
    if not is_sequence(record):
        raise DataError(f"a record is a mapping or a sequence of values, got {brief(record)}")
    return list(record)


def _under_another_key(record: Mapping[Name, Any], name: Name) -> Any:
    for key, value in record.items():
        if tidy(key) == name:
            return value
    raise absent_feature(name, record)
