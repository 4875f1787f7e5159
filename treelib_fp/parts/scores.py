"""Scores: plain functions of one candidate, and those that are made of others."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from operator import add
from typing import Any, Generic, Self, TypeVar

import numpy as np
from attrs import frozen

from treelib_fp.errors import brief, name_of
from treelib_fp.inference.router import route
from treelib_fp.options import function
from treelib_fp.parts.impurities import TINY, entropy, shares
from treelib_fp.parts.options import Pairs, pairs, require_features
from treelib_fp.protocols.config import Score
from treelib_fp.protocols.views import Candidate, Schema
from treelib_fp.table.table import Rows
from treelib_fp.tree.values import Moments, Name

T = TypeVar("T")

FREE_LEVELS = 32
"""A column with no more levels than this at a node is not charged for them."""


def gain(candidate: Candidate) -> Any:
    """The drop in impurity, times the share of the node's weight that the split places."""
    return candidate.placed_share * candidate.impurity_drop


def split_information(candidate: Candidate) -> Any:
    """The entropy of the children's weights, with the unplaced rows as one more (Quinlan 1993)."""
    placed = candidate.placed_share
    return placed * entropy(candidate.weights) + entropy(np.stack([placed, 1 - placed]))


def gain_ratio(candidate: Candidate) -> Any:
    """Gain per bit of split information, which holds back splits with many children."""
    return gain(candidate) / split_information(candidate)


def twoing(candidate: Candidate) -> Any:
    """pL pR / 4 times the squared sum of |p(j|L) - p(j|R)| (Breiman et al. 1984).

    It is computed from each child's distance to the parent, which extends it to more children.
    """
    expected = shares(candidate.parent)
    children = zip(candidate.children, candidate.weights, strict=True)
    apart = sum(abs(child - weight * expected).sum() ** 2 / weight for child, weight in children)
    return apart / (4 * candidate.node.weight)


def chi_square(candidate: Candidate) -> Any:
    """Pearson's statistic for the table of children by classes, per unit of the node's weight."""
    inverse = 1 / np.maximum(shares(candidate.parent), TINY)
    children = zip(candidate.children, candidate.weights, strict=True)
    fit = sum(child / weight * child @ inverse for child, weight in children)
    return fit / candidate.node.weight - candidate.placed_share


def hellinger(candidate: Candidate) -> Any:
    """The distance between how two classes spread over the children (Cieslak and Chawla 2008).

    It ignores how rare a class is. With more classes it is the largest of one against the rest.
    """
    parent, children = candidate.parent, candidate.children
    if len(shares(parent)) == 2:
        squared = _hellinger([child[0] for child in children], [child[1] for child in children])
    else:
        squared = _hellinger(children, [child.sum() - child for child in children]).max()
    return candidate.placed_share * np.sqrt(squared)


def _hellinger(ones: Sequence[Any], others: Sequence[Any]) -> Any:
    """The squared distance, from two classes' weights in each child; 0 if either is absent."""
    a, b = np.maximum(reduce(add, ones), TINY), np.maximum(reduce(add, others), TINY)
    pairs = zip(ones, others, strict=True)
    gaps = [(np.sqrt(one / a) - np.sqrt(other / b)) ** 2 for one, other in pairs]
    return reduce(add, gaps) * (np.minimum(a, b) > TINY)


def adjusted_gain(candidate: Candidate) -> Any:
    """`gain`, except that over 32 levels keep only what exceeds chance, and an identifier nothing.

    Shuffled among `n` rows, `L` levels explain about `L / (n - 1)` of the target's variation, and
    seldom `4 * sqrt(L) / (n - 1)` more, which is three standard deviations. The split's own gain
    per share explained turns that into the impurity's units. Where rows lack a value, what is left
    falls to nothing as the levels become as many as the rows that have one. An identifier is never
    split by its levels, which would fit any small node, and no new row.

    >>> import treelib_fp as tl
    >>> rows = [(f"level {i % 40}", i % 2) for i in range(401)]
    >>> first = tl.rank_splits(rows, -1, tl.cart(score=adjusted_gain))[0]
    >>> round(first.score, 3)  # 0.5 less (40 + 25.3) * 0.5 / 400
    0.418
    """
    if candidate.names_identifiers:
        return -np.inf
    gained = gain(candidate)
    if candidate.levels <= FREE_LEVELS:
        return gained
    levels, unit = candidate.levels, candidate.node.schema.row_weight
    rows = np.maximum(candidate.weights.sum() / unit - 1, 1)
    present = np.maximum(candidate.present_weight / unit - 1, 1)
    chance, explained = (levels + 4 * np.sqrt(levels)) / rows, _explained(candidate)
    kept = gained * (1 - chance / np.maximum(explained, chance))
    kept = kept * _share(1 - levels / present, 1 - levels / rows)
    shortfall = np.maximum(chance - explained, 0)
    return kept - shortfall * candidate.placed_share * abs(candidate.impurity_before)


