"""The operators and methods of stand-ins."""

import operator
from functools import partial
from typing import Any

import numpy as np

from treelib_fp.vectorize import quick
from treelib_fp.vectorize.rules import Rule, refuse, run, spelling
from treelib_fp.vectorize.standins import (
    NUMBERS,
    ORDINARY,
    HiddenArray,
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
for _kind, _real in ((HiddenArray, np.ndarray), (HiddenScalar, np.float64)):  # refuse the others
    for _name in set(dir(_real)) - set(dir(_kind)):
        if not _name.startswith("_"):
            setattr(_kind, _name, property(partial(lambda name, _: refuse(f".{name}"), _name)))
