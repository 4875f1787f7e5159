"""The one error for data that cannot be read, and the one warning for data that looks wrong."""

from __future__ import annotations

import math
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from treelib_fp.arrays import Array, is_unit
from treelib_fp.errors import DataError, DataWarning
from treelib_fp.table.columns import Dense, RawColumn
from treelib_fp.table.scalars import (
    SPELLING,
    looks_like_date,
    looks_like_number,
    number,
    plain,
    twins,
)
from treelib_fp.table.sources import BYTE_ORDER_MARK, Source
from treelib_fp.table.table import Field, Table
from treelib_fp.table.wording import some, together
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.values import Name

if TYPE_CHECKING:
    from treelib_fp.table.roles import Given, Roles

MANY = 20
"""Fewer rows or levels than this say nothing."""

FEW_ROWS_EACH = 4
RARE = 0.01
LAGS = 12
COUNTER = "looks like a row counter or an identifier"
_HEADER = "If row 0 is a header, pass rows[1:] with names=rows[0]."
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?id|index|idx|row_?(name|num|number)?s?|unnamed: 0|)|.*[a-z]I[dD]"
)


def refusal(roles: Roles, problems: Sequence[DataError], header: bool = False) -> DataError:
    """One error for all the columns that cannot be read."""
    error = together(problems, na=roles.na, categorical=roles.categorical, ignore=roles.ignored)
    return DataError(f"{error}\n{_HEADER}") if header else error


def diagnose_table(
    table: Table, apart: Collection[str], categorical: Collection[Name] = (), header: bool = False
) -> None:
    """`diagnose` a table in memory. `apart` has the keywords that were given as values."""
    size, counts = len(table.matrix), table.weights if table.counts is None else table.counts
    fields = [table.fields[feature.name] for feature in table.layout.features]
    useless: dict[Name, str] = {}
    if size >= 4:
        ends = table.matrix[-4:].T.tolist()  # A few rows rule out most features.
        _refuse_total(table, [x for x in fields if ends[x.position][3] > 0 and x.is_plain], ends)
    if size >= MANY:
        whole = [x for x in fields if ends[x.position][3].is_integer()]
        useless = {x.feature.name: COUNTER for x in whole if _counts(x, table.matrix)}
        useless |= giveaways(table, fields, apart)
    seen = size, size if is_unit(counts) else float(counts.sum())
    diagnose(
        table.layout,
        table.classes,
        *seen,
        lambda x: (table.cells(x), counts),
        categorical,
        useless,
        header,
    )


def diagnose(
    layout: Layout,
    classes: Sequence[Any],
    size: int,
    observations: float,
    column: Callable[[Name], tuple[Array, Array]],
    categorical: Collection[Name],
    useless: dict[Name, str],
    header: bool = False,
) -> None:
    """Give one warning that names everything suspect in `size` rows, which may be anywhere.

    `column(name)` has a feature's cells and their weights. The user vouches for `categorical`.
    `useless` has the features that are already known to be of no use, each with the reason.
    """
    too_many, lines = max(MANY - 1, observations / FEW_ROWS_EACH), []
    for feature in [each for each in layout.features if each.kind == "category"]:
        name, levels = feature.name, feature.levels
        if len(levels) > too_many:
            useless = useless | {name: f"has {len(levels):,} levels in {size:,} rows"}
        if alike := twins(levels):
            lines.append(
                f"{name!r} has levels that differ only in {SPELLING}, "
                f"which count as different: {some(alike)}"
            )
        if name not in categorical and (slips := _slips(feature, column)):
            lines.append(f"{name!r} would be numbers but for a rare {some(slips)}")
    are_many = len(classes) > too_many and set(layout.target).isdisjoint(categorical)
    if are_many and all(type(x) in (int, float) or looks_like_number(str(x)) for x in classes):
        lines.append(
            f"the target has {len(classes):,} classes in {size:,} rows, all numbers. "
            "If they are amounts, use cart_regression()"
        )
    if header:
        lines.append(f"no value of row 0 is in any other row. {_HEADER}")
    if useless or lines:
        lines = [f"{name!r} {reason}" for name, reason in useless.items()] + lines
        fix = f"\nTo leave features out, pass ignore={list(useless)!r}." if useless else ""
        warn_caller("\n- ".join(["this data probably has mistakes:", *lines]) + fix)


