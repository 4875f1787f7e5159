"""From a Dask DataFrame and the keywords of `grow` to partitions that a worker can read."""

from collections.abc import Callable, Collection, Sequence
from functools import wraps
from typing import Any, NamedTuple, Self

from attrs import evolve
from dask.bag import Bag
from dask.dataframe import DataFrame, Series

from treelib_fp.arrays import Strided, constant
from treelib_fp.dask.passes import bag_of
from treelib_fp.errors import DataError
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.table.frames import matched
from treelib_fp.table.labels import counted, observations, only_target
from treelib_fp.table.roles import (
    Given,
    Reading,
    Roles,
    given,
    is_name,
    is_telling,
    lists_columns,
    roles_of,
)
from treelib_fp.table.sources import Source, source_of
from treelib_fp.table.table import Field
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name

_JOIN = "Make it a column of data"


class Partition(NamedTuple):
    """The rows of a partition that count, their weights, and the observations in each."""

    number: int
    source: Source
    targets: Sequence[Given]
    weights: Strided
    counts: Strided


class Partitions(NamedTuple):
    """A frame of the columns that are read, of which the target and weights may be `added`."""

    frame: DataFrame
    roles: Roles
    added: Sequence[Name]
    counts: bool | None

    @classmethod
    def of(cls, frame: DataFrame, target: Any, statistic: Statistic, reading: Reading) -> Self:
        """Check the keywords against the frame's names, without reading a row."""
        own, origins = set(frame.columns), set[Name]()
        told: Any = {**reading, "target": target}
        for keyword in ("target", "weights", "groups"):
            origins.update(filter(is_telling, _names(told.get(keyword))))
            frame, told[keyword] = _with_columns(frame, told.get(keyword), keyword)
        target, source = told.pop("target"), source_of(frame._meta)
        roles = roles_of(source, target, statistic.classifies, statistic.columns, told)
        targets, weights, _ = roles.labels
        observations(constant(1.0, 0), told.get("counts"))  # which checks the keyword
        if statistic.classifies:
            only_target(targets)
        added = [name for name in frame.columns if name not in own]
        if reading.get("features") is None:
            labels = {"target": targets[0], "weights": weights}
            apart = [keyword for keyword, each in labels.items() if each and each.name in added]
            features = [name for name in roles.features if name not in origins]
            roles = roles._replace(features=features, apart=apart)
        names = {*roles.features, *roles.declared, *(x.name for x in (*targets, weights) if x)}
        read = frame.columns[sorted(source.places[name] for name in names)]
        return cls(narrowed(frame, read), roles, added, told.get("counts"))

    def layout(self, fields: dict[Name, Field]) -> Layout:
        """The tree's layout, which knows nothing of the added columns."""
        layout = self.roles.layout(fields)
        columns = tuple(name for name in layout.columns if name not in self.added)
        return evolve(
            layout, columns=columns, target=tuple(x for x in layout.target if x in columns)
        )

    def map(self, function: Callable[..., Any], *others: Any, **fixed: Any) -> Bag:
        """A function of each `Partition`. Errors count rows within one, and so name it too."""
        told, (targets, weighing, _), counts = self.roles.source, self.roles.labels, self.counts
        blanks, declared = told.blanks, told.declared

        @wraps(function)
        def on_rows(frame: Any, number: int, *others: Any) -> Any:
            try:
                source = source_of(frame)._replace(blanks=blanks, declared=declared)
                own = [given(source, each.name, "target") for each in targets]
                labels = own, given(source, weighing and weighing.name, "weights"), None
                source, (rows, *_), weights = counted(source, labels, may_be_none=True)
                observed = weights if counts else constant(1.0, len(weights))
                part = Partition(number, source, rows, weights, observed)
                return function(part, *others, **fixed) if len(weights) else None
            except DataError as error:
                raise located(error, number) from None

        return bag_of(on_rows, self.frame, *others)


def located(error: DataError, partition: int) -> DataError:
    """An error, which now names its partition."""
    error.args = (f"partition {partition}: {error}",)
    return error


def narrowed(frame: DataFrame, columns: Collection[Name]) -> DataFrame:
    """A frame that reads only some columns. Asking for all would cost a copy, for none the rows."""
    if len(columns) == len(frame.columns):
        return frame
    return frame[list(columns) or list(frame.columns[:1])]


def _names(what: Any) -> list[Name]:
    if isinstance(what, Series):
        return [what.name]
    return list(what.columns) if isinstance(what, DataFrame) else []


def _with_columns(frame: DataFrame, what: Any, keyword: str) -> tuple[DataFrame, Any]:
    """A frame that holds a target, weights or groups, and their names in it."""
    if not isinstance(what, Series | DataFrame):
        source = source_of(frame._meta)
        several = keyword == "target" and isinstance(what, list | tuple)
        if is_name(source, what) or (several and lists_columns(source, what, None)):
            return frame, what
        raise DataError(
            f"with a Dask DataFrame, {keyword} must be a column's name or a Dask Series with the "
            f"same partitions, got {type(what).__name__}"
        )
    names = []
    for name in _names(what):
        series = what if isinstance(what, Series) else what[name]
        if name not in frame.columns or frame[name]._name != series._name:
            if series.npartitions != frame.npartitions:
                counts = f"{series.npartitions:,} partitions, but data has {frame.npartitions:,}"
                raise DataError(f"{keyword} has {counts}. {_JOIN}")
            name = keyword
            while name in frame.columns:
                name += "_"
            meta = _beside(frame._meta, series._meta, name)
            frame = frame.map_partitions(_beside, series, name, meta=meta, align_dataframes=False)
        names.append(name)
    return frame, names[0] if len(names) == 1 else names


def _beside(frame: Any, series: Any, name: str) -> Any:
    """Matched within a partition: the index of a frame that was read from files often repeats."""
    if len(series) != len(frame):
        counts = f"{len(series):,} rows in a partition, but data has {len(frame):,}"
        raise DataError(f"{name} has {counts}. {_JOIN}")
    try:
        series = matched(series, frame.index, name) if len(frame) else series
    except DataError:
        raise DataError(f"{name} has another index than data. {_JOIN}") from None
    return frame.assign(**{name: series.set_axis(frame.index)})
