"""The one error for data that cannot be read, and the one warning for data that looks wrong."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence, Sized
from itertools import chain
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Array, is_unit
from treelib_fp.errors import DataError, DataWarning
from treelib_fp.table.columns import Column, Dense
from treelib_fp.table.scalars import looks_like_date, looks_like_number, number, twins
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
_SOURCE = "alone gives the {}, which may have been made from it"
_HEADER = "If row 0 is a header, pass rows[1:] with names=rows[0]."
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?id|index|idx|row_?(name|num|number)?s?|unnamed: 0|)|.*[a-z]I[dD]"
)


class Census(NamedTuple):
    """What `diagnose` needs to know of the rows, which need not be in one place.

    `column(name)` has a feature's cells and their weights. `useless` has the features that are
    known to be of no use, each with the reason.
    """

    layout: Layout
    classes: tuple[Any, ...]
    size: int
    observations: float
    column: Callable[[Name], tuple[Array, Array]]
    useless: dict[Name, str]


def refusal(roles: Roles, problems: Sequence[DataError], header: bool = False) -> DataError:
    """One error for all the columns that cannot be read."""
    error = together(problems, na=roles.na, categorical=roles.categorical, ignore=roles.ignored)
    return DataError(f"{error}\n{_HEADER}") if header else error


def diagnose(census: Census, categorical: Collection[Name] = (), header: bool = False) -> None:
    """Give one warning that names everything suspect. The user vouches for `categorical`."""
    useless, lines = dict(census.useless), []
    for feature in census.layout.features:
        if feature.kind != "category":
            continue
        name, levels = feature.name, feature.levels
        if _few_rows_each(census, levels):
            useless[name] = f"has {len(levels):,} levels in {census.size:,} rows"
        if alike := twins(levels):
            lines.append(
                f"{name!r} has levels that differ only in case or outer spaces, "
                f"which count as different: {some(alike)}"
            )
        if (slips := _slips(census, feature)) and name not in categorical:
            lines.append(f"{name!r} would be numbers but for a rare {some(slips)}")
    if _are_amounts(census) and set(census.layout.target).isdisjoint(categorical):
        lines.append(
            f"the target has {len(census.classes):,} classes in {census.size:,} rows, all numbers. "
            "If they are amounts, use cart_regression()"
        )
    if header:
        lines.append(f"no value of row 0 is in any other row. {_HEADER}")
    if useless or lines:
        lines = [f"{name!r} {reason}" for name, reason in useless.items()] + lines
        fix = f"\nTo leave features out, pass ignore={list(useless)!r}." if useless else ""
        _warn("\n- ".join(["this data probably has mistakes:", *lines]) + fix)


def warn_if_strange(feature: Feature, column: Column, cells: Array) -> None:
    """Warn if most rows with a value, and at least three, hold one that a tree does not know."""
    known = int(np.count_nonzero(cells < len(feature.levels)))
    if len(cells) - np.count_nonzero(column.absent()) - known > max(known, 2):
        new = [value for value in column.coded().values if value not in feature.codes]
        _warn(
            f"most rows hold values that the tree does not know: {feature.name!r} has {some(new)}, "
            f"and the tree {some(feature.levels)}. Were they recoded?"
        )


def warn_if_stale(keyword: str, name: Name, column: Column, own: Array, theirs: Array) -> None:
    """Warn if a Series has nothing to do with the column whose name it has, as after a sort.

    `own` and `theirs` are the `contents` of the two. A sample of the rows is judged.
    """
    rows = np.random.default_rng(0).choice(len(own), min(len(own), 2**11), replace=False)
    _, ranks, sizes = np.unique(theirs[rows], return_inverse=True, return_counts=True)
    if len(rows) < 2 * MANY or len(rows) - sizes.max() < MANY // 2:
        return
    cells = column.floats() if isinstance(column, Dense) and column.kind == "number" else own
    order = own[rows].argsort()
    changes = np.diff(ranks[order])[np.diff(own[rows[order]]) == 0]
    with np.errstate(all="ignore"):
        # Equal cells prove that it is no function. Without them, whole numbers could be codes.
        if not (changes.any() or (len(changes) < MANY and (cells[rows] % 1 > 0).any())):
            return
        keys = _derivations(cells, rows, smooth=len(sizes) > MANY)
        if any(_follows(ranks[key.argsort(kind="stable")]) for key in keys):
            return
    _warn(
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


def _warn(message: str) -> None:
    """Warn at the first caller outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("treelib_fp."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DataWarning, stacklevel=level)


