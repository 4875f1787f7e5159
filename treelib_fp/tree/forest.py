"""A forest: trees whose answers are averaged."""

from collections.abc import Iterable
from typing import Any

from attrs import field, frozen

from treelib_fp.errors import brief
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.nodes import Remembering, Tree
from treelib_fp.tree.values import Name, typed


def _packed(trees: Iterable[Tree]) -> tuple[Tree, ...]:
    return tuple(tree.packed() if isinstance(tree, Tree) else tree for tree in trees)


def _unpacked(trees: tuple[Tree, ...]) -> tuple[Tree, ...]:
    return tuple(tree.unpacked() for tree in trees)


def _check_trees(forest: object, option: object, trees: tuple[Any, ...]) -> None:
    if not trees:
        raise ValueError("a forest needs at least one tree")
    for number, tree in enumerate(trees):
        if not isinstance(tree, Tree):
            raise TypeError(f"a forest is made of trees, got {brief(tree)}")
        for name in "layout", "classes", "costs":
            own, first = getattr(tree, name), getattr(trees[0], name)
            if own is not first and (own != first or typed(own) != typed(first)):
                raise ValueError(
                    f"the trees of a forest must share their {name}, and tree {number} differs "
                    "from tree 0. Grow them on one table, with weights that pick each tree's rows"
                )


@frozen(repr=False, getstate_setstate=False)
class Forest(Remembering):
    """Trees that share one layout, classes and costs. It holds data only.

    `out_of_bag` has the scores of `evaluate` on the training rows, each predicted by the trees that
    did not see it. It is `None` if there were no such rows, and takes no part in equality.
    With `exact_ties` and no costs, classes tie only if their probabilities are equal to the last
    bit, as in scikit-learn.
    """

    trees: tuple[Tree, ...] = field(converter=_packed, validator=_check_trees, eq=_unpacked)
    out_of_bag: Any = field(default=None, eq=False)
    exact_ties: bool = False

    @property
    def layout(self) -> Layout:
        """How to read its input."""
        return self.trees[0].layout

    @property
    def features(self) -> tuple[Name, ...]:
        """The names of the columns that its trees were free to test."""
        return self.trees[0].features

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels in the order of its probabilities, or none if it predicts numbers."""
        return self.trees[0].classes

    @property
    def costs(self) -> tuple[tuple[float, ...], ...] | None:
        """`costs[true][predicted]`, which picks a label from the averaged probabilities."""
        return self.trees[0].costs

    def __reduce__(self) -> tuple[Any, ...]:
        return Forest, (self.trees, self.out_of_bag, self.exact_ties)

    def __repr__(self) -> str:
        return (
            f"Forest(<{len(self.trees)} trees>, features={self.features!r}, "
            f"classes={self.classes!r})"
        )

    def __str__(self) -> str:
        count, nodes = len(self.trees), sum(len(tree.unpacked().flat) for tree in self.trees)
        size = f"A forest of {count:,} tree{'s' * (count > 1)}, {nodes:,} nodes in all"
        return size if self.out_of_bag is None else f"{size}. Out of bag:\n{self.out_of_bag}"
