"""Conditions: what a split says of each child. Prediction and every export read these.

`holds` takes a clean value: `None` if it is missing, or else one of the feature's kind.
"""

from typing import Any, TypeAlias

from attrs import field, frozen

from treelib_fp.tree.layout import Feature
from treelib_fp.tree.values import Name, as_tuple, typed


@frozen
class Range:
    """`above < value <= up_to`, where `None` leaves that end open."""

    feature: Name
    above: Any = None
    up_to: Any = None

    def holds(self, value: Any, feature: Feature) -> bool:
        if value is None:
            return False
        key = feature.key
        return (self.above is None or key(value) > key(self.above)) and (
            self.up_to is None or key(value) <= key(self.up_to)
        )


@frozen
class OneOf:
    """The value is one of `values`."""

    feature: Name
    values: tuple[Any, ...] = field(eq=typed)

    def holds(self, value: Any, feature: Feature) -> bool:
        return value in self.values


@frozen
class NoneOf:
    """The value is present and not one of `values`. With no values, it is merely present."""

    feature: Name
    values: tuple[Any, ...] = field(default=(), eq=typed)

    def holds(self, value: Any, feature: Feature) -> bool:
        return value is not None and value not in self.values


@frozen
class Absent:
    """The value is missing."""

    feature: Name

    def holds(self, value: Any, feature: Feature) -> bool:
        return value is None


@frozen
class Described:
    """A condition on `features` that only its split's `route` can test; `text` is for people."""

    features: tuple[Name, ...] = field(converter=as_tuple)
    text: str


Plain: TypeAlias = Range | OneOf | NoneOf | Absent
"""A condition on one feature that can be tested, merged and written as SQL."""

Condition: TypeAlias = Plain | Described
