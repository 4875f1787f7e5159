"""The target, the weights and the groups."""

import warnings
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import treelib_fp as tl
from tests.table.containers import contents, read
from treelib_fp import DataError, DataWarning
from treelib_fp.table.read import read_labelled


def frame_of(rows=200):
    random = np.random.default_rng(0)
    x, z, noise = random.normal(size=(3, rows))
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "city": random.choice(["Oslo", "Rome", "Bern", "Riga"], rows),
            "w": random.random(rows) + 0.5,
            "g": random.integers(0, 9, rows),
            "y": x + noise,
        }
    )


FRAME = frame_of()
SORTED = FRAME.sort_values("x")


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["b", "a", "c"], ("a", "b", "c")),
        ([True, False], (False, True)),
        ([-1, 1], (-1, 1)),
        ([0.5, 2.5, 0.5], (0.5, 2.5)),
        (["0.5", "2.5"], ("0.5", "2.5")),
        ([date(2024, 1, 1), date(2024, 1, 2)], (date(2024, 1, 1), date(2024, 1, 2))),
        ([2.0, 0.0, 1.0], (0, 1, 2)),
        (["1", "2", "3"], ("1", "2", "3")),
        (["007", "12", "15"], ("007", "12", "15")),
        (range(1, 21), tuple(range(1, 21))),
        (pd.Categorical([10, 30, 70]), (10, 30, 70)),
        ([0.5, 1, 2], ()),
        ([0] * 20 + [1, 2.5], ()),
        (["0.5", "1", "2"], ()),
        (range(100, 121), ()),
        ([2**60 + 3 * at for at in range(21)], ()),
        ([(0, 1), (1, 0)], ()),
    ],
)
def test_the_target_decides_the_task(labels, classes):
    assert read({"x": [0] * len(labels)}, labels, None).classes == classes


@pytest.mark.parametrize(
    "labels",
    [[3, 4, 5], [0, 1, 3], ["4", "6", "8"], range(26), [date(2024, 1, day) for day in (1, 2, 3)]],
)
def test_a_target_that_could_be_either_names_both_presets(labels):
    with pytest.raises(DataError, match=r"classifier\(\).*regressor\(\)"):
        read({"y": labels}, classifies=None)
    assert len(read({"y": labels}, classifies=None, categorical="y").classes) == len(labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["1.5", "2", "?"], r"na=\['\?'\]"), (["1,5", "2,5"], "make the target")],
)
def test_the_text_of_a_target_is_read_as_a_features_is(labels, message):
    with pytest.raises(DataError, match=f"^target has numbers.*{message}"):
        read({"x": [0] * len(labels)}, labels, None)


@pytest.mark.parametrize(
    ("weights", "counts", "expected"),
    [
        (None, True, [1, 1]),
        ([2, 7], True, [2, 7]),
        ([2, 7], False, [1, 1]),
        ([2, 7], None, None),
        ([2, 7.5], None, [1, 1]),
        ([1, 0], None, [1]),
    ],
)
def test_counts_say_what_weights_mean(weights, counts, expected):
    data, keywords = {"x": [1, 2], "y": [0, 1]}, {"weights": weights, "counts": counts}
    table = read(data, **keywords)
    for each in table, read_labelled(data, "y", table.layout, (0, 1), **keywords):
        assert (None if each.counts is None else each.counts.tolist()) == expected


def test_counts_are_whole_and_the_keyword_is_a_flag():
    with pytest.raises(DataError, match=r"whole weights, got 0\.5"):
        read({"y": [0, 1]}, weights=[1, 0.5], counts=True)
    with pytest.raises(DataError, match="True or False"):
        read({"n": [3, 4], "y": [0, 1]}, counts="n")


@pytest.mark.parametrize(
    "groups",
    [
        [30, -1, 2.5, 30],
        ["10", "8", "9", "10"],
        ["2024-Q1", "2023-Q2", "2023-Q4", "2024-Q1"],
        ["week 10", "week 8", "week 9", "week 10"],
        pd.Categorical(["week 10", "week 8", "week 9", "week 10"]),
        ["2024-03-01", "2023-12-31", "2024-01-01", "2024-03-01"],
        pd.Categorical(["Mar", "Jan", "Feb", "Mar"], ["Jan", "Feb", "Mar", "Apr"]),
        pd.PeriodIndex(["2024-03", "2023-12", "2024-01", "2024-03"], freq="M"),
        pd.MultiIndex.from_tuples([(2024, 1), (2023, 2), (2023, 11), (2024, 1)]),
    ],
)
def test_groups_are_ranked_in_their_natural_order(groups):
    data = {"x": [1, 2, 3, 4], "y": [0, 1, 0, 1]}
    for table in read(data, groups=groups), read({**data, "g": groups}, groups="g"):
        assert (table.groups.tolist(), list(table.fields)) == ([2, 0, 1, 2], ["x"])
        assert table.groups_in_order


