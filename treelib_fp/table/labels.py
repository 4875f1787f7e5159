"""The target, the weights and the groups: what they hold, and which rows count."""

import re
from collections.abc import Sequence
from itertools import count, takewhile
from typing import Any

import numpy as np

from treelib_fp.arrays import Array, constant, is_unit, read_only, take
from treelib_fp.errors import DataError, brief
from treelib_fp.table import scalars
from treelib_fp.table.columns import Coded, Declared, Dense, RawColumn
from treelib_fp.table.diagnose import warn_if_strange
from treelib_fp.table.encode import Encoded, encode, read_values, reader_of
from treelib_fp.table.infer import as_kind, infer, levels_of, ordinal, sort_of_column
from treelib_fp.table.roles import Given, Labels
from treelib_fp.table.scalars import in_order, sort_of
from treelib_fp.table.sources import Source
from treelib_fp.table.table import Field
from treelib_fp.table.wording import Ambiguous, some
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.values import Name

FEW_CLASSES = 20
"""Up to this many whole numbers may be the codes of classes."""

_IN_ONE_UNIT = "Give durations as numbers of one unit, as in column / timedelta(days=1)."

WHICH_CONFIG = "Pass the config classifier() for classes, or regressor() for amounts."


def counted(
    source: Source, labels: Labels, may_be_none: bool = False
) -> tuple[Source, Labels, Array]:
    """Only the rows that count, and their weights. Each must have a target and a group."""
    targets, weighing, groups = labels
    needed = [*targets, groups] if groups else targets
    absent = [each.column.absent() for each in needed]
    if weighing is None and not any(map(np.count_nonzero, absent)):
        return source, labels, constant(1.0, source.size)
    suspect = np.logical_and.reduce(absent or [np.zeros(source.size, bool)])
    kept, weights = weighed(source, suspect, weighing)
    for given, lacking in zip(needed, absent, strict=True):
        if len(rows := np.flatnonzero(lacking & kept)):
            need = "group" if given is groups else "target"
            raise DataError(
                f"{given.subject} is missing (None, NaN or blank) in row {some(rows.tolist())}. "
                f"Every row needs a {need}: drop those rows, or give them weight 0."
            )
    if len(rows := np.flatnonzero(kept)) == len(kept):
        return source, labels, read_only(weights)
    if not len(rows) and not may_be_none:
        raise DataError("no rows are left: each is empty or has a weight of zero")
    left = [each._replace(column=each.column.take(rows)) for each in needed]
    labels = left[: len(targets)], weighing, left[-1] if groups else None
    return source._replace(rows=rows), labels, read_only(take(weights, rows))


def weighed(source: Source, suspect: Array, given: Given | None) -> tuple[Array, Array]:
    """Which rows have a weight and some value, and their weights. Only a `suspect` may be empty."""
    empty = suspect.copy()
    for name in source.places:
        if not np.count_nonzero(empty):
            break
        empty &= source.column(name).absent()
    if given is None:
        return ~empty, constant(1.0, source.size)
    weights = _numbers(given, "Weights are numbers.")
    if np.count_nonzero(bad := ~(empty | ((weights >= 0) & (weights < np.inf)))):
        raise DataError(
            f"row {bad.argmax()}, {given.subject}: a weight must be finite and not negative or "
            f"missing, got {weights[bad.argmax()]}. Weight 0 leaves a row out."
        )
    with np.errstate(over="ignore"):
        require_finite(weights.sum())
    return ~empty & (weights > 0), weights


def require_finite(weight: float) -> None:
    if weight == np.inf:
        raise DataError("the weights add up to more than a float can hold: scale them down")


def observations(weights: Array, counts: bool | None) -> Array | None:
    """The observations that each row stands for, or `None` if the weights leave that open.

    >>> observations(np.array([1.0, 7.0]), True), observations(np.array([1.0, 7.0]), None)
    (array([1., 7.]), None)
    """
    if counts is not None and not isinstance(counts, bool | np.bool_):
        raise DataError(
            "counts says whether the weights count observations: pass True or False, and the "
            f"numbers themselves as weights; got {brief(counts)}"
        )
    if is_unit(weights):
        return weights
    if counts is not None and not counts:
        return constant(1.0, len(weights))
    fractions = weights[weights != np.rint(weights)]
    if counts and len(fractions):
        raise DataError(
            f"counts=True needs whole weights, got {some(fractions[:4].tolist())}. "
            "If they say how much rows matter, pass counts=False"
        )
    if counts:
        return weights
    return constant(1.0, len(weights)) if len(fractions) or (weights <= 1).all() else None


