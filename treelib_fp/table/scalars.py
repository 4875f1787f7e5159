"""Single values: what text spells, which are missing, their sorts, and how they compare."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from numbers import Real
from string import ascii_uppercase
from types import NoneType
from typing import Any, NamedTuple, TypeAlias
from unicodedata import category, normalize

import numpy as np
from attrs import frozen
from toolz import concat, groupby

from treelib_fp.arrays import Array
from treelib_fp.errors import brief
from treelib_fp.tree.layout import Kind

_NUMBER = re.compile(
    r"[+-]?(?:(\d+)|(?:\d+\.\d*|\.\d+|\d+)(?:e[+-]?\d+)?|inf|infinity)", re.I | re.A
)
_LEADING_ZERO = re.compile(r"\s*[+-]?0\d")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?", re.A)

# These are compiled on first use: clean data needs none, and they would slow down the import.
_GROUPED = r"\d{1,3}(?:(?:[,.'\N{RIGHT SINGLE QUOTATION MARK}_\s]\d{3})+|(?:,\d\d)+,\d{3})"
_DIGITS = rf"(?:(?:{_GROUPED}|\d+)(?:[.,]\d\d-|[.,]\d+)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_AMONG_SIGNS = rf"(\D*?){_DIGITS}(\D*)"
_AMOUNTS = {"", "%", "USD", "EUR", "GBP", "CHF", "JPY", "CAD", "AUD", "INR", "CNY"}
_WRAPPING = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'\"()"
_SIGNS = "=+-\N{MINUS SIGN}\N{EN DASH}"

_CLOCK = r"[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_OTHER_DATE = rf"""(?ix)(?:[a-z]{{3,9}},?\s)?
    (?: [0-3]?\d([/.-])[0-3]?\d\1\d{{4}} | [0-3]?\d/[0-3]?\d/\d\d | [0-3]\d([.-])[0-3]\d\2\d\d
      | \d{{4}}([/.-])[01]?\d\3[0-3]?\d
      | {_DAY}[\s./-]*{_MONTH}[\s,/-]*(?:\d\d){{1,2}} | {_MONTH}\s{_DAY},?\s\d{{4}}
    )(?:[T,\s]+\d\d?:\d\d.*)?"""
_MARKER = (
    r"(?i)[-?.*_/\N{EN DASH}\N{EM DASH}]+|<?n[./]?[ad]\.?>?|na[nt]|null|nil|none|missing|unknown"
    r"|undefined|not available|\(?(?:blank|empty|null)\)?|\\n|#[a-z/0]+[!?]?"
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


def plain_moments(texts: Sequence[str]) -> tuple[Array, Kind] | None:
    """Many texts at once, and their kind, if each is a `moment` of the usual sort, or in UTC."""
    if not _ISO_DATE.fullmatch(texts[0]):
        return None
    zone = next(filter(texts[0].endswith, ["Z", "+00:00", ""]))
    clock = _CLOCK + re.escape(zone) if zone else f"(?:{_CLOCK})?"
    if not all(map(re.compile(rf"(?!0000)\d{{4}}-\d\d-\d\d{clock}", re.A).fullmatch, texts)):
        return None
    kind: Kind = "instant" if zone else "datetime" if max(map(len, texts)) > 10 else "date"
    try:
        bare = [each.removesuffix(zone) for each in texts] if zone else texts
        return np.array(bare, "M8[D]" if kind == "date" else "M8[us]"), kind
    except ValueError:
        return None


def is_marker(text: str) -> bool:
    """Whether people write this where a value is missing."""
    return _spells(_MARKER, text) is not None


def around_number(text: str) -> tuple[str, str] | None:
    """What is before and after the one number in a text, apart from signs, quotes and brackets.

    >>> around_number("-1 200,5 kg"), around_number("($3)"), around_number("1-2")
    (('', 'kg'), ('$', ''), None)
    """
    match = _spells(_AMONG_SIGNS, text)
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
    return _spells(_OTHER_DATE, text) is not None


def _spells(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text.strip()) if len(text) <= _LONGEST else None


SPELLING = "case, outer spaces or Unicode form"


def folded(text: str) -> str:
    """Text without its `SPELLING`."""
    return (text if text.isascii() else normalize("NFKC", text)).strip().casefold()


def twins(values: Sequence[object]) -> list[str]:
    """The texts that differ from another only in their `SPELLING`.

    >>> twins(["no", "yes", "Yes "])
    ['yes', 'Yes ']
    """
    texts = [value for value in values if type(value) is str]
    if len(counts := Counter(keys := list(map(folded, texts)))) == len(texts):
        return []
    shared = [text for text, key in zip(texts, keys, strict=True) if counts[key] > 1]
    return list(concat(groupby(folded, shared).values()))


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
_PLAIN = {NoneType, bool, int, date, time, timedelta}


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
    if (kind := type(value)) is str:
        return value if value.strip() else None
    if kind in _PLAIN or (kind is datetime and (value.tzinfo or UTC) is UTC):
        return value
    if isinstance(value, (int, Enum)):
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
    match kind.__name__:
        case "NAType" | "NaTType" | "MaskedConstant":
            return None
        case "Timestamp":
            value = value.to_pydatetime(warn=False)
        case "Timedelta":
            return plain(value.to_timedelta64())
    if isinstance(value, datetime) and value.utcoffset() is not None:
        with suppress(OverflowError):
            return value.astimezone(UTC)
    return value


class Blanks(NamedTuple):
    """The further spellings of missing, and the numbers and moments that they are or spell.

    Those are missing in any form, as text too. `spellings` has each form of the moments.
    """

    spellings: frozenset[tuple[Sort, Any]]
    numbers: frozenset[Any]
    moments: frozenset[date]

    @classmethod
    def of(cls, na: Collection[Any]) -> "Blanks":
        if not na:
            return NO_BLANKS
        values = [each.strip() if type(each) is str else each for each in map(plain, na)]
        meant = [_meant(each) if type(each) is str else each for each in values]
        moments = frozenset(concat(_forms(each) for each in meant if isinstance(each, date)))
        return cls(
            frozenset((sort_of(each), each) for each in (*values, *moments) if each is not None),
            frozenset(concat((x, *_floats(x)) for x in meant if sort_of(x) == "number")),
            moments,
        )

    def cleaned(self, values: Sequence[Any]) -> Sequence[Any]:
        """Many values `clean`, with a shortcut for text."""
        if self.numbers or self.moments or not (types := set(map(type, values))) <= {str, NoneType}:
            return list(map(self.clean if self.spellings else plain, values))
        marks = {"", *(value for _, value in self.spellings)}
        if NoneType not in types and marks.isdisjoint(map(str.strip, values)):
            return values
        return [None if each is None or each.strip() in marks else each for each in values]

    def clean(self, value: Any) -> Any:
        """A value `plain`, or `None` if it is one of these spellings."""
        value = meant = plain(value)
        if (sort := sort_of(value), value.strip() if sort == "text" else value) in self.spellings:
            return None
        if sort == "text" and (self.numbers or self.moments):
            sort = sort_of(meant := _meant(value))
        elif isinstance(value, Decimal) and abs(float(value)) < EXACT:
            meant = float(value)
        return None if meant in (self.numbers if sort == "number" else self.moments) else value


def _meant(text: str) -> Any:
    """The number or the moment that text spells, if it does."""
    return plain(moment(text)) if (amount := plain_number(text)) is None else amount


@lru_cache(256, typed=True)  # every `predict` asks again
@np.errstate(over="ignore")
def _floats(amount: Any) -> tuple[float, ...]:
    """The floats of 64 and of 32 bits that print as a number does.

    >>> _floats(-9.9), _floats(99_999_999)
    ((-9.9, -9.899999618530273), (99999999.0,))
    """
    with suppress(ArithmeticError):
        held, printed = (np.float64(amount), np.float32(amount)), Decimal(str(amount))
        return tuple([float(each) for each in held if Decimal(str(each)) == printed])
    return ()


def _forms(day: date) -> list[date]:
    """A moment without a time zone and in UTC, and as a date if it is at midnight."""
    naive = datetime.combine(day, day.time() if isinstance(day, datetime) else time())
    return [naive, naive.replace(tzinfo=UTC), *[naive.date()] * (naive.time() == time())]


NO_BLANKS = Blanks(frozenset(), frozenset(), frozenset())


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
