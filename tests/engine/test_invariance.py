"""What must not change a tree."""

import copy
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from attrs import evolve
from hypothesis import strategies as st

import treelib_fp as tl
from tests.engine.parts import listed, unwrapped
from tests.engine.trials import (
    any_trial,
    built_in,
    changed,
    combined,
    for_all,
    large,
    noisy_table,
    one_of,
)
from treelib_fp.kernels import compiled
from treelib_fp.testing import assert_same_tree, tree_laws
from treelib_fp.testing.judging import Trial

pytestmark = pytest.mark.usefixtures("small_fits")

EXACT = any_trial(noisy_rows=60)
BINNED = changed(EXACT, bins=one_of(2, 3, 5, 255, 300)).filter(
    lambda trial: unwrapped(trial.config.split_numeric) not in (tl.multiway, tl.one_vs_rest)
)
SEARCHED = changed(
    built_in(noisy_rows=40) | combined(), search=st.just(tl.lookahead()), max_leaves=one_of(3, 5)
)
PRUNED = changed(
    built_in(noisy_rows=40) | combined(),
    prune=one_of(tl.cost_complexity(cp=0.02), tl.cross_validated(folds=3), tl.pessimistic()),
).filter(lambda trial: trial.config.statistic.classifies or trial.config.prune != tl.pessimistic())
TRIALS = EXACT | BINNED | SEARCHED | PRUNED

SMALL_BUDGETS = {
    "treelib_fp.engine.candidates.AUDITED": 1,
    "treelib_fp.engine.units.MOST_SENT": 64,
    "treelib_fp.engine.units.FEW_COPIES": 0,
    "treelib_fp.engine.memory.COUNTED_ROWS": 1,
    "treelib_fp.engine.memory.COUNTED_TOGETHER": 1,
    "treelib_fp.engine.memory.GROUP_CELLS": 2,
    "treelib_fp.engine.memory.MOST_CELLS": 16,
    "treelib_fp.engine.memory.SORTED_ROWS": 6,
    "treelib_fp.engine.patterns.window": lambda width: 3,
    "treelib_fp.engine.sort.TASK_CELLS": 8,
    "treelib_fp.engine.sort.THREADED_CELLS": 1,
    "treelib_fp.engine.sweep.window": lambda width: 3,
    "treelib_fp.pruning.ahead.BATCH_CELLS": 16,
}
SOME_BUDGETS = st.lists(st.booleans(), min_size=len(SMALL_BUDGETS), max_size=len(SMALL_BUDGETS))


@contextmanager
def as_if_large(kept):
    """Shrink the engine's budgets, so that a small table takes the paths of a large one."""
    with ExitStack() as stack:
        for (name, value), is_kept in zip(SMALL_BUDGETS.items(), kept, strict=True):
            if not is_kept:
                stack.enter_context(patch(name, value))
        yield


@for_all(25, TRIALS)
def test_row_order_changes_nothing(trial):
    tree_laws.ignores_row_order(trial)


@for_all(25, TRIALS)
def test_weights_equal_copies(trial):
    tree_laws.weights_equal_copies(trial)


@for_all(10, TRIALS)
def test_a_row_of_weight_zero_is_no_row(trial):
    counted = [row for row, weight in enumerate(trial.sample.weights) if weight]
    assert trial.sample.take(counted).grow(trial.config) == trial.tree


SCALE_FREE = changed(
    built_in(noisy_rows=60),
    split_numeric=st.just(tl.thresholds),
    choose=one_of(tl.best, tl.best_positive),
    missing=one_of(tl.learned_side, tl.own_branch, tl.fractions, tl.surrogates()),
    min_leaf=one_of(None, None, 0.1),
    min_split=one_of(None, None, 0.3),
    bins=one_of(None, None, 3),
)


