"""A tree as JSON text, and back. docs/storing.md gives the format."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from itertools import repeat
from typing import Any, NoReturn

from treelib_fp.errors import DataError
from treelib_fp.export.consistency import answer_tests, check_values
from treelib_fp.export.stored_values import Decoder, Encoder
from treelib_fp.inference.descent import child_ids
from treelib_fp.table.wording import brief
from treelib_fp.tree.checks import check_heading, check_node, require
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree, preorder
from treelib_fp.tree.splits import Fallback, Surrogate
from treelib_fp.tree.text import require_tree

FORMAT, VERSION = "treelib_fp", 2

_LAYOUT = {"features", "columns", "target", "na"}
_TREE = _LAYOUT | {"format", "version", "classes", "costs", "answers", "nodes"}
_LEAF = {"value", "weight", "impurity", "tally", "risk"}
_BRANCH = _LEAF | {"split", "children", "missing", "unseen", "learned"}
_SURROGATE = {"split", "children", "agreement", "adjusted"}


def to_json(tree: Tree) -> str:
    """A tree as strict JSON in ASCII, a node a line.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> from_json(to_json(tree)) == tree
    True
    """
    encode, layout = Encoder(), require_tree(tree).layout
    nodes, tests = tuple(preorder(tree.root)), answer_tests(tree.classes)
    dump = json.JSONEncoder(allow_nan=False, check_circular=False).encode

    def lines(items: Iterable[Any]) -> str:
        return "[\n" + ",\n".join(f"  {dump(item)}" for item in items) + "\n ]"

    members = {
        "format": dump(FORMAT),
        "version": dump(VERSION),
        "features": lines(
            {"name": encode(each.name), "kind": each.kind, "levels": encode(each.levels)}
            for each in layout.features
        ),
        **{key: dump(encode(getattr(layout, key))) for key in ("columns", "target", "na")},
        "classes": dump(encode(tree.classes)),
        "costs": dump(tree.costs and [_floats(row, encode) for row in tree.costs]),
        "answers": dump(next(x for x in tests if all(tests[x](node.value) for node in nodes))),
        "nodes": lines(map(_node_data, nodes, child_ids(nodes), repeat(encode))),
    }
    return "{\n" + ",\n".join(f' "{key}": {text}' for key, text in members.items()) + "\n}\n"


def _floats(numbers: Iterable[float] | None, encode: Encoder) -> list[Any] | None:
    return None if numbers is None else [encode(float(number)) for number in numbers]


def _node_data(node: Node, children: Sequence[int], encode: Encoder) -> dict[str, Any]:
    data = {
        "value": encode(node.value),
        "weight": encode(float(node.weight)),
        "impurity": encode(float(node.impurity)),
        "tally": encode(node.tally),
        "risk": encode(float(node.risk)),
    }
    if node.observations != node.weight:
        data["observations"] = None if node.observations is None else float(node.observations)
    if node.probabilities is not None:
        data["probabilities"] = _floats(node.probabilities, encode)
    if isinstance(node, Branch):
        data["split"], data["children"] = encode(node.split), children
        data["missing"] = _floats(node.fallback.missing, encode)
        data["unseen"] = _floats(node.fallback.unseen, encode)
        data["learned"] = bool(node.fallback.learned)
        if node.fallback.surrogates:
            data["surrogates"] = [
                {
                    "split": encode(each.split),
                    "children": list(map(int, each.children)),
                    "agreement": encode(float(each.agreement)),
                    "adjusted": encode(float(each.adjusted)),
                }
                for each in node.fallback.surrogates
            ]
    return data


def from_json(text: str | bytes, *, types: Iterable[type] = ()) -> Tree:
    """The tree that `to_json` wrote. `types` lists the enums and classes of your own in it.

    >>> from_json('{"format": "treelib_fp", "version": 3}')
    Traceback (most recent call last):
    treelib_fp.errors.DataError: cannot load the tree: its format version is 3, and this release \
