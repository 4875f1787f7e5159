"""Choosing among the features' winners, and the rules for ties."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import groupby
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from attrs import define, evolve

from treelib_fp.arrays import Array, Bools, Floats, Ints, OutInts, Strided2, read_only
from treelib_fp.kernels import helper, kernel
from treelib_fp.protocols.parts import checked, fault, numbers_from
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.protocols.views import Candidate, OpenNode, Schema, Winner
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.values import MARGIN, Path


@helper
def tie_floor(best: float) -> float:
    """The lowest score that ties with the best."""
    return best - MARGIN * abs(best) if abs(best) < np.inf else best


def first_best(scores: Array, above: float = -np.inf) -> Ints:
    """Along the last axis, the first score that ties with the best; -1 unless that is `above`.

    >>> first_best(np.array([[0.1, 0.3, 0.1 + 0.2], [-np.inf] * 3]))
    array([ 1, -1])
    """
    if scores.ndim == 1:
        return first_best(scores[None], above).reshape(())
    first = np.empty(len(scores), np.int64)
    _first_best(scores, float(above), first)
    return first


@kernel
def _first_best(scores: Strided2, above: float, first: OutInts) -> None:
    for node in range(len(scores)):
        best, first[node] = above, -1
        for feature in range(scores.shape[1]):
            best = max(best, scores[node, feature])
        for feature in range(scores.shape[1] if best > above else 0):
            if scores[node, feature] >= tie_floor(best):
                first[node] = feature
                break


@helper
def is_negligible(score: float, impurity: float) -> bool:
    """Whether a score is small enough to be only rounding, at a node of this impurity."""
    return abs(score) <= MARGIN * max(abs(impurity), 1.0)


@helper
def denoised(score: float, sums: Array, impurity: float) -> float:
    """A candidate's score, without what rounding leaves of it where the split tells nothing.

    That is where all children, whose `sums` are (width, children), have the same tally per unit of
    weight. `impurity` is the node's.
    """
    if not is_negligible(score, impurity):
        return score
    for k in range(1, len(sums)):
        for child in range(1, sums.shape[1]):
            first, other = sums[k, 0] / sums[0, 0], sums[k, child] / sums[0, child]
            if abs(first - other) > MARGIN * (abs(first) + abs(other)):
                return score
    return 0.0


Priority: TypeAlias = tuple[float, int, Path]


def saving(weight: Any, score: Any) -> Any:
    """Weight times score, rounded to about ten digits so that equal ones tie."""
    fraction, exponent = np.frexp(weight * score)
    return np.ldexp(np.rint(fraction * 2**33), exponent - 33)


def priority(weight: float, score: float, path: Path) -> Priority:
    """A split's place in the queue of `max_leaves`: by its `saving`, then nearest the root."""
    return -saving(weight, score), len(path), path


def scrambled(bits: Array) -> Array:
    """Unsigned 64-bit integers through one step of SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = bits + 0x9E3779B97F4A7C15
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    mixed: Array = bits ^ bits >> 31
    return mixed


def child_keys(keys: Array, positions: Any) -> Array:
    """The keys of the children at these positions."""
    return scrambled(keys + np.asarray(positions, np.uint64))


def key_of(path: Path, root: int) -> Array:
    """The key of the node at a path below a root with this key, in an array."""
    return reduce(child_keys, path, np.array([root], np.uint64))


class Nodes(Protocol):
    """A batch of nodes. `keys` are hashes of their paths, from which to draw at random.

    `rows` has their rows end to end, and the bounds, for a chooser that `needs_rows`. In `memo` it
    may keep what it has worked out, until they are decided.
    """

    @property
    def schema(self) -> Schema: ...
    @property
    def statistic(self) -> Statistic: ...
    @property
    def rows(self) -> tuple[Rows, Ints]: ...
    @property
    def memo(self) -> dict[Any, Any]: ...
    @property
    def paths(self) -> Sequence[Path]: ...
    @property
    def keys(self) -> Array: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def impurities(self) -> Floats: ...


class Entrants(Protocol):
    """The winners of a `Contest`."""

    def views(self, nodes: Ints, features: Ints) -> Sequence[Winner]:
        """Some of them, as a plain chooser sees them."""

    def allowed(self) -> Array:
        """How many candidates each was the best of, as (nodes, features)."""

    def measure(self, function: Callable[[Candidate], Any]) -> Array:
        """Any function of a candidate for all of them, as (nodes, features)."""


@define(eq=False)
class Contest:
    """The winners of many nodes as (nodes, features) arrays. A score of -inf means none."""

    scores: Array
    nodes: Nodes
    entrants: Entrants

    @property
    def allowed(self) -> Array:
        """How many candidates each winner was the best of."""
        return self.entrants.allowed()

    @property
    def schema(self) -> Schema:
        return self.nodes.schema

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.schema.layout.features

    @property
    def paths(self) -> Sequence[Path]:
        return self.nodes.paths

    @property
    def weights(self) -> Floats:
        return self.nodes.weights

    @property
    def impurities(self) -> Floats:
        return self.nodes.impurities

    def measure(self, function: Callable[[Candidate], Any]) -> Array:
        """Any function of a candidate for all the winners, run on batches."""
        return self.entrants.measure(function)


class Chosen(NamedTuple):
    """Each node's chosen feature or -1, and the p-value that its branch keeps, or NaN."""

    features: Ints
    p_values: Floats


