"""Records that a split cannot place: where they are tried, and where they go in the end."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from attrs import evolve
from toolz import groupby

from treelib_fp.parts.missing import to_heaviest
from treelib_fp.protocols.missing import Choice
from treelib_fp.protocols.parts import checked
from treelib_fp.spec.groups import Group, Scored
from treelib_fp.spec.records import Place, Records
from treelib_fp.spec.surrogates import rivals
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.route import Route
from treelib_fp.tree.splits import Fallback, IsMissing, Split

ROLE = "missing-value policy"

Placement: TypeAlias = tuple[Split, Sequence[Records], int | None]
"""A split, each child's records, and the child that got the unplaced ones."""


def placed(
    node: Group, feature: Feature, grouped: Iterable[tuple[Split, Mapping[int | None, Records]]]
) -> Iterator[Placement]:
    """The placements of a feature's splits, and then of its missing values against the rest."""
    for split, by_child in grouped:
        yield from placements(node, split, by_child)
    lacking = groupby(lambda record: record.values[feature.name] is None, node.records)
    if len(lacking) == 2 and 1 in _sides(node, 1):
        yield IsMissing(feature.name), [lacking[True], lacking[False]], 0


def placements(
    node: Group, split: Split, by_child: Mapping[int | None, Records]
) -> Iterator[Placement]:
    """A split, once for each side that the policy tries the records under `None` on.

    A side is a child, a new last child, or `None` to leave them out. No child may be empty.
    """
    children = [by_child.get(child, ()) for child in range(len(split.conditions))]
    if not all(children):
        return
    for side in _sides(node, len(children)) if None in by_child else [None]:
        homes = enumerate([*children, ()])
        tried = [[*own, *by_child[None]] if child == side else own for child, own in homes]
        yield split, list(filter(None, tried)), side


def _sides(node: Group, children: int) -> Sequence[int | None]:
    return checked(ROLE, node.config.missing, node.config.missing.places, children)


def distributed(node: Group, chosen: Scored) -> tuple[Fallback, list[tuple[Place, Records]]]:
    """The fallback that the policy gives the chosen split, and each child's place and records."""
    (winner, side), policy = chosen, node.config.missing
    choice = Choice(winner.split, winner.weights.tolist(), side, partial(rivals, node, winner))
    fallback = checked(ROLE, policy, policy.fallback, choice)
    route = Route.of(winner.split, fallback)
    children = _sent(node.records, route, len(winner.weights), node.layout)
    is_shared = winner.missing_weight > 0 and len(route.missing) > 1
    kept = fallback
    if policy.recounts and winner.missing_weight:
        kept = _recounted(node, route, fallback, children)
    return kept, [
        (node.below(child, records, is_shared=is_shared), records)
        for child, records in enumerate(children)
    ]


def _sent(records: Records, route: Route, children: int, layout: Layout) -> list[Records]:
    """Each child's records. One that the fallback shares out is in several, by shares of weight."""
    ways = [(each, dict(route.follow(each.values, layout).way)) for each in records]
    return [
        [each._replace(weight=each.weight * shares[i]) for each, shares in ways if i in shares]
        for i in range(children)
    ]


def _recounted(
    node: Group, route: Route, fallback: Fallback, children: Sequence[Records]
) -> Fallback:
    """For prediction the shares lead to the heaviest child, unless a record has taken them."""
    if any(route.follow(each.values, node.layout).split is None for each in node.records):
        return fallback
    heaviest = to_heaviest([sum(record.weight for record in records) for records in children])
    return evolve(fallback, missing=heaviest, unseen=fallback.unseen and heaviest)
