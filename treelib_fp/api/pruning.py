"""Pruning a finished tree, and the table that cross-validation chooses from."""

from typing import Any, Unpack, cast

from attrs import evolve, frozen

from treelib_fp.api.growing import table_for, trained
from treelib_fp.api.reopening import config_for, reopened, require_same_measures
from treelib_fp.engine.fit import Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import DataError, name_of
from treelib_fp.kernels import thread_count
from treelib_fp.protocols.config import Config, Pruner
from treelib_fp.protocols.parts import parts_of
from treelib_fp.protocols.training import Training
from treelib_fp.pruning.chains import in_turn, pruned_by, require_pruner, steps_of
from treelib_fp.pruning.validation import LossTable, cross_validated
from treelib_fp.table.read import Reading
from treelib_fp.tree.folds import depth, leaves
from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.text import require_tree


def prune(
    tree: Tree,
    pruner: Pruner,
    data: Any = None,
    target: Any = None,
    config: Config | None = None,
    *,
    weights: Any = None,
    threads: int | None = None,
) -> Tree:
    """Prune a grown tree. A pruner that reads rows needs `data` and `target` too.

    `config` is the one that grew the tree. Without it, the tree's own traces stand in.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.penguins(), "species", tl.cart())
    >>> len(tl.leaves(prune(tree, tl.cost_complexity(cp=0.05))))
    3
    """
    require_tree(tree)
    require_pruner(pruner)
    if data is None:
        if any(each is not None for each in (target, config, weights)):
            raise TypeError("target, config and weights are used only together with data")
        for part in parts_of(pruner):
            if getattr(part, "needs_rows", False):
                raise _needs_data(part)
        return pruned_by(pruner, tree, cast(Training, _NoData(tree, pruner)))
    if target is None:
        raise TypeError("data needs its target: prune(tree, pruner, data, target)")

    def job(training: TableTraining) -> Tree:
        require_same_measures(tree, training.config)
        return training.finished(training.tree(tree.root))

    config = evolve(config_for(tree, config), prune=pruner, **({} if config else _size_of(tree)))
    return reopened(job, tree, data, target, config, weights, threads)


def _size_of(tree: Tree) -> dict[str, Any]:
    """Limits that keep other trees to the size of one that stopped short of pure leaves."""
    found = leaves(tree)
    if not any(leaf.risk for leaf in found):
        return {}
    return {"max_depth": depth(tree), "max_leaves": len(found)}


def _needs_data(pruner: object) -> DataError:
    return DataError(
        f"{name_of(pruner)} reads the training rows: call prune(tree, pruner, data, target)"
    )


@frozen
class _NoData:
    """The training of a tree whose rows are gone. All that it can do is make a tree of a root."""

    whole: Tree
    pruner: Pruner

    def tree(self, root: Node) -> Tree:
        return evolve(self.whole, root=root)

    def __getattr__(self, name: str) -> Any:
        if hasattr(Training, name):
            raise _needs_data(self.pruner)
        raise AttributeError(name)

    def __repr__(self) -> str:
        return "<no data>"


def loss_table(
    data: Any,
    target: Any,
    config: Config,
    *,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> LossTable:
    """The held-out loss of each size of tree, as the configuration's `cross_validated` sees it.

    If the configuration has no such pruner, `cross_validated()` follows those that it has.

    >>> import treelib_fp as tl
    >>> table = loss_table(tl.datasets.penguins(), "species", tl.cart(max_depth=2))
    >>> [(row.leaves, round(row.loss, 1)) for row in table]
    [(1, 0.6), (2, 0.3), (3, 0.1), (4, 0.1)]
    """
    table = table_for(data, target, config, reading)
    return trained(_loss_table, table, config, Running(thread_count(threads)))


def _loss_table(training: TableTraining) -> LossTable:
    steps = in_turn(*steps_of(training.config.prune), cross_validated()).steps
    at, validator = next((i, x) for i, x in enumerate(steps) if isinstance(x, cross_validated))
    tree = training.changed(prune=in_turn(*steps[:at])).fit()
    training = training.changed(prune=in_turn(*steps[: at + 1]))
    return validator.table(tree, training)