@for_all(20, SCALE_FREE, one_of(1e-12, 0.1, 3, 1e12))
def test_scaling_the_weights_changes_no_split(trial, factor):
    scaled = trial.sample.weighted(weight * factor for weight in trial.sample.weights)
    assert_same_tree(trial.tree, scaled.grow(trial.config), figures=False)


@for_all(20, TRIALS)
def test_children_add_up_to_their_parent_within_the_limits(trial):
    tree_laws.children_add_up(trial)
    tree_laws.limits_hold(trial)
    least_split, least_leaf = trial.config.min_split or 0, trial.config.min_leaf or 0
    for _, node in tl.walk(trial.tree):
        if node.children:
            assert node.weight >= least_split * (1 - 1e-9)
            assert sorted(child.weight for child in node.children)[-2] >= least_leaf * (1 - 1e-9)
            assert min(child.weight for child in node.children) > 0


@for_all(20, EXACT)
def test_batches_equal_one_call_at_a_time(trial):
    tree_laws.batch_equals_plain(trial)


@for_all(60, TRIALS, SOME_BUDGETS)
def test_batch_sizes_and_memory_budgets_change_nothing(trial, kept):
    expected = trial.tree
    with as_if_large(kept):
        assert_same_tree(expected, trial.sample.grow(trial.config, threads=1))


@for_all(6, large())
def test_large_tables_keep_the_same_laws(trial):
    with compiled(True):
        tree_laws.ignores_row_order(trial)
        tree_laws.children_add_up(trial)
        with patch("treelib_fp.engine.memory.COUNTED_ROWS", 10**9):
            assert_same_tree(trial.tree, trial.sample.grow(trial.config))


@pytest.mark.parametrize("bins", [200, 300])
def test_surrogates_under_bins_ignore_row_order(bins):
    config = tl.cart(missing=tl.surrogates(), bins=bins, max_depth=4)
    with compiled(True):
        tree_laws.ignores_row_order(Trial(config, noisy_table(3, True, 3000)))


@for_all(10, TRIALS, SOME_BUDGETS)
def test_threads_change_no_bit(trial, kept):
    with as_if_large(kept):
        one, several = (trial.sample.grow(trial.config, threads=each) for each in (1, 3))
    assert one == several


@for_all(25, TRIALS, SOME_BUDGETS)
def test_compiling_changes_no_bit(trial, kept):
    with as_if_large(kept):
        uncompiled = trial.sample.grow(trial.config, threads=1)
        with compiled(True):
            assert trial.sample.grow(trial.config, threads=1) == uncompiled


@for_all(20, EXACT, one_of(60, 255, 1000))
def test_enough_bins_give_the_exact_tree(trial, bins):
    assert_same_tree(trial.tree, trial.sample.grow(evolve(trial.config, bins=bins)))


@pytest.mark.parametrize("strategy", [tl.multiway, tl.subsets, listed(tl.one_vs_rest)])
def test_a_split_may_not_name_values_that_bins_have_grouped(strategy):
    with pytest.raises(tl.DataError, match="bins"):
        tl.grow({"x": range(6), "y": [*"aabbab"]}, "y", tl.cart(split_numeric=strategy, bins=3))


@for_all(10, TRIALS)
def test_columns_are_untouched(trial):
    before = copy.deepcopy(trial.sample)
    trial.sample.grow(trial.config)
    assert trial.sample == before


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("config", [tl.c45(), tl.cart(bins=4), tl.cart_regression()])
def test_arrays_are_untouched_and_stay_writable(config, order):
    draw = np.random.default_rng(0)
    x = np.array(np.where(draw.random((60, 3)) < 0.1, np.nan, draw.random((60, 3))), order=order)
    arrays = x, draw.integers(3, size=60).astype(float), draw.random(60) + 1
    before = [each.tobytes() for each in arrays]
    tl.grow(*arrays[:2], config, weights=arrays[2])
    assert [each.tobytes() for each in arrays] == before
    assert all(each.flags.writeable for each in arrays)
