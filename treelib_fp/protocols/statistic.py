"""Statistics: how rows become a tally, and a tally becomes a node's answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from attrs import define

from treelib_fp.arrays import Array, Floats, Floats2, Index, Ints, bounds_of, read_only
from treelib_fp.errors import PartError
from treelib_fp.protocols.parts import checked, fault, numbers_from
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.stacks import Stack, has_size, mapped, stacked
from treelib_fp.tree.values import Name, native
from treelib_fp.vectorize import Call, Disagreement, vectorize

if TYPE_CHECKING:
    from treelib_fp.pruning.training import Training

FEW_TALLIES = 8
"""Up to this many, plain calls of a statistic's methods cost no more than a batch."""

AUDITED = 4096
"""Past this size, a batch is worth a second plain call in an audit."""

NUDGE = 1e-12
"""A risk is only what rounding left over if so small a relative change of the sums outweighs it."""


class OneHot(NamedTuple):
    """Per-row numbers that are 1 at `slots` and 0 elsewhere, without the zeros."""

    slots: Index
    width: int


class Totals(NamedTuple):
    """What some rows add up to: their weight, and the weighted sum of each per-row number.

    `origin` is what a `centred` statistic's target was measured from. In batch forms every field
    has one more axis, the last, that runs over nodes.
    """

    weight: Any
    sums: Any
    origin: Any = None

    @staticmethod
    def joined(batches: Sequence["Totals"]) -> "Totals":
        """Batches end to end."""
        fields = zip(*batches, strict=True)
        return Totals(*[None if x[0] is None else np.concatenate(x, axis=-1) for x in fields])

    def at(self, i: int) -> "Totals":
        """One node's totals, out of a batch. All nodes may share one origin."""
        origin = self.origin
        if origin is not None:
            origin = read_only(origin)[..., min(i, origin.shape[-1] - 1)][()]
        return Totals(self.weight[i], read_only(self.sums[:, i].copy()), origin)

    def take(self, index: Array) -> "Totals":
        """Some of a batch."""
        origin = self.origin
        if origin is not None and origin.shape[-1] > 1:
            origin = origin.take(index, axis=-1)
        return Totals(self.weight.take(index), self.sums.take(index, axis=-1), origin)


class Answers(NamedTuple):
    """The fields that a statistic gives to some nodes: a stack of each, or a list."""

    values: Stack
    tallies: Stack
    probabilities: Stack = None

    def stacks(self) -> "Answers":
        """The same with no lists."""
        values, tallies, shares = (stacked(x) if type(x) is list else x for x in self)
        return Answers(values, tallies, shares if shares is None or shares.ndim == 2 else None)


