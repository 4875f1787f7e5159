"""How labels, levels and figures are compared."""

import reprlib
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treelib_fp.arrays import Array

Name: TypeAlias = Hashable
"""A column's name: text, or whatever the frame used, or its position."""

Path: TypeAlias = tuple[int, ...]
"""A node's place: the position of each child on the way down from the root."""

MARGIN = 1e-10
"""Figures this close, relative to their size, are tied. There is no absolute epsilon."""

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 70
brief = _BRIEF.repr
"""A value as a message shows it: its `repr`, cut short."""


class Moments(NamedTuple):
    """The tally of a numeric target, in the target's own units."""

    weight: float
    mean: float
    variance: float


def typed(value: Any) -> Any:
    """A key that tells apart what Python calls equal.

    >>> typed((1, True)) == typed((1, 1))
    False
    """
    return tuple(map(typed, value)) if isinstance(value, tuple) else (type(value), value)


def as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    """`tuple`, typed so that it serves as an attrs converter."""
    return tuple(items)


def native(value: Any) -> Any:
    """A NumPy scalar as the Python value that it stands for; anything else as it is."""
    if type(value) is np.float64:  # the usual case, for which `item` takes ten times as long
        return float(value)
    return value.item() if isinstance(value, np.generic) else value


def at_least(amount: Any, limit: Any) -> Any:
    """Whether an amount reaches a limit that is not negative, up to rounding.

    >>> at_least(sum([0.1] * 10), 1)
    True
    """
    return amount >= limit * (1 - MARGIN)


def vote(weights: Array, costs: Any = None) -> Any:
    """The position of the winning class, for class weights along the last axis.

    That is the heaviest class or, given `costs[true][predicted]`, the cheapest to predict.
    A tie goes to the earliest.

    >>> vote(np.array([[1.0, 2.0], [0.3, 0.1 + 0.2]]))
    array([1, 0])
    """
    if costs is None:
        return at_least(weights, weights.max(axis=-1, keepdims=True)).argmax(axis=-1)
    expected = weights @ np.asarray(costs, float)
    return at_least(expected.min(axis=-1, keepdims=True), expected).argmax(axis=-1)
