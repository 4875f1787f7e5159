"""Predictions for one record, in plain Python: an array would cost more than the way down."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array, Floats, Floats2
from treelib_fp.inference.answers import Answers, answers_of
from treelib_fp.inference.batch import predict
from treelib_fp.inference.descent import child_ids
from treelib_fp.table.read import read_record, record_reader
from treelib_fp.table.roles import names_by_width
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.nodes import Branch, Node, Tree
from treelib_fp.tree.routing import destinations
from treelib_fp.tree.splits import Multiway, Subset, Threshold
from treelib_fp.tree.text import require_tree
from treelib_fp.tree.values import Name, vote

Record: TypeAlias = Mapping[Name, Any]

Shortcut: TypeAlias = tuple[Name, Any, Any, int | None]
"""A feature, then a cut and the nodes on its sides, or `None`, each level's node and the rest's."""


def predict_one(tree: Tree, record: Any) -> Any:
    """One record's label or number. With several targets it is a tuple.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> predict_one(tree, {"outlook": "sunny", "humidity": "high", "windy": True})
    'no'
    """
    walker = require_tree(tree).derived(_walker)
    answers = walker.answers
    if answers.models:
        return _plain(predict(tree, [read_record(record, answers.layout, answers.needed)]))
    ends = walker.ends(record)
    if len(ends) == 1:
        return walker.nodes[ends[0][0]].value
    if answers.shares is not None:
        return tree.classes[vote(_averaged(ends, answers.shares), tree.costs)]
    if answers.numbers is not None:
        return _plain(_averaged(ends, answers.numbers).reshape(1, *answers.values.shape[1:]))
    ends.sort()
    return walker.nodes[ends[vote(np.array([share for _, share in ends]))][0]].value


def predict_proba_one(tree: Tree, record: Any) -> dict[Any, float]:
    """One record's probability of each class.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3(max_depth=1))
    >>> predict_proba_one(tree, {"outlook": "sunny"})
    {'no': 0.6, 'yes': 0.4}
    """
    walker = require_tree(tree).derived(_walker)
    shares = walker.answers.require_shares()
    ends = walker.ends(record)
    mean = shares[ends[0][0]] if len(ends) == 1 else _averaged(ends, shares)
    return dict(zip(tree.classes, mean.tolist(), strict=True))


def _plain(predictions: Array) -> Any:
    return predictions.item() if predictions.ndim == 1 else tuple(predictions[0].tolist())


def _averaged(ends: Sequence[tuple[int, float]], values: Floats2) -> Floats:
    nodes, shares = zip(*ends, strict=True)
    return np.add.accumulate(np.array(shares)[:, None] * values.take(nodes, axis=0))[-1, :]


@frozen(eq=False)
class Walker:
    """A tree as lists by node id, with shortcuts past `destinations` for the common cases."""

    answers: Answers
    nodes: tuple[Node, ...]
    children: list[Sequence[int]]
    shortcuts: list[Shortcut | None]
    read: Callable[[Any], Record]
    _by_width: dict[int, list[Shortcut | None]] = field(factory=dict, init=False)

    def ends(self, record: Any) -> list[tuple[int, float]]:
        """The nodes where a record ends with their shares, in the order of `Ends.fractions`."""
        at = 0
        if type(record) is np.ndarray and record.ndim == 1 and record.dtype.kind in "fiu":
            shortcuts = self._by_width.get(len(record)) or self._positional(len(record))
            if not self.children[at := _hurry(shortcuts, at, record.item)]:
                return [(at, 1.0)]
        clean = self.read(record)
        if not self.children[at := _hurry(self.shortcuts, at, clean.get)]:
            return [(at, 1.0)]
        return self._shared_out(at, clean)

    def _positional(self, width: int) -> list[Shortcut | None]:
        """The shortcuts for an array of numbers: none, unless its cells need no reading."""
        layout = self.answers.tree.layout
        places = {name: place for place, name in enumerate(names_by_width(layout, width))}
        kinds = {layout.by_name[name].kind for name in self.answers.tested}
        plain = kinds == {"number"} and not layout.na
        self._by_width[width] = [
            (places[each[0]], *each[1:]) if plain and each else None for each in self.shortcuts
        ]
        return self._by_width[width]

    def _shared_out(self, start: int, record: Record) -> list[tuple[int, float]]:
        layout, shortcuts = self.answers.tree.layout, self.shortcuts
        ends, queue = [], [(start, 1.0)]
        for at, share in queue:
            ways: Sequence[tuple[int, float]] = ()
            while isinstance(node := self.nodes[at := _hurry(shortcuts, at, record.get)], Branch):
                # A split whose shortcut failed places nothing: spare its many conditions.
                split = Subset(tried[0], (), ()) if (tried := shortcuts[at]) else node.split
                if len(ways := destinations(split, node.fallback, record, layout)) != 1:
                    break
                at, ways = self.children[at][ways[0][0]], ()
            queue += [(self.children[at][child], share * part) for child, part in ways]
            if not ways:
                ends.append((at, share))
        return ends


def _hurry(shortcuts: list[Shortcut | None], at: int, value_of: Callable[[Any], Any]) -> int:
    """The node that shortcuts lead to: a leaf, or a branch that needs a closer look."""
    while shortcut := shortcuts[at]:
        key, cut, first, rest = shortcut
        value = value_of(key)
        if value is None or value != value:
            break
        below = first.get(value, rest) if cut is None else first if value <= cut else rest
        if below is None:
            break
        at = below
    return at


def _walker(tree: Tree) -> Walker:
    answers = answers_of(tree)
    nodes = answers.descent.nodes
    children = child_ids(nodes)
    shortcuts = [
        _shortcut(node, below, tree.layout) if isinstance(node, Branch) else None
        for node, below in zip(nodes, children, strict=True)
    ]
    return Walker(answers, nodes, children, shortcuts, record_reader(tree.layout, answers.tested))


def _shortcut(branch: Branch, children: Sequence[int], layout: Layout) -> Shortcut | None:
    split = branch.split
    if type(split) is Threshold and layout.by_name[split.feature].kind != "ordinal":
        return split.feature, split.value, children[0], children[1]
    if type(split) is Multiway:
        pairs = list(zip(split.values, children, strict=False))
        return split.feature, None, dict(reversed(pairs)), None
    if type(split) is Subset:
        levels = dict.fromkeys(split.others or (), children[1])
        levels |= dict.fromkeys(split.values, children[0])
        return split.feature, None, levels, children[1] if split.others is None else None
    return None
