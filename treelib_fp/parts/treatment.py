"""The effect of a treatment in a randomised trial: its statistic, impurity and score."""

from collections.abc import Sequence
from itertools import compress
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Array, Bools, Ints
from treelib_fp.errors import DataError, PartError
from treelib_fp.inference.contrasts import Prognosis, units_of, with_effects
from treelib_fp.options import number_from
from treelib_fp.parts.impurities import TINY
from treelib_fp.parts.independence import independence
from treelib_fp.parts.prognosis import prognosis_of, with_target
from treelib_fp.parts.statistics import Elementwise, moments, one_target
from treelib_fp.protocols.binding import schema_of
from treelib_fp.protocols.statistic import Answers, Totals
from treelib_fp.protocols.views import Candidate
from treelib_fp.table.diagnose import warn_caller
from treelib_fp.table.table import Rows
from treelib_fp.table.wording import some
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Description, Name, at_least

if TYPE_CHECKING:
    from treelib_fp.pruning.training import Training

CONTROLS = "control", "placebo", "untreated", "no", "false"
"""Labels that can only be those of the control arm."""

UNBALANCED = 1e-6
"""A feature whose test against the arms has a smaller p-value was not left to chance."""


class Arms(NamedTuple):
    """The tally of a trial while splits are chosen."""

    treated_weight: float
    treated_mean: float
    treated_variance: float
    control_weight: float
    control_mean: float
    control_variance: float

    @property
    def effect(self) -> float:
        """The mean of the treated less that of the controls."""
        return self.treated_mean - self.control_mean

    def describe_in(self, tree: object) -> Description:
        """The effect alone: rows that chose the splits cannot tell its error."""
        return Description({"effect": self.effect}, "effect", title="effect on")


class Cohort(NamedTuple):
    """All the rows: the `cell` that marks the treated, their `share`, and the `mean` outcome."""

    cell: float
    share: float
    mean: float
    effect: float


