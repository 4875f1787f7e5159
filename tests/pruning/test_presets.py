import numpy as np
import pytest

import treelib_fp as tl

XOR = [{"a": a, "b": b, "play": a != b} for a in (0, 1) for b in (0, 1)]
RARE = [{"a": i // 10, "b": i % 10, "play": i < 3} for i in range(100)]


@pytest.mark.parametrize("table", [list(tl.datasets.play_tennis()), XOR, RARE])
def test_shrinkage_leaves_a_clean_table_its_labels_but_no_certainty(table):
    truth, shrinkage = [row["play"] for row in table], tl.classifier().prune.steps[-1]
    whole = tl.grow(table, "play", tl.cart(prune=shrinkage))
    for tree in whole, tl.grow(table * 2, "play", tl.classifier()):
        assert tl.predict(tree, table).tolist() == truth
        assert tl.predict_proba(tree, table).max() < 1


def test_a_clean_step_keeps_its_heights():
    x = np.arange(60) // 3
    tree = tl.grow({"x": x, "y": np.where(x < 10, 0.5, 10.5)}, "y", tl.regressor())
    assert [leaf.value for leaf in tl.leaves(tree)] == [0.5, 10.5]


@pytest.mark.parametrize("preset", [tl.classifier, tl.regressor])
@pytest.mark.parametrize("y", [[1], [0, 1], [1, 1, 1], [0, 0, 0, 0, 1], [0, 1, 2, 3]])
def test_a_tiny_table_gets_a_tree(preset, y):
    data = {"x": np.arange(len(y)) / 2}
    tree = tl.grow(data, y, preset())
    assert tree.root.weight == len(y)
    assert min(y) <= tl.predict(tree, data).min() <= tl.predict(tree, data).max() <= max(y)


def test_noise_in_one_region_overturns_no_pure_leaf_of_another():
    random = np.random.default_rng(0)
    x, bands = random.random(1000), np.array(list("ccccdcceccfccccgcccc"))
    clean = bands[((x - 0.8) * 100).astype(int).clip(0)]
    tree = tl.grow({"x": x}, np.where(x < 0.8, random.choice(["a", "b"], 1000), clean))
    assert tl.predict(tree, {"x": 0.805 + np.arange(20) / 100}).tolist() == bands.tolist()
    assert tl.predict_proba(tree, {"x": x}).sum(axis=1) == pytest.approx(1)


def test_noise_in_one_region_flattens_no_clean_step_of_another():
    x = np.arange(1000) // 2 * 2
    y = np.where(x < 900, np.random.default_rng(0).normal(0, 4, 1000), 10 + 10 * (x >= 990))
    low, high = tl.predict(tl.grow({"x": x}, y), {"x": [950, 995]})
    assert 9 < high - low <= 10
