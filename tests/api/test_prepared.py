"""Prepared data gives what the raw data gives, and is read and sorted once."""

import pickle

import numpy as np
import pandas as pd
import pytest

import treelib_fp as tl
from treelib_fp.engine import prepared as engine


def mixed(size, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=size)
    return pd.DataFrame(
        {
            "x": np.where(random.random(size) < 0.1, np.nan, x),
            "few": random.integers(5, size=size),
            "colour": random.choice(["red", "green", "blue"], size),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(40, size=size), "D"),
            "amount": x + random.normal(size=size),
            "label": np.where(x + random.normal(size=size) > 0, "yes", "no"),
        }
    )


FRAME = mixed(1100)
FITS = [
    ("label", tl.cart(max_depth=4)),
    ("colour", tl.c45(max_depth=2)),
    ("label", tl.cart(max_depth=4, bins=8)),
    ("amount", tl.cart_regression(max_depth=4, choose=tl.random_features(2))),
    ("amount", tl.cart_regression(max_depth=4, choose=tl.random_features(2), bins=300)),
    ("amount", tl.cart_regression(max_depth=3, split_numeric=tl.random_thresholds())),
]
WEIGHTS = {
    "none": None,
    "uneven": np.linspace(0.5, 2, len(FRAME)),
    "zeros": np.arange(len(FRAME)) % 3 > 0,
    "a level lost": (FRAME.colour != "blue").to_numpy(),
    "a day lost": (FRAME.day != FRAME.day[0]).to_numpy(),
}


@pytest.fixture
def sorts(monkeypatch):
    calls, ordering = [], engine.ordering
    monkeypatch.setattr(engine, "ordering", lambda *x: calls.append(x) or ordering(*x))
    return calls


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_any_target_weights_and_config_give_the_tree_of_the_raw_data(weights):
    data = tl.prepare(FRAME)
    for target, config in FITS:
        tree = tl.grow(data, target, config, weights=weights)
        assert tree == tl.grow(FRAME, target, config, weights=weights)
        assert (tl.predict(tree, data) == tl.predict(tree, FRAME)).all()


def test_it_is_sorted_once_whatever_the_target_and_weights(sorts):
    data = tl.prepare(FRAME[["x", "few", "colour"]])
    tl.grow(data, FRAME.amount, tl.cart_regression(max_depth=1))
    tl.grow(data, FRAME.label, tl.id3(max_depth=1), weights=WEIGHTS["zeros"])
    tl.grow_forest(data, FRAME.label, tl.cart(max_depth=1), trees=2, weights=WEIGHTS["uneven"])
    assert len(sorts) == 1


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
@pytest.mark.parametrize("choose", [tl.best, tl.random_features(3)])
@pytest.mark.parametrize("bins", [4, 300])
def test_fixed_bins_are_never_cut_whatever_the_weights(weights, choose, bins):
    frame = FRAME.drop(columns="label").fillna(0.0)
    config = tl.cart_regression(max_depth=4, choose=choose)
    tree = tl.grow(tl.prepare(frame, bins), "amount", config, weights=weights)
    coarse = frame.copy()
    for name in "x", "few", "day":
        ranks = frame[name].rank(method="dense").to_numpy()
        coarse[name] = engine.quantile_bins(ranks, None, bins).codes(ranks)
    expected = tl.grow(coarse, "amount", config, weights=weights)
    seen = slice(None) if weights is None else weights > 0
    assert (tl.apply(tree, frame[seen]) == tl.apply(expected, coarse[seen])).all()


def test_unweighted_fixed_bins_are_the_config_s_and_must_not_contradict_it():
    data, config = tl.prepare(FRAME, bins=8), tl.cart(max_depth=3, bins=8)
    assert tl.grow(data, "label", tl.cart(max_depth=3)) == tl.grow(FRAME, "label", config)
    with pytest.raises(ValueError, match="prepared with bins=8, and the config has bins=9"):
        tl.grow(data, "label", tl.cart(bins=9))


