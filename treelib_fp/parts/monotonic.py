"""Answers that only rise, or only fall, with some features.

A cut on such a feature puts a bound midway between its two children's answers, and no node below
may cross it. So the order holds between any two leaves, and not only between siblings.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Bools, Floats, Floats2, Ints, sizes_of
from treelib_fp.errors import DataError, brief
from treelib_fp.parts.options import require_classes, require_features
from treelib_fp.parts.scores import with_vetoes
from treelib_fp.protocols.config import Config, Families, require_config
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Candidate, Schema
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.linear import lines_of
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.splits import IsMissing, Split, Threshold, features_of
from treelib_fp.tree.stacks import objects, stacked, unstacked
from treelib_fp.tree.values import Moments, Name, native, vote

ROUNDING = 1e-13
"""Answers this close, relative to their size, are in order. The last step makes that exact."""


@frozen(repr=False)
class Monotone:
    """Hands down the least and the greatest answer that a node may give.

    For classes those are always of the second, so a `positive` class that comes first `flips` the
    directions.
    """

    directions: tuple[tuple[Name, int], ...]
    statistic: Statistic
    positive: Any = None
    flips: bool = False
    signs: dict[Name, int] = field(init=False, eq=False)
    start = (-np.inf, np.inf)

    @signs.default
    def _of_the_second_class(self) -> dict[Name, int]:
        return {name: -sign if self.flips else sign for name, sign in self.directions}

    @property
    def guarded(self) -> tuple[Name, ...]:
        """A surrogate on one of these would lead to children that are in no order."""
        return tuple(name for name, sign in self.directions if sign)

    def bind(self, schema: Schema) -> Self:
        features = schema.layout.by_name
        require_features(self.signs, schema.layout, "monotone")
        for name, sign in self.directions:
            if sign and not features[name].ordered:
                raise DataError(
                    f"monotone: column {name!r} is a category, which has no order. "
                    f"List its levels: ordered={{{name!r}: [...]}}"
                )
        if len(schema.classes) > 2 or len(schema.layout.target) > 1:
            got = f"the classes {schema.classes}" if schema.classes else "several targets"
            raise DataError(f"monotone needs one numeric target or two classes, got {got}")
        if self.positive is None or len(schema.classes) == 1:
            return self
        require_classes([self.positive], schema.classes, "monotone(positive=...)")
        return evolve(self, flips=schema.classes[0] == self.positive)

    def answer(self, tally: Any) -> Any:
        """What has to stay in order: the value, or the share of the second class."""
        if self.statistic.classifies:
            return tally[1] / (tally[0] + tally[1])
        return self.statistic.value(tally)

    def __call__(self, state: Floats, split: Split, tallies: Sequence[Any], /) -> Sequence[Any]:
        """Each child's bounds. One that only missing values reach keeps its parent's."""
        least, most = state.tolist()
        divided = [(least, most)] * len(tallies)
        if sign := self._sign(split):
            middle = self.answer(tallies[0]) / 2 + self.answer(tallies[1]) / 2
            middle = min(max(middle, least), most)
            divided[:2] = [(least, middle), (middle, most)][::sign]
        return divided

    def child_states(self, families: Families) -> Floats2:
        """The batch form of a call."""
        states, splits, features, bounds, (values, tallies, _) = families
        answers = self.answer(tallies.T) if self.statistic.classifies else np.asarray(values, float)
        return _handed_down(states, bounds, self._signs_of(splits, features), answers)

    def _sign(self, split: Split | None) -> int:
        if isinstance(split, Threshold):
            return self.signs.get(split.feature, 0)
        if split is None or isinstance(split, IsMissing):
            return 0
        if any(map(self.signs.get, features_of(split))):
            raise TypeError("only a Threshold can split a monotone feature")
        return 0

    def settled(self, tree: Tree) -> Tree:
        """The tree with every answer within its bounds, those of branches too."""
        if (lines := lines_of(tree)) and lines.joint:  # the search has held them in order
            return tree
        flat = tree.flat
        given = flat.shares()[:, -1] if tree.classes else np.asarray(flat.values, float)
        answers = given.clip(*_bounds(flat, self._signs_of(flat.splits, flat.features), given).T)
        if not (moved := answers != given).any():
            return tree
        clipped = _with_shares if tree.classes else _with_values
        return evolve(tree, root=clipped(tree, answers, moved))

    def _signs_of(self, splits: FlatSplits, features: Sequence[Feature]) -> Ints:
        """The direction of each split."""
        by_feature = np.array([*(self.signs.get(each.name, 0) for each in features), 0])
        signs: Ints = by_feature[splits.features]
        rest = np.flatnonzero((splits.features < 0) | (splits.grouped & (signs != 0)))
        signs[rest] = [self._sign(splits.split(at, features)) for at in rest.tolist()]
        return signs

    def __repr__(self) -> str:
        positive = "" if self.positive is None else f", positive={self.positive!r}"
        return f"Monotone({dict(self.directions)!r}{positive})"


@frozen
class OutOfOrder:
    """Vetoes a cut whose two sides are the wrong way round, or out of the node's bounds."""

    order: Monotone

    def __call__(self, candidate: Candidate) -> Any:
        if not (sign := self.order.signs.get(candidate.feature)) or candidate.kind is IsMissing:
            return False
        least, most = candidate.node.state
        lower, upper = map(self.order.answer, candidate.children[:2][::sign])
        excess = np.maximum(np.maximum(least - lower, upper - most), lower - upper)
        return excess > ROUNDING * (abs(lower) + abs(upper))


