from functools import cache
from itertools import combinations
from math import comb

import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.inference.made import LAYOUT, any_records, any_tree, clean, numbers_of
from treelib_fp import kernels
from treelib_fp.tree.splits import features_of


def brute_force(tree, record):
    record, names = clean(tree, record), tree.features

    def expected(node, known):
        if not node.children:
            return numbers_of(tree, node)
        ways = [(i, child.weight / node.weight) for i, child in enumerate(node.children)]
        if features_of(node.split)[0] in known:
            ways = node.route.follow(record, tree.layout).way
        parts = [share * expected(node.children[i], known) for i, share in ways]
        return sum(parts) if parts else numbers_of(tree, node)

    worth = cache(lambda known: expected(tree.root, known))
    return [
        sum(
            (worth(known | {name}) - worth(known)) / comb(len(names) - 1, size) / len(names)
            for size in range(len(names))
            for known in map(frozenset, combinations(set(names) - {name}, size))
        )
        for name in names
    ]


@pytest.mark.parametrize("seed", range(24))
def test_values_are_shapley_values(seed):
    tree, records = any_tree(seed, joint=False), any_records(seed, 5)
    expected = [brute_force(tree, record) for record in records]
    assert np.allclose(tl.shap_values(tree, records), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("seed", range(12))
def test_values_and_base_add_up_to_the_prediction(seed):
    tree, records = any_tree(seed, depth=6), any_records(seed, 300)
    predict = tl.predict_proba if tree.classes else tl.predict
    total = tl.shap_values(tree, records).sum(axis=1) + tl.shap_base(tree)
    assert np.allclose(total, predict(tree, records), rtol=0, atol=1e-13)


def test_compiling_changes_no_bit():
    tree, records = any_tree(2, depth=3), any_records(2, 9)
    with kernels.compiled(False):
        plain = tl.shap_values(tree, records)
    with kernels.compiled(True):
        assert np.array_equal(tl.shap_values(tree, records), plain)


def test_a_lone_leaf_owes_nothing_to_any_feature():
    tree = tl.Tree(tl.Leaf((1.5, 2.0), 2.0, 0.0, ()), LAYOUT)
    assert np.array_equal(tl.shap_values(tree, any_records(0, 3)), np.zeros((3, 5, 2)))
    assert tl.shap_base(tree).tolist() == [1.5, 2.0]
    with pytest.raises(TypeError, match="fixed numbers"):
        tl.shap_base(evolve(tree, root=tl.Leaf("call", 1.0, 0.0, ())))
