"""Options that name features or classes, and their checks against a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from treelib_fp.errors import DataError, brief
from treelib_fp.options import number
from treelib_fp.table.wording import some
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name, native

Pairs: TypeAlias = tuple[tuple[Any, float], ...]
"""A mapping to numbers, in a form that can be hashed."""


def pairs(mapping: Mapping[Any, Any] | Pairs, what: str, *, zero: bool = False) -> Pairs:
    """The items of a mapping whose values are each a `number`."""
    try:
        items = dict(mapping).items()
    except (TypeError, ValueError):
        raise TypeError(f"expected a mapping to each {what}, got {brief(mapping)}") from None
    return tuple(
        (native(key), number(value, f"the {what} of {key!r}", above=not zero))
        for key, value in items
    )


def require_features(names: Iterable[Name], layout: Layout, option: str) -> None:
    """Refuse an option that names features which the table lacks."""
    if unknown := [name for name in names if name not in layout.by_name]:
        known = some(list(layout.by_name), 12)
        raise DataError(f"{option} names {some(unknown)}, but the features are {known}")


class UnknownClasses(DataError):
    """An option that `names` some classes, and does not fit the target's `classes`."""

    def __init__(self, message: str, names: Sequence[Any] = (), classes: Sequence[Any] = ()):
        super().__init__(message)
        self.names, self.classes = names, classes


def require_classes(names: Iterable[Any], classes: Sequence[Any], option: str) -> None:
    """Refuse an option that names classes which the target lacks."""
    names = list(dict.fromkeys(names))
    if unknown := [name for name in names if name not in classes]:
        message = f"{option} names {some(unknown)}, but the classes are {some(list(classes), 12)}"
        raise UnknownClasses(message, names, classes)
