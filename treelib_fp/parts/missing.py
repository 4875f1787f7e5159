"""The policies that need no search of their own."""

from collections.abc import Sequence
from functools import lru_cache

from attrs import frozen

from treelib_fp.protocols.choosing import Choice, Missing
from treelib_fp.tree.splits import Fallback, Multiway, Shares, Split, only
from treelib_fp.tree.values import at_least

MOST_SIDES = 64


def heaviest(weights: Sequence[float]) -> int:
    """The position of the greatest weight, the first on a tie."""
    most, position = max(weights), 0
    while not at_least(weights[position], most):
        position += 1
    return position


def to_heaviest(weights: Sequence[float]) -> Shares:
    """Everything to the heaviest child, the first on a tie.

    >>> to_heaviest([2, 5, 5])
    (0.0, 1.0, 0.0)
    """
    return only(heaviest(weights), len(weights))


def for_new_levels(split: Split, shares: Shares) -> Shares | None:
    """These shares, except that a multiway branch answers for a new level itself."""
    return None if isinstance(split, Multiway) else shares


class _Placed(Missing):
    def fallback(self, choice: Choice) -> Fallback:
        split, weights, place, _ = choice
        own = place is not None and place == len(split.conditions)
        return _fallback(
            len(weights),
            heaviest(weights[:-1] if own else weights),
            place,
            isinstance(split, Multiway),
        )


@lru_cache(maxsize=64)
def _fallback(children: int, heaviest: int, place: int | None, stops: bool) -> Fallback:
    """Most branches have one of a few fallbacks, and share it."""
    missing = only(heaviest if place is None else place, children)
    return Fallback(missing, None if stops else only(heaviest, children), learned=place is not None)


@frozen(repr=False)
class LearnedSide(_Placed):
    """Try the rows without the value in each child, and against all the rest; keep the best.

    The work is quadratic in the children, so past `MOST_SIDES` they get a child of their own.
    """

    def places(self, children: int) -> Sequence[int]:
        return range(children) if 1 < children <= MOST_SIDES else (children,)

    def __repr__(self) -> str:
        return "learned_side"


@frozen(repr=False)
class OwnBranch(_Placed):
    """Give the rows without the value a last child of their own."""

    def places(self, children: int) -> Sequence[int]:
        return (children,)

    def __repr__(self) -> str:
        return "own_branch"


@frozen(repr=False)
class Fractions(Missing):
    """Score without them, then send a fraction of each down every branch (Quinlan 1993)."""

    def places(self, children: int) -> Sequence[None]:
        return (None,)

    def fallback(self, choice: Choice) -> Fallback:
        total = sum(choice.weights)
        shares = tuple(weight / total for weight in choice.weights)
        return Fallback(shares, for_new_levels(choice.split, shares))

    def __repr__(self) -> str:
        return "fractions"


learned_side = LearnedSide()
own_branch = OwnBranch()
fractions = Fractions()
