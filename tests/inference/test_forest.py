"""A forest answers with the mean of what its trees answer."""

import gc
import pickle
import threading
import tracemalloc
from datetime import date, timedelta

import numpy as np
import pytest
from attrs import evolve, frozen
from sklearn import metrics

import treelib_fp as tl
from tests.inference.made import DAYS, Either, any_records, any_tree, mean_of
from treelib_fp.kernels import compiled
from treelib_fp.tree.flat import STACKS
from treelib_fp.tree.packing import Packed
from treelib_fp.tree.stacks import mapped
from treelib_fp.tree.values import vote

BIRDS = [bird for bird in tl.datasets.penguins() if bird["body_mass_g"]]


def any_forest(seed):
    return tl.Forest([any_tree(seed + 4 * i, depth=3) for i in range(3)])


def numbers(rows, missing=0.0):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 4)).round(1)
    y = x[:, 0] * x[:, 1] + random.normal(size=rows)
    return np.where(random.random(x.shape) < missing, np.nan, x), y


@pytest.mark.parametrize("seed", range(8))
def test_a_forest_gives_the_mean_and_then_applies_the_costs(seed):
    forest, records = any_forest(seed), any_records(seed)
    means = np.mean([[mean_of(tree, x) for x in records] for tree in forest.trees], axis=0)
    answers = tl.predict(forest, iter(records)).tolist()
    if forest.classes:
        shares = tl.predict_proba(forest, iter(records))
        assert shares == pytest.approx(means)
        assert answers == [forest.classes[at] for at in vote(means, forest.costs)]
        expected = dict(zip(forest.classes, shares[0], strict=True))
        assert tl.predict_proba_one(forest, records[0]) == expected
    else:
        assert answers == pytest.approx(means)
    assert [tl.predict_one(forest, x) for x in records[:5]] == answers[:5]
    assert len(tl.predict(forest, [])) == 0


@pytest.mark.parametrize("seed", range(4))
def test_shap_values_add_up_to_the_forests_answer(seed):
    forest, records = any_forest(seed), any_records(seed, 5)
    values = tl.shap_values(forest, iter(records))
    assert values == pytest.approx(np.mean([tl.shap_values(x, records) for x in forest.trees], 0))
    answers = (tl.predict_proba if forest.classes else tl.predict)(forest, records)
    assert tl.shap_base(forest) + values.sum(axis=1) == pytest.approx(answers)


@pytest.mark.parametrize("seed", range(4))
def test_earlier_calls_change_no_shap_value(seed):
    forest, records = any_forest(seed), any_records(seed, 5)
    for record in records:
        tl.shap_values(forest, [dict(reversed(record.items()))])[:] = np.nan
    np.asarray(tl.shap_base(forest))[...] = np.nan
    fresh = tl.Forest(forest.trees)
    assert np.array_equal(tl.shap_values(forest, records), tl.shap_values(fresh, records))
    assert np.array_equal(tl.shap_base(forest), tl.shap_base(fresh))


@pytest.mark.parametrize("missing", [tl.learned_side, tl.own_branch, tl.fractions, tl.surrogates()])
def test_threads_blocks_and_compiling_change_no_bit(missing):
    x, y = numbers(2500, missing=0.1)
    config = tl.cart(missing=missing, max_depth=5)
    forest = tl.grow_forest(x[:200], np.digitize(y[:200], [-1, 1]), config, trees=3)
    with compiled(True):
        expected = sum(tl.predict_proba(tree, x) for tree in forest.trees) / 3
        for threads in 1, 2:
            assert np.array_equal(tl.predict_proba(forest, x, threads=threads), expected)
    with compiled(False):
        assert np.array_equal(tl.predict_proba(forest, x[:60]), expected[:60])


