"""What a tree remembers about its input."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from math import nan
from typing import Any, Literal, TypeAlias

import numpy as np
from attrs import field, fields, frozen

from treelib_fp.arrays import Bools
from treelib_fp.tree.values import Name, typed

Kind: TypeAlias = Literal[
    "number", "category", "ordinal", "date", "datetime", "instant", "time", "duration"
]
"""What a column holds. An instant is a datetime with a time zone, kept in UTC."""


def _without_caches(value: Any) -> tuple[Any, ...]:
    return type(value), tuple(getattr(value, each.name) for each in fields(type(value)))


MICROSECOND = timedelta(microseconds=1)
EPOCHS: dict[Kind, Any] = {
    "date": date(1970, 1, 1),
    "datetime": datetime(1970, 1, 1),
    "instant": datetime(1970, 1, 1, tzinfo=UTC),
    "time": datetime(1970, 1, 1),
    "duration": timedelta(0),
}


@frozen
class Feature:
    """A column's name and kind, and the levels of a category or an ordinal, in order.

    With `booleans`, a number feature also takes False and True as 0 and 1, as scikit-learn does.
    `from_text` says that training read its values from text. It takes no part in equality.
    """

    name: Name = field(eq=typed)
    kind: Kind = "number"
    levels: tuple[Any, ...] = field(default=(), eq=typed)
    booleans: bool = field(default=False, repr=False)
    from_text: bool = field(default=False, repr=False, eq=False)

    __reduce__ = _without_caches

    @property
    def ordered(self) -> bool:
        """Whether its values have an order, so that a threshold can cut them."""
        return self.kind != "category"

    @cached_property
    def codes(self) -> Mapping[Any, int]:
        """Each level's position."""
        return {level: code for code, level in enumerate(self.levels)}

    def key(self, value: Any) -> Any:
        """A value in the form in which `<=` compares it: its position, for an ordinal."""
        return self.codes[value] if self.kind == "ordinal" else value

    def microseconds(self, value: Any) -> int:
        """How long after its kind's epoch a date, a time or a duration is."""
        epoch = EPOCHS[self.kind]
        moment = datetime.combine(epoch, value) if self.kind == "time" else value
        return (moment - epoch) // MICROSECOND  # type: ignore[no-any-return]

    def cut(self, value: Any) -> float:
        """A threshold as a float from which `threshold` gives it back, or else NaN.

        That is a number itself, a level's position, or a moment's `microseconds`.
        """
        if self.kind == "number":
            return value if type(value) is float else nan
        with suppress(TypeError, KeyError, OverflowError):
            cut = self.codes[value] if self.kind == "ordinal" else self.microseconds(value)
            if float(cut) == cut and repr(self.threshold(cut)) == repr(value):
                return float(cut)
        return nan

    def threshold(self, cut: float) -> Any:
        """The inverse of `cut`."""
        if self.kind == "number":
            return cut
        if self.kind == "ordinal":
            return self.levels[int(cut)]
        moment = EPOCHS[self.kind] + MICROSECOND * int(cut // 1)
        return moment.time() if self.kind == "time" else moment


@frozen
class Layout:
    """How to read a tree's input.

    `columns` names every column of the training data in order, which gives plain rows their
    meaning. `target` names the target's columns among them: none if it was given as values.
    `na` lists further spellings of missing. `auxiliary` names the columns that the statistic read
    besides the target, such as an exposure.
    """

    features: tuple[Feature, ...]
    columns: tuple[Name, ...] = field(eq=typed)
    target: tuple[Name, ...] = field(default=(), eq=typed)
    na: tuple[Any, ...] = field(default=(), eq=typed)
    auxiliary: tuple[Name, ...] = field(default=(), eq=typed)

    __reduce__ = _without_caches

    @cached_property
    def by_name(self) -> Mapping[Name, Feature]:
        """The features by name."""
        return {feature.name: feature for feature in self.features}

    @cached_property
    def positions(self) -> Mapping[Name, int]:
        """Where each is among the features."""
        return {feature.name: position for position, feature in enumerate(self.features)}

    @cached_property
    def ordered(self) -> Bools:
        """Which features are ordered."""
        return np.array([feature.ordered for feature in self.features], bool)

    @cached_property
    def other_orders(self) -> Mapping[Kind, Bools]:
        """Each kind that is ordered but is no number, with a mask of its features."""
        kinds = np.array([feature.kind for feature in self.features], object)
        return {kind: kinds == kind for kind in set(kinds) - {"number", "category"}}
