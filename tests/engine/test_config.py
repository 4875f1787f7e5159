"""A configuration is a value, and is checked when it is made."""

import math
import pickle

import attrs
import numpy as np
import pytest
from hypothesis import strategies as st

import treelib_fp as tl
from tests.engine.trials import for_all
from treelib_fp.testing import configs

PRESETS = st.sampled_from([tl.id3(), tl.c45(), tl.cart(), tl.cart_regression()])
CONFIGS = PRESETS | configs() | configs(classifies=False)
ROWS = {"x": [1, 2, 3, 4], "y": [*"aabb"]}


@for_all(40, CONFIGS)
def test_a_configuration_survives_pickle(config):
    again = pickle.loads(pickle.dumps(config))
    assert again == config
    assert hash(again) == hash(config)


@for_all(4, PRESETS)
def test_a_preset_prints_as_the_code_that_makes_it(config):
    assert eval(repr(config), vars(tl).copy()) == config


@for_all(40, CONFIGS, CONFIGS)
def test_configurations_that_print_differently_differ(first, second):
    assert (first == second) == (repr(first) == repr(second))


def test_a_preset_takes_any_keyword_and_is_frozen():
    changes = attrs.asdict(tl.c45(max_depth=3), recurse=False)
    assert tl.id3(**changes) == tl.cart(**changes) == tl.cart_regression(**changes) != tl.c45()
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        tl.cart().max_depth = 3


def test_the_repr_names_a_users_function_and_only_the_limits_that_are_on():
    def mine(counts):
        return 0.0

    shown = repr(tl.cart(impurity=mine, min_leaf=5))
    assert "impurity=mine, " in shown
    assert shown.endswith("missing=learned_side, min_leaf=5)")


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("max_depth", -1, ValueError),
        ("max_depth", 2.5, TypeError),
        ("max_depth", True, TypeError),
        ("max_leaves", 0, ValueError),
        ("min_leaf", math.nan, ValueError),
        ("min_split", "2", TypeError),
        ("min_gain", -0.1, ValueError),
        ("bins", 1, ValueError),
        ("impurity", "gini", TypeError),
        ("score", None, TypeError),
        ("statistic", tl.moments, TypeError),
        ("missing", tl.surrogates, TypeError),
        ("prune", tl.cross_validated, TypeError),
    ],
)
def test_a_bad_keyword_is_refused_by_name_and_value(name, value, error):
    with pytest.raises(error, match=name) as caught:
        tl.cart(**{name: value})
    assert repr(value) in str(caught.value)


def test_an_unknown_keyword_is_refused():
    with pytest.raises(TypeError, match="min_samples_leaf"):
        tl.cart(min_samples_leaf=2)


def test_limits_may_be_numpys_numbers():
    limits = {"max_depth": np.int64(1), "max_leaves": np.uint8(2), "min_leaf": np.float32(2)}
    assert tl.grow(ROWS, "y", tl.cart(**limits)) == tl.grow(ROWS, "y", tl.cart())


@pytest.mark.parametrize("config", [tl.cart, "cart"])
def test_grow_refuses_what_is_no_configuration(config):
    with pytest.raises(TypeError, match=r"must be a Config, such as cart\(\)"):
        tl.grow(ROWS, "y", config)


@pytest.mark.parametrize("config", [tl.cart(min_leaf=1), tl.cart(min_split=2), tl.c45()])
def test_limits_that_forbid_every_split_because_weights_are_tiny(config):
    with pytest.raises(tl.DataError, match="Multiply the weights by 4"):
        tl.grow(ROWS, "y", config, weights=[0.25] * 4)


@pytest.mark.parametrize(
    ("config", "leaves"), [(tl.cart(), 2), (tl.cart(min_leaf=3), 1), (tl.cart(max_depth=0), 1)]
)
def test_tiny_weights_are_no_error_where_they_make_no_difference(config, leaves):
    assert len(tl.leaves(tl.grow(ROWS, "y", config, weights=[0.25] * 4))) == leaves
