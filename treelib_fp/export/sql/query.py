"""The whole expression: a CASE for rows that end at one node, and a query for those shared out.

Parsers limit nesting, and SQLite's very tightly. So the child that would nest deepest comes last
and continues its parent's CASE. What nesting remains grows with the logarithm of the tree's size.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from treelib_fp.export.sql.branches import Way, ways_of
from treelib_fp.export.sql.columns import Column, check_names, column_of, either
from treelib_fp.export.sql.dialects import Dialect
from treelib_fp.export.sql.outputs import Output
from treelib_fp.inference.answers import answers_of
from treelib_fp.inference.descent import child_ids
from treelib_fp.tree.nodes import Branch, Node, Tree
from treelib_fp.tree.values import MARGIN, Name

NESTING = 7
"""How many CASEs may nest. Above those, an arm repeats the tests that lead to it."""

FAN = 16
"""How many ranges of node ids one CASE of the recursive query tells apart."""


class _Fork(NamedTuple):
    """A branch as tests with their ways, and the way of all other rows. Ways name node ids."""

    arms: list[tuple[str, Way]]
    default: Way
    nesting: int

    @property
    def ways(self) -> list[Way]:
        return [*(way for _, way in self.arms), self.default]


def _forks(
    nodes: Sequence[Node], columns: Mapping[Name, Column], dialect: Dialect
) -> dict[int, _Fork]:
    forks: dict[int, _Fork] = {}

    def nesting(way: Way) -> int:
        return forks[way[0][0]].nesting if len(way) == 1 and way[0][0] in forks else 0

    for at, below in reversed(list(enumerate(child_ids(nodes)))):
        if isinstance(node := nodes[at], Branch):
            ways = {
                tuple([(below[child], share) for child, share in way]): tests
                for way, tests in ways_of(node, columns).items()
            }
            default = max(reversed(ways), key=lambda way: (nesting(way), len(ways[way])))
            del ways[default]
            arms = [
                (dialect.sql(either(*[x() for x in tests])), way) for way, tests in ways.items()
            ]
            depth = max([nesting(default), 1, *(nesting(way) + 1 for way in ways)])
            forks[at] = _Fork(arms, default, depth)
    return forks


def _case(forks: Mapping[int, _Fork], answer: Callable[[int], str]) -> Iterator[str]:
    """The lines of the expression for rows that end at one node. It is NULL for the others."""
    # A step is a finished line, or an indent, the tests that lead to a way, its branch and the way.
    stack: list[str | tuple[str, tuple[str, ...], int, Way]] = ["END", ("  ", (), 0, ((0, 1.0),))]
    yield "CASE"
    while stack:
        if isinstance(step := stack.pop(), str):
            yield step
            continue
        indent, tests, origin, way = step
        at = way[0][0] if way else origin
        fork = forks.get(at) if len(way) == 1 else None
        if fork and (not tests or not fork.arms or fork.nesting >= NESTING):
            stack.append((indent, tests, at, fork.default))
            stack += [(indent, (*tests, test), at, onward) for test, onward in reversed(fork.arms)]
            continue
        test = " AND ".join(f"({x})" for x in tests) if len(tests) > 1 else "".join(tests)
        start = f"{indent}WHEN {test} THEN" if tests else f"{indent}ELSE"
        if fork:
            yield f"{start} CASE"
            stack += [f"{indent}END", (indent + "  ", (), origin, way)]
        else:
            yield f"{start} {answer(at) if len(way) < 2 else 'NULL'}"


def _looked_up(key: str, entries: Sequence[tuple[int, str]]) -> str:
    """The expression that goes with the value of `key`, among entries in order, or else NULL."""
    if len(entries) <= FAN:
        arms = (f"WHEN {number} THEN {sql}" for number, sql in entries)
        return "\n".join([f"CASE {key}", *arms, "END"])
    size = -(-len(entries) // FAN)
    parts = (entries[start : start + size] for start in range(0, len(entries), size))
    arms = (f"WHEN {key} <= {part[-1][0]} THEN {_looked_up(key, part)}" for part in parts)
    return "\n".join(["CASE", *arms, "END"])


# Shares too small to matter are dropped, since PostgreSQL raises an error on underflow.
_SHARED = """(
WITH RECURSIVE
{_}moves({_}source, {_}child, {_}part) AS (VALUES
{moves}),
{_}amounts({_}end, {_}option, {_}amount) AS (VALUES
{amounts}),
{_}reached({_}node, {_}share, {_}way) AS (
SELECT CAST(NULL AS INTEGER), CAST(1 AS DOUBLE PRECISION), 0
UNION ALL
SELECT {_}child, {_}share * {_}part, {way}
FROM {_}reached JOIN {_}moves ON {_}source = {_}way WHERE {_}share > 1e-100),
{_}totals({_}choice, {_}total) AS (
SELECT {_}option, SUM({_}share * {_}amount)
FROM {_}reached JOIN {_}amounts ON {_}end = {_}node GROUP BY {_}option)
{result})"""

_WINNER = """SELECT {label} FROM (SELECT MIN({_}choice) AS {_}winner FROM (
SELECT {_}choice, {_}total, MAX({_}total) OVER () AS {_}best FROM {_}totals) AS {_}ranked
WHERE {_}total >= {_}best - ABS({_}best) * {margin}) AS {_}won"""


def _steps(forks: Mapping[int, _Fork], dialect: Dialect) -> tuple[list[str], list[tuple[int, str]]]:
    """The rows that say where each numbered way leads, and each branch's choice of a way.

    Way 0 leads to the root. A row that stops at branch `i` goes to node `~i`.
    """
    moves, choices, numbers = [f"(0, 0, {dialect.real(1.0)})"], [], count(1)
    for at, fork in sorted(forks.items()):
        arms = []
        for test, way in [*fork.arms, (None, fork.default)]:
            number = next(numbers)
            moves += [f"({number}, {to}, {dialect.real(part)})" for to, part in way or [(~at, 1.0)]]
            arms.append(f"WHEN {test} THEN {number}" if test else f"ELSE {number}")
        choices.append((at, f"CASE {' '.join(arms)} END" if fork.arms else str(number)))
    return moves, choices


def _shared(forks: Mapping[int, _Fork], output: Output, dialect: Dialect, prefix: str) -> str:
    """A query that follows a row down every way that it takes."""
    moves, choices = _steps(forks, dialect)
    ends = [(at, at) for at in range(len(output.values)) if at not in forks]
    ends += [(~at, at) for at, fork in forks.items() if () in fork.ways]
    amounts = [(end, *each) for end, at in ends for each in output.amounts(at)]
    result = f"SELECT {prefix}total FROM {prefix}totals"
    if output.options:
        options = sorted({option for _, option, _ in amounts})
        labels = [(option, dialect.constant(output.options[option])) for option in options]
        result = _WINNER.format(
            _=prefix, label=_looked_up(f"{prefix}winner", labels), margin=MARGIN
        )
    return _SHARED.format(
        _=prefix,
        moves=",\n".join(moves),
        amounts=",\n".join(f"({end}, {option}, {dialect.real(x)})" for end, option, x in amounts),
        way=_looked_up(f"{prefix}child", choices),
        result=result,
    )


def _prefix(names: Sequence[Name]) -> str:
    """A start for the query's own names, so that they hide none of the user's columns."""
    prefixes = (f"tl{number or ''}_" for number in count())
    return next(x for x in prefixes if not any(str(name).lower().startswith(x) for name in names))


def expression(tree: Tree, output: Output, dialect: Dialect) -> str:
    """The SQL for an output of a tree."""
    nodes, tested, layout = answers_of(tree).descent.nodes, answers_of(tree).tested, tree.layout
    check_names(tested, layout, dialect)
    columns = {name: column_of(layout.by_name[name], layout, dialect) for name in tested}
    forks = _forks(nodes, columns, dialect)
    constant = lru_cache(maxsize=None, typed=True)(dialect.constant)
    lines = list(_case(forks, lambda at: constant(output.values[at])))
    sql = "\n".join(lines) if len(lines) > 3 else lines[1].removeprefix("  ELSE ")
    if any(len(way) > 1 for fork in forks.values() for way in fork.ways):
        sql = f"COALESCE({sql}, {_shared(forks, output, dialect, _prefix(tested))})"
    return f"CAST({sql} AS DOUBLE PRECISION)" if type(output.values[0]) is float else sql
