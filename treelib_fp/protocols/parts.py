"""What any part may declare, how parts nest, and how a part is called safely.

Parts nest in tuples, and in the fields of attrs classes and frozen dataclasses. Binding and seeding
reach all that is inside, so a combinator need not pass them on.
"""

import dataclasses
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import lru_cache
from hashlib import shake_128
from inspect import Parameter, signature
from itertools import count
from numbers import Integral
from operator import is_
from types import FunctionType, MethodType
from typing import Any, NamedTuple, TypeVar

import attrs

from treelib_fp.errors import PartError, TreelibError, name_of
from treelib_fp.options import number

T = TypeVar("T")


class Declaration(NamedTuple):
    """What holds for a part that says nothing and, for a method, the names of its parameters."""

    default: Any = None
    parameters: tuple[str, ...] = ()


DECLARATIONS = {
    "bind": Declaration(parameters=("schema",)),
    "needs_rows": Declaration(False),
    "for_feature": Declaration(parameters=("feature",)),
    "futile_risk": Declaration(parameters=("root_risk",)),
    "runs_last": Declaration(False),
    "below": Declaration(parameters=("tree", "node")),
    "settled": Declaration(parameters=("tree",)),
    "guarded": Declaration(()),
    "loss": Declaration(parameters=("answers", "rows")),
}
"""Everything that a part may declare.

A name of one word is common, so it counts only where what it holds has the declared form.
"""

_PLAIN = frozenset({type(None), bool, int, float, str, type})
_NOTHING: dict[str, Any] = {}


def declared(part: object, name: str) -> Any:
    """What a part declares under one of the names of `DECLARATIONS`.

    >>> import toolz
    >>> declared(toolz.curry(pow), "bind"), declared(len, "needs_rows")
    (None, False)
    """
    return _declarations(part).get(name, DECLARATIONS[name].default)


def _declarations(part: Any) -> dict[str, Any]:
    """All that a part declares. A near miss is an error."""
    names, own = _shape(type(part)).names, getattr(part, "__dict__", None)
    if own and not isinstance(part, type):
        names += _resembling(tuple(own))
    if not names:
        return _NOTHING
    found = {}
    for name, word in names:
        value = getattr(part, name, None)
        if name == word:
            is_deliberate = "_" in word or type(part) is FunctionType
            if is_deliberate or _has_form(value, DECLARATIONS[word]):
                found[word] = value
        elif (word, word) not in names and _has_form(value, DECLARATIONS[word]):
            raise _near_miss(name_of(part), name, word)
    return found


def _near_miss(owner: str, name: str, word: str) -> PartError:
    return PartError(f"{owner} has {name!r}, which nothing reads. Did you mean {word!r}?")


def _check_flags(kind: type) -> None:
    """Refuse a near miss of a flag that a class inherits from one of ours, such as `centred`."""
    flags: dict[bool, list[str]] = {True: [], False: []}
    for base in kind.__mro__:
        is_ours = str(base.__module__).startswith("treelib_fp.")
        flags[is_ours] += [name for name, value in vars(base).items() if type(value) is bool]
    for name in flags[False]:
        for word in get_close_matches(name, flags[True], 1, 0.75):
            if word not in flags[False] and name[:3] == word[:3]:
                raise _near_miss(kind.__name__, name, word)


