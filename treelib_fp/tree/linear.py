"""Linear models as the values of nodes.

A row's *score* is an intercept plus its terms, and a link turns that into the answer. A row that
is shared out among several nodes gets the mean of their scores.
"""

from collections.abc import Iterable
from math import inf, isfinite
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array, Floats, Floats2
from treelib_fp.errors import DataError
from treelib_fp.tree.checks import require
from treelib_fp.tree.formulas import formula
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Leaf, Tree
from treelib_fp.tree.stacks import unstacked
from treelib_fp.tree.values import Description, Name, native, typed

Link: TypeAlias = Literal["identity", "logistic", "softmax"]

Amount: TypeAlias = float | tuple[float, ...]
"""One number or, under the softmax link, one for each class."""

LEAST_SHARE = 1e-15
"""What a probability of 0 counts as, where it has to become a score."""


def _finite(number: Any) -> float:
    require(isfinite(number), "a linear model needs finite numbers, got {}", number)
    return float(number)


def _amount(given: Any) -> Amount:
    return tuple(map(_finite, given)) if isinstance(given, Iterable) else _finite(given)


@frozen
class Term:
    """A part of a `Linear`: `slope * (x - centre)`, with `x` held between `low` and `high`.

    `x` is a number, or an ordinal's position. With a `level`, it is 1 for that and 0 for the
    feature's others. A missing value or a new level counts as the centre, and so adds nothing.
    `spread` is the standard deviation of `x`, which only `importances` needs.

    >>> Term("age", 0.5, centre=40, high=70).offsets(np.array([30, 99, np.nan]))
    array([-10.,  30.,   0.])
    """

    feature: Name = field(eq=typed)
    slope: Amount = field(converter=_amount)
    centre: float = field(default=0.0, converter=_finite)
    spread: float = field(default=0.0, converter=_finite, kw_only=True)
    low: float = field(default=-inf, converter=float, kw_only=True)
    high: float = field(default=inf, converter=float, kw_only=True)
    level: Any = field(default=None, converter=native, eq=typed, kw_only=True)

    def __attrs_post_init__(self) -> None:
        is_range = self.low <= self.high and self.low < inf and self.high > -inf
        require(is_range, "a term cannot be held between {} and {}", self.low, self.high)

    def coding(self, feature: Feature) -> dict[Any, float] | None:
        """The `x` of each of a feature's levels, or `None` if the feature is a number."""
        if self.level is not None:
            return dict.fromkeys(feature.levels, 0.0) | {self.level: 1.0}
        return {x: float(at) for x, at in feature.codes.items()} if feature.levels else None

    def by_level(self, feature: Feature) -> dict[Any, float] | None:
        """The offset of each of a feature's levels, or `None` if the feature is a number."""
        if (coding := self.coding(feature)) is None:
            return None
        return dict(zip(coding, self.offsets(np.array([*coding.values()])).tolist(), strict=True))

    def offsets(self, x: Floats) -> Floats:
        """What the slope is multiplied by, for each `x`. NaN stands for one that is unknown."""
        offsets: Floats = x.clip(self.low, self.high) - self.centre
        offsets[np.isnan(offsets)] = 0
        return offsets


def _terms(terms: Iterable[Term]) -> tuple[Term, ...]:
    terms = tuple(terms)
    require(all(isinstance(x, Term) for x in terms), "each of {} must be a Term", terms)
    return terms


@frozen
class Linear:
    """A node's value that answers `link(intercept + the sum of the terms)`.

    The link is "identity" for a number, "logistic" for the probability of the second of two
    classes, and "softmax" for those of any classes, with an intercept and slopes for each.
    `joint` says that it was fitted together with the other nodes' values, so that no node can be
    cut or re-estimated alone.

    >>> import treelib_fp as tl
    >>> tree = tl.grow({"x": [1, 2]}, [0.0, 0.0], tl.cart_regression())
    >>> line = Linear(10, [Term("x", 3)])
    >>> tl.predict(tl.map_leaves(tree, lambda leaf: tl.Leaf(line, *leaf.figures[1:])), {"x": [2]})
    array([16.])
    """

    intercept: Amount = field(converter=_amount)
    terms: tuple[Term, ...] = field(default=(), converter=_terms)
    link: Link = "identity"
    joint: bool = field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        links = get_args(Link)
        require(self.link in links, "the link must be one of {}, got {}", links, self.link)
        amounts = self.intercept, *(term.slope for term in self.terms)
        sizes = {len(x) if isinstance(x, tuple) else None for x in amounts}
        fits = len(sizes) == 1 and (None in sizes) == (self.link != "softmax")
        each = "a number for each class" if self.link == "softmax" else "one number"
        require(fits, f"under the {self.link} link, each of {{}} must be {each}", amounts)

    def describe_in(self, tree: Tree) -> Description:
        """Its intercept, with its terms beside it or in a table that all the nodes share."""
        return formula(self, tree)

    @property
    def features(self) -> tuple[Name, ...]:
        """The columns that it reads."""
        return tuple(dict.fromkeys(term.feature for term in self.terms))


