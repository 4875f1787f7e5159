"""A linear, logistic or softmax model that gains one column at a time, fitted by ridge regression.

Arrays have the rows along their last axis. Weights count observations.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import define, field

from treelib_fp.arrays import Floats, Floats2, Ints
from treelib_fp.pruning.slopes.sums import crossed, weighed
from treelib_fp.pruning.slopes.terms import CandidateTerms
from treelib_fp.tree.linear import Link

LEAST_CURVATURE = 0.02
"""When columns are compared, no row counts as surer than this, as in LogitBoost."""

INTERCEPT_PENALTY = 1e-3
"""Keeps the score of a class without rows finite."""

STIFFNESS = 4
"""In regression a penalty counts so many times the share of the variance that is unexplained."""

MOST_STEPS = 20

EXACT = 1e-14
"""A fit that leaves this share of the variance has nothing more to explain."""


class Fitted(NamedTuple):
    """What some scores leave: the loss, and for each row the errors and the loss's curvature."""

    loss: float
    errors: Floats2
    curvatures: Floats2


@define(eq=False)
class Ridge:
    """`target` is (scores, rows): a standardised number, or an indicator for each score's class.

    The model's columns are the first of `_room`, and `coefficients` is (columns, scores).
    In regression the rows' weights never change, so the columns' `_products` with each other and
    their `_overlaps` with candidates are kept.
    """

    link: Link
    target: Floats2
    weights: Floats
    coefficients: Floats2 = field(init=False)
    penalties: Floats = field(init=False)
    fitted: Fitted = field(init=False)
    observations: float = field(init=False)
    _room: Floats2 = field(init=False)
    _products: Floats2 = field(init=False)
    _overlaps: dict[CandidateTerms, Floats2] = field(init=False, factory=dict)

    def __attrs_post_init__(self) -> None:
        start, self.observations = weighed(self.target, self.weights), float(self.weights.sum())
        if self.link == "identity":
            start = np.zeros(1)
        elif self.link == "logistic":
            start = np.log((start + 0.5) / (self.observations - start + 0.5))
        else:
            start = np.log(start + 0.5) - np.log(start + 0.5).mean()
        self.coefficients, self.penalties = start[None], np.array([INTERCEPT_PENALTY])
        self._room = np.ones((1, len(self.weights)))
        self._products = np.array([[self.observations]])
        self.fitted = self._fitted(self.coefficients)

    @property
    def columns(self) -> Floats2:
        return self._room[: len(self.coefficients)]

    @property
    def freedom(self) -> int:
        """How many free numbers a column adds."""
        return max(len(self.target) - 1, 1)

    @property
    def noise(self) -> float:
        """What a column of pure noise is expected to gain, for each free number."""
        if self.link != "identity":
            return 1.0
        spare = max(self.observations - len(self.coefficients), 1)
        return max(2 * self.fitted.loss / spare, EXACT)

    @property
    def stiffness(self) -> float:
        """What the penalties are multiplied by. Data without noise are not shrunk."""
        return STIFFNESS * self.noise if self.link == "identity" else 1.0

    def add(self, column: Floats, penalty: float) -> int:
        """Take in a column, with coefficients of 0, and return its position."""
        if (count := len(self.coefficients)) == len(self._room):
            self._room = np.concatenate([self._room, np.empty((count + 7, len(column)))])
        self._room[count] = column
        self.coefficients = np.vstack([self.coefficients, np.zeros(len(self.target))])
        self.penalties = np.append(self.penalties, penalty)
        if self.link == "identity":
            self._products = np.pad(self._products, (0, 1))
            own = weighed(self.columns, column * self.weights)
            self._products[count] = self._products[:, count] = own
        return count

    def curvature(self) -> Floats:
        """One curvature for each row, whatever the number of classes."""
        mean: Floats = self.fitted.curvatures.sum(axis=0) / self.freedom
        return np.maximum(mean, LEAST_CURVATURE)

    def _weighted(self) -> tuple[Floats, Floats2]:
        """The rows' weights times their curvatures, and the columns' products under those."""
        if self.link == "identity":
            return self.weights, self._products
        weights = self.weights * self.curvature()
        return weights, crossed(self.columns * weights, self.columns)

    def _inverse(self, products: Floats2) -> Floats2:
        return np.asarray(np.linalg.inv(products + np.diag(self.stiffness * self.penalties)), float)

    def worths(self) -> Floats:
        """Wald's statistic of each of the model's columns: what it would gain as a candidate."""
        variances = self._inverse(self._weighted()[1]).diagonal()
        worths: Floats = (self.coefficients**2).sum(axis=1) / variances
        return worths

    def drop(self, column: int) -> None:
        """Blank a column. The others keep their positions."""
        self._room[column] = self.coefficients[column] = 0
        for products in self._products, self._products.T, *self._overlaps.values():
            products[column : column + 1] = 0
        self.assign(self.coefficients)

    def judged(self, candidates: CandidateTerms) -> tuple[Floats, Floats2]:
        """Rao's score statistic of each candidate, and the gradients."""
        weights, products = self._weighted()
        known = self._overlaps.get(candidates, np.empty((0, len(candidates.terms))))
        fresh, scores = self.columns[len(known) :], len(self.target)
        both = np.empty((scores + len(fresh), len(weights)))
        np.multiply(self.fitted.errors, self.weights, out=both[:scores])
        np.multiply(fresh, weights, out=both[scores:])
        found = crossed(both, candidates.columns)
        pulls, overlaps = found[:scores], np.concatenate([known, found[scores:]])
        if self.link == "identity":
            self._overlaps[candidates] = overlaps
            sizes = candidates.mean_squares * self.observations
        else:
            sizes = weighed(candidates.squares, weights)
        apart = sizes - (overlaps * (self._inverse(products) @ overlaps)).sum(axis=0)
        return (pulls**2).sum(axis=0) / (np.maximum(apart, 0) + 2 * self.stiffness), pulls

    def interactions(self, among: Sequence[int]) -> Floats2:
        """About what the product of each two of some columns would gain."""
        columns = self.columns[among]
        pulls = np.array(
            [crossed(columns * (x * self.weights), columns) for x in self.fitted.errors]
        )
        squares = columns * columns
        sizes = crossed(squares * (self.weights * self.curvature()), squares)
        gains: Floats2 = (pulls**2).sum(axis=0) / (sizes + 2 * self.stiffness)
        return gains

    def fit(self, bounds: Floats2, enough: float = 1e-4, free: slice | Ints = slice(None)) -> None:
        """Take Newton steps, until one takes off no more than the share `enough` of the loss.

        Only the `free` coefficients move, and `bounds @ coefficients` stays at or above 0. With
        more than two classes the curvature between classes is left out.
        """
        for _ in range(MOST_STEPS):
            penalties, before = self.stiffness * self.penalties, self.coefficients
            step = np.zeros_like(before)
            step[free] = self._step(penalties, bounds, free)
            start = self.fitted.loss + penalties @ (before**2).sum(axis=1) / 2
            for size in 0.5 ** np.arange(12):
                fitted = self._fitted(after := before + size * step)
                if (gain := start - fitted.loss - penalties @ (after**2).sum(axis=1) / 2) >= 0:
                    self.coefficients, self.fitted = after, fitted
                    break
            if gain <= enough * start:
                return

    def assign(self, coefficients: Floats2) -> None:
        """Set the coefficients."""
        self.coefficients, self.fitted = coefficients, self._fitted(coefficients)

    def _step(self, penalties: Floats, bounds: Floats2, free: slice | Ints) -> Floats2:
        columns, now = self.columns[free], self.coefficients
        pulls = crossed(self.fitted.errors * self.weights, columns) - (now.T * penalties)[:, free]
        if self.link == "identity":
            products = [self._products[free][:, free]]
        else:
            products = [
                crossed(columns * x, columns) for x in self.fitted.curvatures * self.weights
            ]
        grams = np.array(products) + np.diag(penalties[free])
        if len(bounds):
            return _bounded(grams[0], pulls[0], bounds[:, free], -bounds @ now[:, 0])[:, None]
        steps: Floats2 = np.asarray(np.linalg.solve(grams, pulls[:, :, None]), float)[:, :, 0].T
        return steps * self.freedom / len(self.target)

    def _fitted(self, coefficients: Floats2) -> Fitted:
        scores = np.einsum("ck,cn->kn", coefficients, self.columns)
        target, weights = self.target, self.weights
        if self.link == "identity":
            errors = target - scores
            return Fitted(float(weighed(errors[0] ** 2, weights)) / 2, errors, np.ones_like(errors))
        top = np.maximum(scores[0], 0) if self.link == "logistic" else scores.max(axis=0)
        odds = np.exp(scores - top)
        total = odds.sum(axis=0) + (np.exp(-top) if self.link == "logistic" else 0)
        loss = weighed(np.log(total) + top - (target * scores).sum(axis=0), weights)
        odds /= total
        return Fitted(float(loss), target - odds, odds * (1 - odds))


def _bounded(gram: Floats2, pull: Floats, bounds: Floats2, least: Floats) -> Floats:
    """A Newton step with `bounds @ step >= least`: the worst breach is held tight, in turn."""
    step = unbounded = np.linalg.solve(gram, pull)
    pushes, held = np.linalg.solve(gram, bounds.T), []
    for _ in pull:
        slack = (bounds @ step - least).round(10)
        if slack.min() >= 0:
            break
        held.append(int(slack.argmin()))
        short = least[held] - bounds[held] @ unbounded
        forces = np.linalg.lstsq(bounds[held] @ pushes[:, held], short, rcond=None)[0]
        step = unbounded + pushes[:, held] @ forces
    return np.asarray(step, float)
