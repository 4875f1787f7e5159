"""Survival trees from end to end."""

import pickle
import re
import sqlite3
from contextlib import closing
from datetime import timedelta
from functools import partial

import attrs
import numpy as np
import pandas as pd
import pytest

import treelib_fp as tl
from treelib_fp import spec
from treelib_fp.inference.concordance import concordance
from treelib_fp.kernels import compiled
from treelib_fp.testing import assert_same_tree


def trial(size=300, seed=0, effect=1.5):
    """`x` above 0 raises the hazard. `late` only decides how long a row is followed."""
    random = np.random.default_rng(seed)
    x, late = random.normal(size=(2, size))
    ends, lost = random.exponential(np.exp([-effect * (x > 0), late]))
    frame = pd.DataFrame({"x": x, "late": late, "site": random.choice([*"abc"], size)})
    return frame.assign(time=np.minimum(ends, lost), died=1 * (ends <= lost))


def config(**changes):
    return tl.cart_survival(**{"event": "died", **changes})


def curve_of(rows):
    return tl.Curve(rows["time"], rows["died"], 1 - rows["died"])


def answers(tree):
    return [(node.value, node.weight, node.tally.events) for _, node in tl.walk(tree)]


DATA, NEW = trial(), trial(seed=1)
HOLED = DATA.assign(x=DATA["x"].where(DATA.index % 4 > 0))
FEATURES, TIMES = ["x", "late", "site"], [0, 0.1, 0.5, 2, np.inf]
SMALL = config(max_depth=2)


@pytest.fixture(scope="module")
def tree():
    return tl.grow(DATA, "time", SMALL)


@pytest.fixture(scope="module")
def forest():
    return tl.grow_forest(DATA, "time", config(choose=tl.random_features(2)), trees=8)


@pytest.mark.parametrize("policy", [tl.learned_side, tl.own_branch, tl.surrogates()])
def test_a_leaf_holds_the_curve_of_its_rows(policy):
    tree = tl.grow(HOLED, "time", config(missing=policy))
    leaves, rows = tl.leaves(tree), HOLED[FEATURES]
    at = tl.apply(tree, rows)
    curves = [curve_of(part) for _, part in HOLED.groupby(at)]
    assert [leaf.tally for leaf in leaves] == curves
    assert tree.root.tally == curve_of(HOLED)
    assert tl.predict(tree, rows).tolist() == [curves[i].median for i in at]
    assert np.array_equal(tl.predict_survival(tree, rows, TIMES), [curves[i].at(TIMES) for i in at])


def test_a_shared_row_gets_the_mean_of_its_curves():
    tree = tl.grow(HOLED, "time", config(missing=tl.fractions, max_depth=1))
    times, row = tree.root.tally.times, {"x": None}
    assert [x.tally.at_risk[0] for x in tl.leaves(tree)] == pytest.approx(tree.flat.weights[1:])
    mean = sum(leaf.weight / 300 * leaf.tally.at(times) for leaf in tl.leaves(tree))
    assert tl.predict_survival(tree, [row], times)[0] == pytest.approx(mean)
    median = times[mean < 0.5][0]
    assert tl.predict(tree, [row])[0] == tl.predict_one(tree, row) == median
    assert tl.explain(tree, row).prediction == median
    for export in partial(tl.to_sql, dialect="sqlite"), tl.to_python:
        with pytest.raises(tl.TreelibError, match="mixture of curves"):
            export(tree)


def test_a_forest_gets_the_mean_of_its_curves(forest):
    rows, times = NEW[:30], np.sort(DATA["time"])
    mean = np.mean([tl.predict_survival(each, rows, times) for each in forest.trees], axis=0)
    assert tl.predict_survival(forest, rows, times) == pytest.approx(mean)
    plain = (abs(mean - 0.5) > 1e-6).all(axis=1)
    medians = np.array([np.append(times[each < 0.5], np.inf)[0] for each in mean])
    assert plain.sum() > 20
    assert np.array_equal(tl.predict(forest, rows)[plain], medians[plain])


def test_out_of_bag_scores_are_those_of_new_rows(forest):
    new, own = (tl.evaluate(forest, data, "time").concordance for data in (NEW, DATA))
    assert forest.out_of_bag.concordance == pytest.approx(new, abs=0.05)
    assert own > forest.out_of_bag.concordance + 0.1 > 0.7


