"""Whether the parts of a tree fit together. Nodes do not check themselves: growth makes many."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import accumulate, filterfalse
from math import inf
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from treelib_fp.errors import DataError, brief
from treelib_fp.tree.conditions import Absent, Condition, Described, Range
from treelib_fp.tree.flat import FlatTree, NodeColumns
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.layout import Feature, Kind, Layout
from treelib_fp.tree.nodes import Branch, Node, Tree, breadth_first, columns_of
from treelib_fp.tree.route import listing
from treelib_fp.tree.splits import Fallback, Multiway, Subset, Surrogate, Threshold
from treelib_fp.tree.values import Moments, Name, Path

_KINDS = get_args(Kind)
_NUMBER = float, int, Real  # the first two are quicker to test


def require(truth: object, complaint: str, *values: Any) -> None:
    """Unless something is true, raise the complaint with the values in its gaps."""
    if not truth:
        raise DataError(complaint.format(*map(brief, values)))


def _distinct(values: Sequence[Any]) -> bool:
    """Whether no value is repeated."""
    return len(set(values)) == len(values)


def are_shares(shares: Sequence[float], count: int) -> bool:
    """Whether these are `count` numbers from 0 up that add up to 1, within a millionth."""
    return len(shares) == count and abs(sum(shares) - 1) <= 1e-6 and min(shares) >= 0


def require_tree(tree: Tree) -> Tree:
    """The argument, if it is a whole tree whose parts fit. A tree is checked only once."""
    if not isinstance(tree, Tree):
        raise not_a_tree(tree, "a Tree")
    tree.derived(check_tree)
    return tree


def trees_of(model: Tree | Forest) -> Iterator[Tree]:
    """A tree alone, or the trees of a forest, whose arrays last only as long as they are in use."""
    if not isinstance(model, Forest):
        yield require_tree(model)
        return
    check_heading(model.layout, model.classes, model.costs)
    for tree in map(Tree.unpacked, model.trees):
        tree.derived(_check_nodes)
        yield tree


def not_a_tree(given: object, expected: str) -> TypeError:
    """The error for a first argument that is no tree."""
    packages = {kind.__module__.partition(".")[0] for kind in type(given).__mro__}
    message = f"expected {expected} as the first argument, got a {type(given).__name__}"
    if isinstance(given, Forest):
        message += ". This call takes one tree: pass one of forest.trees"
    elif {"sklearn", "treelib_fp"} <= packages:
        many = any(kind.__name__.startswith("Forest") for kind in type(given).__mro__)
        message += f". Pass its .{'forest' if many else 'tree'}_"
    elif "sklearn" in packages:
        message += ". Convert it with from_sklearn(estimator)"
    return TypeError(message)


def class_position(classes: tuple[Any, ...], positive: Any) -> int:
    """The position of the class that a `positive` keyword names."""
    require(classes, "positive={} names a class, but this tree has no classes", positive)
    if not isinstance(positive, Hashable) or positive not in set(classes):
        some = ", ".join([*map(brief, classes[:12]), *["..."] * (len(classes) > 12)])
        raise DataError(f"positive names {brief(positive)}, but the classes are {some}")
    return classes.index(positive)


def check_tree(tree: Tree) -> None:
    """Raise a `DataError` that says what does not fit, and at which path."""
    check_heading(tree.layout, tree.classes, tree.costs)
    _check_nodes(tree)


def check_factors(tree: Tree) -> None:
    """Check what the weights of the classes were multiplied by."""
    factors = tree.class_factors
    fit = len(factors) in (0, len(tree.classes))
    fit = fit and all(isinstance(x, _NUMBER) and 0 < float(x) < inf for x in factors)
    require(fit, "class_factors needs a positive number for each class, not {}", factors)


def _check_nodes(tree: Tree) -> None:
    check_factors(tree)
    if tree.is_flat and _suits(tree.flat, len(tree.classes)):
        return
    require(isinstance(tree.root, Node), "a tree's root must be a node, not {}", tree.root)
    nodes = breadth_first(tree.root)
    if strays := [at for at, node in enumerate(nodes) if not isinstance(node, Node)]:
        counts = [len(node.children) if isinstance(node, Branch) else 0 for node in nodes]
        path, stray = path_to(counts, strays[0])[:-1], brief(nodes[strays[0]])
        raise DataError(f"the node at {path} is broken: its child {stray} is not a node")
    check_columns(columns_of(tree.root), tree.layout, len(tree.classes))


def _suits(flat: FlatTree, classes: int) -> bool:
    """Whether arrays, which the library makes from parts that fit, still suit the classes."""
    return not classes or getattr(flat.tallies, "shape", ())[1:] == (classes,)


def check_heading(layout: Layout, classes: tuple[Any, ...], costs: Any) -> None:
    """Check everything but the nodes."""
    example = "Layout((Feature('x'),), columns=('x',))"
    require(isinstance(layout, Layout), f"expected a layout such as {example}, got {{}}", layout)
    for name, kind, levels in ((x.name, x.kind, x.levels) for x in layout.features):
        require(kind in _KINDS, "feature {} is of the unknown kind {}", name, kind)
        require(_distinct(levels), "feature {} repeats a level", name)
    require(len(layout.by_name) == len(layout.features), "two features have one name")
    require(_distinct(layout.columns), "two columns have one name")
    strays = {*layout.by_name, *layout.target, *layout.auxiliary} - set(layout.columns)
    require(not strays, "{} is not among the columns", strays)
    require(_distinct(classes), "the classes {} repeat a label", classes)
    if costs is not None:
        square = {len(costs), *map(len, costs)} == {len(classes)}
        require(square, "the costs need a row and a column for each of {} classes", len(classes))
        real = all(isinstance(x, _NUMBER) for row in costs for x in row)
        require(real, "the costs {} are not all numbers", costs)


def check_columns(
    columns: NodeColumns, layout: Layout, classes: int, path: Callable[[int], Path] | None = None
) -> None:
    """Check the nodes of a tree with this many classes, or some of them with a `path` for each."""
    nodes = zip(*columns[:-1], columns.p_values or [None] * len(columns.children), strict=True)
    for at, (count, split, fallback, _, *figures, p_value) in enumerate(nodes):
        try:
            require(p_value is None or 0 <= p_value <= 1, "its p-value is {}", p_value)
            _check_figures(classes, *figures)
            if count or split is not None or fallback is not None:
                check_branch(count, split, fallback, layout)
        except (DataError, TypeError) as error:
            place = path(at) if path else path_to(columns.children, at)
            raise DataError(f"the node at {place} is broken: {error}") from None


def path_to(counts: Sequence[int], node: int) -> Path:
    """The path to a node, where nodes in breadth-first order have these numbers of children."""
    starts, steps = np.array([*accumulate(counts, initial=1)]), []
    while node:
        parent = int(starts.searchsorted(node, "right")) - 1
        steps.append(node - starts.item(parent))
        node = parent
    return tuple(steps[::-1])


def _check_figures(
    classes: int,
    weight: float,
    impurity: float,
    tally: Any,
    risk: float,
    probabilities: Sequence[float] | None,
    observations: float | None,
) -> None:
    require(0 <= weight < inf, "its weight is {}", weight)
    require(isinstance(impurity, _NUMBER), "its impurity is {}", impurity)
    require(isinstance(risk, _NUMBER), "its risk is {}", risk)
    require(observations is None or 0 <= observations < inf, "it has {} observations", observations)
    if classes:
        counts = len(tally) == classes and min(tally) >= 0
        require(counts, "its tally {} is not a weight for each class", tally)
    targets = tally if type(tally) is tuple else (tally,)
    if all(type(each) is Moments for each in targets):
        real = all(isinstance(x, _NUMBER) for each in targets for x in each)
        require(real, "its tally is {}", tally)
    _check_shares("probabilities", probabilities, classes)


def check_branch(count: int, split: Any, fallback: Fallback, layout: Layout) -> None:
    """Check that a split and a fallback suit so many children."""
    ways = check_split(split, layout)
    require(count - ways in (0, 1), "its split has {} ways for {} children", ways, count)
    require(isinstance(fallback, Fallback), "{} is not a Fallback", fallback)
    _check_shares("missing", fallback.missing, count)
    _check_shares("unseen", fallback.unseen, count)
    for each in fallback.surrogates:
        check_surrogate(count, each, layout)
    reached = count == ways or fallback.missing is not None
    require(reached, "its split has {} ways, and no fallback to a further child", ways)


def check_surrogate(count: int, surrogate: Surrogate, layout: Layout) -> None:
    """Check that a surrogate suits a branch with so many children."""
    require(isinstance(surrogate, Surrogate), "{} is not a Surrogate", surrogate)
    children, figures = surrogate.children, (surrogate.agreement, surrogate.adjusted)
    whole = all(isinstance(x, Integral) and type(x) is not bool for x in children)
    real = whole and all(0 <= child < count for child in children)
    fits = real and len(children) == check_split(surrogate.split, layout)
    require(fits, "a surrogate cannot lead to the children {}", children)
    require(all(isinstance(x, _NUMBER) for x in figures), "a surrogate agrees by {}", figures)


def _check_shares(key: str, shares: Sequence[float] | None, count: int) -> None:
    if shares is not None and not are_shares(shares, count):
        raise DataError(f"{key!r} must be {count} shares that add up to 1, not {brief(shares)}")


def check_split(split: Any, layout: Layout) -> int:
    """The number of a split's conditions, or a `DataError` unless it suits the features."""
    if type(split) is Threshold:  # the usual case, spared the making of its conditions
        _check_cut(split.value, _feature(split.feature, layout))
        return 2
    if type(split) is Subset:
        _check_levels(named := listing(split)[0], _feature(split.feature, layout))
        _check_once_each(named, split)
        return 2
    conditions: Any = getattr(split, "conditions", ())
    proper = isinstance(conditions, Sequence) and all(isinstance(x, Condition) for x in conditions)
    require(proper and bool(conditions), "{} is not a split", split)
    described = {isinstance(each, Described) for each in conditions}
    if described == {True}:
        require(conditions[0].features, "{} reads no feature", split)
        for name in {name: None for each in conditions for name in each.features}:
            _feature(name, layout)
        return len(conditions)
    plain = described == {False} and len({each.feature for each in conditions}) == 1
    require(plain, "the conditions of {} must all be on one feature, or all be Described", split)
    feature = _feature(conditions[0].feature, layout)
    for condition in conditions:
        if isinstance(condition, Range):
            require(feature.ordered, "it cuts {}, which has no order", feature.name)
            for end in {condition.above, condition.up_to} - {None}:
                _check_cut(end, feature)
        elif not isinstance(condition, Absent):
            _check_levels(condition.values, feature)
    if isinstance(split, Subset | Multiway):
        _check_once_each(listing(split)[0], split)
    return len(conditions)


