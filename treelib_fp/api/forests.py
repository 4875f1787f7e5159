"""Growing a forest: a sample and a seed for each tree, and many trees at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from itertools import islice, pairwise, starmap
from numbers import Integral, Real
from threading import Lock
from typing import Any, NamedTuple, Unpack

import numpy as np
from attrs import Factory, define, evolve
from toolz import concat

from treelib_fp.api.growing import refuse_tiny_weights, reporter, table_for, trained
from treelib_fp.arrays import Floats, Floats2, Index, bounds_of, read_only
from treelib_fp.engine.fit import Fit, Running
from treelib_fp.engine.sort import THREADED_CELLS
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import DataError, brief, optional
from treelib_fp.inference.ensemble import answers_of, joinable
from treelib_fp.inference.evaluation import scores_of
from treelib_fp.kernels import expect, in_threads
from treelib_fp.options import number
from treelib_fp.parts.draws import random_features
from treelib_fp.presets import cart, cart_regression
from treelib_fp.protocols.choosing import Chooser
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.offers import OneCut, Pattern
from treelib_fp.protocols.parts import is_ours, options_of, parts_of, seeded
from treelib_fp.pruning.samples import Draw, urn_of
from treelib_fp.pruning.training import Site
from treelib_fp.table.labels import WHICH_CONFIG
from treelib_fp.table.read import Reading
from treelib_fp.table.table import Table
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.packing import Packed

BATCH_ROWS, BATCH_CELLS = 2**18, 2**24
"""Trees are grown together up to so many rows, and so many rows times features or numbers."""

FOR_CLASSES = cart(choose=random_features("sqrt"))
FOR_NUMBERS = cart_regression(choose=random_features(0.5))
_WHICH_CONFIG = (
    'Pass the config cart(choose=random_features("sqrt")) for classes, or '
    "cart_regression(choose=random_features(0.5)) for amounts."
)

_OURS = {
    **dict.fromkeys(["n_estimators", "ntree", "num_trees", "n_trees"], "trees=..."),
    **dict.fromkeys(["max_samples", "sampsize"], "sample=..."),
    "bootstrap": "sample=None for no bootstrap",
    "random_state": "seed=...",
    "oob_score": "forest.out_of_bag, which is always there",
    "mtry": "cart(choose=random_features(count))",
}
"""What to write for the keywords of other libraries' forests."""


def grow_forest(
    data: Any,
    target: Any,
    config: Config | None = None,
    *,
    trees: int = 100,
    sample: float | None = 1.0,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[int], object] | bool = False,
    **reading: Unpack[Reading],
) -> Forest:
    """Grow trees, each on its own sample and with its own seeds, whose answers are averaged.

    Without a `config` they are unpruned, and choose among `random_features` (Breiman 2001).
    `sample` is how many observations, or groups, each tree draws with replacement: a share of
    them, or a whole number. With `None` every tree gets all the rows. `progress` is called with
    the number of trees that are done, or shows a bar. The other keywords are those of `grow`.

    >>> import treelib_fp as tl
    >>> forest = grow_forest(tl.datasets.penguins(), "species", trees=20)
    >>> len(forest.trees), forest.out_of_bag.accuracy > 0.95
    (20, True)
    """
    for keyword in reading.keys() & _OURS.keys():
        raise TypeError(f"unexpected keyword {keyword!r}: write {_OURS[keyword]}")
    number(trees, "trees", 1, Integral)
    number(seed, "seed", 0, Integral)
    _check_sample(sample)
    running, seeds = Running.of(threads), [_seed(seed, x) for x in range(trees)]
    with reporter(progress, lambda: _bar(trees)) as report:
        table = _table(data, target, config, reading)
        table = evolve(table, matrix=read_only(np.asfortranarray(table.matrix)))  # read by column
        config = config or (FOR_CLASSES if table.classes else FOR_NUMBERS)
        expect(table.matrix.size * trees * 4)
        plan = ForestPlan(table, config, seeds, sample, report)
        return trained(plan.forest, table, config, running)


