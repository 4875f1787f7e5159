"""Forward selection among splits and slopes."""

from collections.abc import Sequence
from math import log
from numbers import Integral
from typing import NamedTuple

from attrs import define, field, frozen
from toolz import groupby

from treelib_fp.arrays import Floats
from treelib_fp.kernels import once
from treelib_fp.options import number_from
from treelib_fp.pruning.ahead import most_leaves
from treelib_fp.pruning.slopes.draft import Draft, DraftNode
from treelib_fp.pruning.slopes.residuals import LeafSplit, Splitter
from treelib_fp.pruning.slopes.ridge import EXACT
from treelib_fp.pruning.slopes.terms import CandidateTerms, pieces, wholes
from treelib_fp.pruning.training import Training
from treelib_fp.tree.linear import Term
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.values import Name

LEAST_ROWS = 10
"""The observations that a level needs for a slope, and a leaf unless there is a `min_leaf`.

A fifth of a small table will do.
"""

LEAST_GAIN = 5
"""What a step must gain for each of its free numbers, in units of noise.

A threshold counts as a number, and so does the knot of a piece of a slope.
"""

TO_STAY = 0.8
"""The share of that which a slope must still be worth in the end."""

AMPLE = 500
"""With fewer observations the least gain falls with their logarithm, as Schwarz's penalty does.

A whole slope is then tried at half of it: correlated features may show their worth only together.
"""

TIED = 1 - 1e-7
"""Gains in this ratio are equal, and the first is taken. They come of solving linear systems."""


@frozen(kw_only=True)
class shared_slopes:
    """A search for a small tree whose leaves all share at most `max_slopes` linear terms.

    Each step adds the split or the slope that explains the most of what is left, and refits them
    all, until none is worth its numbers. The nodes hold `Linear` values. This is the partially
    additive tree of Seibold, Hothorn and Zeileis, with the linear part selected too.

    >>> import treelib_fp as tl
    >>> rows = [(size, town, 3 * size + 40 * (town == "a")) for size in range(50) for town in "ab"]
    >>> tree = tl.grow(rows, -1, tl.cart_regression(max_leaves=8, search=shared_slopes()))
    >>> [(term.feature, term.level, term.slope) for term in tree.root.value.terms]
    [(0, None, 3.0), (1, 'b', -40.0)]
    """

    max_slopes: int = field(default=10, validator=number_from(0, Integral))
    needs_rows = True

    def __call__(self, training: Training) -> Tree:
        leaves = most_leaves(training.config, "shared_slopes()")
        draft = Draft.of(training)
        least = min(LEAST_ROWS * training.schema.row_weight, draft.rows.weight / 5)
        features = training.schema.layout.features if self.max_slopes else ()
        candidates = wholes(features, draft.rows, least)
        search = _Search(draft, candidates, Splitter.of(training, least), leaves, self.max_slopes)
        while draft.model.noise > EXACT and search.added():
            draft.model.fit(draft.bounds(), enough=0.05)
        while search.dropped():
            pass
        return draft.tree()


class _Slope(NamedTuple):
    gain: float
    term: Term
    column: Floats