@frozen(kw_only=True)
class effects(Elementwise):
    """Both arms of a trial. A node predicts the mean of the treated less that of the controls.

    `treated` is the label of that arm in the column `treatment`. The risk is the R-loss of Nie and
    Wager (2021): the least sum over e of (y - mean y - e (treated - share treated))².
    Under `honest`, nodes hold an `Effect`. To `adjust` is then to take from every outcome what
    the half that chooses the splits learns of it from the features, which cuts the noise.

    >>> import treelib_fp as tl
    >>> config = tl.cart(statistic=effects(treatment="pill"), impurity=effect_loss)
    >>> tl.grow({"x": [0] * 4, "pill": [1, 1, 0, 0], "y": [5, 7, 1, 3]}, "y", config).root.value
    4.0
    """

    treatment: Name
    treated: Any = None
    adjust: bool = True
    trial: Cohort = field(default=Cohort(1.0, 0.5, 0.0, 0.0), repr=False)
    prognosis: Prognosis | None = field(default=None, eq=False, repr=False)

    centred = True
    needs_rows = True

    @property
    def columns(self) -> tuple[Name, ...]:  # type: ignore[override]
        return (self.treatment,)

    def shaped(self, rows: Rows) -> Self:
        seen = self._seeing(rows)
        _check_balance(rows, seen._is_treated(rows))
        return seen

    def _seeing(self, rows: Rows) -> Self:
        outcome, cell = one_target(rows, self), self._treated_cell(rows)
        weights, is_treated = moments().weigh(rows), self._cells(rows) == cell
        treated, control = (
            np.average(outcome[x], weights=weights[x]) for x in (is_treated, ~is_treated)
        )
        share, effect = float(weights[is_treated].sum() / rows.weight), float(treated - control)
        return evolve(self, trial=Cohort(cell, share, float(control + share * effect), effect))

    def _cells(self, rows: Rows) -> Array:
        return rows.table.cells(self.treatment)[rows.index]

    def _treated_cell(self, rows: Rows) -> float:
        cells, column = self._cells(rows), f"the treatment column {self.treatment!r}"
        if self.treatment in rows.table.layout.target:
            raise DataError(f"{column} is the target too. The target is the outcome of the trial")
        if blank := np.isnan(cells).sum():
            raise DataError(f"{column} is missing in {blank:,} of the rows. Drop those")
        distinct: list[float] = np.unique(cells).tolist()
        values = map(rows.table.fields[self.treatment].value, distinct)
        labels = [int(x) if isinstance(x, float) and x.is_integer() else x for x in values]
        if len(labels) != 2:
            found = "one arm" if len(labels) == 1 else f"{len(labels):,} arms"
            advice = ". Keep the rows of the two to compare, or merge some" * (len(labels) > 2)
            raise DataError(
                f"{column} has {found}, {some(labels)}, and an effect needs two{advice}"
            )
        if self.treated is not None:
            if self.treated not in labels:
                raise DataError(f"treated={self.treated!r}, but {column} has {some(labels)}")
            return distinct[labels.index(self.treated)]
        if sum(controls := [_is_control(*labels), _is_control(*labels[::-1])]) != 1:
            raise DataError(
                f"{column} has {some(labels)}, which does not tell which arm is treated. "
                f"Say so: treated={labels[0]!r} or treated={labels[1]!r}"
            )
        return distinct[controls.index(False)]

    def _is_treated(self, rows: Rows) -> Bools:
        is_treated: Bools = self._cells(rows) == self.trial.cell
        return is_treated

    def strata(self, rows: Rows) -> Ints:
        return self._is_treated(rows).astype(np.int64)

    def numbers(self, target: Array, rows: Rows) -> Sequence[Array]:
        treated = self._is_treated(rows)
        ones, others = treated * target, ~treated * target
        return treated, ones, ones * ones, ~treated, others, others * others

    def tally(self, totals: Totals) -> Arms:
        return Arms(*_arm(totals.sums[:3], totals.origin), *_arm(totals.sums[3:], totals.origin))

    def value(self, tally: Arms) -> Any:
        return tally.effect

    def risk(self, tally: Arms) -> Any:
        (treated, one, ones, control, other, others), (_, share, mean, _) = tally, self.trial
        level = share * one + (1 - share) * other - mean  # of the arms' means, the part left over
        scale = np.maximum(treated * (1 - share) ** 2 + control * share**2, TINY)
        risk = treated * ones + control * others + treated / scale * control * level**2
        rounding = 1e-30 * (one**2 + other**2) + 1e-14 * (one - other) ** 2
        return np.where(risk > (treated + control) * rounding, risk, 0.0)

    def answers(self, totals: Totals) -> Answers:
        if not totals.sums[::3].all():
            raise PartError(
                "a node has rows of one arm only, and so no effect. The score must keep both arms "
                "in every child, as effect_gain() does"
            )
        return super().answers(totals)

    def loss(self, answers: Array, rows: Rows) -> Any:
        """Each row's R-loss, less that of one effect for all, with which most noise cancels."""
        _, share, mean, effect = self.trial
        exposed, outcome = self._is_treated(rows) - share, rows.target - mean
        return (outcome - answers * exposed) ** 2 - (outcome - effect * exposed) ** 2

    def orderings(self, totals: Totals) -> Array:
        """By the effect. An arm that a level lacks counts as that of all the levels."""
        weights, sums = totals.sums[::3], totals.sums[1::3]
        overall = sums.sum(-1, keepdims=True) / np.maximum(weights.sum(-1, keepdims=True), TINY)
        means = np.where(weights > 0, sums / np.maximum(weights, TINY), overall)
        keys: Array = means[:1] - means[1:]
        return keys

    def choosing(self, training: "Training") -> "Training":
        rows = training.site.rows
        self._require_enough(rows, "the half that chooses the splits")
        prognosis = prognosis_of(training, self._is_treated(rows)) if self.adjust else None
        if prognosis is not None:
            rows = with_target(rows, rows.target - prognosis.values[rows.index])
        own = evolve(self._seeing(rows), prognosis=prognosis)
        return training.changed(statistic=own).at(training.site._replace(rows=rows))

    def estimated(self, tree: Tree, rows: Rows) -> Tree:
        self._require_enough(rows, "the rows that estimate the effects")
        return with_effects(tree, rows, self._is_treated(rows), self.prognosis)

    def _require_enough(self, rows: Rows, which: str) -> None:
        (units, copies), is_treated = units_of(rows), self._is_treated(rows)
        treated, control = (copies[np.unique(units[x])].sum() for x in (is_treated, ~is_treated))
        if not at_least(min(treated, control), 2):
            what = "observations" if rows.table.groups is None else "groups"
            raise DataError(
                f"there are too few {what}: {treated:g} treated and {control:g} of the controls "
                f"are in {which}. That takes 2 of each, so a trial needs at least 4 of each"
            )


