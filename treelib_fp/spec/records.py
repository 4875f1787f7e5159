"""Records, and the numbers that a statistic gives them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Array, read_only
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.protocols.statistic import OneHot, RowStatistic
from treelib_fp.pruning.training import Training
from treelib_fp.table.table import Rows
from treelib_fp.tree.values import Name, Path


class Record(NamedTuple):
    """A row's values (`None` is missing), its target, its weight and its number in the table.

    The target is a class's position among the classes, or numbers.
    """

    values: Mapping[Name, Any]
    target: Any
    weight: float
    row: int


Records: TypeAlias = Sequence[Record]


def records_of(rows: Rows) -> Records:
    """Rows of a table, one by one."""
    table, index = rows.table, rows.index.tolist()
    fields = table.fields.items()
    values = [{name: field.value(table.cells(name)[i]) for name, field in fields} for i in index]
    return tuple(map(Record, values, rows.target, rows.weights.tolist(), index))


@frozen(eq=False)
class Place:
    """Where records are: in which fit, and at which node.

    `whole` is the weight at the tree's root, `state` is what `Config.inherit` handed down, and
    `is_shared` says that a branch above has shared a record out among its children.
    """

    training: Training
    whole: float
    path: Path = ()
    state: Any = None
    is_shared: bool = False
    origin: Any = None

    def holding(self, records: Records) -> "Place":
        """The place with its `origin`: the target nearest the mean, if the statistic wants one."""
        if not self.training.config.statistic.centred:
            return self
        targets = np.array([record.target for record in records])
        mean = np.average(targets, axis=0, weights=[record.weight for record in records])
        nearest = abs(targets - mean).argmin(axis=0)
        return evolve(self, origin=np.take_along_axis(targets, nearest[None], axis=0)[0])

    def rows(self, records: Records) -> Rows:
        """Records as parts see them."""
        index = read_only(np.array([record.row for record in records], np.int32))
        weights = read_only(np.array([record.weight for record in records], float))
        return Rows(self.training.site.rows.table, index, weights)

    @property
    def adds_up(self) -> bool:
        """Whether a tally is a sum over the records, as a count is and a median is not."""
        return not isinstance(self.training.config.statistic, RowStatistic)

    def numbers(self, records: Records) -> Array:
        """Each of the statistic's numbers for each record; or its summary, if they don't add up."""
        statistic, rows = self.training.config.statistic, self.rows(records)
        target = rows.target if self.origin is None else read_only(rows.target - self.origin)

        def floats(rows: Rows) -> Array:
            if isinstance(statistic, RowStatistic):
                return np.array(statistic.summary(rows), float)
            if isinstance(numbers := statistic.numbers(target, rows), OneHot):
                return np.identity(numbers.width)[numbers.slots].T
            return np.array(numbers, float).reshape(len(numbers), rows.size)

        if not np.isfinite(found := checked("statistic", statistic, floats, rows)).all():
            raise fault("statistic", statistic, "gave NaN or infinity", rows.target, rows)
        return found
