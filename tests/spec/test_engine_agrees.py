"""The engine grows the tree of the specification."""

from unittest.mock import patch

import numpy as np
import pytest
from attrs import evolve
from hypothesis import strategies as st

import treelib_fp as tl
from tests.engine.trials import built_in, changed, for_all, one_of
from tests.spec.trials import FAMILIES, agree
from treelib_fp import spec
from treelib_fp.testing import Sample, assert_same_tree, configs, tables
from treelib_fp.testing.judging import Trial, quietly
from treelib_fp.testing.tree_laws import equals_specification

LEVELS = [f"level {letter}" for letter in "abcdefghijklmnop"]

EXAMPLES = {"built-in parts": 50, "parts of a user's own": 50, "combinators": 40, "presets": 8}
EXAMPLES["random draws"] = 30


@pytest.fixture(autouse=True)
def _small_fits():
    with quietly():
        yield


@pytest.mark.parametrize("family", FAMILIES)
def test_for(family):
    for_all(EXAMPLES.get(family, 15), FAMILIES[family])(agree)()


def test_where_a_search_tries_missing_against_present():
    data = {"x": [1, 2, 4, 3, 5], "z": [1, None, None, 0, None], "y": [*"bbbab"]}
    choose, search = tl.random_features(1), tl.lookahead()
    agree(Trial(tl.cart(choose=choose, search=search, max_leaves=4, min_leaf=0.3), Sample(data)))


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


@pytest.mark.parametrize("missing", [tl.learned_side, tl.own_branch, tl.fractions])
@pytest.mark.parametrize(
    "strategy",
    [tl.random_thresholds(), lambda column: [tl.Threshold(column.name, x) for x in (-1, 0, 1)]],
)
def test_medians_at_thresholds_that_a_strategy_names(strategy, missing):
    medians = tl.cart_regression(statistic=tl.medians(), impurity=tl.absolute_error, max_depth=3)
    config = evolve(medians, split_numeric=strategy, missing=missing)
    x, z, y = np.random.default_rng(0).normal(size=(3, 50))
    given = {"x": np.where(z > 0.8, np.nan, x), "z": z.round()}, x + y, config
    assert_same_tree(tree := tl.grow(*given), spec.grow(*given))
    assert tl.depth(tree) == 3
