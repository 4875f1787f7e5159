"""A tree or a forest as JSON text, and back. docs/storing.md gives the format."""

import json
import marshal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from math import isfinite
from typing import Any, NoReturn, TypeAlias

import numpy as np

from treelib_fp.errors import DataError, brief
from treelib_fp.export.json_values import Decoder, Encoder
from treelib_fp.inference.evaluation import ClassScores, NumberScores, SurvivalScores
from treelib_fp.tree.checks import check_columns, check_factors, check_heading, require, trees_of
from treelib_fp.tree.flat import FlatTree, NodeColumns
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.linear import lines_of
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.splits import Fallback, Surrogate
from treelib_fp.tree.survival import Curve

FORMAT, VERSION = "treelib_fp", 3

Parser: TypeAlias = Callable[[Any, Decoder], Any]
"""From JSON data to what it stands for. It raises a `DataError` if the data has another shape."""


def _plain(kind: type, words: str) -> Parser:
    def read(data: Any, decode: Decoder) -> Any:
        if type(data) is not kind:
            raise DataError(f"expected {words}, got {brief(data)}")
        return data

    return read


def _value(data: Any, decode: Decoder) -> Any:
    return decode(data)


def _float(data: Any, decode: Decoder) -> float:
    if type(data) is not float:
        require(type(data := decode(data)) in (int, float), "expected a number, got {}", data)
    return float(data)


def _nodes(data: Any, decode: Decoder) -> Any:
    """`_parsed` puts a tree's nodes away as bytes, which JSON itself never gives."""
    return marshal.loads(data) if type(data) is bytes else _LIST(data, decode)


def _array(read: Parser) -> Parser:
    return lambda data, decode: tuple([read(each, decode) for each in _LIST(data, decode)])


def _or_null(read: Parser) -> Parser:
    return lambda data, decode: None if data is None else read(data, decode)


def _object(make: Any, required: dict[str, Parser], **optional: Parser) -> Parser:
    """An object with these keys and no others, as the arguments of `make`."""
    readers = required | optional

    def read(data: Any, decode: Decoder) -> Any:
        if not required.keys() <= (keys := _DICT(data, decode).keys()) <= readers.keys():
            require(not (absent := sorted(required - keys)), "it lacks {}", absent)
            raise DataError(f"{brief(sorted(keys - readers))} is unknown")
        return make(**{key: readers[key](each, decode) for key, each in data.items()})

    return read


_LIST, _DICT = _plain(list, "an array"), _plain(dict, "an object")
_INT, _TEXT = _plain(int, "a whole number"), _plain(str, "text")
_FLAG, _VALUES, _FLOATS = _plain(bool, "true or false"), _array(_value), _array(_float)
_SHARES, _MATRIX = _or_null(_FLOATS), _array(_FLOATS)

_NODE = {"value": _value, "weight": _float, "impurity": _float, "risk": _float}
_NODE_MAY = {"observations": _or_null(_float), "probabilities": _SHARES}
_ASKS = {"split": _value, "children": _array(_INT)}
_SURROGATE = _object(Surrogate, _ASKS | {"agreement": _float, "adjusted": _float})
_LEAF = _object(dict, _NODE | {"tally": _value}, **_NODE_MAY)
_BRANCH = _object(
    dict,
    _NODE | _ASKS | {"missing": _SHARES, "unseen": _SHARES, "learned": _FLAG},
    **_NODE_MAY | {"tally": _value, "surrogates": _array(_SURROGATE), "p_value": _float},
)
_FLAGS = {"booleans": _FLAG, "from_text": _FLAG}
_FEATURE = _object(Feature, {"name": _value, "kind": _TEXT, "levels": _VALUES}, **_FLAGS)
_HEADING = {
    "format": _TEXT,
    "version": _INT,
    "features": _array(_FEATURE),
    "costs": _or_null(_MATRIX),
}
_HEADING |= dict.fromkeys(["columns", "target", "na", "classes"], _VALUES)
_HEADING_MAY = {"auxiliary": _VALUES, "shared": _VALUES}
_BODY = {"answers": _TEXT, "nodes": _nodes}
_TREE = _object(dict, _HEADING | _BODY, **_HEADING_MAY, class_factors=_FLOATS)
_FOREST = _object(
    dict, _HEADING | {"trees": _LIST}, **_HEADING_MAY, out_of_bag=_DICT, exact_ties=_FLAG
)
_MEMBER = _object(dict, _BODY, class_factors=_FLOATS)
_SCORES: dict[type, tuple[str, ...]] = {
    NumberScores: ("rows", "weight", "rmse", "mae", "r2"),
    ClassScores: ("rows", "weight", "accuracy", "majority", "log_loss", "auc", "confusion"),
    SurvivalScores: ("rows", "weight", "events", "concordance"),
}

