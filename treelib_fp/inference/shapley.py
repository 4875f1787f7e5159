"""Exact path-dependent SHAP values (Lundberg et al. 2020).

With only some features known, a row follows the branches on those and is divided by training
weight at the others. So a leaf is reached with a product over the features on its path: of `one`,
the row's own share of the way, where the feature is known, and of `zero`, the training rows',
where it is not. In that game feature `f` is worth

    (one[f] - zero[f]) * integral from 0 to 1 of the product over g != f of
                         (zero[g] + t * (one[g] - zero[g])) dt

(Owen 1972). The integrand is a polynomial, so Gauss-Legendre quadrature is exact.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from treelib_fp.arrays import (
    Array,
    Floats,
    Floats2,
    Index2,
    Ints,
    Ints2,
    OutFloats3,
    bounds_of,
)
from treelib_fp.inference.answers import answers_of
from treelib_fp.inference.descent import child_ids
from treelib_fp.inference.router import MISSING, UNSEEN
from treelib_fp.inference.wiring import Wiring
from treelib_fp.kernels import expect, in_threads, kernel, thread_count
from treelib_fp.table.read import read_input
from treelib_fp.tree.nodes import Branch, Tree
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.text import require_tree

_STOP = -3
"""In place of a child's position: the way that ends at the branch itself."""

_STEPS_PER_THREAD = 500_000


