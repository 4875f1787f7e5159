"""The list of operations that run on stand-ins, and the way from one to the attempt it is in."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn

from numpy.linalg import LinAlgError

from treelib_fp.arrays import Array

if TYPE_CHECKING:
    from treelib_fp.vectorize.call import Call

Rule = Callable[..., Any]

RULES: dict[Any, Rule] = {}
"""How each NumPy function runs on stand-ins. Arguments that its rule lacks are refused."""

CURRENT: ContextVar["Call"] = ContextVar("call")


def rule(*functions: Any) -> Callable[[Rule], Rule]:
    def register(implementation: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def run(function: Any, *args: Any, **options: Any) -> Any:
    """Apply a function by its rule. One item may cause an error, so no handler may see it."""
    try:
        return RULES[function](*args, **options)
    except LinAlgError:  # which its rule raises only for items whose matrix is singular
        raise
    except Exception:
        refuse(spelling(function) + (" with these arguments" if function in RULES else ""))


def refuse(operation: str) -> NoReturn:
    CURRENT.get().refuse(operation)


def truth(flags: Array) -> bool:
    return CURRENT.get().truth(flags)


def spelling(function: Any) -> str:
    """What a message calls an operation."""
    module = getattr(function, "__module__", None) or ""
    prefix = module.replace("numpy", "np") + "." if module.startswith("numpy") else ""
    return prefix + getattr(function, "__name__", "a function").replace("getitem", "indexing")