def _numbers(given: Given, advice: str) -> Array:
    """A column as floats, where booleans are 0 and 1."""
    column = as_kind(given.column, "number")
    if isinstance(column, Dense) and column.kind == "number":
        return np.ascontiguousarray(column.floats(), float)

    def read(value: Any) -> float:
        number: Any = scalars.number(value) if type(value) is str else value
        if sort_of(number) not in ("number", "boolean"):
            fix = _IN_ONE_UNIT if sort_of(number) == "duration" else advice
            raise DataError(f"expected a plain number, got {brief(value)}. {fix}")
        try:
            return float(number)
        except OverflowError:
            return np.inf

    column = column.coded()
    return column.spread(read_values(given.subject, column, read), np.nan, float)


def answers_of(
    targets: Sequence[Given], classifies: bool | None, strict: bool, vouched: bool, size: int
) -> tuple[tuple[Any, ...], Array]:
    """A table's `classes` and `target`. If `classifies` is `None`, the target decides."""
    decides = classifies is None
    if classifies or (decides and len(targets) == 1 and _is_classes(targets[0], strict)):
        return classes_of(only_target(targets), vouched, size, pair=decides)
    return (), amounts_of(targets)


def amounts_of(targets: Sequence[Given]) -> Array:
    """The targets of a regression, with a column for each if there are several."""
    advice = "A regression needs numbers: convert it, list it in na, or classify with cart()."
    columns = [_numbers(target, advice) for target in targets]
    for target, numbers in zip(targets, columns, strict=True):
        if np.count_nonzero(infinite := np.isinf(numbers)):
            at, rows = infinite.argmax(), target.column.rows
            raise DataError(
                f"row {at if rows is None else rows[at]}, {target.subject}: a target must be "
                f"finite, got {numbers[at]}. Drop the rows with infinity, or give them weight 0."
            )
    return read_only(columns[0] if len(columns) == 1 else np.stack(columns, axis=1))


def only_target(targets: Sequence[Given]) -> Given:
    """The target of a classifier."""
    if len(targets) > 1:
        raise DataError(
            f"a classifier takes one target, got {len(targets)}. Grow a tree for each or, if they "
            "are numbers, use cart_regression()."
        )
    return targets[0]


def ranked(
    name: Name, column: RawColumn, *, ignorable: bool = True
) -> tuple[tuple[Any, ...], Array]:
    """The values that occur, sorted or as declared, and each row's position among them or -1."""
    if isinstance(column, Dense):
        distinct, codes = column.distinct()
        return tuple(distinct.tolist()), codes
    if column.declared and column.declared.levels:
        feature = ordinal(name, column, column.declared.levels)
        values = list(map(reader_of(feature), column.values))
        levels = tuple(sorted(set(values), key=feature.key))
    else:
        sort_of_column(name, column, ignorable=ignorable)
        values, levels = list(column.values), levels_of(column.values)
    places = dict(zip(levels, count()))
    return levels, column.spread([places[value] for value in values], -1, np.int32)


def _as_feature(given: Given) -> Encoded:
    try:
        return encode(*infer(given.name, given.column))
    except Ambiguous as error:
        message = str(error).removesuffix(f", or pass ignore={[given.name]!r}.")
        if given.apart:
            message = message.replace(f"column {given.name!r}", str(given.name))
            message = message.replace(f"pass categorical={[given.name]!r}", _keep(given))
        raise DataError(message) from None


def _keep(given: Given) -> str:
    if given.apart:
        return f"make {given.subject} a column and list it in categorical"
    return f"pass categorical={[given.name]!r}"


