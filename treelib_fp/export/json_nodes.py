"""A stored tree's nodes as a JSON object each, which people can read."""

from collections.abc import Sequence
from itertools import pairwise
from math import isfinite
from typing import Any

import numpy as np

from treelib_fp.export.json_answers import answers_check, answers_name
from treelib_fp.export.json_parsers import (
    DICT,
    FLAG,
    FLOATS,
    INT,
    any_value,
    array_of,
    number,
    or_null,
    record,
    reporting,
)
from treelib_fp.export.json_values import Decoder, Encoder, dump
from treelib_fp.tree.checks import check_columns, require
from treelib_fp.tree.flat import FlatTree, NodeColumns
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.splits import Fallback, Surrogate
from treelib_fp.tree.survival import Curve

_SHARES = or_null(FLOATS)
_NODE = {"value": any_value, "weight": number, "impurity": number, "risk": number}
_NODE_MAY = {"observations": or_null(number), "probabilities": _SHARES}
_ASKS = {"split": any_value, "children": array_of(INT)}
_SURROGATE = record(Surrogate, _ASKS | {"agreement": number, "adjusted": number})
_LEAF = record(dict, _NODE | {"tally": any_value}, **_NODE_MAY)
_BRANCH = record(
    dict,
    _NODE | _ASKS | {"missing": _SHARES, "unseen": _SHARES, "learned": FLAG},
    **_NODE_MAY | {"tally": any_value, "surrogates": array_of(_SURROGATE), "p_value": number},
)


def as_nodes(flat: FlatTree, classes: tuple[Any, ...], encode: Encoder) -> tuple[str, list[str]]:
    """What a tree's nodes answer with, and the text of each."""
    columns = flat.columns()
    places, nodes = flat.preorder.tolist(), [""] * len(flat)
    rows, families = zip(*columns, strict=True), pairwise(flat.bounds.tolist())
    for place, row, (first, end) in zip(places, rows, families, strict=True):
        pools = type(row[6]) is Curve and row[6] == _pooled(columns.tallies[first:end])
        nodes[place] = dump(_node_data(row, places[first:end], pools, encode))
    return answers_name(columns.values, classes), nodes


def from_nodes(
    body: dict[str, Any], layout: Layout, classes: tuple[Any, ...], decode: Decoder
) -> FlatTree:
    """The tree that has these `answers` and `nodes`, if they are sound."""
    check_columns(columns := _columns(body, classes, decode), layout, len(classes))
    return FlatTree.of(columns, layout)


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


def _columns(body: dict[str, Any], classes: tuple[Any, ...], decode: Decoder) -> NodeColumns:
    """The nodes in breadth-first order, whatever their order in the file."""
    data, check_answer = body["nodes"], answers_check(body["answers"], classes)
    require(data, "it has no nodes")
    nodes, queue, waiting = {}, [0], set(range(1, len(data)))
    with reporting(lambda: f"node {at}"):
        for at in queue:
            asks = not _ASKS.keys().isdisjoint(DICT(data[at], decode))
            nodes[at] = node = (_BRANCH if asks else _LEAF)(data[at], decode)
            check_answer(node["value"])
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
