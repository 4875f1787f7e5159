"""Growing a forest: a sample and a seed for each tree, and many trees at a time."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from treelib_fp.api.growing import table_for, trained
from treelib_fp.engine.fit import Progress, Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.kernels import in_threads, thread_count
from treelib_fp.parts import random_features
from treelib_fp.presets import cart, cart_regression
from treelib_fp.protocols.config import Config
from treelib_fp.pruning.training import Site
from treelib_fp.table.read import Reading
from treelib_fp.table.table import Rows
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.nodes import Tree

BATCH_ROWS = 2**17
"""Trees are grown together until they hold about this many rows."""


def grow_forest(
    data: Any,
    target: Any,
    config: Config | None = None,
    *,
    trees: int = 100,
    sample: int | float | None = 1.0,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Progress], object] | bool = False,
    **reading: Unpack[Reading],
) -> Forest:
    """Grow `trees` trees, each on its own sample of `data`."""
    table, running = table_for(data, target, config, reading), Running(thread_count(threads))
    preset = cart if table.classes else cart_regression
    size, together = len(table), max(BATCH_ROWS // len(table), 1)

    def site(number: int) -> Site:
        if sample is None:
            return Site(table.rows, key=seed * 2**20 + number + 1)
        drawn = np.random.default_rng([seed, number]).integers(size, size=size)
        index = (times := np.bincount(drawn, minlength=size)).nonzero()[0]
        rows = Rows(table, index.astype(np.int32), (times * table.weights)[index])
        return Site(rows, key=seed * 2**20 + number + 1)

    def job(training: TableTraining) -> Forest:
        def grown(numbers: range) -> list[Tree]:
            return training.fits([site(number) for number in numbers])

        training.order()
        batches = [range(trees)[start : start + together] for start in range(0, trees, together)]
        return Forest([t for some in in_threads(grown, batches, running.threads) for t in some])

    return trained(job, table, config or preset(choose=random_features("sqrt")), running)