def test_every_call_that_takes_data_takes_it():
    frame, config = FRAME[:60], tl.cart(max_depth=2)
    data, tree = tl.prepare(frame), tl.grow(frame, "label", config)
    other = tl.grow(mixed(40, 1).query("colour != 'blue'"), "label", tl.cart())
    for call in (
        lambda x: tl.evaluate(tree, x, "label"),
        lambda x: tl.predict_proba(other, x).tolist(),
        lambda x: tl.shap_values(tree, x).tolist(),
        lambda x: tl.refit(tree, x, "label", config),
        lambda x: tl.prune(tree, tl.cross_validated(folds=2), x, "label", config),
        lambda x: tl.rank_splits(x, "label", config),
        lambda x: tl.tally(x, "label").tolist(),
        lambda x: {level: len(rows) for level, rows in tl.partition(x, "colour").items()},
        lambda x: tl.grow_forest(x, "label", trees=2),
    ):
        assert call(data) == call(frame)


def test_its_keywords_hold_in_every_call():
    rows = [("?", 1, 9, 2, "a"), (1, 2, 8, 1, "a"), (2, 3, 7, 3, "b"), (3, 1, 6, 0, "c")]
    told = {"names": ["x", "code", "leak", "w", "y"], "na": ["?"], "categorical": ["code"]}
    told |= {"ignore": ["leak"], "weights": "w", "counts": True}
    data = tl.prepare(iter(rows), **told)
    tree = tl.grow(data, "y", tl.cart())
    assert tree == tl.grow(rows, "y", tl.cart(), **told)
    assert tl.evaluate(tree, data, "y").weight == 6
    assert tl.grow(data, "y", tl.cart(), ignore=["x"], weights=[1] * 4).features == ("code",)
    with pytest.raises(tl.DataError, match="pass na= to prepare"):
        tl.grow(data, "y", na=["-"])


def test_a_target_drops_out_of_the_features_that_it_was_prepared_with():
    data = tl.prepare(FRAME, features=["few", "amount", "x"])
    assert tl.grow(data, "amount", tl.cart_regression(max_depth=0)).features == ("few", "x")


def test_a_value_that_cannot_be_read_matters_only_where_it_counts():
    raw = {"x": [1, 2, "oops", 4], "y": ["a", "a", "b", "b"]}
    data, weights = tl.prepare(raw), [1, 1, 0, 1]
    assert tl.grow(data, "y", tl.cart(), weights=weights).root.split == tl.Threshold("x", 3.0)
    with pytest.raises(tl.DataError, match="mixes types"):
        tl.grow(data, "y")


@pytest.mark.parametrize("order", "CF")
def test_it_is_a_copy_that_pickles(order):
    x, weights = np.array([[1.0, 0.0], [2.0, 0.0], [3.0, 8.0]], order=order), np.ones(3)
    data, before = tl.prepare(x, weights=weights), tl.grow(x, 1, tl.cart_regression())
    x[:], weights[:] = 5, 0
    assert tl.grow(data, 1, tl.cart_regression()) == before
    assert tl.grow(pickle.loads(pickle.dumps(data)), 1, tl.cart_regression()) == before
    assert repr(data) == "Prepared(<3 rows, 2 columns>, bins=None)"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"bins": 1}, "bins must"), ({"ignore": ["z"]}, "ignore"), ({"weight": "x"}, "weights")],
)
def test_a_bad_keyword_is_refused_at_once(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tl.prepare(FRAME, **keywords)


def test_a_row_of_no_weight_does_not_decide_a_prepared_columns_kind():
    data, rest = {"at": ["2024-01-01", "2024-01-02", "2024-01-03 10:00"]}, ([*"aba"], tl.cart())
    raw, prepared = (tl.grow(each, *rest, weights=[1, 1, 0]) for each in (data, tl.prepare(data)))
    assert prepared == raw
    assert raw.layout.features[0].kind == "date"
