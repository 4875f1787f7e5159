"""From a finished tree and data back to a training."""

from collections.abc import Callable
from typing import Any, TypeVar

from attrs import evolve

from treelib_fp.api.growing import trained
from treelib_fp.engine.fit import Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import name_of
from treelib_fp.kernels import thread_count
from treelib_fp.parts import fractions, learned_side, multiway, own_branch, surrogates
from treelib_fp.presets import cart, cart_regression
from treelib_fp.protocols.choosing import Missing
from treelib_fp.protocols.config import Config
from treelib_fp.pruning.measures import (
    answers_by_tallies,
    can_be_measured,
    impurity_of,
    measured_with,
)
from treelib_fp.table.read import read_labelled
from treelib_fp.tree.folds import depth, leaves, walk
from treelib_fp.tree.nodes import Branch, Tree, preorder
from treelib_fp.tree.splits import Multiway

T = TypeVar("T")


def config_of(tree: Tree) -> Config | None:
    """CART with the parts and the size that a tree shows, or `None` if it shows any others."""
    if (impurity := impurity_of(tree)) is None or not answers_by_tallies(tree):
        return None
    branches = [node for node in preorder(tree.root) if isinstance(node, Branch)]
    config = (cart if tree.classes else cart_regression)(impurity=impurity, **_limits(tree))
    if any(isinstance(branch.split, Multiway) for branch in branches):
        config = evolve(config, split_categorical=multiway, missing=own_branch)
    return evolve(config, missing=next(filter(None, map(_policy, branches)), config.missing))


def _limits(tree: Tree) -> dict[str, int]:
    """The tree's size as limits, as far as that is needed to explain its impure leaves."""
    depths = {len(path) for path, node in walk(tree) if node.risk and not node.children}
    if not depths:
        return {}
    limits = {"max_depth": depth(tree)}
    return limits if depths == {depth(tree)} else limits | {"max_leaves": len(leaves(tree))}


def _policy(branch: Branch) -> Missing | None:
    """The policy for missing values that a branch gives away, if it does."""
    fallback = branch.fallback
    if fallback.surrogates:
        return surrogates()
    if fallback.missing and max(fallback.missing) < 1:
        return fractions
    if len(branch.children) > len(branch.split.conditions):
        return own_branch
    return learned_side if fallback.learned else None


def require_same_measures(tree: Tree, config: Config) -> None:
    """Refuse a bound configuration whose nodes could not stand beside the tree's."""
    if can_be_measured(tree) and not measured_with(tree, config.impurity):
        known = impurity_of(tree)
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
    weights: Any,
    threads: int | None,
) -> T:
    """Do a job on the training of some rows, which are read as the tree reads them."""
    if not isinstance(config, Config):
        raise TypeError(f"config must be a Config, such as cart() or id3(); got {config!r}")
    if config.statistic.classifies != bool(tree.classes):
        task = "classes" if tree.classes else "numbers"
        raise ValueError(f"the tree predicts {task}, and {config.statistic!r} does not")
    declared = config.statistic.columns
    table = read_labelled(
        data, target, tree.layout, tree.classes, declared=declared, weights=weights
    )
    return trained(job, table, config, Running(thread_count(threads)))
