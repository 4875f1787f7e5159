"""A stored tree's nodes as arrays in base 64, in which a forest is small and quick to load.

Each field names its array by a position, so that equal arrays are written once. A tally or a value
with several parts is written like that of one node, with a position in place of each part.
"""

from base64 import b64decode, b64encode
from math import prod
from typing import Any, TypeAlias

import numpy as np

from treelib_fp.arrays import Array, Bools, Floats, Ints
from treelib_fp.export.json_answers import answers_check, answers_name
from treelib_fp.export.json_parsers import INT, TEXT, VALUES, any_value, array_of, record, reporting
from treelib_fp.export.json_values import Decoder, Encoder, dump, is_sound
from treelib_fp.tree.branching import FlatSplits, FlatSurrogates
from treelib_fp.tree.checks import require
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.flat_checks import answering, check_flat
from treelib_fp.tree.groupings import groupings, pairs_of
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.packing import Narrowed, narrowed
from treelib_fp.tree.stacks import Stack, mapped, objects, taken, unstacked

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

_Form: TypeAlias = tuple[str, int] | None
"""An array's type and dimensions, or `None` for any stack."""

_FLOATS, _INTS, _OBJECTS = ("float", 1), ("int", 1), ("object", 1)
_OF_SPLITS: dict[str, _Form] = {
    "feature": _INTS,
    "cut": _FLOATS,
    "groups": ("int", 2),
    "split": _OBJECTS,
}
_OF_NODES = dict.fromkeys(_STACKS, _FLOATS) | _OF_SPLITS | {"value": None, "tally": None}
_OF_NODES |= {"children": _INTS, "learned": ("bool", 1), "probabilities": ("float", 2)}
_OF_SURROGATES = _OF_SPLITS | {"branch": _INTS, "children": _OBJECTS}
_OF_SURROGATES |= {"agreement": _FLOATS, "adjusted": _FLOATS}
_OPTIONAL = {"probabilities", "p_value", "groups", "split"}


def suits_arrays(flat: FlatTree) -> bool:
    """Whether a tree can be stored as arrays, and gains by it."""
    has_objects = getattr(flat.tallies, "dtype", None) == np.dtype(object)
    gains = len(flat) >= _FEWEST_NODES and not has_objects
    return gains and _holds_positions((flat.values, flat.tallies))


def _holds_positions(stack: Stack) -> bool:
    """Whether its tuples take any values: a named tuple's subclass may check or change them."""
    if not isinstance(stack, tuple):
        return bool(stack.size)
    return tuple in (type(stack), *type(stack).__bases__) and all(map(_holds_positions, stack))


def as_arrays(
    flat: FlatTree, classes: tuple[Any, ...], encode: Encoder
) -> tuple[dict[str, Any], list[str]]:
    """A tree's `answers`, `fields` and any `surrogates`, and the text of each array they name."""
    texts: dict[str, int] = {}

    def position(array: Array) -> int:
        return texts.setdefault(_array_text(array, encode), len(texts))

    def named(splits: FlatSplits, **stacks: Stack) -> dict[str, Any]:
        stacks |= {"feature": splits.features, "cut": splits.cuts}
        stacks["groups"] = pairs_of(splits.others[splits.grouped])[0]
        stacks["split"] = splits.others[splits.features < 0]
        given = {key: stack for key, stack in stacks.items() if stack is not None and len(stack)}
        return {key: encode(mapped(position, stack)) for key, stack in given.items()}

    stacks = {key: getattr(flat, name) for key, name in _STACKS.items()}
    values = unstacked(taken(flat.values, answering(flat.values, len(classes))))
    data: dict[str, Any] = {"answers": answers_name(values, classes)}
    data["fields"] = named(taken(flat.splits, flat.branches), **stacks)
    if flat.surrogates:
        own = flat.surrogates._asdict()
        data["surrogates"] = named(branch=own.pop("owners"), **own)
    return data, [*texts]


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
    """The tree that has these `answers`, `fields`, `surrogates` and `arrays`, if they are sound."""
    arrays: list[Array] = []
    with reporting(lambda: f"array {len(arrays)}"):
        for data in body["arrays"]:
            arrays.append(_ARRAY(data, decode))

    fields = _fields(body["fields"], _OF_NODES, arrays, decode)
    stacks: Any = {name: fields.get(key) for key, name in _STACKS.items()}
    splits = _spread(_splits(fields, layout), fields["children"] > 0)
    if "surrogates" in body:
        with reporting(lambda: "surrogates"):
            own = _fields(body["surrogates"], _OF_SURROGATES, arrays, decode)
            rest = own["children"], own["agreement"], own["adjusted"]
            stacks["surrogates"] = FlatSurrogates(own["branch"], _splits(own, layout), *rest)
    flat = FlatTree(features=layout.features, splits=splits, **stacks)
    some = check_flat(flat, layout, len(classes))
    for value in (*some.values, *some.tallies):
        require(is_sound(value), "{} is not a value of this format", value)
    check_answer = answers_check(body["answers"], classes)
    for value in some.values:
        check_answer(value)
    return flat


