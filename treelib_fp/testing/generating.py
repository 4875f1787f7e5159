"""Hypothesis strategies for tallies, tables, configurations and trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hypothesis import strategies as st

import treelib_fp as tl
from treelib_fp.arrays import Floats, read_only
from treelib_fp.protocols import Config
from treelib_fp.protocols.config import Choose, Impurity, Score
from treelib_fp.testing.samples import (
    CLASSES,
    COUNTS,
    KINDS,
    NUMBERS,
    TARGET,
    WEIGHTS,
    Pools,
    Sample,
    assembled,
    features_of_kinds,
)
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Moments

MOST_FEATURES = 3


def tallies(
    *, classifies: bool = True, classes: int | None = None
) -> st.SearchStrategy[Floats | Moments]:
    """What an impurity is given: the weights of two to five `classes`, or else `Moments`."""
    weights = st.integers(1, 100).map(float) | st.floats(1e-3, 1e6)
    if not classifies:
        return st.builds(Moments, weights, st.floats(-1e6, 1e6), st.just(0.0) | weights)
    counts = st.lists(st.just(0.0) | weights, min_size=classes or 2, max_size=classes or 5)
    return counts.filter(any).map(_counts)


def _counts(weights: Sequence[float]) -> Floats:
    return read_only(np.array(weights))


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
    some_kinds = st.lists(st.sampled_from(kinds), min_size=1, max_size=MOST_FEATURES)
    features, ordered = (features, {}) if features else features_of_kinds(draw(some_kinds))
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
