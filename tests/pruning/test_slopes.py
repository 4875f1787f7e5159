import pickle
import re
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from attrs import evolve

import treelib_fp as tl

pytestmark = pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")

SEARCH = tl.shared_slopes()
NUMBERS = tl.cart_regression(max_leaves=4, search=SEARCH)
CLASSES = tl.cart(max_leaves=4, search=SEARCH)


def table(size=400, holes=0.0, seed=0):
    """A trend in x, a step in z that depends on the town, and a column of noise."""
    random = np.random.default_rng(seed)
    x, z, noise = random.uniform(0, 10, (3, size))
    town = random.choice(list("abc"), size)
    y = 2 * x + 8 * (z > 6) * (town != "a") + random.normal(size=size)
    frame = pd.DataFrame({"x": x, "z": z, "town": town, "noise": noise})
    return frame.mask(random.random(frame.shape) < holes), y


def task(classes, **options):
    frame, y = table(**options)
    if not classes:
        return frame, y, NUMBERS
    return frame, np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y), CLASSES


def slopes(tree):
    return {term.feature: term.slope for term in tree.root.value.terms}


def splits(tree):
    return [node.split for _, node in tl.walk(tree) if node.children]


def score(tree, frame, y):
    scores = tl.evaluate(tree, frame, y)
    return 1 - scores.log_loss if tree.classes else scores.r2


each_task = pytest.mark.parametrize("classes", [0, 2, 3])


@each_task
def test_it_beats_a_plain_tree_of_as_many_leaves_on_new_rows(classes):
    (frame, y, config), (*new, _) = task(classes), task(classes, seed=1)
    tree, plain = tl.grow(frame, y, config), tl.grow(frame, y, evolve(config, search=None))
    assert score(tree, *new) > score(plain, *new) + 0.02
    assert next(iter(slopes(tree))) == "x"
    assert tl.from_json(tl.to_json(tree)) == pickle.loads(pickle.dumps(tree)) == tree


def test_data_without_noise_give_their_own_formula():
    x, z = (each.ravel() for each in np.mgrid[:20, :20])
    y = 3.125 * x + 40 * (z > 6)
    tree = tl.grow({"x": x, "z": z}, y, NUMBERS)
    assert (slopes(tree), splits(tree)) == ({"x": 3.125}, [tl.Threshold("z", 6.5)])
    assert tl.predict(tree, {"x": x, "z": z}) == pytest.approx(y, abs=1e-4)


def test_a_bend_gets_a_slope_on_each_side_and_no_staircase():
    x = np.arange(101.0)
    tree = tl.grow({"x": x}, y := np.where(x < 50, -x, 3 * x - 200), NUMBERS)
    terms = tree.root.value.terms
    assert [(term.slope, term.low, term.high) for term in terms] == [(-1, 0, 50), (3, 50, 100)]
    assert tl.predict(tree, {"x": x}) == pytest.approx(y, abs=1e-4)
    assert [each.text for each in tl.explain(tree, {"x": 70}).summands] == ["the leaf", "x = 70"]
    rising = tl.grow({"x": x}, y, tl.monotone(NUMBERS, {"x": 1}))
    assert (np.diff(tl.predict(rising, {"x": x})) >= 0).all()


@pytest.mark.parametrize("most", [1, 2, 3, 10])
def test_the_pieces_of_a_feature_never_overlap_and_each_counts_as_a_slope(most):
    x = np.random.default_rng(0).normal(size=500)
    config = evolve(NUMBERS, max_leaves=1, search=tl.shared_slopes(max_slopes=most))
    terms = tl.grow({"x": x}, np.sin(2 * x) + x**2, config).root.value.terms
    assert min(most, 3) <= len(terms) <= most
    assert all(a.high <= b.low for a, b in pairwise(terms))


def test_an_interaction_is_found_although_slopes_take_its_main_effects():
    random = np.random.default_rng(0)
    a, b = random.random((2, 400)) < 0.5
    y = 5 * a + 5 * b + 4 * a * b + random.normal(size=400)
    tree = tl.grow({"a": a, "b": b}, y, NUMBERS)
    corners = {"a": [False, False, True, True], "b": [False, True, False, True]}
    assert tl.predict(tree, corners) == pytest.approx([0, 5, 5, 14], abs=0.3)