def _fields(
    data: Any, forms: dict[str, _Form], arrays: list[Array], decode: Decoder
) -> dict[str, Stack]:
    """Some fields, with an array of the right form in place of each position."""

    def array_at(at: Any) -> Array:
        require(type(at) is int and 0 <= at < len(arrays), "it has no array {}", at)
        return arrays[int(at)]

    required, optional = (dict.fromkeys(x, any_value) for x in (forms.keys() - _OPTIONAL, forms))
    named = record(dict, required, **optional)(data, decode)
    fields = {key: mapped(array_at, stack) for key, stack in named.items()}
    for key, array in fields.items():
        if form := forms[key]:
            kind, axes = form
            found = (array.dtype, array.ndim) if isinstance(array, np.ndarray) else None
            wanted = f"an array of {kind} in {axes} dimension{'s' * (axes > 1)}"
            require(found == (_TYPES.get(kind, object), axes), f"{{}} must be {wanted}", key)
    return fields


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
    features, cuts = fields["feature"], fields["cut"]
    require(len(features) == len(cuts), "each split needs a feature and a cut")
    known = -1 <= features.min() <= features.max() < len(layout.features)
    require(known and np.isnan(cuts[features < 0]).all(), "a split tests no known feature")
    splits = FlatSplits(features, _rounded(features, cuts, layout), np.full(len(cuts), None))
    pairs, given = fields.get("groups", np.empty((0, 2), int)), fields.get("split", objects(()))
    ends = (pairs[:, 0] < 0).nonzero()[0]
    whole = pairs.shape[1] == 2 and len(ends) == splits.grouped.sum() and (pairs[-1:, 0] < 0).all()
    require(whole and len(given) == (features < 0).sum(), "no cut, groups or split for a branch")
    listed, sizes = pairs[pairs[:, 0] >= 0], np.diff(ends, prepend=-1) - 1
    splits.others[splits.grouped] = groupings(listed[:, 0], listed[:, 1], sizes, *pairs[ends].T)
    splits.others[features < 0] = given
    return splits


def _spread(splits: FlatSplits, is_branch: Bools) -> FlatSplits:
    """A split or none for each node, from those of the branches."""
    require(len(splits.cuts) == is_branch.sum(), "each branch needs a feature and a cut")
    whole = FlatSplits(*(np.full(len(is_branch), blank) for blank in (-1, np.nan, None)))
    for every, some in zip(whole, splits, strict=True):
        every[is_branch] = some
    return whole


def _rounded(features: Ints, cuts: Floats, layout: Layout) -> Floats:
    """Cuts of ordinals, dates and times, rounded down to a value of their feature."""
    cuts = cuts.copy()
    for mask in layout.other_orders.values():
        for at in (mask[features] & ~np.isnan(cuts)).nonzero()[0].tolist():
            feature, cut = layout.features[features.item(at)], cuts.item(at)
            cuts[at] = rounded = feature.cut(feature.threshold(cut))
            require(rounded <= cut, "{} cannot cut {}", cut, feature.name)
    return cuts
