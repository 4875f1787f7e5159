"""The steps of growing a tree, one call each, for learners."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from treelib_fp.api.growing import preset_for, table_for, trained
from treelib_fp.engine.candidates import Candidates
from treelib_fp.engine.fit import Running
from treelib_fp.engine.level import split_of, totals_of
from treelib_fp.engine.propose import propose
from treelib_fp.engine.score import scores_of
from treelib_fp.engine.tally import tally as tallied
from treelib_fp.engine.training import TableTraining
from treelib_fp.parts.statistics import class_counts, moments
from treelib_fp.protocols.binding import schema_of
from treelib_fp.protocols.choosing import denoised
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound
from treelib_fp.table.read import Reading, read_training
from treelib_fp.tree.splits import Split
from treelib_fp.tree.stacks import unstacked
from treelib_fp.tree.tables import Tabular
from treelib_fp.tree.values import MARGIN, Name, Tally


class ClassCounts(Tally):
    """A `Tally` that knows its `classes`. Two of them add, subtract and compare class by class.

    >>> some = ClassCounts({"no": 3, "yes": 2}) + ClassCounts({"yes": 4})
    >>> some, some["yes"], some / some.sum()
    (ClassCounts({'no': 3, 'yes': 6}), 6.0, array([0.33333333, 0.66666667]))
    """

    classes: tuple[Any, ...]

    def __new__(cls, counts: Mapping[Any, float] | Iterable[tuple[Any, float]]) -> Self:
        by_class = dict(counts)
        self = super().__new__(cls, map(float, by_class.values()))
        vars(self)["classes"] = tuple(by_class)
        return self

    def to_dict(self) -> dict[Any, float]:
        """Each class with its weight."""
        return dict(zip(self.classes, self, strict=True))

    def _with(self, other: "ClassCounts", sign: int) -> "ClassCounts":
        ours, theirs = self.to_dict(), other.to_dict()
        return ClassCounts({x: ours.get(x, 0) + sign * theirs.get(x, 0) for x in ours | theirs})

    def __add__(self, other: Any) -> Any:
        return self._with(other, 1) if isinstance(other, ClassCounts) else self.array + other

    def __sub__(self, other: Any) -> Any:
        return self._with(other, -1) if isinstance(other, ClassCounts) else self.array - other

    def __eq__(self, other: object) -> Any:
        if isinstance(other, ClassCounts) and self.classes != other.classes:
            return False
        return super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return not self == other if isinstance(other, ClassCounts) else super().__ne__(other)

    __hash__ = Tally.__hash__

    def __getitem__(self, key: Any) -> Any:
        return self.to_dict()[key] if isinstance(key, str) else super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassCounts, (self.to_dict(),)

    def __repr__(self) -> str:
        shown = {label: int(x) if x.is_integer() else x for label, x in self.to_dict().items()}
        return f"ClassCounts({shown!r})"


def tally(data: Any, target: Any, **reading: Unpack[Reading]) -> Any:
    """The weight of each class, in sorted order; or the `Moments` of a numeric target.

    >>> import treelib_fp as tl
    >>> tally(tl.datasets.play_tennis(), "play")
    array([5., 9.])
    """
    reading["features"] = ()
    table = read_training(data, target, classifies=None, strict=False, **reading)
    statistic = bound(class_counts() if table.classes else moments(), schema_of(table))
    sums, origins, _, _ = tallied(
        statistic, table.rows.target, table.rows, np.array([0, len(table)])
    )
    totals = totals_of(sums, origins)
    if table.classes:
        return statistic.tally(totals.at(0))
    return unstacked(statistic.answers(totals).stacks().tallies)[0]


class Ranked(NamedTuple):
    """A candidate for the root. `missing` is the child that took the rows without the value."""

    feature: Name
    split: Split
    score: float
    impurity_after: float
    missing: int | None


class Ranking(Tabular[Ranked]):
    """Candidates, best first, as a table."""

    __slots__ = ()

    SHOWN = 30

    def as_dict(self, row: Ranked) -> dict[str, Any]:
        return row._asdict() | {"split": repr(row.split)}

    def cells(self, row: Ranked) -> dict[str, str]:
        place = "" if row.missing is None else f", missing to child {row.missing}"
        figures = {"score": f"{row.score:.4g}", "impurity after": f"{row.impurity_after:.4g}"}
        return figures | {"split": f"{row.split!r}{place}"}


def rank_splits(
    data: Any, target: Any, config: Config | None = None, **reading: Unpack[Reading]
) -> Ranking:
    """Every candidate for the root that the configuration allows, best first.

    >>> import treelib_fp as tl
    >>> first = rank_splits(tl.datasets.play_tennis(), "play", tl.id3())[0]
    >>> first.feature, round(first.score, 3), round(first.impurity_after, 3)
    ('outlook', 0.247, 0.694)
    """
    table = table_for(data, target, config, reading)
    return trained(_ranking, table, config or preset_for(table), Running())


def _ranking(training: TableTraining) -> Ranking:
    _, _, tasks = training.opened([training.site])
    batches = (each for task in tasks for each in propose(task()))
    found = dict(chain.from_iterable(map(_ranked, batches)))
    ranked = [found[order] for order in sorted(found)]
    scores = np.array([each.score for each in ranked])
    order = np.argsort(-scores)
    drops = -np.diff(scores[order], prepend=scores[order[:1]])
    tiers = (drops > MARGIN * abs(scores[order])).cumsum()
    return Ranking(ranked[i] for i in order[np.lexsort((order, tiers))].tolist())


def _ranked(batch: Candidates) -> Iterator[tuple[tuple[int, ...], Ranked]]:
    """The candidates that are allowed, each with its place in the order that settles ties."""
    scores = scores_of(batch)
    if not len(kept := np.flatnonzero(scores > -np.inf)):
        return
    batch, level = batch.take(kept), batch.columns.level
    runs, offsets = batch.located(np.arange(len(kept)))
    numbers, weights = batch.firsts[runs] + offsets, batch.sums[0]
    cuts, others = batch.make(batch.columns, runs, numbers)
    impurities = level.fit.impurity(batch.children(), check=False).reshape(weights.shape)
    after = ((weights * impurities).sum(axis=0) / weights.sum(axis=0)).tolist()
    about = batch.columns.features[runs].tolist(), numbers.tolist(), scores[kept].tolist()
    for i, (feature, number, score) in enumerate(zip(*about, strict=True)):
        field = level.fit.job.fields[feature]
        split = split_of(field, cuts.item(i), None if others is None else others[i])
        score = denoised(score, batch.sums[:, :, i], level.impurities.item(0))
        order = feature, batch.rank, number, batch.place or 0
        yield order, Ranked(field.feature.name, split, score, after[i], batch.place)
