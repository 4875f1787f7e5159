"""Folds for cross-validation that depend on the rows' values, and not on their order."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np

from treelib_fp.arrays import Array, Ints
from treelib_fp.table.table import Rows


def folds_of(rows: Rows, count: int, seed: int) -> Ints:
    """Shuffle the distinct rows by a seeded hash, and deal them out in turn, class by class."""
    hashes = _digests([int(seed)]).repeat(rows.size)
    for column in _columns(rows):
        hashes = _mixed(hashes ^ column)
    _, first, distinct = np.unique(hashes, return_index=True, return_inverse=True)
    turns = np.arange(len(first))
    if rows.table.classes:
        turns[rows.target[first].argsort(kind="stable")] = np.arange(len(first))
    folds: Ints = turns[distinct] % count
    return folds


def _columns(rows: Rows) -> Iterator[Array]:
    """Each column as 64 bits a row. A label counts by its text, since codes vary by container."""
    table = rows.table
    for name, field in table.fields.items():
        cells, levels = table.cells(name)[rows.index], field.feature.levels
        if levels:
            yield _digests([*levels, None])[np.nan_to_num(cells, nan=-1).astype(np.intp)]
        else:
            yield _bits(cells)
    if table.classes:
        yield _digests(table.classes)[rows.target]
    else:
        yield from map(_bits, np.atleast_2d(rows.target.T))


def _bits(numbers: Array) -> Array:
    """One pattern of bits for both zeros, and one for every NaN."""
    return np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.uint64)


def _digests(values: Sequence[Any]) -> Array:
    digests = (blake2b(ascii(value).encode(), digest_size=8).digest() for value in values)
    return np.frombuffer(b"".join(digests), "<u8")


def _mixed(bits: Array) -> Array:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    mixed: Array = bits ^ bits >> 31
    return mixed
