"""Pruning a finished tree, and the table that cross-validation chooses from."""

from typing import Any, Self, Unpack, cast

from attrs import evolve, frozen

from treelib_fp.api.growing import table_for, trained
from treelib_fp.api.reopening import config_of, reopened, require_same_measures
from treelib_fp.engine.fit import Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import DataError, name_of
from treelib_fp.kernels import thread_count
from treelib_fp.protocols.config import Config, Pruner
from treelib_fp.protocols.parts import parts_of
from treelib_fp.pruning.chains import as_pruner, in_turn, pruned_by, steps_of
from treelib_fp.pruning.predicates import Test
from treelib_fp.pruning.training import Training
from treelib_fp.pruning.validation import LossTable, cross_validated
from treelib_fp.table.read import Reading
from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.text import require_tree

_PASS_DATA = ": call prune(tree, pruner, data, target)"
_PASS_CONFIG = (
    ", and this tree was grown with an impurity, statistic, costs, shrinkage or constraints that "
    "it does not remember: call prune(tree, pruner, data, target, config)"
)


def prune(
    tree: Tree,
    pruner: Pruner | Test,
    data: Any = None,
    target: Any = None,
    config: Config | None = None,
    *,
    weights: Any = None,
    threads: int | None = None,
) -> Tree:
    """Prune a grown tree, by a pruner or by a test that says which branches to cut.

    A pruner that reads rows needs `data` and `target` too. `config` is the one that grew the tree.
    Without it, the tree's own traces stand in.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.penguins(), "species", tl.cart())
    >>> len(tl.leaves(prune(tree, tl.cost_complexity(cp=0.05))))
    3
    >>> len(tl.leaves(prune(tree, lambda branch: branch.weight < 100)))
    6
    """
    require_tree(tree)
    pruner = as_pruner(pruner)
    if data is None:
        if any(each is not None for each in (target, config, weights)):
            raise TypeError("target, config and weights are used only together with data")
        return _NoRows(tree, pruner, _PASS_DATA).pruned()
    if target is None:
        raise TypeError("data needs its target: prune(tree, pruner, data, target)")
    if config is None and (config := config_of(tree)) is None:
        return _NoRows(tree, pruner, _PASS_CONFIG).pruned()

    def job(training: TableTraining) -> Tree:
        require_same_measures(tree, training.config)
        return training.changed(prune=pruner).finished(training.tree(tree.root))

    return reopened(job, tree, data, target, config, weights, threads)


@frozen
class _NoRows:
    """The training of a tree whose rows are not at hand. It can only make a tree of a root."""

    whole: Tree
    pruner: Pruner
    advice: str

    def pruned(self) -> Tree:
        for part in parts_of(self.pruner):
            if getattr(part, "needs_rows", False):
                raise self._refusal(part)
        return pruned_by(self.pruner, self.whole, cast(Training, self))

    def tree(self, root: Node) -> Tree:
        return evolve(self.whole, root=root)

    def changed(self, **changes: Any) -> Self:
        return self

    def _refusal(self, pruner: object) -> DataError:
        return DataError(f"{name_of(pruner)} reads the training rows{self.advice}")

    def __getattr__(self, name: str) -> Any:
        if hasattr(Training, name):
            raise self._refusal(self.pruner)
        raise AttributeError(name)

    def __repr__(self) -> str:
        return "<no rows>"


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
