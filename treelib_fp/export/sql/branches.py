"""Where a row goes at one branch, as SQL tests: `routing.destinations` for a database."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

from sqlglot import exp

from treelib_fp.export.regions import NOTHING, Division, divide
from treelib_fp.export.sql.columns import Column, both, either, raw
from treelib_fp.export.sql.dialects import inexpressible
from treelib_fp.tree.conditions import Described
from treelib_fp.tree.nodes import Branch
from treelib_fp.tree.splits import Shares, Split
from treelib_fp.tree.values import Name

Way: TypeAlias = tuple[tuple[int, float], ...]
"""The children that a row goes to, each with its share. There are none if it stops."""

Test: TypeAlias = Callable[[], exp.Expr]
"""A test that is built only if it is needed: one way at each branch is the ELSE."""


class _Reading(NamedTuple):
    column: Column
    division: Division

    def placed(self) -> list[tuple[int, Test]]:
        """The children of a split that a row can reach, with their disjoint tests."""
        regions, _, absent = self.division
        tests: list[tuple[int, Test]] = [
            (child, partial(self.column.within, region))
            for child, region in enumerate(regions)
            if region != NOTHING
        ]
        return tests if absent is None else [*tests, (absent, self.column.missing)]


def _reading(split: Split, columns: Mapping[Name, Column]) -> _Reading:
    conditions = split.conditions
    if isinstance(conditions[0], Described):
        raise inexpressible(
            f"only Python can test {conditions[0].text!r}, in a split of type "
            f"{type(split).__name__}. Add what it computes as a column, and grow on that."
        )
    column = columns[conditions[0].feature]
    return _Reading(column, divide(conditions, column.feature))


def _way(shares: Shares | None) -> Way:
    ways = tuple((child, share) for child, share in enumerate(shares or ()) if share > 0)
    return ((ways[0][0], 1.0),) if len(ways) == 1 else ways


def ways_of(branch: Branch, columns: Mapping[Name, Column]) -> dict[Way, list[Test]]:
    """Every way that a row can take, with the tests that lead there. Exactly one is true."""
    reading, fallback = _reading(branch.split, columns), branch.fallback
    column, (_, rest, absent) = reading
    ways: dict[Way, list[Test]] = defaultdict(list)
    for child, test in reading.placed():
        ways[((child, 1.0),)].append(test)
    unplaced: dict[Way, list[Test]] = defaultdict(list)
    if absent is None:
        unplaced[_way(fallback.missing)].append(column.missing)
    if rest != NOTHING:
        unplaced[_way(fallback.unseen)].append(partial(column.within, rest))
    stand_ins = [
        (((each.children[child], 1.0),), test)
        for each in fallback.surrogates * bool(unplaced)
        for child, test in _reading(each.split, columns).placed()
    ]

    def by_surrogates(way: Way) -> exp.Expr:
        truth = column.dialect.truth
        arms = [exp.If(this=test(), true=raw(truth(to == way))) for to, test in stand_ins]
        arms += [exp.If(this=test(), true=raw(truth(True))) for test in unplaced.get(way, ())]
        falling = either(*[test() for tests in unplaced.values() for test in tests])
        return both(falling, exp.Case(ifs=arms))

    for way in dict.fromkeys([*unplaced, *(way for way, _ in stand_ins)]):
        ways[way] += [partial(by_surrogates, way)] if stand_ins else unplaced[way]
    return ways
