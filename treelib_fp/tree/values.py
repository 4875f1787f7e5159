"""The values that nodes hold, and how labels, levels and figures are compared."""

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from treelib_fp.arrays import Array, read_only

Name: TypeAlias = Hashable
"""A column's name: text, or whatever the frame used, or its position."""

Path: TypeAlias = tuple[int, ...]
"""A node's place: the position of each child on the way down from the root."""

MARGIN = 1e-10
"""Figures this close, relative to their size, are tied. There is no absolute epsilon."""


class Description(NamedTuple):
    """How a tally or a value reads. Its method `describe_in(tree)` returns one.

    Text, rules, pictures and `segments` know nothing else of it. A tally gives `figures` by name:
    numbers, tuples of numbers or words. The rest is optional.

    - `answer` names the figure that a node answers with. `spread` is a standard deviation about
      that, and `interval` its 95% interval. `text` is the answer in words, in place of a number.
    - `title` goes before the target's name to say what is predicted, as "effect on" does.
    - `curve` is a step function to draw: where each step starts, and its height.
    - `measure(rows)` gives the tally of other `Rows`.
    - `notes` are lines that go below the tree, once however many nodes have them.

    Of a value's description, only `text` and `notes` are read.
    """

    figures: Mapping[str, Any] = {}
    answer: str | None = None
    spread: Any = None
    interval: tuple[float, float] | None = None
    text: str = ""
    title: str = ""
    curve: tuple[ArrayLike, ArrayLike] | None = None
    measure: Callable[[Any], Any] | None = None
    notes: tuple[str, ...] = ()


class Moments(NamedTuple):
    """The tally of a numeric target, in the target's own units."""

    weight: float
    mean: float
    variance: float


def _comparison(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    as_tuples = getattr(tuple, f"__{function.__name__}__")

    def method(self: "Tally", other: object) -> Any:
        if isinstance(other, tuple) or not isinstance(other, Real | np.ndarray):
            return as_tuples(self, other)
        return function(self.array, other)

    return method


class Tally(np.lib.mixins.NDArrayOperatorsMixin, tuple[float, ...]):
    """A tuple of numbers that calculates as the array which an impurity is given.

    It prints and hashes as a tuple, and compares as one with other tuples.

    >>> counts = Tally((5.0, 0.0, 15.0))
    >>> counts, counts == (5.0, 0.0, 15.0), counts[counts > 0] / counts.sum()
    ((5.0, 0.0, 15.0), True, array([0.25, 0.75]))
    """

    __slots__ = ()

    @property
    def array(self) -> Array:
        """The numbers as a read-only array."""
        return read_only(np.array(self, float))

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        if options.get("out", [None])[0] is self:  # `tally += 1` makes a new array
            del options["out"]
        arrays = [each.array if isinstance(each, Tally) else each for each in inputs]
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a tally has no attribute {name!r}")
        return getattr(self.array, name)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return Tally(tuple.__getitem__(self, key))
        return (
            tuple.__getitem__(self, key) if isinstance(key, int | np.integer) else self.array[key]
        )

    __hash__ = tuple.__hash__
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


def as_tally(tally: Any) -> Any:
    """A plain tuple, list or array of numbers as a `Tally`, and any other tally as it is."""
    if type(tally) in (tuple, list) or (type(tally) is np.ndarray and tally.ndim == 1):
        kinds = set(map(type, tally))
        if kinds and kinds <= {float, int}:
            return Tally(tally)
        if kinds and bool not in kinds and all(issubclass(kind, Real) for kind in kinds):
            return Tally(map(native, tally))
    return tally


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