def shap_values(tree: Tree, data: Any, *, threads: int | None = None) -> Array:
    """What each feature adds to `shap_base(tree)` to give each row's prediction or probabilities.

    The shape is (rows, features), with one more axis for the classes or for several targets.

    >>> import treelib_fp as tl
    >>> tree = tl.grow({"x": [1, 2, 3, 4]}, [0.0, 0.0, 0.0, 8.0], tl.cart_regression())
    >>> shap_base(tree), shap_values(tree, {"x": [1, 4]}).tolist()
    (2.0, [[-2.0], [6.0]])
    """
    game = require_tree(tree).derived(_game)
    table = read_input(data, tree.layout, answers_of(tree).tested)
    circuit, matrix = game.wiring.to(table)
    width, outputs = len(tree.features), game.values.shape[1]
    result = np.empty((len(table), width, outputs))
    size, work = _block_size(len(game.ways) + width + 1), len(table) * len(game.paths)

    def fill(start: int) -> None:
        index = np.arange(start, min(start + size, len(table)), dtype=np.int32)
        states = game.starts.repeat(len(index))
        circuit.run(table, matrix, index[None].repeat(len(game.starts), axis=0).ravel(), states)
        worth = np.zeros((width + len(game.teams), outputs, len(index)))
        _play(answers_in(states).reshape(-1, len(index)), *game.arrays, worth)
        for player, columns in enumerate(game.teams, width):
            worth[columns] += worth[player] / len(columns)
        result[start : start + size] = worth[:width].transpose(2, 0, 1)

    expect(work * len(game.rules))
    threads = min(thread_count(threads), work // _STEPS_PER_THREAD)
    in_threads(fill, range(0, len(table), size), threads)
    return result.reshape(len(table), width, *game.base.shape)


def shap_base(tree: Tree) -> float | Floats:
    """The prediction when no feature is known: the mean of the leaves by their training weight."""
    base = require_tree(tree).derived(_game).base
    return base.copy() if base.ndim else float(base)


def _block_size(cells_per_row: int) -> int:
    """Rows to take at once: enough to fill vectors and repay the calls, while memory allows."""
    return min(max(128, 2**16 // cells_per_row), 1 + 2**24 // cells_per_row)


class _Way(NamedTuple):
    """The way from a branch to a child, or to a stop. `ends` is the node that answers, or -1.

    `earlier` is the depth of the last way above it on the same features, or 0.
    """

    branch: int
    child: int
    depth: int
    earlier: int
    ends: int


@frozen(eq=False)
class _Game:
    """A tree's ways in preorder. The players are the columns, then the `teams` that splits read.

    `fallbacks` has each way's share of a missing and of an unseen value. A way that ends has a
    path: for each of its players, the player and the depth of its last way, and in `path_covers`
    its `zero`.
    """

    wiring: Wiring
    starts: Array
    teams: list[list[int]]
    base: Array
    ways: Ints2
    fallbacks: Floats2
    path_bounds: Ints
    paths: Ints2
    path_covers: Floats
    values: Floats2
    rules: Floats2

    @property
    def arrays(self) -> tuple[Ints2, Floats2, Ints, Ints2, Floats, Floats2, Floats2]:
        paths = self.path_bounds, self.paths, self.path_covers
        return self.ways, self.fallbacks, *paths, self.values, self.rules


def _game(tree: Tree) -> _Game:
    values, shape = _values(tree)
    nodes = answers_of(tree).descent.nodes
    branches = {at: node for at, node in enumerate(nodes) if isinstance(node, Branch)}
    column_of = {name: column for column, name in enumerate(tree.features)}
    players = {frozenset([name]): column for name, column in column_of.items()}
    player_of = {
        at: players.setdefault(frozenset(features_of(branch.split)), len(players))
        for at, branch in branches.items()
    }
    walked = list(_walk(branches, child_ids(nodes), player_of))
    paths = [path if way.ends >= 0 else {} for way, _, path, _ in walked]
    covers = np.zeros(len(nodes)) if walked else np.ones(1)
    for way, _, _, cover in walked:
        covers[way.ends] += cover * (way.ends >= 0)
    questions, starts = questions_for(
        [each.split for each in branches.values()], [each.fallback for each in branches.values()]
    )
    entries = [(player, *last) for path in paths for player, last in path.items()]
    return _Game(
        wiring=Wiring(questions, tree.layout),
        starts=starts,
        teams=[[column_of[name] for name in team] for team in players if len(team) > 1],
        base=(covers @ values).reshape(shape),
        ways=np.array([way for way, *_ in walked], np.int64).reshape(-1, 5),
        fallbacks=np.array([shares for _, shares, *_ in walked], float).reshape(-1, 2),
        path_bounds=bounds_of(np.array([len(path) for path in paths], np.int64)),
        paths=np.array([entry[:2] for entry in entries], np.int64).reshape(-1, 2),
        path_covers=np.array([entry[2] for entry in entries], float),
        values=values,
        rules=_rules({(len(path) + 1) // 2 for path in paths} - {0}),
    )


def _rules(sizes: set[int]) -> Floats2:
    """Gauss-Legendre rules on [0, 1]: row `n` has `n` points, and then their weights."""
    most = max(sizes, default=0)
    rules = np.zeros((most + 1, 2 * most))
    for size in sizes:
        points, weights = np.polynomial.legendre.leggauss(size)
        rules[size, : 2 * size] = np.concatenate([points + 1, weights]) / 2
    return rules


def _values(tree: Tree) -> tuple[Floats2, tuple[int, ...]]:
    """The numbers to explain at each node, and the shape of one node's."""
    answers = answers_of(tree)
    if answers.shares is not None:
        return answers.shares, answers.shares.shape[1:]
    if answers.numbers is None:
        raise TypeError(
            "SHAP values need nodes that answer with probabilities or fixed numbers, "
            f"but this tree's root answers {tree.root.value!r}"
        )
    return answers.numbers, answers.values.shape[1:]


_Path = dict[int, tuple[int, float]]


def _walk(
    branches: dict[int, Branch], children: list[Any], player_of: dict[int, int]
) -> Iterator[tuple[_Way, tuple[float, float], _Path, float]]:
    """Each way in preorder, with its fallback shares, its path and its share of all weight."""
    number = {at: count for count, at in enumerate(branches)}
    stack: list[tuple[int, int, int, tuple[float, float], float, int, _Path, float]] = []

    def push(at: int, depth: int, path: _Path, cover: float) -> None:
        branch, fallback = branches[at], branches[at].fallback
        total, nowhere = sum(each.weight for each in branch.children), [0.0] * len(children[at])
        missing, unseen = fallback.missing or nowhere, fallback.unseen or nowhere
        for child, node in reversed(list(enumerate(branch.children))):
            share = node.weight / total if total else 1 / len(nowhere)
            shares = missing[child], unseen[child]
            stack.append((at, child, children[at][child], shares, share, depth, path, cover))
        if any(stops := (float(not any(missing)), float(not any(unseen)))):
            stack.append((at, _STOP, at, stops, 0.0, depth, path, cover))

    if branches:
        push(0, 1, {}, 1.0)
    while stack:
        at, child, below, shares, share, depth, path, cover = stack.pop()
        earlier, zero = path.get(player_of[at], (0, 1.0))
        path = {**path, player_of[at]: (depth, zero * share)}
        goes_on = child != _STOP and below in branches
        way = _Way(number[at], child, depth, earlier, -1 if goes_on else below)
        yield way, shares, path, cover * share
        if goes_on:
            push(below, depth + 1, path, cover * share)


@kernel
def _play(
    answers: Index2,
    ways: Ints2,
    fallbacks: Floats2,
    path_bounds: Ints,
    paths: Ints2,
    path_covers: Floats,
    values: Floats2,
    rules: Floats2,
    worth: OutFloats3,
) -> None:
    # `answers` is (branches, rows) and `worth` is (players, outputs, rows): every innermost loop
    # runs over the rows without a jump, so that it is compiled to vector instructions.
    rows, longest, deepest = answers.shape[1], rules.shape[1], 0
    for way in range(len(ways)):
        deepest = max(deepest, int(ways[way, 2]))
    ones, before = np.empty((deepest + 1, rows)), np.empty((longest + 1, rows))
    integrals, after = np.empty((longest, rows)), np.empty(rows)
    for row in range(rows):
        ones[0, row] = before[0, row] = 1.0
    for way in range(len(ways)):
        branch, child, depth, earlier = ways[way, 0], ways[way, 1], ways[way, 2], ways[way, 3]
        missing, unseen = fallbacks[way, 0], fallbacks[way, 1]
        for row in range(rows):
            answer = answers[branch, row]
            share = missing if answer == MISSING else unseen if answer == UNSEEN else 0.0
            ones[depth, row] = ones[earlier, row] * (1.0 if answer == child else share)
        start, length = path_bounds[way], path_bounds[way + 1] - path_bounds[way]
        for i in range(length):
            for row in range(rows):
                integrals[i, row] = 0.0
        points = (length + 1) // 2
        for point in range(points):
            t, weight = rules[points, point], rules[points, points + point]
            for i in range(length):
                at, rest = np.uint64(paths[start + i, 1]), (1 - t) * path_covers[start + i]
                for row in range(rows):
                    before[i + 1, row] = before[i, row] * (rest + t * ones[at, row])
            for row in range(rows):
                after[row] = weight
            for i in range(length - 1, -1, -1):
                at, rest = np.uint64(paths[start + i, 1]), (1 - t) * path_covers[start + i]
                for row in range(rows):
                    integrals[i, row] += before[i, row] * after[row]
                    after[row] *= rest + t * ones[at, row]
        for output in range(values.shape[1] if length else 0):
            value = values[ways[way, 4], output]
            for i in range(length if value else 0):
                player, at, zero = paths[start + i, 0], paths[start + i, 1], path_covers[start + i]
                for row in range(rows):
                    worth[player, output, row] += value * (ones[at, row] - zero) * integrals[i, row]


from treelib_fp.inference.circuit import Question, add_surrogates

_FIRST = -3
_CHILDREN = range(_FIRST, -(2**30), -1)
from collections.abc import Sequence
from treelib_fp.tree.splits import Fallback, Split
from treelib_fp.arrays import Index


def questions_for(
    splits: Sequence[Split | None], fallbacks: Sequence[Fallback] | None
) -> tuple[list[Question], Index]:
    """The questions that take one step down from each node, and the state that each starts in."""
    questions: list[Question] = []
    starts = []
    for node, split in enumerate(splits):
        if split is None:
            starts.append(_FIRST - MISSING)
            continue
        starts.append(len(questions))
        questions.append((split, _CHILDREN, _FIRST - MISSING, _FIRST - UNSEEN))
        if fallbacks is not None and fallbacks[node].surrogates:
            add_surrogates(questions, starts[-1], fallbacks[node].surrogates)
    return questions, np.array(starts, np.int32)


def answers_in(exits: Index) -> Index:
    """The exits of those questions, turned in place into what `route` returns."""
    return np.subtract(_FIRST, exits, out=exits)
