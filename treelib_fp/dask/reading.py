"""From a Dask DataFrame and the keywords of `grow` to partitions that a worker can read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from typing import Any, NamedTuple

from attrs import evolve, frozen
from dask.bag import Bag
from dask.dataframe import DataFrame, Series

from treelib_fp.arrays import Strided, constant
from treelib_fp.dask.passes import bag_of
from treelib_fp.errors import DataError
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.table.columns import Column, Declared
from treelib_fp.table.frames import matched
from treelib_fp.table.given import (
    Given,
    Labels,
    given,
    is_name,
    is_telling,
    lists_columns,
    weights_of,
)
from treelib_fp.table.labels import amounts_of, counted, known_classes, observations, only_target
from treelib_fp.table.read import conformed
from treelib_fp.table.roles import Reading, Roles, roles_of
from treelib_fp.table.scalars import Blanks
from treelib_fp.table.sources import Source, source_of
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name


class Partition(NamedTuple):
    """The rows of a partition that count, their weights, and the observations in each."""

    number: int
    source: Source
    targets: Sequence[Given]
    weights: Strided
    counts: Strided

    def column(self, name: Name) -> Column:
        """One clean column."""
        return self.source.column(self.source.places[name])

    def table(self, layout: Layout, names: Collection[Name]) -> Table:
        """Some columns, as a layout reads them."""
        cells = conformed(self.source, layout, names)
        return Table(cells.matrix, cells.fields, layout, self.weights, counts=self.counts)

    def labelled(self, layout: Layout, names: Collection[Name], classes: tuple[Any, ...]) -> Table:
        """The same with the target, which is amounts if there are no `classes`."""
        if classes:
            _, target = known_classes(self.targets[0], classes, extend=False)
        else:
            target = amounts_of(self.targets)
        return evolve(self.table(layout, names), target=target, classes=classes)


class Partitions(NamedTuple):
    """A frame, which of its columns are the targets and the weights, and how to read them all."""

    frame: DataFrame
    targets: Sequence[Name]
    weights: Name | None
    counts: bool
    blanks: Blanks
    declared: Mapping[Name, Declared]

    def map(self, function: Callable[..., Any], *others: Any, **fixed: Any) -> Bag:
        """A function of each `Partition`. Errors count rows within one, and so name it too."""
        _, targets, weighing, counts, blanks, declared = self

        @wraps(function)
        def on_rows(frame: Any, number: int, *others: Any) -> Any:
            try:
                source = evolve(source_of(frame), blanks=blanks, declared=declared)
                own = [given(source, name, "target") for name in targets]
                source, labels, weights = counted(source, Labels(own, weights_of(source, weighing)))
                observed = weights if counts else constant(1.0, len(weights))
                part = Partition(number, source, labels.targets, weights, observed)
                return function(part, *others, **fixed) if len(weights) else None
            except DataError as error:
                raise located(error, number) from None

        return bag_of(on_rows, self.frame, *others)


def located(error: DataError, partition: int) -> DataError:
    """An error, which now names its partition."""
    error.args = (f"partition {partition}: {error}",)
    return error


@frozen(eq=False)
class Input:
    """A frame that has its target and weights as columns, of which some were `added`.

    `apart` has the keywords whose values may have been made from a feature.
    """

    frame: DataFrame
    roles: Roles
    added: Sequence[Name]
    apart: Sequence[str]

    @classmethod
    def of(cls, frame: DataFrame, target: Any, statistic: Statistic, reading: Reading) -> "Input":
        """Check the keywords against the frame's names, without reading a row."""
        own = set(frame.columns)
        keywords: dict[str, Any] = {**reading, "target": target}
        origins: list[Name] = []
        for keyword in ("target", "weights", "groups"):
            origins += filter(is_telling, _names(keywords.get(keyword)))
            frame, keywords[keyword] = _with_columns(frame, keywords.get(keyword), keyword)
        target, source = keywords.pop("target"), source_of(frame._meta)
        roles = roles_of(source, target, statistic.classifies, statistic.columns, **keywords)
        observations(constant(1.0, 0), roles.counts)  # which checks the keyword
        if statistic.classifies:
            only_target(roles.labels.targets)
        if reading.get("features") is None:
            roles = roles._replace(features=[x for x in roles.features if x not in origins])
        added = [name for name in frame.columns if name not in own]
        labels = {"target": roles.labels.targets[0], "weights": roles.labels.weights}
        apart = [keyword for keyword, each in labels.items() if each and each.name in added]
        return cls(frame, roles, added, apart if reading.get("features") is None else [])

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
        roles, source = self.roles, self.roles.source
        targets, weights = [x.name for x in roles.labels.targets], roles.labels.weights
        names = {*roles.features, *roles.declared, *targets, *([weights.name] if weights else [])}
        frame = narrowed(self.frame, self.frame.columns[sorted(source.places[x] for x in names)])
        rules = bool(roles.counts), source.blanks, source.declared
        return Partitions(frame, targets, weights.name if weights else None, *rules)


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
                raise _misaligned(keyword, "partitions", series.npartitions, frame.npartitions)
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
        raise _misaligned(name, "rows in a partition", len(series), len(frame))
    try:
        series = matched(series, frame.index, name) if len(frame) else series
    except DataError:
        raise DataError(f"{name} has another index than data. Make it a column of data") from None
    return frame.assign(**{name: series.set_axis(frame.index)})


def _misaligned(keyword: str, what: str, theirs: int, ours: int) -> DataError:
    return DataError(
        f"{keyword} has {theirs:,} {what}, but data has {ours:,}. Make it a column of data"
    )
