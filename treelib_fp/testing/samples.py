"""Small tables to test on, and the values that they are made of."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, TypeAlias

from attrs import evolve, field, frozen
from toolz import dissoc, valmap

from treelib_fp.api import grow
from treelib_fp.protocols import Config
from treelib_fp.table.read import Reading
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Name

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
        return grow(self.data, self.target, config, threads=threads, **self.reading)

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


def features_of_kinds(kinds: Iterable[str]) -> tuple[Pools, Pools]:
    """The values of a feature of each kind, and the order of those that are ordinals."""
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