def _few_rows_each(census: Census, levels: Sized) -> bool:
    return len(levels) >= MANY and census.observations < FEW_ROWS_EACH * len(levels)


def _slips(census: Census, feature: Feature) -> list[str]:
    """The words in a category of a few numbers, if they are so rare as to be typing slips."""
    levels = feature.levels
    if len(levels) > 2 * MANY or type(levels[0]) is not str:
        return []
    words = [level for level in levels if number(level) is None]
    if not 0 < 2 * len(words) <= len(levels) - len(words):
        return []
    cells, weights = census.column(feature.name)
    held = np.isin(cells, [feature.codes[word] for word in words])
    return words if weights[held].sum() <= RARE * weights.sum() else []


def _are_amounts(census: Census) -> bool:
    return _few_rows_each(census, census.classes) and all(
        type(each) in (int, float) or looks_like_number(str(each)) for each in census.classes
    )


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


def census_of(table: Table, apart: Collection[str]) -> Census:
    """The census of a table in memory. `apart` has the keywords that were given as values."""
    size, counts = len(table), table.weights if table.counts is None else table.counts
    fields = [table.fields[feature.name] for feature in table.layout.features]
    useless = dict.fromkeys(_counters(table, fields), COUNTER) if size >= MANY else {}
    useless.update(giveaways(table, fields, apart))

    def column(name: Name) -> tuple[Array, Array]:
        return table.cells(name), counts

    observations = size if is_unit(counts) else float(counts.sum())
    return Census(table.layout, table.classes, size, observations, column, useless)


def is_counter(field: Field, cells: Array, size: int) -> bool:
    """Whether `size` numbers that all differ are whole, and leave no gap or are named like an id.

    `cells` are some of them, with the least and the greatest.
    """
    gapless = field.levels is None and cells.max() == cells.min() + size - 1
    whole = field.feature.kind == "number" and bool((cells == np.rint(cells)).all())
    return size >= MANY and whole and (gapless or _identifies(field.feature.name))


def _identifies(name: Name) -> bool:
    return isinstance(name, str) and _IDENTIFIER.fullmatch(name) is not None


def _counters(table: Table, fields: Sequence[Field]) -> Iterator[Name]:
    """A few rows rule out most features, so that hardly any is sorted."""
    size, first = len(table), table.matrix[0].tolist()
    for field in [field for field in fields if first[field.position].is_integer()]:
        name, cells = field.feature.name, table.matrix[:, field.position]
        few = cells[:: size // MANY].tolist()
        if len(set(few)) == len(few) and (_identifies(name) or max(few) - min(few) < size):
            cells = np.sort(cells)
            if (cells[1:] > cells[:-1]).all() and is_counter(field, cells, size):
                yield name


def giveaways(table: Table, fields: Sequence[Field], apart: Collection[str]) -> dict[Name, str]:
    """The features from which those of "target" and "weights" that are `apart` seem made."""
    found = {}
    for keyword in apart if len(table) >= MANY and fields else ():
        given: Any = table.target if keyword == "target" else table.weights
        classes = len(table.classes) if keyword == "target" else 0
        for values in [given] if given.ndim == 1 else given.T:
            if values.min() == values.max():  # as what is left of weights of 0 and 1
                continue
            for field in _candidates(table.matrix, fields, values, classes):
                feature, cells = field.feature, table.matrix[:, field.position]
                steps = [step for step in (len(cells) // 2**7, len(cells) // 2**12) if step > 1]
                samples = ((cells[::step], values[::step]) for step in [*steps, 1])
                decides = all(_decides(feature, *sample, classes) for sample in samples)
                if decides and _is_no_accident(feature, cells, values):
                    found[feature.name] = _SOURCE.format(keyword)
    return found


def _candidates(matrix: Array, fields: Sequence[Field], values: Array, classes: int) -> list[Field]:
    """The fields that a few rows do not rule out, all tried at once: a shortcut for `_decides`."""
    step = 1 + len(matrix) // (160 if classes else 8)
    cells = matrix[::step].T
    along = values[::step].take(cells.argsort(kind="stable"))
    if classes:
        changes = along[:, 1:] != along[:, :-1]
        fits = [int(np.count_nonzero(each)) < 2 * classes - 1 for each in changes]
    else:
        fits = [sorted(each) in (each, each[::-1]) for each in along.tolist()]
    if np.count_nonzero(lacking := cells != cells):
        fits = (lacking.any(axis=1) | fits).tolist()
    return [field for field in fields if fits[field.position] or field.feature.levels]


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
