"""A stored tree's nodes as arrays in base 64, in which a forest is small and quick to load.

Each field names its array by a position, so that equal arrays are written once. A tally or a value
with several parts is written like that of one node, with a position in place of each part.
"""

from base64 import b64decode, b64encode
from math import prod
from typing import Any

import numpy as np

from treelib_fp.arrays import Array, Floats, Ints, constant
from treelib_fp.export.json_parsers import INT, TEXT, VALUES, any_value, array_of, record, reporting
from treelib_fp.export.json_values import Decoder, Encoder, dump, is_sound
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.checks import require
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.flat_checks import check_flat
from treelib_fp.tree.groupings import groupings, pairs_of
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.packing import Narrowed, narrowed
from treelib_fp.tree.stacks import Stack, mapped, objects, taken

_FEWEST_NODES = 64
"""A smaller tree loads no faster by arrays, and is easier to read by nodes."""

_TYPES: dict[str, Any] = {"bool": np.bool_, "int": np.int64, "float": np.float64}
_CELLS = "u1", "u2", "u4", "i1", "i2", "i4", "i8", "f8"
_STACKS = {
    "children": "children",
    "missing": "missing",
    "unseen": "unseen",
    "learned": "learned",
    "value": "values",
    "weight": "weights",
    "impurity": "impurities",
    "tally": "tallies",
    "risk": "risks",
    "probabilities": "probabilities",
    "observations": "observations",
    "p_value": "p_values",
}
"""The fields that have an entry for each node, with their names in a `FlatTree`."""

_FORMS = dict.fromkeys([*_STACKS, "cut"], ("float", 1)) | {
    "children": ("int", 1),
    "learned": ("bool", 1),
    "probabilities": ("float", 2),
    "feature": ("int", 1),
    "groups": ("int", 2),
    "split": ("object", 1),
}
"""The type and the dimensions of each field, but for `value` and `tally`, which may have any."""

_OPTIONAL = dict.fromkeys(["probabilities", "p_value", "groups", "split"], any_value)
_FIELDS = record(dict, {key: any_value for key in _FORMS if key not in _OPTIONAL}, **_OPTIONAL)


def suits_arrays(flat: FlatTree) -> bool:
    """Whether a tree can be stored as arrays, and gains by it."""
    has_objects = getattr(flat.tallies, "dtype", None) == np.dtype(object)
    gains = len(flat) >= _FEWEST_NODES and not has_objects
    return gains and not flat.surrogates and _holds_positions((flat.values, flat.tallies))


def _holds_positions(stack: Stack) -> bool:
    """Whether its tuples take any values: a named tuple's subclass may check or change them."""
    if not isinstance(stack, tuple):
        return bool(stack.size)
    return tuple in (type(stack), *type(stack).__bases__) and all(map(_holds_positions, stack))


def as_arrays(flat: FlatTree, encode: Encoder) -> tuple[dict[str, Any], list[str]]:
    """A tree's fields, and the text of each array that they name."""
    splits: FlatSplits = taken(flat.splits, flat.branches)
    fields = {key: getattr(flat, name) for key, name in _STACKS.items()}
    fields |= {"feature": splits.features, "cut": splits.cuts}
    fields["groups"] = pairs_of(splits.others[splits.grouped])[0]
    fields["split"] = splits.others[splits.features < 0]
    texts: dict[str, int] = {}

    def position(array: Array) -> int:
        return texts.setdefault(_array_text(array, encode), len(texts))

    given = {key: stack for key, stack in fields.items() if stack is not None and len(stack)}
    return {key: encode(mapped(position, stack)) for key, stack in given.items()}, [*texts]


def _array_text(array: Array, encode: Encoder) -> str:
    kind, listed = {"b": "bool", "i": "int", "f": "float"}.get(array.dtype.kind, "int"), ""
    if array.dtype.kind not in "bif":
        cells, texts = array.ravel().tolist(), dict[str, int]()
        distinct = dict(zip(map(id, cells), cells, strict=True))
        codes = {at: texts.setdefault(dump(encode(x)), len(texts)) for at, x in distinct.items()}
        array = np.reshape([*map(codes.__getitem__, map(id, cells))], array.shape)
        listed = f', "values": [{", ".join(texts)}]'
    narrow = narrowed(array.astype(float if kind == "float" else np.int64, copy=False))
    narrow = np.ascontiguousarray(narrow, narrow.dtype.newbyteorder("<"))
    is_sparse = 8 * narrow.itemsize * np.count_nonzero(narrow == 0) > narrow.size
    packed: Any = Narrowed.of(narrow, array.dtype, bool(is_sparse), {})
    filled = f', "filled": "{b64encode(packed.filled).decode()}"' if is_sparse else ""
    form = f'"type": "{kind}", "shape": {[*array.shape]}, "cells": "{narrow.dtype.str[1:]}"'
    return f'{{{form}{listed}{filled}, "data": "{b64encode(packed.data).decode()}"}}'


