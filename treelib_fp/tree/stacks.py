"""Stacks: a value for each of many nodes, held in arrays wherever those lose nothing."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from treelib_fp.arrays import Array, constant
from treelib_fp.tree.values import Tally

Stack: TypeAlias = Any
"""An array whose first axis runs over the nodes, or a (named) tuple of stacks, or `None`."""


def objects(values: Iterable[Any], count: int = -1) -> Array:
    """Any values as a flat array, in which a tuple stays one value."""
    return np.fromiter(values, object, count)


def mapped(function: Callable[[Array], Any], stack: Stack) -> Stack:
    """A stack with a function applied to each of its arrays."""
    if isinstance(stack, tuple):
        return tuple.__new__(type(stack), [mapped(function, each) for each in stack])
    return None if stack is None else function(stack)


def arrays_of(stack: Stack) -> list[Array]:
    """The arrays in a stack, from left to right."""
    arrays: list[Array] = []
    mapped(arrays.append, stack)
    return arrays


def has_size(stack: Stack, size: int) -> bool:
    """Whether something is a stack of so many nodes."""
    if isinstance(stack, tuple):
        return all(has_size(each, size) for each in stack)
    return stack is None or (isinstance(stack, np.ndarray) and stack.shape[:1] == (size,))


def taken(stack: Stack, nodes: Array | slice) -> Stack:
    """The part of a stack that belongs to some nodes."""
    return mapped(lambda array: array[nodes], stack)


def form_of(stack: Stack) -> Any:
    """What is equal for stacks that differ only in their lengths and contents."""
    return mapped(lambda array: (array.dtype, array.shape[1:]), stack)


def joined(stacks: Sequence[Stack]) -> Stack:
    """Stacks of one form, end to end."""
    if isinstance(first := stacks[0], tuple):
        return tuple.__new__(type(first), map(joined, zip(*stacks, strict=True)))
    if first is not None and all(each.strides == (0,) and each[0] is None for each in stacks):
        return constant(None, sum(map(len, stacks)), object)
    return None if first is None else np.concatenate(stacks)


def mixed(stacks: Sequence[Stack]) -> Stack:
    """Stacks of any forms, end to end.

    >>> mixed([np.array([1]), np.array([2.5])])
    array([1, 2.5], dtype=object)
    """
    if len(set(map(form_of, stacks))) == 1:
        return joined(stacks)
    return stacked([value for stack in stacks for value in unstacked(stack)])


def unstacked(stack: Stack, row: type[tuple[Any, ...]] = tuple) -> list[Any]:
    """Each node's value in a stack, as Python values, with a `row` for each row of a matrix.

    >>> unstacked((np.array([1.0, 2.0]), np.array([[3, 4], [5, 6]])))
    [(1.0, (3, 4)), (2.0, (5, 6))]
    """
    values: Any
    if isinstance(stack, tuple):
        row, values = type(stack), zip(*map(unstacked, stack), strict=True)
    elif stack.ndim == 1:
        values = stack.tolist()
        return list(values)
    elif stack.ndim == 2:
        values = zip(*stack.T.tolist(), strict=True) if stack.size else [()] * len(stack)
    else:
        row, values = tuple, map(unstacked, stack)
    return list(map(tuple.__new__, repeat(row), values))


def stacked(values: Sequence[Any]) -> Stack:
    """The inverse of `unstacked`: numbers become arrays wherever those give them back as they are.

    >>> stacked([(1.0, 2.0), (3.0, 4.0)]), stacked([1, 2.5])
    (array([[1., 2.],
           [3., 4.]]), array([1, 2.5], dtype=object))
    """
    kinds = set(map(type, values))
    if kinds in ({float}, {bool}) or (kinds == {int} and max(map(abs, values)) < 2**63):
        return np.array(values)
    alike = len(kinds) == 1 and isinstance(first := values[0], tuple)
    if alike and set(map(len, values)) == {len(first)} and len(first):
        fields = [stacked(field) for field in zip(*values, strict=True)]
        if hasattr(type(first), "_fields"):
            return tuple.__new__(type(first), fields)
        if type(first) in (tuple, Tally):
            if all(isinstance(each, np.ndarray) and each.dtype == float for each in fields):
                if len({each.shape for each in fields}) == 1:
                    return np.stack(fields, axis=1)
            elif all(isinstance(each, tuple) for each in fields):
                return tuple(fields)
    return objects(values, len(values))


def fill(instances: Sequence[Any] | Array, kind: type, **columns: Iterable[Any]) -> None:
    """Set the slots of new frozen instances by column, at half the cost of their constructor."""
    for name, column in columns.items():
        deque(map(getattr(kind, name).__set__, instances, column), 0)
