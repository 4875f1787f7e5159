"""Segments count every row once, and their intervals are the textbook's."""

import pickle
import re
from math import isnan

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import treelib_fp as tl
from tests.inference.made import CLASSES, any_records, any_tree, ends_of
from treelib_fp.inference.measuring import measured

DAYS = tl.datasets.play_tennis()
PLAY = tl.grow(DAYS, "play", tl.id3())
BIRDS = pd.DataFrame(tl.datasets.penguins()).dropna()


def column(found, name):
    return [getattr(each, name) for each in found]


@pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")
@pytest.mark.parametrize("seed", range(0, 16, 2))
def test_rows_that_stop_or_are_shared_out_are_counted_once(seed):
    tree, records = any_tree(seed, depth=3), any_records(seed)
    labels, weights = CLASSES * 10, np.linspace(0.5, 3, 30)
    sums = {path: np.zeros(3) for path, node in tl.walk(tree) if not node.children}
    for record, label, weight in zip(records, labels, weights, strict=True):
        for path, _, share in ends_of(tree, record):
            sums[path] = sums.get(path, 0) + share * np.array([1, weight, weight * (label == "b")])
    sizes, totals, events = np.array([sums[path] for path in sorted(sums)]).T
    found = tl.segments(tree, records, labels, positive="b", weights=weights)
    assert column(found, "n") == pytest.approx(sizes)
    assert column(found, "share") == pytest.approx(totals / weights.sum())
    assert sum(column(found, "train_share")) == pytest.approx(1)
    rates = events / np.where(totals, totals, np.nan)
    assert column(found, "rate") == pytest.approx(rates, nan_ok=True)
    assert [x.leaf for x in found if x.leaf >= 0] == list(range(len(tl.leaves(tree))))
    drifted = tl.segments(tree, records, weights=weights)
    assert column(drifted, "drift") == pytest.approx([x.share - x.train_share for x in found])


def test_a_rate_has_wilsons_interval():
    tree = tl.grow(BIRDS[::2], "sex", tl.cart(max_depth=3))
    held = BIRDS[1::2].assign(leaf=lambda rows: tl.apply(tree, rows))
    found = tl.segments(tree, held, "sex", positive="male")
    for leaf, sexes in held.groupby("leaf")["sex"]:
        test, row = stats.binomtest(int((sexes == "male").sum()), len(sexes)), found[leaf]
        expected = len(sexes), test.statistic, *test.proportion_ci(method="wilson")
        assert (row.n, row.rate, row.low, row.high) == pytest.approx(expected)
        assert row.lift == pytest.approx(row.rate / (held["sex"] == "male").mean())
        assert (row.leaf, row.rule) == (leaf, tl.rules(tree)[leaf].text)


@pytest.mark.parametrize("size", [2, 3, 7, 40, 5000])
def test_a_mean_has_students_interval(size):
    y = 1e9 + np.random.default_rng(size).normal(size=size + 1)
    x = {"x": [0] * size + [1]}
    many, one = tl.segments(tl.grow(x, [0.0] * size + [1.0], tl.cart_regression()), x, y)
    interval = stats.ttest_1samp(y[:-1] - 1e9, 0).confidence_interval()
    assert (many.low - 1e9, many.high - 1e9) == pytest.approx(interval, abs=1e-4)
    assert (one.mean, one.train_mean, isnan(one.low), one.rate) == (y[-1], 1, True, None)


@pytest.mark.parametrize("target", ["sex", "body_mass_g"])
def test_intervals_count_observations(target):
    preset, positive = (tl.cart, "male") if target == "sex" else (tl.cart_regression, None)
    tree, times = tl.grow(BIRDS, target, preset(max_depth=2)), 1 + np.arange(len(BIRDS)) % 3

    def figures(rows=BIRDS, **options):
        found = tl.segments(tree, rows, target, positive=positive, **options)
        return pd.DataFrame(found.to_dicts()).drop(columns="rule").to_numpy()

    copies = BIRDS.loc[BIRDS.index.repeat(times)]
    assert figures(weights=times, counts=True) == pytest.approx(figures(copies))
    assert figures(weights=np.full(len(BIRDS), 1e-200)) == pytest.approx(figures())
    with pytest.raises(tl.DataError, match="counts=True"):
        figures(weights=times)


def test_unequal_weights_count_as_fewer_observations():
    tree = tl.grow({"x": [1, 1]}, [False, True], tl.cart())
    (row,) = tl.segments(tree, {"x": [1] * 3}, [True, True, False], weights=[0.5, 0.5, 2.0])
    pull, rate = stats.norm.ppf(0.975) ** 2 / 2, 1 / 3  # Kish's size is 3**2 / 4.5
    assert (row.rule, row.n, row.rate) == ("all rows", 3, pytest.approx(rate))
    for end in row.low, row.high:
        assert (rate - end) ** 2 == pytest.approx(pull * end * (1 - end))


@pytest.mark.parametrize(
    "options",
    [
        {"prune": tl.shrink(50)},
        {"statistic": tl.class_counts(weights="balanced")},
        {"statistic": tl.class_counts(weights={"Chinstrap": 7}), "prune": tl.shrink(50)},
    ],
)
def test_the_training_rate_is_the_one_that_was_seen(options):
    tree = tl.grow(BIRDS, "species", tl.cart(max_depth=2, **options))
    found = tl.segments(tree, BIRDS, "species", positive="Chinstrap")
    assert column(found, "train_rate") == pytest.approx(column(found, "rate"))
    assert column(found, "train_share") == pytest.approx(column(found, "share"))
    assert found.psi == pytest.approx(0)


