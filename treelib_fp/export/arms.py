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

ArmTests: TypeAlias = dict[Way, list[str]]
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

    def outside(self, levels: frozenset[Any]) -> str:
        """Whether it is missing or is none of these."""


def stored(value: Any) -> Any:
    """A level or label as another program holds it: an enum's member as its value."""
    return value.value if isinstance(value, Enum) else value


def route_tests(route: Route, cells: Mapping[Name, Cell], layout: Layout) -> tuple[Tests, ...]:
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
            f"only Python can test {text!r}, and only with the code of your split "
            f"{type(test.split).__name__}. Add what it computes as a column, and grow on that."
        )
    feature, regions, rest, absent = partition
    cell = cells[feature.name]
    missing, unseen = (_whole(x[0][0]) if len(x) == 1 else x for x in (route.missing, route.unseen))
    sides = [(_whole(test.children[i]), x) for i, x in enumerate(regions) if x != NOTHING]
    if len(route.tests) == 1 and absent is None and (rest == NOTHING or unseen == missing):
        others = [(way, region) for way, region in sides if way != missing]
        if others and all(region.among for _, region in others):  # One test takes all the rest.
            levels = frozenset(level for _, region in others for level in region.among or ())
            return [(way, cell.within(x)) for way, x in others], [(missing, cell.outside(levels))]
    placed = [(way, cell.within(region)) for way, region in sides]
    placed += [] if absent is None else [(_whole(test.children[absent]), cell.missing)]
    left = [(missing, cell.missing)] if absent is None else []
    return placed, left + ([] if rest == NOTHING else [(unseen, cell.within(rest))])


def _whole(child: int) -> Way:
    return ((child, 1.0),)


def arms_of(flat: FlatTree, tests_at: Callable[[int], Tests]) -> tuple[list[ArmTests], list[int]]:
    """Each node's arms, and how many conditionals they nest, given each branch's disjoint tests."""
    arms: list[ArmTests] = [{}] * len(flat)
    nesting = [0] * len(flat)
    for at in reversed(flat.branches.tolist()):
        first = flat.bounds.item(at)
        ways: ArmTests = {}
        for way, test in tests_at(at):
            ways.setdefault(tuple([(first + child, part) for child, part in way]), []).append(test)
        depths = {way: nesting[way[0][0]] if len(way) == 1 else 0 for way in ways}
        last = max(reversed(ways), key=lambda way: (depths[way], len("".join(ways[way]))))
        del ways[last]
        arms[at] = ways | {last: []}
        nesting[at] = max(1, *[depth + (way != last) for way, depth in depths.items()])
    return arms, nesting


def shares_rows(arms: list[ArmTests]) -> bool:
    """Whether any row can go down several ways at once."""
    return any(len(way) > 1 for below in arms for way in below)
