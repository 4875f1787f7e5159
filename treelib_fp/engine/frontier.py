"""All that growth knows of the data, wherever the rows are."""

from collections.abc import Callable, Sequence
from typing import Protocol

from treelib_fp.arrays import Array, Floats, Floats2, Ints
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.fit import Fit
from treelib_fp.engine.level import Divisions, Level
from treelib_fp.table.table import Rows


class Frontier(Protocol):
    """A batch of new nodes, which have been tallied."""

    @property
    def sums(self) -> Floats2:
        """Each node's sums, as (width, nodes)."""

    @property
    def origins(self) -> Array | None:
        """What each node's targets are measured from, if the statistic is centred."""

    @property
    def observations(self) -> Floats:
        """How many each node has, or NaN."""

    @property
    def fell(self) -> Ints | None:
        """For each of their parents, how many rows took the shares of its fallback, if known."""

    @property
    def rows_at(self) -> Callable[[int], Rows] | None:
        """A node's rows, if they are at hand."""

    def open(self, nodes: Ints) -> "Opened":
        """Get ready to split some of the nodes."""


class Opened(Protocol):
    """The nodes of a frontier that are being split."""

    @property
    def nodes(self) -> Ints:
        """Which they are."""

    def tasks(self, level: Level) -> Sequence[Callable[[], Columns]]:
        """Loaders that between them give every column of those nodes."""

    def partition(self, divisions: Divisions) -> list[tuple[Divisions, Callable[[], Frontier]]]:
        """The divisions in groups that are best grown apart, each with the maker of its children."""

    def relabelled(self, fit: Fit, divisions: Divisions) -> tuple[Floats2, "Opened"]:
        """The divided nodes with each row's child as its class: their sums, and their columns."""
