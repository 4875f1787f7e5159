"""Step 4, choose: each node takes one feature's winner, and its policy says where the rest go."""

import numpy as np

from treelib_fp.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    Ints2,
    OutFloats,
    OutInts2,
    Strided2,
    StridedInts3,
    groups,
    read_only,
)
from treelib_fp.engine.candidates import merged
from treelib_fp.engine.level import Divisions, Level
from treelib_fp.engine.propose import propose
from treelib_fp.engine.rivals import Rematch
from treelib_fp.engine.score import BATCH, ORDER, PLACED, RUN, UNPLACED, Winners, score
from treelib_fp.kernels import kernel
from treelib_fp.protocols.choosing import Chosen, Contest, wanted_by
from treelib_fp.protocols.missing import LEFT_OUT, Choices, fallbacks_from
from treelib_fp.protocols.parts import checked, fault, numbers_from
from treelib_fp.tree.branching import Fallbacks, FlatSplits
from treelib_fp.tree.values import MARGIN


def considered(level: Level, nodes: Ints) -> Winners:
    """The winners of the features that the chooser considers. No others are searched."""
    chooser, frontier = level.fit.chooser, level.frontier
    if not level.fit.is_sparse:
        return score(level, frontier.open(level, nodes))
    winners, possible = Winners(level), np.zeros((len(level), len(level.fit.plan_of)), bool)
    possible[nodes] = True
    frontier.rule_out(nodes, possible)
    if not (by_values := level.fit.by_values).all():
        possible[nodes] |= ~by_values
    wanted, unsearched = wanted_by(chooser, level, possible), possible
    while wanted.any():
        score(level, frontier.open(level, nodes, wanted), propose, winners)
        if not (barren := wanted & (-np.inf == winners.scores.T)).any():
            break
        possible, unsearched = possible & ~barren, unsearched & ~wanted
        wanted = wanted_by(chooser, level, possible) & unsearched
    return winners


def choose(winners: Winners) -> Divisions | None:
    """How to divide the nodes that are to be split, if any is."""
    level, config = winners.level, winners.level.fit.config
    contest = Contest(read_only(winners.scores).T, level, winners)
    found = checked("chooser", config.choose, level.fit.chooser.batch, contest)
    chosen, p_values = found if isinstance(found, Chosen) else (found, None)
    least = -np.inf if config.min_gain is None else config.min_gain * (1 - MARGIN)
    divisions = divisions_of(winners, np.asarray(chosen), float(least))
    if divisions is None or p_values is None:
        return divisions
    p_values = numbers_from("chooser", config.choose, np.asarray, p_values, shape=(len(level),))
    if ((p_values < 0) | (p_values > 1)).any():
        raise fault("chooser", config.choose, f"gave the p-values {p_values}", contest.scores)
    return divisions._replace(p_values=p_values.take(divisions.nodes).astype(float))


def divisions_of(winners: Winners, chosen: Array, least: float) -> Divisions | None:
    """The splits and fallbacks of each node's `chosen` feature, where its score reaches `least`."""
    level, batches, config = winners.level, winners.batches, winners.level.fit.config
    forms = [(x.sums.shape[1], x.ways) for x in map(batches.get, range(len(batches)))]  # type: ignore[union-attr]
    picks, scores, count = np.empty((8, len(level) + 1), np.int64), np.empty(len(level)), -1
    if chosen.dtype.kind in "iu" and chosen.shape == scores.shape:
        given = np.ascontiguousarray(chosen, np.int64), winners.scores, winners.kept
        count = _picked(*given, np.array(forms or [(0, 0)]), least, picks, scores)
    if count < 0:
        raise fault("chooser", config.choose, f"chose the features {chosen}", winners.scores.T)
    if not count:
        return None
    nodes, features, numbers, runs, ways, places, unplaced, _ = picks[:, :count]
    bounds = picks[-1, : count + 1]
    splits, weights, multiway = _made(winners, numbers, runs, bounds)
    partly = unplaced > 0 if np.count_nonzero(unplaced) else None
    about = nodes, bounds, features, splits
    bare = Divisions(*about, _NO_FALLBACKS, scores[:count], partly)
    one = Rematch(level, bare, weights, places)
    choices = Choices._make([*map(read_only, (bounds, weights, places, ways, multiway)), one])
    fallbacks = fallbacks_from(config.missing, choices, level.schema.layout)
    return Divisions(*about, fallbacks, bare.scores, partly)


_NO_FALLBACKS = Fallbacks.of([], [])


@kernel
def _picked(
    chosen: Ints,
    top: Strided2,
    kept: StridedInts3,
    forms: Ints2,
    least: float,
    picks: OutInts2,
    scores: OutFloats,
) -> int:
    """List each node that is to be split with its feature, batch, run, ways and place, whether it
    leaves rows out, and its first child. Returns how many there are, or -1 if one is no winner.

    `forms` has each batch's children and ways.
    """
    count = picks[7, 0] = 0
    for node, feature in enumerate(chosen):
        if feature >= len(top) or (feature >= 0 and top[feature, node] == -np.inf):
            return -1
        if feature >= 0 and top[feature, node] >= least:
            batch, mark = kept[feature, node, BATCH], kept[feature, node, ORDER] & 2**24 - 1
            picks[0, count], picks[1, count], scores[count] = node, feature, top[feature, node]
            picks[2, count], picks[3, count] = batch, kept[feature, node, RUN]
            picks[4, count], picks[5, count] = forms[batch, 1], max(mark - PLACED, LEFT_OUT)
            picks[6, count] = mark == UNPLACED
            picks[7, count + 1] = picks[7, count] + forms[batch, 0]
            count += 1
    return count


def _made(
    winners: Winners, numbers: Ints, runs: Ints, bounds: Ints
) -> tuple[FlatSplits, Floats, Bools]:
    """Some winners' splits, the weights that they place in each child, and which are multiway."""
    if len(winners.batches) == 1:
        splits = (batch := winners.batches[0]).splits(runs)
        return splits, batch.sums[0].T[runs].ravel(), batch.are_multiway(runs, splits)
    parts, weights, multiway = [], np.empty(bounds[-1]), np.empty(len(runs), bool)
    for number, where in groups(numbers):
        batch, own = winners.batches[number], runs[where]
        weights[bounds[where] + np.arange(batch.sums.shape[1])[:, None]] = batch.sums[0][:, own]
        multiway[where] = batch.are_multiway(own, splits := batch.splits(own))
        parts.append((where, splits))
    return merged(parts, len(runs)), weights, multiway
