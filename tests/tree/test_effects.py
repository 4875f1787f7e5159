import pytest

from treelib_fp import Effect


@pytest.mark.parametrize(
    ("freedom", "level", "reach"),
    [(1, 0.95, 12.706), (4, 0.99, 4.604), (30, 0.9, 1.697), (float("inf"), 0.95, 1.960)],
)
def test_intervals_are_students(freedom, level, reach):
    effect = Effect(5.0, 1.0, 9.0, 7.0, 9.0, 2.0, freedom)
    assert effect.interval(level) == pytest.approx((5 - reach, 5 + reach), abs=1e-3)


def test_a_level_in_percent_is_refused():
    with pytest.raises(ValueError, match="between 0 and 1"):
        Effect(5.0, 1.0, 9.0, 7.0, 9.0, 2.0).interval(95)
