"""A table in memory as the source of a fit: its schema, its weights, and its ordering."""

from collections.abc import Callable
from functools import cache

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Strided, is_unit, read_only
from treelib_fp.engine.binning import Bins, distinct, quantile_bins
from treelib_fp.engine.fit import Fit, Running
from treelib_fp.engine.ordering import Ordering, ordering
from treelib_fp.kernels import expect
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound, checked, fault
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Schema
from treelib_fp.table.table import Rows, Table
from treelib_fp.tree.values import MARGIN, Name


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
    config = bound(config, schema)
    weights = weights_for(config.statistic, table.rows)
    fit = Fit(
        config, evolve(schema, row_weight=row_weight(table.weights, weights)), fields, running
    )
    order = cache(lambda: ordering(fit, table, lambda f: binned(fields[f].feature.name)))
    return fit, table if weights is table.weights else evolve(table, weights=weights), order


def schema_of(table: Table, binned: Callable[[Name], Bins | None] = lambda name: None) -> Schema:
    """What parts may know of a whole table."""

    @cache
    def values(name: Name) -> Array:
        bins = binned(name)
        cells = distinct(table.cells(name)) if bins is None else bins.tops
        return read_only(table.fields[name].decode(cells))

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


def row_weight(given: Array, trained: Array) -> float:
    """The weight of one observation, from the rows' weights as given and as a statistic set them.

    Whole multiples of the lightest weight count copies of a row. Any other weights say how much
    a row matters, and then the rows count as their effective sample size (Kish 1965).

    >>> copies, importance = np.array([0.1, 0.2, 0.7]), np.array([2.0, 3.0, 3.0])
    >>> row_weight(copies, copies), row_weight(importance, importance)
    (0.1, 2.75)
    """
    if trained is given and given.strides == (0,):
        return float(given[0])
    multiples = given / given.min()
    are_copies = np.allclose(multiples, np.rint(multiples), rtol=MARGIN, atol=0)
    of_one = trained / multiples if are_copies else trained
    return float(of_one @ (trained / trained.sum()))
