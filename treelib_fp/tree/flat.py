"""A tree as read-only arrays with one entry for each node.

The engine writes this form, and prediction, pruning and SHAP read it. Nodes are in breadth-first
order: the root is 0, and the children of node `n` are `bounds[n]:bounds[n + 1]`.

Several trees may be `joined` end to end, so that one pass packs them all or sends rows down them.
"""

from collections.abc import Sequence
from functools import cache, cached_property, reduce
from itertools import accumulate, pairwise, repeat, starmap
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen
from toolz import valmap

from treelib_fp.arrays import (
    Array,
    Bools,
    Floats,
    Floats2,
    Ints,
    OutInts,
    bounds_of,
    constant,
    read_only,
    sizes_of,
)
from treelib_fp.kernels import kernel
from treelib_fp.tree.branching import Fallbacks, FlatSplits, FlatSurrogates
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.route import Route
from treelib_fp.tree.splits import Fallback, Shares, Surrogate
from treelib_fp.tree.stacks import (
    Stack,
    arrays_of,
    form_of,
    joined,
    mapped,
    mixed,
    objects,
    stacked,
    taken,
    unstacked,
)
from treelib_fp.tree.values import Name, Tally, as_tally, typed


class NodeColumns(NamedTuple):
    """The fields of nodes as Python values, in breadth-first order: the way between the two forms.

    `children` counts each node's children. A leaf has `None` for its split and its fallback.
    `p_values` may be left empty where no branch has one.
    """

    children: Sequence[int]
    splits: Sequence[Any]
    fallbacks: Sequence[Any]
    values: Sequence[Any]
    weights: Sequence[float]
    impurities: Sequence[float]
    tallies: Sequence[Any]
    risks: Sequence[float]
    probabilities: Sequence[Shares | None]
    observations: Sequence[float | None]
    p_values: Sequence[float | None] = ()


