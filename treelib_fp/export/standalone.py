"""The code that `to_python` copies into its programs. It may use the standard library alone.

A program gets the definitions that it mentions, and its own values for the constants.
"""

import re
from collections import deque
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from difflib import get_close_matches
from enum import Enum
from math import exp
from numbers import Real
from typing import Any
from unicodedata import normalize

COLUMNS: list[Any] = []
TARGET: list[Any] = []
FEATURES: dict[Any, Any] = {}
NA: list[tuple[str, Any]] = []
CLASSES: list[Any] = []
COSTS: list[tuple[float, ...]] = []
MARGIN: float = 0.0


class Missing:
    """A missing value. No comparison with it is true."""

    def __le__(self, other: Any) -> bool:
        return False

    __gt__ = __le__


MISSING = Missing()


def read(record: Any) -> dict[Any, Any]:
    """The values that the tree tests, each of its feature's kind or MISSING."""
    values, row = by_name(record), {}
    if any(str(cell).strip() for cell in values.get(None) or ()):  # as csv.DictReader lists them
        raise ValueError(f"the record has more values than column names: {values[None]!r}")
    for name, (reader, *options) in FEATURES.items():
        try:
            value = cleaned(values[name] if name in values else elsewhere(name, values))
            row[name] = value if value is MISSING else reader(value, *options)
        except ValueError as error:
            raise ValueError(f"column {name!r}: {error}") from None
    return row


def by_name(record: Any) -> Any:
    """A record as a dict. A plain row has the training columns, with or without the target."""
    if hasattr(type(record), "keys"):
        return record if type(record) is dict else dict(record)
    if is_dataclass(record):
        return {name: getattr(record, name) for name in record.__dataclass_fields__}
    if isinstance(record, str | bytes | set) or not hasattr(record, "__len__"):
        raise ValueError(f"a record is a mapping or a sequence of values, got {record!r}")
    others = [name for name in COLUMNS if name not in TARGET]
    names = getattr(record, "_fields", getattr(getattr(record, "dtype", None), "names", None))
    names = names or (COLUMNS if len(record) == len(COLUMNS) else others)
    if len(record) != len(names):
        raise ValueError(f"a row has {len(record)} values, but the tree expects {others}")
    return dict(zip(names, record, strict=True))


def elsewhere(name: Any, values: Any) -> Any:
    """An absent key is a missing value, unless the record seems to name its columns otherwise."""
    for marked in f"\ufeff{name}", f'\ufeff"{name}"':  # as spreadsheets start a file
        if marked in values:
            return values[marked]
    strange = {str(key).strip().casefold(): key for key in values if key not in COLUMNS}
    alike = get_close_matches(str(name).casefold(), strange, cutoff=0.8)
    if alike or 0 < len(strange) == len(values):
        keys = [strange[each] for each in alike or strange]
        raise ValueError(f"the record has {keys} instead. Pass None where it is missing")
    return None


def cleaned(value: Any) -> Any:
    """A value in Python's own types, or MISSING. An enum's member goes by its value."""
    if type(value) not in (str, float, int):
        if isinstance(value, Enum):
            return MISSING if ("member", value.value) in NA else value.value
        value = native(value)
    if value is None or value != value:
        return MISSING
    key = value.strip() if isinstance(value, str) else value
    key = float(key) if isinstance(key, Decimal) and abs(float(key)) < 2**53 else key
    if key == "" or (NA and (sort_of(key), key) in NA):
        return MISSING
    if NA and isinstance(key, str):
        amount = None if re.match(r"[+-]?0\d", key) else spelt_number(key)  # 007 is a code
        meant = spelt_moment(key) if amount is None else amount
        return MISSING if (sort_of(meant), meant) in NA else value
    return value


def native(value: Any) -> Any:
    """Python's own form of a value from NumPy or pandas."""
    kind = type(value).__name__
    if kind in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if kind == "Timestamp":
        value = value.to_pydatetime(warn=False)
    elif kind == "Timedelta":
        return native(value.to_timedelta64())
    elif kind in ("datetime64", "timedelta64"):
        is_day = kind == "datetime64" and value.dtype.name.endswith(("Y]", "M]", "W]", "D]"))
        return value.astype(f"{kind}[{'D' if is_day else 'us'}]").item()
    elif type(value).__module__ == "numpy" and not value.ndim:
        return value.item()
    if type(value).__hash__ is None:
        raise ValueError(f"expected a single value, got {value!r}")
    return value.astimezone(UTC) if sort_of(value) == "instant" else value


def sort_of(value: Any) -> str:
    """What values must share to be in one column."""
    if isinstance(value, Enum):
        return "member"
    if isinstance(value, datetime):
        return "datetime" if value.utcoffset() is None else "instant"
    if isinstance(value, float | Real | Decimal):
        return "boolean" if isinstance(value, bool) else "number"
    if isinstance(value, timedelta):
        return "duration"
    return "text" if isinstance(value, str) else type(value).__name__


def spelt_number(text: str) -> Any:
    """The number that text spells, or None."""
    pattern = r"[+-]?(?:(\d+)|(?:\d+\.\d*|\.\d+|\d+)(?:e[+-]?\d+)?|inf|infinity)"
    match = re.fullmatch(pattern, text.strip(), re.I | re.A) if len(text) <= 400 else None
    return match and (int(match[0]) if match[1] else float(match[0]))


def spelt_moment(text: str) -> Any:
    """The date or datetime that text spells in ISO 8601, or None."""
    if match := re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?", text.strip(), re.A):
        with suppress(ValueError):
            return native((datetime if match[1] else date).fromisoformat(match[0]))
    return None