def _feature(name: Name, layout: Layout) -> Feature:
    require(name in layout.by_name, "it tests {}, which is not a feature", name)
    return layout.by_name[name]


def _check_levels(levels: Iterable[Any], feature: Feature) -> None:
    for level in filterfalse(feature.codes.__contains__, levels):
        require(_could_hold(feature, level), "{} is not a value of {}", level, feature.name)


def _check_once_each(levels: Sequence[Any], split: Subset | Multiway) -> None:
    require(_distinct(levels), "{} repeats a level", split)


def _check_cut(value: Any, feature: Feature) -> None:
    if type(value) is not float or feature.kind != "number":
        require(feature.ordered, "it cuts {}, which has no order", feature.name)
        ordinal = feature.kind == "ordinal"
        usable = value in feature.codes if ordinal else _could_hold(feature, value)
        require(usable, "{} cannot cut {}", value, feature)


def _could_hold(feature: Feature, value: Any) -> bool:
    """Whether a value is of the sort that a feature holds."""
    if feature.kind not in ("category", "ordinal"):
        return _sort(value) == feature.kind and value == value
    return value is not None and (not feature.levels or _sort(value) == _sort(feature.levels[0]))


def _sort(value: Any) -> Kind | type:
    match value:
        case bool() | Enum():
            return type(value)
        case Real() | Decimal():
            return "number"
        case datetime():
            return "datetime" if value.utcoffset() is None else "instant"
        case date():
            return "date"
        case time(tzinfo=None):
            return "time"
        case timedelta():
            return "duration"
    return str if isinstance(value, str) else type(value)
