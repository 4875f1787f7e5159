"""Leaf, Branch and Tree. Nothing here recurses, so depth is no limit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import zip_longest
from operator import attrgetter
from typing import Any, TypeAlias, TypeVar

import numpy as np
from attrs import Factory, field, frozen

from treelib_fp.tree.building import collector_idle
from treelib_fp.tree.flat import FlatSplits, FlatTree, objects, stacked, unstacked
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.route import Route
from treelib_fp.tree.splits import Fallback, Split
from treelib_fp.tree.values import Name, as_tuple, typed

T = TypeVar("T")


class _Node:
    """What leaves and branches share."""

    __slots__ = ()
    value: Any
    weight: float
    impurity: float
    tally: Any
    risk: float
    probabilities: tuple[float, ...] | None
    observations: float | None

    @property
    def figures(self) -> tuple[Any, ...]:
        """The fields that every node has, in order: `Leaf(*node.figures)` is it as a leaf."""
        answer = self.value, self.weight, self.impurity, self.tally, self.risk, self.probabilities
        return *answer, self.observations

    @property
    def shares(self) -> tuple[float, ...]:
        """The class probabilities that a node of a classification tree answers with."""
        if self.probabilities is not None:
            return self.probabilities
        total = sum(self.tally)
        return tuple(weight / total for weight in self.tally)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Node):
            return NotImplemented
        pairs = zip_longest(_flat(self), _flat(other), fillvalue=(None,))
        return all(a == b and typed(a[-7]) == typed(b[-7]) for a, b in pairs)

    def __hash__(self) -> int:
        return hash(tuple((row[0], row[-6]) for row in _flat(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (tuple(_flat(self)),)

    def __deepcopy__(self, memo: object) -> _Node:
        return self


@frozen(eq=False, getstate_setstate=False, weakref_slot=False)
class Leaf(_Node):
    """A node that answers.

    `tally` sums up its training rows: class weights in the order of `Tree.classes`, `Moments`,
    or a statistic's own. `risk` is their total loss under `value`. `probabilities` is set only
    where the node's class probabilities are not the tally's shares; read them from `shares`.
    `observations` counts the rows behind the weight, or is `None` if the weights left that open.
    """

    value: Any
    weight: float
    impurity: float
    tally: Any
    risk: float = 0.0
    probabilities: tuple[float, ...] | None = None
    observations: float | None = Factory(attrgetter("weight"), takes_self=True)

    @property
    def children(self) -> tuple[()]:
        return ()


@frozen(eq=False, repr=False, getstate_setstate=False, weakref_slot=False)
class Branch(_Node):
    """A node that asks. It also has the figures that it would have as a `Leaf`."""

    split: Split
    children: tuple[Node, ...] = field(converter=as_tuple)
    fallback: Fallback
    value: Any
    weight: float
    impurity: float
    tally: Any
    risk: float = 0.0
    probabilities: tuple[float, ...] | None = None
    observations: float | None = Factory(attrgetter("weight"), takes_self=True)

    @property
    def route(self) -> Route:
        """Where rows go from here."""
        return Route.of(self.split, self.fallback)

    def __repr__(self) -> str:
        return (
            f"Branch({self.split!r}, <{len(self.children)} children>, "
            f"value={self.value!r}, weight={self.weight!r})"
        )


Node: TypeAlias = Leaf | Branch


def preorder(root: Node) -> Iterator[Node]:
    """Every node, each before its children. A node's id is its position in this order."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack += node.children[::-1]


def _flat(root: Any) -> Iterator[tuple[Any, ...]]:
    for node in preorder(root):
        if isinstance(node, Branch):
            yield len(node.children), node.split, node.fallback, *node.figures
        else:
            yield 0, *node.figures


@collector_idle()
def _rebuilt(rows: Iterable[tuple[Any, ...]]) -> Node:
    built: list[Node] = []
    for children, *row in reversed(tuple(rows)):
        if children:
            built[-children:] = [Branch(row[0], built[: -children - 1 : -1], *row[1:])]
        else:
            built.append(Leaf(*row))
    return built[0]


