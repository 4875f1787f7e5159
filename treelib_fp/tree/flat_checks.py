"""Whether arrays from outside make a sound tree, without the making of its nodes.

What only arrays can get wrong is checked here. For the rest, the few nodes that could be at fault
are given to the checks of `checks.py`.
"""

from typing import Any

import numpy as np

from treelib_fp.arrays import Array, Bools, Ints, sizes_of
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.checks import check_columns, path_to, require
from treelib_fp.tree.flat import STACKS, FlatTree, NodeColumns
from treelib_fp.tree.groupings import KINDS, NO_CHILD, pairs_of
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.splits import Subset
from treelib_fp.tree.stacks import Stack, arrays_of, has_size


def check_flat(flat: FlatTree, layout: Layout, classes: int) -> NodeColumns:
    """Check a tree, and give the nodes that stood for all of them."""
    _check_shape(flat)
    is_odd = (_ways(flat.splits, layout) != flat.children) | ~_shared_out(flat)
    odd = np.append(flat.branches[is_odd[flat.branches]], _helped(flat, layout))
    telling = _extremes(_figures(flat)), answering(flat.values, classes)
    nodes = np.unique(np.concatenate([odd, *telling]))
    counts, some = flat.children[nodes].tolist(), nodes.tolist()
    fallbacks = [flat.fallback(node) if flat.children[node] else None for node in some]
    tested = [] if flat.p_values is None else flat.p_values[nodes].tolist()
    asked = counts, [*map(flat.split, some)], fallbacks
    p_values = [p if p == p else None for p in tested]
    columns = NodeColumns._make([*asked, *flat.figures(nodes), p_values])
    check_columns(columns, layout, classes, lambda at: path_to(flat.children.tolist(), some[at]))
    return columns


def _check_shape(flat: FlatTree) -> None:
    size, children = len(flat), flat.children
    for name in STACKS:
        require(has_size(getattr(flat, name), size), f"its {name} do not suit {{}} nodes", size)
    counted = 0 <= children.min() <= children.max() < size and children.sum() == size - 1
    is_tree = counted and (children.cumsum()[:-1] > np.arange(size - 1)).all()
    require(is_tree, "its numbers of children do not make a tree")
    require(flat.missing[0] == flat.unseen[0] == 0, "its root has a share of a parent's rows")
    if flat.probabilities is not None:
        unset = np.isnan(flat.probabilities)
        require((unset == unset[:, :1]).all(), "a node has only some of its probabilities")


def _ways(splits: FlatSplits, layout: Layout) -> Ints:
    """How many ways each split has, or -1 if it is an object."""
    features, is_cut = splits.features, ~np.isnan(splits.cuts)
    require(layout.ordered[features[is_cut]].all(), "it cuts a feature that has no order")
    ways = np.where(is_cut, 2, -1)
    if len(grouped := splits.grouped.nonzero()[0]):
        levels = np.array([len(feature.levels) for feature in layout.features])
        ways[grouped] = _groups(splits.others[grouped], levels[features[grouped]])
    return ways


def _groups(groupings: Array, levels: Ints) -> Ints:
    """How many ways some groupings have, of features with so many levels."""
    pairs, bounds = pairs_of(groupings)
    sizes, (codes, children) = sizes_of(bounds), pairs.T
    kinds, rests = pairs[bounds[1:] - 1].T
    is_subset = kinds == KINDS[Subset]
    places = np.arange(len(pairs)) - bounds[:-1].repeat(sizes)
    sound = (codes >= 0) & (codes < levels.repeat(sizes))
    sound &= (places == 0) | (codes > np.roll(codes, 1))
    sound &= np.where(
        is_subset.repeat(sizes), (children == 0) | (children == 1), children == places
    )
    is_open = is_subset & (rests == 1)
    sound[bounds[1:] - 1] = np.isin(kinds, [*KINDS.values()]) & ((rests == NO_CHILD) | is_open)
    require(sound.all(), "a split's groups are not its feature's levels in order, with children")
    return np.where(is_subset, 2, sizes - 1)


def _shared_out(flat: FlatTree) -> Bools:
    """The nodes whose children plainly have all of the rows that a split cannot place, or none."""
    plain, parents = np.ones(len(flat), bool), flat.parents[1:]
    for shares in flat.missing[1:], flat.unseen[1:]:
        sums = np.bincount(parents, np.where(shares < 0, np.nan, shares), len(flat))
        plain &= (sums == 0) | (abs(sums - 1) < 1e-9)
    return plain


def _helped(flat: FlatTree, layout: Layout) -> Ints:
    """Some branches that have between them a surrogate of each kind."""
    if flat.surrogates is None:
        return np.empty(0, np.int64)
    owners, splits, children, *_ = flat.surrogates
    require(has_size(flat.surrogates, len(owners)), "its surrogates' fields differ in length")
    in_order = (np.diff(owners) >= 0).all() and np.isin(owners, flat.branches).all()
    require(in_order, "its surrogates' branches are not branches in ascending order")
    ways, counts = _ways(splits, layout), flat.children[owners]
    kinds = zip(ways.tolist(), counts.tolist(), map(id, children), strict=True)
    return np.append(owners[ways < 0], [*dict(zip(kinds, owners.tolist(), strict=True)).values()])


def _figures(flat: FlatTree) -> Stack:
    stated = flat.probabilities
    sums = None if stated is None else np.where(np.isnan(stated[:, 0]), 1, stated.sum(axis=1))
    return flat.weights, flat.observations, flat.p_values, stated, sums, flat.tallies


def answering(values: Stack, classes: int) -> Ints:
    """Some nodes whose values stand for all. A number between two classes need not be one."""
    if classes and isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != object:
        return np.unique(values, return_index=True)[1]
    return _extremes(values)


def _extremes(figures: Stack) -> Ints:
    """Some nodes that have between them each figure's least and greatest, any NaN, and each object.

    A rule on a figure gives it a range, so it holds of all the nodes if it holds of these.
    """
    nodes: list[int] = []
    for array in arrays_of(figures):
        cells = array.ravel()
        if array.dtype.hasobject:
            places: Any = {id(cell): at for at, cell in enumerate(cells.tolist())}.values()
        else:
            known = np.where(unknown := cells != cells, 0, cells)
            places = [known.argmin(), known.argmax(), unknown.argmax()]
        nodes += [place * len(array) // len(cells) for place in places]
    return np.array(nodes, np.int64)
