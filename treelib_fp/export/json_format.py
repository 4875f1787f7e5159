"""A tree or a forest as JSON text, and back. docs/storing.md gives the format."""

import json
import marshal
from collections.abc import Iterable
from functools import partial
from typing import Any, NoReturn

from toolz import valmap

from treelib_fp.errors import DataError, brief
from treelib_fp.export.json_arrays import as_arrays, from_arrays, suits_arrays
from treelib_fp.export.json_nodes import as_nodes, from_nodes
from treelib_fp.export.json_parsers import (
    DICT,
    FLAG,
    FLOATS,
    INT,
    LIST,
    TEXT,
    VALUES,
    any_value,
    array_of,
    number,
    or_null,
    record,
    reporting,
)
from treelib_fp.export.json_values import Decoder, Encoder, dump
from treelib_fp.inference.evaluation import ClassScores, NumberScores, SurvivalScores
from treelib_fp.tree.checks import check_factors, check_heading, require, trees_of
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.linear import lines_of
from treelib_fp.tree.nodes import Tree

FORMAT, VERSION = "treelib_fp", 4
_WITHOUT_ARRAYS = 3
"""The version of a file that has only nodes, so that more releases read it."""


def _nodes(data: Any, decode: Decoder) -> Any:
    """`_parsed` puts a tree's nodes away as bytes, which JSON itself never gives."""
    return marshal.loads(data) if type(data) is bytes else LIST(data, decode)


_MATRIX = array_of(FLOATS)
_FLAGS = {"booleans": FLAG, "from_text": FLAG}
_FEATURE = record(Feature, {"name": any_value, "kind": TEXT, "levels": VALUES}, **_FLAGS)
_HEADING = {
    "format": TEXT,
    "version": INT,
    "features": array_of(_FEATURE),
    "costs": or_null(_MATRIX),
}
_HEADING |= dict.fromkeys(["columns", "target", "na", "classes"], VALUES)
_HEADING_MAY = {"auxiliary": VALUES, "shared": VALUES}
_BODY = {"answers": TEXT, "nodes": _nodes}
_TREE = record(dict, _HEADING | _BODY, **_HEADING_MAY, class_factors=FLOATS)
_FOREST = record(dict, _HEADING | {"trees": LIST}, **_HEADING_MAY, out_of_bag=DICT, exact_ties=FLAG)
_BY_NODES = record(dict, _BODY, class_factors=FLOATS)
_ARRAYS = {"answers": TEXT, "fields": DICT, "arrays": LIST}
_BY_ARRAYS = record(dict, _ARRAYS, surrogates=DICT, class_factors=FLOATS)
_SCORES: dict[type, tuple[str, ...]] = {
    NumberScores: ("rows", "weight", "rmse", "mae", "r2"),
    ClassScores: ("rows", "weight", "accuracy", "majority", "log_loss", "auc", "confusion"),
    SurvivalScores: ("rows", "weight", "events", "concordance"),
}


def to_json(tree: Tree | Forest) -> str:
    """A tree or a forest as strict JSON in ASCII.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> from_json(to_json(tree)) == tree
    True
    """
    encode = Encoder()
    bodies = [_body(each, isinstance(tree, Forest), encode) for each in trees_of(tree)]
    layout, costs = tree.layout, tree.costs
    members = {
        "format": dump(FORMAT),
        "version": dump(VERSION if any("arrays" in x for x in bodies) else _WITHOUT_ARRAYS),
        "features": _lines(dump(_feature_data(each, encode)) for each in layout.features),
        **{key: dump(encode(getattr(layout, key))) for key in ("columns", "target", "na")},
        **({"auxiliary": dump(encode(layout.auxiliary))} if layout.auxiliary else {}),
        "classes": dump(encode(tree.classes)),
        "costs": dump(costs and [encode(tuple(map(float, row))) for row in costs]),
    }
    if encode.shared:
        members["shared"] = _lines(dump(data) for _, data in encode.shared.values())
    if isinstance(tree, Forest):
        if (scores := tree.out_of_bag) is not None:
            names = _SCORES[type(scores)]
            members["out_of_bag"] = dump({name: encode(getattr(scores, name)) for name in names})
        members |= {"exact_ties": "true"} if tree.exact_ties else {}
        bodies = [{"trees": _lines((f"{{{_pairs(body, ', ')}}}" for body in bodies), " ")}]
    return "{\n " + _pairs(members | bodies[0], ",\n ") + "\n}\n"


