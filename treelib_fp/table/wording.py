"""Pieces of messages about data."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any

from treelib_fp.errors import DataError, brief
from treelib_fp.tree.values import Name


def some(values: Collection[Any], most: int = 4) -> str:
    """The first few values, and how many more there are.

    >>> some("abcdef", 2)
    "'a', 'b' and 4 more"
    """
    shown = ", ".join(map(brief, islice(values, most)))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def no_column(name: Any, names: Collection[Name]) -> str:
    """Say that a column is not there, and which one may have been meant."""
    spelt = {str(each).strip().casefold(): each for each in names}
    close = get_close_matches(str(name).casefold(), spelt, n=1, cutoff=0.75)
    start = f"there is no column {brief(name)}"
    if close:
        return f"{start}. Did you mean {spelt[close[0]]!r}?"
    if len(names) == 1 and str(name).casefold() in next(iter(spelt)):
        return f"{start}, only {some(names)}. Is the file's delimiter right?"
    return f"{start}; the columns are {some(names, 12) or 'none'}."


class Ambiguous(DataError):
    """A column that cannot be read as it is, and the keywords that would settle it."""

    def __init__(self, message: str, **fixes: list[Any]) -> None:
        super().__init__(message)
        self.fixes = fixes


def together(problems: Iterable[DataError], **given: Iterable[Any]) -> DataError:
    """One error for several columns, which ends in the keywords to paste."""
    lines = []
    fixes: dict[str, dict[Any, None]] = {}
    for problem in problems:
        lines.append(str(problem))
        for keyword, values in getattr(problem, "fixes", {}).items():
            already = dict.fromkeys(given.get(keyword, ()))
            fixes.setdefault(keyword, already).update(dict.fromkeys(values))
    if len(lines) == 1:
        return DataError(lines[0])
    paste = ", ".join(f"{keyword}={list(values)!r}" for keyword, values in fixes.items())
    ending = f"\nAll of these keywords at once: {paste}" if paste else ""
    return DataError(
        "\n- ".join([f"{len(lines)} columns cannot be read as they are:", *lines]) + ending
    )
