"""The statistics that add up: of classes, of numbers, and of counts per unit of exposure."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Array, Floats
from treelib_fp.errors import DataError
from treelib_fp.parts.costs import Costs, CostsGiven, Matrix
from treelib_fp.parts.impurities import TINY
from treelib_fp.parts.options import Pairs, pairs, require_classes
from treelib_fp.protocols.parts import is_ours
from treelib_fp.protocols.statistic import Answers, OneHot, RowStatistic, Statistic, Totals
from treelib_fp.protocols.views import Schema
from treelib_fp.table.table import Rows
from treelib_fp.tree.stacks import stacked, taken
from treelib_fp.tree.values import MARGIN, Moments, Name, vote

MOST_CLASSES = 1_000
"""Every candidate and every node holds a number for each class, so time grows with them."""

MOST_ORDERINGS = 8

SQUARES = 1e-280, 1e300
"""The range in which sums of squares keep all their digits."""


_FOLLOWS = {
    "risks": {"risk", "tally"},
    "never_negative": {"risk", "tally", "numbers"},
    "answers": {"value", "stored", "tally"},
    **{batch: {"summary"} for batch in ("summaries", "running", "unions")},
}


class Elementwise(Statistic):
    """A statistic whose methods are their own batch forms: a tally's fields may be arrays."""

    never_negative = True

    def __init_subclass__(cls, **options: Any) -> None:
        """Where a user's class changes a plain method, go back to the batch form that calls it."""
        super().__init_subclass__(**options)
        own = {name for base in cls.__mro__ if not is_ours(base) for name in vars(base)}
        general = RowStatistic if issubclass(cls, RowStatistic) else Statistic
        for batch, plain in _FOLLOWS.items():
            if batch not in own and own & plain and hasattr(general, batch):
                setattr(cls, batch, getattr(general, batch))

    def risks(self, totals: Totals) -> Floats:
        risks: Floats = self.risk(self.tally(totals))
        return risks

    def answers(self, totals: Totals) -> Answers:
        tallies = self.tally(totals)
        values = self.value(tallies)
        return Answers(np.column_stack(values) if type(values) is tuple else values, tallies)


def _class_weights(
    weights: Mapping[Any, float] | Pairs | Literal["balanced"] | None,
) -> Pairs | Literal["balanced"] | None:
    if not isinstance(weights, str):
        return None if weights is None else pairs(weights, "weight")
    if weights != "balanced":
        raise ValueError(f'weights must be "balanced" or a mapping from classes, got {weights!r}')
    return "balanced"


def _costs(errors: Costs | CostsGiven | None) -> Costs | None:
    return errors if errors is None or isinstance(errors, Costs) else Costs.of(errors)


