"""What any part may declare, and how a part is called safely.

A part that has `bind(schema)` is replaced by its result once per fit. A part that reads a node's
rows sets `needs_rows = True`. Both are found inside the fields of attrs classes too, so a
combinator need not pass them on.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import attrs

from treelib_fp.errors import PartError, TreelibError, name_of

T = TypeVar("T")


DECLARATIONS: dict[str, Any] = {
    "bind": None,
    "needs_rows": False,
    "for_feature": None,
    "futile_risk": None,
    "runs_last": False,
    "below": None,
    "settled": None,
    "loss": None,
}
"""Everything that a part may declare, with what holds if it does not."""


def declared(part: object, name: str) -> Any:
    """What a part declares under one of the names of `DECLARATIONS`."""
    return getattr(part, name, DECLARATIONS[name])


def _fields(part: object) -> tuple[Any, ...]:
    return getattr(type(part), "__attrs_attrs__", ())


def parts_of(part: object) -> Iterator[Any]:
    """A part or a configuration, and everything inside it."""
    yield part
    inside = part if type(part) is tuple else [getattr(part, each.name) for each in _fields(part)]
    for each in inside:
        yield from parts_of(each)


def bound(part: Any, schema: object) -> Any:
    """A part or a configuration with everything inside it bound to a schema."""
    if type(part) is tuple:
        inside = tuple(bound(each, schema) for each in part)
        return part if all(a is b for a, b in zip(inside, part, strict=True)) else inside
    changes = {
        each.alias: new
        for each in _fields(part)
        if each.init and (new := bound(old := getattr(part, each.name), schema)) is not old
    }
    if changes:
        part = attrs.evolve(part, **changes)
    return checked("part", part, part.bind, schema) if hasattr(part, "bind") else part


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
