"""Kernels: plain loops over arrays, compiled by numba once a process has enough work to repay it.

Importing numba and loading its cache takes about half a second, so a small job runs the same
source uncompiled. Both forms must give the same bits: widen every load (`int(...)`,
`np.int64(...)`).
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import update_wrapper
from itertools import count
from numbers import Integral
from pickle import UnpicklingError
from time import perf_counter
from types import CodeType, FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints
from zlib import crc32

import numpy as np

from treelib_fp.errors import brief

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

PATIENCE = 0.25
"""Seconds that a process may spend in uncompiled kernels."""

SECONDS_PER_STEP = 2e-6
"""About what one turn of an uncompiled loop takes."""

_spent = 0.0
_forced: ContextVar[bool | None] = ContextVar("compiled", default=None)
_crew: ContextVar[ThreadPoolExecutor | None] = ContextVar("crew", default=None)
_failures: ContextVar[Sequence[BaseException] | None] = ContextVar("failures", default=None)
_helpers: dict[Callable[..., Any], bool] = {}


def expect(steps: float) -> None:
    """Announce about `steps` turns of kernel loops, so that a large job starts compiled."""
    global _spent
    if steps * SECONDS_PER_STEP > PATIENCE:
        _spent = PATIENCE


@contextmanager
def compiled(choice: bool) -> Iterator[None]:
    """Run kernels compiled, or uncompiled, whatever the size of the job."""
    token = _forced.set(choice)
    try:
        yield
    finally:
        _forced.reset(token)


def is_compiled() -> bool:
    """Whether kernels now run compiled."""
    return _spent >= PATIENCE if (forced := _forced.get()) is None else forced


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call this function."""
    _helpers[function] = False
    return function


class kernel(Generic[P, R]):
    """A loop whose parameters are annotated with scalars and the aliases of `arrays`."""

    def __init__(self, source: Callable[P, R]) -> None:
        self.source = source
        self.machine_code: Callable[P, R] | None = None
        update_wrapper(self, source)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        global _spent
        if is_compiled():
            if self.machine_code is None:
                self._compile()
            return self.machine_code(*args, **kwargs)  # type: ignore[misc]
        start = perf_counter()
        with np.errstate(all="ignore"):
            result = self.source(*args, **kwargs)
        _spent += perf_counter() - start
        return result

    def _compile(self) -> None:
        from numba.core.compiler_lock import global_compiler_lock

        with global_compiler_lock:  # another thread may have got there first
            self.machine_code = self.machine_code or _compile(self.source)

    @property
    def _numba_type_(self) -> Any:
        """What lets one kernel call another."""
        self._compile()
        return self.machine_code._numba_type_  # type: ignore[union-attr]

    def __reduce__(self) -> str:
        return self.source.__name__


def _fingerprint(source: Any) -> int:
    """A checksum of a kernel's or helper's code, and of the code and constants that it reaches."""
    code, reached = source.__code__, []
    for value in map(source.__globals__.get, code.co_names):
        if isinstance(value, int | float | tuple | np.ndarray):
            reached.append(np.asarray(value).tolist())
        elif isinstance(value, kernel) or (isinstance(value, FunctionType) and value in _helpers):
            reached.append(_fingerprint(getattr(value, "source", value)))
    constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
    return crc32(f"{source.__module__, code.co_code, code.co_names, constants, reached}".encode())


def _compile(source: Callable[P, R]) -> Any:
    import numba
    from numba.core.caching import FunctionCache
    from numba.extending import register_jitable

    def numba_type(hint: Any) -> Any:
        if hint in (int, float, bool):
            return numba.typeof(hint())
        dtype, ndim, layout, readonly = hint.__metadata__[0]
        return numba.types.Array(getattr(numba.types, dtype), ndim, layout, readonly=readonly)

    hints = get_type_hints(source, include_extras=True)
    signature = tuple(numba_type(hint) for name, hint in hints.items() if name != "return")
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    for function in [each for each, is_registered in list(_helpers.items()) if not is_registered]:
        _helpers[register_jitable(error_model="numpy", forceinline=True)(function)] = True
    # The cache watches only the kernel's own file, so it would outlive an upgrade of any other.
    source.__qualname__ = f"{source.__name__}_{_fingerprint(source):08x}"
    try:
        return numba.njit(signature, cache=True, **options)(source)
    except RuntimeError:  # numba found no folder that it may write its cache to
        return numba.njit(signature, **options)(source)
    except (EOFError, UnpicklingError, OSError):  # a cache file is damaged: write it afresh
        FunctionCache(source).flush()
        return numba.njit(signature, cache=True, **options)(source)


class once(Generic[T]):
    """`functools.cache` for no arguments, at a tenth of the cost to set up."""

    __slots__ = "function", "kept"

    def __init__(self, function: Callable[[], T]) -> None:
        self.function = function
        self.kept: list[T] = []

    def __call__(self) -> T:
        if not self.kept:
            self.kept.append(self.function())
        return self.kept[0]


def cores() -> int:
    """How many cores this process may use. joblib and Dask name a worker's share in a variable."""
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(own, int(share) or own) if share.isdecimal() else own


def thread_count(threads: int | None) -> int:
    """How many threads a `threads` keyword asks for."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise ValueError(f"threads must be None or a whole number from 1 up, got {brief(threads)}")
    return cores() if threads is None else int(threads)


@contextmanager
def crew(threads: int) -> Iterator[ThreadPoolExecutor]:
    """The threads that `in_threads` uses within this block. They start on demand and end with it.

    That makes it safe to fork at any other time.
    """
    if (pool := _crew.get()) is not None:
        yield pool
        return
    with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
        token = _crew.set(pool)
        try:
            yield pool
        finally:
            _crew.reset(token)


def in_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    """`map` on this thread and `threads - 1` others. The first failure ends them all.

    Each call runs in the caller's context, so `np.errstate` and `compiled` reach it. Within one,
    this is a plain `map`.
    """
    items = list(items)
    if threads < 2 or len(items) < 2 or _failures.get() is not None:
        return [function(item) for item in items]
    tickets = count()  # unlike `enumerate`, it may be shared where there is no interpreter's lock
    failures: list[BaseException] = []
    results: dict[int, R] = {}

    def work() -> None:
        _failures.set(failures)
        try:
            while (position := next(tickets)) < len(items):
                checkpoint()
                results[position] = function(items[position])
        except BaseException as failure:
            failures.append(failure)

    with crew(threads) as pool:
        others = [
            pool.submit(copy_context().run, work) for _ in range(min(threads, len(items)) - 1)
        ]
        try:
            copy_context().run(work)
            wait(others)
        except KeyboardInterrupt as interrupt:
            failures.append(interrupt)
    if failures:
        raise failures[0]
    return [results[position] for position in range(len(items))]


def checkpoint() -> None:
    """End a call of `in_threads` whose result is no longer wanted, after Ctrl-C say."""
    if _failures.get():
        raise KeyboardInterrupt
