"""Comparing trees up to rounding."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from toolz import nth

from treelib_fp.tree.folds import root_of, walk
from treelib_fp.tree.nodes import Branch, Node, Tree, preorder
from treelib_fp.tree.splits import Subset
from treelib_fp.tree.survival import Curve
from treelib_fp.tree.values import Moments, Tally, typed

TOLERANCE = 1e-10


def assert_same_tree(
    first: Tree | Node,
    second: Tree | Node,
    *,
    figures: bool = True,
    values: bool = True,
    tolerance: float = TOLERANCE,
    scale: float = 0.0,
) -> None:
    """Require the same splits, fallbacks and labels, and figures that agree up to rounding.

    `tolerance` is relative to a figure's size, or to `scale` if that is larger. With
    `figures=False`, weights, tallies, impurities, risks and observations may differ, and with
    `values=False` what nodes predict. Observations are compared only where both trees know them.
    The message gives the path of the first difference in pre-order.

    >>> from treelib_fp import Leaf
    >>> assert_same_tree(Leaf("a", 0.3, 0.0, (0.3,)), Leaf("a", 0.1 + 0.2, 0.0, (0.1 + 0.2,)))
    >>> assert_same_tree(Leaf(1, 2.0, 0.0, (2.0,)), Leaf(True, 2.0, 0.0, (2.0,)))
    Traceback (most recent call last):
    AssertionError: the trees differ at path (), in value: 1 against True
    """
    __tracebackhide__ = True
    labelled = isinstance(first, Tree) and bool(first.classes)
    parents = {id(child): node for node in preorder(root_of(first)) for child in node.children}
    pairs = zip(preorder(root_of(first)), preorder(root_of(second)), strict=True)
    for number, (a, b) in enumerate(pairs):
        for name, size in _compared(a, b, parents.get(id(a), a), figures, labelled):
            if name == "value" and not values:
                continue
            ours, theirs = _field(a, name), _field(b, name)
            if size is None:
                agree = typed(ours) == typed(theirs)
            else:
                agree = close(ours, theirs, max(size, scale), tolerance)
            if not agree:
                path, _ = nth(number, walk(first))
                raise _difference(f"at path {path}, in {name}", ours, theirs)
    if isinstance(first, Tree) and isinstance(second, Tree):
        for name in "classes", "features", "costs":
            ours, theirs = getattr(first, name), getattr(second, name)
            if typed(ours) != typed(theirs):
                raise _difference(f"in their {name}", ours, theirs)


def close(a: Any, b: Any, scale: float = 0.0, tolerance: float = TOLERANCE) -> bool:
    """Whether two values are equal, but for floats that differ little beside their size or `scale`.

    The floats of one tuple or record count as having the size of the largest.

    >>> close((1.0, 1e-17), (1.0, 0.0)), close(1e-17, 0.0), close(1e-17, 0.0, scale=1)
    (True, False, True)
    """
    if isinstance(a, float) and isinstance(b, float):
        are_nan = math.isnan(a) and math.isnan(b)
        return are_nan or math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance * scale)
    if type(a) is not type(b) and not (isinstance(a, tuple) and isinstance(b, tuple)):
        return False
    if isinstance(a, Moments) and isinstance(b, Moments):
        scales = 0.0, math.sqrt(a.variance), 0.0
        return all(close(*each, tolerance) for each in zip(a, b, scales, strict=True))
    if isinstance(a, Curve):  # its fields hold rows in any order
        a, b = ((x.event_value, x.times, x.ended, x.censored) for x in (a, b))
    elif isinstance(a, np.ndarray):
        a, b = a.ravel().tolist(), b.ravel().tolist()
    elif attrs.has(type(a)):
        a, b = attrs.astuple(a, recurse=False), attrs.astuple(b, recurse=False)
    if isinstance(a, tuple | list):
        scale = max([scale, *map(_size, a)])
        return len(a) == len(b) and all(
            close(x, y, scale, tolerance) for x, y in zip(a, b, strict=True)
        )
    return bool(a == b)


def _compared(
    a: Node, b: Node, parent: Node, figures: bool, labelled: bool
) -> Iterator[tuple[str, float | None]]:
    """The fields to compare, each with the scale of its rounding, or `None` if it has none."""
    yield "split", None
    yield "number of children", None
    if isinstance(a, Branch) and isinstance(b, Branch):
        yield "surrogate splits", None
        yield "fallback", 1.0
    spread = math.sqrt(abs(a.risk / a.weight)) if a.weight else 0.0
    yield "value", None if labelled else max(spread, _size(parent.value))
    yield "probabilities", 1.0
    if figures:
        yield "weight", 0.0
        yield "tally", 0.0
        yield "impurity", _size(parent.impurity)
        yield "risk", _size(parent.risk)
        if a.observations is not None and b.observations is not None:
            yield "observations", 0.0


def _field(node: Node, name: str) -> Any:
    if name == "number of children":
        return len(node.children)
    if name == "surrogate splits" and isinstance(node, Branch):
        return tuple(each.split for each in node.fallback.surrogates)
    value = getattr(node, name, None)
    if name in ("weight", "impurity", "risk", "observations"):  # by hand they may be integers
        return float(value)  # type: ignore[arg-type]
    if name == "tally" and isinstance(value, Tally):
        return tuple(map(float, value))
    if type(value) is Subset:  # the order of its levels means nothing, and a set of them is sorted
        return Subset(value.feature, set(value.values), value.others and set(value.others))
    return value


def _size(value: Any) -> float:
    return abs(value) if isinstance(value, float) and math.isfinite(value) else 0.0


def _difference(where: str, ours: Any, theirs: Any) -> AssertionError:
    ours, theirs = ("none" if each is None else repr(each) for each in (ours, theirs))
    return AssertionError(f"the trees differ {where}: {ours} against {theirs}")
