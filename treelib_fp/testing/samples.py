"""Small tables to test on, and Hypothesis strategies for them and for configurations and trees."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from hypothesis import strategies as st
from toolz import dissoc, valmap

import treelib_fp as tl
from treelib_fp.arrays import Floats, read_only
from treelib_fp.protocols.config import Choose, Config, Impurity, Score
from treelib_fp.table.read import Reading
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Moments, Name

Pools: TypeAlias = Mapping[Any, Sequence[Any]]
"""Columns by name, each with the values that it may take."""

TARGET, WEIGHT = "y", "weight"

CLASSES = "a", "b", "c", "d"
NUMBERS = 0.0, 1.0, 2.0, -1.5, 0.1, 7.0, 30.0
WEIGHTS = 1, 2, 3, 0.5, 0.1, 7, 20, 0
COUNTS = 1, 2, 3, 7, 0

_STEPS = 0, 1, 2, 5, 24, 100, 1000
KINDS: Mapping[str, Sequence[Any]] = {
    "number": (0.0, 1.0, 2.0, 3.0, 4.0, -1.0, 0.1, 0.25, 2.5, 10.0, -7.5, 100.0),
    "integer": (0, 1, 2, 3, 8),
    "category": ("p", "q", "r", "s", "t"),
    "boolean": (False, True),
    "ordinal": ("low", "fair", "good", "high", "best"),
    "extreme": (0.0, 5e-324, 1e-9, 1.0, 1 + 2**-52, 1.2e308, 1.6e308, math.inf, -math.inf),
    "big integer": tuple(2**60 + step for step in _STEPS),
    "date": tuple(date(2024, 2, 27) + timedelta(days=step) for step in _STEPS),
    "datetime": tuple(datetime(2024, 2, 27) + timedelta(hours=step) for step in _STEPS),
    "instant": tuple(datetime(2024, 2, 27, tzinfo=UTC) + timedelta(0, step) for step in _STEPS),
    "time": tuple(time(*divmod(step, 60)) for step in _STEPS),
    "duration": tuple(timedelta(microseconds=step) for step in _STEPS),
}
"""The values that a generated feature of each kind takes. They are few, so that they often tie."""


@frozen(repr=False)
class Sample:
    """A table, with what `grow` needs to read it. `counts` says what its weights mean.

    >>> import treelib_fp as tl
    >>> sample = Sample({"x": [1, 2], "y": ["a", "b"], "weight": [1, 3]})
    >>> sample.grow(tl.cart()) == tl.grow(sample.data, sample.target, tl.cart(), **sample.reading)
    True
    """

    data: Mapping[Name, Sequence[Any]]
    target: Name | list[Name] = TARGET
    ordered: Mapping[Name, Sequence[Any]] = field(factory=dict)
    counts: bool = False

    def __len__(self) -> int:
        return len(next(iter(self.data.values())))

    @property
    def weights(self) -> Sequence[float]:
        """Each row's weight: the column `weight` if there is one."""
        return self.data.get(WEIGHT, [1] * len(self))

    @property
    def targets(self) -> list[Name]:
        """The names of the target's columns."""
        return self.target if isinstance(self.target, list) else [self.target]

    @property
    def reading(self) -> Reading:
        """The keywords for `grow`."""
        reading = Reading(weights=WEIGHT, counts=self.counts) if WEIGHT in self.data else Reading()
        return reading | Reading(ordered=self.ordered) if self.ordered else reading

    def grow(self, config: Config, *, threads: int | None = None) -> Tree:
        """The table's tree."""
        return tl.grow(self.data, self.target, config, threads=threads, **self.reading)

    def take(self, rows: Iterable[int]) -> "Sample":
        """These rows, in this order."""
        rows = list(rows)
        return evolve(
            self, data={name: [each[i] for i in rows] for name, each in self.data.items()}
        )

    def weighted(self, weights: Iterable[float], *, counts: bool = False) -> "Sample":
        """The same rows with these weights."""
        return evolve(self.changed({WEIGHT: weights}), counts=counts)

    def changed(self, columns: Mapping[Any, Iterable[Any]]) -> "Sample":
        """The table with some columns replaced or added."""
        return evolve(self, data={**self.data, **valmap(list, columns)})

    def without(self, name: Name) -> "Sample":
        """The table less one column."""
        return evolve(self, data=dissoc(self.data, name), ordered=dissoc(self.ordered, name))

    def simpler(self) -> Iterator["Sample"]:
        """Tables that are a step simpler, by the largest steps first."""
        yield from map(self.without, self.data)
        rows, run = range(len(self)), len(self) // 2
        while run:
            for start in rows[::run]:
                yield self.take([*rows[:start], *rows[start + run :]])
            run //= 2
        for row, weight in enumerate(self.weights):
            if weight != 1:
                yield self.changed({WEIGHT: [*self.weights[:row], 1, *self.weights[row + 1 :]]})

    def __repr__(self) -> str:
        target = "" if self.target == TARGET else f", {self.target!r}"
        ordered = f", ordered={self.ordered!r}" if self.ordered else ""
        counts = ", counts=True" if self.counts and WEIGHT in self.data else ""
        return f"Sample({self.data!r}{target}{ordered}{counts})"


def features_of(kinds: Iterable[str], features: Pools | None) -> tuple[Pools, Pools]:
    """The `features`, or else one of each kind; and the order of those that are ordinals."""
    if features:
        return features, {}
    named = {f"x{i}": kind for i, kind in enumerate(kinds)}
    if unknown := [kind for kind in named.values() if kind not in KINDS]:
        raise ValueError(f"kinds must be among {tuple(KINDS)}, got {unknown[0]!r}")
    pools: Pools = {name: KINDS[kind] for name, kind in named.items()}
    return pools, {name: pools[name] for name in named if named[name] == "ordinal"}