def _table(data: Any, target: Any, config: Config | None, reading: Reading) -> Table:
    """As `table_for`, whose advice on an unclear target would make a poor forest."""
    try:
        return table_for(data, target, config, reading)
    except DataError as error:
        if WHICH_CONFIG not in str(error):
            raise
        raise DataError(str(error).replace(WHICH_CONFIG, _WHICH_CONFIG)) from None


def _check_sample(sample: Any) -> None:
    is_share = isinstance(sample, Real) and not isinstance(sample, Integral) and 0 < sample <= 1  # type: ignore[operator]
    if not (sample is None or is_share or (isinstance(sample, Integral) and int(sample) > 1)):
        raise ValueError(
            "sample must be a share up to 1.0, which is the bootstrap, a whole number of draws "
            f"from 2 up, or None for all the rows; got {brief(sample)}"
        )


def _seed(seed: int, tree: int) -> int:
    digest = blake2b(f"{int(seed)} {tree}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


class Grown(NamedTuple):
    """Some trees, the rows with `unseen` observations of one after another, and their `answers`."""

    trees: list[Tree]
    rows: Index
    unseen: Floats
    answers: Floats2 | None

    @classmethod
    def of(cls, trees: list[Tree], table: Table, samples: Sequence[Draw]) -> "Grown":
        """Of trees that are `joinable`."""
        flats, answers = [tree.flat for tree in trees], None
        whole, bounds = FlatTree.joined(flats), bounds_of(np.array([*map(len, flats)]))
        unseen = np.array([sample.unseen for sample in samples])
        owners, rows = np.divmod(np.flatnonzero(unseen), len(table))
        rows = rows.astype(np.int32)
        with suppress(TypeError):  # their values cannot be averaged
            if len(rows):
                answers = answers_of(evolve(trees[0], root=whole), table, rows, bounds[owners])
        packs = Packed.each(whole, [*starmap(slice, pairwise(bounds.tolist()))])
        packed = [evolve(tree, root=pack) for tree, pack in zip(trees, packs, strict=True)]
        return cls(packed, rows, unseen[owners, rows].astype(float), answers)


@define(eq=False)
class Harvest:
    """The trees so far, and for each row the `sums` of the answers of those that left it out.

    Batches are added in their own order whenever they come, so that threads change no bit.
    """

    table: Table
    report: Callable[[int], object] | None
    trees: list[Tree] = Factory(list)
    sums: Floats2 | None = None  # first the number of answers, then each of their columns
    _waiting: dict[int, list[Grown]] = Factory(dict)
    _lock: Any = Factory(Lock)

    def add(self, first: int, batch: list[Grown]) -> None:
        """Take the trees from number `first` on."""
        with self._lock:
            self._waiting[first] = batch
            while len(self.trees) in self._waiting:
                for grown in self._waiting.pop(len(self.trees)):
                    self._count(*grown)
            if self.report:
                self.report(
                    len(self.trees) + sum(len(x.trees) for x in concat(self._waiting.values()))
                )

    def _count(
        self, trees: list[Tree], rows: Index, unseen: Floats, answers: Floats2 | None
    ) -> None:
        self.trees += trees
        if answers is not None:
            if self.sums is None:
                self.sums = np.zeros((1 + answers.shape[1], len(self.table)))
            for total, column in zip(self.sums, [unseen, *answers.T * unseen], strict=True):
                np.add.at(total, rows, column)

    def out_of_bag(self) -> Any:
        """The scores of the rows' mean answers."""
        if (sums := self.sums) is None:
            return None
        table, rows = self.table, sums[0].nonzero()[0]
        if len(rows) < len(table):
            table, sums = table.take(rows), sums[:, rows]
        means = (sums[1:] / sums[0]).T
        means = means.round(12) if table.classes else means  # lest rounding break the AUC's ties
        with suppress(TypeError):  # `evaluate` has no score for such a statistic
            return scores_of(self.trees[0].unpacked(), table, means)
        return None


class ForestPlan(NamedTuple):
    """A forest's table and configuration as they were given, and the seed of each tree."""

    table: Table
    config: Config
    seeds: Sequence[int]
    sample: float | None
    report: Callable[[int], object] | None

    def forest(self, training: TableTraining) -> Forest:
        training, draw = _sampling(training, self.sample)
        together = all(map(_draws_by_key, parts_of(self.config)))
        threads, harvest = training.job.running.threads, Harvest(self.table, self.report)

        def grow_batch(some: slice) -> None:
            seeds = self.seeds[some]
            own = training if together else self._reseeded(training, *seeds)
            samples = [draw(own, seed) for seed in seeds]
            trees = own.fits([Site(x.seen, key=key) for x, key in zip(samples, seeds, strict=True)])
            left = iter(samples)
            runs = [Grown.of(x, self.table, [*islice(left, len(x))]) for x in joinable(trees)]
            harvest.add(some.start, runs)

        if not together and len(self.table) * len(training.job.fields) < THREADED_CELLS:
            threads = 1  # the steps of one such tree are too short to take turns at the lock
        training.order()
        in_threads(grow_batch, _batches(training, len(self.seeds), together), threads)
        sizes = (len(tree.unpacked().flat) for tree in harvest.trees)
        if training.schema.mean_weight < 1 and all(size == 1 for size in sizes):
            refuse_tiny_weights(training)
        return Forest(harvest.trees, harvest.out_of_bag())

    def _reseeded(self, training: TableTraining, seed: int) -> TableTraining:
        """A training of its own, since a part may use its seed as it is bound."""
        own = TableTraining.of(self.table, seeded(self.config, seed), training.job.running)
        return evolve(own, schema=training.schema, job=training.job, order=training.order)


def _sampling(
    training: TableTraining, sample: float | None
) -> tuple[TableTraining, Callable[[TableTraining, int], Draw]]:
    """The training in which copies tell no more than their original, and what draws a sample."""
    if sample is None:
        return training, lambda own, seed: Draw(own.site.rows, np.empty(0))
    units, draw = urn_of(training.site.rows)
    size = int(sample) if isinstance(sample, Integral) else max(round(sample * units), 1)
    if size > units:
        what = "observations" if training.site.rows.table.groups is None else "groups"
        raise DataError(f"sample={size:,} is more than the {units:,} {what} that there are")
    if (schema := training.schema).observations is not None:
        schema = evolve(schema, row_weight=schema.row_weight * (1 + (size - 1) / units))
    return evolve(training, schema=schema), lambda own, seed: draw(own.site.rows, seed, size)


def _draws_by_key(part: object) -> bool:
    """Whether trees can share a part: it has no seed, or is known to mix in each tree's key."""
    is_keyed = isinstance(part, Chooser | OneCut | Pattern) and is_ours(type(part))
    return is_keyed or "seed" not in options_of(part)


def _room(table: Table, features: float) -> int:
    """How many trees are best grown together, where so many features take room."""
    numbers = len(table.classes) or 2 * np.size(table.target) // len(table)  # type: ignore[arg-type]
    return int(max(min(BATCH_ROWS, BATCH_CELLS / max(features, numbers, 1)) // len(table), 1))


def _batches(training: TableTraining, trees: int, together: bool) -> list[slice]:
    """Even batches, and as many for each thread. Under a quarter of a full one repays no thread."""
    table, job = training.site.rows.table, training.job
    room = _room(table, len(job.fields)) if together else 1
    threads = max(min(job.running.threads, 4 * trees // room), 1)
    if together and Fit(training.config, training.schema, job).is_sparse:
        room = _room(table, len(job.fields) / 4)  # since only those that are drawn get keys
    count = min(-(-trees // (room * threads)) * threads, trees)
    return [slice(trees * i // count, trees * (i + 1) // count) for i in range(count)]


@contextmanager
def _bar(trees: int) -> Iterator[Callable[[int], object]]:
    with optional("tqdm.auto", "progress").tqdm(desc="growing", total=trees, unit=" trees") as bar:
        yield lambda done: bar.update(done - bar.n)
