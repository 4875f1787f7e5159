"""What the statistics of a numeric target share."""

from typing import Any

from treelib_fp.arrays import Array, Floats
from treelib_fp.errors import DataError
from treelib_fp.protocols.statistic import Answers, Statistic, Totals
from treelib_fp.table.table import Rows


class Elementwise(Statistic):
    """A statistic whose methods are their own batch forms: a tally's fields may be arrays."""

    def risks(self, totals: Totals) -> Floats:
        risks: Floats = self.risk(self.tally(totals))
        return risks

    def answers(self, totals: Totals) -> Answers:
        tallies = self.tally(totals)
        return Answers(_each(self.value(tallies)), _each(tallies), [None] * len(totals.weight))


def _each(batch: Any) -> list[Any]:
    """From an array, or a tuple of them, to a Python value of that form for each node."""
    if not isinstance(batch, tuple):
        return list(batch.tolist())
    return list(map(getattr(batch, "_make", tuple), zip(*map(_each, batch), strict=True)))


def one_target(rows: Rows, statistic: Statistic) -> Array:
    """The target, for a statistic that takes only one."""
    if rows.target.ndim > 1:
        count = rows.target.shape[1]
        raise DataError(f"{statistic!r} takes one target, got {count}; moments() takes several")
    return rows.target
