"""What a tree remembers about its input."""

from collections.abc import Mapping
from functools import cached_property
from math import nan
from typing import Any, Literal, TypeAlias

from attrs import field, fields, frozen

from treelib_fp.tree.values import Name, typed

Kind: TypeAlias = Literal[
    "number", "category", "ordinal", "date", "datetime", "instant", "time", "duration"
]
"""What a column holds. An instant is a datetime with a time zone, kept in UTC."""


def _without_caches(value: Any) -> tuple[Any, ...]:
    return type(value), tuple(getattr(value, each.name) for each in fields(type(value)))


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

    def cut(self, value: Any) -> float:
        """A threshold as a float from which `threshold` gives it back, or else NaN."""
        if self.kind != "ordinal":
            return value if type(value) is float else nan
        code = self.codes.get(value)
        return float(code) if code is not None and type(self.levels[code]) is type(value) else nan

    def threshold(self, cut: float) -> Any:
        """The inverse of `cut`."""
        return self.levels[int(cut)] if self.kind == "ordinal" else cut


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
