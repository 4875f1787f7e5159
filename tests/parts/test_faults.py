"""A faulty part of any role ends the fit with an error that names it and shows its input."""

import numpy as np
import pytest
from attrs import frozen

import treelib_fp as tl
from tests.engine.parts import Halving

DATA = {"x": [1, 2, 3, 4, 5, 6, None, 8], "kind": [*"aabbccab"], "y": [0, 0, 1, 0, 1, 1, 1, 0]}


def raises(array):
    raise KeyError("oops")


def returns_nan(array):
    return np.nan


def returns_the_wrong_shape(array):
    return np.zeros((3, 11))


def returns_nothing(array):
    return None


def writes(array):
    array[0] = 1


DEEDS = [raises, returns_nan, returns_the_wrong_shape, returns_nothing, writes]


@frozen
class Faulty:
    """Does its deed to an array that `reach` finds in the part's arguments."""

    deed: object
    reach: object

    def __call__(self, *arguments):
        return self.deed(self.reach(*arguments))

    def __repr__(self):
        return "culprit"


def overriding(base, method, deed, reach, **more):
    """An instance of `base` in which one method is faulty."""
    body = {method: staticmethod(Faulty(deed, reach)), "__repr__": lambda self: "culprit"}
    return type("Culprit", (base,), body | more)()


class Mean(tl.Statistic):
    def numbers(self, target, rows):
        return np.ones(rows.size), target

    def value(self, tally):
        return tally[1] / tally[0]

    def risk(self, tally):
        return tally[1] * (1 - self.value(tally))


class RowMean(Mean, tl.RowStatistic):
    def summary(self, rows):
        return rows.size, rows.target.sum()


class LeftOut(tl.Missing):
    def places(self, children):
        return [None]

    def fallback(self, choice):
        return tl.Fallback((0.5, 0.5), (0.5, 0.5))


class First(tl.Chooser):
    def batch(self, contest):
        return np.where(contest.scores.max(axis=1) > -np.inf, contest.scores.argmax(axis=1), -1)


class LastApart(tl.Pattern):
    def counts(self, values):
        return np.ones_like(values.sizes)

    def sides(self, values, columns, numbers):
        return np.concatenate([np.arange(size) == size - 1 for size in values.sizes[columns]])

    def children(self, values, counts):
        lasts = values.sums[:, values.bounds[1:] - 1]
        return np.stack([np.add.reduceat(values.sums, values.bounds[:-1], 1) - lasts, lasts], 1)


def strategy(base, method, reach, keyword="split_categorical"):
    return lambda deed: {
        "split_numeric": lambda _: [],
        keyword: overriding(base, method, deed, reach),
    }


def statistic(base, method, reach):
    def changes(deed):
        return {"statistic": overriding(base, method, deed, reach), "impurity": Mean().risk}

    return changes


def routed(deed):
    sides = [tl.Described(["x"], "this"), tl.Described(["x"], "that")]
    split = overriding(object, "route", deed, lambda rows: rows["x"], conditions=sides)
    return {"split_numeric": lambda column: [split]}


def policy(method, reach, base=LeftOut):
    return lambda deed: {"missing": overriding(base, method, deed, reach)}


def plain(keyword, reach):
    return lambda deed: {keyword: Faulty(deed, reach)}


ROLES = {
    "impurity": (plain("impurity", lambda counts: counts), r"array\("),
    "score": (plain("score", lambda candidate: candidate.children[0]), r"Candidate\("),
    "strategy": (plain("split_numeric", lambda column: column.values), r"Column\('x'"),
    "chooser": (plain("choose", lambda node, winners: winners[0].weights), r"OpenNode\("),
    "batch chooser": (
        lambda deed: {"choose": overriding(tl.Chooser, "batch", deed, lambda c: c.scores)},
        r"array\(",
    ),
    "considers": (
        lambda deed: {"choose": overriding(First, "considers", deed, lambda _, mask: mask)},
        r"array\(",
    ),
    "shares": (strategy(tl.OneCut, "shares", lambda keys, _: keys, "split_numeric"), r"array\("),
    "counts": (strategy(LastApart, "counts", lambda values: values.sizes), r"Values\("),
    "children": (strategy(LastApart, "children", lambda values, _: values.sizes), r"Values\("),
    "sides": (strategy(LastApart, "sides", lambda values, *_: values.sizes), r"Values\("),
    "risks": (statistic(Mean, "risks", lambda totals: totals.weight), r"Totals\("),
    "answers": (statistic(Mean, "answers", lambda totals: totals.weight), r"Totals\("),
    "fallbacks": (policy("fallbacks", lambda choices: choices.weights), r"Choices\("),
    "numbers": (statistic(Mean, "numbers", lambda target, rows: target), "8 rows"),
    "weigh": (statistic(Mean, "weigh", lambda rows: rows.weights), "8 rows"),
    "risk": (statistic(Mean, "risk", lambda tally: tally), r"array\("),
    "value": (statistic(Mean, "value", lambda tally: tally), r"array\("),
    "summary": (statistic(RowMean, "summary", lambda rows: rows.target), "8 rows"),
    "running": (statistic(RowMean, "running", lambda rows, bounds: rows.weights), "rows>"),
    "places": (policy("places", lambda children: children), "given [12]"),
    "fallback": (policy("fallback", lambda choice: choice.weights), r"Choice\("),
    "route": (routed, "rows"),
    "inherit": (
        lambda deed: {"inherit": overriding(object, "__call__", deed, lambda s, *_: s, start=[0])},
        r"array\(",
    ),
    "child_states": (
        lambda deed: {
            "inherit": overriding(Halving, "child_states", deed, lambda families: families.states)
        },
        r"Families\(",
    ),
    "pruner": (plain("prune", lambda tree, training: training.site.rows.index), r"Tree\("),
    "search": (plain("search", lambda training: training.site.rows.target), "Training"),
}
ALLOWED = {
    ("chooser", returns_nothing),  # which makes a leaf
    ("value", returns_nothing),  # a node may predict anything but NaN
    ("value", returns_the_wrong_shape),
}


