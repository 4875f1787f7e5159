from itertools import combinations, pairwise

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mean_poisson_deviance
from sklearn.tree import DecisionTreeRegressor

import treelib_fp as tl
from tests.parts.tables import mixed, numeric, splits
from treelib_fp import kernels
from treelib_fp.table.read import read_training

ABSOLUTE = {"statistic": tl.medians(), "impurity": tl.absolute_error}


def poisson(exposure=None, **changes):
    return tl.cart(statistic=tl.rates(exposure=exposure), impurity=tl.poisson_deviance, **changes)


def assert_like_scikit_learns(tree, criterion, x, y, weights=None):
    peer = DecisionTreeRegressor(criterion=criterion, max_depth=3, random_state=0)
    np.testing.assert_allclose(tl.predict(tree, x), peer.fit(x, y, weights).predict(x))
    assert tree.root.impurity == pytest.approx(peer.tree_.impurity[0])


def test_several_targets_grow_scikit_learns_tree():
    x, y = numeric()
    targets = np.column_stack([y, 1e3 + x[:, 2] ** 2, -y * x[:, 1]])
    tree = tl.grow(x, targets, tl.cart_regression(max_depth=3))
    assert_like_scikit_learns(tree, "squared_error", x, targets)
    assert [each.variance for each in tree.root.tally] == pytest.approx(targets.var(axis=0))


def test_a_target_given_twice_splits_as_it_does_once():
    data, y = mixed()
    data["many"] = [f"level {int(value * 4) % 15}" for value in y]
    config = tl.cart_regression(max_depth=3)
    twice = tl.grow({**data, "y": y, "z": y}, ["y", "z"], config)
    assert splits(twice) == splits(tl.grow(data, y, config))
    assert str(twice).startswith("y, z  [n=120, mean (")


@pytest.mark.parametrize("config", [poisson(), tl.cart(**ABSOLUTE)])
def test_other_statistics_say_which_one_takes_several_targets(config):
    with pytest.raises(tl.DataError, match=r"moments\(\) takes several"):
        tl.grow({"x": [1, 2], "y": [1, 2], "z": [3, 4]}, ["y", "z"], config)


@pytest.mark.parametrize("exponent", [-320, -200, -150, -135, 0, 145, 155, 307])
def test_a_target_of_any_scale_gives_the_right_tree_or_an_error(exponent):
    data = {"x": [1, 2, 3, 4], "y": np.array([0, 0, 1, 1]) * 10.0**exponent}
    if -140 < exponent < 150:
        assert splits(tl.grow(data, "y", tl.cart_regression())) == {(): tl.Threshold("x", 2.5)}
    else:
        with pytest.raises(tl.DataError, match="overflow" if exponent > 0 else "underflow"):
            tl.grow(data, "y", tl.cart_regression())


def test_tiny_values_beside_ordinary_ones_are_no_error():
    data = {"x": [1, 2, 3], "p": [1e-250, 1e-200, 0.5]}
    assert tl.predict(tl.grow(data, "p", tl.cart_regression()), data) == pytest.approx(data["p"])


def test_rates_with_exposure_grow_scikit_learns_tree_of_weighted_frequencies():
    x, y = numeric()
    random = np.random.default_rng(1)
    years = random.uniform(0.5, 3, len(y))
    claims = 1 + random.poisson(years * np.exp(y / 2))
    tree = tl.grow(np.column_stack([x, years]), claims, poisson(3, max_depth=3))
    peer = DecisionTreeRegressor(criterion="poisson", max_depth=3).fit(x, claims / years, years)
    rates = tl.predict(tree, np.column_stack([x, years]))
    np.testing.assert_allclose(rates, peer.predict(x))
    loss = sum(leaf.risk for leaf in tl.leaves(tree))
    assert loss / len(y) == pytest.approx(mean_poisson_deviance(claims, rates * years))
    assert tree.features == (0, 1, 2)


def test_a_veto_on_children_without_events_gives_scikit_learns_tree_of_rare_counts():
    x, y = numeric(300)
    counts = np.random.default_rng(1).poisson(np.exp(y / 2 - 1))
    score = tl.with_vetoes(tl.gain, lambda c: any(child.events == 0 for child in c.children))
    tree = tl.grow(x, counts, poisson(score=score, max_depth=3, min_leaf=10))
    peer = DecisionTreeRegressor(criterion="poisson", max_depth=3, min_samples_leaf=10)
    np.testing.assert_allclose(tl.predict(tree, x), peer.fit(x, counts).predict(x))


def test_equal_rates_are_not_split():
    years = np.random.default_rng(0).uniform(0.1, 9, 500)
    data = {"x": np.sin(np.arange(500)), "years": years, "y": np.repeat([0, 0.7], 250) * years}
    data["x"][250:] += 5
    assert len(tl.leaves(tl.grow(data, "y", poisson("years")))) == 2


@pytest.mark.parametrize(
    ("years", "claims", "message"),
    [
        ([1, 1], [1, -1], "needs counts"),
        ([1, 0], [1, 1], "above 0, got 0.0"),
        ([1, None], [1, 1], "got nan"),
        (["a", "b"], [1, 1], "got 'a'"),
    ],
)
def test_rates_need_counts_and_exposures(years, claims, message):
    with pytest.raises(tl.DataError, match=message):
        tl.grow({"x": [1, 2], "years": years}, claims, poisson("years"))


