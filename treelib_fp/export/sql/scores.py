"""The expression for a tree whose values are `Linear`: its scores, and then its link."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import isfinite
from typing import TypeAlias

import numpy as np
from toolz import groupby

from treelib_fp.export.regions import Region
from treelib_fp.export.sql.columns import SqlColumn, columns_of
from treelib_fp.export.sql.dialects import Dialect
from treelib_fp.export.sql.outputs import SqlNumber, averaged
from treelib_fp.export.sql.query import expression, prefix_for
from treelib_fp.inference.predictor import Predictor
from treelib_fp.tree.linear import Lines, Term
from treelib_fp.tree.values import MARGIN, Name

STEEPEST = 600
"""`EXP` gets nothing further from 0, since PostgreSQL raises an error on overflow and underflow."""

Stage: TypeAlias = Callable[[Sequence[str]], list[str]]
"""Some expressions in terms of earlier ones, which can stand beside any operator."""


def modelled(tree: Predictor, lines: Lines, position: int | None, dialect: Dialect) -> str:
    """The prediction or, given the position of a class, its probability."""
    columns = columns_of(tree.needed, tree.reading, dialect)
    scores = [_score(tree, lines, k, columns, dialect) for k in range(lines.intercepts.shape[1])]
    if lines.link == "identity":
        return scores[0]
    is_mild = 2 * _reach(lines) < STEEPEST
    stages: list[Stage] = [partial(_labelled, [dialect.constant(x) for x in tree.classes])]
    if position is not None:
        stages = [partial(_chances, [position], is_mild)]
    elif tree.costs is not None:
        every = range(len(tree.classes))
        stages[:0] = partial(_chances, every, is_mild), partial(_savings, tree.costs, dialect)
    if lines.link == "logistic":
        scores.insert(0, "0")
    if dialect.is_plain or (lines.link == "logistic" and is_mild and len(stages) == 1):
        for stage in stages:
            scores = stage(scores)
        return scores[0]
    return _in_subqueries(scores, stages, prefix_for(tree.needed))


def _in_subqueries(expressions: list[str], stages: Iterable[Stage], prefix: str) -> str:
    """Name the results of each stage, so that the next can use them many times."""
    source = ""
    for number, stage in enumerate(stages):
        names = [f"{prefix}s{number}_{at}" for at in range(len(expressions))]
        named = ",\n".join(f"{sql} AS {name}" for sql, name in zip(expressions, names, strict=True))
        source, expressions = f" FROM (SELECT {named}{source}) AS {prefix}s{number}", stage(names)
    return f"(SELECT {expressions[0]}{source})"


def _score(
    tree: Predictor, lines: Lines, k: int, columns: Mapping[Name, SqlColumn], dialect: Dialect
) -> str:
    def plus(start: str, terms: Sequence[Term]) -> str:
        added = (_term(x, np.ravel(x.slope).item(k), columns[x.feature], dialect) for x in terms)
        return "(" + "\n+ ".join([start, *added]) + ")"

    values = [
        SqlNumber(plus(dialect.real(intercept), terms)) if terms else intercept
        for intercept, terms in zip(lines.intercepts[:, k].tolist(), lines.own, strict=True)
    ]
    return plus(expression(tree, averaged(values), dialect), lines.shared)


def _term(term: Term, slope: float, column: SqlColumn, dialect: Dialect) -> str:
    real = dialect.real
    if (offsets := term.by_level(column.feature)) is not None:
        arms = (
            f"WHEN {column.within(Region(among=frozenset(levels)))} THEN {real(slope * offset)}"
            for offset, levels in groupby(offsets.get, offsets).items()
        )
        return f"CASE {' '.join(arms)} ELSE 0 END"
    x = f"CAST({column.value} AS DOUBLE PRECISION)" if dialect.is_plain else column.value
    ends = {"<": term.low, ">": term.high}.items()
    held = [f"WHEN {x} {past} {real(end)} THEN {real(end)}" for past, end in ends if isfinite(end)]
    x = f"CASE {' '.join(held)} ELSE {x} END" if held else x
    return f"COALESCE({real(slope)} * ({x} - {real(term.centre)}), 0)"


def _reach(lines: Lines) -> float:
    """How far from 0 a score can be."""

    def furthest(term: Term) -> float:
        low, high = (term.low, term.high) if term.level is None else (0, 1)
        size = float(np.abs(term.slope).max())
        return size and size * max(abs(low - term.centre), abs(high - term.centre))

    slopes = max(sum(map(furthest, terms)) for terms in (lines.shared, *lines.own))
    return float(abs(lines.intercepts).max()) + slopes


def _chances(wanted: Iterable[int], is_mild: bool, scores: Sequence[str]) -> list[str]:
    def odds(x: str) -> str:
        ends = f"WHEN {x} > {STEEPEST} THEN {STEEPEST} WHEN {x} < -{STEEPEST} THEN -{STEEPEST}"
        return f"EXP({x})" if is_mild else f"EXP(CASE {ends} ELSE {x} END)"

    sums = ([odds(f"{x} - {scores[k]}") for j, x in enumerate(scores) if j != k] for k in wanted)
    return [f"(1 / ({' + '.join(['CAST(1 AS DOUBLE PRECISION)', *each])}))" for each in sums]


def _savings(
    costs: Sequence[Sequence[float]], dialect: Dialect, chances: Sequence[str]
) -> list[str]:
    """Less than 0 by the expected cost of each label, as a share of the greatest cost."""
    by_label = (np.transpose(costs) / (np.max(costs) or 1)).tolist()
    parts = (
        [f"{dialect.real(cost)} * {p}" for cost, p in zip(own, chances, strict=True) if cost]
        for own in by_label
    )
    return [f"({' - '.join(['0', *each])})" for each in parts]


def _labelled(labels: Sequence[str], amounts: Sequence[str]) -> list[str]:
    """The label of the greatest amount: the first of those that only rounding tells apart."""
    lines = ["CASE"]
    for k, own in enumerate(amounts[:-1]):
        tests = (f"{own} >= {later} - {MARGIN}" for later in amounts[k + 1 :])
        lines.append(f"WHEN {' AND '.join(tests)} THEN {labels[k]}")
    return ["\n".join([*lines, f"ELSE {labels[-1]} END"]) if len(lines) > 1 else labels[0]]
