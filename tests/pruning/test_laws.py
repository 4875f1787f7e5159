"""What holds under every pruner."""

import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.pruning.cases import CONFIGS, noisy, splits
from treelib_fp.testing import assert_same_tree

PRUNERS = {
    "cross_validated": tl.cross_validated(folds=3),
    "one_standard_error": tl.cross_validated(folds=3, rule=tl.one_standard_error),
    "reduced_error": tl.reduced_error(),
    "nested": tl.in_turn(tl.reduced_error(), tl.cross_validated(folds=2)),
    "cost_complexity": tl.cost_complexity(0.02),
    "collapse": tl.collapse,
    "pessimistic": tl.pessimistic(),
    "shrink": tl.in_turn(tl.cost_complexity(0.02), tl.shrink(by_noise=True)),
}
CASES = [
    pytest.param(evolve(config, prune=pruner, max_depth=5), id=f"{name}-{how}")
    for name, config in CONFIGS.items()
    for how, pruner in PRUNERS.items()
    if config.statistic.classifies or how != "pessimistic"
]
RANDOM = np.random.default_rng(0)
COUNTS, IMPORTANCE, ORDER = RANDOM.choice([0, 1, 2, 7], 60), RANDOM.random(60), RANDOM.random(999)


@pytest.mark.parametrize("config", CASES)
def test_counts_equal_the_expanded_table_in_any_order(config):
    records = noisy(50, config)
    records += records[:10]
    expanded = np.repeat(records, COUNTS)[ORDER[: COUNTS.sum()].argsort()].tolist()
    counted = tl.grow(records, "y", config, weights=COUNTS, counts=True)
    assert_same_tree(counted, tl.grow(expanded, "y", config))


@pytest.mark.parametrize("config", [case for case in CASES if "pessimistic" not in case.id])
def test_scaling_the_target_or_importance_changes_no_split(config):
    records, config = noisy(60, config), evolve(config, min_leaf=0.02, choose=tl.best)
    expected = splits(tl.grow(records, "y", config, weights=IMPORTANCE))
    for scale in 1e-6, 3e5:
        target = 1 if config.statistic.classifies else scale
        scaled = [{**record, "y": record["y"] * target} for record in records]
        assert splits(tl.grow(scaled, "y", config, weights=IMPORTANCE / scale)) == expected


def assert_holds_its_rows(tree, records):
    """Each leaf's weight is what prediction sends to it, found by letting it alone answer 1."""
    leaves = iter(np.eye(len(tl.leaves(tree))).tolist())
    marked = tl.fold(
        tree,
        lambda leaf: tl.Leaf((*next(leaves), 0.0), 1.0, 0.0, ()),
        lambda branch, below: tl.Branch(branch.split, below, branch.fallback, *below[0].figures),
    )
    arrived = tl.predict(tl.Tree(marked, tree.layout), records).sum(axis=0)[:-1]
    assert [leaf.weight for leaf in tl.leaves(tree)] == pytest.approx(arrived)
    assert [leaf.observations for leaf in tl.leaves(tree)] == pytest.approx(arrived)


@pytest.mark.parametrize("config", CASES)
def test_stored_figures_are_those_of_the_rows_that_arrive(config):
    records = noisy(90, config)
    assert_holds_its_rows(tl.grow(records, "y", config), records)


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_so_they_are_after_an_edit(config):
    records, config = noisy(90, config), evolve(config, max_depth=4)
    tree, others = tl.grow(records, "y", config), records[30:] + records[60:]
    assert_holds_its_rows(tl.refit(tree, others, "y", config), others)
    assert_holds_its_rows(tl.merge_alike(tree), records)
    forced = tl.force_split(tree, (), tl.Threshold("b", 0.25), records, "y", config)
    assert_holds_its_rows(forced, records)