def test_a_slope_that_only_stood_in_for_a_step_is_dropped():
    frame, _ = table()
    y = 10 * (frame.x > 5) + np.random.default_rng(2).normal(size=len(frame))
    tree = tl.grow(frame[["x"]], y.to_numpy(), NUMBERS)
    assert (slopes(tree), len(splits(tree))) == ({}, 1)


def test_noise_gets_no_split_and_no_slope_even_with_many_levels():
    random = np.random.default_rng(1)
    frame = {"x": random.normal(size=600), "code": random.integers(30, size=600).astype(str)}
    frame["code"] = np.char.add("c", frame["code"])
    tree = tl.grow(frame, random.normal(size=600), NUMBERS)
    assert splits(tree) == []
    assert len(slopes(tree)) <= 1


@each_task
@pytest.mark.parametrize("missing", [tl.learned_side, tl.own_branch, tl.fractions, tl.surrogates()])
def test_row_order_and_threads_change_nothing(classes, missing):
    frame, y, config = task(classes, holes=0.1, size=250)
    config, order = evolve(config, missing=missing), np.random.default_rng(0).permutation(len(y))
    tree = tl.grow(frame, y, config, threads=1)
    other = tl.grow(frame.iloc[order], y[order], config, threads=2)
    assert splits(tree) == splits(other)
    assert [x.value for x in tl.leaves(tree)] == [x.value for x in tl.leaves(other)]
    assert len(tl.leaves(tree)) <= 4
    answers = tl.predict_proba(tree, frame) if classes else tl.predict(tree, frame)
    expected = np.bincount(y) / len(y) if classes else y.mean()
    assert answers.mean(axis=0) == pytest.approx(expected, abs=0.02)


@each_task
def test_counts_are_copies_and_the_scale_of_weights_means_nothing(classes):
    frame, y, config = task(classes, size=150)
    counts = np.arange(150) % 3 + 1
    copies = tl.grow(frame.iloc[np.arange(150).repeat(counts)], y.repeat(counts), config)
    counted = tl.grow(frame, y, config, weights=counts, counts=True)
    assert (splits(counted), counted.root.value) == (splits(copies), copies.root.value)
    small, large = (tl.grow(frame, y, config, weights=counts * x, counts=False) for x in (1e-4, 70))
    assert (splits(small), small.root.value) == (splits(large), large.root.value)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1.7e9), (1e100, 0)])
def test_units_and_offsets_change_no_answer(scale, shift):
    frame, y = table()
    moved = frame.assign(x=frame.x * scale + shift)
    answers = tl.predict(tl.grow(moved, y * scale + shift, NUMBERS), moved)
    expected = tl.predict(tl.grow(frame, y, NUMBERS), frame)
    assert (answers - shift) / scale == pytest.approx(expected, abs=0.02)


def test_wild_values_neither_spoil_a_slope_nor_give_wild_answers():
    frame, y = table()
    frame.loc[:2, "x"] = 1e9, np.inf, -99_999
    tree = tl.grow(frame, y, NUMBERS)
    assert slopes(tree)["x"] == pytest.approx(2, abs=0.2)
    assert abs(tl.predict(tree, frame.assign(x=[-np.inf, 1e300] * 200))).max() < 35


def test_a_missing_value_and_a_new_level_count_as_the_average():
    frame, y = table()
    tree = tl.grow(frame[["x", "town"]], y, evolve(NUMBERS, max_leaves=1))
    assert set(slopes(tree)) == {"x", "town"}
    rows = [{"x": None, "town": town} for town in ("new", None)]
    assert tl.predict(tree, rows) == pytest.approx(y.mean(), abs=0.1)


def test_an_ordinal_has_a_slope_per_step_and_a_date_has_none():
    steps = np.arange(200) % 5
    days = [date(2024, 1, 1) + timedelta(day) for day in range(200)]
    frame = {"size": np.array(list("edcba"))[steps], "day": days}
    y = 3.0 * steps + 20 * (np.arange(200) >= 100)
    tree = tl.grow(frame, y, NUMBERS, ordered={"size": list("edcba")})
    assert slopes(tree) == {"size": 3}
    assert [split.feature for split in splits(tree)] == ["day"]


