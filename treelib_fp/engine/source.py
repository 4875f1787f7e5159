"""A table in memory as the source of a fit: its schema, its weights, and its order."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, read_only
from treelib_fp.engine.fit import Fit, Running
from treelib_fp.engine.sorting import Sorted, sort
from treelib_fp.kernels import expect
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound, checked, fault
from treelib_fp.protocols.views import Schema
from treelib_fp.table.table import Table
from treelib_fp.tree.values import Name


def prepared(
    table: Table, config: Config, running: Running
) -> tuple[Fit, Table, Callable[[], Sorted]]:
    """The fit, the table as the statistic weighs it, and its order, which is found on first use."""
    fields = tuple(table.fields[feature.name] for feature in table.layout.features)
    expect(len(table) * len(fields) * min(config.max_depth or 8, 8) * 2)
    schema = schema_of(table)
    fit = Fit(bound(config, schema), schema, fields, running)
    table = weighed(table, fit.config)

    def load(features: Sequence[int]) -> Array:
        return np.ascontiguousarray(table.matrix.T[fit.positions[features]])

    return fit, table, cache(lambda: sort(load, range(len(fields)), len(table), running.threads))


def schema_of(table: Table) -> Schema:
    """What parts may know of a whole table."""

    @cache
    def values(name: Name) -> Array:
        cells = table.cells(name)
        return read_only(table.fields[name].decode(np.unique(cells[~np.isnan(cells)])))

    weights = None if table.weights.strides == (0,) and table.weights[0] == 1 else table.weights
    by_class = np.bincount(table.target, weights, len(table.classes)) if table.classes else ()  # type: ignore[arg-type]
    weight = float(len(table) if weights is None else weights.sum())
    return Schema(table.layout, table.classes, weight, tuple(map(float, by_class)), values)


def weighed(table: Table, config: Config) -> Table:
    """The table with the weights that the statistic trains with."""
    statistic, rows = config.statistic, table.rows
    weights = checked("statistic", statistic, statistic.weigh, rows)
    if weights is table.weights:
        return table
    weights = np.asarray(weights, float)
    if weights.shape != (len(table),) or not (np.isfinite(weights) & (weights > 0)).all():
        raise fault("statistic", statistic, f"weighed the rows {weights!r}", rows)
    return evolve(table, weights=read_only(weights))
