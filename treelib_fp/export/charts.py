"""How a split divides the rows that a picture was given: a histogram, or a bar for each level."""

from collections.abc import Callable, Sequence
from math import ceil, isfinite
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Floats, Ints
from treelib_fp.export.style import GREY, Palette, Patch, Point
from treelib_fp.inference.measuring import Measured
from treelib_fp.table.table import Field, Rows
from treelib_fp.tree.conditions import Described, Range
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.route import place
from treelib_fp.tree.splits import Split, features_of
from treelib_fp.tree.values import Description
from treelib_fp.tree.wording import count, figure, literal

BINS, LEVELS = 20, 60
"""About how many bars a histogram has, and the most levels that get one: the heaviest."""

NAMED = 5
"""The most levels that are each named under their bar."""

TAIL = 0.01
"""The share of the weight at either end that a histogram counts in its outer bars."""


class Chart(NamedTuple):
    """Bars, the places of the split's cuts, and words under the axis, each at its place.

    A label may take up the share `room` of the axis. `lines` are curves, each with its colour.
    """

    bars: list[Patch]
    cuts: list[float]
    labels: list[tuple[float, str]]
    room: float
    lines: Sequence[tuple[str, list[Point]]] = ()


class _Axis(NamedTuple):
    """Each row's bar, or -1. The places of cuts and labels are in widths of a bar."""

    bar_of: Ints
    bars: int
    cuts: list[float]
    labels: list[tuple[float, str]]


def seen_in(given: Measured, rows: Rows) -> Description:
    """Some rows' numeric target: by the tree's own measure, or else as a rate or as means."""
    if given.measure and rows.target.ndim == 1:
        return given.measure(rows)
    if given.exposure is not None:
        rate = rows.weights @ rows.target / (rows.weights @ given.exposure[rows.index])
        return Description({"rate": float(rate)}, "rate")
    means = np.average(rows.target, 0, rows.weights)
    spreads = np.average((rows.target - means) ** 2, 0, rows.weights) ** 0.5
    mean, spread = (tuple(x.tolist()) if x.ndim else x.item() for x in (means, spreads))
    return Description({"mean": mean}, "mean", spread or None)


def chart_of(given: Measured, at: int, split: Split, palette: Palette) -> Chart | None:
    """The chart of a branch, unless it has no rows or its split describes itself."""
    if not (rows := given.rows(at, below=True)).size or isinstance(split.conditions[0], Described):
        return None
    field = rows.table.fields[features_of(split)[0]]
    cells = rows.table.cells(field.feature.name)[rows.index]
    known = ~np.isnan(cells)
    axis = _Axis(np.empty(0, np.int64), 0, [], [])
    if known.any() and field.feature.kind in ("category", "ordinal"):
        axis = _levels(given.tree, split, field, cells[known], rows.weights[known])
    elif known.any():
        axis = _histogram(split, field, cells[known], rows.weights[known])
    bar_of, bars, labels = np.full(len(cells), -1), axis.bars, axis.labels
    bar_of[known] = axis.bar_of
    if not known.all():
        bar_of[~known] = last = bars + ceil(bars / 5)
        bars, labels = last + 1, [*labels, (last + 0.5, "NA")]
    totals = np.bincount(bar_of + 1, rows.weights)[1:]
    patches = [
        Patch(colour, bar / bars, (bar + 1) / bars, *(x * totals[bar] / totals.max() for x in ends))
        for bar in totals.nonzero()[0].tolist()
        for colour, *ends in _colours(given, rows.take(bar_of == bar), palette)
    ]
    room = 0.95 / bars if len(axis.labels) == axis.bars and not field.feature.ordered else 1.0
    return Chart(patches, [x / bars for x in axis.cuts], [(x / bars, y) for x, y in labels], room)


