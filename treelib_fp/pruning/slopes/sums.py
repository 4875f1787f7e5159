"""Sums of products over rows, on one thread.

BLAS shares a long product among threads of its own, whatever `threads=` says. They then spin on the
cores that the search for splits needs: a fit took a fifth longer, and ten times on a busy machine.
"""

import numpy as np

from treelib_fp.arrays import Array, Floats, Floats2

BLOCK = 256
"""So many rows make a product too small for BLAS to share out, up to about 30 by 30 columns."""


def crossed(left: Floats2, right: Floats2) -> Floats2:
    """`left @ right.T`.

    >>> crossed(np.ones((1, 600)), np.ones((2, 600)))
    array([[600., 600.]])
    """
    blocks = left.shape[1] // BLOCK
    whole = blocks * BLOCK
    ours, theirs = (x[:, :whole].reshape(len(x), blocks, BLOCK) for x in (left, right))
    sums: Floats2 = (ours.transpose(1, 0, 2) @ theirs.transpose(1, 2, 0)).sum(axis=0)
    return sums + left[:, whole:] @ right[:, whole:].T


def weighed(values: Array, weights: Floats) -> Array:
    """`values @ weights`."""
    sums: Array = np.einsum("...n,n->...", values, weights)
    return sums
