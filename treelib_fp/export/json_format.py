"""A tree or a forest as JSON text, and back. docs/storing.md gives the format."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from itertools import pairwise
from math import isfinite
from typing import Any, NoReturn

import numpy as np

from treelib_fp.errors import DataError
from treelib_fp.export.json_values import Decoder, Encoder
from treelib_fp.inference.evaluation import ClassScores, NumberScores
from treelib_fp.tree.checks import check_columns, check_factors, check_heading, require, trees_of
from treelib_fp.tree.flat import Columns, FlatTree
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.linear import lines_of
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.splits import Fallback, Surrogate
from treelib_fp.tree.survival import Curve
from treelib_fp.tree.values import brief

FORMAT, VERSION = "treelib_fp", 3

_HEADING = {"format", "version", "features", "columns", "target", "na", "classes", "costs"}
_HEADING_MAY = {"auxiliary", "shared"}
_BODY, _BODY_MAY = {"answers", "nodes"}, {"class_factors"}
_SCORES = (
    ("rows", "weight", "rmse", "mae", "r2"),
    ("rows", "weight", "accuracy", "majority", "log_loss", "auc", "confusion"),
)
_LEAF = {"value", "weight", "impurity", "tally", "risk"}
_BRANCH = _LEAF - {"tally"} | {"split", "children", "missing", "unseen", "learned"}
_LEAF_MAY = {"observations", "probabilities"}
_BRANCH_MAY = _LEAF_MAY | {"tally", "surrogates", "p_value"}
_SURROGATE = {"split", "children", "agreement", "adjusted"}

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
        **(
            {"shared": _lines(_dump(x) for _, x in encode.shared.values())} if encode.shared else {}
        ),
    }
    if not isinstance(tree, Forest):
        return "{\n " + _pairs(members | bodies[0], ",\n ") + "\n}\n"
    if (scores := tree.out_of_bag) is not None:
        names = _SCORES[bool(tree.classes)]
        members["out_of_bag"] = _dump({name: encode(getattr(scores, name)) for name in names})
    members |= {"exact_ties": "true"} if tree.exact_ties else {}
    members["trees"] = _lines((f"{{{_pairs(body, ', ')}}}" for body in bodies), " ")
    return "{\n " + _pairs(members, ",\n ") + "\n}\n"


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


_FEATURE_FLAGS = "booleans", "from_text"


def _feature_data(feature: Feature, encode: Encoder) -> dict[str, Any]:
    data = {"name": encode(feature.name), "kind": feature.kind, "levels": encode(feature.levels)}
    return data | {key: True for key in _FEATURE_FLAGS if getattr(feature, key)}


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
        if fallback.surrogates:
            data["surrogates"] = [
                {
                    "split": encode(each.split),
                    "children": list(map(int, each.children)),
                    "agreement": encode(float(each.agreement)),
                    "adjusted": encode(float(each.adjusted)),
                }
                for each in fallback.surrogates
            ]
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
        data = _parsed(text)
        layout, classes, costs = _heading(data, decode)
        check_heading(layout, classes, costs)
        decode.shared.extend(decode(_list(data.get("shared", []))))

        def tree_of(body: dict[str, Any]) -> Tree:
            columns = _columns(body, classes, decode)
            check_columns(columns, layout, len(classes))
            factors = [_float(each, decode) for each in _list(body.get("class_factors", []))]
            flat = FlatTree.of(columns, tuple(layout.by_name))
            check_factors(tree := Tree(flat, layout, classes, costs, factors))
            lines_of(tree)  # checks them
            return tree

        if "trees" not in data:
            return tree_of(data)
        trees: list[Tree] = []
        require(bool(_list(data["trees"])), "its forest has no trees")
        with _reporting(lambda: f"tree {len(trees)}"):
            for body in data["trees"]:
                trees.append(tree_of(_members(body, _BODY, _BODY_MAY)).packed())
        with _reporting(lambda: "out_of_bag"):
            scores = _scores(data["out_of_bag"], classes, decode) if "out_of_bag" in data else None
        return Forest(trees, scores, _flag(data, "exact_ties"))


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
    if "trees" in data:
        return _members(data, _HEADING | {"trees"}, _HEADING_MAY | {"out_of_bag", "exact_ties"})
    return _members(data, _HEADING | _BODY, _HEADING_MAY | _BODY_MAY)


def _members(data: Any, required: Set[str], optional: Set[str] = frozenset()) -> dict[str, Any]:
    if type(data) is not dict:
        raise DataError(f"expected an object, got {brief(data)}")
    if data.keys() != required and data.keys() - optional != required:
        require(not (absent := sorted(required - data.keys())), "it lacks {}", absent)
        raise DataError(f"{brief(sorted(data.keys() - required - optional))} is unknown")
    return data


def _list(data: Any) -> list[Any]:
    if type(data) is not list:
        raise DataError(f"expected an array, got {brief(data)}")
    return data


def _flag(data: dict[str, Any], key: str) -> bool:
    require(type(flag := data.get(key, False)) is bool, f"{key} is {{}}, not true or false", flag)
    return bool(flag)


def _float(data: Any, decode: Decoder) -> float:
    if type(data) is float:
        return data
    require(type(number := decode(data)) in (int, float), "expected a number, got {}", data)
    return float(number)


def _shares(data: Any, decode: Decoder) -> tuple[float, ...] | None:
    return None if data is None else tuple([_float(each, decode) for each in _list(data)])


def _feature(data: Any, decode: Decoder) -> Feature:
    members = _members(data, {"name", "kind", "levels"}, {*_FEATURE_FLAGS})
    flags = [_flag(members, key) for key in _FEATURE_FLAGS]
    return Feature(decode(data["name"]), data["kind"], decode(_list(data["levels"])), *flags)


def _heading(data: dict[str, Any], decode: Decoder) -> tuple[Layout, tuple[Any, ...], Any]:
    features = [_feature(each, decode) for each in _list(data["features"])]
    keys = "columns", "target", "na", "auxiliary", "classes"
    columns, target, na, auxiliary, classes = (decode(_list(data.get(key, []))) for key in keys)
    costs = data["costs"]
    costs = None if costs is None else tuple(_shares(_list(row), decode) for row in _list(costs))
    hash(na)  # or the tree could not be hashed
    return Layout(tuple(features), columns, target, na, auxiliary), classes, costs


def _scores(data: Any, classes: tuple[Any, ...], decode: Decoder) -> ClassScores | NumberScores:
    _, *names = _SCORES[bool(classes)]
    rows = _members(data, {"rows", *names})["rows"]
    require(type(rows) is int and rows > 0, "{} is not a number of rows", rows)
    figures: dict[str, Any] = {x: _float(data[x], decode) for x in names if x != "confusion"}
    if not classes:
        return NumberScores(rows, **figures)
    confusion: Any = tuple(_shares(_list(row), decode) for row in _list(data["confusion"]))
    square = {len(confusion), *map(len, confusion)} == {len(classes)}
    require(square, "its confusion needs a row and a column for each class")
    return ClassScores(rows, **figures, classes=classes, confusion=confusion)


def _columns(data: dict[str, Any], classes: tuple[Any, ...], decode: Decoder) -> Columns:
    """The nodes in breadth-first order, whatever their order in the file."""
    nodes, answers, tests = _list(data["nodes"]), data["answers"], _answer_tests(classes)
    require(bool(nodes), "it has no nodes")
    require(answers in tests, "answers must be one of {}, not {}", list(tests), answers)
    stray = f"its value {{}} is not among the {answers}"
    rows, queue, waiting = {}, [0], set(range(1, len(nodes)))
    with _reporting(lambda: f"node {position}"):
        for position in queue:
            rows[position] = row = _row(nodes[position], decode)
            require(tests[answers](row[3]), stray, row[3])
            for child in nodes[position].get("children", ()):
                later = type(child) is int and child > position and child in waiting
                require(later, "its child {} is not a later node with no other parent", child)
                waiting.remove(child)
                queue.append(child)
        for position in [at for at in reversed(queue) if "tally" not in nodes[at]]:
            rows[position][6] = curve = _pooled([rows[at][6] for at in nodes[position]["children"]])
            require(curve is not None, "it lacks ['tally']")
    require(not waiting, "no branch leads to node {}", min(waiting, default=0))
    return Columns(*zip(*rows.values(), strict=True))


def _row(data: Any, decode: Decoder) -> list[Any]:
    """A node's entry in each of the `Columns`."""
    children, split, fallback = 0, None, None
    if type(data) is dict and ("split" in data or "children" in data):
        _members(data, _BRANCH, _BRANCH_MAY)
        surrogates = tuple([_surrogate(each, decode) for each in _list(data.get("surrogates", []))])
        missing, unseen = _shares(data["missing"], decode), _shares(data["unseen"], decode)
        children, split = len(_list(data["children"])), decode(data["split"])
        fallback = Fallback(missing, unseen, surrogates, _flag(data, "learned"))
    else:
        _members(data, _LEAF, _LEAF_MAY)
    value, tally = decode(data["value"]), decode(data.get("tally"))
    weight, impurity = _float(data["weight"], decode), _float(data["impurity"], decode)
    risk, shares = _float(data["risk"], decode), _shares(data.get("probabilities"), decode)
    rows = None if (x := data.get("observations", weight)) is None else _float(x, decode)
    p_value = _float(data["p_value"], decode) if "p_value" in data else None
    return [children, split, fallback, value, weight, impurity, tally, risk, shares, rows, p_value]


def _surrogate(data: Any, decode: Decoder) -> Surrogate:
    _members(data, _SURROGATE)
    figures = _float(data["agreement"], decode), _float(data["adjusted"], decode)
    return Surrogate(decode(data["split"]), tuple(_list(data["children"])), *figures)
