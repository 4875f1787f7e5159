"""The target and the weights: what they hold, and which rows count."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Array, constant, is_unit, read_only
from treelib_fp.errors import DataError
from treelib_fp.table import text
from treelib_fp.table.columns import Coded, Column, Dense
from treelib_fp.table.features import (
    infer,
    positions,
    present,
    ranked,
    sort_of_column,
    spelt_numbers,
)
from treelib_fp.table.known import new_levels, read_values, reader_of
from treelib_fp.table.scalars import NO_BLANKS, Blanks, sort_of
from treelib_fp.table.sources import Source
from treelib_fp.table.wording import brief, some
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.values import Name

FEW_CLASSES = 20
"""Up to this many whole numbers are taken for classes where nothing else decides."""


class Given(NamedTuple):
    """A target or the weights: a column of the data at `position`, or else values of its own."""

    name: Name
    column: Column
    position: int | None = None

    @property
    def subject(self) -> str:
        """What a message calls it."""
        return f"the {self.name}" if self.position is None else f"column {self.name!r}"

    def take(self, rows: Array | None) -> "Given":
        return self._replace(column=self.column.take(rows))


def only_target(targets: Sequence[Given]) -> Given:
    """The target of a classifier."""
    if len(targets) > 1:
        raise DataError(
            f"a classifier takes one target, got {len(targets)}. Grow a tree for each or, if they "
            "are numbers, use cart_regression()."
        )
    return targets[0]


def counted_rows(
    source: Source, targets: Sequence[Given], weights: Given | None, blanks: Blanks
) -> tuple[Array | None, Array]:
    """The rows that count, or `None` for all, and their weights.

    Left out are the rows of weight 0 and those that are missing everything.
    """
    unlabelled = [target.column.absent(blanks) for target in targets]
    if weights is None and not any(map(np.count_nonzero, unlabelled)):
        return None, constant(1.0, source.size)
    kept, amounts = weighed(source, np.all(unlabelled, axis=0), weights, blanks)
    for target, absent in zip(targets, unlabelled, strict=True):
        if len(rows := np.flatnonzero(absent & kept)):
            raise DataError(
                f"{target.subject} is missing (None, NaN or blank) in row {some(rows.tolist())}. "
                "Every row needs a target: drop those rows, or give them weight 0."
            )
    if kept.all():
        return None, read_only(amounts)
    rows = np.flatnonzero(kept)
    return rows, constant(1.0, len(rows)) if weights is None else read_only(amounts[rows])


def weighed(
    source: Source, suspect: Array, weights: Given | None, blanks: Blanks
) -> tuple[Array, Array]:
    """Which rows count, given the only ones that may be empty, and every row's weight."""
    empty = suspect.copy()
    for position in range(len(source.names)):
        if not len(rows := np.flatnonzero(empty)):
            break
        empty[rows] = source.column(position).take(rows).absent(blanks)
    if weights is None:
        return ~empty, constant(1.0, source.size)
    amounts = _weights(weights, ~empty)
    return ~empty & (amounts > 0), amounts


def _weights(weights: Given, kept: Array) -> Array:
    amounts = _numbers(weights, NO_BLANKS, "Weights are numbers.")
    if len(bad := np.flatnonzero(kept & ~((amounts >= 0) & (amounts < np.inf)))):
        raise DataError(
            f"row {bad[0]}, {weights.subject}: a weight must be finite and not negative or "
            f"missing, got {amounts[bad[0]]}. Weight 0 leaves a row out."
        )
    with np.errstate(over="ignore"):
        if amounts.sum() == np.inf:
            raise DataError("the weights add up to more than a float can hold: scale them down")
    return amounts


def _numbers(given: Given, blanks: Blanks, advice: str) -> Array:
    """A column as floats, where booleans are 0 and 1."""
    column = given.column
    if isinstance(column, Dense) and column.kind == "number":
        return np.ascontiguousarray(column.floats(), float)
    column = column.coded()
    if (numbers := spelt_numbers(column, blanks)) is not None:
        return numbers

    def read(value: Any) -> float:
        number: Any = text.number(value) if type(value) is str else value
        if sort_of(number) not in ("number", "boolean"):
            raise DataError(f"expected a plain number, got {brief(value)}. {advice}")
        try:
            return float(number)
        except OverflowError:
            return np.inf

    column = read_values(given.subject, column.cleaned(blanks), read)
    return column.spread(np.array(column.values, float), np.nan, float)


def amounts_of(targets: Sequence[Given], rows: Array | None, blanks: Blanks) -> Array:
    """The targets of a regression, with a column for each if there are several."""
    advice = "A regression needs numbers: convert it, list it in na, or classify with cart()."
    columns = []
    for target in targets:
        numbers = _numbers(target.take(rows), blanks, advice)
        if np.count_nonzero(infinite := np.isinf(numbers)):
            at = infinite.argmax()
            raise DataError(
                f"row {at if rows is None else rows[at]}, {target.subject}: a target must be "
                f"finite, got {numbers[at]}. Drop the rows with infinity, or give them weight 0."
            )
        columns.append(numbers)
    return read_only(columns[0] if len(columns) == 1 else np.stack(columns, axis=1))


def holds_classes(target: Given, blanks: Blanks) -> bool:
    """Whether a target is categories, or a few whole numbers."""
    column = target.column.coded()
    numbers = _as_numbers(present(column.cleaned(blanks)))
    if column.declared or numbers is None:
        return True
    return len(numbers) <= FEW_CLASSES and all(map(_whole, numbers))


