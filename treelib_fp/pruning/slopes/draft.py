"""A tree and its slopes as the columns of one model, and the way from there to a `Tree`."""

from itertools import product
from typing import Any

import numpy as np
from attrs import define, evolve, field
from toolz import groupby

from treelib_fp.arrays import Floats, Floats2, Ints
from treelib_fp.errors import DataError
from treelib_fp.parts.monotonic import Monotone
from treelib_fp.pruning.slopes.ridge import Ridge
from treelib_fp.pruning.slopes.terms import pieces, places, rounded, scale_of
from treelib_fp.pruning.training import Site, Training
from treelib_fp.table.table import Rows
from treelib_fp.tree.linear import Linear, Link, Term
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree
from treelib_fp.tree.splits import Threshold
from treelib_fp.tree.values import Moments, Name

SPLIT_PENALTY, SLOPE_PENALTY = 0.5, 1.0

FINE = 0.01
"""Rounding a number moves a typical score by no more than this share of the noise's deviation."""


@define(eq=False)
class DraftNode:
    """A node. `way` has what its rows hold in the model's columns for the splits above it."""

    site: Site
    way: dict[int, float]
    branch: Branch | None = None
    children: tuple["DraftNode", ...] = ()


@define(eq=False)
class Draft:
    """The `model` of some `rows`, whose scores count in a `unit` from an `origin`.

    `places` has each node before its children, and `slopes` the term of each column that has one.
    `signs` has the direction of each monotone feature.
    """

    training: Training
    rows: Rows
    model: Ridge
    origin: float
    unit: float
    signs: dict[Name, int]
    places: list[DraftNode]
    slopes: dict[int, Term] = field(factory=dict)

    @classmethod
    def of(cls, training: Training) -> "Draft":
        """The intercept alone."""
        site, order = training.site, training.config.inherit
        weights = np.bincount(site.rows.index, site.rows.weights)
        index = weights.nonzero()[0].astype(np.int32)
        rows = Rows(site.rows.table, index, np.asarray(weights[index], float))
        link, target, origin, unit = _target(training, rows)
        model = Ridge(link, target, rows.weights / training.schema.row_weight)
        signs = order.signs if isinstance(order, Monotone) else {}
        return cls(training, rows, model, origin, unit, signs, [DraftNode(site, {0: 1.0})])

    @property
    def leaves(self) -> list[DraftNode]:
        return [place for place in self.places if place.branch is None]

    def overlapping(self, term: Term) -> list[Term]:
        """The model's terms that cover some of the same values."""
        alike = (
            x for x in self.slopes.values() if (x.feature, x.level) == (term.feature, term.level)
        )
        return [x for x in alike if x.low < term.high and term.low < x.high]

    def drop_slope(self, column: int) -> None:
        """Leave out the term of a column."""
        del self.slopes[column]
        self.model.drop(column)

    def add_slope(self, term: Term, column: Floats) -> None:
        """Take in a term with its scaled offsets. One whose end it covers keeps the rest."""
        for old in self.overlapping(term):
            self.drop_slope(next(at for at, each in self.slopes.items() if each is old))
            rest = (term.high, old.high) if term.low == old.low else (old.low, term.low)
            kept = pieces(old, self.rows, [rest])
            for each in zip(kept.terms, kept.columns, strict=True):
                self.add_slope(*each)
        self.slopes[self.model.add(column, SLOPE_PENALTY)] = term

    def add_split(self, place: DraftNode, branch: Branch) -> None:
        """Divide a leaf. A child's column is its part of each row, less its share of the leaf."""
        (sites,) = self.training.changed(inherit=None).divide([place.site], [branch])
        size, (index, weights) = len(self.rows.table), (self.rows.index, self.rows.weights)
        held = np.array([np.bincount(x.rows.index, x.rows.weights, size)[index] for x in sites])
        shares, whole = held.sum(axis=1) / held.sum(), held.sum(axis=0)
        columns = [
            self.model.add((held[child] - shares[child] * whole) / weights, SPLIT_PENALTY)
            for child in range(1 if len(sites) == 2 else len(sites))
        ]
        steps = np.eye(len(sites)) - shares
        ways = (place.way | dict(zip(columns, step, strict=False)) for step in steps)
        place.branch, place.children = branch, tuple(map(DraftNode, sites, ways))
        self.places += place.children

    def bounds(self) -> Floats2:
        """The combinations of the coefficients that must not be negative."""
        own = np.eye(len(self.model.coefficients))
        if not self.signs:
            return own[:0]
        ways, (lower, upper) = self._ways(), self._ordered()
        signed = [own[at] * self.signs.get(term.feature, 0) for at, term in self.slopes.items()]
        return np.vstack([ways[upper] - ways[lower], *signed])

    def _ways(self) -> Floats2:
        """What turns the coefficients into each node's intercept."""
        ways = np.zeros((len(self.places), len(self.model.coefficients)))
        for own, place in zip(ways, self.places, strict=True):
            own[list(place.way)] = list(place.way.values())
        return ways

    def _ordered(self) -> Ints:
        """Two rows of nodes, from the two sides of monotone cuts: none may exceed its partner."""

        def below(top: DraftNode) -> list[int]:
            depth = len(path := top.site.path)
            return [at for at, x in enumerate(self.places) if x.site.path[:depth] == path]

        pairs: list[tuple[int, ...]] = []
        for place in self.places:
            split = place.branch and place.branch.split
            if isinstance(split, Threshold) and (sign := self.signs.get(split.feature)):
                pairs += product(*map(below, place.children[:2][::sign]))
        return np.array(pairs, int).reshape(-1, 2).T

    def tree(self) -> Tree:
        """Round the slopes, refit the leaves to them, and round those."""
        model, bounds = self.model, self.bounds()
        fine = FINE * max(model.noise, 1e-10) ** 0.5 * self.unit
        terms = self._rounded_terms(fine)
        splits = np.setdiff1d(np.arange(len(model.coefficients)), list(self.slopes))
        model.fit(bounds, free=splits)
        exact = self.origin + self.unit * self._ways() @ model.coefficients
        intercepts = np.array([[rounded(each, places(fine, 1)) for each in own] for own in exact])
        lower, upper = self._ordered()
        while (intercepts[lower] > intercepts[upper]).any():  # by rounding
            np.maximum.at(intercepts, upper, intercepts[lower])
        seen = self.training.leaves(*self.training.joined([place.site for place in self.places]))
        made: dict[DraftNode, Node] = {}
        for place, leaf, own in reversed([*zip(self.places, seen, intercepts, strict=True)]):
            value = Linear(self._amount(own), terms, model.link, joint=True)
            made[place] = _node(place, evolve(leaf, value=value, probabilities=None), made)
        return self.training.tree(made[self.places[0]])

    def _rounded_terms(self, fine: float) -> tuple[Term, ...]:
        """Round the slopes to two digits or more, and return the terms, the strongest first."""
        coefficients, terms = self.model.coefficients.copy(), []
        for at, term in self.slopes.items():
            slopes = coefficients[at] * (factor := self.unit / scale_of(term))
            if (size := abs(slopes).max()) * term.spread < fine / 10:
                coefficients[at] = 0
                continue
            decimals = max(places(size, 2), places(10 * fine / term.spread, 1))
            slopes = np.array([rounded(each, decimals) for each in slopes])
            coefficients[at] = slopes / factor
            terms.append(evolve(term, slope=self._amount(slopes)))
        self.model.assign(coefficients)
        terms.sort(key=lambda x: -np.ptp(np.append(x.slope, 0)) * x.spread)
        by_feature = groupby(lambda term: (term.feature,), terms).values()
        return tuple(x for own in by_feature for x in sorted(own, key=lambda term: term.low))

    def _amount(self, numbers: Floats) -> Any:
        return numbers if self.model.link == "softmax" else numbers[0]


