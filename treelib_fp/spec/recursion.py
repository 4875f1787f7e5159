"""How a tree grows, in five steps: tally, propose, score, choose, partition.

The parts of a `Config` make them an algorithm, and each step says what ID3's parts do. If every
record has all its values, `missing` changes nothing, so leave it for a second reading.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from math import fsum

import numpy as np
from toolz import concat, groupby, thread_last, valmap

from treelib_fp.spec import missing
from treelib_fp.spec.groups import Divided, Group, Proposal, Scored
from treelib_fp.spec.records import Place, Records
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Node


def subtree(node: Group) -> Node:
    """A leaf, or else a branch above the subtrees of its children."""
    divided = divide(node)
    return node.branch(divided, map(subtree, divided.children)) if divided else node.leaf


def divide(node: Group) -> Divided | None:
    """The children of a node's best split, unless the node is pure or no split will do."""
    if node.is_pure or node.is_at_a_limit:
        return None
    chosen = thread_last(
        node.layout.features,
        (map, partial(propose, node)),
        (map, partial(score, node)),
        (choose, node),
    )
    return partition(node, chosen) if chosen else None


def tally(place: Place, records: Records) -> Group:
    """Sum each record's numbers by weight. ID3's are 1 for its class, so this counts classes."""
    numbers, weights = place.numbers(records), [record.weight for record in records]
    sums = map(fsum, numbers * weights) if place.adds_up else numbers
    return Group(place, records, np.fromiter(sums, float))


def propose(node: Group, feature: Feature) -> Iterator[Proposal]:
    """The ways to split on a feature. ID3 knows one for a category: a child for each value."""
    add_up = partial(tally, node.place)
    by_value = valmap(add_up, groupby(lambda record: record.values[feature.name], node.records))
    splits = node.offered(feature, by_value)
    grouped = ((split, groupby(partial(node.child_of, split), node.records)) for split in splits)
    for split, children, side in missing.placed(node, feature, grouped):
        placed = add_up(tuple(concat(children)))
        yield Proposal(feature, split, placed, tuple(map(add_up, children)), side)


def score(node: Group, proposals: Iterable[Proposal]) -> Scored | None:
    """A feature's best split. ID3 scores the node's entropy less its children's, by weight."""
    allowed = tuple(filter(node.allows, proposals))
    return node.first_best(allowed, tuple(map(node.score, allowed)))


def choose(node: Group, winners: Iterable[Scored | None]) -> Scored | None:
    """One of the features' winners. ID3 takes the highest score, if that is above zero."""
    chosen = node.chosen(tuple(filter(None, winners)))
    return chosen if chosen and node.gains_enough(chosen) else None


def partition(node: Group, chosen: Scored) -> Divided:
    """Send each record to its child, and tally the children."""
    fallback, by_child = missing.distributed(node, chosen)
    children = [tally(place, records) for place, records in by_child]
    return Divided(chosen.winner, fallback, node.handed_down(chosen.winner.split, children))