def _refuse_total(table: Table, positive: Sequence[Field], ends: Sequence[list[float]]) -> None:
    """Refuse a last row if a third or more of its `positive` cells are sums of their columns."""
    names = [x.feature.name for x in positive if _may_be_sum(*ends[x.position])]
    large = {repr(name): table.cells(name) for name in names}
    if not table.classes and table.target is not None:
        target = table.target if table.target.ndim == 1 else table.target[:, 0]
        if _may_be_sum(*target[-4:].tolist()):
            large["the target"] = target
    if large and 3 * len(large) >= len(positive):
        sums = {name: count for name, cells in large.items() if (count := _addends(cells))}
        if 3 * len(sums) >= len(positive) and sum(sums.values()) >= MANY // 2:
            raise DataError(
                f"the last row is the sum of the others, in {', '.join([*sums][:4])}: take that "
                "total out. If it is a row like any other, move it up"
            )


def _may_be_sum(a: float, b: float, c: float, last: float) -> bool:
    return not abs(a) + abs(b) + abs(c) >= 1.001 * last


@np.errstate(over="ignore", invalid="ignore")
def _addends(cells: Array) -> int:
    """How many cells add up to the last, but for rounding. Cells that double would, by accident."""
    last, above = cells.item(-1), cells[:-1]
    if not 2.1 * np.fmax.reduce(above) < last < np.inf:
        return 0
    is_sum = math.isclose(np.nansum(above), last, rel_tol=1e-3)
    return int(np.count_nonzero(above > 0)) if is_sum else 0


def warn_if_strange(feature: Feature, column: RawColumn, cells: Array) -> None:
    """Warn if most rows with a value, and at least three, hold one that a tree does not know."""
    known = int(np.count_nonzero(cells < len(feature.levels)))
    if len(cells) - np.count_nonzero(column.absent()) - known > max(known, 2):
        new = [value for value in column.coded().values if value not in feature.codes]
        warn_caller(
            f"most rows hold values that the tree does not know: {feature.name!r} has {some(new)}, "
            f"and the tree {some(feature.levels)}. Were they recoded?"
        )


def contents(column: RawColumn) -> Array:
    """A column as integers, by which to tell whether another is a copy of it."""
    if isinstance(column, Dense):
        return np.where(column.absent(), -1, column.values.view(f"i{column.values.itemsize}"))
    return column.spread([hash(repr(plain(value))) for value in column.values], -1, np.int64)


def refuse_shuffled(keyword: str, name: Name, own: Array, theirs: Array) -> None:
    """Refuse a Series with a column's `contents` in another order, but not one such as `1 - y`."""
    if np.array_equal(np.sort(own), np.sort(theirs)):
        pairs = set(zip(own.tolist(), theirs.tolist(), strict=True))
        if not len(pairs) == len(np.unique(own)) < len(own):
            raise DataError(
                f"the {keyword} is column {name!r} with its rows in another order. Pass "
                f"{name!r} or, if that is meant, ignore it and pass the values .to_numpy()"
            )


