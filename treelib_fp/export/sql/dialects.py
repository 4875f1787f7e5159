"""What differs between databases: how a cell is read, and how a constant is written exactly."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from math import inf, isfinite, ulp
from typing import Any, ClassVar

import numpy as np
from attrs import frozen
from sqlglot import Dialect as Grammar
from sqlglot import exp
from toolz import valmap

from treelib_fp.errors import brief
from treelib_fp.export.arms import Inexpressible, stored
from treelib_fp.table.scalars import Sort, noun, plain, sort_of

_TYPES: dict[Sort, str] = {
    "number": "DOUBLE PRECISION",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "instant": "TIMESTAMPTZ",
    "time": "TIME",
    "duration": "INTERVAL",
}


@frozen(slots=False)
class Dialect:
    """A database's habits. In the templates, `{0}` is a column.

    `readers` gives, by sort, the value that Python gets for a cell: NULL for NaN and for text that
    spells no value. Text compares letter for letter, whatever its collation. `stripped` is a cell
    without what Python calls white space. `key` is what counts of a name when it is looked up.
    `or_boolean` is a number's value `{1}` where a boolean counts as one. A dialect that `is_plain`
    trusts the columns' types, and has no subqueries.
    """

    name: str
    readers: Mapping[Sort, str]
    stripped: str
    key: Callable[[bytes], bytes]
    truths: ClassVar[tuple[str, str]] = "FALSE", "TRUE"
    quotes: ClassVar[str] = "postgres"
    parsed: ClassVar[str] = "TRY_CAST({0} AS DOUBLE)"
    or_boolean: ClassVar[str] = "{1}"
    is_plain: ClassVar[bool] = False

    @cached_property
    def _generator(self) -> Any:
        return Grammar.get_or_raise("sqlite" if self.is_plain else self.name).generator()

    def column(self, name: str) -> str:
        return exp.to_identifier(_checked(name), quoted=True).sql(self.quotes)

    def constant(self, value: Any) -> str:
        """A level, threshold or label."""
        value = stored(value)
        value = value if type(value) is str else plain(value)
        match sort := sort_of(value):
            case "text":
                return str(self._generator.generate(exp.Literal.string(_checked(value)), False))
            case "boolean":
                return self.truths[value]
            case "number":
                return str(value) if type(value) is int else self.real(float(value))
        if sort not in self.readers:
            raise Inexpressible(f"{self.name} has no type for {brief(value)}, {noun(sort)}.")
        return self.moment(value.astimezone(UTC) if sort == "instant" else value)

    def cut(self, value: Any) -> str:
        """A constant that cells are to be ordered against."""
        return self.constant(value)

    def real(self, number: float) -> str:
        """A float. Without an exponent it would be read as a decimal."""
        if not isfinite(number):
            return f"CAST('{Decimal(repr(number))}' AS DOUBLE PRECISION)"
        return text if "e" in (text := repr(number)) else f"{text}e0"

    def moment(self, value: Any) -> str:
        text = str(value)
        if isinstance(value, timedelta):
            size, sign = abs(value), "-" if value.days < 0 else ""
            parts = {"days": size.days, "seconds": size.seconds, "microseconds": size.microseconds}
            text = " ".join(f"{sign}{amount} {unit}" for unit, amount in parts.items())
        return f"{_TYPES[sort_of(value)]} '{text}'"

    def whole(self, column: str, near: float) -> str | None:
        """A cell near a large number as an exact integer, or `None` if comparisons are exact."""
        return f"CAST({column} AS {'BIGINT' if abs(near) < 2**63 else 'HUGEINT'})"

    def spelt(self, text: str) -> str:
        """The number that stripped text spells, or NULL. A leading zero makes it a code: `007`."""
        pattern = "^[+-]?((0|[1-9][0-9]*)([.][0-9]*)?|[.][0-9]+)([eE][+-]?[0-9]{1,3})?$"
        return f"CASE WHEN {text} ~ '{pattern}' THEN {self.parsed.format(text)} END"

    def read_for(self, constant: Any, column: str, value: str) -> str:
        """A cell's `value`, as it is to be compared with one constant."""
        return value


def _checked(text: str) -> str:
    if "\0" in text or text.encode(errors="ignore").decode() != text:
        raise Inexpressible(f"{brief(text)} has a character that SQL text cannot hold.")
    return text


def _is_plainly_nearest(number: float) -> bool:
    """Whether a float's shortest digits are so near it that a careless parser finds it too."""
    return abs(Fraction(repr(number)) - Fraction(number)) < 0.495 * ulp(number * 0.999)