@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_concordance_counts_every_pair(is_compiled):
    random = np.random.default_rng(0)
    (times, risks), weights = random.integers(0, 9, (2, 90)) / 1, random.uniform(1, 2, 90)
    events = random.random(90) < 0.6
    first = events[:, None] & ((times[:, None] < times) | ((times[:, None] == times) & ~events))
    right = np.sign(risks[:, None] - risks) / 2 + 0.5
    expected = np.average(right, weights=first * np.outer(weights, weights))
    with compiled(is_compiled):
        assert concordance(times, events, risks, weights) == pytest.approx(expected)


def test_hazard_ratios_are_events_over_those_expected(tree):
    ratios = tl.hazard_ratios(tree)
    expected = DATA.assign(n=tree.root.tally.hazard(DATA["time"])).groupby(tl.apply(tree, DATA))
    wanted = (expected["died"].sum() + 1) / (expected["n"].sum() + 1)
    assert [leaf.value for leaf in tl.leaves(ratios)] == pytest.approx(wanted.tolist())
    assert str(ratios).startswith("hazard ratio")
    assert tl.shap_values(ratios, NEW[:3]).shape == (3, 3)


PRUNERS = [
    tl.cross_validated(folds=4),
    tl.cross_validated(folds=4, rule=tl.one_standard_error),
    tl.cost_complexity(0.05),
    tl.reduced_error(),
]


@pytest.mark.parametrize("pruner", PRUNERS, ids=repr)
def test_pruning_keeps_the_signal(pruner):
    tree = tl.grow(DATA, "time", config(prune=pruner))
    assert tree.root.split.feature == "x"
    assert len(tl.leaves(tree)) < 9
    assert tl.importances(tree)["x"] > 0.7
    assert tree.root.tally == curve_of(DATA)


def test_censoring_is_no_signal():
    trees = (tl.grow(trial(200, x, 0), "time", config(prune=PRUNERS[1])) for x in range(4))
    assert [len(tl.leaves(tree)) for tree in trees] == [1] * 4


def test_a_grown_tree_is_pruned_without_its_config():
    whole, pruner = tl.grow(DATA, "time", config()), PRUNERS[0]
    assert tl.prune(whole, pruner, DATA, "time") == tl.grow(DATA, "time", config(prune=pruner))
    assert 1 < len(tl.leaves(tl.prune(whole, tl.reduced_error(), NEW, "time"))) < 12
    with pytest.raises(tl.DataError, match="that grew it"):
        tl.prune(whole, pruner, NEW, "time", config())


def test_a_folds_tree_cannot_tell_which_of_the_other_rows_fared_worse():
    def first_half(training):
        rows = training.site.rows.take(slice(150))
        trees.extend(training.fits([tl.Site(rows)]))
        return trees[-1]

    trees, swapped = [], DATA.copy()
    for name in "time", "died":
        swapped.loc[150:, name] = DATA[name].to_numpy()[:149:-1]
    for table in DATA, swapped:
        tl.grow(table, "time", config(search=first_half))
    assert trees[0] == trees[1]
    assert trees[0].root.tally == curve_of(DATA[:150])


def test_the_half_that_chooses_has_a_hazard_of_its_own():
    class FirstHalf(tl.honest):
        def halves(self, training):
            rows, own = training.site.rows, training.changed(search=None)
            return own.at(tl.Site(rows.take(slice(150)))), rows.take(slice(150, None))

    tree = tl.grow(DATA, "time", config(search=FirstHalf()))
    assert tree.flat.risks == pytest.approx(tl.grow(DATA[:150], "time", config()).flat.risks)


def test_the_held_out_loss_is_the_deviance_under_the_folds_own_hazard():
    data = DATA.assign(half=DATA.index % 2)
    (row,) = tl.loss_table(data, "time", config(max_depth=0), groups="half")
    total = 0
    for half in 0, 1:
        seen, unseen = data[data["half"] == half], data[data["half"] != half]
        first = seen["time"][seen["died"] == 1].min()
        expected = curve_of(seen).hazard(unseen["time"].clip(first))
        total += 2 * (expected - unseen["died"] * (1 + np.log(expected))).sum()
    assert row.loss == pytest.approx(total / 300)