@lru_cache(1024)
def _resembling(names: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """Those of some attributes that are a declaration or nearly one, each with its word."""
    return tuple((name, word) for name in names for word in _nearest(name))


@lru_cache(4096)
def _nearest(name: str) -> list[str]:
    return [] if name[:1] == "_" else get_close_matches(name.lower(), DECLARATIONS, 1, 0.85)


def _has_form(value: Any, declaration: Declaration) -> bool:
    if not declaration.parameters:
        return isinstance(value, type(declaration.default))
    if type(value) is MethodType:
        return _has_parameters(value.__func__, declaration.parameters, 1)
    return callable(value) and _has_parameters.__wrapped__(value, declaration.parameters, 0)


@lru_cache(1024)
def _has_parameters(function: Callable[..., Any], names: tuple[str, ...], skip: int) -> bool:
    """Whether it takes just these arguments, and calls one of them so, in full or for short."""
    try:
        given = signature(function).bind(*range(skip + len(names)))
    except (TypeError, ValueError):
        return False
    parameters = [given.signature.parameters[each] for each in given.arguments][skip:]
    return any(map(_is_called, parameters, names))


def _is_called(parameter: Parameter, name: str) -> bool:
    own = parameter.name.strip("_")
    is_named = name.startswith(own) or name in f"{own} {parameter.annotation}".lower()
    return is_named and parameter.kind is not Parameter.VAR_POSITIONAL


class _Shape(NamedTuple):
    """What all the parts of one type share."""

    names: tuple[tuple[str, str], ...]
    fields: tuple[tuple[str, str], ...]
    replace: Callable[..., Any]


def _shape_of(kind: Any) -> _Shape:
    """A type's declarations, its fields as (attribute, keyword), and how to change those."""
    _check_flags(kind)
    names = _resembling(tuple(dir(kind)))
    if attrs.has(kind):
        fields = tuple((each.name, each.alias) for each in attrs.fields(kind) if each.init)
        return _Shape(names, fields, vars(kind).get("__replace__", attrs.evolve))
    if dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen:  # type: ignore
        fields = tuple((each.name, each.name) for each in dataclasses.fields(kind) if each.init)
        return _Shape(names, fields, dataclasses.replace)
    return _Shape(names, (), attrs.evolve)


_shape: Callable[[type], _Shape] = lru_cache(1024)(_shape_of)


def options_of(part: object) -> dict[str, Any]:
    """The keywords that a part with fields was made with. Any other part has none."""
    return {keyword: getattr(part, name) for name, keyword in _shape(type(part)).fields}


def replaced(part: T, **changes: Any) -> T:
    """A part with some of its `options_of` changed."""
    new: T = _shape(type(part)).replace(part, **changes)
    return new


def parts_of(part: object) -> Iterator[Any]:
    """A part or a configuration, and everything inside it."""
    yield part
    for each in part if type(part) is tuple else options_of(part).values():
        yield from parts_of(each)


def mapped(part: Any, function: Callable[[Any], Any]) -> Any:
    """A part or a configuration with `function` applied to every part in it, innermost first.

    Numbers, texts and functions without attributes are passed over.
    """
    kind = type(part)
    if kind is tuple:
        inside = [each if type(each) in _PLAIN else mapped(each, function) for each in part]
        return part if all(map(is_, inside, part)) else tuple(inside)
    _, fields, replace = _shape(kind)
    changes = {}
    for name, keyword in fields:
        if (kind := type(old := getattr(part, name))) in _PLAIN:
            continue
        if (kind is FunctionType and not old.__dict__) or (kind is tuple and not old):
            continue
        if (new := mapped(old, function)) is not old:
            changes[keyword] = new
    return function(replace(part, **changes) if changes else part)


def bound(part: T, schema: object) -> T:
    """A part or a configuration in which whatever has `bind(schema)` is replaced by its result."""

    def bind_one(part: Any) -> Any:
        if (bind := _declarations(part).get("bind")) is None:
            return part
        if (new := checked("part", part, bind, schema)) is None:
            raise fault("part", part, "returned None from bind, and not a part", schema)
        return new

    new: T = mapped(part, bind_one)
    return new


def seeded(part: T, seed: int) -> T:
    """A part or a configuration in which every field `seed` has a new seed of its own.

    Each follows from `seed`, the old one, and its place among the seeded parts.

    >>> from treelib_fp import random_features
    >>> one, other = seeded((random_features(2), random_features(2)), 7)
    >>> one != other, seeded(random_features(2), 7) == one
    (True, True)
    """
    number(seed, "seed", 0, Integral)
    places = count()

    def seed_one(part: Any) -> Any:
        if "seed" not in (options := options_of(part)):
            return part
        old = options["seed"] if isinstance(options["seed"], Integral) else 0
        mixed = shake_128(f"{seed:d} {old:d} {next(places)}".encode()).digest(4)
        return replaced(part, seed=int.from_bytes(mixed, "little") >> 1)

    new: T = mapped(part, seed_one)
    return new


def checked(role: str, part: object, function: Callable[..., T], *args: Any) -> T:
    """Call a part, or one of its methods. What it raises becomes a `PartError`."""
    try:
        return function(*args)
    except TreelibError:
        raise
    except Exception as error:
        raise fault(role, part, f"raised {error!r}", *args) from error


def fault(role: str, part: object, what: str, *args: Any) -> PartError:
    """The error for a part that did `what` when it was given `args`."""
    return PartError(f"the {role} {name_of(part)} {what}, given {', '.join(map(repr, args))}")