def _body(tree: Tree, in_forest: bool, encode: Encoder) -> dict[str, str]:
    """What a tree does not share with the others of a forest."""
    factors = [*map(float, tree.class_factors)]
    optional = {"class_factors": dump(factors)} if factors else {}
    if in_forest and suits_arrays(tree.flat):
        fields, arrays = as_arrays(tree.flat, tree.classes, encode)
        return {**optional, **valmap(dump, fields), "arrays": _lines(arrays)}
    answers, nodes = as_nodes(tree.flat, tree.classes, encode)
    return optional | {"answers": dump(answers), "nodes": _lines(nodes)}


def _lines(items: Iterable[str], indent: str = "  ") -> str:
    return "[\n" + ",\n".join(indent + item for item in items) + "\n ]"


def _pairs(members: dict[str, str], between: str) -> str:
    return between.join(f'"{key}": {text}' for key, text in members.items())


def _feature_data(feature: Feature, encode: Encoder) -> dict[str, Any]:
    data = {"name": encode(feature.name), "kind": feature.kind, "levels": encode(feature.levels)}
    return data | {key: True for key in _FLAGS if getattr(feature, key)}


def from_json(text: str | bytes, *, types: Iterable[type] = ()) -> Any:
    """The `Tree` or `Forest` that `to_json` wrote. `types` lists your own enums and classes in it.

    >>> from_json('{"format": "treelib_fp", "version": 5}')
    Traceback (most recent call last):
    treelib_fp.errors.DataError: cannot load the tree: its format version is 5, and this release \
reads up to version 4. Upgrade treelib_fp.
    """
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(f"expected JSON text, such as path.read_text(); got {brief(text)}")
    decode = Decoder(types)
    with reporting(lambda: "cannot load the tree"):
        data = (_FOREST if "trees" in (parsed := _parsed(text)) else _TREE)(parsed, decode)
        decode.shared.extend(data.get("shared", ()))
        names = data["features"], data["columns"], data["target"], data["na"]
        layout, classes = Layout(*names, data.get("auxiliary", ())), data["classes"]
        hash(layout.na)  # or the tree could not be hashed
        check_heading(layout, classes, data["costs"])

        def tree_of(body: dict[str, Any]) -> Tree:
            read = from_arrays if "arrays" in body else from_nodes
            flat, factors = read(body, layout, classes, decode), body.get("class_factors", ())
            check_factors(tree := Tree(flat, layout, classes, data["costs"], factors))
            lines_of(tree)  # checks them
            return tree

        if "trees" not in data:
            return tree_of(data)
        trees: list[Tree] = []
        require(data["trees"], "its forest has no trees")
        with reporting(lambda: f"tree {len(trees)}"):
            for body in data["trees"]:
                parse = _BY_ARRAYS if "arrays" in DICT(body, decode) else _BY_NODES
                trees.append(tree_of(parse(body, decode)).packed())
        with reporting(lambda: "out_of_bag"):
            scores = _scores(data["out_of_bag"], classes, decode) if "out_of_bag" in data else None
        return Forest(trees, scores, data.get("exact_ties", False))


def _parsed(text: str | bytes) -> dict[str, Any]:
    def refuse(constant: str) -> NoReturn:
        raise DataError(f"{constant} is not JSON")

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            raise DataError(f"a key is repeated among {brief([key for key, _ in pairs])}")
        match members.get("nodes"):  # as objects, a forest's would take five times its text
            case [{"weight": _, "risk": _}, *_] as nodes:
                members["nodes"] = marshal.dumps(nodes)
        return members

    text = text.removeprefix("\N{BYTE ORDER MARK}") if isinstance(text, str) else text
    try:
        data = json.loads(text, parse_constant=refuse, object_pairs_hook=distinct)
    except json.JSONDecodeError as error:
        if error.pos == 0:
            raise DataError(f"expected the JSON text itself, got {brief(text)}") from None
        raise DataError(f"the text is truncated, or is not JSON ({error})") from None
    require(type(data) is dict and data.get("format") == FORMAT, f'it lacks "format": "{FORMAT}"')
    version = data.get("version")
    require(type(version) is int and version > 0, "{} is not a format version", version)
    newer = "its format version is {}, and this release reads up to version {}. Upgrade treelib_fp."
    require(version <= VERSION, newer, version, VERSION)
    return dict(data)


def _scores(data: Any, classes: tuple[Any, ...], decode: Decoder) -> Any:
    kind: Any = ClassScores if classes else SurvivalScores if "events" in data else NumberScores
    readers = {x: {"rows": INT, "confusion": _MATRIX}.get(x, number) for x in _SCORES[kind]}
    scores = record(partial(kind, classes=classes) if classes else kind, readers)(data, decode)
    require(scores.rows > 0, "{} is not a number of rows", scores.rows)
    square = not classes or {len(scores.confusion), *map(len, scores.confusion)} == {len(classes)}
    require(square, "its confusion needs a row and a column for each class")
    return scores
