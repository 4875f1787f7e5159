"""A tree as one rule per leaf."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple, cast

from attrs import field, frozen

from treelib_fp.export.regions import EVERYTHING, NOTHING, Region, divide, listed
from treelib_fp.inference.descent import child_ids
from treelib_fp.table.read import record_reader
from treelib_fp.tree.building import collector_idle
from treelib_fp.tree.conditions import Absent, Condition, Described, NoneOf, OneOf, Range
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.nodes import Branch, Node, Tree, preorder
from treelib_fp.tree.routing import destinations
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.text import require_tree
from treelib_fp.tree.values import Name, typed
from treelib_fp.tree.wording import (
    answer_text,
    condition_text,
    confidence_of,
    name_text,
    percent,
    summary_texts,
    target_text,
    taught_child,
)


@frozen
class Rule:
    """The way to one leaf, and its answer. Call it on a record to see whether it applies.

    `or_missing` names the features for which training sent missing values this way too. `support`
    is the leaf's share of the training weight. `confidence` is the probability of its class, and
    `None` for a number. `leaf` is its position in `leaves(tree)`.
    """

    conditions: tuple[Condition, ...]
    or_missing: tuple[Name, ...]
    value: Any = field(eq=typed)
    weight: float
    support: float
    confidence: float | None
    leaf: int
    _tree: Tree = field(eq=False, repr=False)

    def share(self, record: Any) -> float:
        """How much of a record reaches the leaf: 0 or 1, unless the tree shares it out."""
        ways = self._tree.derived(_ways)
        steps = list(ways.up_from(self.leaf))
        splits = [branch.split for branch, _ in steps]
        splits += [each.split for branch, _ in steps for each in branch.fallback.surrogates]
        clean = ways.reader(frozenset(name for x in splits for name in features_of(x)))(record)
        return prod(
            dict(destinations(at.split, at.fallback, clean, self._tree.layout)).get(child, 0.0)
            for at, child in reversed(steps)
        )

    def __call__(self, record: Any) -> bool:
        return self.share(record) == 1

    def __str__(self) -> str:
        tree, ways = self._tree, self._tree.derived(_ways)
        leaf = ways.nodes[ways.leaves[self.leaf]]
        tests = " and ".join(
            f"({condition_text(x)} or missing)"
            if not isinstance(x, Described) and x.feature in self.or_missing
            else condition_text(x)
            for x in self.conditions
        )
        answer = " = ".join(filter(None, [target_text(tree), answer_text(tree, leaf)]))
        weight, *rest = summary_texts(tree, leaf, answered=True)
        if self.confidence is not None:
            rest = [f"confidence {percent(self.confidence)}"]
        figures = ", ".join([weight, f"support {percent(self.support)}", *rest])
        return f"{f'if {tests} then' if tests else 'always'} {answer}  [{figures}]"


class Rules(tuple[Rule, ...]):
    """A tuple of rules, which prints a rule a line."""

    __slots__ = ()

    def __str__(self) -> str:
        return "\n".join(map(str, self))


class _Ways(NamedTuple):
    """What the rules of a tree share. Nodes go by their positions in preorder."""

    nodes: tuple[Node, ...]
    leaves: list[int]
    parents: dict[int, tuple[int, int]]
    reader: Callable[[frozenset[Name]], Callable[[Any], Mapping[Name, Any]]]

    def up_from(self, leaf: int) -> Iterator[tuple[Branch, int]]:
        at = self.leaves[leaf]
        while at:
            at, child = self.parents[at]
            yield cast(Branch, self.nodes[at]), child


def _ways(tree: Tree) -> _Ways:
    nodes = tuple(preorder(tree.root))
    families = list(enumerate(child_ids(nodes)))
    parents = {child: (at, i) for at, below in families for i, child in enumerate(below)}
    leaves = [at for at, below in families if not below]
    return _Ways(nodes, leaves, parents, cache(partial(record_reader, tree.layout)))


_SOME = 0.5
"""Neither none nor all: surrogates may send a missing value any way."""


class _Reach(NamedTuple):
    """What reaches a node of one feature: a region, and how much of a missing value.

    `learned` is whether training chose that way for missing values anywhere above.
    """

    region: Region = EVERYTHING
    missing: float = 1.0
    learned: bool = False


def _narrowed(branch: Branch, feature: Feature, reach: _Reach) -> Iterator[_Reach]:
    """What is left of a reach at each child."""
    fallback, count = branch.fallback, len(branch.children)
    regions, rest, absent = divide(branch.split.conditions, feature)
    sure, side = not fallback.surrogates, taught_child(branch)
    for child, region in enumerate([*regions, NOTHING][:count]):
        region &= reach.region
        if sure and region.among is not None and fallback.unseen and fallback.unseen[child] == 1:
            arriving = reach.region.among or filter(reach.region.has, feature.levels)
            region = Region(among=region.among.union(filter(rest.has, arriving)))
        if absent is not None:
            missing = float(child == absent)
        else:
            missing = (fallback.missing[child] if fallback.missing else 0.0) if sure else _SOME
        yield _Reach(region, reach.missing * missing, reach.learned or child == side)


def _conditions(feature: Feature, reach: _Reach) -> Iterator[Condition]:
    name, (above, up_to, among, barred, holes) = feature.name, reach.region
    if among is not None:
        yield Absent(name) if not among and reach.missing else _levels(feature, among)
        return
    if bounded := above is not None or up_to is not None:
        yield Range(name, above, up_to)
    if barred or not (bounded or holes):
        yield NoneOf(name, listed(barred, feature))
    for hole in holes:
        yield Described((name,), f"not {condition_text(Range(name, *hole))}")


def _levels(feature: Feature, among: frozenset[Any]) -> Condition:
    """Some levels, as a range if they are a run of an ordinal's."""
    levels = listed(among, feature)
    if feature.kind == "ordinal" and len(levels) > 1:
        start = feature.codes.get(levels[0], 0)
        if feature.levels[start : (end := start + len(levels))] == levels:
            above = feature.levels[start - 1] if start else None
            return Range(feature.name, above, levels[-1] if end < len(feature.levels) else None)
    return OneOf(feature.name, levels)