def _handed_down(states: Floats2, bounds: Ints, signs: Ints, answers: Floats) -> Floats2:
    """The least and the greatest answer of each child of some nodes."""
    below, cuts = states.repeat(sizes_of(bounds), axis=0), signs.nonzero()[0]
    first, rises = bounds[cuts], signs[cuts] > 0
    middle = (answers[first] / 2 + answers[first + 1] / 2).clip(*states[cuts].T)
    below[first + ~rises, 1] = below[first + rises, 0] = middle
    return below


def _bounds(flat: FlatTree, signs: Ints, answers: Floats) -> Floats2:
    """Those of every node of a tree."""
    states = [np.array([Monotone.start])]
    for level, below in pairwise(flat.levels):
        bounds = flat.bounds[level.start : level.stop + 1] - below.start
        states.append(_handed_down(states[-1], bounds, signs[level], answers[below]))
    return np.concatenate(states)


def _with_shares(tree: Tree, answers: Floats, moved: Bools) -> FlatTree:
    """The nodes with new probabilities of the second class, and the labels and risks of those."""
    flat, shares = tree.flat, np.column_stack([1 - answers, answers])
    labels = vote(shares, tree.costs)
    risks = (flat.tallies @ np.array(tree.costs or 1 - np.eye(2)))[np.arange(len(flat)), labels]
    unmoved = np.nan if flat.probabilities is None else flat.probabilities
    values = np.where(moved, objects(tree.classes)[labels], objects(unstacked(flat.values)))
    return evolve(
        flat,
        values=stacked(values.tolist()),
        risks=np.where(moved, risks, flat.risks),
        probabilities=np.where(moved[:, None], shares, unmoved),
    )


def _with_values(tree: Tree, answers: Floats, moved: Bools) -> FlatTree:
    """The nodes with new values, and with the risks of those where the tally tells them."""
    flat, risks = tree.flat, tree.flat.risks
    if isinstance(flat.tallies, Moments):
        weight, mean, variance = flat.tallies
        risks = np.where(moved, weight * (variance + (answers - mean) ** 2), risks)
    return evolve(flat, values=answers, risks=risks)


def monotone(config: Config, directions: Mapping[Name, int], *, positive: Any = None) -> Config:
    """A configuration whose answer never falls (1), or never rises (-1), as a feature grows.

    For two classes the answer is the probability of `positive`, by default the second. 0 leaves a
    feature free.

    >>> import treelib_fp as tl
    >>> data = {"x": [1, 2, 3, 4], "y": [0, 3, 1, 6]}
    >>> tl.predict(tl.grow(data, "y", monotone(tl.cart_regression(), {"x": 1})), data)
    array([0., 2., 2., 6.])
    """
    if not isinstance(directions, Mapping) or any(
        each not in (1, -1, 0) or native(each) is False for each in directions.values()
    ):
        raise ValueError(f"directions must map features to 1, -1 or 0, got {brief(directions)}")
    if require_config(config).inherit is not None:
        raise ValueError(f"the configuration has inherit={config.inherit!r} already")
    if config.statistic.describes:
        raise ValueError(
            f"monotone cannot hold {config.statistic!r} to an order: its answers come from each "
            "node's rows once the tree is grown, and not from the sums that choose the splits"
        )
    if positive is not None and not config.statistic.classifies:
        raise ValueError(f"positive={positive!r} names a class, but this is a regression")
    signs = tuple((name, int(sign)) for name, sign in directions.items())
    order = Monotone(signs, config.statistic, native(positive))
    return evolve(config, inherit=order, score=with_vetoes(config.score, OutOfOrder(order)))
