"""What the expression returns, for a row that ends at one node and for one that is shared out."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.arrays import Array
from treelib_fp.export.sql.dialects import inexpressible
from treelib_fp.inference.answers import Answers, answers_of
from treelib_fp.table.wording import brief, some
from treelib_fp.tree.nodes import Tree


class Output(NamedTuple):
    """`values` has each node's answer, and `amounts(node)` what it adds towards each option.

    A row that is shared out sums those amounts, weighted by its shares. The option with the
    greatest sum is its answer or, if there are no `options`, the sum itself.
    """

    values: Sequence[Any]
    amounts: Callable[[int], Iterable[tuple[int, float]]]
    options: Sequence[Any] = ()


def chosen(tree: Tree, output: str, of: Any) -> Output:
    """The output that the options of `to_sql` ask for."""
    answers = answers_of(tree)
    if output == "probability":
        shares = answers.require_shares()
        if of not in tree.classes:
            raise ValueError(f"of= must be one of the classes {some(tree.classes, 12)}, got {of!r}")
        return _averaged(shares[:, tree.classes.index(of)])
    if output not in ("prediction", "leaf"):
        raise ValueError(f"output must be 'prediction', 'probability' or 'leaf', got {output!r}")
    if output == "prediction" and not tree.classes:
        return _numbers(answers, of)
    if of is not None:
        raise ValueError(f"of={of!r} needs output='probability', or a tree with several targets")
    if output == "leaf":
        ids = answers.leaf_ids.tolist()
        return Output(ids, lambda at: [(at, float(ids[at] >= 0))], ids)
    return _labels(answers)


def _labels(answers: Answers) -> Output:
    tree, labels = answers.tree, [node.value for node in answers.descent.nodes]
    if (shares := answers.shares) is None:
        return Output(labels, lambda at: [(at, 1.0)], labels)
    gains = (shares if tree.costs is None else -(shares @ np.array(tree.costs))).tolist()
    return Output(
        labels, lambda at: [x for x in enumerate(gains[at]) if x[1] or tree.costs], tree.classes
    )


def _averaged(numbers: Array) -> Output:
    values = numbers.tolist()
    return Output(values, lambda at: [(0, values[at])])


def _numbers(answers: Answers, of: Any) -> Output:
    if (numbers := answers.numbers) is None:
        raise inexpressible(
            f"its leaves hold values such as {brief(answers.descent.nodes[-1].value)}, which "
            "only Python can read. Ask for output='leaf', and look them up by that."
        )
    if numbers.shape[1] == 1 and of is None:
        return _averaged(numbers[:, 0])
    names = answers.tree.layout.target
    targets = names if len(names) == numbers.shape[1] else tuple(range(numbers.shape[1]))
    if of not in targets:
        raise ValueError(f"of= must be one of the targets {some(targets, 12)}, got {of!r}")
    return _averaged(numbers[:, targets.index(of)])
