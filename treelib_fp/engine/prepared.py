"""The bins and the ordering of a table. Those of prepared data are found once, and kept."""

from typing import Any

import numpy as np
from attrs import Factory, frozen

from treelib_fp.arrays import Array, Floats, constant, distinct, is_unit
from treelib_fp.engine.binning import Bins, quantile_bins
from treelib_fp.engine.fit import Job
from treelib_fp.engine.memory import Ordering, ordering
from treelib_fp.engine.sort import Descent
from treelib_fp.kernels import once
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import replaced
from treelib_fp.table.table import Field, Origin, Table
from treelib_fp.tree.values import Name

ORDERINGS = 4
"""How many orderings, of different features or bins, prepared data keeps."""


def with_fixed_bins(config: Config, table: Table) -> Config:
    """The configuration with the bins that the table was prepared with, if any."""
    if table.origin is None or (bins := table.origin.prepared.bins) is None:
        return config
    if config.bins not in (None, bins):
        raise ValueError(
            f"the data was prepared with bins={bins}, and the config has bins={config.bins}: "
            "leave one of them out"
        )
    return replaced(config, bins=bins)


@frozen(eq=False)
class Binning:
    """A table's ordered columns in at `most` so many bins, each found when it is first needed."""

    table: Table
    most: int
    _found: dict[Name, Bins] = Factory(dict)

    @property
    def is_fixed(self) -> bool:
        """Whether the edges are those of all the rows of prepared data, unweighted."""
        if (origin := self.table.origin) is None:
            return False
        return bool(origin.prepared.bins or (origin.rows is None and is_unit(self.table.weights)))

    def __call__(self, position: int) -> Bins | None:
        """The bins of the feature at a position, if it is ordered."""
        feature = self.table.layout.features[position]
        return self._bins(feature.name) if feature.ordered else None

    def tops(self, name: Name) -> Floats:
        """The largest cell of each of a column's bins."""
        is_ordered = self.table.fields[name].feature.ordered
        return self._bins(name).tops if is_ordered else distinct(self.table.cells(name))

    def _bins(self, name: Name) -> Bins:
        if name not in self._found:
            table, own, cells = self.table, self.table.fields[name], self.table.cells(name)
            whole = table.origin.prepared.fields.get(name) if table.origin else None
            if table.origin and self.is_fixed and whole and whole.feature == own.feature:
                self._found[name] = _fixed_bins(table.origin, whole, own, cells, self.most)
            else:
                weights = None if self.is_fixed or is_unit(table.weights) else table.weights
                self._found[name] = quantile_bins(cells, weights, self.most)
        return self._found[name]


def _fixed_bins(origin: Origin, whole: Field, own: Field, cells: Array, most: int) -> Bins:
    """Those bins of a prepared column that hold some of the `cells` which were read from it."""
    prepared, rows = origin
    every, key = prepared.matrix[:, whole.position], (whole.position, most)
    if key not in prepared.memo:
        prepared.memo[key] = quantile_bins(every, None, most)
    bins: Bins = prepared.memo[key]
    if rows is None:
        return bins
    known = ~np.isnan(cells)
    codes = bins.codes(every[rows[known]]).astype(np.intp)
    floors, tops = np.full((2, len(bins.tops)), np.nan)
    np.fmin.at(floors, codes, cells[known])
    np.fmax.at(tops, codes, cells[known])
    held, ends = ~np.isnan(tops), bins if _are_alike(whole, own) else (floors, tops)
    return Bins(ends[0][held], ends[1][held])


def _are_alike(whole: Field | None, own: Field) -> bool:
    """Whether a prepared column's cells stand for the same values as those read from it."""
    if whole is None or whole is own:
        return whole is own
    sizes = {None if each.levels is None else len(each.levels) for each in (whole, own)}
    return len(sizes) == 1 and whole.feature == own.feature


def ordering_of(job: Job, table: Table, binning: Binning | None, adds_up: bool) -> Ordering:
    """A table's `ordering`, from that of its prepared data where the cells and bins are alike."""
    names = tuple(table.layout.by_name)
    if table.origin is None or (binning and not binning.is_fixed):
        return ordering(job, table, binning, adds_up)
    prepared, rows = table.origin
    fields: Any = tuple(map(prepared.fields.get, names))
    if not all(map(_are_alike, fields, job.fields)):
        return ordering(job, table, binning, adds_up)
    key, kept = (names, binning and binning.most, adds_up), prepared.memo.get("orderings", {})
    if key not in kept:
        ones, origin = constant(1.0, len(prepared)), Origin(prepared, None)
        whole = Table(prepared.matrix, prepared.fields, table.layout, ones, origin=origin)
        bins = binning and Binning(whole, binning.most)
        found = ordering(Job(fields, job.running), whole, bins, adds_up)
        kept = prepared.memo["orderings"] = dict([*kept.items(), (key, found)][-ORDERINGS:])
    every: Ordering = kept[key]
    return every if rows is None else _of_rows(every, rows, len(prepared), job)


def _of_rows(whole: Ordering, rows: Array, size: int, job: Job) -> Ordering:
    """The ordering of some of a table's rows, which is cheaper than sorting them."""
    root, bounds = np.zeros(1, np.int64), np.array([0, len(rows)])
    descent = Descent.of_root(rows.astype(np.int32), 1, size, copies=True)
    return whole._replace(
        order=whole.order.follow(descent, bounds, root, job.running.threads),
        codes=whole.codes.take(rows, axis=0) if len(whole.counted) else whole.codes,
        ranks=once(lambda: whole.ranks().take(rows)),
    )