def test_refit_gives_new_curves_and_an_empty_leaf_its_parents(tree):
    rows = NEW[NEW["x"] > 0.5]
    new = tl.refit(tree, rows, "time", SMALL)
    assert new.root.tally == curve_of(rows)
    assert tl.leaves(new)[0].weight == tl.leaves(new)[0].tally.events == 0
    far = [{"x": -9, "late": 0, "site": "a"}]
    assert tl.predict(new, far) == new.root.value
    assert np.array_equal(tl.predict_survival(new, far, TIMES)[0], new.root.tally.at(TIMES))


def test_an_empty_node_words_a_median_that_is_not_reached(tree):
    new = tl.refit(tree, NEW[NEW["x"] > 0.5].assign(died=lambda x: x.index % 9 == 0), "time", SMALL)
    assert "→ not reached  [n=0" in str(new)
    for shown in str, tl.rules, tl.to_dot, tl.to_html, partial(tl.segments, data=NEW):
        assert not re.search(r"\binf\b", str(shown(new)))


def test_a_tree_that_is_refitted_to_another_event_is_scored_on_that(tree):
    rows = NEW.assign(relapsed=NEW.index % 2)
    new = tl.refit(tree, rows, "time", config(event="relapsed"))
    assert tl.evaluate(new, rows, "time").events == 150


def test_edits_and_searches_give_every_node_its_curve(tree):
    forced = tl.force_split(tree, (0,), tl.Threshold("late", 0.0), DATA, "time", SMALL)
    ahead = tl.grow(DATA, "time", config(search=tl.lookahead(), max_depth=2))
    for each in forced, ahead:
        assert all(x.tally.at_risk[0] == x.weight for _, x in tl.walk(each))
    assert tl.grow(DATA, "time", config(search=tl.honest())).root.tally.at_risk[0] == 150


@pytest.mark.parametrize(
    ("statistic", "impurity"), [("survival", "poisson_deviance"), ("log_rank", "variance")]
)
@pytest.mark.filterwarnings("error")
def test_the_specification_grows_the_same_tree(statistic, impurity):
    own = attrs.evolve(
        SMALL, statistic=getattr(tl, statistic)(event="died"), impurity=getattr(tl, impurity)
    )
    assert_same_tree(spec.grow(DATA[:60], "time", own), tl.grow(DATA[:60], "time", own))


def test_counts_are_copies_and_the_order_of_rows_is_nothing():
    rows, own = DATA[:120].assign(n=1 + DATA.index[:120] % 3), config(prune=PRUNERS[0])
    copies = rows.loc[rows.index.repeat(rows["n"])].drop(columns="n").sample(frac=1, random_state=0)
    assert_same_tree(
        tl.grow(rows, "time", own, weights="n", counts=True), tl.grow(copies, "time", own)
    )


def test_only_the_order_of_times_and_the_ratios_of_weights_matter(tree):
    own = config(max_depth=2, min_leaf=1 / 30)
    other = tl.grow(DATA.assign(time=DATA["time"] ** 3), "time", own, weights=np.full(300, 1e-3))
    assert tl.hazard_ratios(other).flat.values == pytest.approx(tl.hazard_ratios(tree).flat.values)


def test_rows_without_events_are_not_split():
    data = {"x": np.sqrt(range(99)), "time": range(1, 100), "died": [1] + [0] * 98}
    assert len(tl.leaves(tl.grow(data, "time", config(min_leaf=None)))) == 2


def test_models_are_stored_whole_and_hold_each_row_once(forest):
    tree = tl.grow(HOLED, "time", config(missing=tl.fractions), weights=1 + DATA["late"] ** 2)
    for model in tree, forest:
        for copy in tl.from_json(tl.to_json(model)), pickle.loads(pickle.dumps(model)):
            assert copy == model
            assert tl.evaluate(copy, NEW, "time") == tl.evaluate(model, NEW, "time")
    deep = tl.grow(trial(3000), "time", config())
    assert tl.depth(deep) > 12
    assert len(pickle.dumps(deep)) < 60 * 3000