@pytest.mark.parametrize("impurity", [tl.absolute_error, tl.poisson_deviance])
def test_an_impurity_names_the_statistic_that_it_needs(impurity):
    with pytest.raises(tl.PartError, match="needs statistic="):
        tl.grow(*numeric(), tl.cart_regression(impurity=impurity))


@pytest.mark.parametrize(("weights", "cut"), [([1, 1, 5], 2.5), ([5, 5, 1], 1.5)])
def test_the_median_is_weighted(weights, cut):
    config = tl.cart(**ABSOLUTE, max_depth=1)
    tree = tl.grow({"x": [1, 2, 3]}, [0, 10, 30], config, weights=weights)
    assert tree.root.split == tl.Threshold("x", cut)


def test_a_vanishing_weight_does_not_move_the_median():
    data, weights = {"x": [1, 2, 3], "y": [99, 1, 5]}, [5e-324, 1, 1]
    tree = tl.grow(data, "y", tl.cart(**ABSOLUTE, max_depth=1), weights=weights)
    assert [node.value for _, node in tl.walk(tree)] == [3, 1, 5]


def test_absolute_error_grows_scikit_learns_tree():
    x, y = numeric(300)
    weights = np.random.default_rng(2).uniform(0.2, 3, len(y))
    tree = tl.grow(x, y, tl.cart(**ABSOLUTE, max_depth=3), weights=weights)
    assert_like_scikit_learns(tree, "absolute_error", x, y, weights)


@settings(max_examples=12)
@given(st.lists(st.sampled_from([1, 2, 15, 16, 17, 256, 300]), min_size=1, max_size=3), st.data())
def test_running_medians_equal_those_of_each_prefix(sizes, data):
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    y = 1e9 + random.integers(data.draw(st.sampled_from([3, 1000])), size=sum(sizes))
    weights = random.choice(data.draw(st.sampled_from([[1], [1, 2], [1, 1, 1, 40]])), len(y))
    rows = read_training({"x": y * 0}, y, weights=weights, classifies=False).rows
    bounds, expected = np.cumsum([0, *sizes]), []
    for start, stop in pairwise(bounds):
        for end in range(start + 1, stop + 1):
            copies = y[start:end].repeat(weights[start:end])
            expected.append((middle := np.median(copies), abs(copies - middle).sum()))
    for choice in (False, True):
        with kernels.compiled(choice):
            assert tl.medians().running(rows, bounds).T.tolist() == np.array(expected).tolist()


@pytest.mark.parametrize("feature", ["a", "kind"])
def test_absolute_error_finds_the_best_split_of_a_column_with_missing_values(feature):
    data, y = mixed(40)
    values = np.array(data[feature], object)
    levels = sorted(set(values) - {None})
    groups = [levels[:i] for i in range(len(levels))]
    if feature == "kind":
        groups = [list(each) for size in range(len(levels)) for each in combinations(levels, size)]
    sides = [np.isin(values, group + more) for group in groups for more in ([], [None])]
    losses = [sum(abs(y[s] - np.median(y[s])).sum() for s in (side, ~side)) for side in sides[1:]]
    tree = tl.grow({feature: data[feature]}, y, tl.cart(**ABSOLUTE, max_depth=1))
    assert sum(leaf.risk for leaf in tl.leaves(tree)) == pytest.approx(min(losses))


def test_absolute_error_orders_many_levels_by_their_medians():
    level = np.arange(200) % 20
    data = {"kind": [f"k{i}" for i in level], "y": 1e12 + level % 3 // 2}
    tree = tl.grow(data, "y", tl.cart(**ABSOLUTE))
    assert len(tl.leaves(tree)) == 2
    assert (tl.predict(tree, data) == data["y"]).all()


@pytest.mark.parametrize("config", [poisson(), tl.cart(**ABSOLUTE)])
def test_the_losses_of_a_nodes_rows_add_up_to_its_risk(config):
    x, y = numeric(60)
    counts, weights = np.floor(np.exp(y)), 1 + np.arange(60) % 3
    tree = tl.grow(x, counts, attrs.evolve(config, max_depth=3), weights=weights)
    rows = read_training(x, counts, classifies=False).rows
    losses = config.statistic.loss(tl.predict(tree, x), rows)
    assert losses @ weights == pytest.approx(sum(leaf.risk for leaf in tl.leaves(tree)))
    assert np.isfinite(config.statistic.loss(np.zeros(60), rows)).all()


def test_more_than_a_thousand_classes_are_refused_before_any_search():
    x, y = numeric(4004, 2)[0], np.arange(4004) % 1001
    with pytest.raises(tl.DataError, match="1,001 classes, and the limit is 1,000"):
        tl.grow(x, y, tl.cart())
    assert len(tl.grow(x, y % 1000, tl.cart(max_depth=0)).classes) == 1000


def test_a_frame_of_costs_goes_by_its_labels():
    def costs(given):
        return tl.grow({"x": [1, 2, 3]}, [*"abb"], tl.with_costs(tl.cart(), given)).costs

    matrix = (0, 5), (1, 0)
    frame = pd.DataFrame(matrix, [*"ab"], [*"ab"])
    for each in frame, frame.iloc[::-1], frame.iloc[::-1, ::-1], pd.DataFrame(matrix):
        assert costs(each) == matrix
    with pytest.raises(ValueError, match="true classes as its index"):
        costs(frame.reset_index(drop=True))