class _Clause(NamedTuple):
    """What a rule says of one feature, or of one split that describes itself."""

    conditions: tuple[Condition, ...]
    reach: _Reach = _Reach()


def _clauses_below(
    branch: Branch, clauses: dict[Any, _Clause], layout: Layout
) -> Iterator[dict[Any, _Clause]]:
    conditions = branch.split.conditions
    if isinstance(first := conditions[0], Described):
        names = " or ".join(map(name_text, first.features))
        lacking = Described(first.features, f"{names} is missing")
        for condition in [*conditions, lacking][: len(branch.children)]:
            yield clauses | {condition: _Clause((condition,))}
        return
    feature = layout.by_name[first.feature]
    for reach in _narrowed(branch, feature, clauses.get(feature.name, _Clause(())).reach):
        yield clauses | {feature.name: _Clause(tuple(_conditions(feature, reach)), reach)}


@collector_idle()
def rules(tree: Tree) -> Rules:
    """One rule for each leaf, from left to right, with the conditions on each feature merged.

    >>> import treelib_fp as tl
    >>> rule = rules(tl.grow(tl.datasets.play_tennis(), "play", tl.id3()))[0]
    >>> print(rule)
    if outlook = overcast then play = yes  [n=4, support 29%, confidence 100%]
    >>> rule({"outlook": "sunny"})
    False
    """
    found: list[Rule] = []
    stack: list[tuple[Node, dict[Any, _Clause]]] = [(require_tree(tree).root, {})]
    while stack:
        node, clauses = stack.pop()
        if isinstance(node, Branch):
            below = _clauses_below(node, clauses, tree.layout)
            stack += reversed(list(zip(node.children, below, strict=True)))
            continue
        conditions = tuple([x for clause in clauses.values() for x in clause.conditions])
        or_missing = tuple(
            name
            for name, (_, (region, missing, learned)) in clauses.items()
            if learned and missing == 1 and region != NOTHING
        )
        figures = node.weight, node.weight / (tree.root.weight or 1.0), confidence_of(tree, node)
        found.append(Rule(conditions, or_missing, node.value, *figures, len(found), tree))
    return Rules(found)
