import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from scipy import stats

import treelib_fp as tl
from tests.benchmarks.conditional import WORK, unrelated
from tests.peers.programs import random_frame
from treelib_fp import spec
from treelib_fp.api.growing import table_for
from treelib_fp.engine.fit import Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.kernels import compiled
from treelib_fp.parts.independence import independence, log_tail
from treelib_fp.tree.nodes import preorder

pytestmark = pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")

FRAME = random_frame(0, 300, 3)
AMOUNTS = random_frame(1, 300, 0)
TIMES = AMOUNTS.assign(y=np.exp(AMOUNTS["y"]), event=[0, 1] * 150)
FOREST = tl.random_features(2, choose=tl.significant(1))


def p_values(tree):
    return [node.p_value for node in preorder(tree.root) if node.children]


def statistics(data, target, config=None, **reading):
    return {x.feature: x.statistic for x in tl.rank_features(data, target, config, **reading)}


@pytest.mark.parametrize("freedom", [1, 2, 3, 8, 101, 2000])
def test_the_tail_is_that_of_chi_squared(freedom):
    points = np.array([0, 1e-6, 0.5, 7, freedom, 90, 1200, 1402])
    found = [log_tail(x, freedom) for x in points]
    assert found == pytest.approx(stats.chi2.logsf(points, freedom), rel=1e-9, abs=1e-11)


def test_the_tail_goes_on_where_floats_end():
    assert log_tail(1e6, 1) == pytest.approx(np.log(2) + stats.norm.logsf(1e3), rel=1e-14)


