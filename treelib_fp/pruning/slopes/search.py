"""Forward selection among splits and slopes."""

from numbers import Integral

from attrs import define, field, frozen

from treelib_fp.options import number_from
from treelib_fp.pruning.ahead import most_leaves
from treelib_fp.pruning.slopes.draft import Draft, Place
from treelib_fp.pruning.slopes.residuals import Offer, Splitter
from treelib_fp.pruning.slopes.ridge import EXACT
from treelib_fp.pruning.slopes.terms import Candidates
from treelib_fp.pruning.training import Training
from treelib_fp.tree.nodes import Tree

LEAST_ROWS = 10
"""The observations that a level needs for a slope, and a leaf unless there is a `min_leaf`."""

LEAST_GAIN = 5
"""What a slope must gain for each of its free numbers, in units of noise.

A split must gain as much for its threshold too.
"""

LEAST_WORTH = 4
"""What a slope must still be worth in the end, in the same units."""

TIED = 1 - 1e-7
"""Gains in this ratio are equal, and the first is taken. They come of solving linear systems."""


@frozen(kw_only=True)
class shared_slopes:
    """A search for a small tree whose leaves all share at most `max_slopes` linear terms.

    Each step adds the split or the slope that explains the most of what is left, and refits them
    all, until none is worth its numbers. The nodes hold `Linear` values. This is the partially
    additive tree of Seibold, Hothorn and Zeileis (2019), with the linear part selected too.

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
        draft, least = Draft.of(training), LEAST_ROWS * training.schema.row_weight
        features = training.schema.layout.features if self.max_slopes else ()
        candidates = Candidates.of(features, draft.rows, least)
        search = _Search(draft, candidates, Splitter.of(training, least), leaves, self.max_slopes)
        while draft.model.noise > EXACT and search.added():
            draft.model.fit(draft.bounds(), enough=0.05)
        while search.dropped():
            pass
        return draft.tree()


@define(eq=False)
class _Search:
    """`offers` has each leaf's best split as it was last seen."""

    draft: Draft
    candidates: Candidates
    splitter: Splitter
    max_leaves: float
    max_slopes: int
    offers: dict[Place, Offer] = field(factory=dict)

    def added(self) -> bool:
        """Add the best split or slope, if any is good enough."""
        draft, model = self.draft, self.draft.model
        least = LEAST_GAIN * model.freedom * model.noise
        gain, best = self._best_slope()
        leaf = self._best_leaf(max(gain, least) * (1 + 1 / model.freedom), last=gain < least)
        if leaf is not None and (branch := self.offers[leaf].branch) is not None:
            draft.add_split(leaf, branch)
        elif gain >= least:
            draft.add_slope(self.candidates.terms[best], self.candidates.columns[best])
        return leaf is not None or gain >= least

    def dropped(self) -> bool:
        """Drop the weakest slope, if later steps have taken over its work."""
        draft, model = self.draft, self.draft.model
        model.fit(draft.bounds(), enough=1e-6)
        worths = model.worths()
        weakest = min(draft.slopes, key=worths.item, default=None)
        if weakest is None or worths[weakest] >= LEAST_WORTH * model.freedom * model.noise:
            return False
        del draft.slopes[weakest]
        model.drop(weakest)
        return True

    def _best_slope(self) -> tuple[float, int]:
        draft, (terms, columns, squares) = self.draft, self.candidates
        if len(draft.slopes) >= min(self.max_slopes, len(terms)):
            return 0.0, 0
        gains, pulls = draft.model.gains(columns, squares)
        used = {(term.feature, term.level) for term in draft.slopes.values()}
        gains[[(term.feature, term.level) in used for term in terms]] = 0
        gains[pulls[:, 0] * [draft.signs.get(term.feature, 0) for term in terms] < 0] = 0
        best = int((gains >= gains.max() * TIED).argmax())
        return gains.item(best), best

    def _best_leaf(self, least: float, last: bool) -> Place | None:
        """The leaf whose split gains the most, if that reaches `least`.

        A gain mostly falls as the model grows. So a leaf is searched again only if its old gain
        would win, or if this is the `last` chance to add anything.
        """
        draft, offers = self.draft, self.offers
        stale = list(leaves := [place for place in draft.places if place.branch is None])
        if (spare := self.max_leaves - len(leaves)) < 1:
            return None
        due, splitter = [leaf for leaf in leaves if leaf not in offers], None
        while True:
            if due:
                splitter = splitter or self.splitter.after(draft.model, draft.rows)
                found = splitter.offers([leaf.site for leaf in due], spare + 1)
                offers.update(zip(due, found, strict=True))
                stale = [leaf for leaf in stale if leaf not in due]
            most = max(offers[leaf].gain for leaf in leaves)
            best = next(leaf for leaf in leaves if offers[leaf].gain >= most * TIED)
            if most >= least and best not in stale:
                return best
            if most < least and not (last and stale):
                return None
            depth = len(stale[0].site.path)
            due = [best] if most >= least else [x for x in stale if len(x.site.path) == depth]