@pytest.mark.parametrize("groups", [["Jan", "Feb"], ["12/2020", "01/2021"], ["Q4 2020", "Q1 2021"]])
def test_other_text_has_no_order_until_it_is_given(groups):
    data = {"g": groups, "y": [0, 1]}
    assert not read(data, groups="g").groups_in_order
    assert read(data, groups="g", ordered={"g": groups}).groups_in_order


def test_only_a_row_that_counts_needs_a_group():
    data = {"g": ["b", None, "a"], "y": [0, 1, 0]}
    with pytest.raises(DataError, match=r"column 'g' is missing .* row 1. Every row needs a group"):
        read(data, groups="g")
    assert read(data, groups="g", weights=[1, 0, 1]).groups.tolist() == [1, 0]


def test_a_series_is_matched_by_its_index():
    features = SORTED[["x", "z"]]
    found = read(features, FRAME.y, False, weights=FRAME.w, groups=FRAME.g)
    again = read_labelled(features, FRAME.y, found.layout, (), weights=FRAME.w, groups=FRAME.g)
    expected = read(SORTED, "y", False, weights="w", groups="g", features=["x", "z"])
    for table in found, again:
        assert contents(table)[1:] == contents(expected)[1:]
        assert table.groups.tolist() == expected.groups.tolist()
    both = read(features, FRAME[["y", "w"]], False).target
    assert both.tolist() == SORTED[["y", "w"]].to_numpy().tolist()
    assert read({"x": SORTED.x}, FRAME.y, False).target.tolist() == SORTED.y.tolist()
    heavy = tl.partition(SORTED, "city", weights=FRAME.x > 0)
    assert all(row["x"] > 0 for rows in heavy.values() for row in rows)


