"""Answers that only rise, or only fall, with some features.

A cut on such a feature puts a bound midway between its two children's answers, and no node below
may cross it. So the order holds between any two leaves, and not only between siblings.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from attrs import evolve, frozen

from treelib_fp.errors import DataError
from treelib_fp.parts.combinators import with_vetoes
from treelib_fp.parts.options import require_known
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Candidate, Schema
from treelib_fp.tree.nodes import Branch, Node, Tree
from treelib_fp.tree.splits import Fallback, IsMissing, Split, Threshold, features_of
from treelib_fp.tree.values import Moments, Name, vote

Bounds: TypeAlias = tuple[float, float]

ROUNDING = 1e-13
"""Answers this close, relative to their size, are in order. The last step makes that exact."""


@frozen(repr=False)
class Monotone:
    """Hands down the least and the greatest answer that a node may give."""

    directions: tuple[tuple[Name, int], ...]
    statistic: Statistic
    start = (-np.inf, np.inf)

    @cached_property
    def _signs(self) -> dict[Name, int]:
        return dict(self.directions)

    @property
    def guarded(self) -> tuple[Name, ...]:
        """A surrogate on one of these would lead to children that are in no order."""
        return tuple(name for name, sign in self.directions if sign)

    def bind(self, schema: Schema) -> Self:
        features = schema.layout.by_name
        require_known(self._signs, features, "features", "monotone")
        for name, sign in self.directions:
            if sign and not features[name].ordered:
                raise DataError(
                    f"monotone: column {name!r} is a category, which has no order. "
                    f"List its levels: ordered={{{name!r}: [...]}}"
                )
        if len(schema.classes) > 2 or len(schema.layout.target) > 1:
            got = f"the classes {schema.classes}" if schema.classes else "several targets"
            raise DataError(f"monotone needs one numeric target or two classes, got {got}")
        return self

    def answer(self, tally: Any) -> Any:
        """What has to stay in order: the value, or the share of the second class."""
        if self.statistic.classifies:
            return tally[1] / (tally[0] + tally[1])
        return self.statistic.value(tally)

    def forbids(self, candidate: Candidate) -> Any:
        """Whether a cut's two sides are the wrong way round, or out of the node's bounds."""
        if not (sign := self._signs.get(candidate.feature)) or candidate.kind is IsMissing:
            return False
        least, most = candidate.node.state
        lower, upper = map(self.answer, candidate.children[:2][::sign])
        excess = np.maximum(np.maximum(least - lower, upper - most), lower - upper)
        return excess > ROUNDING * (abs(lower) + abs(upper))

    def __call__(self, state: Any, split: Split, tallies: Sequence[Any], /) -> list[Bounds]:
        return self._divided(tuple(state.tolist()), split, list(map(self.answer, tallies)))

    def _constrains(self, split: Split) -> bool:
        return any(map(self._signs.get, features_of(split))) and not isinstance(split, IsMissing)

    def _divided(self, bounds: Bounds, split: Split, answers: Sequence[float]) -> list[Bounds]:
        """Each child's bounds. One that only missing values reach keeps its parent's."""
        divided = [bounds] * len(answers)
        if not isinstance(split, Threshold):
            if self._constrains(split):
                raise TypeError("only a Threshold can split a monotone feature")
        elif sign := self._signs.get(split.feature):
            middle = _within(bounds, answers[0] / 2 + answers[1] / 2)
            divided[:2] = [(bounds[0], middle), (middle, bounds[1])][::sign]
        return divided

    def settled(self, tree: Tree) -> Tree:
        """The tree with every answer within its bounds, those of branches too."""
        visits: list[tuple[Node, Bounds]] = [(tree.root, self.start)]
        for node, bounds in visits:  # a queue: each node's children join its end
            if isinstance(node, Branch):
                answers = [_given(tree, child) for child in node.children]
                below = self._divided(bounds, node.split, answers)
                visits += zip(node.children, below, strict=True)
        built: deque[Node] = deque()
        for node, bounds in reversed(visits):
            if isinstance(node, Branch):
                children = [built.popleft() for _ in node.children][::-1]
                node = Branch(node.split, children, self._safe(node.fallback), *node.figures)
            built.append(_clipped(tree, node, bounds))
        return evolve(tree, root=built.pop())

    def _safe(self, fallback: Fallback) -> Fallback:
        """Without surrogates on monotone features: they lead to children that are in no order."""
        kept = [each for each in fallback.surrogates if not self._constrains(each.split)]
        return evolve(fallback, surrogates=tuple(kept)) if fallback.surrogates else fallback

    def __repr__(self) -> str:
        return f"Monotone({self._signs!r})"


@frozen
class OutOfOrder:
    """The veto of a `Monotone`."""

    order: Monotone

    def __call__(self, candidate: Candidate) -> Any:
        return self.order.forbids(candidate)


def _within(bounds: Bounds, answer: float) -> float:
    return min(max(answer, bounds[0]), bounds[1])


def _given(tree: Tree, node: Node) -> Any:
    return node.shares[-1] if tree.classes else node.value


def _clipped(tree: Tree, node: Node, bounds: Bounds) -> Node:
    """A node whose answer is within bounds, with the risk of that where the tally tells it."""
    answer = _within(bounds, given := _given(tree, node))
    if answer == given:
        return node
    if tree.classes:
        shares = 1 - answer, answer
        label = int(vote(np.array(shares), tree.costs))
        risk = node.tally[1 - label] * (tree.costs[1 - label][label] if tree.costs else 1)
        return evolve(node, value=tree.classes[label], risk=risk, probabilities=shares)
    if isinstance(tally := node.tally, Moments):
        risk = tally.weight * (tally.variance + (answer - tally.mean) ** 2)
        return evolve(node, value=answer, risk=risk)
    return evolve(node, value=answer)


def monotone(config: Config, directions: Mapping[Name, int]) -> Config:
    """A configuration whose answer never falls (1), or never rises (-1), as a feature grows.

    For two classes the answer is the probability of the second. 0 leaves a feature free.

    >>> import treelib_fp as tl
    >>> data = {"x": [1, 2, 3, 4], "y": [0, 3, 1, 6]}
    >>> tl.predict(tl.grow(data, "y", monotone(tl.cart_regression(), {"x": 1})), data)
    array([0., 2., 2., 6.])
    """
    if not isinstance(directions, Mapping) or any(s not in (1, -1, 0) for s in directions.values()):
        raise ValueError(f"directions must map features to 1, -1 or 0, got {directions!r}")
    if config.inherit is not None:
        raise ValueError(f"the configuration has inherit={config.inherit!r} already")
    signs = tuple((name, int(sign)) for name, sign in directions.items())
    order = Monotone(signs, config.statistic)
    return evolve(config, inherit=order, score=with_vetoes(config.score, OutOfOrder(order)))
