"""The whole expression: a CASE for rows that end at one node, and a query for those shared out."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import count

from treelib_fp.export.arms import ArmTests, Inexpressible, arms_of, shares_rows
from treelib_fp.export.sql.columns import branch_tests, columns_of, either
from treelib_fp.export.sql.dialects import Dialect
from treelib_fp.export.sql.outputs import Output, SqlNumber
from treelib_fp.inference.predictor import Predictor
from treelib_fp.tree.route import Way
from treelib_fp.tree.values import MARGIN, Name

NESTING = 7
"""How many CASEs may nest. Above those, an arm repeats the tests that lead to it."""

FAN = 16
"""How many ranges of node ids one CASE of the recursive query tells apart."""


def _case(arms: list[ArmTests], nesting: list[int], answer: Callable[[int], str]) -> Iterator[str]:
    """The lines of the expression for rows that end at one node. It is NULL for the others."""
    # A step is a finished line, or an indent, the tests that lead to a way, its branch and the way.
    stack: list[str | tuple[str, str, int, Way]] = ["END", ("  ", "", 0, ((0, 1.0),))]
    yield "CASE"
    while stack:
        if isinstance(step := stack.pop(), str):
            yield step
            continue
        indent, tests, origin, way = step
        at = way[0][0] if way else origin
        below = arms[at] if len(way) == 1 else {}
        start = f"{indent}WHEN {tests} THEN" if tests else f"{indent}ELSE"
        if not below:
            yield f"{start} {answer(at) if len(way) < 2 else 'NULL'}"
        elif tests and len(below) > 1 and nesting[at] < NESTING:
            yield f"{start} CASE"
            stack += [f"{indent}END", (indent + "  ", "", origin, way)]
        else:
            for onward, options in reversed(below.items()):
                test = either(options) if options else ""
                both = f"{tests} AND {test}" if tests and test else tests or test
                stack.append((indent, both, at, onward))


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


def _steps(arms: list[ArmTests], dialect: Dialect) -> tuple[list[str], list[tuple[int, str]]]:
    """The rows that say where each numbered way leads, and each branch's choice of a way.

    Way 0 leads to the root. A row that stops at branch `i` goes to node `~i`.
    """
    moves, choices, numbers = [f"(0, 0, {dialect.real(1.0)})"], [], count(1)
    for at, below in enumerate(arms):
        whens = []
        for way, tests in below.items():
            number = next(numbers)
            moves += [f"({number}, {to}, {dialect.real(part)})" for to, part in way or [(~at, 1.0)]]
            whens.append(f"WHEN {either(tests)} THEN {number}" if tests else f"ELSE {number}")
        if below:
            choices.append((at, f"CASE {' '.join(whens)} END" if len(whens) > 1 else str(number)))
    return moves, choices


def _real(number: float | SqlNumber, dialect: Dialect) -> str:
    return number.sql if isinstance(number, SqlNumber) else dialect.real(number)


def _shared(arms: list[ArmTests], output: Output, dialect: Dialect, prefix: str) -> str:
    """A query that follows a row down every way that it takes."""
    moves, choices = _steps(arms, dialect)
    ends = [(at, at) for at, below in enumerate(arms) if not below]
    ends += [(~at, at) for at, below in enumerate(arms) if () in below]
    amounts = [(end, *each) for end, at in ends for each in output.amounts(at)]
    result = f"SELECT {prefix}total FROM {prefix}totals"
    if output.options:
        options = sorted({option for _, option, _ in amounts})
        labels = [(option, dialect.constant(output.options[option])) for option in options]
        label = _looked_up(f"{prefix}winner", labels)
        result = _WINNER.format(_=prefix, label=label, margin=MARGIN)
    return _SHARED.format(
        _=prefix,
        moves=",\n".join(moves),
        amounts=",\n".join(f"({end}, {option}, {_real(x, dialect)})" for end, option, x in amounts),
        way=_looked_up(f"{prefix}child", choices),
        result=result,
    )


def prefix_for(names: Sequence[Name]) -> str:
    """A start for the query's own names, so that they hide none of the user's columns."""
    prefixes = (f"tl{number or ''}_" for number in count())
    return next(x for x in prefixes if not any(str(name).lower().startswith(x) for name in names))


def expression(tree: Predictor, output: Output, dialect: Dialect) -> str:
    """The SQL for an output of a tree."""
    flat, columns = tree.flat, columns_of(tree.tested, tree.layout, dialect)
    arms, nesting = arms_of(flat, lambda at: branch_tests(flat.route(at), columns, tree.layout))
    if (shared := shares_rows(arms)) and dialect.is_plain:
        raise Inexpressible(
            "it shares a row that lacks a value among several leaves, which a plain CASE cannot "
            "do. Grow it with missing=learned_side, or use the dialect sqlite, duckdb or postgres."
        )

    @lru_cache(maxsize=None, typed=True)
    def constant(value: object) -> str:
        return value.sql if isinstance(value, SqlNumber) else dialect.constant(value)

    lines = list(_case(arms, nesting, lambda at: constant(output.values[at])))
    sql = "\n".join(lines) if len(lines) > 3 else lines[1].removeprefix("  ELSE ")
    if shared:
        sql = f"COALESCE({sql}, {_shared(arms, output, dialect, prefix_for(tree.needed))})"
    is_number = type(output.values[0]) in (float, SqlNumber)
    return f"CAST({sql} AS DOUBLE PRECISION)" if is_number else sql
