"""Running pruners: one, several in turn, or a test of a branch that stands for one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse
from typing import TypeAlias, cast

from attrs import evolve, field, frozen

from treelib_fp.errors import name_of
from treelib_fp.options import function_of, takes
from treelib_fp.protocols.config import Pruner
from treelib_fp.protocols.parts import checked, declared
from treelib_fp.pruning.training import Training, one_tree, tree_from
from treelib_fp.table.table import Rows
from treelib_fp.tree.folds import fold, with_children
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree

BranchTest: TypeAlias = Callable[[Branch], object]


@frozen(repr=False)
class cut_where:
    """Make a leaf of every branch that passes a test. It sees children that are pruned already.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> tl.depth(tl.prune(tree, cut_where(lambda branch: branch.weight < 10)))
    1
    """

    test: BranchTest = field(validator=function_of("branch"))

    def __call__(self, tree: Tree, training: Training | None = None) -> Tree:
        def on_branch(branch: Branch, children: tuple[Node, ...]) -> Node:
            branch = with_children(branch, children)
            cut = checked("test", self.test, self._holds, branch)
            return Leaf(*branch.figures) if cut else branch

        return evolve(tree, root=fold(one_tree(tree), lambda leaf: leaf, on_branch))

    def _holds(self, branch: Branch) -> bool:
        if isinstance(said := self.test(branch), Leaf | Branch):
            raise TypeError("a test says True or False, and a pruner takes (tree, training)")
        return bool(said)

    def __repr__(self) -> str:
        return f"cut_where({name_of(self.test)})"


def as_pruner(pruner: Pruner | BranchTest) -> Pruner:
    """A pruner as it is, and a test of a branch as the pruner that cuts where it holds."""
    if takes(pruner, 2):
        return cast(Pruner, pruner)
    if takes(pruner, 1):
        return cut_where(cast(BranchTest, pruner))
    advice = f". Call it: {name_of(pruner)}()" if isinstance(pruner, type) else ""
    raise TypeError(
        "a pruner is a function of a tree and its training, such as cost_complexity(), or a test "
        f"of a branch; got {name_of(pruner)}{advice}"
    )


def steps_of(*pruners: Pruner | None) -> Iterator[Pruner]:
    """The pruners that there are, with each chain among them replaced by its steps."""
    for pruner in pruners:
        if pruner is not None:
            yield from pruner.steps if isinstance(pruner, in_turn) else [pruner]


def phases(pruner: Pruner | None) -> tuple["in_turn", "in_turn"]:
    """A pruner as two chains: the steps that shape a tree, and those that then set its answers."""
    steps = tuple(steps_of(pruner))
    return in_turn(*filterfalse(_runs_last, steps)), in_turn(*filter(_runs_last, steps))


def fitted_to(training: Training, parts: Sequence[Rows]) -> list[Tree]:
    """For each part of the site's rows, the tree that the last pruner would get from those."""
    site, earlier = training.site, tuple(steps_of(training.config.prune))[:-1]
    scale = site.whole and site.whole / site.rows.weight
    sites = [site._replace(rows=rows, whole=scale and scale * rows.weight) for rows in parts]
    return training.changed(prune=in_turn(steps=earlier) if earlier else None).fits(sites)


def _runs_last(step: Pruner) -> bool:
    return bool(declared(step, "runs_last"))


@frozen(init=False, repr=False)
class in_turn:
    """Prune with each of these, one after the other.

    A step that only changes the nodes' answers sets `runs_last = True`, as `shrink` does. It waits
    for the others, so that none of them can undo it.

    >>> import treelib_fp as tl
    >>> in_turn(tl.cost_complexity(cp=0.1), in_turn(tl.cost_complexity(cp=0.2))).steps
    (cost_complexity(cp=0.1, loss=None), cost_complexity(cp=0.2, loss=None))
    """

    steps: tuple[Pruner, ...]

    def __init__(self, *pruners: Pruner | BranchTest, steps: tuple[Pruner, ...] = ()) -> None:
        """`steps` is how `attrs.evolve` passes pruners that were checked before."""
        given = steps_of(*map(as_pruner, pruners), *steps)
        object.__setattr__(self, "steps", tuple(sorted(given, key=_runs_last)))

    def __call__(self, tree: Tree, training: Training) -> Tree:
        """Each step's `training.config.prune` is the chain up to that step."""
        for count, step in enumerate(self.steps, 1):
            so_far = self if count == len(self.steps) else in_turn(steps=self.steps[:count])
            tree = tree_from("pruner", step, tree, training.changed(prune=so_far))
        return tree

    def futile_risk(self, root_risk: float) -> float:
        """That of the first step, the only one that sees the tree as it was grown."""
        futile = declared(self.steps[0], "futile_risk") if self.steps else None
        return float(futile(root_risk) or 0) if futile else 0.0

    def below(self, tree: Tree, node: Node) -> "in_turn":
        """The chain for a subtree that is grown on its own."""
        hooks = ((step, declared(step, "below")) for step in self.steps)
        return in_turn(*(below(tree, node) if below else step for step, below in hooks))

    def __repr__(self) -> str:
        return f"in_turn({', '.join(map(name_of, self.steps))})"
