"""The size of a block, and trying the rows without a value in each place that the policy offers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Ints
from treelib_fp.engine.candidates import Block, Unplaced
from treelib_fp.engine.columns import Columns
from treelib_fp.protocols.choosing import Missing
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.tree.splits import Fallback, Shares
from treelib_fp.tree.values import MARGIN

BLOCK_SUMS = 200_000
"""Sums per child in a block: enough to repay a call of the score, few enough to stay in cache."""


def window(width: int) -> int:
    """How many candidates a block takes."""
    return max(BLOCK_SUMS // width, 64)


def in_windows(items: Ints, sizes: Ints, room: int) -> list[Ints]:
    """Items in runs whose sizes add up to about `room`."""
    windows = sizes.cumsum() // room
    return np.split(items, np.flatnonzero(np.diff(windows)) + 1) if windows[-1] else [items]


def places_for(columns: Columns, children: int, lack: bool) -> Sequence[int | None]:
    """Where to try the rows without a value. `lack` says whether there are any."""
    if not lack:
        return (None,)
    policy = columns.level.fit.config.missing
    places = checked("missing-value policy", policy, policy.places, children)
    if not isinstance(places, Sequence) or not all(
        place is None or (isinstance(place, int | np.integer) and 0 <= place <= children)
        for place in places
    ):
        raise fault("missing-value policy", policy, f"offered the places {places!r}", children)
    return places


def fallback_from(
    policy: Missing, method: Callable[..., Fallback], children: int, *args: Any
) -> Fallback:
    """What one of a policy's methods returns, if that is a fallback for so many children."""
    fallback = checked("missing-value policy", policy, method, *args)
    if not isinstance(fallback, Fallback) or not _fits(fallback.missing, fallback.unseen, children):
        raise fault("missing-value policy", policy, f"returned {fallback!r}", *args)
    return fallback


def _fits(missing: Shares | None, unseen: Shares | None, children: int) -> bool:
    for shares in (missing,) if missing == unseen else (missing, unseen):
        if shares is not None and not (
            len(shares) == children and min(shares) >= 0 and abs(sum(shares) - 1) <= MARGIN
        ):
            return False
    return True


def placed(blocks: Iterable[Block], lack: bool) -> Iterator[Block]:
    """Blocks that hold only the rows with a value, once for each place of the others."""
    for block in blocks:
        if not lack:
            yield block
            continue
        for place in places_for(block.columns, block.sums.shape[1], lack):
            yield placed_at(block, place)


def placed_at(block: Block, place: int | None) -> Block:
    """A block that holds only the rows with a value, with the others in one place."""
    columns, (width, children, size) = block.columns, block.sums.shape
    missing = columns.missing[:, block.column]
    if place is None:
        parent, before = columns.known[:, block.column], columns.impurities[block.column]
        return evolve(block, unplaced=Unplaced(missing[0], parent, before))
    own = [np.zeros((width, 1, size))] * (place == children)
    sums = np.concatenate([block.sums, *own], axis=1)
    sums[:, place] += block.spread(missing)
    return evolve(block, sums=sums, place=place)
