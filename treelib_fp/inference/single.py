"""Predictions for one record, in plain Python: an array would cost more than the way down."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from attrs import frozen

from treelib_fp.arrays import Array, Floats, Floats2
from treelib_fp.inference.answers import Answers, answers_of
from treelib_fp.inference.batch import predict
from treelib_fp.inference.descent import child_ids
from treelib_fp.table.read import record_reader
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
        return _plain(predict(tree, [record]))
    clean = walker.read(record)
    if not (node := walker.nodes[at := walker.hurry(0, clean)]).children:
        return node.value
    ends = walker.ends(at, clean)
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
    ends = walker.ends(0, walker.read(record))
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

    def hurry(self, at: int, record: Record) -> int:
        """The node that shortcuts lead to: a leaf, or a branch that needs a closer look."""
        shortcuts = self.shortcuts
        while shortcut := shortcuts[at]:
            name, cut, first, rest = shortcut
            if (value := record[name]) is None:
                break
            below = first.get(value, rest) if cut is None else first if value <= cut else rest
            if below is None:
                break
            at = below
        return at

    def ends(self, start: int, record: Record) -> list[tuple[int, float]]:
        """The nodes where a record ends with their shares, in the order of `Ends.fractions`."""
        ends, queue, layout = [], [(start, 1.0)], self.answers.tree.layout
        for at, share in queue:
            while isinstance(node := self.nodes[at := self.hurry(at, record)], Branch):
                ways = destinations(node.split, node.fallback, record, layout)
                if len(ways) != 1:
                    break
                at = self.children[at][ways[0][0]]
            if node.children and ways:
                queue += [(self.children[at][child], share * part) for child, part in ways]
            else:
                ends.append((at, share))
        return ends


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
