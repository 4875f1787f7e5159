"""Every candidate split of one node, with the figures that a learner works out by hand."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, starmap
from typing import Any, NamedTuple, Unpack

import numpy as np

from treelib_fp.api.growing import preset_for, table_for, trained
from treelib_fp.api.learning import ClassCounts
from treelib_fp.arrays import Floats, Floats2, groups, in_windows
from treelib_fp.engine.candidates import Candidates
from treelib_fp.engine.fit import Running
from treelib_fp.engine.level import totals_of
from treelib_fp.engine.propose import propose
from treelib_fp.engine.score import scores_of
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import DataError, name_of
from treelib_fp.protocols.choosing import denoised
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.statistic import answers_from
from treelib_fp.pruning.checks import require_own_rows
from treelib_fp.pruning.edits import site_at
from treelib_fp.pruning.honesty import as_chosen, choosing
from treelib_fp.pruning.training import Site
from treelib_fp.table.read import Reading
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.nodes import Branch, Tree
from treelib_fp.tree.splits import Multiway, Split, Subset
from treelib_fp.tree.tables import Tabular
from treelib_fp.tree.values import MARGIN, Name, Path
from treelib_fp.tree.wording import FEW, condition_text, figure, literal, missing_text

MOST_LISTED = 2**25
"""The most levels that a ranking's splits may list in all. Each split lists all of its column's."""


class Ranked(NamedTuple):
    """A candidate. `missing` is the child that took the rows without the value.

    `weights`, `impurities` and, for classes, `counts` have an entry for each child. `measures` has
    the name and value of the figure by which the chooser compares features, unless it is the score.
    """

    feature: Name
    split: Split
    score: float
    impurity_after: float
    missing: int | None
    weights: tuple[float, ...]
    impurities: tuple[float, ...]
    class_weights: tuple[float, ...]  # those of each child in turn
    classes: tuple[Any, ...]
    measures: tuple[tuple[str, float], ...]
    chosen: bool = False

    @property
    def counts(self) -> tuple[ClassCounts, ...]:
        """Each child's weight of each class."""
        children = np.reshape(self.class_weights, (len(self.weights), len(self.classes))).tolist()
        return tuple(ClassCounts(zip(self.classes, x, strict=True)) for x in children if x)


class Ranking(Tabular[Ranked]):
    """Candidates, best first, as a table with a line for each child."""

    __slots__ = ()

    SHOWN = 15

    def as_dict(self, row: Ranked) -> dict[str, Any]:
        plain = row._asdict() | {"split": repr(row.split), "counts": [*map(list, row.counts)]}
        plain |= {"weights": list(row.weights), "impurities": list(row.impurities)}
        del plain["class_weights"], plain["classes"], plain["measures"]
        return plain | dict(row.measures)

    def _shown(self, most: int) -> tuple[list[list[str]], list[bool], list[str]]:
        lines = _Lines(chain.from_iterable(map(_lines, self[:most])))
        cells, figures, _ = lines._shown(len(lines))
        more = [f"… and {len(self) - most:,} more"] * (len(self) > most)
        return cells, figures, more if self else ["no split is allowed here"]


class _Lines(Tabular[dict[str, str]]):
    def cells(self, row: dict[str, str]) -> dict[str, str]:
        return row


def _lines(row: Ranked) -> Iterator[dict[str, str]]:
    """A line for each child, of which the first also has the candidate's own figures."""
    own = {"score": row.score, **dict(row.measures), "impurity_after": row.impurity_after}
    texts = [condition_text(each, brief=True) for each in row.split.conditions]
    if row.missing == len(texts):
        texts.append(missing_text(row.split))
    elif row.missing is not None and texts[row.missing] != missing_text(row.split):
        texts[row.missing] += " or missing"
    counts = row.counts
    for i, text in enumerate(texts):
        line = {name.replace("_", " "): "" if i else figure(x) for name, x in own.items()}
        size = {"counts": _counted(counts[i])} if counts else {"n": figure(row.weights[i])}
        mark = "<- chosen" * (row.chosen and not i)
        yield line | {"child": text} | size | {"impurity": figure(row.impurities[i]), "": mark}


def _counted(counts: ClassCounts) -> str:
    """All of a few classes, or the heaviest of many."""
    pairs = list(counts.to_dict().items())
    if len(pairs) > FEW:
        pairs = sorted((each for each in pairs if each[1]), key=lambda each: -each[1])
    texts = [f"{literal(label)}: {figure(weight)}" for label, weight in pairs[:FEW]]
    return ", ".join(texts + ["…"] * (len(pairs) > FEW))


def rank_splits(
    data: Any,
    target: Any,
    config: Config | None = None,
    *,
    path: Path = (),
    tree: Tree | None = None,
    **reading: Unpack[Reading],
) -> Ranking:
    """Every split that the config allows at the node at `path`, highest score first.

    The path is one of `tree` or, without that, of the tree that `grow` gives for these arguments.
    The split that greedy growth makes there, if it makes one, is marked as `chosen`.

    >>> import treelib_fp as tl
    >>> first = rank_splits(tl.datasets.play_tennis(), "play", tl.id3(), path=(2,))[0]
    >>> first.feature, round(first.score, 3), first.weights, first.chosen
    ('humidity', 0.971, (3.0, 2.0), True)
    """

    def job(training: TableTraining) -> Ranking:
        if tree is not None:
            grown, training = _own(require_tree(tree), training)
            return _ranking(training, site_at(grown, path, training))
        training = choosing(training)
        if isinstance(path, tuple | list) and not path:
            return _ranking(training, training.site)
        grown = training.fit()
        return _ranking(training, site_at(grown, path, training))

    table = table_for(data, target, config, reading)
    return trained(job, table, config or preset_for(table), Running())


