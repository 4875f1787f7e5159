"""Checks of what pruners are given."""

from collections.abc import Callable
from inspect import signature
from math import inf, isclose
from numbers import Integral, Real
from typing import Any, TypeAlias

from attrs import Attribute

from treelib_fp.errors import DataError, name_of
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Tree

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


def require_own_rows(tree: Tree, rows: Rows) -> float:
    """The weight of some rows, if it is that of the rows which the tree was grown on."""
    if not isclose(weight := float(rows.weights.sum()), tree.root.weight):
        raise DataError(
            f"the tree was grown on rows that weigh {tree.root.weight:,g}, and these weigh "
            f"{weight:,g}. Pass the same data, weights and config, or first refit the tree to these"
        )
    return weight
