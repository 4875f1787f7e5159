"""Rates keep the weights of rows, and lose exactly the class weights that a tree recorded."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import treelib_fp as tl

BIRDS = pd.DataFrame(tl.datasets.penguins()).dropna()
MALE = (BIRDS["sex"] == "male").to_numpy()
SAMPLING = np.where(MALE, 1.0, 10.0)
PLAIN = tl.cart(max_depth=2)
TRIPLED = tl.cart(max_depth=2, statistic=tl.class_counts(weights={"male": 3}))
BALANCED = tl.cart(max_depth=2, statistic=tl.class_counts(weights="balanced"))
COSTS = {("male", "female"): 4}


def assert_rates(tree, weights):
    leaves = tl.apply(tree, BIRDS)
    totals = np.bincount(leaves, weights)
    rates = pytest.approx(np.bincount(leaves, weights * MALE) / totals)
    assert [rule.rate for rule in tl.rules(tree, positive="male")] == rates
    found = tl.segments(tree, BIRDS, "sex", positive="male")
    assert [each.train_rate for each in found] == rates
    assert [each.train_share for each in found] == pytest.approx(totals / totals.sum())
    for export in tl.to_text, tl.to_dot, tl.to_html:
        assert f"male {np.average(MALE, weights=weights):.1%}" in export(tree, positive="male")


@pytest.mark.parametrize("weights", [SAMPLING, np.linspace(1, 5, len(BIRDS))])
@pytest.mark.parametrize(
    "config", [PLAIN, TRIPLED, BALANCED, tl.with_costs(PLAIN, COSTS), tl.with_costs(TRIPLED, COSTS)]
)
def test_a_rate_is_the_weighted_mean_of_the_rows_that_reach_a_node(config, weights):
    assert_rates(tl.grow(BIRDS, "sex", config, weights=weights, counts=False), weights)


def test_whatever_is_made_of_a_tree_keeps_its_factors():
    given = {"weights": SAMPLING, "counts": False}
    tree, split = tl.grow(BIRDS, "sex", TRIPLED, **given), tl.Threshold("body_mass_g", 4000)
    forest = tl.grow_forest(BIRDS, "sex", TRIPLED, trees=2, sample=None, **given)
    for each in (
        pickle.loads(pickle.dumps(tree)),
        tl.from_json(tl.to_json(tree)),
        tl.prune(tree, tl.cost_complexity(cp=0.05)),
        tl.prune(tree, tl.shrink(20)),
        tl.prune(tree, lambda tree, training: training.tree(tree.root)),
        tl.merge_alike(tree),
        tl.force_split(tree, (), split, BIRDS, "sex", TRIPLED, **given),
        tl.refit(tl.grow(BIRDS, "sex", PLAIN), BIRDS, "sex", TRIPLED, **given),
        tl.from_json(tl.to_json(forest)).trees[1],
    ):
        assert each.class_factors == (1, 3)
        assert_rates(each, SAMPLING)
    assert tl.refit(tree, BIRDS, "sex", PLAIN).class_factors == ()


def test_nothing_is_divided_out_of_a_file_without_factors():
    data = json.loads(tl.to_json(tl.grow(BIRDS, "sex", TRIPLED)))
    del data["class_factors"]
    assert_rates(tl.from_json(json.dumps(data | {"version": 1})), np.where(MALE, 3.0, 1.0))


@pytest.mark.parametrize("factors", [[1], [1, 0], [1, -2], [1, "2"], None])
def test_broken_factors_are_refused(factors):
    data = json.loads(tl.to_json(tl.grow(BIRDS, "sex", TRIPLED)))
    with pytest.raises(tl.DataError, match="cannot load"):
        tl.from_json(json.dumps(data | {"class_factors": factors}))


ROWS = {"x": [0, 0, 0, 1], "u": [1.0, 2.0, 3.0, 10.0], "v": [10.0, 20.0, 30.0, 20.0]}


@pytest.mark.parametrize(
    ("target", "text"),
    [(["u", "v"], "(4, 20)"), (["v", "u"], "(4, 20)"), ("v", "20"), (ROWS["v"], "20")],
)
def test_a_picture_gives_the_mean_of_each_target(target, text):
    tree = tl.grow(ROWS, ["u", "v"], tl.cart_regression(max_depth=1))
    assert f"data: mean {text}, n=4" in tl.to_html(tree, data=ROWS, target=target)


def test_a_picture_sets_a_median_beside_a_median():
    config = tl.cart(statistic=tl.medians(), impurity=tl.absolute_error, max_depth=1)
    page = tl.to_html(tl.grow(ROWS, "u", config, features=["x"]), data=ROWS, target="u")
    assert "data: median 2.5, n=4" in page
    assert "data: median 2, n=3" in page
