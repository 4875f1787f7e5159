"""Predictions for one record, in plain Python: an array would cost more than the way down."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array, Floats, Floats2
from treelib_fp.inference.batch import predict, predict_proba
from treelib_fp.inference.ensemble import ready
from treelib_fp.inference.lines import record_scorers
from treelib_fp.inference.predictor import Predictor, predictor_of
from treelib_fp.table.read import read_record, record_reader
from treelib_fp.table.roles import names_by_width
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.linear import linked
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.route import CleanRecord, Route, Way, listing
from treelib_fp.tree.splits import Multiway, Split, Subset, Threshold
from treelib_fp.tree.stacks import unstacked
from treelib_fp.tree.values import Name, vote

Shortcut: TypeAlias = tuple[Name, Any, Any, int | None]
"""A feature, then a cut and the nodes on its sides, or `None`, each level's node and the rest's."""

CLEAR = 1e-6
"""A class whose score leads by this much is the most probable, however that is rounded."""


def predict_one(tree: Tree | Forest, record: object) -> Any:
    """One record's label or number. With several targets it is a tuple.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> predict_one(tree, {"outlook": "sunny", "humidity": "high", "windy": True})
    'no'
    """
    if isinstance(tree, Forest):
        return _as_batch(predict, tree, record)
    router = require_tree(tree).derived(_record_router)
    if (predictor := router.predictor).models:
        scores = router.scores(record)
        return _answer(predictor, scores) if scores else _as_batch(predict, tree, record)
    ends = router.ends(record)
    if len(ends) == 1:
        return router.values[ends[0][0]]
    if predictor.mixes_curves:
        return _as_batch(predict, tree, record)
    if predictor.shares is not None:
        return tree.classes[vote(_averaged(ends, predictor.shares), tree.costs)]
    if predictor.numbers is not None:
        mean = _averaged(ends, predictor.numbers)
        return unstacked(mean.reshape(1, *predictor.values.shape[1:]))[0]
    ends.sort(key=lambda end: predictor.flat.preorder[end[0]])
    return router.values[ends[vote(np.array([share for _, share in ends]))][0]]


def predict_proba_one(tree: Tree | Forest, record: object) -> dict[Any, float]:
    """One record's probability of each class.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3(max_depth=1))
    >>> predict_proba_one(tree, {"outlook": "sunny"})
    {'no': 0.6, 'yes': 0.4}
    """
    router = None if isinstance(tree, Forest) else require_tree(tree).derived(_record_router)
    if router and not (tree.classes and router.scorers):
        shares, ends = router.predictor.require_shares(), router.ends(record)
        chances = (shares[ends[0][0]] if len(ends) == 1 else _averaged(ends, shares)).tolist()
    elif router and (lines := router.predictor.linear) and (scores := router.scores(record)):
        chances = linked(lines.link, np.array([scores]))[0].tolist()
    else:
        chances = _as_batch(predict_proba, tree, record)
    return dict(zip(tree.classes, chances, strict=True))


def _answer(predictor: Predictor, scores: list[float]) -> Any:
    """The number or label for a record's scores. Only costs and near ties need probabilities."""
    if not (classes := predictor.classes):
        return scores[0]
    scores = [0.0, *scores] if len(scores) < len(classes) else scores
    *others, best = sorted(scores)
    is_clear = others and best - others[-1] > CLEAR and sum(map(abs, scores)) < 1e300
    if is_clear and predictor.costs is None:
        return classes[scores.index(best)]
    return classes[predictor.winners(linked("softmax", np.array([scores])))[0]]


def _as_batch(function: Callable[..., Array], tree: Tree | Forest, record: object) -> Any:
    predictor = ready(tree)
    return unstacked(function(tree, [read_record(record, predictor.reading, predictor.needed)]))[0]


def _averaged(ends: Sequence[tuple[int, float]], values: Floats2) -> Floats:
    nodes, shares = zip(*ends, strict=True)
    return np.add.accumulate(np.array(shares)[:, None] * values.take(nodes, axis=0))[-1, :]


