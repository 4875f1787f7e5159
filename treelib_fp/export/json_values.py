"""Labels, levels, splits and tallies as JSON data, with their types. docs/storing.md is the law.

What JSON lacks is an object with one key, its tag. A tag keeps its meaning for ever.
"""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag
from fractions import Fraction
from importlib import import_module
from math import isfinite
from sys import float_info
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import numpy as np

from treelib_fp.errors import DataError, brief
from treelib_fp.parts.quantile import Median, Quantile
from treelib_fp.parts.statistics import Events
from treelib_fp.parts.treatment import Arms
from treelib_fp.table.scalars import EXACT
from treelib_fp.tree.conditions import Absent, Described, NoneOf, OneOf, Range
from treelib_fp.tree.effects import Effect
from treelib_fp.tree.linear import Linear, Term
from treelib_fp.tree.splits import IsMissing, Multiway, Subset, Threshold
from treelib_fp.tree.survival import Curve, Hazard
from treelib_fp.tree.values import Moments, Tally


def _datetime_text(moment: datetime) -> str:
    zone = getattr(moment.tzinfo, "key", None)
    return moment.isoformat() + (f"[{zone}]" if zone else "")


def _datetime(text: str) -> datetime:
    iso, _, zone = text.partition("[")
    moment = datetime.fromisoformat(iso)
    return moment.astimezone(ZoneInfo(zone.removesuffix("]"))) if zone else moment


_TICK = timedelta(microseconds=1)

