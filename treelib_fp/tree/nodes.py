"""Leaf, Branch and Tree. Nothing here recurses, so depth is no limit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from itertools import accumulate, compress, pairwise, repeat, starmap
from math import isclose
from numbers import Real
from operator import add, attrgetter
from typing import Any, Self, TypeAlias, TypeVar

from attrs import Factory, evolve, field, frozen

from treelib_fp.tree.flat import FlatTree, NodeColumns
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.packing import Packed
from treelib_fp.tree.route import Route
from treelib_fp.tree.splits import Fallback, Split
from treelib_fp.tree.stacks import fill
from treelib_fp.tree.values import Moments, Name, Tally, as_tally, as_tuple, typed

T = TypeVar("T")

_FIGURES = "value", "weight", "impurity", "tally", "risk", "probabilities", "observations"


class _Node:
    """What leaves and branches share."""

    __slots__ = _FIGURES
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
        total = reduce(add, self.tally)  # in the order and with the rounding of an array's
        return tuple(weight / total for weight in self.tally)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Node):
            return NotImplemented
        if self is other or self.weight != other.weight:
            return self is other
        ours, theirs = columns_of(self), columns_of(other)
        return ours[:-1] == theirs[:-1] and typed(ours.values) == typed(theirs.values)

    def __hash__(self) -> int:
        nodes = breadth_first(self)
        return hash(tuple([(len(node.children), node.weight) for node in nodes]))

    def __reduce__(self) -> tuple[Any, ...]:
        return assembled, (columns_of(self),)

    def __deepcopy__(self, memo: object) -> _Node:
        return self


def _usual_risk(node: _Node) -> float:
    tally, weight = node.tally, node.weight
    if not isinstance(weight, Real) or not isinstance(node.impurity, Real):
        return 0.0  # the tree's check names the fault
    if isinstance(tally, Tally) and len(tally) > 1 and isclose(sum(tally), weight):
        return float(sum(tally) - max(tally))
    targets = tally if type(tally) is tuple else (tally,)
    if targets and all(isinstance(each, Moments) for each in targets):
        return float(sum(each.weight * each.variance for each in targets))
    return float(weight * node.impurity)


@frozen(eq=False, getstate_setstate=False, weakref_slot=False)
class Leaf(_Node):
    """A node without children, whose `value` is the prediction for the rows that reach it.

    `tally` sums up its training rows: class weights in the order of `Tree.classes`, `Moments`,
    or a statistic's own. `risk` is their total loss under `value`: unless given, the weight outside
    the largest class, or the sum of squares, or else weight times impurity. `probabilities` is set
    only where the node's class probabilities are not the tally's shares; read them from `shares`.
    `observations` counts the rows behind the weight, or is `None` if the weights left that open.
    """

    value: Any
    weight: float
    impurity: float
    tally: Any = field(converter=as_tally)
    risk: float = Factory(_usual_risk, takes_self=True)
    probabilities: tuple[float, ...] | None = None
    observations: float | None = Factory(attrgetter("weight"), takes_self=True)

    @property
    def children(self) -> tuple[()]:
        return ()


@frozen(eq=False, repr=False, getstate_setstate=False, weakref_slot=False)
class Branch(_Node):
    """A node that sends rows to its children by a split. It also has the figures of a `Leaf`.

    `p_value` is that of the test which chose its feature, if one did, adjusted for the others. It
    changes no answer, and takes no part in equality.
    """

    split: Split
    children: tuple[Node, ...] = field(converter=as_tuple)
    fallback: Fallback
    value: Any
    weight: float
    impurity: float
    tally: Any = field(converter=as_tally)
    risk: float = Factory(_usual_risk, takes_self=True)
    probabilities: tuple[float, ...] | None = None
    observations: float | None = Factory(attrgetter("weight"), takes_self=True)
    p_value: float | None = None

    @property
    def route(self) -> Route:
        """Where rows go from here."""
        return Route.of(self.split, self.fallback)

    def __repr__(self) -> str:
        return (
            f"Branch({self.split!r}, <{len(self.children)} children>, "
            f"value={self.value!r}, weight={self.weight!r})"
        )

    def __str__(self) -> str:
        from treelib_fp.tree.text import shortened

        return shortened(self)


Node: TypeAlias = Leaf | Branch
"""Any node of a tree."""


def preorder(root: Node) -> Iterator[Node]:
    """Every node, each before its children. A node's id is its position in this order."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack += node.children[::-1]


def breadth_first(root: Any) -> list[Any]:
    """Every node, level by level. A node's id in a `FlatTree` is its position in this order."""
    nodes = [root]
    for node in nodes:  # a queue: each node's children join its end
        if isinstance(node, Branch):
            nodes += node.children
    return nodes


