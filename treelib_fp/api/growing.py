"""Growing a tree: read, bind, search, prune."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from numbers import Integral
from typing import Any, TypeVar, Unpack

import numpy as np

from treelib_fp.api.predicting import is_partitioned
from treelib_fp.engine.fit import Progress, Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import DataError, brief, optional
from treelib_fp.kernels import crew
from treelib_fp.options import number
from treelib_fp.parts.choosers import best
from treelib_fp.presets import classifier, regressor
from treelib_fp.protocols.config import Config, require_config
from treelib_fp.protocols.keywords import require_reading
from treelib_fp.pruning.training import Training
from treelib_fp.table.prepared import prepared
from treelib_fp.table.read import Reading, read_training
from treelib_fp.table.table import Prepared, Table
from treelib_fp.tree.nodes import Tree
from treelib_fp.vectorize import Disagreement, warn_slow

T = TypeVar("T")

THREADED_CELLS = 2**13
"""A table of fewer cells is not worth the readying of threads."""


def grow(
    data: Any,
    target: Any,
    config: Config | None = None,
    *,
    threads: int | None = None,
    progress: Callable[[Progress], object] | bool = False,
    **reading: Unpack[Reading],
) -> Tree:
    """Grow a tree that predicts `target` from the other columns of `data`.

    Without a `config` it takes `classifier()` or `regressor()`, whichever suits the target.
    `target`, `weights` and `groups` are a column or a sequence of values. `counts`, `features`,
    `ignore`, `categorical`, `ordered`, `na` and `names` say how to read the data. `threads`
    defaults to the cores that this process may use, up to 8. `progress` is called with each
    `Progress`, or shows a bar. The rows of a Dask DataFrame stay on its workers.

    >>> import treelib_fp as tl
    >>> grow(tl.datasets.play_tennis(), "play", tl.id3()).root.split
    Multiway(feature='outlook', values=('overcast', 'rainy', 'sunny'))
    """
    with reporter(progress, _bar) as report:
        running = Running.of(threads, report)
        if is_partitioned(data):
            from treelib_fp.dask import ShardTraining

            check_arguments(config, reading)
            training = ShardTraining.read(data, target, config, reading)
            return faithfully(lambda running: _fit(training.running(running)), running)
        table = table_for(data, target, config, reading)
        return trained(_fit, table, config or preset_for(table), running)


def prepare(data: Any, bins: int | None = None, **reading: Unpack[Reading]) -> Prepared:
    """Read and sort `data` once. The result stands in for it, with any target, weights and config.

    The keywords are those of `grow`, and hold in every call. With `bins`, every fit cuts ordered
    features only between that many quantiles of all the rows, whatever their weights.

    >>> import treelib_fp as tl
    >>> days = prepare(tl.datasets.play_tennis())
    >>> [grow(days, target, tl.id3()).root.split.feature for target in ("play", "humidity")]
    ['outlook', 'temp']
    """
    require_reading(reading, "bins")
    if bins is not None:
        number(bins, "bins", 2, Integral)
    return prepared(data, bins, reading)


def preset_for(table: Table) -> Config:
    """The configuration that a table gets where none is given."""
    return classifier() if table.classes else regressor()


def table_for(data: Any, target: Any, config: Config | None, reading: Reading) -> Table:
    """The data as the configuration's statistic needs it or, without one, as the target says."""
    check_arguments(config, reading)
    if config is None:
        return read_training(data, target, classifies=None, **reading)
    classifies, declared = config.statistic.classifies, config.statistic.columns
    return read_training(data, target, classifies=classifies, declared=declared, **reading)


def check_arguments(config: Config | None, reading: Reading) -> None:
    """Refuse what is no configuration, and keywords that are not those of reading."""
    if config is not None:
        require_config(config)
    require_reading(reading, "threads", "progress")


def trained(job: Callable[[TableTraining], T], table: Table, config: Config, running: Running) -> T:
    """Do a job on a table's training."""
    with crew(running.threads) if table.matrix.size >= THREADED_CELLS else nullcontext():
        return faithfully(lambda running: job(TableTraining.of(table, config, running)), running)


def faithfully(job: Callable[[Running], T], running: Running) -> T:
    """Do a job on batches, and again one call at a time if an audit finds a difference."""
    with np.errstate(all="ignore"):
        try:
            return job(running)
        except Disagreement as disagreement:
            warn_slow(disagreement.part, str(disagreement))
        return job(running._replace(batched=False))


def _fit(training: Training) -> Tree:
    tree = training.fit()
    if training.schema.mean_weight < 1 and len(tree.flat) == 1:
        refuse_tiny_weights(training)
    return tree


def refuse_tiny_weights(training: Training) -> None:
    """Raise if the root could be split, were the weights of the usual size."""
    config, schema = training.config, training.schema
    weight, mean = schema.trained_weight, schema.mean_weight
    leaf, split = config.min_leaf or 0, config.min_split or 0
    shares = {  # of the weight, which the limits would then be
        "min_leaf": leaf * mean / weight if leaf >= 1 else leaf,
        "min_split": min(split * mean / weight, 1 - 1e-12) if split >= 1 else split,
    }
    too_few = max(2 * leaf, split) * mean > weight * (1 + 1e-9)
    if max(leaf, split) < 1 or config.max_depth == 0 or too_few:
        return
    shares["min_leaf"] = min(shares["min_leaf"], 0.5 - 1e-12)
    stump = training.changed(max_depth=1, choose=best)  # on a forest's samples any split may win
    if len(stump.changed(**shares).greedy(None)[0].flat) > len(stump.greedy(None)[0].flat) == 1:
        raise DataError(
            f"the limits allow no split because they count weight, and the {weight / mean:,.0f} "
            f"rows weigh only {weight:.3g} in all. Multiply the weights by {1 / mean:.3g}, or "
            "give min_leaf and min_split as shares"
        )


def reporter(progress: Callable[[Any], object] | bool, bar: Callable[[], Any]) -> Any:
    """A context that gives the function to report progress to, if any."""
    if progress is True:
        return bar()
    if progress and not callable(progress):
        raise TypeError(f"progress must be a function, True or False, got {brief(progress)}")
    return nullcontext(progress or None)


@contextmanager
def _bar() -> Iterator[Callable[[Progress], None]]:
    with optional("tqdm.auto", "progress").tqdm(desc="growing", unit=" nodes") as bar:

        def report(now: Progress) -> None:
            bar.set_postfix(depth=now.depth, refresh=False)
            bar.update(now.nodes - bar.n)

        yield report