@frozen(eq=False, repr=False, kw_only=True, getstate_setstate=False)
class FlatTree:
    """The fields of `Leaf` and `Branch`, for all the nodes of a tree.

    `children` counts each node's children. A `Fallback` is spread over a family: `missing[n]` and
    `unseen[n]` are node `n`'s share of such rows at its parent, and are 0 for all siblings where
    the rows stop. `learned` and `surrogates` are the branch's own.

    `tallies` is (nodes, classes) for classes, and `Moments` of arrays for a mean. `probabilities`
    is `None` or has NaN rows where nodes answer with their tally's shares. `observations` is NaN
    where the weights left that open. `p_values` is `None`, or is NaN where a node has none.
    """

    features: tuple[Feature, ...]
    children: Ints
    splits: FlatSplits
    missing: Floats
    unseen: Floats
    learned: Bools
    values: Stack
    weights: Floats
    impurities: Floats
    tallies: Stack
    risks: Floats
    probabilities: Floats2 | None
    observations: Floats
    p_values: Floats | None = None
    surrogates: FlatSurrogates | None = None

    def __attrs_post_init__(self) -> None:
        for name in _ARRAYS:
            object.__setattr__(self, name, mapped(read_only, getattr(self, name)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.features, {name: getattr(self, name) for name in _ARRAYS})

    @classmethod
    def of(cls, columns: NodeColumns, layout: Layout) -> "FlatTree":
        """Nodes whose parts fit, as arrays."""
        stop = Fallback()
        fallbacks = [each or stop for each in columns.fallbacks]
        missing, unseen, learned, surrogates = Fallbacks.of(fallbacks, columns.children, layout)
        stated, p_values = columns.probabilities, np.array(columns.p_values, float)
        unset = [np.nan] * len(next(filter(None, stated), ()))
        return cls(
            features=layout.features,
            children=np.array(columns.children, np.int64),
            splits=FlatSplits.of(columns.splits, layout),
            missing=np.append(0.0, missing),
            unseen=np.append(0.0, unseen),
            learned=learned,
            surrogates=surrogates,
            values=stacked(columns.values),
            weights=np.array(columns.weights, float),
            impurities=np.array(columns.impurities, float),
            tallies=stacked(columns.tallies),
            risks=np.array(columns.risks, float),
            probabilities=np.array([each or unset for each in stated], float) if unset else None,
            observations=np.array(columns.observations, float),
            p_values=None if np.isnan(p_values).all() else p_values,
        )

    @classmethod
    def joined(cls, trees: Sequence["FlatTree"]) -> "FlatTree":
        """Trees of the same features. Each later root passes for a child of the leaf before it."""
        stacks = {name: [getattr(tree, name) for tree in trees] for name in STACKS}
        for own in stacks["probabilities"], stacks["p_values"]:
            if (some := next((each for each in own if each is not None), None)) is not None:
                for at in (at for at, each in enumerate(own) if each is None):
                    own[at] = np.full((len(trees[at]), *some.shape[1:]), np.nan)
        rest = {name: mixed(stacks.pop(name)) for name in ("values", "tallies")}
        places = starmap(np.arange, pairwise(accumulate(map(len, trees), initial=0)))
        helpers = zip(places, [tree.surrogates for tree in trees], strict=True)
        rest["surrogates"] = FlatSurrogates.merged(helpers)
        return _restored(trees[0].features, valmap(joined, stacks) | rest)

    @classmethod
    def of_leaves(cls, features: tuple[Feature, ...], **figures: Stack) -> "FlatTree":
        """Lone leaves, joined."""
        size = len(figures["weights"])
        nothing, zeros = constant(None, size, object), np.zeros(size)
        return cls(
            features=features,
            children=np.zeros(size, np.int64),
            splits=FlatSplits(np.full(size, -1), zeros + np.nan, nothing),
            missing=zeros,
            unseen=zeros,
            learned=np.zeros(size, bool),
            **figures,
        )

    @property
    def form(self) -> Any:
        """What is equal for trees whose stacks differ only in their lengths and contents."""
        stacks = tuple([getattr(self, name) for name in STACKS])
        return self.features, form_of(stacks)

    def is_copy_of(self, other: "FlatTree") -> bool:
        """Whether another tree has the very same arrays. Equal trees need not."""
        ours, theirs = (tuple([getattr(x, name) for name in _ARRAYS]) for x in (self, other))
        alike = (self.features, form_of(ours)) == (other.features, form_of(theirs))
        return alike and all(map(_are_same, arrays_of(ours), arrays_of(theirs)))

    def columns(self) -> NodeColumns:
        """The inverse of `of`. Equal fallbacks without surrogates are one object."""
        branches = self.branches
        ends = self.bounds[branches].tolist(), self.bounds[branches + 1].tolist()
        missing, unseen = (
            map(tuple(shares.tolist()).__getitem__, map(slice, *ends))
            for shares in (self.missing, self.unseen)
        )
        helpers = (
            self.surrogates.objects(branches, self.features) if self.surrogates else repeat(())
        )
        own = missing, unseen, helpers, self.learned[branches].tolist()
        make = _fallback if self.surrogates else cache(_fallback)
        fallbacks = np.full(len(self), None)
        fallbacks[branches] = objects(map(make, *own), len(branches))
        splits = self.splits.objects(self.features)
        tested = [np.nan] * len(self) if self.p_values is None else self.p_values.tolist()
        asked = self.children.tolist(), splits, fallbacks.tolist()
        return NodeColumns._make([*asked, *self.figures(), [p if p == p else None for p in tested]])

    def figures(self, nodes: Array | slice = slice(None)) -> tuple[list[Any], ...]:
        """A list for each field of `Leaf`, with an entry for each of some nodes."""
        # Tuples come first: making them starts collections, which would read every list so far.
        tallies = unstacked(taken(self.tallies, nodes), Tally)
        if not _is_packed(self.tallies):
            tallies = list(map(as_tally, tallies))
        stated: list[Any] = [None] * len(tallies)
        if self.probabilities is not None:
            rows = unstacked(self.probabilities[nodes])
            stated = [row if row[0] == row[0] else None for row in rows]
        values = unstacked(taken(self.values, nodes))
        weights = observations = self.weights[nodes].tolist()
        if not np.array_equal(counts := self.observations[nodes], self.weights[nodes]):
            observations = [each if each == each else None for each in counts.tolist()]
        impurities, risks = self.impurities[nodes].tolist(), self.risks[nodes].tolist()
        return values, weights, impurities, tallies, risks, stated, observations

    def __len__(self) -> int:
        return len(self.children)

    @cached_property
    def names(self) -> tuple[Name, ...]:
        """Those of the features."""
        return tuple([feature.name for feature in self.features])

    def split(self, node: int) -> Any:
        """A branch's split as an object, or `None` for a leaf."""
        return self.splits.split(node, self.features)

    @cached_property
    def mean_weight(self) -> float:
        """That of an observation at the root, or 1 if their number is not known."""
        weight, observations = self.weights.item(0), self.observations.item(0)
        return float(weight / observations if observations > 0 else 1.0)

    @cached_property
    def has_surrogates(self) -> Bools:
        """Which nodes have any."""
        helped = np.zeros(len(self), bool)
        helped[self.surrogates.owners if self.surrogates else []] = True
        return helped

    @cached_property
    def branches(self) -> Ints:
        """The nodes that have children."""
        return read_only((self.children > 0).nonzero()[0])  # quicker than of the integers

    @cached_property
    def bounds(self) -> Ints:
        """Where each node's children begin, and where the last one's end."""
        before = bounds_of(self.children)
        if before[-1] + 1 == len(self):
            return read_only(before + 1)
        roots = np.maximum.accumulate(np.arange(1, len(before) + 1) - before)  # of joined trees
        return read_only(np.minimum(before + roots, len(self)))

    @cached_property
    def parents(self) -> Ints:
        """Each node's parent; -1 for the root."""
        owners = ((sizes := sizes_of(self.bounds)) > 0).nonzero()[0]
        return read_only(np.append(-1, owners.repeat(sizes.take(owners))))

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

    def class_weights(self) -> Floats2:
        """The tallies of a tree with classes, which are NaN where one is no sequence of weights."""
        tallies, ordered = self.tallies, (tuple, list, range, np.ndarray)
        if not isinstance(tallies, np.ndarray) or tallies.ndim == 1:
            given = [x if isinstance(x, ordered) else () for x in unstacked(tallies)]
            unknown = [np.nan] * max(*map(len, given), 1)
            tallies = [x if len(x) else unknown for x in given]
        return np.asarray(tallies, float)

    def shares(self) -> Floats2:
        """The class probabilities that the nodes answer with, or NaN."""
        tallies, stated = self.class_weights(), self.probabilities
        with np.errstate(invalid="ignore"):
            seen: Floats2 = tallies / reduce(np.add, tallies.T)[:, None]  # in one order, always
        return seen if stated is None else np.where(np.isnan(stated), seen, stated)

    def stops(self) -> tuple[Bools, Bools]:
        """The branches at which a missing value stops, and those at which a new level does."""
        missing, unseen = (is_branch := self.children > 0), is_branch & np.isnan(self.splits.cuts)
        for stops, shares in (missing, self.missing), (unseen, self.unseen):
            stops[self.parents[1:].compress(shares[1:] > 0)] = False
        return missing, unseen

    def fallback(self, node: int) -> Fallback:
        """A branch's fallback as an object."""
        below, own = slice(*self.bounds[node : node + 2].tolist()), self.surrogates
        missing, unseen = (tuple(each[below].tolist()) for each in (self.missing, self.unseen))
        helpers = tuple([own.one(at, self.features) for at in own.places(node)]) if own else ()
        return _fallback(missing, unseen, helpers, self.learned.item(node))

    def route(self, node: int) -> Route:
        """Where rows go at a branch. Its child `i` is the node `bounds[node] + i`."""
        return Route.of(self.split(node), self.fallback(node))

    def reached(self, splits: Bools) -> Bools:
        """The nodes of which `splits` holds for all the branches above."""
        return self.summed_down(splits[self.parents] | (self.parents < 0), np.logical_and)

    def pruned(self, splits: Bools) -> "FlatTree":
        """The tree in which a node is a branch only if `splits` says so of it and all above it."""
        kept, splits = self.reached(splits), splits & (self.children > 0)

        def blanked(array: Array, blank: Any) -> Array:
            return np.where(splits, array, blank)

        return evolve(
            self,
            children=self.children * splits,
            splits=FlatSplits(*map(blanked, self.splits, [-1, np.nan, None])),
            learned=self.learned & splits,
            surrogates=self.surrogates and self.surrogates.where(splits[self.surrogates.owners]),
            p_values=mapped(lambda p_values: blanked(p_values, np.nan), self.p_values),
        ).take(kept.nonzero()[0])

    def take(self, nodes: Array | slice) -> "FlatTree":
        """Some nodes, which must make up a whole tree in breadth-first order."""
        stacks = {name: taken(getattr(self, name), nodes) for name in STACKS}
        surrogates = self.surrogates and self.surrogates.take(np.r_[nodes])
        return FlatTree(features=self.features, surrogates=surrogates, **stacks)


_ARRAYS = tuple(each.name for each in FlatTree.__attrs_attrs__ if each.name != "features")
STACKS = tuple(name for name in _ARRAYS if name != "surrogates")
"""The fields that have an entry for each node."""


def in_order(eldest: Ints, children: Ints, roots: int = 1) -> tuple[Ints, Ints]:
    """The trees of the first few nodes end to end, each breadth first, and their bounds.

    Node `n` has the children from `eldest[n]` on.

    >>> in_order(np.array([3, 0, 0, 1, 0]), np.array([2, 0, 0, 2, 0]))
    (array([0, 3, 4, 1, 2]), array([0, 5]))
    """
    order, bounds = np.empty(len(children), np.int64), np.zeros(roots + 1, np.int64)
    _breadth_first(eldest, children, order, bounds)
    return order[: bounds[-1]], bounds


@kernel
def _breadth_first(eldest: Ints, children: Ints, order: OutInts, bounds: OutInts) -> None:
    at = 0
    for root in range(len(bounds) - 1):
        order[at], end = root, at + 1
        while at < end:
            for child in range(children[order[at]]):
                order[end + child] = eldest[order[at]] + child
            end, at = end + children[order[at]], at + 1
        bounds[root + 1] = at


def _restored(features: tuple[Feature, ...], stacks: dict[str, Stack]) -> FlatTree:
    return FlatTree(features=features, **stacks)


def _fallback(
    missing: Shares, unseen: Shares, surrogates: tuple[Surrogate, ...], learned: bool
) -> Fallback:
    """A fallback from its shares as arrays hold them."""
    stops = missing if any(missing) else None, unseen if any(unseen) else None
    return Fallback(*stops, surrogates, learned)


def _are_same(ours: Array, theirs: Array) -> bool:
    if ours.tobytes() == theirs.tobytes():  # objects lie in them as addresses
        return True
    return ours.dtype.hasobject and typed((*ours.flat,)) == typed((*theirs.flat,))


def _is_packed(stack: Stack) -> bool:
    """Whether a stack's values are rows of a matrix or named tuples, and so no plain tuples."""
    return type(stack) is not tuple if isinstance(stack, tuple) else stack.ndim > 1
