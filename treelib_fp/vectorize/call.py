"""One attempt to run a function on a batch, and which items it still speaks for."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.vectorize.advice import IFS, Obstacle, here
from treelib_fp.vectorize.private import private
from treelib_fp.vectorize.standins import HiddenArray, HiddenNumber, HiddenScalar, Later

FEW_FORKS = 5  # so many groups, and the paths that they make, are not worth a warning


class Stop(BaseException):
    """Ends an attempt. It is no `Exception`, so that a function's own handlers let it pass."""


class Call:
    """One attempt to run a function on a batch of `size` items.

    >>> call = Call(3, {}, False)
    >>> call.truth(np.array([True, True, False])), call.deferred
    (True, (array([2]),))
    """

    following: Array | None = None  # the items that took every turn that it took; None for all
    deferred: tuple[Array, ...] = ()  # the others, grouped by where they turned off
    fork: Obstacle | None = None  # where those groups became many
    obstacle: Obstacle | None = None  # why the items followed need plain calls
    refused: str | None = None
    made_blanks = False

    def __init__(self, size: int, buffers: dict[int, list[Array]], hides_blanks: bool) -> None:
        self.size = self.remaining = size
        self.buffers = buffers  # by thread, for `quick.spare`
        self.hides_blanks = hides_blanks  # whether `np.zeros` gives an array that takes stand-ins
        self.views: dict[int, Any] = {}  # by the `id` of what they show

    def hide(self, data: Array, total: Array | None = None) -> Any:
        """A read-only stand-in for one item of `data`, whose last axis runs over the batch.

        `total` is each item's sum, if the caller happens to have it.
        """
        if data.ndim == 1:
            return HiddenScalar(data)
        if data.strides[-1] != data.itemsize and data.shape[-1] ** 2 > data.size:
            data = np.ascontiguousarray(data)  # or NumPy's inner loops would run on a short axis
        return HiddenArray(data, False, total)

    def native(self, data: Array) -> Any:
        """A stand-in for `data[i].item()`: one of Python's own ints or floats."""
        wide = {"f": np.float64, "O": object}.get(data.dtype.kind, np.int64)
        return HiddenNumber(data.astype(wide, copy=False))

    def later(self, make: Callable[[], Array]) -> Any:
        """`hide(make())` for one number an item, worked out only if the function uses it."""
        return Later(make)

    def inside(self, function: Callable[..., Any]) -> Any:
        """The private copy of a function or bound method, to call on this call's stand-ins."""
        return private(function)

    def truth(self, flags: Array) -> bool:
        """What most items say. The others are deferred to another call."""
        if len(flags) == 1 or not self.remaining:  # or a bare `except:` has swallowed a `Stop`
            return bool(flags[0])
        yes = flags if self.following is None else flags & self.following
        count = int(np.count_nonzero(yes))
        if count in (0, self.remaining):
            return count > 0
        no = ~yes if self.following is None else self.following ^ yes
        answer = 2 * count >= self.remaining
        self.following, others = (yes, no) if answer else (no, yes)
        self.remaining = count if answer else self.remaining - count
        self._defer([others.nonzero()[0]], IFS)
        return answer

    def same(self, keys: Array, cause: str | None = None) -> int:
        """The items' common key. If they have none, the batch is split by key.

        `cause` is what a warning may blame for many groups.
        """
        live = keys if self.following is None or len(keys) == 1 else keys[self.following]
        if not (self.remaining and np.count_nonzero(live != live[0])):
            return int(live[0])
        items = self.followed()
        if np.count_nonzero(live[1:] < live[:-1]):  # they nearly always come in order
            order = np.argsort(live, kind="stable")
            live, items = live[order], items[order]
        *others, most = sorted(np.split(items, np.flatnonzero(live[1:] != live[:-1]) + 1), key=len)
        if 2 * len(most) < self.size:  # too few to carry the whole batch along for
            self._defer([*others, most], cause)
            self.remaining = 0
            raise Stop
        self._defer(others, cause)
        self.following, self.remaining = np.zeros(self.size, bool), len(most)
        self.following[most] = True
        return int(keys[most[0]])

    def _defer(self, groups: list[Array], cause: str | None) -> None:
        self.deferred += tuple(groups)
        if cause and not self.fork and len(self.deferred) > FEW_FORKS:
            self.fork = here(cause)

    def followed(self) -> Array:
        """The items that this call still speaks for."""
        if self.following is None or not self.remaining:
            return np.arange(self.remaining)
        return self.following.nonzero()[0]

    def example(self) -> list[int]:
        """One of those, if there is one."""
        return [0 if self.following is None else int(self.following.argmax())][: self.remaining]

    def refuse(self, operation: str) -> NoReturn:
        """Give up: `operation` needs one call per item."""
        self.refused = self.refused or operation  # in case a bare `except:` swallows the signal
        raise Stop
