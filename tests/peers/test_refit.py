import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from tests.peers.programs import random_frame
from tests.peers.trainings import POLICIES, branches, training_of
from treelib_fp.testing import assert_same_tree, configs, tables

pytestmark = pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")
fits = st.booleans().flatmap(lambda c: st.tuples(tables(classifies=c), configs(classifies=c)))


@settings(max_examples=50)
@given(fits)
def test_a_refit_on_the_training_rows_changes_nothing(fit):
    sample, config = fit
    training = training_of(sample.data, sample.target, config, **sample.reading)
    tree = training.fit()
    assert_same_tree(training.refit([training.site], [tree.root])[0], tree.root)


@pytest.mark.parametrize("missing", POLICIES, ids=repr)
@pytest.mark.parametrize("preset", [tl.id3, tl.cart, tl.cart_regression])
def test_refitted_subtrees_add_up_and_do_not_depend_on_their_company(preset, missing):
    frame = random_frame(1, 300, 0 if preset is tl.cart_regression else 3, levels=(3, 9))
    training = training_of(frame, "y", preset(missing=missing, max_depth=4))
    few, many, others = (
        tl.Site(training.site.rows.take(slice(*ends))) for ends in [(60,), (200,), (280, 300)]
    )
    (root,) = training.grow([few])
    together = training.refit([many, others], [root, root])
    for site, node in zip([many, others], together, strict=True):
        assert_same_tree(node, training.refit([site], [root])[0])
        assert node.weight == site.rows.size
        for branch in branches(node):
            assert sum(child.weight for child in branch.children) == pytest.approx(branch.weight)


def test_a_multiway_gains_a_leaf_for_a_new_level_and_an_empty_one_answers_as_its_parent():
    tree = tl.grow({"x": ["b", "d", None], "y": ["p", "q", "q"]}, "y", tl.id3())
    new = {"x": ["a", "b", "b", None], "y": ["q", "p", "p", "p"]}
    root = (refitted := tl.refit(tree, new, "y", tl.id3())).root
    assert root.split.values == ("b", "d", "a")
    assert [child.weight for child in root.children] == [2, 0, 1, 1]
    assert root.fallback.missing == (0, 0, 0, 1)
    found = tl.predict_proba(refitted, {"x": ["a", "d", None]})
    assert found.tolist() == [[0, 1], [0.75, 0.25], [1, 0]]


def test_proportions_follow_the_new_rows_and_a_learned_side_stays():
    old = {"x": [1, 1, 2, 2, None], "y": ["p", "p", "q", "q", "q"]}
    new = {"x": [1, 1, 1, 2, None], "y": ["p", "p", "p", "q", "p"]}
    shared, sided = (tl.cart(missing=each) for each in (tl.fractions, tl.learned_side))
    assert tl.refit(tl.grow(old, "y", shared), new, "y", shared).root.fallback.missing == (
        0.75,
        0.25,
    )
    assert tl.refit(tl.grow(old, "y", sided), new, "y", sided).root.fallback.missing == (0, 1)


def test_an_empty_regression_node_predicts_the_mean_of_its_parent():
    tree = tl.grow({"x": [1, 2, 3, 4], "y": [0.5, 1.5, 8.5, 9.5]}, "y", tl.cart_regression())
    refitted = tl.refit(tree, {"x": [1, 2], "y": [1.0, 4.0]}, "y", tl.cart_regression())
    assert tl.predict(refitted, {"x": [1, 2, 3, 4]}).tolist() == [1, 4, 2.5, 2.5]


@pytest.mark.parametrize("preset", [tl.id3, tl.cart])
def test_a_tree_with_empty_nodes_can_be_pruned(preset):
    frame = random_frame(3, 400, 2, levels=(3, 9))
    few = frame[-25:]
    refitted = tl.refit(tl.grow(frame[:-25], "y", preset()), few, "y", preset())
    assert any(not child.weight for branch in branches(refitted.root) for child in branch.children)
    pruned = tl.prune(refitted, tl.pessimistic(), few, "y", preset())
    assert all(branch.weight for branch in branches(pruned.root))
    assert sum(leaf.weight for leaf in tl.leaves(pruned)) == 25
    assert tl.prune(pruned, tl.pessimistic(), few, "y", preset()) == pruned


def test_raising_leaves_the_answers_of_nodes_that_gain_no_rows():
    frame, config = random_frame(6, 400, 2, missing=0), tl.cart(min_leaf=2)
    shrunk = tl.prune(tl.grow(frame, "y", config), tl.shrink())
    before = {node.figures for _, node in tl.walk(shrunk)}
    after = tl.leaves(tl.prune(shrunk, tl.pessimistic(), frame, "y", config))
    assert {leaf.probabilities is None for leaf in after} == {True, False}
    assert all(leaf.figures in before for leaf in after if leaf.probabilities)
