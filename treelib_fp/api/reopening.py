"""From a finished tree and data back to a training."""

from collections.abc import Callable
from typing import Any, TypeVar

from treelib_fp.api.growing import trained
from treelib_fp.engine.fit import Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import name_of
from treelib_fp.kernels import thread_count
from treelib_fp.protocols.config import Config
from treelib_fp.pruning.checks import can_be_measured, impurity_of, measured_with
from treelib_fp.table.read import read_labelled
from treelib_fp.tree.nodes import Tree

T = TypeVar("T")


def require_same_measures(tree: Tree, config: Config) -> None:
    """Refuse a bound configuration whose nodes could not stand beside the tree's."""
    if can_be_measured(tree) and not measured_with(tree, config.impurity):
        known = impurity_of(tree) if tree.costs is None else None
        grown = "another impurity" if known is None else name_of(known)
        raise ValueError(
            f"the config measures nodes by {name_of(config.impurity)}, and the tree by {grown}. "
            "Pass the config that grew it, or first refit(tree, data, target, config)"
        )
    if config.statistic.costs != tree.costs:
        raise ValueError(
            f"the config has the costs {config.statistic.costs}, and the tree {tree.costs}. "
            "Pass the config that grew it, or first refit(tree, data, target, config)"
        )


def reopened(
    job: Callable[[TableTraining], T],
    tree: Tree,
    data: Any,
    target: Any,
    config: Config,
    threads: int | None,
    **weighing: Any,
) -> T:
    """Do a job on the training of some rows, which are read as the tree reads them."""
    if not isinstance(config, Config):
        raise TypeError(f"config must be a Config, such as cart() or id3(); got {config!r}")
    if config.statistic.classifies != bool(tree.classes):
        task = "classes" if tree.classes else "numbers"
        raise ValueError(f"the tree predicts {task}, and {config.statistic!r} does not")
    declared = config.statistic.columns
    table = read_labelled(data, target, tree.layout, tree.classes, declared=declared, **weighing)
    return trained(job, table, config, Running(thread_count(threads)))
