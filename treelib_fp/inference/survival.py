"""The calls that only survival trees and forests have."""

from typing import overload

from attrs import evolve
from numpy.typing import ArrayLike

from treelib_fp.arrays import Array
from treelib_fp.inference.curves import ratios_of, root_curve
from treelib_fp.inference.ensemble import ready
from treelib_fp.kernels import thread_count
from treelib_fp.table.read import read_input
from treelib_fp.tree.checks import require_tree, trees_of
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.survival import Hazard, amounts_from

_TARGET = "hazard ratio"


def predict_survival(
    tree: Tree | Forest, data: object, times: ArrayLike, *, threads: int | None = None
) -> Array:
    """Each row's chance of surviving past some times: a column for each, unless one is given."""
    if (curves := (predictor := ready(tree)).curves) is None:
        raise _no_curves("predict_survival")
    times = amounts_from(times)
    table = read_input(data, predictor.reading, predictor.tested)
    heights = curves.heights(table, times.ravel(), thread_count(threads))
    return heights.reshape(len(table), *times.shape)


@overload
def hazard_ratios(tree: Tree) -> Tree: ...
@overload
def hazard_ratios(tree: Forest) -> Forest: ...
def hazard_ratios(tree: Tree | Forest) -> Tree | Forest:
    """A survival tree or forest as one that predicts each row's hazard, relative to all the rows'.

    These are the risks that `evaluate` ranks. They are finite and can be averaged, so they also
    have SHAP values. A node's tally is its events, and those expected at the root's hazard.

    >>> import treelib_fp as tl
    >>> data = {"x": [0, 0, 1, 1], "days": [2, 3, 8, 9], "died": [1, 1, 1, 0]}
    >>> tree = tl.grow(data, "days", tl.cart_survival(event="died", min_leaf=2))
    >>> tl.predict(hazard_ratios(tree), data).round(2)
    array([1.64, 1.64, 0.63, 0.63])
    """
    if isinstance(tree, Forest):
        return Forest(map(_of_ratios, trees_of(tree)))
    return _of_ratios(require_tree(tree))


def _of_ratios(tree: Tree) -> Tree:
    if root_curve(tree.flat) is None:
        raise _no_curves("hazard_ratios")
    ratios, *sums = ratios_of(tree.flat)
    flat, layout = evolve(tree.flat, values=ratios, tallies=Hazard._make(sums)), tree.layout
    if layout.target and _TARGET not in layout.columns:  # so that no text calls the ratios times
        columns = tuple(_TARGET if name in layout.target else name for name in layout.columns)
        layout = evolve(layout, columns=columns, target=(_TARGET,))
    return Tree(flat, layout)


def _no_curves(call: str) -> TypeError:
    return TypeError(
        f"{call} needs nodes that hold survival curves: grow them with cart_survival(event=...) "
        "or ctree_survival(event=...)"
    )
