"""What text spells: a plain number, an ISO 8601 date, or something that only looks like one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from string import ascii_uppercase
from unicodedata import category

import numpy as np

from treelib_fp.arrays import Array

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