def warn_if_stale(
    keyword: str, name: Name, column: RawColumn, own: Array, theirs: Array, foreign: bool
) -> None:
    """Warn if a Series has nothing to do with the column whose name it has, as after a sort.

    `own` and `theirs` are the `contents` of the two, of which a sample is judged. A Series that is
    known to be `foreign`, or made from another frame, gets less benefit of the doubt: it is judged
    from 20 rows, 5 of them unlike the commonest value. Any other is judged from 40 and 10, if the
    column has fractions or repeats, and passes if it has over 20 values and runs smoothly.
    """
    rows = np.random.default_rng(0).choice(len(own), min(len(own), 2**11), replace=False)
    _, ranks, sizes = np.unique(theirs[rows], return_inverse=True, return_counts=True)
    least = MANY // 4 if foreign else MANY // 2
    if len(rows) < 4 * least or len(rows) - sizes.max() < least:
        return
    cells = column.floats() if isinstance(column, Dense) and column.kind == "number" else own
    order = own[rows].argsort()
    changes = np.diff(ranks[order])[np.diff(own[rows[order]]) == 0]
    with np.errstate(all="ignore"):
        # Equal cells prove that it is no function. Without them, whole numbers could be codes.
        may_differ = len(changes) < MANY and (foreign or (cells[rows] % 1 > 0).any())
        if not (changes.any() or may_differ):
            return
        keys = _derivations(cells, rows, smooth=len(sizes) > MANY and not foreign)
        if any(_follows(ranks[key.argsort(kind="stable")]) for key in keys):
            return
    warn_caller(
        f"the {keyword} is named {name!r}, but is no closer to that column than chance. If it was "
        "made before the rows were reordered, they are paired wrongly: make it from this data. "
        "If it is right, rename it"
    )


def _derivations(cells: Array, rows: Array, smooth: bool) -> Iterator[Array]:
    """What a Series may rightly follow: cells, remainders, lags, changes, or time if `smooth`."""
    yield cells[rows]
    yield cells[rows] % 2
    for lag in (*range(-LAGS, 0), *range(1, LAGS + 1)):
        lagged = cells.take(rows + lag, mode="wrap")
        yield from (lagged, lagged - cells[rows])
    if smooth:
        yield rows


def _follows(ranks: Array) -> bool:
    """Whether neighbours are more alike than chance makes them, by 3.5 standard errors."""
    centred = ranks - ranks.mean()
    return bool(centred[1:] @ centred[:-1] * len(ranks) ** 0.5 > 3.5 * (centred @ centred))


