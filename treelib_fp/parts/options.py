"""Checks on the options of parts: at once where they can be, and against the schema otherwise."""

from collections.abc import Callable, Collection, Iterable, Mapping
from math import inf
from numbers import Real
from typing import Any, TypeAlias

from treelib_fp.errors import DataError
from treelib_fp.table.wording import some
from treelib_fp.tree.values import native

Pairs: TypeAlias = tuple[tuple[Any, float], ...]
"""A mapping to numbers, in a form that can be hashed."""


def number(value: Any, what: str, *, zero: bool = False) -> float:
    """A finite number above 0, or with `zero` from 0 up."""
    wanted = f"{what} must be a finite number {'from 0 up' if zero else 'above 0'}, got {value!r}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(wanted)
    if not 0 <= float(value) < inf or (value == 0 and not zero):
        raise ValueError(wanted)
    return float(value)


def pairs(mapping: Mapping[Any, Any] | Pairs, what: str, *, zero: bool = False) -> Pairs:
    """The items of a mapping whose values are each a `number`."""
    try:
        items = dict(mapping).items()
    except (TypeError, ValueError):
        raise TypeError(f"expected a mapping to each {what}, got {mapping!r}") from None
    return tuple(
        (native(key), number(value, f"the {what} of {key!r}", zero=zero)) for key, value in items
    )


def function(part: Any) -> Callable[..., Any]:
    """A part that another is built from."""
    if isinstance(part, type) or not callable(part):
        raise TypeError(f"expected a part, such as a function; got {part!r}")
    return part  # type: ignore[no-any-return]


def require_known(names: Iterable[Any], known: Collection[Any], what: str, option: str) -> None:
    """Refuse an option that names classes or features which the table lacks."""
    if unknown := [name for name in names if name not in known]:
        raise DataError(
            f"{option} names {some(unknown)}, but the {what} are {some(list(known), 12)}"
        )
