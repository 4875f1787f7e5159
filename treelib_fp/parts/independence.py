"""Tests of whether a feature and the target are independent (Strasser and Weber 1999).

Either side of a test is *numbers* or *levels*. The statistic is the quadratic form of their
centred cross-products, which under permutation of the rows is close to chi-squared.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import (
    Array,
    Bools2,
    Floats,
    Floats2,
    Index,
    Ints,
    Ints2,
    OutFloats2,
    OutFloats3,
    OutInts,
    Strided2,
    distinct,
    is_unit,
)
from treelib_fp.errors import DataError
from treelib_fp.kernels import helper, kernel
from treelib_fp.protocols.binding import row_weight
from treelib_fp.protocols.parts import checked
from treelib_fp.protocols.statistic import OneHot, RowStatistic, Statistic, Totals
from treelib_fp.protocols.views import Schema
from treelib_fp.table.table import Rows, Table
from treelib_fp.tree.layout import Feature

TIED = 1e-9
"""Logarithms of p-values this close, in proportion, are equal."""

COLLINEAR = 1.5e-8
"""One of several targets is left out if the earlier ones leave less than this of its variance."""


class Independence(NamedTuple):
    """Each feature's test at each node, as (nodes, features). `freedom` is 0 where there is none.

    `logs` are those of the p-values, which tell features apart where the p-values are 0 as floats.
    """

    statistics: Floats2
    freedom: Floats2
    logs: Floats2

    @property
    def p_values(self) -> Floats2:
        """Adjusted for the number of tests at the node (Šidák 1967); NaN where there is none."""
        tested = self.freedom > 0
        with np.errstate(all="ignore"):
            found = -np.expm1(tested.sum(axis=1)[:, None] * np.log1p(-np.exp(self.logs)))
        return np.where(tested, found, np.nan)

    def leaders(self, count: int) -> Ints2:
        """Up to `count` features for each node, most significant first. The last wins a tie."""
        logs = np.where(self.freedom > 0, self.logs, 1.0)[:, ::-1]
        found = np.empty((len(logs), min(count, logs.shape[1])), np.int64)
        for place in found.T:
            least = logs.min(axis=1, keepdims=True)
            place[:] = (logs <= least + TIED * np.maximum(-least, 1)).argmax(axis=1)
            logs[np.arange(len(logs)), place] = np.inf
        return np.asarray(logs.shape[1] - 1 - found)


def independence(
    rows: Rows, bounds: Ints, statistic: Statistic, schema: Schema, wanted: Bools2
) -> Independence:
    """Test the `wanted` features in each group of rows, on the rows that have them."""
    table, counts = rows.table, rows.counts
    weights = _without_class_weights(rows) if statistic.classifies else rows.weights
    weights = weights / weights.max()
    features, places = np.full((len(schema.layout.features), 3), -1), [np.empty(0)]
    for at, feature in enumerate(schema.layout.features):
        field = table.fields[feature.name]
        features[at, :2] = field.position, 0 if feature.ordered else len(field.levels)  # type: ignore[arg-type]
        if feature.ordered and field.levels is not None:
            features[at, 2] = sum(map(len, places))
            places.append(_places(table, feature, field.levels))
    found = np.zeros((3, *wanted.shape))
    _test(
        table.matrix,
        rows.index,
        bounds,
        np.array([weights, weights * (weights / counts), counts]),
        _responses(rows, statistic),
        len(schema.classes) if statistic.classifies else 0,
        features,
        np.concatenate(places),
        wanted,
        (row_weight(table.weights, table.counts) or 1.0) / schema.row_weight,  # below 1 in a forest
        found,
    )
    return Independence(*found)


def require_independent(table: Table, tester: str, advice: str = "") -> None:
    """Refuse rows that come in groups."""
    if table.groups is not None and table.groups.max() + 1 < len(table):
        raise DataError(
            f"{tester} tests rows as if they were independent, and groups= says that they are not, "
            f"so its p-values would be too small. Pass one row for each group{advice}"
        )


def _without_class_weights(rows: Rows) -> Floats:
    """Weights with the same mean in every class.

    A factor for each class changes no independence, but lets a few heavy rows set the variance.
    """
    table: Any = rows.table
    if is_unit(table.weights):
        return rows.weights
    counted, weighed = (np.bincount(table.target, each) for each in (table.counts, table.weights))
    found: Floats = rows.weights * counted[rows.target] / weighed[rows.target]
    return found


def _places(table: Table, feature: Feature, levels: Array) -> Any:
    """Where an ordered feature's levels lie on a line. An ordinal's that occur are a step apart."""
    if feature.kind == "ordinal":
        return distinct(table.cells(feature.name)).searchsorted(np.arange(len(levels)))
    if not len(levels):
        return np.empty(0)
    middle = levels[len(levels) // 2]  # the ends may be infinite
    spans = np.where(levels < middle, middle - levels, levels - middle)  # they may be unsigned
    if feature.kind != "number":
        spans = spans / (spans.max() or np.timedelta64(1, "s"))
    return np.where(levels < middle, -1.0, 1.0) * spans.astype(float)


def _responses(rows: Rows, statistic: Statistic) -> Floats2:
    """The rows' classes or targets, or the numbers by whose means the statistic orders levels."""
    found: Array = rows.target.T
    if not (statistic.classifies or isinstance(statistic, RowStatistic)):
        numbers = checked("statistic", statistic, statistic.numbers, rows.target, rows)
        if isinstance(numbers, OneHot):
            numbers = np.arange(numbers.width)[:, None] == numbers.slots
        each, origin = np.array(numbers, float), np.zeros((*found.shape[:-1], 1))
        batches = each, each[:, :1], each.mean(axis=1, keepdims=True)
        totals = (Totals(np.ones(sums.shape[1]), sums, origin) for sums in batches)
        found, first, mean = (
            checked("statistic", statistic, statistic.orderings, x) for x in totals
        )
        gaps = abs(found[:, :1] - first) + abs(found.mean(axis=1, keepdims=True) - mean)
        if not (gaps[:, 0] <= 1e-9 * abs(found).max(axis=1)).all():
            raise DataError(
                f"the tests compare means, and {statistic!r} estimates something else. For times "
                "to an event use ctree_survival(). To grow a tree without tests, pass "
                "choose=best_positive"
            )
    return np.array(found, float, order="C", ndmin=2)


