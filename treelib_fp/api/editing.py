"""The edits that read rows, and the way from a finished tree and data back to a training."""

from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import evolve

from treelib_fp.api.growing import trained
from treelib_fp.engine.fit import Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import DataError, brief, name_of
from treelib_fp.protocols.config import Config, require_config
from treelib_fp.pruning.checks import are_own, can_be_measured, counted, impurity_of, measured_with
from treelib_fp.pruning.edits import forced
from treelib_fp.pruning.honesty import edited, reestimated
from treelib_fp.pruning.training import Training
from treelib_fp.table.encode import reader_of
from treelib_fp.table.read import read_labelled
from treelib_fp.table.scalars import plain
from treelib_fp.table.wording import some
from treelib_fp.tree.checks import check_split, require_tree
from treelib_fp.tree.conditions import NoneOf, OneOf, Range
from treelib_fp.tree.layout import EPOCHS, Feature
from treelib_fp.tree.linear import require_separable
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.splits import Split, Threshold, features_of
from treelib_fp.tree.values import Path


def force_split(
    tree: Tree,
    path: Path,
    split: Split,
    data: Any,
    target: Any,
    config: Config,
    *,
    weights: Any = None,
    counts: bool | None = None,
    groups: Any = None,
    threads: int | None = None,
) -> Tree:
    """The tree with a split of your own at a path, and new subtrees that `config` grows below it.

    `data`, `target`, `weights`, `counts` and `groups` are those that the tree was grown on.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> tree = tl.grow(days, "play", tl.id3())
    >>> forced = force_split(tree, (), tl.Subset("humidity", ["high"]), days, "play", tl.id3())
    >>> [child.split.feature for child in forced.root.children]
    ['outlook', 'outlook']
    """
    split = _suited(require_tree(tree), split)

    def edit(tree: Tree, training: Training) -> Tree:
        require_same_measures(tree, training)
        own = counted(tree, training.site.rows, counts is not None)
        regrown = training.tree(forced(own, path, split, training).root)
        return training.changed(prune=None).finished(regrown)

    job = partial(edited, tree, edit)
    return reopened(job, tree, data, target, config, threads, weights, counts, groups)


def _suited(tree: Tree, split: Split) -> Split:
    """The split, with a threshold on a date or a time read as a cell of that column would be."""
    if isinstance(split, type) or not hasattr(split, "conditions"):
        raise TypeError(f"split must be a split such as Threshold('age', 30), got {brief(split)}")
    for name in features_of(split):
        if name not in tree.features:
            raise DataError(f"{name!r} is not one of the tree's features, {tree.features!r}")
    for condition in split.conditions:
        if isinstance(condition, Range | OneOf | NoneOf):
            _require_suited(condition, tree.layout.by_name[condition.feature])
    if type(split) is Threshold and (feature := tree.layout.by_name[split.feature]).kind in EPOCHS:
        split = evolve(split, value=reader_of(feature)(plain(split.value)))
    check_split(split, tree.layout)
    return split


def _require_suited(condition: Range | OneOf | NoneOf, feature: Feature) -> None:
    if not isinstance(condition, Range):
        values = condition.values
    elif feature.ordered:
        values = tuple(end for end in (condition.above, condition.up_to) if end is not None)
    else:
        raise DataError(f"{feature.name!r} is a category, so it has no threshold: use a Subset")
    if feature.levels and (unknown := [each for each in values if each not in feature.codes]):
        raise DataError(
            f"{feature.name!r} has no level {some(unknown)}, only {some(feature.levels)}"
        )


def refit(
    tree: Tree,
    data: Any,
    target: Any,
    config: Config,
    *,
    weights: Any = None,
    counts: bool | None = None,
    groups: Any = None,
    threads: int | None = None,
) -> Tree:
    """The same splits, with every node's figures estimated afresh from these rows.

    A node that gets no rows, or rows that give it no value, answers as its parent does. A multiway
    branch gains a leaf for each new level. `config` gives the impurity, and any class weights,
    costs, shrinkage or constraints. An honest tree needs new rows: of those that grew it, the half
    that chose its splits stays out.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> refit(tl.grow(days, "play", tl.id3()), days[:7], "play", tl.id3()).root.tally
    (3.0, 4.0)
    """
    job = partial(reestimated, require_tree(tree))
    return reopened(job, tree, data, target, config, threads, weights, counts, groups)


def require_same_measures(tree: Tree, training: Training) -> None:
    """Refuse a configuration whose nodes could not stand beside the tree's.

    An impurity may depend on the rows that it is bound to, so only the tree's own can tell.
    """
    config, rows = training.config, training.site.rows
    if can_be_measured(tree) and not measured_with(tree, config.impurity) and are_own(tree, rows):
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
    job: Callable[[TableTraining], Tree],
    tree: Tree,
    data: Any,
    target: Any,
    config: Config,
    threads: int | None,
    weights: Any,
    counts: bool | None,
    groups: Any,
) -> Tree:
    """Do a job on the training of some rows, which are read as the tree reads them."""
    require_separable(tree)
    require_config(config)
    if config.statistic.classifies != bool(tree.classes):
        task = "classes" if tree.classes else "numbers"
        raise ValueError(f"the tree predicts {task}, and {config.statistic!r} does not")
    weighing = {"weights": weights, "counts": counts, "groups": groups}
    declared = config.statistic.columns
    table = read_labelled(data, target, tree.layout, tree.classes, declared=declared, **weighing)
    # The new tree must name the columns that this statistic read, such as another event's.
    auxiliary = tuple(declared if set(declared) <= table.fields.keys() else tree.layout.auxiliary)
    columns = tuple(dict.fromkeys([*table.layout.columns, *auxiliary]))
    table = evolve(table, layout=evolve(table.layout, columns=columns, auxiliary=auxiliary))
    return trained(job, table, config, Running.of(threads))
