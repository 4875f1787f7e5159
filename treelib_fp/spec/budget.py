"""Growing under `max_leaves`: the splits that gain most are made first."""

from collections.abc import Iterable, Mapping

from toolz import dissoc

from treelib_fp.protocols.choosing import Priority, priority
from treelib_fp.spec.groups import Divided, Group
from treelib_fp.spec.recursion import divide
from treelib_fp.tree.nodes import Node


def subtree_within(leaves: int, root: Group) -> Node:
    """The tree of a group, with no more than so many leaves."""
    return _assembled(root, _best_first(_divisions([root]), leaves - 1))


def _divisions(nodes: Iterable[Group]) -> dict[Group, Divided]:
    return {node: divided for node in nodes if (divided := divide(node))}


def _best_first(waiting: dict[Group, Divided], spare: int) -> dict[Group, Divided]:
    """The divisions to make, if they may add `spare` leaves. One that adds too many is skipped."""
    if not waiting or not spare:
        return {}
    node = min(waiting, key=lambda node: _priority(node, waiting[node]))
    children, rest = waiting[node].children, dissoc(waiting, node)
    if (added := len(children) - 1) > spare:
        return _best_first(rest, spare)
    return {node: waiting[node]} | _best_first(rest | _divisions(children), spare - added)


def _priority(node: Group, divided: Divided) -> Priority:
    return priority(node.weight, divided.winner.score, node.place.path)


def _assembled(node: Group, made: Mapping[Group, Divided]) -> Node:
    if node not in made:
        return node.leaf
    return node.branch(made[node], (_assembled(child, made) for child in made[node].children))