def _check_balance(rows: Rows, is_treated: Bools) -> None:
    """Warn of features that tell the arms apart. The test takes rows to be independent."""
    if rows.table.groups is not None or rows.table.counts is None:
        return
    schema, bounds = schema_of(rows.table), np.array([0, rows.size])
    names, arms = list(schema.layout.by_name), with_target(rows, is_treated.astype(float))
    tests = independence(arms, bounds, moments(), schema, np.ones((1, len(names)), bool))
    if found := list(compress(names, tests.p_values[0] < UNBALANCED)):
        warn_caller(
            f"the arms differ in {some(found)} by far more than chance, so the effects or their "
            "intervals may be wrong. Pass ignore= for what was measured after the treatment, "
            "groups= if whole groups were assigned, or weights= if the rows' chances differed"
        )


def _is_control(label: Any, other: Any) -> bool:
    if isinstance(label, Real) and isinstance(other, Real):
        return (label == 0 and float(other) > 0) or (label == -1 and other == 1)
    return isinstance(label, str) and label.lower() in CONTROLS


def _arm(sums: Any, origin: Any) -> tuple[Any, Any, Any]:
    """A weight, a mean and a variance. Without rows, the mean is the origin."""
    weight = sums[0]
    divisor = weight + TINY
    shift = sums[1] / divisor
    return weight, origin + shift, abs(sums[2] / divisor - shift * shift)


def effect_loss(tally: Arms) -> Any:
    """Minus the squared effect, which is its squared error less a constant; for `effects(...)`."""
    if not isinstance(tally, Arms):
        raise TypeError("effect_loss needs statistic=effects(treatment=...)")
    return -(tally.effect**2)


@frozen(kw_only=True)
class effect_gain:
    """The honest criterion of Athey and Imbens (2016), for `effects(...)`.

    It is the variance of the children's effects, less twice what the split adds to the variance of
    their estimates: once for the luck of these rows, and once for the noise of the other half.
    Each level beyond two brings more luck, and costs the variance of the node's own estimate.
    Every child needs `min_arm` observations of each arm.
    """

    min_arm: float = field(default=10, validator=number_from(1))

    def __call__(self, candidate: Candidate) -> Any:
        parent, unit = candidate.parent, candidate.node.schema.row_weight
        if not isinstance(parent, Arms):
            raise TypeError("effect_gain() needs statistic=effects(treatment=...)")
        children, weights, overall = candidate.children, candidate.weights, parent.effect
        gaps, placed = np.stack([each.effect - overall for each in children]), weights.sum()
        weighed = weights * gaps
        spread = weighed @ gaps - weighed.sum() ** 2 / placed
        before = placed * _noise(parent)
        noise = np.maximum(weights @ np.stack(list(map(_noise, children))) - before, 0)
        gain = spread - unit * (2 * noise + np.maximum(candidate.levels - 2, 0) * before)
        least = np.stack([np.minimum(x.treated_weight, x.control_weight) for x in children]).min()
        return np.where(at_least(least, self.min_arm * unit), gain / candidate.node.weight, -np.inf)


def _noise(arms: Arms) -> Any:
    """The variance of the effect's estimate, if a unit of weight is an observation."""
    treated, control = arms.treated_weight + TINY, arms.control_weight + TINY
    return arms.treated_variance / treated + arms.control_variance / control
