import pickle
from datetime import timedelta
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from treelib_fp.kernels import compiled
from treelib_fp.tree.steps import Steps, medians_of

ROWS = st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.integers(1, 3)), min_size=1)


def course(rows):
    return np.array([(time, weight * ends, weight * (not ends)) for time, ends, weight in rows]).T


def by_hand(rows, time):
    height = Fraction(1)
    for now in {when for when, _, _ in rows if when <= time}:
        events = sum(weight for when, ends, weight in rows if ends and when == now)
        height *= 1 - Fraction(events, sum(weight for when, _, weight in rows if when >= now))
    return height


def median_by_hand(groups):
    times = sorted({row[0] for rows in groups for row in rows})
    heights = {time: sum(by_hand(rows, time) for rows in groups) / len(groups) for time in times}
    reaches = next((time for time in times if 2 * heights[time] <= 1), np.inf)
    falls = next((time for time in times if 2 * heights[time] < 1), times[-1])
    return (reaches + falls) / 2


@given(ROWS)
@settings(max_examples=60)
def test_a_curve_is_the_product_of_the_shares_that_survive(rows):
    curve = tl.Curve(*course(rows))
    assert curve.at(range(11)) == pytest.approx([float(by_hand(rows, x)) for x in range(11)])
    assert curve.median == median_by_hand([rows])
    assert curve == tl.Curve(*course(rows[::-1])) == pickle.loads(pickle.dumps(curve))
    assert hash(curve) == hash(tl.Curve(curve.times, curve.ended, curve.censored))


@pytest.mark.parametrize("is_compiled", [False, True])
@given(groups=st.lists(ROWS, min_size=1, max_size=4))
@settings(max_examples=40)
def test_a_mixture_has_the_median_of_its_mean_curve(is_compiled, groups):
    bounds, count = np.cumsum([0, *map(len, groups)]), len(groups)
    runs = np.hstack(list(map(course, groups))).astype(float), bounds[:-1], bounds[1:]
    mixture = np.arange(count), np.full(count, 1 / count), np.array([0, count])
    with compiled(is_compiled):
        steps = Steps.of(*runs)
        assert steps.medians(*mixture).item() == median_by_hand(groups)
        assert medians_of(*runs).tolist() == [median_by_hand([rows]) for rows in groups]
        mean = sum(by_hand(rows, 4) for rows in groups) / count
        assert steps.heights(*mixture, np.array([4.0])).item() == pytest.approx(float(mean))


def test_rounding_does_not_hide_that_a_curve_rests_at_a_half():
    for size in range(2, 60, 2):
        assert tl.Curve(range(size), [1] * size, [0] * size).median == (size - 1) / 2


@pytest.mark.parametrize("scale", [1e-300, 1.0, 1.7e307])
def test_a_median_has_any_scale(scale):
    times = [scale, 6 * scale, np.nextafter(6 * scale, np.inf), 10 * scale]
    assert tl.Curve(times, [1, 0, 1, 1], [0, 1, 0, 0]).median == times[2]


@pytest.mark.parametrize("times", [[-1], [np.nan], [np.inf], [1, 2], ["1"], [timedelta(1)]])
def test_a_curve_refuses_what_is_no_time(times):
    with pytest.raises(tl.DataError):
        tl.Curve(times, [1], [0])
