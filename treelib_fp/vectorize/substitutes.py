"""What a private copy finds in place of `float`, `np.asarray`, `math.log` and the like.

Python and NumPy insist that those return a real number or array, so no stand-in can answer them.
Each substitute does what the original does, and differs only in accepting stand-ins.
"""

import math
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from treelib_fp.vectorize.operators import MATH, extreme, fsum, to_float, to_int
from treelib_fp.vectorize.rules import CURRENT
from treelib_fp.vectorize.standins import SCALARS, StandIn, batch_of, stand_in

JOINS = (np.stack, np.concatenate, np.vstack, np.hstack)  # their lists may be ragged


def type_like(kind: type, convert: Callable[..., Any]) -> Any:
    """What passes for `kind` as a dtype and in `isinstance`, and calls `convert`."""
    hooks = {
        "__call__": staticmethod(convert),
        "__instancecheck__": lambda _, value: isinstance(value, kind),
        "__subclasscheck__": lambda _, other: issubclass(other, kind),
    }
    members = {} if kind is type else {"dtype": np.dtype(kind)}
    return type.__new__(type("Like", (type,), hooks), kind.__name__, (kind,), members)


def holds_stand_ins(value: Any) -> bool:
    if isinstance(value, StandIn):
        return True
    return isinstance(value, list | tuple) and any(map(holds_stand_ins, value))


def _gathered(value: Any) -> Any:
    """A list of stand-ins as one stand-in, and anything else as it is."""
    if isinstance(value, StandIn) or not holds_stand_ins(value):
        return value
    return stand_in(batch_of(value))


class Gathering:
    """A NumPy function that also looks for stand-ins inside lists, as NumPy does not."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *args: Any, **options: Any) -> Any:
        if self._function not in JOINS:
            args = tuple(map(_gathered, args))
        return self._function(*args, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)


def _asarray(a: Any, dtype: Any = None, **options: Any) -> Any:
    if options or not holds_stand_ins(a):
        return np.asarray(a, dtype, **options)
    a = stand_in(a.batch) if type(a) in SCALARS else _gathered(a)
    return a if dtype is None else a.astype(dtype, copy=False)


def _array(object: Any, dtype: Any = None, **options: Any) -> Any:
    if options not in ({}, {"copy": True}) or not holds_stand_ins(object):
        return np.array(object, dtype, **options)
    return _asarray(object, dtype).copy()


def _float64(value: Any = 0.0) -> Any:
    return _array(value, np.float64) if holds_stand_ins(value) else np.float64(value)


def _real_int(value: Any) -> Any:
    return int(value) if type(value) in SCALARS and value.dtype.kind == "i" else value


def _blank(make: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """A new array. It is a real one, which NumPy can do more with, until that has been refused."""
    array, call = make(*args, **options), CURRENT.get()
    call.made_blanks = True
    is_hidden = call.hides_blanks and array.ndim and array.dtype.kind in "biuf"
    return stand_in(array[..., None]) if is_hidden else array


def _of_math(name: str, *args: Any, **options: Any) -> Any:
    is_real = SCALARS.isdisjoint(map(type, args))
    return (getattr(math, name) if is_real else MATH[name])(*args, **options)


def _summary(function: Callable[..., Any], in_numpy: Callable[..., Any], data: Any) -> Any:
    """A function of `statistics`, which works in exact fractions, up to rounding."""
    values = list(data)
    kinds = {x.__class__ for x in values}
    if len(values) < 2 or not holds_stand_ins(values) or kinds not in ({float}, {np.float64}):
        return function(values)
    result = in_numpy(_gathered(values))
    return to_float(result) if float in kinds or function.__name__.endswith("stdev") else result


SUMMARIES: dict[Any, Any] = {
    statistics.mean: np.mean,
    statistics.pvariance: np.var,
    statistics.pstdev: np.std,
    statistics.variance: partial(np.var, ddof=1),
    statistics.stdev: partial(np.std, ddof=1),
}
SUBSTITUTES: dict[Any, Any] = {
    float: type_like(float, to_float),
    int: type_like(int, to_int),
    max: partial(extreme, max, np.greater),
    min: partial(extreme, min, np.less),
    math.fsum: fsum,
    np.arange: lambda *ends, **options: np.arange(*map(_real_int, ends), **options),
    np.array: _array,
    np.asarray: _asarray,
    np.asanyarray: _asarray,
    np.float64: type_like(np.float64, _float64),
    np.fromiter: lambda iter, dtype: _array(list(iter), dtype),
    **{getattr(math, name): partial(_of_math, name) for name in MATH},
    **{make: partial(_blank, make) for make in (np.zeros, np.ones, np.empty, np.full)},
    **{function: partial(_summary, function, f) for function, f in SUMMARIES.items()},
}
