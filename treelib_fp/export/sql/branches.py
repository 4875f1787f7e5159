"""A branch's `Route` as SQL tests."""

from collections import defaultdict
from collections.abc import Mapping

from treelib_fp.export.regions import NOTHING, divide
from treelib_fp.export.sql.columns import Column, either
from treelib_fp.export.sql.dialects import inexpressible
from treelib_fp.tree.conditions import Described
from treelib_fp.tree.route import Route, SplitTest, Way
from treelib_fp.tree.values import Name

Tests = list[tuple[Way, str]]


def _tests(test: SplitTest, route: Route, columns: Mapping[Name, Column]) -> tuple[Tests, Tests]:
    """Disjoint tests for the rows that a split places, and for those that it leaves."""
    if isinstance(first := test.split.conditions[0], Described):
        raise inexpressible(
            f"only Python can test {first.text!r}, in a split of type "
            f"{type(test.split).__name__}. Add what it computes as a column, and grow on that."
        )
    column = columns[first.feature]
    regions, rest, absent = divide(test.split, column.feature)
    placed = [(i, column.within(region)) for i, region in enumerate(regions) if region != NOTHING]
    placed += [] if absent is None else [(absent, column.missing)]
    left = [(route.missing, column.missing)] if absent is None else []
    left += [] if rest == NOTHING else [(route.unseen, column.within(rest))]
    return [(((test.children[i], 1.0),), sql) for i, sql in placed], left


def ways_of(route: Route, columns: Mapping[Name, Column]) -> dict[Way, list[str]]:
    """Every way that a row can take, with the tests that lead there. Exactly one test is true."""
    placed, left = _tests(route.tests[0], route, columns)
    stand_ins = [x for test in route.tests[1:] if left for x in _tests(test, route, columns)[0]]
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