@frozen(eq=False)
class _RecordRouter:
    """Follows each branch's `Route`, with shortcuts for the values that a usual split places."""

    predictor: Predictor
    values: list[Any]
    is_leaf: list[bool]
    shortcuts: list[Shortcut | None]
    read: Callable[[Any], CleanRecord]
    scorers: Sequence[Callable[[CleanRecord], list[float]]]
    _routes: dict[int, Route] = field(factory=dict, init=False)
    _by_width: dict[int, list[Shortcut | None]] = field(factory=dict, init=False)

    def ends(self, record: object) -> list[tuple[int, float]]:
        """The nodes where a record lands with their shares, in the order of the nodes."""
        at = 0
        if type(record) is np.ndarray and record.ndim == 1 and record.dtype.kind in "fiu":
            shortcuts = self._by_width.get(len(record)) or self._positional(len(record))
            if self.is_leaf[at := _hurry(shortcuts, at, record.item)]:
                return [(at, 1.0)]
        clean = self.read(record)
        if self.is_leaf[at := _hurry(self.shortcuts, at, clean.get)]:
            return [(at, 1.0)]
        return self._followed(at, clean)

    def scores(self, record: object) -> list[float] | None:
        """A record's scores, if the tree's values are `Linear` and it lands at one node."""
        if not self.scorers:
            return None
        clean = self.read(record)
        if not self.is_leaf[at := _hurry(self.shortcuts, 0, clean.get)]:
            (at, _), *others = self._followed(at, clean)
            if others:
                return None
        return self.scorers[at](clean)

    def _positional(self, width: int) -> list[Shortcut | None]:
        """The shortcuts for an array of numbers: none, unless its cells need no reading."""
        layout = self.predictor.layout
        places = {name: place for place, name in enumerate(names_by_width(layout, width))}
        kinds = {layout.by_name[name].kind for name in self.predictor.tested}
        if kinds != {"number"} or layout.na:
            shortcuts: list[Shortcut | None] = [None] * len(self.shortcuts)
        elif all(name == place for name, place in places.items()):
            shortcuts = self.shortcuts
        else:
            shortcuts = [each and (places[each[0]], *each[1:]) for each in self.shortcuts]
        self._by_width[width] = shortcuts
        return shortcuts

    def _followed(self, start: int, record: CleanRecord) -> list[tuple[int, float]]:
        flat, layout = self.predictor.flat, self.predictor.layout
        ends, stack = [], [(start, 1.0)]
        while stack:
            at, share = stack.pop()
            way: Way = ()
            if not self.is_leaf[at := _hurry(self.shortcuts, at, record.get)]:
                route = self._routes.get(at) or self._routes.setdefault(at, flat.route(at))
                way, first = route.follow(record, layout).way, flat.bounds.item(at)
                stack += [(first + child, share * part) for child, part in reversed(way)]
            if not way:
                ends.append((at, share))
        return sorted(ends)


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


def _record_router(tree: Tree) -> _RecordRouter:
    predictor, flat, layout = predictor_of(tree), tree.flat, tree.layout
    splits, firsts = flat.splits.objects(flat.features), flat.bounds.tolist()
    shortcuts = list(map(_shortcut, splits, firsts, repeat(layout)))
    is_leaf, lines = (flat.children == 0).tolist(), predictor.linear
    read = record_reader(predictor.reading, predictor.needed if lines else predictor.tested)
    scorers = record_scorers(lines, predictor.reading) if lines else ()
    return _RecordRouter(predictor, unstacked(flat.values), is_leaf, shortcuts, read, scorers)


def _shortcut(split: Split | None, first: int, layout: Layout) -> Shortcut | None:
    if type(split) is Threshold and layout.by_name[split.feature].kind != "ordinal":
        return split.feature, split.value, first, first + 1
    if type(split) is Subset or type(split) is Multiway:
        levels, conditions, other = listing(split)
        nodes = {level: first + each for level, each in zip(levels, conditions, strict=True)}
        return split.feature, None, nodes, None if other is None else first + other
    return None