@pytest.mark.parametrize(
    ("x", "y", "config"),
    [
        ([1.0], [5.0], NUMBERS),
        (range(50), [123.456] * 50, NUMBERS),
        (range(50), ["a"] * 50, CLASSES),
        ([None] * 25 + [1] * 25, ["a"] * 25 + ["b"] * 25, CLASSES),
        ([-1.6e308, 1.6e308] * 25, ["a", "b"] * 25, CLASSES),
        (2**60 + np.arange(50), ["a"] * 25 + ["b"] * 25, CLASSES),
        (range(50), ["a"] * 25 + ["b"] * 25, CLASSES),
    ],
)
def test_degenerate_tables_are_fitted_exactly(x, y, config):
    assert tl.predict(tl.grow({"x": x}, y, config), {"x": x}).tolist() == y


def test_the_limits_and_strategies_of_the_config_hold():
    frame, y = table()

    def grown(**changes):
        return tl.grow(frame, y, evolve(NUMBERS, **changes))

    assert len(splits(grown())) > 1
    assert tl.depth(grown(max_depth=1)) == 1
    assert min(leaf.weight for leaf in tl.leaves(grown(min_leaf=90))) >= 90
    assert splits(grown(min_split=401)) == splits(grown(min_gain=1e3)) == []
    assert slopes(grown(search=tl.shared_slopes(max_slopes=0))) == {}
    assert list(slopes(grown(search=tl.shared_slopes(max_slopes=1), max_leaves=1))) == ["x"]
    assert tl.Threshold("z", 6) in splits(grown(split_numeric=lambda x: [tl.Threshold(x.name, 6)]))
    assert len(tl.leaves(grown(split_categorical=tl.multiway, max_leaves=3))) <= 3
    vetoed = splits(grown(score=tl.with_vetoes(tl.gain, lambda c: c.feature == "town")))
    assert {split.feature for split in vetoed} & {"z", "town"} == {"z"}


def test_an_identifier_does_not_win_where_the_errors_are_large():
    frame, y = table()
    y = y + np.where(frame.z > 8, np.random.default_rng(1).normal(50, 30, 400), 0)
    named = frame.assign(name=[f"row {i}" for i in range(400)])
    tree = tl.grow(named, y, NUMBERS)
    assert tree.root.children
    assert tree.root == tl.grow(frame, y, NUMBERS).root


def test_a_veto_holds_where_another_feature_has_missing_values():
    frame, y = table(holes=0.05)
    config = evolve(NUMBERS, score=tl.with_vetoes(tl.gain, lambda c: c.feature == "town"))
    assert {split.feature for split in splits(tl.grow(frame, y, config))} & {"z", "town"} == {"z"}


