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
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar
from warnings import warn

import attrs
import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.errors import PartError, TreelibError, name_of
from treelib_fp.options import number

T = TypeVar("T")

Likeness: TypeAlias = Literal["same", "renamed", "other"]
"""How an attribute compares with a declaration. One that is "renamed" differs only in its names."""


HOOKS = {
    "bind": ("schema",),
    "for_feature": ("feature",),
    "futile_risk": ("root_risk",),
    "below": ("tree", "node"),
    "settled": ("tree",),
    "child_states": ("families",),
    "loss": ("answers", "rows"),
}
"""The methods that a part may declare, with their parameters."""

DECLARATIONS = {"needs_rows": False, "runs_last": False, "guarded": (), **dict.fromkeys(HOOKS)}
"""Everything that a part may declare, and what holds if it does not."""

_PLAIN = frozenset({type(None), bool, int, float, str, type})


def declared(part: Any, word: str) -> Any:
    """What a part declares under one of the `DECLARATIONS`. A near miss of any is an error.

    >>> import toolz
    >>> declared(toolz.curry(pow), "bind"), declared(len, "needs_rows")
    (None, False)
    """
    names, own = _shape(type(part)).names, getattr(part, "__dict__", None)
    if own and not isinstance(part, type):
        names += _resembling(tuple(own))
    for name, near in names:
        if (near, near) not in names and _likeness(getattr(part, name, None), near) == "same":
            raise _near_miss(name_of(part), name, near)
    if names and (word, word) in names and _is_meant(part, word):
        return getattr(part, word)
    return DECLARATIONS[word]


def _is_meant(part: Any, word: str) -> bool:
    """Whether a part's attribute is meant for us, though a single word may be anyone's."""
    if "_" in word or type(part) is FunctionType:
        return hasattr(part, word)
    if (likeness := _likeness(getattr(part, word, None), word)) != "renamed":
        return likeness == "same"
    if word in options_of(part):
        return False
    if attrs.has(kind := type(part)) or dataclasses.is_dataclass(kind) or is_ours(*kind.__mro__):
        return True
    hook = f"{word}({', '.join(HOOKS[word])})"
    warn(
        f"{kind.__name__}.{word} is not called, as its parameters are not named as in {hook}. "
        "If it is that hook, name them so; if not, give the method another name",
        stacklevel=2,
    )
    return False


def _likeness(value: Any, word: str) -> Likeness:
    if word not in HOOKS:
        return "same" if isinstance(value, type(DECLARATIONS[word])) else "other"
    if type(value) is MethodType:
        return _by_signature(value.__func__, HOOKS[word], 1)
    return _by_signature.__wrapped__(value, HOOKS[word], 0)


@lru_cache(1024)
def _by_signature(function: Any, names: tuple[str, ...], skip: int) -> Likeness:
    """Whether it takes these arguments, and calls one so: in full, for short or by annotation."""
    try:
        given = signature(function).bind(*range(skip + len(names)))
    except (TypeError, ValueError):
        return "other"
    found: Likeness = "other"
    for each, name in zip([*given.arguments][skip:], names, strict=False):
        if (parameter := given.signature.parameters[each]).kind is not Parameter.VAR_POSITIONAL:
            if name.startswith(each.strip("_")) or name in f"{each} {parameter.annotation}".lower():
                return "same"
            found = "renamed"
    return found


def is_ours(*kinds: type) -> bool:
    """Whether one of these classes is the library's own."""
    return any(str(kind.__module__).startswith("treelib_fp.") for kind in kinds)


def _near_miss(owner: str, name: str, word: str) -> PartError:
    return PartError(f"{owner} has {name!r}, which nothing reads. Did you mean {word!r}?")


def _check_flags(kind: type) -> None:
    """Refuse a near miss of a flag that a class inherits from one of ours, such as `centred`."""
    flags: dict[bool, list[str]] = {True: [], False: []}
    for base in kind.__mro__:
        flags[is_ours(base)] += [name for name, value in vars(base).items() if type(value) is bool]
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
        if (bind := declared(part, "bind")) is None:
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


def numbers_from(
    role: str,
    part: object,
    method: Callable[..., Any],
    *args: Any,
    shape: tuple[int, ...],
    within: tuple[float, float] | None = None,
) -> Array:
    """Call a batch method that must give numbers in a shape, and perhaps `within` a range.

    Kernels test no index, so an array of another shape could crash them.
    """
    found: Array = checked(role, part, lambda *args: np.asarray(method(*args)), *args)
    if found.shape != shape or found.dtype.kind not in "biuf":
        needed = f"numbers of the shape {shape}"
    elif within and found.size and not within[0] <= found.min() <= found.max() < within[1]:
        needed = "numbers from {:g} to below {:g}".format(*within)
    else:
        return found
    raise fault(role, part, f"returned {found!r}, not {needed}", *args)


def fault(role: str, part: object, what: str, *args: Any) -> PartError:
    """The error for a part that did `what` when it was given `args`."""
    return PartError(f"the {role} {name_of(part)} {what}, given {', '.join(map(repr, args))}")
