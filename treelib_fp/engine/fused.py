"""Sweeping and scoring in one kernel, where the score is the drop in an impurity with a formula.

The cuts are taken a tile at a time, so their sums never leave the cache, and the kernel holds no
lock. It gives the same cuts as the two steps apart, to which it leaves anything that is amiss.
"""

from math import isclose
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from attrs import define

from treelib_fp.arrays import (
    Bools,
    Floats,
    Floats2,
    Index,
    Ints,
    Ints2,
    OutFloats,
    OutFloats2,
    OutFloats3,
    OutInts,
    Strided,
    Strided2,
    StridedIndex,
)
from treelib_fp.engine.best import Best, keep_best
from treelib_fp.engine.candidates import Candidates
from treelib_fp.engine.columns import Columns
from treelib_fp.engine.hidden import impurity_drops
from treelib_fp.engine.level import Level, totals_of
from treelib_fp.engine.running import running_counts, running_sums
from treelib_fp.kernels import is_compiled, kernel
from treelib_fp.protocols.entries import Numbers, urange
from treelib_fp.protocols.statistic import Tallies
from treelib_fp.tree.values import Name
from treelib_fp.vectorize import Call, Formula, Tape, evaluate

TILE_SUMS = 2**13
"""About how many sums a tile has on each side of its cuts."""

FEW_CUTS = 2000
"""Fewer do not repay tracing the parts."""

_ALL = np.empty(0, bool)

Sweep: TypeAlias = tuple[Floats2, Ints, Floats2]
"""The totals, the cursors and the sums below them that the kernels of `running` take."""


class Fusion(NamedTuple):
    """The impurity's formula, and for each feature whether its score is the drop in that.

    `shared` says for which of them it is the drop times `placed_share`. A score that asks
    for the feature may look it up in what a chooser changes, so that holds only at one `level`.
    """

    formula: Formula
    features: Bools
    shared: Bools
    level: Level | None


@define
class _Drop:
    """All that a score may read of a threshold's `Candidate`. `_asked` notes any `feature`."""

    _call: Call
    _name: Name
    _asked: list[Name]
    impurity_drop: Any
    placed_share: Any
    levels: int = 0
    names_identifiers: bool = False

    @property
    def feature(self) -> Name:
        self._asked.append(self._name)
        return self._name

    def __getattr__(self, name: str) -> NoReturn:
        """An `AttributeError` could be caught by the score, and then change its formula."""
        self._call.refuse(f"candidate.{name}")


def by_fusion(columns: Columns) -> list[tuple[Columns, Fusion | None]]:
    """The columns whose cuts the kernel can score, with the means to, and then the others."""
    level, fit, numbers = columns.level, columns.level.fit, columns.numbers
    if type(numbers) is not Numbers or not is_compiled():
        return [(columns, None)]
    key = numbers.width, numbers.one_hot
    if key not in fit.fusions and columns.sizes.sum() - len(columns.sizes) >= FEW_CUTS:
        fit.fusions[key] = _fusion_of(level, numbers.one_hot)
        fit.score.audit_next()
    if (fusion := fit.fusions.get(key)) and fusion.level not in (None, level):
        fusion = fit.fusions[key] = _fusion_of(level, numbers.one_hot, fusion.formula)
    if fusion is None or fusion.features.all():
        return [(columns, fusion)]
    fuses = fusion.features[columns.features]
    parts = (fuses.nonzero()[0], fusion), ((~fuses).nonzero()[0], None)
    return [(columns.take(which), own) for which, own in parts if len(which)]


def best_cuts(fusion: Fusion, runs: Candidates, sweep: Sweep) -> Candidates | None:
    """Some runs of cuts that have no sums yet, cut down to their best, unless the formula fails."""
    fit, numbers = runs.columns.level.fit, runs.columns.numbers
    assert isinstance(numbers, Numbers)
    if (best := _swept(fusion, runs, numbers, sweep)) is None:
        fit.fusions[numbers.width, numbers.one_hot] = None
        return None
    found = runs.to(best)
    if fit.score.audit_is_due and len(having := best.allowed.nonzero()[0]):
        fit.score.audit(found.take(having), best.scores[having])
    return found


