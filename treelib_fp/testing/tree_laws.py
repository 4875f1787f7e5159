"""Laws about the trees that a configuration grows."""

from treelib_fp import spec
from treelib_fp.api.growing import table_for
from treelib_fp.engine.fit import Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.testing.comparing import assert_same_tree, close
from treelib_fp.testing.judging import Trial, greedy
from treelib_fp.tree.folds import depth, leaves, walk
from treelib_fp.tree.nodes import Tree
from treelib_fp.vectorize import Disagreement

ROUNDING = 1e-7
"""Relative, and this wide because a square root magnifies rounding near zero."""


def same_tree(first: Tree, second: Tree) -> None:
    """Generated values are near 1, so what is left of a zero has a known size."""
    assert_same_tree(first, second, tolerance=ROUNDING, scale=1e-5)


def grows(trial: Trial) -> object:
    return trial.tree


def grows_alike_twice(trial: Trial) -> None:
    assert_same_tree(trial.tree, trial.sample.grow(trial.config), tolerance=0)


def ignores_row_order(trial: Trial) -> None:
    rows = range(len(trial.sample))
    same_tree(trial.tree, trial.sample.take([*rows[::-2], *rows[-2::-2]]).grow(trial.config))


def weights_equal_copies(trial: Trial) -> None:
    """The first of each three rows counts twice, by its weight or by a copy."""
    sample, rows = trial.sample, range(len(trial.sample))
    heavier = sample.weighted(each * (1 if i % 3 else 2) for i, each in enumerate(sample.weights))
    same_tree(heavier.grow(trial.config), sample.take([*rows, *rows[::3]]).grow(trial.config))


def children_add_up(trial: Trial) -> None:
    for path, node in walk(trial.tree):
        own, *below = (
            (each.weight, *(each.tally if trial.tree.classes else ()))
            for each in (node, *node.children)
        )
        total = tuple(map(sum, zip(*below, strict=True))) or own
        if not close(own, total):
            raise AssertionError(f"at path {path}, the weights {own} have become {total}")


def limits_hold(trial: Trial) -> None:
    reached = {"max_depth": depth(trial.tree), "max_leaves": len(leaves(trial.tree))}
    for name, amount in reached.items():
        if (limit := getattr(trial.config, name)) is not None and amount > limit:
            raise AssertionError(f"{name} is {limit}, and the tree has {amount}")


def batch_equals_plain(trial: Trial) -> None:
    """The tree, and the best score of each feature at its root."""
    sample, config = trial.sample, trial.config
    table = table_for(sample.data, sample.target, config, sample.reading)
    both = [TableTraining.of(table, config, Running(batched=each)) for each in (True, False)]
    try:
        ours, theirs = (
            {winner.feature: winner.score for winner in each.winners([each.site])[0]}
            for each in both
        )
        trees = [each.fit() for each in both]
    except Disagreement as disagreement:
        raise AssertionError(str(disagreement)) from None
    scale = max(abs(trees[0].root.impurity), ROUNDING)
    if not all(close(ours.get(name), theirs.get(name), scale, ROUNDING) for name in ours | theirs):
        raise AssertionError(f"the best scores are {ours} in a batch, and {theirs} one at a time")
    same_tree(*trees)


def equals_specification(trial: Trial) -> None:
    sample, config = trial.sample, greedy(trial.config)
    grown = trial.tree if config == trial.config else sample.grow(config)
    same_tree(grown, spec.grow(sample.data, sample.target, config, **sample.reading))
