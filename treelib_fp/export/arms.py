"""A tree as the arms of conditionals, for the exports that are programs.

Parsers limit nesting, and SQLite's very tightly. So the child that would nest deepest comes last
and continues its parent's conditional. What nesting remains grows with the logarithm of the size.
"""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, Protocol, TypeAlias, cast

from treelib_fp.errors import DataError
from treelib_fp.export.regions import NOTHING, Region, divide
from treelib_fp.tree.conditions import Described
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.route import Route, SplitTest, Way
from treelib_fp.tree.values import Name

Tests: TypeAlias = list[tuple[Way, str]]
"""Tests as source text, each with the way that a row takes if it is true."""

Arms: TypeAlias = dict[Way, list[str]]
"""The tests that lead to each way from a branch, by node id. The last way needs none."""


class Inexpressible(DataError):
    """A tree that a program could only approximate."""

    def __str__(self) -> str:
        return f"cannot export this tree: {self.args[0]}"


class Cell(Protocol):
    """How a language tests the value of one feature."""

    @property
    def missing(self) -> str: ...

    def within(self, region: Region) -> str: ...


def stored(value: Any) -> Any:
    """A level or label as another program holds it: an enum's member as its value."""
    return value.value if isinstance(value, Enum) else value


def tests_of(route: Route, cells: Mapping[Name, Cell], layout: Layout) -> tuple[Tests, ...]:
    """The tests for the rows that a split places, that its surrogates place, and that it leaves.

    Exactly one of the split's is true. A row that it leaves follows the first true surrogate's.
    """
    placed, left = _tests(route.tests[0], route, cells, layout)
    stand_ins = [x for y in route.tests[1:] if left for x in _tests(y, route, cells, layout)[0]]
    return placed, stand_ins, left


def _tests(
    test: SplitTest, route: Route, cells: Mapping[Name, Cell], layout: Layout
) -> tuple[Tests, Tests]:
    if (partition := divide(test.split, layout)) is None:
        text = cast(Described, test.split.conditions[0]).text
        raise Inexpressible(
            f"only Python can test {text!r}, by the code of {type(test.split).__name__}. "
            "Add what it computes as a column, and grow on that."
        )
    feature, regions, rest, absent = partition
    cell = cells[feature.name]
    placed = [(i, cell.within(region)) for i, region in enumerate(regions) if region != NOTHING]
    placed += [] if absent is None else [(absent, cell.missing)]
    left = [(route.missing, cell.missing)] if absent is None else []
    left += [] if rest == NOTHING else [(route.unseen, cell.within(rest))]
    return (
        [(((test.children[i], 1.0),), text) for i, text in placed],
        [(((way[0][0], 1.0),) if len(way) == 1 else way, text) for way, text in left],
    )


def arms_of(flat: FlatTree, tests_at: Callable[[int], Tests]) -> tuple[list[Arms], list[int]]:
    """Each node's arms, and how many conditionals they nest, given each branch's disjoint tests."""
    arms: list[Arms] = [{}] * len(flat)
    nesting = [0] * len(flat)
    for at in reversed(flat.children.nonzero()[0].tolist()):
        first = flat.bounds.item(at)
        ways: Arms = {}
        for way, test in tests_at(at):
            ways.setdefault(tuple([(first + child, part) for child, part in way]), []).append(test)
        depths = {way: nesting[way[0][0]] if len(way) == 1 else 0 for way in ways}
        last = max(reversed(ways), key=lambda way: (depths[way], len(ways[way])))
        del ways[last]
        arms[at] = ways | {last: []}
        nesting[at] = max(1, *[depth + (way != last) for way, depth in depths.items()])
    return arms, nesting


def shares_rows(arms: list[Arms]) -> bool:
    """Whether any row can go down several ways at once."""
    return any(len(way) > 1 for below in arms for way in below)
