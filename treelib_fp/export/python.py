"""A tree as the source of a Python module that needs the standard library alone.

Users' text appears only in literals, and never in a name or a comment.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache
from inspect import getsource
from math import isfinite
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from treelib_fp.errors import brief
from treelib_fp.export import standalone
from treelib_fp.export.arms import (
    ArmTests,
    Inexpressible,
    Tests,
    arms_of,
    route_tests,
    shares_rows,
    stored,
)
from treelib_fp.export.regions import Region, listed
from treelib_fp.inference.curves import MIXED
from treelib_fp.inference.predictor import Predictor, predictor_of
from treelib_fp.table.scalars import Blanks, plain
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.linear import Lines, Term
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.route import Way
from treelib_fp.tree.stacks import unstacked
from treelib_fp.tree.values import MARGIN, native

_WIDTH = 100

_HEADING = '''"""A decision tree, written by treelib_fp. It needs only Python 3.11 or later.

A record is a mapping from column names to values, or a row in the order of COLUMNS.
"""'''

_PREDICT = '''def predict(record):
    """One record's {noun}."""
    return {answer}


def predict_proba(record):
    """One record's probability of each class."""
    {probabilities}'''


def to_python(tree: Tree) -> str:
    """A module whose `predict(record)` and `predict_proba(record)` equal ours for one record.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3(max_depth=1))
    >>> exec(to_python(tree), module := {})
    >>> module["predict"]({"outlook": "sunny"}), module["predict_proba"]({"outlook": "sunny"})
    ('no', {'no': 0.6, 'yes': 0.4})
    """
    predictor = predictor_of(require_tree(tree))
    arms, openings = _arms(predictor)
    shared = shares_rows(arms)
    answers, blend = _answers(predictor, shared)
    answer = f"{blend}(reached(node_0, read(record)))" if shared else "tree(read(record))"
    used, whole = ["read", *["first"] * bool(openings), *["reached", blend] * shared], []
    if predictor.linear:
        ends = "reached(node_0, row)" if shared else "[(1.0, tree(row))]"
        link = "softmax(scores({}, row))" if tree.classes else "scores({}, row)[0]"
        answer, whole = "model(read(record))", [f"def model(row):\n    return {link.format(ends)}"]
        used += ["scores", *["softmax"] * bool(tree.classes)]
    probabilities = 'raise TypeError("this tree has no class probabilities")'
    if predictor.shares is not None or (predictor.linear and tree.classes):
        answer, probabilities = f"{answer}[0]", f"return dict(zip(CLASSES, {answer}[1]))"
    noun = "label" if tree.classes else "prediction"
    calls = _PREDICT.format(noun=noun, answer=answer, probabilities=probabilities)
    functions = (_functions if shared else _function)(arms, openings, answers)
    readers = [_reader(predictor.reading.by_name[name]) for name in predictor.needed]
    helpers, names = _copied([*used, *(each[0] for each in readers)])
    constants = _constants(predictor, readers, names)
    own = "\n\n\n".join([calls, *whole, *functions, *helpers, constants])
    return f"{_HEADING}\n\n{_imports(own)}\n\n\n{own}\n"


def _literal(value: Any) -> str:
    """An expression for a name, level, threshold or answer."""
    value = native(stored(value))
    if type(value) is float:
        return repr(value) if isfinite(value) else f"float('{value}')"
    if value is None or type(value) in (bool, int, bytes, Decimal, Fraction, UUID):
        return repr(value)
    if isinstance(value, str):
        return str.__repr__(value)
    if type(value) is tuple:
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if type(value) is frozenset:
        return f"frozenset([{', '.join(sorted(map(_literal, value)))}])"
    if type(moment := plain(value)) in (date, datetime, time):
        return f"{type(moment).__name__}.fromisoformat('{moment}')"
    if type(moment) is timedelta:
        return repr(moment).removeprefix("datetime.")
    raise Inexpressible(
        f"it holds {brief(value)}, and the standard library has no {type(value).__name__}. "
        "Use text, numbers or dates in its place, or ship the tree itself with to_json."
    )


def _set(items: Iterable[str]) -> str:
    return f"{{{text}}}" if (text := ", ".join(items)) else "set()"


class _Cell(NamedTuple):
    """The tests on a feature's value, which is `text` in the program."""

    feature: Feature
    text: str

    @property
    def missing(self) -> str:
        return f"{self.text} is MISSING"

    def within(self, region: Region) -> str:
        above, up_to, among, barred, holes = region
        if among is not None:
            return self._listing(among, "==", "in")
        cell, tests = self.text, []
        if above is None and up_to is None:
            tests.append(f"{cell} is not MISSING")
        tests += [] if above is None else [f"{cell} > {_literal(above)}"]
        tests += [] if up_to is None else [f"{cell} <= {_literal(up_to)}"]
        tests += [f"not {_literal(a)} < {cell} <= {_literal(b)}" for a, b in holes]
        tests += [self._listing(barred, "!=", "not in")] if barred else []
        return " and ".join(tests)

    def outside(self, levels: frozenset[Any]) -> str:
        return self._listing(levels, "!=", "not in")

    def _listing(self, values: frozenset[Any], one: str, many: str) -> str:
        levels = list(map(_literal, listed(values, self.feature)))
        relation, other = (one, levels[0]) if len(levels) == 1 else (many, _set(levels))
        return f"{self.text} {relation} {other}"


def _arms(tree: Predictor) -> tuple[list[ArmTests], dict[int, list[str]]]:
    """Each node's arms, and the lines before those of a branch that has surrogates."""
    cells = {x: _Cell(tree.layout.by_name[x], f"row[{_literal(x)}]") for x in tree.tested}
    openings = {}

    def tests_at(at: int) -> Tests:
        placed, stand_ins, left = route_tests(tree.flat.route(at), cells, tree.layout)
        if not stand_ins:
            return placed + left
        ways = {way: number for number, way in enumerate(dict(placed + stand_ins + left))}
        groups = (placed, ""), (stand_ins, "  # surrogate"), (left, "")
        options = [f"    ({ways[way]}, {x}),{note}" for tests, note in groups for way, x in tests]
        openings[at] = ["way = first(", *options, ")"]
        return [(way, f"way == {number}") for way, number in ways.items()]

    return arms_of(tree.flat, tests_at)[0], openings


def _answers(tree: Predictor, shared: bool) -> tuple[list[str], str]:
    """The line by which each node answers, and the function that blends those of a shared row."""
    if tree.models and not tree.linear:
        raise Inexpressible(
            f"its leaves hold models such as {brief(next(iter(tree.models.values())))}, whose "
            "code cannot be copied. Ship the tree itself, with to_json or pickle."
        )
    if tree.mixes_curves:
        raise Inexpressible(MIXED)
    values = (
        _models(tree, tree.linear) if tree.linear else [*map(_literal, unstacked(tree.flat.values))]
    )
    blend = "mean"
    if tree.shares is not None:
        blend = "most_probable" if tree.costs is None else "cheapest"
        values = [f"{x}, {tuple(y)}" for x, y in zip(values, tree.shares.tolist(), strict=True)]
    elif tree.numbers is None and shared and not tree.linear:
        blend = "largest"
        values = [f"{x}, {y}" for x, y in zip(values, tree.flat.preorder.tolist(), strict=True)]
    notes = (f"leaf {x}" if x >= 0 else "stops at the branch" for x in tree.flat.leaf_ids.tolist())
    return [f"return {value}  # {note}" for value, note in zip(values, notes, strict=True)], blend


def _models(tree: Predictor, lines: Lines) -> list[str]:
    """Each node's intercepts and terms, as `standalone.scores` takes them."""
    terms = ("TERMS" if lines.shared else f"[{', '.join(_terms(x, tree))}]" for x in lines.own)
    return [f"{tuple(x)}, {y}" for x, y in zip(lines.intercepts.tolist(), terms, strict=True)]


def _terms(terms: Iterable[Term], tree: Predictor) -> Iterator[str]:
    for term in terms:
        rule = _literal((term.centre, term.low, term.high))
        if offsets := term.by_level(tree.reading.by_name[term.feature]):
            rule = _set(f"{_literal(level)}: {offset!r}" for level, offset in offsets.items())
        yield f"({_literal(term.feature)}, {tuple(np.ravel(term.slope).tolist())}, {rule})"


def _function(
    arms: list[ArmTests], openings: Mapping[int, list[str]], answers: Sequence[str]
) -> Iterator[str]:
    """A tree that shares no row out, as one function. Every `if` ends in a `return`."""
    lines = ["def tree(row):"]
    stack: list[tuple[str, list[str], int, Way]] = [("    ", [], 0, ((0, 1.0),))]
    while stack:
        indent, tests, origin, way = stack.pop()
        if tests:
            lines.append(f"{indent}if {' or '.join(tests)}:")
            indent += "    "
        at = way[0][0] if way else origin
        if way and arms[at]:
            lines += [indent + line for line in openings.get(at, ())]
            stack += [(indent, tests, at, onward) for onward, tests in reversed(arms[at].items())]
        else:
            lines.append(indent + answers[at])
    yield "\n".join(lines)


def _functions(
    arms: list[ArmTests], openings: Mapping[int, list[str]], answers: Sequence[str]
) -> Iterator[str]:
    """A tree that shares rows out, as a function for each node. None of them calls another."""
    for at, below in enumerate(arms):
        lines = [*openings.get(at, ())] if below else [answers[at]]
        for way, tests in below.items():
            onward = ", ".join(f"node_{child}: {share!r}" for child, share in way)
            line = f"return {{{onward}}}" if way else answers[at]
            lines += [f"if {' or '.join(tests)}:", f"    {line}"] if tests else [line]
        yield "\n    ".join([f"def node_{at}(row):", *lines])


def _reader(feature: Feature) -> list[str]:
    """The function that reads a feature's values, and its further arguments."""
    if feature.kind == "number":
        return ["number", *["True"] * feature.booleans]
    if feature.kind not in ("category", "ordinal"):
        return ["moment", repr(feature.kind)]
    levels = list(map(_literal, feature.levels))
    if len(set(levels)) < len(levels):
        raise Inexpressible(f"two levels of {feature.name!r} would be written alike. Rename one.")
    sorts = {repr(standalone.sort_of(stored(level))) for level in feature.levels}
    return [feature.kind, _set(sorted(sorts)), _set(levels)]


def _constants(tree: Predictor, readers: Sequence[list[str]], used: set[str]) -> str:
    """What the program knows of the tree's input and classes."""
    layout, blanks = tree.layout, Blanks.of(tree.layout.na)
    spellings = [*(value for _, value in blanks.spellings), *blanks.numbers]
    by_sort = {_literal((standalone.sort_of(y), y)) for x in spellings for y in (x, stored(x))}
    features = zip(map(_literal, tree.needed), map(", ".join, readers), strict=True)
    constants = {
        "COLUMNS": ("[]", map(_literal, layout.columns)),
        "TARGET": ("[]", map(_literal, layout.target)),
        "FEATURES": ("{}", (f"{name}: [{reader}]" for name, reader in features)),
        "NA": ("[]", sorted(by_sort)),
        "CLASSES": ("[]", map(_literal, tree.classes)),
        "COSTS": ("[]", (_literal(tuple(row)) for row in tree.costs or ())),
        "TERMS": ("[]", _terms(shared := tree.linear.shared if tree.linear else (), tree)),
    }
    wanted = used | ({"CLASSES"} if tree.classes else set()) | ({"TERMS"} if shared else set())
    lines = [_assigned(name, *parts) for name, parts in constants.items() if name in wanted]
    return "\n".join(lines + [f"MARGIN = {MARGIN}"] * ("MARGIN" in used))


def _assigned(name: str, brackets: str, items: Iterable[str]) -> str:
    """An assignment of a collection: on one line if it fits, or else on one for each item."""
    start, items = f"{name} = {brackets[0]}", list(items)
    if len(line := start + ", ".join(items) + brackets[1]) <= _WIDTH:
        return line
    return "\n".join([start, *(f"    {item}," for item in items), brackets[1]])


@cache
def _definitions() -> dict[str, tuple[str, set[str]]]:
    """The source of each definition in `standalone`, and the names that it mentions."""
    source, found = getsource(standalone), {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Assign):
            name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.name
            names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            found[name] = "\n".join(source.split("\n")[node.lineno - 1 : node.end_lineno]), names
    return found


def _copied(roots: Iterable[str]) -> tuple[list[str], set[str]]:
    """The source of some definitions and of those that they need, and all the names in them."""
    definitions, names, waiting = _definitions(), set(), set(roots)
    while waiting:
        names |= waiting
        waiting = {y for x in waiting if x in definitions for y in definitions[x][1]} - names
    return [source for name, (source, _) in definitions.items() if name in names], names


_IMPORTS = {
    "re.": "import re",
    "deque(": "from collections import deque",
    "suppress(": "from contextlib import suppress",
    "is_dataclass(": "from dataclasses import is_dataclass",
    "datetime": "from datetime import UTC, date, datetime, time, timedelta",
    "Decimal": "from decimal import Decimal",
    "get_close_matches(": "from difflib import get_close_matches",
    "Enum": "from enum import Enum",
    "Fraction(": "from fractions import Fraction",
    "exp(": "from math import exp",
    "Real": "from numbers import Real",
    "Any": "from typing import Any",
    "normalize(": "from unicodedata import normalize",
    "UUID(": "from uuid import UUID",
}


def _imports(source: str) -> str:
    return "\n".join(line for use, line in _IMPORTS.items() if use in source)
