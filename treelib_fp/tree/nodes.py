"""Leaf, Branch and Tree. Nothing here recurses, so depth is no limit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import zip_longest
from typing import Any, TypeAlias, TypeVar

from attrs import field, frozen

from treelib_fp.tree.building import collector_idle
from treelib_fp.tree.layout import Layout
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

    @property
    def figures(self) -> tuple[Any, ...]:
        """The fields that every node has, in order: `Leaf(*node.figures)` is it as a leaf."""
        return self.value, self.weight, self.impurity, self.tally, self.risk, self.probabilities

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
        return all(a == b and typed(a[-6]) == typed(b[-6]) for a, b in pairs)

    def __hash__(self) -> int:
        return hash(tuple((row[0], row[-5]) for row in _flat(self)))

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
    """

    value: Any
    weight: float
    impurity: float
    tally: Any
    risk: float = 0.0
    probabilities: tuple[float, ...] | None = None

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


@frozen(repr=False, getstate_setstate=False)
class Tree:
    """A root, and what is needed to read its input and its answers. It holds data only.

    `classes` is empty unless the tree classifies. `costs[true][predicted]`, if set, picks the
    label of a row that is shared out among several leaves.
    """

    root: Node
    layout: Layout
    classes: tuple[Any, ...] = field(default=(), converter=as_tuple, eq=typed)
    costs: tuple[tuple[float, ...], ...] | None = None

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
