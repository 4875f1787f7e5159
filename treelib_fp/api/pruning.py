"""Pruning a finished tree, and the table that cross-validation chooses from."""

from math import isclose
from typing import Any, Unpack

from attrs import evolve

from treelib_fp.api.editing import reopened, require_same_measures
from treelib_fp.api.growing import preset_for, table_for, trained
from treelib_fp.engine.fit import Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.errors import DataError
from treelib_fp.inference.curves import root_curve
from treelib_fp.parts.costs import with_costs
from treelib_fp.parts.statistics import class_counts
from treelib_fp.presets import cart, cart_regression, cart_survival
from treelib_fp.protocols.config import Config, Pruner
from treelib_fp.protocols.parts import declared, parts_of
from treelib_fp.protocols.views import Schema
from treelib_fp.pruning.chains import BranchTest, as_pruner, in_turn, steps_of
from treelib_fp.pruning.checks import counted
from treelib_fp.pruning.honesty import choosing, pruned, pruned_without_rows
from treelib_fp.pruning.training import Training
from treelib_fp.pruning.validation import LossTable, cross_validated
from treelib_fp.table.read import Reading, read_labelled
from treelib_fp.table.table import Rows
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.wording import is_weighted


def prune(
    tree: Tree,
    pruner: Pruner | BranchTest,
    data: Any = None,
    target: Any = None,
    config: Config | None = None,
    *,
    weights: Any = None,
    counts: bool | None = None,
    groups: Any = None,
    threads: int | None = None,
) -> Tree:
    """Prune a grown tree, by a pruner or by a test that says which branches to cut.

    A pruner that reads rows needs `data` and `target` too: held-out rows for `reduced_error`, and
    for the others the rows that grew the tree. Those need the `config` that grew it as well, unless
    that is plain `cart()`, `cart_regression()` or `cart_survival()`.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.penguins(), "species", tl.cart())
    >>> len(tl.leaves(prune(tree, tl.cost_complexity(cp=0.05))))
    3
    >>> len(tl.leaves(prune(tree, lambda branch: branch.weight < 100)))
    6
    """
    require_tree(tree)
    pruner = as_pruner(pruner)
    weighing = {"weights": weights, "counts": counts, "groups": groups}
    if data is None:
        if any(each is not None for each in (target, config, *weighing.values())):
            raise TypeError(
                "target, config, weights, counts and groups are used only together with data"
            )
        for part in _readers(pruner):
            _without_rows(tree, part).refuse()
        return pruned_without_rows(tree, _without_rows(tree, pruner))
    if target is None:
        raise TypeError("data needs its target: prune(tree, pruner, data, target)")

    def job(training: TableTraining) -> Tree:
        rows = training.site.rows
        own = counted(tree, rows, counts is not None)
        if config is None and not _grows(training, own):
            return _without_config(own, pruner, rows)
        require_same_measures(own, training)
        return pruned(own, pruner, training)

    if config is not None:
        return reopened(job, tree, data, target, config, threads, weights, counts, groups)
    plain = _plain(tree)
    reading = {"declared": plain.statistic.columns, "new_classes": True, **weighing}
    table = read_labelled(data, target, tree.layout, tree.classes, **reading)
    if table.classes != tree.classes:  # a class that the tree lacks is an error in every subtree
        known = table.rows.take(table.rows.target < len(tree.classes))
        known = evolve(known, weights=plain.statistic.weigh(known))
        return _without_config(tree, pruner, known)
    return trained(job, table, plain, Running.of(threads))


def _plain(tree: Tree) -> Config:
    """The `cart` preset of a tree's kind, with its class weights or its event."""
    if (curve := root_curve(tree.flat)) is not None and tree.layout.auxiliary:
        return cart_survival(event=tree.layout.auxiliary[0], event_value=curve.event_value)
    if not tree.classes:
        return cart_regression()
    weights = tuple(zip(tree.classes, tree.class_factors, strict=False)) or None
    return cart(statistic=class_counts(weights=weights, class_factors=tree.class_factors))


def _grows(training: Training, tree: Tree) -> bool:
    """Whether a training grows this very tree. Rows of another weight need not be tried."""
    is_as_heavy = isclose(training.site.rows.weight, tree.flat.weights[0])
    return is_as_heavy and tree.costs is None and training.fit().root == tree.root


def _readers(pruner: Pruner) -> list[Any]:
    return [part for part in parts_of(pruner) if declared(part, "needs_rows")]


def _without_config(tree: Tree, pruner: Pruner, rows: Rows) -> Tree:
    """Prune with rows that can only be held out, unless it takes the config to weigh them."""
    if tree.classes and not tree.class_factors and is_weighted(tree) and _readers(pruner):
        raise DataError(  # a converted tree does not record its class weights
            "the tree was grown with weights, and if some were class weights, "
            "these rows need them too: call prune(tree, pruner, data, target, config) "
            "with the config that grew it"
        )
    return pruned_without_rows(tree, _without_rows(tree, pruner, rows))


def _without_rows(tree: Tree, pruner: Pruner, held_out: Rows | None = None) -> Training:
    """The training of a tree whose own rows are not at hand."""
    by_class = tree.flat.class_weights()[0].tolist() if tree.classes else ()
    weight = tree.flat.weights.item(0)
    schema = Schema(tree.layout, tree.classes, weight, (*by_class,), lambda name: training.refuse())
    config = _plain(tree) if tree.costs is None else with_costs(_plain(tree), tree.costs)
    training: Training = Training(config, schema, None, held_out=held_out).changed(prune=pruner)
    return training


def loss_table(
    data: Any,
    target: Any,
    config: Config | None = None,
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
    return trained(_loss_table, table, config or preset_for(table), Running.of(threads))


def _loss_table(whole: Training) -> LossTable:
    training = choosing(whole)
    steps = in_turn(*steps_of(training.config.prune), cross_validated()).steps
    at, validator = next((i, x) for i, x in enumerate(steps) if isinstance(x, cross_validated))
    tree = training.changed(prune=in_turn(*steps[:at])).fit()
    training = training.changed(prune=in_turn(*steps[: at + 1]))
    return validator.table(tree, training)
