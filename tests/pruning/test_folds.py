import numpy as np
import pandas as pd
import polars as pl
import pytest

import treelib_fp as tl
from tests.pruning.cases import CONFIGS, folds_of, noisy

CV = tl.cart(prune=tl.cross_validated())


def held(data, *args, **options):
    """The positions of the rows that each fold holds out."""
    return [fold.unseen.index.tolist() for fold in folds_of(data, *args, **options)]


def size(data, config=CV, **reading):
    return len(tl.leaves(tl.grow(data, "y", config, **reading)))


def test_a_fold_follows_its_row_through_any_order_and_container():
    frame = pd.DataFrame(noisy(80)).drop_duplicates()
    expected, order = held(frame), np.random.default_rng(0).permutation(len(frame))
    assert [sorted(order[fold]) for fold in held(frame.iloc[order])] == expected
    assert held(frame.to_dict("records")) == held(pl.from_pandas(frame)) == expected
    backwards = {
        "c": pd.Categorical(frame.c, list("tsrqp")),
        "y": pd.Categorical(frame.y, [2, 1, 0]),
    }
    assert held(frame.assign(**backwards, a=frame.a.astype("float32"))) == expected
    assert held(frame, seed=1) != expected


@pytest.mark.parametrize("scale", [1e-9, 0.3, -7, 1e9])
def test_the_units_of_features_target_and_weights_change_no_fold(scale):
    random = np.random.default_rng(0)
    x, y, w = random.integers(4, size=60), random.integers(30, size=60) / 10, random.random(60)
    y[:2], x[:2] = (0.3, 0.1 + 0.2), 1
    config = CONFIGS["regression"]
    scaled = held({"x": x * abs(scale), "y": y * scale}, 5, config, weights=w * abs(scale))
    assert scaled == held({"x": x, "y": y}, 5, config, weights=w)


@pytest.mark.parametrize("x", [np.sqrt(np.arange(100)), np.arange(100) % 3], ids=["all", "few"])
def test_folds_share_each_class_evenly_however_many_rows_differ(x):
    folds = folds_of({"x": x, "y": np.arange(100) < 10})
    assert [np.bincount(fold.unseen.target).tolist() for fold in folds] == [[18, 2]] * 5
    assert all(sorted([*seen.index, *unseen.index]) == [*range(100)] for seen, unseen in folds)


