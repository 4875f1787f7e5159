"""One step down for the rows of many nodes at once."""

from collections.abc import Sequence

import numpy as np

from treelib_fp.arrays import Index, Ints, sizes_of
from treelib_fp.inference.circuit import Question, add_surrogates, wire
from treelib_fp.table.table import Table
from treelib_fp.tree.splits import Fallback, Split

MISSING = -1
"""In place of a child: the row lacks a value that the split reads."""

UNSEEN = -2
"""In place of a child: the split has no child for the row's value."""

_FIRST = -3
"""The exit `_FIRST - answer` stands for `answer`: a child, `MISSING` or `UNSEEN`."""

_CHILDREN = range(_FIRST, -(2**30), -1)


def route(
    table: Table,
    index: Index,
    bounds: Ints,
    splits: Sequence[Split | None],
    fallbacks: Sequence[Fallback] | None = None,
    *,
    threads: int = 1,
) -> Index:
    """The child of each entry of `index`, of which `bounds[i]:bounds[i + 1]` are at node `i`.

    It is the one that `splits[i]` gives, or else the surrogates of `fallbacks[i]`, or else it is
    `MISSING` or `UNSEEN`. A node whose split is `None` gives `MISSING`.
    """
    questions, starts = questions_for(splits, fallbacks)
    states = starts.repeat(sizes_of(bounds))
    return answers_in(
        wire(questions, table.fields).run(table, table.matrix, index, states, threads)
    )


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
