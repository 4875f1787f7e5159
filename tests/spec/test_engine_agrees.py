"""The engine grows the tree of the specification."""

from unittest.mock import patch

import pytest
from attrs import evolve
from hypothesis import strategies as st

import treelib_fp as tl
from tests.engine.trials import built_in, changed, combined, for_all, one_of, users_own
from treelib_fp.testing import assert_same_tree, configs, tables
from treelib_fp.testing.judging import Trial
from treelib_fp.testing.tree_laws import equals_specification

pytestmark = pytest.mark.usefixtures("small_fits")

LEVELS = [f"level {letter}" for letter in "abcdefghijklmnop"]


@for_all(80, built_in(noisy_rows=30))
def test_for_the_built_in_parts(trial):
    equals_specification(trial)


@for_all(80, users_own(noisy_rows=30))
def test_for_parts_of_a_users_own(trial):
    equals_specification(trial)


PRUNERS = one_of(tl.cost_complexity(cp=0.05), tl.cost_complexity(cp=0.3), tl.shrink())


@for_all(20, changed(built_in(), prune=PRUNERS))
def test_where_a_pruner_spares_the_engine_some_nodes(trial):
    equals_specification(trial)


@for_all(40, combined())
def test_for_other_statistics_and_combinators(trial):
    equals_specification(trial)


PAIRS = tables(classifies=False, targets=[(0, 1), (1, 0.5), (7, 0.5), (-2, 3), (1, 3)])


@for_all(15, st.builds(Trial, configs(classifies=False), PAIRS))
def test_for_several_targets(trial):
    equals_specification(trial)


FAR_APART = one_of(
    [1e9 + step for step in (0, 1, 2, 7)], [0.0, 1.0, 3.0, 1e9, 1e9 + 1], [0.0, 1e-9, 3e-9, -2e-9]
)
ODD_TARGETS = FAR_APART.flatmap(lambda targets: tables(classifies=False, targets=targets))


@for_all(20, st.builds(Trial, configs(classifies=False), ODD_TARGETS))
def test_for_targets_of_any_offset_and_scale(trial):
    sample = trial.sample
    assert_same_tree(trial.tree, tl.spec.grow(sample.data, "y", trial.config, **sample.reading))


@for_all(20, changed(built_in(kinds=["category"]), split_categorical=st.just(tl.subsets)))
def test_where_levels_are_put_in_order_for_subsets(trial):
    with patch("treelib_fp.parts.levels.EXACT_LEVELS", 2):
        equals_specification(trial)


@pytest.mark.parametrize(
    ("config", "classes"),
    [(tl.cart(), 2), (tl.cart(), 5), (tl.cart_regression(), 7), (tl.id3(), 3)],
)
def test_for_more_than_twelve_levels(config, classes):
    rows = range(70)
    data = {"x": [[*LEVELS, None][i % 17] for i in rows], "y": [i * i // 7 % classes for i in rows]}
    config = evolve(config, max_depth=1)
    assert_same_tree(tl.grow(data, "y", config), tl.spec.grow(data, "y", config))


@pytest.mark.parametrize("change", [{"bins": 4}, {"search": lambda training: training.fit()}])
def test_the_specification_refuses_what_it_does_not_cover(change):
    with pytest.raises(ValueError, match="leave out search and bins"):
        tl.spec.grow(tl.datasets.play_tennis(), "play", tl.id3(**change))
