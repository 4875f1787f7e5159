"""A branch's `Route` as tests on columns, which read their cells as `predict` does.

A test is SQL that can stand beside AND or OR. It is true, or else is false or NULL.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, time
from functools import cached_property
from math import floor, inf, nextafter
from typing import Any

from attrs import frozen
from toolz import groupby

from treelib_fp.export.arms import Inexpressible, Tests, route_tests, stored
from treelib_fp.export.regions import Region, listed
from treelib_fp.export.sql.dialects import Dialect
from treelib_fp.table.scalars import EXACT, Blanks, Sort, noun, sort_of
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.route import Route
from treelib_fp.tree.values import Name


def either(tests: Sequence[str]) -> str:
    """The test that one of these is true."""
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests or ['0 = 1'])})"


@frozen
class SqlColumn:
    """A feature's column. `value` is its cell as compared, and `lacking` is true if it is missing.

    Unless the column holds text, `value` is NULL exactly where it is missing.
    """

    feature: Feature
    dialect: Dialect
    sort: Sort
    name: str
    value: str
    lacking: str

    @cached_property
    def missing(self) -> str:
        """Whether the cell is missing, as is a level that has no place in an ordinal's order."""
        if self.feature.kind == "ordinal":
            return self.outside(frozenset(self.feature.levels))
        return self.lacking

    def within(self, region: Region) -> str:
        """Whether the cell is one of a region's values."""
        above, up_to, among, barred, holes = region
        if among is not None:
            return self._among(among)
        tests = [] if above is None else [self._compared(">", above)]
        tests += [] if up_to is None else [self._compared("<=", up_to)]
        tests += [either([self._compared("<=", a), self._compared(">", b)]) for a, b in holes]
        tests += [self._among(barred, negated=True)] if barred else []
        if self.sort == "text" or not tests:
            tests.append(f"NOT {self.missing}")
        return tests[0] if len(tests) == 1 else f"({' AND '.join(tests)})"

    def outside(self, levels: frozenset[Any]) -> str:
        """Whether the cell is missing or is none of some levels."""
        return either([f"{self.value} IS NULL", self._among(levels, negated=True)])

    def _among(self, values: frozenset[Any], *, negated: bool = False) -> str:
        levels = [stored(level) for level in listed(values, self.feature)]
        if self.sort == "text":
            levels = [level if type(level) is str else str(level) for level in levels]
        tests = [self._compared("=", level) for level in levels if self._is_wide(level)]
        groups = groupby(self._cell, [x for x in levels if not self._is_wide(x)])
        if len(groups) == 1 and not tests:
            cell, alike = groups.popitem()
            return _listing(cell, alike, self.dialect, negated)
        tests += [_listing(cell, alike, self.dialect) for cell, alike in groups.items()]
        return "NOT " * negated + either(tests)

    def _cell(self, constant: Any) -> str:
        return self.dialect.read_for(constant, self.name, self.value)

    def _is_wide(self, value: Any) -> bool:
        """Whether an integer cell could be rounded to the wrong side of it."""
        if self.sort != "number" or abs(value) < EXACT:
            return False
        held = abs(value) <= (2**64 if isinstance(value, float) else 2**126)
        return held and self.dialect.whole(self.name, value) is not None

    def _compared(self, relation: str, value: Any) -> str:
        left, constant = self._cell(value), self.dialect.constant
        if self._is_wide(value):
            near = constant(float(value))
            gap = f"{self.dialect.whole(self.name, float(value))} - {floor(value)}"
            left, value = f"CASE WHEN {left} = {near} THEN {gap} ELSE {left} - {near} END", 0
        elif self.dialect.is_plain and isinstance(value, float) and EXACT <= abs(value) < 2**64:
            # The float may round an integer cell onto it, and a narrow float cell the integer.
            both = (f"{left} {relation} {constant(each)}" for each in (value, int(value)))
            return f"({(' OR ' if relation == '>' else ' AND ').join(both)})"
        elif self.dialect.is_plain and (after := _next_microsecond(value)) is not None:
            # `after` stops nanoseconds. A column of seconds or milliseconds rounds constants, and
            # there `before` decides, as it rounds down even from halfway between two cells.
            has_fraction = isinstance(value, datetime) and value.microsecond
            before = value - value.resolution if has_fraction else value
            onward = "AND {} >= {}" if relation == ">" else "OR {} < {}"
            first = f"{left} {relation} {self.dialect.cut(before)}"
            return f"({first} {onward.format(left, constant(after))})"
        elif self.sort == "number" and not isinstance(value, float):
            value = _whole(value) if self.dialect.is_plain else _rounded_down(value)
        return f"{left} {relation} {self.dialect.cut(value)}"


