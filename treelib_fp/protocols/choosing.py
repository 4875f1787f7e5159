"""Choosing among the features' winners, and what then becomes of the rows without a value."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Floats, Floats2, Ints, Ints2
from treelib_fp.protocols.views import Candidate, OpenNode, Schema, Winner
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.splits import Fallback, Split
from treelib_fp.tree.values import MARGIN, Path


def margin(score: Any, impurity: Any) -> Any:
    """How far below a node's best score another still ties, and how far above 0 is no gain."""
    return MARGIN * np.maximum(np.where(np.isinf(score), 0, abs(score)), abs(impurity))


def first_best(scores: Array, impurities: Any = 0.0) -> Ints:
    """Along the last axis, the first score that ties with the best; -1 if all are vetoed.

    >>> first_best(np.array([[0.1, 0.3, 0.1 + 0.2], [-np.inf] * 3]), np.array([0.5, 0.5]))
    array([ 1, -1])
    """
    best = scores.max(axis=-1, initial=-np.inf)
    if not scores.size:
        return np.full(best.shape, -1)
    first = (scores >= (best - margin(best, impurities))[..., None]).argmax(axis=-1)
    return np.where(best > -np.inf, first, -1)


def denoised(score: float, sums: Floats2, impurity: float) -> float:
    """A candidate's score, without what rounding leaves of it where the split tells nothing.

    That is where all children, whose `sums` are (width, children), have the same tally per unit of
    weight. `impurity` is the node's.
    """
    if not abs(score) <= MARGIN * max(abs(impurity), 1.0):
        return score
    for k in range(1, len(sums)):
        for child in range(1, sums.shape[1]):
            first, other = sums[k, 0] / sums[0, 0], sums[k, child] / sums[0, child]
            if abs(first - other) > MARGIN * (abs(first) + abs(other)):
                return score
    return 0.0


@frozen(eq=False)
class Contest:
    """The winners of many nodes as (nodes, features) arrays. A score of -inf means none.

    `measure(f)` gives such an array of any function of a candidate, run on the batch axis.
    """

    scores: Floats2
    allowed: Ints2
    features: tuple[Feature, ...]
    paths: Sequence[Path]
    weights: Floats
    impurities: Floats
    schema: Schema
    measure: Callable[[Callable[[Candidate], Any]], Floats2]


class Chooser(ABC):
    """A `choose` part that is written in its batch form."""

    @abstractmethod
    def batch(self, contest: Contest) -> Ints:
        """For each node the position of the chosen feature, or -1 to make it a leaf."""

    def __call__(self, node: OpenNode, winners: Sequence[Winner]) -> Winner | None:
        winners = tuple(winners)
        contest = Contest(
            scores=np.array([[winner.score for winner in winners]], float),
            allowed=np.array([[winner.allowed for winner in winners]], int),
            features=tuple(node.schema.layout.by_name[winner.feature] for winner in winners),
            paths=[node.path],
            weights=np.array([node.weight]),
            impurities=np.array([node.impurity]),
            schema=node.schema,
            measure=lambda function: np.array([[function(winner) for winner in winners]], float),
        )
        chosen = self.batch(contest).item()
        return winners[chosen] if chosen >= 0 else None


class Choice(NamedTuple):
    """A node's chosen split, the weight that it places in each child, and the winning `place`.

    `rivals(config)` searches the node again with the child of each placed row as its class. It
    gives the other features' winners, best first. Unplaced rows take part with weight 0.
    """

    split: Split
    weights: Sequence[float]
    place: int | None
    rivals: Callable[[Any], Iterator[Winner]]


class Missing(ABC):
    """A policy for the rows that lack a value."""

    @abstractmethod
    def places(self, children: int) -> Sequence[int | None]:
        """Where to try them when scoring: a child, `children` for a new last one, or left out.

        If it offers 1 for a single child, missing against present is tried as a split too.
        """

    @abstractmethod
    def fallback(self, choice: Choice) -> Fallback:
        """Where they go once the split is chosen."""

    def settled(self, fallback: Fallback, weights: Sequence[float]) -> Fallback:
        """The fallback to keep for prediction, given the children's final weights."""
        return fallback


Priority: TypeAlias = tuple[float, int, Path]


def priority(weight: float, score: float, *rest: Any) -> Priority:
    """A split's place in the queue of `max_leaves`: by weight times score, then nearest the root.

    Rounding to ten digits lets equal gains tie.
    """
    gained, path = weight * score, rest[-1]
    return -float(f"{gained:.9e}"), len(path), path
