"""Finding out by experiment which tables a part is meant for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from random import Random
from typing import Any, NamedTuple, TypedDict

from attrs import evolve
from hypothesis import strategies as st

import treelib_fp as tl
from treelib_fp.errors import name_of
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import parts_of
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Candidate
from treelib_fp.testing.judging import Test, Trial, error_of, quietly
from treelib_fp.testing.samples import (
    CLASSES,
    KINDS,
    NUMBERS,
    TARGET,
    Pools,
    assembled,
    features_of,
    tables,
)

PROBE_ROWS = 40

DEPTH = 2
"""How deep the trees go that a single part is tried in."""

TARGETS = (
    NUMBERS,
    (0.0, 1.0, 2.0, 3.0, 7.0),
    (1.0, 2.0, 0.5, 7.0, 30.0),
    (0.0, 1.0),
    tuple(product((0.0, 1.0, 7.0), (-1.5, 0.1, 2.0))),
)
"""Targets that are no classes: any numbers, counts, positive numbers, events, and pairs."""

COLUMNS = (0.0, 1.0), (1.0, 2.0, 0.5, 3.0), ("a", "b")
"""What the columns that a statistic declares may hold: flags, amounts, or groups."""

_BASES = (
    tl.cart(score=tl.gain),
    tl.cart_regression(score=tl.gain),
    tl.cart(score=tl.gain, statistic=tl.rates(), impurity=tl.poisson_deviance),
    tl.cart(score=tl.gain, statistic=tl.medians(), impurity=tl.absolute_error),
    tl.cart(score=tl.gain, statistic=tl.quantiles(0.75), impurity=tl.pinball),
)


class TableShape(TypedDict, total=False):
    """The keywords of `tables`, with which a user settles what would be guessed."""

    targets: Sequence[Any]
    kinds: Sequence[str]
    features: Pools
    columns: Pools
    missing: bool
    weights: bool
    max_rows: int


class Setting(NamedTuple):
    """A configuration, the shape of its tables, and what was `changed` in it."""

    config: Config
    shape: TableShape
    under: str = ""

    def of(self, *kinds: str) -> "Setting":
        """The same with these kinds of feature, unless the user has named some."""
        return self._replace(shape=TableShape(kinds=kinds) | self.shape)

    def only(self, *kinds: str) -> "Setting":
        """The same with these kinds of feature."""
        return self._replace(shape=self.shape | TableShape(kinds=kinds))

    def changed(self, **changes: Any) -> "Setting":
        """The same with some keywords of the configuration replaced."""
        under = " and ".join(f"{name}={name_of(part)}" for name, part in changes.items())
        return Setting(evolve(self.config, **changes), self.shape, under)

    def trials(self) -> st.SearchStrategy[Trial]:
        samples = tables(classifies=self.config.statistic.classifies, **self.shape)
        return samples.map(lambda sample: Trial(self.config, sample, self.under))

    def probe(self) -> Trial:
        """A table that holds every value of this shape, and nothing awkward."""
        shape, shuffled = self.shape, Random(0).sample
        kinds = [*shape.get("kinds", ["number"])] * 2
        features, ordered = features_of(kinds, shape.get("features"))
        pools = {**features, **shape["columns"], TARGET: shape["targets"]}
        rows = max(PROBE_ROWS, *map(len, pools.values()))
        data = {name: shuffled(([*pool] * rows)[:rows], rows) for name, pool in pools.items()}
        return Trial(self.config, assembled(data, ordered), self.under)


def trials(settings: Iterable[Setting], *kinds: str) -> st.SearchStrategy[Trial]:
    """Trials in any of some settings, on these kinds of feature unless they have their own."""
    return st.one_of([each.of(*kinds).trials() for each in settings])


def guesses_for(
    statistic: Statistic | None, shape: TableShape, **part: Callable[..., Any]
) -> Iterator[list[Setting]]:
    """Guesses for a shallow CART with a part put in, under one statistic or each built-in one."""
    for base in _BASES if statistic is None else [_base(statistic)]:
        changes: dict[str, Any] = {"max_depth": DEPTH, **part}
        yield from guesses(evolve(base, **changes), shape)


def is_built_in(statistic: Statistic) -> bool:
    """Whether it is known what a statistic's tallies mean, and which impurity goes with them."""
    return any(type(base.statistic) is type(statistic) for base in _BASES)


def _base(statistic: Statistic) -> Config:
    """CART with the impurity that goes with a statistic, or else with nothing but its risk."""
    for base in _BASES:
        if type(base.statistic) is type(statistic):
            return evolve(base, statistic=statistic)
    return tl.cart(statistic=statistic, impurity=statistic.risk, score=_risk_removed)


def _risk_removed(candidate: Candidate) -> Any:
    before = candidate.impurity_before
    removed = before - candidate.impurities.sum()
    return removed * (abs(removed) > 1e-9 * abs(before))


def guesses(config: Config, shape: TableShape) -> Iterator[list[Setting]]:
    """What a configuration's tables may hold. The settings of one guess differ in their classes."""
    statistic = config.statistic
    classes = [CLASSES[:count] for count in range(2, len(CLASSES) + 1)]
    targets = [classes] if statistic.classifies else [[each] for each in TARGETS]
    for naming, pools in product(_namings(config), product(COLUMNS, repeat=len(statistic.columns))):
        columns = dict(zip(statistic.columns, pools, strict=True))
        known = TableShape(columns=columns) | naming | shape
        for options in [[known["targets"]]] if "targets" in known else targets:
            yield [Setting(config, known | TableShape(targets=each)) for each in options]


def _namings(config: Config) -> Iterator[TableShape]:
    """Text inside the parts may name nothing, or features, or classes."""
    yield TableShape()
    texts = (part for part in parts_of(config) if isinstance(part, str))
    if names := [text for text in dict.fromkeys(texts) if text not in config.statistic.columns]:
        for kind in "integer", "category":
            yield TableShape(features=dict.fromkeys([*names, "x"], KINDS[kind]))
        if config.statistic.classifies:
            yield TableShape(targets=names if len(names) > 1 else [*names, "other"])


def passed(setting: Setting, *tests: Test) -> int:
    """How many of some tests, each harder than the last, the part passes on the probe."""
    with quietly():
        probe = setting.probe()
        return next((i for i, test in enumerate(tests) if error_of(test, probe)), len(tests))


def best_guess(guessed: Iterable[list[Setting]], *tests: Test) -> list[Setting]:
    """The first guess that gets the furthest, less its settings that fail even the first test."""
    best: list[Setting] = []
    furthest = -1
    for settings in guessed:
        grades = [passed(setting, *tests) for setting in settings]
        if max(grades) > furthest:
            furthest = max(grades)
            best = [each for each, grade in zip(settings, grades, strict=True) if grade] or settings
        if furthest == len(tests):
            break
    return best
