"""Single values: what text spells, which are missing, their sorts, and how they compare."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from string import ascii_uppercase
from types import NoneType
from typing import Any, TypeAlias
from unicodedata import category

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array
from treelib_fp.table.wording import brief

_NUMBER = re.compile(
    r"[+-]?(?:(\d+)|(?:\d+\.\d*|\.\d+|\d+)(?:e[+-]?\d+)?|inf|infinity)", re.I | re.A
)
_LEADING_ZERO = re.compile(r"\s*[+-]?0\d")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?", re.A)

_GROUPED = r"\d{1,3}(?:(?:[,.'\N{RIGHT SINGLE QUOTATION MARK}_\s]\d{3})+|(?:,\d\d)+,\d{3})"
_DIGITS = rf"(?:(?:{_GROUPED}|\d+)(?:[.,]\d\d-|[.,]\d+)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_AMONG_SIGNS = re.compile(rf"(\D*?){_DIGITS}(\D*)")
_AMOUNTS = {"", "%", "USD", "EUR", "GBP", "CHF", "JPY", "CAD", "AUD", "INR", "CNY"}
_WRAPPING = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'\"()"
_SIGNS = "=+-\N{MINUS SIGN}\N{EN DASH}"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_OTHER_DATE = re.compile(
    rf"""(?:[a-z]{{3,9}},?\s)?
    (?: [0-3]?\d([/.-])[0-3]?\d\1\d{{4}} | [0-3]?\d/[0-3]?\d/\d\d | [0-3]\d([.-])[0-3]\d\2\d\d
      | \d{{4}}([/.-])[01]?\d\3[0-3]?\d
      | {_DAY}[\s./-]*{_MONTH}[\s,/-]*(?:\d\d){{1,2}} | {_MONTH}\s{_DAY},?\s\d{{4}}
    )(?:[T,\s]+\d\d?:\d\d.*)?""",
    re.I | re.X,
)
_MARKER = re.compile(
    r"[-?.*_/\N{EN DASH}\N{EM DASH}]+|<?n[./]?[ad]\.?>?|na[nt]|null|nil|none|missing|unknown"
    r"|undefined|not available|\(?(?:blank|empty|null)\)?|\\n|#[a-z/0]+[!?]?",
    re.I,
)
_LONGEST = 400
"""No number or date is spelt with more characters than this."""


def number(text: str) -> int | float | None:
    """The number that text spells in Python's way, if it does.

    >>> number(" 12"), number("1e-3"), number("1,5")
    (12, 0.001, None)
    """
    match = _NUMBER.fullmatch(text.strip()) if len(text) <= _LONGEST else None
    if match is None:
        return None
    return int(match[0]) if match[1] else float(match[0])


def plain_number(text: str) -> int | float | None:
    """As `number`, but a leading zero makes it a code such as `007`."""
    return None if _LEADING_ZERO.match(text) else number(text)


def plain_numbers(texts: Sequence[str]) -> Array | None:
    """Many texts at once as floats, if each is a `plain_number` of the usual sort."""
    joined = "\n" + "\n".join(texts)
    if not joined.isascii() or joined.encode().translate(None, b"0123456789+-.eE\n"):
        return None
    if re.search(r"\n[+-]?0\d", joined):
        return None
    try:
        return np.fromiter(map(float, texts), float, len(texts))
    except ValueError:
        return None


def moment(text: str) -> date | None:
    """The date or datetime that text spells in ISO 8601, if it does.

    >>> moment("2024-02-29"), moment("2023-02-29")
    (datetime.date(2024, 2, 29), None)
    """
    if match := _ISO_DATE.fullmatch(text.strip()):
        with suppress(ValueError):
            return (datetime if match[1] else date).fromisoformat(match[0])
    return None


def is_marker(text: str) -> bool:
    """Whether people write this where a value is missing."""
    return _spells(_MARKER, text)


def around_number(text: str) -> tuple[str, str] | None:
    """What is before and after the one number in a text, apart from signs, quotes and brackets.

    >>> around_number("-1 200,5 kg"), around_number("($3)"), around_number("1-2")
    (('', 'kg'), ('$', ''), None)
    """
    match = _AMONG_SIGNS.fullmatch(text.strip()) if len(text) <= _LONGEST else None
    return (match[1].strip(_WRAPPING + _SIGNS), match[2].strip(_WRAPPING)) if match else None


def looks_like_number(text: str) -> bool:
    """Whether it is a number in any spelling, such as `1,5`, `1 200`, `$3` or `12%`."""
    around = around_number(text)
    if around is None:
        return False
    symbol = "".join(around).lstrip(ascii_uppercase) or "".join(around)
    return symbol in _AMOUNTS or (len(symbol) == 1 and category(symbol) == "Sc")


def looks_like_date(text: str) -> bool:
    """Whether it is a date in any spelling, such as `01/02/2024` or `2 Jan 2024`."""
    return _spells(_OTHER_DATE, text)


def _spells(pattern: re.Pattern[str], text: str) -> bool:
    return len(text) <= _LONGEST and pattern.fullmatch(text.strip()) is not None


def folded(text: str) -> str:
    """Text without its case and outer spaces."""
    return text.strip().casefold()


def twins(values: Sequence[object]) -> list[str]:
    """The texts that differ from another only in case or outer spaces.

    >>> twins(["no", "yes", "Yes "])
    ['yes', 'Yes ']
    """
    texts = [value for value in values if type(value) is str]
    if len(set(map(str.casefold, map(str.strip, texts)))) == len(texts):
        return []
    groups: dict[str, list[str]] = {}
    for text in texts:
        groups.setdefault(folded(text), []).append(text)
    return [text for group in groups.values() if len(group) > 1 for text in group]


EXACT = 2**53
"""Floats hold every integer up to this size."""

Sort: TypeAlias = str | type
"""What values must share to be in one column: a kind's name, "text", "boolean", or their class."""

