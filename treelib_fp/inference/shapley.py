"""Exact path-dependent SHAP values (Lundberg et al. 2020).

With only some features known, a row follows the branches on those and is divided by training
weight at the others. So a leaf is reached with a product over the features on its path: of `one`,
the row's own share of the way, where the feature is known, and of `zero`, the training rows',
where it is not. In that game feature `f` is worth

    (one[f] - zero[f]) * integral from 0 to 1 of the product over g != f of
                         (zero[g] + t * (one[g] - zero[g])) dt

(Owen 1972). The integrand is a polynomial, so Gauss-Legendre quadrature is exact.

A linear term is one more step below its node, whose `one` is the row's offset and whose `zero` is
0: a feature that is not known counts as the term's centre.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import Array, Floats, Floats2, Index, Index2, Ints, Ints2, OutFloats3
from treelib_fp.inference.curves import root_curve
from treelib_fp.inference.ensemble import ready
from treelib_fp.inference.lines import offsets_of
from treelib_fp.inference.predictor import Predictor, predictor_of
from treelib_fp.inference.router import MISSING, UNSEEN, Questions, Router
from treelib_fp.kernels import expect, helper, in_threads, kernel, thread_count
from treelib_fp.table.read import read_input
from treelib_fp.table.table import Table
from treelib_fp.tree.checks import require_tree, trees_of
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.linear import Lines, Term, lines_of, require_features
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.values import Name

_STEPS_PER_THREAD = 500_000


def shap_values(tree: Tree | Forest, data: object, *, threads: int | None = None) -> Array:
    """What each feature adds to `shap_base(tree)` to give each row's prediction or probabilities.

    The shape is (rows, features), with one more axis for the classes or for several targets.
    A forest's are the mean of its trees'. Where `Linear` values give probabilities, they add up to
    each class's log-odds or, under the softmax link, to its score.

    >>> import treelib_fp as tl
    >>> tree = tl.grow({"x": [1, 2, 3, 4]}, [0.0, 0.0, 0.0, 8.0], tl.cart_regression())
    >>> shap_base(tree), shap_values(tree, {"x": [1, 4]}).tolist()
    (2.0, [[-2.0], [6.0]])
    """
    steps = _steps_of(tree)
    table = read_input(data, tree.layout, ready(tree).needed)
    result = np.zeros((len(table), len(tree.features), *steps[0].base.shape))
    for each in steps:
        _add_values(each, table, tree.layout, thread_count(threads), result)
    result /= len(steps)
    return result


def shap_base(tree: Tree | Forest) -> float | Floats:
    """The prediction when no feature is known: the mean of the leaves by their training weight."""
    base = np.mean([steps.base for steps in _steps_of(tree)], axis=0)
    return base if base.ndim else float(base)


def _steps_of(model: Tree | Forest) -> list["_Steps"]:
    """Those of each tree. They are kept, since they cost more than the values of a row."""
    if isinstance(model, Forest):
        return model.derived(_forest_steps)
    return [require_tree(model).derived(_steps)]


def _forest_steps(forest: Forest) -> list["_Steps"]:
    steps = []
    for tree in trees_of(forest):
        if forest.classes and lines_of(tree):
            raise TypeError(
                "the SHAP values of a tree with slopes add up to log-odds, and a forest averages "
                "probabilities, so theirs would not add up to its answer. Explain each of "
                "forest.trees"
            )
        steps.append(_steps(tree))
    return steps


def _add_values(steps: "_Steps", table: Table, layout: Layout, threads: int, totals: Array) -> None:
    """Add one tree's values to `totals`."""
    routing, matrix = steps.router.on(table, layout)
    size, width, outputs = len(table), len(steps.router.names), steps.values.shape[1]
    result = totals.reshape(size, width, outputs)
    block, rows = _block_size(len(steps.ways) + width + 1), table.rows

    def fill(start: int) -> None:
        index = np.arange(start, min(start + block, size), dtype=np.int32)
        states = steps.questions.repeat(len(index))
        routing.run(table, matrix, index[None].repeat(len(steps.questions), axis=0).ravel(), states)
        worth = np.zeros((width + len(steps.teams), outputs, len(index)))
        answers = states.reshape(-1, len(index))
        offsets = np.array(
            [offsets_of(x, rows.take(slice(start, start + block))) for x in steps.terms]
        )
        offsets = offsets.reshape(-1, len(index))
        _play(answers, offsets, steps.ways, steps.shares, steps.values, steps.rules, worth)
        for player, columns in enumerate(steps.teams, width):
            worth[columns] += worth[player] / len(columns)
        result[start : start + block] += worth[:width].transpose(2, 0, 1)

    work = size * len(steps.ways) * len(steps.rules)
    expect(work * len(steps.rules))
    threads = min(threads, 1 if routing.routed else work // _STEPS_PER_THREAD)
    in_threads(fill, range(0, size, block), threads)


def _block_size(cells_per_row: int) -> int:
    """Rows to take at once: enough to fill vectors and repay the calls, while memory allows."""
    return min(max(128, 2**16 // cells_per_row), 1 + 2**24 // cells_per_row)


class _Steps(NamedTuple):
    """Each step from a branch to a child, or to a stop at the branch, in preorder.

    `router` answers each of `questions`, one for each branch, without going on. A row of `ways`
    has the step's question, the answer that takes it, its depth, its player, and the node that
    answers there or -1. A row of `shares` has its share of a missing value, of an unseen one, and
    of the training weight. The players are the features, and then the `teams` that splits read.
    The step of `terms[i]` has the question `~i`, and its slopes follow the nodes' in `values`.
    """

    router: Router
    questions: Index
    ways: Ints2
    shares: Floats2
    teams: list[list[int]]
    values: Floats2
    base: Array
    rules: Floats2
    terms: tuple[Term, ...] = ()


def _steps(tree: Tree) -> _Steps:
    flat, (values, shape) = tree.flat, _explained(predictor_of(tree))
    count, parents, nodes = len(flat), flat.parents[1:], np.arange(1, len(flat))
    branches, questions = flat.branches, np.zeros(count, np.int64)
    questions[branches] = np.arange(len(branches))
    answers = UNSEEN - 1 - np.arange(count, dtype=np.int32)
    players, teams = _players(flat)
    depths = flat.summed_down(np.ones(count, np.int64))

    totals = np.bincount(parents, flat.weights[1:], count)[parents]
    trained = np.divide(flat.weights[1:], totals, out=1 / flat.children[parents], where=totals > 0)
    covers = flat.summed_down(np.append(1.0, trained), np.multiply) * (flat.children == 0)

    if_missing, if_unseen = flat.stops()
    stops = (if_missing | if_unseen).nonzero()[0]
    never, start = np.zeros(len(stops), np.int64), np.append(parents, stops)
    ending = np.append(np.where(flat.children[1:], -1, nodes), stops)
    ways = questions[start], np.append(answers[1:], never), depths[start], players[start], ending
    shares: tuple[Array, ...] = (
        np.append(flat.missing[1:], if_missing[stops]),
        np.append(flat.unseen[1:], if_unseen[stops]),
        np.append(trained, never),
    )
    order = np.append(2 * flat.preorder[1:], 2 * flat.preorder[stops] + 1).argsort()
    longest = min(len(flat.levels) - 1, len(np.unique(players[branches])))
    asked = Questions.of(flat, answers, *np.full((count, 2), (MISSING, UNSEEN), np.int32).T)
    steps = _Steps(
        router=Router.of(flat.features, asked),
        questions=np.arange(len(branches), dtype=np.int32),
        ways=np.stack(ways, axis=1).take(order, axis=0),
        shares=np.stack(shares, axis=1).take(order, axis=0),
        teams=teams,
        values=values,
        base=(covers @ values).reshape(shape),
        rules=_rules((longest + 1) // 2),
    )
    if (lines := lines_of(tree)) is None:
        return steps
    require_features(tree, "SHAP values")
    return _with_terms(steps._replace(rules=_rules(longest // 2 + 1)), lines, flat.names)


def _with_terms(steps: _Steps, lines: Lines, names: tuple[Name, ...]) -> _Steps:
    """Shared terms are steps from the root, and a node's own follow the step that ends there."""
    tops = [(0, 1, term) for term in lines.shared or lines.own[0] * (not len(steps.ways))]
    below = [
        (at + 1, depth + 1, term)
        for at, (_, _, depth, _, node) in enumerate(steps.ways.tolist())
        for term in (lines.own[node] if node >= 0 else ())
    ]
    if not (added := tops + below):
        return steps
    places, _, terms = zip(*added, strict=True)
    ways = [
        (~i, 0, depth, names.index(term.feature), len(steps.values) + i)
        for i, (_, depth, term) in enumerate(added)
    ]
    slopes = np.array([term.slope for term in terms]).reshape(len(terms), -1)
    return steps._replace(
        ways=np.insert(steps.ways, places, ways, axis=0),
        shares=np.insert(steps.shares, places, 0.0, axis=0),
        values=np.vstack([steps.values, _by_class(lines, slopes)]),
        terms=terms,
    )


def _by_class(lines: Lines, scores: Floats2) -> Floats2:
    return np.hstack([-scores, scores]) if lines.link == "logistic" else scores


def _players(flat: FlatTree) -> tuple[Ints, list[list[int]]]:
    """The player at each branch, and the columns of each player that is several features."""
    column_of = {name: column for column, name in enumerate(flat.names)}
    numbers = {frozenset([name]): column for name, column in column_of.items()}
    players = flat.splits.features.astype(np.int64)
    for node in ((players < 0) & (flat.children > 0)).nonzero()[0].tolist():
        team = frozenset(features_of(flat.splits.others[node]))
        players[node] = numbers.setdefault(team, len(numbers))
    return players, [[column_of[name] for name in team] for team in numbers if len(team) > 1]


@cache
def _rules(most: int) -> Floats2:
    """Gauss-Legendre rules on [0, 1]: row `n` has `n` points, and then their weights."""
    rules = np.zeros((most + 1, 2 * most))
    for size in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(size)
        rules[size, : 2 * size] = np.append(points + 1, weights) / 2
    return rules


def _explained(predictor: Predictor) -> tuple[Floats2, tuple[int, ...]]:
    """The numbers to explain at each node, and the shape of one node's."""
    if lines := predictor.linear:
        scores = _by_class(lines, lines.intercepts)
        return scores, scores.shape[1:] if predictor.classes else ()
    if predictor.shares is not None:
        return predictor.shares, predictor.shares.shape[1:]
    if root_curve(predictor.flat) is not None:
        raise TypeError(
            "SHAP values average what nodes answer, and medians of survival cannot be averaged. "
            "Explain the risk instead: pass hazard_ratios(tree)"
        )
    if predictor.numbers is None:
        raise TypeError(
            "SHAP values need nodes that answer with probabilities or fixed numbers, "
            f"but this tree's root answers {predictor.value(0)!r}"
        )
    return predictor.numbers, predictor.values.shape[1:]


@kernel
def _play(
    answers: Index2,
    offsets: Floats2,
    ways: Ints2,
    shares: Floats2,
    values: Floats2,
    rules: Floats2,
    worth: OutFloats3,
) -> None:
    if answers.shape[1] == 1:  # compiled apart, without the loops over rows: a quarter quicker
        _play_rows(1, answers, offsets, ways, shares, values, rules, worth)
    else:
        _play_rows(answers.shape[1], answers, offsets, ways, shares, values, rules, worth)


@helper
def _play_rows(
    rows: int,
    answers: Index2,
    offsets: Floats2,
    ways: Ints2,
    shares: Floats2,
    values: Floats2,
    rules: Floats2,
    worth: OutFloats3,
) -> None:
    # `answers` is (branches, rows) and `worth` is (players, outputs, rows): every innermost loop
    # runs over the rows without a jump, so that it is compiled to vector instructions.
    # `path` has the players down to here, `last` the depth of each one's last step, and `trail`
    # the player at each depth with the depth of its step before that.
    longest, deepest = rules.shape[1], 0
    for way in range(len(ways)):
        deepest = max(deepest, int(ways[way, 2]))
    ones, zeros = np.empty((deepest + 1, rows)), np.empty(deepest + 1)
    before, after = np.empty((longest + 1, rows)), np.empty(rows)
    integrals = np.empty((longest, rows))
    path, last = np.empty(longest, np.uint32), np.empty(len(worth), np.uint32)
    trail, top, length = np.empty((deepest + 1, 2), np.uint32), 0, 0
    for player in range(len(worth)):
        last[player] = 0
    for row in range(rows):
        ones[0, row] = before[0, row] = zeros[0] = 1.0
    for way in range(len(ways)):
        branch, child, depth, player = ways[way, 0], ways[way, 1], int(ways[way, 2]), ways[way, 3]
        while top >= depth:
            last[trail[top, 0]] = trail[top, 1]
            length, top = length - int(trail[top, 1] == 0), top - 1
        earlier, top = last[player], depth
        trail[depth, 0], trail[depth, 1], last[player] = player, earlier, depth
        if not earlier:
            path[length], length = player, length + 1
        missing, unseen = shares[way, 0], shares[way, 1]
        zeros[depth] = zeros[earlier] * shares[way, 2]
        for row in range(rows if branch < 0 else 0):
            ones[depth, row] = ones[earlier, row] * offsets[~branch, row]
        for row in range(0 if branch < 0 else rows):
            answer = answers[branch, row]
            share = missing if answer == MISSING else unseen if answer == UNSEEN else 0.0
            ones[depth, row] = ones[earlier, row] * (1.0 if answer == child else share)
        if ways[way, 4] < 0:
            continue
        for i in range(length):
            for row in range(rows):
                integrals[i, row] = 0.0
        points = (length + 1) // 2
        for point in range(points):
            t, weight = rules[points, point], rules[points, points + point]
            for i in range(length):
                at = last[path[i]]
                rest = (1 - t) * zeros[at]
                for row in range(rows):
                    before[i + 1, row] = before[i, row] * (rest + t * ones[at, row])
            for row in range(rows):
                after[row] = weight
            for i in range(length - 1, -1, -1):
                at = last[path[i]]
                rest = (1 - t) * zeros[at]
                for row in range(rows):
                    integrals[i, row] += before[i, row] * after[row]
                    after[row] *= rest + t * ones[at, row]
        for output in range(values.shape[1]):
            value = values[ways[way, 4], output]
            for i in range(length if value else 0):
                column, at = path[i], last[path[i]]
                zero = zeros[at]
                for row in range(rows):
                    worth[column, output, row] += value * (ones[at, row] - zero) * integrals[i, row]
