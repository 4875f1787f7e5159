"""What stays the same throughout a fit."""

import math
from collections.abc import Callable
from functools import cached_property
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np
from attrs import define, evolve, field

from treelib_fp.arrays import Array, Bools, Floats, Ints
from treelib_fp.kernels import thread_count
from treelib_fp.protocols.choosing import Chooser, as_chooser
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.offers import OneCut, Strategy, batch_form, strategies_for
from treelib_fp.protocols.parts import bound, declared
from treelib_fp.protocols.statistic import Tallies, Totals
from treelib_fp.protocols.views import Schema
from treelib_fp.table.table import Field
from treelib_fp.tree.layout import Feature
from treelib_fp.vectorize import Vectorized, vectorize

MOST_THREADS = 8
"""Unless more are asked for. A fit holds the interpreter's lock for a tenth to a third of its time,
so they would mostly wait, while each holds a batch of a forest's trees in memory."""


class Progress(NamedTuple):
    """How far the tree that is being grown has come."""

    nodes: int
    depth: int


class Running(NamedTuple):
    """How to run a fit. None of it changes the tree."""

    threads: int = 1
    progress: Callable[[Progress], object] | None = None
    batched: bool = True

    @classmethod
    def of(cls, threads: int | None, progress: Any = None) -> "Running":
        """As the keywords of a call ask."""
        count = thread_count(threads)
        return cls(min(count, MOST_THREADS) if threads is None else count, progress)


@define(eq=False)
class Job:
    """What all the fits on one table share: its features, and the parts that have been lifted.

    `positions` says where each feature is in the matrix, `floats` whether its field `is_plain`,
    and `ranked` whether it `is_ranked`.
    """

    fields: tuple[Field, ...]
    running: Running
    features: tuple[Feature, ...] = field(init=False)
    positions: Ints = field(init=False)
    floats: Bools = field(init=False)
    ranked: Bools = field(init=False)
    most_levels: int = field(init=False)
    lifted: dict[Any, Vectorized] = field(init=False, factory=dict)
    _buffers: dict[int, Any] = field(init=False, factory=dict)
    prefixes: int = field(init=False, default=0)  # how many were summed up one by one

    def __attrs_post_init__(self) -> None:
        self.features = tuple([each.feature for each in self.fields])
        self.positions = np.array([each.position for each in self.fields], np.int64)
        self.floats = np.array([each.is_plain for each in self.fields], bool)
        self.ranked = np.array([each.is_ranked for each in self.fields], bool)
        self.most_levels = max([len(each.feature.levels) for each in self.fields], default=0)

    def as_cells(self, features: Ints, cuts: Floats) -> Floats:
        """Thresholds as `Feature.cut` gives them, in the terms of the table's cells."""
        if not np.count_nonzero(self.ranked):
            return cuts
        cells = cuts.copy()
        for at in np.flatnonzero(self.ranked[features] & ~np.isnan(cuts)).tolist():
            own = self.fields[features.item(at)]
            cells[at] = own.cut(own.feature.threshold(cuts.item(at)))
        return cells

    def scratch(self, *shape: int) -> Array:
        """An array that is this thread's until it asks again. Fresh memory is slow to page in."""
        size, thread = math.prod(shape), get_ident()
        if len(buffer := self._buffers.get(thread, ())) < size:
            buffer = self._buffers[thread] = np.empty(size + size // 4)
        return buffer[:size].reshape(shape)  # type: ignore[no-any-return]

    def lift(self, part: Callable[..., Any], role: str) -> Vectorized:
        """An impurity or a score on batches. One that is slow warns once a job."""
        if (found := self.lifted.get(key := (id(part), role))) is None:
            found = vectorize(part, role, batched=self.running.batched, infinite=role == "score")
            self.lifted[key] = found
        return found


@define(eq=False)
class Fit:
    """A configuration that is bound to a schema, with its parts in their batch forms.

    `plans` are the distinct sequences of strategies, and `plan_of` says which each feature takes.
    `halving` has each plan that is a lone `OneCut`, with a mask of its features that are floats.
    `fusions` keeps what `fused` has traced.
    """

    config: Config
    schema: Schema
    job: Job
    impurity: Vectorized = field(init=False)
    score: Vectorized = field(init=False)
    chooser: Chooser = field(init=False)
    plans: list[tuple[Strategy, ...]] = field(init=False, factory=list)
    plan_of: Ints = field(init=False)
    halving: list[tuple[Any, Bools]] = field(init=False, factory=list)
    fusions: dict[Any, Any] = field(init=False, factory=dict)
    _rivals: dict[Any, "Fit"] = field(init=False, factory=dict)

    def __attrs_post_init__(self) -> None:
        config = self.config
        self.impurity = self.job.lift(config.impurity, "impurity")
        self.score = self.job.lift(config.score, "score")
        self.chooser = as_chooser(config.choose)
        usual: dict[str, int] = {}  # by kind, where the strategy treats all its features alike
        numbers = []
        for feature in self.schema.layout.features:
            if (number := usual.get(feature.kind)) is None:
                plan = strategies_for(strategy := config.strategy(feature), feature)
                if plan not in self.plans:
                    self.plans.append(plan)
                number = self.plans.index(plan)
                if declared(strategy, "for_feature") is None:
                    usual[feature.kind] = number
            numbers.append(number)
        self.plan_of = np.array(numbers, np.int64)
        for number, plan in enumerate(self.plans):
            if len(plan) == 1 and not config.bins and batch_form(plan[0]) == (OneCut, True):
                self.halving.append((plan[0], (self.plan_of == number) & self.job.floats))

    @property
    def is_sparse(self) -> bool:
        """Whether only some columns may need sorting, so that not all are kept in order."""
        return type(self.chooser).considers is not Chooser.considers or bool(self.halving)

    @cached_property
    def by_values(self) -> Bools:
        """The features whose strategies are all batch forms, which split no lone value."""
        batched = [all(batch_form(each)[1] for each in plan) for plan in self.plans]
        return np.array(batched, bool)[self.plan_of]

    def rival(self, config: Config, classes: int) -> "Fit":
        """The fit of another configuration, to so many numbered classes, with the same bins."""
        if (found := self._rivals.get((config, classes))) is None:
            schema = evolve(self.schema, classes=tuple(range(classes)))
            own = bound(evolve(config, bins=self.config.bins), schema)
            found = self._rivals[config, classes] = Fit(own, schema, self.job)
        return found

    def impurities(self, totals: Totals, one_hot: bool = False, check: bool = True) -> Floats:
        """The impurity of each of some totals. Without `check`, NaN where there is none."""
        return self.impurity(Tallies(self.config.statistic, totals, one_hot), check=check)