class Statistic(ABC):
    """Per-row numbers that add up to a tally, and the value and risk that a tally stands for."""

    columns: tuple[Name, ...] = ()
    """Columns that `numbers` reads besides the target. They are not features."""

    classifies: bool = False
    """Whether the target is classes. If so, the tally that nodes store is a weight per class."""

    centred: bool = False
    """Whether to measure the target from one of the node's own values, which keeps sums exact."""

    never_negative: bool = False
    """Says that no risk is below 0, which spares a look at each row's own."""

    costs: tuple[tuple[float, ...], ...] | None = None
    """What `Tree.costs` is set to."""

    class_factors: tuple[float, ...] = ()
    """What `weigh` multiplies the rows of each class by. The tree keeps it, for its rates."""

    @abstractmethod
    def numbers(self, target: Array, rows: Rows) -> Sequence[Array] | OneHot:
        """One array for each number of the tally, with an entry per row, before weighting."""

    def tally(self, totals: Totals) -> Any:
        """What impurities and scores see. It runs on batches, as they do."""
        return totals.sums

    def stored(self, tally: Any) -> Any:
        """What a node keeps of its tally. For classes that must be a weight per class."""
        return tally

    @abstractmethod
    def value(self, tally: Any) -> Any:
        """What a node predicts."""

    @abstractmethod
    def risk(self, tally: Any) -> Any:
        """The total loss of that prediction. If 0 is the least, a node of risk 0 is not split."""

    def weigh(self, rows: Rows) -> Array:
        """The weights to train with."""
        return rows.weights

    def shaped(self, rows: Rows) -> Self:
        """The statistic once it has seen the whole table. Folds and samples share the result."""
        return self

    def describe(self, rows: Rows, starts: Ints, stops: Ints) -> tuple[Stack, Stack]:
        """The values and tallies that a grown tree's nodes keep, if their sums cannot tell those.

        Node `i` has the rows `starts[i]:stops[i]`. One that has none keeps its parent's value.
        """
        raise NotImplementedError

    @property
    def describes(self) -> bool:
        """Whether it has a `describe` of its own."""
        return type(self).describe is not Statistic.describe

    def strata(self, rows: Rows) -> Ints | None:
        """For each row a number from 0 up. Folds and halves are even within each, as in a class."""
        return None

    def choosing(self, training: "Training") -> "Training":
        """What `honest` chooses the splits with, given the training of the half that does so."""
        return training.changed(statistic=self.shaped(training.site.rows))

    def estimated(self, tree: Tree, rows: Rows) -> Tree:
        """A tree that `honest` refitted to rows which chose no split, with what more they tell."""
        return tree

    def orderings(self, totals: Totals) -> Array:
        """Keys to sort levels by where there are too many to try every subset.

        `totals` has a level along its last axis. The result has one leading axis more than
        `totals.weight`, with a key for each order to try.
        """
        keys: Array = totals.sums / totals.weight
        return keys

    def risks(self, totals: Totals) -> Floats:
        """The batch form of `risk`. It is exactly 0 where only rounding would be left."""
        risks = self._risks(totals)
        for i in np.flatnonzero(~np.isfinite(risks))[:1]:
            tally = Tallies(self, totals).plain(i)[0]
            risk = checked("statistic", self, lambda tally: float(self.risk(tally)), tally)
            raise fault("statistic", self, f"returned the risk {risk}", tally)
        return self._without_residue(risks, totals)

    def answers(self, totals: Totals) -> Answers:
        """The batch form of `value` and `stored`, as the immutable values that nodes hold."""
        return Answers(self._each(self.value, totals), self._each(self.stored, totals))

    def has_negative_rows(self, rows: Rows) -> bool:
        """Whether some row has a negative risk on its own, so that a risk of 0 can be bettered."""
        for start in range(0, 0 if self.never_negative else rows.size, 2**12):
            totals = self._alone(rows.take(slice(start, start + 2**12)))
            if (self._without_residue(self._risks(totals), totals) < 0).any():
                return True
        return False

    def _alone(self, rows: Rows) -> Totals:
        """Each row's own totals, at a weight of 1."""
        target, origin = rows.target, rows.target.T if self.centred else None
        numbers = self.numbers(0 * target if self.centred else target, rows)
        if isinstance(numbers, OneHot):
            numbers = list(np.arange(numbers.width)[:, None] == numbers.slots)
        return Totals(np.ones(rows.size), np.array(numbers, float), origin)

    def _risks(self, totals: Totals) -> Floats:
        """Each risk, or NaN where there is none."""
        tallies = Tallies(self, totals)
        if tallies.size > FEW_TALLIES:
            with suppress(Disagreement, PartError):
                return vectorize(self.risk, "statistic")(tallies, check=False)
        risks = np.full(tallies.size, np.nan)
        for i in range(tallies.size):
            with suppress(Exception):
                risks[i] = float(self.risk(*tallies.plain(i)))
        return risks

    def _without_residue(self, risks: Floats, totals: Totals) -> Floats:
        factors = 1 + NUDGE * np.sqrt(np.arange(2, len(totals.sums) + 2))  # no two in proportion
        nudged = self._risks(totals._replace(sums=totals.sums * factors[:, None]))
        return np.where(2 * abs(risks) < abs(nudged - risks), 0.0, risks)

    def _each(self, method: Callable[[Any], Any], totals: Totals) -> Stack:
        """A method's result for each tally: on batches, if that is a number or a few of them."""
        tallies = Tallies(self, totals)

        def plain(i: int) -> Any:
            found = _frozen(checked("statistic", self, method, tally := tallies.plain(i)[0]))
            parts = found if isinstance(found, tuple) else [found]
            if method == self.value and any(each != each for each in parts):
                raise fault("statistic", self, f"returned the value {found}", tally)
            return found

        first = plain(0)
        fields = first if isinstance(first, tuple) else (first,)
        if tallies.size > FEW_TALLIES * len(fields) and set(map(type, fields)) == {float}:
            parts: list[Any] = (
                [_Field(method, i) for i in range(len(fields))] if fields is first else [method]
            )
            with suppress(Disagreement, PartError):
                found = np.array([vectorize(part, "statistic")(tallies) for part in parts])
                if fields is not first:
                    return found[0]
                return first._make(found) if hasattr(first, "_make") else found.T
        return stacked([first, *map(plain, range(1, tallies.size))])


def risks_from(statistic: Statistic, totals: Totals) -> Floats:
    """A statistic's `risks`, checked."""
    given = mapped(read_only, totals)
    risks = numbers_from("statistic", statistic, statistic.risks, given, shape=given.weight.shape)
    return risks.astype(float, copy=False)