def linked(link: Link, scores: Floats2) -> Array:
    """The answer for each row of scores: a number, or a probability for each class.

    >>> linked("logistic", np.log([[3.0]]))
    array([[0.25, 0.75]])
    """
    if link == "identity":
        return scores[:, 0]
    scores = by_class(link, scores).clip(-1e300, 1e300)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Array = odds / odds.sum(axis=1, keepdims=True)
    return shares


def by_class(link: Link, amounts: Array) -> Array:
    """Scores or slopes along the last axis, with the 0 of the logistic link's first class."""
    return np.concatenate([np.zeros_like(amounts), amounts], -1) if link == "logistic" else amounts


class Lines(NamedTuple):
    """The linear values of a whole tree, by flat node id.

    `intercepts` is (nodes, scores). The terms are `shared` if all nodes have the same, and are
    else each node's `own`. A node with a plain value counts as a model without terms.
    """

    link: Link
    intercepts: Floats2
    shared: tuple[Term, ...]
    own: tuple[tuple[Term, ...], ...]
    joint: bool

    @property
    def terms(self) -> tuple[Term, ...]:
        """All the terms."""
        return *self.shared, *(term for terms in self.own for term in terms)


def lines_of(tree: Tree) -> Lines | None:
    """A tree's linear values, if it has any. It is a `DataError` if they do not suit the tree."""
    return tree.derived(_lines)


def require_separable(tree: Tree) -> Tree:
    """The tree, unless its nodes were fitted together, so that none can be changed alone."""
    values = tree.flat.values
    if getattr(values, "dtype", None) == np.dtype(object) and any(
        type(value) is Linear and value.joint for value in values.flat
    ):
        raise DataError(
            "this tree's leaves and slopes were fitted together, so pruning, editing or refitting "
            "its nodes would leave a wrong model. shared_slopes() sizes the tree itself: grow it "
            "with prune=None and without honest(), and lower max_leaves or max_slopes for a "
            "smaller one"
        )
    return tree


def require_features(tree: Tree, what: str) -> None:
    """Refuse to give something for each feature, if a term reads a column that is none."""
    lines = lines_of(tree)
    for name in (term.feature for term in (lines.terms if lines else ())):
        complaint = f"{what} are given by feature, and a term reads {{}}, which is not one"
        require(name in tree.layout.by_name, complaint, name)


def _lines(tree: Tree) -> Lines | None:
    flat, classes = tree.flat, len(tree.classes)
    if getattr(flat.values, "dtype", None) != np.dtype(object):
        return None
    values = unstacked(flat.values)
    if Linear not in set(map(type, values)):
        return None
    first = next(value for value in values if type(value) is Linear)
    link, size = first.link, np.size(first.intercept)
    suits = classes == {"identity": 0, "logistic": 2, "softmax": size}[link]
    require(suits, "a {} link with {} intercepts cannot answer for {} classes", link, size, classes)
    for at, value in enumerate(values):
        if type(value) is not Linear:
            values[at] = value = _constant(tree, at, link)
        alike = (value.link, np.size(value.intercept)) == (link, size)
        require(alike, "one tree cannot hold both {} and {}", first, value)
        for term in value.terms:
            _check_term(term, tree.layout.by_name.get(term.feature) or Feature(term.feature))
    shared = first.terms if all(value.terms == first.terms for value in values) else ()
    own = tuple(() if shared else value.terms for value in values)
    intercepts = np.array([value.intercept for value in values]).reshape(len(values), size)
    return Lines(link, intercepts, shared, own, any(value.joint for value in values))


def _constant(tree: Tree, node: int, link: Link) -> Linear:
    """The model that answers as a node with a plain value does."""
    leaf = Leaf(*(each[0] for each in tree.flat.figures(slice(node, node + 1))))
    if link == "identity":
        is_number = isinstance(leaf.value, float | int)
        require(is_number, "one tree cannot hold both a Linear and {}", leaf.value)
        return Linear(leaf.value)
    logs = np.log(np.maximum(leaf.shares, LEAST_SHARE))
    return Linear(logs if link == "softmax" else logs[1] - logs[0], link=link)


def _check_term(term: Term, feature: Feature) -> None:
    if term.level is None:
        has_size = feature.kind in ("number", "ordinal")
        require(has_size, "{} is a {}, which can have no slope", feature.name, feature.kind)
    else:
        is_level = typed(term.level) in map(typed, feature.levels)
        require(is_level, "a term names {}, which is no level of {}", term.level, feature.name)
