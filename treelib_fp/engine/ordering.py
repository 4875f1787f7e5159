"""How each feature's values are put in order: by a sort, or by counting them into bins."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import Codes2, Floats2, Index, Ints
from treelib_fp.engine.binning import LACKING, Bins, Ends, distinct, encoded
from treelib_fp.engine.fit import Fit
from treelib_fp.engine.sorting import Sorted, sort
from treelib_fp.kernels import in_threads
from treelib_fp.protocols.statistic import RowStatistic
from treelib_fp.table.table import Field, Table

COUNTED_ROWS = 2**10
"""From this many rows on, it pays to look for features with few values, and to count those."""

SAMPLE = 1024
"""About how many rows are looked at to rule most features out."""


class Ordering(NamedTuple):
    """The features `sorted` are kept in `order`, and the features `counted` have their `codes`.

    Those have `sizes` bins. `bins` has an entry for every feature: `None` if it is sorted by its
    own values. Unless it is `coarse`, no bin holds more than one value.
    """

    sorted: Ints
    order: Sorted
    counted: Ints
    codes: Codes2
    sizes: Ints
    bins: Sequence[Bins | None]
    ends: Ends
    coarse: bool

    def follow(self, source: Index, begins: Ints, ends: Ints, threads: int) -> "Ordering":
        """See `Sorted.follow`."""
        return self._replace(order=self.order.follow(source, begins, ends, threads))


def ordering(fit: Fit, table: Table, binned: Callable[[int], Bins | None]) -> Ordering:
    """The ordering of a whole table. `binned(feature)` gives the bins that `Config.bins` asks."""
    features, threads = np.arange(len(fit.fields)), fit.running.threads
    counts = not isinstance(fit.config.statistic, RowStatistic)
    bins: list[Bins | None] = [None] * len(features)
    seeks_few = counts and len(table) >= COUNTED_ROWS
    if fit.config.bins is not None or seeks_few:
        sample = np.sort(table.matrix[:: len(table) // SAMPLE + 1].T[fit.positions])
        has_few = seeks_few & ((sample[:, 1:] > sample[:, :-1]).sum(axis=1) < LACKING)

        def bins_of(f: int) -> Bins | None:
            return binned(f) or (_each_value(table, fit.fields[f]) if has_few[f] else None)

        bins = in_threads(bins_of, features.tolist(), threads if len(table) > 2**16 else 1)
    small = np.array([counts and each and len(each.tops) <= LACKING for each in bins], bool)
    counted, others = features[small], features[~small]

    def load(some: Ints) -> Floats2:
        cells = np.ascontiguousarray(table.matrix.T[fit.positions[some]])
        for row, f in enumerate(some.tolist()):
            if (coarse := bins[f]) is not None:
                cells[row] = coarse.codes(cells[row])
        return cells

    own = [each for each, is_small in zip(bins, small, strict=True) if each and is_small]
    codes = encoded(table.matrix, fit.positions[counted], own, threads)
    sizes = np.array([len(each.tops) for each in own], np.int64)
    order = sort(load, others, len(table), threads)
    return Ordering(
        others, order, counted, codes, sizes, bins, Ends.of(bins), fit.config.bins is not None
    )


def _each_value(table: Table, field: Field) -> Bins | None:
    """A bin for each value, if there are few enough to count."""
    if field.levels is None:
        every = distinct(table.matrix[:, field.position])
    else:
        every = np.arange(len(field.levels), dtype=float)
    return Bins(every, every) if len(every) <= LACKING else None