@pytest.mark.parametrize(
    ("data", "target", "weights"),
    [
        (SORTED[:50].reset_index(drop=True), SORTED.y[:50], None),
        (FRAME.set_axis(np.arange(200) % 7), FRAME.y.set_axis(np.arange(200) // 30), None),
        (FRAME.to_numpy(), FRAME.y, SORTED.w),
        (SORTED[["x"]], pd.Series(SORTED.y.to_numpy()), None),
        (pd.DataFrame(SORTED[["x"]].to_numpy()), SORTED.y, None),
        ({"x": SORTED.x, "y": FRAME.y}, "y", None),
    ],
)
def test_labels_that_do_not_match_are_refused(data, target, weights):
    with pytest.raises(DataError, match=r"index of .* does not match.*to_numpy"):
        read(data, target, False, weights=weights)


def test_an_index_may_repeat_if_it_is_the_same():
    frame = FRAME.set_axis([0] * 200)
    assert read(frame[["x"]], frame.y, False).target.tolist() == FRAME.y.tolist()


@pytest.mark.parametrize("target", [["w", "y"], FRAME[["w", "y"]]])
def test_several_targets_are_matched_by_name(target):
    table = read(FRAME, ["y", "w"], False)
    assert np.array_equal(read_labelled(FRAME, target, table.layout, ()).target, table.target)


@pytest.mark.parametrize("frame", [FRAME, pl.DataFrame(FRAME.to_dict("list"))])
def test_a_column_that_a_name_points_to_is_left_out(frame):
    given = {"weights": frame["w"] * 2, "groups": frame["g"] // 2}
    assert list(read(frame, frame["y"] > 0, **given).fields) == ["x", "z", "city"]
    assert list(read(frame, frame["y"] > 0, features=["x", "y"]).fields) == ["x", "y"]


def test_a_name_that_nobody_chose_points_to_nothing():
    numbers, target = FRAME[["x", "z"]].to_numpy(), FRAME[["y"]].to_numpy()
    for frame in pd.DataFrame, pl.DataFrame:
        assert len(read(frame(numbers), frame(target), False).fields) == 2


Y = FRAME.y.to_numpy()


@pytest.mark.parametrize(
    ("target", "classifies", "weights", "name"),
    [
        (Y, False, None, "y"),
        (np.exp(-Y), False, None, "y"),
        (np.column_stack([FRAME.x + FRAME.z, Y.round()]), False, None, "y"),
        (Y > 0, True, None, "y"),
        (abs(Y) > 1, True, None, "y"),
        (np.select([Y < -1, Y < 1], ["low", "mid"], "high"), True, None, "y"),
        (FRAME.city.isin(["Oslo", "Riga"]).tolist(), True, None, "city"),
        ("y", False, 1 / FRAME.w.to_numpy(), "w"),
    ],
)
def test_a_column_that_only_the_values_point_to_is_warned_of(target, classifies, weights, name):
    gappy = FRAME.assign(**{name: FRAME[name].where(FRAME.index % 9 > 0)})
    for data in FRAME, gappy:
        with pytest.warns(DataWarning, match=rf"(?s)'{name}' alone gives.*ignore=\['{name}'\]"):
            read(data, target, classifies, weights=weights)
    with warnings.catch_warnings(action="error"):
        read(FRAME, target, classifies, weights=weights, features=[name])


def test_a_target_that_is_in_the_array_is_warned_of():
    array = frame_of(20_000)[["x", "z", "y"]].to_numpy()
    with pytest.warns(DataWarning, match=r"ignore=\[2\]"):
        read(array, array[:, -1] > 3)


def test_a_good_feature_or_an_accident_is_no_giveaway():
    close, top = Y > 0, Y.max() == Y
    close[Y.argmin()] = True
    with warnings.catch_warnings(action="error"):
        for target in close, top, np.zeros(200, int):
            read(FRAME, target, weights=np.ones(200))


@pytest.mark.parametrize("name", ["y", "city"])
def test_a_column_in_another_order_is_refused_where_labels_cannot_mend_it(name):
    polars = pl.DataFrame(FRAME.to_dict("list"))
    for data, target in (polars.sort("x"), polars), (SORTED.reset_index(drop=True), FRAME):
        with pytest.raises(DataError, match=f"column '{name}' with its rows in another order"):
            read(data, target[name], None)


@pytest.mark.parametrize("classifies", [None, False])
@pytest.mark.parametrize("target", [Y, (Y > 0) * 2.0, FRAME.g.to_numpy()])
def test_the_shortcut_for_arrays_changes_nothing(target, classifies):
    array = FRAME[["x", "z"]].to_numpy()
    assert contents(read(array, target, classifies)) == contents(
        read(array, list(target), classifies)
    )


def test_swapped_labels_are_not_another_order():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "y": [0, 1, 1, 0]})
    assert read(frame, 1 - frame.y).target.tolist() == [1, 0, 0, 1]


KINDS = [FRAME.y + 9, FRAME.y.round() + 9, (FRAME.y * 30).round().astype(int) + 300]


@pytest.mark.parametrize("y", KINDS)
def test_a_series_made_before_a_sort_is_warned_of(y):
    frame = FRAME.assign(y=y)
    moved = frame.sort_values("x").reset_index(drop=True)
    for target in y > y.median(), np.log(y), frame.city == "Oslo":
        with pytest.warns(DataWarning, match=f"named '{target.name}'.*reordered"):
            read(moved, target, None)
    polars = pl.DataFrame(frame.to_dict("list"))
    with pytest.warns(DataWarning, match="reordered"):
        read(polars.sort("x"), polars["y"] > y.median())


@pytest.mark.parametrize("y", [*KINDS, KINDS[0] * 1e6, (KINDS[0] * 1e6).round()])
def test_a_series_made_from_this_data_is_not(y):
    made = [(y - y.mean()).abs() > y.std(), y % 2, pd.qcut(y, 4, labels=False), np.log(y)]
    made += [y.shift(1).fillna(0), y.shift(-3) > y, y.cumsum(), y == y.max()]
    made += [y.where(FRAME.z > -1).fillna(0), y.rolling(30, min_periods=1).mean()]
    with warnings.catch_warnings(action="error"):
        for target in made:
            assert "y" not in read(FRAME.assign(y=y), target.astype(float), False).fields


@pytest.mark.parametrize("rows", [30, 200])
def test_an_index_from_another_frame_gets_less_benefit_of_the_doubt(rows):
    frame = FRAME[:rows].assign(y=(KINDS[0] * 1e6).round())
    moved = frame.sample(frac=1, random_state=0, ignore_index=True)
    for made in frame.y > frame.y.median(), frame.y.cumsum():
        with pytest.warns(DataWarning, match="target is named 'y'.*reordered"):
            read(moved, made, False)
    with pytest.warns(DataWarning, match="weights is named 'y'.*reordered"):
        read(moved, "z", False, weights=frame.y / 2)
    with warnings.catch_warnings(action="error"):
        read(frame.reset_index(drop=True), frame.y > frame.y.median())


@pytest.mark.parametrize("y", KINDS)
def test_a_series_without_an_index_may_lag_or_run_smoothly(y):
    frame = pl.DataFrame(FRAME.assign(y=y).to_dict("list"))
    y = frame["y"]
    with warnings.catch_warnings(action="error"):
        for target in y % 2, y.shift(1, fill_value=0), y.shift(-3, fill_value=0) > y, y.cum_sum():
            assert "y" not in read(frame, target, False).fields