def _listing(cell: str, values: Sequence[Any], dialect: Dialect, negated: bool = False) -> str:
    """The test that a cell is one of some values."""
    constants = ", ".join(map(dialect.constant, values))
    if len(values) == 1:
        return f"{cell} {'<>' if negated else '='} {constants}"
    return f"{cell} {'NOT ' * negated}IN ({constants})"


def _next_microsecond(cut: Any) -> datetime | time | None:
    """What follows a cut of a type that a database may hold to the nanosecond."""
    if isinstance(cut, time) and cut < time.max:
        return (datetime.combine(datetime.min, cut) + time.resolution).time()
    if isinstance(cut, datetime) and cut.tzinfo is None and cut < datetime.max:
        return cut + datetime.resolution
    return None


def _whole(cut: float) -> int | float:
    """As `_rounded_down`, but a cut beyond 64 signed bits keeps its digits."""
    if abs(cut) >= 2**127:
        raise Inexpressible(f"standard SQL may round {cut}. Grow the tree on floats in its place.")
    return floor(cut) if abs(cut) >= EXACT else _rounded_down(cut)


def _rounded_down(cut: float) -> int | float:
    """A cut as a 64-bit integer or a float, with every cell on the side that it was."""
    if abs(cut) < 2**63 and (cut == floor(cut) or abs(cut) >= EXACT):
        return floor(cut)
    return float(cut) if float(cut) <= cut else nextafter(float(cut), -inf)


def columns_of(tested: Collection[Name], layout: Layout, dialect: Dialect) -> dict[Name, SqlColumn]:
    """How SQL reads some features. The database must tell each from every other column."""
    seen: dict[bytes, Any] = {}
    for name in (*tested, *layout.columns):
        twin = seen.setdefault(dialect.key(str(name).encode(errors="ignore")), name)
        if twin != name and twin in tested:
            raise Inexpressible(
                f"{dialect.name} takes {twin!r} and {name!r} for the same column. Rename one."
            )
    return {name: _column(layout.by_name[name], Blanks.of(layout.na), dialect) for name in tested}


def _column(feature: Feature, blanks: Blanks, dialect: Dialect) -> SqlColumn:
    name = dialect.column(str(feature.name))
    sorts = {sort_of(stored(level)) for level in feature.levels} or {feature.kind}
    sort = sorts.pop() if len(sorts) == 1 else "text"
    if sort not in dialect.readers:
        raise Inexpressible(
            f"column {feature.name!r} holds {noun(sort)}, for which {dialect.name} has no type. "
            "Grow the tree on text or numbers in its place."
        )
    if dialect.is_plain and feature.from_text and sort != "text":
        raise Inexpressible(
            f"column {feature.name!r} was text in training, each cell read as {noun(sort)}, and "
            "standard SQL would compare it as text. Use the dialect sqlite, duckdb or postgres or, "
            "if the database does not hold it as text, convert the column before growing the tree."
        )
    texts = {value for each, value in blanks.spellings if each == "text"}
    stripped = dialect.stripped.format(name)

    def unless(cell: str, spellings: Collection[Any], value: str) -> str:
        test = _listing(cell, sorted(spellings), dialect, negated=True)
        return f"CASE WHEN {test} THEN {value} END" if spellings else value

    value = dialect.readers[sort].format(name)
    if sort == "text":
        texts |= {"", *(str(y) for x in blanks.numbers for y in (x, float(x)))}
        texts |= set(map(str, blanks.moments))
        tests = [f"{name} IS NULL", _listing(stripped, sorted(texts), dialect)]
        if not dialect.is_plain and (numbers := [x for x in blanks.numbers if abs(x) < EXACT]):
            spelt = _listing(dialect.spelt(stripped), sorted(numbers), dialect)
            tests.append(f"COALESCE({spelt}, 0 = 1)")
        return SqlColumn(feature, dialect, sort, name, value, either(tests))
    if feature.booleans:
        value = dialect.or_boolean.format(name, value)
    if not dialect.is_plain:  # Text without a digit spells no value anyway.
        texts = {x for x in texts if "inf" in x.lower() or any(map(str.isdigit, x))}
        value = unless(stripped, texts, value)
    alike = {value for each, value in blanks.spellings if each == sort}
    value = unless(value, blanks.numbers if sort == "number" else alike, value)
    return SqlColumn(feature, dialect, sort, name, value, f"{value} IS NULL")


def branch_tests(route: Route, columns: Mapping[Name, SqlColumn], layout: Layout) -> Tests:
    """Every way that a row can take, with a test that leads there. Exactly one test is true."""
    placed, stand_ins, left = route_tests(route, columns, layout)
    if not stand_ins:
        return placed + left
    unplaced, order = either([sql for _, sql in left]), stand_ins + left
    for way in dict(order):
        arms = " ".join(f"WHEN {sql} THEN {int(to == way)}" for to, sql in order)
        placed.append((way, f"({unplaced} AND CASE {arms} END = 1)"))
    return placed
