"""Where C4.5 cuts an ordered feature (Quinlan 1993)."""

from bisect import bisect_right
from datetime import date, datetime, time
from math import inf
from typing import Any

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Floats, Ints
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
    if type(low) is float:
        return float(_seen_floats(low, high, values))
    found = values.item(bisect_right(values, _middle(low, high)) - 1)
    return found if low < found < high else low


def _middle(low: Any, high: Any) -> Any:
    if isinstance(low, time):
        return _middle(*(datetime.combine(date.min, each) for each in (low, high))).time()
    return low + (high - low) // 2


def _seen_floats(lows: Any, highs: Any, values: Array) -> Array:
    # In floats 0.4 lies above the middle of 0.1 and 0.7, so allow for the last bits.
    with np.errstate(invalid="ignore"):
        middles = lows / 2 + highs / 2 + _ROUNDING * np.maximum(-lows, highs)
    found = values[values.searchsorted(middles, "right") - 1]
    return np.where(np.isfinite(middles) & (lows < found) & (found < highs), found, lows)


@frozen(repr=False)
class C45Thresholds(Cuts):
    """`Cuts` that keep clear of a column's ends, and lie on values that the table has."""

    def values(self, lows: Floats, highs: Floats, features: Ints, schema: Schema) -> Floats:
        found = super().values(lows, highs, features, schema)
        for position in np.unique(features).tolist() if self.place is seen_value else ():
            own, name = features == position, schema.layout.features[position].name
            found[own] = _seen_floats(lows[own], highs[own], schema.values(name))
        return found

    def __repr__(self) -> str:
        return "c45_thresholds"


c45_thresholds = C45Thresholds(seen_value, tenth_per_class)
