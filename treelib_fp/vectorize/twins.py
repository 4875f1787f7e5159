"""A copy of a function in which `float`, `np.asarray` and the like accept stand-ins.

Python and NumPy insist that those return a real number or array, so no stand-in can answer them.
But a function finds them by name. Its twin runs the same code with a private copy of the names,
and the function itself, its module and NumPy are left as they were.

A function that could keep what it converts, in a list of what it has seen for example, has no
twin: it would keep stand-ins where it asked for numbers.
"""

import builtins
import dataclasses
import dis
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from numbers import Number
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

import attrs
import numpy as np

from treelib_fp.vectorize.substitutes import substitute

INERT = (
    type(None),
    Number,
    str,
    range,
    np.ndarray,
    np.generic,
    np.ufunc,
    type,
    ModuleType,
    type(np.sum),
)
BARRED = frozenset({"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "IS_OP"})
INTROSPECTION = frozenset({"type", "issubclass", "__class__", "globals", "eval", "exec", "setattr"})


class NoTwin(Exception):
    """A twin might not do what the function does."""


def twin_of(function: Callable[..., Any]) -> Callable[..., Any] | None:
    """The twin of a function, a partial or a frozen callable, if it can have one."""
    try:
        return _twin(function, ())  # type: ignore[no-any-return]
    except Exception:  # NoTwin, or an empty cell, an unset field, a final class
        return None


def _twin(value: Any, callers: tuple[Any, ...]) -> Any:
    """What a twin sees in place of `value`."""
    if isinstance(value, INERT) or _is_free_builtin(value):
        return substitute(value)
    if any(value is caller for caller in callers):
        raise NoTwin
    inner = partial(_twin, callers=(*callers, value))
    if type(value) is tuple:
        return tuple(map(inner, value))
    if type(value) is partial:
        options = {name: inner(option) for name, option in value.keywords.items()}
        return partial(inner(value.func), *inner(value.args), **options)
    if isinstance(value, FunctionType):
        return _function_twin(value, inner)
    if attrs.has(type(value)) or dataclasses.is_dataclass(value):
        return _instance_twin(value, inner)
    raise NoTwin


def _is_free_builtin(value: Any) -> bool:
    """Whether this is something like `len`, and not like `seen.append`."""
    return isinstance(value, BuiltinFunctionType) and isinstance(value.__self__, ModuleType | None)


def _function_twin(function: FunctionType, inner: Callable[[Any], Any]) -> FunctionType:
    if str(function.__module__).startswith("treelib_fp."):  # written with stand-ins in mind
        return function
    names = _global_names(function.__code__)
    if names is None:
        raise NoTwin
    scope = vars(builtins) | function.__globals__
    twin = FunctionType(
        function.__code__,
        function.__globals__ | {name: inner(scope[name]) for name in names & scope.keys()},
        argdefs=inner(function.__defaults__),
        closure=tuple(CellType(inner(cell.cell_contents)) for cell in function.__closure__ or ()),
    )
    twin.__kwdefaults__ = {name: inner(x) for name, x in (function.__kwdefaults__ or {}).items()}
    vars(twin).update(vars(function))
    return twin


def _instance_twin(instance: Any, inner: Callable[[Any], Any]) -> Any:
    kind = type(instance)
    fields: Any = attrs.fields(kind) if attrs.has(kind) else dataclasses.fields(kind)
    names = {field.name for field in fields} | getattr(instance, "__dict__", {}).keys()
    if callable(instance):
        kind = type(kind.__name__, (kind,), {"__call__": inner(kind.__call__)})
    twin = object.__new__(kind)
    for name in names:
        object.__setattr__(twin, name, inner(getattr(instance, name)))
    return twin


@lru_cache(maxsize=256)
def _global_names(code: CodeType) -> frozenset[str] | None:
    """The global names that code reads, or None if it keeps state or could tell it is a twin."""
    names = set()
    for step in _instructions(code):
        is_nonlocal = step.opname == "STORE_DEREF" and step.argval in code.co_freevars
        is_prying = step.opcode in dis.hasname and step.argval in INTROSPECTION
        if step.opname in BARRED or is_nonlocal or is_prying:
            return None
        if step.opname == "LOAD_GLOBAL":
            names.add(step.argval)
    return frozenset(names)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
