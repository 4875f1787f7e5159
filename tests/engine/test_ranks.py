"""Sorting only the wanted columns gives the order that sorting all of them gives."""

import numpy as np
import pytest

import treelib_fp as tl
from treelib_fp.engine.ranks import Ranks
from treelib_fp.kernels import compiled
from treelib_fp.protocols.entries import ENTRY
from treelib_fp.testing import assert_same_tree


def ranked(ranks, lacking):
    return Ranks.packed(ranks, np.full(len(ranks), lacking))


@pytest.mark.parametrize("values", [3, 1000, 2**22, 2**30])
@pytest.mark.parametrize("is_compiled", [False, True])
def test_columns_of_any_length_and_rank_come_in_order(values, is_compiled):
    random, sizes = np.random.default_rng(0), np.array([1, 2, 8, 9, 128, 129, 193, 700])
    bounds, rows = np.append(0, sizes.cumsum()), sizes.sum()
    ranks = random.integers(values + 1, size=(2, rows), dtype=np.int32)
    ranks[1, ::5] = values  # the rank of a missing value
    index = random.permutation(rows).astype(np.int32)
    nodes, features = np.divmod(np.arange(2 * len(sizes)), 2)
    with compiled(is_compiled):
        keys, spans, lacks = ranked(ranks, values).sorted(index, bounds, nodes, features)
    assert lacks
    for node, feature, begin, middle, end, size in spans[0]:
        own = ranks[feature, index[bounds[node] : bounds[node + 1]]]
        assert np.array_equal(keys[begin:end] & ENTRY, bounds[node] + own.argsort(kind="stable"))
        assert middle - begin == (own < values).sum()
        assert size == (keys[begin:middle] < 0).sum() == len(set(own[own < values]))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_just_the_features_with_one_value_at_a_node_are_ruled_out(is_compiled):
    random, sizes = np.random.default_rng(0), np.tile([1, 2, 3, 5, 40], 20)
    bounds, values = np.append(0, sizes.cumsum()), [1, 2, 3, 4, 8, 9, 256, 900] * 5
    ranks = np.array([random.integers(each, size=len(sizes)).repeat(sizes) for each in values])
    ranks[random.random(ranks.shape) < 0.1] = 0
    index = random.permutation(bounds[-1]).astype(np.int32)
    possible = np.ones((len(sizes), len(values)), bool)
    with compiled(is_compiled):
        own = ranked(ranks[:, index.argsort()].astype(np.int32, order="C"), 900)
        own.rule_out(index, bounds, np.arange(len(sizes)), possible)
    lows, highs = (each.reduceat(ranks.T, bounds[:-1]) for each in (np.minimum, np.maximum))
    assert np.array_equal(possible, lows < highs)


def test_features_with_one_value_at_a_node_cost_no_second_search():
    asked = []

    class Counting(tl.random_features):
        def considers(self, nodes, possible):
            asked.append(len(nodes.paths[0]))
            return super().considers(nodes, possible)

    random = np.random.default_rng(0)
    x, y = random.integers(2, size=(300, 12)), random.normal(size=300)
    tree = tl.grow(x, y, tl.cart_regression(choose=Counting(2)))
    assert_same_tree(tree, tl.spec.grow(x, y, tl.cart_regression(choose=tl.random_features(2))))
    assert np.bincount(asked).max() == 1
