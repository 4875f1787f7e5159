"""Passes over bags that have one item for each partition, or `None` where it has no rows."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import attrs
import dask
import dask.bag
import numpy as np
from dask.bag import Bag
from dask.base import get_scheduler
from dask.dataframe import DataFrame
from dask.sizeof import sizeof

FAN_IN = 8
"""How many results one task merges."""


class Sized:
    """An attrs class that tells Dask the size of its arrays, so that workers spill it in time."""

    __slots__ = ()

    def __sizeof__(self) -> int:
        return int(sizeof(attrs.astuple(self, recurse=False)))  # type: ignore[arg-type]


def bag_of(function: Callable[..., Any], frame: DataFrame, *others: Any) -> Bag:
    """`function(partition, its number, *others)`, in the task that reads the partition."""

    def read(partition: Any, *others: Any, partition_info: Any = None) -> list[Any]:
        with np.errstate(all="ignore"):
            return [function(partition, partition_info["number"], *others)]

    options = {"meta": (None, object), "enforce_metadata": False, "token": function.__name__}
    # Tuning joins the files of narrow reads, which would part a target from its features.
    with dask.config.set({"optimization.tune.active": False}):
        return dask.bag.from_delayed(frame.map_partitions(read, *others, **options).to_delayed())


def each(function: Callable[..., Any], first: Bag, *others: Any, **fixed: Any) -> Bag:
    """A function of the items of some bags, and of values that are `shipped` or `merged`."""

    @wraps(function)  # which names the tasks
    def step(first: Any, *others: Any) -> Any:
        with np.errstate(all="ignore"):
            return None if first is None else function(first, *others, **fixed)

    return dask.bag.map(step, first, *others)


def merged(merge: Callable[..., Any], items: Bag, **fixed: Any) -> Any:
    """The items as one, by a reduction on the workers whose order never varies."""

    def step(items: Iterable[Any]) -> Any:
        present = [item for item in items if item is not None]
        return merge(present, **fixed) if len(present) > 1 else next(iter(present), None)

    return items.reduction(step, step, split_every=FAN_IN, name=merge.__name__)


def shipped(value: Any) -> Any:
    """A value that goes to the cluster once, for many tasks to read."""
    return _persisted(dask.delayed(value, traverse=False))[0]


def run(result: Any, *kept: Bag) -> tuple[Any, ...]:
    """Make one pass. Gives its result, and then the `kept` bags, which stay on the workers."""
    result, *persisted = _persisted(result, *kept)
    return result.compute(scheduler=_scheduler()), *persisted


def _persisted(*collections: Any) -> Any:
    """Unoptimised, since a bag's optimiser loses the aliases in the graphs of some frames."""
    return dask.persist(*collections, scheduler=_scheduler(), optimize_graph=False)


def _scheduler() -> Any:
    """The one that a frame would run on. Left alone, a bag would start processes of its own."""
    return get_scheduler(cls=DataFrame)