def _colours(given: Measured, rows: Rows, palette: Palette) -> list[tuple[str, float, float]]:
    """Those that a node of some rows would have, each with its stretch of their bar."""
    if rows.table.target is not None and rows.target.ndim == 1:
        if palette.positive is not None:
            rate = np.average(rows.target == palette.positive, weights=rows.weights)
            return [(palette.shade(rate), 0, 1)]
        if rows.table.classes:
            return palette.stacked(np.bincount(rows.target, rows.weights / rows.weight).tolist())
        if palette.scale and (seen := seen_in(given, rows)).answer:
            return [(palette.shade(seen.figures[seen.answer]), 0, 1)]
    return [(GREY, 0, 1)]


def _levels(tree: Tree, split: Split, field: Field, cells: Floats, weights: Floats) -> _Axis:
    """A bar for each level, grouped by child. Levels that the split does not name come last."""
    codes, name = cells.astype(np.intp), field.feature.name
    totals = np.bincount(codes, weights)
    kept = np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), LEVELS)].tolist()
    sides = {code: place(split, {name: field.value(code)}, tree.layout) for code in kept}
    kept.sort(key=None if field.feature.ordered else lambda x: (sides[x] is None, sides[x]))
    bar_of = np.full(len(totals), -1)
    bar_of[kept] = range(len(kept))
    cuts = [i for i in range(1, len(kept)) if sides[kept[i]] != sides[kept[i - 1]]]
    if len(kept) <= NAMED or field.feature.ordered:
        named = range(len(kept)) if len(kept) <= NAMED else (0, len(kept) - 1)
        labels = [(i + 0.5, literal(field.value(kept[i]))) for i in named]
    else:
        text = count(present := int(np.count_nonzero(totals)), "level", "levels")
        labels = [(len(kept) / 2, text if present <= LEVELS else f"{LEVELS} of {text}")]
    return _Axis(bar_of[codes], len(kept), [*map(float, cuts)], labels)


def _histogram(split: Split, field: Field, cells: Floats, weights: Floats) -> _Axis:
    """Bars of one width. The first threshold lies between two, so none mixes its sides."""
    ranges = [each for each in split.conditions if isinstance(each, Range)]
    values = sorted({end for each in ranges for end in (each.above, each.up_to)} - {None})
    order = cells.argsort()
    below = weights[order].cumsum()
    outer = cells[order][below.searchsorted(below[-1] * np.array([TAIL, 1 - TAIL]))].tolist()
    spaced = _spacing(field, cells)
    numbers, ends = spaced(cells), spaced(outer)
    cuts = spaced([field.cut(value) + field.is_ranked / 2 for value in values]).tolist()
    finite = [x for x in [*ends.tolist(), *cuts] if isfinite(x)] or [0.0]
    low, high = min(finite), max(finite)
    width, origin = high / BINS - low / BINS or 1.0, min(max(cuts[0], low), high) if cuts else low
    if whole := bool((numbers == np.floor(numbers)).all()):  # Each bar spans as many whole numbers.
        width, origin = float(ceil(width)), float(np.floor(origin)) + 0.5

    def placed(x: Any) -> Any:
        return np.clip(x, low - width / 2, high + width / 2) / width - origin / width

    first, last = np.ceil(placed([low, high])).tolist()
    bar_of = (np.ceil(placed(numbers)).clip(first, last) - first).astype(np.int64)
    bars = int(last - first) + 1
    places = (placed(np.floor(cuts) + 0.5 if whole else cuts) - first + 1).clip(0, bars).tolist()
    texts = list(map(field.value, outer))
    labels = [
        (x, figure(text, width) if isinstance(text, float) else literal(text))
        for x, text in zip((placed(ends) - first + 1).clip(0, bars).tolist(), texts, strict=True)
    ]
    return _Axis(bar_of, bars, places, [*zip(places, map(literal, values), strict=True), *labels])


def _spacing(field: Field, cells: Floats) -> Callable[[Any], Array]:
    """From cells to distances: for dates, in the longest unit of which these are whole numbers."""
    if (levels := field.levels) is None:
        unit = 1 if field.is_plain else np.gcd.reduce(cells.astype(np.int64)) or 1
        return lambda some: np.divide(some, unit)
    steady = levels.dtype.kind in "mMiu"
    spots = (levels - levels[0]).astype(float) if steady else np.arange(float(len(levels)))
    return lambda ranks: np.interp(ranks, range(len(spots)), spots)
