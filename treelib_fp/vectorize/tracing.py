"""A function's arithmetic as a list of steps, which a kernel can follow with no call to Python.

The function is run once, on stand-ins that hold `Symbol`s in place of numbers. Each is worked
out on a sample, so that an `if` has an answer. The step that it leaves requires the same answer of
every item.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from treelib_fp.arrays import Array, Floats, Ints2, OutFloats3
from treelib_fp.kernels import kernel
from treelib_fp.vectorize.rules import refuse

ADD, SUBTRACT, MULTIPLY, DIVIDE, ABSOLUTE, ROOT, REQUIRE_LESS = range(7)

_ON_SAMPLES: tuple[Callable[[Any, Any], Any], ...] = (
    operator.add,
    operator.sub,
    operator.mul,
    operator.truediv,
    lambda a, _: abs(a),
    lambda a, _: np.sqrt(a),
    operator.lt,
)

MOST_STEPS = 2**13
"""Enough for 1,000 classes or targets. Tracing more would delay a fit."""


class Formula(NamedTuple):
    """Each step is an operation, the two registers that it reads and the one that it writes.

    The first registers hold the arguments, and the last ones the `constants`.
    """

    steps: Ints2
    constants: Floats
    registers: int
    result: int


class Tape:
    """The symbols that have been made from some arguments, each once and in order."""

    def __init__(self, samples: Floats) -> None:
        self.symbols: dict[Any, Symbol] = {}
        self.arguments: Array = np.empty(len(samples), object)
        self.arguments[:] = [Symbol(self, sample) for sample in samples]

    @property
    def has_requirements(self) -> bool:
        return any(symbol.operation == REQUIRE_LESS for symbol in self.symbols.values())

    def symbol(self, value: Any) -> "Symbol":
        """A symbol as it is, or a number as a constant."""
        if type(value) is Symbol:
            return value
        if (key := (float(value), math.copysign(1, value))) not in self.symbols:
            self.symbols[key] = Symbol(self, np.float64(value), is_constant=True)
        return self.symbols[key]

    def step(self, operation: int, left: Any, right: Any) -> "Symbol":
        a, b = self.symbol(left), self.symbol(right)
        if operation in (ADD, MULTIPLY):
            a, b = sorted((a, b), key=lambda each: (not each.is_constant, id(each)))
            if a.is_constant and a.sample == (operation == MULTIPLY):
                return b
        if operation == SUBTRACT and b.is_constant and b.sample == 0:
            return a
        if (key := (operation, id(a), id(b))) not in self.symbols:
            if len(self.symbols) > MOST_STEPS:
                refuse("so many steps")
            sample = _ON_SAMPLES[operation](a.sample, b.sample)
            self.symbols[key] = Symbol(self, sample, operation, (a, b))
        return self.symbols[key]

    def formula(self, result: "Symbol", given: int) -> Formula | None:
        """The steps to a result, unless it needs more than the first arguments, which are given."""
        required = [x for x in self.symbols.values() if x.operation == REQUIRE_LESS]
        live = _steps_to([result, *required])
        last_reader = {id(x): id(symbol) for symbol in live for x in symbol.operands}
        last_reader[id(result)] = -1
        if any(id(symbol) in last_reader for symbol in self.arguments[given:]):
            return None
        constants = [x for x in self.symbols.values() if x.is_constant and id(x) in last_reader]
        places = {id(symbol): i for i, symbol in enumerate(self.arguments[:given])}
        places |= {id(symbol): i - len(constants) for i, symbol in enumerate(constants)}
        steps, free, size = [], [], given  # type: ignore[var-annotated]
        for symbol in live:  # a step that wrote where it reads would not be vectorised
            places[id(symbol)], size = (free.pop(), size) if free else (size, size + 1)
            read = {id(each) for each in symbol.operands if each.operands}
            free += sorted(places[each] for each in read if last_reader[each] == id(symbol))
            steps.append([symbol.operation, *[places[id(x)] for x in (*symbol.operands, symbol)]])
        size += len(constants)
        table = np.array(steps, np.int64).reshape(-1, 4)
        table[:, 1:] %= size
        values = np.array([each.sample for each in constants], float)
        return Formula(table, values, size, places[id(result)] % size)


def _steps_to(results: Sequence["Symbol"]) -> list["Symbol"]:
    """The steps that some results need, each as late as can be, which saves registers."""
    steps: dict[int, Symbol] = {}
    waiting = list(results)
    while waiting:
        if needed := [x for x in waiting[-1].operands if x.operands and id(x) not in steps]:
            waiting.append(max(needed, key=lambda each: each.height))
        elif (symbol := waiting.pop()).operands:
            steps[id(symbol)] = symbol
    return list(steps.values())


def _binary(operation: int) -> tuple[Any, Any]:
    return lambda a, b: a.tape.step(operation, a, b), lambda a, b: a.tape.step(operation, b, a)


def _comparison(holds: Callable[[Any, Any], Any]) -> Any:
    def compare(symbol: "Symbol", other: Any) -> bool:
        other = symbol.tape.symbol(other)
        low, high = (symbol, other) if symbol.sample < other.sample else (other, symbol)
        if not symbol.tape.step(REQUIRE_LESS, low, high).sample:
            refuse("a comparison of equals")
        return bool(holds(symbol.sample, other.sample))

    return compare


class Symbol:
    """A number that is not known yet. NumPy's loops over objects call its methods."""

    def __init__(
        self,
        tape: Tape,
        sample: Any,
        operation: int = -1,
        operands: Sequence["Symbol"] = (),
        *,
        is_constant: bool = False,
    ) -> None:
        self.tape, self.sample, self.is_constant = tape, sample, is_constant
        self.operation, self.operands = operation, operands
        self.height: int = max((each.height + 1 for each in operands), default=0)

    __add__, __radd__ = _binary(ADD)
    __sub__, __rsub__ = _binary(SUBTRACT)
    __mul__, __rmul__ = _binary(MULTIPLY)
    __truediv__, __rtruediv__ = _binary(DIVIDE)
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(
        _comparison, (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
    )

    def __neg__(self) -> "Symbol":
        return self.tape.step(MULTIPLY, -1, self)

    def __abs__(self) -> "Symbol":
        return self.tape.step(ABSOLUTE, self, self)

    def sqrt(self) -> "Symbol":
        return self.tape.step(ROOT, self, self)

    def __pow__(self, exponent: Any) -> "Symbol":
        if type(exponent) is Symbol or exponent not in (0.5, 1, 2, 3, 4):
            refuse("this power")
        if exponent <= 1:
            return self if exponent == 1 else self.sqrt()
        half = self ** (exponent // 2)
        return half * half * (self if exponent == 3 else 1)  # type: ignore[no-any-return]

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> NoReturn:  # an error would reach the function's own handlers
        refuse("a symbol as a number")

    __int__ = __trunc__ = __float__
    rint = property(__float__)


@kernel
def evaluate(steps: Ints2, registers: OutFloats3, size: int) -> int:
    """Follow a formula for the first `size` items of each register's rows.

    Counts the requirements that are not met.
    """
    unmet, items = 0, range(np.uint64(size))
    for row in range(registers.shape[1]):
        for step in range(len(steps)):
            operation, a = steps[step, 0], np.uint64(steps[step, 1])
            b, out = np.uint64(steps[step, 2]), np.uint64(steps[step, 3])
            if operation == ADD:
                for i in items:
                    registers[out, row, i] = registers[a, row, i] + registers[b, row, i]
            elif operation == SUBTRACT:
                for i in items:
                    registers[out, row, i] = registers[a, row, i] - registers[b, row, i]
            elif operation == MULTIPLY:
                for i in items:
                    registers[out, row, i] = registers[a, row, i] * registers[b, row, i]
            elif operation == DIVIDE:
                for i in items:
                    registers[out, row, i] = registers[a, row, i] / registers[b, row, i]
            elif operation == ABSOLUTE:
                for i in items:
                    registers[out, row, i] = abs(registers[a, row, i])
            elif operation == ROOT:
                for i in items:
                    registers[out, row, i] = np.sqrt(registers[a, row, i])
            else:
                for i in items:
                    unmet += int(not registers[a, row, i] < registers[b, row, i])
    return unmet
