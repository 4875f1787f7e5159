"""The operators and methods of stand-ins, and Python's own `math`, `max` and `min` on them.

Python's arithmetic differs from NumPy's: truth values add up, ints never overflow, and what is
undefined raises. The items for which something raises go their own way, as at an `if`.
"""

import math
import operator
from functools import partial, reduce
from importlib import import_module
from typing import Any

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.vectorize import quick
from treelib_fp.vectorize.rules import CURRENT, Rule, refuse, run, spelling, truth
from treelib_fp.vectorize.standins import (
    LARGEST_INT,
    NUMBERS,
    ORDINARY,
    SCALARS,
    HiddenArray,
    HiddenNumber,
    HiddenScalar,
    Selection,
    StandIn,
    elementwise,
)

USUAL = ORDINARY | NUMBERS


def _binary(function: Rule, *, reflected: bool = False) -> Rule:
    """An operator. The common operands are dealt with here, as this is the hottest path."""
    neutral = getattr(function, "identity", None) if reflected else None  # the 0 of `sum`, or a 1

    def method(self: Any, other: Any) -> Any:
        kind = type(other)
        if kind in (int, float) and other == neutral and self.dtype.kind == "f" and not self.ndim:
            return self
        if type(self) is Selection or self.batch.size >= quick.LARGE or kind not in USUAL:
            if function is np.multiply and not self.ndim and isinstance(other, list | tuple):
                return other * operator.index(self)
            return elementwise(function, *((other, self) if reflected else (self, other)))
        if kind in ORDINARY:
            other = other.batch
        try:
            batch = function(other, self.batch) if reflected else function(self.batch, other)
        except Exception:
            refuse(f"{spelling(function)} with these arguments")
        return HiddenScalar(batch) if batch.ndim == 1 else HiddenArray(batch)

    return method


def _sum(self: Any, *args: Any, **options: Any) -> Any:
    """`.sum`, with a short cut for the whole of a vector, which nearly every formula takes."""
    if args or options or type(self) is not HiddenArray or self.batch.ndim != 2:
        return run(np.sum, self, *args, **options)
    return HiddenScalar(quick.reduce(np.add, self.batch) if self.total is None else self.total)


def _matmul(self: Any, other: Any) -> Any:
    """`@`, with a short cut for the other common case: a vector by itself."""
    if other is self and type(self) is HiddenArray and self.batch.ndim == 2:
        return HiddenScalar(quick.dot(self.batch, self.batch))
    return run(np.matmul, self, other)


def _method(function: Any) -> Rule:
    return lambda self, *args, **options: run(function, self, *args, **options)


