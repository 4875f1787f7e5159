"""Running a function's code with a private view of everything outside it.

A function finds the outside by name: globals, closures, defaults, and the attributes of those. Its
private copy runs the same code, and finds there the `substitutes`, and read-only views that are
made as it goes. So it can neither keep a stand-in, nor change anything, nor draw a random number:
the attempt is refused where it tries. The function, its module and NumPy stay as they were.
"""

import builtins
import operator
import sys
from enum import Enum
from functools import cache, lru_cache, partial, update_wrapper
from numbers import Number
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from toolz import curry

from treelib_fp.vectorize.advice import CHANCE, STATE, is_library
from treelib_fp.vectorize.rules import CURRENT, refuse
from treelib_fp.vectorize.standins import NUMBERS, ORDINARY, Selection
from treelib_fp.vectorize.substitutes import SUBSTITUTES, Gathering, holds_stand_ins, type_like

NUMERIC = ("numpy", "scipy", "pandas", "math")  # their code is run as it is
COMPILED = ("builtins", "operator", "functools", "itertools", "heapq", "bisect", "collections")
EFFECTS = ("print", "open", "input", "eval", "exec", "globals", "vars", "id", "breakpoint")
RANDOM = ("random", "_random", "numpy.random", "secrets", "uuid")
FORWARDED = "getitem len contains eq ne lt le gt ge add radd sub mul rmul truediv and or repr str"
READERS = {"get", "items", "keys", "values", "index", "count", "copy", "__reversed__"}
READERS |= {f"__{name}__" for name in FORWARDED.split()}
"""The compiled methods that are known to leave their object as it is."""

IMMUTABLE = Number, str, bytes, range, slice, Enum, np.generic, np.dtype
AS_THEY_ARE = NUMBERS | ORDINARY | {Selection, str, type(None), object}


def private(value: Any) -> Any:
    """What a private copy sees in place of a value from outside."""
    if (known := KNOWN.get(id(value))) is not None:
        return known
    if (kind := type(value)) in AS_THEY_ARE or kind is View or kind is Own:
        return value
    if kind is MethodType and _is_copied(value.__func__):
        return MethodType(private(value.__func__), private(value.__self__))
    if kind is FunctionType:
        if isinstance(value.__globals__, Scope):  # made by a private copy
            return value
        return _keep(value) if _is_ours(value) else _view(value)
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif kind is tuple or (isinstance(value, tuple) and _is_record(kind)):
        return tuple.__new__(kind, map(private, value))
    elif isinstance(value, (partial, curry)):
        options = {name: private(option) for name, option in (value.keywords or {}).items()}
        return kind(private(value.func), *private(value.args), **options)
    elif isinstance(value, (np.ufunc, type(np.sum))):
        return Gathering(value)
    elif kind is ModuleType and _package(value.__name__) in NUMERIC:
        return _numeric(value)
    elif not _is_inert(value):
        return _view(value)
    return value


def _run(function: Any, /, *args: Any, **options: Any) -> Any:
    """Call the private copy of a function."""
    scope = Scope(SCOPE)
    scope.source = function.__globals__
    defaults, cells = function.__defaults__, function.__closure__
    if cells:
        contents = [private(cell.cell_contents) for cell in cells]
        cells = tuple(map(CellType, contents))
    copy = FunctionType(function.__code__, scope, None, defaults and private(defaults), cells)
    if function.__kwdefaults__:
        copy.__kwdefaults__ = {name: private(x) for name, x in function.__kwdefaults__.items()}
    try:
        return copy(*args, **options)
    finally:
        if len(scope) > len(SCOPE):
            refuse(f"{STATE}: it assigns the global `{list(scope)[-1]}`")
        if cells and any(map(operator.is_not, contents, (cell.cell_contents for cell in cells))):
            refuse(f"{STATE}: it assigns a `nonlocal`")


class Scope(dict[str, Any]):
    """The globals of a private copy. It holds only what the copy has assigned."""

    __slots__ = ("source",)
    source: dict[str, Any]

    def __missing__(self, name: str) -> Any:
        return private(self.source[name]) if name in self.source else BUILTINS[name]


class Kept(Scope):
    """The globals of a module of ours. Those never change, so what is found is kept."""

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, super().__missing__(name))


def _keep(function: FunctionType) -> Any:
    """The private copy of a function of ours, made once: on small batches, copying would show."""
    scope = Kept(SCOPE)
    scope.source = function.__globals__
    copy = FunctionType(function.__code__, scope, None, private(function.__defaults__))
    copy.__kwdefaults__ = function.__kwdefaults__
    KNOWN[id(function)] = update_wrapper(copy, function)
    return copy


