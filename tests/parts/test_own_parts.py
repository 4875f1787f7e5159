"""Parts as users write them: row-level ones, and their own splits, statistics and values."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest
from attrs import evolve, frozen

import treelib_fp as tl
from tests.parts.tables import mixed, splits

POLICIES = [tl.learned_side, tl.own_branch, tl.fractions, tl.surrogates()]


class Spread(NamedTuple):
    weight: float
    mean: float
    variance: float


@frozen
class MeanOfRows(tl.RowStatistic):
    def summary(self, rows):
        mean = np.average(rows.target, weights=rows.weights)
        return mean, np.average((rows.target - mean) ** 2, weights=rows.weights)

    def tally(self, totals):
        return Spread(totals.weight, *totals.sums)

    def value(self, tally):
        return tally.mean

    def risk(self, tally):
        return tally.weight * tally.variance


def gain_from_rows(candidate):
    def squares(*groups):
        y, weights = (np.concatenate(each) for each in zip(*groups, strict=True))
        return weights @ (y - np.average(y, weights=weights)) ** 2

    children = [(rows.target, rows.weights) for rows in tl.child_rows(candidate)]
    assert [weights.sum() for _, weights in children] == pytest.approx(candidate.weights)
    return (squares(*children) - sum(map(squares, children))) / candidate.node.weight


gain_from_rows.needs_rows = True


@pytest.mark.parametrize("missing", POLICIES, ids=repr)
@pytest.mark.parametrize("part", [{"statistic": MeanOfRows()}, {"score": gain_from_rows}])
def test_a_row_level_part_grows_the_tree_of_its_additive_twin(part, missing):
    data, y = mixed(40)
    options = {"missing": missing, "max_depth": 2}
    tree, twin = (tl.grow(data, y, tl.cart_regression(**options, **each)) for each in (part, {}))
    assert splits(tree) == splits(twin)
    np.testing.assert_allclose(tl.predict(tree, data), tl.predict(twin, data))


@frozen
class Thirds:
    feature: str
    low: float
    high: float

    @property
    def conditions(self):
        ends = [(None, self.low), (self.low, self.high), (self.high, None)]
        return [tl.Range(self.feature, *pair) for pair in ends]


@frozen
class Parity:
    feature: str

    @property
    def conditions(self):
        return [
            tl.Described([self.feature], f"{self.feature} is {word}") for word in ("even", "odd")
        ]

    def route(self, rows):
        return np.nan_to_num(rows[self.feature] % 2).astype(int)


def thirds(column):
    return [Thirds(column.name, a, b) for a in column.values for b in column.values if a < b]


def test_a_split_of_plain_conditions_predicts_prints_and_exports():
    data = {"x": range(9), "y": [*"aabbbbccc"]}
    tree = tl.grow(data, "y", tl.cart(split_numeric=thirds))
    assert tree.root.split == Thirds("x", 1, 5)
    assert tl.predict(tree, {"x": [-3, 4.5, 70, None]}).tolist() == [*"abcb"]
    assert "1 < x <= 5 → b" in str(tree)
    assert [rule({"x": 3}) for rule in tl.rules(tree)] == [False, True, False]
    assert pickle.loads(pickle.dumps(tree)) == tree


@pytest.mark.parametrize("missing", POLICIES, ids=repr)
def test_a_described_split_grows_the_tree_of_the_column_that_it_computes(missing):
    data, _ = mixed()
    y = [3 * (a or 0) % 2 + i % 7 / 10 for i, a in enumerate(data["a"])]
    computed = {"a": [a and a % 2 for a in data["a"]]}
    config = tl.cart_regression(missing=missing, split_numeric=lambda column: [Parity(column.name)])
    tree = tl.grow({"a": data["a"]}, y, config)
    twin = tl.grow(computed, y, tl.cart_regression(missing=missing))
    np.testing.assert_allclose(tl.predict(tree, data), tl.predict(twin, computed))
    assert tl.predict_one(tree, {"a": 101}) == pytest.approx(tl.predict_one(twin, {"a": 1}))
    assert "a is odd" in str(tree)


@frozen
class Interval:
    low: float
    high: float

    def __str__(self):
        return f"{self.low:g} to {self.high:g}"


class Extent(tl.RowStatistic):
    columns = ("slack",)

    def summary(self, rows):
        return (rows.target - rows["slack"]).min(), (rows.target + rows["slack"]).max()

    def value(self, tally):
        return Interval(*tally.tolist())

    def risk(self, tally):
        return tally[1] - tally[0]


def test_a_value_of_any_type_predicts_and_prints_and_a_declared_column_is_no_feature():
    data = {"x": [1, 2, 3, 4], "slack": [1, 1, 2, 2], "y": [1, 2, 11, 13]}
    tree = tl.grow(data, "y", tl.cart(statistic=Extent(), impurity=Extent().risk, max_depth=1))
    assert tree.features == ("x",)
    assert tl.predict(tree, {"x": [0, 9]}).tolist() == [Interval(0, 3), Interval(9, 15)]
    assert "x > 2.5 → 9 to 15" in str(tree)


def test_a_declared_column_must_be_there():
    with pytest.raises(tl.DataError, match="slack"):
        tl.grow({"x": [1, 2]}, [1, 2], tl.cart(statistic=Extent(), impurity=Extent().risk))


def test_a_subclass_of_a_built_in_policy_is_heard():
    class Stops(type(tl.fractions)):
        def fallback(self, choice):
            return tl.Fallback(super().fallback(choice).missing, None)

    config = tl.cart(missing=Stops(), max_depth=1)
    fallback = tl.grow(tl.datasets.penguins(), "species", config).root.fallback
    assert (sum(fallback.missing), fallback.unseen) == (pytest.approx(1), None)


def test_a_subclass_of_a_built_in_statistic_is_heard():
    class Rarest(tl.class_counts):
        def value(self, tally):
            return self.classes[int(np.argmin(tally))]

    class Floored(tl.moments):
        def value(self, tally):
            return max(tally.mean, 2.0)

    class Raised(tl.medians):
        def summary(self, rows):
            median, loss = super().summary(rows)
            return median + 10, loss

        def risk(self, tally):
            return float(super().risk(tally))

    def answers(y, **parts):
        return tl.predict(tl.grow({"x": range(4)}, y, tl.cart(**parts)), {"x": [0, 3]}).tolist()

    assert answers([*"aabb"], statistic=Rarest()) == ["b", "a"]
    assert answers([1, 1, 5, 5], statistic=Floored(), impurity=tl.variance) == [2, 5]
    assert answers([1, 1, 5, 5], statistic=Raised(), impurity=tl.absolute_error) == [11, 15]


@pytest.mark.parametrize("missing", POLICIES)
def test_a_winner_that_is_first_read_after_the_fit_is_the_same(missing):
    def seen(keep):
        kept = []

        def choose(node, winners):
            kept.extend(map(keep, winners))
            return tl.best(node, winners)

        config = tl.cart(choose=choose, missing=missing, max_depth=3)
        tl.grow(tl.datasets.penguins(), "species", config)
        return [(repr(each), each.node.path, each.levels, each.present_weight) for each in kept]

    late = seen(lambda winner: winner)
    assert len(late) > 20
    assert late == seen(evolve)


def test_best_subsets_takes_an_ordering_that_some_levels_lack():
    class Gappy(tl.moments):
        def orderings(self, totals):
            return np.where(totals.weight < 2, np.nan, super().orderings(totals))

    levels = [*range(16), *range(1, 16)]
    config = tl.cart_regression(statistic=Gappy(), split_categorical=tl.best_subsets)
    tree = tl.grow({"c": levels}, [x % 2 + 0.5 for x in levels], config, categorical=["c"])
    assert tl.predict(tree, {"c": [0, 1, 2]}).tolist() == [0.5, 1.5, 0.5]