_dump = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def to_json(tree: Tree | Forest) -> str:
    """A tree or a forest as strict JSON in ASCII, a node a line.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> from_json(to_json(tree)) == tree
    True
    """
    encode = Encoder()
    bodies = [_body(each, encode) for each in trees_of(tree)]
    layout, costs = tree.layout, tree.costs
    members = {
        "format": _dump(FORMAT),
        "version": _dump(VERSION),
        "features": _lines(_dump(_feature_data(each, encode)) for each in layout.features),
        **{key: _dump(encode(getattr(layout, key))) for key in ("columns", "target", "na")},
        **({"auxiliary": _dump(encode(layout.auxiliary))} if layout.auxiliary else {}),
        "classes": _dump(encode(tree.classes)),
        "costs": _dump(costs and [encode(tuple(map(float, row))) for row in costs]),
    }
    if encode.shared:
        members["shared"] = _lines(_dump(data) for _, data in encode.shared.values())
    if isinstance(tree, Forest):
        if (scores := tree.out_of_bag) is not None:
            names = _SCORES[type(scores)]
            members["out_of_bag"] = _dump({name: encode(getattr(scores, name)) for name in names})
        members |= {"exact_ties": "true"} if tree.exact_ties else {}
        bodies = [{"trees": _lines((f"{{{_pairs(body, ', ')}}}" for body in bodies), " ")}]
    return "{\n " + _pairs(members | bodies[0], ",\n ") + "\n}\n"


def _body(tree: Tree, encode: Encoder) -> dict[str, str]:
    """What a tree does not share with the others of a forest."""
    flat = tree.flat
    columns, tests = flat.columns(), _answer_tests(tree.classes)
    places, nodes = flat.preorder.tolist(), [""] * len(flat)
    rows, families = zip(*columns, strict=True), pairwise(flat.bounds.tolist())
    for place, row, (first, end) in zip(places, rows, families, strict=True):
        pools = type(row[6]) is Curve and row[6] == _pooled(columns.tallies[first:end])
        nodes[place] = _dump(_node_data(row, places[first:end], pools, encode))
    answers = next(x for x in tests if all(map(tests[x], columns.values)))
    factors = [*map(float, tree.class_factors)]
    optional = {"class_factors": _dump(factors)} if factors else {}
    return optional | {"answers": _dump(answers), "nodes": _lines(nodes)}


def _lines(items: Iterable[str], indent: str = "  ") -> str:
    return "[\n" + ",\n".join(indent + item for item in items) + "\n ]"


def _pairs(members: dict[str, str], between: str) -> str:
    return between.join(f'"{key}": {text}' for key, text in members.items())


def _feature_data(feature: Feature, encode: Encoder) -> dict[str, Any]:
    data = {"name": encode(feature.name), "kind": feature.kind, "levels": encode(feature.levels)}
    return data | {key: True for key in _FLAGS if getattr(feature, key)}


def _answer_tests(classes: tuple[Any, ...]) -> dict[str, Callable[[Any], bool]]:
    """What a file may say that all its nodes' values are, narrowest first, with a test of each."""
    types = {label: type(label) for label in classes}
    kinds = set(types.values())
    return {
        "classes": lambda value: type(value) in kinds and types.get(value) is type(value),
        "numbers": lambda value: type(value) in (int, float) and value == value,
        "other": lambda value: True,
    }


def _pooled(tallies: Sequence[Any]) -> Curve | None:
    """The curve of all the rows of some curves. A branch that has just this does not store it."""
    if {*map(type, tallies)} != {Curve}:
        return None
    times, ended, censored = np.hstack([(x.times, x.ended, x.censored) for x in tallies])
    return Curve(times, ended, censored, tallies[0].event_value)


def _node_data(row: Any, children: list[int], pools: bool, encode: Encoder) -> dict[str, Any]:
    _, split, fallback, value, weight, impurity, tally, risk, probabilities, observations, p = row
    data = {
        "value": encode(value),
        "weight": weight,
        "impurity": impurity if isfinite(impurity) else encode(impurity),
        **({} if pools else {"tally": encode(tally)}),
        "risk": risk if isfinite(risk) else encode(risk),
    }
    if observations != weight:
        data["observations"] = observations
    if probabilities is not None:
        data["probabilities"] = probabilities
    if children:
        data["split"], data["children"] = encode(split), children
        data["missing"], data["unseen"] = fallback.missing, fallback.unseen
        data["learned"] = fallback.learned
        if p is not None:
            data["p_value"] = p
        for each in fallback.surrogates:
            asks = {"split": encode(each.split), "children": [*map(int, each.children)]}
            figures = {x: encode(float(getattr(each, x))) for x in ("agreement", "adjusted")}
            data.setdefault("surrogates", []).append(asks | figures)
    return data


