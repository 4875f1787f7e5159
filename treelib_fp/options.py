"""Checks of the numbers and functions that configurations and parts are made with."""

from collections.abc import Callable
from inspect import signature
from math import inf
from numbers import Integral, Real
from typing import Any, TypeAlias

from attrs import Attribute

from treelib_fp.errors import brief, name_of

Validator: TypeAlias = Callable[[Any, "Attribute[Any]", Any], None]


def number(
    value: Any, what: str, least: float = 0, kind: type = Real, *, above: bool = False
) -> float:
    """A finite number of this kind, from `least` up or `above` it.

    >>> number(0, "folds", 2, Integral)
    Traceback (most recent call last):
    ValueError: folds must be a whole number from 2 up, got 0
    """
    is_number = type(value) is int or (isinstance(value, kind) and not isinstance(value, bool))
    if is_number and least <= value < inf and not (above and value == least):
        return float(value)
    wanted = "a whole number" if kind is Integral else "a finite number"
    start = f"above {least}" if above else f"from {least} up"
    error = ValueError if is_number else TypeError
    raise error(f"{what} must be {wanted} {start}, got {brief(value)}")


def number_from(least: float, kind: type = Real, *, above: bool = False) -> Validator:
    """The option is such a `number`, or `None` where that is its default."""

    def check(part: object, option: "Attribute[Any]", value: Any) -> None:
        if value is not None or option.default is not None:
            number(value, option.name, least, kind, above=above)

    return check


def function(part: Any) -> Callable[..., Any]:
    """A part that another is built from."""
    if isinstance(part, type) or not callable(part):
        raise TypeError(f"expected a part, such as a function; got {brief(part)}")
    return part  # type: ignore[no-any-return]


def function_of(*arguments: str, such_as: str = "") -> Validator:
    """The option has its default, or is a function of these arguments."""

    def check(part: object, option: "Attribute[Any]", value: Any) -> None:
        if value is not option.default and not takes(value, len(arguments)):
            wanted = f"a function of ({', '.join(arguments)}){such_as and ', such as ' + such_as}"
            raise TypeError(f"{option.name} must be {wanted}; got {name_of(value)}")

    return check


def takes(function: Any, count: int) -> bool:
    """Whether something is a function, and no class, that takes this many arguments."""
    try:
        signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # a function written in C need not tell
        return True
    return not isinstance(function, type)