def from_arrays(
    body: dict[str, Any], layout: Layout, classes: tuple[Any, ...], decode: Decoder
) -> FlatTree:
    """The tree that has these `fields` and `arrays`, if they are sound."""
    arrays: list[Array] = []
    with reporting(lambda: f"array {len(arrays)}"):
        for data in body["arrays"]:
            arrays.append(_ARRAY(data, decode))

    def array_at(at: Any) -> Array:
        require(type(at) is int and 0 <= at < len(arrays), "it has no array {}", at)
        return arrays[int(at)]

    fields = {key: mapped(array_at, x) for key, x in _FIELDS(body["fields"], decode).items()}
    for key in (key for key in fields if key not in ("value", "tally")):
        (kind, axes), array = _FORMS[key], fields[key]
        form = (array.dtype, array.ndim) if isinstance(array, np.ndarray) else None
        wanted = f"an array of {kind} in {axes} dimension{'s' * (axes > 1)}"
        require(form == (_TYPES.get(kind, object), axes), f"{{}} must be {wanted}", key)
    stacks: Any = {name: fields.get(key) for key, name in _STACKS.items()}
    flat = FlatTree(features=layout.features, splits=_splits(fields, layout), **stacks)
    some = check_flat(flat, layout, len(classes))
    for value in (*some.values, *some.tallies):
        require(is_sound(value), "{} is not a value of this format", value)
    return flat


def _array(
    type: str,
    shape: tuple[int, ...],
    cells: str,
    data: str,
    filled: str | None = None,
    values: tuple[Any, ...] | None = None,
) -> Array:
    known = type in _TYPES and cells in _CELLS and (cells != "f8" or type == "float")
    require(known, "there is no array of {} in cells of {}", type, cells)
    require(min(shape, default=0) > 0, "{} is not a shape", shape)
    numbers, narrow = b64decode(data, validate=True), np.dtype(f"<{cells}")
    bits, count = None, prod(shape)
    if filled is not None:
        bits = np.frombuffer(b64decode(filled, validate=True), np.uint8)
        require(len(bits) == (count + 7) // 8, "it lacks a bit for each cell of {}", shape)
        count = int(np.count_nonzero(np.unpackbits(bits, count=count)))
    require(len(numbers) == count * narrow.itemsize, "its data is not that of {} cells", count)
    array = Narrowed(numbers, narrow, _TYPES[type], shape, bits).widened()
    if values is None:
        return array
    listed = type == "int" and 0 <= array.min() <= array.max() < len(values)
    require(listed, "its cells are not positions among its {} values", len(values))
    picked: Array = objects(values, len(values))[array]
    return picked


_ARRAY = record(
    _array,
    {"type": TEXT, "shape": array_of(INT), "cells": TEXT, "data": TEXT},
    filled=TEXT,
    values=VALUES,
)


def _splits(fields: dict[str, Any], layout: Layout) -> FlatSplits:
    """A split or none for each node, from the fields that have only the branches."""
    size, branches = len(fields["children"]), (fields["children"] > 0).nonzero()[0]
    features, cuts = fields["feature"], fields["cut"]
    require(len(features) == len(cuts) == len(branches), "each branch needs a feature and a cut")
    known = -1 <= features.min() <= features.max() < len(layout.features)
    require(known and np.isnan(cuts[features < 0]).all(), "a branch tests no known feature")
    splits = FlatSplits(np.full(size, -1), np.full(size, np.nan), constant(None, size, object))
    splits.features[branches], splits.cuts[branches] = features, _rounded(features, cuts, layout)
    grouped, own = splits.grouped.nonzero()[0], branches[features < 0]
    pairs, given = fields.get("groups", np.empty((0, 2), int)), fields.get("split", objects(()))
    ends = (pairs[:, 0] < 0).nonzero()[0]
    whole = pairs.shape[1] == 2 and len(ends) == len(grouped) and (pairs[-1:, 0] < 0).all()
    require(whole and len(given) == len(own), "a branch without a cut needs groups or a split")
    if not len(grouped) + len(own):
        return splits
    others = np.full(size, None)
    listed, (kinds, rests) = pairs[pairs[:, 0] >= 0], pairs[ends].T
    sizes = np.diff(ends, prepend=-1) - 1
    others[grouped] = groupings(listed[:, 0], listed[:, 1], sizes, kinds, rests)
    others[own] = given
    return splits._replace(others=others)


def _rounded(features: Ints, cuts: Floats, layout: Layout) -> Floats:
    """Cuts of ordinals, dates and times, rounded down to a value of their feature."""
    cuts = cuts.copy()
    for mask in layout.other_orders.values():
        for at in (mask[features] & ~np.isnan(cuts)).nonzero()[0].tolist():
            feature, cut = layout.features[features.item(at)], cuts.item(at)
            cuts[at] = rounded = feature.cut(feature.threshold(cut))
            require(rounded <= cut, "{} cannot cut {}", cut, feature.name)
    return cuts