def from_json(text: str | bytes, *, types: Iterable[type] = ()) -> Any:
    """The `Tree` or `Forest` that `to_json` wrote. `types` lists your own enums and classes in it.

    >>> from_json('{"format": "treelib_fp", "version": 4}')
    Traceback (most recent call last):
    treelib_fp.errors.DataError: cannot load the tree: its format version is 4, and this release \
reads up to version 3. Upgrade treelib_fp.
    """
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(f"expected JSON text, such as path.read_text(); got {brief(text)}")
    decode = Decoder(types)
    with _reporting(lambda: "cannot load the tree"):
        data = (_FOREST if "trees" in (parsed := _parsed(text)) else _TREE)(parsed, decode)
        decode.shared.extend(data.get("shared", ()))
        names = data["features"], data["columns"], data["target"], data["na"]
        layout, classes = Layout(*names, data.get("auxiliary", ())), data["classes"]
        hash(layout.na)  # or the tree could not be hashed
        check_heading(layout, classes, data["costs"])

        def tree_of(body: dict[str, Any]) -> Tree:
            check_columns(columns := _columns(body, classes, decode), layout, len(classes))
            flat, factors = FlatTree.of(columns, layout), body.get("class_factors", ())
            check_factors(tree := Tree(flat, layout, classes, data["costs"], factors))
            lines_of(tree)  # checks them
            return tree

        if "trees" not in data:
            return tree_of(data)
        trees: list[Tree] = []
        require(bool(data["trees"]), "its forest has no trees")
        with _reporting(lambda: f"tree {len(trees)}"):
            for body in data["trees"]:
                trees.append(tree_of(_MEMBER(body, decode)).packed())
        with _reporting(lambda: "out_of_bag"):
            scores = _scores(data["out_of_bag"], classes, decode) if "out_of_bag" in data else None
        return Forest(trees, scores, data.get("exact_ties", False))


@contextmanager
def _reporting(place: Callable[[], str]) -> Iterator[None]:
    """Whatever the file makes go wrong is a `DataError` that says where."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{place()}: {error}") from error.__cause__
    except Exception as error:
        raise DataError(f"{place()}: {type(error).__name__}: {error}") from error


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
    readers = {x: {"rows": _INT, "confusion": _MATRIX}.get(x, _float) for x in _SCORES[kind]}
    scores = _object(partial(kind, classes=classes) if classes else kind, readers)(data, decode)
    require(scores.rows > 0, "{} is not a number of rows", scores.rows)
    square = not classes or {len(scores.confusion), *map(len, scores.confusion)} == {len(classes)}
    require(square, "its confusion needs a row and a column for each class")
    return scores


def _columns(body: dict[str, Any], classes: tuple[Any, ...], decode: Decoder) -> NodeColumns:
    """The nodes in breadth-first order, whatever their order in the file."""
    data, answers, tests = body["nodes"], body["answers"], _answer_tests(classes)
    require(bool(data), "it has no nodes")
    require(answers in tests, "answers must be one of {}, not {}", list(tests), answers)
    stray = f"its value {{}} is not among the {answers}"
    nodes, queue, waiting = {}, [0], set(range(1, len(data)))
    with _reporting(lambda: f"node {at}"):
        for at in queue:
            asks = not _ASKS.keys().isdisjoint(_DICT(data[at], decode))
            nodes[at] = node = (_BRANCH if asks else _LEAF)(data[at], decode)
            require(tests[answers](node["value"]), stray, node["value"])
            node.setdefault("observations", node["weight"])
            if asks:
                ways = node["missing"], node["unseen"], node.get("surrogates", ())
                node |= {"fallback": Fallback(*ways, node["learned"])}
            for child in node.setdefault("children", ()):
                later = child > at and child in waiting
                require(later, "its child {} is not a later node with no other parent", child)
                waiting.remove(child)
                queue.append(child)
        for at in [at for at in reversed(queue) if "tally" not in nodes[at]]:
            nodes[at]["tally"] = _pooled([nodes[x]["tally"] for x in nodes[at]["children"]])
            require(nodes[at]["tally"] is not None, "it lacks ['tally']")
    require(not waiting, "no branch leads to node {}", min(waiting, default=0))
    keys = "split fallback value weight impurity tally risk probabilities observations p_value"
    columns = ([node.get(key) for node in nodes.values()] for key in keys.split())
    return NodeColumns._make([[len(node["children"]) for node in nodes.values()], *columns])