def _own(tree: Tree, training: TableTraining) -> tuple[Tree, TableTraining]:
    """The tree and the training that chose its splits, if these are the rows that grew it."""
    features = training.schema.layout.by_name
    if odd := [each.name for each in tree.layout.features if features.get(each.name) != each]:
        raise DataError(
            f"the data does not have the feature {odd[0]!r} as the tree does. "
            "Pass the data and the keywords that grew it"
        )
    tree, training = as_chosen(tree, training)
    require_own_rows(tree, training)
    return tree, training


def _ranking(training: TableTraining, site: Site) -> Ranking:
    _, _, tasks = training.opened([site])
    batches = (each for task in tasks for each in propose(task(), only_best=False))
    found = dict(chain.from_iterable(starmap(_ranked, list(_allowed(batches)))))
    ranked = [found[order] for order in sorted(found)]
    scores = np.array([each.score for each in ranked])
    order = np.argsort(-scores)
    drops = -np.diff(scores[order], prepend=scores[order[:1]])
    tiers = (drops > MARGIN * abs(scores[order])).cumsum()
    ranked = [ranked[i] for i in order[np.lexsort((order, tiers))].tolist()]
    limit, depth = training.config.max_depth, len(site.path) + 1
    shallow = training.changed(max_depth=depth if limit is None else min(limit, depth))
    (stump,) = shallow.grow([site])
    if isinstance(stump, Branch):
        for at in [i for i, each in enumerate(ranked) if each.split == stump.split][:1]:
            ranked[at] = ranked[at]._replace(chosen=True)
    return Ranking(ranked)


def _allowed(batches: Iterable[Candidates]) -> Iterator[tuple[Candidates, Floats]]:
    """Those that are allowed, with their scores, in batches whose splits fit in memory."""
    listed: Counter[Name] = Counter()
    for batch in batches:
        kept = np.flatnonzero((scores := scores_of(batch)) > -np.inf)
        columns, runs = batch.columns, batch.located(kept)[0]
        levels = columns.sizes[runs] * (batch.kind in (Subset, Multiway))
        for at, own in groups(columns.features[runs]):
            listed[columns.schema.layout.features[at].name] += levels[own].sum().item()
        if listed.total() > MOST_LISTED:
            name = max(listed, key=listed.__getitem__)
            raise DataError(
                f"the splits here would list over {MOST_LISTED:,} levels in all, which is the "
                f"limit. Most are of {name!r}: group its levels, or pass ignore=[{name!r}]"
            )
        for some in in_windows(levels, MOST_LISTED >> 6):
            yield batch.take(kept[some]), scores[kept[some]]


def _ranked(batch: Candidates, scores: Floats) -> Iterator[tuple[tuple[int, ...], Ranked]]:
    """Each candidate, with its place in the order that settles ties."""
    level = batch.columns.level
    fit, before = level.fit, level.impurities.item(0)
    runs, offsets = batch.located(np.arange(batch.size))
    numbers, weights = batch.firsts[runs] + offsets, batch.sums[0]
    splits, places = batch.make(batch.columns, runs, numbers), batch.columns.places
    impurities = fit.impurity(batch.children(), check=False).reshape(weights.shape)
    impurities = np.where(abs(impurities) <= MARGIN * abs(before), 0.0, impurities)
    after = ((weights * impurities).sum(axis=0) / weights.sum(axis=0)).tolist()
    measures: list[Any] = [()] * batch.size
    if (measure := getattr(fit.config.choose, "ranks_by", None)) is not None:
        measures = [
            ((name_of(measure), x),) for x in fit.job.lift(measure, "score")(batch).tolist()
        ]
    about = batch.columns.features[runs].tolist(), numbers.tolist(), scores.tolist()
    children = (map(tuple, each.T.tolist()) for each in (weights, impurities, _counts(batch)))
    for i, (feature, number, score, *below) in enumerate(zip(*about, *children, strict=True)):
        field = fit.job.fields[feature]
        split = splits.split(i, fit.job.features)
        place = None if places is None or places[runs[i]] < 0 else places.item(runs[i])
        score = denoised(score, batch.sums[:, :, i], before) + 0.0
        below += fit.schema.classes, measures[i]
        ranked = Ranked(field.feature.name, split, score, after[i], place, *below)
        yield (feature, batch.rank, number, place or 0), ranked


def _counts(batch: Candidates) -> Floats2:
    """For each candidate, along the last axis, the weight of each class in each child in turn."""
    fit, (width, ways, size) = batch.columns.level.fit, batch.sums.shape
    if not fit.schema.classes:
        return np.empty((0, size))
    totals = totals_of(batch.sums.reshape(width, -1), None)
    stored: Floats2 = answers_from(fit.config.statistic, totals).tallies
    return stored.reshape(ways, size, -1).swapaxes(1, 2).reshape(-1, size)