def _node(place: DraftNode, leaf: Leaf, made: dict[DraftNode, Node]) -> Node:
    """A place's node. A split that later steps have made idle is dropped."""
    children = [made[child] for child in place.children]
    if place.branch is None:
        return leaf
    if all(isinstance(x, Leaf) and x.value == children[0].value for x in children):
        return evolve(leaf, value=children[0].value)
    return Branch(place.branch.split, children, place.branch.fallback, *leaf.figures)


def _target(training: Training, rows: Rows) -> tuple[Link, Floats2, float, float]:
    """The link, what to fit, and its origin and unit."""
    if classes := len(training.schema.classes):
        indicators = (np.arange(classes)[:, None] == rows.target).astype(float)
        return ("logistic", indicators[1:], 0, 1) if classes == 2 else ("softmax", indicators, 0, 1)
    (root,) = training.leaves(rows, np.array([0, rows.size]))
    if not isinstance(root.tally, Moments) or root.value != root.tally.mean:
        several = " of several targets" if rows.target.ndim > 1 else ""
        raise DataError(
            "shared_slopes() fits classes or the mean of one target, and not the statistic "
            f"{training.config.statistic!r}{several}"
        )
    unit = root.tally.variance**0.5
    return "identity", (rows.target[None] - root.value) / (unit or 1), root.value, unit or 1