@helper
def log_tail(statistic: float, freedom: int) -> float:
    """The logarithm of the chi-squared upper tail (Abramowitz and Stegun 1964, 26.4.4 and 26.4.5).

    >>> log_tail(2000.0, 2), round(math.exp(log_tail(3.841459, 1)), 6)
    (-1000.0, 0.05)
    """
    x = statistic / 2
    if x <= 0:
        return 0.0
    shape, total, term = 1.0, -x, math.log(x) - x
    if freedom % 2:
        shape, term = 0.5, math.log(4 * x / math.pi) / 2 - x
        if x < 700:
            total = math.log(math.erfc(math.sqrt(x)))
        else:  # erfc would underflow
            total += math.log((1 - (0.5 - (0.75 - 1.875 / x) / x) / x) / math.sqrt(math.pi * x))
    for _ in range((freedom - 1) // 2):
        total = max(total, term) + math.log1p(math.exp(-abs(total - term)))
        shape += 1
        term += math.log(x / shape)
    return min(total, 0.0)


@helper
def _as_numbers(values: OutFloats2, size: int, weights: Floats2, margins: OutFloats2) -> None:
    """Centre some lines of numbers, and make each uncorrelated with those before it.

    They are first brought to the range 0 to 1, so that units and offsets cost no digit. That puts
    the infinities at -1 and 2.
    """
    for j in range(len(values)):
        line, low, high, total, weight, spread = values[j], np.inf, -np.inf, 0.0, 0.0, 0.0
        for i in range(size):
            finite = abs(line[i]) < np.inf
            low, high = min(low, line[i] if finite else low), max(high, line[i] if finite else high)
        low, span = low / 2 if low <= high else 0.0, high / 2 - low / 2
        span = span if span > 0 else 1.0
        for i in range(size):
            line[i] = min(max((line[i] / 2 - low) / span, -1.0), 2.0)
            total, weight = total + weights[0, i] * line[i], weight + weights[0, i]
        for i in range(size):
            line[i] -= total / weight
            spread += weights[1, i] * line[i] * line[i]
        whole = spread
        for k in range(j):
            shared, spread = 0.0, 0.0
            for i in range(size if margins[1, k] > 0 else 0):
                shared += weights[1, i] * line[i] * values[k, i] / margins[1, k]
            for i in range(size):
                line[i] -= shared * values[k, i]
                spread += weights[1, i] * line[i] * line[i]
        margins[0, j], margins[1, j] = 0.0, spread if spread > COLLINEAR * whole else 0.0


@helper
def _as_levels(
    values: OutFloats2,
    size: int,
    weights: Floats2,
    margins: OutFloats2,
    slots: OutInts,
    slot_of: OutInts,
) -> int:
    """Turn a line of codes into 1s at `slots`, and count those. `slot_of` is left all -1."""
    count = 0
    for i in range(size):
        code = int(values[0, i])
        if slot_of[code] < 0:
            slot_of[code], margins[0, count], margins[1, count] = count, 0.0, 0.0
            count += 1
        slots[i] = slot_of[code]
        margins[0, slots[i]] += weights[0, i]
        margins[1, slots[i]] += weights[1, i]
    for i in range(size):
        slot_of[int(values[0, i])], values[0, i] = -1, 1.0
    return count


@helper
def _rank(margins: Floats2) -> tuple[int, float]:
    """A side's degrees of freedom, and for levels what scales the constraint that they add up."""
    rank, norm = 0, 0.0
    for j in range(margins.shape[1]):
        if margins[1, j] > 0:
            rank, norm = rank + 1, norm + margins[0, j] * margins[0, j] / margins[1, j]
    return (rank - 1, 1 / norm) if norm > 0 else (rank, 0.0)


@helper
def _form(table: OutFloats2, down: Floats2, across: Floats2, weight: float) -> tuple[float, int]:
    """The quadratic form of some cross-products and its degrees of freedom, from their margins.

    The covariance of levels is a diagonal less one constraint, so no matrix has to be inverted.
    """
    (tall, by_row), (wide, by_column) = _rank(down), _rank(across)
    form, corner, columns = 0.0, 0.0, np.zeros(across.shape[1])
    for j in range(down.shape[1] if tall * wide else 0):
        row = 0.0
        for k in range(across.shape[1]):
            if down[1, j] > 0 and across[1, k] > 0:
                cell = table[j, k] - down[0, j] * across[0, k] / weight
                form += cell / down[1, j] * cell / across[1, k]
                row += cell * across[0, k] / across[1, k]
                columns[k] += cell * down[0, j] / down[1, j]
        if down[1, j] > 0:
            form -= row * row / down[1, j] * by_column
            corner += row * down[0, j] / down[1, j]
    for k in range(across.shape[1]):
        if across[1, k] > 0:
            form -= columns[k] * columns[k] / across[1, k] * by_row
    return max(form + corner * corner * by_row * by_column, 0.0), tall * wide


@kernel
def _test(
    matrix: Strided2,
    index: Index,
    bounds: Ints,
    weighing: Floats2,
    responses: Floats2,
    classes: int,
    features: Ints2,
    places: Floats,
    wanted: Bools2,
    worth: float,
    found: OutFloats3,
) -> None:
    """Fill in the fields of `Independence`.

    `weighing` has each row's weight, the variance that this gives it, and its observations, each
    of which has some `worth`. A feature has its position, its number of levels unless it is
    ordered, and where its `places` start unless its cells are its values. In the paper `g` is the
    feature and `h` the response. `down` and `across` are their margins: the first two of those
    weights, added up for each level or line of numbers.
    """
    longest, most, lines = 1, 1, len(responses)
    for node in range(len(wanted)):
        longest = max(longest, bounds[node + 1] - bounds[node])
    for feature in range(len(features)):
        most = max(most, features[feature, 1])
    g, h, weights = np.empty((1, longest)), np.empty((lines, longest)), np.empty((2, longest))
    slots, slot_of = np.zeros((3, longest), np.int64), np.full(max(most, classes), -1)
    down, across = np.empty((2, most)), np.empty((2, max(lines, classes)))
    for node in range(len(wanted)):
        start, size, is_ready = bounds[node], bounds[node + 1] - bounds[node], False
        width, weight, spread, count = lines, 0.0, 0.0, 0.0
        for feature in range(len(features)):
            if not wanted[node, feature]:
                continue
            position, levels, first = features[feature]
            known, own = 0, index[start : start + size]
            for i in range(size):
                g[0, i] = matrix[int(own[i]) & 2**31 - 1, position]
                known += int(g[0, i] == g[0, i])
            if known < size or not is_ready:  # features that no row lacks share the response
                is_ready, known, weight, spread, count = known == size, 0, 0.0, 0.0, 0.0
                for i in range(size):
                    if g[0, i] == g[0, i]:
                        a, b = weighing[0, start + i], weighing[1, start + i]
                        g[0, known], weights[0, known], weights[1, known] = g[0, i], a, b
                        for j in range(lines):
                            h[j, known] = responses[j, start + i]
                        weight, spread = weight + a, spread + b
                        count, known = count + weighing[2, start + i], known + 1
                if classes:
                    width = _as_levels(h, known, weights, across, slots[0], slot_of)
                else:
                    _as_numbers(h, known, weights, across)
            for i in range(known if first >= 0 else 0):
                g[0, i] = places[first + int(g[0, i])]
            height, rows, columns = 1, slots[1 if levels else 2], slots[0]
            if levels:
                height = _as_levels(g, known, weights, down, rows, slot_of)
            else:
                _as_numbers(g, known, weights, down)
            table = np.zeros((height, width))
            for j in range(lines):
                for i in range(known):
                    table[rows[i], columns[i] + j] += weights[0, i] * g[0, i] * h[j, i]
            form, freedom = _form(table, down[:, :height], across[:, :width], weight)
            if freedom:
                statistic = form * spread * max(1 - 1 / count, 0.0) * worth
                found[0, node, feature], found[1, node, feature] = statistic, freedom
                found[2, node, feature] = log_tail(statistic, freedom)
