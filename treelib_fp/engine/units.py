"""The candidates of any splits, from the child that each of a column's values or rows goes to."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Floats2, Index, Ints, bounds_of, groups, in_windows, ranges
from treelib_fp.engine.candidates import Candidates, Maker
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.tally import Summaries, Tallier
from treelib_fp.protocols.entries import END, MIDDLE
from treelib_fp.protocols.missing import places_of

MOST_SENT = 2**22
"""How many units, times the width of a tally, are sent to children in one go."""

FEW_COPIES = 2**10
"""Up to this many further copies of a column's rows cost less than a call of `unions`."""


class Units(NamedTuple):
    """What splits send whole: values or rows. Each is a range of a tallier's keys.

    Column `c` has the units `bounds[c]:bounds[c + 1]`.
    """

    tallier: Tallier
    keys: Index
    begins: Ints
    ends: Ints
    bounds: Ints

    @classmethod
    def of(cls, columns: Columns) -> "Units":
        """Each column's values, and then its rows without one, if it has any."""
        lacking = columns.spans[columns.lacking, MIDDLE : END + 1].T
        begins, ends = by_unit(columns, slice(None), columns.ranges(), lacking)
        sizes = columns.sizes + columns.lacking
        return cls(columns.numbers, columns.keys, begins, ends, bounds_of(sizes))

    def sizes(self, owners: Ints) -> Ints:
        """How many each of some columns has."""
        return self.bounds[owners + 1] - self.bounds[owners]

    def members(self, owners: Ints) -> Ints:
        """Those of some columns, end to end."""
        return ranges(self.bounds[owners], self.sizes(owners))


def by_unit(columns: Columns, which: Ints | slice, by_value: Array, lacking: Any) -> Array:
    """From an item for each value of some columns, along the last axis, to one for each unit."""
    after = columns.sizes[which].cumsum()[columns.lacking[which]]
    return np.insert(by_value, after, lacking, axis=-1)


class Offered(NamedTuple):
    """Some splits: each one's column, in ascending order, number and `Candidate.levels`."""

    owners: Ints
    numbers: Ints
    levels: Ints
    kind: type | None = None

    def take(self, which: Array) -> "Offered":
        """Some of them."""
        return Offered(self.owners[which], self.numbers[which], self.levels[which], self.kind)

    def in_batches(
        self, columns: Columns, units: Units, ways: Ints
    ) -> Iterator[tuple[int, "Offered"]]:
        """Runs that are sent in one go, each with the number of conditions that its splits have."""
        loads = units.sizes(self.owners) * len(columns.known)
        for count, alike in groups(ways):
            for some in in_windows(loads[alike], MOST_SENT):
                yield count, self.take(alike[some])


def tallied(
    columns: Columns, units: Units, offered: Offered, ways: int, child: Array, make: Maker
) -> Iterator[Candidates]:
    """`child` has that of each unit under each split in turn, or less than 0 if there is none."""
    sizes = units.sizes(offered.owners)
    reached = np.zeros((len(sizes), ways + 1), bool)
    reached[np.arange(len(sizes)).repeat(sizes), np.maximum(child, -1)] = True
    for lacks in False, True:
        is_kept = reached[:, :ways].all(axis=1) & (reached[:, ways] == lacks)
        if not is_kept.any():
            continue
        owners, numbers, levels, kind = offered.take(is_kept)
        own, whole = child[is_kept.repeat(sizes)], columns.take(owners)
        whole.missing = whole.places = None
        if lacks:
            whole.known, missing = _sums(units, owners, own < 0, 2).swapaxes(0, 1)
        for place in places_of(columns.level.fit.config.missing, ways) if lacks else [None]:
            if (count := ways + (place == ways)) < 2:
                continue
            placed, sent = whole.take(slice(None)), own
            if place is not None:
                placed.places, sent = 0 * owners + place, np.where(own < 0, place, own)
            elif lacks:
                placed.missing = missing
            runs = placed, make, numbers, np.arange(len(owners) + 1)
            yield Candidates(*runs, _sums(units, owners, sent, count), ways, kind, levels=levels)


def _sums(units: Units, owners: Ints, child: Array, children: int) -> Array:
    """(width, children, splits) sums."""
    tallier, keys, begins, ends, bounds = units
    if isinstance(tallier, Summaries):
        parts = list(_summaries(tallier, units, owners, child, children))
        whole = np.empty((len(parts[0][1]), children, len(owners)))
        for some, part in parts:
            whole[..., some] = part.reshape(len(part), children, -1)
        return whole
    first, last = bounds[owners[0]], bounds[owners[-1] + 1]
    members, labels = _labelled(units, owners, child)
    totals = tallier.totals(keys, begins[first:last], ends[first:last])
    sums = [np.bincount(labels, x[members - first], children * len(owners)) for x in totals]
    return np.reshape(sums, (-1, children, len(owners)))


def _summaries(
    tallier: Summaries, units: Units, owners: Ints, child: Array, children: int
) -> Iterator[tuple[Array, Floats2]]:
    """Some of the splits with their children's summaries: of small columns at once, from copies
    of their rows, and of each other column as unions of its units.
    """
    _, keys, begins, ends, bounds = units
    rows, sizes = np.add.reduceat(ends - begins, bounds[:-1]), units.sizes(owners)
    is_small = ((np.bincount(owners, minlength=len(rows)) - 2) * rows <= FEW_COPIES)[owners]
    starts = bounds_of(sizes)
    for owner, some in groups(np.where(is_small, -1, owners)):
        if owner < 0:
            members, labels = _labelled(units, owners[some], child[is_small.repeat(sizes)])
            members = members[order := labels.argsort(kind="stable")]
            firsts = labels[order].searchsorted(np.arange(children * len(some) + 1))
            edges = bounds_of(lengths := ends[members] - begins[members])[firsts]
            copies = keys[ranges(begins[members], lengths)]
            yield some, tallier.totals(copies, edges[:-1], edges[1:])
        else:
            own = slice(bounds[owner], bounds[owner + 1])
            sent = child[starts[some[0]] : starts[some[-1] + 1]]
            held = (sent == np.arange(children)[:, None]).reshape(children * len(some), -1)
            yield some, tallier.unions(keys, begins[own], ends[own], held)


def _labelled(units: Units, owners: Ints, child: Array) -> tuple[Ints, Ints]:
    """The units that have a child, with its number among all the first children, and so on."""
    splits = np.arange(len(owners)).repeat(units.sizes(owners))
    return units.members(owners)[child >= 0], (child * np.int64(len(owners)) + splits)[child >= 0]
