"""Tables, and ways to cut them into partitions."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from attrs import evolve

import treelib_fp as tl
from treelib_fp.testing import assert_same_tree


def table(rows=600, seed=0):
    """A bit of everything. The level "rare" and the class "odd" are only in the last rows."""
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, rows))
    colour = random.choice(["red", "green", "blue"], rows).astype(object)
    amount = x + (colour == "red") + (z > 0.5) + random.normal(size=rows) / 2
    label = np.where(amount > 0.6, "yes", "no").astype(object)
    colour[-9:], label[-6:] = "rare", "odd"
    colour[random.random(rows) < 0.1], z[random.random(rows) < 0.2] = None, np.nan
    few, weight = random.integers(0, 9, rows), random.integers(0, 5, rows) * 0.7
    columns = {"x": x, "z": z, "few": few, "colour": colour}
    return pd.DataFrame({**columns, "w": weight, "amount": amount, "label": label})


def stacked(*parts):
    """Frames as partitions, whatever their types."""
    parts = [pd.DataFrame(part) for part in parts]
    lazy = [dask.delayed(part, traverse=False) for part in parts]
    return dd.from_delayed(lazy, meta=parts[0].iloc[:0], verify_meta=False)


def cut(frame, shares=(0, 0.3, 0.3, 0.95)):
    """A frame cut at these shares of its rows: by default into five partitions, two empty."""
    ends = [0, *(int(share * len(frame)) for share in shares), len(frame)]
    return stacked(*(frame.iloc[start:stop] for start, stop in pairwise(ends)))


def assert_as_in_memory(frame, target, config, lazy=None, **reading):
    """Require the tree that `frame` gives in memory, and return it."""
    tree = tl.grow(cut(frame) if lazy is None else lazy, target, config, **reading)
    expected = tl.grow(frame, target, evolve(config, bins=config.bins or 255), **reading)
    assert_same_tree(tree, expected)
    assert tree.layout == expected.layout
    assert tree.root.children
    return tree
