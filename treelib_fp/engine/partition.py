"""Step 5, partition: send the rows of many nodes to their children."""

import numpy as np

from treelib_fp.arrays import (
    Floats,
    Index,
    Index2,
    Ints,
    OutIndex,
    OutInts,
    Strided2,
    bounds_of,
    ranges,
    sizes_of,
)
from treelib_fp.engine.fit import Job
from treelib_fp.engine.level import Divisions, with_others
from treelib_fp.inference.dealing import Routed, dealt, make_room
from treelib_fp.inference.router import MISSING, UNSEEN, one_step, route
from treelib_fp.kernels import kernel
from treelib_fp.protocols.entries import unsigned, urange
from treelib_fp.table.table import Rows
from treelib_fp.tree.groupings import NO_CHILD, pairs_of


def partition(rows: Rows, bounds: Ints, divisions: Divisions, where: Routed) -> tuple[Rows, Index]:
    """The children's rows end to end, and the entry that each is a copy of."""
    return dealt(rows, bounds, divisions.nodes, divisions.bounds, divisions.fallbacks, where)


def routed(job: Job, rows: Rows, bounds: Ints, divisions: Divisions) -> Routed:
    """Ask each entry the question of its node, whose entries are within `bounds`."""
    nodes, families, _, (features, cuts, others), fallbacks, *_ = divisions
    cuts = job.as_cells(features, cuts)
    child, (missing, unseen, _, surrogates) = np.empty(len(rows.index), np.int32), fallbacks

    def counted(own: Ints) -> Routed:
        sizes, fell = np.zeros(len(missing) + 1, np.int64), np.empty(len(nodes), np.int64)
        listed = _NO_PAIRS if others is None else pairs_of(others[np.isnan(cuts) & (own >= 0)])
        entries = rows.table.matrix, rows.index, bounds, nodes
        asked = job.positions, own, cuts, *listed, job.most_levels
        shares = _route(*entries, *asked, families, missing, unseen, child, sizes, fell)  # type: ignore[arg-type]
        return Routed(child, sizes, fell, shares)

    def entries_of(which: Ints) -> tuple[Ints, Ints]:
        sizes = sizes_of(bounds)[own := nodes[which]]
        return ranges(bounds[own], sizes), bounds_of(sizes)

    if others is not None and len(which := (features < 0).nonzero()[0]):
        entries, edges = entries_of(which)
        asked = rows.table, rows.index.take(entries), edges, others[which].tolist()
        child[entries] = route(*asked, job.running.threads)
    found = counted(features)
    if surrogates is None or not len(which := found.fell.nonzero()[0]):
        return found
    entries, _ = entries_of(which)
    entries, some = entries[child.take(entries) < 0], divisions.take(which)
    helped = some.children, with_others(some.splits), some.fallbacks.surrogates
    step = one_step(rows.table, job.features, *helped)
    child[entries] = step(np.arange(len(which)), rows.index.take(entries), found.fell[which])
    return counted(np.where(found.fell, -1, features))


_RUN = 512
_NO_PAIRS = pairs_of(np.empty(0))


@kernel
def _route(
    matrix: Strided2,
    index: Index,
    bounds: Ints,
    nodes: Ints,
    positions: Ints,
    features: Ints,
    cuts: Floats,
    pairs: Index2,
    runs: Ints,
    levels: int,
    families: Ints,
    missing: Floats,
    unseen: Floats,
    child: OutIndex,
    starts: OutInts,
    fell: OutInts,
) -> bool:
    """Fill in `child` where there is a feature, and count the entries that each child will get."""
    shares, cells, grouping = False, np.empty(_RUN), 0
    sides, owners = np.empty(levels, np.int64), np.full(levels, -1)  # whose each level's side is
    for i, node in enumerate(nodes):
        begin, end, cut = bounds[node], bounds[node + 1], cuts[i]
        first, above, lacking, strays = families[i] + 1, 0, 0, 0
        column, is_cut = np.uint64(positions[features[i]]), features[i] >= 0 and cut == cut
        rest = UNSEEN
        if features[i] >= 0 and not is_cut:
            last, grouping = runs[grouping + 1] - 1, grouping + 1
            for k in urange(runs[grouping - 1], last):
                sides[np.uint32(pairs[k, 0])], owners[np.uint32(pairs[k, 0])] = pairs[k, 1], i
            rest = UNSEEN if pairs[last, 1] == NO_CHILD else int(pairs[last, 1])
        for start in range(begin, end if features[i] >= 0 else begin, _RUN):
            base, run = np.uint64(start), urange(0, min(_RUN, end - start))
            for k in run:  # in a loop of their own the waits for memory overlap: 4x
                cells[k] = matrix[np.uint32(index[base + k]), column]
            if is_cut:
                for k in run:
                    is_above, lacks = int(cells[k] > cut), int(cells[k] != cells[k])
                    child[base + k] = is_above + MISSING * lacks
                    above, lacking = above + is_above, lacking + lacks
                continue
            for k in run:
                code = np.uint32(cells[k] if cells[k] == cells[k] else 0)
                side = sides[code] if owners[code] == i else rest
                child[base + k] = side if cells[k] == cells[k] else MISSING
        if is_cut:
            starts[first], starts[first + 1] = end - begin - above - lacking, above
        for entry in urange(begin, begin if is_cut else end):
            if child[entry] >= 0:
                starts[unsigned(first + int(child[entry]))] += 1
            lacking += int(child[entry] == MISSING)
            strays += int(child[entry] < MISSING)
        fell[i] = lacking + strays
        shares |= make_room(families[i], families[i + 1], lacking, strays, missing, unseen, starts)
    return shares