class View:
    """An object from outside, to be read and called but not changed."""

    __slots__ = ("target",)

    def __getattribute__(self, name: str) -> Any:
        target = _target(self)
        member = getattr(type(target), name, None)
        if type(member) is property and _is_copied(member.fget):
            return private(member.fget)(self)
        value = getattr(target, name)
        is_own = type(self) is Own and value is not member and not callable(value)
        return value if is_own else private(value)

    def __call__(self, *args: Any, **options: Any) -> Any:
        target = _target(self)
        if _is_copied(target):
            return _run(target, *args, **options)
        if isinstance(target, type) and not is_library(target.__module__):
            return _construct(target, args, options)
        is_cache = type(target) is type(_package)
        if is_cache and holds_stand_ins((*args, *options.values())):
            return private(target.__wrapped__)(*args, **options)  # past its cache
        if _is_copied(type(target).__call__):
            return self.__call__(*args, **options)
        name = getattr(target, "__name__", type(target).__name__)
        if name in ("rvs", "sample") or _home(target).startswith(RANDOM):
            refuse(CHANCE)
        if name not in READERS and not is_cache and not _is_numeric(target):
            refuse("printing" if name == "print" else f"{STATE} that `{name}` may have")
        return private(target(*map(_original, args), **options))

    def __setattr__(self, name: str, value: Any) -> None:
        if type(self) is not Own:
            refuse(f"{STATE}: it assigns the attribute `{name}`")
        setattr(_target(self), name, value)

    def __iter__(self) -> Any:
        if _is_copied(getattr(type(_target(self)), "__iter__", None)):
            return self.__iter__()
        if (items := iter(_target(self))) is _target(self):
            refuse(f"{STATE}: it advances an iterator")
        return map(private, items)

    def __bool__(self) -> bool:
        return bool(_target(self))

    def __hash__(self) -> int:
        return hash(_target(self))

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(_original(value), _target(self))


class Own(View):
    """An object that the private copy made itself, and so may change."""

    __slots__ = ()


def _forward(name: str, view: View, *args: Any) -> Any:
    if not hasattr(type(_target(view)), name):
        refuse(f"`{name}` of a {type(_target(view)).__name__}")
    if isinstance(_target(view), type):  # on a class, the name is that of its instances' method
        return getattr(type(_target(view)), name)(_target(view), *map(_original, args))
    return getattr(view, name)(*args)


for _name in f"{FORWARDED} reversed setitem delitem delattr iadd ior next enter exit".split():
    setattr(View, f"__{_name}__", lambda *args, name=f"__{_name}__": _forward(name, *args))

_target, _set_target = vars(View)["target"].__get__, vars(View)["target"].__set__


def _view(target: Any, kind: type[View] = View) -> Any:
    """The one view of an object in this attempt, so that `is` holds between views."""
    call = CURRENT.get(None)
    views = call.views if call else {}
    if (view := views.get(id(target))) is None:
        view = views[id(target)] = kind()
        _set_target(view, target)
    return view


def _original(value: Any) -> Any:
    return _target(value) if type(value) in (View, Own) else value


def _construct(kind: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """An instance of a user's class. Its `__init__` is copied, unless it is frozen or special."""
    is_plain = (kind.__new__, kind.__setattr__) == (object.__new__, object.__setattr__)
    if not (is_plain and _is_copied(kind.__init__)) or _is_copied(type(kind).__call__):
        return _view(kind(*args, **options), Own)
    instance = _view(object.__new__(kind), Own)
    instance.__init__(*args, **options)
    return instance


def _home(value: Any) -> str:
    """The name of the module that a function, method or object comes from."""
    owner = getattr(value, "__self__", None)
    if owner is None or isinstance(owner, ModuleType):
        return str(getattr(value, "__module__", None) or type(value).__module__)
    return (owner if isinstance(owner, type) else type(owner)).__module__


@lru_cache(maxsize=1024)
def _package(module: str | None) -> str:
    is_random = module is None or module.startswith(RANDOM)
    return "" if is_random else str(module).partition(".")[0].lstrip("_")


def _is_numeric(value: Any) -> bool:
    return _package(_home(value)) in NUMERIC


def _is_copied(function: Any) -> bool:
    return type(function) is FunctionType and _package(_module(function)) not in NUMERIC


def _is_ours(function: FunctionType) -> bool:
    is_lasting = not function.__closure__ and "<locals>" not in function.__qualname__
    return is_lasting and _package(_module(function)) == "treelib_fp"


def _module(function: FunctionType) -> str | None:
    return function.__globals__.get("__name__")


def _is_record(kind: Any) -> bool:
    """Whether a class is a named tuple with no methods of its own."""
    fields = getattr(kind, "_fields", ())
    return bool(fields) and all(name[0] == "_" or name in fields for name in vars(kind))


def _is_inert(value: Any) -> bool:
    """Whether nothing can be changed, or drawn, by way of this value."""
    if isinstance(value, type):
        if is_library(value.__module__):
            return _package(value.__module__) != ""
        return issubclass(value, Enum | BaseException) or _is_record(value)
    if isinstance(value, IMMUTABLE):
        return True
    if not callable(value):
        return _package(type(value).__module__) in ("datetime", "re") or value is NotImplemented
    is_free = isinstance(getattr(value, "__self__", None), ModuleType | None)
    is_harmless = not hasattr(value, "__dict__") and getattr(value, "__name__", "") not in EFFECTS
    return is_free and is_harmless and _package(_home(value)) in COMPILED + NUMERIC


@cache
class _numeric:
    """A numeric module. Those do not change, so what is found in them is kept."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = found = private(getattr(self._module, name))
        return found


def _super(*args: Any) -> Any:
    if not args:
        frame = sys._getframe(1)
        args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
    return _view(super(*map(_original, args)))


KNOWN: dict[int, Any] = {
    **{id(kind): kind for kind in (np.ndarray, list, tuple)},
    **{id(original): substitute for original, substitute in SUBSTITUTES.items()},
    id(type): type_like(type, lambda value: private(value.__class__)),
    id(isinstance): lambda value, kinds: isinstance(_original(value), kinds),
    id(super): _super,
    id(__import__): lambda name, _, __, *rest: private(__import__(name, _, None, *rest)),
}
KNOWN[id(np)] = _numeric(np)
BUILTINS = {name: private(value) for name, value in vars(builtins).items() if callable(value)}
BUILTINS = vars(builtins) | BUILTINS
SCOPE = {"__builtins__": BUILTINS}
