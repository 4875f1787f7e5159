"""Data, table, search, prune."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, Unpack

import numpy as np

from treelib_fp.api.predicting import is_partitioned
from treelib_fp.engine.fit import Progress, Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import DataError, SlowPartWarning, optional
from treelib_fp.kernels import crew, thread_count
from treelib_fp.protocols.config import Config
from treelib_fp.pruning.training import Site
from treelib_fp.table.read import Reading, read_training
from treelib_fp.table.table import Table
from treelib_fp.tree.nodes import Leaf, Tree
from treelib_fp.vectorize import Disagreement

T = TypeVar("T")


def grow(
    data: Any,
    target: Any,
    config: Config,
    *,
    threads: int | None = None,
    progress: Callable[[Progress], object] | bool = False,
    **reading: Unpack[Reading],
) -> Tree:
    """Grow a tree that predicts `target` from the other columns of `data`.

    `target` and `weights` are a column or a sequence of values. `features`, `ignore`,
    `categorical`, `ordered`, `na` and `names` say how to read the data. `threads` defaults to the
    cores that this process may use. `progress` is called with each `Progress`, or shows a bar.
    The rows of a Dask DataFrame stay on its workers, and `bins` is 255 unless it is given.

    >>> import treelib_fp as tl
    >>> grow(tl.datasets.play_tennis(), "play", tl.id3()).root.split
    Multiway(feature='outlook', values=('overcast', 'rainy', 'sunny'))
    """
    with _reporter(progress) as report:
        running = Running(thread_count(threads), report)
        if not is_partitioned(data):
            return trained(_fit, table_for(data, target, config, reading), config, running)
        from treelib_fp.dask import ShardTraining

        _check_arguments(config, reading)
        training = ShardTraining.read(data, target, config, reading)
        return faithfully(lambda running: _fit(training.running(running)), running)


def table_for(data: Any, target: Any, config: Config, reading: Reading) -> Table:
    """The data as the configuration's statistic needs it."""
    _check_arguments(config, reading)
    classifies, declared = config.statistic.classifies, config.statistic.columns
    return read_training(data, target, classifies=classifies, declared=declared, **reading)


def _check_arguments(config: Config, reading: Reading) -> None:
    if not isinstance(config, Config):
        raise TypeError(f"config must be a Config, such as cart() or id3(); got {config!r}")
    for keyword in reading.keys() - Reading.__annotations__.keys():
        mend = f": it belongs to the preset, as in cart({keyword}=...)"
        raise TypeError(f"unexpected keyword {keyword!r}{mend if hasattr(config, keyword) else ''}")


def trained(job: Callable[[TableTraining], T], table: Table, config: Config, running: Running) -> T:
    """Do a job on a table's training."""
    return faithfully(lambda running: job(TableTraining.of(table, config, running)), running)


def faithfully(job: Callable[[Running], T], running: Running) -> T:
    """Do a job on batches, and again one call at a time if an audit finds a difference."""
    with np.errstate(all="ignore"), crew(running.threads):
        try:
            return job(running)
        except Disagreement as disagreement:
            warnings.warn(str(disagreement), SlowPartWarning, stacklevel=4)
        return job(running._replace(batched=False))


def _fit(training: TableTraining) -> Tree:
    tree = training.fit()
    if isinstance(tree.root, Leaf):
        _refuse_tiny_weights(training)
    return tree


def _refuse_tiny_weights(training: TableTraining) -> None:
    """Raise if the root could be split, were the weights of the usual size."""
    rows = training.site.rows
    mean = rows.weight / rows.size
    if mean >= 1 or training.config.max_depth == 0:
        return
    grow_stump = training.changed(max_depth=1).grow
    (stump,), (scaled,) = grow_stump([Site(rows)]), grow_stump([Site(rows.scaled(1 / mean))])
    if scaled.children and not stump.children:
        raise DataError(
            f"the limits allow no split because they count weight, and the {rows.size:,} rows "
            f"weigh only {rows.weight:.3g} in all. Multiply the weights by {1 / mean:.3g}, "
            "or lower min_leaf and min_split"
        )


@contextmanager
def _reporter(progress: Callable[[Progress], object] | bool) -> Iterator[Any]:
    if progress is not True:
        if progress and not callable(progress):
            raise TypeError(f"progress must be a function, True or False, got {progress!r}")
        yield progress or None
        return
    with optional("tqdm.auto", "progress").tqdm(desc="growing", unit=" nodes") as bar:

        def report(now: Progress) -> None:
            bar.set_postfix(depth=now.depth, refresh=False)
            bar.update(now.nodes - bar.n)

        yield report
