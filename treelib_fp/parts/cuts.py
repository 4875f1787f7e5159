"""Thresholds, and where in a gap they go."""

import math
from datetime import date, datetime, time, timedelta
from typing import Any

from attrs import evolve, frozen

from treelib_fp.errors import name_of
from treelib_fp.protocols.offers import Cuts, Gap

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
        return _shortest(low, high, (low + high) // 2, (high - low) / 100)
    return _shortest(low, high, float(low) / 2 + float(high) / 2, high / 100 - low / 100)


def _shortest(low: Any, high: Any, middle: Any, slack: Any) -> Any:
    if not low < middle < high:
        return low
    if slack > 0:
        digits = math.floor(-math.log10(2 * slack))  # at most one such decimal is near enough
        for places in (digits, digits + 1):
            try:
                scale = 10**places
                short = round(middle * scale) / scale if 0 < places < 20 else round(middle, places)
            except OverflowError:
                continue
            if abs(short - middle) <= slack and low < short < high:
                return short + 0  # never -0.0
    return middle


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

    def __repr__(self) -> str:
        least = f".at_least({name_of(self.least)})" if self.least else ""
        place = f".placed({name_of(self.place)})" if self.place is not midpoint else ""
        return f"thresholds{least}{place}"


thresholds = Thresholds(midpoint)
"""A threshold between every two neighbouring values."""
