"""Tables and parts on which growth once gave a wrong answer in silence."""

import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
from attrs import frozen

import treelib_fp as tl
from treelib_fp.testing import assert_same_tree


def splits(tree):
    return [(path, node.split) for path, node in tl.walk(tree) if node.children]


def test_grow_needs_no_config():
    birds = [bird for bird in tl.datasets.penguins() if bird["body_mass_g"]]
    assert tl.grow(birds, "species") == tl.grow(birds, "species", tl.classifier())
    assert tl.grow(birds, "body_mass_g") == tl.grow(birds, "body_mass_g", tl.regressor())


def test_a_limit_below_one_is_a_share_of_the_weight():
    draw = np.random.default_rng(0)
    x, y = draw.normal(size=(300, 3)), draw.integers(2, size=300)
    tree = tl.grow(x, y, tl.cart(min_leaf=0.05, min_split=0.2))
    assert tree == tl.grow(x, y, tl.cart(min_leaf=15, min_split=60))
    assert min(leaf.weight for leaf in tl.leaves(tree)) == 15


@pytest.mark.parametrize(("counts", "expected"), [(True, 10), (False, 4), (None, None)])
def test_nodes_keep_their_observations(counts, expected):
    said = {} if counts is None else {"counts": counts}
    config = tl.cart(statistic=tl.class_counts(weights={"a": 3}))
    root = tl.grow({"x": range(4)}, [*"aabb"], config, weights=[1, 2, 3, 4], **said).root
    assert (root.weight, root.observations) == (16, expected)


def test_rounded_weights_do_not_let_many_levels_win_by_chance():
    draw = np.random.default_rng(0)
    x, weights = draw.normal(size=4000), draw.lognormal(size=4000).round(2) + 0.01
    data = {"noise": [f"shop {each}" for each in draw.integers(400, size=4000)], "x": x}
    tree = tl.grow(data, x + 2 * draw.normal(size=4000) > 0, tl.cart(max_depth=1), weights=weights)
    assert tree.root.split.feature == "x"


def relative_drop(candidate):
    return candidate.impurity_drop / candidate.impurity_before


@pytest.mark.parametrize("choose", [tl.best, tl.best_positive])
@pytest.mark.parametrize("unit", [1e-9, 1e3, 1e9])
@pytest.mark.parametrize("score", [relative_drop, tl.gain, lambda c: 1e-30 * tl.gain(c)])
def test_the_scale_of_a_score_or_a_target_changes_no_split(score, unit, choose):
    draw = np.random.default_rng(0)
    x = draw.normal(size=(200, 3))
    prices = 500 + 200 * (x[:, 2] > 0) + 30 * draw.normal(size=200)
    config = tl.cart_regression(score=score, choose=choose, max_depth=3)
    expected = tl.grow(x, prices, tl.cart_regression(max_depth=3))
    assert splits(tl.grow(x, prices * unit, config)) == splits(expected)


@pytest.mark.parametrize("score", [tl.gain, tl.chi_square, tl.twoing, tl.hellinger])
def test_what_rounding_leaves_of_a_score_is_no_gain(score):
    xor = {"p": [0, 0, 0, 1, 1, 1], "y": [*"abbabb"]}
    config = tl.cart(score=score, choose=tl.best_positive)
    assert not tl.grow(xor, "y", config, weights=[0.1, 0.7, 0.3, 0.3, 2.1, 0.9]).root.children


class SalesPerVisit(tl.Statistic):
    columns = ("visits",)

    def numbers(self, sales, rows):
        return sales, rows["visits"], sales**2 / rows["visits"], np.ones(rows.size)

    def value(self, sums):
        return sums[0] / sums[1]

    def risk(self, sums):
        return sums[2] - sums[0] ** 2 / sums[1]


@pytest.mark.parametrize("rate", [0.1, 3e-7, 7e5])
def test_rows_with_one_best_answer_are_one_leaf(rate):
    draw = np.random.default_rng(0)
    shops = {"x": draw.normal(size=200), "visits": draw.integers(1, 99, 200)}
    config = tl.cart(statistic=SalesPerVisit(), impurity=lambda t: SalesPerVisit().risk(t) / t[3])
    assert not tl.grow(shops, rate * shops["visits"], config).root.children
    doubled = rate * shops["visits"] * (1 + (shops["x"] > 0))
    assert len(tl.leaves(tl.grow(shops, doubled, config))) == 2