def answers_from(statistic: Statistic, totals: Totals) -> Answers:
    """A statistic's `answers`, checked, as stacks."""
    found = checked("statistic", statistic, statistic.answers, mapped(read_only, totals))
    if type(found) is not Answers or not has_size(found := found.stacks(), len(totals.weight)):
        raise fault("statistic", statistic, f"returned {found!r}, not their Answers", totals)
    return found


class _Field(NamedTuple):
    method: Callable[[Any], Any]
    position: int

    def __call__(self, tally: Any) -> Any:
        return self.method(tally)[self.position]


@define(eq=False)
class Tallies:
    """A batch of totals as the arguments of a function of one tally.

    With `one_hot`, each item's sums are known to add up to its weight. `origins()`, if given, has
    the origin of one target, which is then worked out only if it is read.
    """

    statistic: Statistic
    totals: Totals
    one_hot: bool = False
    origins: Callable[[], Array] | None = None

    @property
    def size(self) -> int:
        return len(self.totals.weight)

    def hidden(self, call: Call) -> tuple[Any]:
        weight, sums, origin = self.totals
        hidden = call.hide(sums, weight if self.one_hot else None)
        if type(self.statistic).tally is Statistic.tally:
            return (hidden,)
        origin = None if origin is None else call.hide(origin)
        totals = Totals(
            call.hide(weight), hidden, call.later(self.origins) if self.origins else origin
        )
        return (call.inside(self.statistic.tally)(totals),)

    def plain(self, i: int) -> tuple[Any]:
        return (checked("statistic", self.statistic, self.statistic.tally, self._whole().at(i)),)

    def each(self, items: Sequence[int]) -> Iterable[tuple[Any]]:
        return map(self.plain, items)

    def take(self, index: Array) -> "Tallies":
        return Tallies(self.statistic, self._whole().take(index), self.one_hot)

    def suspects(self) -> Sequence[int]:
        return (0,) if self.size > AUDITED else ()  # a first cut has zeros in its tally

    def _whole(self) -> Totals:
        if self.origins:
            self.totals, self.origins = self.totals._replace(origin=self.origins()), None
        return self.totals


class RowStatistic(Statistic):
    """A statistic that does not add up, such as a median: it sums up any set of rows afresh."""

    needs_rows = True
    never_negative = True
    _form: Any = None

    @abstractmethod
    def summary(self, rows: Rows) -> Sequence[float]:
        """The numbers that take the place of `Totals.sums`. A named tuple is the tally as it is."""

    def summaries(self, rows: Rows, bounds: Ints) -> Floats2:
        """The batch form of `summary`: that of each group of rows, as (numbers, groups)."""
        groups = (rows.take(slice(*ends)) for ends in pairwise(bounds.tolist()))
        return np.array([self.summary(group) for group in groups], float).T

    def running(self, rows: Rows, bounds: Ints) -> Floats2:
        """The summary of every prefix of each group of rows, as (numbers, rows).

        This default is quadratic. Override it with a sweep.
        """
        groups = pairwise(bounds.tolist())
        prefixes = [slice(start, end + 1) for start, stop in groups for end in range(start, stop)]
        return np.array([self.summary(rows.take(prefix)) for prefix in prefixes], float).T

    def unions(self, rows: Rows, bounds: Ints, members: Array) -> Floats2:
        """The summaries of unions of groups of rows, as (numbers, unions).

        `members[u, g]` says whether union `u` holds group `g`. No union is empty.
        """
        group, found = np.arange(len(bounds) - 1).repeat(np.diff(bounds)), []
        for some in np.array_split(members, 1 + (len(members) - 1) * rows.size // 2**20):
            if len(some):
                held = some[:, group]
                found.append(self.summaries(rows.take(held.nonzero()[1]), bounds_of(held.sum(1))))
        return np.concatenate(found, axis=1)

    def tally(self, totals: Totals) -> Any:
        return self._form(*totals.sums) if self._form else totals.sums

    def shaped(self, rows: Rows) -> Self:
        if type(self).tally is not RowStatistic.tally or self._form is not None:
            return self
        summary, shaped = checked("statistic", self, self.summary, rows), copy(self)
        is_named = isinstance(summary, tuple) and hasattr(summary, "_make")
        object.__setattr__(shaped, "_form", is_named and type(summary))
        return shaped

    def numbers(self, target: Array, rows: Rows) -> Sequence[Array]:
        raise TypeError("a RowStatistic has no per-row numbers")

    def _without_residue(self, risks: Floats, totals: Totals) -> Floats:
        return risks


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return native(value)
    return getattr(value, "_make", tuple)(map(_frozen, value))
