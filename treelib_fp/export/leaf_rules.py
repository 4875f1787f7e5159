"""A tree as one rule per leaf."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple

from attrs import field, frozen

from treelib_fp.export.regions import EVERYTHING, NOTHING, Region, Regions, divide, listed
from treelib_fp.table.read import record_reader
from treelib_fp.tree.checks import class_position, require_tree
from treelib_fp.tree.conditions import Absent, Condition, Described, OneOf
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.route import CleanRecord, Route
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.tables import Tabular
from treelib_fp.tree.values import Name, typed
from treelib_fp.tree.wording import (
    Summary,
    condition_text,
    is_weighted,
    learned_child,
    missing_text,
    notes_of,
    percent,
    summaries,
    target_text,
)


@frozen
class Rule:
    """The way to one leaf, and its answer. Call it on a record to see whether it applies.

    `or_missing` names the features for which training sent missing values this way too, and
    `by_fallback` the known levels that get here though a split on the way does not name them.
    `support` is the leaf's share of the training weight. `confidence` is the probability of its
    class, and `None` for a number. `leaf` is its position in `leaves(tree)`. `rate` is the share
    of the `positive` class in its training rows, if one was named.
    """

    conditions: tuple[Condition, ...]
    or_missing: tuple[Name, ...]
    by_fallback: tuple[OneOf, ...]
    value: Any = field(eq=typed)
    weight: float
    observations: float | None
    support: float
    confidence: float | None
    leaf: int
    rate: float | None
    _positive: int | None = field(eq=False, repr=False)
    _at: int = field(eq=False, repr=False)
    _summary: Summary = field(eq=False, repr=False)

    def share(self, record: Mapping[Any, Any] | Sequence[Any]) -> float:
        """How much of a record reaches the leaf: 0 or 1, unless the tree shares it out."""
        route_at, reader_of = (tree := self._summary.tree).derived(_routes_and_readers)
        flat, at, steps = tree.flat, self._at, []
        while at:
            parent = flat.parents.item(at)
            steps.append((route_at(parent), at - flat.bounds.item(parent)))
            at = parent
        clean = reader_of(frozenset(name for route, _ in steps for name in route.features))(record)
        return prod(
            dict(route.follow(clean, tree.layout).way).get(child, 0.0)
            for route, child in reversed(steps)
        )

    def __call__(self, record: Mapping[Any, Any] | Sequence[Any]) -> bool:
        return self.share(record) == 1

    @property
    def text(self) -> str:
        """Its conditions in words. There are none if the tree is one leaf."""
        return " and ".join(map(self._condition_text, self.conditions))

    def __str__(self) -> str:
        leaf, tests, target = self._summary, self.text, target_text(self._summary.tree)
        answer = f"{target}{' = ' if not leaf.model.text else ': '}" * bool(target) + leaf.answer()
        if self._positive is None and leaf.shares and (own := leaf.own) is not None:
            mark = leaf.mark(own, leaf.shares[own])
            rest = [f"confidence {percent(leaf.shares[own])}{mark and f' ({mark})'}"]
        else:
            rest = leaf.texts(True, positive=self._positive)
        unit = " by weight" if leaf.tree.derived(is_weighted) else ""
        figures = ", ".join([leaf.size, f"support {percent(self.support)}{unit}", *rest])
        return f"{f'if {tests} then' if tests else 'always'} {answer}  [{figures}]"

    def _condition_text(self, condition: Condition) -> str:
        texts = [condition_text(condition)]
        if (self.or_missing or self.by_fallback) and not isinstance(condition, Described):
            texts += ["missing"] * (condition.feature in self.or_missing)
            for each in self.by_fallback:
                if each.feature == condition.feature:
                    texts.append(f"by fallback {condition_text(each, brief=True, named=False)}")
        return texts[0] if len(texts) == 1 else f"({' or '.join(texts)})"


def _routes_and_readers(
    tree: Tree,
) -> tuple[Callable[[int], Route], Callable[[frozenset[Name]], Callable[[Any], CleanRecord]]]:
    return cache(tree.flat.route), cache(partial(record_reader, tree.layout))


class Rules(Tabular[Rule]):
    """A table of rules, which prints a rule a line."""

    __slots__ = ()

    def as_dict(self, row: Rule) -> dict[str, Any]:
        names = ["value", "observations", "weight", "support"]
        names += ["confidence"] * bool(row._summary.tree.classes)
        names += ["rate"] * (row._positive is not None)
        return {"leaf": row.leaf, "rule": row.text} | {name: getattr(row, name) for name in names}

    def cells(self, row: Rule) -> dict[str, str]:
        cells = super().cells(row) | {"value": row._summary.answer()}
        cells["rule"] = cells.pop("rule")  # The longest goes last.
        return cells

    def notes(self) -> Sequence[str]:
        return notes_of(rule._summary for rule in self)

    def __str__(self) -> str:
        return "\n".join([*map(str, self), *self.notes()])


_SOME = 0.5
"""Neither none nor all: surrogates may send a missing value any way."""


class _Clause(NamedTuple):
    """What reaches a node of one feature, or of one split that describes itself.

    That is the `region` which the splits name, the levels `fallen` there by a fallback, and a
    share of the `missing` value. `learned` is whether training chose its way anywhere above.
    """

    conditions: tuple[Condition, ...] = ()
    region: Region = EVERYTHING
    fallen: frozenset[Any] = frozenset()
    missing: float = 1.0
    learned: bool = False


_OPEN = _Clause()


def _narrowed(
    clause: _Clause, partition: Regions, route: Route, children: int, taught: int | None
) -> Iterator[_Clause]:
    """What is left of a clause at each child."""
    feature, regions, rest, absent = partition
    sure = len(route.tests) == 1
    above, shares = clause.fallen, dict(route.missing)
    for child, own in enumerate([*regions, NOTHING][:children]):
        whole, region = ((child, 1.0),), own & clause.region
        fallen = own.within(above)
        if sure and region.among is not None and route.unseen == whole:
            arriving = clause.region.among or clause.region.within(frozenset(feature.levels))
            fallen |= rest.within(arriving | above)
        share = shares.get(child, 0.0) if sure else _SOME
        missing = clause.missing * (share if absent is None else child == absent)
        only_missing = missing and region == NOTHING
        yield _Clause(
            (Absent(feature.name),) if only_missing else region.conditions(feature),
            region,
            fallen,
            missing,
            clause.learned or child == taught,
        )


def _clauses_below(tree: Tree, at: int, clauses: dict[Any, _Clause]) -> list[dict[Any, _Clause]]:
    route, children = tree.flat.route(at), tree.flat.children.item(at)
    if (partition := divide(route.split, tree.layout)) is None:
        lacking = Described(features_of(route.split), missing_text(route.split))
        return [clauses | {x: _Clause((x,))} for x in [*route.split.conditions, lacking][:children]]
    name, taught = partition.feature.name, learned_child(tree.flat, at)
    narrowed = _narrowed(clauses.get(name, _OPEN), partition, route, children, taught)
    return [clauses | {name: each} for each in narrowed]


def rules(tree: Tree, *, positive: Any = None) -> Rules:
    """One rule for each leaf, from left to right, with the conditions on each feature merged.

    With `positive`, every rule gives the rate of that class.

    >>> import treelib_fp as tl
    >>> rule = rules(tl.grow(tl.datasets.play_tennis(), "play", tl.id3()))[0]
    >>> print(rule)
    if outlook = overcast then play = yes  [n=4, support 29%, confidence 100%]
    >>> rule({"outlook": "sunny"})
    False
    """
    flat = require_tree(tree).flat
    position = None if positive is None else class_position(tree.classes, positive)
    return Rules(rules_at(tree, summaries(tree, (flat.children == 0).nonzero()[0]), position))


def rules_at(tree: Tree, leaves: dict[int, Summary], position: int | None) -> Iterator[Rule]:
    """The rules of some nodes in preorder, with the rate of the class at `position`."""
    flat, total, features = tree.flat, tree.flat.weights.item(0) or 1.0, tree.layout.by_name
    stack: list[tuple[int, dict[Any, _Clause]]] = [(0, {})]
    while stack:
        at, clauses = stack.pop()
        if flat.children.item(at):
            below = enumerate(_clauses_below(tree, at, clauses), flat.bounds.item(at))
            stack += reversed(list(below))
        if at not in leaves:
            continue
        summary, said = leaves[at], clauses.items()
        leaf, own, shares = summary.node, summary.own, summary.probabilities
        yield Rule(
            tuple([each for _, clause in said for each in clause.conditions]),
            tuple(
                [name for name, x in said if x.learned and x.missing == 1 and x.region != NOTHING]
            ),
            tuple([OneOf(name, listed(x.fallen, features[name])) for name, x in said if x.fallen]),
            *(leaf.value, leaf.weight, leaf.observations, leaf.weight / total),
            shares[own] if shares and own is not None else None,
            flat.leaf_ids.item(at),
            None if position is None else summary.rate(position),
            *(position, at, summary),
        )
