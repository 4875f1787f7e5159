"""What to tell the author of a function that cannot run on batches."""

import dis
import linecache
import math
from itertools import pairwise
from types import FrameType
from typing import NamedTuple

import numpy as np

from treelib_fp.errors import PartError

LIBRARIES = ("treelib_fp", "numpy", "scipy", "toolz")
MATH_IN_NUMPY = {"fsum": "np.sum", "lgamma": "scipy.special.gammaln", "pow": "np.power"}
FORKS = "its many `if` tests on which candidates disagree"
MENDS = {
    FORKS: "use np.where, or a mask such as `p = p[p > 0]` and np.sum in place of the loop",
    "np.asarray": "leave arrays as they are, join numbers with np.stack, or mask with np.where",
    "float": "leave numbers as they are, and store them only in arrays from np.zeros_like",
    "writing into an ordinary array": "make that array with np.zeros_like",
    "writing to an array that has views": "write `a = a + b` for `a += b`",
    "printing": "take it out",
    "hashing": "take out the cache or the lookup",
    "a SciPy function": "use a ufunc, such as scipy.special.entr(p).sum() for stats.entropy",
}
USUAL_MEND = "write it with arithmetic and NumPy's common functions"


class Obstacle(NamedTuple):
    """The operation that needs one call per item, and the line of source that has it.

    `fault` is that of another lifted part, if it was what ended the attempt.
    """

    operation: str
    line: str = ""
    fault: PartError | None = None

    def __str__(self) -> str:
        place = f", in `{self.line}`" if self.line else ""
        return f"{self.operation}{place}. To mend it, {_mend(self.operation)}."


def obstacle(operation: str, stop: BaseException) -> Obstacle:
    """Trace a refused operation back to what the function's author wrote."""
    step = stop.__traceback__
    found = Obstacle(operation)
    while step:
        frame = step.tb_frame
        if _package(frame) not in LIBRARIES:
            line = linecache.getline(frame.f_code.co_filename, step.tb_lineno).strip()
            culprit = _math_call(frame, step.tb_lasti) if operation == "float" else None
            found = Obstacle(culprit or operation, line)
        elif _package(frame) == "scipy":
            found = found._replace(operation="a SciPy function")
        step = step.tb_next
    return found._replace(fault=stop) if isinstance(stop, PartError) else found


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _math_call(frame: FrameType, offset: int) -> str | None:
    """The `math` function that was last looked up before a point in the code."""
    steps = [s for s in dis.get_instructions(frame.f_code) if s.offset < offset]
    scope = frame.f_globals | dict(frame.f_locals)
    for step, following in reversed(list(pairwise(steps))):
        value = scope.get(step.argval) if isinstance(step.argval, str) else None
        if value is math:
            value = getattr(math, str(following.argval), None)
        if type(value) is type(math.log) and value.__module__ == "math":
            return f"math.{value.__name__}"
    return None


def _mend(operation: str) -> str:
    module, _, name = operation.partition(".")
    if module == "math" and (name in MATH_IN_NUMPY or hasattr(np, name)):
        return f"use {MATH_IN_NUMPY.get(name, f'np.{name}')} instead"
    return MENDS.get(operation, USUAL_MEND)
