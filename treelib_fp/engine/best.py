"""The first of the best in each run of scores."""

from typing import NamedTuple

import numpy as np

from treelib_fp.arrays import Floats, Floats3, Ints, OutFloats, OutFloats3, OutInts
from treelib_fp.kernels import helper, kernel
from treelib_fp.protocols.choosing import denoised, is_negligible, tie_floor
from treelib_fp.protocols.entries import unsigned, urange


class Best(NamedTuple):
    """For each run, its best candidate's score, position and sums, and how many were allowed.

    Where none was, the others mean nothing.
    """

    scores: OutFloats
    positions: OutInts
    allowed: OutInts
    sums: OutFloats3

    @classmethod
    def blank(cls, width: int, children: int, runs: int) -> "Best":
        positions, allowed = np.zeros((2, runs), np.int64)
        return cls(np.zeros(runs), positions, allowed, np.zeros((width, children, runs)))


@helper
def _flipped(bits: int) -> int:
    """From a float's bits to an integer that sorts as the float does, and back."""
    return bits ^ (bits >> 63 & 2**63 - 1)


@helper
def _best_denoised(
    scores: Floats, sums: Floats3, start: int, stop: int, impurity: float
) -> tuple[int, float]:
    """The first of the best in a run whose highest score may be only rounding, and its score."""
    first, score, best = start, 0.0, -np.inf
    for step in range(2 * (stop - start)):  # to find the highest, and then the first that ties
        first = start + step % (stop - start)
        score = denoised(scores[first], sums[:, :, first], impurity)
        if step >= stop - start and score >= tie_floor(best):
            break
        best = max(best, score)
    return first, score


@kernel
def keep_best(
    scores: Floats,
    bits: Ints,
    sums: Floats3,
    bounds: Ints,
    impurities: Floats,
    skipped: int,
    passed: int,
    top: OutFloats,
    positions: OutInts,
    allowed: OutInts,
    best_sums: OutFloats3,
) -> int:
    """Fill in a `Best` for the runs within `bounds`, which follow some that are `skipped`.

    The first may go on from earlier calls, which `passed` so many of it. Counts the NaN scores.
    """
    for at in range(len(bounds) - 1):
        run, start, stop = unsigned(skipped + at), unsigned(bounds[at]), unsigned(bounds[at + 1])
        if start == stop:
            continue
        members, highest = urange(start, stop), _flipped(bits[start])
        for i in members:  # the maximum of integers is vectorised, that of floats not
            highest = max(highest, _flipped(bits[i]))
        floor = tie_floor(np.int64(_flipped(highest)).view(np.float64))
        first, seen, count, faults = stop - 1, allowed[run], 0, 0
        for i in members:
            first = min(first, int(np.int64(i)) if scores[i] >= floor else stop)
            count += int(scores[i] > -np.inf)
            faults += int(np.isnan(scores[i]))
        if faults:
            return faults
        best, allowed[run] = scores[unsigned(first)], seen + count
        if is_negligible(best, impurities[run]):
            first, best = _best_denoised(scores, sums, start, stop, impurities[run])
        if not seen or top[run] < tie_floor(best):
            top[run], positions[run] = best, first - start + passed * int(at == 0)
            for k in range(len(sums)):
                for child in range(sums.shape[1]):
                    best_sums[k, child, run] = sums[k, child, unsigned(first)]
    return 0
