"""What a survival tree or forest says of a row: the mean of the curves where it lands."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Bools, Floats, Floats2, Ints, bounds_of, sizes_of
from treelib_fp.inference.landings import Routing
from treelib_fp.kernels import in_threads
from treelib_fp.table.table import Table
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.steps import Steps
from treelib_fp.tree.survival import Curve, runs_of

MIXED = (
    "it shares rows among leaves, and such a row's median is that of a mixture of curves. "
    "Export hazard_ratios(tree), or grow it with a policy for missing values that shares no row."
)
"""Why an export cannot answer as a survival tree does."""

_BLOCK = 2**12
"""How many rows go through all the trees at a time."""


def root_curve(flat: FlatTree) -> Curve | None:
    """The curve of all a tree's rows, or `None` if it is no survival tree."""
    first = flat.tallies[0] if isinstance(flat.tallies, np.ndarray) else None
    return first if isinstance(first, Curve) else None


def answering(flat: FlatTree, has_rows: Bools) -> Ints:
    """For each node, itself or else the nearest above it that has rows."""
    return flat.summed_down(np.arange(len(flat)) * has_rows, np.maximum)


def ratios_of(flat: FlatTree) -> tuple[Floats, Floats, Floats]:
    """Each node's hazard relative to the root's, its events, and those that the root's would give.

    One observation is added to both, as in LeBlanc and Crowley (1992), so that no ratio is 0.
    """
    (times, ended, censored), starts, stops = runs_of(flat.tallies)
    amounts = np.pad([ended, (ended + censored) * flat.tallies[0].hazard(times)], [(0, 0), (0, 1)])
    sums = np.add.reduceat(amounts, np.column_stack([starts, stops]).ravel(), axis=1)
    events, expected = sums[:, ::2] * (stops > starts)
    one = flat.mean_weight
    ratios = ((events + one) / (expected + one)).round(12)  # lest the order of rows break ties
    return ratios[answering(flat, stops > starts)], events, expected


def expected_events(flat: FlatTree, times: Floats) -> Callable[[Array, Array], Floats]:
    """From nodes, and positions in `times`, to the cumulative hazard in each node at each time.

    It is the root's times the node's ratio. A time before the first event counts as that event's.
    """
    root, ratios = flat.tallies[0], ratios_of(flat)[0]
    hazards = root.hazard(times.clip(root.times[(root.ended > 0).argmax()]))
    return lambda nodes, rows: ratios[nodes] * hazards[rows]


class Curves(NamedTuple):
    """The `steps` of the nodes where rows may end. For each tree, `places` has where they are."""

    routings: Sequence[Routing]
    places: Sequence[Ints]
    steps: Steps

    @classmethod
    def of(cls, flats: Iterable[FlatTree], layout: Layout) -> "Curves":
        routings, places, tables, sizes, count = [], [], [], [], 0
        for flat in flats:
            course, starts, stops = runs_of(flat.tallies)
            nodes = answering(flat, stops > starts)
            ends = np.unique(nodes[(flat.children == 0) | np.logical_or(*flat.stops())])
            table, bounds = Steps.of(course, starts[ends], stops[ends])
            routings.append(Routing.of(flat, layout))
            places.append(ends.searchsorted(nodes) + count)
            tables.append(table)
            sizes.append(sizes_of(bounds))
            count += len(ends)
        return cls(routings, places, Steps(np.hstack(tables), bounds_of(np.concatenate(sizes))))

    def heights(self, table: Table, times: Floats, threads: int) -> Floats2:
        """Each row's chance of surviving past each of some times."""
        return self._each(table, partial(self.steps.heights, times=times), threads)

    def medians(self, table: Table, threads: int) -> Floats:
        """The median of each row's curve."""
        return self._each(table, self.steps.medians, threads)

    def _each(self, table: Table, read: Callable[..., Array], threads: int) -> Array:
        def block(start: int) -> Array:
            part = table.take(np.arange(start, min(start + _BLOCK, len(table))))
            index = np.arange(len(part), dtype=np.int32)
            landings = (each.ends(part, index).landings() for each in self.routings)
            pairs = zip(landings, self.places, strict=True)
            parts = [(x.rows, places[x.nodes], x.shares) for x, places in pairs]
            rows, curves, shares = map(np.concatenate, zip(*parts, strict=True))
            order = rows.astype(np.uint16).argsort(kind="stable")
            bounds = bounds_of(np.bincount(rows, minlength=len(part)))
            return read(curves[order], shares[order] / len(self.routings), bounds)

        if any(each.router.calls_back for each in self.routings):
            threads = 1  # users' code stays in its thread
        return np.concatenate(in_threads(block, range(0, len(table) or 1, _BLOCK), threads))
