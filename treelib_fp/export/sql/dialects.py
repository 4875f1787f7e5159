"""What differs between databases: how a cell is read, and how a constant is written exactly."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from math import inf, isfinite, ulp
from typing import Any

from attrs import frozen
from sqlglot import Dialect as Grammar
from sqlglot import exp

from treelib_fp.errors import DataError
from treelib_fp.table.scalars import Sort, noun, plain, sort_of
from treelib_fp.table.wording import brief


def inexpressible(reason: str) -> DataError:
    """The error for a tree that SQL could only approximate."""
    return DataError(f"cannot write this tree as SQL: {reason}")


def stored(value: Any) -> Any:
    """A level or label as a database holds it: an enum's member as its value."""
    return value.value if isinstance(value, Enum) else value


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

    `readers` gives a cell's value by sort: NULL for NaN and for text that spells no value.
    `stripped` is its text without what Python calls white space. `key` is what the database
    keeps of a column's name when it looks it up.
    """

    name: str
    readers: Mapping[Sort, str]
    stripped: str
    key: Callable[[bytes], bytes]

    @cached_property
    def _generator(self) -> Any:
        return Grammar.get_or_raise(self.name).generator()

    def sql(self, expression: exp.Expr) -> str:
        return str(self._generator.generate(expression, copy=False))

    def column(self, name: str) -> str:
        return self.sql(exp.to_identifier(_checked(name), quoted=True))

    def constant(self, value: Any) -> str:
        """A level, threshold or label."""
        value = stored(value)
        value = value if type(value) is str else plain(value)
        match sort := sort_of(value):
            case "text":
                return self.sql(exp.Literal.string(_checked(value)))
            case "boolean":
                return self.truth(value)
            case "number":
                return str(value) if type(value) is int else self.real(float(value))
        if sort not in self.readers:
            raise inexpressible(f"{self.name} has no type for {brief(value)}, {noun(sort)}.")
        return self.moment(value.astimezone(UTC) if sort == "instant" else value)

    def truth(self, value: bool) -> str:
        return "TRUE" if value else "FALSE"

    def real(self, number: float) -> str:
        """A float. Without an exponent it would be read as a decimal."""
        if not isfinite(number):
            return f"CAST('{Decimal(number)}' AS DOUBLE PRECISION)"
        return text if "e" in (text := repr(number)) else f"{text}e0"

    def moment(self, value: Any) -> str:
        if isinstance(value, timedelta):
            size, sign = abs(value), "-" if value.days < 0 else ""
            parts = {"days": size.days, "seconds": size.seconds, "microseconds": size.microseconds}
            value_text = " ".join(f"{sign}{amount} {unit}" for unit, amount in parts.items())
        else:
            value_text = str(value)
        return f"{_TYPES[sort_of(value)]} '{value_text}'"

    def whole(self, column: str, near: float) -> str | None:
        """A cell near a large number as an exact integer, or `None` if comparisons are exact."""
        wide = "HUGEINT" if self.name == "duckdb" else "NUMERIC"
        return f"CAST({column} AS {'BIGINT' if abs(near) < 2**63 else wide})"


def _checked(text: str) -> str:
    if "\0" in text or text.encode(errors="ignore").decode() != text:
        raise inexpressible(f"{brief(text)} has a character that SQL text cannot hold.")
    return text


class _SQLite(Dialect):
    def column(self, name: str) -> str:
        # SQLite takes an unknown name in double quotes for a string. In MySQL's quotes it fails.
        return exp.to_identifier(_checked(name), quoted=True).sql("mysql")

    def truth(self, value: bool) -> str:
        return str(int(value))

    def real(self, number: float) -> str:
        """A float, as an exact product where SQLite might round its digits to a neighbour."""
        if abs(number) == inf:
            return "9e999" if number > 0 else "-9e999"
        text = repr(number)
        plainly_nearest = abs(float(Decimal(text) - Decimal(number))) < 0.495 * ulp(number * 0.999)
        if number == 0 or (plainly_nearest and 1e-10 < abs(number) < 1e22):
            return text
        top, bottom = number.as_integer_ratio()
        power = max(top.bit_length() - 53, 0) - (bottom.bit_length() - 1)
        times, rest = divmod(abs(power), 62)
        factors = [f"CAST({top >> max(power, 0)} AS REAL)", *[str(2**62)] * times, str(2**rest)]
        return f"({(' * ' if power > 0 else ' / ').join(factors)})"

    def moment(self, value: Any) -> str:
        if isinstance(value, datetime | time):
            return f"'{value.replace(tzinfo=None).isoformat(timespec='microseconds')}'".replace(
                "T", " "
            )
        return f"'{value}'"

    def whole(self, column: str, near: float) -> str | None:
        return None


def _fraction(start: int) -> str:
    """The microseconds of ISO text, which SQLite's own date functions would round."""
    return f"SUBSTR(PRINTF('%.9f', '0' || SUBSTR(TRIM({{0}}), {start})), 2, 7)"


_WHOLE_SECONDS = "SUBSTR(TRIM({0}), 1, 19) || LTRIM(SUBSTR(TRIM({0}), 20), '.0123456789')"
_SPACES = [9, 10, 11, 12, 13, *range(28, 33), 133, 160, 5760, *range(8192, 8203)]
_SPACES += [8232, 8233, 8239, 8287, 12288]


def _without(spaces: str) -> str:
    return f"REGEXP_REPLACE(CAST({{0}} AS TEXT), '^[{spaces}]+|[{spaces}]+$', '', 'g')"


def _casts(template: str, **special: str) -> dict[Sort, str]:
    casts = {sort: template.replace("TYPE", kind) for sort, kind in _TYPES.items()}
    return dict([*casts.items(), ("boolean", "{0}"), *special.items()])


_DIALECTS = (
    _SQLite(
        "sqlite",
        {
            "number": "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN {0} + 0 END",
            "boolean": "CASE WHEN {0} IN (0, 1) THEN {0} + 0 END",
            "date": "DATE(TRIM({0}))",
            "datetime": f"(DATETIME({_WHOLE_SECONDS}) || {_fraction(20)})",
            "instant": f"(DATETIME({_WHOLE_SECONDS}) || {_fraction(20)})",
            "time": f"(TIME(SUBSTR(TRIM({{0}}), 1, 8)) || {_fraction(9)})",
        },
        f"TRIM({{0}}, CHAR({','.join(map(str, _SPACES))}))",
        bytes.lower,
    ),
    Dialect(
        "duckdb",
        _casts("TRY_CAST({0} AS TYPE)", number="NULLIF(TRY_CAST({0} AS DOUBLE), 'NaN')"),
        _without(r"\t-\r\x1c-\x1f\x85\pZ"),
        bytes.lower,
    ),
    Dialect(
        "postgres",
        _casts("CASE WHEN CAST({0} AS TEXT) ~* '[0-9]|inf' THEN CAST({0} AS TYPE) END"),
        _without(r"\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"),
        lambda name: name[:63],
    ),
)


def named(name: str) -> Dialect:
    """The dialect of this name."""
    for dialect in _DIALECTS:
        if dialect.name == name:
            return dialect
    raise ValueError(f"dialect must be one of {[x.name for x in _DIALECTS]}, got {name!r}")
