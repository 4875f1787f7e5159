"""A branch's `Route` as tests on columns, which read their cells as `predict` does.

A test is SQL that can stand beside AND or OR. It is true, or else is false or NULL.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from math import floor, inf, nextafter
from typing import Any, cast

from attrs import frozen
from toolz import groupby

from treelib_fp.export.regions import NOTHING, Region, divide, listed
from treelib_fp.export.sql.dialects import Dialect, inexpressible, stored
from treelib_fp.table.scalars import EXACT, Blanks, Sort, noun, sort_of
from treelib_fp.tree.conditions import Described
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.route import Route, SplitTest, Way
from treelib_fp.tree.values import Name


def either(tests: Sequence[str]) -> str:
    """The test that one of these is true."""
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests or ['0 = 1'])})"


@frozen
class Column:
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
            return f"NOT COALESCE({self._among(frozenset(self.feature.levels))}, 0 = 1)"
        return self.lacking

    def within(self, region: Region) -> str:
        """Whether the cell is one of a region's values."""
        above, up_to, among, barred, holes = region
        if among is not None:
            return self._among(among)
        tests = [] if above is None else [self._compared(">", above)]
        tests += [] if up_to is None else [self._compared("<=", up_to)]
        tests += [either([self._compared("<=", a), self._compared(">", b)]) for a, b in holes]
        tests += [f"NOT {self._among(barred)}"] if barred else []
        if self.sort == "text" or not tests:
            tests.append(f"NOT {self.missing}")
        return tests[0] if len(tests) == 1 else f"({' AND '.join(tests)})"

    def _among(self, values: frozenset[Any]) -> str:
        levels = [stored(level) for level in listed(values, self.feature)]
        if self.sort == "text":
            levels = [level if type(level) is str else str(level) for level in levels]
        tests = [self._compared("=", level) for level in levels if self._is_wide(level)]
        for cell, alike in groupby(self._cell, [x for x in levels if not self._is_wide(x)]).items():
            constants = ", ".join(map(self.dialect.constant, alike))
            tests.append(f"{cell} = {constants}" if len(alike) == 1 else f"{cell} IN ({constants})")
        return either(tests)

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
        elif self.sort == "number" and not isinstance(value, float):
            value = _rounded_down(value)
        return f"{left} {relation} {constant(value)}"


def _rounded_down(cut: float) -> int | float:
    """A cut as a 64-bit integer or a float, with every cell on the side that it was."""
    if abs(cut) < 2**63 and (cut == floor(cut) or abs(cut) >= EXACT):
        return floor(cut)
    return float(cut) if float(cut) <= cut else nextafter(float(cut), -inf)


def columns_of(tested: Collection[Name], layout: Layout, dialect: Dialect) -> dict[Name, Column]:
    """How SQL reads some features. The database must tell each from every other column."""
    seen: dict[bytes, Any] = {}
    for name in (*tested, *layout.columns):
        twin = seen.setdefault(dialect.key(str(name).encode(errors="ignore")), name)
        if twin != name and twin in tested:
            raise inexpressible(
                f"{dialect.name} takes {twin!r} and {name!r} for the same column. Rename one."
            )
    return {name: _column(layout.by_name[name], Blanks.of(layout.na), dialect) for name in tested}


def _column(feature: Feature, blanks: Blanks, dialect: Dialect) -> Column:
    name = dialect.column(str(feature.name))
    sorts = {sort_of(stored(level)) for level in feature.levels} or {feature.kind}
    sort = sorts.pop() if len(sorts) == 1 else "text"
    if sort not in dialect.readers:
        raise inexpressible(
            f"column {feature.name!r} holds {noun(sort)}, for which {dialect.name} has no type. "
            "Grow the tree on text or numbers in its place."
        )
    texts = {value for each, value in blanks.spellings if each == "text"}
    stripped = dialect.stripped.format(name)

    def listing(values: Collection[Any]) -> str:
        return f"({', '.join(map(dialect.constant, sorted(values)))})"

    value = dialect.readers[sort].format(name)
    if sort == "text":
        texts |= {"", *(str(y) for x in blanks.numbers for y in (x, float(x)))}
        tests = [f"{name} IS NULL", f"{stripped} IN {listing(texts)}"]
        if numbers := [x for x in blanks.numbers if abs(x) < EXACT]:
            tests.append(f"COALESCE({dialect.spelt(stripped)} IN {listing(numbers)}, 0 = 1)")
        return Column(feature, dialect, sort, name, value, either(tests))
    # Any other text spells no value anyway.
    if texts := {x for x in texts if "inf" in x.lower() or any(map(str.isdigit, x))}:
        value = f"CASE WHEN {stripped} NOT IN {listing(texts)} THEN {value} END"
    alike = {value for each, value in blanks.spellings if each == sort}
    if spellings := blanks.numbers if sort == "number" else alike:
        value = f"CASE WHEN {value} NOT IN {listing(spellings)} THEN {value} END"
    return Column(feature, dialect, sort, name, value, f"{value} IS NULL")


Columns = dict[Name, Column]
Tests = list[tuple[Way, str]]


def _tests(test: SplitTest, route: Route, columns: Columns, layout: Layout) -> tuple[Tests, Tests]:
    """Disjoint tests for the rows that a split places, and for those that it leaves."""
    if (partition := divide(test.split, layout)) is None:
        text = cast(Described, test.split.conditions[0]).text
        raise inexpressible(
            f"only Python can test {text!r}, in a split of type "
            f"{type(test.split).__name__}. Add what it computes as a column, and grow on that."
        )
    feature, regions, rest, absent = partition
    column = columns[feature.name]
    placed = [(i, column.within(region)) for i, region in enumerate(regions) if region != NOTHING]
    placed += [] if absent is None else [(absent, column.missing)]
    left = [(route.missing, column.missing)] if absent is None else []
    left += [] if rest == NOTHING else [(route.unseen, column.within(rest))]
    return [(((test.children[i], 1.0),), sql) for i, sql in placed], left


def ways_of(route: Route, columns: Columns, layout: Layout) -> dict[Way, list[str]]:
    """Every way that a row can take, with the tests that lead there. Exactly one test is true."""
    placed, left = _tests(route.tests[0], route, columns, layout)
    stand_ins = [x for y in route.tests[1:] if left for x in _tests(y, route, columns, layout)[0]]
    if stand_ins:
        unplaced, order = either([sql for _, sql in left]), stand_ins + left
        left = []
        for way in dict(order):
            arms = " ".join(f"WHEN {sql} THEN {int(to == way)}" for to, sql in order)
            left.append((way, f"({unplaced} AND CASE {arms} END = 1)"))
    ways = defaultdict(list)
    for way, sql in placed + left:
        ways[((way[0][0], 1.0),) if len(way) == 1 else way].append(sql)
    return ways
