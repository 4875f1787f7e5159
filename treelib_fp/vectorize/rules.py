"""The list of operations that run on stand-ins."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from treelib_fp.vectorize.call import Call

Rule = Callable[..., Any]

RULES: dict[Any, Rule] = {}
"""For each NumPy function that runs on stand-ins, a function of the call and its arguments."""

CURRENT: ContextVar[Call] = ContextVar("call")
"""The attempt that is running, for whatever is given no stand-in to ask."""


class ForAll(Exception):
    """Carries out of a rule an error that a plain call raises for every item still followed."""


def rule(*functions: Any) -> Callable[[Rule], Rule]:
    """Register how `functions` run on a batch. Arguments that the rule lacks are refused."""

    def register(implementation: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def run(call: Call, function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Apply a function by its rule.

    No other exception gets out: one item may have caused it, and a handler would take it for all.
    """
    try:
        return RULES[function](call, *args, **options)
    except ForAll as error:
        raise error.args[0] from None
    except Exception:
        call.refuse(spelling(function) + (" with these arguments" if function in RULES else ""))


def spelling(function: Any) -> str:
    """What a message calls an operation."""
    if isinstance(function, partial):
        function = function.func
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"np.{owner.__name__}.{function.__name__}"
    if function in (operator.getitem, operator.setitem):
        return "indexing"
    module = getattr(function, "__module__", None) or ""
    prefix = module.replace("numpy", "np") + "." if module.startswith("numpy") else ""
    return f"{prefix}{function.__name__}"