def _is_classes(target: Given, strict: bool) -> bool:
    """Whether a target is classes, and not amounts.

    One that could be either is an error or, unless `strict`, classes if it has few values.
    """
    if not strict:
        column = target.column.coded()
        numbers = None if column.declared else _as_numbers(column.values)
        return numbers is None or (len(numbers) <= FEW_CLASSES and all(map(_whole, numbers)))
    feature, cells, levels = _as_feature(target)
    first = set(cells[:10].tolist())
    if len(first) > 2 and not all(map(_whole, first)):  # The usual amounts, without a sort.
        return False
    values = Field(feature, 0, levels).decode(Dense(cells).distinct()[0]).tolist()
    if feature.levels or len(values) == 2:
        return True
    if feature.kind == "number":
        whole = all(map(_whole, values))
        codes = whole and values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
        if not whole or codes == (len(values) <= FEW_CLASSES):
            return bool(codes)
    raise DataError(
        f"{target.subject} could be classes or amounts: it holds {some(values, 6)}. {WHICH_CONFIG}"
    )


def _as_numbers(labels: Sequence[Any]) -> list[Any] | None:
    """The numbers that labels are or spell, if all do."""
    read = (scalars.plain_number(x) if type(x) is str else x for x in labels)
    numbers = list(takewhile(lambda each: sort_of(each) == "number", read))
    return numbers if len(numbers) == len(labels) else None


def _whole(number: Any) -> bool:
    return type(number) is int or float(number).is_integer()


def classes_of(target: Given, vouched: bool, size: int, pair: bool = False) -> tuple[Any, Array]:
    """The classes of `size` rows in order, and each row's position among them.

    The user may have `vouched` for the labels. With `pair`, any two values are classes.
    """
    column = target.column
    classes, codes = ranked(target.name, column, ignorable=False)
    if vouched or (isinstance(column, Dense) and type(classes[0]) is int):
        return classes, read_only(codes)
    if twins := scalars.twins(classes):
        raise DataError(
            f"{target.subject} has labels that differ only in {scalars.SPELLING}: "
            f"{some(twins, 6)}. Spell each class one way or, to keep them apart, {_keep(target)}."
        )
    numbers = None if isinstance(column, Coded) and column.declared else _as_numbers(classes)
    fractions = [label for label, x in zip(classes, numbers or (), strict=False) if not _whole(x)]
    if numbers and any(abs(each) == np.inf for each in numbers):
        raise DataError(f"{target.subject} holds infinity, which is no target. Drop those rows.")
    few = max(2, min(FEW_CLASSES // 2, size // 2)) if type(classes[0]) is str else 2 * pair
    if fractions and len(classes) > few:
        raise DataError(
            f"{target.subject} is continuous ({some(fractions)}), but this configuration "
            f"classifies. Use cart_regression() or, if these are classes, {_keep(target)}."
        )
    return classes, read_only(codes)


def known_classes(target: Given, classes: tuple[Any, ...], extend: bool) -> tuple[Any, Array]:
    """As `classes_of`, for a tree that has its classes. Others follow them if it may `extend`."""
    feature = Feature(target.name, "category", classes)
    _, cells, levels = encode(feature, target.column, target.subject)
    assert levels is not None
    if len(new := levels[len(classes) :].tolist()) and not extend:
        raise DataError(
            f"{target.subject} holds {some(new)}, but the tree's classes are {some(classes, 12)}. "
            "Drop those rows, or grow the tree on data that has every class."
        )
    warn_if_strange(feature, target.column, cells)
    return (*classes, *new), read_only(cells.astype(np.int32))


def group_ranks(groups: Given | None) -> tuple[Array | None, bool]:
    """The rank of each row's group, and whether those ranks are an order that means something.

    Text has one if only its numbers differ: one, as in "week 9", or several after a year.
    """
    if groups is None:
        return None, False
    column, ordered = groups.column, True
    feature, cells, _ = _as_feature(groups)
    if isinstance(column, Coded) and feature.kind == "category":
        order = list((column.declared or Declared()).levels or feature.levels)
        if order == in_order(order) and type(order[0]) is str:
            order.sort(key=_naturally)
            words, *others = {tuple(_naturally(each)[::2]) for each in order}
            by_year = all(re.match(r"[^0-9]*[0-9]{4}[^0-9]", each) for each in order)
            ordered = not others and (len(words) <= 2 or by_year)
        cells = encode(Feature(groups.name, "category", tuple(order)), column)[1]
    return read_only(Dense(cells).distinct()[1].astype(np.int64)), ordered


def _naturally(label: str) -> list[Any]:
    parts: list[Any] = re.split(r"([0-9]+)", label)
    parts[1::2] = map(float, parts[1::2])
    return parts