@frozen(kw_only=True, repr=False)
class class_counts(Elementwise):
    """The weight of each class. A node predicts the heaviest, and risks the weight of the rest.

    `weights` multiplies the rows of the classes that it names; "balanced" makes all classes
    equally heavy and keeps their total. `errors` holds the costs that `with_costs` takes, and on
    its own changes only labels and risks.

    >>> import treelib_fp as tl
    >>> config = tl.cart(statistic=class_counts(weights={"no": 2}))
    >>> tl.grow(tl.datasets.play_tennis(), "play", config).root.tally
    (10.0, 9.0)
    """

    weights: Pairs | Literal["balanced"] | None = field(default=None, converter=_class_weights)
    errors: Costs | None = field(default=None, converter=_costs)
    classes: tuple[Any, ...] = ()
    class_factors: tuple[float, ...] = ()
    classifies = True

    def bind(self, schema: Schema) -> Self:
        if len(schema.classes) > MOST_CLASSES:
            raise DataError(
                f"the target has {len(schema.classes):,} classes, and the limit is "
                f"{MOST_CLASSES:,}. If it is a quantity, use regressor() or cart_regression(); "
                "if not, merge the rare classes"
            )
        factors: Sequence[float] = ()
        if self.weights == "balanced":
            even = schema.weight / sum(each > 0 for each in schema.class_weights)
            factors = [even / each if each else 1.0 for each in schema.class_weights]
        elif self.weights:
            named = dict(self.weights)
            require_classes(named, schema.classes, "class_counts(weights=...)")
            factors = [named.get(label, 1.0) for label in schema.classes]
        return evolve(self, classes=schema.classes, class_factors=tuple(map(float, factors)))

    def among(self, present: Sequence[Any]) -> Self:
        """Without the weights of the classes that are not `present`."""
        if not isinstance(self.weights, tuple):
            return self
        return evolve(self, weights=tuple(each for each in self.weights if each[0] in present))

    @property
    def costs(self) -> Matrix | None:  # type: ignore[override]
        return self.errors.matrix if self.errors else None

    def weigh(self, rows: Rows) -> Array:
        factors = self.class_factors
        return rows.weights * np.take(factors, rows.target) if factors else rows.weights

    def numbers(self, target: Array, rows: Rows) -> OneHot:
        return OneHot(target, len(self.classes))

    def value(self, tally: Array) -> Any:
        return self.classes[vote(tally, self.costs)]

    def risk(self, tally: Array) -> Any:
        if self.costs is None:
            return tally.sum(axis=0) - tally.max(axis=0)
        each = "n" * (tally.ndim - 1)  # with `@`, a node's place in a batch shows in the last bit
        return np.einsum(f"kj,k{each}->j{each}", np.array(self.costs), tally).min(axis=0)

    def orderings(self, totals: Totals) -> Array:
        """By the share of the first of two classes, or of each of the heaviest of more."""
        shares: Array = totals.sums / totals.weight
        if len(shares) <= 2:
            return shares[:1]
        overall = totals.sums.sum(axis=-1, keepdims=True) / totals.weight.sum(-1, keepdims=True)
        heaviest = np.argsort(-overall.round(10), axis=0, kind="stable")[:MOST_ORDERINGS]
        return np.take_along_axis(shares, heaviest, axis=0)

    def answers(self, totals: Totals) -> Answers:
        tallies = totals.sums.T
        return Answers(taken(stacked(self.classes), vote(tallies, self.costs)), tallies)

    def __repr__(self) -> str:
        weights = dict(self.weights) if isinstance(self.weights, tuple) else self.weights
        options = {"weights": weights, "errors": self.errors}
        return f"class_counts({', '.join(f'{k}={v!r}' for k, v in options.items() if v)})"


def one_target(rows: Rows, statistic: Statistic) -> Array:
    """The target, for a statistic that takes only one."""
    if rows.target.ndim > 1:
        count = rows.target.shape[1]
        raise DataError(f"{statistic!r} takes one target, got {count}; moments() takes several")
    return rows.target