class _Standard(Dialect):
    is_plain = True

    def real(self, number: float) -> str:
        """A float. It needs no exponent if a decimal or a 32-bit float holds it exactly."""
        if not isfinite(number):
            raise Inexpressible(f"standard SQL has no {number}. Name your database as the dialect.")
        if abs(number) < 2**16 and (number * 256).is_integer():
            return repr(number).removesuffix(".0")
        text = repr(number) if _is_plainly_nearest(number) else f"{number:.19g}"
        return text if "e" in text else f"{text}e0"

    def moment(self, value: Any) -> str:
        """Text, which takes the type of its column. SQLite would not read `DATE '...'`."""
        return f"'{value}'"

    def cut(self, value: Any) -> str:
        """With every digit, times that are held as text compare rightly with or without theirs."""
        if isinstance(value, datetime | time):
            value = plain(value).isoformat(timespec="microseconds").replace("T", " ")
        return self.constant(value)

    def whole(self, column: str, near: float) -> str | None:
        return None


class _SQLite(Dialect):
    truths = "0", "1"
    quotes = "mysql"  # SQLite takes an unknown name in double quotes for a string.

    def real(self, number: float) -> str:
        """A float, as an exact product where SQLite might round its digits to a neighbour."""
        if abs(number) == inf:
            return "9e999" if number > 0 else "-9e999"
        if number == 0 or (_is_plainly_nearest(number) and 1e-10 < abs(number) < 1e22):
            return repr(number)
        top, bottom = number.as_integer_ratio()
        power = max(top.bit_length() - 53, 0) - (bottom.bit_length() - 1)
        times, rest = divmod(abs(power), 62)
        factors = [f"CAST({top >> max(power, 0)} AS REAL)", *[str(2**62)] * times, str(2**rest)]
        return f"({(' * ' if power > 0 else ' / ').join(factors)})"

    def moment(self, value: Any) -> str:
        if isinstance(value, datetime | time):
            value = value.replace(tzinfo=None).isoformat(timespec="microseconds").replace("T", " ")
        return f"'{value}'"

    def whole(self, column: str, near: float) -> str | None:
        return None

    def spelt(self, text: str) -> str:
        number = self.readers["number"].format(text)
        return f"CASE WHEN LTRIM({text}, '+-') NOT GLOB '0[0-9]*' THEN {number} END"


def _escaping(sql: str) -> str:
    """PostgreSQL's strings in the form that `standard_conforming_strings` does not change."""

    def escaped(string: re.Match[str]) -> str:
        return "E" + string[0].replace("\\", "\\\\") if "\\" in string[0] else string[0]

    return re.sub("(?:'[^']*')+", escaped, sql)


class _PostgreSQL(Dialect):
    parsed = "CAST({0} AS NUMERIC)"  # As a float, 1e999 would be an error.
    or_boolean = "CASE CAST({0} AS TEXT) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {1} END"

    def constant(self, value: Any) -> str:
        return _escaping(super().constant(value))

    def whole(self, column: str, near: float) -> str | None:
        is_float = f"CAST({column} AS TEXT) ~ 'e'"
        return f"CASE WHEN {is_float} THEN {int(near)} ELSE CAST({column} AS NUMERIC) END"

    def read_for(self, constant: Any, column: str, value: str) -> str:
        """Only a tree grown on 32-bit floats has 0.15000000596046448, so there a REAL is widened.

        And only one grown on padded text has a level that ends in a space, which the cast drops.
        """
        if type(constant) is str and constant.endswith(" "):
            return f'CONCAT({column}) COLLATE "C"'
        narrow = type(constant) is float and abs(constant) < 1e38
        if narrow and float(f"{constant:.12g}") != constant == float(np.float32(constant)):
            return f"CASE WHEN {value} IS NOT NULL THEN CAST({column} AS DOUBLE PRECISION) END"
        return value


_SPACES = [9, 10, 11, 12, 13, *range(28, 33), 133, 160, 5760, *range(8192, 8203)]
_SPACES += [8232, 8233, 8239, 8287, 12288]


