"""The edits that read rows."""

from typing import Any

from treelib_fp.api.reopening import reopened, require_same_measures
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import DataError
from treelib_fp.protocols.config import Config
from treelib_fp.pruning.chains import phases
from treelib_fp.pruning.regrowing import forced
from treelib_fp.table.wording import some
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.conditions import NoneOf, OneOf, Range
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.splits import Split, features_of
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
    _require_split(require_tree(tree), split)

    def job(training: TableTraining) -> Tree:
        require_same_measures(tree, training.config)
        edited = training.tree(forced(tree, path, split, training).root)
        return training.changed(prune=None).finished(edited)

    return reopened(
        job, tree, data, target, config, threads, weights=weights, counts=counts, groups=groups
    )


def _require_split(tree: Tree, split: Split) -> None:
    if isinstance(split, type) or not hasattr(split, "conditions"):
        raise TypeError(f"split must be a split such as Threshold('age', 30), got {split!r}")
    for name in features_of(split):
        if name not in tree.features:
            raise DataError(f"{name!r} is not one of the tree's features, {tree.features!r}")
    for condition in split.conditions:
        if isinstance(condition, Range | OneOf | NoneOf):
            _require_suited(condition, tree.layout.by_name[condition.feature])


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
    costs, shrinkage or constraints.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> refit(tl.grow(days, "play", tl.id3()), days[:7], "play", tl.id3()).root.tally
    (3.0, 4.0)
    """

    def job(training: TableTraining) -> Tree:
        (root,) = training.refit([training.site], [tree.root])
        _, last = phases(training.config.prune)
        return training.changed(prune=last).finished(training.tree(root))

    return reopened(
        job,
        require_tree(tree),
        data,
        target,
        config,
        threads,
        weights=weights,
        counts=counts,
        groups=groups,
    )
