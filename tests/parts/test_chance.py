import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from treelib_fp.testing import Sample, assert_same_tree

pytestmark = pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")

CRITERIA = {
    "gini": (tl.cart(), 2),
    "entropy": (tl.cart(impurity=tl.entropy), 2),
    "misclassification": (tl.cart(impurity=tl.misclassification), 2),
    "scaled and shifted": (tl.cart(impurity=lambda counts: 100 * tl.gini(counts) - 70), 2),
    "eight classes": (tl.cart(impurity=tl.entropy), 8),
    "chooser": (tl.cart(choose=lambda node, winners: max(winners, key=lambda w: w.score)), 2),
    "class weights": (tl.cart(statistic=tl.class_counts(weights={0: 5})), 2),
    "variance": (tl.cart_regression(), 0),
    "deviation": (tl.cart_regression(impurity=lambda tally: np.sqrt(tally.variance)), 0),
    "medians": (tl.cart(statistic=tl.medians(), impurity=tl.absolute_error), 0),
}


def table(levels, *, signal=0.0, classes=2, rows=1000):
    """A column of many levels with this much signal, beside a number with a little."""
    random = np.random.default_rng(1)
    level, x = random.permutation(rows) % levels, random.integers(0, 9, rows)
    y = signal * random.normal(size=levels)[level] + x / 12 + random.normal(size=rows)
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    return Sample({"many": [f"level {each}" for each in level], "x": x, "y": y})


def first_feature(sample, config, **changes):
    return sample.grow(evolve(config, max_depth=1, **changes)).root.split.feature


def scores(sample, config):
    ranked = tl.rank_splits(sample.data, "y", config, features=["many"])
    return {each.split: each.score for each in ranked}


@pytest.mark.parametrize(("config", "classes"), CRITERIA.values(), ids=CRITERIA)
def test_levels_win_by_their_signal_and_not_by_their_number(config, classes):
    noise = table(200, classes=classes)
    assert first_feature(noise, config, score=tl.gain) == "many"
    assert first_feature(noise, config) == "x"
    assert first_feature(table(200, signal=1.5, classes=classes), config) == "many"


@pytest.mark.parametrize(("config", "classes"), [CRITERIA["gini"], CRITERIA["variance"]])
@pytest.mark.parametrize(("levels", "charged"), [(32, 0), (36, 60), (100, 140)])
def test_past_32_levels_the_charge_is_in_impurities_per_row(config, classes, levels, charged):
    sample = table(levels, signal=0.3, classes=classes, rows=401)
    charge = charged * sample.grow(evolve(config, max_depth=0)).root.impurity / 400
    plain = scores(sample, evolve(config, score=tl.gain))
    expected = {split: score - charge for split, score in plain.items()}
    assert scores(sample, config) == pytest.approx(expected, rel=0, abs=1e-12 * charged)


