"""The terms that a table offers a linear model, in round numbers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import floor, log10
from typing import TypeAlias

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Floats, Floats2
from treelib_fp.inference.lines import numbers_of
from treelib_fp.pruning.slopes.sums import weighed
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.linear import Term
from treelib_fp.tree.values import at_least

Stretch: TypeAlias = tuple[float, float]

MOST_LEVELS = 32
"""Only so many of a category's levels, the heaviest, can have a slope."""

FAR = 5
"""A value is an outlier if it is so many standard deviations from the mean of the rest."""

RANGES = 1e-150, 1e150
"""The ranges whose squares and slopes a float holds. Other features are left to the splits."""


def places(size: float, digits: int) -> int:
    """The decimal places that show so many digits of a positive number.

    >>> places(0.5, 2), places(1234, 2)
    (2, -2)
    """
    return digits - 1 - floor(log10(size) + 1e-9)


def rounded(number: float, decimals: int) -> float:
    """As `round`, but the last bits of a sum do not decide which way a half goes."""
    return round(round(float(number), decimals + 4), decimals) + 0.0


def scale_of(term: Term) -> float:
    """What a term's offsets are divided by, so that one penalty suits all slopes."""
    return term.spread if term.level is None else 0.5


@frozen(eq=False)
class CandidateTerms:
    """Terms with a slope of 0, each with a row of scaled offsets, and the mean square of those."""

    terms: Sequence[Term]
    columns: Floats2
    mean_squares: Floats

    @classmethod
    def of(cls, found: Iterable[tuple[Term, Floats]], rows: Rows) -> "CandidateTerms":
        """From terms with the `x` of each row."""
        pairs, shares = list(found), rows.weights / rows.weight
        columns, means = np.empty((len(pairs), rows.size)), np.empty(len(pairs))
        for at, (term, x) in enumerate(pairs):
            np.divide(term.offsets(x), scale_of(term), out=columns[at])
            means[at] = weighed(columns[at] ** 2, shares)
        return cls([term for term, _ in pairs], columns, means)

    @cached_property
    def squares(self) -> Floats2:
        """For a model that weighs the rows anew at each step."""
        return self.columns**2


def wholes(features: Sequence[Feature], rows: Rows, least: float) -> CandidateTerms:
    """The terms of some features. A level, and the others together, must weigh `least`."""
    blanks = (blank for feature in features for blank in _blanks(feature, rows, least))
    pairs = ((blank, numbers_of(blank, rows)) for blank in blanks)
    found = ((term, x) for blank, x in pairs for term in _variants(blank, x, rows.weights))
    return CandidateTerms.of(found, rows)


def pieces(term: Term, rows: Rows, ranges: Sequence[Stretch] = ()) -> CandidateTerms:
    """A term over parts of its range: by default, those on either side of each of its knots."""
    x = numbers_of(term, rows).clip(term.low, term.high)
    for knot in () if ranges else _knots(term, x, rows.weights):
        ranges = [*ranges, (term.low, knot), (knot, term.high)]
    terms = (_measured(term, x.clip(*ends), rows.weights, ends) for ends in ranges)
    return CandidateTerms.of(((each, x) for each in terms if each), rows)


def _knots(term: Term, x: Floats, weights: Floats) -> list[float]:
    """A term's centre, and the means of the values on each side of that, where those vary."""
    sides = (np.flatnonzero(side) for side in (x <= term.centre, x > term.centre))
    found = (_measured(term, x[side], weights[side]) for side in sides)
    knots = {rounded(each.centre, places(term.spread, 2)) for each in found if each}
    return sorted(k for k in knots | {term.centre} if knots and term.low < k < term.high)


def _blanks(feature: Feature, rows: Rows, least: float) -> list[Term]:
    if feature.kind != "category":
        return [Term(feature.name, 0)] if feature.kind in ("number", "ordinal") else []
    count = len(feature.levels)
    codes = np.fmin(rows.table.cells(feature.name)[rows.index], count).astype(np.intp)
    weights = np.bincount(codes, rows.weights, count + 1)[:-1]
    heaviest = np.argsort(-(weights / rows.weight).round(10), kind="stable")[:MOST_LEVELS]
    if np.count_nonzero(weights) == 2:  # one tells the other
        heaviest = weights.nonzero()[0][1:]
    usable = at_least(np.minimum(weights, weights.sum() - weights), least)
    return [Term(feature.name, 0, level=feature.levels[x]) for x in heaviest if usable[x]]


def _variants(blank: Term, x: Floats, weights: Floats) -> Iterator[Term]:
    """A term over the whole range of `x` and, if that has outliers, one over that of the rest."""
    if (whole := _measured(blank, x, weights)) is not None:
        yield whole
    inner, inliers = whole, x
    for _ in range(3 if blank.level is None else 0):
        if inner is None or not (far := abs(inliers - inner.centre) > FAR * inner.spread).any():
            break
        inner = _measured(blank, inliers := np.where(far, np.nan, inliers), weights)
    if inner is not None and inner != whole:
        yield _measured(blank, x.clip(inner.low, inner.high), weights) or inner


def _measured(like: Term, x: Floats, weights: Floats, ends: Stretch | None = None) -> Term | None:
    """A term with the centre, spread and range of the finite values, unless those are alike."""
    if not (known := np.isfinite(x)).all():
        x, weights = x[known], weights[known]
    if not len(x) or not RANGES[0] < (high := x.max()) - (low := x.min()) < RANGES[1]:
        return None
    shares, x = weights / weights.sum(), x - low
    x -= (mean := weighed(x, shares))
    decimals = places(spread := float(weighed(x * x, shares)) ** 0.5 or high - low, 2)
    if like.level is not None:
        ends = like.low, like.high
    low_end, high_end = ends or (_outward(low, decimals, -1), _outward(high, decimals, 1))
    centre, spread = rounded(low + mean, decimals), rounded(spread, decimals)
    return Term(
        like.feature, 0, centre, spread=spread, low=low_end, high=high_end, level=like.level
    )


def _outward(end: float, decimals: int, way: int) -> float:
    near = round(float(end), decimals)
    return near if (near - end) * way >= 0 else round(near + way * 10.0**-decimals, decimals)
