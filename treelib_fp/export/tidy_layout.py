"""Where to draw each node of a tree, so that none overlap and little room is wasted.

Reingold and Tilford, "Tidier drawings of trees" (1981), for any number of children and any widths.
"""

from collections.abc import Sequence
from typing import NamedTuple


class _Side(NamedTuple):
    """One side of a subtree: at each level, deepest first, it is at `edges[level] + shift`."""

    edges: list[float]
    shift: float

    def moved(self, distance: float) -> "_Side":
        return _Side(self.edges, self.shift + distance)

    def over(self, other: "_Side") -> "_Side":
        """This side, continued by `other` where that is deeper. Both are used up."""
        if len(self.edges) >= len(other.edges):
            return self
        other.edges[-len(self.edges) :] = [x + self.shift - other.shift for x in self.edges]
        return other


def tidy(parents: Sequence[int | None], widths: Sequence[float]) -> list[float]:
    """The centre of each node, given in preorder. The root's is 0.

    >>> tidy([None, 0, 0], [1, 2, 4])
    [0.0, -1.5, 1.5]
    """
    children: list[list[int]] = [[] for _ in parents]
    for node, parent in enumerate(parents):
        if parent is not None:
            children[parent].append(node)
    centres = [0.0] * len(parents)
    sides: dict[int, tuple[_Side, _Side]] = {}
    for node in reversed(range(len(parents))):
        below = children[node]
        left, right = sides.pop(below[0]) if below else (_Side([], 0.0), _Side([], 0.0))
        for child in below[1:]:
            near, far = sides.pop(child)
            facing = zip(reversed(right.edges), reversed(near.edges), strict=False)
            centres[child] = at = max(a - b for a, b in facing) + right.shift - near.shift
            left, right = left.over(near.moved(at)), far.moved(at).over(right)
        middle = centres[below[-1]] / 2 if below else 0.0
        for child in below:
            centres[child] -= middle
        left, right = sides[node] = left.moved(-middle), right.moved(-middle)
        left.edges.append(-widths[node] / 2 - left.shift)
        right.edges.append(widths[node] / 2 - right.shift)
    for node, parent in enumerate(parents):
        if parent is not None:
            centres[node] += centres[parent]
    return centres
