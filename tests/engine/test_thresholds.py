"""Where in a gap a threshold goes."""

import math
from datetime import UTC, date, datetime, time, timedelta
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import strategies as st

import treelib_fp as tl
from tests.engine.trials import for_all
from treelib_fp.kernels import compiled
from treelib_fp.parts.strategies import between, midpoint
from treelib_fp.tree.layout import EPOCHS


def cut(low, high, strategy=tl.thresholds, **reading):
    config = tl.cart(split_numeric=strategy)
    return tl.grow({"x": [low, high], "y": [*"ab"]}, "y", config, **reading).root.split.value


def gaps(values):
    return st.lists(values, min_size=2, max_size=2, unique=True).map(sorted)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (4, 5, 4.5),
        (0.0001, 0.0002, 0.00015),
        (0.1, 0.2, 0.15),
        (1, 200, 100.0),
        (-3, 3, 0.0),
        (1.0, 1 + 2**-52, 1.0),
        (0.0, 5e-324, 0.0),
        (7.0, math.inf, 7.0),
        (-math.inf, 7.0, -math.inf),
        (1.2e308, 1.6e308, 1.4e308),
        (2**60, 2**60 + 1, 2**60),
        (2**60, 2**60 + 2, 2**60 + 1),
        (date(2024, 2, 28), date(2024, 3, 1), date(2024, 2, 29)),
        (date(2024, 2, 28), date(2024, 2, 29), date(2024, 2, 28)),
        (datetime(2024, 1, 1, 9, 1), datetime(2024, 1, 1, 15), datetime(2024, 1, 1, 12)),
        (time(9), time(10), time(9, 30)),
        (timedelta(days=1), timedelta(days=2), timedelta(hours=36)),
    ],
)
def test_known_thresholds(low, high, expected):
    assert repr(cut(low, high)) == repr(expected)


def test_an_ordinal_is_cut_at_its_middle_level():
    assert cut("XS", "XL", ordered={"x": ["XS", "S", "M", "L", "XL"]}) == "M"


@for_all(200, gaps(st.floats(allow_nan=False)) | gaps(st.integers(-(2**64), 2**64)))
def test_a_threshold_separates_and_is_near_the_middle(gap):
    low, high = gap
    value = between(low, high)
    assert low <= value < high
    if math.isinf(low) or math.isinf(high):
        assert value == low
    else:
        middle, width = (Fraction(low) + Fraction(high)) / 2, Fraction(high) - Fraction(low)
        assert abs(Fraction(value) - middle) <= width / 100 + Fraction(2 * math.ulp(value))


@for_all(200, gaps(st.floats(-1e9, 1e9).map(lambda value: round(value, 4))))
def test_no_shorter_decimal_is_as_near(gap):
    low, high = gap
    value, middle = between(low, high), (low + high) / 2
    digits = next(count for count in range(18) if float(f"{value:.{count}e}") == value)
    shorter = float(f"{middle:.{digits - 1}e}") if digits else 0.0
    assert value == 0 or abs(shorter - middle) > (high - low) * 0.00999


MOMENTS = st.dates(), st.datetimes(), st.datetimes(timezones=st.just(UTC)), st.times()
SPANS = st.timedeltas(timedelta(days=-1e6), timedelta(days=1e6))


@for_all(60, st.one_of(*map(gaps, (*MOMENTS, SPANS))))
def test_a_threshold_separates_any_two_dates_or_times(gap):
    low, high = gap
    assert low <= cut(low, high) < high


SIZES = st.integers(0, 16).flatmap(lambda power: st.integers(-(10**power), 10**power))


@for_all(150, st.tuples(st.sampled_from(list(EPOCHS.values())), SIZES, SIZES, st.booleans()))
def test_a_batch_of_times_is_cut_and_routed_as_each_gap_alone(case):
    epoch, start, length, is_compiled = case
    low = epoch + timedelta(microseconds=start)
    high = low + timedelta(days=type(epoch) is date, microseconds=abs(length) + 1)
    with compiled(is_compiled):
        tree = tl.grow({"x": [low, high]}, ["a", "b"], tl.cart())
    value = tree.root.split.value
    assert value == cut(low, high, tl.thresholds.placed(lambda gap: midpoint(gap)))
    above = value + timedelta.resolution + timedelta(days=type(epoch) is date)
    for each in tree, tl.from_json(tl.to_json(tree)):
        assert tl.predict(each, {"x": [above, value, low, high]}).tolist() == [*"baab"]


@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("last", [datetime.max, datetime(9999, 12, 31), timedelta.max])
def test_a_far_moment_moves_no_other_row(last, trained, asked):
    """No float holds the microseconds of two of these, so a column that has one is ranked."""
    first = datetime(2024, 1, 1) if type(last) is datetime else timedelta(0)
    known = [first + timedelta(microseconds=at) for at in range(6)]
    tree = tl.grow({"x": known + [last] * trained}, [*"aabbcc"] + ["d"] * trained, tl.cart())
    found = tl.predict(tree, {"x": known + [last] * asked}).tolist()
    assert found == [*"aabbcc"] + ["d" if trained else "c"] * asked


@pytest.mark.parametrize("far", ["9999-12-31T23:59:59-05:00", "0001-01-01T00:00:00+01:00"])
@pytest.mark.parametrize("strategy", [tl.thresholds, tl.c45_thresholds, tl.multiway])
def test_an_instant_may_lie_outside_the_years_of_utc(far, strategy):
    cells = ["2020-01-01T00:00Z", far]
    tree = tl.grow({"x": cells}, [*"ab"], tl.cart(split_numeric=strategy))
    assert [tl.predict(tree, {"x": [each]}).item() for each in cells] == [*"ab"]


def test_a_users_own_threshold_is_never_moved():
    assert cut(1, 9, lambda column: [tl.Threshold(column.name, 1.2345)]) == 1.2345
    assert cut(1, 9, tl.thresholds.placed(lambda gap: gap.high - 0.5)) == 8.5


def test_a_rule_that_leaves_the_gap_is_a_fault():
    with pytest.raises(tl.PartError, match=r"placed a cut at 9\.0"):
        cut(1, 9, tl.thresholds.placed(lambda gap: gap.high))
    with pytest.raises(tl.PartError, match=r"placed a cut at array"):
        cut(1, 9, tl.thresholds.placed(lambda gap: np.array([gap.low])))