RARE = "floordiv mod and or xor lshift rshift"
ARITHMETIC: dict[str, Rule] = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
ARITHMETIC |= {"truediv": np.divide, "pow": quick.power}
ARITHMETIC |= {name: getattr(operator, f"__{name}__") for name in RARE.split()}
COMPARISONS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.abs, "invert": np.invert}
METHODS = (
    "all any argmax argmin argsort clip copy cumprod cumsum diagonal dot max mean min nonzero "
    "prod ravel round squeeze std swapaxes take trace var"
)
ARRAY_METHODS = "astype fill flatten item reshape sort tolist transpose"
MEMBERS: dict[str, Rule] = {
    **{f"__{name}__": _binary(f) for name, f in (ARITHMETIC | COMPARISONS).items()},
    **{f"__r{name}__": _binary(f, reflected=True) for name, f in ARITHMETIC.items()},
    **{f"__{name}__": lambda self, f=f: elementwise(f, self) for name, f in UNARY.items()},
    **{name: _method(getattr(np, name)) for name in METHODS.split()},
    **{name: _method(getattr(np.ndarray, name)) for name in ARRAY_METHODS.split()},
    "sum": _sum,
    "__matmul__": _matmul,
    "__rmatmul__": lambda self, other: run(np.matmul, other, self),
    "__imatmul__": lambda self, other: refuse("@="),
    "__divmod__": lambda self, other: (self // other, self % other),
    "__rdivmod__": lambda self, other: (other // self, other % self),
}
for _name, _member in MEMBERS.items():
    setattr(StandIn, _name, _member)
for _name, _f in ARITHMETIC.items():
    setattr(HiddenArray, f"__i{_name}__", lambda a, b, f=_f: run(np.ufunc, f, a, b, out=(a,)))
for _kind, _original in ((HiddenArray, np.ndarray), (HiddenScalar, np.float64)):  # refuse the rest
    for _name in set(dir(_original)) - set(dir(_kind)):
        if not _name.startswith("_"):
            setattr(_kind, _name, property(partial(lambda name, _: refuse(f".{name}"), _name)))


# Python's own numbers


PYTHONS = frozenset({bool, int, float, HiddenNumber})


def _values(numbers: Any) -> list[Any]:
    return [x.batch if type(x) in SCALARS else x for x in numbers]


def _undefined(result: Array, inputs: list[Any]) -> Any:
    """Where Python raises, if anywhere: for a NaN or an infinity that did not come from another."""
    if result.dtype.hasobject or np.count_nonzero(np.isfinite(result)) == len(result):
        return None
    from_nan = reduce(operator.or_, map(np.isnan, inputs))
    from_finite = reduce(operator.and_, map(np.isfinite, inputs))
    return np.where(np.isnan(result), ~from_nan, np.isinf(result) & from_finite)


def _raise(function: Rule, inputs: list[Any], result: Array, flags: Array | None) -> None:
    """For the flagged items, raise what `function` raises for one of them."""
    if flags is not None and truth(flags):
        for kind in (np.isnan(result), np.atleast_1d(inputs[0] <= 0)):  # each has its own error
            truth(kind)
        (i,) = CURRENT.get().example()
        function(*[x.item(i % len(x)) if type(x) is np.ndarray else x for x in inputs])
        refuse(f"{function.__name__} of numbers for which it is not real")


def _operator(name: str, *, reflected: bool = False) -> Rule:
    """An operator as Python has it between its own numbers."""
    as_numpy = getattr(HiddenScalar, f"__{'r' * reflected}{name}__")
    plain = getattr(operator, f"__{name}__")

    def method(self: HiddenNumber, *others: Any) -> Any:
        result = as_numpy(self, *others)
        if not PYTHONS.issuperset(map(type, others)):
            return result
        batch = result.batch
        masks = [x.among for x in (self, *others) if getattr(x, "among", None) is not None]
        among = reduce(operator.and_, masks) if masks else None
        if name in COMPARISONS:
            return bool(result) if among is None or truth(among) else result
        inputs, flags = _values((*others, self) if reflected else (self, *others)), None
        if name in ("truediv", "floordiv", "mod"):
            flags = np.atleast_1d(inputs[1] == 0)
        elif name == "pow":
            flags = _undefined(batch, inputs)
        _raise(plain, inputs, batch, flags if among is None or flags is None else flags & among)
        if batch.dtype.kind == "i" and name in ("add", "sub", "mul", "pow", "lshift"):
            inexact = (np.ldexp if name == "lshift" else plain)(inputs[0] * 1.0, inputs[1])
            if not truth(np.abs(inexact) < LARGEST_INT):
                refuse("an int of that size")
        return HiddenNumber(batch, among)

    return method


for _name in (*ARITHMETIC, *COMPARISONS, *UNARY):
    setattr(HiddenNumber, f"__{_name}__", _operator(_name))
for _name in ARITHMETIC:
    setattr(HiddenNumber, f"__r{_name}__", _operator(_name, reflected=True))


def _real(function: Rule, on_arrays: Rule, *numbers: Any) -> Any:
    """A function of `math` from floats to a float."""
    inputs = [x.astype(float, copy=False) if type(x) is np.ndarray else x for x in _values(numbers)]
    result = quick.apply(on_arrays, *inputs)
    _raise(function, inputs, result, _undefined(result, inputs))
    return HiddenNumber(result)


def _log(x: Any, *base: Any) -> Any:
    logs = [_real(math.log, np.log, y) if type(y) in SCALARS else math.log(y) for y in (x, *base)]
    return reduce(operator.truediv, logs)


def _special(name: str, x: Array) -> Any:
    return getattr(import_module("scipy.special"), name.replace("lgamma", "gammaln"))(x)


def _isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    gap, size = abs(a - b), np.maximum(abs(a), abs(b))
    return bool((a == b) | np.isfinite(gap) & (gap <= np.maximum(rel_tol * size, abs_tol)))


def to_float(value: Any = 0.0, /) -> Any:
    """`float`."""
    if type(value) not in SCALARS:
        return float(value)
    return HiddenNumber(value.batch if value.dtype == float else value.batch.astype(float))


def to_int(*args: Any, **options: Any) -> Any:
    """`int`."""
    is_hidden = len(args) == 1 and type(args[0]) in SCALARS
    return args[0].rounded(np.trunc) if is_hidden else int(*args, **options)


def fsum(values: Any) -> Any:
    """`math.fsum`, up to rounding."""
    terms = list(values)
    if SCALARS.isdisjoint(map(type, terms)):
        return math.fsum(terms)
    return _real(lambda *xs: math.fsum(xs), lambda *xs: reduce(operator.add, xs), *terms)


def extreme(builtin: Rule, beats: np.ufunc, *args: Any, **options: Any) -> Any:
    """`max` or `min`, without splitting the batch at each comparison."""
    if options or not args:
        return builtin(*args, **options)
    values = list(args[0] if len(args) == 1 else args)
    hidden = [x for x in values if type(x) in SCALARS]
    are_floats = hidden and all(x.batch.dtype.type is np.float64 for x in hidden)
    if not are_floats or not (SCALARS | {int, float, np.float64}).issuperset(map(type, values)):
        return builtin(values)
    (best, *others), (among, *masks) = _values(values), map(_where_pythons, values)
    for other, mask in zip(others, masks, strict=True):
        wins = beats(other, best)
        best = np.where(wins, other, best)
        among = among if mask is among else wins & mask | ~wins & among
    if among is False:
        return HiddenScalar(best)
    return HiddenNumber(best, None if among is True else among)


def _where_pythons(number: Any) -> Any:
    among = getattr(number, "among", None)
    return type(number) in PYTHONS if among is None else among


IN_NUMPY = (
    "acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh exp exp2 expm1 fabs log10 log1p "
    "log2 pow sin sinh sqrt tan tanh"
)
IN_SCIPY = ("erf", "erfc", "gamma", "lgamma")
MATH: dict[str, Rule] = {
    **{name: partial(_real, getattr(math, name), getattr(np, name)) for name in IN_NUMPY.split()},
    **{name: partial(_real, getattr(math, name), partial(_special, name)) for name in IN_SCIPY},
    **{f.__name__: operator.methodcaller("rounded", f) for f in (np.floor, np.ceil, np.trunc)},
    **{f.__name__: lambda x, f=f: bool(f(x)) for f in (np.isnan, np.isinf, np.isfinite)},
    "hypot": lambda *xs: to_float(reduce(np.hypot, xs, 0.0)),
    "isclose": _isclose,
    "log": _log,
}
"""What each function of `math` does when it is given a stand-in."""