def assembled(columns: Mapping[Name, Sequence[Any]], ordered: Pools) -> Sample:
    """Columns as a sample. A target of tuples becomes several targets."""
    if not isinstance(columns[TARGET][0], tuple):
        return Sample(columns, TARGET, ordered)
    parts = enumerate(zip(*columns[TARGET], strict=True))
    targets: dict[Name, Sequence[Any]] = {f"{TARGET}{i}": list(part) for i, part in parts}
    return Sample({**dissoc(columns, TARGET), **targets}, list(targets), ordered)


def tallies(
    *, classifies: bool = True, classes: int | None = None
) -> st.SearchStrategy[Floats | Moments]:
    """What an impurity is given: the weights of two to five `classes`, or else `Moments`."""
    weights = st.integers(1, 100).map(float) | st.floats(1e-3, 1e6)
    if not classifies:
        return st.builds(Moments, weights, st.floats(-1e6, 1e6), st.just(0.0) | weights)
    counts = st.lists(st.just(0.0) | weights, min_size=classes or 2, max_size=classes or 5)
    return counts.filter(any).map(np.array).map(read_only)


@st.composite
def tables(
    draw: st.DrawFn,
    *,
    classifies: bool = True,
    targets: Sequence[Any] | None = None,
    kinds: Sequence[str] = tuple(KINDS),
    features: Pools | None = None,
    columns: Pools | None = None,
    missing: bool = True,
    weights: bool = True,
    max_rows: int = 24,
) -> Sample:
    """Small tables with ties, missing values, and weights or counts, as `Sample`s.

    They have up to three features of the given `kinds`, or else exactly the named `features`.
    `columns` are further ones for a statistic to read: they hold all their values and lack none.
    `targets` are the classes, all of which occur, or the numbers (tuples, for several) that may.
    """
    some_kinds = st.lists(st.sampled_from(kinds), min_size=1, max_size=3)
    features, ordered = features_of(() if features else draw(some_kinds), features)
    if targets is None:
        targets = CLASSES[: draw(st.integers(2, len(CLASSES)))] if classifies else NUMBERS
    pools = {
        name: [*pool, *[None] * (len(pool) // 3 + 1)] if missing and draw(st.booleans()) else pool
        for name, pool in features.items()
    }
    complete = {**(columns or {}), TARGET: targets if classifies else targets[:1]}
    pools |= {**complete, TARGET: targets}
    needed, sizes = max(map(len, complete.values())), st.integers(1, max_rows)
    rows = max(draw(sizes), draw(sizes), needed)  # twice, to favour large tables
    data = {name: draw(_column(pool, rows)) for name, pool in pools.items()}
    for name, pool in complete.items():
        data[name][-len(pool) :] = pool
    sample = assembled(data, ordered)
    if not (weights and (pool := draw(st.sampled_from([(), WEIGHTS, (), WEIGHTS, COUNTS])))):
        return sample
    return sample.weighted(_usual(draw(_column(pool, rows)), needed), counts=pool is COUNTS)


def _column(pool: Sequence[Any], rows: int) -> st.SearchStrategy[list[Any]]:
    """One draw gives a whole column, which is far quicker than a draw for each cell."""
    if len(pool) > 256:
        return st.lists(st.sampled_from(pool), min_size=rows, max_size=rows)
    cells = st.binary(min_size=rows, max_size=rows)
    return cells.map(lambda drawn: [pool[byte % len(pool)] for byte in drawn])


def _usual(weights: list[float], needed: int) -> list[float]:
    """Weights under which the last rows count, and that are not so tiny that limits refuse them."""
    weights = weights[:-needed] + [weight or 1 for weight in weights[-needed:]]
    return weights if sum(weights) >= len(weights) else [10 * weight for weight in weights]


def configs(*, classifies: bool = True) -> st.SearchStrategy[Config]:
    """Greedy, unpruned configurations of the built-in parts, each limit on or off."""
    one_of = st.sampled_from
    impurities: list[Impurity] = [tl.variance]
    scores: list[Score] = []
    choosers: list[Choose] = [tl.best, tl.best_positive, tl.random_features(1)]
    if classifies:
        impurities = [tl.gini, tl.entropy, tl.misclassification, tl.tsallis(3)]
        scores = [tl.twoing, tl.chi_square, tl.hellinger]
        choosers = [*choosers, tl.best_gain_ratio]
    return st.builds(
        Config,
        statistic=st.just(tl.class_counts() if classifies else tl.moments()),
        impurity=one_of(impurities),
        score=one_of([tl.gain, tl.adjusted_gain, tl.gain_ratio, *scores]),
        split_numeric=one_of([tl.thresholds, tl.thresholds.at_least(2), tl.c45_thresholds]),
        split_categorical=one_of([tl.subsets, tl.multiway, tl.one_vs_rest]),
        choose=one_of(choosers),
        missing=one_of([tl.learned_side, tl.own_branch, tl.fractions, tl.surrogates()]),
        max_depth=_mostly_off(4, 3, 2, 1, 0),
        max_leaves=_mostly_off(8, 5, 4, 3, 2, 1),
        min_leaf=_mostly_off(1, 2, 3, 0.125, 0.3),
        min_split=_mostly_off(2, 4, 7.5, 0.25),
        min_gain=_mostly_off(0.0, 0.02, 0.125),
    )


def _mostly_off(*limits: float) -> st.SearchStrategy[float | None]:
    return st.sampled_from([*[None] * 2 * len(limits), *limits])


def trees(*, classifies: bool = True) -> st.SearchStrategy[Tree]:
    """The trees that `configs` grow on `tables`."""
    return st.builds(Sample.grow, tables(classifies=classifies), configs(classifies=classifies))