_SORTS: dict[type, Sort] = {
    str: "text",
    bool: "boolean",
    int: "number",
    float: "number",
    Decimal: "number",
    date: "date",
    time: "time",
    timedelta: "duration",
}


@frozen(eq=False, repr=False)
class Compound:
    """Stands in for a list or the like in a cell. It is an error once its column is used."""

    value: Any

    def __repr__(self) -> str:
        return brief(self.value)


def sort_of(value: Any) -> Sort:
    """The sort of a value that is `plain`."""
    if sort := _SORTS.get(type(value)):
        return sort
    if isinstance(value, datetime):
        return "datetime" if value.utcoffset() is None else "instant"
    return "number" if isinstance(value, Real) and not isinstance(value, Enum) else type(value)


def noun(sort: Sort) -> str:
    """What a message calls one value of a sort."""
    if isinstance(sort, type):
        return f"a value of type {sort.__name__}"
    special = {
        "text": "text",
        "datetime": "a datetime without a time zone",
        "instant": "a datetime with a time zone",
    }
    return special.get(sort, f"a {sort}")


def in_python_units(moments: Array) -> Array:
    """NumPy's dates and durations in the units that `item` turns into Python's."""
    whole_days = moments.dtype.kind == "M" and np.datetime_data(moments.dtype)[0] in "YMWD"
    return moments.astype("M8[D]" if whole_days else f"{moments.dtype.kind}8[us]", copy=False)


def plain(value: Any) -> Any:
    """A value as Python itself would hold it, or `None` if it is missing. Instants are in UTC.

    >>> [plain(value) for value in (np.int8(3), -0.0, float("nan"), " ")]
    [3, 0.0, None, None]
    """
    if type(value) is str:
        return value if value.strip() else None
    if value is None or isinstance(value, (int, Enum)):
        return value
    if isinstance(value, (float, np.floating)):
        return float(value) + 0.0 if value == value else None
    if isinstance(value, (np.datetime64, np.timedelta64)):
        return in_python_units(np.asarray(value)).item()
    if isinstance(value, str):
        return plain(str.__str__(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Decimal):
        return None if value.is_nan() else value
    value = _from_pandas(value)
    if isinstance(value, datetime) and value.utcoffset() is not None:
        with suppress(OverflowError):
            return value.astimezone(UTC)
    return value


def _from_pandas(value: Any) -> Any:
    match type(value).__name__:
        case "NAType" | "NaTType" | "MaskedConstant":
            return None
        case "Timestamp":
            return value.to_pydatetime(warn=False)
        case "Timedelta":
            return plain(value.to_timedelta64())
    return value


@frozen
class Blanks:
    """The further spellings of missing. A number among them is missing as text too."""

    spellings: frozenset[tuple[Sort, Any]]
    numbers: frozenset[Any]

    @classmethod
    def of(cls, na: Collection[Any]) -> "Blanks":
        if not na:
            return NO_BLANKS
        values = [each.strip() if type(each) is str else each for each in map(plain, na)]
        numbers = (plain_number(each) if type(each) is str else each for each in values)
        return cls(
            frozenset((sort_of(each), each) for each in values if each is not None),
            frozenset(each for each in numbers if sort_of(each) == "number"),
        )

    @property
    def clean(self) -> Callable[[Any], Any]:
        """The function that is `plain`, and gives `None` for these spellings too."""
        return self._clean if self.spellings else plain

    def cleaned(self, values: Sequence[Any]) -> Sequence[Any]:
        """Many values `clean`, with a shortcut for text."""
        if self.numbers or not (types := set(map(type, values))) <= {str, NoneType}:
            return list(map(self.clean, values))
        marks = {"", *(value for _, value in self.spellings)}
        if NoneType not in types and marks.isdisjoint(map(str.strip, values)):
            return values
        return [None if each is None or each.strip() in marks else each for each in values]

    def _clean(self, value: Any) -> Any:
        value = plain(value)
        sort = sort_of(value)
        if (sort, value.strip() if sort == "text" else value) in self.spellings:
            return None
        if self.numbers and sort in ("text", "number"):
            amount = plain_number(value) if sort == "text" else value
            return None if amount in self.numbers else value
        return value


NO_BLANKS = Blanks(frozenset(), frozenset())


def comparable(value: Any, kind: Sort) -> Any:
    """A plain value as a feature of an ordered kind holds it, or `None` if it is of another.

    >>> comparable(date(2024, 1, 2), "datetime"), comparable(True, "number")
    (datetime.datetime(2024, 1, 2, 0, 0), None)
    """
    match sort_of(value), kind:
        case "number", "number":
            return value if type(value) in (int, float) else _int_or_float(value)
        case "date", "datetime":
            return datetime.combine(value, time())
        case "datetime", "date":
            return value.date() if value.time() == time() else None
        case "time", "time":
            return value if value.tzinfo is None else None
        case sort, _:
            return value if sort == kind else None


def _int_or_float(value: Any) -> int | float:
    rounded = float(value)
    return int(value) if EXACT <= abs(rounded) < np.inf and value == int(value) else rounded


def in_order(values: Iterable[Any]) -> list[Any]:
    """Distinct values of one sort, sorted. An enum's members keep their declared order."""
    values = list(values)
    if values and isinstance(values[0], Enum):
        places = {member: place for place, member in enumerate(type(values[0]))}
        return sorted(values, key=lambda member: (places.get(member, len(places)), repr(member)))
    if values and isinstance(values[0], frozenset):
        return sorted(values, key=lambda members: sorted(map(repr, members)))
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=repr)
