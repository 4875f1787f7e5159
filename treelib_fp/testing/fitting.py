"""Finding out by experiment which tables a part is meant for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from random import Random
from typing import Any, NamedTuple, TypedDict

from hypothesis import strategies as st

from treelib_fp.protocols import Config
from treelib_fp.testing.generating import Pools, tables
from treelib_fp.testing.judging import Trial, error_of, quietly
from treelib_fp.testing.samples import CLASSES, KINDS, NUMBERS, TARGET, assembled

PROBE_ROWS = 40

TARGETS = (
    NUMBERS,
    (0.0, 1.0, 2.0, 3.0, 7.0),
    (1.0, 2.0, 0.5, 7.0, 30.0),
    (0.0, 1.0),
    tuple(product((0.0, 1.0, 7.0), (-1.5, 0.1, 2.0))),
)
"""Targets that are no classes: any numbers, counts, positive numbers, events, and pairs."""

COLUMNS = (0.0, 1.0), (1.0, 2.0, 0.5, 3.0), ("p", "q")
"""What the columns that a statistic declares may hold: flags, amounts, or groups."""


class Shape(TypedDict, total=False):
    """The keywords of `tables`, with which a user settles what would be guessed."""

    targets: Sequence[Any]
    kinds: Sequence[str]
    features: Pools
    columns: Pools
    missing: bool
    weights: bool
    max_rows: int


class Setting(NamedTuple):
    """A configuration, and the shape of its tables."""

    config: Config
    shape: Shape

    def of(self, *kinds: str) -> "Setting":
        """The same with these kinds of feature, unless the user has named some."""
        return Setting(self.config, Shape(kinds=kinds) | self.shape)

    def trials(self) -> st.SearchStrategy[Trial]:
        samples = tables(classifies=self.config.statistic.classifies, **self.shape)
        return st.builds(Trial, st.just(self.config), samples)

    def probe(self) -> Trial:
        """A table that holds every value of this shape, and nothing awkward."""
        kinds = [] if "features" in self.shape else [*self.shape.get("kinds", ["number"])] * 2
        named = {f"x{i}": kind for i, kind in enumerate(kinds)}
        features = self.shape.get("features") or {name: KINDS[named[name]] for name in named}
        pools = {**features, **self.shape.get("columns", {}), TARGET: self.shape["targets"]}
        shuffled = Random(0).sample
        rows = max(PROBE_ROWS, *map(len, pools.values()))
        data = {name: shuffled(([*pool] * rows)[:rows], rows) for name, pool in pools.items()}
        return Trial(self.config, assembled(data, [n for n in named if named[n] == "ordinal"]))


def guesses(config: Config, shape: Shape) -> Iterator[list[Setting]]:
    """What a configuration's tables may hold. The settings of one guess differ in their classes."""
    statistic = config.statistic
    classes = [CLASSES[:count] for count in range(2, len(CLASSES) + 1)]
    targets = [classes] if statistic.classifies else [[each] for each in TARGETS]
    unknown = () if "columns" in shape else statistic.columns
    for pools in product(COLUMNS, repeat=len(unknown)):
        columns = dict(zip(unknown, pools, strict=True))
        for options in [[shape["targets"]]] if "targets" in shape else targets:
            yield [
                Setting(config, Shape(targets=each, columns=columns) | shape) for each in options
            ]


def passed(setting: Setting, tests: Sequence[Callable[[Trial], object]]) -> int:
    """How many of some tests, each harder than the last, the part passes on the probe."""
    with quietly():
        probe = setting.probe()
        return next((i for i, test in enumerate(tests) if error_of(test, probe)), len(tests))


def best_guess(
    guessed: Iterable[list[Setting]], *tests: Callable[[Trial], object]
) -> list[Setting]:
    """The first guess that gets the furthest, less its settings that fail even the first test."""
    best: list[Setting] = []
    furthest = -1
    for settings in guessed:
        grades = [passed(setting, tests) for setting in settings]
        if max(grades) > furthest:
            furthest = max(grades)
            best = [each for each, grade in zip(settings, grades, strict=True) if grade] or settings
        if furthest == len(tests):
            break
    return best
