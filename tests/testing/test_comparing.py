import re

import pytest
from attrs import evolve

import treelib_fp as tl
from treelib_fp.testing import assert_same_tree
from treelib_fp.tree.folds import with_children

PLAY = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
MASS = tl.grow(
    [each for each in tl.datasets.penguins() if each["body_mass_g"]],
    "body_mass_g",
    tl.cart_regression(max_depth=2, missing=tl.surrogates()),
)


def replaced(tree, path, node):
    for end in reversed(range(len(path))):
        parent = tl.node_at(tree, path[:end])
        node = with_children(
            parent, (*parent.children[: path[end]], node, *parent.children[path[end] + 1 :])
        )
    return evolve(tree, root=node)


def changed(tree, path, **changes):
    return replaced(tree, path, evolve(tl.node_at(tree, path), **changes))


@pytest.mark.parametrize(
    ("tree", "path", "field", "value"),
    [
        (PLAY, (2,), "split", tl.Multiway("temp", ["cool", "hot"])),
        (PLAY, (1,), "fallback", tl.Fallback((0.5, 0.5))),
        (PLAY, (1, 0), "value", "no"),
        (PLAY, (1, 1), "weight", 2.000001),
        (PLAY, (0,), "tally", (1e-6, 4.0)),
        (PLAY, (0,), "impurity", 1e-6),
        (PLAY, (0,), "risk", 1e-6),
        (PLAY, (0,), "probabilities", (0.1, 0.9)),
        (MASS, (), "split", tl.Threshold("flipper_length_mm", 206.5)),
        (MASS, (0, 1), "value", tl.node_at(MASS, (0, 1)).value + 1e-3),
    ],
)
def test_a_difference_is_named_by_path_and_field(tree, path, field, value):
    with pytest.raises(AssertionError, match=re.escape(f"at path {path}, in {field}: ")) as caught:
        assert_same_tree(tree, changed(tree, path, **{field: value}))
    assert str(caught.value).endswith(f"against {value!r}")


def test_the_first_difference_in_preorder_is_the_one_named():
    other = changed(changed(PLAY, (2,), weight=1.0), (1, 1), weight=1.0)
    with pytest.raises(AssertionError, match=re.escape("(1, 1)")):
        assert_same_tree(PLAY, other)


def test_a_leaf_differs_from_a_branch():
    cut = replaced(PLAY, (1,), tl.Leaf(*PLAY.root.children[1].figures))
    with pytest.raises(AssertionError, match="in split: none against Multiway"):
        assert_same_tree(cut, PLAY)


def test_thresholds_and_labels_have_no_tolerance():
    tree = tl.grow({"x": [0, 1], "y": [1.0, 2.0]}, "y", tl.cart())
    for changes in {"split": tl.Threshold("x", 0.5 + 1e-16)}, {"value": 1 + 1e-15}, {"value": 1}:
        with pytest.raises(AssertionError, match=next(iter(changes))):
            assert_same_tree(tree, changed(tree, (), **changes))


def test_the_order_of_a_subsets_levels_is_no_difference():
    first, second, third = (
        changed(PLAY, (1,), split=tl.Subset("temp", values, ["mild"]))
        for values in (["cool", "hot"], ["hot", "cool"], ["hot"])
    )
    assert_same_tree(first, second)
    with pytest.raises(AssertionError, match="in split"):
        assert_same_tree(first, third)


def test_trees_differ_in_their_features():
    other = tl.grow(tl.datasets.play_tennis(), "play", tl.id3(), ignore=["temp"])
    assert_same_tree(PLAY.root, other.root)
    with pytest.raises(AssertionError, match="in their features"):
        assert_same_tree(PLAY, other)


def test_rounding_is_no_difference_even_at_a_mean_of_zero():
    targets = [0.1, 0.2, -0.3]
    first, second = (tl.grow({"y": y}, "y", tl.cart_regression()) for y in (targets, targets[::-1]))
    assert_same_tree(first, changed(second, (), value=second.root.value + 1e-17))


def test_tiny_figures_are_compared_at_their_own_scale():
    first, second = (tl.grow({"y": [0, y]}, "y", tl.cart_regression()) for y in (1e-15, 2e-15))
    assert_same_tree(first, changed(first, (), value=1e-15), scale=1)
    with pytest.raises(AssertionError, match="in value"):
        assert_same_tree(first, second)


def test_figures_may_be_left_out():
    heavier = tl.grow(tl.datasets.play_tennis(), "play", tl.id3(), weights=[3] * 14)
    assert_same_tree(PLAY, heavier, figures=False)
    with pytest.raises(AssertionError, match=r"in weight: 14\.0 against 42\.0"):
        assert_same_tree(PLAY, heavier)


def test_depth_is_no_limit():
    def chain(value):
        leaf = tl.Leaf("a", 1.0, 0.0, (1.0,))
        node = evolve(leaf, value=value)
        for _ in range(5000):
            node = tl.Branch(tl.IsMissing("x"), (leaf, node), tl.Fallback(), *leaf.figures)
        return node

    assert_same_tree(chain("a"), chain("a"))
    with pytest.raises(AssertionError, match=re.escape(str((1,) * 5000))):
        assert_same_tree(chain("a"), chain("b"))


def test_observations_are_compared_where_both_trees_know_them():
    data, config = {"x": [0, 1], "y": [*"ab"]}, tl.cart()
    copies = tl.grow({"x": [0, 0, 1], "y": [*"aab"]}, "y", config)
    for counts in True, None:
        assert_same_tree(tl.grow(data, "y", config, weights=[2, 1], counts=counts), copies)
    important = tl.grow(data, "y", config, weights=[2, 1], counts=False)
    assert_same_tree(important, copies, figures=False)
    with pytest.raises(AssertionError, match=r"in observations: 2\.0 against 3\.0"):
        assert_same_tree(important, copies)


def test_figures_that_were_written_as_integers_are_the_same():
    assert_same_tree(tl.Leaf("a", 3, 0, [3, 0]), tl.Leaf("a", 3.0, 0.0, [3.0, 0.0]))
