"""The policies for missing values that need no search of their own."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Bools, Floats, Ints, OutFloats2, sizes_of
from treelib_fp.kernels import helper, kernel
from treelib_fp.protocols.missing import LEFT_OUT, Choice, Choices, Missing
from treelib_fp.protocols.offers import keeps
from treelib_fp.tree.branching import Fallbacks
from treelib_fp.tree.splits import Fallback, Multiway, Shares, only
from treelib_fp.tree.values import MARGIN, vote


def to_heaviest(weights: Sequence[float]) -> Shares:
    """Everything to the heaviest child, the first on a tie.

    >>> to_heaviest([2, 5, 5])
    (0.0, 1.0, 0.0)
    """
    return only(int(vote(np.array(weights))), len(weights))


@helper
def first_heaviest(weights: Floats, first: int, stop: int) -> int:
    """`to_heaviest` for kernels: the position of that child among some weights."""
    most = 0.0
    for child in range(first, stop):
        most = max(most, weights[child])
    while weights[first] < most * (1 - MARGIN):
        first += 1
    return first


def _fallback(choice: Choice, missing: Shares, unseen: Shares) -> Fallback:
    """A multiway branch stops a new level."""
    stops = type(choice.split) is Multiway
    return Fallback(missing, None if stops else unseen, learned=choice.place is not None)


@frozen(repr=False)
class Placed(Missing):
    """Try them in each of up to `sides` children, or else in a last child of their own.

    They go where they did best. New levels, and they if there were none, go to the heaviest child.
    """

    sides: int

    def places(self, children: int) -> Sequence[int]:
        return range(children) if 1 < children <= self.sides else (children,)

    def fallback(self, choice: Choice) -> Fallback:
        split, weights, place, _ = choice
        heaviest = only(int(vote(np.array(weights[: len(split.conditions)]))), len(weights))
        return _fallback(choice, heaviest if place is None else only(place, len(weights)), heaviest)

    def fallbacks(self, choices: Choices) -> Fallbacks:
        if not keeps(type(self), "fallbacks", "fallback"):
            return super().fallbacks(choices)
        return to_one_child(choices)

    def __repr__(self) -> str:
        return "learned_side" if self.sides else "own_branch"


def to_one_child(choices: Choices) -> Fallbacks:
    """Missing values go to their place, or else with new levels to the heaviest child."""
    shares = np.zeros((2, len(choices.weights)))
    _one_child(*choices[:5], shares)
    return Fallbacks(shares[0], shares[1], choices.places != LEFT_OUT)


def recounted(ways: Fallbacks, bounds: Ints, weights: Floats, which: Bools) -> Fallbacks:
    """Some fallbacks in which those of a mask lead to the heaviest child, unless they stop."""
    shares, children = np.zeros((2, len(weights))), sizes_of(bounds)
    stops = np.add.reduceat(ways.unseen, bounds[:-1]) == 0
    _one_child(bounds, weights, np.full(len(which), LEFT_OUT), children, stops, shares)
    missing, unseen = np.where(which.repeat(children), shares, ways[:2])
    return ways._replace(missing=missing, unseen=unseen)


@kernel
def _one_child(
    bounds: Ints, weights: Floats, places: Ints, ways: Ints, multiway: Bools, shares: OutFloats2
) -> None:
    for branch in range(len(places)):
        first = bounds[branch]
        heaviest = first_heaviest(weights, first, first + ways[branch])
        shares[0, heaviest if places[branch] == LEFT_OUT else first + places[branch]] = 1.0
        shares[1, heaviest] = 0.0 if multiway[branch] else 1.0


@frozen(repr=False)
class Fractions(Missing):
    """Rows without the value are shared among the children by weight (Quinlan 1993)."""

    def places(self, children: int) -> Sequence[None]:
        return (None,)

    def fallback(self, choice: Choice) -> Fallback:
        shares = tuple(np.divide(choice.weights, np.sum(choice.weights)).tolist())
        return _fallback(choice, shares, shares)

    def fallbacks(self, choices: Choices) -> Fallbacks:
        if not keeps(type(self), "fallbacks", "fallback"):
            return super().fallbacks(choices)
        bounds, weights, places, _, multiway, _ = choices
        children = np.diff(bounds)
        shares = weights / np.add.reduceat(weights, bounds[:-1]).repeat(children)
        return Fallbacks(shares, shares * ~multiway.repeat(children), np.zeros(len(places), bool))

    def __repr__(self) -> str:
        return "fractions"


learned_side = Placed(64)  # the work is quadratic in the children
"""Rows without the value go to the child where they scored best, or form a child of their own."""

own_branch = Placed(0)
"""Rows without the value form a last child of their own."""

fractions = Fractions()
