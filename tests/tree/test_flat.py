import pickle

import numpy as np
import pytest
from attrs import evolve, fields

import treelib_fp as tl
from tests.inference.made import any_tree
from treelib_fp.tree import nodes
from treelib_fp.tree.stacks import mapped, stacked, unstacked
from treelib_fp.tree.values import typed

PENGUINS = tl.datasets.penguins()


def as_arrays(tree):
    return evolve(tree, root=tree.flat)


@pytest.mark.parametrize("seed", range(20))
def test_a_tree_is_the_same_in_either_form(seed):
    tree = any_tree(seed)
    for other in as_arrays(tree), pickle.loads(pickle.dumps(as_arrays(tree))):
        assert (hash(other), repr(other)) == (hash(tree), repr(tree))
        assert (tl.depth(other), tl.importances(other)) == (tl.depth(tree), tl.importances(tree))
        assert other == tree == pickle.loads(pickle.dumps(tree))
    assert as_arrays(tree) != any_tree(seed + 20)


@pytest.mark.parametrize("seed", range(10))
def test_the_arrays_describe_the_nodes(seed):
    tree = any_tree(seed)
    walked, flat = [node for _, node in tl.walk(tree)], tree.flat
    leaves = tl.leaves(tree)
    counts = flat.summed_up((flat.children == 0).astype(int))
    for at, node in enumerate(nodes.breadth_first(tree.root)):
        assert walked[flat.preorder[at]] is node
        assert counts[at] == len(tl.leaves(node))
        if node.children:
            assert (flat.route(at), flat.leaf_ids[at]) == (node.route, -1)
        else:
            assert leaves[flat.leaf_ids[at]] is node


@pytest.mark.parametrize(
    "values",
    [
        [1.0, 2.0],
        [1, 2.0],
        [True, 1],
        [2**70, 1],
        [(), ()],
        [(1.0, 2.0), (3.0, 4.0)],
        [(1, 2), (3, 4)],
        [(1.0,), (2.0, 3.0)],
        [((1.0, 2.0), (3.0, 4.0))],
        [tl.Moments(1.0, 2.0, 0.0)],
        [(tl.Moments(1.0, 2.0, 0.0), tl.Moments(1.0, 3.0, 0.0))],
    ],
)
def test_a_stack_gives_its_values_back(values):
    back = unstacked(stacked(values))
    assert (typed(tuple(back)), repr(back)) == (typed(tuple(values)), repr(values))


@pytest.mark.parametrize("target", ["species", "body_mass_g"])
def test_a_grown_tree_is_used_without_making_nodes(target, monkeypatch):
    rows = [row for row in PENGUINS if row[target] is not None]
    tree = tl.grow(rows, target, tl.cart() if target == "species" else tl.cart_regression())
    monkeypatch.setattr(nodes, "assembled", None)
    tree = pickle.loads(pickle.dumps(tree))
    uses = [tl.predict, tl.apply, tl.shap_values, lambda *both: tl.evaluate(*both, target)]
    assert all(use(tree, rows) is not None for use in uses)
    assert tl.explain(tree, rows[0]).prediction == tl.predict_one(tree, rows[0])
    assert tl.depth(tree) > 2
    assert sum(tl.importances(tree).values()) == pytest.approx(1)
    assert hash(tree) == hash(evolve(tree))


def test_the_arrays_are_read_only():
    tree = tl.grow({"x": [1, 2, 3]}, [0.0, 1.0, 4.0], tl.cart_regression())
    arrays = []
    for flat in tree.flat, pickle.loads(pickle.dumps(tree)).flat, any_tree(0).flat:
        for each in fields(type(flat))[1:]:
            mapped(arrays.append, getattr(flat, each.name))
        arrays += flat.bounds, flat.parents, flat.preorder, flat.leaf_ids
    assert not any(array.flags.writeable for array in arrays)
    tl.predict(tree, {"x": [1]}).fill(7)
    assert tl.predict_one(tree, {"x": 1}) == 0


def test_a_grown_tree_is_checked_against_a_new_heading():
    tree = tl.grow({"x": [1, 2], "z": [0, 0]}, ["a", "b"], tl.cart())
    x, z = tree.layout.features
    swapped = evolve(tree, layout=evolve(tree.layout, features=(z, x)))
    assert tl.importances(swapped) == {"z": 0, "x": 1}
    assert tl.shap_values(swapped, {"x": [2]})[0, :, 1].tolist() == [0, 0.5]
    for features in (z,), (evolve(x, kind="category"), z):
        with pytest.raises(tl.DataError, match="'x'"):
            tl.predict(evolve(tree, layout=evolve(tree.layout, features=features)), {"x": [1]})
    with pytest.raises(tl.DataError, match="a weight for each class"):
        tl.predict(evolve(tree, classes="abc"), {"x": [1]})


def test_rounding_earns_a_feature_no_importance():
    leaves = tl.Leaf(0.0, 1.0, 0.7, ()), tl.Leaf(0.0, 2.0, 0.7, ())
    root = tl.Branch(
        tl.Threshold("x", 0.5), leaves, tl.Fallback(), 0.0, 3.0, np.nextafter(0.7, 1), ()
    )
    assert tl.importances(tl.Tree(root, tl.Layout((tl.Feature("x"),), ("x",)))) == {"x": 0}


def test_a_p_value_lasts_as_long_as_its_branch():
    plain = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    tree = evolve(plain, root=evolve(plain.root, p_value=0.01))
    flat = evolve(tree, root=tree.flat)
    for each in (flat, flat.packed(), pickle.loads(pickle.dumps(tree))):
        assert each == tree == plain
        assert each.root.p_value == 0.01
    assert plain.flat.p_values is None
    assert np.isnan(tree.flat.pruned(np.zeros(len(tree.flat), bool)).p_values).all()
    with pytest.raises(tl.DataError, match="its p-value is 2"):
        tl.predict(evolve(plain, root=evolve(plain.root, p_value=2)), tl.datasets.play_tennis())
