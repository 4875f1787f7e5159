"""The operators and methods of stand-ins."""

import operator
from typing import Any

import numpy as np

from treelib_fp.vectorize import rowwise
from treelib_fp.vectorize.rules import Rule, run, spelling
from treelib_fp.vectorize.standins import (
    NUMBERS,
    ORDINARY,
    HiddenArray,
    HiddenScalar,
    Selection,
    StandIn,
    elementwise,
)


def power(base: Any, exponent: Any) -> Any:
    """`np.power`, by multiplication where that is many times quicker."""
    if type(exponent) in (int, float) and base.dtype.type is np.float64:
        if exponent == 2:
            return np.square(base)
        if exponent in (3, 4):
            square = np.square(base)
            return np.multiply(square, base if exponent == 3 else square, out=square)
    return base**exponent


def _binary(function: Rule, *, reflected: bool = False) -> Rule:
    """An operator. The common operands are dealt with here, as this is the hottest path."""

    def method(self: Any, other: Any) -> Any:
        call, kind = self.call, type(other)
        if type(self) is Selection or not (kind in ORDINARY or kind in NUMBERS):
            if function is np.multiply and not self.ndim and isinstance(other, list | tuple):
                return other * operator.index(self)
            return elementwise(call, function, (other, self) if reflected else (self, other))
        if kind in ORDINARY:
            other = other.batch
        try:
            batch = function(other, self.batch) if reflected else function(self.batch, other)
        except Exception:
            call.refuse(f"{spelling(function)} with these arguments")
        return HiddenScalar(batch, call) if batch.ndim == 1 else HiddenArray(batch, call)

    return method


def _reflected(function: Rule, neutral: int) -> Rule:
    """`other + self` or `other * self`, at no cost for the 0 of the built-in `sum`, or for 1."""
    general = _binary(function, reflected=True)

    def method(self: HiddenScalar, other: Any) -> Any:
        is_neutral = type(other) in (int, float) and other == neutral
        return self if is_neutral and self.batch.dtype.kind == "f" else general(self, other)

    return method


def _unary(function: Rule) -> Rule:
    return lambda self: elementwise(self.call, function, (self,))


def _in_place(function: Any) -> Rule:
    return lambda self, other: run(self.call, np.ufunc, (function, self, other), {"out": (self,)})


def _method(function: Any) -> Rule:
    return lambda self, *args, **options: run(self.call, function, (self, *args), options)


def _sum(self: Any, *args: Any, **options: Any) -> Any:
    """`.sum`, with a short cut for the whole of a vector, which nearly every formula takes."""
    if args or options or type(self) is not HiddenArray or self.batch.ndim != 2:
        return run(self.call, np.sum, (self, *args), options)
    total = rowwise.reduce(np.add, self.batch) if self.total is None else self.total
    return HiddenScalar(total, self.call)


def _refusal(name: str) -> property:
    return property(lambda self: self.call.refuse(f".{name}"))


ARITHMETIC: dict[str, Rule] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
COMPARISONS: dict[str, Rule] = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
UNARY: dict[str, Rule] = {
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.abs,
    "invert": np.invert,
}
METHODS = (
    "all any argmax argmin argsort clip copy cumprod cumsum diagonal dot max mean min nonzero "
    "prod ravel round squeeze std swapaxes take trace var"
)
ARRAY_METHODS = "astype fill flatten item reshape sort tolist transpose"


def _add_operators() -> None:
    for name, function in (ARITHMETIC | COMPARISONS).items():
        setattr(StandIn, f"__{name}__", _binary(function))
    for name, function in ARITHMETIC.items():
        setattr(StandIn, f"__r{name}__", _binary(function, reflected=True))
        setattr(HiddenArray, f"__i{name}__", _in_place(function))
    for name, function in UNARY.items():
        setattr(StandIn, f"__{name}__", _unary(function))
    HiddenScalar.__radd__ = _reflected(np.add, 0)  # type: ignore[attr-defined]
    HiddenScalar.__rmul__ = _reflected(np.multiply, 1)  # type: ignore[attr-defined]


def _add_methods() -> None:
    """Add the methods that have a rule, and a refusal for each other one of NumPy's."""
    members = {
        **{name: _method(getattr(np, name)) for name in METHODS.split()},
        **{name: _method(getattr(np.ndarray, name)) for name in ARRAY_METHODS.split()},
        "sum": _sum,
        "__matmul__": lambda self, other: run(self.call, np.matmul, (self, other), {}),
        "__rmatmul__": lambda self, other: run(self.call, np.matmul, (other, self), {}),
        "__imatmul__": lambda self, other: self.call.refuse("@="),
        "__divmod__": lambda self, other: (self // other, self % other),
        "__rdivmod__": lambda self, other: (other // self, other % self),
    }
    for name, member in members.items():
        setattr(StandIn, name, member)
    for kind, real in ((HiddenArray, np.ndarray), (HiddenScalar, np.float64)):
        for name in dir(real):
            if not name.startswith("_") and not hasattr(kind, name):
                setattr(kind, name, _refusal(name))


_add_operators()
_add_methods()
