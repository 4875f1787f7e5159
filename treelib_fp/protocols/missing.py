"""Policies for the rows that lack a value."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Bools, Floats, Ints
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.protocols.views import Winner
from treelib_fp.tree.checks import are_shares
from treelib_fp.tree.flat import Fallbacks
from treelib_fp.tree.splits import Fallback, Split

LEFT_OUT = -1
"""In an array of places, what `None` is in a `Choice`."""

ROLE = "missing-value policy"


class Choice(NamedTuple):
    """A node's chosen split, the weight that it places in each child, and the winning `place`.

    `rivals(config)` searches the node again with the child of each placed row as its class. It
    gives the other features' winners, best first. Unplaced rows take part with weight 0.
    """

    split: Split
    weights: Sequence[float]
    place: int | None
    rivals: Callable[[Any], Iterator[Winner]]


class Choices(NamedTuple):
    """The choices of many nodes. Choice `i` has the children `bounds[i]:bounds[i + 1]`.

    `ways` counts each split's conditions, `multiway` says which are a `Multiway`, and `one(i)`
    gives the plain `Choice`.
    """

    bounds: Ints
    weights: Floats
    places: Ints
    ways: Ints
    multiway: Bools
    one: Callable[[int], Choice]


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

    def fallbacks(self, choices: Choices) -> Fallbacks:
        """The batch form of `fallback`."""
        counts = np.diff(choices.bounds).tolist()
        found = [
            fallback_from(self, self.fallback, n, choices.one(i)) for i, n in enumerate(counts)
        ]
        return Fallbacks.of(found, counts)

    def settled(self, fallback: Fallback, weights: Sequence[float]) -> Fallback:
        """The fallback to keep by the children's weights, if no training row took its shares."""
        return fallback


def places_of(policy: Missing, children: int) -> Sequence[int | None]:
    """A policy's `places`, checked."""
    places = checked(ROLE, policy, policy.places, children)
    if not (isinstance(places, Sequence) and (places or children < 2)) or not all(
        place is None or (isinstance(place, int | np.integer) and 0 <= place <= children)
        for place in places
    ):
        raise fault(ROLE, policy, f"offered the places {places!r}", children)
    return places


def fallbacks_from(policy: Missing, choices: Choices) -> Fallbacks:
    """A policy's `fallbacks`, if they are arrays with an entry for each child or branch."""
    found = checked(ROLE, policy, policy.fallbacks, choices)
    forms = [(choices.weights.shape, float)] * 2 + [(choices.places.shape, bool)]
    if type(found) is not Fallbacks or forms != [
        (np.shape(each), getattr(each, "dtype", None)) for each in found[:3]
    ]:
        raise fault(ROLE, policy, f"returned {found!r}, not their Fallbacks", choices)
    return found


def fallback_from(
    policy: Missing, method: Callable[..., Fallback], children: int, *args: Any
) -> Fallback:
    """What one of a policy's methods returns, if that is a fallback for so many children."""
    fallback = checked(ROLE, policy, method, *args)
    if not isinstance(fallback, Fallback) or not all(
        shares is None or are_shares(shares, children)
        for shares in (fallback.missing, fallback.unseen)
    ):
        raise fault(ROLE, policy, f"returned {fallback!r}", *args)
    return fallback