def warn_caller(message: str) -> None:
    """Warn at the first caller outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("treelib_fp."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DataWarning, stacklevel=level)


def _slips(feature: Feature, column: Callable[[Name], tuple[Array, Array]]) -> list[str]:
    """The words in a category of a few numbers, if they are so rare as to be typing slips."""
    levels = feature.levels
    if len(levels) > 2 * MANY or type(levels[0]) is not str:
        return []
    words = [level for level in levels if number(level) is None]
    if not 0 < 2 * len(words) <= len(levels) - len(words):
        return []
    cells, weights = column(feature.name)
    held = np.isin(cells, [feature.codes[word] for word in words])
    return words if weights[held].sum() <= RARE * weights.sum() else []


def has_header(
    source: Source, targets: Sequence[Given], features: Sequence[Name], faulty: bool = False
) -> bool:
    """Whether nameless rows begin with a header: in every column, a word that no other row has.

    If the data is `faulty` anyway, any words will do. Where the columns have names, a row that
    repeats them, as in files that were joined, is refused.
    """
    if source.array is not None or not features:
        return False
    nameless = source.positional and type(features[0]) is int
    own = ((each.name, each.column) for each in targets if not each.apart)
    rows, unlike = np.array(True), 0
    for name, column in chain(own, ((x, source.column(x)) for x in features)):
        if isinstance(column, Dense):
            return False
        if nameless:
            code = column.codes[0]
            if code < 0 or not _is_word(column.values[code]):
                return False
            if not faulty and (column.codes[1:] == code).any():
                return False
            repeats = 2 * len(column.values) <= len(column.codes)
            unlike += repeats if all(map(_is_word, column.values[:MANY])) else 2
        elif type(name) is str:
            spelt = (name, BYTE_ORDER_MARK + name)
            rows = rows & column.spread([each in spelt for each in column.values], False, bool)
            unlike += 1
            if not rows.any():
                return False
    if unlike > 1 and not nameless:
        raise DataError("a row repeats the names of the columns: take that header out")
    return unlike > 1


def _is_word(value: Any) -> bool:
    return type(value) is str and not looks_like_number(value) and not looks_like_date(value)


def is_counter(field: Field, cells: Array, size: int) -> bool:
    """Whether `size` numbers that all differ are whole, and leave no gap or are named like an id.

    `cells` are some of them, with the least and the greatest.
    """
    gapless = field.levels is None and cells.max() == cells.min() + size - 1
    whole = field.feature.kind == "number" and bool((cells == np.rint(cells)).all())
    return size >= MANY and whole and (gapless or _identifies(field.feature.name))


def _identifies(name: Name) -> bool:
    return isinstance(name, str) and _IDENTIFIER.fullmatch(name) is not None


def _counts(field: Field, matrix: Array) -> bool:
    """Whether a column `is_counter`. A few rows rule out most, so that hardly any is sorted."""
    size, cells = len(matrix), matrix[:, field.position]
    few = cells[:: size // MANY].tolist()
    if len(set(few)) < len(few) or not (
        max(few) - min(few) < size or _identifies(field.feature.name)
    ):
        return False
    cells = np.sort(cells)
    return bool((cells[1:] > cells[:-1]).all()) and is_counter(field, cells, size)


def giveaways(table: Table, fields: Sequence[Field], apart: Collection[str]) -> dict[Name, str]:
    """The features from which those of "target" and "weights" that are `apart` seem made."""
    found = {}
    for keyword in apart if len(table) >= MANY and fields else ():
        given: Any = table.target if keyword == "target" else table.weights
        classes = len(table.classes) if keyword == "target" else 0
        for values in [given] if given.ndim == 1 else given.T:
            candidates = _candidates(table.matrix, fields, values, classes)
            # What is left of weights of 0 and 1 is all alike.
            for field in candidates if candidates and values.min() < values.max() else ():
                feature, cells = field.feature, table.matrix[:, field.position]
                steps = [step for step in (len(cells) // 2**7, len(cells) // 2**12) if step > 1]
                samples = ((cells[::step], values[::step]) for step in [*steps, 1])
                decides = all(_decides(feature, *sample, classes) for sample in samples)
                if decides and _is_no_accident(feature, cells, values):
                    found[feature.name] = (
                        f"alone gives the {keyword}, which may have been made from it"
                    )
    return found


def _candidates(matrix: Array, fields: Sequence[Field], values: Array, classes: int) -> list[Field]:
    """The fields that a few rows do not rule out, all tried at once: a shortcut for `_decides`."""
    step = 1 + len(matrix) // (160 if classes else 8)
    cells = matrix[::step].T
    along = values[::step].take(cells.argsort())
    changes = np.add.reduce(along[:, 1:] != along[:, :-1], axis=1).tolist()
    if classes:
        fits = [each < 2 * classes - 1 for each in changes]
    else:
        orders = (rising := sorted(values[::step].tolist())), rising[::-1]
        fits = [each in orders for each in along.tolist()]
    if np.count_nonzero(lacking := cells != cells):
        fits = (lacking.any(axis=1) | fits).tolist()
    return [x for x in fields if fits[x.position] or changes[x.position] < len(x.feature.levels)]


def _decides(feature: Feature, cells: Array, values: Array, classes: int) -> bool:
    """Whether each level has one value, or the values only rise, only fall, or are cut out.

    Each class but one may be cut out on both sides, as by `abs(x) > 1`.
    """
    order = cells.argsort()[: np.count_nonzero(cells == cells)]
    cells, values = cells[order], values[order]
    rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
    if ((rises | falls) & (cells[1:] == cells[:-1])).any():
        return False
    ups, downs = np.count_nonzero(rises), np.count_nonzero(falls)
    return bool(feature.levels or not ups or not downs or ups + downs < 2 * classes - 1)


def _is_no_accident(feature: Feature, cells: Array, values: Array) -> bool:
    """Whether enough rows differ from the commonest value, and share a level or a class.

    A few stray rows do not make a class's second side.
    """
    rows = np.unique(values[cells == cells], return_counts=True)[1]
    kinds = len(feature.levels) or (len(rows) if values.dtype.kind == "i" else 0)
    if kinds and not feature.levels:
        along = values[cells.argsort()[: rows.sum()]]
        runs = np.diff(np.flatnonzero(np.diff(along, prepend=-1, append=-1)))
        if len(runs) > kinds and runs.min() < MANY // 4:
            return False
    return bool(rows.sum() - rows.max(initial=0) >= MANY // 2 and rows.sum() >= 3 * kinds)
