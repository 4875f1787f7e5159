"""Scores: plain functions of one candidate."""

from typing import Any

import numpy as np

from treelib_fp.criteria.impurities import entropy
from treelib_fp.protocols.views import Candidate


def gain(candidate: Candidate) -> Any:
    """The drop in impurity, times the share of the node's weight that the split places."""
    return candidate.placed_share * (candidate.impurity_before - candidate.impurity_after)


def split_information(candidate: Candidate) -> Any:
    """The entropy of the children's weights, with the unplaced rows as one more (Quinlan 1993)."""
    placed = candidate.placed_share
    return placed * entropy(candidate.weights) + entropy(np.stack([placed, 1 - placed]))


def gain_ratio(candidate: Candidate) -> Any:
    """Gain per bit of split information, which holds back splits with many children."""
    return gain(candidate) / split_information(candidate)