def flattened(root: Node, names: tuple[Name, ...]) -> FlatTree:
    """The nodes from a root down, as arrays. `names` are the features."""
    nodes, missing, unseen = [root], [0.0], [0.0]
    for node in nodes:  # a queue: each node's children join its end
        if isinstance(node, Branch):
            nodes += node.children
            missing += node.fallback.missing or [0.0] * len(node.children)
            unseen += node.fallback.unseen or [0.0] * len(node.children)
    values, weights, impurities, tallies, risks, shares, observations = zip(
        *[node.figures for node in nodes], strict=True
    )
    fallbacks = [getattr(node, "fallback", None) for node in nodes]
    unset = [np.nan] * len(next(filter(None, shares), ()))
    return FlatTree(
        names=names,
        children=np.array([len(node.children) for node in nodes], np.int64),
        splits=FlatSplits.of([getattr(node, "split", None) for node in nodes], names),
        missing=np.array(missing, float),
        unseen=np.array(unseen, float),
        learned=np.array([bool(each and each.learned) for each in fallbacks]),
        surrogates=objects((each and each.surrogates) or None for each in fallbacks),
        values=stacked(values),
        weights=np.array(weights, float),
        impurities=np.array(impurities, float),
        tallies=stacked(tallies),
        risks=np.array(risks, float),
        probabilities=np.array([each or unset for each in shares], float) if unset else None,
        observations=np.array(observations, float),
    )


def built(flat: FlatTree) -> Node:
    """The root of a flat tree's frozen nodes."""
    shares = [None] * len(flat) if flat.probabilities is None else unstacked(flat.probabilities)
    figures = zip(
        unstacked(flat.values),
        flat.weights.tolist(),
        flat.impurities.tolist(),
        unstacked(flat.tallies),
        flat.risks.tolist(),
        [each if each and each[0] == each[0] else None for each in shares],
        [each if each == each else None for each in flat.observations.tolist()],
        strict=True,
    )
    nodes: list[Any] = list(figures)
    bounds, missing, unseen = flat.bounds.tolist(), flat.missing.tolist(), flat.unseen.tolist()
    for at in reversed(range(len(nodes))):
        if (split := flat.splits.split(at, flat.names)) is None:
            nodes[at] = Leaf(*nodes[at])
            continue
        below = slice(bounds[at], bounds[at + 1])
        ways = (tuple(each[below]) if any(each[below]) else None for each in (missing, unseen))
        fallback = Fallback(*ways, flat.surrogates[at] or (), flat.learned.item(at))  # type: ignore
        nodes[at] = Branch(split, nodes[below], fallback, *nodes[at])
    root: Node = nodes[0]
    return root


@frozen(eq=False, repr=False, match_args=False, getstate_setstate=False)
class Tree:
    """A root, and what is needed to read its input and its answers. It holds data only.

    `classes` is empty unless the tree classifies. `costs[true][predicted]`, if set, picks the
    label of a row that is shared out among several leaves.
    """

    _root: Node | FlatTree
    layout: Layout
    classes: tuple[Any, ...] = field(default=(), converter=as_tuple)
    costs: tuple[tuple[float, ...], ...] | None = None
    __match_args__ = ("root", "layout", "classes", "costs")

    @cached_property
    def root(self) -> Node:
        """The top node."""
        return built(self._root) if isinstance(self._root, FlatTree) else self._root

    @cached_property
    def flat(self) -> FlatTree:
        """The same tree as arrays."""
        given = self._root
        return given if isinstance(given, FlatTree) else flattened(given, self.features)

    @property
    def is_flat(self) -> bool:
        """Whether it was made from arrays."""
        return isinstance(self._root, FlatTree)

    def _key(self) -> tuple[Any, ...]:
        return self.layout, typed(self.classes), self.costs, self.root

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Tree) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    @property
    def features(self) -> tuple[Name, ...]:
        """The names of the columns that the tree was free to test."""
        return tuple(self.layout.by_name)

    @cached_property
    def _derived(self) -> dict[Any, Any]:
        return {}

    def derived(self, function: Callable[[Tree], T]) -> T:
        """`function(self)`, computed once: the flat arrays that prediction runs on, say."""
        if function not in self._derived:
            with collector_idle():
                self._derived[function] = function(self)
        result: T = self._derived[function]
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self.root, self.layout, self.classes, self.costs)

    def __repr__(self) -> str:
        return f"Tree({self.root!r}, features={self.features!r}, classes={self.classes!r})"

    def __str__(self) -> str:
        from treelib_fp.tree.text import shortened

        return shortened(self)

    def _repr_html_(self) -> str:
        from treelib_fp.export.html import to_html

        return to_html(self)
