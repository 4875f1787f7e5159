"""Impurities and scores made of others. They run on batches wherever their parts do."""

from collections.abc import Callable, Mapping
from functools import cached_property, reduce
from operator import add
from typing import Any, Generic, Self, TypeVar

import numpy as np
from attrs import frozen

from treelib_fp.errors import name_of
from treelib_fp.options import function
from treelib_fp.parts.options import Pairs, pairs, require_features
from treelib_fp.protocols.config import Score
from treelib_fp.protocols.views import Candidate, Schema
from treelib_fp.tree.values import Name

T = TypeVar("T")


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
        raise ValueError(f"a blend needs a part with a weight above 0, got {weights!r}")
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
