"""A table in memory as the source of a fit: its schema, its weights, and its ordering."""

from collections.abc import Callable
from functools import cache

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Strided, is_unit, read_only
from treelib_fp.engine.binning import Bins, quantile_bins
from treelib_fp.engine.fit import Fit, Running
from treelib_fp.engine.ordering import Ordering, ordering
from treelib_fp.kernels import expect
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound, checked, fault
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Schema
from treelib_fp.table.table import Rows, Table
from treelib_fp.tree.values import Name


def prepared(
    table: Table, config: Config, running: Running
) -> tuple[Fit, Table, Callable[[], Ordering]]:
    """The fit, the table as the statistic weighs it, and its ordering, found on first use."""
    fields = tuple(table.fields[feature.name] for feature in table.layout.features)
    expect(len(table) * len(fields) * min(config.max_depth or 8, 8) * 2)

    @cache
    def binned(name: Name) -> Bins | None:
        if config.bins is None or not table.fields[name].feature.ordered:
            return None
        weights = None if is_unit(table.weights) else table.weights
        return quantile_bins(table.cells(name), weights, config.bins)

    schema = schema_of(table, binned)
    fit = Fit(bound(config, schema), schema, fields, running)
    weights = weights_for(fit.config.statistic, table.rows)
    order = cache(lambda: ordering(fit, table, lambda f: binned(fields[f].feature.name)))
    return fit, table if weights is table.weights else evolve(table, weights=weights), order


def schema_of(table: Table, binned: Callable[[Name], Bins | None] = lambda name: None) -> Schema:
    """What parts may know of a whole table."""

    @cache
    def values(name: Name) -> Array:
        cells, bins = table.cells(name), binned(name)
        distinct = np.unique(cells[~np.isnan(cells)]) if bins is None else bins.tops
        return read_only(table.fields[name].decode(distinct))

    weights = None if is_unit(table.weights) else table.weights
    weight = float(len(table) if weights is None else weights.sum())
    by_class = np.bincount(table.rows.target, weights) if table.classes else np.empty(0)
    absent = (0.0,) * (len(table.classes) - len(by_class))
    return Schema(table.layout, table.classes, weight, (*map(float, by_class), *absent), values)


def weights_for(statistic: Statistic, rows: Rows) -> Strided:
    """The weights that a statistic trains with."""
    weights = checked("statistic", statistic, statistic.weigh, rows)
    if weights is rows.weights:
        return weights
    weights = np.asarray(weights, float)
    if weights.shape != (rows.size,) or not (np.isfinite(weights) & (weights > 0)).all():
        raise fault("statistic", statistic, f"weighed the rows {weights!r}", rows)
    return read_only(weights)
