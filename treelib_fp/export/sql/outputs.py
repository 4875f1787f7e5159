"""What the expression returns, for a row that ends at one node and for one that is shared out."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from treelib_fp.errors import brief
from treelib_fp.export.arms import Inexpressible
from treelib_fp.inference.curves import MIXED
from treelib_fp.inference.predictor import Predictor
from treelib_fp.table.wording import some
from treelib_fp.tree.stacks import unstacked


class SqlNumber(NamedTuple):
    """A number as the SQL that computes it."""

    sql: str


class Output(NamedTuple):
    """`values` has each node's answer, and `amounts(node)` what it adds towards each option.

    A row that is shared out sums those amounts, weighted by its shares. The option with the
    greatest sum is its answer or, if there are no `options`, the sum itself.
    """

    values: Sequence[Any]
    amounts: Callable[[int], Iterable[tuple[int, float | SqlNumber]]]
    options: Sequence[Any] = ()


def asked_class(tree: Predictor, output: str, of: object) -> int | None:
    """Check the options of `to_sql`. For a probability, give the position of its class."""
    if output == "probability":
        tree.require_probabilities()
        if of not in tree.classes:
            raise ValueError(
                f"of= must be one of the classes {some(tree.classes, 12)}, got {brief(of)}"
            )
        return tree.classes.index(of)
    if output not in ("prediction", "leaf"):
        raise ValueError(
            f"output must be 'prediction', 'probability' or 'leaf', got {brief(output)}"
        )
    if of is not None and (output == "leaf" or tree.classes or tree.linear):
        raise ValueError("of= needs output='probability', or a tree with several targets")
    return None


def chosen(tree: Predictor, output: str, of: object) -> Output:
    """The output that the options of `to_sql` ask for."""
    if (position := asked_class(tree, output, of)) is not None:
        return averaged(tree.require_shares()[:, position].tolist())
    if output == "leaf":
        ids = tree.flat.leaf_ids.tolist()
        return _largest(tree, ids, [float(leaf >= 0) for leaf in ids])
    return _labels(tree) if tree.classes else _numbers(tree, of)


def _largest(tree: Predictor, values: list[Any], counted: list[float]) -> Output:
    """The value of the node that gets the most of a row: the leftmost, in a tie."""
    places = tree.flat.preorder
    options = [values[at] for at in places.argsort().tolist()]
    return Output(values, lambda at: [(places.item(at), counted[at])], options)


def _labels(tree: Predictor) -> Output:
    labels = unstacked(tree.flat.values)
    if (shares := tree.shares) is None:
        return _largest(tree, labels, [1.0] * len(labels))
    gains = (shares if tree.costs is None else -(shares @ np.array(tree.costs))).tolist()
    return Output(
        labels, lambda at: [x for x in enumerate(gains[at]) if x[1] or tree.costs], tree.classes
    )


def averaged(values: Sequence[float | SqlNumber]) -> Output:
    """A number for each node, of which a row that is shared out gets the mean."""
    return Output(values, lambda at: [(0, values[at])])


def _numbers(tree: Predictor, of: object) -> Output:
    if tree.mixes_curves:
        raise Inexpressible(MIXED)
    if (numbers := tree.numbers) is None:
        raise Inexpressible(
            f"its leaves hold values such as {brief(tree.value(len(tree.flat) - 1))}, which "
            "only Python can read. Ask for output='leaf', and look them up by that."
        )
    if numbers.shape[1] == 1 and of is None:
        return averaged(numbers[:, 0].tolist())
    names = tree.layout.target
    targets = names if len(names) == numbers.shape[1] else tuple(range(numbers.shape[1]))
    if of not in targets:
        raise ValueError(f"of= must be one of the targets {some(targets, 12)}, got {brief(of)}")
    return averaged(numbers[:, targets.index(of)].tolist())