class Gradients(tl.Statistic):
    def numbers(self, gradient, rows):
        return gradient, np.ones(rows.size)

    def value(self, sums):
        return -sums[0] / (sums[1] + 1)

    def risk(self, sums):
        return -0.5 * sums[0] ** 2 / (sums[1] + 1)


def test_a_risk_of_zero_from_rows_that_cancel_does_not_stop_growth():
    def saved(candidate):
        return Gradients().risk(candidate.parent) - sum(map(Gradients().risk, candidate.children))

    config = tl.cart(
        statistic=Gradients(), impurity=lambda t: 0, score=saved, choose=tl.best_positive
    )
    tree = tl.grow({"x": range(8)}, [0.5] * 4 + [-0.5] * 4, config)
    assert splits(tree) == [((), tl.Threshold("x", 3.5))]


@frozen
class EvenCuts(tl.Cuts):
    def numbered(self, column):
        return super().numbered(column)[1::2]


@frozen
class ListedCuts(tl.Cuts):
    def numbered(self, column):
        return [number for number in super().numbered(column) if number % 3]


@frozen
class LowCuts(tl.Cuts):
    def split(self, column, number):
        return tl.Threshold(column.name, column.values[number])


@pytest.mark.parametrize("kind", [EvenCuts, ListedCuts, LowCuts])
def test_a_subclass_that_changes_only_a_plain_method_is_heard(kind):
    birds, config = tl.datasets.penguins()[::3], tl.cart(split_numeric=kind(tl.midpoint))
    tree = tl.grow(birds, "species", config)
    assert_same_tree(tree, tl.spec.grow(birds, "species", config))
    assert splits(tree) != splits(tl.grow(birds, "species", tl.cart()))


Spread = namedtuple("Spread", "low high")


class Extremes(tl.RowStatistic):
    def summary(self, rows):
        return Spread(rows.target.min(), rows.target.max())

    def value(self, spread):
        return (spread.low + spread.high) / 2

    def risk(self, spread):
        return spread.high - spread.low


def test_a_summary_that_is_a_named_tuple_is_the_tally():
    config = tl.cart(statistic=Extremes(), impurity=lambda spread: spread.high - spread.low)
    tree = tl.grow({"x": range(4)}, [1, 1, 5, 5], config)
    assert [leaf.tally for leaf in tl.leaves(tree)] == [Spread(1, 1), Spread(5, 5)]


def test_a_quadratic_statistic_warns_before_it_has_taken_long():
    config = tl.cart(statistic=Extremes(), impurity=lambda spread: spread.high - spread.low)
    x = np.random.default_rng(0).normal(size=(50_000, 2))
    with pytest.raises(tl.SlowPartWarning, match="quadratic"):
        tl.grow(x, x[:, 0] * x[:, 1], config)


def test_fractions_split_off_no_slivers_of_rows():
    draw = np.random.default_rng(0)
    x = draw.normal(size=(1600, 10))
    y = x[:, 0] + draw.normal(size=1600) > 0
    x[draw.random(x.shape) < 0.3] = np.nan
    assert len(tl.leaves(tl.grow(x, y, tl.cart(missing=tl.fractions)))) <= 1600


def test_fractions_of_rows_are_made_a_few_nodes_at_a_time():
    draw = np.random.default_rng(0)
    codes = draw.integers(200, size=(20_000, 3))
    y = (codes % 2).sum(axis=1) > 1
    x = np.where(draw.random(codes.shape) < 0.2, np.nan, codes)
    config = tl.id3(missing=tl.fractions, max_depth=2, min_leaf=0.0001)
    tracemalloc.start()
    tree = tl.grow(x, y, config, categorical=[0, 1, 2], threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tl.depth(tree) == 2
    assert peak < 200e6  # at once, the 32 million fractions would take five times that


def test_more_bins_than_rows_give_the_exact_tree():
    x = np.random.default_rng(0).normal(size=(2000, 2))
    exact, binned = (tl.grow(x, x[:, 0] > x[:, 1], tl.cart(bins=bins)) for bins in (None, 10**12))
    assert exact == binned


def test_random_features_searches_only_what_it_draws():
    searched = []

    def spy(column):
        searched.append(column.name)
        return tl.thresholds(column)

    x = np.random.default_rng(0).normal(size=(50, 30))
    config = tl.cart(split_numeric=spy, choose=tl.random_features(3), max_depth=1)
    assert tl.grow(x, x[:, 0] > 0, config).root.split.feature in searched
    assert len(searched) == 3
