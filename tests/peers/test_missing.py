import pickle

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given, settings

import treelib_fp as tl
from tests.peers.programs import random_frame
from tests.peers.trainings import POLICIES, branches, training_of
from treelib_fp.testing import assert_same_tree, check_config, configs, tables

pytestmark = pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")


@pytest.mark.parametrize("missing", POLICIES, ids=repr)
@settings(max_examples=30)
@given(tables(), configs())
def test_children_add_up_to_their_parent(missing, sample, config):
    for branch in branches(sample.grow(evolve(config, missing=missing))):
        below = np.sum([child.tally for child in branch.children], axis=0)
        np.testing.assert_allclose(below, branch.tally, rtol=1e-9)


@settings(max_examples=50)
@given(tables(), configs())
def test_fractions_add_up_to_the_row(sample, config):
    config = evolve(config, missing=tl.fractions)
    training = training_of(sample.data, sample.target, config, **sample.reading)
    tree, whole = training.fit(), training.site.rows
    arrived, waiting = np.zeros(whole.size), [(tree.root, training.site)]
    for node, site in waiting:
        assert site.rows.weights.sum() == pytest.approx(node.weight)
        if node.children:
            waiting += zip(node.children, training.divide([site], [node])[0], strict=True)
        else:
            arrived[site.rows.index] += site.rows.weights
    np.testing.assert_allclose(arrived, whole.weights)
    np.testing.assert_allclose(tl.predict_proba(tree, sample.data).sum(axis=1), 1)


@settings(max_examples=60)
@given(tables(), configs())
def test_the_engine_finds_the_surrogates_of_the_specification(sample, config):
    config = evolve(config, missing=tl.surrogates())
    expected = tl.spec.grow(sample.data, sample.target, config, **sample.reading)
    assert_same_tree(sample.grow(config), expected)


@pytest.mark.parametrize("preset", [tl.cart, tl.id3])
def test_long_columns_and_wide_splits_have_the_surrogates_of_the_specification(preset):
    frame, config = random_frame(4, 200, 4), preset(missing=tl.surrogates(), max_depth=2)
    assert_same_tree(tree := tl.grow(frame, "y", config), tl.spec.grow(frame, "y", config))
    assert tree.root.fallback.surrogates


def test_surrogates_keep_the_laws_of_a_configuration():
    check_config(tl.cart(missing=tl.surrogates()))


MIMICS = {
    "x": [1, 2, 3, 4, 5, 6, 7],
    "down": [9, 8, 7, 3, 2, 1, 8.5],
    "kind": ["u", "u", "v", "v", "w", "w", "w"],
    "y": ["a", "a", "a", "b", "b", "b", "b"],
}


def test_a_row_follows_the_first_surrogate_that_places_it_and_then_the_majority():
    tree = tl.grow(MIMICS, "y", tl.cart(missing=tl.surrogates()))
    assert tree.root.fallback.surrogates == (
        tl.Surrogate(tl.Threshold("down", 5.0), (1, 0), 6 / 7, 2 / 3),
        tl.Surrogate(tl.Subset("kind", ["u"], ["v", "w"]), (0, 1), 6 / 7, 2 / 3),
    )
    rows = {"x": [None] * 4, "down": [9, None, None, None], "kind": ["w", "u", "new", None]}
    assert tl.predict(tree, rows).tolist() == ["a", "a", "b", "b"]
    assert tl.importances(tree) == pytest.approx({"x": 3 / 7, "down": 2 / 7, "kind": 2 / 7})


@pytest.mark.parametrize("most", [0, 1])
def test_no_more_surrogates_are_kept_than_were_asked_for(most):
    tree = tl.grow(MIMICS, "y", tl.cart(missing=tl.surrogates(most)))
    assert len(tree.root.fallback.surrogates) == most


def test_tiny_weights_have_the_same_surrogates():
    config = tl.cart(missing=tl.surrogates())
    tiny = tl.grow(MIMICS, "y", config, weights=[1e-6] * 7)
    assert_same_tree(tiny, tl.grow(MIMICS, "y", config), figures=False)


def test_a_multiway_split_has_surrogates_that_lead_to_any_of_its_children():
    data = {
        "x": list("ppqqrr"),
        "twin": list("wwvvuu"),
        "n": [1, 1, 2, 3, 3, 3],
        "y": list("aabbcc"),
    }
    tree = tl.grow(data, "y", tl.id3(missing=tl.surrogates()))
    rows = {"x": [None] * 4, "twin": ["u", "v", "w", None], "n": [1, 1, 9, 9]}
    assert tl.predict(tree, rows).tolist() == ["c", "b", "a", "b"]


@pytest.mark.parametrize(("last", "weights", "way"), [(2, [3, 6], (0, 1)), (None, [4, 5], (1, 0))])
def test_the_majority_way_counts_what_surrogates_placed_unless_a_row_took_it(last, weights, way):
    data = {
        "x": [1, 1, 1, 2, 2, None, None, None, None],
        "mimic": [1, 1, 1, 2, 2, 2, 2, 2, last],
        "y": list("aaabbaaba"),
    }
    config = tl.cart(missing=tl.surrogates(), max_depth=1)
    root = (tree := tl.grow(data, "y", config)).root
    assert root.split.feature == "x"
    assert [child.weight for child in root.children] == weights
    assert np.bincount(tl.apply(tree, data)).tolist() == weights
    assert root.fallback.missing == way
    assert_same_tree(tl.refit(tree, data, "y", config), tree)


def test_surrogates_are_a_value_even_after_use():
    tl.grow(MIMICS, "y", tl.cart(missing=(used := tl.surrogates(3))))
    assert pickle.loads(pickle.dumps(used)) == used == tl.surrogates(3)
    assert hash(used) == hash(tl.surrogates(3))


@pytest.mark.parametrize("options", [{"most": -1}, {"most": 1.5}, {"cuts": tl.subsets}])
def test_bad_options_are_refused_by_name(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        tl.surrogates(**options)