def _sqlite() -> Dialect:
    """SQLite's date functions round fractions and know one form of offset, so get neither."""
    cell = "TRIM({0}, CHAR(9,10,13,32))"

    def fraction(text: str, start: int) -> str:
        digits = f"REPLACE(SUBSTR({text}, {start}), ',', '.')"
        return f"SUBSTR(PRINTF('%.9f', '0' || {digits}), -10, 7)"

    local = f"SUBSTR({cell}, 1, 16 + 3 * (SUBSTR({cell}, 17, 1) = ':'))"
    zone = f"REPLACE(LTRIM(SUBSTR({cell}, 17), ':.,0123456789 '), ':', '')"
    hhmmss = f"CAST(SUBSTR({zone} || '000000', 1, 7) AS INTEGER)"
    to_utc = f"({hhmmss} / 10000 * 2400 + {hhmmss} / 100 * 40 - {hhmmss}) || ' seconds'"
    digits = f"REPLACE(LTRIM({cell}, 'T'), ':', '') || '0000'"
    clock = " || ':' || ".join(f"SUBSTR({digits}, {start}, 2)" for start in (1, 3, 5))
    readers: dict[Sort, str] = {
        "text": "{0} COLLATE BINARY",
        "number": "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN {0} + 0 "
        "WHEN LOWER(TRIM({0}, ' +-')) IN ('inf', 'infinity') "
        "THEN (0.5 - (INSTR({0}, '-') > 0)) * 9e999 END",
        "boolean": "CASE WHEN {0} IN (0, 1) THEN {0} + 0 END",
        "date": f"DATE({cell})",
        "datetime": f"(DATETIME({local}) || {fraction(cell, 20)})",
        "instant": f"(DATETIME({local}, {to_utc}) || {fraction(cell, 20)})",
        "time": f"(TIME({clock}) || {fraction(digits, 7)})",
    }
    stripped = f"TRIM({{0}}, CHAR({','.join(map(str, _SPACES))}))"
    return _SQLite("sqlite", readers, stripped, bytes.lower)


_TEXT = 'CAST({0} AS TEXT) COLLATE "C"'


def _without(spaces: str) -> str:
    return f"REGEXP_REPLACE({_TEXT}, '^[{spaces}]+|[{spaces}]+$', '', 'g')"


def _duckdb() -> Dialect:
    """DuckDB would round nanoseconds, and knows no decimal comma and no space before an offset.

    Before 2.0 it needs seconds before an offset, and misorders intervals whose parts differ in
    sign, as those of a negative `timedelta` do.
    """
    stripped = _without(r"\t-\r\x1c-\x1f\x85\pZ")
    iso = rf"REGEXP_REPLACE(REPLACE({stripped}, ',', '.'), ' ([-+Z])', '\1')"
    digits = f"REPLACE(LTRIM({iso}, 'T'), ':', '')"
    clock = f"TRY_STRPTIME({digits}, ['%H', '%H%M', '%H%M%S', '%H%M%S.%f'])"
    texts: dict[Sort, str] = {
        "instant": rf"REGEXP_REPLACE({iso}, '([T ]\d\d:\d\d)([-+Z])', '\1:00\2')"
    }
    readers: dict[Sort, str] = {
        sort: "CASE WHEN TYPEOF({0}) IN ('VARCHAR', 'TIMESTAMP_NS') "
        f"THEN TRY_CAST({texts.get(sort, iso)} AS {kind}) ELSE TRY_CAST({{0}} AS {kind}) END"
        for sort, kind in _TYPES.items()
    }
    readers["time"] = f"COALESCE(CAST({clock} AS TIME), {readers['time']})"
    readers["duration"] = "TO_MICROSECONDS(EPOCH_US(TRY_CAST({0} AS INTERVAL)))"
    readers |= {"text": _TEXT, "boolean": "{0}"}
    readers["number"] = "NULLIF(TRY_CAST({0} AS DOUBLE), 'NaN')"
    return Dialect("duckdb", readers, stripped, bytes.lower)


def _postgres() -> Dialect:
    """PostgreSQL sends cells as text, so a REAL is its shortest decimal. A year has 365 days."""
    stripped = _without(r"\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000")
    iso = rf"REGEXP_REPLACE({stripped}, '[.,](\d{{{{1,6}}}})\d*', '.\1')"
    span = "CAST({0} AS INTERVAL)"
    values = {sort: f"CAST({iso} AS {kind})" for sort, kind in _TYPES.items()}
    values["number"] = "CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION)"
    values["duration"] = f"{span} + DATE_PART('year', {span}) * INTERVAL '5 days'"
    readers = {sort: f"CASE WHEN {_TEXT} ~* '[0-9]|inf' THEN {x} END" for sort, x in values.items()}
    readers |= {"text": _TEXT, "boolean": "{0}"}
    return _PostgreSQL(
        "postgres", valmap(_escaping, readers), _escaping(stripped), lambda x: x[:63]
    )


def _ansi() -> Dialect:
    sorts = "text", "number", "boolean", "date", "datetime", "instant", "time"
    return _Standard("ansi", dict.fromkeys(sorts, "{0}"), "TRIM({0})", bytes.lower)


DIALECTS = {each.name: each for each in (_ansi(), _sqlite(), _duckdb(), _postgres())}