def test_exports_answer_with_medians_that_may_be_infinite():
    data = DATA.assign(died=DATA["died"] * (DATA["time"] < 0.3))
    medians = tl.predict(tree := tl.grow(data, "time", SMALL), data).tolist()
    assert min(medians) < max(medians) == np.inf
    exec(tl.to_python(tree), module := {})
    assert list(map(module["predict"], data[FEATURES].to_dict("records"))) == medians
    with closing(sqlite3.connect(":memory:")) as database:
        data.to_sql("t", database)
        found = database.execute(f"SELECT {tl.to_sql(tree, dialect='sqlite')} FROM t").fetchall()
    assert [each for (each,) in found] == medians


@pytest.mark.parametrize(
    ("censored", "ended", "event_value"),
    [
        (False, True, None),
        ("0", "1", None),
        ("FALSE", "TRUE", None),
        ("no", "yes", None),
        (1, 2, 2),
        ("1", "2", "2"),
        (1, 0, 0),
        ("alive", "dead", "Dead"),
    ],
)
def test_any_coding_of_the_event_gives_one_tree(tree, censored, ended, event_value):
    data = DATA.assign(died=DATA["died"].map({0: censored, 1: ended}))
    other = tl.grow(data, "time", config(max_depth=2, event_value=event_value))
    assert answers(other) == answers(tree)
    stored = tl.from_json(tl.to_json(other))
    assert tl.evaluate(stored, data, "time") == tl.evaluate(tree, DATA, "time")


def test_plain_rows_need_no_event_to_predict():
    array = DATA[["x", "late", "time", "died"]].to_numpy()
    tree = tl.grow(array, -2, config(event=3))
    assert tree.features == (0, 1)
    assert np.array_equal(tl.predict(tree, array[:, :2]), tl.predict(tree, array))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"died": 0}, "no events.*'died' holds only 0"),
        ({"died": DATA["died"] + 1}, "'died' is not binary.*holds 1, 2.*event_value"),
        ({"died": DATA.index % 3}, "not binary.*holds 0, 1, 2"),
        ({"died": DATA["died"].map({0: "alive", 1: "dead"})}, "not binary.*'alive', 'dead'"),
        ({"died": DATA["died"].where(DATA.index > 0)}, "'died' has missing values"),
        ({"time": DATA["time"] - 1}, "cannot be negative"),
        ({"time": DATA["time"].where(DATA.index > 0)}, "'time' is missing"),
        ({"time": DATA["time"].round() * timedelta(1)}, "'time'.*timedelta"),
    ],
)
def test_bad_input_is_named(tree, change, words):
    with pytest.raises(tl.DataError, match=words):
        tl.grow(DATA.assign(**change), "time", SMALL)
    with pytest.raises(tl.DataError, match=words):
        tl.evaluate(tree, DATA.assign(**change), "time")


def test_what_cannot_work_says_why(tree):
    plain = tl.grow(DATA, "time", tl.cart_regression(max_depth=1))
    for call, words in [
        (lambda: tl.grow(DATA, ["time", "died"], SMALL), "one column of times"),
        (lambda: tl.grow(DATA, "died", SMALL), "one column of times"),
        (lambda: config(event=DATA["died"]), "name of a column"),
        (lambda: tl.predict_survival(tree, DATA, [timedelta(1)]), "plain numbers"),
        (lambda: tl.predict_survival(plain, DATA, [1]), "survival curves"),
        (lambda: tl.hazard_ratios(plain), "survival curves"),
        (lambda: tl.shap_values(tree, DATA), "hazard_ratios"),
        (lambda: tl.segments(tl.hazard_ratios(tree), DATA, "time"), "cannot measure"),
        (lambda: tl.segments(tree, DATA.assign(died=0), "time"), "no events"),
        (lambda: tl.prune(tree, tl.shrink()), "cannot be shrunk"),
        (lambda: tl.pruning_path(tree, loss=tl.squared_loss), "censoring"),
        (lambda: tl.monotone(SMALL, {"x": 1}), "cannot hold survival"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            call()


def test_a_statistic_of_ones_own_describes_nodes_from_their_rows():
    class Longest(tl.moments):
        def describe(self, rows, starts, stops):
            times = [float(rows.target[a:b].max()) for a, b in zip(starts, stops, strict=True)]
            return times, times

    tree = tl.grow(DATA, "time", tl.cart_regression(statistic=Longest(), max_depth=3))
    longest = DATA.groupby(tl.apply(tree, DATA))["time"].transform("max")
    assert tl.predict(tree, DATA).tolist() == longest.tolist()
    assert tree.root.value == DATA["time"].max()