@pytest.mark.parametrize("by_class", [False, True])
def test_the_weights_of_rows_stay_in_the_training_rate(by_class):
    weights = (
        np.where(BIRDS["sex"] == "male", 2.5, 1) if by_class else np.linspace(1, 2, len(BIRDS))
    )
    tree = tl.grow(BIRDS, "sex", tl.cart(max_depth=1), weights=weights)
    found = tl.segments(tree, BIRDS, "sex", positive="male", weights=weights)
    assert column(found, "train_rate") == pytest.approx(column(found, "rate"))


def test_a_tree_of_rates_gives_events_per_unit_of_exposure():
    data = {"x": [0, 0, 1, 1], "years": [1.0, 3.0, 2.0, 2.0], "claims": [0, 0, 3, 7]}
    config = tl.cart(
        statistic=tl.rates(exposure="years"), impurity=tl.poisson_deviance, max_depth=1
    )
    none, some = tl.segments(tl.grow(data, "claims", config), data, "claims")
    assert (none.rate, none.low, some.rate, some.train_rate, some.lift) == (0, 0, 2.5, 2.5, 2)
    for events, end in (0, none.high), (10, some.low), (10, some.high):
        assert abs(events - 4 * end) / np.sqrt(4 * end) == pytest.approx(stats.norm.ppf(0.975))


def test_it_prints_a_stop_and_a_leaf_without_rows():
    rows = [*DAYS[:3], {**DAYS[0], "outlook": "foggy"}]
    tree = tl.grow(DAYS, "play", tl.id3(max_depth=1))
    assert str(tl.segments(tree, rows, "play", positive="no")).splitlines()[:4] == [
        "leaf  n  share    rate    low    high  lift  train share  train rate  rule",
        "  -1  1  25.0%  100.0%  20.7%  100.0%  1.33         0.0%              "
        "outlook is missing or new (stops at the branch)",
        "   0  1  25.0%    0.0%   0.0%   79.3%  0.00        28.6%        0.0%  outlook = overcast",
        "   1  0   0.0%                                     35.7%       40.0%  outlook = rainy",
    ]


def test_without_a_target_it_gives_the_drift():
    tree = tl.grow({"x": [1, 2]}, ["a", "b"], tl.cart())
    found = tl.segments(tree, {"x": [1, 1, 1, 2]})
    assert found.to_dicts()[0] == {
        **{"leaf": 0, "rule": "x <= 1.5", "n": 3},
        **{"share": 0.75, "train_share": 0.5, "drift": 0.25},
    }
    assert found.psi == pytest.approx(0.25 * np.log(1.5) - 0.25 * np.log(0.5))
    assert 1 < tl.segments(tree, {"x": [1] * 50}).psi < 3
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_users_text_stays_text_in_a_notebook():
    data = {"<b>$x$": ["<script>", "&amp;"], "y": ["<i>", "no"]}
    page = tl.segments(tl.grow(data, "y", tl.id3()), data, "y", positive="<i>")._repr_html_()
    tags = {"div", "table", "thead", "tbody", "tr", "th", "td", "p", "span"}
    assert set(re.findall(r"<(\w+)", page)) == tags
    assert all(text in page for text in ("&lt;script&gt;", "&amp;amp;", "&lt;i&gt;"))
    assert "$x$" not in page


def test_a_long_table_is_cut_at_a_prompt_and_whole_in_print():
    x = {"x": np.arange(100) / 7}
    found = tl.segments(tl.grow(x, np.arange(100.0) * 37 % 100, tl.cart_regression()), x)
    assert "… and 40 more" in repr(found)
    assert len(str(found).splitlines()) == 102


@pytest.mark.parametrize("call", [tl.segments, tl.evaluate])
def test_a_misspelt_class_is_an_error_that_names_the_classes(call):
    with pytest.raises(tl.DataError, match="'No', but the classes are 'no', 'yes'"):
        call(PLAY, DAYS, "play", positive="No")
    tree = tl.grow(BIRDS, "body_mass_g", tl.cart_regression(max_depth=1))
    with pytest.raises(tl.DataError, match="has no classes"):
        call(tree, BIRDS, "body_mass_g", positive=1)


def test_what_is_unclear_is_refused():
    with pytest.raises(TypeError, match=r"positive=.*'no', 'yes'"):
        tl.segments(PLAY, DAYS, "play")
    with pytest.raises(tl.DataError, match="no rows"):
        tl.segments(PLAY, [])
    with pytest.raises(TypeError, match="positive="):
        tl.evaluate(PLAY, DAYS, "play", cutoff=0.5)
    with pytest.raises(ValueError, match="from 0 to 1, got 10"):
        tl.evaluate(PLAY, DAYS, "play", positive="no", cutoff=10)


def test_the_training_rows_measure_as_the_nodes_say():
    birds = pd.DataFrame(tl.datasets.penguins()).dropna(subset="body_mass_g")
    tree = tl.grow(birds, "body_mass_g", tl.cart_regression(max_depth=3, missing=tl.fractions))
    found = measured(tree, birds, "body_mass_g")
    rows = [found.rows(at, below=True) for at in range(len(tree.flat))]
    figures = [(each.weight, np.average(each.target, weights=each.weights)) for each in rows]
    assert np.transpose(figures) == pytest.approx(np.array(tree.flat.tallies[:2]))