def test_an_identifier_loses_to_a_split_that_gains_nothing():
    rows = [(f"row {i}", i % 2, i // 2 % 2, (i + i // 2) % 2) for i in range(200)]
    tree = tl.grow(rows, -1, tl.cart())
    assert list(tl.importances(tree).values()) == [0, 0, 1]


UNMOVED = {
    "full": tl.cart(),
    "min_leaf": tl.cart_regression(min_leaf=5),
    "bins": tl.cart(bins=4, max_leaves=60),
    "one level": tl.cart(split_categorical=tl.one_vs_rest),
    "surrogates": tl.cart(missing=tl.surrogates()),
}


@pytest.mark.parametrize("config", UNMOVED.values(), ids=UNMOVED)
@pytest.mark.parametrize("twins", [0, 30])
def test_an_identifier_changes_no_tree(config, twins):
    data = table(300 - twins, rows=300).data
    assert tl.grow(data, "y", config).root == tl.grow(data, "y", config, ignore=["many"]).root


@pytest.mark.parametrize(("rows", "winner"), [(19, "many"), (20, "x")])
def test_an_identifier_has_at_least_20_levels(rows, winner):
    assert first_feature(table(rows, rows=rows), tl.cart()) == winner


def test_a_forest_never_splits_on_an_identifier():
    assert tl.importances(tl.grow_forest(table(300, rows=300).data, "y", trees=10))["many"] == 0


def test_a_seldom_filled_identifier_tells_only_by_its_absence():
    notes = [f"note {i}" if i % 4 == 0 else None for i in range(200)]
    data = {"note": notes, "x": [0] * 200, "y": [i % 8 == 0 for i in range(200)]}
    tree = tl.grow(data, "y", tl.cart())
    assert tree.root.split == tl.IsMissing("note")
    assert tl.depth(tree) == 1


def test_a_row_of_many_observations_makes_its_level_no_identifier():
    data, weights = table(100, signal=9, rows=100).data, np.full(100, 20)
    assert tl.grow(data, "y", tl.cart(), weights=weights, counts=True).root.split.feature == "many"
    assert tl.grow(data, "y", tl.cart(), weights=weights, counts=False).root.split.feature == "x"


def test_the_specification_passes_over_an_identifier_too():
    data = table(40, rows=40).data
    assert_same_tree(tl.grow(data, "y", tl.cart()), tl.spec.grow(data, "y", tl.cart()))


@pytest.mark.parametrize(("share", "levels"), [(0.05, 10**9), (0.3, 10**9), (1, 1000)])
@pytest.mark.parametrize("seed", range(5))
def test_sparse_noise_earns_nothing_beside_a_rare_class(share, levels, seed):
    random = np.random.default_rng(seed)
    codes, y = random.integers(levels, size=3000), random.random(3000) < 0.05
    notes = [f"note {code}" if random.random() < share else None for code in codes]
    tree = tl.grow({"note": notes}, y, tl.cart(max_depth=1, min_gain=0))
    assert not tree.root.children or tree.root.split == tl.IsMissing("note")


def test_an_identifier_alone_is_split_unless_a_gain_is_required():
    sample = table(100, rows=100).without("x")
    assert len(tl.leaves(sample.grow(tl.cart()))) == 2
    assert not sample.grow(tl.cart(min_gain=0)).root.children


def test_whole_weights_equal_copies():
    sample, config = table(50, signal=0.5, rows=200), tl.cart(max_depth=3)
    weights = np.arange(200) % 3 + 1
    copied = sample.take(np.arange(200).repeat(weights))
    counted = tl.grow(sample.data, "y", config, weights=weights, counts=True)
    assert_same_tree(counted, copied.grow(config))


@pytest.mark.parametrize("scale", [1e-3, 1e6])
@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize(("signal", "winner"), [(0, "x"), (1.5, "many")])
def test_the_charge_holds_at_any_scale_of_weights(scale, spread, signal, winner):
    weights = scale * np.random.default_rng(0).lognormal(0, spread / 2, 1000)
    assert first_feature(table(200, signal=signal).weighted(weights), tl.cart()) == winner


@pytest.mark.parametrize("missing", [tl.learned_side, tl.own_branch, tl.fractions])
@pytest.mark.parametrize("name", ["entropy", "eight classes", "deviation"])
def test_the_engine_charges_as_the_specification_does(missing, name):
    config, classes = CRITERIA[name]
    sample = table(36, signal=1, classes=min(classes, 3), rows=110)
    data = {**sample.data, "many": [None] * 8 + sample.data["many"][8:]}
    config = evolve(config, missing=missing, max_depth=1)
    assert_same_tree(tl.grow(data, "y", config), tl.spec.grow(data, "y", config), tolerance=1e-7)


def test_lookahead_gives_no_free_win_either():
    config = tl.cart(max_leaves=4, search=tl.lookahead())
    assert tl.importances(table(200).grow(config))["many"] == 0
    assert table(200, signal=1.5).grow(config).root.split.feature == "many"
