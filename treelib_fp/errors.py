"""What the library raises and warns with."""

import reprlib
from importlib import import_module
from types import ModuleType

AMBIGUOUS_WEIGHTS = (
    "the weights are whole numbers, which may count observations or say how much rows matter, and "
    "this fit depends on which. Pass counts=True if a weight of 7 is seven observations, or "
    "counts=False if each row is one"
)


class TreelibError(Exception):
    """The root of every exception of this library."""


class DataError(TreelibError, ValueError):
    """Data that cannot be used as given."""


class PartError(TreelibError):
    """An impurity, score, strategy or other part that broke its contract."""


class DataWarning(UserWarning):
    """Data that can be used, but is probably not what was meant."""


class SlowPartWarning(UserWarning):
    """A part that cannot run on whole batches of candidates."""


_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 70
brief = _BRIEF.repr
"""A value as a message shows it: its `repr`, cut short. A wrong argument may be a whole table."""


def name_of(part: object) -> str:
    """What a message calls a part: a function's name, or else its repr."""
    shown = brief if isinstance(part, list | dict) else repr
    return getattr(part, "__name__", None) or shown(part)


def optional(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        message = f"this needs {module}: install treelib_fp with its extra [{extra}]"
        raise ModuleNotFoundError(message, name=module) from error
