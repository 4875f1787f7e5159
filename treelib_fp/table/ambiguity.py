"""Columns that could be read in more than one way, and what to say of each."""

from collections.abc import Callable, Sequence
from typing import Any

from toolz import groupby

from treelib_fp.errors import DataError
from treelib_fp.table import text
from treelib_fp.table.scalars import Sort, in_order, noun, sort_of
from treelib_fp.table.wording import Ambiguous, some
from treelib_fp.tree.values import Name

MANY = 10
"""More distinct numbers than this are hardly the labels of a category."""


def unreadable(name: Name, complaint: str, *, ignorable: bool) -> DataError:
    """The error for a column that must be mended or, unless it is the target, left out."""
    if not ignorable:
        return DataError(f"{complaint}.")
    return Ambiguous(f"{complaint}, or pass ignore={[name]!r}.", ignore=[name])


def mixed_types(name: Name, values: Sequence[Any], *, ignorable: bool) -> DataError:
    """The error for a column whose values are of several sorts."""
    groups: dict[Sort, list[Any]] = groupby(sort_of, values)
    shown = " and ".join(
        sorted(f"{noun(sort)} ({some(in_order(groups[sort]), 3)})" for sort in groups)
    )
    message = f"column {name!r} mixes types: {shown}."
    texts = sorted(groups.get("text", ()))
    if len(groups) == 2 and texts and all(map(text.is_marker, texts)):
        return Ambiguous(f"{message} If the text means missing, pass na={texts!r}.", na=texts)
    return unreadable(name, f"{message} Convert it to one type", ignorable=ignorable)


def check_text(name: Name, texts: Sequence[str]) -> None:
    """Refuse distinct texts that are not all numbers or all dates, but seem meant to be."""
    sample = texts[:: 1 + len(texts) // 200]
    _check_units(name, texts)
    if not any(text.looks_like_number(each) or text.looks_like_date(each) for each in sample):
        return
    _check_spelling(name, texts, "numbers", _is_number, text.looks_like_number)
    _check_spelling(name, texts, "dates", _is_date, text.looks_like_date)


def _is_number(value: str) -> bool:
    return text.plain_number(value) is not None


def _is_date(value: str) -> bool:
    return text.moment(value) is not None


def _check_spelling(
    name: Name,
    texts: Sequence[str],
    what: str,
    is_plain: Callable[[str], bool],
    looks_like: Callable[[str], bool],
) -> None:
    plain, dressed, strays = [], [], []
    allowed = MANY + len(texts) // 5
    for each in texts:
        if is_plain(each):
            plain.append(each)
        elif not looks_like(each):
            strays.append(each)
            if len(strays) > allowed:
                return
        elif each.strip().isdigit() and each.isascii():
            return  # A leading zero: these are codes.
        else:
            dressed.append(each)
    words = [each for each in strays if not text.is_marker(each) and each != name]
    meant = plain + dressed
    if not meant or (words and not _outnumber(meant, words)):
        return
    keep = f"to keep the text as categories, pass categorical={[name]!r}."
    if dressed:
        form = "plain numbers such as 1234.5" if what == "numbers" else "ISO 8601, as 2024-01-31"
        raise Ambiguous(
            f"column {name!r} has {what} in a spelling that could be misread: "
            f"{some(sorted(dressed))}. Convert them to {form} or, {keep}",
            categorical=[name],
        )
    strays.sort()
    if strays:
        header = " If that is a header, take its row out." if name in strays else ""
        raise Ambiguous(
            f"column {name!r} has {what} ({some(sorted(plain), 2)}) but also {some(strays)}."
            f"{header} If that means missing, pass na={strays[:MANY]!r}; {keep}",
            na=strays[:MANY],
        )


def _outnumber(meant: Sequence[str], words: Sequence[str]) -> bool:
    """Whether a few words among numbers or dates are slips, unlike `5more` among `2` and `4`."""
    if not all(type(text.number(each)) is int for each in meant):
        return len(meant) >= 4 * len(words)
    codes = [word for word in words if word.isalnum() and not word.isalpha()]
    return len(codes) < 3 and len(meant) > (MANY + 1) * len(words)


def _check_units(name: Name, texts: Sequence[str]) -> None:
    measures = (each for each in texts if not text.is_marker(each))
    unit = len(texts) > MANY and text.unit(next(measures, ""))
    if unit and all(text.unit(each) == unit for each in measures):
        raise Ambiguous(
            f"column {name!r} has numbers with a unit: {some(sorted(texts))}. Remove {unit!r} or, "
            f"to keep the text as categories, pass categorical={[name]!r}.",
            categorical=[name],
        )