@pytest.mark.parametrize("seed", range(6))
def test_monotone_holds_for_any_other_values(seed):
    random = np.random.default_rng(seed)
    rows = random.uniform(0, 10, (500, 3))
    x, z, w = rows.T
    y = x + 4 * np.sin(x) * (z - 4) / 5 - 6 * (x > 8) + 3 * (w > 5) * (x > 3) + z
    y, config = (y > np.median(y), CLASSES) if seed % 2 else (y, NUMBERS)
    rows[random.random(rows.shape) < 0.05] = np.nan
    missing = [tl.learned_side, tl.fractions, tl.surrogates()][seed // 2]
    config = tl.monotone(evolve(config, max_leaves=8, missing=missing), {0: 1, 1: -1})
    tree = tl.grow(rows, y, config)
    assert 0 in [split.feature for split in splits(tree)] + list(slopes(tree))
    for column, sign in (0, 1), (1, -1):
        grid = np.repeat(rows[:60], 50, axis=0)
        grid[:, column] = np.tile(np.linspace(-1, 11, 50), 60)
        answers = tl.predict_proba(tree, grid)[:, 1] if seed % 2 else tl.predict(tree, grid)
        assert (sign * np.diff(answers.reshape(60, 50)) >= -1e-14).all()


def test_costs_move_labels_and_class_weights_move_probabilities():
    frame, y, config = task(2)
    plain, wary = tl.grow(frame, y, config), tl.grow(frame, y, tl.with_costs(config, {(1, 0): 9}))
    chances = tl.predict_proba(plain, frame)[:, 1]
    assert np.array_equal(tl.predict(wary, frame), chances > 0.1)
    heavy = tl.grow(frame, y, evolve(config, statistic=tl.class_counts(weights={1: 9})))
    assert tl.predict_proba(heavy, frame)[:, 1].mean() > chances.mean() + 0.03


@each_task
def test_forests_bins_and_prepared_data_take_it(classes):
    frame, y, config = task(classes, size=200)
    forest = tl.grow_forest(frame, y, evolve(config, choose=tl.random_features(3)), trees=3)
    assert score(forest, frame, y) > 0.4
    assert (forest.out_of_bag.accuracy if classes else forest.out_of_bag.r2) > 0.7
    binned = tl.grow(frame, y, evolve(config, bins=8))
    assert tl.grow(tl.prepare(frame, bins=8), y, config) == binned


def test_the_estimators_give_the_whole_model():
    from treelib_fp.sklearn import TreeClassifier

    frame, y, config = task(3)
    model, tree = TreeClassifier(config).fit(frame, y), tl.grow(frame, y, config)
    assert np.array_equal(model.predict_proba(frame), tl.predict_proba(tree, frame))
    assert np.array_equal(model.predict(frame), tl.predict(tree, frame))
    assert model.feature_importances_.argmax() == 0


def test_whatever_would_change_single_nodes_refuses():
    frame, y, config = task(2)
    tree, split = tl.grow(frame, y, config), tl.Threshold("x", 5)
    for call in (
        lambda: tl.grow(frame, y, tl.classifier(max_leaves=4, search=SEARCH)),
        lambda: tl.prune(tree, tl.cost_complexity(0.1)),
        lambda: tl.prune(tree, tl.reduced_error(), frame, y),
        lambda: tl.prune(tree, lambda branch: True),
        lambda: tl.shrink()(tree),
        lambda: tl.cut(tree, ()),
        lambda: tl.merge_alike(tree),
        lambda: tl.pruning_path(tree),
        lambda: tl.loss_table(frame, y, config),
        lambda: tl.refit(tree, frame, y, config),
        lambda: tl.force_split(tree, (), split, frame, y, config),
    ):
        with pytest.raises(tl.DataError, match="fitted together"):
            call()


def test_what_it_cannot_fit_is_refused_with_the_reason():
    frame, y = table(60)
    median = evolve(NUMBERS, statistic=tl.medians(), impurity=tl.absolute_error)
    for target, config, message in (
        (y, evolve(NUMBERS, max_leaves=None), r"shared_slopes\(\) searches for small trees"),
        (y, median, "the mean of one target"),
        (np.column_stack([y, y]), NUMBERS, "several targets"),
        (y > y.mean(), tl.ctree(max_leaves=4, search=SEARCH), "tests of significant"),
        (y, tl.ctree_regression(max_leaves=4, search=SEARCH), "tests of significant"),
        (y, evolve(NUMBERS, search=tl.honest(SEARCH)), "without honest"),
    ):
        with pytest.raises(tl.DataError, match=message):
            tl.grow(frame, target, config)


def test_a_dozen_rows_are_enough_for_a_clear_line_or_step():
    x = np.arange(12.0)
    assert slopes(tl.grow({"x": x}, 3 * x + 1, NUMBERS)) == {"x": pytest.approx(3, abs=0.01)}
    assert tl.evaluate(tl.grow({"x": x}, x > 5, CLASSES), {"x": x}, x > 5).accuracy == 1
    towns = {"town": list("aaaaaabbbbbb")}
    assert tl.evaluate(tl.grow(towns, 5.0 * (x > 5), NUMBERS), towns, 5.0 * (x > 5)).r2 > 0.99


def test_the_printed_numbers_are_the_model_whatever_their_offset():
    frame, y = table()
    tree = tl.grow(frame.assign(x=frame.x + 1e12), y / 1e3 + 1e9, NUMBERS)
    term = next(term for term in tree.root.value.terms if term.feature == "x")
    exact = [term.slope, term.centre, *(leaf.value.intercept for leaf in tl.leaves(tree))]
    assert set(exact) <= set(map(float, re.findall(r"-?\d[\d.]*(?:e[+-]\d+)?", str(tree))))


def test_a_stray_class_does_not_make_an_identifier_look_useful():
    random = np.random.default_rng(0)
    x, codes = random.normal(size=1000), random.permutation(1000)
    y = np.append("stray", np.where(x + 2 * random.normal(size=1000) > 0, "yes", "no")[1:])
    tree = tl.grow({"x": x, "code": [f"c{each}" for each in codes]}, y, CLASSES)
    assert tl.importances(tree) == {"x": 1.0, "code": 0.0}
