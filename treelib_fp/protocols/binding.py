"""Binding a configuration to a table: the schema, and the weights to train with."""

from collections.abc import Callable

import numpy as np
from attrs import evolve

from treelib_fp.arrays import Array, Floats, Strided, distinct, is_unit, read_only
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound, checked, fault
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Schema, identifiers_of
from treelib_fp.table.table import Rows, Table
from treelib_fp.tree.values import Name


def bind(
    config: Config, table: Table, tops: Callable[[Name], Floats] | None = None
) -> tuple[Config, Schema, Rows]:
    """The bound configuration, the schema, and all the rows as the statistic weighs them."""
    schema, rows = schema_of(table, tops), table.rows
    config = bound(config, schema)
    if (statistic := config.statistic.shaped(rows)) is not config.statistic:
        config = evolve(config, statistic=statistic)
    if (weights := weights_for(statistic, rows)) is not rows.weights:
        rows = evolve(table, weights=weights).rows
        unit = row_weight(weights, table.counts)
        schema = evolve(schema, row_weight=unit, trained_weight=_total(weights))
    return config, schema, rows


def schema_of(table: Table, tops: Callable[[Name], Floats] | None = None) -> Schema:
    """What parts may know of a whole table. `tops` gives the largest cell of each bin."""
    known: dict[Name, Array] = {}

    def values(name: Name) -> Array:
        if name not in known:
            cells = tops(name) if tops else distinct(table.cells(name))
            known[name] = read_only(table.fields[name].decode(cells))
        return known[name]

    weights, counts, classes = table.weights, table.counts, table.classes
    by_class: tuple[float, ...] = ()
    if classes and table.target is not None:
        tally = np.bincount(table.target, None if is_unit(weights) else weights, len(classes))
        by_class = tuple(map(float, tally.tolist()))
    observed = row_weight(weights, counts), None if counts is None else _total(counts)
    each = weights if counts is None else counts
    identifiers = identifiers_of(table.layout, lambda x: each[~np.isnan(table.cells(x))].sum())
    about = table.layout, classes, _total(weights), by_class, values
    return Schema(*about, *observed, identifiers=identifiers)


def _total(weights: Strided) -> float:
    return float(len(weights) if is_unit(weights) else weights.sum())


def weights_for(statistic: Statistic, rows: Rows) -> Strided:
    """The weights that a statistic trains with."""
    weights = checked("statistic", statistic, statistic.weigh, rows)
    if weights is rows.weights:
        return weights
    weights = np.asarray(weights, float)
    if weights.shape != (rows.size,) or not (np.isfinite(weights) & (weights > 0)).all():
        raise fault("statistic", statistic, f"weighed the rows {weights!r}", rows)
    return read_only(weights)


def row_weight(weights: Strided, counts: Strided | None) -> float | None:
    """The weight that is worth one observation: the total over Kish's (1965) effective sample size.

    >>> row_weight(np.array([2.0, 3.0, 3.0]), np.ones(3))
    2.75
    """
    if counts is None:
        return None
    if counts is weights or (is_unit(weights) and is_unit(counts)):
        return 1.0
    return float((weights / counts) @ (weights / weights.sum()))
