"""The shapes that the parts of a stored file must have."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

from treelib_fp.errors import DataError, brief
from treelib_fp.export.json_values import Decoder
from treelib_fp.tree.checks import require

Parser: TypeAlias = Callable[[Any, Decoder], Any]
"""From JSON data to what it stands for. It raises a `DataError` if the data has another shape."""


def _plain(kind: type, words: str) -> Parser:
    def read(data: Any, decode: Decoder) -> Any:
        if type(data) is not kind:
            raise DataError(f"expected {words}, got {brief(data)}")
        return data

    return read


def any_value(data: Any, decode: Decoder) -> Any:
    """A value of any type that can be stored."""
    return decode(data)


def number(data: Any, decode: Decoder) -> float:
    """A float, which may be written as an integer."""
    if type(data) is not float:
        require(type(data := decode(data)) in (int, float), "expected a number, got {}", data)
    return float(data)


def array_of(read: Parser) -> Parser:
    """An array, as a tuple."""
    return lambda data, decode: tuple([read(each, decode) for each in LIST(data, decode)])


def or_null(read: Parser) -> Parser:
    """The same, or `null`."""
    return lambda data, decode: None if data is None else read(data, decode)


def record(make: Any, required: Mapping[str, Parser], **optional: Parser) -> Parser:
    """An object with these keys and no others, as the arguments of `make`."""
    readers = {**required, **optional}

    def read(data: Any, decode: Decoder) -> Any:
        if not required.keys() <= (keys := DICT(data, decode).keys()) <= readers.keys():
            require(not (absent := sorted(required.keys() - keys)), "it lacks {}", absent)
            raise DataError(f"{brief(sorted(keys - readers))} is unknown")
        return make(**{key: readers[key](each, decode) for key, each in data.items()})

    return read


LIST, DICT = _plain(list, "an array"), _plain(dict, "an object")
INT, TEXT = _plain(int, "a whole number"), _plain(str, "text")
FLAG, VALUES, FLOATS = _plain(bool, "true or false"), array_of(any_value), array_of(number)


@contextmanager
def reporting(place: Callable[[], str]) -> Iterator[None]:
    """Whatever the file makes go wrong is a `DataError` that says where."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{place()}: {error}") from error.__cause__
    except Exception as error:
        raise DataError(f"{place()}: {type(error).__name__}: {error}") from error
