"""A part on one table, and the groups of its rows that laws ask about."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
from attrs import evolve, frozen
from toolz import groupby, unique

from treelib_fp.arrays import Floats
from treelib_fp.protocols import Config
from treelib_fp.spec.groups import Group
from treelib_fp.spec.records import Record
from treelib_fp.spec.recursion import tally
from treelib_fp.spec.training import RecordTraining
from treelib_fp.testing.comparing import close
from treelib_fp.testing.samples import TARGET, Sample
from treelib_fp.tree.nodes import Tree

T = TypeVar("T")

ROUNDING = 1e-7
"""Relative, and this wide because a square root magnifies rounding near zero."""

NOISE = 1e-12
"""What may be left of a zero where nothing gives a scale."""

MOST_PAIRS = 6


@frozen(eq=False)
class Trial:
    """A configuration that holds the part under test, and a table to try it on.

    Laws speak of some rows as a weight for each of the root's records, 0 for those left out.
    `under` names what a report must mention of the configuration.
    """

    config: Config
    sample: Sample
    under: str = ""

    def on(self, sample: Sample) -> "Trial":
        """The same part on another table."""
        return evolve(self, sample=sample)

    @cached_property
    def tree(self) -> Tree:
        return self.sample.grow(self.config)

    @cached_property
    def root(self) -> Group:
        """The table as the specification sees it."""
        sample = self.sample
        training = RecordTraining.read(sample.data, sample.target, self.config, **sample.reading)
        return training.group(training.site)

    @cached_property
    def weights(self) -> Floats:
        return np.array([record.weight for record in self.root.records])

    def group(self, weights: Floats) -> Group:
        """The records with these weights, as a node of their own."""
        records = reweighted(self.root.records, weights)
        return tally(self.root.place.holding(records), records)

    def only(self, *rows: int) -> Floats:
        """A weight of 1 for these records."""
        return np.bincount(rows, minlength=len(self.weights)).astype(float)

    @cached_property
    def cuts(self) -> list[tuple[Floats, Floats]]:
        """The rows cut in two: as they come, in the order of their targets, and by a small tilt."""
        count, weights = len(self.weights), self.weights
        by_target = sorted(range(count), key=lambda row: self._targets[row])
        shares = [
            self.only(*rows[:cut])
            for rows in (range(count), by_target)
            for cut in sorted({1, count // 2, count - 1} - {0, count})
        ]
        shares += [0.45 + 0.1 * each for each in shares[1::3]]
        return [(weights * each, weights * (1 - each)) for each in shares]

    @cached_property
    def halves(self) -> list[tuple[Group, Group]]:
        """The two sides of each of the `cuts`."""
        return [(self.group(left), self.group(right)) for left, right in self.cuts]

    @property
    def groups(self) -> list[Group]:
        """The root and all the `halves`."""
        return [self.root, *(side for sides in self.halves for side in sides)]

    @cached_property
    def kinds(self) -> list[list[int]]:
        """Records that agree on the columns that the statistic reads: one for each target."""
        records, read = self.root.records, self.config.statistic.columns
        alike = groupby(lambda i: tuple(map(records[i].values.get, read)), range(len(records)))
        return [list(unique(rows, self._targets.__getitem__)) for rows in alike.values()]

    @property
    def pairs(self) -> Iterator[tuple[Floats, Floats]]:
        """Two records that differ in their target, and in nothing else that the statistic reads."""
        pairs = [pair for rows in self.kinds for pair in combinations(rows, 2)]
        return ((self.only(one), self.only(other)) for one, other in pairs[:MOST_PAIRS])

    @cached_property
    def mirrored(self) -> "Trial":
        """The same records with the order of the classes reversed."""
        classes = self.root.place.training.schema.classes
        opposite = dict(zip(classes, classes[::-1], strict=True))
        labels = (opposite.get(label, label) for label in self.sample.data[TARGET])
        return self.on(self.sample.changed({TARGET: labels}))

    @cached_property
    def _targets(self) -> list[tuple[float, ...]]:
        return [tuple(np.ravel(record.target).tolist()) for record in self.root.records]


def reweighted(records: Iterable[Record], weights: Floats) -> list[Record]:
    """The records whose new weight is not 0."""
    pairs = zip(records, weights.tolist(), strict=True)
    return [record._replace(weight=weight) for record, weight in pairs if weight]


def slack(*sizes: float) -> float:
    """How far rounding may move a figure that comes from figures of these sizes."""
    return 10 * ROUNDING * max(abs(size) if np.isfinite(size) else 0 for size in sizes) + NOISE


def shown(value: Any) -> str:
    """A figure or a tally, in few digits."""
    if isinstance(value, np.ndarray):
        return shown(value.tolist())
    if hasattr(value, "_fields"):
        fields = (f"{name}={shown(each)}" for name, each in value._asdict().items())
        return f"{type(value).__name__}({', '.join(fields)})"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(shown, value))}]"
    return f"{value + 0:.7g}" if isinstance(value, float) else repr(value)


def require_repeats(function: Callable[[T], object], arguments: Iterable[T]) -> None:
    """Each argument gives the same again, after all the others have been seen."""
    for argument, first in [(each, function(each)) for each in arguments]:
        if not close(first, second := function(argument), tolerance=0):
            raise AssertionError(f"one input gives {first!r}, and then {second!r}")
