"""From a Dask DataFrame and the keywords of `grow` to partitions that a worker can read."""

from collections.abc import Callable, Collection, Sequence
from functools import wraps
from typing import Any, NamedTuple

from attrs import evolve, frozen
from dask.bag import Bag
from dask.dataframe import DataFrame, Series

from treelib_fp.arrays import Array, Strided
from treelib_fp.dask.passes import bag_of
from treelib_fp.errors import DataError
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.table.columns import Column
from treelib_fp.table.matrices import conformed
from treelib_fp.table.read import Reading, Roles, roles_of
from treelib_fp.table.roles import Finder, listed
from treelib_fp.table.scalars import Blanks
from treelib_fp.table.sources import is_sequence, source_of
from treelib_fp.table.table import Field, Table
from treelib_fp.table.targets import Given, counted_rows, only_target
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name


class Partition(NamedTuple):
    """The `rows` of a partition that count, or `None` for all, and their weights."""

    number: int
    finder: Finder
    targets: Sequence[Given]
    rows: Array | None
    weights: Strided
    blanks: Blanks

    def column(self, name: Name) -> Column:
        """One column of those rows."""
        return self.finder.source.column(self.finder.places[name]).take(self.rows)

    def table(self, layout: Layout, names: Collection[Name]) -> Table:
        """Some columns of those rows, as a layout reads them."""
        matrix, fields, _ = conformed(self.finder.source, self.rows, layout, names)
        return Table(matrix, fields, layout, self.weights)


class Partitions(NamedTuple):
    """A frame, and which of its columns are the targets and the weights."""

    frame: DataFrame
    targets: Sequence[Name]
    weights: Name | None
    blanks: Blanks

    def map(self, function: Callable[..., Any], *others: Any, **fixed: Any) -> Bag:
        """A function of each `Partition`. Errors count rows within one, and so name it too."""
        _, target_names, weights_name, blanks = self

        @wraps(function)
        def on_rows(frame: Any, number: int, *others: Any) -> Any:
            try:
                finder = Finder(source_of(frame))
                targets = [finder.given(name, "target") for name in target_names]
                weights = None if weights_name is None else finder.given(weights_name, "weights")
                rows = counted_rows(finder.source, targets, weights, blanks)
                part = Partition(number, finder, targets, *rows, blanks)
                return function(part, *others, **fixed) if len(part.weights) else None
            except DataError as error:
                raise located(error, number) from None

        return bag_of(on_rows, self.frame, *others)


def located(error: DataError, partition: int) -> DataError:
    """An error, which now names its partition."""
    error.args = (f"partition {partition}: {error}",)
    return error


@frozen(eq=False)
class Input:
    """A frame that has its target and weights as columns, of which `added` were given apart."""

    frame: DataFrame
    roles: Roles
    added: Sequence[Name]

    @classmethod
    def of(cls, frame: DataFrame, target: Any, statistic: Statistic, reading: Reading) -> "Input":
        """Check the keywords against the frame's names, without reading a row."""
        own, ignored = set(frame.columns), list(listed(reading.get("ignore")))
        if isinstance(target, Series | DataFrame):
            ignored += [name for name in _names(target) if name in own]
        frame, target = _with_columns(frame, target, "target")
        frame, weights = _with_columns(frame, reading.get("weights"), "weights")
        reading = {**reading, "weights": weights, "ignore": ignored}
        source = source_of(frame._meta)
        roles = roles_of(source, target, statistic.classifies, statistic.columns, **reading)
        if statistic.classifies:
            only_target(roles.targets)
        return cls(frame, roles, [name for name in frame.columns if name not in own])

    def layout(self, fields: dict[Name, Field]) -> Layout:
        """The tree's layout, which knows nothing of the added columns."""
        layout = self.roles.layout(fields)
        columns, target = (
            tuple(name for name in names if name not in self.added)
            for names in (layout.columns, layout.target)
        )
        return evolve(layout, columns=columns, target=target)

    @property
    def partitions(self) -> Partitions:
        """The partitions, with only the columns that are read."""
        roles = self.roles
        names = [each.name for each in roles.targets], roles.weights and roles.weights.name
        given = [each.name for each in (*roles.targets, roles.weights) if each]
        places = sorted({*roles.places, *map(roles.source.names.index, given)})
        frame = narrowed(self.frame, self.frame.columns[places])
        return Partitions(frame, *names, Blanks.of(roles.na))


def narrowed(frame: DataFrame, columns: Collection[Name]) -> DataFrame:
    """A frame that reads only some columns. Asking for all of them would cost a copy."""
    return frame if len(columns) == len(frame.columns) else frame[list(columns)]


def _names(given: Series | DataFrame) -> list[Name]:
    return [given.name] if isinstance(given, Series) else list(given.columns)


def _with_columns(frame: DataFrame, given: Any, keyword: str) -> tuple[DataFrame, Any]:
    """A frame that holds a target or weights, and their names in it."""
    if not isinstance(given, Series | DataFrame):
        _require_names(frame, given, keyword)
        return frame, given
    names = []
    for own in _names(given):
        series = given if isinstance(given, Series) else given[own]
        name = own
        if own not in frame.columns or frame[own]._name != series._name:
            if series.npartitions != frame.npartitions:
                raise _misaligned(keyword, "partitions", series.npartitions, frame.npartitions)
            name = keyword
            while name in frame.columns:
                name += "_"
            meta = _beside(frame._meta, series._meta, name)
            frame = frame.map_partitions(_beside, series, name, meta=meta, align_dataframes=False)
        names.append(name)
    return frame, names[0] if len(names) == 1 else names


def _beside(frame: Any, series: Any, name: str) -> Any:
    """By position, as in memory: the index of a frame that was read from files often repeats."""
    if len(series) != len(frame):
        raise _misaligned(name, "rows in a partition", len(series), len(frame))
    return frame.assign(**{name: series.set_axis(frame.index)})


def _misaligned(keyword: str, what: str, theirs: int, ours: int) -> DataError:
    return DataError(
        f"{keyword} has {theirs:,} {what}, but data has {ours:,}. Make it a column of data"
    )


def _require_names(frame: DataFrame, given: Any, keyword: str) -> None:
    finder = Finder(source_of(frame._meta))
    if not is_sequence(given) or finder.find(given) is not None:
        return
    several = keyword == "target" and isinstance(given, list | tuple)
    if not (several and 0 < len(given) < len(frame.columns)):
        raise DataError(
            f"with a Dask DataFrame, {keyword} must be a column's name or a Dask Series with the "
            f"same partitions, got {type(given).__name__}"
        )
    finder.places_of(given, keyword)
