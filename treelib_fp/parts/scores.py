"""Scores: plain functions of one candidate."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from treelib_fp.parts.impurities import TINY, entropy, shares
from treelib_fp.protocols.views import Candidate


def gain(candidate: Candidate) -> Any:
    """The drop in impurity, times the share of the node's weight that the split places."""
    return candidate.placed_share * candidate.impurity_drop


def split_information(candidate: Candidate) -> Any:
    """The entropy of the children's weights, with the unplaced rows as one more (Quinlan 1993)."""
    placed = candidate.placed_share
    return placed * entropy(candidate.weights) + entropy(np.stack([placed, 1 - placed]))


def gain_ratio(candidate: Candidate) -> Any:
    """Gain per bit of split information, which holds back splits with many children."""
    return gain(candidate) / split_information(candidate)


def twoing(candidate: Candidate) -> Any:
    """pL pR / 4 times the squared sum of |p(j|L) - p(j|R)| (Breiman et al. 1984).

    It is computed from each child's distance to the parent, which extends it to more children.
    """
    expected = shares(candidate.parent)
    children = zip(candidate.children, candidate.weights, strict=True)
    apart = sum(abs(child - weight * expected).sum() ** 2 / weight for child, weight in children)
    return apart / (4 * candidate.node.weight)


def chi_square(candidate: Candidate) -> Any:
    """Pearson's statistic for the table of children by classes, per unit of the node's weight."""
    inverse = 1 / np.maximum(shares(candidate.parent), TINY)
    children = zip(candidate.children, candidate.weights, strict=True)
    fit = sum(child / weight * child @ inverse for child, weight in children)
    return fit / candidate.node.weight - candidate.placed_share


def hellinger(candidate: Candidate) -> Any:
    """The distance between how two classes spread over the children (Cieslak and Chawla 2008).

    It ignores how rare a class is. With more classes it is the largest of one against the rest.
    """
    parent, children = candidate.parent, candidate.children
    if len(shares(parent)) == 2:
        squared = _hellinger([child[0] for child in children], [child[1] for child in children])
    else:
        squared = _hellinger(children, [child.sum() - child for child in children]).max()
    return candidate.placed_share * np.sqrt(squared)


def _hellinger(ones: Sequence[Any], others: Sequence[Any]) -> Any:
    """The squared distance, from two classes' weights in each child; 0 if either is absent."""
    a, b = np.maximum(reduce(add, ones), TINY), np.maximum(reduce(add, others), TINY)
    pairs = zip(ones, others, strict=True)
    gaps = [(np.sqrt(one / a) - np.sqrt(other / b)) ** 2 for one, other in pairs]
    return reduce(add, gaps) * (np.minimum(a, b) > TINY)