def test_dates_and_new_levels_are_read_afresh_for_each_table():
    days = [date(2024, 1, 1) + timedelta(day) for day in range(60)]
    data = {"day": days, "shop": list("abc") * 20}
    y = [at // 10 + 7.0 * (at % 3) for at in range(60)]
    forest = tl.grow_forest(data, y, tl.cart_regression(), trees=3)
    others = {"day": DAYS[:2], "shop": ["z", "a"]}, {"shop": list("cb") * 15, "day": days[30:]}
    for rows in data, *others, data:
        expected = sum(tl.predict(tree, rows) for tree in forest.trees) / 3
        assert np.array_equal(tl.predict(forest, rows), expected)


def test_a_forest_of_one_is_its_tree():
    tree = tl.grow(BIRDS, ["body_mass_g", "bill_depth_mm"], tl.cart_regression(max_depth=2))
    forest, target = tl.Forest([tree]), ["body_mass_g", "bill_depth_mm"]
    assert np.array_equal(tl.predict(forest, BIRDS), tl.predict(tree, BIRDS))
    assert tl.predict_one(forest, BIRDS[0]) == tl.predict_one(tree, BIRDS[0])
    assert tl.evaluate(forest, BIRDS, target) == tl.evaluate(tree, BIRDS, target)
    assert tl.importances(forest) == tl.importances(tree)


def test_importances_are_the_mean_of_the_trees_that_split():
    trees = [tl.grow(BIRDS, "species", tl.cart(max_depth=depth)) for depth in (0, 1, 3)]
    one, three = map(tl.importances, trees[1:])
    expected = {name: (one[name] + three[name]) / 2 for name in one}
    assert tl.importances(tl.Forest(trees)) == pytest.approx(expected)
    assert set(tl.importances(tl.Forest(trees[:1])).values()) == {0}


@pytest.mark.parametrize("cutoff", [None, 0.2, 0.0])
@pytest.mark.parametrize("grow", [tl.grow, lambda *given: tl.grow_forest(*given, trees=4)])
def test_the_scores_of_a_class_equal_scikit_learns(grow, cutoff):
    x, y = numbers(300, missing=0.1)
    y, weights = np.digitize(y, [-1, 0.5]), np.linspace(0.1, 2, 300)
    model = grow(x[:150], y[:150], tl.cart(max_depth=3, missing=tl.fractions))
    scores = tl.evaluate(model, x, y, weights=weights, positive=0, cutoff=cutoff)
    shares, labels = tl.predict_proba(model, x), tl.predict(model, x)
    if cutoff is not None:
        labels = np.where(shares[:, 0] >= cutoff, 0, 1 + vote(shares[:, 1:]))
    given = {"sample_weight": weights}
    assert (scores.precision, scores.recall, scores.pr_auc, scores.log_loss) == pytest.approx(
        (
            metrics.precision_score(y == 0, labels == 0, **given),
            metrics.recall_score(y == 0, labels == 0, **given),
            metrics.average_precision_score(y == 0, shares[:, 0], **given),
            metrics.log_loss(y, shares, **given),
        )
    )
    assert scores.confusion == pytest.approx(metrics.confusion_matrix(y, labels, **given))


def test_a_forest_of_rates_is_scored_with_the_exposure():
    data = {"x": [0, 1] * 20, "years": [1.0, 2.0, 3.0, 4.0] * 10}
    claims = [years * (1 + 2 * x) for x, years in zip(*data.values(), strict=True)]
    config = tl.cart(statistic=tl.rates(exposure="years"), impurity=tl.poisson_deviance)
    forest = tl.grow_forest(data, claims, config, trees=3)
    assert tl.evaluate(forest, data, claims).r2 > 0.99


@frozen
class Line:
    slope: float
    features = ("z",)

    def predict(self, rows):
        return self.slope * rows["z"]


def test_models_are_averaged_and_other_values_refused():
    tree = tl.grow({"x": [1, 2]}, [1.0, 3.0], tl.cart_regression())
    lines = tl.map_leaves(tree, lambda leaf: evolve(leaf, value=Line(leaf.value)))
    forest = tl.Forest([tree, lines])
    assert tl.predict(forest, {"x": [1, 2], "z": [5, 5]}).tolist() == [3, 9]
    assert tl.predict_one(forest, {"x": 2, "z": 5}) == 9
    with pytest.raises(TypeError, match="no class probabilities"):
        tl.predict_proba(forest, {"x": [1]})
    words = tl.map_leaves(tree, lambda leaf: evolve(leaf, value="many"))
    with pytest.raises(TypeError, match=r"answers 'many'.*forest\.trees"):
        tl.predict(tl.Forest([words]), {"x": [1]})


def test_a_split_of_the_users_stays_in_the_callers_thread():
    threads = set()

    class Watched(Either):
        def route(self, rows):
            threads.add(threading.get_ident())
            return super().route(rows)

    leaf = (tree := any_tree(1, depth=0)).root
    root = tl.Branch(Watched(), (leaf, leaf), tl.Fallback(), *leaf.figures)
    rows = {"x": np.zeros(4000), "colour": ["red"] * 4000}
    tl.predict(tl.Forest([evolve(tree, root=root)]), rows, threads=2)
    assert threads == {threading.get_ident()}


@pytest.mark.parametrize(
    "use",
    [
        *[tl.to_text, tl.rules, tl.leaves, tl.depth, tl.to_dot, tl.to_html, tl.to_python],
        *[lambda x, f=f: f(x, BIRDS) for f in (tl.apply, tl.segments)],
        lambda x: tl.explain(x, BIRDS[0]),
        lambda x: tl.to_sql(x, dialect="sqlite"),
    ],
)
def test_a_call_for_one_tree_points_to_the_trees(use):
    with pytest.raises(TypeError, match=r"forest\.trees"):
        use(any_forest(0))


@pytest.mark.parametrize("weight", [1, 200, 0.3, 2**40])
@pytest.mark.parametrize("target", ["species", "body_mass_g"])
def test_packing_loses_no_bit(target, weight):
    preset = tl.cart if target == "species" else tl.cart_regression
    tree = tl.grow(BIRDS, target, preset(max_depth=3), weights=[weight] * len(BIRDS))
    flat = evolve(tree.flat, risks=np.resize([-0.0, -128.0, 128.0], len(tree.flat)))
    again = pickle.loads(pickle.dumps(Packed.of(flat))).flat()

    def bits(array):
        cells = repr(array.tolist()) if array.dtype == object else array.tobytes()
        return array.dtype, array.shape, cells

    for name in STACKS:
        assert mapped(bits, getattr(again, name)) == mapped(bits, getattr(flat, name))
    packed = tree.packed()
    assert (packed, hash(packed), repr(packed)) == (tree, hash(tree), repr(tree))


@pytest.mark.parametrize("classes", [0, 2, 10])
def test_a_forest_in_use_is_no_larger_than_scikit_learns(classes):
    x, y = numbers(2000)
    y = y.argsort().argsort() % classes if classes else y
    grown = tl.grow_forest(x, y, trees=2, weights=np.linspace(1, 2, 2000))
    nodes, stored = sum(len(tree.unpacked().flat) for tree in grown.trees), pickle.dumps(grown)
    tl.predict(grown, x[:1])
    tracemalloc.start()
    forest = pickle.loads(stored)
    tl.predict(forest, x[:1]), tl.importances(forest), str(forest), hash(forest)
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size <= nodes * (64 + 8 * max(classes, 1))


def test_a_lead_within_rounding_wins_only_with_exact_ties():
    leaf = tl.Leaf("a", 0.6, 0.5, (0.3, 0.1 + 0.2))
    tree, rows = tl.Tree(leaf, tl.Layout((tl.Feature("x"),), ("x",)), "ab"), {"x": [1]}
    exact = tl.Forest([tree], exact_ties=True)
    assert tl.predict_one(tl.Forest([tree]), {"x": 1}) == "a"
    for forest in exact, tl.from_json(tl.to_json(exact)), pickle.loads(pickle.dumps(exact)):
        assert (*tl.predict(forest, rows), tl.evaluate(forest, rows, ["b"]).accuracy) == ("b", 1)


def test_a_row_that_stops_gets_each_trees_branch():
    forest = tl.grow_forest(BIRDS, "species", tl.id3(), features=["island", "sex"], trees=3)
    rows = {"island": ["Dream", "Atlantis", "Biscoe"] * 9, "sex": ["male", "female", None] * 9}
    assert -1 in tl.apply(forest.trees[0], rows)
    expected = sum(tl.predict_proba(tree, rows) for tree in forest.trees) / 3
    assert np.array_equal(tl.predict_proba(forest, rows), expected)