@pytest.mark.parametrize("target", ["c2", "n3", ["n3", "n1"]])
@pytest.mark.parametrize("feature", ["c1", "n0"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_statistic_is_the_quadratic_form_of_the_rows_with_a_value(target, feature, weighted):
    frame = FRAME.dropna(subset=["c2", "n3", "n1"])
    frame = frame.assign(w=np.random.default_rng(0).uniform(1, 9, len(frame)) if weighted else 1)
    own = frame.dropna(subset=feature)
    w = own["w"].to_numpy(float)
    if target == "c2":  # each class's weights are brought to a mean of 1
        w = w / frame.groupby("c2")["w"].transform("mean")[own.index].to_numpy()
    g, h = (pd.get_dummies(pd.DataFrame(own[x])).to_numpy(float) for x in (feature, target))
    g, h = (x - w @ x / w.sum() for x in (g, h))
    a, b = (np.linalg.pinv(x.T * w**2 @ x, 1e-9) for x in (g, h))
    t = g.T * w @ h
    expected = np.trace(a @ t @ b @ t.T) * (w @ w) * (1 - 1 / len(w))
    found = statistics(frame, target, features=[feature], weights="w")
    assert found == {feature: pytest.approx(expected, rel=1e-10)}


STEPS = np.random.default_rng(0).integers(0, 900, 40)
MOMENTS = pd.Timestamp("2020-01-01") + pd.to_timedelta(STEPS, "D")


@pytest.mark.parametrize(
    "column",
    [
        STEPS * 1e-300,
        (STEPS - 450) * 3.9e305,
        STEPS + 2.0**52,
        (STEPS - 450) * 2**54,
        STEPS.astype(np.uint64) + np.uint64(2**63),
        MOMENTS,
        MOMENTS.tz_localize("UTC"),
        list(MOMENTS.date),
        pd.to_timedelta(STEPS, "s"),
        [dt.time(*divmod(int(x), 60)) for x in STEPS],
    ],
)
def test_units_and_offsets_change_no_test(column):
    y = STEPS + 900 * np.random.default_rng(1).normal(size=len(STEPS))
    expected = (len(y) - 1) * np.corrcoef(STEPS, y)[0, 1] ** 2
    assert statistics({"x": column}, y * 1e-9 + 1e-3) == {"x": pytest.approx(expected)}


def test_an_infinity_lies_one_range_beyond_the_other_values():
    y = [0.5, 1.0, 3.0, 2.0, 7.0]
    found = statistics({"a": [-np.inf, 0, 1, 4, np.inf], "b": [-4, 0, 1, 4, 8]}, y)
    assert found["a"] == pytest.approx(found["b"])


def test_the_levels_of_an_ordinal_that_occur_are_a_step_apart():
    data = {"size": [*"SLMSLL"], "step": [0, 2, 1, 0, 2, 2]}
    found = statistics(data, [0.5, 3, 1, 1, 2, 4], ordered={"size": ["S", "M", "M+", "L"]})
    assert found["size"] == pytest.approx(found["step"])


def test_only_features_that_vary_count_as_tests():
    padded = FRAME.assign(same=1.0, none=np.nan, word="a")
    assert tl.rank_features(padded, "y") == tl.rank_features(FRAME, "y")


@pytest.mark.parametrize("work", WORK[-2:])
def test_noise_is_split_about_alpha_of_the_time_and_by_any_column(work):
    random = np.random.default_rng(0)
    roots = [unrelated(work, random, alpha=1, max_depth=1) for _ in range(150)]
    assert 0.18 < np.mean([root.p_value <= 0.3 for root in roots]) < 0.42
    chosen = pd.Series([root.split.feature for root in roots]).value_counts()
    assert len(chosen) == 6
    assert stats.chisquare(chosen).pvalue > 0.001


def test_the_runner_up_is_tried_but_never_a_third():
    y = np.r_[np.full(5, 9.0), np.arange(55) % 2]
    rare, wide = np.arange(60) < 5, np.arange(60) < 15
    assert tl.grow({"wide": wide, "a": rare}, y, tl.ctree_regression()).root.split.feature == "wide"
    for grow in (tl.grow, spec.grow):
        assert not grow(
            {"wide": wide, "a": rare, "b": rare}, y, tl.ctree_regression()
        ).root.children


def test_the_last_of_equal_features_is_cut_at_a_value_that_it_has():
    x = np.arange(40.0)
    root = tl.grow({"a": x, "b": 3 * x}, x > 19, tl.ctree()).root
    assert root.split == tl.Threshold("b", 57.0)


def test_a_child_needs_a_hundredth_of_its_parent():
    x = np.arange(2000.0)
    assert tl.grow({"x": x}, x < 10, tl.ctree()).root.split == tl.Threshold("x", 19.0)


@pytest.mark.parametrize(("classes", "seed"), [(0, 0), (2, 1), (6, 2), (9, 3)])
def test_the_best_subset_of_many_levels_is_found(classes, seed):
    random = np.random.default_rng(seed)
    x = np.r_[np.arange(15), random.integers(15, size=45)]
    y = random.integers(classes, size=60) if classes else random.standard_cauchy(60)
    config = (tl.ctree if classes else tl.ctree_regression)(alpha=1, max_depth=1, min_leaf=20)
    tree = tl.grow({"x": x}, y, config, categorical=["x"])
    h = pd.get_dummies(y).to_numpy(float) if classes else y[:, None]
    h = (h - h.mean(axis=0)) / np.sqrt(h.sum(axis=0) if classes else 1)

    def between(sides):
        sizes = sides.sum(axis=-1)
        return ((sides @ h) ** 2).sum(axis=-1) / (sizes * (60 - sizes)) * (abs(sizes - 30) <= 10)

    best = between(np.arange(1, 2**14)[:, None] >> x & 1).max()
    assert between(np.isin(x, tree.root.split.values)) == pytest.approx(best)


def test_beyond_thirty_levels_the_subsets_are_prefixes():
    frame = random_frame(2, 400, 0, levels=(40, 14, 3))[["c0", "c1", "c2", "y"]]
    ours, plain = (
        tl.rank_splits(frame, "y", tl.ctree_regression(split_categorical=x), features=["c0"])
        for x in (tl.best_subsets, tl.subsets)
    )
    assert [x.split for x in ours] == [x.split for x in plain] != []


@pytest.mark.parametrize(
    ("frame", "config"),
    [
        (FRAME, tl.ctree(alpha=0.5)),
        (FRAME, tl.ctree(alpha=0.5, missing=tl.fractions, max_leaves=3)),
        (FRAME, tl.ctree(missing=tl.own_branch, choose=FOREST)),
        (AMOUNTS, tl.ctree_regression(missing=tl.surrogates(), max_depth=2)),
    ],
)
def test_the_specification_agrees(frame, config):
    ours, specified = (grow(frame[:70], "y", config) for grow in (tl.grow, spec.grow))
    assert str(ours) == str(specified)
    assert p_values(ours) == p_values(specified) != []


def test_counts_copies_and_the_order_of_rows_change_nothing():
    counts = np.random.default_rng(0).integers(1, 4, len(FRAME))
    tree = tl.grow(FRAME, "y", tl.ctree(), weights=counts, counts=True)
    copies = tl.grow(FRAME.loc[FRAME.index.repeat(counts)][::-1], "y", tl.ctree())
    assert (tree, p_values(tree)) == (copies, p_values(copies))
    with pytest.raises(tl.DataError, match="counts=True"):
        tl.grow(FRAME, "y", tl.ctree(), weights=counts)


@pytest.mark.parametrize("reading", [{}, {"weights": np.resize([1, 3], 300), "counts": True}])
def test_class_weights_change_no_test(reading):
    weighed = tl.ctree(statistic=tl.class_counts(weights={FRAME["y"][0]: 50}))
    plain, found = (tl.rank_features(FRAME, "y", each, **reading) for each in (tl.ctree(), weighed))
    assert [x.statistic for x in found] == pytest.approx([x.statistic for x in plain])


def test_weights_that_count_nothing_add_no_evidence():
    heavy = statistics(FRAME, "y", weights=np.full(len(FRAME), 1000), counts=False)
    assert heavy == pytest.approx(statistics(FRAME, "y"))


def test_the_copies_of_a_bootstrap_add_no_evidence():
    random, split = np.random.default_rng(0), []
    for _ in range(30):
        x, y = random.normal(size=(100, 5)), random.normal(size=100)
        forest = tl.grow_forest(x, y, tl.ctree_regression(max_depth=1), trees=5)
        split += [bool(tree.root.children) for tree in forest.trees]
    assert np.mean(split) < 0.12


def test_a_forest_does_not_depend_on_its_threads():
    one, two = (
        tl.grow_forest(FRAME, "y", tl.ctree(choose=FOREST), trees=4, threads=x) for x in (1, 2)
    )
    assert tl.to_json(one) == tl.to_json(two)
    assert all(None not in p_values(tree) for tree in one.trees)


def test_survival_times_are_scored_on_batches():
    x, noise = np.random.default_rng(0).normal(size=(2, 6000))
    data = {"x": x, "time": np.exp(x + noise), "event": np.arange(6000) % 3 > 0}
    assert tl.grow(data, "time", tl.ctree_survival(event="event")).root.p_value < 1e-100


def test_compiled_and_plain_kernels_agree():
    found = []
    for choice in (True, False):
        with compiled(choice):
            found.append([tl.rank_features(x[:80], "y") for x in (FRAME, AMOUNTS)])
    assert found[0] == found[1]


def test_a_branch_keeps_its_p_value_while_it_is_true():
    tree = tl.grow(FRAME, "y", config := tl.ctree())
    first = tl.rank_features(FRAME, "y")[0]
    assert tree.root.p_value == pytest.approx(first.p_value, rel=1e-8, abs=0)
    for same in (tl.from_json(tl.to_json(tree)), pickle.loads(pickle.dumps(tree.packed()))):
        assert p_values(same) == p_values(tree)
    for pruner in (tl.cost_complexity(cp=0.05), tl.collapse):
        assert set() < set(p_values(tl.prune(tree, pruner))) <= set(p_values(tree))
    assert set(p_values(tl.refit(tree, FRAME[::2], "y", config))) == {None}
    forced = tl.force_split(tree, (0,), tl.Subset("c0", ["v00"]), FRAME, "y", config)
    assert p_values(forced)[:2] == [tree.root.p_value, None]


def test_a_plain_chooser_can_give_p_values():
    def choose(node, winners):
        return evolve(winners[0], p_value=1 / node.weight)

    for grow in (tl.grow, spec.grow):
        tree = grow(tl.datasets.play_tennis(), "play", tl.id3(choose=choose, max_depth=1))
        assert p_values(tree) == [1 / 14]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: tl.ctree(alpha=5), ValueError, "at most 1"),
        (lambda: tl.ctree(alpha=0), ValueError, "alpha"),
        (lambda: tl.ctree(alpha=0.01, choose=FOREST), TypeError, r"significant\(0.01\)"),
        (lambda: tl.two_sample(0.6), ValueError, "min_share"),
        (lambda: tl.grow(FRAME, "y", tl.ctree(), groups=FRAME.index // 2), tl.DataError, "groups="),
        (lambda: tl.rank_features(FRAME, "y", groups=FRAME.index // 2), tl.DataError, "groups="),
        (
            lambda: tl.rank_features(AMOUNTS.assign(t=[0, 1] * 150), "y", tl.causal(treatment="t")),
            tl.DataError,
            "compare means",
        ),
        (
            lambda: tl.grow(TIMES, "y", tl.cart_survival(event="event", choose=tl.significant())),
            tl.DataError,
            "use ctree_survival",
        ),
    ],
)
def test_what_cannot_be_tested_is_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_search_may_test_the_numbers_of_a_statistic_on_a_table_of_classes():
    class Shifted(tl.moments):
        def numbers(self, target, rows):
            return [target + 1e9]

        def orderings(self, totals):
            return totals.sums / totals.weight

    x = np.random.default_rng(0).normal(size=(200, 2))
    training = TableTraining.of(table_for(x, x[:, 1] > 0, None, {}), tl.cart(), Running())
    rows, wanted = training.site.rows, np.ones((1, 2), bool)
    found, of_classes = (
        independence(rows, np.array([0, 200]), each, training.schema, wanted).statistics
        for each in (Shifted(), training.config.statistic)
    )
    assert found == pytest.approx(of_classes)


def test_a_feature_with_one_bin_at_a_node_is_not_tested_there():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 3))
    y = 3 * x[:, 0] + x[:, 1] + random.normal(size=200) / 4
    x[:3, 0] = np.nan
    config = tl.ctree_regression(bins=4)
    weighted = tl.grow(x, y, config, weights=np.full(200, 2), counts=True)
    copied = tl.grow(x.repeat(2, axis=0), y.repeat(2), config)
    ours, theirs = (
        [getattr(x, "p_value", 1) for x in preorder(tree.root)] for tree in (weighted, copied)
    )
    assert ours == pytest.approx(theirs, rel=1e-6, abs=0)


def test_tiny_weights_are_refused_though_only_a_forests_samples_would_split():
    x, y = np.arange(100.0)[:, None], ["a", "b", "b", "a"] * 25
    assert not tl.grow(x, y, tl.ctree()).root.children
    assert any(tree.root.children for tree in tl.grow_forest(x, y, tl.ctree(alpha=0.5)).trees)
    with pytest.raises(tl.DataError, match="Multiply the weights by 100"):
        tl.grow_forest(x, y, tl.ctree(alpha=0.5), weights=np.full(100, 0.01))