_SPELT: dict[type, tuple[str, Callable[[Any], str], Callable[[str], Any]]] = {
    int: ("int", str, int),
    float: ("float", repr, float),
    Decimal: ("decimal", str, Decimal),
    Fraction: ("fraction", str, lambda text: Fraction(*map(int, text.split("/")))),
    bytes: ("bytes", bytes.hex, bytes.fromhex),
    UUID: ("uuid", str, UUID),
    date: ("date", date.isoformat, date.fromisoformat),
    datetime: ("datetime", _datetime_text, _datetime),
    time: ("time", time.isoformat, time.fromisoformat),
    timedelta: ("duration", lambda span: str(span // _TICK), lambda text: int(text) * _TICK),
}
"""The types that are stored as text: the tag, and the ways there and back."""

_RECORDS: dict[type, tuple[str, tuple[str, ...]]] = {
    Moments: ("moments", ("weight", "mean", "variance")),
    Median: ("median", ("weight", "median", "deviation")),
    Quantile: ("quantile", ("weight", "quantile", "loss")),
    Events: ("events", ("weight", "events", "exposure", "deviance")),
    Effect: ("effect", Effect._fields),
    Arms: ("arms", Arms._fields),
    Curve: ("curve", ("times", "ended", "censored", "event_value")),
    Hazard: ("hazard", Hazard._fields),
    Linear: ("linear", ("intercept", "terms", "link", "joint")),
    Term: ("term", ("feature", "slope", "centre", "spread", "low", "high", "level")),
    Threshold: ("threshold", ("feature", "value")),
    Subset: ("subset", ("feature", "values", "others")),
    Multiway: ("multiway", ("feature", "values")),
    IsMissing: ("is_missing", ("feature",)),
    Range: ("range", ("feature", "above", "up_to")),
    OneOf: ("one_of", ("feature", "values")),
    NoneOf: ("none_of", ("feature", "values")),
    Absent: ("absent", ("feature",)),
    Described: ("described", ("features", "text")),
}
"""The library's own types: the tag and the fields."""

_SOUND: dict[str, Callable[[Any], bool]] = {
    "effect": lambda x: {*map(type, x)} <= {int, float} and all(x[i] >= 0 for i in (1, 2, 4, 6)),
    "arms": lambda x: {*map(type, x)} <= {int, float},
    "hazard": lambda x: {*map(type, x)} <= {int, float},
    "curve": lambda x: x.event_value in {x.event_value},
    "linear": lambda x: type(x.joint) is bool,
}
"""What must be true of them that their constructors do not check."""

_PANDAS: dict[str, Callable[[Any], tuple[Any, ...]]] = {
    "Interval": lambda x: (x.left, x.right, x.closed),
    "Period": lambda x: (x.start_time.isoformat(), x.freqstr),
    "Timestamp": lambda x: (x.isoformat(), x.tz and getattr(x.tz, "key", None)),
    "Timedelta": lambda x: (x.isoformat(),),
    "NAType": lambda x: (),
    "NaTType": lambda x: (),
}
"""What pandas uses for levels, names and missing values, and the parts that rebuild each."""

_PARSERS = {tag: parse for tag, _, parse in _SPELT.values()}
_BUILDERS = {tag: (kind, set(fields)) for kind, (tag, fields) in _RECORDS.items()}
_COLLECTIONS: dict[str, Any] = {"list": list, "set": frozenset, "dict": dict}

dump = json.JSONEncoder(allow_nan=False, check_circular=False).encode
"""From JSON data to strict text in ASCII."""


def is_sound(value: Any) -> bool:
    """Whether a value of the library's own, and any in its tuples, could have been decoded."""
    tag, _ = _RECORDS.get(type(value), ("", ()))
    within = not isinstance(value, tuple) or all(map(is_sound, value))
    return within and (tag not in _SOUND or _SOUND[tag](value))


def _fields(value: Any) -> dict[str, Any] | None:
    """The arguments that rebuild an attrs instance, a dataclass or a named tuple."""
    if attrs.has(type(value)):
        return {x.alias: getattr(value, x.name) for x in attrs.fields(type(value)) if x.init}
    if dataclasses.is_dataclass(value):
        return {x.name: getattr(value, x.name) for x in dataclasses.fields(value) if x.init}
    return value._asdict() if hasattr(value, "_asdict") else None


@attrs.frozen
class Encoder:
    """From a value to JSON data. It keeps the users' types that it has met, by name.

    Terms are written once for all the nodes that have them: `shared` has their number and data.
    """

    types: dict[str, type] = attrs.Factory(dict)
    shared: dict[Any, tuple[int, Any]] = attrs.Factory(dict)

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if (kind is float and isfinite(value)) or kind is str or kind is bool or value is None:
            return value
        if kind is tuple and value and all(type(each) is Term for each in value):
            if value not in self.shared:
                self.shared[value] = len(self.shared), [*map(self, value)]
            return {"shared": self.shared[value][0]}
        if kind is tuple or kind is Tally:
            return [
                each if type(each) is float and isfinite(each) else self(each) for each in value
            ]
        if kind is int and abs(value) <= EXACT:
            return value
        if kind is Curve:  # whose numbers are mostly whole, and shorter as such
            arrays = {name: getattr(value, name).tolist() for name in _RECORDS[kind][1][:3]}
            body = {k: [x if x % 1 or x > EXACT else int(x) for x in v] for k, v in arrays.items()}
            return {"curve": body | {"event_value": self(value.event_value)}}
        if kind in _RECORDS:
            tag, fields = _RECORDS[kind]
            return {tag: {name: self(getattr(value, name)) for name in fields}}
        if kind in _SPELT:
            tag, spell, _ = _SPELT[kind]
            return {tag: spell(value)}
        if kind is frozenset:
            return {"set": sorted(map(self, value), key=repr)}
        if kind is list or kind is dict:
            return {kind.__name__: self(tuple(value.items() if kind is dict else value))}
        if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufUmM":
            shape = value.shape if kind is np.ndarray else None
            flat = np.ravel(value.astype(np.int64) if value.dtype.kind in "mM" else value)
            return {"numpy": self((value.dtype.str[1:], shape, tuple(flat.tolist())))}
        if kind.__module__.partition(".")[0] == "pandas" and kind.__name__ in _PANDAS:
            return {"pandas": self((kind.__name__, *_PANDAS[kind.__name__](value)))}
        return {"object": self._object(value)}

    def _object(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        if self.types.setdefault(name := kind.__name__, kind) is not kind:
            raise DataError(f"the tree holds two different types called {name}: rename one")
        if isinstance(value, Enum):
            member = value.value if isinstance(value, Flag) else value.name
            return {"type": name, "member": self(member)}
        if (fields := _fields(value)) is not None:
            return {"type": name, "fields": {key: self(each) for key, each in fields.items()}}
        with suppress(Exception):
            if kind(str(value)) == value:
                return {"type": name, "text": str(value)}
        raise DataError(
            f"cannot store {brief(value)} as JSON. Make {name} an attrs class, a dataclass, "
            "a named tuple or an enum, or use text in its place."
        )


def _by_name(types: Iterable[type]) -> dict[str, type]:
    is_list = isinstance(types, Iterable) and not isinstance(types, type)
    kinds = list(types) if is_list else []
    if not (is_list and all(isinstance(kind, type) for kind in kinds)):
        raise TypeError(f"types must be a list of classes, got {brief(types)}")
    return {kind.__name__: kind for kind in kinds}


@attrs.frozen
class Decoder:
    """From JSON data to a value. Of users' types, it builds only those that it is given."""

    types: Mapping[str, Any] = attrs.field(converter=_by_name)
    shared: list[Any] = attrs.Factory(list)

    def __call__(self, data: Any) -> Any:
        if type(data) is list:
            return tuple(map(self, data))
        if type(data) is not dict:
            if type(data) is int and abs(data) > float_info.max:
                raise DataError(f"{brief(data)} is too large for a number without a tag")
            return data
        if len(data) != 1:
            raise DataError(f"a tagged value has one key, but this has {brief(list(data))}")
        [(tag, body)] = data.items()
        if tag in _BUILDERS and type(body) is dict and body.keys() == _BUILDERS[tag][1]:
            value = _BUILDERS[tag][0](**{name: self(each) for name, each in body.items()})
            if tag not in _SOUND or _SOUND[tag](value):
                return value
        match tag, body:
            case "shared", _ if type(body) is int and 0 <= body < len(self.shared):
                return self.shared[body]
            case _, str() if tag in _PARSERS:
                return _PARSERS[tag](body)
            case _, list() if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](self(body))
            case "numpy", [str(dtype), shape, list(flat)] if np.dtype(dtype).kind in "biufUmM":
                array = np.array(self(flat), dtype)
                return array.reshape(())[()] if shape is None else array.reshape(shape)
            case "pandas", [str(name), *parts] if name in _PANDAS:
                return _pandas_value(name, self(parts))
            case "object", {"type": str(name), **rest} if len(rest) == 1:
                return self._object(name, rest)
        raise DataError(f"{brief(data)} is not a value of this format")

    def _object(self, name: str, body: dict[Any, Any]) -> Any:
        if (kind := self.types.get(name)) is None:
            raise DataError(f"it holds a {name}, which loads only if you pass types=[{name}]")
        match body:
            case {"member": member} if issubclass(kind, Enum):
                return kind(member) if issubclass(kind, Flag) else kind[member]
            case {"fields": dict(fields)}:
                return kind(**{key: self(each) for key, each in fields.items()})
            case {"text": str(text)}:
                return kind(text)
        raise DataError(f"{brief(body)} is not a {name}")


def _pandas_value(name: str, parts: tuple[Any, ...]) -> Any:
    pandas = import_module("pandas")
    match name, parts:
        case "NAType" | "NaTType", ():
            return getattr(pandas, name.removesuffix("Type"))
        case "Timestamp", (text, zone):
            return pandas.Timestamp(text, tz=zone and ZoneInfo(zone))
    return getattr(pandas, name)(*parts)