def columns_of(root: _Node) -> NodeColumns:
    """The fields of the nodes from a root down."""
    nodes = breadth_first(root)
    columns = (
        tuple([len(node.children) for node in nodes]),
        tuple([node.split if isinstance(node, Branch) else None for node in nodes]),
        tuple([node.fallback if isinstance(node, Branch) else None for node in nodes]),
        *[tuple(map(attrgetter(name), nodes)) for name in _FIGURES],
        tuple([node.p_value if isinstance(node, Branch) else None for node in nodes]),
    )
    return NodeColumns._make(columns)


def assembled(columns: NodeColumns) -> Node:
    """The inverse of `columns_of`: the root of the nodes that have these fields."""
    counts, splits, fallbacks, *figures, p_values = columns
    kinds: list[Any] = [Branch if count else Leaf for count in counts]
    nodes = tuple(map(object.__new__, kinds))
    families = starmap(slice, pairwise(accumulate(filter(None, counts), initial=1)))
    fill(
        tuple(compress(nodes, counts)),
        Branch,
        split=compress(splits, counts),
        children=map(nodes.__getitem__, families),
        fallback=compress(fallbacks, counts),
        p_value=compress(p_values or repeat(None), counts),
    )
    fill(nodes, _Node, **dict(zip(_FIGURES, figures, strict=True)))
    root: Node = nodes[0]
    return root


@frozen(eq=False, repr=False, getstate_setstate=False)
class Remembering:
    """A value that keeps what has been worked out from it."""

    @cached_property
    def _derived(self) -> dict[Any, Any]:
        return {}

    def derived(self, function: Callable[[Self], T]) -> T:
        """`function(self)`, computed once: the flat arrays that prediction runs on, say."""
        if function not in self._derived:
            self._derived[function] = function(self)
        result: T = self._derived[function]
        return result


@frozen(eq=False, repr=False, match_args=False, getstate_setstate=False)
class Tree(Remembering):
    """A root, and what is needed to read its input and its answers. It holds data only.

    `classes` is empty unless the tree classifies. `costs[true][predicted]`, if set, picks the
    label of a row that is shared out among several leaves. `class_factors` has what training
    multiplied the weights of each class's rows by, if anything. It changes no answer, and takes
    no part in equality.
    """

    _root: Node | FlatTree | Packed
    layout: Layout
    classes: tuple[Any, ...] = field(default=(), converter=as_tuple)
    costs: tuple[tuple[float, ...], ...] | None = None
    class_factors: tuple[float, ...] = field(default=(), converter=as_tuple)
    __match_args__ = ("root", "layout", "classes", "costs")

    @cached_property
    def root(self) -> Node:
        """The top node."""
        given = self._opened()
        return assembled(given.columns()) if isinstance(given, FlatTree) else given

    @cached_property
    def flat(self) -> FlatTree:
        """The same tree as arrays."""
        given = self._opened()
        if isinstance(given, FlatTree) and given.features == self.layout.features:
            return given
        return FlatTree.of(columns_of(self.root), self.layout)

    @property
    def is_flat(self) -> bool:
        """Whether it was made from arrays, so that `flat` costs nothing."""
        given = self._root
        return isinstance(given, FlatTree | Packed) and given.features == self.layout.features

    def packed(self) -> Tree:
        """The same tree in less memory, until its nodes or arrays are asked for."""
        given = self._root
        return evolve(self, root=Packed.of(given)) if isinstance(given, FlatTree) else self

    def unpacked(self) -> Tree:
        """The same tree for passing use: what is made of a packed one is not kept with it."""
        return evolve(self, root=self._opened()) if isinstance(self._root, Packed) else self

    def _opened(self) -> Node | FlatTree:
        return self._root.flat() if isinstance(self._root, Packed) else self._root

    def _heading(self) -> tuple[Any, ...]:
        return self.layout, typed(self.classes), self.costs

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tree):
            return NotImplemented
        if self._heading() != other._heading():
            return False
        if self._root is other._root:
            return True
        ours, theirs = self.unpacked(), other.unpacked()
        both_flat = ours.is_flat and theirs.is_flat
        return (both_flat and ours.flat.is_copy_of(theirs.flat)) or ours.root == theirs.root

    def __hash__(self) -> int:
        if isinstance(given := self._opened(), FlatTree):
            shape = zip(given.children.tolist(), given.weights.tolist(), strict=True)
            return hash((self._heading(), hash(tuple(shape))))
        return hash((self._heading(), hash(given)))

    @property
    def features(self) -> tuple[Name, ...]:
        """The names of the columns that the tree was free to test."""
        return tuple(self.layout.by_name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self._root, self.layout, self.classes, self.costs, self.class_factors)

    def __repr__(self) -> str:
        top = self._opened()
        if isinstance(top, FlatTree):  # spared the making of every node
            top = assembled(top.pruned(top.parents < 0).columns())
        return f"Tree({top!r}, features={self.features!r}, classes={self.classes!r})"

    def __str__(self) -> str:
        from treelib_fp.tree.text import shortened

        return shortened(self)

    def _repr_html_(self) -> str:
        from treelib_fp.export.html import to_html

        return to_html(self)