def test_billions_are_divided_as_chance_would():
    data, counts = {"x": np.arange(200) // 2, "y": np.arange(200) % 2}, np.full(200, 4 * 10**9)
    folds = folds_of(data, 10, weights=counts, counts=True)
    unseen = np.array([fold.unseen.weights for fold in folds])
    assert (unseen.sum(axis=0) == counts).all()
    assert all((fold.seen.weights + fold.unseen.weights == counts).all() for fold in folds)
    assert unseen.std() == pytest.approx((4e9 * 0.1 * 0.9) ** 0.5, rel=0.1)


def test_equal_rows_are_dealt_like_any_others():
    assert size({"x": [0, 1] * 500, "y": ["a", "b"] * 500}) == 2
    plans = {"plan": list("ppqq"), "y": ["stay", "go"] * 2}
    assert size(plans, weights=[900, 100, 100, 900], counts=True) == 2


def test_the_titanic_splits_on_sex():
    # Class, then men who died and lived, and women who died and lived (Dawson 1995).
    table = {"1st": (118, 62, 4, 141), "2nd": (154, 25, 13, 93), "3rd": (422, 88, 106, 90)}
    table["Crew"] = 670, 192, 3, 20
    fates = [(sex, lived) for sex in ("Male", "Female") for lived in ("No", "Yes")]
    people = [
        {"Class": deck, "Sex": sex, "y": lived}
        for deck, counts in table.items()
        for (sex, lived), count in zip(fates, counts, strict=True)
        for _ in range(count)
    ]
    assert tl.grow(people, "y", CV).root.split.feature == "Sex"


def test_counts_by_state_give_the_tree_of_the_people():
    random = np.random.default_rng(0)
    state, sex = random.integers(50, size=20_000), random.integers(2, size=20_000)
    y = random.random(20_000) < random.uniform(0.2, 0.8, 50)[state] + 0.01 * sex
    people = pd.DataFrame({"state": [f"s{each}" for each in state], "sex": sex, "y": y})
    tree = tl.grow(people.value_counts().reset_index(), "y", CV, weights="count", counts=True)
    assert tree.root.split.feature == "state"
    assert tl.to_text(tree) == tl.to_text(tl.grow(people, "y", CV))


@pytest.mark.parametrize("people", [400, 10**9])
def test_noise_on_few_distinct_rows_mostly_prunes_to_the_root(people):
    cells = dict(zip("aby", np.indices((4, 2, 2)).reshape(3, -1), strict=True))
    counts = np.random.default_rng(0).multinomial(people, [1 / 16] * 16, 40)
    assert sum(size(cells, weights=each, counts=True) == 1 for each in counts) > 22


def patients():
    """Twelve visits each. A patient's height tells who it is, and nothing about anyone else."""
    random, who = np.random.default_rng(0), np.arange(40).repeat(12)
    return {"who": who, "height": random.random(40)[who], "y": random.integers(2, size=40)[who]}


def test_a_group_stays_in_one_fold():
    data = patients()
    for seen, unseen in folds_of(data, groups="who"):
        assert not set(data["who"][seen.index]) & set(data["who"][unseen.index])
        assert unseen.size == 8 * 12
    assert size(data, groups="who") < size(data, ignore=["who"]) / 2


def test_forward_folds_test_later_groups_on_earlier_ones():
    years, trained = np.arange(2001, 2007).repeat(20), []
    data = {"year": years, "x": np.arange(120) % 20, "y": np.arange(120) % 20 < 7}

    def note(tree, training):
        trained.append(years[training.site.rows.index].max())
        return tree

    config = tl.cart(prune=tl.in_turn(note, tl.cross_validated(folds=2, forward=True)))
    assert size(data, config, groups="year") == 2
    assert trained == [2006, 2002, 2004]


def test_a_pattern_that_turns_every_year_fails_forward():
    year, x = np.arange(3).repeat(50), np.arange(150) % 2
    data, config = {"x": x, "y": x ^ (year == 1)}, tl.cart(prune=tl.cross_validated(forward=True))
    assert (size(data), size(data, config, groups=year)) == (2, 1)


def test_groups_that_cannot_be_held_out_are_named():
    with pytest.raises(tl.DataError, match="Pass groups="):
        size(patients(), tl.cart(prune=tl.cross_validated(forward=True)))
    with pytest.raises(tl.DataError, match="at least two"):
        size(patients(), groups=[1] * 480)


def test_whole_weights_are_ambiguous_only_where_their_meaning_matters():
    data, weights = patients(), [1, 2] * 240
    careful = tl.cart(prune=tl.cross_validated(rule=tl.one_standard_error))
    assert size(data, weights=weights, groups="who")
    assert size(data, tl.c45(), weights=weights)
    assert size({"x": [1, 2], "y": ["a", "a"]}, tl.classifier(), weights=[2, 3]) == 1
    for config, groups in (CV, None), (careful, "who"), (tl.cart(prune=tl.reduced_error()), None):
        with pytest.raises(tl.DataError, match="counts=True"):
            size(data, config, weights=weights, groups=groups)


def test_groups_whose_order_is_only_alphabetical_are_not_taken_forward():
    months = ["Jan", "Feb", "Mar", "Apr"]
    data = {"x": [0, 1] * 8, "y": ["a", "b"] * 8, "month": np.repeat(months, 4)}
    config = tl.cart(prune=tl.cross_validated(forward=True))
    with pytest.raises(tl.DataError, match="only alphabetical"):
        tl.grow(data, "y", config, groups="month")
    assert (
        len(tl.leaves(tl.grow(data, "y", config, groups="month", ordered={"month": months}))) == 2
    )
