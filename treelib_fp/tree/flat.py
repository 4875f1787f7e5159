"""A tree as read-only arrays with one entry for each node.

The engine writes this form, and prediction, pruning and SHAP read it. Nodes are in breadth-first
order: the root is 0, and the children of node `n` are `bounds[n]:bounds[n + 1]`.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Array, Bools, Floats, Floats2, Ints, bounds_of, read_only
from treelib_fp.tree.route import Route
from treelib_fp.tree.splits import Fallback, Split, Threshold
from treelib_fp.tree.values import Name

Stack: TypeAlias = Any
"""A value for each node: an array whose first axis runs over them, or a (named) tuple of stacks."""


def objects(values: Iterable[Any], count: int = -1) -> Array:
    """Any values as a flat array, in which a tuple stays one value."""
    return np.fromiter(values, object, count)


def taken(stack: Stack, nodes: Array | slice) -> Stack:
    """The part of a stack that belongs to some nodes."""
    if isinstance(stack, tuple):
        return getattr(stack, "_make", tuple)(taken(each, nodes) for each in stack)
    return None if stack is None else stack[nodes]


def unstacked(stack: Stack) -> list[Any]:
    """Each node's value in a stack, as Python values with tuples for rows.

    >>> unstacked((np.array([1.0, 2.0]), np.array([[3, 4], [5, 6]])))
    [(1.0, (3, 4)), (2.0, (5, 6))]
    """
    if not isinstance(stack, tuple) and stack.ndim == 1:
        return list(stack.tolist())
    fields = stack if isinstance(stack, tuple) else stack.swapaxes(0, 1)
    rows = zip(*map(unstacked, fields), strict=True)
    return list(map(stack._make, rows) if hasattr(stack, "_make") else rows)


def stacked(values: Sequence[Any]) -> Stack:
    """The inverse of `unstacked`: numbers become arrays wherever those give them back as they are.

    >>> stacked([(1.0, 2.0), (3.0, 4.0)]), stacked([1, 2.5])
    (array([[1., 2.],
           [3., 4.]]), array([1, 2.5], dtype=object))
    """
    kinds = set(map(type, values))
    if kinds in ({float}, {bool}) or (kinds == {int} and max(map(abs, values)) < 2**63):
        return np.array(values)
    if len(kinds) == 1 and isinstance(values[0], tuple) and len(set(map(len, values))) == 1:
        fields = [stacked(field) for field in zip(*values, strict=True)]
        if hasattr(values[0], "_make"):
            return values[0]._make(fields)
        if all(isinstance(each, np.ndarray) and each.dtype == float for each in fields):
            if len({each.shape for each in fields}) == 1:
                return np.stack(fields, axis=1)
        elif all(isinstance(each, tuple) for each in fields):
            return tuple(fields)
    return objects(values, len(values))


class FlatSplits(NamedTuple):
    """A split or none for each node.

    Where `cuts[n]` is not NaN it is `Threshold(names[features[n]], cuts[n])`, the usual case, which
    needs no object. Otherwise it is `others[n]`, which is `None` for a leaf.
    """

    features: Ints
    cuts: Floats
    others: Array

    @classmethod
    def of(cls, splits: Sequence[Split | None], names: Sequence[Name]) -> "FlatSplits":
        """Any splits in this form."""
        positions = {name: position for position, name in enumerate(names)}
        size = len(splits)
        flat = cls(np.full(size, -1), np.full(size, np.nan), objects(splits, size))
        for node, split in enumerate(splits):
            if type(split) is Threshold and type(split.value) is float:
                flat.features[node], flat.cuts[node] = positions[split.feature], split.value
                flat.others[node] = None
        return flat

    def split(self, node: int, names: Sequence[Name]) -> Split | None:
        """One of them as an object."""
        cut = self.cuts.item(node)
        return self.others[node] if cut != cut else Threshold(names[self.features[node]], cut)


@frozen(eq=False, repr=False, kw_only=True)
class FlatTree:
    """The fields of `Leaf` and `Branch`, for all the nodes of a tree.

    `children` counts each node's children. A `Fallback` is spread over a family: `missing[n]` and
    `unseen[n]` are node `n`'s share of such rows at its parent, and are 0 for all siblings where
    the rows stop. `learned` and `surrogates` (`None` where there are none) are the branch's own.

    `tallies` is (nodes, classes) for classes, and `Moments` of arrays for a mean. `probabilities`
    is `None` or has NaN rows where nodes answer with their tally's shares. `observations` is NaN
    where the weights left that open.
    """

    names: tuple[Name, ...]
    children: Ints
    splits: FlatSplits
    missing: Floats
    unseen: Floats
    learned: Bools
    surrogates: Array
    values: Stack
    weights: Floats
    impurities: Floats
    tallies: Stack
    risks: Floats
    probabilities: Floats2 | None
    observations: Floats

    def __len__(self) -> int:
        return len(self.children)

    @cached_property
    def bounds(self) -> Ints:
        """Where each node's children begin, and where the last one's end."""
        return bounds_of(self.children) + 1

    @cached_property
    def parents(self) -> Ints:
        """Each node's parent; -1 for the root."""
        return np.append(-1, np.arange(len(self)).repeat(self.children))

    @cached_property
    def levels(self) -> tuple[slice, ...]:
        """The nodes at each depth."""
        levels = [slice(0, 1)]
        while (stop := self.bounds.item(start := levels[-1].stop)) > start:
            levels.append(slice(start, stop))
        return tuple(levels)

    @cached_property
    def preorder(self) -> Ints:
        """Each node's position when every node comes before its children, from left to right."""
        before = bounds_of(self.summed_up(np.ones(len(self), np.int64)))
        steps = 1 + before[:-1] - before[self.bounds[self.parents]]
        steps[0] = 0
        return read_only(self.summed_down(steps))

    @cached_property
    def leaf_ids(self) -> Ints:
        """Each leaf's position among the leaves from left to right, and -1 for a branch."""
        is_leaf = np.zeros(len(self), bool)
        is_leaf[self.preorder] = self.children == 0
        return read_only(np.where(self.children, -1, is_leaf.cumsum()[self.preorder] - 1))

    def summed_up(self, amounts: Array) -> Array:
        """For each node, the sum of an amount over it and all the nodes below it."""
        sums = amounts.copy()
        for level in self.levels[:0:-1]:
            np.add.at(sums, self.parents[level], sums[level].copy())
        return sums

    def summed_down(self, amounts: Array, add: np.ufunc = np.add) -> Array:
        """For each node, the sum (or the product, say) of an amount from the root down to it."""
        sums = amounts.copy()
        for level in self.levels[1:]:
            add(sums[self.parents[level]], sums[level], out=sums[level])
        return sums

    def fallback(self, node: int) -> Fallback:
        """A branch's fallback."""
        family = slice(self.bounds.item(node), self.bounds.item(node + 1))
        missing, unseen = tuple(self.missing[family].tolist()), tuple(self.unseen[family].tolist())
        return Fallback(
            missing if any(missing) else None,
            unseen if any(unseen) else None,
            self.surrogates[node] or (),
            self.learned.item(node),
        )

    def route(self, node: int) -> Route:
        """Where rows go at a branch. Its child `i` is the node `bounds[node] + i`."""
        split = self.splits.split(node, self.names)
        assert split is not None
        return Route.of(split, self.fallback(node))

    def pruned(self, splits: Bools) -> "FlatTree":
        """The tree in which a node is a branch only if `splits` says so of it and all above it."""
        kept, splits = np.ones(len(self), bool), splits & (self.children > 0)
        for level in self.levels[1:]:
            kept[level] = splits[self.parents[level]]
            splits[level] &= kept[level]
        return evolve(
            self,
            children=self.children * splits,
            splits=FlatSplits(
                np.where(splits, self.splits.features, -1),
                np.where(splits, self.splits.cuts, np.nan),
                np.where(splits, self.splits.others, None),  # type: ignore[call-overload]
            ),
            learned=self.learned & splits,
            surrogates=np.where(splits, self.surrogates, None),  # type: ignore[call-overload]
        ).take(kept.nonzero()[0])

    def take(self, nodes: Array | slice) -> "FlatTree":
        """Some nodes, which must make up a whole tree in breadth-first order."""
        fields = (each.name for each in self.__attrs_attrs__ if each.name != "names")
        return FlatTree(
            names=self.names, **{name: taken(getattr(self, name), nodes) for name in fields}
        )