@pytest.mark.parametrize(
    ("role", "deed"),
    [(role, deed) for role in ROLES for deed in DEEDS if (role, deed) not in ALLOWED],
)
def test_a_faulty_part_is_named_with_its_input(role, deed):
    changes, shown = ROLES[role]
    with pytest.raises(tl.PartError, match=f"(?s)culprit.*{shown}") as caught:
        tl.grow(DATA, "y", tl.cart(**changes(deed)))
    assert len(str(caught.value)) < 1500
    if deed is raises:
        assert isinstance(caught.value.__cause__, KeyError)
    if deed is writes:  # the write itself fails, so nothing is changed
        assert isinstance(caught.value.__cause__, ValueError | TypeError)


class NotShares(LeftOut):
    def __init__(self, shares):
        self.shares = shares

    def fallback(self, choice):
        return tl.Fallback(self.shares, None)


def pattern(change):
    def sides(self, *arguments):
        return change(LastApart.sides(self, *arguments) * 1)

    return {"split_categorical": type("Odd", (LastApart,), {"sides": sides})()}


def cut_at(share):
    return {
        "split_numeric": overriding(tl.OneCut, "shares", lambda x: 0 * x + share, lambda _, x: x)
    }


class Unsure(First):
    def batch(self, contest):
        return tl.Chosen(super().batch(contest), contest.scores.max(axis=1) + 1)


class Nowhere(LeftOut):
    def places(self, children):
        return []


class Halved(tl.class_counts):
    def numbers(self, target, rows):
        return tl.OneHot(target / 2, 2)


def nan_cut(column):
    return [tl.Threshold(column.name, np.nan)]


@pytest.mark.parametrize(
    "changes",
    [
        {"split_numeric": nan_cut},
        {"split_numeric": lambda column: [3.5]},
        {"split_numeric": lambda column: [tl.Threshold("absent", 3)]},
        {"split_numeric": lambda column: [tl.Threshold("x", "three")]},
        {"split_categorical": lambda column: [tl.Threshold(column.name, "a")]},
        {"split_categorical": lambda column: [tl.Multiway(column.name, ["a", "b"])]},
        {"missing": NotShares((np.nan, np.nan))},
        {"missing": NotShares((0.7, 0.7))},
        {"missing": NotShares((1.5, -0.5))},
        {"missing": NotShares((1.0,))},
        {"missing": Nowhere()},
        {"choose": Unsure()},
        {"statistic": Halved()},
        {"split_numeric": tl.thresholds.at_least(lambda weight, schema: weight * np.nan)},
        *map(cut_at, [-0.5, 1.0, 50]),
        *map(pattern, [lambda x: x + 1, lambda x: x - 1, lambda x: 0 * x, lambda x: x[::-1]]),
    ],
)
def test_a_result_of_the_right_type_that_makes_no_sense_is_a_fault(changes):
    with pytest.raises(tl.PartError):
        tl.grow(DATA, "y", tl.cart(**changes))


@pytest.mark.parametrize("keyword", ["impurity", "score"])
def test_a_fault_in_one_candidate_of_thousands_is_found(keyword):
    def impurity(counts):
        return np.where(counts.sum() == 1234, np.nan, tl.gini(counts))[()]

    def score(candidate):
        return np.where(candidate.weights[0] == 1234, np.nan, tl.gain(candidate))[()]

    x = np.random.default_rng(0).normal(size=(3000, 1))
    config = tl.cart(**{keyword: {"impurity": impurity, "score": score}[keyword]})
    with pytest.raises(tl.PartError, match=f"{keyword} returned nan"):
        tl.grow(x, x[:, 0] > 1, config)


def test_a_split_is_given_only_the_features_that_it_describes():
    @frozen
    class Prying:
        feature: int

        @property
        def conditions(self):
            return tl.Described((self.feature,), "low"), tl.Described((self.feature,), "high")

        def route(self, rows):
            return rows[1 - self.feature] > 0

    x = np.random.default_rng(0).normal(size=(40, 2))
    with pytest.raises(tl.PartError, match=r"Prying.*KeyError"):
        tl.grow(x, x.sum(axis=1), tl.cart_regression(split_numeric=lambda c: [Prying(c.name)]))


def test_the_sound_batch_forms_that_these_spoil_are_no_fault():
    tree = tl.grow(DATA, "y", tl.cart(choose=First(), split_categorical=LastApart()), ignore="x")
    assert tree.root.split == tl.Subset("kind", ["a", "b"], ["c"])
