"""Pruning by a user's test."""

from collections.abc import Callable
from typing import TypeAlias

from attrs import evolve, field, frozen

from treelib_fp.errors import name_of
from treelib_fp.options import function_of
from treelib_fp.protocols.parts import checked
from treelib_fp.pruning.training import Training
from treelib_fp.tree.folds import fold, with_children
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree

Test: TypeAlias = Callable[[Branch], object]


@frozen(repr=False)
class cut_where:
    """Make a leaf of every branch that passes a test. It sees children that are pruned already.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> tl.depth(tl.prune(tree, cut_where(lambda branch: branch.weight < 10)))
    1
    """

    test: Test = field(validator=function_of("branch"))

    def __call__(self, tree: Tree, training: Training | None = None) -> Tree:
        def on_branch(branch: Branch, children: tuple[Node, ...]) -> Node:
            branch = with_children(branch, children)
            cut = checked("test", self.test, self._holds, branch)
            return Leaf(*branch.figures) if cut else branch

        return evolve(tree, root=fold(tree, lambda leaf: leaf, on_branch))

    def _holds(self, branch: Branch) -> bool:
        if isinstance(said := self.test(branch), Leaf | Branch):
            raise TypeError("a test says True or False, and a pruner takes (tree, training)")
        return bool(said)

    def __repr__(self) -> str:
        return f"cut_where({name_of(self.test)})"