reads up to version 2. Upgrade treelib_fp.
    """
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(f"expected JSON text, such as path.read_text(); got {brief(text)}")
    decode = Decoder(types)
    with _reporting(lambda: "cannot load the tree"):
        data = _parsed(text)
        layout, classes, costs = _heading(data, decode)
        check_heading(layout, classes, costs)
        return Tree(_root(data, layout, classes, decode), layout, classes, costs)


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
    require(
        version <= VERSION,
        "its format version is {}, and this release reads up to version {}. Upgrade treelib_fp.",
        version,
        VERSION,
    )
    return _members(data, _TREE)


def _members(data: Any, required: Set[str], optional: Set[str] = frozenset()) -> dict[str, Any]:
    if type(data) is not dict:
        raise DataError(f"expected an object, got {brief(data)}")
    if data.keys() != required:
        require(not (absent := sorted(required - data.keys())), "it lacks {}", absent)
        require(not (extra := sorted(data.keys() - required - optional)), "{} is unknown", extra)
    return data


def _list(data: Any) -> list[Any]:
    if type(data) is not list:
        raise DataError(f"expected an array, got {brief(data)}")
    return data


def _float(data: Any, decode: Decoder) -> float:
    if type(data) is float:
        return data
    require(type(number := decode(data)) in (int, float), "expected a number, got {}", data)
    return float(number)


def _shares(data: Any, decode: Decoder) -> tuple[float, ...] | None:
    return None if data is None else tuple([_float(each, decode) for each in _list(data)])


def _heading(data: dict[str, Any], decode: Decoder) -> tuple[Layout, tuple[Any, ...], Any]:
    described = (_members(each, {"name", "kind", "levels"}) for each in _list(data["features"]))
    features = [
        Feature(decode(x["name"]), x["kind"], decode(_list(x["levels"]))) for x in described
    ]
    columns, target, na, classes = (
        decode(_list(data[key])) for key in ("columns", "target", "na", "classes")
    )
    costs = data["costs"]
    costs = None if costs is None else tuple(_shares(_list(row), decode) for row in _list(costs))
    return Layout(tuple(features), columns, target, na), classes, costs


def _root(data: dict[str, Any], layout: Layout, classes: tuple[Any, ...], decode: Decoder) -> Node:
    """Build the nodes from the last to the first. Each takes its children from those built."""
    rows, answers, tests = _list(data["nodes"]), data["answers"], answer_tests(classes)
    require(bool(rows), "it has no nodes")
    require(answers in tests, "answers must be one of {}, not {}", list(tests), answers)
    built: dict[int, Node] = {}
    complaint = f"its value {{}} is not among the {answers}"
    with _reporting(lambda: f"node {position}"):
        for position in reversed(range(len(rows))):
            built[position] = node = _node(rows[position], built, decode)
            require(tests[answers](node.value), complaint, node.value)
            check_node(node, layout, len(classes))
            check_values(node, layout)
    require(len(built) == 1, "no branch leads to node {}", max(built))
    return built[0]


def _node(data: Any, built: dict[int, Node], decode: Decoder) -> Node:
    if branching := type(data) is dict and ("split" in data or "children" in data):
        _members(data, _BRANCH, {"observations", "probabilities", "surrogates"})
    else:
        _members(data, _LEAF, {"observations", "probabilities"})
    observations = data.get("observations", data["weight"])
    figures = (
        decode(data["value"]),
        _float(data["weight"], decode),
        _float(data["impurity"], decode),
        decode(data["tally"]),
        _float(data["risk"], decode),
        _shares(data.get("probabilities"), decode),
        None if observations is None else _float(observations, decode),
    )
    if not branching:
        return Leaf(*figures)
    children = []
    for child in _list(data["children"]):
        if type(child) is not int or child not in built:
            raise DataError(f"its child {brief(child)} is not a later node with no other parent")
        children.append(built.pop(child))
    surrogates = tuple([_surrogate(each, decode) for each in _list(data.get("surrogates", []))])
    missing, unseen = _shares(data["missing"], decode), _shares(data["unseen"], decode)
    require(type(data["learned"]) is bool, "learned is {}, not true or false", data["learned"])
    fallback = Fallback(missing, unseen, surrogates, data["learned"])
    return Branch(decode(data["split"]), children, fallback, *figures)


def _surrogate(data: Any, decode: Decoder) -> Surrogate:
    _members(data, _SURROGATE)
    figures = _float(data["agreement"], decode), _float(data["adjusted"], decode)
    return Surrogate(decode(data["split"]), tuple(_list(data["children"])), *figures)
