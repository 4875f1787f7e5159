"""What a twin finds under the names `float`, `max`, `min` and `np`.

Each does what the original does, and differs only in accepting stand-ins.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, reduce
from typing import Any

import numpy as np

from treelib_fp.vectorize.call import Call
from treelib_fp.vectorize.standins import HiddenFloat, HiddenScalar, StandIn, batch_of, stand_in

CURRENT: ContextVar[Call] = ContextVar("call")
"""The attempt that a twin is running in, for `np.zeros`, which is given no stand-in to ask."""


class _LikeFloat(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, float)

    def __call__(cls, value: Any = 0.0, /) -> Any:
        if isinstance(value, HiddenScalar):
            return HiddenFloat(value.batch.astype(np.float64, copy=False), value.call)
        return float(value)


class Float(float, metaclass=_LikeFloat):
    """`float`, as a conversion, as a dtype and in `isinstance`."""

    dtype = np.dtype(float)


def _extreme(builtin: Callable[..., Any], beats: np.ufunc, *args: Any, **options: Any) -> Any:
    """`max` or `min`, without splitting the batch at each comparison."""
    if options or not args:
        return builtin(*args, **options)
    values = list(args[0] if len(args) == 1 else args)
    if {type(x) for x in values} != {HiddenScalar} or len({x.dtype for x in values}) > 1:
        return builtin(values)
    return reduce(lambda best, x: np.where(beats(x, best), x, best), values)


def _holds_stand_ins(value: Any) -> bool:
    if type(value) in (list, tuple):
        return any(map(_holds_stand_ins, value))
    return isinstance(value, StandIn)


def _gathered(value: Any) -> Any:
    """A list of stand-ins as one stand-in, and anything else as it is."""
    if type(value) in (list, tuple) and _holds_stand_ins(value):
        return stand_in(batch_of(value, CURRENT.get()), CURRENT.get())
    return value


def _asarray(a: Any, dtype: Any = None, **options: Any) -> Any:
    if options or not _holds_stand_ins(a):
        return np.asarray(a, dtype, **options)
    a = _gathered(a)
    if type(a) is HiddenFloat:
        a = HiddenScalar(a.batch, a.call)
    return a if dtype is None else a.astype(dtype, copy=False)


def _array(object: Any, dtype: Any = None, **options: Any) -> Any:
    if options not in ({}, {"copy": True}) or not _holds_stand_ins(object):
        return np.array(object, dtype, **options)
    return _asarray(object, dtype).copy()


def _blank(make: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """A new array that stand-ins can be written into."""
    array = make(*args, **options)
    if not array.ndim or array.dtype.kind not in "biuf":
        return array
    return stand_in(array[..., None], CURRENT.get())


class _Gathering:
    """A NumPy function that also looks for stand-ins inside lists, as NumPy does not."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *args: Any, **options: Any) -> Any:
        if args and type(args[0]) in (list, tuple) and self._function not in JOINS:
            args = (_gathered(args[0]), *args[1:])
        return self._function(*args, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)


class _NumPy:
    """The `numpy` module, with substitutes."""

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = found = substitute(getattr(np, name))
        return found


JOINS = (np.stack, np.concatenate, np.vstack, np.hstack)  # these do look inside their list
SUBSTITUTES: dict[int, Any] = {
    id(np): _NumPy(),
    id(float): Float,
    id(max): partial(_extreme, max, np.greater),
    id(min): partial(_extreme, min, np.less),
    id(np.array): _array,
    id(np.asarray): _asarray,
    id(np.asanyarray): _asarray,
    **{id(make): partial(_blank, make) for make in (np.zeros, np.ones, np.empty, np.full)},
}


def substitute(value: Any) -> Any:
    """What a twin uses in place of a value: usually the value itself."""
    if isinstance(value, np.ufunc | type(np.sum)):
        return _Gathering(value)
    return SUBSTITUTES.get(id(value), value)