def number(value: Any, booleans: bool = False) -> Any:
    """A number, which may come as text. Whole numbers stay exact."""
    found = spelt_number(value) if isinstance(value, str) else value
    if type(found) in (float, int) or (booleans and type(found) is bool):
        return found
    if sort_of(found) != "number":
        raise ValueError(f"expected a number, got {value!r}")
    rounded = float(found)
    return int(found) if 2**53 <= abs(rounded) < 1e999 and found == int(found) else rounded


def moment(value: Any, kind: str) -> Any:
    """A date, datetime, instant or time, which may come as ISO 8601 text, or a duration."""
    found = value
    if isinstance(value, str):
        with suppress(ValueError):
            found = time.fromisoformat(value.strip()) if kind == "time" else spelt_moment(value)
    if (sort_of(found), kind) == ("date", "datetime"):
        return datetime.combine(found, time())
    if (sort_of(found), kind) == ("datetime", "date") and found.time() == time():
        return found.date()
    if sort_of(found) != kind or (kind == "time" and found.tzinfo):
        raise ValueError(f"expected a value of the kind {kind}, got {value!r}")
    return found


def category(value: Any, sorts: Any, levels: Any) -> Any:
    """A level, which may be a new one. A boolean may come as text."""
    if sorts == {"boolean"}:
        value = {"False": False, "True": True}.get(value, value)
    if sorts and sort_of(value) not in sorts:
        raise ValueError(f"expected a level of the sort {' or '.join(sorts)}, got {value!r}")
    if isinstance(value, str) and value not in levels:
        for level in levels:
            if len({normalize("NFKC", x).strip().casefold() for x in (str(level), value)}) == 1:
                raise ValueError(f"{value!r} differs only in case, spaces or form from {level!r}")
    return value


def ordinal(value: Any, sorts: Any, levels: Any) -> Any:
    """A level, which may come as text. A new one has no place in the order, and is MISSING."""
    if value not in levels:
        value = {str(level): level for level in levels}.get(value, value)
    value = category(value, sorts, levels)
    return value if value in levels else MISSING


def first(*options: tuple[int, bool]) -> int:
    """The first of some ways whose test is true."""
    return next(way for way, test in options if test)


def reached(root: Any, row: Any) -> list[tuple[float, Any]]:
    """The answers that a row reaches, each after its share of the row.

    A node gives its answer, or else a dict of the nodes that the row goes on to, with their shares.
    """
    ends, queue = [], deque([(root, 1.0)])
    while queue:
        node, share = queue.popleft()
        if isinstance(result := node(row), dict):
            queue.extend((child, share * part) for child, part in result.items())
        else:
            ends.append((share, result))
    return ends


def mean(ends: Any) -> Any:
    """The mean of numbers, or of tuples of them, by their shares."""
    shares, values = zip(*ends, strict=True)
    if isinstance(values[0], tuple):
        return tuple(mean(zip(shares, each, strict=True)) for each in zip(*values, strict=True))
    total = 0.0
    for share, value in zip(shares, values, strict=True):
        total += share * value
    return total


def earliest_best(amounts: Any) -> int:
    """The position of the greatest amount: the first of those that only rounding tells apart."""
    best = max(amounts)
    return next(at for at, amount in enumerate(amounts) if amount >= best - abs(best) * MARGIN)


def most_probable(ends: Any) -> tuple[Any, Any]:
    """The label and the probabilities of a row that may be shared out."""
    if len(ends) == 1:
        return ends[0][1][0], ends[0][1][1]
    shares = mean((share, answer[1]) for share, answer in ends)
    return CLASSES[earliest_best(shares)], shares


def cheapest(ends: Any) -> tuple[Any, Any]:
    """The same by COSTS[true][predicted]."""
    label, shares = most_probable(ends)
    if len(ends) > 1:
        label = CLASSES[earliest_best([-cost for cost in mean(zip(shares, COSTS, strict=True))])]
    return label, shares


def largest(ends: Any) -> Any:
    """The value that gets most of a row. Each comes with its place from the left, for a tie."""
    ends = sorted(ends, key=lambda end: end[1][1])
    return ends[earliest_best([share for share, _ in ends])][1][0]


def scores(ends: Any, row: Any) -> Any:
    """The mean of some linear models, each of which is its intercepts and its terms.

    A term is a column, its slopes, and either its levels' offsets or its centre and range.
    """

    def score(totals: Any, terms: Any) -> Any:
        for name, slopes, rule in terms:
            if isinstance(rule, dict):
                offset = rule.get(row[name], 0.0)
            else:
                centre, low, high = rule
                offset = 0.0 if row[name] is MISSING else min(max(row[name], low), high) - centre
            totals = [total + offset * slope for total, slope in zip(totals, slopes, strict=True)]
        return tuple(totals)

    return mean((share, score(*model)) for share, model in ends)


def softmax(amounts: Any) -> tuple[Any, Any]:
    """The label and the probabilities for each class's score, or for the second's log-odds."""
    amounts = [0.0] * (len(CLASSES) - len(amounts)) + [min(max(x, -1e300), 1e300) for x in amounts]
    odds = [exp(amount - max(amounts)) for amount in amounts]
    shares = tuple(each / sum(odds) for each in odds)
    gains = [-cost for cost in mean(zip(shares, COSTS, strict=True))] if COSTS else shares
    return CLASSES[earliest_best(gains)], shares
