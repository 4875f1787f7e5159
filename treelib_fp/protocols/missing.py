"""Policies for the rows that lack a value."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from treelib_fp.arrays import Bools, Floats, Floats2, Ints, bounds_of
from treelib_fp.errors import DataError
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.protocols.views import Schema, Winner
from treelib_fp.tree.branching import Fallbacks, FlatSplits, FlatSurrogates
from treelib_fp.tree.checks import are_shares, check_surrogate
from treelib_fp.tree.groupings import grouping_of
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.splits import Fallback, Multiway, Split
from treelib_fp.tree.stacks import taken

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


class Rivals(NamedTuple):
    """The other features' winners at many nodes. Rival `i` has the sides `bounds[i]:bounds[i + 1]`.

    It stands against the choice `choices[i]`, and on a tie the lower of `ranks` comes first. `sums`
    has each side's weight and then that of each class, along the first axis. `splits(which)` makes
    some of their splits as arrays, and `multiway` says which are a `Multiway`.
    """

    choices: Ints
    ranks: Ints
    scores: Floats
    bounds: Ints
    sums: Floats2
    multiway: Bools
    schema: Schema
    splits: Callable[[Ints], FlatSplits]

    @classmethod
    def of(cls, winners: Sequence[Winner]) -> "Rivals":
        """One or more rivals of a single choice, in this form."""
        ranks, sizes = np.arange(len(winners)), np.array([len(x.children) for x in winners])
        sums = np.vstack([np.column_stack([x.weights, x.children]) for x in winners]).T
        scores, schema = np.array([x.score for x in winners]), winners[0].node.schema
        splits, layout = FlatSplits.of([x.split for x in winners], schema.layout), schema.layout
        multiway = np.array([x.kind is Multiway for x in winners])
        for at in multiway.nonzero()[0]:
            splits.features[at] = position = layout.positions[(split := splits.others[at]).feature]
            splits.others[at] = grouping_of(split, layout.features[position])
        about = bounds_of(sizes), sums, multiway, schema, partial(taken, splits)
        return cls(0 * ranks, ranks, scores, *about)


class Choosing(Protocol):
    """What makes on demand all that `Choices` has no array for."""

    def __call__(self, i: int) -> Choice: ...
    def rivals(self, config: Any) -> Rivals: ...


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
    one: Choosing

    def rivals(self, config: Any) -> Rivals:
        """The batch form of `Choice.rivals`."""
        return self.one.rivals(config)


class Missing(ABC):
    """A policy for the rows that lack a value.

    If it `recounts`, a branch whose surrogates took all the rows that its split left out gets
    shares that lead to the child which is then the heaviest.
    """

    recounts = False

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
        found = [_fallback_from(self, choices.one(i)) for i in range(len(counts))]
        return Fallbacks.of(found, counts)


def places_of(policy: Missing, children: int) -> Sequence[int | None]:
    """A policy's `places`, checked."""
    places = checked(ROLE, policy, policy.places, children)
    if not (isinstance(places, Sequence) and (places or children < 2)) or not all(
        place is None or (isinstance(place, int | np.integer) and 0 <= place <= children)
        for place in places
    ):
        raise fault(ROLE, policy, f"offered the places {places!r}", children)
    return places


def fallbacks_from(policy: Missing, choices: Choices, layout: Layout) -> Fallbacks:
    """A policy's `fallbacks`, if they are arrays with an entry for each child or branch."""
    found = checked(ROLE, policy, policy.fallbacks, choices)
    forms = [(choices.weights.shape, float)] * 2 + [(choices.places.shape, bool)]
    if (
        type(found) is not Fallbacks
        or forms != [(np.shape(each), getattr(each, "dtype", None)) for each in found[:3]]
        or not isinstance(own := found.surrogates, FlatSurrogates | None)
    ):
        raise fault(ROLE, policy, f"returned {found!r}, not their Fallbacks", choices)
    if own is not None:
        counts = np.diff(choices.bounds)[own.owners]
        try:
            for at in (own.splits.features < 0).nonzero()[0].tolist():  # those given as objects
                check_surrogate(counts.item(at), own.one(at, layout.features), layout)
        except (DataError, TypeError) as error:
            raise fault(ROLE, policy, f"gave a faulty surrogate: {error}", choices) from None
    return found


def _fallback_from(policy: Missing, choice: Choice) -> Fallback:
    """A policy's `fallback`, if it is one for so many children."""
    fallback, children = checked(ROLE, policy, policy.fallback, choice), len(choice.weights)
    if not isinstance(fallback, Fallback) or not all(
        shares is None or are_shares(shares, children)
        for shares in (fallback.missing, fallback.unseen)
    ):
        raise fault(ROLE, policy, f"returned {fallback!r}", choice)
    return fallback