@frozen
class moments(Elementwise):
    """Weight, mean and variance. A node predicts the mean, and risks the sum of squares.

    With several targets the tally has `Moments` for each, and the risk is the sum of theirs.

    >>> import treelib_fp as tl
    >>> tl.grow({"x": [1, 2], "y": [0, 4]}, "y", tl.cart_regression()).root.tally
    Moments(weight=2.0, mean=2.0, variance=4.0)
    """

    centred = True

    def weigh(self, rows: Rows) -> Array:
        """The rows' own weights, once it is clear that a float can hold the weighted squares."""
        low, high = rows.target.min(axis=0), rows.target.max(axis=0)
        size, weight = float(np.maximum(-low, high).max()), float(rows.weights.sum())
        if size * size * max(weight, 1) > SQUARES[1]:
            raise DataError(
                f"the target reaches {size:.3g} in rows that weigh {weight:.3g}, so its squares "
                "would overflow. Divide it by a power of ten"
            )
        spread = float((high - low).max())
        if spread and spread * spread * min(weight / rows.size, 1) < SQUARES[0]:
            raise DataError(
                f"the target varies by only {spread:.3g} in rows that weigh {weight:.3g}, so its "
                "squares would underflow. Multiply it by a power of ten"
            )
        return rows.weights

    def numbers(self, target: Array, rows: Rows) -> Sequence[Array]:
        targets = np.atleast_2d(target.T)
        return [*targets, *(targets * targets)]

    def tally(self, totals: Totals) -> Any:
        weight, sums, origin = totals
        means, count = sums / weight, len(sums) // 2
        if count == 1:
            return _moments(weight, origin, *means)
        return tuple(_moments(weight, origin[i], means[i], means[count + i]) for i in range(count))

    def value(self, tally: Any) -> Any:
        return tally.mean if isinstance(tally, Moments) else tuple(each.mean for each in tally)

    def risk(self, tally: Any) -> Any:
        if isinstance(tally, Moments):
            return tally.weight * tally.variance
        return sum(each.weight * each.variance for each in tally)

    def orderings(self, totals: Totals) -> Array:
        means: Array = totals.sums[: len(totals.sums) // 2] / totals.weight
        return means


def _moments(weight: Any, origin: Any, shift: Any, square: Any) -> Moments:
    return Moments(weight, origin + shift, abs(square - shift * shift))


class Events(NamedTuple):
    """The tally of a count. `deviance` is per unit of weight."""

    weight: float
    events: float
    exposure: float
    deviance: float


@frozen(kw_only=True)
class rates(Elementwise):
    """Counts of events. A node predicts events per unit of `exposure`, and risks the deviance.

    Without that column, every row has an exposure of 1.

    >>> import treelib_fp as tl
    >>> config = tl.cart(statistic=rates(exposure="years"), impurity=poisson_deviance)
    >>> tree = tl.grow({"x": [0, 0, 1], "years": [1, 3, 2], "claims": [0, 1, 6]}, "claims", config)
    >>> tl.predict(tree, {"x": [0, 1]})
    array([0.25, 3.  ])
    """

    exposure: Name | None = None

    @property
    def columns(self) -> tuple[Name, ...]:  # type: ignore[override]
        return () if self.exposure is None else (self.exposure,)

    def weigh(self, rows: Rows) -> Array:
        """The rows' own weights, once it is clear that they hold counts and exposures."""
        if (least := one_target(rows, self).min()) < 0:
            raise DataError(f"{self!r} needs counts, but the target holds {least}")
        for name in self.columns:
            bad = rows[name]
            if bad.dtype == float:
                bad = bad[~(np.isfinite(bad) & (bad > 0))]
            if len(bad):
                raise DataError(
                    f"column {name!r}: an exposure must be a finite number above 0, got "
                    f"{bad.item(0)!r}. Drop those rows, or give them weight 0"
                )
        return rows.weights

    def numbers(self, target: Array, rows: Rows) -> Sequence[Array]:
        exposure = np.ones(rows.size) if self.exposure is None else rows[self.exposure]
        return target, exposure, _likelihood(target, exposure)

    def tally(self, totals: Totals) -> Events:
        events, exposure, saturated = totals.sums
        lost = saturated - _likelihood(events, exposure)
        is_real = lost > MARGIN * (abs(saturated) + events)  # and not what rounding left over
        deviance = 2 * np.where(is_real, lost, 0) / totals.weight
        return Events(totals.weight, events, exposure, deviance)

    def value(self, tally: Events) -> Any:
        return tally.events / tally.exposure

    def risk(self, tally: Events) -> Any:
        return tally.weight * tally.deviance

    def loss(self, answers: Array, rows: Rows) -> Any:
        """Each row's deviance. A rate of 0 counts as a tiny one, so that the loss is finite."""
        events, exposure, saturated = self.numbers(rows.target, rows)
        rate = np.maximum(answers, MARGIN * events / exposure + TINY)
        return 2 * (saturated - events * np.log(rate) - events + rate * exposure)

    def orderings(self, totals: Totals) -> Array:
        keys: Array = totals.sums[:1] / totals.sums[1]
        return keys


def _likelihood(events: Any, exposure: Any) -> Any:
    return events * np.log(np.maximum(events / exposure, TINY))


def poisson_deviance(tally: Events) -> Any:
    """The mean of 2 (y log(y / m) - y + m), where m is a row's expected count; for `rates()`."""
    if not isinstance(tally, Events):
        raise TypeError("poisson_deviance needs statistic=rates()")
    return tally.deviance
