"""Thresholds, and where in a gap they go."""

import math
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
from attrs import evolve, frozen

from treelib_fp.arrays import Floats, Ints, OutFloats
from treelib_fp.errors import name_of
from treelib_fp.kernels import helper, kernel
from treelib_fp.protocols.offers import Cuts, Gap
from treelib_fp.protocols.views import Schema

_POWERS = np.array([float(10**power) for power in range(20)])
_MICROSECOND = timedelta(microseconds=1)
_ROUND_SPANS = [timedelta(**{unit: 1}) for unit in ("days", "hours", "minutes", "seconds")]


def midpoint(gap: Gap) -> Any:
    """The shortest value within 1% of the gap from its middle, or else its lower end."""
    low, high, feature, _ = gap
    if feature.kind == "number":
        return between(low, high)
    if feature.kind == "ordinal":
        return feature.levels[(feature.codes[low] + feature.codes[high]) // 2]
    if feature.kind == "date":
        return low + timedelta(days=(high - low).days // 2)
    if feature.kind == "duration":
        return _span_between(low, high)
    if feature.kind == "time":
        low, high = (datetime.combine(date.min, each) for each in (low, high))
    midnight = datetime.combine(low.date(), time(), low.tzinfo)
    moment = midnight + _span_between(low - midnight, high - midnight)
    return moment.time() if feature.kind == "time" else moment


def between(low: Any, high: Any) -> Any:
    """The shortest decimal within 1% of the gap from the midpoint, or else `low`.

    >>> between(4.0, 5.0), between(0.0001, 0.0002), between(1.0, 200.0), between(1.0, math.inf)
    (4.5, 0.00015, 100.0, 1.0)
    """
    if type(low) is int and type(high) is int and high - low > 1 and max(-low, high) > 2**53:
        return _rounded(low, high, (low + high) // 2, (high - low) / 100)
    middle = float(low) / 2 + float(high) / 2
    if not low < middle < high:
        return low
    short = _shortest(float(low), float(high))
    return short if short == short else _rounded(low, high, middle, high / 100 - low / 100)


def _rounded(low: Any, high: Any, middle: Any, slack: Any) -> Any:
    """By Python's own rounding, which is exact for large integers and at any power of ten."""
    digits = math.floor(-math.log10(2 * slack))
    for places in (digits, digits + 1):
        with suppress(OverflowError):
            if abs((short := round(middle, places)) - middle) <= slack and low < short < high:
                return short + 0
    return middle


@helper
def _shortest(low: float, high: float) -> float:
    """`between` for floats; NaN where that takes a power of ten which a float cannot hold."""
    middle, slack = low / 2 + high / 2, high / 100 - low / 100
    if not low < middle < high:
        return low
    if not slack > 0:
        return middle
    digits = math.floor(-math.log10(2 * slack))  # at most one such decimal is near enough
    if not -20 < digits < 19:
        return np.nan
    for places in range(digits, digits + 2):
        scale = _POWERS[abs(places)]
        short = np.rint(middle * scale) / scale if places > 0 else np.rint(middle / scale) * scale
        if abs(short - middle) <= slack and low < short < high:
            return float(short + 0)  # never -0.0
    return middle


@kernel
def _midpoints(lows: Floats, highs: Floats, values: OutFloats) -> None:
    for gap in range(len(lows)):
        values[gap] = _shortest(lows[gap], highs[gap])


def _span_between(low: timedelta, high: timedelta) -> timedelta:
    middle = low + (high - low) // 2
    for unit in _ROUND_SPANS:
        if abs((short := round(middle / unit) * unit) - middle) <= (high - low) // 100:
            return short
    span: timedelta = _MICROSECOND * int(between(low // _MICROSECOND, high // _MICROSECOND) // 1)
    return span


@frozen(repr=False)
class Thresholds(Cuts):
    """`Cuts` that can be narrowed or placed by another rule."""

    def at_least(self, weight: Any) -> "Thresholds":
        """Only the cuts that leave this weight on each side."""
        return evolve(self, least=weight)

    def placed(self, rule: Any) -> "Thresholds":
        """The same cuts, each put where `rule(gap)` says."""
        return evolve(self, place=rule)

    def values(self, lows: Floats, highs: Floats, features: Ints, schema: Schema) -> Floats:
        if self.place is not midpoint:
            return super().values(lows, highs, features, schema)
        _midpoints(lows, highs, values := np.empty(len(lows)))
        return values

    def __repr__(self) -> str:
        least = f".at_least({name_of(self.least)})" if self.least else ""
        place = f".placed({name_of(self.place)})" if self.place is not midpoint else ""
        return f"thresholds{least}{place}"


thresholds = Thresholds(midpoint)
"""A threshold between every two neighbouring values."""