def _fusion_of(level: Level, one_hot: bool, formula: Formula | None = None) -> Fusion | None:
    """How to score cuts in the kernel, if it can be done for any feature."""
    features, traced = level.fit.job.features, level.fit.score.traced
    asked: list[Name] = []

    def form(name: Name) -> tuple[bool, bool]:
        tape = Tape(np.array([0.5, 0.75]))
        (drop,), (share,) = symbols = tape.arguments[:, None]
        score = traced(tape, lambda call: (_Drop(call, name, asked, *map(call.hide, symbols)),))
        is_drop = not tape.has_requirements and (score is drop or score is drop * share)
        return is_drop, score is not drop

    forms = [form(features[0].name)]  # which holds for all, unless the score asks for the name
    forms += [form(each.name) for each in features[1:]] if asked else []
    fuses, shared = np.full((len(features), 2), forms).T
    formula = (formula or _formula_of(level, one_hot)) if fuses.any() else None
    return formula and Fusion(formula, fuses, shared, level if asked else None)


def _formula_of(level: Level, one_hot: bool) -> Formula | None:
    """The impurity in terms of a tally's sums, with the heaviest node as the sample."""
    node, width = np.array([level.weights.argmax()]), len(level.sums)
    origin = level.totals.take(node).origin
    tape = Tape(np.append(level.sums[:, node], [] if origin is None else origin))
    sums, origins = np.split(tape.arguments[:, None], [width])
    totals = totals_of(sums, None if origin is None else origins.reshape(origin.shape))
    found = level.fit.impurity.traced(tape, Tallies(level.statistic, totals, one_hot).hidden)
    if found is None or not isclose(found.sample, level.impurities[node].item()):
        return None  # NumPy's logical functions mean something else on objects
    return tape.formula(found, width)


def _swept(fusion: Fusion, runs: Candidates, numbers: Numbers, sweep: Sweep) -> Best | None:
    """The best of each run, unless the formula fails for a cut."""
    (steps, constants, size, result), columns = fusion.formula, runs.columns
    level = columns.level
    # At a power of two, the registers would all compete for the same cache lines.
    tile = min(max(TILE_SUMS // numbers.width, 256), runs.bounds.item(-1)) // 64 * 64 + 72
    registers = level.fit.job.scratch(size, 2, tile)
    registers[size - len(constants) :] = constants[:, None, None]
    best = Best.blank(numbers.width, 2, len(runs.firsts))
    entries = columns.keys, columns.spans, *numbers[:3], *sweep, numbers.counts
    before = runs.parents(), level.impurities.take(columns.nodes)
    offered = runs.bounds, _ALL if runs.allowed is None else runs.allowed
    given: Any = *entries, *offered, steps, result, registers, *before, *best
    if _best_cuts(*given):
        return None
    if runs.unplaced is not None:
        best.scores[:] *= np.where(fusion.shared[columns.features], runs.placed_shares(), 1)
    return best


@kernel
def _best_cuts(
    keys: Index,
    spans: Ints2,
    weights: Strided,
    slots: StridedIndex,
    amounts: Strided2,
    totals: Strided2,
    cursors: OutInts,
    below: OutFloats2,
    counts: bool,
    bounds: Ints,
    offered: Bools,
    steps: Ints2,
    result: int,
    registers: OutFloats3,
    before: Floats,
    impurities: Floats,
    top: OutFloats,
    positions: OutInts,
    allowed: OutInts,
    best_sums: OutFloats3,
) -> int:
    sums, values, tile = registers[: len(below)], registers[result].ravel(), registers.shape[2]
    drops, edges, first = np.empty(tile), np.zeros(len(bounds), np.int64), 0
    for start in range(0, bounds[-1], tile):
        size, runs = min(tile, bounds[-1] - start), 0
        while bounds[first + 1] <= start:
            first += 1
        while edges[runs] < size:
            runs += 1
            edges[runs] = min(bounds[first + runs] - start, size)
        own = edges[: runs + 1]
        if counts:
            running_counts(
                keys, spans, weights, slots, amounts, totals, cursors, below, first, own, sums
            )
        else:
            running_sums(
                keys, spans, weights, slots, amounts, totals, cursors, below, first, own, sums
            )
        faults = evaluate(steps, registers, size)
        if faults or impurity_drops(sums[0], values, own, before[first : first + runs], drops):
            return 1
        for i in urange(0, size if len(offered) else 0):
            drops[i] = drops[i] if offered[np.uint64(start) + i] else -np.inf
        bits, passed = drops.view(np.int64), start - bounds[first]
        keep_best(
            drops, bits, sums, own, impurities, first, passed, top, positions, allowed, best_sums
        )
    return 0
