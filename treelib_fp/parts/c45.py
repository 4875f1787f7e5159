"""Where C4.5 cuts an ordered feature (Quinlan 1993)."""

from bisect import bisect_right
from datetime import date, datetime, time
from math import inf
from typing import Any

import numpy as np
from attrs import frozen

from treelib_fp.protocols.offers import Cuts, Gap
from treelib_fp.protocols.views import Schema

_ROUNDING = 2.0**-50


def tenth_per_class(weight: Any, schema: Schema) -> Any:
    """A tenth of a column's weight for each class, up to 25. `min_leaf` is its lower bound."""
    return np.minimum(0.1 * weight / max(len(schema.classes), 1), 25)


def seen_value(gap: Gap) -> Any:
    """The largest value in the whole table that does not exceed the middle of the gap."""
    low, high, feature, schema = gap
    if feature.kind == "ordinal":
        return feature.levels[(feature.codes[low] + feature.codes[high]) // 2]
    if low == -inf or high == inf:
        return low
    values = schema.values(feature.name)
    found = values.item(bisect_right(values, _middle(low, high)) - 1)
    return found if low < found < high else low


def _middle(low: Any, high: Any) -> Any:
    if isinstance(low, time):
        return _middle(*(datetime.combine(date.min, each) for each in (low, high))).time()
    if type(low) is not float:
        return low + (high - low) // 2
    # In floats 0.4 lies above the middle of 0.1 and 0.7, so allow for the last bits.
    return low / 2 + high / 2 + _ROUNDING * max(-low, high)


@frozen(repr=False)
class C45Thresholds(Cuts):
    """`Cuts` that keep clear of a column's ends, and lie on values that the table has."""

    def __repr__(self) -> str:
        return "c45_thresholds"


c45_thresholds = C45Thresholds(seen_value, tenth_per_class)
