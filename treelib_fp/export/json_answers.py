"""A stored tree's `answers`: what it says that all its nodes' values are, so that damage shows."""

from collections.abc import Callable, Sequence
from typing import Any

from treelib_fp.tree.checks import require


def answers_name(values: Sequence[Any], classes: tuple[Any, ...]) -> str:
    """The narrowest that holds of some values."""
    return next(name for name, test in _tests(classes).items() if all(map(test, values)))


def answers_check(name: str, classes: tuple[Any, ...]) -> Callable[[Any], None]:
    """What refuses a value that is not among these answers."""
    tests, stray = _tests(classes), f"its value {{}} is not among the {name}"
    require(name in tests, "answers must be one of {}, not {}", list(tests), name)
    return lambda value: require(tests[name](value), stray, value)


def _tests(classes: tuple[Any, ...]) -> dict[str, Callable[[Any], bool]]:
    types = {label: type(label) for label in classes}
    kinds = set(types.values())
    return {
        "classes": lambda value: type(value) in kinds and types.get(value) is type(value),
        "numbers": lambda value: type(value) in (int, float) and value == value,
        "other": lambda value: True,
    }