def is_classes(target: Given, blanks: Blanks) -> bool:
    """Whether a target is classes and not amounts. If it could be either, that is an error."""
    feature, cells, levels = infer(target.name, target.column, blanks)
    values = np.unique(cells) if levels is None else levels
    if feature.kind in ("category", "ordinal") or len(values) == 2:
        return True
    if feature.kind == "number":
        if not all(map(_whole, values.tolist())):
            return False
        codes = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
        if codes == (len(values) <= FEW_CLASSES):
            return bool(codes)
    raise DataError(
        f"{target.subject} could be classes or amounts: it holds {some(values.tolist(), 6)}. "
        "Pass the config classifier() for classes, or regressor() for amounts."
    )


def observations(weights: Array, counts: bool | None) -> Array | None:
    """The observations that each row stands for, or `None` if the weights leave that open."""
    if is_unit(weights):
        return weights
    if counts is not False:
        fractions = weights[weights != np.rint(weights)]
        if counts and len(fractions):
            raise DataError(
                f"counts=True needs whole weights, got {some(fractions.tolist())}. "
                "If they say how much rows matter, pass counts=False"
            )
        if counts:
            return weights
        if not len(fractions) and weights.max() > 1:
            return None
    return constant(1.0, len(weights))


def group_ranks(
    groups: Given, blanks: Blanks, as_given: Collection[int], orders: Mapping[Any, Sequence[Any]]
) -> Array:
    """The rank of each row's group."""
    place = groups.position
    cells = infer(groups.name, groups.column, blanks, place in as_given, orders.get(place)).cells
    if (cells != cells).any():
        raise DataError(f"{groups.subject} is missing in some rows. Every row needs a group.")
    return read_only(np.unique(cells, return_inverse=True)[1].astype(np.int64))


def _as_numbers(labels: Sequence[Any]) -> list[Any] | None:
    """The numbers that labels are or spell, if all do."""
    numbers = []
    for label in labels:
        numbers.append(text.plain_number(label) if type(label) is str else label)
        if sort_of(numbers[-1]) != "number":
            return None
    return numbers


def _whole(number: Any) -> bool:
    return type(number) is int or float(number).is_integer()


def classes_of(
    target: Given, blanks: Blanks, as_given: bool, order: Sequence[Any] | None, size: int = 0
) -> tuple[tuple[Any, ...], Array]:
    """The classes in order, and each row's position among them.

    `size` is the number of rows that the target stands for, if it holds only their distinct labels.
    """
    column = target.column
    if isinstance(column, Dense) and order is None:
        levels, codes = column.distinct()
        classes = tuple(levels.tolist())
        if levels.dtype.kind == "f" and not as_given:
            _check_discrete(target, classes, len(codes))
        return classes, read_only(codes)
    column = column.coded().cleaned(blanks)
    sort_of_column(target.name, column, ignorable=False)
    if order is None and column.declared in ("listed", "ordinal"):
        order = present(column)
    classes, column = ranked(target.name, column, order)
    held = set(column.values)
    classes = tuple(label for label in classes if label in held)
    if not as_given:
        _check_spellings(target, classes)
    if not as_given and order is None and column.declared is None:
        _check_discrete(target, classes, size or len(column.codes))
    return classes, read_only(positions(column, classes, -1, np.int32))


def _keep(target: Given) -> str:
    if target.position is None:
        return "make the target a column and list it in categorical"
    return f"pass categorical={[target.name]!r}"


def _check_spellings(target: Given, classes: Sequence[Any]) -> None:
    if twins := text.twins(classes):
        raise DataError(
            f"{target.subject} has labels that differ only in case or outer spaces: "
            f"{some(twins, 6)}. Spell each class one way or, to keep them apart, {_keep(target)}."
        )


def _check_discrete(target: Given, classes: Sequence[Any], size: int) -> None:
    numbers = _as_numbers(classes)
    if numbers is None or all(map(_whole, numbers)):
        return
    if type(classes[0]) is str and len(classes) <= max(2, min(FEW_CLASSES // 2, size // 2)):
        return
    fractions = [label for label, each in zip(classes, numbers, strict=True) if not _whole(each)]
    if any(abs(each) == np.inf for each in numbers):
        raise DataError(f"{target.subject} holds infinity, which is no target. Drop those rows.")
    raise DataError(
        f"{target.subject} is continuous ({some(fractions)}), but this configuration classifies. "
        f"Use cart_regression() or, if these are classes, {_keep(target)}."
    )


def known_classes(
    target: Given, blanks: Blanks, classes: tuple[Any, ...], extend: bool
) -> tuple[tuple[Any, ...], Array]:
    """As `classes_of`, for a tree that has its classes. Others follow them if it may `extend`."""
    feature = Feature(target.name, "category", classes)
    column: Coded = target.column.coded().cleaned(blanks)
    column = read_values(target.subject, column, reader_of(feature))
    new = new_levels(feature, column)
    if new and not extend:
        raise DataError(
            f"{target.subject} holds {some(new)}, but the tree's classes are {some(classes, 12)}. "
            "Drop those rows, or grow the tree on data that has every class."
        )
    classes = (*classes, *new)
    return classes, read_only(positions(column, classes, -1, np.int32))