def _explained(candidate: Candidate) -> Any:
    """The share of the target's variation that lies between a split's children.

    For a tally of unknown form, the impurity has to stand for the variation.
    """
    parent, children, weights = candidate.parent, candidate.children, candidate.weights
    if isinstance(parent, Moments):
        within = sum(child.weight * child.variance for child in children) / parent.weight
        return _share(parent.variance - within, parent.variance)
    if isinstance(parent, np.ndarray) and parent.shape == (len(candidate.node.schema.classes),):
        return _cramers_v_squared(parent, children, weights)
    before = candidate.impurity_before
    return _share(before - candidate.impurity_after, abs(before))


def _cramers_v_squared(parent: Any, children: tuple[Any, ...], weights: Any) -> Any:
    """Pearson's chi-square as a share of the most that a table of its shape can have."""
    inverse, pairs = 1 / np.maximum(parent, TINY), zip(children, weights, strict=True)
    agreement = sum(child * inverse @ child / weight for child, weight in pairs)
    classes = np.rint(parent @ inverse)
    return _share(agreement - 1, np.minimum(classes, len(children)) - 1)


def _share(part: Any, whole: Any) -> Any:
    return part / np.where(whole > 0, whole, np.inf)


@frozen(repr=False)
class Blend(Generic[T]):
    """See `blend`."""

    terms: Pairs

    def __call__(self, argument: T) -> Any:
        return reduce(add, [weight * part(argument) for part, weight in self.terms])

    def __repr__(self) -> str:
        terms = ", ".join(f"{name_of(part)}: {weight}" for part, weight in self.terms)
        return f"blend({{{terms}}})"


def blend(weights: Mapping[Callable[[T], Any], float]) -> Blend[T]:
    """The weighted sum of some impurities, or of some scores.

    >>> from treelib_fp import entropy, gini
    >>> float(blend({gini: 0.5, entropy: 0.5})([1, 1]))
    0.75
    """
    terms = pairs(weights, "weight", zero=True)
    if not any(weight for _, weight in terms):
        raise ValueError(f"a blend needs a part with a weight above 0, got {brief(weights)}")
    return Blend(tuple((function(part), weight) for part, weight in terms if weight))


@frozen(repr=False)
class Penalties:
    """See `with_penalties`."""

    score: Score
    penalties: Pairs

    def bind(self, schema: Schema) -> Self:
        require_features(self._by_name, schema.layout, "with_penalties")
        return self

    @cached_property
    def _by_name(self) -> dict[Name, float]:
        return dict(self.penalties)

    def __call__(self, candidate: Candidate) -> Any:
        penalty = self._by_name.get(candidate.feature, 0.0)
        return self.score(candidate) - penalty

    def __repr__(self) -> str:
        return f"with_penalties({name_of(self.score)}, {self._by_name!r})"


def with_penalties(score: Score, penalties: Mapping[Name, float]) -> Penalties:
    """A score less a penalty for each named feature, which must then be that much better to win.

    >>> import treelib_fp as tl
    >>> config = tl.id3(score=with_penalties(tl.gain, {"outlook": 0.1}))
    >>> tl.grow(tl.datasets.play_tennis(), "play", config).root.split.feature
    'humidity'
    """
    return Penalties(function(score), pairs(penalties, "penalty", zero=True))


@frozen(repr=False)
class Vetoes:
    """See `with_vetoes`."""

    score: Score
    vetoes: tuple[Callable[[Candidate], Any], ...]

    def __call__(self, candidate: Candidate) -> Any:
        for veto in self.vetoes:
            forbids = veto(candidate)
            if not isinstance(forbids, bool | np.bool_):
                raise TypeError(f"a veto says True or False, but {name_of(veto)} said {forbids!r}")
            if forbids:
                return -np.inf
        return self.score(candidate)

    def __repr__(self) -> str:
        return f"with_vetoes({', '.join(map(name_of, (self.score, *self.vetoes)))})"


def with_vetoes(score: Score, *vetoes: Callable[[Candidate], Any]) -> Vetoes:
    """A score for only those candidates of which no veto is true. The vetoes run first, in order.

    >>> import treelib_fp as tl
    >>> config = tl.id3(score=with_vetoes(tl.gain, lambda c: len(c.children) > 2))
    >>> tl.grow(tl.datasets.play_tennis(), "play", config).root.split.feature
    'humidity'
    """
    return Vetoes(function(score), tuple(map(function, vetoes)))


def child_rows(candidate: Candidate) -> tuple[Rows, ...]:
    """The rows behind each of a candidate's tallies. A score that calls it sets `needs_rows`.

    Rows that lack the feature are in the child where this candidate tries them, if in any.
    """
    rows, children = candidate.node.rows, len(candidate.children)
    child = route(rows.table, rows.index, np.array([0, rows.size]), [candidate.split])
    placed = child >= 0
    if not candidate.missing_weight:
        weights = np.bincount(child[placed], rows.weights[placed], children)
        child[~placed] = np.argmax(candidate.weights - weights)
    return tuple(rows.take(child == i) for i in range(children))
