"""What to tell the author of a function that cannot run on batches, and at which line."""

import inspect
import linecache
import sys
import warnings
from collections.abc import Iterable
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any, NamedTuple

from treelib_fp.errors import SlowPartWarning

LIBRARIES = sys.stdlib_module_names | {"treelib_fp", "numpy", "scipy", "pandas", "toolz", "sklearn"}
IFS = "many `if` tests on which the items disagree"
STATE = "a side effect"
CHANCE = "the random numbers that it draws"
FLOAT, INDEX = "a conversion to float", "an index or a count that differs from item to item"
MENDS = {  # by a text to find in the operation; the first that fits is given
    STATE: "take that out, or do it beforehand",
    CHANCE: "draw them beforehand and look them up",
    "printing": "take it out",
    IFS: "use np.where, or a mask such as `p = p[p > 0]` and np.sum in place of the loop",
    "chi2_contingency": "sum (observed - expected)**2 / expected, for scipy.special.chdtrc(df, x)",
    "chi2.logsf": "write np.log(scipy.special.chdtrc(df, x))",
    "chi2.sf": "write scipy.special.chdtrc(df, x)",
    "chi2.cdf": "write scipy.special.chdtr(df, x)",
    "norm.cdf": "write scipy.special.ndtr(x)",
    "norm.sf": "write scipy.special.ndtr(-x)",
    "norm.ppf": "write scipy.special.ndtri(q)",
    ".t.sf": "write scipy.special.stdtr(df, -x)",
    ".f.sf": "write scipy.special.fdtrc(dfn, dfd, x)",
    "scipy.stats.entropy": "write scipy.special.entr(p).sum() for shares p, over np.log(base)",
    "scipy.": "write it with NumPy and the ufuncs of scipy.special",
    "factorial(": "write math.lgamma(n + 1) for its logarithm",
    "comb(": "write scipy.special.binom(n, k)",
    "math.": "use the function of NumPy or scipy.special that does the same",
    "np.asarray": "join numbers with np.array or np.stack before you pass them on",
    "writing into an ordinary array": "make that array with np.zeros_like",
    "writing to an array that has views": "write `a = a + b` for `a += b`",
    "np.unique": "use np.count_nonzero, np.sort or a mask",
    "hashing": "take out the set, the cache or the lookup",
    "copy__": "use the method .copy()",
    "round": "use np.round",
    "an int of that size": "use floats",
    INDEX: "use a formula or a mask in place of the loop or lookup",
    "": "write it with arithmetic and NumPy's common functions",
}

Place = tuple[str, int, dict[str, Any]]
"""A file, a line, and the globals of that module."""


class Obstacle(NamedTuple):
    """The operation that needs one call per item, and where the function's author wrote it."""

    operation: str
    place: Place | None

    def __str__(self) -> str:
        source = linecache.getline(*self.place[:2]).strip() if self.place else ""
        clues = self.operation + source * (self.operation in (FLOAT, INDEX))  # asked for by whom?
        mend = next(mend for sign, mend in MENDS.items() if sign in clues)
        return f"{self.operation}{f', in `{source}`' if source else ''}. To mend it, {mend}."


def is_library(module: object) -> bool:
    """Whether a module is one of those that users call but do not write."""
    return str(module).partition(".")[0] in LIBRARIES


def obstacle(refused: str | None, stop: BaseException) -> Obstacle:
    """Trace what ended an attempt back to what the function's author wrote."""
    steps = list(walk_tb(stop.__traceback__))[::-1]
    operation = refused or f"{stop!r}, raised only on a batch"
    for frame, _ in steps:
        module = str(_globals(frame).get("__name__"))
        if not is_library(module):
            break
        if module.startswith("scipy."):  # the outermost is the one that was called
            names = frame.f_locals
            owner = f"{names['self'].name}." if hasattr(names.get("self"), "name") else ""
            name = getattr(names.get("hypotest_fun_in"), "__name__", frame.f_code.co_name)
            operation = f"{'.'.join(module.split('.')[:2])}.{owner}{name}"
    return Obstacle(operation, _users(steps))


def here(operation: str) -> Obstacle:
    """An obstacle at the user's line that is running."""
    return Obstacle(operation, _users(walk_stack(sys._getframe())))


def warn_slow(function: object, message: str, place: Place | None = None) -> None:
    """Give a `SlowPartWarning` at `place`, or where `function` starts, or at the user's call."""
    written: Any = function if inspect.isroutine(function) else type(function).__call__
    code, scope = getattr(written, "__code__", None), getattr(written, "__globals__", {})
    if not place and code and not is_library(scope.get("__name__")):
        place = code.co_filename, code.co_firstlineno, scope
    file, line, scope = place or here("").place or (__file__, 1, {})
    module, registry = scope.get("__name__", file), scope.setdefault("__warningregistry__", {})
    warnings.warn_explicit(message, SlowPartWarning, file, line, module, registry)


def _globals(frame: FrameType) -> dict[str, Any]:
    """A frame's globals; for a private copy, those of the original."""
    return getattr(frame.f_globals, "source", frame.f_globals)


def _users(steps: Iterable[tuple[FrameType, int]]) -> Place | None:
    for frame, line in steps:
        if not is_library(_globals(frame).get("__name__")):
            return frame.f_code.co_filename, line, _globals(frame)
    return None