class Chooser(ABC):
    """A `choose` part that is written in its batch form."""

    @abstractmethod
    def batch(self, contest: Contest) -> Ints | Chosen:
        """For each node the position of the chosen feature, or -1 to make it a leaf."""

    def considers(self, nodes: Nodes, possible: Bools) -> Bools:
        """Which features it will choose from, of those that may split each node. Both are masks.

        Only those are searched. If one proves to have no winner, it is asked again without that.
        """
        return possible

    def __call__(self, node: OpenNode, winners: Sequence[Winner]) -> Winner | None:
        by_name = {winner.feature: winner for winner in winners}
        lone = _Lone(node, [by_name.get(name) for name in node.schema.layout.by_name], {})
        scores = np.array([[each.score if each else -np.inf for each in lone.winners]])
        possible = np.ones(scores.shape, bool)
        searched = wanted_by(self, lone, possible)
        while (barren := searched & possible & (scores == -np.inf)).any():
            searched = searched | wanted_by(self, lone, possible := possible & ~barren)
        found = self.batch(Contest(np.where(searched, scores, -np.inf), lone, lone))
        (chosen,), (p_value,) = found if isinstance(found, Chosen) else (found, [np.nan])
        pick: Winner | None = lone.winners[chosen] if chosen >= 0 else None
        return evolve(pick, p_value=float(p_value)) if pick and p_value == p_value else pick


def wanted_by(chooser: Chooser, nodes: Nodes, possible: Bools) -> Bools:
    """What a chooser `considers`, checked."""
    ask = partial(chooser.considers, nodes)
    mask = numbers_from("chooser", chooser, ask, read_only(possible), shape=possible.shape)
    wanted: Bools = np.logical_and(mask, possible)
    return wanted


class _Lone(NamedTuple):
    """One node and each feature's winner, as `Nodes` and as `Entrants`."""

    node: OpenNode
    winners: Sequence[Any]
    memo: dict[Any, Any]

    @property
    def statistic(self) -> Statistic:
        return self.node.statistic

    @property
    def rows(self) -> tuple[Rows, Ints]:
        return self.node.rows, np.array([0, self.node.rows.size])

    @property
    def schema(self) -> Schema:
        return self.node.schema

    @property
    def paths(self) -> Sequence[Path]:
        return [self.node.path]

    @property
    def keys(self) -> Array:
        return key_of(self.node.path, self.node.tree_key)

    @property
    def weights(self) -> Floats:
        return np.array([self.node.weight])

    @property
    def impurities(self) -> Floats:
        return np.array([self.node.impurity])

    def allowed(self) -> Array:
        return np.array([[each.allowed if each else 0 for each in self.winners]], int)

    def views(self, nodes: Ints, features: Ints) -> Sequence[Winner]:
        return [self.winners[feature] for feature in features]

    def measure(self, function: Callable[[Candidate], Any]) -> Array:
        return np.array([[function(each) if each else 0.0 for each in self.winners]], float)


def as_chooser(choose: Callable[..., Winner | None]) -> Chooser:
    """Any `choose` part in its batch form."""
    is_batched = isinstance(choose, Chooser) and type(choose).__call__ is Chooser.__call__
    return choose if is_batched else _NodeByNode(choose)  # type: ignore[return-value]


@define
class _NodeByNode(Chooser):
    choose: Callable[..., Winner | None]

    def batch(self, contest: Contest) -> Ints | Chosen:
        choose, chosen = self.choose, np.full(len(contest.scores), -1)
        p_values = np.full(len(chosen), np.nan)
        nodes, features = np.nonzero(contest.scores > -np.inf)
        views = contest.entrants.views(nodes, features)
        entrants = zip(nodes.tolist(), features.tolist(), views, strict=True)
        for node, group in groupby(entrants, lambda entrant: entrant[0]):
            _, own, winners = zip(*group, strict=True)
            pick = checked("chooser", choose, choose, winners[0].node, winners)
            if pick is not None:
                names = [winner.feature for winner in winners]
                if not isinstance(pick, Candidate) or pick.feature not in names:
                    what = f"returned {pick!r}, which is not one of the winners"
                    raise fault("chooser", choose, what, winners[0].node, winners)
                chosen[node] = own[names.index(pick.feature)]
                p_values[node] = getattr(pick, "p_value", None)
        return chosen if np.isnan(p_values).all() else Chosen(chosen, p_values)