@define(eq=False)
class _Search:
    """`offers` has each leaf's best split as it was last seen, and `pieces` those made so far.

    `steady` has the model's columns whose slopes were found not to differ across any split.
    """

    draft: Draft
    wholes: CandidateTerms
    splitter: Splitter
    max_leaves: float
    max_slopes: int
    offers: dict[DraftNode, LeafSplit] = field(factory=dict)
    pieces: dict[Name, CandidateTerms] = field(factory=dict)
    steady: set[int] = field(factory=set)

    @property
    def least(self) -> float:
        """What a column must gain."""
        model = self.draft.model
        leniency = min(log(1 + model.observations, AMPLE), 1)
        return LEAST_GAIN * leniency * model.freedom * model.noise

    def added(self) -> bool:
        """Add the best split or slope, if any is good enough."""
        draft, slope = self.draft, self._best_slope()
        bar = max(slope.gain if slope else 0, self.least) * (1 + 1 / draft.model.freedom)
        leaf = self._best_leaf(bar, last=slope is None)
        leaf = self._moderated(self.offers[leaf].gain if leaf else bar) or leaf
        if leaf is not None and (branch := self.offers[leaf].branch) is not None:
            draft.add_split(leaf, branch)
        elif slope:
            draft.add_slope(slope.term, slope.column)
        return bool(leaf or slope)

    def dropped(self) -> bool:
        """Drop the weakest slope, if later steps have taken over its work."""
        draft, model = self.draft, self.draft.model
        model.fit(draft.bounds())
        worths = model.worths()
        weakest = min(draft.slopes, key=worths.item, default=None)
        if weakest is None or worths[weakest] >= TO_STAY * self.least:
            return False
        draft.drop_slope(weakest)
        return True

    def _best_slope(self) -> _Slope | None:
        """The slope that gains the most, if that is enough.

        In regression a feature is also tried in pieces, from when it is the best or is split. For
        classes that gained nothing: their link flattens the ends of a slope already.
        """
        draft, model, least = self.draft, self.draft.model, self.least
        if len(draft.slopes) >= self.max_slopes or not self.wholes.terms:
            return None

        def improved(best: _Slope | None, candidates: CandidateTerms, bar: float) -> _Slope | None:
            """The best of some candidates that may join the model, if it beats the best so far."""
            in_pieces = candidates is not self.wholes
            gains, pulls = model.judged(candidates)
            for at, gain in enumerate((gains / (1 + in_pieces)).tolist()):
                if gain * TIED > (max(best.gain, bar) if best else bar):
                    met = draft.overlapping(term := candidates.terms[at])
                    has_room = not met or (in_pieces and _divides(term, met))
                    if has_room and pulls[0, at] * draft.signs.get(term.feature, 0) >= 0:
                        best = _Slope(gain, term, candidates.columns[at])
            return best

        whole = improved(None, self.wholes, 0)
        to_join = least / 2 if model.observations < AMPLE else least
        best = whole if whole and whole.gain >= to_join else None
        if model.link == "identity":
            can_split = len(draft.leaves) < self.max_leaves  # which would show a weak slope's bend
            self._open([whole.term] if whole and (best or not can_split) else [])
            for each in self.pieces.values():
                best = improved(best, each, least)
        return best

    def _open(self, terms: Sequence[Term]) -> None:
        """Make the pieces of some terms, and of the features that have been split."""
        branches = (place.branch for place in self.draft.places if place.branch)
        split = {name for branch in branches for name in features_of(branch.split)}
        without_outliers_first = (x for x in reversed(self.wholes.terms) if x.feature in split)
        for term in (*terms, *without_outliers_first):
            if term.level is None and term.feature not in self.pieces:
                self.pieces[term.feature] = pieces(term, self.draft.rows)

    def _moderated(self, least: float) -> DraftNode | None:
        """A leaf whose split leads to an interaction, if its two splits are each worth `least`.

        Once slopes hold the effects of two features, no single split shows how they interact. So
        the first is the one across which a slope differs the most, and a child's does the rest.
        """
        draft, model, columns = self.draft, self.draft.model, list(self.draft.slopes)
        if len(columns) < 2 or (spare := self.max_leaves - len(draft.leaves)) < 2:
            return None
        names = [term.feature for term in draft.slopes.values()]
        gains = model.interactions(columns) * [[a != b for a in names] for b in names]
        gains[[column in self.steady for column in columns]] = 0
        if gains.max() < 2 * least:
            return None
        column = columns[int((gains >= gains.max() * TIED).argmax()) // len(columns)]
        splitter = self.splitter.after(model, draft.rows, model.columns[column])
        found = _offers(splitter, draft.leaves, spare)
        if found[best := _greatest(found)].gain < 2 * least:
            self.steady.add(column)
            return None
        self.offers[best] = found[best]
        return best

    def _best_leaf(self, least: float, last: bool) -> DraftNode | None:
        """The leaf whose split gains the most, if that reaches `least`.

        A gain mostly falls as the model grows. So a leaf is searched again only if its old gain
        would win, or if this is the `last` chance to add anything.
        """
        draft, offers, stale = self.draft, self.offers, self.draft.leaves
        if (spare := self.max_leaves - len(stale)) < 1:
            return None
        splitter = once(lambda: self.splitter.after(draft.model, draft.rows))
        due = [leaf for leaf in stale if leaf not in offers]
        while True:
            offers |= _offers(splitter(), due, spare + 1) if due else {}
            stale = [leaf for leaf in stale if leaf not in due]
            best = _greatest({leaf: offers[leaf] for leaf in draft.leaves})
            if offers[best].gain < least:
                due = stale if last else []
            elif best in stale:
                due = [best]
            else:
                return best
            if not due:
                return None


def _offers(
    splitter: Splitter, leaves: Sequence[DraftNode], children: float
) -> dict[DraftNode, LeafSplit]:
    """The best split of each leaf into at most so many children."""
    found: dict[DraftNode, LeafSplit] = {}
    for alike in groupby(lambda leaf: len(leaf.site.path), leaves).values():
        found |= zip(alike, splitter.offers([leaf.site for leaf in alike], children), strict=True)
    return found


def _greatest(offers: dict[DraftNode, LeafSplit]) -> DraftNode:
    most = max(offer.gain for offer in offers.values())
    return next(place for place, offer in offers.items() if offer.gain >= most * TIED)


def _divides(piece: Term, met: Sequence[Term]) -> bool:
    """Whether a piece is one end of the only term that it meets."""
    whole, *others = met
    is_within = whole.low <= piece.low and piece.high <= whole.high
    return not others and is_within and (piece.low == whole.low) != (piece.high == whole.high)
