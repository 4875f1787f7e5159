import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss

import treelib_fp as tl
from tests.parts.tables import mixed, numeric, splits
from treelib_fp import kernels
from treelib_fp.table.read import read_training

LEVELS = [0.5, 0.25, 0.875, 1 / 1024]


def expected(y, weights, q):
    copies = y.repeat(weights)
    quantile = np.quantile(copies, q, method="averaged_inverted_cdf")
    return quantile, 2 * ((copies - quantile) * (q - (copies < quantile))).sum()


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("q", LEVELS)
@pytest.mark.parametrize(("values", "weights"), [(3, [1]), (1000, [1, 2]), (50, [1, 1, 1, 40])])
def test_every_batch_form_gives_numpys_quantile(compiled, q, values, weights):
    random, bounds = np.random.default_rng(values), np.cumsum([0, 1, 16, 40, 2, 17])
    y, weights = 1e9 + random.integers(values, size=76), random.choice(weights, 76)
    rows = read_training({"x": y * 0}, y, weights=weights, classifies=False).rows
    group, statistic = np.arange(5).repeat(np.diff(bounds)), tl.quantiles(q)
    members = np.arange(1, 32)[:, None] >> np.arange(5) & 1 > 0
    with kernels.compiled(compiled):
        forms = [
            (statistic.summaries(rows, bounds), [group == each for each in range(5)]),
            (statistic.running(rows, bounds), [slice(bounds[group[i]], i + 1) for i in range(76)]),
            (statistic.unions(rows, bounds, members), members[:, group]),
        ]
    for found, sets in forms:
        assert list(map(tuple, found.T)) == [expected(y[s], weights[s], q) for s in sets]


@pytest.mark.parametrize("q", [0.1, 0.9])
def test_the_first_cut_has_the_least_pinball_loss(q):
    x, y = numeric(60, 2)

    def loss(side):
        return mean_pinball_loss(y[side], np.full(side.sum(), expected(y[side], 1, q)[0]), alpha=q)

    sides = [column <= cut for column in x.T for cut in np.sort(column)[:-1]]
    least = min(side.sum() * loss(side) + (~side).sum() * loss(~side) for side in sides)
    tree = tl.grow(x, y, tl.cart(statistic=tl.quantiles(q), impurity=tl.pinball, max_depth=1))
    assert sum(leaf.risk for leaf in tl.leaves(tree)) == pytest.approx(least)
    assert 60 * mean_pinball_loss(y, tl.predict(tree, x), alpha=q) == pytest.approx(least)


@pytest.mark.parametrize("impurity", [tl.pinball, tl.absolute_error])
def test_medians_are_the_quantiles_at_a_half(impurity):
    data, y = mixed()
    half, median = (
        tl.grow(data, y, tl.cart(statistic=each, impurity=impurity, max_depth=3))
        for each in (tl.quantiles(0.5), tl.medians())
    )
    assert splits(half) == splits(median)
    assert tl.predict(half, data).tolist() == tl.predict(median, data).tolist()
    assert half.root.impurity == pytest.approx(median.root.impurity)


def test_a_cross_validated_quantile_covers_its_share_of_new_rows():
    (x, y), (new_x, new_y) = numeric(400), numeric(2000, seed=1)
    tree = tl.grow(x, y, tl.regressor(statistic=tl.quantiles(0.8), impurity=tl.pinball))
    assert tree.root.children
    assert (new_y <= tl.predict(tree, new_x)).mean() == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("q", [0, 1, 90, -0.1, np.nan])
def test_a_level_lies_between_0_and_1(q):
    with pytest.raises(ValueError, match="q must"):
        tl.quantiles(q)
