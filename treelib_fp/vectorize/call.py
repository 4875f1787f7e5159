"""One attempt to run a function on a batch, and which items it still speaks for."""

from typing import Any, NoReturn

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.vectorize.standins import HiddenArray, HiddenScalar

KEPT = "an argument was kept from an earlier call; it stood for a whole batch and is gone"


class Stop(BaseException):
    """Ends an attempt. It is no `Exception`, so that a function's own handlers let it pass."""


class Call:
    """One attempt to run a function on a batch of `size` items.

    >>> call = Call(3)
    >>> counts = call.hide(np.array([[1, 2, 0], [1, 6, 4]]))
    >>> counts.shape, bool(counts[0] > 0), call.deferred
    ((2,), True, [array([2])])
    """

    __slots__ = (
        "deferred",
        "following",
        "forks",
        "is_over",
        "refused",
        "remaining",
        "size",
        "totals",
    )

    def __init__(self, size: int) -> None:
        self.size = size
        self.remaining = size  # how many items have taken every turn that this call took
        self.following: Array | None = None  # a mask of those; None while it is all of them
        self.deferred: list[Array] = []  # the others, grouped by where they turned off
        self.forks = 0  # how many truth values they disagreed on
        self.refused: str | None = None
        self.is_over = False
        self.totals: dict[int, tuple[Array, Array]] = {}  # by `id`: a batch, and its known sum

    def hide(self, data: Array, total: Array | None = None) -> Any:
        """A read-only stand-in for one item of `data`, whose last axis runs over the batch.

        `total` is each item's sum, if the caller happens to have it.
        """
        if data.ndim == 1:
            return HiddenScalar(data, self)
        if data.strides[-1] != data.itemsize and data.shape[-1] ** 2 > data.size:
            data = np.ascontiguousarray(data)  # or NumPy's inner loops would run on a short axis
        if total is not None:
            self.totals[id(data)] = data, total
        hidden = HiddenArray(data, self)
        hidden.is_writable = False
        return hidden

    def inside(self, function: Any) -> Any:
        """The private copy of a function or bound method, to be called on this call's stand-ins."""
        from treelib_fp.vectorize.twins import twin_of

        return twin_of(function) or function

    def truth(self, flags: Array) -> bool:
        """What most items say. The others are deferred to another call."""
        if self.is_over:
            raise RuntimeError(KEPT)
        if len(flags) == 1:
            return bool(flags[0])
        yes = flags if self.following is None else flags & self.following
        count = int(np.count_nonzero(yes))
        if count in (0, self.remaining):
            return count > 0
        no = ~yes if self.following is None else self.following ^ yes
        answer = 2 * count >= self.remaining
        self.following, others = (yes, no) if answer else (no, yes)
        self.remaining = count if answer else self.remaining - count
        self.deferred.append(others.nonzero()[0])
        self.forks += 1
        return answer

    def same(self, keys: Array) -> int:
        """The items' common key. If they have none, the batch is split by key."""
        if self.is_over:
            raise RuntimeError(KEPT)
        live = keys if self.following is None or len(keys) == 1 else keys[self.following]
        if not np.count_nonzero(live != live[0]):
            return int(live[0])
        order = np.argsort(live, kind="stable")
        items = order if self.following is None else self.following.nonzero()[0][order]
        starts = np.flatnonzero(np.diff(live[order])) + 1
        self.deferred += sorted(np.split(items, starts), key=len)
        if 2 * len(self.deferred[-1]) < self.size:  # too few to carry the whole batch along for
            self.remaining = 0
            self.is_over = True
            raise Stop
        most = self.deferred.pop()
        self.following, self.remaining = np.zeros(self.size, bool), len(most)
        self.following[most] = True
        return int(keys[most[0]])

    def example(self) -> list[int]:
        """An item that this call has followed to its end, if there is one."""
        if not self.remaining:
            return []
        return [0 if self.following is None else int(self.following.argmax())]

    def refuse(self, operation: str) -> NoReturn:
        """Give up: `operation` needs one call per item."""
        if self.is_over:
            raise RuntimeError(KEPT)
        self.refused = self.refused or operation  # in case a bare `except:` swallows the signal
        raise Stop
