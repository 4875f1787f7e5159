"""Checks of what pruners are given."""

from collections.abc import Callable
from inspect import signature
from math import inf, isclose
from numbers import Integral, Real
from typing import Any, TypeAlias

from attrs import Attribute

from treelib_fp.errors import DataError, name_of
from treelib_fp.pruning.training import Training
from treelib_fp.tree.nodes import Leaf, Tree

Validator: TypeAlias = Callable[[Any, "Attribute[Any]", Any], None]


def number_from(least: int, kind: type = Real) -> Validator:
    """The option is a finite number of this kind, and at least `least`."""

    def check(part: object, option: "Attribute[Any]", value: Any) -> None:
        wanted = "a whole number" if kind is Integral else "a finite number"
        message = f"{option.name} must be {wanted} from {least} up, got {value!r}"
        if isinstance(value, bool) or not isinstance(value, kind):
            raise TypeError(message)
        if not least <= value < inf:  # type: ignore[operator]
            raise ValueError(message)

    return check


def function_of(*arguments: str, such_as: str = "") -> Validator:
    """The option has its default, or is a function of these arguments."""

    def check(part: object, option: "Attribute[Any]", value: Any) -> None:
        if value is not option.default and not takes(value, len(arguments)):
            wanted = f"a function of ({', '.join(arguments)}){such_as and ', such as ' + such_as}"
            raise TypeError(f"{option.name} must be {wanted}; got {name_of(value)}")

    return check


def takes(function: Any, count: int) -> bool:
    """Whether something is a function, and no class, that takes this many arguments."""
    try:
        signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # a function written in C need not tell
        return True
    return not isinstance(function, type)


def require_own_rows(tree: Tree, training: Training) -> None:
    """Refuse a training whose rows do not add up to the tree's root."""
    root = tree.root
    (found,) = training.refit([training.site], [Leaf(*root.figures)])
    if not isclose(found.weight, root.weight) or not _close(found.tally, root.tally):
        raise DataError(
            f"the tree was grown on rows of weight {root.weight:g} and tally {root.tally}, and "
            f"these have {found.weight:g} and {found.tally}. Pass the data, weights and config "
            "that grew it, or first refit it to these"
        )


def _close(a: Any, b: Any, scale: float = 0.0) -> bool:
    """Whether two tallies agree, up to rounding at the size of their largest numbers."""
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        scale = max((abs(each) for each in a if isinstance(each, float)), default=0.0)
        return all(_close(x, y, scale) for x, y in zip(a, b, strict=True))
    if isinstance(a, float) and isinstance(b, float):
        return not abs(a - b) > 1e-6 * max(abs(a), scale)
    return type(a) is type(b) and not isinstance(a, tuple)
